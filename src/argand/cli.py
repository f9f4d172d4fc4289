"""The `argand` command."""

import atexit
import errno
import gc
import json
import os
import signal
import stat
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from argand.errors import InputError
from argand.job import api, examples, signals, world
from argand.job.configurations import Measurement
from argand.job.exact import Exact
from argand.job.forecast import Forecast
from argand.job.laboratory.findings import Findings
from argand.job.result import Result
from argand.job.reweight import Reweighting
from argand.job.runfile import from_assignments, from_ranges, value_of
from argand.job.scan_result import Scan
from argand.report import streams
from argand.version import __version__

BAD_INPUT, FAILED = 2, 3

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The directory of a run or a scan.")]
Changes = Annotated[list[str] | None, typer.Option("--set", metavar="TABLE.KEY=VALUE", help="Change a key.")]
Threads = Annotated[int | None, typer.Option(help="The most to use; by default, one for each core.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
RunFile = Annotated[Path, typer.Argument(metavar="RUN.toml", help="The run file.")]
Out = Annotated[Path | None, typer.Option(help="The directory to write; by default, a new one under runs/.")]
File = Annotated[Path, typer.Argument(metavar="FILE", help="ILDG, SciDAC, NERSC, or argand's HDF5.")]
Extents = Annotated[str | None, typer.Option(metavar="X,Y,Z,T", help="For a file that does not say.")]
Colours = Annotated[int | None, typer.Option("--colours", "--colors", help="Checked against the file.")]
Replica = Annotated[int, typer.Option(help="Which one, of a file that holds several.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what time, memory and disk it would take.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def _version(asked: bool) -> None:
    if asked:
        _print(f"argand {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """The complex Langevin method. Start with:  argand example heavy-dense > run.toml; argand run run.toml"""
    gc.freeze()  # or a sixth of a short job goes into looking for garbage among the imports, now and at exit
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_: streams.log(f"argand: {message}")


@contextmanager
def _refusing() -> Iterator[None]:
    """A signal that has stopped a job waits until the result is printed, and then only Ctrl-C has more to do."""
    try:
        with signals.scope(passed_on=[signal.SIGINT]):
            yield
    except InputError as error:
        _say(f"argand: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        if world.launched().size == 1:  # a shell leaves its loop only if the command dies of it
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise


def _say(line: str) -> None:
    """Once, however many ranks there are."""
    if world.is_first():
        streams.log(line)


def _print(text: object, end: str = "\n") -> None:
    """It is no failure if the reader has gone."""
    try:
        if world.is_first():
            streams.write(f"{text}{end}", sys.stdout)
    except OSError as error:
        hung_up = error.errno == errno.EIO and stat.S_ISCHR(os.fstat(sys.stdout.fileno()).st_mode)
        if not (hung_up or isinstance(error, BrokenPipeError)):
            _say(f"argand: cannot write to standard output: {error.strerror}")
            raise typer.Exit(FAILED) from None


def _show(found: Result | Scan | Measurement | Exact | Findings | Reweighting | Forecast, as_json: bool) -> None:
    _print(json.dumps(found.as_dict(), allow_nan=False, indent=2) if as_json else found)


def _conclude(result: Result | Scan | Findings, as_json: bool) -> None:
    _show(result, as_json)
    if result.stopped_by:
        _say(f"argand: {result.stopped_by.detail} {result.stopped_by.advice}")
        raise typer.Exit(FAILED)


def _extents(text: str | None) -> Any:
    return None if text is None else value_of(text.replace("x", ","))


def _keys(changes: list[str] | None) -> dict[str, Any]:
    return from_assignments(changes or [])


@app.command()
def run(
    run_file: RunFile,
    out: Out = None,
    changes: Changes = None,
    threads: Threads = None,
    device: Device = "cpu",
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Run a simulation."""
    with _refusing():
        if dry_run:
            return _show(api.dry_run(run_file, threads=threads, device=device, **_keys(changes)), as_json)
        _conclude(api.run(run_file, out=out, threads=threads, device=device, **_keys(changes)), as_json)


@app.command()
def scan(
    run_file: RunFile,
    over: Annotated[
        list[str], typer.Option(metavar="TABLE.KEY=A,B,C", help="Values, or FIRST:LAST:STEP. May be repeated.")
    ],
    from_neighbour: Annotated[
        bool, typer.Option("--from-neighbour", "--from-neighbor", help="Start each point where the one before ended.")
    ] = False,
    out: Out = None,
    changes: Changes = None,
    threads: Threads = None,
    device: Device = "cpu",
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Run a simulation for each value of some keys. Repeated with the same --out, it goes on."""
    with _refusing():
        options: dict[str, Any] = {"from_neighbour": from_neighbour, "threads": threads, "device": device}
        if dry_run:
            return _show(api.dry_run(run_file, from_ranges(over), **(options | _keys(changes))), as_json)
        _conclude(api.scan(run_file, from_ranges(over), out=out, **(options | _keys(changes))), as_json)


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
        _conclude(api.resume(directory, threads=threads, device=device, **_keys(changes)), as_json)


@app.command()
def report(directory: Directory, changes: Changes = None, as_json: Json = False) -> None:
    """Write DIR/report.html. Analyses again, also while it runs, or with --set langevin.thermalise=T."""
    with _refusing():
        _show(found := api.report(directory, **_keys(changes)), as_json)
    try:
        _say(f"argand: wrote {found.save_report()}")
    except InputError as error:
        _say(f"argand: no report was written: {error}")


@app.command()
def exact(run_file: RunFile, changes: Changes = None, as_json: Json = False) -> None:
    """Give the exact values, by quadrature or from a closed form."""
    with _refusing():
        _show(api.exact(run_file, **_keys(changes)), as_json)


@app.command()
def reweight(
    run_file: RunFile,
    out: Annotated[Path | None, typer.Option(help="The directory to write; by default, nothing is stored.")] = None,
    changes: Changes = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Sample the phase-quenched weight and reweight the phase. Gives the average sign too."""
    with _refusing():
        _show(api.reweight(run_file, out=out, threads=threads, **_keys(changes)), as_json)


@app.command()
def evolve(
    run_file: RunFile, out: Out = None, changes: Changes = None, threads: Threads = None, as_json: Json = False
) -> None:
    """Follow an ensemble in time, and hold it against the evolved observable and the Fokker–Planck equation."""
    with _refusing():
        _conclude(api.evolve(run_file, out=out, threads=threads, **_keys(changes)), as_json)


@app.command()
def spectrum(run_file: RunFile, out: Out = None, changes: Changes = None, as_json: Json = False) -> None:
    """Give the eigenvalues of L_c, on the horizontal line through evolve.start."""
    with _refusing():
        _show(api.spectrum(run_file, out=out, **_keys(changes)), as_json)


@app.command()
def pole(
    run_file: RunFile, out: Out = None, changes: Changes = None, threads: Threads = None, as_json: Json = False
) -> None:
    """Measure the boundary terms at the poles of the drift."""
    with _refusing():
        _conclude(api.pole(run_file, out=out, threads=threads, **_keys(changes)), as_json)


@app.command()
def measure(
    file: File, lattice: Extents = None, colours: Colours = None, replica: Replica = 0, as_json: Json = False
) -> None:
    """Verify a configuration, and give its plaquette and Polyakov loops."""
    with _refusing():
        _show(api.measure(file, lattice=_extents(lattice), colours=colours, replica=replica), as_json)


@app.command()
def convert(
    file: File,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="Its suffix gives the format: .ildg, .nersc or .h5.")],
    lattice: Extents = None,
    colours: Colours = None,
    replica: Replica = 0,
    as_json: Json = False,
) -> None:
    """Write a configuration in another format."""
    with _refusing():
        _show(api.convert(file, out, lattice=_extents(lattice), colours=colours, replica=replica), as_json)


@app.command()
def example(name: Annotated[str | None, typer.Argument(help="The one to print.")] = None) -> None:
    """List the run files that ship with argand, or print one."""
    with _refusing():
        _print(examples.text(name) if name else examples.listing(), end="")


@app.command()
def bench(device: Device = "cpu", as_json: Json = False) -> None:
    """Time the kernels on this machine."""
    with _refusing():
        from argand.bench import suite  # it builds its models, which other commands need not wait for

        figures = suite.measure(device)
        _print(json.dumps(figures, allow_nan=False, indent=2) if as_json else suite.text(figures))
