"""Kills, full disks, damaged files and shared caches: python validation/faults.py [PART[=count] ...]

Nothing saved may be lost, and whatever finishes must equal an undisturbed run bit for bit. Jobs are forked from this
process once it has loaded their kernels. Their files and turns are made short, so that a tiny run has many of each.
"""

import errno
import fcntl
import gc
import io
import itertools
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import psutil
import tomli_w

import argand
from argand import Formula, InputError, RandomMatrix, Staggered, YangMills
from argand.errors import DamagedFile
from argand.job import attempts, driver, precision, turns
from argand.storage import checkpoint, files, history, lock, spectra
from argand.storage.slabs import stored_in

RUN, ANSWER, LOG = Path("run"), Path("answer.json"), Path("log")
REFUSED, STOPPED, CRASHED = 2, 3, 1  # exit statuses
SECTOR = 512
TWO_RANKS = Path(sys.executable).with_name("mpiexec"), "-n", "2"
UNPRIVILEGED = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.getuid() == 0 else ()
chance = random.Random(1)


class Fault(Exception):
    pass


def require(holds, what):
    if not holds:
        raise Fault(what)


# What is run, and what it must give


def numbers(document):
    """A result's JSON, without what depends on the job."""
    if "points" in document:
        return [numbers(point) for point in document["points"]]
    kept = {key: value for key, value in document.items() if key not in ("seconds", "directory")}
    return json.loads(json.dumps(kept))


def arrays_in(path):
    found = {}
    with h5py.File(path, locking=False) as file:
        file.visititems(lambda name, item: found.update({name: item[:].tobytes()} if hasattr(item, "dtype") else {}))
    return found


def contents():
    paths = (path for path in RUN.rglob("*.h5") if path.name != checkpoint.PREVIOUS)
    return {path: arrays_in(path) for path in paths} | {path: path.read_bytes() for path in RUN.rglob("*.csv")}


@dataclass(frozen=True)
class Case:
    name: str
    model: object
    keys: dict
    over: dict | None = None

    def go_on(self, **keys):
        """As a user would: begin again if there is nothing to resume."""
        if any(RUN.glob("*.toml")):
            return argand.resume(RUN, threads=1, progress=False)
        keys = {"out": RUN, "seed": 1, "threads": 1, "progress": False, **self.keys, **keys}
        if self.over:
            return argand.scan(self.model, self.over, from_neighbour=True, **keys)
        return argand.run(self.model, **keys)

    @cached_property
    def undisturbed(self):
        """Its numbers and its files. The directory is kept under the case's name."""
        clear()
        found = numbers(self.go_on().as_dict()), contents()
        RUN.rename(self.name)
        gc.freeze()  # or each fork would copy the pages that its collector visits
        return found

    def prepared(self):
        _ = self.undisturbed
        clear()
        return self

    def require_same(self, when):
        """Goes on to the end."""
        status = status_of(forked(self.go_on))
        require(status == 0, f"{self.name}, {when}: resume gave the status {status}: {ANSWER.read_text()[-300:]}")
        self.require_finished(when)

    def require_finished(self, when):
        expected, stored = self.undisturbed
        require(numbers(json.loads(ANSWER.read_text())) == expected, f"{self.name}, {when}: the result differs")
        try:
            found = contents()
        except (OSError, KeyError, RuntimeError) as error:
            raise Fault(f"{self.name}, {when}: a file is left damaged: {error}") from None
        differing = [str(path) for path in stored | found if stored.get(path) != found.get(path)]
        require(not differing, f"{self.name}, {when}: these differ: {differing}")


GAUGE = YangMills(lattice=[4, 4], colours=2, beta="1.5*exp(0.4i)")
QUARTIC = Formula(variables="z", action="s*z^2/2 + z^4/4", parameters={"s": 1 + 1j}, observables={"z2": "z^2"})
CASES = {
    case.name: case
    for case in (
        Case("gauge", GAUGE, {"time": 6, "replicas": 4, "limit": 0.05, "save_every": 4}),
        Case(
            "precision",
            QUARTIC,
            {"precision": 0.02, "time": 20, "replicas": 8, "step": 0.2, "scheme": "euler", "coupled": False},
        ),
        Case("attempts", QUARTIC, {"precision": 0.004, "time": 100, "replicas": 8, "step": 0.1}),
        Case("stabilised", GAUGE, {"stabilisation": 100, "time": 5, "replicas": 8, "precision": 0.02}),
        Case("scan", QUARTIC, {"time": 10, "replicas": 8}, {"s": [1, "2+1i"]}),
        Case(
            "staggered",
            Staggered(lattice=[2, 4], colours=2, beta=6, mass=1, mu=0.2),
            {"time": 0.4, "replicas": 2, "thermalise": 0.2},
        ),
        Case("matrix", RandomMatrix(n=2, mass=1, mu=0.3), {"time": 0.3, "replicas": 2, "thermalise": 0}),
    )
}


def clear():
    shutil.rmtree(RUN, ignore_errors=True)


def forked(work, prepare=lambda: None):
    """Exits as the command does, and leaves its JSON or its complaint in ANSWER."""
    ANSWER.write_text("")
    if child := os.fork():
        return child
    status, answer = CRASHED, ""
    try:
        with ANSWER.open("w") as file:
            try:
                prepare()
                result = work()
                answer = json.dumps(result.as_dict())
                status = STOPPED if result.stopped_by else 0
            except InputError as error:
                status, answer = REFUSED, str(error)
            except BaseException:
                answer = traceback.format_exc(-3)
            resource.setrlimit(resource.RLIMIT_FSIZE, [resource.getrlimit(resource.RLIMIT_FSIZE)[1]] * 2)
            file.write(answer)
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def rows_in(folder):
    rows = 0
    for path in folder.glob("history/*.h5"):
        with h5py.File(path) as file:
            rows += len(file["level0/age"])
    return rows


def saved_rows(before, when):
    """By level. The run must be readable, no checkpoint may have gone back, and none be ahead of its history."""
    if any(RUN.glob("*.toml")):
        argand.report(RUN)
    now = {folder.parent: checkpoint.reached(folder.parent) or 0 for folder in RUN.rglob("history")}
    for folder, rows in now.items():
        stored = rows_in(folder)
        require(stored >= rows, f"{when}: {folder} has {stored} rows and a checkpoint at {rows}")
    require(all(now.get(folder, 0) >= rows for folder, rows in before.items()), f"{when}: {before} became {now}")
    return now


# Kills


def cpu_seconds(process):
    """Finer than psutil's ticks. A job's progress follows this, however busy the machine is."""
    return int(Path(f"/proc/{process}/schedstat").read_text().split()[0]) / 1e9


def running(child):
    return not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)


def logging_and_locking(with_flock):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    sys.stderr = LOG.open("w")
    if not with_flock:
        fcntl.flock = flock


def kills(count=360):
    """Each run is signalled at random moments until it finishes. Only signals that found it running are counted."""
    tally, others = Counter(), [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1]
    for case in CASES.values():
        case.prepared()
        began = sum(os.times()[2:4])
        case.require_same("undisturbed")
        longest, killed = (sum(os.times()[2:4]) - began) / 3, 0
        while killed < count / len(CASES):
            clear()
            saved, keys = {}, {"checkpoint_seconds": chance.choice([0, 0.01, 0.05])}
            for attempt in itertools.count():
                how = signal.SIGKILL if chance.random() < 0.85 else chance.choice(others)
                LOG.write_text("")
                child = forked(partial(case.go_on, **keys), partial(logging_and_locking, chance.random() < 0.7))
                moment = chance.uniform(0, longest * (1 + attempt / 10))
                while running(child) and cpu_seconds(child) < moment:
                    time.sleep(0.001)
                os.kill(child, how)
                status, answer = status_of(child), ANSWER.read_text()
                if status == 0:  # it came too late; a job that had swallowed it would not have finished
                    break
                obeyed = status == -how or (how == signal.SIGINT and "KeyboardInterrupt" in answer)
                require(obeyed, f"{case.name}: {how.name} gave the status {status}: {answer}")
                if "stopped by" in LOG.read_text():
                    require(
                        (checkpoint.reached(RUN) or 0) == rows_in(RUN), f"{case.name}: {how.name} left no checkpoint"
                    )
                killed += status == -signal.SIGKILL
                tally[how.name] += 1
                tally["leases left"] += (RUN / lock.LEASE).exists()
                saved = saved_rows(saved, f"{case.name}, after {how.name}")
            case.require_finished("after kills")
            tally["runs"] += 1
    return tally


def die_at_rename(number):
    counter, rename = itertools.count(), os.replace

    def replace(*paths):
        if next(counter) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        rename(*paths)

    os.replace = replace


def renames(most=60):
    """What is on the disk changes only at a rename, so a kill before each in turn leaves every state that one can."""
    tally = Counter()
    for case in CASES.values():
        case.prepared()
        work, seen = partial(case.go_on, checkpoint_seconds=0), []
        with patch.object(driver, "_STRETCH", 1e3):  # so that the stretches do not depend on the clock
            with patch.object(os, "replace", lambda *paths, seen=seen, rename=os.replace: seen.append(rename(*paths))):
                work()
            for number in sorted(chance.sample(range(len(seen)), min(most, len(seen)))):
                clear()
                tally[case.name] += status_of(forked(work, partial(die_at_rename, number))) == -signal.SIGKILL
                saved_rows({}, when := f"killed before rename {number}")
                case.require_same(when)
        tally[f"{case.name} has"] = len(seen)
    return tally


def command(*words, launcher=(), **options):
    line = [*launcher, sys.executable, "-m", "argand", *map(str, words), "--json"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(line, **pipes, **options)


def answer_of(job, when):
    output, complaints = job.communicate()
    require(job.returncode == 0, f"{when}: the status is {job.returncode}: {complaints[-600:]}")
    return numbers(json.loads(output))


def ranks(count=8):
    """One of two ranks is killed, or both. The run goes on until there have been enough."""
    CASES["gauge"].prepared()
    begin = "run", "gauge/run.toml", "--set", "output.checkpoint_seconds=0", "--set", "output.save_every=1e9", "--out"
    saved = {}
    for attempt in range(count):
        words = ("resume", RUN) if attempt else (*begin, RUN, "--set", "langevin.time=1e5")
        job, before = command(*words, launcher=TWO_RANKS), checkpoint.reached(RUN) or 0
        while (checkpoint.reached(RUN) or 0) <= before:
            require(job.poll() is None, "the ranks ended by themselves")
            time.sleep(0.02)
        time.sleep(chance.uniform(0, 0.3))
        members = [one for one in psutil.Process(job.pid).children(recursive=True) if "argand" in one.cmdline()]
        for member in chance.sample(members, 1 + attempt % 2):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        job.communicate()
        psutil.wait_procs(members, 60)
        saved = saved_rows(saved, "after a rank was killed")
    length = f"--set=langevin.time={(rows_in(RUN) + 100) * argand.report(RUN).settings.process.measure_every}"
    expected = answer_of(command(*begin, "whole", length, launcher=TWO_RANKS), "undisturbed")
    require(answer_of(command("resume", RUN, length, launcher=TWO_RANKS), "resumed") == expected, "the result differs")
    resumed, whole = (arrays_in(folder / checkpoint.NEWEST) for folder in (RUN, Path("whole")))
    require(resumed == whole, "the checkpoints differ")
    return {"kills": count, "rows": saved[RUN]}


# Full disks


class Disk:
    """Refuses the so-manieth request for room, and all later ones unless it `recovers`."""

    def __init__(self, room=float("inf"), recovers=False):
        self.room, self.recovers, self.requests = room, recovers, 0

    def guarded(self, function):
        def request(*arguments):
            self.requests += 1
            if self.requests == self.room + 1 or (self.requests > self.room and not self.recovers):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments)

        return request

    def mount(self):
        file, plain = type("File", (io.FileIO,), {"write": self.guarded(io.FileIO.write)}), Path.open
        Path.open = lambda path, mode="r", *rest, **named: (
            io.BufferedRandom(file(path, "w+")) if mode == "w+b" else plain(path, mode, *rest, **named)
        )
        os.fsync, os.replace, os.mkdir = map(self.guarded, (os.fsync, os.replace, os.mkdir))


def requests_of(case):
    def count():
        case.go_on()
        raise InputError(disk.requests)

    disk = Disk()
    status_of(forked(count, disk.mount))
    return int(ANSWER.read_text())


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def disks(most=40):
    """So many of a run's writes, syncs, renames and new folders are refused in turn. Then sizes are limited."""
    tally = Counter()
    for case in CASES.values():
        requests = requests_of(case.prepared())
        rooms = sorted(chance.sample(range(requests), min(most, requests)))
        troubles = {f"full at request {room}": Disk(room, chance.random() < 0.5).mount for room in rooms}
        troubles |= {f"files of {size} bytes": partial(limit_files, size) for size in (0, 3000, 9000)}
        for when, trouble in troubles.items():
            clear()
            status, answer = status_of(forked(case.go_on, trouble)), ANSWER.read_text()
            require(status in (0, REFUSED, STOPPED), f"{case.name}, {when}: the status is {status}: {answer}")
            begun = any(RUN.rglob(checkpoint.NEWEST))
            require(status != REFUSED or not begun, f"{case.name}, {when}: nothing was printed but: {answer}")
            require(not any(RUN.rglob("*.part")), f"{case.name}, {when}: a part of a file is left")
            if status == 0:
                case.require_finished(when)
            else:
                saved_rows({}, when)
                case.require_same(when)
            tally[f"status {status}"] += 1
    return tally


# Damage


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


def blanked(data, at):
    at, length = at - at % SECTOR, chance.choice([1, 8]) * SECTOR
    return data[:at] + bytes(len(data[at : at + length])) + data[at + length :]


def cut_short(data, at):
    return data[:at]


def emptied(data, at):
    return b""


def anywhere(spoil, path):
    data = path.read_bytes()
    return spoil(data, chance.randrange(len(data)))


DAMAGES = flipped, flipped, flipped, blanked, blanked, cut_short, emptied


def damage(rounds=2):
    """A history is refused by name, unless no number of it has changed. Any other file is made again."""
    tally = Counter()
    for case in CASES.values():
        expected, stored = case.undisturbed
        last = RUN / attempts.in_run(Path(case.name))[-1].relative_to(case.name)
        for kind in checkpoint.NEWEST, "history/*.h5", "eigenvalues.h5", "dirac.h5", "examination.h5":
            paths = sorted(path for path in stored if path.match(kind) and path.is_relative_to(last))
            for spoil in DAMAGES * rounds * (1 if kind == checkpoint.NEWEST else 3) * bool(paths):
                clear()
                shutil.copytree(case.name, RUN)
                (path := chance.choice(paths)).write_bytes(anywhere(spoil, path))
                when = f"{path} {spoil.__name__}"
                if kind.startswith("history"):
                    status, answer = status_of(forked(partial(argand.report, RUN))), ANSWER.read_text()
                    harmless = status == 0 and numbers(json.loads(answer)) == expected
                    require(harmless or (status and str(path) in answer), f"{case.name}, {when}: {answer[-300:]}")
                    require(status in (0, REFUSED, STOPPED), f"{case.name}, {when}: {status}, {answer[-300:]}")
                    tally["histories unharmed" if harmless else "histories refused"] += 1
                else:
                    case.require_same(when)
                    tally[kind] += 1
    return tally


def read_back(path, original):
    """As a job reads it: None if it is refused or taken as missing."""
    with suppress(DamagedFile):
        if original.parent.name == "history":
            with files.reading(path) as level:
                return files.run_file_of(level), dict(level.attrs), as_bytes(files.arrays_in(level))
        with files.reading(original) as level:
            rows, shape = level.attrs["rows"], "replicas" in level and stored_in(level).shape
        if not shape:
            return as_bytes(spectra.load(path, rows)) or None
        sound = checkpoint.verified(path)
        run_file, clocks, rows = checkpoint.load(path, values := np.zeros(shape, complex))
        require(sound == rows, f"{original} loads, and is not verified")
        return run_file, rows, as_bytes({"values": values, **clocks})
    return None


def as_bytes(arrays):
    return {name: array.tobytes() for name, array in arrays.items()}


def every_byte(stride=1):
    """Of one file of each kind, each byte has a bit flipped, and each sector is blanked: a checksum of zeros is 0."""
    tally, spoilt = Counter(), Path("spoilt.h5")
    of_matrices = (f"matrix/{name}" for name in ("checkpoint.h5", "dirac.h5", "history/000000.h5"))
    for name in *of_matrices, "staggered/eigenvalues.h5", "precision/examination.h5":
        CASES[(path := Path(name)).parts[0]].prepared()
        data, expected = path.read_bytes(), read_back(path, path)
        require(expected, f"{path} cannot be read")
        places = [(flipped, at) for at in range(0, len(data), stride)]
        places += [(blanked, at) for at in range(0, len(data), SECTOR)]
        for spoil, at in places:
            spoilt.write_bytes(spoil(data, at))
            require((found := read_back(spoilt, path)) in (None, expected), f"{path} {spoil.__name__} at {at} is read")
            tally["unharmed" if found else "refused"] += 1
    return tally


# The compile cache


def with_cache(folder, **variables):
    return {"env": os.environ | {"NUMBA_CACHE_DIR": str(Path(folder).absolute()), **variables}}


ACTIONS = {"quartic": "(1+i)*z^2 + z^4", "sextic": "(1+i)*z^2 + z^6"}


@cache
def from_usual_cache(name):
    """Writes the run file, and gives its numbers. Commands store longer files than forks do, so they sum otherwise."""
    model = {"kind": "formula", "variables": ["z"], "action": ACTIONS[name]}
    Path(f"{name}.toml").write_text(tomli_w.dumps({"model": model, "langevin": {"seed": 1, "time": 5, "replicas": 2}}))
    return answer_of(small_job(name, "--out", name), name)


def small_job(name, *words, **options):
    return command("run", Path(f"{name}.toml").absolute(), "--threads", 1, *words, **options)


def stamps(folder):
    return {path: path.stat().st_ino for path in Path(folder).rglob("*.nbc")}


def cold_cache(count=16):
    """Jobs of two models compile at once, the same kernels and different ones. Later jobs use what they left."""
    names, expected = list(ACTIONS), {name: from_usual_cache(name) for name in ACTIONS}
    for some in names * (count // 2), names, names:
        before = stamps("shared")
        for name, job in [(name, small_job(name, **with_cache("shared"))) for name in some]:
            require(answer_of(job, name) == expected[name], f"{name} differs")
    require(stamps("shared") == before, "a warm cache was compiled into")
    require(all(path.name.endswith(".1.nbc") for path in before), "two kernels share an index, which jobs can mix up")
    return {"jobs": count, "kernels": len(before)}


def bad_cache(rounds=1):
    """Every file of the cache is damaged, and then it must mend. Then it is too full for any kernel."""
    expected, tally = from_usual_cache("quartic"), Counter()

    def require_right(when, **options):
        require(answer_of(small_job("quartic", **options), when) == expected, f"{when}: the result differs")

    require_right("cold", **with_cache("cache"))
    for pattern, spoil in [("*.nbc", flipped), ("*.nbi", flipped), ("*.nb?", cut_short), ("*.nbc", emptied)] * rounds:
        spoilt = {path: anywhere(spoil, path) for path in Path("cache").rglob(pattern)}
        spoilt = {path: data for path, data in spoilt.items() if data != path.read_bytes()}
        for path, data in spoilt.items():
            path.write_bytes(data)
        require_right(when := f"{pattern} {spoil.__name__}", **with_cache("cache"))
        require(all(path.read_bytes() != data for path, data in spoilt.items()), f"{when}: the damage stays")
        tally[pattern] += len(spoilt)
    require_right("a full cache", preexec_fn=partial(limit_files, 16_000), **with_cache("full"))
    require(len(stamps("full")) < len(list(Path("full").rglob("*.nbi"))), "the cache was not full")
    return tally


def read_only():
    """A user who can write neither to the package nor to a home runs it, and reports on a run of someone else's."""
    expected = from_usual_cache("quartic")
    shutil.copytree(Path(argand.__file__).parent, "site/argand", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree("quartic", "site/theirs")
    Path("site/home").mkdir()
    Path("own").mkdir()
    everything = [Path("site"), *Path("site").rglob("*")]
    for path in everything:
        path.chmod(0o555)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG", "MPL"))}
    site = Path("site").absolute()
    options = {
        "launcher": UNPRIVILEGED,
        "cwd": "own",
        "env": inherited | {"PYTHONPATH": str(site), "HOME": str(site / "home")},
    }
    for words in ("run", site / "theirs/run.toml", "--out", "run"), ("report", "run"), ("report", site / "theirs"):
        require(answer_of(command(*words, **options), words[0]) == expected, f"{words}: the result differs")
    require(Path("own/run/report.html").exists(), "no report was written")
    require({Path("site"), *Path("site").rglob("*")} == set(everything), "the package was not read-only")
    return {"commands": 3}


# Readers


def readers(count=300):
    """Reports of jobs that write, and are killed and resumed, have the start of the undisturbed history."""
    tally = Counter()
    while tally["reports"] < count:
        for case in CASES["gauge"], CASES["precision"], CASES["stabilised"]:
            case.prepared()
            whole = dict(argand.report(case.name).histories)
            for last in False, False, True:
                child = forked(partial(case.go_on, checkpoint_seconds=chance.choice([0, 0.3])))
                try:
                    for _ in itertools.count() if last else range(chance.randrange(2, 8)):
                        while running(child) and not any(RUN.glob("*.toml")):
                            time.sleep(0.001)
                        if not running(child):
                            break
                        for name, part in argand.report(RUN).histories.items():
                            require((part == whole[name][:, : part.shape[1]]).all(), f"{case.name}: {name} differs")
                        tally["reports"] += 1
                finally:
                    os.kill(child, signal.SIGKILL)
                    status_of(child)
            case.require_finished("while it was read")
            tally["runs"] += 1
    return tally


if __name__ == "__main__":
    every = kills, renames, ranks, disks, damage, every_byte, cold_cache, bad_cache, read_only, readers
    parts, failed = {part.__name__.replace("_", "-"): part for part in every}, []
    history._SEGMENT_BYTES, turns._FIRST_TURN, driver._STRETCH, driver._FIRST_FLUSH = 2**16, 0.02, 0.01, 0.005
    precision._LARGE_LEVEL, precision._AVERAGED_LEVEL = 2e5, 1e5
    lock._BEAT, lock._TERM = 0.1, 1.0
    warnings.simplefilter("ignore", UserWarning)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, *count in (word.split("=") for word in sys.argv[1:] or parts):
            began = sum(os.times()[:4])
            try:
                found = dict(parts[name](*map(int, count)))
            except (Fault, InputError) as fault:
                failed.append(name)
                found = fault
            print(f"{name}: {found}, {sum(os.times()[:4]) - began:.0f} s of CPU", flush=True)
    print(f"FAILED: {failed}" if failed else "ok")
    sys.exit(bool(failed))
