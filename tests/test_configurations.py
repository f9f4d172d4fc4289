"""Configurations in files. Those of other codes are read where a folder of them lies beside the checkout."""

import os
import re
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lattices import random_links, trace
from mutations import mutated

import argand
from argand import HeavyDense, InputError, YangMills
from argand.errors import DamagedFile
from argand.storage import configurations
from argand.storage.configurations.common import Configuration

OTHERS = Path(__file__).parents[2] / "shared" / "configs"
MODEL = YangMills(lattice=[2, 3, 4, 5], beta=6 + 0.1j)
SUFFIXES = ["ildg", "nersc", "h5"]


def plaquette(links):
    return -YangMills(lattice=links.shape[:4], beta=1, colours=links.shape[-1]).action(links) / (
        6 * links[..., 0, 0, 0].size
    )


def as_in_files(links):
    return links.transpose(3, 2, 1, 0, 4, 5, 6)


def nersc(path, links, number="IEEE64BIG", rows=3, line_end="\n", **changes):
    """Written here from the format's description, not by argand."""
    order, n = ">" if "BIG" in number else "<", links.shape[-1]
    raw = as_in_files(links)[..., :rows, :].astype(f"{order}c{int(number[4:6]) // 4}").tobytes()
    header = {
        "DATATYPE": f"4D_SU{n}_GAUGE" + f"_{n}x{n}" * (rows == n),
        **{f"DIMENSION_{k + 1}": extent for k, extent in enumerate(links.shape[:4])},
        "CHECKSUM": f"{sum(struct.unpack(f'{order}{len(raw) // 4}I', raw)) % 2**32:x}",
        "PLAQUETTE": f"{plaquette(links).real:.10f}",
        "LINK_TRACE": f"{trace(links).mean().real / n:.10f}",
        "FLOATING_POINT": number,
    }
    lines = ["BEGIN_HEADER", *(f"{k}  = {v}" for k, v in (header | changes).items() if v is not None), "END_HEADER", ""]
    Path(path).write_bytes(line_end.join(lines).encode() + raw)
    return path


def records(path):
    raw, found = Path(path).read_bytes(), {}
    while raw:
        magic, version, _, length, kind = struct.unpack(">IHHQ128s", raw[:144])
        assert (magic, version) == (0x456789AB, 1)
        found[kind.rstrip(b"\0").decode()], raw = raw[144 : 144 + length], raw[144 + (length + 7) // 8 * 8 :]
    return found


def lime(path, found):
    packed = (
        struct.pack(">IHHQ128s", 0x456789AB, 1, 0, len(v), k.encode()) + v + bytes(-len(v) % 8)
        for k, v in (found.items() if isinstance(found, dict) else found)
    )
    Path(path).write_bytes(b"".join(packed))
    return path


def tags(**elements):
    return "".join(f"<{name}>{text}</{name}>" for name, text in elements.items()).encode() + b"\0"


def scidac(links, **changes):
    """The records of a field in single precision, without those of ILDG."""
    kind = {"datatype": "QDP_F3_ColorMatrix", "precision": "F", "colors": links.shape[-1]} | changes
    return {
        "scidac-private-file-xml": tags(dims="{} {} {} {} ".format(*links.shape)),
        "scidac-private-record-xml": tags(**kind),
        "scidac-binary-data": as_in_files(links).astype(">c8").tobytes(),
    }


def ildg(links, **changes):
    form = {"field": f"su{links.shape[-1]}gauge", "precision": 64}
    form |= dict(zip(("lx", "ly", "lz", "lt"), links.shape, strict=False)) | changes
    return {"ildg-format": tags(**form), "ildg-binary-data": as_in_files(links).astype(">c16").tobytes()}


def links_in(path, lattice=None, replica=0):
    stored = configurations.opened(Path(path), lattice)
    links = np.empty((np.prod(stored.lattice), 4, stored.colours, stored.colours), complex)
    for sites, matrices in stored.slabs(replica):
        links[sites] = matrices
    return links.reshape(*stored.lattice, *links.shape[1:])


@pytest.fixture(scope="module")
def complexified():
    return random_links(np.random.default_rng(1), MODEL)[0]


@pytest.fixture(scope="module")
def unitary():
    return random_links(np.random.default_rng(2), MODEL, noncompact=0)[0]


@pytest.mark.skipif(not OTHERS.is_dir(), reason="other codes' files are not here")
@pytest.mark.parametrize(
    ("name", "lattice", "expected"),
    [
        ("milc_l4444.ildg", None, 0.5948501589),
        ("chroma_weak_field.lime", None, 0.994804132267),
        ("julia_su2.ildg", [4] * 4, 0.476138110632),
        ("julia_su3.ildg", [4] * 4, 0.568215750149),
        ("julia_su4.ildg", [4] * 4, 0.340241044963),
        ("milc_l4444.scidac", None, 0.5948501589),
        ("milc_l4448.foreign", None, 0.5690557243),
        ("toolbox_l8t4.nersc", None, 0.5038664469),
        ("glu_two_row.nersc", None, 0.5985455591),
    ],
)
def test_other_codes_files(name, lattice, expected):
    assert argand.convert(OTHERS / name, "ours.ildg", lattice=lattice).observables["plaquette"] == pytest.approx(
        expected, abs=1e-9
    )
    if "chroma" in name:
        assert b"<suma>a2c41090</suma><sumb>11193c39</sumb>" in records("ours.ildg")["scidac-checksum"]


@pytest.mark.parametrize("number", ["IEEE64BIG", "IEEE64LITTLE", "IEEE32BIG", "IEEE32"])
@pytest.mark.parametrize(("rows", "line_end"), [(2, "\n"), (3, "\r\n")])
def test_nersc_in_all_its_forms(unitary, number, rows, line_end):
    found = argand.measure(nersc("given", unitary, number, rows, line_end))
    assert (found.lattice, found.colours) == ((2, 3, 4, 5), 3)
    assert found.observables["plaquette"] == pytest.approx(plaquette(unitary), abs=1e-7 if "32" in number else 1e-13)


@pytest.mark.parametrize("colours", range(2, 7))
def test_the_last_row_may_be_left_out(colours):
    model = YangMills(lattice=[2, 1, 2, 3], beta=1, colours=colours)
    links = random_links(np.random.default_rng(5), model, noncompact=0)[0]
    short = ildg(links[..., :-1, :], rows=colours - 1)
    whole = nersc("whole", links, rows=colours, DATATYPE=f"4D_SU{colours}_GAUGE")
    for path in nersc("short", links, rows=colours - 1), lime("short.ildg", short), whole:
        np.testing.assert_allclose(links_in(path), links, atol=1e-13)


@pytest.mark.parametrize("number", ["IEEE32BIG", "IEEE32LITTLE", "IEEE64BIG", "IEEE64LITTLE"])
@pytest.mark.parametrize("rows", [2, 3])
def test_a_byte_order_that_is_not_stated_is_found(unitary, number, rows):
    for links in unitary, np.broadcast_to(np.eye(3), unitary.shape):
        for checksum in {}, {"CHECKSUM": None}:
            nersc("given", links, number, rows, FLOATING_POINT=number[:6], **checksum)
            np.testing.assert_allclose(links_in("given"), links, atol=1e-6)


def test_a_nersc_header_has_what_grid_glu_and_milc_need(unitary):
    text = written("ours.nersc", unitary).read_bytes().partition(b"END_HEADER\n")[0].decode()
    header = dict(line.split(" = ") for line in text.removeprefix("BEGIN_HEADER\n").splitlines())
    assert int(header["SEQUENCE_NUMBER"]) > 0
    assert (header["DATATYPE"], header["FLOATING_POINT"]) == ("4D_SU3_GAUGE_3x3", "IEEE64BIG")
    assert {"CHECKSUM", "PLAQUETTE", "LINK_TRACE"} < set(header)


def test_extents_come_from_whichever_record_has_them(unitary):
    data = {"ildg-binary-data": ildg(unitary)["ildg-binary-data"]}
    ill_formed = b'<ildgFormat xmlns="unclosed>' + tags(precision=64, lx=" 2 ", ly=3, lz=4, lt=5)
    for found in (
        scidac(unitary),
        {"scidac-private-file-xml": tags(dims="2 \n3 \n4 \n5")} | data,
        {"grid-format": tags(dimension="".join(f"\n<elem>{n}</elem>" for n in (2, 3, 4, 5)))} | data,
        {"foreign": b"This is not XML", "ildg-format": ill_formed} | data,
    ):
        np.testing.assert_allclose(links_in(lime("given", found)), unitary, atol=1e-6)
        with pytest.raises(InputError, match=re.escape("has the lattice [2, 3, 4, 5], not [5, 4, 3, 2]")):
            links_in("given", (5, 4, 3, 2))
    with pytest.raises(InputError, match="damaged: its records give the lattices"):
        links_in(lime("given", {"scidac-private-file-xml": tags(dims="5 4 3 2")} | ildg(unitary)))


def test_each_gauge_field_of_a_file_is_a_replica(unitary, complexified):
    fermion = scidac(unitary[..., :1, :], datatype="QDP_F3_DiracFermion") | {"scidac-checksum": tags(suma=1, sumb=2)}
    lime("given", [*fermion.items(), *ildg(unitary).items(), *records(written("ours.ildg", complexified)).items()])
    assert configurations.opened(Path("given")).replicas == 2
    for replica, links in enumerate([unitary, complexified]):
        np.testing.assert_array_equal(links_in("given", replica=replica), links)


@pytest.mark.parametrize("lattice", [(4, 4, 4, 4), (2, 3, 4, 6), (6, 6, 6, 8)])
def test_the_links_refute_wrong_extents(lattice):
    """A field with the plaquette 0.5 or so, in a random gauge."""
    random, shape = np.random.default_rng(6), (*lattice, 5, 2, 2)
    noise = random.normal(size=shape) + 1j * random.normal(size=shape)
    q, r = np.linalg.qr(np.eye(2) + noise * np.reshape([0.3, 0.3, 0.3, 0.3, 100], (5, 1, 1)))
    q = q * np.sign(np.diagonal(r, axis1=-2, axis2=-1))[..., None, :]
    *near_one, gauge = np.moveaxis(q / np.sqrt(np.linalg.det(q))[..., None, None], 4, 0)
    links = np.stack([gauge @ u @ np.roll(gauge, -1, mu).conj().mT for mu, u in enumerate(near_one)], axis=4)
    lime("bare", {"ildg-binary-data": as_in_files(links).astype(">c16").tobytes()})
    np.testing.assert_array_equal(links_in("bare", lattice), links)
    x, y, z, t = lattice
    for wrong in {(t, x, y, z), (x, y, t, z), (x, y, 2 * z, t // 2), (x // 2, 2 * y, z, t)} - {lattice}:
        with pytest.raises(InputError, match=f"with --lattice {x},{y},{z},{t}$"):
            links_in("bare", wrong)
    with pytest.raises(InputError, match="do not fit"):  # as many bytes as these would have in single precision
        links_in("bare", (x, y, z, 2 * t))


def test_a_sound_file_of_another_kind_is_refused_by_its_kind(unitary):
    def refused(path, kind):
        with pytest.raises(InputError, match=re.escape(kind)) as refusal:
            argand.measure(path)
        assert not isinstance(refusal.value, DamagedFile)
        assert not re.search("damaged|cut short", str(refusal.value))

    for found, kind in [
        (ildg(unitary, field="sp4gauge"), "sp4gauge"),
        (ildg(unitary, field="su12gauge"), "12 colours"),
        (ildg(unitary, precision=128), "precision '128'"),
        (ildg(unitary * np.exp(0.1j)), "U(N)"),
        (scidac(np.tile(unitary, (2, 2)), colors=3, datatype="QDP_F3_DiracPropagator"), "DiracPropagator"),
        (scidac(unitary) | {"scidac-private-file-xml": tags(dims="2 3 4 4 1")}, "5 dimensions"),
        ({"scidac-sitelist": bytes(8)} | scidac(unitary), "partfile"),
        ({"etmc-propagator-format": b"", "scidac-binary-data": bytes(9216)}, "etmc-propagator-format"),
        ({"scidac-file-xml": b""}, "holds no links"),
    ]:
        refused(lime("given", found), kind)
    for changes in {"DATATYPE": "4D_SU3_GAUGE_SMALL"}, {"DATATYPE": "SITMO"}, {"FLOATING_POINT": "TIDSP32"}:
        refused(nersc("given", unitary, **changes), *changes.values())
    for start, kind in (struct.pack("<i", 20103), "MILC"), (b"\x1f\x8b", "compressed"), (b"abc", "none of the formats"):
        Path("given").write_bytes(start + bytes(100))
        refused("given", kind)
    refused(Path(__file__).with_name("stored") / "format-1/history/000000.h5", "holds no configuration")


def test_a_complexified_configuration_goes_through_every_format_unchanged(complexified, monkeypatch):
    monkeypatch.setattr("argand.storage.slabs._SLAB_BYTES", 7 * 576)
    path = nersc("given", complexified)
    for suffix in SUFFIXES:
        found = argand.convert(path, path := f"ours.{suffix}")
        assert (links_in(path) == complexified).all()
        assert found.observables["plaquette"] == pytest.approx(plaquette(complexified), abs=1e-13)
    raw, sums = as_in_files(complexified).astype(">c16").tobytes(), [0, 0]
    for site in range(120):
        crc = zlib.crc32(raw[576 * site : 576 * (site + 1)])
        sums = [s ^ (crc << site % p | crc >> (32 - site % p)) % 2**32 for s, p in zip(sums, (29, 31), strict=True)]
    assert records("ours.ildg")["ildg-binary-data"] == raw == Path("ours.nersc").read_bytes()[-len(raw) :]
    assert "<suma>{:x}</suma><sumb>{:x}</sumb>".format(*sums).encode() in records("ours.ildg")["scidac-checksum"]


def test_ildg_needs_neither_checksum_nor_xml(command):
    links = random_links(np.random.default_rng(3), YangMills(lattice=[2, 3, 4, 5], beta=1, colours=2), noncompact=0)[0]
    lime("bare", {"ildg-binary-data": as_in_files(links).astype(">c8").tobytes()})
    found = command.json("measure", "bare", "--lattice", "2,3,4,5", "--colours", 2)
    assert (found["lattice"], found["colours"]) == ([2, 3, 4, 5], 2)
    assert found["observables"]["plaquette"]["value"] == pytest.approx([plaquette(links).real, 0], abs=1e-7)
    assert "--lattice" in command("measure", "bare", status=2).stderr
    for wrong, message in (
        ({"lattice": [4] * 4}, "do not fit"),
        ({"lattice": [2, 3, 4, 5], "colours": 3}, "2 colours, not 3"),
    ):
        with pytest.raises(InputError, match=message):
            argand.measure("bare", **wrong)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"CHECKSUM": "1"}, "checksum"),
        ({"PLAQUETTE": "0.5"}, "its plaquette is"),
        ({"PLAQUETTE": "nan"}, "its plaquette is"),
        ({"LINK_TRACE": "0.9"}, "link trace"),
        ({"DIMENSION_1": 3, "DIMENSION_2": 2}, "its plaquette is"),
        ({"DIMENSION_4": 10**6}, "cut short"),
        ({"DIMENSION_4": 10**30}, "promises the lattice"),
        ({"DIMENSION_4": 4}, "more than its header says"),
        ({"DIMENSION_4": None}, "no DIMENSION_4"),
        ({"DATATYPE": "4D_U1_GAUGE"}, "DATATYPE"),
        ({"FLOATING_POINT": "IEEE64LITTLE", "CHECKSUM": None, "LINK_TRACE": None}, "determinant"),
    ],
)
def test_a_header_that_does_not_hold_is_refused(unitary, changes, message):
    nersc("given", unitary, **changes)
    for action in (
        argand.measure,
        lambda path: argand.convert(path, "out.h5"),
        lambda path: argand.run(MODEL, start=path),
    ):
        with pytest.raises(InputError, match=f"{message}|has the lattice"):
            action("given")
    assert os.listdir() == ["given"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(0, 2500) | st.integers(-400, -1) | st.integers(0, 69000), bit=st.integers(0, 8))
def test_damage_is_refused_or_harmless(complexified, suffix, place, bit):
    if not (sound := Path(f"sound.{suffix}")).exists():
        argand.convert(nersc("given", complexified), sound)
    raw = bytearray(sound.read_bytes())
    if bit == 8:
        del raw[place:]
    else:
        raw[place] ^= 1 << bit
    Path("damaged").write_bytes(raw)
    try:
        found = argand.measure("damaged")
    except InputError as error:
        assert "damaged" in str(error)
    else:
        assert found.observables["plaquette"] == pytest.approx(plaquette(complexified), abs=1e-13)


def written(path, links):
    lattice = links.shape[:4]
    configurations.write(Path(path), Configuration(links.reshape(1, -1, *links.shape[4:]), 0, lattice, 0.5))
    return Path(path)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(SUFFIXES), st.tuples(*[st.integers(1, 3)] * 4), st.integers(2, 6))
def test_any_lattice_reads_back_bit_for_bit(suffix, lattice, colours):
    links = np.random.default_rng(4).normal(size=(*lattice, 4, colours, colours, 2)).view(complex)[..., 0]
    np.testing.assert_array_equal(links_in(written(f"any.{suffix}", links)), links, strict=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_an_edited_file_is_refused_by_name_or_has_the_same_links(complexified, suffix, data):
    links = complexified[:1, :1, :1, :2]
    if not (sound := Path(f"sound.{suffix}")).exists():
        written(sound, links)
    Path("edited").write_bytes(data.draw(mutated(sound.read_bytes())))
    try:
        found = links_in("edited")
    except InputError as error:
        assert str(error).startswith("edited ")
    else:
        np.testing.assert_array_equal(found, links, strict=True)


@pytest.mark.parametrize(
    ("links", "lattice", "message"),
    [
        (np.ones((1, 4, 2, 2, 2), complex), [-2, -2], "attribute lattice"),
        (np.ones((1, 4, 2, 2, 2), complex), "2x2", "attribute lattice"),
        (np.ones((0, 4, 2, 2, 2), complex), [2, 2], "do not fit"),
        (np.ones((1, 4, 2, 2, 2), [("re", float), ("im", float)]), [2, 2], "not complex numbers"),
    ],
)
def test_hdf5_that_another_program_wrote_wrongly_is_refused(links, lattice, message):
    with h5py.File("given", "w") as file:
        file.attrs["format_version"] = 1
        file.create_dataset("level0/links", data=links).attrs["lattice"] = lattice
    with pytest.raises(InputError, match=message):
        argand.measure("given")


def test_convert_overwrites_nothing_and_knows_its_formats(unitary):
    nersc("given.nersc", unitary)
    for out, message in ("given.nersc", "exists"), ("out.txt", "no format"), ("missing/out.h5", "cannot write"):
        with pytest.raises(InputError, match=message):
            argand.convert("given.nersc", out)
    with pytest.raises(InputError, match="only four dimensions"):
        argand.run(YangMills(lattice=[4, 4], beta=2), save_every=1, save_format="ildg")


def test_a_run_starts_from_a_file_beside_its_run_file(complexified):
    Path("folder").mkdir()
    nersc("folder/given", complexified)
    Path("folder/run.toml").write_text(
        '[model]\nkind="yang-mills"\nlattice=[2,3,4,5]\nbeta="6+0.1i"\n[langevin]\nstart="given"'
    )
    keys = {"step": 1e-12, "measure_every": 1e-12, "thermalise": 0, "limit": 10, "sweeps": 0}
    argand.run("folder/run.toml", out="run", time=1e-12, **keys)
    with h5py.File("run/checkpoint.previous.h5") as file:
        assert (file["level0/links"][:] == complexified.reshape(-1, 4, 3, 3)).all()
    os.remove("folder/given")
    np.testing.assert_allclose(
        argand.resume("run", time=2e-12).histories["plaquette"], plaquette(complexified), atol=1e-5
    )


def test_a_start_that_does_not_fit_is_refused(complexified):
    nersc("given", complexified)
    for changes, message in [
        ({"beta": 6}, "complexified"),
        ({"lattice": [5, 4, 3, 2]}, re.escape("has the lattice [2, 3, 4, 5], not [5, 4, 3, 2]")),
        ({"start": "warm"}, 'langevin.start must be "cold", "apart", "hot", a value or a configuration'),
    ]:
        with pytest.raises(InputError, match=message):
            argand.run(MODEL, **{"start": "given"} | changes)


def test_replacements_are_thermalised_even_if_the_start_needs_none():
    model = YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(0.4i)")
    first = argand.run(model, seed=1, time=5)
    result = argand.run(model, seed=2, start=first.directory / "checkpoint.h5", thermalise=0, limit=0.1, time=100)
    age, first_life = result.histories["age"], np.logical_and.accumulate(result.histories["age"] > 0, axis=1)
    assert len(set(result.histories["plaquette"][:, 0].round(6))) == 32
    assert result.kept[first_life].all()
    assert result.histories["plaquette"][(age == 1) & ~first_life].real.mean() > 0.7
    assert age[result.kept & ~first_life].min() * 0.05 > 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_run_saves_configurations(suffix):
    model = HeavyDense(lattice=[2, 3, 4, 5], beta=6, kappa=0.12, mu=1)
    keys = {"replicas": 2, "measure_every": 0.04, "thermalise": 0, "save_every": 0.1, "save_format": suffix}
    argand.run(model, out="run", time=0.12, **keys)
    histories = argand.resume("run", time=0.4).histories
    expected = {f"replica{r}-t{t}.{suffix}": (r, round(t / 0.04) - 1) for r in (0, 1) for t in (0.12, 0.2, 0.32, 0.4)}
    assert set(os.listdir("run/configurations")) == set(expected)
    for name, place in expected.items():
        for observable, value in argand.measure(f"run/configurations/{name}").observables.items():
            assert value == pytest.approx(histories[observable][place], abs=1e-13)
    assert argand.measure("run/checkpoint.h5", replica=1).observables["plaquette"] == pytest.approx(
        histories["plaquette"][1, -1]
    )
