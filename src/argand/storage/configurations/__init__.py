"""Gauge configurations in files: ILDG, NERSC and our own HDF5."""

from pathlib import Path

from argand.errors import InputError
from argand.storage.configurations import hdf5, ildg, nersc
from argand.storage.configurations.common import Configuration, Stored

FORMATS = {"h5": hdf5, "ildg": ildg, "lime": ildg, "nersc": nersc}


def opened(path: Path, lattice: tuple[int, ...] | None = None, colours: int | None = None) -> Stored:
    """Reads the header. The lattice is needed where the header lacks it. What is given must agree with the file."""
    try:
        with path.open("rb") as file:
            start = file.read(64).lstrip()
    except OSError as error:
        raise InputError(f"cannot read the configuration {path}: {error.strerror}") from None
    module = next((module for module in FORMATS.values() if start.startswith(module.MAGIC)), None)
    if module is None:
        raise InputError(f"{path} is not a configuration: it starts like none of ILDG, NERSC and HDF5")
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
