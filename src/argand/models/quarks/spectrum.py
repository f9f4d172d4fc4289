"""The eigenvalues of M = m + D that lie nearest zero, on the host. D_eo D_oe has the λ² of each pair m ± λ."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from argand.models.quarks.operator import hopping_matrix

COUNT = 12
_MOST_DENSE, _MOST_FACTORISED = 400, 2000  # rows
_TOLERANCES = 1e-4, 0.03  # the second for a ring of eigenvalues that are all about as near
_BASIS, _MOST_RESTARTS = 48, 100


def nearest_zero(links: np.ndarray, mass: float, mu: complex) -> np.ndarray:
    """One of each pair, the nearest first. They are NaN where Arnoldi's method does not find them."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import aslinearoperator

    d, even = hopping_matrix(links, mu), np.repeat(np.indices(links.shape[:-3]).sum(axis=0) % 2 == 0, links.shape[-1])
    factors = mass**2 * eye_array(even.sum()), d[even][:, ~even], d[~even][:, even]
    shift, there, back = factors if even.sum() <= _MOST_FACTORISED else map(aslinearoperator, factors)
    with threadpool_limits(1):  # its small products only lose by more
        found = mass - np.sqrt(mass**2 - _smallest(shift - there @ back))
    return found[np.argsort(abs(found))][:COUNT]


def _smallest(a: Any) -> np.ndarray:
    from scipy.sparse.linalg import ArpackError, eigs

    if (size := a.shape[0]) <= _MOST_DENSE:
        return np.linalg.eigvals(a.toarray())
    start = np.random.default_rng(0).normal(size=size) + 0j
    a, keys = (a.tocsc(), {"sigma": 0}) if size <= _MOST_FACTORISED else (a, {"which": "SM"})
    for tolerance in _TOLERANCES:
        with suppress(ArpackError):
            return eigs(a, COUNT, v0=start, ncv=_BASIS, maxiter=_MOST_RESTARTS, tol=tolerance, **keys)[0]
    return np.full(COUNT, complex(np.nan))
