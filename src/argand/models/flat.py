"""Models of real numbers and angles, which complexify to flat space."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from argand.formulas.graph import Node
from argand.formulas.parser import Vocabulary
from argand.models.protocol import Model
from argand.models.symmetries import Rotations, Symmetry

MOST_VARIABLES = 256  # on a site


@dataclass(frozen=True, kw_only=True)
class FlatModel(Model):
    @property
    def site_shape(self) -> tuple[int, ...]:
        return (len(self.periodic),)

    @property
    def periodic(self) -> tuple[bool, ...]:
        """For each component on a site, whether it is an angle."""
        return (False,)

    @property
    def vocabulary(self) -> Vocabulary:
        """What a formula of its variables may name."""
        return Vocabulary()

    @property
    def instructions(self) -> float:
        """About how long the code for its drift is, where that is one kernel."""
        return math.inf

    @property
    def rotations(self) -> np.ndarray | None:
        """[a, i, j]: the generators of a symmetry among the components. With None, it is that of all the sites."""
        return np.zeros((0, *self.site_shape * 2))

    @property
    def has_symmetry(self) -> bool:
        return self.rotations is None or len(self.rotations) > 0

    @property
    def symmetry(self) -> Symmetry:
        return Rotations(self.size if self.rotations is None else self.site_shape[0], self.rotations)

    def configuration(self, values: np.ndarray) -> Any:
        return values.ravel()

    def example(self, random: np.random.Generator) -> np.ndarray:
        return random.normal(0, (0.6, 0.1), (math.prod(self.shape), *self.site_shape, 2)).view(complex)[..., 0]

    def on_the_way(self, values: np.ndarray, s: np.ndarray | float) -> np.ndarray:
        return values.real + 1j * np.multiply.outer(s, values.imag)

    def heights(self, values: np.ndarray) -> np.ndarray:
        return np.linalg.norm(values.imag, axis=(1, 2))

    def transformed(self, values: np.ndarray, random: np.random.Generator) -> np.ndarray:
        from scipy.linalg import expm

        if (generators := self.rotations) is None:
            normal = self.example(random)  # of a mirror
            return values - 2 * normal * (normal * values).sum() / (normal * normal).sum()
        angles = random.normal(0, (1, 0.2), (len(generators), 2)).view(complex)[:, 0] / math.sqrt(len(generators))
        return values @ expm(np.tensordot(angles, generators, 1))

    def parameters_in(self, *formulas: Node) -> dict[Node, Any]:
        """The value of each that they name."""
        return {}

    def forces_of(self, values: np.ndarray) -> np.ndarray | None:
        """The drift at values[configuration, site, component], with no kernel, if it can be had in NumPy."""
        return None

    def value_of(self, formula: Node, values: np.ndarray) -> np.ndarray:
        """On each site, of a formula in its vocabulary."""
        return np.asarray(formula.detail)
