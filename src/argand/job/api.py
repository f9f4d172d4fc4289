"""The commands, and the same from Python. Under MPI every rank calls them, and every rank gets the result."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from argand.errors import InputError
from argand.job import configurations, forecast, runfile, scans, stored
from argand.job.configurations import Measurement
from argand.job.criteria import Criterion
from argand.job.exact import Exact, solve
from argand.job.forecast import Forecast
from argand.job.laboratory.findings import Findings
from argand.job.resources import Hardware
from argand.job.result import Result
from argand.job.reweight import Reweighting, refuse_as_run, reweighted
from argand.job.runs import Job
from argand.job.scan_file import ScanFile
from argand.job.scan_result import Scan
from argand.job.settings import Settings
from argand.job.stopping import stoppable
from argand.job.tables import Evolve
from argand.job.world import World, launched
from argand.keys.readers import extents
from argand.models import Model
from argand.models.custom import OwnModel
from argand.report.progress import preparing
from argand.storage.configurations import opened
from argand.storage.configurations.common import Stored
from argand.storage.directory import SCAN_FILE

type Place = str | os.PathLike[str]
type Source = Place | Model | OwnModel | Mapping[str, Any]


def run(
    source: Source,
    /,
    *,
    out: Place | None = None,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
    criteria: Sequence[Criterion] = (),
    **keys: Any,
) -> Result:
    """Runs a run file, a dictionary of its tables, or a model. `keys` are those of the run file, such as time=200.

    The run is stored in `out`, or else in a new directory under runs/.
    """

    def begin(job: Job) -> Result:
        return job.begin(Path(out) if out else None, job.resolved(Settings.read(_tables(source, keys))))

    return _as_job(begin, threads, device, progress, criteria)


def scan(
    source: Source,
    over: Mapping[str, Iterable[Any]],
    /,
    *,
    out: Place | None = None,
    from_neighbour: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
    **keys: Any,
) -> Scan:
    """A run for each combination of values, such as over={"mu": [0.8, 0.9]}. Called again on `out`, it goes on.

    With `from_neighbour`, each point starts where the one before it in the first parameter ended.
    """

    def begin(job: Job) -> Scan:
        with preparing("reading the values of the scan", progress):
            planned = ScanFile.of(_tables(source, keys), over, from_neighbour)
        return scans.begin(job, Path(out) if out else None, planned)

    return _as_job(begin, threads, device, progress)


def dry_run(
    source: Source,
    over: Mapping[str, Iterable[Any]] | None = None,
    /,
    *,
    from_neighbour: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    **keys: Any,
) -> Forecast:
    """The time, memory and disk that a run would take, or with `over` a scan. Nothing is stored."""

    def guess(job: Job) -> Forecast:
        if over is None:
            return forecast.of_run(job, Settings.read(_tables(source, keys)))
        return forecast.of_scan(job, ScanFile.of(_tables(source, keys), over, from_neighbour))

    return _as_job(guess, threads, device, progress=False)


def resume(
    path: Place,
    /,
    *,
    threads: int | None = None,
    device: str = "cpu",
    progress: bool = True,
    criteria: Sequence[Criterion] = (),
    **keys: Any,
) -> Result | Scan:
    """Goes on with a run or a scan that was stopped or killed, or extends it to a longer `time`."""
    refuse_as_run(Path(path))
    go_on: Callable[..., Result | Scan] = scans.resume if Path(path, SCAN_FILE).exists() else Job.resume
    return _as_job(lambda job: go_on(job, Path(path), keys), threads, device, progress, criteria)


def report(path: Place, /, **keys: Any) -> Result | Scan:
    """Analyses a run or a scan, also while it runs, or with another `thermalise` or `limit`. Writes nothing."""
    refuse_as_run(Path(path))
    return (scans.report if Path(path, SCAN_FILE).exists() else stored.report)(Path(path), keys)


def exact(source: Source, /, **keys: Any) -> Exact:
    """The observables of a run file, its tables or a model, by quadrature or from a closed form."""
    return launched().lead(lambda _: solve(Settings.read(_tables(source, keys)).model))


def reweight(
    source: Source, /, out: Place | None = None, *, threads: int | None = None, progress: bool = True, **keys: Any
) -> Reweighting:
    """Samples |weight| on the real manifold, and reweights its phase. Only with `out` is anything stored."""
    path = Path(out) if out else None
    return launched().lead(lambda _: reweighted(_tables(source, keys), path, Hardware(threads), progress))


def evolve(source: Source, /, *, out: Place | None = None, threads: int | None = None, **keys: Any) -> Findings:
    """⟨O⟩_P(t) against O(start; t), with ρ, P, F and G. `keys` are first those of [evolve], such as times=[1, 2]."""
    return _in_laboratory("evolve", source, out, threads, keys)


def spectrum(source: Source, /, *, out: Place | None = None, **keys: Any) -> Findings:
    """The eigenvalues of L_c, on the horizontal line through `start`."""
    return _in_laboratory("spectrum", source, out, None, keys)


def pole(source: Source, /, *, out: Place | None = None, threads: int | None = None, **keys: Any) -> Findings:
    """The boundary terms at the poles of the drift, against `times` and `radii`."""
    return _in_laboratory("pole", source, out, threads, keys)


def _in_laboratory(name: str, source: Source, out: Place | None, threads: int | None, keys: dict[str, Any]) -> Findings:
    from argand.job.laboratory.commands import carry_out  # other commands start without the solvers

    keys = {f"evolve.{key}" if key in Evolve.names() else key: value for key, value in keys.items()}
    path = Path(out) if out else None
    return launched().lead(lambda _: carry_out(name, _tables(source, keys), path, Hardware(threads).threads_for(1)))


def measure(
    path: Place, /, *, lattice: Sequence[int] | None = None, colours: int | None = None, replica: int = 0
) -> Measurement:
    """The observables of a configuration in a file. `lattice` is needed only if the file does not say it."""
    return launched().lead(lambda world: configurations.measure(world, _opened(path, lattice, colours), replica))


def convert(
    path: Place, out: Place, /, *, lattice: Sequence[int] | None = None, colours: int | None = None, replica: int = 0
) -> Measurement:
    """Writes a configuration in the format of the suffix of `out`: .ildg, .nersc or .h5."""
    return launched().lead(
        lambda world: configurations.convert(world, _opened(path, lattice, colours), replica, Path(out))
    )


def _as_job[T](
    work: Callable[[Job], T], threads: int | None, device: str, progress: bool, criteria: Sequence[Criterion] = ()
) -> T:
    def led(world: World) -> T:
        with stoppable() as stop:
            return work(Job(world, Hardware(threads, device), stop, progress, criteria))

    return launched().lead(led)


def _tables(source: Source, keys: Mapping[str, Any]) -> runfile.Tables:
    if isinstance(source, str | os.PathLike):
        tables = runfile.load(Path(source))
    else:
        tables = runfile.checked(source) if isinstance(source, Mapping) else runfile.of_model(source)
    return runfile.with_keywords(tables, keys)


def _opened(path: Place, lattice: Sequence[int] | None, colours: int | None) -> Stored:
    try:
        shape = None if lattice is None else extents(lattice)
    except ValueError as error:
        raise InputError(f"lattice = {lattice}: {error}") from None
    return opened(Path(path), shape, colours)
