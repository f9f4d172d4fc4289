"""Run files as people write them, and the messages for bad ones."""

import contextlib
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import argand
from argand import InputError
from argand.job import examples, runfile
from argand.job.settings import Settings
from argand.keys.readers import complex_number

GOOD = examples.text("heavy-dense")


def read(text=GOOD, *assignments):
    return Settings.read(runfile.with_keywords(runfile.parse(text, "run.toml"), runfile.from_assignments(assignments)))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.kapa=0.1", "unknown key model.kapa: did you mean kappa?"),
        ("model.Beta=6", "did you mean beta?"),
        ("model.kind=heavy_dense", "model.kind = 'heavy_dense' is not known: did you mean heavy-dense?"),
        ("model.links=3", "unknown key model.links"),
        ("model.time=3", "model.time: it belongs under [langevin]"),
        ("langevn.time=3", "unknown table [langevn]: did you mean langevin?"),
        ("langevin.scheme=heun", "langevin.scheme = 'heun': not known: the choices are second-order, euler"),
        ("model.beta=nan", "model.beta = nan: must be a finite number"),
        ("model.beta='1/0'", "this has no value: it divides by zero"),
        ("model.beta='__import__(\"os\")'", "is not a complex number"),
        ("model.beta='9^9^9^9'", "model.beta"),
        ("model.beta=true", "model.beta = True: must be a number"),
        ("model.beta=1e90", "langevin.time = 100 takes more than 1e+12 steps"),
        ("model.mu=inf", "model.mu = inf"),
        ("model.kappa=-1", "model.kappa = -1: must be at least 0"),
        ("model.colours=7", "model.colours = 7: must be a whole number from 2 to 6"),
        ("model.lattice=4", "model.lattice = 4: must be a list of 2 to 4 extents"),
        ("model.lattice=[4,4,4,4,4]", "model.lattice"),
        ("model.lattice=[4,0]", "model.lattice = [4, 0]: each extent must be a whole number from 1"),
        ("model.lattice=[4,4.5]", "each extent"),
        ("model.lattice=[128,128,128,128]", "GiB of memory"),
        ("model.lattice=[9999,9999,9999,9999]", "model.lattice"),
        ("langevin.replicas=1000000", "langevin.replicas = 1000000 needs"),
        ("langevin.replicas=0", "langevin.replicas"),
        ("langevin.time=0", "langevin.time = 0: must be more than 0"),
        ("langevin.time='200'", "langevin.time = '200': must be a real number such as 2.5 or 1e3, not text"),
        ("langevin.step=-0.01", "langevin.step"),
        ("langevin.measure_every=1e9", "langevin.measure_every"),
        ("langevin.adaptive=1", "langevin.adaptive = 1: must be true or false"),
        ("langevin.seed=-1", "langevin.seed"),
        ("langevin.imaginary_noise=-1", "langevin.imaginary_noise"),
        ("cooling.sweeps=1.5", "cooling.sweeps"),
        ("cooling.limit=nan", "cooling.limit"),
        ("output.checkpoint_seconds=-1", "output.checkpoint_seconds"),
        ("time=3", "write it as table.key=value"),
    ],
)
def test_bad_input_names_its_key_before_anything_is_written_or_compiled(monkeypatch, assignment, message):
    monkeypatch.setattr("argand.compute.cpu.Cpu.compile", pytest.fail)
    with pytest.raises(InputError) as refusal:
        argand.run(tomllib.loads(GOOD), **runfile.from_assignments([assignment]))
    assert message in str(refusal.value)
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[model]\nkind = "chain"\nbeta = 1+2i\n', "run.toml, line 3"),
        ('[model]\nkind = "chain"\nlattice = [4, 4', "run.toml, line 3"),
        ("[model]\nkind = “chain”", "line 2"),
        ("[model]\nmu = 1\nmu = 2", "line 3"),
        ("", "model.kind is missing"),
        ('[model]\nkind = "chain"\nlinks = 2', "model.beta is missing"),
        ("time = 3\n[model]", "time is set outside a table: keys go on the lines after a heading such as [langevin]"),
        (GOOD.replace("flavours = 1", "flavours = 1\nflavors = 2"), "given twice"),
        ("a = " + "[" * 10**5, "too deeply"),
    ],
    ids=range(9),
)
def test_bad_files(text, message):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.replace("\n", "\r").encode(),
        GOOD.replace(" = ", "\t=\t").replace("flavours", "flavors").rstrip().encode(),
        GOOD.replace("replicas = 8", "replicas = 8.0  # μ, β").replace("6.2", '"6.2"').encode(),
    ],
    ids=range(5),
)
def test_files_as_editors_save_them(saved):
    Path("run.toml").write_bytes(saved)
    assert Settings.read(runfile.load(Path("run.toml"))) == read()


def test_what_is_no_run_file_is_refused():
    Path("wide.toml").write_text(GOOD, "utf-16")
    for path, message in (
        ("wide.toml", "UTF-8"),
        ("missing.toml", "No such file"),
        (".", "directory"),
        ("/dev/zero", "long"),
    ):
        with pytest.raises(InputError, match=message):
            argand.run(path)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1+2i", 1 + 2j),
        (" 1 + 2 j", 1 + 2j),
        ("−i", -1j),
        ("1e-3I", 0.001j),
        ("1.5*exp(0.4i)", 1.5 * np.exp(0.4j)),
        ("exp(i*pi/2)^2", -1),
        ("sqrt(-4)", 2j),
    ],
)
def test_complex_numbers(text, value):
    assert complex_number(text) == pytest.approx(value)


def test_assignments_need_no_quotes_and_take_either_spelling():
    settings = read(
        GOOD, "model.beta=6+.5i", "model.lattice=6,4,2", "model.flavors=3", "langevin.start=hot", "langevin.step=.01"
    )
    assert settings.model == argand.HeavyDense(lattice=(6, 4, 2), beta=6 + 0.5j, kappa=0.12, mu=1.1, flavours=3)
    assert (settings.langevin.start, settings.langevin.step) == ("hot", 0.01)


def test_python_takes_numpy_values_and_names_a_misspelt_keyword():
    assert argand.YangMills(lattice=np.array([4, 4]), beta=np.float32(2), colours=np.int64(2)).lattice == (4, 4)
    with pytest.raises(InputError, match="did you mean sweeps"):
        argand.run(read().model, swepes=2)


@given(st.complex_numbers(max_magnitude=1e3), st.floats(1e-6, 1), st.sampled_from([math.inf, 0.02]))
def test_a_resolved_run_file_reads_back_exactly(beta, step, limit):
    tables = {"model": {"kind": "yang-mills", "lattice": [3, 4], "beta": beta}}
    settings = Settings.read(tables | {"langevin": {"step": step}, "cooling": {"limit": limit}}).resolved()
    assert read(settings.text()).resolved() == settings
    assert settings.langevin.measure_every / step == pytest.approx(
        round(settings.langevin.measure_every / step), rel=1e-12
    )


anything = st.recursive(st.booleans() | st.integers() | st.floats() | st.text() | st.dates(), st.lists, max_leaves=5)
KEYS = [(table, key) for table, keys in read().resolved().tables().items() for key in keys]


@given(st.sampled_from([*KEYS, ("cooling", "limit"), ("langevin", "thermalise")]), anything)
def test_any_value_is_read_back_or_refused(place, value):
    with contextlib.suppress(InputError):
        settings = Settings.read(runfile.changed(tomllib.loads(GOOD), {place[0]: {place[1]: value}})).resolved()
        assert Settings.read(tomllib.loads(settings.text())) == settings


@given(st.text("0123456789+-*/^()., eijxpsqrt\0_[]'"))
def test_any_text_is_a_finite_number_or_refused(text):
    with contextlib.suppress(ValueError):
        assert np.isfinite(complex_number(text))


def test_every_example_is_listed_and_reads():
    assert examples.NAMES[0] == "heavy-dense"
    assert set(examples.NAMES) == {path.stem for path in Path(examples.__file__).parent.glob("*.toml")}
    for name in examples.NAMES:
        assert read(examples.text(name)).resolved().process.step > 0
