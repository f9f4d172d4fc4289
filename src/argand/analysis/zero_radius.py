"""The limit of a flux at zero radius, from a fit of a + b δ^p to the smallest radii."""

from dataclasses import dataclass

import numpy as np

_POWERS = np.linspace(0.25, 4, 151)
_FEWEST, _WORST_FIT, _LIKELY = 4, 3.0, 4.0  # radii; χ² for each degree of freedom; a rise of χ²


@dataclass(frozen=True)
class Limit:
    """NaN if the flux does not approach one."""

    value: float = np.nan
    error: float = np.nan


def limit(radii: np.ndarray, values: np.ndarray, errors: np.ndarray) -> Limit:
    """The radii fall. The error allows for any correlation between them, for the power, and for the fit's range."""
    if not np.isfinite([values, errors]).all():
        return Limit()
    if not errors.all():
        return Limit() if values.any() else Limit(0.0, float(errors.max()))
    for first in range(len(radii) - _FEWEST):
        wide, narrow = (_fit(radii[k:], values[k:], errors[k:]) for k in (first, first + 1))
        if wide and narrow:
            return Limit(narrow.value, float(np.hypot(narrow.error, narrow.value - wide.value)))
    return Limit()


def _fit(radii: np.ndarray, values: np.ndarray, errors: np.ndarray) -> Limit | None:
    terms = np.stack(np.broadcast_arrays(1.0, (radii / radii[0]) ** _POWERS[:, None]), axis=-1)
    estimators = np.linalg.pinv(terms / errors[:, None]) / errors
    fitted = estimators @ values
    misfits = ((((terms @ fitted[..., None])[..., 0] - values) / errors) ** 2).sum(axis=1)
    best, level = misfits.argmin(), np.average(values, weights=errors**-2)
    slopes = (((values - level) / errors) ** 2).sum() > misfits[best] + _LIKELY**2
    if misfits[best] > _WORST_FIT * (len(radii) - 2) or (slopes and misfits[0] < misfits[best] + 1):
        return None  # it does not fit, or may fall as slowly as a logarithm
    doubt = abs(fitted[misfits < misfits[best] + _LIKELY, 0] - fitted[best, 0]).max() / 2
    return Limit(float(fitted[best, 0]), float(np.hypot(abs(estimators[best, 0]) @ errors, doubt)))
