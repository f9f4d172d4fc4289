"""The GPU path. With no card, its kernels are compiled to PTX and its driver runs on a stand-in made of the host."""

import ctypes
import re
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from lattices import ALL, ensemble

import argand
from argand import BoseGas, Chain, Formula, HeavyDense, Staggered, Vector, YangMills
from argand.compute import compiler
from argand.compute.arrays import aligned_zeros
from argand.compute.machine import in_turn
from argand.compute.plan import Launch, While
from argand.compute.simd import Simd
from argand.compute.simt import Simt
from argand.dynamics.ensemble import Ensemble
from argand.dynamics.process import Process
from argand.job.resources import Hardware
from argand.lattice import halos
from argand.lattice.cells import Cells
from argand.lattice.lattice import Lattice

with warnings.catch_warnings(action="ignore"):
    try:
        from argand.compute import cuda
    except ImportError:
        cuda = None
    CARDS = cuda.cards() if cuda else 0


@dataclass(frozen=True)
class Warp(Simd):
    """Takes the GPU's branches in kernels and layouts."""

    threaded = True


class HostCard:
    """Its memory is apart from the arrays' own, so a copy that is forgotten shows. Items run in a shuffled order."""

    name, target = "host", Warp(4)

    def __init__(self):
        self.downloaded = 0

    def free_memory(self):
        return 2**30

    def holding(self, content):
        (buffer := aligned_zeros((1, len(content)), np.uint8)[0])[:] = content
        return buffer

    def address(self, buffer):
        return buffer.ctypes.data

    def upload(self, buffer, content):
        buffer[:] = content

    def download(self, buffer, content):
        content[:] = buffer
        self.downloaded += len(content)

    def launching(self, launch, words, batches, flags, stride):
        kernel = compiler.compiled(launch, self.target, compiler.for_cpu).ctypes
        items = np.random.default_rng(0).permutation(launch.items).tolist()

        def run():
            for batch in range(batches):
                for item in items if ctypes.c_uint32.from_address(flags + batch * stride).value else ():
                    kernel(words, item, item + 1, batch, batch, batch)

        return run

    def together(self, launches):
        return partial(in_turn, launches)


@pytest.fixture(params=["host", pytest.param("cuda", marks=pytest.mark.skipif(not CARDS, reason="needs a GPU"))])
def card(request, monkeypatch):
    if request.param == "cuda":
        return cuda.CudaCard(0)
    made, real = HostCard(), Hardware.target.fget
    monkeypatch.setattr(Hardware, "card_for", lambda self, _: made if self.device == "cuda" else None)
    monkeypatch.setattr(Hardware, "target", property(lambda self: made.target if self.device == "cuda" else real(self)))
    return made


HEAVY = HeavyDense(lattice=[6, 5, 4, 3], beta=5.8, kappa=0.15, mu=0.9)
CASES = [
    (HEAVY, {"replicas": 1, "start": "hot"}),
    (
        YangMills(lattice=[4, 4], beta="1.5*exp(0.4i)", colours=2),
        {"replicas": 41, "limit": 0.004, "imaginary_noise": 0.01},
    ),
    (YangMills(lattice=[2, 4, 3], beta=9.0, colours=4), {"replicas": 3, "scheme": "euler", "start": "hot"}),
    (Chain(links=3, beta=2, kappa=0.1, mu=1), {"replicas": 70, "stabilisation": 100.0, "sweeps": 2}),
    (
        Formula(
            variables="z",
            weight="(2 + cos(z - i))^p*exp(-z^2)",
            parameters={"p": 2},
            observables={"o": "log(z + 3i)*z^p"},
        ),
        {"replicas": 70, "kernel": "1 + z^2/9", "drift_threshold": 1.0},
    ),
    (
        Formula(variables=["x", "y"], action="(1+i)*(x^2 + y^2)", generators=[[[0, 1], [-1, 0]]]),
        {"replicas": 9, "scheme": "implicit"},
    ),
    (
        BoseGas(lattice=[5, 4, 3], mass=1, lambda_=1, mu=0.5, observables={"c": "correlator(phibar, phi)"}),
        {"replicas": 2},
    ),
    (Vector(n=50, sigma="1+i", kappa=1), {"replicas": 5, "start": "hot", "spread": 0.1}),
    (
        Staggered(lattice=[6, 4], beta=4, mass=[0.7, 1], mu=[0.3, 3], colours=2, tolerance=1e-13, stout_steps=1),
        {"replicas": 5, "start": "hot"},
    ),
    (YangMills(lattice=[2, 3, 2, 2], beta=2, theta=9, gauge_action="symanzik", colours=2), {"replicas": 2}),
    (HEAVY, {"replicas": 2, "scheme": "leimkuhler-matthews", "start": "apart"}),
]
LONG = 2, 8, 9
each_case = pytest.mark.parametrize(
    ("model", "keys"),
    [pytest.param(*case, marks=[pytest.mark.long] * (k in LONG)) for k, case in enumerate(CASES)],
    ids=[f"{model.kind}-{model.site_shape[-1]}" for model, _ in CASES],
)


@each_case
def test_the_trajectory_is_the_cpus(card, model, keys):
    ours, theirs = ensemble(model, card=card, **keys), ensemble(model, **keys)
    ours.creep(2)
    rows, expected = ours.advance(4), theirs.advance(4)
    assert "limit" not in keys or 0 < (expected["age"] == 0).mean() < 0.9
    for name in set(rows.dtype.names) - {"iterations"}:
        np.testing.assert_allclose(rows[name], expected[name], atol=1e-11, err_msg=name)
    np.testing.assert_allclose(ours.configurations()[ALL], theirs.configurations()[ALL], atol=1e-11)


def test_steps_bring_back_only_flags():
    made = ensemble(HEAVY, card=(card := HostCard()), measure_every=1.0)
    made.creep(1)
    before = card.downloaded
    made.creep(10)
    assert card.downloaded - before < 10 * 32


def test_a_checkpoint_moves_between_cpu_and_gpu(card):
    keys = {"seed": 1, "replicas": 2, "thermalise": 0, "step": 0.02, "measure_every": 0.04, "limit": 1}
    argand.run(HEAVY, out="run", time=0.08, device="cuda", save_every=0.08, **keys)
    argand.resume("run", time=0.16)
    found, expected = argand.resume("run", time=0.24, device="cuda"), argand.run(HEAVY, time=0.24, **keys)
    np.testing.assert_allclose(found.histories["density"], expected.histories["density"], atol=1e-11)
    start = {"start": "run/configurations/replica1-t0.08.h5", "time": 0.04, **keys}
    found, expected = argand.run(HEAVY, device="cuda", **start), argand.run(HEAVY, **start)
    np.testing.assert_allclose(found.histories["density"], expected.histories["density"], atol=1e-11)


def test_a_lattice_too_large_for_the_card_is_refused(card, monkeypatch):
    monkeypatch.setattr(type(card), "free_memory", lambda self: 2**20)
    with pytest.raises(argand.InputError, match="free on the GPU"):
        argand.run(HEAVY, device="cuda")


def test_ranks_take_a_card_each(card, command):
    stand_in = (
        "import test_gpu as t\nt.Hardware.card_for, t.Hardware.target = lambda *_: t.HostCard(), t.HostCard.target"
    )
    Path("cards.py").write_text(f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
{stand_in * isinstance(card, HostCard)}
import argand
argand.job.spread.arrangement = lambda process, target, ranks: process.layout(target, 1, ranks)
model = {HEAVY.written()}
argand.run({{"model": model}}, out="many", device="cuda", time=0.1, thermalise=0, seed=1, replicas=1, limit=1)
""")
    command(ranks=2, program=["cards.py"])
    expected = argand.run(HEAVY, time=0.1, thermalise=0, seed=1, replicas=1, limit=1)
    np.testing.assert_allclose(argand.report("many").histories["density"], expected.histories["density"], atol=1e-11)


def launches(plan):
    for step in plan:
        yield from launches(step.body) if isinstance(step, While) else [step] * isinstance(step, Launch)


@pytest.mark.skipif(not cuda, reason="needs numba-cuda")
@pytest.mark.filterwarnings("ignore")
@each_case
def test_every_kernel_compiles_to_ptx(monkeypatch, model, keys):
    @dataclass
    class Peers:
        rank = 0
        Send_init = Recv_init = partial(lambda *_, tag: Mock())

    card = HostCard()
    card.target = Simt()
    process = Process(model=model, seed=1, step=0.01, measure_every=0.05, **keys)
    layout = process.layout(Simt(), process.replicas, ranks=2)
    made = Ensemble(process, Lattice(layout, card=card, peers=Peers()))
    kernels = {
        (launch.kernel, len(launch.arguments)): launch
        for launch in launches([*made.plan, made.space.start(first=True)])
    }
    assert (halos._copy, 5) in kernels or not Cells(layout).neighbours()
    for launch in kernels.values():
        assert re.search(r"\.entry.*st\.global", cuda.ptx(launch), re.DOTALL), launch.kernel


@pytest.mark.skipif(CARDS, reason="there is a GPU")
def test_with_no_card_it_says_so(command):
    Path("run.toml").write_text(command("example", "chain").stdout)
    assert "device cuda" in command("run", "run.toml", "--device", "cuda", status=2).stderr
    assert "device cuda" in command("bench", "--device", "cuda", status=2).stderr
    assert not Path("runs").exists()
