"""Errors, on series whose truth is known, and against pyerrors."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from argand.analysis import estimates
from argand.analysis.checks import shortened
from argand.analysis.estimates import with_error
from argand.analysis.rows import Rows
from argand.analysis.sample import Sample
from argand.analysis.survey import Survey

with warnings.catch_warnings(action="ignore"):
    import pyerrors

ROW = [(name, float) for name in ("age", "norm", "largest_drift", "steps", "sweeps")] + [("x", complex)]


@dataclass
class Series:
    rows: np.ndarray
    block: int = 777

    @classmethod
    def of(cls, x, age=None):
        rows = np.zeros(x.shape, ROW)
        rows["x"], rows["age"] = x, np.arange(1, len(x) + 1)[:, None] if age is None else age
        return cls(rows)

    @property
    def shape(self):
        return self.rows.shape

    def blocks(self):
        return (
            Rows.joined(self.rows.dtype.names, self.rows[k : k + self.block])
            for k in range(0, len(self.rows), self.block)
        )


def correlated(rng, tau, length, replicas):
    """Stationary, of unit variance, and with τ_int = tau."""
    a = (2 * tau - 1) / (2 * tau + 1)
    start = a * rng.normal(size=(1, replicas))
    return lfilter([np.sqrt(1 - a * a)], [1, -a], rng.normal(size=(length, replicas)), axis=0, zi=start)[0]


def mean(x, interval=1.0):
    return estimates.means(Sample(Series.of(x)).binned(["x"]), interval)[0]


def observable(x):
    return pyerrors.Obs(list(x.T), [f"series|r{r}" for r in range(x.shape[1])])


@pytest.mark.parametrize(("tau", "length", "replicas"), [(0.6, 2000, 1), (4, 20000, 1), (12, 8000, 4), (40, 200000, 2)])
def test_errors_agree_with_pyerrors(tau, length, replicas):
    rng = np.random.default_rng(replicas)
    re, im = 3 + correlated(rng, tau, length, replicas), 0.1 * correlated(rng, 2, length, replicas)
    found = mean(re + 1j * im, interval=0.1)
    references = [observable(part) for part in (re, im)]
    for reference in references:
        reference.gamma_method()
    assert found.value == pytest.approx(complex(*(reference.value for reference in references)), abs=1e-12)
    assert found.error == pytest.approx([reference.dvalue for reference in references], rel=0.03)
    assert found.tau_int == pytest.approx(0.1 * max(r.e_tauint["series"] for r in references), rel=0.06)


def test_derived_errors_agree_with_pyerrors():
    x = 1 + correlated(np.random.default_rng(0), 5, 10000, 3)
    binned = Sample(Series.of(x)).binned([lambda m: m["x"] ** 2, lambda m: m["x"] ** 4])
    found = estimates.derived(lambda m2, m4: 1 - m4 / (3 * m2**2), binned)
    reference = 1 - observable(x**4) / (3 * observable(x**2) ** 2)
    reference.gamma_method()
    assert found.value == pytest.approx(reference.value)
    assert found.error == pytest.approx((reference.dvalue, 0), rel=0.01)


def test_derived_errors_mix_real_and_imaginary_parts():
    rng = np.random.default_rng(1)
    z = 2j + correlated(rng, 3, 5000, 2) + 0.1j * correlated(rng, 3, 5000, 2)
    plain, binned = mean(z), Sample(Series.of(z)).binned(["x"])
    assert estimates.derived(lambda z: 1j * z, binned).error == pytest.approx(plain.error[::-1])
    assert estimates.derived(abs, binned).error == pytest.approx((plain.error[1], 0), rel=0.1)


@pytest.mark.parametrize(("tau", "length", "replicas"), [(5, 2000, 1), (10, 300, 8), (30, 20, 200)])
def test_errors_cover_the_truth(tau, length, replicas):
    rng = np.random.default_rng(tau)
    found = [mean(correlated(rng, tau, length, replicas)) for _ in range(600)]
    pulls = np.array([estimate.value.real / estimate.error[0] for estimate in found])
    assert pulls.std() == pytest.approx(1, abs=0.12)
    assert sum(not estimate.replicas_agree for estimate in found) < 10


@pytest.mark.parametrize(("tau", "length", "replicas"), [(1, 10, 1), (100, 300, 1), (500, 100, 4)])
def test_a_short_history_gives_no_error(tau, length, replicas):
    rng = np.random.default_rng(tau)
    assert sum(mean(correlated(rng, tau, length, replicas)).error is not None for _ in range(100)) < 5


def test_replicas_in_different_places_get_no_tight_error():
    x = correlated(np.random.default_rng(2), 2, 20000, 8) + 0.1 * np.array([1, -1] * 4)
    found = mean(x)
    assert found.error[0] == pytest.approx(0.1 / np.sqrt(7), rel=0.2)
    assert not found.replicas_agree


def test_a_large_offset_costs_no_precision():
    x = correlated(np.random.default_rng(3), 2, 2000, 2)
    assert mean(1e9 + x).error == pytest.approx(mean(x).error, rel=1e-5)
    assert mean(1e9 + x).tau_int == pytest.approx(mean(x).tau_int, rel=1e-5)
    assert mean(np.full((100, 2), 0.1)).error == (0, 0)


def survey(series, cut=None, limit=np.inf):
    return Survey.of(series, ["x"], cut, 1000, limit)


@pytest.mark.parametrize(("replicas", "height"), [(1, 50), (16, 5), (256, 1j)])
def test_thermalisation_leaves_no_bias(replicas, height):
    rng, transient = np.random.default_rng(replicas), height * np.exp(-np.arange(3000) / 20)[:, None]
    for _ in range(10):
        found = survey(
            Series.of(transient + correlated(rng, 20, 3000, replicas) + 1j * correlated(rng, 20, 3000, replicas))
        )
        assert not found.unsettled
        assert found.sample.cut < 700
        assert abs(transient[found.sample.cut :].mean()) < 0.2 * np.sqrt(40 / found.kept)


def test_the_cut_does_not_depend_on_how_long_the_run_may_be():
    series = Series.of(5 * np.exp(-np.arange(500) / 5)[:, None] + correlated(np.random.default_rng(5), 2, 500, 8))
    assert Survey.of(series, ["x"], None, 10**9, np.inf).sample.cut == survey(series).sample.cut < 100


def test_a_history_that_still_drifts_is_not_thermalised():
    x = np.linspace(1, 0, 1500)[:, None] + 0.05 * correlated(np.random.default_rng(4), 2, 1500, 4)
    assert survey(Series.of(x)).unsettled == ["x"]


def test_each_life_is_cut_and_a_lower_limit_ends_it_early():
    series = Series.of(np.arange(12.0)[:, None], np.array([[1, 2, 3, 4, 0, 1, 2, 3, 4, 5, 6, 7]]).T)
    series.rows["norm"][8], series.block = 1, 3
    for limit, expected in (np.inf, [1, 2, 3, 6, 7, 8, 9, 10, 11]), (0.5, [1, 2, 3, 6, 7]):
        kept = [x for block in Sample(series, 1, limit).blocks() for x in block.rows["x"][block.kept]]
        assert kept == expected
    assert (survey(series, cut=1).retirements, survey(series, cut=1, limit=0.5).retirements) == (1, 2)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.45711, 0.00031, "0.4571(3)"),
        (0.45711, 0.00013, "0.45711(13)"),
        (0.45711, 0.00097, "0.4571(10)"),
        (-0.000004, 0.0003, "0.0000(3)"),
        (12345.6, 7.2, "12346(7)"),
        (12345.6, 72, "1.235(7)e4"),
        (3.21e-9, 4e-11, "3.21(4)e-9"),
        (0.5, None, "0.5(?)"),
        (0.0, 0.0, "0"),
    ],
)
def test_errors_are_written_in_the_last_digits(value, error, text):
    assert with_error(value, error) == text


@given(st.floats(-1e12, 1e12), st.floats(1e-12, 1e12))
def test_written_errors_read_back(value, error):
    digits, _, rest = with_error(value, error).partition("(")
    last, _, exponent = rest.partition(")")
    scale = float(f"1{exponent}")
    assert int(last) * 10.0 ** -len(digits.partition(".")[2]) * scale == pytest.approx(error, rel=0.17)
    assert float(digits) * scale == pytest.approx(value, abs=error / 5, rel=1e-14)


@pytest.mark.parametrize(("share", "shift", "moved"), [(0, 0, []), (0.01, 0, []), (0.01, 2j, ["x"]), (0.5, 0, ["x"])])
def test_a_few_shortened_steps_count_if_they_move_the_mean(share, shift, moved):
    random = np.random.default_rng(1)
    short = random.random((1000, 10)) < share
    series = Series.of(random.normal(size=(1000, 10, 2)) @ [1, 1j] + shift * short)
    series.rows["steps"] = 5 + short
    [mean] = estimates.means(Sample(series).binned(["x"]), 1)
    assert shortened.moved(Sample(series), {"x": mean}, 5, np.inf, 0) == moved


@pytest.mark.parametrize(("shift", "harmless", "moved"), [(0, 600, []), (0, 300, ["x"]), (1, 600, ["x"])])
def test_tamed_drifts_count_if_they_are_many_or_move_the_mean(shift, harmless, moved):
    random = np.random.default_rng(1)
    large = random.random((1000, 10)) < 0.05
    series = Series.of(random.normal(size=(1000, 10)) + shift * large)
    series.rows["largest_drift"] = 1 + 10 * large
    [mean] = estimates.means(Sample(series).binned(["x"]), 1)
    assert shortened.moved(Sample(series), {"x": mean}, 5, 10, harmless) == moved
