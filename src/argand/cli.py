"""The `argand` command."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from argand.bench import suite
from argand.errors import InputError
from argand.job import api, examples
from argand.job.result import Result
from argand.job.runfile import from_assignments
from argand.version import __version__

BAD_INPUT, FAILED = 2, 3

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="A run directory.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="TABLE.KEY=VALUE", help="Change a key.")]
Threads = Annotated[int | None, typer.Option(help="The most to use; by default, one for each core.")]
Device = Annotated[str, typer.Option(help="Where to run.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"argand {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """The complex Langevin method. Start with:  argand example heavy-dense > run.toml; argand run run.toml"""
    warnings.showwarning = lambda message, *_: print(f"argand: {message}", file=sys.stderr)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"argand: {error}", file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


def _show(result: Result, as_json: bool, ran: bool = True) -> None:
    print(json.dumps(result.as_dict(), allow_nan=False, indent=2) if as_json else result)
    if ran and result.stopped_by:
        print(f"argand: {result.stopped_by.detail} {result.stopped_by.advice}", file=sys.stderr)
        raise typer.Exit(FAILED)


@app.command()
def run(
    run_file: Annotated[Path, typer.Argument(metavar="RUN.toml", help="The run file.")],
    out: Annotated[Path | None, typer.Option(help="The run directory; by default, a new one under runs/.")] = None,
    changes: Changes = None,
    threads: Threads = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Run a simulation."""
    with _refusing():
        tables: dict[str, Any] = from_assignments(changes or [])
        _show(api.run(run_file, out=out, threads=threads, device=device, **tables), as_json)


@app.command()
def resume(
    directory: Directory,
    changes: Changes = None,
    threads: Threads = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Go on after a stop or a kill, or extend with --set langevin.time=T."""
    with _refusing():
        tables: dict[str, Any] = from_assignments(changes or [])
        _show(api.resume(directory, threads=threads, device=device, **tables), as_json)


@app.command()
def report(directory: Directory, changes: Changes = None, as_json: Json = False) -> None:
    """Analyse a run again, also while it runs, or with --set langevin.thermalise=T."""
    with _refusing():
        _show(api.report(directory, **from_assignments(changes or [])), as_json, ran=False)


@app.command()
def example(name: Annotated[str | None, typer.Argument(help="The one to print.")] = None) -> None:
    """List the run files that ship with argand, or print one."""
    with _refusing():
        print(examples.text(name) if name else examples.listing(), end="")


@app.command()
def bench(as_json: Json = False) -> None:
    """Time the kernels on this machine."""
    with _refusing():
        figures = suite.measure()
        print(json.dumps(suite.document(figures), allow_nan=False, indent=2) if as_json else suite.text(figures))
