"""Scores a verdict on random models with known answers: python benchmarks/verdicts.py [--criterion module:function]

The thresholds were set on models below 1000 (--first 0), so the default is the 220 from there
on. A criterion is a function from an `argand.Result` to "passed", "failed" or "inconclusive". A run is *wrong*
if a value is more than four errors off. A model is *unsound* if any of its runs is wrong or runs away.
"""

import argparse
import json
import pkgutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import random_models

import argand
from argand.dynamics.defaults import is_lattice
from argand.job.settings import Settings
from argand.report.text import table

RUNS = {"short": 1, "short, coarse step": 2, "default": 3}  # and their seeds


def keys_of(run, tables):
    """A short run has a sixteenth of the measurements, and a coarse step is three times the default."""
    settings = Settings.read(tables).resolved()
    given = settings.langevin
    short = {"time": given.time / 4, "replicas": max(8, given.replicas // 4)}
    short = short if is_lattice(settings.model) or given.replicas < 256 else {"replicas": given.replicas // 16}
    return {"short": short, "short, coarse step": short | {"step": 3 * given.step}, "default": {}}[run]


def trials(number, criterion):
    family, tables, exact = random_models.model(number)
    found = []
    for run, seed in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            keys = keys_of(run, tables) | {"seed": 10 * number + seed}
            result = argand.run(tables, out=folder, threads=1, progress=False, **keys)
            outcome = pkgutil.resolve_name(criterion)(result) if criterion else result.verdict
            known = [
                (result[k].value - v, result[k].error) for k, v in exact.items() if v is not None and result[k].error
            ]
            pulls = [d / e for z, errors in known for d, e in zip((z.real, z.imag), errors, strict=True) if e > 1e-12]
            doubts = {check.name: check.outcome for check in result.checks if check.outcome != "passed"}
            row = {"model": number, "family": family, "run": run, "outcome": outcome, "doubts": doubts, "pulls": pulls}
            found.append(
                row | {"wrong": bool(max(map(abs, pulls), default=0) > 4), "ran away": bool(result.stopped_by)}
            )
            found[-1]["evidence"] = {check.name: check.detail for check in result.checks}
    return [row | {"sound": not any(other["wrong"] or other["ran away"] for other in found)} for row in found]


def summary(rows):
    lines = [("", "runs", "passed", "inconclusive", "failed", "wrong passes", "pulls of passes: within 1", "within 3")]
    for run in RUNS:
        for sound in True, False:
            chosen = [row for row in rows if (row["run"], row["sound"]) == (run, sound)]
            counts, passes = Counter(row["outcome"] for row in chosen), [r for r in chosen if r["outcome"] == "passed"]
            pulls = np.abs([pull for row in passes for pull in row["pulls"]])
            shares = [f"{np.mean(pulls < k):.1%}" if len(pulls) else "" for k in (1, 3)]
            figures = (
                len(chosen),
                counts["passed"],
                counts["inconclusive"],
                counts["failed"],
                sum(r["wrong"] for r in passes),
            )
            lines.append((f"{run}, {'sound' if sound else 'unsound'}", *map(str, figures), *shares))
    return table(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--criterion")
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--count", type=int, default=220)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--log", default="verdicts.jsonl", help="gets a line for each run")
    options, rows = parser.parse_args(), []
    numbers = range(options.first, options.first + options.count)
    with ProcessPoolExecutor(options.workers) as pool, open(options.log, "w", buffering=1) as log:
        for found in pool.map(partial(trials, criterion=options.criterion), numbers):
            rows += found
            log.writelines(json.dumps(row) + "\n" for row in found)
    print(*summary(rows), sep="\n")
