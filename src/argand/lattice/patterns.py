"""Smooth patterns of angles that carry one unit of winding or of flux. Adding one leads to the next sector."""

import numpy as np


def winding(shape: tuple[int, ...], nu: int) -> np.ndarray:
    return 2 * np.pi / shape[nu] * np.indices(shape)[nu]


def flux(shape: tuple[int, ...], mu: int, nu: int) -> tuple[np.ndarray, np.ndarray]:
    """The links along mu and along nu of a uniform field in that plane."""
    return -winding(shape, nu) * (np.indices(shape)[mu] == shape[mu] - 1), winding(shape, mu) / shape[nu]
