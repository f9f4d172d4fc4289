"""Cooling on a user's own norm, for links, vectors, fields and matrices."""

import numpy as np
import pytest

import argand
from argand.dynamics.own_norm import OwnNorm

VECTOR = argand.Vector(n=4, sigma="1+1i", kappa=1)
MODELS = [
    argand.YangMills(lattice=[2, 3], colours=2, beta="1+0.5i"),
    argand.Chain(links=3, beta=1, kappa=1, mu=0.5),
    VECTOR,
    argand.RandomMatrix(n=2, mass=0.3, mu=0.4),
    argand.Ikkt(n=3, dimensions=3, masses=1),
]
SHORT = {"replicas": 3, "time": 0.4, "thermalise": 0, "step_check": False, "seed": 1, "progress": False, "step": 0.01}


def quartic(z):
    return np.sum(abs(z) ** 4)


def with_gradient(z):
    return quartic(z), 4 * abs(z) ** 2 * z


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.kind)
def test_it_falls_along_the_symmetry_with_or_without_its_gradient(model):
    random = np.random.default_rng(0)
    values = model.transformed(model.example(random), random)
    (one, before, gain), (other, *_) = (OwnNorm(model, norm).cooled(values) for norm in (quartic, with_gradient))
    start, end = model.configuration(values), model.configuration(one)
    assert one == pytest.approx(other, abs=1e-4)
    assert (before, before - gain) == pytest.approx((quartic(start), quartic(end))) and gain > 1e-4 * before
    if model is VECTOR:
        assert end @ end == pytest.approx(start @ start)
    elif isinstance(model, argand.Ikkt):
        assert np.einsum("mij,njk,lki", *[end] * 3) == pytest.approx(np.einsum("mij,njk,lki", *[start] * 3))
    else:
        assert np.exp(model.action(end) - model.action(start)) == pytest.approx(1)


def test_a_field_is_cooled_by_its_name():
    model = argand.Field(lattice=[2, 2], complex=["phi"], action="phibar*phi", generators=[[[0, 1], [-1, 0]]])
    values = model.transformed(model.example(random := np.random.default_rng(0)), random)
    after, before, gain = OwnNorm(model, lambda fields: quartic(fields["phi"])).cooled(values)
    assert gain > 0 and quartic(model.configuration(after)["phi"]) == pytest.approx(before - gain)


def test_a_run_uses_it_and_resumes_only_with_it():
    def imaginary(z):
        return z.imag @ z.imag, 2j * z.imag

    own, built_in = (argand.run(VECTOR, **SHORT, sweeps=30, norm=norm) for norm in (imaginary, "unitarity"))
    assert own.histories["z2"] == pytest.approx(built_in.histories["z2"], rel=1e-3)
    assert argand.run(VECTOR, **SHORT, sweeps=0).histories["z2"] != pytest.approx(own.histories["z2"], rel=1e-2)

    half, whole = (argand.run(VECTOR, **SHORT | {"time": time}, norm=quartic) for time in (0.2, 0.4))
    with pytest.raises(argand.InputError, match="needs quartic from Python"):
        argand.resume(half.directory, time=0.4)
    with pytest.raises(argand.InputError, match=r"cooling\.norm was"):
        argand.resume(half.directory, time=0.4, norm=imaginary)
    resumed = argand.resume(half.directory, time=0.4, norm=quartic, progress=False)
    assert np.array_equal(resumed.histories["z2"], whole.histories["z2"])


@pytest.mark.parametrize(
    ("model", "norm", "message"),
    [
        (VECTOR, lambda z: z @ z, "must return a real number"),
        (VECTOR, lambda z: (*with_gradient(z), 1), "must return a real number"),
        (VECTOR, lambda z: [quartic(z), z[:2]], "must have the shape"),
        (VECTOR, lambda z: (quartic(z), z), "gradient gives a change"),
        (VECTOR, {"hermiticity": 1}, "only for matrix models"),
        (argand.Vector(n=100, sigma=1, kappa=1), quartic, r"return \(norm, gradient\)"),
        (argand.Formula(variables=["z"], action="z^2"), quartic, "no symmetry"),
    ],
)
def test_what_cannot_be_cooled_on_is_refused(model, norm, message):
    with pytest.raises(argand.InputError, match=message):
        argand.run(model, norm=norm)
