import json
import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "argand"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Command:
    """The real command, in a process of its own."""

    def __call__(self, *words, status=0, **options):
        done = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout, parse_constant=pytest.fail)

    def start(self, *words):
        return subprocess.Popen([*COMMAND, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def command():
    return Command()
