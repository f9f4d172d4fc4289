"""Winding numbers of fields, the topological charge of a U(1) gauge field, and other frozen patterns of angles.

Which of them a typed action has is not known. So each angle, and each pair of other components, is wound once round
each direction, and each pair of angles is given a unit of flux. Each angle is also turned by a half or a third of a
circle, on one site or from each site to the next. The action says which of these moves are cheap.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations, permutations, product
from operator import itemgetter

import numpy as np

from argand.examination.sectors import NEGLIGIBLE, ROUNDING, Configurational, Sector, shifted
from argand.examination.side_run import SideRun
from argand.lattice import patterns
from argand.models.density import Density

type Move = Callable[[int, np.ndarray], np.ndarray]  # forwards or backwards, of values[k, site, component]
_MOST_COMPONENTS, _MOST_SECTORS = 6, 12


def _shift(components: list[int], angles: np.ndarray, sign: int, values: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[..., components] += sign * angles
    return moved


def _rotation(pair: list[int], angles: np.ndarray, sign: int, values: np.ndarray) -> np.ndarray:
    moved = values.copy()
    moved[..., pair] = np.cos(angles) * values[..., pair] + sign * np.sin(angles) * values[..., pair[::-1]] * [-1, 1]
    return moved


def _moves(model: Density) -> Iterator[tuple[str, Move, int]]:
    """Each with the number of its like."""
    shape, names, sites = model.shape, (*"xyz"[: len(model.shape) - 1], "t"), math.prod(model.shape)
    phases = [patterns.winding(shape, mu).reshape(-1, 1) for mu in range(len(shape))]
    coordinates = np.indices(shape).reshape(len(shape), -1, 1)
    angles, others = (np.flatnonzero(np.equal(model.periodic, kind)).tolist() for kind in (True, False))
    groups = [[k] for k in angles[:_MOST_COMPONENTS]] + [angles] * (len(angles) > 1)
    for mu in (mu for mu, extent in enumerate(shape) if extent > 2):
        name = f"a sector that winds once more round {names[mu]}"
        yield from ((name, partial(_shift, group, phases[mu] * turns), 1) for group in groups for turns in (1, 0.5))
        pairs = combinations(others[:_MOST_COMPONENTS], 2)
        yield from ((name, partial(_rotation, list(pair), phases[mu]), 1) for pair in pairs)
    for (mu, nu), pair, sign in product(combinations(range(len(shape)), 2), permutations(angles[:4], 2), (1, -1)):
        flux = np.stack(patterns.flux(shape, mu, nu), axis=-1).reshape(-1, 2) * [sign, 1]
        yield "a sector of another topological charge", partial(_shift, list(pair), flux), 1
    for group, turn in product(groups if sites > 1 else (), (np.pi, 2 * np.pi / 3)):
        yield (
            "a state with an angle turned on one site",
            partial(_shift, group, turn * (coordinates.sum(axis=0) == 0)),
            sites,
        )
        for steps in *coordinates, coordinates.sum(axis=0):
            yield "a state whose angles turn from site to site", partial(_shift, group, turn * steps), 1


def sectors(side: SideRun, model: Density) -> Iterator[Sector]:
    def rise(move: Configurational, values: np.ndarray) -> np.ndarray:
        """It changes by a step from each sector to the next, and so marks them."""
        return (model.action_of(move(values)) - model.action_of(values)).real[:, None]

    some, cheap, free = side.samples[-max(1, min(4, 2**12 // model.size)) :], [], []
    here = model.action_of(some)
    for (name, move, copies), sign in product(_moves(model), (1, -1)):
        side.pause()
        rises = model.action_of(move(sign, some)) - here
        if abs(rises).max() < ROUNDING * (1 + abs(here).max()):
            free += [(name, partial(move, sign), copies)] * (sign > 0)
        elif copies * np.exp(-rises.real.min() / 3) > NEGLIGIBLE:
            cheap.append((rises.real.mean() - math.log(copies), (name, partial(move, sign), copies)))
    for name, moved, copies in [one for _, one in sorted(cheap, key=itemgetter(0))[:_MOST_SECTORS]] + free[
        :_MOST_SECTORS
    ]:
        yield from shifted(side, name, moved, partial(rise, moved), model.action_of, copies)
