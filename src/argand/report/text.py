"""A result as plain text."""

import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from argand.analysis.estimates import Estimate
from argand.models import KINDS

WIDTH = 100
_TO_BEGIN = 0.4  # seconds of a run that are not steps
_ONLY_WITH = {"stout_rho": "stout_steps"}


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def duration(seconds: float) -> str:
    units = ("years", 365.25 * 86400), ("days", 86400), ("hours", 3600), ("minutes", 60), ("s", 1)
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    return f"{float(f'{max(seconds / size, 1):.2g}'):g} {name}"


def amount(size: float) -> str:
    """Of bytes."""
    name, unit = next((pair for pair in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)) if size >= pair[1]), ("kB", 1e3))
    return f"{float(f'{size / unit:.2g}'):g} {name}"


def _short(value: Any) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= WIDTH else text[: WIDTH - 2] + " …"


def model_keys(model: Mapping[str, Any]) -> list[str]:
    """But for the terms that are off unless they are asked for, and have not been."""
    optional = {key.name for key in fields(KINDS[model["kind"]]) if not key.default}
    off = {name for name, value in model.items() if name in optional and not value}
    hidden = {"kind", "parameters", *off, *(key for key, switch in _ONLY_WITH.items() if switch in off)}
    keys = {name: value for name, value in model.items() if name not in hidden}
    return [f"{name} = {_short(value)}" for name, value in [*keys.items(), *model.get("parameters", {}).items()]]


def heading(model: Mapping[str, Any]) -> str:
    keys = textwrap.fill(", ".join(model_keys(model)), WIDTH, subsequent_indent="    ", max_lines=4, placeholder=" …")
    return f"{model['kind']}: {keys}"


def _against_strength(run: Mapping[str, Any], found: Mapping[float, Mapping[str, Estimate]]) -> list[str]:
    rows = [
        ("stabilisation", *(f"{strength:g}" for strength in found)),
        *((name, *(str(one[name]) for one in found.values())) for name in run["observables"]),
        ("norm", *(f"{one['norm'] or 0:.2g}" for one in run["strengths"])),
    ]
    return [*table(rows), ""] if found else []


def summary(
    run: Mapping[str, Any], observables: Mapping[str, Estimate], by_strength: Mapping[float, Mapping[str, Estimate]]
) -> str:
    """`run` is the result's JSON document."""
    rows = [
        (
            name,
            *(part if part[0] == "-" else f" {part}" for part in e.parts()),
            f"{e.tau_int:.2g}" if e.tau_int else "-",
            e.verdict or "-",
        )
        for name, e in observables.items()
    ]
    diagnostics = {name: "none" if value is None else f"{value:.3g}" for name, value in run["diagnostics"].items()}
    return "\n".join(
        [
            heading(run["model"]),
            "",
            *table([("observable", " real", " imaginary", "tau_int", "verdict"), *rows]),
            "",
            *_against_strength(run, by_strength),
            f"replicas {run['replicas']}, time {run['time']:.4g} each after {run['thermalisation']:.4g} to thermalise, "
            f"step {' and '.join(f'{step:g}' for step in run['levels'])}, seed {run['seed']}, {run['seconds']:.1f} s",
            "norm {norm} (limit {limit}), largest drift {largest_drift}, ".format(**diagnostics)
            + f"retirements {run['retirements']}",
            "",
            *(line for remedy in run["remedies"] for line in textwrap.wrap(remedy, WIDTH, subsequent_indent="    ")),
            *[""] * bool(run["remedies"]),
            *verdict(run),
            "",
            f"stored in {run['directory']}",
            *([next_step(run)] if run["next"] else []),
            *([] if run["finished"] or run["verdict"] == "failed" else [unfinished(run["directory"])]),
        ]
    )


def verdict(run: Mapping[str, Any]) -> list[str]:
    aside = ["", "left out of that verdict, since no other result depends on it:", *_checks(run["checks_of_extras"])]
    return [f"verdict: {run['verdict']}", *_checks(run["checks"]), *aside * bool(run["checks_of_extras"])]


def as_typed(value: Any) -> str:
    return (
        str(value).lower() if isinstance(value, bool) else f"{value:.12g}" if isinstance(value, float) else str(value)
    )


def next_step(run: Mapping[str, Any]) -> str:
    step, stepping = run["next"], max(run["seconds"] - _TO_BEGIN, run["seconds"] / 20)
    words = ("run", str(Path(run["directory"], step["run_file"]))) if step["run_file"] else ("resume", run["directory"])
    sets = (word for key, value in step["set"].items() for word in ("--set", f"{key}={as_typed(value)}"))
    return f"next, for about {duration(step['work'] * stepping)}:  {shlex.join(['argand', *words, *sets])}"


def unfinished(directory: str) -> str:
    return f"not finished: unless it is still running, go on with  argand resume {shlex.quote(directory)}"


def _checks(checks: Sequence[Mapping[str, str]]) -> Iterator[str]:
    if passed := [check["name"] for check in checks if check["outcome"] == "passed"]:
        yield from _wrapped(f"passed: {', '.join(passed)}")
    for outcome in "failed", "inconclusive":
        for check in checks:
            if check["outcome"] == outcome:
                sentence = f"{outcome}: {check['name']}. {check['detail']} {check['advice']}"
                yield from _wrapped(sentence)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
