"""The eigenvalues of M = m + D that lie nearest zero, on the host. They come in pairs m ± λ, so D_eo D_oe has them all."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from argand.models.quarks.operator import hopping_matrix

COUNT = 12
_MOST_DENSE, _MOST_FACTORISED = 400, 4000  # rows
_TOLERANCE, _BASIS, _MOST_RESTARTS = 1e-4, 48, 150


def nearest_zero(links: np.ndarray, mass: float, mu: complex) -> np.ndarray:
    """One of each pair, the nearest first. They are NaN where Arnoldi's method does not find them."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import ArpackError, aslinearoperator, eigs

    d, even = hopping_matrix(links, mu), np.repeat(np.indices(links.shape[:-3]).sum(axis=0) % 2 == 0, links.shape[-1])
    there, back, size = d[even][:, ~even], d[~even][:, even], int(even.sum())
    shift, start = mass**2 * eye_array(size), np.random.default_rng(0).normal(size=size) + 0j
    keys = {"k": COUNT, "v0": start, "tol": _TOLERANCE, "ncv": _BASIS, "maxiter": _MOST_RESTARTS}
    found = np.full(COUNT, complex(np.nan))
    with suppress(ArpackError):
        if size <= _MOST_DENSE:
            found = np.linalg.eigvals((shift - there @ back).toarray())
        elif size <= _MOST_FACTORISED:
            found = eigs((shift - there @ back).tocsc(), sigma=0, **keys)[0]
        else:
            found = eigs(
                aslinearoperator(shift) - aslinearoperator(there) @ aslinearoperator(back), which="SM", **keys
            )[0]
    found = mass - np.sqrt(mass**2 - found)
    return found[np.argsort(abs(found))][:COUNT]
