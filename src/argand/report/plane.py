"""The replicas in the complex plane, over the drift's flow."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from argand.report import flow, style
from argand.report.flow import Drift, Window
from argand.report.style import BLUE, GREEN, INK, ORANGE, RED

_FARTHEST, _OUTLYING = 1e12, 0.005  # no window reaches farther; the share on each side that it may leave out
_SHAPE = 0.55  # a window's height over its width


@style.styled
def distribution(points: Mapping[str, np.ndarray], periodic: Sequence[bool], drift: Drift | None) -> Figure:
    """A panel for each variable. A `drift` is of the only one."""
    figure, [row] = style.panels(1, len(points), 4.7 if len(points) == 1 else 3.2)
    for panel, (name, z), angle in zip(row, points.items(), periodic, strict=True):
        z = (z.real + np.pi) % (2 * np.pi) - np.pi + 1j * z.imag if angle else z
        window = _window(z[abs(z) < _FARTHEST], angle, drift)
        if drift:
            _flow(panel, drift, window)
        inside = z[window.holds(z)]
        panel.axhline(0, color=INK, lw=0.6)
        if len(inside):
            alpha = 0.45 if len(inside) > 200 else 0.9
            panel.plot(inside.real, inside.imag, "o", ms=3, mew=0, color=BLUE, alpha=alpha, label="replicas")
        panel.set(xlim=(window.low.real, window.high.real), ylim=(window.low.imag, window.high.imag))
        panel.set(xlabel="real part", ylabel="imaginary part")
        outside = f", and {len(z) - len(inside)} outside" * (len(inside) < len(z))
        style.title(panel, f"{name}:", after=f"{len(inside)} positions{outside}" if len(z) else "no checkpoint to read")
    style.legend(figure)
    return figure


def _window(z: np.ndarray, angle: bool, drift: Drift | None) -> Window:
    """It holds nearly all the points, the real axis, and the nearest pole if that is near."""
    z = z if len(z) > 1 else np.array([-2 - 1j, 2 + 1j, *z])
    corners = np.quantile(z.real, [_OUTLYING, 1 - _OUTLYING]) + 1j * np.quantile(z.imag, [_OUTLYING, 1 - _OUTLYING])
    held = np.append(corners, corners[0].real)
    if drift and len(near := flow.poles(drift, _around(held, angle).scaled(3))):
        held = np.append(held, near[0])
    return _around(held, angle)


def _around(z: np.ndarray, angle: bool) -> Window:
    low, high = complex(z.real.min(), z.imag.min()), complex(z.real.max(), z.imag.max())
    centre, half = (low + high) / 2, 1.3 * (high - low) / 2
    if angle:
        centre, width = 1j * centre.imag, 1.03 * np.pi
    else:
        width = max(half.real, half.imag / _SHAPE, 1e-6 * abs(centre)) or 1.0
    half = complex(width, max(half.imag, _SHAPE * width))
    return Window(centre - half, centre + half)


def _flow(panel: Axes, drift: Drift, window: Window) -> None:
    z = window.grid(120)
    direction = np.ma.masked_invalid((values := drift(z)) / abs(values))
    if direction.count():
        x, y = z[0].real, z[:, 0].imag
        panel.streamplot(x, y, direction.real, direction.imag, color="#b4bdc7", linewidth=0.7, arrowsize=0.8, zorder=1)
    attractive, others = flow.fixed_points(drift, window)
    for found, marker, colour, meaning in (
        (attractive, "o", GREEN, "attractive fixed point"),
        (others, "D", ORANGE, "other fixed point"),
        (flow.poles(drift, window), "X", RED, "pole"),
    ):
        if len(found):
            size = 8 if marker == "D" else 10
            panel.plot(found.real, found.imag, marker, color=colour, mec="white", ms=size, zorder=5, label=meaning)
