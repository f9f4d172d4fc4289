"""Matrix models at the defaults, against exact values: python validation/matrices.py [masses | ikkt | small [count]]

No run may pass with a pull over 4, and what cooling is meant to get right must be right.
"""

import math
import sys
import tempfile
from collections import Counter

import numpy as np

import argand
from argand import Ikkt, RandomMatrix
from argand.analysis.estimates import Estimate

EXTENT = 2.2015, 0.0017  # times √c, at N = 8 in six dimensions


def pull(found: Estimate, exact, error=0.0):
    """The larger of its parts'."""
    if found.error is None:
        return math.inf
    distances = np.array([found.value - exact]).view(float)
    return max(abs(distances) / (np.hypot(found.error, error) + 1e-9))


def run(model, seed=1, **keys):
    """Prints its line, and gives its result and the pull of each quantity that is known."""
    with tempfile.TemporaryDirectory() as folder:
        result = argand.run(model, out=folder, seed=seed, progress=False, **keys)
    if isinstance(model, RandomMatrix):
        known = {name: (exact.value,) for name, exact in argand.exact(model).observables.items()}
    else:
        known = {"virial": ((model.dimensions + 4 * model.fermions) * (model.n**2 - 1),)}
        known |= {"scaled": EXTENT} if "scaled" in result.observables else {}
    pulls = {name: pull(result[name], *exact) for name, exact in known.items()}
    parameters = (f"{key} {value}" for key, value in (model.tables()["model"] | keys).items() if value)
    values = (f"{name} {result[name]} for {known[name][0].real:.5g}, pull {pulls[name]:.1f}" for name in known)
    doubts = [check.name for check in result.checks if check.outcome != "passed"]
    print(
        ", ".join(parameters), *values, f"{result.verdict} {doubts}, {result.seconds:.0f} s", sep="\n    ", flush=True
    )
    return result, pulls


def ikkt(n, dimensions, masses=None, observables=None, **keys):
    """With the observable −⟨z·K⟩, which counts the variables and the degree of the determinant."""
    terms = [f"- {n * n}*({mass})*extent{mu + 1}" for mu, mass in enumerate(masses or [])]
    virial = " ".join(["4*action", *terms, *["+ fermion_term"] * keys.get("fermions", False)])
    return Ikkt(
        n=n, dimensions=dimensions, masses=masses, observables={"virial": virial, **(observables or {})}, **keys
    )


def masses():
    def at(nm):
        return RandomMatrix(n=30, mass=nm / 30, mu=2 / math.sqrt(30))

    holds = run(at(5), sweeps=0)[0].verdict == "failed"
    for nm in 15, 10, 5, 3, 2, 1:
        result, pulls = run(at(nm))
        holds &= pulls["condensate"] < 4 and result["condensate"].error[0] < 0.01 * result["condensate"].value.real
        holds &= pulls["density"] < 4 or (nm < 3 and result.verdict != "passed")
    return holds


def identities():
    models = [
        ikkt(8, 6, coupling="exp(0.3i)", observables={"scaled": "exp(0.15i)*extent"}),
        ikkt(8, 6, coupling="4*exp(1.2i)", observables={"scaled": "2*exp(0.6i)*extent"}),
        ikkt(5, 10, masses=[0, 0, 0, 0, 1, 1, 2, 2, "1+2i", 8], coupling="0.5+0.5i"),
        ikkt(3, 6, masses=[1] * 6, fermions=True, fermion_mass=3),
    ]
    return all([max(pulls.values()) < 4 and result.verdict == "passed" for result, pulls in map(run, models)])  # noqa: C419


def small(count=40):
    """Random parameters on both sides of where the method works, some with no cooling or a poor one."""
    random, outcomes, passes = np.random.default_rng(8), Counter(), []
    coolings = [{}, {}, {}, {"sweeps": 0}, {"norm": "hermiticity"}, {"norm": {"anti-hermiticity": 1}}]
    for k in range(int(count)):
        n, (nm, mu) = int(random.choice([1, 2, 3, 4, 6, 8])), np.exp(random.uniform([-0.7, -2.3], [2.3, 0]))
        model = RandomMatrix(n=n, mass=round(nm / n, 3), mu=round(mu, 2), flavours=int(random.integers(1, 5)))
        result, pulls = run(model, seed=k, **coolings[k % len(coolings)])
        outcomes[result.verdict, "right" if max(pulls.values()) < 4 else "wrong"] += 1
        passes += [(result["condensate"], argand.exact(model)["condensate"].value)] * (result.verdict == "passed")
    spread = np.sqrt(np.mean([((found.value - exact).real / found.error[0]) ** 2 for found, exact in passes]))
    print(dict(outcomes), f"rms pull of the condensates that passed: {spread:.2f}")
    return not outcomes["passed", "wrong"]


if __name__ == "__main__":
    parts = {"masses": masses, "ikkt": identities, "small": small}
    failed = [name for name in sys.argv[1:2] or parts if not parts[name](*sys.argv[2:])]
    print(f"FAILED: {failed}" if failed else "ok")
    sys.exit(bool(failed))
