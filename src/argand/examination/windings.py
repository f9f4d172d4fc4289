"""Winding numbers of fields, and the topological charge of a U(1) gauge field.

Which of them a typed action has is not known. So each angle, and each pair of other components, is wound once round
each direction, and each pair of angles is given a unit of flux. The action says which of these moves are cheap.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations, product
from typing import TypeAlias

import numpy as np

from argand.examination.sectors import NEGLIGIBLE, Sector, shifted
from argand.examination.side_run import SideRun
from argand.models.density import Density

Move: TypeAlias = Callable[[int, np.ndarray], np.ndarray]  # forwards or backwards, of values[k, site, component]
_MOST_COMPONENTS, _MOST_SECTORS = 6, 12


def _shift(components: list[int], angles: np.ndarray, sign: int, values: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[..., components] += sign * angles
    return moved


def _rotation(pair: list[int], angles: np.ndarray, sign: int, values: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[..., pair] = np.cos(angles) * values[..., pair] + sign * np.sin(angles) * values[..., pair[::-1]] * [-1, 1]
    return moved


def _phases(shape: tuple[int, ...]) -> list[np.ndarray]:
    """[direction][site, 1]: once round."""
    return [2 * np.pi * x.reshape(-1, 1) / extent for x, extent in zip(np.indices(shape), shape, strict=True)]


def flux(shape: tuple[int, ...], mu: int, nu: int) -> np.ndarray:
    """[site, 2]: the angles on the links along μ and ν that spread a flux of 2π evenly over their plane."""
    phases = _phases(shape)
    return np.hstack([-phases[nu] * (phases[mu] == phases[mu].max()), phases[mu] / shape[nu]])


def _moves(model: Density) -> Iterator[tuple[str, Move]]:
    shape, names = model.shape, (*"xyz"[: len(model.shape) - 1], "t")
    phases = _phases(shape)
    angles, others = (np.flatnonzero(np.equal(model.periodic, kind)).tolist() for kind in (True, False))
    groups = [[k] for k in angles[:_MOST_COMPONENTS]] + [angles] * (len(angles) > 1)
    long = [mu for mu, extent in enumerate(shape) if extent > 2]
    for mu in long:
        name = f"a sector that winds once more round {names[mu]}"
        yield from ((name, partial(_shift, group, phases[mu] * turns)) for group in groups for turns in (1, 0.5))
        pairs = combinations(others[:_MOST_COMPONENTS], 2)
        yield from ((name, partial(_rotation, list(pair), phases[mu])) for pair in pairs)
    for (mu, nu), pair, sign in product(combinations(range(len(shape)), 2), permutations(angles[:4], 2), (1, -1)):
        yield "a sector of another topological charge", partial(_shift, list(pair), flux(shape, mu, nu) * [sign, 1])


def sectors(side: SideRun, model: Density) -> Iterator[Sector]:
    def action(values: np.ndarray) -> np.ndarray:
        return model.action_of(values).real

    def marker(move: Move, values: np.ndarray) -> np.ndarray:
        """Which way the action falls. That changes by a step from each sector to the next."""
        return (action(move(1, values)) - action(move(-1, values)))[:, None]

    some, cheap = side.samples[-max(1, min(4, 2**12 // model.size)) :], []
    here = action(some)
    for (name, move), sign in product(_moves(model), (1, -1)):
        side.pause()
        rises = action(move(sign, some)) - here
        if abs(rises).max() > 1e-9 * (1 + abs(here).max()) and np.exp(-rises.min() / 3) > NEGLIGIBLE:
            cheap.append((rises.mean(), name, move, sign))
    for _, name, move, sign in sorted(cheap, key=lambda found: found[0])[:_MOST_SECTORS]:
        yield from shifted(side, name, partial(move, sign), partial(marker, move), model.action_of)
