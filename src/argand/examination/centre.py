"""Centre sectors: all lines that wind around one direction are multiplied by an element of the centre."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from argand.examination.sectors import Sector, shifted
from argand.examination.side_run import SideRun
from argand.models import LinkModel, lines


def sectors(side: SideRun, model: LinkModel) -> Iterator[Sector]:
    """Only the quarks and a user's functions see the lines in space."""
    n, time = model.colours, len(model.shape) - 1

    def loops(direction: int, values: np.ndarray) -> np.ndarray:
        return np.array([lines.products(model.configuration(one), direction).reshape(-1, n, n) for one in values])

    def marker(direction: int, values: np.ndarray) -> np.ndarray:
        return np.trace(loops(direction, values), axis1=2, axis2=3).mean(axis=1, keepdims=True)

    def action(direction: int, values: np.ndarray) -> np.ndarray:
        return np.array([model.centre_action(direction, one) for one in loops(direction, values)])

    def move(direction: int, k: int, values: np.ndarray) -> np.ndarray:
        moved = values.copy()
        links = np.moveaxis(moved.reshape(len(values), *model.shape, *model.site_shape), 1 + direction, 0)
        links[0, ..., direction, :, :] *= np.exp(2j * np.pi * k / n)
        return moved

    for direction in range(0 if model.noisy or model.functions else time, time + 1):
        name = f"another centre sector in {'time' if direction == time else 'xyz'[direction]}"
        for k in range(1, n):
            moved = partial(move, direction, k)
            yield from shifted(side, name, moved, partial(marker, direction), partial(action, direction))
