"""What the laboratory's figures share."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from argand.report.style import PARTS


def larger_part(values: np.ndarray) -> str:
    return max(PARTS, key=lambda label: np.nansum(PARTS[label](values) ** 2))


def measured(panel: Axes, x: np.ndarray, values: np.ndarray, errors: np.ndarray, **keys: Any) -> None:
    panel.errorbar(x, values, np.nan_to_num(errors), **{"fmt": "o", "ms": 3, "elinewidth": 0.8, **keys})


def colours(count: int) -> np.ndarray:
    """For rising times."""
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def some(count: int, most: int) -> np.ndarray:
    """Evenly spread indices, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
