"""Cooling on a user's own norm, for any model: steepest descent along its symmetry, with a line search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from argand.compute.plan import Plan
from argand.dynamics.cooling import Cooling
from argand.errors import InputError
from argand.lattice.fields import Field, SiteOrder
from argand.lattice.lattice import Lattice
from argand.models import Model
from argand.models.descent import line_search
from argand.models.symmetries import Symmetry

_MOST_DIFFERENCES, _MOST_PARAMETERS = 2048, 2**22
_DIFFERENCE, _LONGEST = 1e-7, 0.5


def _is_real_number(given: Any) -> bool:
    if isinstance(given, tuple | list) or (value := np.asarray(given)).shape or value.dtype.kind not in "iufc":
        return False
    return not abs(value.imag) > 1e-9 * (1 + abs(value.real))


@dataclass(frozen=True)
class OwnNorm:
    """function(configuration) is a real number, or that and its gradient ∂/∂Re + i ∂/∂Im."""

    model: Model
    function: Callable[[np.ndarray], Any]

    @cached_property
    def _symmetry(self) -> Symmetry:
        return self.model.symmetry

    @cached_property
    def _by_name(self) -> bool:
        """Whether a configuration is a dictionary of fields. The symmetry then acts on the values behind it."""
        return isinstance(self.model.configuration(self.model.example(np.random.default_rng(0))), dict)

    def _arranged(self, values: np.ndarray) -> np.ndarray:
        return values if self._by_name else self.model.configuration(values)

    def _called(self, configuration: np.ndarray) -> tuple[float, np.ndarray | None]:
        found = self.function(self.model.configuration(configuration.copy()) if self._by_name else configuration.copy())
        value, gradient = found if isinstance(found, tuple | list) and len(found) == 2 else (found, None)
        if not _is_real_number(value):
            raise InputError(f"cooling.norm must return a real number, or that and its gradient, not {found!r:.80}")
        gradient = None if gradient is None else np.asarray(gradient)
        if gradient is not None and self._by_name:
            raise InputError("cooling.norm of a field must return only a number: its few slopes are found from that")
        if gradient is not None and gradient.shape != configuration.shape:
            raise InputError(f"cooling.norm's gradient must have the shape {configuration.shape}, not {gradient.shape}")
        return float(value.real), gradient

    def _along(self, configuration: np.ndarray, parameters: np.ndarray) -> float:
        return self._called(self._symmetry.moved(configuration, parameters))[0]

    def _slopes(self, configuration: np.ndarray) -> tuple[float, np.ndarray]:
        """The norm, and its slope along each parameter of the symmetry."""
        (value, gradient), count = self._called(configuration), self._symmetry.dimension
        if gradient is not None:
            return value, self._symmetry.slopes(configuration, gradient)
        changes = [self._along(configuration, _DIFFERENCE * np.eye(1, count, k)[0]) - value for k in range(count)]
        return value, np.array(changes) / _DIFFERENCE

    def check(self) -> float:
        """Refuses what cannot be cooled on. It returns the norm at a test point."""
        if not self.model.has_symmetry:
            raise InputError(f"cooling.norm: this {self.model.kind} model has no symmetry to cool along")
        random, count = np.random.default_rng(0), self._symmetry.dimension
        value, gradient = self._called(example := self._arranged(self.model.example(random)))
        if not np.isfinite(value):
            raise InputError(f"cooling.norm is {value} on a configuration near the real manifold")
        if count > (most := _MOST_DIFFERENCES if gradient is None else _MOST_PARAMETERS):
            advice = ": return (norm, gradient) from it" * (gradient is None)
            raise InputError(f"the symmetry has {count} directions, and cooling.norm can follow {most}{advice}")
        if gradient is not None:
            self._check_gradient(example, value, gradient, step=random.normal(0, 1e-5, count))
        return value

    def _check_gradient(self, configuration: np.ndarray, value: float, gradient: np.ndarray, step: np.ndarray) -> None:
        slopes = self._symmetry.slopes(configuration, gradient)
        change = (self._along(configuration, step) - self._along(configuration, -step)) / 2
        allowed = 1e-8 * np.linalg.norm(slopes) + 1e-3 * abs(change) + 1e-12 * abs(value)
        if not abs(slopes @ step - change) <= allowed:
            raise InputError(
                f"cooling.norm's gradient gives a change of {slopes @ step:.3g} where the norm changes by "
                f"{change:.3g}: it must be ∂/∂Re + i ∂/∂Im of each entry"
            )

    def cooled(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """After one sweep, with the norm before it and the gain."""
        if not np.isfinite(values).all():
            return values, 0.0, 0.0
        before, slopes = self._slopes(start := self._arranged(values))
        if not 0 < (steepest := abs(slopes).max(initial=0.0)) < np.inf:
            return values, 0.0, 0.0
        direction, tried = slopes * (-_LONGEST / steepest), []

        def norm_at(length: float, _: None) -> float:
            tried.append(self._symmetry.moved(start, length * direction))
            return self._called(tried[-1])[0]

        gain = line_search(norm_at, None, before, float(slopes @ direction))
        return self.model.values_of(tried[-1]) if gain else values, abs(before), gain

    def sweep(self, lattice: Lattice, field: Field, cooling: Cooling) -> Plan:
        return [partial(self._sweep, lattice, field, cooling)]

    def _sweep(self, lattice: Lattice, field: Field, cooling: Cooling) -> None:
        machine, count = lattice.machine, lattice.layout.replicas
        machine.fetch(field.array)
        state = SiteOrder(field, lattice.cells, range(count), count)
        values, (batch, lane) = state[slice(None), slice(None)], lattice.layout.seats(np.arange(count))
        norms, gains = (np.zeros_like(tally.parts.data) for tally in (cooling.norm, cooling.gain))
        with np.errstate(all="ignore"):
            for k in np.flatnonzero(machine.fetch(cooling.sweeps_left)[batch, lane] > 0):
                values[k], norms[batch[k], 0, 0, 0, lane[k]], gains[batch[k], 0, 0, 0, lane[k]] = self.cooled(values[k])
        state[slice(None), slice(None)] = values
        machine.send(field.array)
        machine.fill(cooling.norm.parts, norms)
        machine.fill(cooling.gain.parts, gains)
