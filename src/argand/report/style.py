"""What the figures of a report share."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

INK, BLUE, ORANGE, RED, GREEN, GREY, PALE = "#1f2933", "#2166ac", "#d9770b", "#c0262d", "#1a7f4b", "#8a94a0", "#eceff3"
PARTS: dict[str, Callable[[Any], np.ndarray]] = {
    "Re": lambda z: drawable(np.real(z)),
    "Im": lambda z: drawable(np.imag(z)),
}
_MOST_RANKS = 300
_WIDTH, _DPI, _LONGEST_NAME, _LARGEST = 9.0, 160, 30, 1e60
_STYLE: Any = {
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


def png(figure: Figure, dpi: int = _DPI) -> bytes:
    """A character that the font lacks is drawn as a box, with no warning."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        figure.savefig(image := io.BytesIO(), format="png", dpi=dpi, metadata={"Software": None})
    return image.getvalue()


class Plot(Figure):
    """A notebook shows it, also before pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return png(self, 100)


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def drawn(*arguments: P.args, **keys: P.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE), np.errstate(all="ignore"):
            return draw(*arguments, **keys)

    return drawn


def panels(rows: int, columns: int, height: float, **keys: Any) -> tuple[Figure, np.ndarray]:
    """`height` is of one row, in inches."""
    figure = Plot(figsize=(_WIDTH, 0.7 + rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **keys)


def legend(figure: Figure, columns: int = 5) -> None:
    """One above all the panels. No label may begin with a user's name: Matplotlib hides those that start with _."""
    found: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        found |= dict(zip(labels, handles, strict=True))
    if found:
        figure.legend(list(found.values()), list(found), loc="outside upper left", ncols=min(len(found), columns))


def title(panel: Axes, name: str, before: str = "", after: str = "") -> None:
    panel.set_title(
        f"{before} {name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + '…'} {after}".strip()
    )


def drawable(values: Any) -> np.ndarray:
    """With gaps for what has overflowed, or would on an axis."""
    values = np.asarray(values, float)
    return np.where(abs(values) < _LARGEST, values, np.nan)


def survival(rising: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some of the values, and the share that is at least as large as each. They are evenly spaced in its logarithm."""
    ranks = np.unique(np.geomspace(1, len(rising), _MOST_RANKS).round().astype(int))
    return drawable(rising[-ranks]), ranks / len(rising)


def plain_ticks(axis: Axis) -> None:
    """For a logarithmic axis, whose usual labels are mathematics. Its limits must be set."""
    low, high = axis.get_view_interval()
    if high / low < 4:
        axis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
    elif high / low < 300:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 50 else (1, 3)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
