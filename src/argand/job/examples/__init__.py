"""The run files that ship with the package. The first line of each says what it is."""

from importlib.resources import files

from argand.errors import InputError, nearest
from argand.report.text import table

NAMES = (
    "heavy-dense",
    "onset",
    "staggered",
    "light-quarks",
    "yang-mills",
    "theta",
    "complex-beta",
    "chain",
    "quartic",
    "pole",
    "vector",
    "random-matrix",
    "ikkt",
    "bose-gas",
    "xy",
    "oscillator",
    "pure-pole",
    "growing-mode",
    "pole-flux",
    "late-boundary",
    "imaginary-noise",
    "cooling-vector",
    "cooling-chain",
)


def text(name: str) -> str:
    if (name := name.removesuffix(".toml")) not in NAMES:
        raise InputError(f"no example {name}: {nearest(name, NAMES)}")
    return (files(__name__) / f"{name}.toml").read_text(encoding="utf-8")


def listing() -> str:
    return "".join(f"{line}\n" for line in table([(name, text(name).splitlines()[0].lstrip("# ")) for name in NAMES]))
