"""`argand exact` against independent closed forms. Each error must cover the truth, and be small."""

from itertools import product
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mpmath import besseli, besselk, exp, gamma, pi, sqrt

import argand
from argand import BoseGas, Chain, Formula, InputError, Vector, YangMills

REFERENCE = [
    (
        {"kind": "vector", "n": 4, "sigma": "1.0+1.0i", "kappa": 1},
        {"z2": (0.6762058767 - 0.1558803648j), "z4": (0.5839568792 - 0.260162756j)},
    ),
    (
        {"kind": "vector", "n": 16, "sigma": "1.0+2.0i", "kappa": 0.5},
        {"z2": (2.131986701 - 0.7769637791j), "z4": (4.3140857409 - 3.4870096229j)},
    ),
    (
        {"kind": "chain", "links": 1, "beta": 2, "kappa": 0.1, "mu": 1},
        {
            "trace1": (2.0957043199 + 0j),
            "trace2": (0.3760680925 + 0j),
            "trace3": (-0.5269178307 + 0j),
            "inverse1": (2.1025815626 + 0j),
            "inverse2": (0.4091648669 + 0j),
            "inverse3": (-0.4799845175 + 0j),
        },
    ),
    (
        {"kind": "chain", "links": 16, "beta": 2, "kappa": 0.1, "mu": 1},
        {
            "trace1": (2.0957043199 + 0j),
            "trace2": (0.3760680925 + 0j),
            "trace3": (-0.5269178307 + 0j),
            "inverse1": (2.1025815626 + 0j),
            "inverse2": (0.4091648669 + 0j),
            "inverse3": (-0.4799845175 + 0j),
        },
    ),
    (
        {"kind": "bose-gas", "lattice": [4, 4, 4, 4], "mass": 1, "lambda": 0, "mu": 0.6},
        {"phi2": (0.1308712507 + 0j), "density": (0.0086835003 + 0j)},
    ),
    (
        {"kind": "yang-mills", "colours": 2, "lattice": [4, 4], "beta": "1.5*exp(0.2i)"},
        {"plaquette": (0.341036955 + 0.0581769625j)},
    ),
    (
        {"kind": "yang-mills", "colours": 2, "lattice": [4, 4], "beta": "1.5*exp(0.4i)"},
        {"plaquette": (0.3312050068 + 0.1174761076j)},
    ),
    (
        {"kind": "yang-mills", "colours": 2, "lattice": [4, 4], "beta": "1.5*exp(1.0i)"},
        {"plaquette": (0.2381608954 + 0.3054271476j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "action": "(2)/2*z^2 + z^4/4 + 1.5*i*z",
            "observables": {"z": "z", "z2": "z^2", "z4": "z^4"},
        },
        {"z": -0.5477607964j, "z2": (0.1102156444 + 0j), "z4": (-0.0420724834 + 0j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "weight": "(1 + 0.3*cos(z - 0.5*i))^2 * exp(2*cos(z))",
            "angles": ["z"],
            "observables": {"up": "exp(i*z)", "down": "exp(-i*z)", "up2": "exp(2*i*z)"},
        },
        {"up": (0.6970381559 + 0j), "down": (0.8596626667 + 0j), "up2": (0.3241631111 + 0j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "action": "(-1+4*i)/2*z^2 + z^4/4",
            "observables": {"z": "z", "z2": "z^2", "z4": "z^4"},
        },
        {"z": 0j, "z2": (-0.1260545961 - 0.3765157118j), "z4": (-0.6321174434 + 0.1277026726j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "weight": "(z - 3*i)^4 * exp(-0.5*z^2)",
            "observables": {"z": "z", "z2": "z^2", "z4": "z^4"},
        },
        {"z": 2.4j, "z2": (-2.2 + 0j), "z4": (-15.4 + 0j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "weight": "(z - (0.5))^1 * exp(-z^2)",
            "observables": {"z": "z", "z2": "z^2", "z4": "z^4"},
        },
        {"z": (-1 + 0j), "z2": (0.5 + 0j), "z4": (0.75 + 0j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "weight": "(1 + 2*cos(z - 1*i))^1 * exp(0.3*cos(z))",
            "angles": ["z"],
            "observables": {"up": "exp(i*z)", "down": "exp(-i*z)", "up2": "exp(2*i*z)"},
        },
        {"up": (0.3747759336 + 0j), "down": (1.9692071015 + 0j), "up2": (0.0460680845 + 0j)},
    ),
    (
        {
            "kind": "formula",
            "variables": ["z"],
            "action": "0.5*i*cos(z) + 0.3/2*z^2",
            "observables": {"up": "exp(i*z)", "down": "exp(-i*z)", "up2": "exp(2*i*z)"},
        },
        {
            "up": (0.2059825485 - 0.2384105884j),
            "down": (0.2059825485 - 0.2384105884j),
            "up2": (-0.0263840611 - 0.0508199654j),
        },
    ),
    (
        {
            "kind": "formula",
            "variables": ["x0", "x1"],
            "action": "(2+2*i)/2*((+ x0 - x1)/sqrt(2))^2 + ((+ x0 - x1)/sqrt(2))^4/4 "
            "+ (1+i)/2*((+ x0 + x1)/sqrt(2))^2 + ((+ x0 + x1)/sqrt(2))^4/4",
            "observables": {"square": "x0^2 + x1^2"},
        },
        {"square": (0.6959070626 - 0.3065466336j)},
    ),
]


def formula(text, observables=("1",), variables="z", angles=None):
    """An action if it starts with S=, and otherwise a weight."""
    key = {"action": text[2:]} if text.startswith("S=") else {"weight": text}
    angles = {"angles": list(angles)} if angles else {}
    return Formula(variables=list(variables), observables={"o": list(observables)}, **key, **angles)


def holds(found, truth, precision=1e-9, slack=0.0):
    assert found.value is not None, found.reason
    assert abs(found.value - complex(truth)) <= found.error + slack + 3e-16 * abs(truth)
    assert found.error <= precision * max(abs(truth), 1)


def all_hold(text, truths, precision=1e-9, **keys):
    found = argand.exact(formula(text, truths, **keys)).observables.values()
    for each, truth in zip(found, truths.values(), strict=True):
        holds(each, truth, precision)


def complexes(real, imaginary):
    return st.builds(complex, st.floats(*real), st.floats(-imaginary, imaginary))


@pytest.mark.parametrize(("model", "truths"), REFERENCE)
def test_reference_values(model, truths):
    found = argand.exact({"model": model})
    for name, truth in truths.items():
        holds(found[name], truth, slack=1e-10)


# Formulas

ONE_VARIABLE = {
    "S=(z-1000)^2/2e-6": {"z": 1000, "(z-1000)^2*1e6": 1},
    "S=(z-1e8)^2/2": {"z": 1e8},
    "S=z^2/2e8": {"z": 0, "z^4": 3e16},
    "S=z^2*1e20/2": {"1e20*z^2": 1},
    "S=1e6*(z-1000)^2*(z-1001)^2": {"z": 1000.5},
    "exp(-(z-1000)^2*1e6) + 2*exp(-(z+50)^2*1e6)": {"z/1000": 0.3},
    "exp(-z^2/1e8) + 1e7*exp(-(z-1000)^2*1e6)": {"z/1000": 0.5},
    "exp(2000*z - z^2)": {"z": 1000},
    "exp(-z^2/2)": {
        "exp(30*z)": exp(450),
        "exp(z^2/4)": sqrt(2),
        "z^100": mpmath.fac2(99),
        "log(z^2)": -mpmath.euler - mpmath.log(2),
        "sin(z)/z": sqrt(pi / 2) * mpmath.erf(sqrt(0.5)),
        "1e4*exp(-1e8*(z-1)^2)": 1e4 * exp(-1e8 / (1 + 2e8)) / sqrt(1 + 2e8),
        "1/(z-1e-6i)": 1j * sqrt(pi / 2) * exp(0.5e-12) * mpmath.erfc(1e-6 / sqrt(2)),
        "3": 3,
    },
    "1/(1+z^2)^2": {"z^2": 1},
    "exp(-z^2)*(z^2)^-0.25": {"z^2": 0.25},
    "exp(-1/z^2 - z^2)": {"z^2": 1.5},
    "S=sqrt(z^2)": {"z^2": 2},
    "S=cosh(z)": {"cosh(z)": besselk(1, 1) / besselk(0, 1)},
    "S=exp(z) - 2*z": {"z": mpmath.psi(0, 2)},
    "z/sinh(z)": {"z^2": pi**2 / 2},
    "S=z^2/2 + 100i*z": {"z": -100j, "z^2": -9999},
    "S=z^4/4 + 30i*z": {"z^3": -30j},
    "S=cosh(z) + 20i*z": {"sinh(z)": -20j},
    "S=(1+100i)*z^2/2": {"z^2": 1 / (1 + 100j)},
}


@pytest.mark.parametrize("text", ONE_VARIABLE)
def test_one_variable(text):
    all_hold(text, ONE_VARIABLE[text], 1e-8)


@pytest.mark.parametrize(
    ("text", "truths"),
    [
        ("1/(1+z^2)", {"exp(i*z)": exp(-1)}),
        ("(sin(z)/z)^2", {"cos(z)": 0.5}),
        ("(1+z^2)^-0.6", {"1/(1+z^2)": 1 / 6}),
        ("exp(-z^2)*(z^2)^-0.45", {"z^2": 0.05}),
        ("exp(-(z-1)^2)/sqrt(z-1)", {"z": 1 + 1j * gamma(0.75) / gamma(0.25)}),
        ("exp(-(z-1)^2)*(z^2-2*z+1)^-0.1", {"(z-1)^2": 0.4}),
        ("exp(-z^2/2 - 6i*z)*sqrt(z^2+1)/(z^2+1)^0.25/(z^2+1)^0.25", {"z": -6j}),  # cancels to 1e-8, on the real line
    ],
)
def test_the_error_covers_what_is_hard_to_resolve(text, truths):
    all_hold(text, truths, 1e-4)


@pytest.mark.parametrize(
    ("text", "truths"),
    [
        ("S=-1e6*cos(z-3)", {"exp(i*z)": exp(3j) * besseli(1, 1e6) / besseli(0, 1e6)}),
        ("S=-1000i*cos(z)", {"exp(i*z)": besseli(1, 1000j) / besseli(0, 1000j)}),
        ("exp(cos(z) + 20i*z)", {"exp(i*z)": besseli(21, 1) / besseli(20, 1)}),
        ("S=0*z", {"cos(z)^2": 0.5, "cos(64*z)": 0}),
        ("sqrt(1+cos(z))", {"cos(z)": 1 / 3}),
        ("sqrt(exp(i*z))", {"cos(z)": 1 / 3}),
    ],
)
def test_an_angle(text, truths):
    all_hold(text, truths, 1e-8, angles="z")


@pytest.mark.parametrize(
    ("text", "truths", "variables", "angles"),
    [
        ("S=1e8*(x-y)^4 + (x+y)^4", {"(x+y)^4": 0.25}, "xy", None),
        ("S=(1-x)^2 + 100*(y-x^2)^2", {"y": 1.5}, "xy", None),
        ("S=1000*(x^2+y^2-1)^2", {"x^2": 0.5}, "xy", None),
        ("exp(-1e4*((x-30)^2+(y-5)^2)) + 3*exp(-1e4*((x+10)^2+(y+70)^2))", {"y": -51.25}, "xy", None),
        ("exp(-x^2-y^2) + 1e6*exp(-1e6*((x-2)^2+(y-1)^2))", {"x": 1}, "xy", None),
        ("(1+x^2+y^2)^-3", {"x^2": 0.5}, "xy", None),
        ("exp(-x^2-y^2)/sqrt(x)", {"x^2": 0.25}, "xy", None),
        ("exp(-x^2-y^2)/sqrt(x^2+y^2)", {"x^2": 0.25}, "xy", None),
        ("S=x^2/2 + y^2/2 + x*y/2 + 20i*x", {"x": -80j / 3}, "xy", None),
        ("S=(x-5*cos(t))^2/2 - cos(t)", {"x": 5 * besseli(1, 1) / besseli(0, 1)}, "xt", "t"),
        pytest.param(
            "S=1e6*(x-y)^2/2 + 1e3*(y-z)^2/2 + (x+y+z-30)^2/2", {"1e6*(x-y)^2": 1}, "xyz", None, marks=pytest.mark.long
        ),
        ("S=(1+i)*(x^2+y^2+z^2) + (x^2+y^2+z^2)^2", {"(1+i)*(x^2+y^2+z^2) + 2*(x^2+y^2+z^2)^2": 1.5}, "xyz", None),
        ("S=-cos(a) - 2*cos(b-a) - i*cos(c-b)", {"cos(a)": besseli(1, 1) / besseli(0, 1)}, "abc", "abc"),
    ],
)
def test_several_variables(text, truths, variables, angles):
    all_hold(text, truths, 1e-6, variables=variables, angles=angles)


@settings(max_examples=15)
@given(st.floats(-4, 4), st.floats(-1.4, 1.4), complexes((-1000, 1000), 30))
def test_any_gaussian(decades, phase, centre):
    width = 10**decades
    parameters = {"a": np.exp(1j * phase) / width**2, "c": centre * width}
    model = Formula(variables=["z"], action="a*(z-c)^2/2", parameters=parameters, observables={"o": "a*(z-c)^2"})
    holds(argand.exact(model)["o"], 1, 1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(text, "does not fall off") for text in ("exp(i*z^2)", "S=-z^2", "S=z^3", "S=z^2 - 1e-9*z^4", "sin(z)/z")],
        ("exp(-z^2) + 1e-20/sqrt(1+z^2)", "does not fall off"),
        ("S=z^2 - exp(z-100)", "does not fall off"),
        ("exp(-z^2)/(z^2-2*z+1)", "not integrable at z = 1"),
        ("exp(-z^2)*(1 + 1e-9/(z-0.3))", "not integrable at z = 0.3"),
        ("exp(-z^2 + 1/z)", "not integrable at z = 0"),
        ("z*exp(-z^2)", "Z is zero"),
        ("(z^2-0.5)*exp(-z^2)", "Z is zero"),
        ("S=(1e-8+i)*z^2", "oscillates"),
        ("S=(x-0.377*y)^2", "does not fall off"),
        ("1/(1+x^2+y^2)", "does not fall off"),
        ("exp(-x^2-y^2)/(x^2+y^2)", "not integrable"),
        ("exp(-x^2-y^2)*(1 + 1e-7/(x-y-1))", "not integrable"),
        ("S=x^2 + y^2 + 1e-3*x^2*y", "does not fall off"),
        ("S=w^2+x^2+y^2+z^2", "at most 3 variables"),
    ],
)
def test_what_cannot_be_integrated_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        argand.exact(formula(text, variables=[name for name in "wxyz" if name in text.replace("exp", "")]))


def test_an_observable_that_diverges_has_a_reason_and_the_others_values():
    *diverging, fine = argand.exact(formula("1/(1+z^2)", ["z", "z^2", "1/(z-50)", "1/(1+z^2)"])).observables.values()
    assert all(found.value is None and "does not converge" in found.reason for found in diverging)
    holds(fine, 0.5)


# Closed forms


@settings(max_examples=20, phases=[Phase.generate])
@given(st.integers(1, 60), complexes((-15, 15), 15), complexes((0.3, 3), 3))
def test_vector_against_parabolic_cylinder_functions(n, sigma, kappa):
    with mpmath.workdps(40):
        unit, a = 1 / sqrt(2 * mpmath.mpc(kappa)), mpmath.mpf(n) / 2
        z, first, second = (gamma(a + k) * unit**k * mpmath.pcfd(-a - k, sigma * unit) for k in range(3))
        truths = first / z, second / z
    for found, truth in zip(
        argand.exact(Vector(n=n, sigma=sigma, kappa=kappa)).observables.values(), truths, strict=True
    ):
        holds(found, truth)


@pytest.mark.parametrize(
    ("sigma", "kappa"),
    [
        (1 + 2j, 0.5),
        (-300 + 50j, 1 + 1j),
        (2000j, 1),
        (0.01 + 2500j, 1),
        (700 - 2400j, 1),
        (1, 1j),
        (1e9, 1e-9),
        (1 + 1j, 0),
    ],
)
def test_a_long_vector_obeys_its_recurrences(sigma, kappa):
    found, shorter = (argand.exact(Vector(n=n, sigma=sigma, kappa=kappa)) for n in (10**6, 10**6 - 2))
    assert sigma * found["z2"].value + 2 * kappa * found["z4"].value == pytest.approx(5e5, rel=1e-9)
    holds(shorter["z4"], shorter["z2"].value * found["z2"].value, slack=1e-11 * abs(shorter["z4"].value))


def eigenvalues(colours, points):
    """Of SU(N) on a grid, and Haar's measure there."""
    free = np.exp(2j * np.pi * np.indices([points] * (colours - 1)).reshape(colours - 1, -1) / points)
    z = np.vstack([free, 1 / free.prod(axis=0)])
    return z, np.prod([abs(z[j] - z[k]) ** 2 for j in range(colours) for k in range(j)], axis=0)


@pytest.mark.parametrize(("colours", "points"), [(2, 64), (3, 48), (4, 32), (5, 26)])
def test_chain_against_weyl_integration(colours, points):
    beta, kappa, mu = 0.5 + 0.4j, 0.3 - 0.1j, 0.7 + 0.2j
    z, weight = eigenvalues(colours, points)
    weight = weight * np.exp(((beta + kappa * np.exp(mu)) * z + (beta + kappa * np.exp(-mu)) / z).sum(axis=0))
    found = argand.exact(Chain(links=3, colours=colours, beta=beta, kappa=kappa, mu=mu))
    for (name, sign), k in product([("trace", 1), ("inverse", -1)], [1, 2, 3]):
        holds(found[f"{name}{k}"], (z ** (sign * k)).sum(axis=0) @ weight / weight.sum(), slack=1e-11)


def test_chain_at_weak_coupling_where_the_determinants_cancel():
    found = argand.exact(Chain(links=1, colours=6, beta=500, kappa=0, mu=0))
    assert 6 - found["trace1"].value == pytest.approx(35 / (4 * 500), rel=1e-3)


@pytest.mark.parametrize(("lattice", "beta"), [([2, 1], 30), ([2, 2], 4 + 3j), ([3, 5], 5.1356j), ([64, 64], -2 + 1j)])
def test_su2_in_two_dimensions(lattice, beta):
    with mpmath.workdps(30):
        volume = lattice[0] * lattice[1]
        slope = mpmath.diff(lambda b: mpmath.log(sum((besseli(n, b) / b) ** volume for n in range(1, 50))), beta)
    found = argand.exact(YangMills(colours=2, lattice=lattice, beta=beta))
    holds(found["plaquette"], slope / volume)
    assert found["polyakov"].value == found["polyakov_inverse"].value == 0


def test_su3_on_a_small_torus_against_weyl_integration():
    z, weight = eigenvalues(3, 64)
    plaquette = z.sum(axis=0).real / 3
    weight, total, slope = weight * np.exp((5 + 2j) * plaquette), 0, 0
    for p, q in product(range(1, 14), repeat=2):
        alternant, vandermonde = (np.linalg.det(z.T[..., None] ** np.array(k)) for k in ([0, p, p + q], [0, 1, 2]))
        character = np.where(abs(vandermonde) > 1e-9, alternant, 0) / (vandermonde + 1e-300) / (p * q * (p + q) / 2)
        total += (character @ weight) ** 4
        slope += (character @ weight) ** 3 * (character * plaquette @ weight)
    holds(argand.exact(YangMills(lattice=[2, 2], beta=5 + 2j))["plaquette"], slope / total, slack=1e-12)


def test_su6_on_a_large_torus_is_one_plaquette():
    one = argand.exact(Chain(links=1, colours=6, beta=(30 + 6j) / 12, kappa=0, mu=0))["trace1"].value / 6
    holds(argand.exact(YangMills(colours=6, lattice=[32, 32], beta=30 + 6j))["plaquette"], one)


@pytest.mark.parametrize("lattice", [[1], [5], [2, 3], [3, 1, 2], [2, 3, 2, 4]])
def test_bose_gas_against_the_inverse_matrix(lattice):
    mass, mu, sites = 1.1 + 0.2j, 0.5 + 0.3j, np.arange(np.prod(lattice)).reshape(lattice)
    *space, time = (np.eye(sites.size)[np.roll(sites, -1, k).ravel()] for k in range(len(lattice)))
    hops = sum(hop + hop.T for hop in space) + np.exp(-mu) * time + np.exp(mu) * time.T
    inverse = np.linalg.inv((2 * len(lattice) + mass**2) * np.eye(sites.size) - hops) / sites.size
    found = argand.exact(BoseGas(lattice=lattice, mass=mass, lambda_=0, mu=mu))
    holds(found["phi2"], np.trace(inverse), slack=1e-14)
    holds(found["density"], np.trace(inverse @ (np.exp(mu) * time.T - np.exp(-mu) * time)), slack=1e-14)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Vector(n=3, sigma=1, kappa=-0.1), "does not converge"),
        (Vector(n=3, sigma=1j, kappa=0), "does not converge"),
        (Vector(n=3, sigma=-1, kappa=1j), "does not converge"),
        (BoseGas(lattice=[4, 4], mass=1, lambda_=0, mu=-0.97), "does not converge.*0.96242"),
        (BoseGas(lattice=[4, 4], mass=0, lambda_=0, mu=0), "does not converge"),
        (BoseGas(lattice=[4, 4], mass=1, lambda_=1, mu=0), "lambda = 0"),
        (YangMills(lattice=[4, 4, 4, 4], beta=6), "2 dimensions"),
        (argand.HeavyDense(lattice=[4, 4], beta=6, kappa=0.1, mu=1), "no exact values for heavy-dense"),
    ],
)
def test_what_has_no_closed_form_is_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        argand.exact(model)


# The command


def test_the_command(command):
    model = 'kind = "vector"\nn = 4\nsigma = 1\nkappa = 1'
    Path("run.toml").write_text(f'[model]\n{model}\n[observables]\nmine = "z2^3"')
    found = command.json("exact", "run.toml", "--set", "model.kappa=0")
    assert (found["model"]["kappa"], found["method"]) == (0, "Gaussian integral")
    assert found["observables"]["z4"] == {"value": [6, 0], "error": pytest.approx([0, 0], abs=1e-13)}
    assert found["observables"]["mine"] == {"value": None, "error": None, "reason": "the closed form gives only z2, z4"}
    refused = command("exact", "run.toml", "--set", "model.kappa=-1", "--json", status=2)
    assert not refused.stdout
    assert "does not converge" in refused.stderr


def test_the_table_has_no_digits_beyond_the_error():
    lines = repr(argand.exact(formula("exp(-z^2)*(z^2)^-0.45", ["z^2/0.15", "1/z"]))).splitlines()
    assert lines[3].split()[1].startswith("0.333") and len(lines[3].split()[1]) < 9
    assert lines[4].split() == ["o[1]", "-", "-", "-"]
    assert "not integrable at z = 0" in lines[-1]
