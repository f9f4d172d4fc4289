"""Formulas and fields, in NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, permutations, product

import numpy as np

from argand.formulas.graph import Node, symbols, walk
from argand.formulas.values import evaluate
from argand.lattice.patterns import flux, winding
from argand.models.density import Density
from argand.reweighting.chains import Move
from argand.reweighting.moves import Hop
from argand.reweighting.weights.flat import Flat
from argand.reweighting.weights.weight import Sums

_NANOSECONDS = {"log": 120, "raised": 100, "sqrt": 25, "power": 10, "principal": 8, "larger": 4, "variable": 3}
_NANOSECONDS |= dict.fromkeys(("exp", "sin", "cos", "sinh", "cosh"), 30)
_MOST_ANGLES, _HOPS = 6, 4  # fields whose sectors are looked for, and hops of each kind in a cycle


class _Formulas:
    """Each on all sites of all chains, as [chain, site]."""

    def __init__(self, model: Density, outputs: Sequence[Node]) -> None:
        self._outputs, self._steps = outputs, [node for node in walk(outputs) if node.varies]
        fixed = list(dict.fromkeys(x for node in self._steps for x in node.operands if not x.varies))
        fixed += [node for node in outputs if not node.varies]
        values = evaluate(fixed, model.parameters_in(*fixed))
        self._known = {
            node: np.broadcast_to(value, model.shape).ravel() if value.ndim else value
            for node, value in zip(fixed, values, strict=True)
        }
        sites = np.arange(math.prod(model.shape)).reshape(model.shape)
        self._places = {
            symbol: np.roll(sites, np.negative(symbol.detail[1]), range(sites.ndim)).ravel() * len(model.periodic)
            + symbol.detail[0]
            for symbol in symbols(outputs, "variable")
        }

    def cost(self, numbers: int) -> float:
        each = sum(_NANOSECONDS.get(node.operation, len(node.operands) * 0.6) for node in self._steps)
        return 10e-6 + 3e-6 * (len(self._steps) + len(self._known)) + 1e-9 * each * numbers

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        flat = x.reshape(len(x), -1).astype(complex)
        variables = {symbol: flat.take(places, axis=1) for symbol, places in self._places.items()}
        found = evaluate(self._outputs, self._known | variables)
        return [values if values.ndim == 2 else np.broadcast_to(values, x.shape[:2]) for values in found]


class OfDensity(Flat[Density]):
    @property
    def budget(self) -> float:  # type: ignore[override]
        return 2.0 if self.few else 15.0

    @cached_property
    def _density(self) -> _Formulas:
        return _Formulas(self.model, [self.model.density])

    @cached_property
    def _forces(self) -> _Formulas:
        return _Formulas(self.model, self.model.forces)

    @cached_property
    def _needed(self) -> list[Node]:
        return [node for node in walk(self.model.formulas.values()) if node in self.model.sums]

    @cached_property
    def _terms(self) -> _Formulas:
        return _Formulas(self.model, [node.operands[0] for node in self._needed])

    def costs(self, chains: int) -> tuple[float, float, float]:
        numbers = chains * math.prod(self.model.shape)
        observing = self._terms.cost(numbers) + 40e-6 + 5e-6 * len(self.model.sums)
        return self._density.cost(numbers), self._forces.cost(numbers), observing

    def action(self, x: np.ndarray) -> np.ndarray:
        return self._density(x)[0].sum(axis=1)

    def force(self, x: np.ndarray) -> np.ndarray:
        return np.stack([force.real for force in self._forces(x)], axis=-1)

    def sums(self, x: np.ndarray) -> Sums:
        terms = zip(self._needed, self._terms(x), strict=True)
        return {node: term.reshape(len(x), -1, self.model.sums[node]).mean(axis=1) for node, term in terms}

    # The sectors of fields of angles

    @cached_property
    def _angle_fields(self) -> list[int]:
        return np.flatnonzero(self.angles)[:_MOST_ANGLES].tolist() if math.prod(self.model.shape) > 1 else []

    def _pattern(self, parts: dict[int, np.ndarray]) -> np.ndarray:
        found = np.zeros((math.prod(self.model.shape), len(self.angles)))
        for component, part in parts.items():
            found[:, component] = part.ravel()
        return found

    @cached_property
    def _windings(self) -> np.ndarray:
        """Of each field, and of all together."""
        shape, fields = self.model.shape, self._angle_fields
        groups = dict.fromkeys([*((k,) for k in fields), tuple(fields)])
        turns = [winding(shape, nu) for nu, extent in enumerate(shape) if extent > 2 or extent == max(shape)]
        return np.array([self._pattern(dict.fromkeys(group, turn)) for group in groups for turn in turns])

    @cached_property
    def _fluxes(self) -> np.ndarray:
        """The action does not say which fields are the links of a plane. They are those whose flux costs least."""
        shape, found = self.model.shape, []
        level = np.where(self.angles, 0.0, 0.7) + np.random.default_rng(0).normal(0, 1e-3, self._pattern({}).shape)
        for mu, nu in combinations(range(len(shape)), 2):
            first, second = flux(shape, mu, nu)
            choices = product(permutations(self._angle_fields, 2), (1, -1))
            patterns = [self._pattern({a: first, b: sign * second}) for (a, b), sign in choices]
            found.append(min(patterns, key=lambda pattern: self.action((level + pattern)[None])[0].real))
        return np.array(found)

    def _shifts(self) -> list[str]:
        fields = len(self._angle_fields)
        return ["_windings"] * (fields > 0) + ["_fluxes"] * (fields > 1 and len(self.model.shape) > 1)

    def hops(self) -> list[Move]:
        def adding(name: str) -> Hop:
            return Hop(lambda x, random: self._shifted(x, getattr(self, name), random))

        return list[Move](map(adding, self._shifts())) * (1 if self.few else _HOPS)

    def _shifted(self, x: np.ndarray, patterns: np.ndarray, random: np.random.Generator) -> np.ndarray:
        signs = 2 * random.integers(2, size=(len(x), 1, 1)) - 1
        return self.wrapped(x + signs * patterns[random.integers(len(patterns), size=len(x))])

    def scattered(self, chains: int, random: np.random.Generator) -> np.ndarray:
        x = super().scattered(chains, random)
        for hop in dict.fromkeys(self.hops()):
            x[1::2] = hop.propose(x[1::2], random)[0]
        return x

    def landmarks(self, x: np.ndarray) -> dict[str, np.ndarray]:
        found = super().landmarks(x)
        for k in self._angle_fields:
            field = x[..., k].reshape(len(x), *self.model.shape)
            for nu in np.flatnonzero(np.array(self.model.shape) > 2):
                turning = np.sin(np.roll(field, -1, nu + 1) - field).reshape(len(x), -1).mean(axis=1)
                found[f"variable {k + 1}'s winding along direction {nu + 1}"] = turning
        return found
