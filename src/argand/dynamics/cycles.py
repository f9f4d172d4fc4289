"""Whether a kernel keeps the integration cycle. No boundary term shows when it does not.

Under a constant H the process is the plain one on the contour z = √H x. If the weight is entire, and decays on every
contour H^(s/2) x from s = 0 to 1, Cauchy's theorem makes that contour the same cycle as the real one.
"""

from typing import Literal

import numpy as np

from argand.dynamics import kernels
from argand.dynamics.process import Process
from argand.models import FlatModel

_CONTOURS, _DIRECTIONS, _MOST_VALUES = 17, 400, 10**5
_RADII = 30, 100  # in widths of the process


def kept(process: Process) -> Literal["same", "another", "unknown"]:
    model, random = process.model.miniature(), np.random.default_rng(0)
    assert isinstance(model, FlatModel)
    if isinstance(process.kernel, tuple):
        h = kernels.matrices(model, process.kernel)[0]
    else:
        [formula] = kernels.formulas_in(model, process.kernel)
        values = np.array([model.value_of(formula, model.example(random).real * 2.0**k) for k in range(-3, 5)])
        if (values.real > 0).all() and (abs(values.imag) <= 1e-12 * values.real).all():
            return "same"
        if (values != values.flat[0]).any():
            return "unknown"
        h = values.reshape(-1, 1)[:1]
    if not h.imag.any() and np.linalg.eigvalsh(h.real).min() > 0:
        return "same"
    if any(model.periodic) or model.zeros or model.action_of(model.example(random)[None]) is None:
        return "unknown"

    count = max(16, min(_DIRECTIONS, _MOST_VALUES // model.size))
    x = random.normal(size=(count, model.size // len(h), len(h)))
    x[: count // 2] *= random.random(x[: count // 2].shape) < 2 / model.size  # along and near the axes too
    x = x[x.any(axis=(1, 2))] * max(process.spread, 1.0)
    eigenvalues, vectors = np.linalg.eig(h + 0j)

    @np.errstate(all="ignore")
    def decays(s: float) -> bool:
        z = (x @ (vectors * eigenvalues ** (s / 2) @ np.linalg.inv(vectors))).reshape(len(x), -1, *model.site_shape)
        near, far = (np.asarray(model.action_of(z * radius)).real for radius in _RADII)
        return bool((far > np.maximum(near, 0)).all())

    *between, last = map(decays, np.linspace(0, 1, _CONTOURS)[1:])
    return "unknown" if not last else "same" if all(between) else "another"
