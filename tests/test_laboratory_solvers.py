"""The laboratory's solvers, against closed forms and other independent results."""

import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import iv

from argand.analysis.zero_radius import limit
from argand.job.laboratory import rings
from argand.job.laboratory.study import Study
from argand.theory.evolution import evolved, plane, probability
from argand.theory.evolution.axis import Axis
from argand.theory.evolution.flow import Start, Unsolved, derivative
from argand.theory.evolution.spectrum import modes
from argand.theory.evolution.tilt import tilted

TIMES, Z = np.array([0.01, 0.3, 2]), 0.3 + 0.5j


def study(observables=("z",), start=0, **model):
    tables = {"model": {"kind": "formula", "variables": ["z"], **model}, "evolve": {"start": start}}
    return Study.read(tables | {"observables": {text: text for text in observables}}, 1)


def eq_20(z, t):
    return {"1/z": 1 / z + 0 * t, "z": z + 2 * t / z, "z^3": z**3 + 12 * t * z + 12 * t**2 / z}


def eq_23(z, t):
    """With β = 1, and the factor z that the paper's O₁ lacks."""
    b, s = 1 / np.sinh(2 * t), (1 - np.exp(-4 * t)) / 2
    return {"1/z": 1 / (b * s * z), "z": 1 / (b * z) + b * s * z, "z^2": 3 * s + (b * s * z) ** 2}


def holds(found, exact):
    """To 1e-8, and within the error that is claimed."""
    assert (abs(found.values - exact) <= found.errors + 1e-13).all()
    assert (found.errors <= 1e-8 * np.maximum(1, abs(exact))).all()


@pytest.mark.parametrize(("weight", "closed"), [("z^2", eq_20), ("z^2*exp(-z^2)", eq_23)])
def test_evolved_observables_are_seilers(weight, closed):
    one = study(exact := closed(Z, TIMES), Z, weight=weight)
    for name, values in exact.items():
        holds(evolved.observable(one.flow, one.functions[name], one.start, TIMES), values)


def test_a_pole_on_the_line_is_a_wall():
    one = study(["z^2"], 1, weight="z^2*exp(-z^2)")
    holds(evolved.observable(one.flow, one.functions["z^2"], one.start, TIMES), eq_23(1, TIMES)["z^2"])
    assert modes(one.flow, 1, 4).values == pytest.approx([0, 0, -4, -4], abs=1e-8)


def test_on_the_circle_the_limit_is_the_integral():
    one = study(["exp(i*z)"], action="-(1+0.5i)*cos(z)", angles=["z"])
    found = evolved.observable(one.flow, one.functions["exp(i*z)"], Start(1 + 0.2j, 0.3), np.array([40.0]))
    holds(found, iv(1, 1 + 0.5j) / iv(0, 1 + 0.5j))


def test_the_density_is_mehlers_kernel():
    one, t = study(start=Z, weight="z^2*exp(-z^2)"), TIMES[:, None]
    x, found = evolved.density(one.flow, one.start, TIMES)
    z, shrunk = x + 1j * Z.imag, np.exp(-2 * t)
    gaussian = np.exp(-((z - shrunk * Z) ** 2) / (1 - shrunk**2)) / np.sqrt(np.pi * (1 - shrunk**2))
    assert abs(found.values - z / Z / shrunk * gaussian).max() < 1e-8


def test_g_is_constant_and_o_is_known_in_the_plane():
    one, taus = study(["z"], Z, weight="z^2*exp(-z^2)"), np.linspace(0, 0.6, 4)
    holds(evolved.interpolation(one.flow, one.functions["z"], one.start, taus), eq_23(Z, 0.6)["z"])
    z = np.tile([0.01 + 0.01j, -1 + 0.002j, 0.5 - 0.3j, 2 + 0.77j], (4, 1))
    values, errors = plane.evolved_at(one.flow, [one.functions["z"]], z, taus)
    assert values[1:, :, 0] == pytest.approx(eq_23(z[1:], taus[1:, None])["z"], rel=1e-6)
    assert errors.max() < 1e-3


def test_what_does_not_converge_has_no_number():
    one = study(["z^2"], Z, weight="z^2*exp(-z^2)")  # rounding feeds the growing mode, which long steps would damp
    found = evolved.observable(one.flow, one.functions["z^2"], one.start, np.array([1, 2000.0]))
    assert np.isfinite(found.values).tolist() == [True, False]
    assert np.isnan(evolved.density(one.flow, one.start, np.array([2000.0]))[1].values).all()
    for start, keys, reason in [
        (1, {"weight": "z^0.5*exp(-z^2)"}, "has a pole on the line"),
        (2j, {"action": "z^2 + sqrt(1 + z^2)"}, "a cut"),
        (0, {"action": "-z^4"}, "does not fall off"),
    ]:
        one = study(start=start, **keys)
        with pytest.raises(Unsolved, match=reason):
            evolved.observable(one.flow, one.functions["z"], one.start, TIMES[-1:])


@pytest.mark.parametrize(
    ("keys", "start", "exact", "growing"),
    [
        ({"weight": "z^2*exp(-0.7*z^2)"}, 0.5j, [1.4, 0, -1.4, -2.8], 1),
        ({"action": "(1+i)*z^2/2 + i*z"}, 0, [0, -1 - 1j, -2 - 2j, -3 - 3j], 0),
        ({"action": "(1+2i)*z^2/2 + (3+i)*z"}, 0, [0, -1 - 2j, -2 - 4j, -3 - 6j], 0),  # the line's ends would grow
        ({"action": "(z - 50)^2/2"}, 0, [0, -1, -2, -3], 0),
        ({"action": "z^2/2 + 20i*z"}, 0, [0, -1, -2, -3], 0),
        ({"weight": "cos(z)^2", "angles": ["z"]}, 0.5j, [1, 0, 0, -3], 1),  # e^(ikz) / cos z has 1 − k²
    ],
)
def test_spectra(keys, start, exact, growing):
    found = modes(study(["exp(i*z)"], start, **keys).flow, complex(start), 4)
    assert (abs(found.values - exact) < found.errors).all()
    assert (len(found.growing), len(found.zero), len(found.undecided)) == (growing, exact.count(0), 0)


@pytest.mark.parametrize("action", ["(1+0.3i)*z^4 + (-1+4i)*z^2 + z^3", "(1+0.5i)*z^2 - 1.5*log(z - 1 - 2i)"])
def test_turning_the_line_keeps_the_spectrum(action, monkeypatch):
    flow = study(action=action).flow
    assert tilted(flow, 0j)
    turned = modes(flow, 0j, 4).values
    monkeypatch.setattr("argand.theory.evolution.spectrum.tilted", lambda *_: None)
    assert turned == pytest.approx(modes(flow, 0j, 4).values, abs=1e-7)


@pytest.mark.parametrize("action", ["(1+2i)*z^2 - log(z - 3 + i)", "(1+i)*cosh(z)", "(-1+i)*z^2", "i*z^4 + z^2", "z^3"])
def test_the_line_is_not_turned_over_a_pole_or_into_other_valleys(action):
    assert tilted(study(action=action).flow, 0j) is None


def test_poles_are_found_from_the_formula():
    flow = study(action="z^2 - 1.5*log(z^2 - 2*z + 2) + 0.1/(z - 3i) + sqrt(z + 5i)", start=0.1j).flow
    assert [(p.position, p.order, p.residue) for p in flow.poles] == [(1 + 1j, 1, 1.5), (1 - 1j, 1, 1.5), (3j, 2, 0)]
    circle = study(["exp(i*z)"], weight="1 + 2*cos(z - i)", angles=["z"]).flow
    assert sorted(p.position.real for p in circle.poles) == pytest.approx([-2 * np.pi / 3, 2 * np.pi / 3])


def test_the_earliest_arrival():
    def arrival(**keys):
        one = study(**keys)
        return one.arrival(one.flow.poles[0])

    exact = quad(lambda y: 1 / (2 / (y + 0.5) + 2 * y), -0.5, 0.5)[0]
    assert arrival(weight="(z + i/2)^2*exp(-z^2)", start=0.5j) == pytest.approx(exact, rel=1e-8)
    assert arrival(weight="(z - i)^2*exp(-4.8*z^2)") == math.inf
    assert arrival(weight="(z - i)^2*exp(-(4.8+i)*z^2)") == 0  # K_y grows with x


def test_the_probability_of_a_gaussian_has_its_moments():
    """dz = −σz dt + dw is linear, so its covariance solves a Lyapunov equation."""
    from scipy.linalg import expm, solve_continuous_lyapunov

    one, noise, drift = study(start=1, action="(1+i)*z^2/2"), 0.3, -np.array([[1, -1], [1, 1]])
    x = y = Axis(np.array([0, 64]), np.array([-5.0, 5.0]))
    points = np.stack(np.meshgrid(x.centres, y.centres, indexing="ij")).reshape(2, -1)
    stationary = solve_continuous_lyapunov(drift, -2 * np.diag([1 + noise, noise]))
    for is_limit, decay in (False, expm(drift)), (True, np.zeros((2, 2))):
        masses = probability.masses(one.flow, one.start, x, y, noise, 1, is_limit).ravel()
        mean = points @ masses
        assert mean == pytest.approx(decay[:, 0], abs=2e-3)
        covariance = points * masses @ points.T - np.outer(mean, mean)
        assert covariance == pytest.approx(stationary - decay @ stationary @ decay.T, abs=0.01)


def test_the_fluxes_are_the_integral_over_the_disc():
    """Of O L^T P − P L O, by finite differences, for a P and a drift that have nothing to do with each other."""
    one, noise, radius, h = study(["exp(z)"], action="(1+i)*z^2 + i*z"), 0.4, 0.1, 1e-4
    o, flow = one.functions["exp(z)"], one.flow

    def p(z):
        return np.exp(-((z.real - 0.3) ** 2) - 2 * (z.imag + 0.2) ** 2 + z.real * z.imag)

    def polar(radii):
        return radii[:, None] * np.exp(2j * np.pi * np.arange(32) / 32)

    def current(z, d, spread):
        return (flow(z) / d).real * p(z) - spread * (p(z + h * d) - p(z - h * d)) / (2 * h)

    nodes, weights = np.polynomial.legendre.leggauss(12)
    z = polar(r := radius * (nodes + 1) / 2)
    change = sum(
        (current(z - h * d, d, n) - current(z + h * d, d, n)) / (2 * h) for d, n in [(1, 1 + noise), (1j, noise)]
    )
    disc = (np.exp(z) * (change - p(z) * (1 + flow(z)))).mean(axis=1) @ (np.pi * radius * r * weights)

    z = polar((np.arange(2000) + 0.5) * radius / 1000).ravel()
    area = 2 * np.pi / 32 * abs(z) * radius / 1000
    fluxes, _ = rings.fluxes(z, z, p(z) * area, radius, flow.force, [(o, derivative(o))], noise)
    assert fluxes.sum() == pytest.approx(disc * (1 + rings.THICKNESS**2 / 3), rel=1e-3)  # the mean of δ² on the ring


def test_the_limit_of_zero_radius():
    radii, random = 0.01 / 2.0 ** np.arange(6), np.random.default_rng(0)
    for exact, power in (0, 1), (-2, 0.75), (1, 2):
        values = exact + (radii / 0.01) ** power
        fits = [limit(radii, values * (1 + 0.01 * random.normal(size=6)), 0.01 * abs(values)) for _ in range(40)]
        pulls = np.array([(fit.value - exact) / fit.error for fit in fits])
        assert np.isfinite(pulls).mean() > 0.9 and 0.2 < np.sqrt(np.nanmean(pulls**2)) < 1.2
    for diverging in np.log(radii), radii**-0.5:
        assert math.isnan(limit(radii, diverging, 0.01 * abs(diverging)).value)
