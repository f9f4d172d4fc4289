"""exp(tL) on vectors, for a sparse and stiff L, by steps of a Padé approximant that damps what it cannot resolve."""

import math
from collections.abc import Iterable
from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_DEGREE = 6  # of the denominator, so the order is 11


@cache
def _roots(degree: int) -> np.ndarray:
    """Of the numerator, whose degree is one less; or of the denominator, with their signs changed."""
    terms = [math.comb(degree, k) * math.factorial(2 * _DEGREE - 1 - k) for k in range(degree + 1)]
    polynomial = np.polynomial.Polynomial(np.array(terms, float))
    roots = polynomial.roots().astype(complex)
    roots -= polynomial(roots) / polynomial.deriv()(roots)
    return roots[np.argsort(abs(roots.imag))]


@np.errstate(all="ignore")
def propagated(operator: sparse.csc_array, values: np.ndarray, times: Iterable[float], steps: int) -> np.ndarray:
    """[time, …], at rising times. No step is longer than the time that it leads to, over `steps`."""
    unit, zeros, poles = sparse.eye_array(operator.shape[0], format="csc"), _roots(_DEGREE - 1), -_roots(_DEGREE)

    @cache
    def resolvents(step: float) -> list[sparse.linalg.SuperLU]:
        return [splu(unit - step / pole * operator, permc_spec="NATURAL") for pole in poles]

    found, now, values = [], 0.0, values.astype(complex)
    for time in times:
        count = 2 ** max(0, math.ceil(math.log2(steps * (time - now) / time) - 1e-9)) if time > now else 0
        for _ in range(count):
            *paired, last = resolvents(float(f"{(time - now) / count:.14g}"))
            for resolvent, ratio in zip(paired, poles[:-1] / zeros, strict=True):
                values = ratio * values + (1 - ratio) * resolvent.solve(values)
            values = last.solve(values)
        found.append(values)
        now = time
    return np.array(found)
