"""Configurations in files: measuring them, converting them, and starting from them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from argand.dynamics.process import Process
from argand.errors import InputError
from argand.job.resources import Hardware
from argand.job.spread import Spread
from argand.job.world import World
from argand.models import Chain, LinkModel, YangMills
from argand.report.text import table
from argand.storage import configurations, directory
from argand.storage.configurations import nersc
from argand.storage.configurations.common import Configuration, Stored


@dataclass(frozen=True)
class Measurement:
    """Of one configuration."""

    lattice: tuple[int, ...]
    colours: int
    observables: dict[str, complex]
    norm: float
    replica: int
    replicas: int

    def as_dict(self) -> dict[str, Any]:
        observables = {name: {"value": [z.real, z.imag]} for name, z in self.observables.items()}
        sizes = {"lattice": list(self.lattice), "colours": self.colours}
        return sizes | {"observables": observables, "diagnostics": {"norm": self.norm}, "replica": self.replica}

    def __repr__(self) -> str:
        which = f", replica {self.replica} of {self.replicas}" * (self.replicas > 1)
        rows = [(name, f"{z.real: z.12f}", f"{z.imag: z.12f}") for name, z in self.observables.items()]
        heading = f"lattice {list(self.lattice)}, {self.colours} colours, unitarity norm {self.norm:.3g}{which}"
        return "\n".join([heading, *table([("observable", " real", " imaginary"), *rows])])


def _measured(world: World, stored: Stored, replica: int) -> tuple[Measurement, Spread]:
    """Also verifies all that the file says of itself."""
    if not 0 <= replica < stored.replicas:
        raise InputError(f"{stored.path} has no replica {replica}: it holds {stored.replicas}, counted from 0")
    if not stored.colours:
        raise InputError(
            f"{stored.path} holds the variables of a formula, a field or a matrix model, and no gauge field"
        )
    beta, n = 0 if stored.is_unitary(replica) else 1j, stored.colours  # it only says which group the links are in
    model: LinkModel
    if len(stored.lattice) == 1:
        model = Chain(links=stored.lattice[0], colours=n, beta=beta, kappa=0, mu=0)
    else:
        model = YangMills(lattice=stored.lattice, colours=n, beta=beta, topology=False)
    ensemble = Spread(Process(model=model, replicas=1, seed=0, step=1.0, measure_every=1.0), Hardware(), world)
    links = ensemble.configurations()
    for sites, matrices in stored.slabs(replica):
        links[slice(None), sites] = matrices
    row = ensemble.observe()[0]
    observables = {name: complex(row[name]) for name in model.measured}
    if (
        stored.plaquette is not None
        and not abs((found := observables["plaquette"].real) - stored.plaquette) < nersc.TOLERANCE
    ):
        raise InputError(
            f"{stored.path} is not as its header says: its plaquette is {found:.10f}, not {stored.plaquette}. "
            "Its extents may be wrong, or its boundaries not periodic."
        )
    return Measurement(stored.lattice, n, observables, float(row["norm"]), replica, stored.replicas), ensemble


def measure(world: World, stored: Stored, replica: int) -> Measurement:
    return _measured(world, stored, replica)[0]


def convert(world: World, stored: Stored, replica: int, out: Path) -> Measurement:
    configurations.check_writable(out.suffix[1:].lower(), stored.lattice)
    if out.exists():
        raise InputError(f"{out} exists, and argand overwrites nothing")
    found, ensemble = _measured(world, stored, replica)
    plaquette = found.observables["plaquette"].real if "plaquette" in found.observables else None
    with directory.writing_to(out):
        configurations.write(out, Configuration(ensemble.configurations(), 0, stored.lattice, plaquette))
    return found


def _start_of(process: Process) -> Stored:
    try:
        model = process.model
        colours = model.colours if isinstance(model, LinkModel) else None
        stored = configurations.opened(Path(str(process.start)), model.shape, colours)
        if not colours and (stored.colours or stored.components != model.site_shape[0]):
            raise InputError(f"{stored.path} does not have this model's {model.site_shape[0]} variables on a site")
        return stored
    except InputError as error:
        raise InputError(
            f'langevin.start must be "cold", "apart", "hot", a value or a configuration: {error}'
        ) from None


def verify_start(world: World, process: Process) -> None:
    stored = _start_of(process)
    if stored.plaquette is not None:
        _measured(world, stored, 0)
    if not stored.colours:
        return
    unitary = [stored.is_unitary(replica) for replica in range(min(stored.replicas, process.replicas))]
    if process.unitary and not all(unitary):
        raise InputError(f"langevin.start: {stored.path} is complexified, and under a real action links stay in SU(N)")


def load_start(ensemble: Spread) -> None:
    """The replicas take the file's configurations in turn."""
    stored, links = _start_of(ensemble.process), ensemble.configurations()
    for replica in range(min(stored.replicas, ensemble.process.replicas)):
        for sites, matrices in stored.slabs(replica):
            links[slice(replica, None, stored.replicas), sites] = matrices
    ensemble.restore({})
