"""What every model must satisfy. A new kind needs only an entry in MODELS."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from lattices import drift_of, ensemble, measured, norm, random_algebra, random_links, trace, transformed
from scipy.linalg import expm

from argand import Chain, HeavyDense, Staggered, YangMills
from argand.models import KINDS, LinkModel

EXACT = {"sources": "exact", "tolerance": 1e-12}
MODELS = [
    YangMills(lattice=[4, 2, 2, 3], beta=5 + 1j),
    YangMills(lattice=[3, 5, 2], beta="2-i", colours=2),
    YangMills(lattice=[3, 1], beta="7+2i", colours=5),
    YangMills(lattice=[2, 3], beta=6.0),
    HeavyDense(lattice=[3, 5, 3, 3], beta=5.5, kappa=0.2, mu=0.6, flavours=2),
    HeavyDense(lattice=[2, 2, 1], beta=9, kappa=0.3, mu="1.2+0.3i", colours=4),
    HeavyDense(lattice=[2, 40], beta=3, kappa=0.1, mu=30),  # C = 1e493
    YangMills(lattice=[3, 2, 3, 4], beta=2, theta="30+9i", gauge_action="symanzik", colours=2),
    Staggered(lattice=[4, 2, 2, 4], beta=5, mass=0.9, mu=0.3, **EXACT),
    Staggered(
        lattice=[6, 4],
        beta=2,
        mass=[0.9, 1.2],
        mu=[0.2, "0.1+0.4i"],
        flavours=[2, 1],
        colours=2,
        stout_steps=2,
        **EXACT,
    ),
    Chain(links=1, beta=2, kappa=0.1, mu=1),
    Chain(links=5, beta="1+i", kappa=0.4, mu=-0.5, colours=6),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda m: f"{m.kind}-{m.colours}-{len(m.shape)}d")


def configuration(model, rng):
    return random_links(rng, model, noncompact=0 if model.is_real else 0.2 / model.shape[-1])


def test_every_kind_is_held_to_these_tests():
    assert {model.kind for model in MODELS} == {kind for kind, model in KINDS.items() if issubclass(model, LinkModel)}


@each_model
def test_drift_is_minus_the_gradient_of_the_action(model):
    rng = np.random.default_rng(1)
    links = configuration(model, rng)
    drift = drift_of(ensemble(model, links))
    np.testing.assert_allclose(trace(drift), 0, atol=1e-10)
    for _ in range(3):
        x, h = random_algebra(rng, links.shape[:-2], model.colours, 1, 1), 1e-6
        change = model.action((expm(h * x) @ links)[0]) - model.action((expm(-h * x) @ links)[0])
        assert change / (2 * h) == pytest.approx(trace(x @ drift).sum(), rel=1e-6, abs=1e-6)


@each_model
def test_gauge_transformations_change_no_observable_and_turn_the_drift(model):
    rng = np.random.default_rng(2)
    links = configuration(model, rng)
    g = expm(random_algebra(rng, links.shape[:-3], model.colours, 1, 0 if model.is_real else 0.5))
    before, after = ensemble(model, links), ensemble(model, transformed(links, g))
    turned = g[..., None, :, :] @ drift_of(before) @ np.linalg.inv(g)[..., None, :, :]
    np.testing.assert_allclose(drift_of(after), turned, atol=1e-8)
    assert np.exp(model.action(transformed(links, g)[0]) - model.action(links[0])) == pytest.approx(1)
    first, second = measured(before), measured(after)
    for name in model.observed:
        np.testing.assert_allclose(second[name], first[name], atol=1e-10)


@each_model
def test_observables_are_what_their_names_say(model):
    links = configuration(model, np.random.default_rng(3))
    u, n, d = links[0], model.colours, len(model.shape)
    p = reduce(np.matmul, [u[..., t, -1, :, :] for t in range(model.shape[-1])])
    expected = {"norm": norm(links)[0], "polyakov": trace(p).mean() / n}
    expected["polyakov_inverse"] = trace(np.linalg.inv(p)).mean() / n
    for k in 1, 2, 3:
        expected[f"trace{k}"], expected[f"inverse{k}"] = (trace(np.linalg.matrix_power(p, j)) for j in (k, -k))

    def slope(name, only=1, h=1e-5):
        changed = (np.add(getattr(model, name), by * only).tolist() for by in (h, -h))
        up, down = (replace(model, **{name: value}).action(u) for value in changed)
        return (down - up) / (2 * h) / np.prod(model.shape)

    if d > 1:
        expected["plaquette"] = -YangMills(lattice=model.shape, beta=2 / d / (d - 1)).action(u) / np.prod(model.shape)
    if d == 4:
        expected["Q"] = -1j * slope("theta", h=1) * np.prod(model.shape)
        expected["Q2"] = expected["Q"] ** 2
    if model.kind == "staggered":
        species = {"": 1} | {k + 1: one for k, one in enumerate(np.eye(len(model.species))) if len(one) > 1}
        for number, only in species.items():
            expected[f"condensate{number}"], expected[f"density{number}"] = slope("mass", only), slope("mu", only)
    if model.kind == "heavy-dense":  # the action leaves out det(C) where C > 1
        expected["density"] = slope("mu") + 2 * model.flavours * n * (2 * model.kappa * np.exp(model.mu.real) > 1)
    row = measured(ensemble(model, links))
    for name in "norm", *model.observed:
        assert row[name][0] == pytest.approx(expected[name], abs=1e-7), name


@pytest.mark.parametrize(
    "model",
    [
        *MODELS,
        HeavyDense(lattice=[2, 2], beta=6, kappa=0.2, mu="0.3i"),
        HeavyDense(lattice=[2, 2], beta=2, kappa=0.2, mu=0.3, colours=2),
        HeavyDense(lattice=[2, 2], beta=2, kappa=0.2, mu="0.3+0.3i", colours=2),
        YangMills(lattice=[2, 3, 3, 3], beta=2, theta="5i"),
        YangMills(lattice=[2, 3, 3, 3], beta=2, theta=5),
        *(
            Staggered(lattice=[2, 4], beta=2, mass=1, mu=mu, flavours=flavours, colours=colours)
            for mu in ("0.3i", 0.3, "0.3+0.3i", [0.3, -0.3], ["0.3+0.2i", "-0.3+0.2i"], ["0.3+0.2i", "0.3-0.2i"])
            for flavours in (2, [1, 3])
            for colours in (2, 3)
        ),
        Chain(links=2, beta=2, kappa=0.1, mu="0.4i"),
        Chain(links=2, beta=2, kappa=0.1, mu=1, colours=2),
        Chain(links=2, beta="2i", kappa=0.1, mu=0, colours=2),
    ],
)
def test_a_model_that_calls_itself_real_is(model):
    first, second = (model.action(u) for u in random_links(np.random.default_rng(4), model, 2, noncompact=0))
    phase = np.sin((first - second).imag)
    assert (
        model.is_real == (abs(phase) < 1e-10) if model.kind == "staggered" else not model.is_real or abs(phase) < 1e-10
    )


def test_stabilisation_adds_its_formula():
    model = YangMills(lattice=[4, 2, 2, 3], beta=5 + 1j)
    links = configuration(model, np.random.default_rng(5))
    b = np.einsum("...mij,...mkj->...ik", links, links.conj())
    b -= trace(b)[..., None, None] * np.eye(3) / 3
    expected = -7 * (2 * trace(b @ b))[..., None, None] ** 3 * b
    added = drift_of(ensemble(model, links, stabilisation=7.0)) - drift_of(ensemble(model, links))
    np.testing.assert_allclose(added, np.broadcast_to(expected[..., None, :, :], added.shape), atol=1e-12)
