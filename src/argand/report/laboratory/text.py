"""The laboratory's findings as plain text."""

import math
import textwrap
from collections.abc import Iterator

import numpy as np

from argand.analysis.estimates import Estimate, with_error
from argand.report.laboratory.keys import FLUXES, Data
from argand.report.text import WIDTH, heading, table

_MOST_OBSERVABLES = 12


def summary(found: Data, directory: str) -> str:
    body = {"evolve": _evolve, "spectrum": _spectrum, "pole": _pole}[found["command"]](found)
    notes = [textwrap.fill(note, WIDTH, subsequent_indent="    ") for note in found["notes"]]
    if found.get("step_sizes"):
        steps = " and ".join(f"{step:g}" for step in found["step_sizes"])
        notes += [f"trajectories {found['trajectories']}, step {steps}, seed {found['seed']}, {found['seconds']:.1f} s"]
    return "\n".join([heading(found["model"]), "", *body, *notes, f"stored in {directory}, with plots"])


def _measured(value: complex, error: complex) -> str:
    if not np.isfinite([value, error]).all():
        return "-"
    return str(Estimate(value, (error.real, error.imag))) if isinstance(value, complex) else with_error(value, error)


def _solved(value: complex, error: float = 0) -> str:
    """To eight decimals or digits, or as many as hold."""
    if not np.isfinite(value):
        return "-"
    decimals = -math.ceil(math.log10(max(error, 1e-8 * min(1, abs(value)), 1e-16 if error else 1e-12)))
    real, imaginary = (round(part, decimals) for part in (value.real, value.imag))
    return f"{real:z.12g} {'-' if imaginary < 0 else '+'} {abs(imaginary):.12g}i" if imaginary else f"{real:z.12g}"


def _parting(apart: Data, first: str, second: str) -> Iterator[str]:
    if apart["parts_at"] < math.inf:
        since = f"between t = {apart['agrees_until']:g} and" if apart["agrees_until"] >= 0 else "by t ="
        yield f"{first} parts from {second} {since} {apart['parts_at']:g}"
    elif apart["agrees_until"] >= 0:
        yield f"{first} agrees with {second} up to t = {apart['agrees_until']:g}"


def _evolve(found: Data) -> Iterator[str]:
    shown = list(found["observables"].items())[:_MOST_OBSERVABLES]
    shown += list(found["diagnostics"].items()) * ("uncooled" in found["diagnostics"]["norm"])
    for name, curve in shown:
        columns = [
            ("t", *(f"{t:g}" for t in found["times"])),
            (name, *map(_measured, curve["process"], curve["error"])),
        ]
        verdicts: list[str] = []
        if "parts_at" in curve:
            columns += [("evolved", *map(_solved, curve["evolved"], curve["evolved_error"]))]
            columns += [
                (f"at {_solved(p['z'])}", *map(_solved, p["evolved"], p["evolved_error"])) for p in curve["points"]
            ]
            verdicts += _parting(curve, name, "its evolved observable")
        if other := curve.get("uncooled"):
            columns += [("without cooling", *map(_measured, other["process"], other["error"]))]
            verdicts += _parting(other, f"{name} with cooling", f"{name} without")
        yield from (*table(list(zip(*columns, strict=True))), *verdicts, "")
    if len(found["observables"]) > _MOST_OBSERVABLES:
        yield "The other observables are in result.json."
    for one in found.get("interpolation", ()):
        for name, f in one["observables"].items():
            where = np.flatnonzero(f["boundary_term"])
            if len(where):
                span = f"{one['tau'][where[0]]:.3g} and {one['tau'][where[-1] + 1]:.3g}"
                yield f"F(t = {one['t']:g}, τ) of {name}: a boundary term between τ = {span}"
            elif np.isfinite(f["slope"]).all():
                yield f"F(t = {one['t']:g}, τ) of {name}: no boundary term stands out of the errors"
    for p in found.get("densities", ()):
        yield (
            f"P at t = {p['t']:g} agrees with the histogram: distance "
            f"{p['distance']:.3f}, with {p['noise']:.3f} from chance and an error of {p['error']:.3f}"
        )


def _spectrum(found: Data) -> Iterator[str]:
    yield f"eigenvalues of L_c on the line Im z = {found['height']:zg}"
    errors = found["error"].real
    yield from table([(_solved(value, e), f"± {e:.0e}") for value, e in zip(found["eigenvalues"], errors, strict=True)])
    yield ""


def _pole(found: Data) -> Iterator[str]:
    for pole in found["poles"]:
        earliest = f"not reached before t = {pole['earliest']:.5g}" if pole["earliest"] < math.inf else "never reached"
        earliest = earliest if pole["earliest"] else "within reach at any time"
        position, residue = _solved(pole["position"]), _solved(pole["residue"])
        yield f"pole at {position}, order {pole['order']}, residue {residue}: {earliest}"
    rows = [("t", "radius", *FLUXES, "hits", *(f"sum for {name}" for name in found["observables"]))]
    for k, t in enumerate(found["times"]):
        for r, radius in [*enumerate(found["radii"]), (None, 0)]:
            at, tables = (k if r is None else (k, r)), [found, *found["observables"].values()]
            first, *others = (one["limit"] if r is None else one for one in tables)
            rows += [
                (
                    f"{t:g}" * (r == 0),
                    f"{radius:g}" if radius else "→ 0",
                    *(_measured(first[value][at], first[error][at]) for value, error in FLUXES.values()),
                    "" if r is None else str(found["hits"][at]),
                    *(_measured(one["total_flux"][at], one["total_error"][at]) for one in others),
                )
            ]
    yield from ("", *table(rows), "")
