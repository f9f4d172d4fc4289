import contextlib
import gc
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
MPICH = [shutil.which("mpiexec", path=PATH)]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def thawed():
    """The command freezes the collector. Run in this process, that would hide Hypothesis' own objects from it."""
    yield
    gc.unfreeze()


def wait_for(path, job):
    while not Path(path).exists():
        assert job.poll() is None, job.communicate()
        time.sleep(0.005)


class Command:
    """The real command, in a process of its own, or in so many ranks."""

    def __init__(self):
        self.started = []

    def start(self, *words, ranks=1, program=("-m", "argand"), mpiexec=MPICH, **options):
        launcher = [*mpiexec, "-n", ranks] if ranks > 1 else []
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        line = map(str, [*launcher, sys.executable, *program, *words])
        self.started.append(subprocess.Popen(list(line), start_new_session=True, **pipes | options))
        return self.started[-1]

    def __call__(self, *words, status=0, **options):
        job = self.start(*words, **options)
        stdout, stderr = job.communicate(timeout=300)
        assert job.returncode == status, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout, parse_constant=pytest.fail)


def kill(job):
    """With all its ranks."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(job.pid).children(recursive=True), job]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    job.communicate()


@pytest.fixture
def command():
    yield (made := Command())
    for job in made.started:
        if job.returncode is None:
            kill(job)
