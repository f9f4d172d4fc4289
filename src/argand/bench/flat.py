"""The formulas and fields that are timed."""

import math

from argand.bench.timing import ONE_THREAD, Work, started
from argand.dynamics.process import Process
from argand.job.resources import Hardware
from argand.keys.tables import Named
from argand.models import BoseGas, Formula, Model

STEP, THRESHOLD = 0.005, 30.0
SCHEMES = ("Euler", "second order, adaptive")
FORMULAS = {
    "polynomial": Formula(variables=("z",), action="sigma/2*z^2 + z^4/4", parameters=Named(sigma=1 + 1j)),
    "pole": Formula(variables=("z",), weight="(z - pole)^2*exp(-beta*z^2)", parameters=Named(pole=1j, beta=4.8)),
    "trigonometric": Formula(variables=("z",), action="i*b*cos(z) + s/2*z^2", parameters=Named(b=0.5, s=1.5)),
}
BOSE_GASES = [BoseGas(lattice=(extent,) * 4, mass=1, lambda_=1, mu=0.9) for extent in (8, 16)]
_SITES_PER_CALL = {"cpu": 2 * 10**6, "cuda": 10**9}


def process(model: Model, second_order: bool, replicas: int = 1024) -> Process:
    return Process(
        model=model,
        replicas=replicas if model.shape == (1,) else 1,
        seed=1,
        step=STEP,
        measure_every=1e5,
        scheme="second-order" if second_order else "euler",
        adaptive=second_order,
        drift_threshold=THRESHOLD,
    )


def steps(process: Process, hardware: Hardware = ONE_THREAD) -> Work:
    ensemble, sites = started(process, hardware), process.replicas * math.prod(process.model.shape)
    count = -(-_SITES_PER_CALL[hardware.device] // sites)
    return Work(lambda: ensemble.creep(count), count * sites)
