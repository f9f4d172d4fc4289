"""Other sectors, which the process may never reach. Replicas are put there, to see whether the results care.

If a sector has the weight w beside the run's and a replica stays there for a time τ, then by detailed balance the run
has visited it w × (its whole time)/τ times. With few visits, a result may be off by w times its change there.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.examination.side_run import ALL, SideRun

type Configurational = Callable[[np.ndarray], np.ndarray]  # of values[configuration, site, component, …]
CHECK = "sectors"
NEGLIGIBLE, ROUNDING = 1e-7, 1e-9  # a weight; a relative change
_SAMPLES, _UNLIKELY = 32, 2e-4
_TRIED, _MOST_AT_ONCE, _ROUNDS = 0.25, 8, 2  # the first is a share of the run's time
_FLEETING = 0.01  # of that time: what lasts no longer is an ordinary fluctuation
_MANY_VISITS, _FEW_VISITS = 10, 2
_ADVICE = "Start in the sector of largest weight, or run for far longer, or where the barrier is lower."


@dataclass(frozen=True)
class Sector:
    """`move` takes configurations there, and `marker` gives numbers[configuration, k] that tell where they are."""

    name: str
    move: Configurational
    marker: Configurational
    weight: float
    phase: float  # about the sine of that of the weight, which turns a change in one part of a result into the other
    symmetric: bool  # the action is the same there, so a result can differ only by what the move does to it
    changes: np.ndarray  # [observable, part]: what that is
    exact: bool = False  # a symmetry of every configuration, so that the run itself must show no change

    def shifts(self, changes: np.ndarray) -> np.ndarray:
        """Of the results, if it is left out."""
        return (changes + self.phase * changes[:, ::-1]) / (1 + 1 / self.weight)


def looks(side: SideRun) -> list[tuple[np.ndarray, np.ndarray]]:
    """Enough of them to compare sectors on, each with the replicas that count."""
    stride = max(1, side.values.shape[0] * side.values.shape[1] // _SAMPLES)
    return list(zip(side.values[::-stride], side.valid[::-stride], strict=True))


def significant(differences: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The size of the mean of real differences[…, look, replica], or 0 if it is noise."""
    from scipy.special import stdtrit

    if np.count_nonzero(seen := valid.any(axis=0)) >= 4:
        units = np.where(valid, differences, 0).sum(axis=-2)[..., seen] / valid.sum(axis=0)[seen]
    else:
        units = differences[..., valid]
    mean, freedom = abs(units.mean(axis=-1)), units.shape[-1] - 1
    noise = -stdtrit(freedom, _UNLIKELY / 2) * units.std(axis=-1) / freedom**0.5 if freedom else 0
    return np.where(mean > noise, mean, 0.0)


def shifted(
    side: SideRun, name: str, move: Configurational, marker: Configurational, action: Configurational, copies: int = 1
) -> Iterator[Sector]:
    """For a move that keeps the measure, the weight is the mean of e^−ΔS. It stands for so many `copies`."""
    found = looks(side)
    valid = np.array([valid for _, valid in found])
    here, there = np.array([[action(values), action(move(values))] for values, _ in found]).swapaxes(0, 1)
    rises = np.where(abs(there - here) < ROUNDING * (1 + abs(here)), 0, there - here)
    seen = rises.real[valid]
    normal = np.exp(min(seen.var(), abs(seen.mean())) / 2 - seen.mean())  # for the tail that the samples miss
    weight = copies * max(normal, np.exp(-seen).mean())
    if weight > NEGLIGIBLE:
        changes = np.stack([side.observe(move(values)) - side.observe(values) for values, _ in found], axis=1)
        sizes = significant(np.stack([changes.real, changes.imag], axis=1), valid)
        phase, symmetric = abs(np.sin(rises.imag[valid])).mean(), not significant(rises.real, valid)
        yield Sector(name, move, marker, weight, phase, symmetric, sizes, not rises.any())


def doubts(side: SideRun, sectors: Sequence[Sector]) -> Iterator[Doubt]:
    errors = np.array([found.error or (0, 0) for found in side.run.results.values()])
    rounding = ROUNDING * np.array([[abs(found.value or 0)] for found in side.run.results.values()])
    scatter = errors * math.sqrt(side.run.kept)  # at least that of one configuration

    def matters(sector: Sector) -> bool:
        return bool((sector.shifts(sector.changes + scatter * (not sector.symmetric)) > errors / 2 + rounding).any())

    sectors = sorted(filter(matters, sectors), key=lambda sector: -sector.weight)
    tried, size = [sector for sector in sectors if not sector.exact], min(side.process.replicas, _MOST_AT_ONCE)
    stays: dict[int, _Stay] = {}
    for first in range(0, min(len(tried), _ROUNDS * size), size):
        group = tried[first : first + size]
        stays |= dict(zip(map(id, group), _stays(side, group), strict=True))
    for sector in sectors:
        stay = stays.get(id(sector), _Stay(math.inf, np.zeros_like(errors), scatter))
        visits = min(sector.weight, 1) * side.run.rows * side.run.replicas / stay.rows
        lasting = stay.rows / side.run.rows
        if lasting > (_FLEETING if visits < _MANY_VISITS else _TRIED):
            unseen = stay.noise * (visits < _FEW_VISITS and not sector.symmetric)
            shifts = sector.shifts(np.maximum(sector.changes, stay.changes) + unseen) / max(visits, 1) ** 0.5
            wrong = sector.weight > 10 and visits < _FEW_VISITS
            yield Doubt(
                CHECK,
                _detail(side, sector, stay),
                _ADVICE,
                "failed" if wrong else "inconclusive",
                shifts=dict(zip(side.run.results, shifts.tolist(), strict=True)),
            )


@dataclass(frozen=True)
class _Stay:
    rows: float  # for how long a replica stays
    changes: np.ndarray  # of the results while it does, if they are clear
    noise: np.ndarray  # the change that could have been missed


def _detail(side: SideRun, sector: Sector, stay: _Stay) -> str:
    if sector.exact:
        return f"The process does not pass freely to {sector.name}, which has the same weight."
    time = stay.rows * side.process.measure_every
    lasting = f" for about {time:.2g} units of time" if time < math.inf else ""
    weight = f"{sector.weight:.1g} of" if sector.weight < 0.7 else "about" if sector.weight < 10 else "far more than"
    return f"Replicas that are put in {sector.name} stay there{lasting}. Its weight may be {weight} the run's."


def _stays(side: SideRun, sectors: Sequence[Sector]) -> list[_Stay]:
    """The replicas take the sectors in turn. One has left once its marker is nearer to where it came from."""
    home, names = side.values[-1], list(side.run.results)
    turns = [slice(k, None, len(sectors)) for k in range(len(sectors))]

    def markers(values: np.ndarray) -> list[np.ndarray]:
        return [sector.marker(values[turn]) for sector, turn in zip(sectors, turns, strict=True)]

    def moved(values: np.ndarray) -> np.ndarray:
        found = values.copy()
        for sector, turn in zip(sectors, turns, strict=True):
            found[turn] = sector.move(values[turn])
        return found

    def usual(looks: Iterable[np.ndarray]) -> list[np.ndarray]:
        return [np.mean(each, axis=0) for each in zip(*map(markers, looks), strict=True)]

    before, after, there = usual(side.values[-4:]), usual(map(moved, side.values[-4:])), side.valid[-1].copy()
    times, exits, counts = np.zeros((3, len(home)))
    sums, done, longest = np.zeros((len(names), len(home)), complex), 0, math.ceil(_TRIED * side.run.rows)
    side.place(moved(home))
    while there.any() and done < longest:
        rows = side.advance(count := min(max(1, done // 2), longest - done))
        living, stayed = (rows["age"] > 0).all(axis=0), np.zeros(len(home), bool)
        for turn, now, old, new in zip(turns, markers(side.ensemble.configurations()[ALL]), before, after, strict=True):
            stayed[turn] = np.linalg.norm(now - new, axis=1) < np.linalg.norm(now - old, axis=1)
        times += there * count * np.where(stayed, 1, 0.5)
        exits += there & ~stayed & ((rows["age"] != 0).all(axis=0))  # a retired one has not found its own way
        there, done = there & stayed & living, done + count
        if done > min(side.run.cut, longest // 3):
            sums += there * np.array([rows[name].sum(axis=0) for name in names])
            counts += there * count
    found = [side.run.at_this_step[name] for name in names]
    values, errors = np.array([one.value or 0j for one in found]), np.array([one.error or (0, 0) for one in found])

    def stay(turn: slice) -> _Stay:
        count = counts[turn].sum()
        change = abs((sums[:, turn].sum(axis=1) / count - values)[:, None].view(float)) if count else 0 * errors
        noise = errors * math.sqrt(1 + side.run.kept / max(count, 1))
        lifetime = times[turn].sum() / exits[turn].sum() if exits[turn].any() else math.inf
        return _Stay(lifetime, np.where(change > 4 * noise, change, 0), 2 * noise)

    return list(map(stay, turns))
