"""Run files as people write them, and the messages for bad ones."""

import contextlib
import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from mutations import mutated

import argand
from argand import InputError
from argand.job import examples, runfile
from argand.job.settings import Settings
from argand.keys.readers import complex_number

GOOD = examples.text("heavy-dense")
any_example = st.sampled_from(examples.NAMES).map(examples.text)
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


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
        ("langevin.scheme=heun", "langevin.scheme = 'heun': not known: the choices are second-order, "),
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
        ("a = " + "1" * 10**4, "thousands of digits"),
        (GOOD.replace("beta", '"β"'), "did you mean beta?"),
    ],
    ids=range(11),
)
def test_bad_files(text, message):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("```toml", "Delete the lines with ```"),
        ("{\\rtf1\\ansi", "plain text"),
        ("m\0u\0", "UTF-8"),
        ("kind = “chain”", "straight quote"),
        ("mu = 1e−3  # “small”", "plain minus sign"),
        ("mu\xa0= 1", "no-break space"),
        ("\ufeffmu = 1", "U+FEFF"),
        ("mu: 1", "Write mu = …"),
        ("mu =  # later", "value is missing"),
        ("mu = 1;", "no semicolon"),
        ("parameters = { a = 1, b", "on one line"),
        ("topology = True", "lower case"),
        ("mu = 0,5", "decimal point"),
        ("lattice = 4x4", "square brackets"),
        ("lattice = (4, 4)", "square brackets"),
        ("beta = 6.", "as in 0.5, 6.0"),
        ("mu = [0.1, .2]", "as in 0.5, 6.0"),
        ("mu = 1d-3", "5e-3"),
        ("kind = chain", "need quotes"),
        ("parameters = { a = 1, b = 1+2i }", "need quotes"),
        ('start = "C:\\Users\\conf.ildg"', "write paths with /"),
        ("[model]", "    [model]"),
        ("n = 2e-3", "    n = 2e-3"),
    ],
)
def test_a_slip_is_named_with_its_line_and_its_remedy(line, advice):
    with pytest.raises(InputError, match="toml, line 3") as refusal:
        read(f"[model]\nn = 1\n{line}\n")
    assert advice in str(refusal.value).splitlines()[-1]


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


@in_one_folder
@given(any_example, st.sampled_from(["utf-8", "utf-8-sig"]), st.data())
def test_no_layout_changes_what_a_file_says(text, encoding, data):
    space, comment = st.text(" \t", max_size=2), st.sampled_from(["", '# “β”\xa0= −1 \u2028 "', "#\\"])
    end = st.tuples(space, comment, st.sampled_from(["\n", "\r\n", "\r", "\n\n"])).map("".join)
    tables, (before, around), ends = (
        tomllib.loads(text),
        data.draw(st.tuples(space, space)),
        data.draw(st.tuples(end, end)),
    )
    lines = tomli_w.dumps(dict(data.draw(st.permutations(list(tables.items()))))).splitlines()
    saved = "".join(before + line.replace(" = ", f"{around}={around}", 1) + ends[k % 2] for k, line in enumerate(lines))
    Path("run.toml").write_bytes(saved.rstrip().encode(encoding))
    assert runfile.load(Path("run.toml")) == tables


@settings(in_one_folder, max_examples=400)
@given(any_example.flatmap(lambda text: mutated(re.sub(r" *#.*", "", text).encode())))
def test_a_damaged_file_is_refused_by_its_place_or_loses_no_key(saved):
    Path("run.toml").write_bytes(saved)
    try:
        found = Settings.read(tables := runfile.load(Path("run.toml")))
    except InputError as error:
        assert re.search("run.toml, line|UTF-8|table|model|observables|langevin|cooling|evolve", str(error))
    else:
        kept = found.tables()
        assert all(set(keys) <= set(kept.get(name, ())) for name, keys in tables.items() if name != "evolve")
        assert read(found.text()).tables() == kept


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


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x,y", ["x", "y"]),
        ("[x, y]", ["x", "y"]),
        ("[z]", ["z"]),
        (".1,−2,0.3i", [0.1, -2, "0.3i"]),
        ("1e−3", 0.001),
        ("0,05", "0,05"),
        ("correlator(a,b)", "correlator(a,b)"),
        ("scan/mu=1,beta=6/checkpoint.h5", "scan/mu=1,beta=6/checkpoint.h5"),
    ],
)
def test_a_list_needs_neither_brackets_nor_quotes(text, value):
    assert runfile.value_of(text) == value


numbers = st.integers(-(2**63), 2**63) | st.floats(allow_nan=False)


@given(numbers | st.lists(numbers, min_size=2))
def test_an_assignment_keeps_every_digit(value):
    for text in str(value), str(value).strip("[]"):
        assert runfile.from_assignments([f"model.mu={text}"]) == {"model.mu": value}


@given(st.integers(-(2**62), 2**62), st.integers(-99, 99).filter(bool), st.integers(0, 9), st.sampled_from(["", "e-2"]))
def test_a_range_is_the_list_that_one_would_type(first, step, count, unit):
    values = [f"{first + k * step}{unit}" for k in range(count + 1)]
    ranged, listed = runfile.from_ranges(
        [f"a.a={values[0]}:{values[-1]}:{step}{unit}", f"b.b={','.join(values)}"]
    ).values()
    assert list(ranged) == list(listed)


@pytest.mark.parametrize("text", ["0:1", "1:0:1", "0:1:0", "0:1:inf", "0:inf:1", "nan:1:1"])
def test_a_range_that_leads_nowhere_is_refused(text):
    with pytest.raises(InputError, match="first:last:step"):
        runfile.from_ranges([f"model.mu={text}"])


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
