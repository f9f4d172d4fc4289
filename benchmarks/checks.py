"""What the checks add to a run, on one thread: python benchmarks/checks.py

Beside each run at the defaults stands the same run with no probes and no examination,
less the time that its remaining checks take.
"""

import tempfile
import time
from unittest.mock import patch

import argand
from argand.job import examinations, examples, runfile
from argand.job.trial import Trial
from argand.report.text import table

RUNS = {
    "heavy-dense": {},
    "theta": {"time": 20},
    "bose-gas": {},
    "xy": {},
    "oscillator": {"time": 30},
    "quartic": {},
    "pole": {},
}


def seconds(name, probes):
    examine = examinations.carry_out if probes else lambda *_: None
    with tempfile.TemporaryDirectory() as folder, patch.object(examinations, "carry_out", examine):
        began, keys = time.perf_counter(), RUNS[name] | {"probes": probes, "seed": 1}
        result = argand.run(runfile.parse(examples.text(name), name), out=folder, threads=1, progress=False, **keys)
        ended = time.perf_counter()
        _ = probes or Trial(result.trial.levels).checks
        return ended - began - (time.perf_counter() - ended)


if __name__ == "__main__":
    rows = [("", "with the checks, s", "without", "more")]
    for name in RUNS:
        checked, bare = map(
            min, zip(*([seconds(name, probes) for probes in (True, False)] for _ in range(3)), strict=True)
        )
        rows.append((name, f"{checked:.2f}", f"{bare:.2f}", f"{checked / bare - 1:.0%}"))
    print(*table(rows), sep="\n")
