"""Full QCD with staggered quarks, at a chemical potential."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from argand.compute.arrays import Scope
from argand.compute.plan import Plan
from argand.errors import InputError
from argand.formulas.graph import Node, parameter, total
from argand.keys.readers import exponent, is_list, listed, positive, real, whole
from argand.keys.tables import key
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.gauge import Gauge, LinkModel, NoisyGauge
from argand.models.protocol import Drift
from argand.models.quarks import free, spectrum, stout, traces
from argand.models.quarks.operator import hopping_matrix
from argand.models.quarks.stout import Stout
from argand.models.quarks.traces import MOST_SPECIES, Sources, Species, Traces
from argand.models.yang_mills import YangMills

_OF_QUARKS = ("condensate", "density")
_MOST_SOURCES, _MOST_EXACT = 256, 2**13
_LARGEST_MU, _MASSES = 10, (1e-6, 1e6)  # beyond them single precision cannot hold the operator


def _each(reader: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One value for all species, or a list."""
    return lambda value: listed(reader, MOST_SPECIES)(value) if is_list(value) else reader(value)


def _mass(value: Any) -> float:
    if not _MASSES[0] <= (mass := positive(value)) <= _MASSES[1]:
        raise ValueError("must lie between {:g} and {:g}".format(*_MASSES))
    return mass


def _mu(value: Any) -> complex:
    if abs((mu := exponent(value)).real) > _LARGEST_MU:
        raise ValueError(f"must lie between -{_LARGEST_MU} and {_LARGEST_MU}, in lattice units")
    return mu


def _sources(value: Any) -> int | str:
    if isinstance(value, str) and value == "exact":
        return value
    if isinstance(value, str) or (count := whole(2, _MOST_SOURCES)(value)) % 2:
        raise ValueError('must be an even number, or "exact"')
    return count


@dataclass(frozen=True, kw_only=True)
class Staggered(YangMills):
    """Yang–Mills times det M^(flavours/4) for each species."""

    kind: ClassVar[str] = "staggered"
    noisy: ClassVar[bool] = True
    grain: ClassVar[int] = 2

    mass: float | tuple[float, ...] = key(_each(_mass))
    mu: complex | tuple[complex, ...] = key(_each(_mu))
    flavours: float | tuple[float, ...] = key(_each(positive), 4)
    stout_steps: int = key(whole(0, 16), 0)
    stout_rho: float = key(real(0, most=0.25), 0.125)
    sources: int | str = key(_sources, 4)
    tolerance: float = key(real(1e-13, most=1e-4), 1e-6)
    most_iterations: int = key(whole(1, 10**6), 10_000)

    def check(self) -> None:
        super().check()
        if any(extent % 2 for extent in self.lattice):
            raise InputError(f"model.lattice = {list(self.lattice)}: staggered quarks need even extents")
        lengths = {name: len(v) for name in ("mass", "mu", "flavours") if isinstance(v := getattr(self, name), tuple)}
        if len(set(lengths.values())) > 1 or 0 in lengths.values():
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise InputError(f"model: a list needs an entry for each species of quark, and {counts}")
        if self.sources == "exact" and (count := math.prod(self.lattice) * self.colours) > _MOST_EXACT:
            raise InputError(
                f'model.sources = "exact" would take {count} solves a drift, and {_MOST_EXACT} is the most'
            )

    @cached_property
    def species(self) -> list[Species]:
        columns = np.broadcast_arrays(*map(np.atleast_1d, (self.mass, self.mu, self.flavours)))
        return [Species(*one) for one in zip(*(column.tolist() for column in columns), strict=True)]

    @property
    def is_real(self) -> bool:
        """On SU(N), det M(μ)* = det M(−μ*); on SU(2) it is det M(μ*) too."""
        flavours: Counter[tuple[float, complex]] = Counter()
        for mass, mu, count in self.species:
            flavours[mass, max(mu, -mu, key=lambda z: (z.real, z.imag)) if self.colours == 2 else mu] += count  # type: ignore[assignment]
        mirrored = all(
            count in (flavours[mass, -mu.conjugate()], flavours[mass, mu.conjugate()] * (self.colours == 2))
            for (mass, mu), count in flavours.items()
        )
        return super().is_real and mirrored

    @property
    def stiffness(self) -> float:
        return super().stiffness + sum(
            one.flavours / 2 / (1 + (one.mass / math.cosh(one.mu.real)) ** 2) for one in self.species
        )

    @property
    def fields(self) -> float:
        return super().fields + 3 + 20 / (len(self.lattice) * self.colours) + 2 * self.stout_steps

    @property
    def feels_centre(self) -> bool:
        return True

    @cached_property
    def _windings(self) -> np.ndarray:
        return sum(one.flavours / 4 * free.windings(self.lattice, one.mass, one.mu) for one in self.species)  # type: ignore[return-value]

    def centre_action(self, direction: int, lines: np.ndarray) -> complex:
        """As if the quarks were free, but for the lines that wind once or twice."""
        traces = [np.trace(np.linalg.matrix_power(lines, k), axis1=1, axis2=2).mean() for k in free.WINDINGS]
        return -complex(self._windings[direction] @ traces)

    def miniature(self) -> LinkModel:
        return replace(super().miniature(), sources=4)  # type: ignore[call-arg]

    @property
    def _of_species(self) -> list[list[str]]:
        numbers = range(1, len(self.species) + 1) if len(self.species) > 1 else [""]
        return [[f"{name}{number}" for name in _OF_QUARKS] for number in numbers]

    @property
    def measured(self) -> tuple[str, ...]:  # type: ignore[override]
        return *super().measured, *(name for names in self._of_species for name in names)

    @property
    def built_in(self) -> dict[str, Node]:
        totals = (total(map(parameter, names)) for names in zip(*self._of_species, strict=True))
        return super().built_in | dict(zip(_OF_QUARKS, totals, strict=True))

    def seen_by_quarks(self, links: np.ndarray) -> np.ndarray:
        return stout.smeared(links, self.stout_rho, self.stout_steps)

    def action(self, links: np.ndarray) -> complex:
        """Each eigenvalue takes the principal logarithm."""
        fat = self.seen_by_quarks(links)
        logs = (
            np.log(mass + np.linalg.eigvals(hopping_matrix(fat, mu).toarray())).sum() for mass, mu, _ in self.species
        )
        return super().action(links) - sum(one.flavours / 4 * log for one, log in zip(self.species, logs, strict=True))

    def nearest_eigenvalues(self, links: np.ndarray) -> np.ndarray:
        """[species, k]"""
        fat = self.seen_by_quarks(links)
        return np.array([spectrum.nearest_zero(fat, mass, mu) for mass, mu, _ in self.species])

    def quarks(self, lattice: Lattice, u: NoisyGauge) -> tuple[Stout, Traces]:
        smearing = Stout.of(lattice, u.plain, self.stout_rho, self.stout_steps)
        sources = Sources(None if isinstance(self.sources, str) else self.sources, self.tolerance, self.most_iterations)
        return smearing, Traces(lattice, smearing.levels[-1], u.chance, sources)

    def drift(self, lattice: Lattice, u: Gauge, drift: Drift) -> Plan:
        assert isinstance(u, NoisyGauge)
        smearing, quarks = self.quarks(lattice, u)
        gradient = lattice.kept("gradient", partial(lattice.field, Scope.TEAM, u.field.components, u.field.entry))
        return [
            *smearing.smear(),
            *quarks.gradient(self.species, gradient),
            *smearing.unsmear(gradient),
            *traces.add(lattice, u.plain, u.chance, gradient, drift),
            *super().drift(lattice, u.plain, drift.after()),
        ]

    def measure(self, lattice: Lattice, u: Gauge, tally: Tally) -> Plan:
        assert isinstance(u, NoisyGauge)
        (smearing, quarks), named = self.quarks(lattice, u), self.by_name(tally)
        pairs = [(named[condensate], named[density]) for condensate, density in self._of_species]
        return [*super().measure(lattice, u.plain, tally), *smearing.smear(), *quarks.measure(self.species, pairs)]
