"""Gauge configurations in files: ILDG, SciDAC, NERSC and our own HDF5."""

from pathlib import Path

from argand.errors import InputError
from argand.storage.configurations import hdf5, ildg, nersc
from argand.storage.configurations.common import Configuration, Stored, unsupported

FORMATS = {"h5": hdf5, "ildg": ildg, "lime": ildg, "nersc": nersc}
_OTHERS = {  # by their first bytes
    "a configuration in MILC's own format": tuple(
        magic.to_bytes(4, order) for magic in (20103, 20104, 53546, 59354) for order in ("big", "little")
    ),
    "a field in Fermilab's format": (b"qbd4", b"4dbq"),
    "compressed data": (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"),
    "a pointer of Git LFS": (b"version https://git-lfs",),
}


def opened(path: Path, lattice: tuple[int, ...] | None = None, colours: int | None = None) -> Stored:
    """Reads the header. The lattice is needed where the header lacks it. What is given must agree with the file."""
    try:
        with path.open("rb") as file:
            start = file.read(64).lstrip()
    except OSError as error:
        raise InputError(f"cannot read the configuration {path}: {error.strerror}") from None
    module = next((module for module in FORMATS.values() if start.startswith(module.MAGIC)), None)
    if module is None:
        for content in (content for content, magic in _OTHERS.items() if start.startswith(magic)):
            raise unsupported(path, content)
        raise InputError(f"{path} is in none of the formats that argand reads: ILDG, SciDAC, NERSC and its own HDF5")
    stored: Stored = module.read(path, lattice)
    if lattice and lattice != stored.lattice:
        raise InputError(f"{path} has the lattice {list(stored.lattice)}, not {list(lattice)}")
    if colours and colours != stored.colours:
        raise InputError(f"{path} has {stored.colours} colours, not {colours}")
    return stored


def check_writable(suffix: str, lattice: tuple[int, ...]) -> None:
    if suffix not in FORMATS:
        raise InputError(f"no format has the suffix .{suffix}: use {', '.join(f'.{name}' for name in FORMATS)}")
    if suffix != "h5" and len(lattice) != 4:
        raise InputError(f"{suffix} holds only four dimensions, and the lattice is {list(lattice)}: use h5")


def write(path: Path, configuration: Configuration) -> None:
    """In the format of the suffix, always with whole matrices in double precision."""
    FORMATS[path.suffix[1:].lower()].write(path, configuration)
