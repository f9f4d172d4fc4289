"""The long physics validation: python validation/run.py [part of a case's name]

Runs each case of references.toml and formulas.toml at the defaults. No run may pass with a pull over 4. A case that is
right must have no such pull at all, must mostly pass, and with many seeds its pulls must look like a unit normal. One
that is wrong must fail. The means over all seeds show what bias there is below one run's error.
"""

import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import numpy as np

import argand
from argand.analysis.estimates import with_error
from argand.report.text import table


def run(tables, **keys):
    with tempfile.TemporaryDirectory() as folder:
        return argand.run(tables, out=folder, progress=False, **keys)


def compared(case, results):
    """The rows of its table, and pulls[quantity, seed]."""
    rows, pulls = [("", "found", "reference", "mean pull", "rms pull")], []
    for name, exact in case["exact"].items():
        values = np.array([[result[name].value.real, result[name].value.imag] for result in results])
        errors = np.array([result[name].error or (np.nan, np.nan) for result in results])
        theirs = case.get("error", {}).get(name, 0), 0
        for k, part in enumerate(("re", "im")):
            if not errors[:, k].any() and (values[:, k] == exact[k]).all():
                continue
            pulls.append(pull := (values[:, k] - exact[k]) / np.hypot(errors[:, k], theirs[k]))
            error = np.linalg.norm(errors[:, k]) / len(results)
            found = (
                with_error(values[:, k].mean(), error if np.isfinite(error) else None),
                with_error(exact[k], theirs[k]),
            )
            rows.append((f"{part} {name}", *found, f"{pull.mean():+.2f}", f"{np.sqrt(np.mean(pull**2)):.2f}"))
    return rows, np.array(pulls)


def validate(case):
    """Prints the case's table, and says whether it holds."""
    tables, label = (
        {name: case[name] for name in ("model", "observables", "langevin") if name in case},
        case.get("label", "right"),
    )
    results = [run(tables, time=case.get("time"), seed=seed + 1) for seed in range(case.get("seeds", 1))]
    (rows, pulls), verdicts = compared(case, results), np.array([result.verdict for result in results])
    worst, spread, passed = np.abs(pulls).max(axis=0), np.sqrt(np.mean(pulls**2)), verdicts == "passed"
    holds = (worst[passed] < 4).all()
    if label == "right":
        holds &= (worst < 4).all() and passed.mean() > 0.5
        holds &= len(results) < 20 or abs(spread - 1) < 3 / np.sqrt(2 * len(results))
    if label == "wrong":
        holds &= (verdicts == "failed").all()
    doubts = Counter(check.name for result in results for check in result.checks if check.outcome != "passed")
    print(
        f"{case['name']} ({label}): {dict(Counter(verdicts.tolist()))}, doubts {dict(doubts)}", *table(rows), sep="\n"
    )
    print(f"largest pull {worst.max():.2f}, rms {spread:.2f}: {'ok' if holds else 'FAILED'}\n", flush=True)
    return holds


def silver_blaze():
    """Below μ ≈ 1.15 the interacting Bose gas's density vanishes as the lattice grows, and above it does not."""
    sizes = {4: {}, 6: {"time": 50}, 8: {"time": 50, "replicas": 4}}
    found = {
        mu: [
            run(argand.BoseGas(lattice=[n] * 4, mass=1, lambda_=1, mu=mu), seed=1, **keys) for n, keys in sizes.items()
        ]
        for mu in (0.7, 1.0, 1.4)
    }
    rows = [(f"mu = {mu}", *(f"{r['density'].parts()[0]} {r.verdict}" for r in runs)) for mu, runs in found.items()]
    (low, middle, high) = ([result["density"].value.real for result in runs] for runs in found.values())
    holds = all(d[0] > d[1] and abs(d[2]) < d[0] / 4 for d in (low, middle)) and high[2] > high[0] / 2 > middle[0] / 2
    print(
        *table([("Silver Blaze", *(f"{n}^4" for n in sizes)), *rows]),
        "ok\n" if holds else "FAILED\n",
        sep="\n",
        flush=True,
    )
    return holds


def small_theta():
    """⟨Q⟩ = iθ⟨Q²⟩ at θ = 0, to first order. An imaginary θ is a real action, and gives the same."""
    zero, real, imaginary = (
        run(argand.YangMills(lattice=[4] * 4, beta=6.2, theta=theta), seed=seed, time=time)
        for seed, (theta, time) in enumerate([(0, 60), (2, 20), (8j, 20)])
    )
    square, square_error = zero["Q2"].value.real, zero["Q2"].error[0]
    slopes = {
        "2": (real["Q"].value.imag / 2, real["Q"].error[1] / 2),
        "8i": (-imaginary["Q"].value.real / 8, imaginary["Q"].error[0] / 8),
    }
    holds = all(
        abs(slope - square) < 4 * np.hypot(error, square_error) < square / 2 for slope, error in slopes.values()
    )
    holds &= all(result.verdict == "passed" for result in (zero, real, imaginary))
    rows = [
        ("Q2 at 0", with_error(square, square_error)),
        *((f"Q/(i theta) at {k}", with_error(*v)) for k, v in slopes.items()),
    ]
    print(*table(rows), "ok\n" if holds else "FAILED\n", sep="\n", flush=True)
    return holds


def noisy_order():
    """A very noisy drift gives what the exact one gives, at a coarse step that mostly adapts."""
    holds = True
    for mu in 0, 0.2:
        model = argand.Staggered(lattice=[2, 2], beta=4, mass=1, mu=mu, flavours=24)
        exact, noisy = (
            run(model, sources=sources, seed=k, step=0.02, replicas=256, drift_threshold=7)
            for k, sources in enumerate(["exact", 2])
        )
        rows = [(f"noisy order, mu = {mu}", "exact", "noisy")]
        rows += [(f"level {k}", *(str(r.levels[k].observables["plaquette"]) for r in (exact, noisy))) for k in (0, 1)]
        a, b = exact["plaquette"], noisy["plaquette"]
        holds &= abs((a.value - b.value).real) < 4 * np.hypot(a.error[0], b.error[0])
        print(*table([*rows, ("no step", str(a), str(b))]), "ok\n" if holds else "FAILED\n", sep="\n", flush=True)
    return holds


if __name__ == "__main__":
    files = (Path(__file__).with_name(name) for name in ("formulas.toml", "references.toml"))
    cases, wanted = [case for file in files for case in tomllib.loads(file.read_text())["case"]], " ".join(sys.argv[1:])
    for case in cases:
        case.setdefault("name", f"formula {case['model'].get('action') or case['model'].get('weight')}"[:70])
    outcomes = [validate(case) for case in cases if wanted in case["name"]]
    others = {"Silver Blaze": silver_blaze, "small theta": small_theta, "noisy order": noisy_order}
    outcomes += [check() for name, check in others.items() if wanted in name]
    print(f"{sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
    sys.exit(not (outcomes and all(outcomes)))
