"""The tables of a run file besides those of the model."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from argand.compute.noise import MOST_REPLICAS
from argand.dynamics.kernels import Given
from argand.dynamics.process import STARTS
from argand.dynamics.schemes import SCHEMES
from argand.formulas.tokens import text_of
from argand.job import norms
from argand.keys.readers import (
    choice,
    complex_number,
    is_list,
    listed,
    not_negative,
    positive,
    real,
    square,
    truth,
    whole,
)
from argand.keys.tables import Keys, Named, key
from argand.storage import configurations

_MOST_VALUES, _LARGEST_MATRIX = 2**16, 1024
RETRIES = "spread", "scheme", "limit", "averaged"  # what a run may change, and begin again


def _start(value: Any) -> str | tuple[complex, ...]:
    if not isinstance(value, str | os.PathLike):
        return listed(complex_number, _MOST_VALUES)(value)
    with suppress(ValueError):
        return (complex_number(value),)
    if not str(value).isprintable():
        raise ValueError('must be "cold", "apart", "favoured", "hot", a value, or the path of a configuration')
    return str(value) if value in STARTS else os.path.abspath(os.path.expanduser(value))


def _precision(value: Any) -> float:
    try:
        return real(0, strictly=True, infinite=True)(value)
    except ValueError:
        raise ValueError("must be a number over 0, or inf for none") from None


def _number_or_formula(value: Any) -> complex | str:
    return text_of(value) if isinstance(value, str) or hasattr(value, "free_symbols") else complex_number(value)


def _kernel(value: Any) -> Given:
    return (
        square(_number_or_formula, _LARGEST_MATRIX)(value)
        if is_list(value) or hasattr(value, "rows")
        else _number_or_formula(value)
    )


@dataclass(frozen=True)
class Langevin(Keys):
    table: ClassVar[str] = "langevin"
    time: float | None = key(positive, None)
    longest: float | None = key(not_negative, None)
    retry: tuple[str, ...] | None = key(listed(choice(*RETRIES), len(RETRIES)), None)
    precision: float | None = key(_precision, None)
    minutes: float | None = key(real(0, strictly=True, infinite=True), None)
    thermalise: float | None = key(not_negative, None)
    replicas: int | None = key(whole(1, MOST_REPLICAS), None)
    seed: int | None = key(whole(0, 2**63 - 1), None)
    step: float | None = key(real(1e-30), None)
    scheme: str | None = key(choice(*SCHEMES), None)
    adaptive: bool | None = key(truth, None)
    drift_threshold: float | None = key(positive, None)
    step_check: bool = key(truth, True)
    corrections: bool | None = key(truth, None)
    coupled: bool | None = key(truth, None)
    halvings: int | None = key(whole(0, 7), None)
    probes: bool | None = key(truth, None)
    measure_every: float | None = key(real(1e-12), None)
    averaged: int | None = key(whole(1, 10**9), None)
    imaginary_noise: float = key(not_negative, 0.0)
    kernel: Given | None = key(_kernel, None)
    decoupled_kernel: float | None = key(real(1, most=1e6), None)
    start: str | tuple[complex, ...] | None = key(_start, None)
    spread: float | None = key(not_negative, None)


@dataclass(frozen=True)
class Cooling(Keys):
    table: ClassVar[str] = "cooling"
    sweeps: int | None = key(whole(0, 10_000), None)
    norm: str | Named | None = key(norms.read, None)
    limit: float | None = key(real(0, strictly=True, infinite=True), None)
    stabilisation: float = key(not_negative, 0.0)


@dataclass(frozen=True)
class Output(Keys):
    table: ClassVar[str] = "output"
    checkpoint_seconds: float = key(not_negative, 60.0)
    save_every: float | None = key(positive, None)
    save_format: str = key(choice(*configurations.FORMATS), "h5")


def _rising(reader: Callable[[Any], float], most: int, least: int = 0) -> Callable[[Any], tuple[float, ...]]:
    def read(value: Any) -> tuple[float, ...]:
        if len(values := listed(reader, most)(value)) < least or any(a >= b for a, b in pairwise(values)):
            raise ValueError("must be a list of rising numbers, such as [0.2, 0.24, 0.5]")
        return values

    return read


def _point(value: Any) -> tuple[complex, ...]:
    return listed(complex_number, _MOST_VALUES)(0 if isinstance(value, str) and value == "cold" else value)


@dataclass(frozen=True)
class Evolve(Keys):
    """Only the laboratory's commands use it."""

    table: ClassVar[str] = "evolve"
    start: tuple[complex, ...] | None = key(_point, None)
    spread: float = key(not_negative, 0.0)
    times: tuple[float, ...] = key(_rising(not_negative, 1000, 1), tuple(k / 10 for k in range(1, 11)))
    trajectories: int | None = key(whole(100, 10**9), None)
    points: tuple[complex, ...] = key(listed(complex_number, 100), ())
    interpolate: tuple[float, ...] | None = key(_rising(positive, 16), None)
    taus: int = key(whole(1, 64), 12)
    density: tuple[float, ...] | None = key(_rising(real(0, strictly=True, infinite=True), 16), None)
    cells: int = key(whole(48, 576), 144)
    uncooled: bool = key(truth, True)
    radii: tuple[float, ...] = key(listed(positive, 16), (0.04, 0.02, 0.01))
    modes: int = key(whole(1, 100), 12)


OPTIONAL_TABLES: dict[str, type[Keys]] = {table.table: table for table in (Langevin, Cooling, Output)}
TABLES = ("model", "observables", *OPTIONAL_TABLES, Evolve.table)
