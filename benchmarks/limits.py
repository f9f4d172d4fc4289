"""What this machine can do at best, on one core: the measures that `features.py` holds argand to."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

import numpy as np

from argand.bench.timing import Work, fastest
from argand.compute.arrays import Scope
from argand.compute.cpu import Cpu
from argand.compute.flow import Variable, loop
from argand.compute.lanes import uniform
from argand.compute.noise import Noise
from argand.compute.plan import launch
from argand.compute.simd import Simd

_CHAINS, _TURNS, _BYTES = 12, 200_000, 2**28


def _multiply_and_add(_, rows):
    chains, factor = [Variable(rows[k]) for k in range(_CHAINS)], rows[_CHAINS]
    for _ in loop(0, _TURNS):
        for chain in chains:
            chain.value = chain.value * factor + factor
    for k, chain in enumerate(chains):
        rows[k] = chain.value


def _draw(_, rows):
    lanes = rows[_CHAINS].to_integer()
    for turn in loop(0, _TURNS):
        for k, normal in enumerate(Noise(uniform(1), 0, lanes, lanes + turn).normals(lanes, 0, 8)):
            rows[k] += normal


def _kernel(kernel, count):
    machine = Cpu(Simd.native())
    program = machine.compile([launch(kernel, 1, machine.lanes(Scope.BATCH, _CHAINS + 1))])
    return Work(program, count * _TURNS * machine.target.width)


def _store(data):
    with tempfile.TemporaryFile() as file:
        file.write(data)
        os.fsync(file.fileno())


@dataclass(frozen=True)
class Limits:
    """Seconds for one of each."""

    flop: float
    normal: float
    memory: float  # a byte read or written, beyond the caches
    disk: float  # a byte written and flushed
    start: float  # Python, with NumPy, Numba and h5py imported

    @classmethod
    def measured(cls):
        source, copy = np.ones((2, _BYTES), np.uint8)
        works = [
            _kernel(_multiply_and_add, 2 * _CHAINS),
            _kernel(_draw, 8),
            Work(lambda: np.copyto(copy, source), 2 * _BYTES),
            Work(lambda: _store(source), _BYTES),
            Work(lambda: subprocess.run([sys.executable, "-c", "import numpy, numba, h5py"], check=True), 1),
        ]
        return cls(*(1e-9 * nanoseconds for nanoseconds in fastest(*works)))

    def __str__(self):
        return (
            f"{1e-9 / self.flop:.0f} GFlop/s, {1e9 * self.normal:.2f} ns a normal, "
            f"memory {1e-9 / self.memory:.0f} GB/s, disk {1e-9 / self.disk:.1f} GB/s, imports {self.start:.2f} s"
        )
