"""For a few variables: a leap to anywhere, drawn from a mixture of Student's distributions that is fitted to the
chains while they warm up. It goes between wells and across zeros at once."""

from __future__ import annotations

import numpy as np

from argand.reweighting.chains import Move, Proposal

_CLUSTERS, _FREEDOM, _MOST_POINTS = 6, 5, 4096
_OF_FIRST = 0.1  # the share of the first fit, which remembers wells that the chains have left since

Component = tuple[float, np.ndarray, np.ndarray]  # its share, its centre, and the Cholesky factor of its covariance


def spread(values: np.ndarray) -> np.ndarray:
    """Along the first axis: the standard deviation if they are normal, and not moved by outliers."""
    low, high = np.quantile(values, [0.16, 0.84], axis=0)
    return (high - low) / 2


def _clusters(points: np.ndarray) -> np.ndarray:
    """Lloyd's method, from centres as far apart as can be, so that a well with few points gets one too."""
    z = np.arcsinh((points - np.median(points, axis=0)) / (3 * spread(points) + 1e-300))
    centres, distances = [0 * z[0]], (z * z).sum(axis=1)
    while len(centres) < _CLUSTERS:
        centres.append(z[distances.argmax()])
        distances = np.minimum(distances, ((z - centres[-1]) ** 2).sum(axis=1))
    for _ in range(4):
        table = np.array(centres)
        labels = ((table * table).sum(axis=1) - 2 * z @ table.T).argmin(axis=1)
        centres = [z[labels == k].mean(axis=0) for k in np.unique(labels)]
    return labels


def _fitted(points: np.ndarray, least: np.ndarray) -> list[Component]:
    """One for each cluster, and one for all points. `least` is the width that a single point stands for."""
    labels, found = _clusters(points), []
    for members in [points, *(points[labels == k] for k in np.unique(labels))]:
        offsets = members - (centre := members.mean(axis=0))
        covariance = (offsets.T @ offsets + np.diag(least**2)) / len(members)
        covariance += np.diag(covariance.diagonal()) * (1e-9 + len(least) / len(members))
        found.append((0.02 + len(members) / len(points), centre, np.linalg.cholesky(covariance)))
    total = sum(share for share, _, _ in found)
    return [(share / total, centre, root) for share, centre, root in found]


class Leap(Move):
    def __init__(self, angles: np.ndarray, widths: np.ndarray) -> None:
        """Both are for each variable. `widths` are those of one well."""
        self._angles, self._widths, self._first = angles, np.clip(widths, 1e-60, 1e60), list[Component]()

    def learn(self, seen: np.ndarray) -> None:
        points = np.clip(seen.reshape(-1, len(self._angles))[-_MOST_POINTS:], -1e60, 1e60)
        latest = _fitted(points, self._widths)
        components = latest + [(_OF_FIRST / len(self._first), centre, root) for _, centre, root in self._first]
        self._first = self._first or latest
        shares, self._centres, self._roots = map(np.array, zip(*components, strict=True))
        self._ends, self._inverses = np.cumsum(shares)[:-1] / shares.sum(), np.linalg.inv(self._roots)
        self._heights = np.log(shares) - np.log(self._roots.diagonal(0, 1, 2)).sum(axis=1)

    def _log_density(self, points: np.ndarray) -> np.ndarray:
        z = self._inverses @ (points.T.copy() - self._centres[..., None])
        squares = np.einsum("kip,kip->kp", z, z)
        logs = self._heights[:, None] - (_FREEDOM + points.shape[1]) / 2 * np.log(_FREEDOM + squares)
        return (top := logs.max(axis=0)) + np.log(np.exp(logs - top).sum(axis=0))

    def propose(self, x: np.ndarray, random: np.random.Generator) -> Proposal:
        """An angle lies between −π and π, so a proposal beyond that is refused."""
        old, which = x.reshape(len(x), -1), np.searchsorted(self._ends, random.random(len(x)))
        noise = random.standard_normal(old.shape) / np.sqrt(random.chisquare(_FREEDOM, (len(x), 1)) / _FREEDOM)
        new = self._centres[which] + np.einsum("pij,pj->pi", self._roots[which], noise)
        logs, outside = self._log_density(np.concatenate([old, new])), (abs(new[:, self._angles]) > np.pi).any(axis=1)
        return new.reshape(x.shape), np.where(outside, -np.inf, logs[: len(x)] - logs[len(x) :])
