"""The reweighting of a run file: its settings, its directory and its result."""

from __future__ import annotations

import json
import math
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.progress import Progress

from argand.analysis.estimates import Estimate
from argand.dynamics.defaults import LATTICE_TIME
from argand.errors import InputError
from argand.job.resources import Hardware
from argand.job.settings import Settings
from argand.job.stopping import stoppable
from argand.models import MatrixModel, Model
from argand.report import text
from argand.report.streams import log_console
from argand.reweighting import Reweighted, weights
from argand.reweighting.effort import Effort, sampled, usual_chains
from argand.reweighting.record import bins_for
from argand.storage import directory
from argand.version import __version__

RUN_FILE, RESULT = "reweight.toml", "reweight.json"  # no run.toml, so that nothing takes it for a Langevin run
_MEASURING = 0.6  # the least share of the minutes
_COPIES = 16  # of the configurations, as complex numbers, that are held at once


@dataclass(frozen=True, repr=False)
class Reweighting(Reweighted):
    model: Model
    seed: int
    seconds: float
    finished: bool
    directory: Path | None

    def as_dict(self) -> dict[str, Any]:
        """What --json prints."""
        return {
            "verdict": self.verdict,
            "checks": [check.as_dict() for check in self.checks],
            "checks_of_extras": [check.as_dict() for check in self.checks_of_extras],
            "observables": {name: _written(found) for name, found in self.observables.items()},
            "sign": _written(self.sign),
            **{name: getattr(self, name) for name in ("effective_samples", "finished", "replicas", "cycles")},
            **{name: getattr(self, name) for name in ("warm_up", "seconds", "seed")},
            "model": self.model.tables()["model"],
            "directory": self.directory and str(self.directory),
            "version": __version__,
        }

    def __repr__(self) -> str:
        written = self.as_dict()
        rows = [
            (name, *(part if part[0] == "-" else f" {part}" for part in found.parts()), found.verdict or "")
            for name, found in self.observables.items()
        ]
        return "\n".join(
            [
                text.heading(written["model"]),
                "",
                *text.table([("observable", " real", " imaginary", "verdict"), *rows]),
                "",
                f"average sign {self.sign}, {self.effective_samples:.3g} effective samples",
                f"replicas {self.replicas}, {self.cycles} cycles each after {self.warm_up} to warm up, "
                f"seed {self.seed}, {self.seconds:.1f} s" + ", stopped early" * (not self.finished),
                "",
                *text.verdict(written),
                *(["", f"stored in {self.directory}"] if self.directory else []),
            ]
        )


def _written(found: Estimate) -> dict[str, Any]:
    value = None if found.value is None else [found.value.real, found.value.imag]
    return {"value": value, "error": found.error and list(found.error), "verdict": found.verdict}


def refuse_as_run(path: Path) -> None:
    if (path / RUN_FILE).exists():
        raise InputError(
            f"{path} holds a reweighting, not a Langevin run. Its result is {RESULT}, and "
            f"argand reweight {path / RUN_FILE} repeats it"
        )


def _effort(settings: Settings, chains: int, seed: int) -> Effort:
    model, given = settings.model, settings.langevin
    usual = model.scales.time if isinstance(model, MatrixModel) else LATTICE_TIME
    scale = min(given.time / usual, 1e12) if given.time else 1.0
    return Effort(chains, seed, max(scale, 1.0) if settings.goal else scale, settings.goal)


def _refuse_too_large(model: Model, chains: int, memory: int) -> None:
    numbers = _COPIES * math.prod(model.shape) * math.prod(model.site_shape)
    if (needed := 16 * chains * (numbers + bins_for(chains) * (len(model.observed) + 32))) > memory:
        raise InputError(
            f"reweighting would take {needed / 2**30:.3g} GiB, and {memory / 2**30:.3g} are free: "
            f"lower model.{model.size_key} or langevin.replicas"
        )


def reweighted(tables: Mapping[str, Any], path: Path | None, hardware: Hardware, progress: bool) -> Reweighting:
    settings = Settings.read(tables)
    model, given = settings.model, settings.langevin
    weight = weights.of(model, hardware.threads_for(1))
    model.check_runnable(cooled=False)
    chains, seed = given.replicas or usual_chains(weight), secrets.randbits(48) if given.seed is None else given.seed
    _refuse_too_large(model, chains, hardware.memory)
    with ExitStack() as stack:
        stop, console = stack.enter_context(stoppable()), log_console()
        stop.minutes, finished = given.minutes, True
        if path:
            stop.signals.hold(stack.enter_context(directory.claimed(path, model.kind)))
            resolved = settings.having(replicas=chains, seed=seed)
            directory.write_text(path / RUN_FILE, f"# Resolved by argand {__version__}\n{resolved.text()}")
        bar = Progress(console=console, transient=True, redirect_stdout=False)
        task = bar.add_task("reweighting", total=None)
        if progress and console.is_terminal:
            stack.enter_context(bar)

        def going(done: int, expected: int, warming: bool) -> bool:
            """The warm-up leaves some of the minutes for measuring."""
            nonlocal finished
            bar.update(task, completed=done, total=expected)
            due = stop.due(_MEASURING * 60 * min(given.minutes or 0, 1e12) * warming)
            finished &= not due
            return not due

        stop.signals.hold()
        found = sampled(weight, _effort(settings, chains, seed), going)
        seconds = time.monotonic() - stop.began
        result = Reweighting(**vars(found), model=model, seed=seed, seconds=seconds, finished=finished, directory=path)
        if path:
            directory.write_text(path / RESULT, json.dumps(result.as_dict(), allow_nan=False, indent=2) + "\n")
        return result
