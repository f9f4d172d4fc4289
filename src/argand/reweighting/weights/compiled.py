"""A model's own kernels, applied to configurations that the host holds."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from argand.compute.arrays import Lanes, Scope
from argand.compute.flow import loop
from argand.compute.lanes import Value
from argand.compute.plan import Plan, launch
from argand.compute.target import Target
from argand.lattice.fields import Field, SiteOrder
from argand.lattice.lattice import Lattice
from argand.lattice.layout import Layout
from argand.lattice.tally import Largest, Tally
from argand.models import Model
from argand.models.protocol import Drift


class Compiled:
    def __init__(self, model: Model, chains: int, target: Target, threads: int) -> None:
        self._model, self._chains = model, chains
        self.lattice = Lattice(Layout.best(model.shape, chains, target), threads)
        self.field, self._held = self.new_field(), np.empty(0)

    def new_field(self) -> Field:
        components, *entry = self._model.site_shape
        return self.lattice.field(Scope.BATCH, components, tuple(entry))

    def new_drift(self) -> Drift:
        return Drift(self.new_field(), self.lattice.tally(Largest, shares=self.lattice.grid.shares))

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """For each double of a field, where the host has it; and the reverse. Gaps repeat the first site."""
        numbered, shape = self.new_field(), (self._chains, self.lattice.layout.volume, *self._model.site_shape)
        numbers = np.arange(2 * np.prod(shape), dtype=float)
        on_site = numbered.array.data.shape[2:-1]
        numbered.array.data[...] = numbers[: np.prod(on_site)].reshape(*on_site, 1)
        view = SiteOrder(numbered, self.lattice.cells, range(self._chains), self._chains)
        view[:, :] = numbers.view(complex).reshape(shape)
        sources = numbered.array.data.astype(np.intp)
        numbered.array.data[...] = np.arange(sources.size).reshape(sources.shape)
        return sources, view[:, :].view(float).astype(np.intp)

    def write(self, field: Field, values: np.ndarray) -> None:
        field.array.data[...] = np.ascontiguousarray(values, complex).view(float).take(self._places[0])

    def read(self, field: Field) -> np.ndarray:
        return field.array.data.take(self._places[1]).view(complex)

    def hold(self, x: np.ndarray) -> None:
        """Puts x into the `field`. No one changes a configuration in place, so the same one need not be put again."""
        if x is not self._held:
            self.write(self.field, x)
            self._held = x

    def moved(self) -> np.ndarray:
        """The `field`, after kernels have changed it."""
        self._held = self.read(self.field)
        return self._held

    def fill(self, lanes: Lanes, values: np.ndarray) -> None:
        """With a number for each chain."""
        layout = self.lattice.layout
        lanes.data[...] = np.resize(values.repeat(layout.blocks), lanes.data.shape)

    def summing(self, entries: int, measure: Callable[[Tally], Plan]) -> Callable[[], np.ndarray]:
        """A program that gives the sums[entry, chain] of the `field`."""
        lattice, tally = self.lattice, self.lattice.tally(Tally, entries)
        totals, (batch, lane) = (
            lattice.machine.lanes(Scope.BATCH, entries, 2),
            lattice.layout.seats(np.arange(self._chains)),
        )
        plan = [*measure(tally), *lattice.reduce(tally), launch(_keep, 1, tally, totals)]
        program = lattice.machine.compile(plan)

        def sums() -> np.ndarray:
            program()
            return np.ascontiguousarray(totals.data[batch, :, :, lane]).view(complex)[..., 0].T

        return sums


def _keep(_: Value, tally: Tally, totals: Lanes) -> None:
    for entry in loop(0, tally.entries):
        totals[2 * entry], totals[2 * entry + 1] = tally.total(entry).parts()
