"""Links. Each stage moves U to exp(i Σ_a t_a (a K_a + b η_a)) U, with ⟨η_a η_b⟩ = 2δ_ab."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from argand.compute.arrays import Table
from argand.compute.complex import Complex, Scalar
from argand.compute.flow import loop
from argand.compute.group import algebra_element, exp, unitarised
from argand.compute.lanes import Value, blend, in_lanes, minimum, sqrt, uniform, where
from argand.compute.matrix import Matrix, combination
from argand.compute.noise import Stream
from argand.compute.plan import Launch, Plan
from argand.dynamics import chance, gauge_cooling
from argand.dynamics.cooling import Cooling
from argand.dynamics.replicas import Fate, Replicas
from argand.dynamics.space import Space, Stage
from argand.dynamics.stabilisation import stabilise
from argand.lattice.fields import Field
from argand.lattice.tally import Tally
from argand.models.gauge import Gauge, LinkModel, NoisyGauge
from argand.models.protocol import Drift

_WARMTH = 0.25
_SHARPER = 1e-2  # a solver's tolerance, where the probe takes differences of what it finds


class GroupSpace(Space):
    fields = 0

    @property
    def curvature(self) -> int:  # type: ignore[override]
        return self.process.group.n

    @property
    def shares(self) -> int:
        return self.lattice.grid.shares

    def at(self, field: Field) -> Gauge:
        return Gauge(self.lattice.grid, field, self.process.group)

    def for_model(self, field: Field, use: np.int64) -> Gauge:
        process, measuring = self.process, use == chance.MEASUREMENT
        if not process.model.noisy:
            return self.at(field)
        sharpness = (_SHARPER**process.probes * _SHARPER ** (2 * process.nests_probes)) if measuring else 1.0
        repeats = np.int64(1 if measuring else process.source_repeats)
        given = chance.ReplicasChance(self.replicas, self.seed, use, repeats, sharpness)
        return NoisyGauge(self.lattice.grid, field, process.group, given)

    def add_drift(self, at: Field, drift: Drift) -> Plan:
        process, u = self.process, self.for_model(at, chance.FIRST_STAGE if at is self.field else chance.SECOND_STAGE)
        if not process.stabilisation or u.group.unitary:
            return process.model.drift(self.lattice, u, drift)
        stabilisation = self.lattice.launch(stabilise, self.at(at), drift, process.stabilisation, process.step)
        return [stabilisation, *process.model.drift(self.lattice, u, drift.after())]

    def measure(self, at: Field, tally: Tally) -> Plan:
        return self.process.model.measure(self.lattice, self.for_model(at, chance.MEASUREMENT), tally)

    def move(self, stage: Stage, destination: Field) -> Launch:
        return self._moved(destination, self.drift.field, stage, 1.0)

    def begin_move(self) -> Launch:
        """By half of this step's noise."""
        return self._moved(self.field, None, Stage(), 0.5)

    def end_move(self, stage: Stage) -> Launch:
        """By the other half of the last step's noise, and by the drift over that step.

        That step was chosen before this drift was known. So a link's is cut down to `tamed_at`, or it would explode.
        """
        return self._moved(self.field, self.drift.field, stage, 0.5, late=1)

    def _moved(self, destination: Field, drift: Field | None, stage: Stage, share: float, late: int = 0) -> Launch:
        noise = self.seed, tuple(share * size for size in self.noise_sizes), np.int64(late)
        taming = self.process.tamed_at if late else None
        return self.lattice.launch(_move, self.at(self.field), drift, self.replicas, *noise, stage, taming, destination)

    def start(self, first: bool) -> Launch:
        """A replacement for a hot start or a file is cold."""
        process, model, n = self.process, self.process.model, self.process.group.n
        assert isinstance(model, LinkModel)
        kind = "apart" if process.is_apart else "hot" if first and process.start == "hot" else "cold"
        sector = model.favoured_sector if process.start == "favoured" else 0
        diagonals = np.exp(2j * np.pi / n * np.outer(np.divide(sector, model.shape), [1, 1 - n]))
        given = self.at(self.field), self.replicas, self.seed, kind, Table.of(diagonals, complex)
        return self.lattice.launch(_start, *given)

    def measure_norm(self, norm: Tally) -> Launch:
        return self.lattice.launch(gauge_cooling.measure_norm, self.at(self.field), norm)

    def sweep(self, cooling: Cooling) -> Plan:
        return gauge_cooling.sweep(self.lattice, self.at(self.field), self.drift.field, cooling)


def _move(
    tile: Value,
    u: Gauge,
    drift: Field | None,
    replicas: Replicas,
    seed: np.int64,
    noise_sizes: tuple[complex, ...],
    late: np.int64,
    stage: Stage,
    taming: float | None,
    destination: Field,
) -> None:
    weight, epsilon = stage.sizes(where(uniform(late) > 0, replicas.last_step.value, replicas.step.value))
    factors: list[Scalar] = [Complex.of(size) * sqrt(epsilon) for size in noise_sizes]
    noise, moving = replicas.noise(seed, Stream.DYNAMICS), replicas.moving
    noise = replace(noise, step=noise.step - uniform(late))
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            if drift:
                drift.prefetch(x.next(), mu)
            normals = iter(noise.normals(x.number, mu, len(noise_sizes) * (u.group.n**2 - 1)))
            kicks = [algebra_element(u.group.n, normals) for _ in noise_sizes]
            u.field.prefetch(x.next(), mu)
            if drift:
                force = drift[x, mu]
                push = weight if taming is None else weight * minimum(taming / sqrt(in_lanes(force.abs2())), 1.0)
                moved = u.group.restored(exp(combination([push, *factors], [force, *kicks])) @ u[x, mu])
            else:
                moved = exp(combination(factors, kicks)) @ u[x, mu]
            destination.prefetch(x.next(), mu)
            destination[x, mu] = blend(moving & x.exists, moved, u[x, mu])


def _start(tile: Value, u: Gauge, replicas: Replicas, seed: np.int64, kind: str, diagonals: Table) -> None:
    """Cold links are diagonal, and their lines are centre elements. For each direction the table has the first and the
    last entry. Apart, replicas range from cold to disordered, but links in time stay cold and so keep their sector."""
    n, noise, kept = u.group.n, replicas.noise(seed, Stream.START), replicas.fate.value.equals(Fate.RUNNING)
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            entries = [diagonals.complex(2 * mu)] * (n - 1) + [diagonals.complex(2 * mu + 1)]
            link = Matrix.of(n, lambda i, j: entries[i] if i == j else 0.0)  # noqa: B023
            if kind != "cold":
                random = link.rebuilt([*noise.normals(x.number, mu, 2 * n * n)])
                warmth = where((mu < max(u.grid.time, 1)), (noise.replica % 4).to_double() * (_WARMTH / n**0.5), 0.0)
                link = unitarised(random if kind == "hot" else link + random * warmth)
            u.field[x, mu] = blend(kept, u[x, mu], link)
