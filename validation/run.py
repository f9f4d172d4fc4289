"""The long physics validation: python validation/run.py [part of a case's name]

Runs each case of references.toml at the defaults. It fails if a pull is over 4, or if the pulls of a case with many
seeds do not look like a unit normal. The means over all seeds show what bias there is below one run's error.
"""

import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np

import argand
from argand.analysis.estimates import with_error
from argand.report.text import table


def validate(case):
    """Prints the case's table, and says whether it holds."""
    results = []
    for seed in range(1, case["seeds"] + 1):
        with tempfile.TemporaryDirectory() as folder:
            results.append(
                argand.run({"model": case["model"]}, out=folder, time=case["time"], seed=seed, progress=False)
            )
    rows, pulls = [("", "found", "reference", "mean pull", "rms pull")], []
    for name, exact in case["exact"].items():
        values = np.array([[result[name].value.real, result[name].value.imag] for result in results])
        errors = np.array([result[name].error for result in results], float)
        theirs = case.get("error", {}).get(name, 0), 0
        for k, part in enumerate(("re", "im")):
            if not errors[:, k].any() and (values[:, k] == exact[k]).all():
                continue
            pulls.append(pull := (values[:, k] - exact[k]) / np.hypot(errors[:, k], theirs[k]))
            found = with_error(values[:, k].mean(), np.linalg.norm(errors[:, k]) / len(results))
            reference = with_error(exact[k], theirs[k])
            rows.append((f"{part} {name}", found, reference, f"{pull.mean():+.2f}", f"{np.sqrt(np.mean(pull**2)):.2f}"))
    worst, spread = np.abs(pulls).max(), np.sqrt(np.mean(np.square(pulls)))
    holds = worst < 4 and (case["seeds"] < 20 or abs(spread - 1) < 3 / np.sqrt(2 * case["seeds"]))
    print(f"{case['name']}: {case['seeds']} x time {case['time']}, {sum(r.retirements for r in results)} retirements")
    print(
        *table(rows),
        f"largest pull {worst:.2f}, rms {spread:.2f}: {'ok' if holds else 'FAILED'}\n",
        sep="\n",
        flush=True,
    )
    return holds


if __name__ == "__main__":
    cases = tomllib.loads(Path(__file__).with_name("references.toml").read_text())["case"]
    outcomes = [validate(case) for case in cases if " ".join(sys.argv[1:]) in case["name"]]
    print(f"{sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
    sys.exit(not (outcomes and all(outcomes)))
