"""Whole jobs that nothing was tuned to, each beside its limit and at ten times its size.

    python benchmarks/features.py [--through python,command,mpi] [PART OF A NAME ...]

A limit is the least that the machine needs for the job's arithmetic and noise, or for its memory traffic if that is
more, plus its writing to disk. Through the command it includes Python's own imports. Two ranks have half of it each.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import tomli_w
from limits import Limits

_CACHE, _PASSES = 2**25, 10  # bytes; a step reads or writes its fields so often
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2"}
_COMMAND = [sys.executable, "-m", "argand"]
_MPI = [str(Path(sys.executable).with_name("mpiexec")), "-bind-to", "core", "-n", "2"]
# The second call is timed, since a program that uses argand has imported it and made other runs.
_PYTHON = """
import argand, json, sys, time
exec(sys.argv[1])
began = time.perf_counter()
found = eval(sys.argv[2])
print(json.dumps({"elapsed": time.perf_counter() - began} | found.as_dict()))
"""


def stored(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*.h5"))


def reading(folder):
    """Seconds for h5py to read all histories once."""
    began = time.perf_counter()
    for path in Path(folder).rglob("history/*.h5"):
        with h5py.File(path) as file:
            for column in file["level0"].values():
                column[:]
    return time.perf_counter() - began


def gauge_work(run, limits):
    """In products of 8N³ flops, an inverse counting as one. A measurement's probes are about one more step."""
    model, sweeps = run["model"], run["diagnostics"]["sweeps_per_step"]
    n, d = model["colours"], len(model["lattice"])
    drift, move, sweep, sums = 4.5 * (d - 1) + 1, n - 1 + 17 / n**2, 4, 2 * (d - 1)
    rows = run["replicas"] * run["time"] * len(run["levels"]) / run["measure_every"]
    products = run["steps"] * (drift + 2 * move + sweeps * sweep) + rows * (drift + 2 * move + 3 * sums)
    links, steps = d * math.prod(model["lattice"]), run["steps"] + rows
    arithmetic = links * (products * 8 * n**3 * limits.flop + steps * (n * n - 1) * limits.normal)
    field_bytes = 16 * n * n * links
    return max(arithmetic, steps * _PASSES * field_bytes * limits.memory * (2 * field_bytes > _CACHE))


def flat_work(flops):
    """For so many in a drift, of each variable. Heun's step has two drifts, and 12 more."""
    return lambda run, limits: (
        run["steps"] * len(run["model"]["variables"]) * ((2 * flops + 12) * limits.flop + limits.normal)
    )


def gauge(lattice, time, colours=3, **langevin):
    beta = {2: 2.3, 3: 1.2, 4: 0.7}[len(lattice)] * colours**2
    model = {"kind": "heavy-dense", "lattice": lattice, "beta": beta, "kappa": 0.12, "mu": "0.9+0.1i"}
    return {"model": model | {"colours": colours}, "langevin": {"time": time, "thermalise": 0} | langevin}


def ring(count, replicas):
    names = [f"z{k}" for k in range(count)]
    terms = [f"(1+0.3i)/2*{z}^2 + {z}^4/8 + 0.2*{z}*{names[k - 1]}" for k, z in enumerate(names)]
    observables = {"square": f"({' + '.join(z + '^2' for z in names)})/{count}"}
    model = {"kind": "formula", "variables": names, "action": " + ".join(terms)}
    return {"model": model, "observables": observables, "langevin": {"replicas": replicas, "time": 400}}


def sextic(**langevin):
    model = {"kind": "formula", "variables": ["z"], "action": "s/2*z^2 + z^6/12", "parameters": {"s": "2+0.3i"}}
    return {"model": model, "observables": {"z2": "z^2"}, "langevin": langevin}


@dataclass(frozen=True)
class Case:
    """`tables` is the run file at the size 1 or 10."""

    tables: Callable
    work: Callable = gauge_work
    verb: str = "run"
    environment: dict = field(default_factory=dict)


def either(small, large):
    return lambda size: small if size == 1 else large


def lattices(small, large, time, colours=3, **keys):
    return either(*(gauge(lattice, time, colours, replicas=1, **keys) for lattice in (small, large)))


CASES = {
    "SU(2)": Case(lattices([10, 10, 8, 6], [20, 20, 20, 6], 8, 2)),
    "SU(4)": Case(lattices([6, 6, 6, 4], [12, 12, 10, 6], 2.5, 4)),
    "SU(6)": Case(lattices([4, 4, 6, 4], [8, 10, 8, 6], 1.2, 6)),
    "2D": Case(lattices([96, 10], [960, 10], 40)),
    "3D": Case(lattices([14, 12, 6], [42, 40, 6], 20)),
    "odd extents": Case(lattices([7, 5, 9, 3], [11, 13, 13, 5], 12)),
    "one replica of 4^4": Case(lambda size: gauge([4] * 4, 60 * size, replicas=1)),
    "100 and 1000 replicas of 4^4": Case(lambda size: gauge([4] * 4, 0.6, replicas=100 * size)),
    "AVX2 alone": Case(lattices([10, 6, 6, 4], [20, 12, 10, 6], 6), environment=_AVX2),
    "measuring at every step": Case(lattices([6, 6, 6, 4], [12, 12, 10, 6], 4, step=0.02, measure_every=0.01)),
    "formula of 100 variables": Case(lambda size: ring(100, 64 * size), flat_work(26)),
    "scan of 20 and 200 points": Case(lambda _: sextic(), flat_work(26), "scan"),
    "report of 10^6 and 10^7 rows": Case(
        lambda size: sextic(replicas=100, measure_every=0.1, time=500 * size, thermalise=2), verb="report"
    ),
    "checkpoint at 18^4 and 32^4": Case(lattices([18] * 4, [32] * 4, 0.01, measure_every=0.01, step_check=False)),
    "start-up": Case(lambda _: gauge([4] * 4, 0.01, replicas=1, measure_every=0.01)),
}


def timed(command, folder, environment):
    """Seconds, the most MB that a process held, and the JSON that it printed."""
    began = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, f"{command} failed"
    found = json.loads(printed)
    return found.get("elapsed", time.perf_counter() - began), usage.ru_maxrss / 1024, found


def command_for(case, size, interface):
    values = [f"{2 + k / 100}+0.3i" for k in range(20 * size)]
    if interface == "python":
        keys = "out='out', threads=1, progress=False"
        warm = "argand.run('run.toml', out='warm', threads=1, progress=False, replicas=1, minutes=1e-3)"
        call = {
            "run": f"argand.run('run.toml', {keys})",
            "scan": f"argand.scan('run.toml', {{'s': {values}}}, {keys})",
            "report": "(found := argand.report('out')).save_report() and found",
        }
        warm = "argand.report('out').plot('norm')" if case.verb == "report" else warm
        return [sys.executable, "-c", _PYTHON, warm, call[case.verb]]
    running = ["run.toml", "--out=out", "--threads=1"]
    arguments = {"run": running, "scan": [*running, f"--over=model.parameters.s={','.join(values)}"], "report": ["out"]}
    return [*_MPI * (interface == "mpi"), *_COMMAND, case.verb, *arguments[case.verb], "--json"]


def limit(case, found, folder, limits):
    if case.verb == "report":
        return reading(folder)
    runs = found.get("points", [found])
    langevin = tomllib.loads(next(Path(folder).rglob("run.toml")).read_text())["langevin"]
    interval = {"measure_every": langevin["measure_every"]}
    return sum(case.work(run | interval, limits) for run in runs) + stored(folder) * limits.disk


def row(name, interface, limits):
    case, cells = CASES[name], []
    for size in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            tables, out = case.tables(size), Path(folder, "out")
            Path(folder, "run.toml").write_text(tomli_w.dumps(tables | {"langevin": tables["langevin"] | {"seed": 1}}))
            if case.verb == "report":
                timed([*_COMMAND, "run", "run.toml", "--out=out", "--json"], folder, {})
            elif size == 1 or case.work is not gauge_work:  # compiles
                timed([*_COMMAND, "run", "run.toml", "--out=out", "--json"], folder, case.environment)
                shutil.rmtree(out)
            seconds, memory, found = timed(command_for(case, size, interface), folder, case.environment)
            least = limit(case, found, out, limits) / (1 + (interface == "mpi" and case.verb != "report"))
            least += limits.start * (interface != "python")
            cells.append(f"{seconds:7.2f} s {seconds / least:6.1f} {memory:6.0f} MB")
    return f"{name:36}{interface:9}{'  |'.join(cells)}"


def limits_under(environment):
    script = "import json, limits; print(json.dumps(vars(limits.Limits.measured())))"
    return Limits(**timed([sys.executable, "-c", script], Path(__file__).parent, environment)[2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[""])
    parser.add_argument("--through", default="python,command,mpi")
    asked = parser.parse_args()
    print(native := limits_under({}), "\nSeconds, times the limit, and memory; then the same at ten times the size.")
    for name, case in CASES.items():
        if any(part in name for part in asked.parts):
            limits = limits_under(case.environment) if case.environment else native
            for interface in asked.through.split(","):
                print(row(name, interface, limits), flush=True)
