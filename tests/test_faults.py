"""One case of each kind of fault that validation/faults.py looks for at random."""

import errno
import io
import itertools
import os
import shutil
import time
from functools import partial
from pathlib import Path

import h5py
import numba
import numpy as np
import pytest

import argand
from argand import Chain, Formula, InputError
from argand.compute import compiler, seals
from argand.job import levels, turns
from argand.storage import checkpoint, files, history, spectra

CHAIN = Chain(links=1, beta=2, kappa=0.1, mu=1)
QUARTIC = Formula(variables="z", action="sigma/2*z^2 + z^4/4", parameters={"sigma": 1 + 1j}, observables={"z2": "z^2"})
TINY = {"out": "run", "seed": 1, "time": 2, "replicas": 2, "threads": 1, "progress": False}
STORED = Path(__file__).with_name("stored")


def flip(path, found):
    """One bit of these bytes, wherever they are in the file."""
    data = Path(path).read_bytes()
    assert found in data
    Path(path).write_bytes(data.replace(found, bytes([found[0] ^ 1]) + found[1:]))


def flip_counters(path):
    with files.reading(Path(path)) as level:
        counters = level["replicas/counter"][:].tobytes()
    flip(path, counters)


def test_a_kill_between_the_renames_of_the_last_checkpoint_is_mended():
    expected = argand.run(CHAIN, **TINY)
    Path("run/checkpoint.h5").replace("run/checkpoint.previous.h5")
    assert argand.resume("run").observables == expected.observables
    assert checkpoint.verified(Path("run/checkpoint.h5")) == len(expected.times)


def test_the_damaged_checkpoint_of_a_finished_level_is_made_again_at_its_full_length(monkeypatch):
    keys = {"precision": 0.02, "time": 20, "replicas": 8, "step": 0.2, "scheme": "euler", "coupled": False}
    expected = argand.run(QUARTIC, **TINY | keys)
    finer = levels.folder_of(Path("run"), len(expected.levels))
    finer.mkdir()  # which lessens the share of the time that the others need
    with_finer = argand.resume("run", precision=1)
    flip_counters("run/checkpoint.h5")
    monkeypatch.setattr(turns, "_has_had_its_turn", lambda ahead, before, until, rows: rows > before)
    assert checkpoint.verified(Path("run/checkpoint.h5")) is None
    with pytest.warns(UserWarning, match="checkpoint.previous.h5"):
        assert argand.resume("run", precision=1).observables == with_finer.observables
    assert checkpoint.verified(Path("run/checkpoint.h5")) == len(expected.times)


@pytest.mark.parametrize(
    ("refused", "begin"),
    [
        ("run/level1", partial(argand.run, CHAIN)),
        ("run/weaker1/run.toml", partial(argand.run, CHAIN, stabilisation=1, time=20, replicas=8)),
        ("run/mu=1.0/run.toml", partial(argand.scan, CHAIN, {"mu": [0.5, 1.0]})),
        ("run/table.csv", partial(argand.scan, CHAIN, {"mu": [0.5]})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_disk_that_fills_between_levels_or_points_gives_what_was_measured(monkeypatch, refused, begin):
    def unless_full(function, *arguments):
        if refused in map(str, arguments):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return function(*arguments)

    for name in "replace", "mkdir":
        monkeypatch.setattr(os, name, partial(unless_full, getattr(os, name)))
    monkeypatch.setattr(argand.Scan, "_names", [])  # no plots
    result = begin(**TINY | begin.keywords)
    assert (result.stopped_by.name, result.finished) == ("storage", False)
    assert "No space left" in result.stopped_by.detail
    assert getattr(result, "points", [result])[0]["trace1"].value is not None


def test_a_disk_that_fills_at_any_write_of_a_file_says_so(monkeypatch):
    """Those that HDF5 makes as it closes the file among them."""

    class Filling(io.FileIO):
        def write(self, data):
            if next(writes) >= 0:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return super().write(data)

    monkeypatch.setattr(Path, "open", lambda path, _: Filling(path, "w+"))
    for room in itertools.count():
        writes = itertools.count(-room)
        try:
            spectra.save(Path("dirac.h5"), "", 5, {"cooled": np.ones(8), "uncooled": np.ones(8)})
            break
        except OSError as error:
            assert (error.errno, os.listdir()) == (errno.ENOSPC, [])
    assert room > 3


def test_a_spectrum_with_a_flipped_bit_is_not_read():
    spectra.save(Path("dirac.h5"), "", 5, {"cooled": (values := np.exp(np.arange(8.0)))})
    assert (spectra.load(Path("dirac.h5"), 5)["cooled"] == values).all()
    flip("dirac.h5", values.tobytes())
    assert spectra.load(Path("dirac.h5"), 5) == {}


def test_a_damaged_header_in_a_checkpoint_is_damage_like_any_other():
    expected = argand.run(CHAIN, **TINY, step_check=False)
    with files.reading(path := Path("run/checkpoint.h5")) as level:
        header = h5py.h5o.get_info(level["replicas/counter"].id).addr
    flip(path, path.read_bytes()[header + 8 :])
    with pytest.warns(UserWarning, match="checkpoint.previous.h5"):
        assert argand.resume("run").observables == expected.observables


def test_points_of_an_edited_scan_do_not_share_a_table(monkeypatch):
    monkeypatch.setattr(argand.Scan, "_names", [])
    argand.scan(CHAIN, {"mu": [0.5]}, **TINY)
    flip("run/scan.toml", b"2.0\nkappa")
    with pytest.raises(InputError, match=r"model\.beta = 2\.0, and scan\.toml now gives 3\.0"):
        argand.resume("run")
    assert argand.report("run").points[0]["trace1"].value is None


def test_damaged_findings_of_criteria_are_refused():
    shutil.copytree(STORED / "format-1", "run")
    check = '{"name": "mine", "outcome": "faimed", "detail": "", "advice": ""}'
    Path("run/criteria.json").write_text(f'{{"rows": 1000, "checks": [{check}]}}')
    with pytest.raises(InputError, match=r"criteria\.json is damaged"):
        argand.report("run")


def test_a_report_survives_a_resume_that_takes_back_rows(monkeypatch):
    monkeypatch.setattr(history, "_SEGMENT_BYTES", 2**12)
    whole, history_of = argand.run(CHAIN, **TINY, step_check=False), levels.history_of
    assert whole.levels[0].history.full_segments > 1

    def opened_just_before(*arguments):
        monkeypatch.setattr(levels, "history_of", history_of)
        (found := history_of(*arguments)).first(3).saved(whole.settings.text())
        return found

    monkeypatch.setattr(levels, "history_of", opened_just_before)
    assert len(argand.report("run").times) == 3


def test_rows_that_were_taken_back_are_missed():
    result = argand.run(CHAIN, **TINY, step_check=False)
    result.levels[0].history.first(3).saved(result.settings.text())
    with pytest.raises(InputError, match="has 3 of its"):
        result.released().histories["trace1"]


def constant():
    return 1.2345678


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))
    return partial(compiler.cached, partial(numba.cfunc, numba.float64()), constant)


def test_cached_code_with_a_flipped_bit_is_compiled_again(load):
    assert [load("").cache_hits for _ in range(2)] == [0, 1]
    [code] = Path("cache").rglob("*.nbc")
    flip(code, np.float64(constant()).tobytes())
    assert load("").ctypes() == constant()
    assert load("").cache_hits == 1


def test_only_kernels_that_nothing_has_used_for_a_month_leave_the_cache(load):
    load("used"), load("unused")
    for path in Path("cache").rglob("*.nb?"):
        os.utime(path, (time.time() - 31 * 86400,) * 2)
    seals._remove_unused.cache_clear()
    assert [load(name).cache_hits for name in ("used", "new", "used", "unused")] == [1, 0, 1, 0]
