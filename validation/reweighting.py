"""Reweighting against known values: python validation/reweighting.py [seeds | random [count] | lattices]

Pulls must be normal, no row may pass with a pull over 5, and where the sign is mild a lattice must pass.
"""

import sys
from collections import Counter

import numpy as np

import argand
from argand import BoseGas, Chain, Field, Formula, HeavyDense, RandomMatrix, Staggered, Vector, YangMills
from argand.reweighting import glance

P = "a+b[x+1]-a[t+1]-b"
HEAVY = {"lattice": [4, 4, 4, 4], "kappa": 0.12}
# Values, and their errors if they are from independent Monte Carlo codes and not from a transfer matrix
LATTICES = [
    (
        Field(
            lattice=[12, 12],
            angles=["a", "b"],
            action=f"-8*cos({P}) - i/(2*pi)*sin({P})",
            observables={"Q": f"144*sin({P})/(2*pi)"},
        ),
        {"Q": (0.4232528j, 0)},
    ),
    (BoseGas(lattice=[4, 4, 4, 4], mass=1, lambda_=0, mu=0.6), {"phi2": (0.1308712507, 0)}),
    (RandomMatrix(n=30, mass=0.5, mu=0.3651483716701107), {"condensate": (3.0458069599, 0), "density": (0, 0)}),
    (YangMills(lattice=[4, 4, 4, 4], beta=6), {"plaquette": (0.59688, 0.00013)}),
    (HeavyDense(**HEAVY, beta=6.2, mu=1.1), {"polyakov": (0.45711, 0.00028), "density": (0.81389, 0.00033)}),
    (HeavyDense(**HEAVY, beta=5.4, mu=0.85), {"plaquette": (0.47633, 0.00044), "polyakov": (0.05581, 0.00152)}),
    (
        HeavyDense(lattice=[6, 6, 6, 2], beta=6, kappa=0.12, mu="i*pi/3"),
        {"density": (0, 0), "plaquette": (0.6045, 4e-4)},
    ),
    (
        Staggered(lattice=[4, 4, 4, 2], beta=6.3, mass=1.5, mu=0.9),
        {"density": (0.67156, 0.0001), "condensate": (0.87919, 0.00006)},
    ),
    (
        Staggered(lattice=[4, 4, 4, 4], beta=5.7, mass=0.5, mu=0),
        {"plaquette": (0.5789, 0.0006), "condensate": (1.115, 0.004)},
    ),
]
SMALL = [
    Formula(variables=["z"], weight="(z - i)^2 * exp(-1.6*z^2)"),
    Formula(variables=["z"], weight="exp(-z^2/2 + 4*i*z)/(1 + z^2)"),
    Vector(n=16, sigma="1+2i", kappa=0.5),
    Chain(links=1, beta=2, kappa=0.1, mu=1),
    BoseGas(lattice=[4, 4], mass=1, lambda_=0, mu=0.5),
    RandomMatrix(n=3, mass=0.4, mu=0.3),
    YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(0.4i)"),
]


def known(model):
    return {name: (e.value, e.error) for name, e in argand.exact(model).observables.items() if e.value is not None}


def pulls(found, exact):
    """Of the parts that vary, in the rows that pass."""
    return [
        distance / (np.hypot(error, uncertainty) + 1e-12)
        for name, (value, uncertainty) in exact.items()
        if found[name].verdict == "passed"
        for distance, error in zip(np.array([found[name].value - value]).view(float), found[name].error, strict=True)
        if error or abs(distance) > 1e-6
    ]


def summary(title, results):
    """Of pairs of what was found and what is known."""
    every = np.concatenate([pulls(*pair) for pair in results])
    verdicts, rms = dict(Counter(found.verdict for found, _ in results)), np.sqrt(np.mean(every**2))
    print(f"{title}: {verdicts}, {len(every)} pulls, rms {rms:.2f}, largest {abs(every).max():.1f}", flush=True)
    return 0.8 < rms < 1.2 and abs(every).max() < 5


def seeds(count=50):
    """At a fifth of the usual length."""
    good = []
    for model in SMALL:
        exact, time = known(model), 0.2 * (model.scales.time if isinstance(model, RandomMatrix) else 100)
        results = [(argand.reweight(model, seed=seed, time=time, threads=1), exact) for seed in range(int(count))]
        good.append(summary(model.kind, results))
    return all(good)


def random_formula(random):
    def number(size, imaginary):
        return f"({random.normal(0, size):.3f}{random.normal(0, imaginary):+.3f}*i)"

    def well():
        return f"{number(1, 1)}*exp(-(z - {random.normal(0, 12):.2f})^2*{10 ** random.uniform(-1, 2):.3f})"

    match random.integers(5):
        case 0:
            return Formula(variables=["z"], action=f"{number(4, 1.5)}*z^2/2 + z^4/4 + {number(0.3, 0.7)}*z")
        case 1:
            power = random.choice([0.5, 1, 2, 4])
            return Formula(variables=["z"], weight=f"(z - {number(1, 0.7)})^{power}*exp(-z^2/2)")
        case 2:
            return Formula(variables=["z"], weight=" + ".join(well() for _ in range(3)))
        case 3:
            action = f"{number(4, 0.5)}*cos({random.integers(1, 4)}*z) - 2*log(1 + {number(1, 0.2)}*cos(z - 0.5*i))"
            return Formula(variables=["z"], angles=["z"], action=action)
    quadratic = f"{number(3, 0.5)}*x^2 + {number(3, 0.5)}*y^2 + {number(1, 0.3)}*x*y"
    return Formula(variables=["x", "y"], action=f"{quadratic} + (x^4 + y^4)/2 + {number(0.3, 0.3)}*x")


def random(count=300):
    """Wells, zeros and cuts, by the quick reweighting that `run` makes."""
    generator, results = np.random.default_rng(0), []
    for seed in range(int(count)):
        if found := glance(model := random_formula(generator), seed):
            results.append((found, known(model)))
            if max(map(abs, pulls(*results[-1])), default=0) > 4:
                print(model.written(), np.round(pulls(*results[-1]), 1))
    return summary("random formulas", results)


def lattices():
    good = []
    for model, exact in LATTICES:
        found = argand.reweight(model, seed=1, threads=1)
        print(
            model.written(), *(f"{name} {found[name]} for {value}" for name, (value, _) in exact.items()), sep="\n    "
        )
        print(f"    sign {found.sign}, {found.verdict}, {found.seconds:.0f} s", flush=True)
        good.append(found.verdict == "passed" and max(map(abs, pulls(found, exact))) < 4)
    return all(good)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (seeds, random, lattices)}
    outcomes = [parts[name](*sys.argv[2:]) for name in sys.argv[1:2] or parts]
    sys.exit(not all(outcomes))
