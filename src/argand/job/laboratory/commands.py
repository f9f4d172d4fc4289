"""What the three commands share: refusing before anything is written, and the directory."""

import time
import warnings
from pathlib import Path
from typing import Any

from argand.errors import InputError
from argand.job.laboratory import evolve, pole, spectrum
from argand.job.laboratory.findings import Findings
from argand.job.laboratory.study import Study
from argand.job.runfile import Tables
from argand.storage import directory
from argand.theory.evolution.flow import Unsolved

_COMMANDS: dict[str, Any] = {"evolve": evolve, "spectrum": spectrum, "pole": pole}
_RUN_FILE = "laboratory.toml"  # not run.toml, which would make it a run that can be resumed


def carry_out(command: str, tables: Tables, out: Path | None, threads: int) -> Findings:
    began, study = time.monotonic(), Study.read(tables, threads)
    for name in study.settings.unused_parameters():
        warnings.warn(f"model.parameters.{name} is never used", stacklevel=1)
    try:
        prepared = _COMMANDS[command].prepare(study)
    except Unsolved as reason:
        raise InputError(f"{command}: {reason}") from None
    with directory.claimed(out, command) as path:
        directory.write_text(path / _RUN_FILE, study.text())
        about: dict[str, Any] = {"command": command, "model": study.model.tables()["model"], "start": study.asked.start}
        if command != "spectrum":
            about |= {"spread": study.asked.spread, "trajectories": study.trajectories, "seed": study.process.seed}
        found = about | _COMMANDS[command].find(prepared)
        found |= {"notes": list(dict.fromkeys(found["notes"])), "seconds": time.monotonic() - began}
        (findings := Findings(found, path)).save()
        return findings
