"""Where the real part of a function has its maxima, and how wide they are. Points are x[variable, point]."""

import numpy as np

from argand.theory.function import Function

REACH = 1e40  # the real line ends here
RADII = np.geomspace(1 / REACH, REACH, 321)
_MOST = 200
_LINE = 1e-3 * np.sinh(np.linspace(-1, 1, 2**14 + 1) * np.arcsinh(1e3 * REACH))
_CIRCLE = np.arange(-2100, 2101) * np.pi / 2048
_ZOOMS, _ZOOM = 20, np.linspace(0, 1, 33)
_STEPS, _STRIDES = 60, np.concatenate([[0], 2.0 ** np.arange(-3, 3), 4.0 ** np.arange(-14, -1), 8.0 ** np.arange(1, 5)])
ORDINARY = np.array([0.37, -0.61, 0.83])  # a point, and a direction, with no symmetry


def maxima(f: Function, ranking: Function) -> np.ndarray:
    """If there are too many, those where `ranking` is highest. Variables that f does not have are ordinary."""
    found = _scanned(f, ranking) if len(f.axes) == 1 else _climbed(f)
    angles = np.array(f.periodic)[:, None]
    return np.where(angles & (abs(found) > np.pi), (found + np.pi) % (2 * np.pi) - np.pi, found)


def _scanned(f: Function, ranking: Function) -> np.ndarray:
    """Zooms in on every maximum of a grid, until it is flat or there are no numbers left between."""
    axis = f.axes[0]

    def points(x: np.ndarray) -> np.ndarray:
        return np.stack([x if k == axis else np.full_like(x, ORDINARY[k]) for k in range(len(f.periodic))])

    grids, found = (_CIRCLE if f.periodic[axis] else _LINE)[None], []
    for zoom in range(_ZOOMS):
        mantissas, exponents = np.frexp(f.height(points(grids)))
        heights = np.ldexp(mantissas.round(12), exponents).round(6)  # rounding noise is flat
        rises, falls = heights[:, 1:] > heights[:, :-1], heights[:, 1:] < heights[:, :-1]
        row, place = np.nonzero(rises | falls)
        top = (row[1:] == row[:-1]) & rises[row, place][:-1] & falls[row, place][1:]
        row, before, after = row[1:][top], place[:-1][top], place[1:][top] + 1
        low, middle, high = grids[row, before], grids[row, (before + after) // 2], grids[row, after]
        if zoom:
            flat = np.setdiff1d(np.arange(len(grids)), row)
            found.append(grids[flat, heights[flat].argmax(axis=1)])
        kept = np.argsort(-ranking.height(points(middle)), kind="stable")[:_MOST]
        low, middle, high = low[kept], middle[kept], high[kept]
        done = (high - low > (grids[row, -1] - grids[row, 0])[kept] / 2) | (zoom == _ZOOMS - 1)
        origin = (low < 0) & (high > 0) & (f.height(points(0 * middle)) >= f.height(points(middle)))
        found.append(np.where(origin, 0, middle)[done])
        if not len(grids := low[~done, None] + (high - low)[~done, None] * _ZOOM):
            break
    return points(np.unique(np.concatenate(found)))


def _climbed(f: Function) -> np.ndarray:
    """Newton's method from starts at all scales, and again from around the best that it found."""
    random, n = np.random.default_rng(0), len(f.periodic)

    def scattered(count: int, decades: tuple[int, int]) -> np.ndarray:
        x = random.normal(size=(n, count)) * 10 ** random.uniform(*decades, count)
        return np.where(np.array(f.periodic)[:, None], random.uniform(-np.pi, np.pi, (n, count)), x)

    first = _ascended(f, np.hstack([scattered(48, (-1, 1)), scattered(48, (-4, 6))]))
    best = first[:, np.argsort(-f.height(first))[random.integers(0, max(first.shape[1] // 2, 1), 64)]]
    return np.hstack([first, _ascended(f, best + scattered(64, (-3, 3)))])


def _ascended(f: Function, x: np.ndarray) -> np.ndarray:
    moving = np.arange(x.shape[1])
    for _ in range(_STEPS):
        slope, hessian = (np.nan_to_num(part.real, posinf=0, neginf=0) for part in f.derivatives(x[:, moving]))
        curvatures, directions = np.linalg.eigh(hessian)
        curvatures = np.maximum(abs(curvatures), 1e-15 * abs(curvatures).max(axis=1, keepdims=True) + 1 / REACH)
        step = np.einsum("pkl,pl->kp", directions, np.einsum("pkl,pk->pl", directions, slope) / curvatures)
        step = np.where(step.any(axis=0), step, -x[:, moving])  # out of an overflow
        trials = np.clip(x[:, moving, None] + step[..., None] * _STRIDES, -REACH, REACH)
        heights = f.height(trials)
        x[:, moving] = trials[:, np.arange(len(moving)), heights.argmax(axis=1)]
        if not len(moving := moving[heights.max(axis=1) > heights[:, 0] + 1e-6]):
            break
    return x


def widths(f: Function, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """[direction, point]: how far along each column of `directions` it first differs by 1/2, on the nearer side."""
    found, here = [], f.height(x)[:, None, None]
    for direction in directions.T:
        around = x[..., None, None] + direction[:, None, None, None] * np.stack([RADII, -RADII])
        differs = ~(abs(f.height(around) - here) < 0.5).all(axis=1)
        found.append(np.where(differs.any(axis=1), RADII[differs.argmax(axis=1)], REACH))
    return np.array(found)


def distinct(x: np.ndarray, sizes: np.ndarray) -> list[int]:
    """The points, but for those that an earlier one covers, being near and not much wider."""
    kept: list[int] = []
    for k in range(x.shape[1]):
        near = (abs(x[:, kept] - x[:, [k]]) <= 3 * sizes[:, kept]) & (sizes[:, kept] < 8 * sizes[:, [k]])
        if not near.all(axis=0).any():
            kept.append(k)
    return kept
