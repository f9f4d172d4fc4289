"""Looks for wrong numbers that pass: python validation/verdicts.py [--seeds N] FILE...

Each file has cases with their true values. A value is wrong if either part is over four errors off, or has no error.
No observable that is wrong may pass, and nine in ten runs of the cases labelled `sound` must pass as a whole.
"""

import argparse
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import argand

MINUTES = 5  # for one run


def trial(case, seed):
    """The verdict, the observables that are wrong, those of them that passed, and the checks that did not."""
    tables = {name: case[name] for name in ("model", "observables", "langevin") if name in case}
    with tempfile.TemporaryDirectory() as folder:
        result = argand.run(tables, out=folder, seed=seed, threads=1, progress=False, minutes=MINUTES)
    wrong = []
    for name, exact in case["exact"].items():
        found, theirs = result[name], case.get("error", {}).get(name, 0) + 2e-6 * np.hypot(*exact) + 1e-9
        if (
            not found.error
            or (abs(np.array([found.value]).view(float) - exact) > 4 * np.hypot(found.error, theirs)).any()
        ):
            wrong.append(name)
    doubts = [check.name for check in result.checks if check.outcome != "passed"]
    return result.verdict, wrong, [name for name in wrong if result[name].verdict == "passed"], doubts


def validate(file, seeds, pool):
    runs = [(case, seed + 1) for case in tomllib.loads(file.read_text())["case"] for seed in range(seeds)]
    counts, sound, faults = Counter(), [], 0
    for (case, seed), found in zip(runs, pool.map(trial, *zip(*runs, strict=True)), strict=True):
        verdict, wrong, passed, doubts = found
        counts["wrong" if wrong else "right", verdict] += 1
        sound += [verdict == "passed"] * (case.get("label") == "sound")
        faults += bool(passed)
        state = f"PASSED WRONGLY {passed}" if passed else "wrong" if wrong else "right"
        print(f"{case['name']}, seed {seed}: {state}, {verdict} {doubts or ''}", flush=True)
    print(f"{file.name}:", ", ".join(f"{count} {a} and {b}" for (a, b), count in sorted(counts.items())))
    print(f"{faults} with a wrong value that passed; {sum(sound)} of {len(sound)} sound runs passed\n")
    return not faults and sum(sound) >= 0.9 * len(sound)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        outcomes = [validate(file, options.seeds, pool) for file in options.files]
    sys.exit(not all(outcomes))
