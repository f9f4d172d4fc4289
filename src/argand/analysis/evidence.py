"""What the checks need of a history, gathered in two passes and in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from argand.analysis.sample import Sample
from argand.models.observables import CENSUS

BEYOND = np.array([0.5, 0.2, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4])  # the share of the norms above each cut-off
_MOST_GROUPS, _FEWEST_CELLS, _MOST_BLOCKS, _MOST_NORMS = 1024, 64, 2**19, 2**19
_MOST_ZEROS = 12
_MANY = 48  # observables, beyond which groups and blocks are coarser so that they take no more memory


@dataclass(frozen=True)
class Cells:
    """Sums over the rows that count, as [quantity, class of norm, group of replicas, stretch of time]."""

    names: list[str]
    sums: np.ndarray
    counts: np.ndarray  # [group, stretch]

    def of(self, name: str) -> np.ndarray:
        return self.sums[self._places[name]]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: k for k, name in enumerate(self.names)}

    def units(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Sums [class, unit] and counts, of parts that are independent: whole replicas if there are enough."""
        sums, whole = self.of(name), len(self.counts) >= _FEWEST_CELLS / 4
        sums, counts = (x.sum(axis=-1) if whole else x.reshape(*x.shape[:-2], -1) for x in (sums, self.counts))
        return sums[:, counts > 0], counts[counts > 0]


def mean_of(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the last axis, of independent units. Both it and its error have the two parts as their last axis."""
    parts = np.stack([sums.real, sums.imag], axis=-2)
    mean = parts.sum(axis=-1) / counts.sum()
    scatter = ((parts - mean[..., None] * counts) ** 2).sum(axis=-1) * len(counts) / max(len(counts) - 1, 1)
    return mean, np.sqrt(scatter) / counts.sum()


@dataclass(frozen=True)
class Evidence:
    cells: Cells
    cutoffs: np.ndarray  # of the norm, between its classes
    drifts: np.ndarray  # the largest in each block of time and each replica, sorted
    largest: dict[str, np.ndarray]  # the same, of the size of each column that is watched
    farthest: dict[str, np.ndarray]  # the same, as [part, block], of each observable's distance from its mean
    dominance: dict[str, float]  # the share of an observable's variance that its one farthest value makes
    nearest: np.ndarray  # how near a zero of the weight each block came, sorted
    typical_distance: float
    quadrants: np.ndarray  # [factor, quadrant]: how many rows saw it there
    census: np.ndarray  # how many drifts were at least as large as each edge, if they were counted
    row_drifts: np.ndarray | None  # as `drifts`, of each row, where those were counted and the rows are not too many

    @classmethod
    def of(
        cls,
        sample: Sample,
        means: dict[str, complex],
        others: Sequence[str],
        watched: Sequence[str],
        memory: float,
        cutoffs: np.ndarray | None = None,
    ) -> Evidence:
        """`memory` is in rows. The observables, whose means are given, are summed as distances from those."""
        (length, replicas), names = sample.history.shape, [*means, *others]
        cutoffs = _cutoffs(sample) if cutoffs is None else cutoffs
        crowding = max(1, -(-len(means) // _MANY))
        groups = min(replicas, _MOST_GROUPS // crowding)
        stretches = max(4, -(-_FEWEST_CELLS // groups // 2) * 2)
        width = max(1, math.ceil(memory), -(-length * replicas * crowding // _MOST_BLOCKS))
        sums = np.zeros((len(names), (len(cutoffs) + 1) * groups * stretches), complex)
        counts, squares = np.zeros(groups * stretches), np.zeros((len(means), 2))
        drifts, nearest = np.zeros((2, -(-length // width) * replicas))
        largest = {name: np.zeros(len(drifts), np.float32) for name in watched}
        farthest = {name: np.zeros((2, len(drifts))) for name in means}
        quadrants, distances, census = np.zeros(4 * _MOST_ZEROS), [], []
        briefer: list[np.ndarray] = []
        for block in sample.blocks():
            row, replica = np.nonzero(seen := block.kept | block.retired)  # a life's last drift may be its worst
            np.maximum.at(drifts, block.number[row, 0] // width * replicas + replica, block.rows["largest_drift"][seen])
            if CENSUS in block.rows.names and length * replicas <= _MOST_BLOCKS:
                briefer.append(block.rows["largest_drift"][seen])
            row, replica = np.nonzero(block.kept)
            if not len(row):
                continue
            number, rows = block.number[row, 0], block.rows

            def column(name: str) -> np.ndarray:
                return rows[name][block.kept]  # noqa: B023

            stretch = np.clip((number - sample.cut) * stretches // max(length - sample.cut, 1), 0, stretches - 1)
            cell = replica % groups * stretches + stretch
            counts += np.bincount(cell, minlength=len(counts))
            if CENSUS in rows.names:
                census.append(column(CENSUS).sum(axis=0, dtype=float))
            cell += (column("norm") > cutoffs[:, None]).sum(axis=0, dtype=np.int8) * np.int64(len(counts))
            place = number // width * replicas + replica
            for k, name in enumerate(names):
                np.add.at(sums[k], cell, values := column(name).astype(complex) - means.get(name, 0))
                if name in means:
                    square = values.real**2 + values.imag**2
                    for sizes, part in zip(farthest[name], (values.real, values.imag), strict=True):
                        np.maximum.at(sizes, place, abs(part))
                    squares[k] = squares[k, 0] + square.sum(), max(squares[k, 1], square.max())
            for name in watched:
                np.maximum.at(largest[name], place, abs(column(name)))
            if "quadrants" in rows.names:
                np.maximum.at(nearest, place, 1 / np.maximum(column("nearest zero").astype(float), 1e-30))
                distances.append(np.median(block.singles["nearest zero"][block.kept]))
                patterns, seen = np.unique(column("quadrants"), return_counts=True)
                quadrants += seen @ (patterns[:, None].astype(np.int64) >> np.arange(len(quadrants)) & 1)
        return cls(
            Cells(
                names, sums.reshape(len(names), len(cutoffs) + 1, groups, stretches), counts.reshape(groups, stretches)
            ),
            cutoffs,
            np.sort(drifts[drifts > 0]),
            {name: np.sort(sizes[sizes > 0]) for name, sizes in largest.items()},
            {name: np.sort(sizes[:, sizes.any(axis=0)]) for name, sizes in farthest.items()},
            {name: float(most / total) if total else 0.0 for name, (total, most) in zip(means, squares, strict=True)},
            np.sort(1 / nearest[nearest > 0]),
            float(np.median(distances)) if distances else math.inf,
            quadrants.reshape(-1, 4),
            np.atleast_1d(np.sum(census, axis=0)),
            np.sort(np.concatenate(briefer)) if briefer else None,
        )


def _cutoffs(sample: Sample) -> np.ndarray:
    stride = -(-math.prod(sample.history.shape) // _MOST_NORMS) | 1
    norms = np.concatenate([block.rows["norm"][block.kept][::stride] for block in sample.blocks()])
    return np.quantile(norms, 1 - BEYOND)
