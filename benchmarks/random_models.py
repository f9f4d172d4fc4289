"""Random models whose answers are known, for scoring a verdict. Each is drawn from its number alone.

The ranges straddle the border between where complex Langevin is right and where it is wrong.
"""

import numpy as np
from scipy.linalg import hadamard

import argand

MOMENTS = {"z": "z", "z2": "z^2", "z4": "z^4"}
WAVES = {"up": "exp(i*z)", "down": "exp(-i*z)", "up2": "exp(2*i*z)"}
QUARTIC = "sigma/2*z^2 + z^4/4"


def formula(observables=MOMENTS, angles=(), **keys):
    [(form, text)] = [(form, keys.pop(form)) for form in ("action", "weight") if form in keys]
    model = {"kind": "formula", "variables": ["z"], "angles": list(angles), form: text, "parameters": keys}
    return {"model": model, "observables": observables}


def turned(random, size, phase):
    return complex(random.uniform(*size) * np.exp(1j * random.uniform(-phase, phase)))


def quartic(random):
    source = 1j * random.uniform(0, 1.5) * random.integers(2)
    return formula(
        action="sigma/2*z^2 + g/4*z^4 + h*z",
        sigma=turned(random, (0.5, 4), 1.9),
        g=turned(random, (0.3, 2), 0.4),
        h=source,
    )


def sextic(random):
    return formula(action="sigma/2*z^2 + i*c*z^3 + z^6/6", sigma=turned(random, (1, 5), 1.5), c=random.uniform(0, 0.6))


def gaussian(random):
    return formula(action="sigma/2*z^2 + h*z", sigma=turned(random, (0.1, 10), 1.45), h=turned(random, (0, 2), np.pi))


def pole(random):
    n, height = int(random.choice([1, 2, 4])), random.uniform(0.5, 3)
    place = complex(random.normal(0, 0.3), height)
    return formula(weight="(z - p)^n * exp(-beta*z^2)", p=place, n=n, beta=n * random.uniform(0.4, 5) / height**2)


def determinant(random):
    keys = {"kappa": 2 ** random.uniform(-4, 1.5), "mu": random.uniform(0, 1), "beta": random.uniform(0.2, 4)}
    weight = "(1 + kappa*cos(z - i*mu))^n * exp(beta*cos(z))"
    return formula(WAVES, ["z"], weight=weight, n=int(random.choice([1, 2, 3])), **keys)


def link(random):
    return formula(
        WAVES, action="i*beta*cos(z) + s/2*z^2", beta=random.uniform(0.1, 1), s=2 ** random.uniform(-2.5, 1.5)
    )


def wells(random):
    keys = {"height": 2 ** random.uniform(-1, 4), "tilt": turned(random, (0, 0.6), 0.5), "bump": random.uniform(0, 2)}
    return formula(action="height*(z^2 - 1)^2 + tilt*z + bump*exp(-50*z^2)", **keys)


def kernel(random):
    tables = formula(action=QUARTIC, sigma=turned(random, (0.1, 3), 1.5))
    return tables | {"langevin": {"kernel": turned(random, (1, 1), np.pi / random.choice([1, 4]))}}


def hidden(random):
    """Many variables, of which one combination may misbehave."""
    n = int(random.choice([2, 4, 16]))
    names, sigmas = [f"x{k}" for k in range(n)], [turned(random, (1, 4), 1.9), turned(random, (1, 2), 0.7)]
    modes = ["".join(f"{sign:+}*{x}" for sign, x in zip(row, names, strict=True)) for row in hadamard(n)]
    action = "+".join(f"{'b' if k else 'a'}/2*({u})^2/{n} + ({u})^4/{4 * n * n}" for k, u in enumerate(modes[::-1]))
    odd, usual = (argand.exact(formula(action=QUARTIC, sigma=sigma))["z2"].value for sigma in sigmas)
    model = {
        "kind": "formula",
        "variables": names,
        "action": action,
        "parameters": dict(zip("ab", sigmas, strict=True)),
    }
    return {
        "model": model,
        "observables": {"square": "^2+".join(names) + "^2"},
        "exact": {"square": odd + (n - 1) * usual},
    }


def vector(random):
    n = int(random.choice([2, 3, 8, 32]))
    return {
        "model": {
            "kind": "vector",
            "n": n,
            "sigma": turned(random, (0.5, 4), 2),
            "kappa": turned(random, (0.2, 1), 0.5),
        }
    }


def chain(random):
    keys = {"beta": turned(random, (0.3, 3), 1.2), "kappa": random.uniform(0, 0.5), "mu": random.uniform(0, 1.5)}
    return {"model": {"kind": "chain", "links": 1, "colours": 2, **keys}}


def gauge(random):
    return {"model": {"kind": "yang-mills", "colours": 2, "lattice": [4, 4], "beta": turned(random, (0.5, 4), 0.8)}}


def masked(random):
    """A stiff, harmless variable has a far larger drift than a soft one that may misbehave."""
    tables = [quartic, pole, determinant, link][random.integers(4)](random)
    exact = {name: e.value for name, e in argand.exact(tables).observables.items()}
    model, stiff = tables["model"], f"{2 ** random.uniform(3, 6):.3g}*w^2"
    form, term = ("action", f" + {stiff}") if "action" in model else ("weight", f" * exp(-{stiff})")
    model |= {"variables": ["z", "w"], form: model[form] + term}
    return tables | {"exact": exact, "langevin": {"replicas": 128}}


def chains(random, kind, action, parameters, observables, points, weight):
    """Many periodic chains along time, side by side on a lattice. A transfer matrix solves each."""
    lattice = [int(random.choice([4, 16, 64])), 4]
    transfer = weight(points[:, None], points[None, :])
    density = np.diag(np.linalg.matrix_power(transfer, lattice[1]))
    model = {"kind": "field", "lattice": lattice, kind: ["z"], "action": action, "parameters": parameters}
    exact = {name: (density * f(points)).sum() / density.sum() for name, (_, f) in observables.items()}
    return {"model": model, "observables": {name: text for name, (text, _) in observables.items()}, "exact": exact}


def oscillators(random):
    c, sigma = 2 ** random.uniform(-4, 0), turned(random, (1, 4), 1.9)
    observables = {"z2": ("z^2", lambda z: z**2), "z4": ("z^4", lambda z: z**4)}

    def weight(z, later):
        return np.exp(-c * (z - later) ** 2 - sigma / 2 * z**2 - z**4 / 4)

    action, points = f"c*(z - z[t+1])^2 + {QUARTIC}", np.linspace(-4.5, 4.5, 300)
    return chains(random, "real", action, {"c": c, "sigma": sigma}, observables, points, weight)


def rotors(random):
    beta, h, mu, kappa = random.uniform(0.2, 2), random.uniform(1, 4), random.uniform(0, 1), 2 ** random.uniform(-4, 1)
    observables = {"up": ("exp(i*z)", lambda z: np.exp(1j * z)), "down": ("exp(-i*z)", lambda z: np.exp(-1j * z))}

    def weight(z, later):
        return np.exp(beta * np.cos(z - later - 1j * mu) + h * np.cos(z)) * (1 + kappa * np.cos(z - 1j * mu)) ** 2

    action = "-beta*cos(z - z[t+1] - i*mu) - h*cos(z) - 2*log(1 + kappa*cos(z - i*mu))"
    parameters, points = {"beta": beta, "h": h, "mu": mu, "kappa": kappa}, np.arange(64) * np.pi / 32
    return chains(random, "angles", action, parameters, observables, points, weight)


def beyond(random):
    """A source carries the process towards a pole, a cut or a zero of the weight, and perhaps past it."""
    keys = {"h": random.uniform(0.3, 5), "a": 2 ** random.uniform(-0.5, 3), "n": random.choice([-1, -0.5, 0.5, 2])}
    return formula({"z": "z", "z2": "z^2"}, weight="exp(-z^2/2 + i*h*z) * (a^2 + z^2)^n", **keys)


def propagator(random):
    """The same for an observable."""
    singular = str(random.choice(["1/(a^2 + z^2)", "tanh(z*pi/(2*a))", "atan(z/a)", "log(a^2 + z^2)"]))
    keys = {"h": random.uniform(0, 3), "s": turned(random, (1, 1), 0.5), "a": 2 ** random.uniform(-0.5, 2.5)}
    return formula({"z": "z", "singular": singular}, action="s/2*z^2 - i*h*z", **keys)


def ring(form, energy, length, **parameters):
    """Rotors side by side, whose action is a function of the angle P between two times. Characters solve each."""
    nodes, weights = np.polynomial.legendre.leggauss(600)
    waves = np.exp(1j * np.outer(np.arange(-150, 151), angle := np.pi * nodes)) * weights * np.exp(-energy(angle))
    plain, cosine = waves.sum(axis=1), waves @ np.cos(angle)
    exact = (plain / plain[150]) ** (length - 1) @ cosine / ((plain / plain[150]) ** (length - 1) @ plain)
    action = form.replace("P", "(z[t+1] - z)")
    model = {"kind": "field", "lattice": [1, length], "angles": ["z"], "action": action, "parameters": parameters}
    return {"model": model, "observables": {"cosine": "cos(z[t+1] - z)"}, "exact": {"cosine": exact}}


def theta(random):
    """The θ term jumps where P = π, which at weak coupling is out of reach."""
    beta, angle = 2 ** random.uniform(0, 4), random.uniform(0, 2.5)
    form = "-beta*cos(P) - theta/(2*pi)*log(exp(i*P))"
    return ring(form, lambda p: -beta * np.cos(p) - 0.5j * angle * p / np.pi, 4, beta=beta, theta=angle)


def winding(random):
    """Frozen, and in a long ring or under a twist the other sectors have weight."""
    beta, twist, length = random.uniform(6, 14), random.uniform(0, 0.3), int(random.choice([4, 8, 24]))
    return ring("-beta*cos(P - twist)", lambda p: -beta * np.cos(p - twist), length, beta=beta, twist=twist)


def rare(random):
    """An observable whose own tail may be heavy."""
    k, square = random.uniform(0.2, 4), random.integers(2)
    exact = (1 - 2 * k / 8.5) ** -0.5 if square else np.exp(k**2 / 2)
    return formula({"rare": "exp(k*z^2/8.5)" if square else "exp(k*z)"}, action="z^2/2", k=k) | {
        "exact": {"rare": exact}
    }


def slow(random):
    """A variable that no observable shows sets the width of one that does."""
    action = "(1 + (y/f)^2)*x^2/2 + (y/f)^2/2"
    exact = argand.exact(formula({"x2": "1/(1 + z^2)"}, weight="exp(-z^2/2)/sqrt(1 + z^2)"))["x2"].value
    model = {"kind": "formula", "variables": ["x", "y"], "action": action}
    model["parameters"] = {"f": 10 ** (random.uniform(0, 1) + 3 * random.integers(2))}
    return {"model": model, "observables": {"x2": "x^2"}, "exact": {"x2": exact}}


def hat(random):
    """The process sits in the rim, and the top of the hat may count too."""
    return {
        "model": {"kind": "vector", "n": int(random.choice([2, 3])), "sigma": -turned(random, (7, 11), 0.9), "kappa": 1}
    }


FAMILIES = [quartic, sextic, gaussian, pole, determinant, link, wells, kernel, hidden, masked]
FAMILIES += [vector, chain, gauge, oscillators, rotors]
FAMILIES += [beyond, propagator, theta, winding, rare, slow, hat]


def model(number):
    """The family's name, the run file's tables, and the exact values."""
    family = FAMILIES[number % len(FAMILIES)]
    tables = family(np.random.default_rng(number))
    exact = tables.pop("exact", None) or {name: e.value for name, e in argand.exact(tables).observables.items()}
    return family.__name__, tables, exact
