"""Leimkuhler and Matthews' scheme against Heun's, whose steps may be unequal: python validation/schemes.py

The cases have weak couplings, few and many colours, stiff quarks, and poles nearby. Where both runs pass, no pull may
be over 4, and most must pass. None may fail that passes with Heun's scheme.
"""

import sys
import tempfile

import numpy as np

import argand
from argand import HeavyDense, YangMills
from argand.report.text import table

CASES = {
    "SU(2) 8^4, beta = 6": (YangMills(lattice=[8] * 4, beta=6, colours=2), 20),
    "SU(2) 12^3, beta = 14": (YangMills(lattice=[12] * 3, beta=14, colours=2), 30),
    "SU(2) 48^2, beta = 8+0.3i": (YangMills(lattice=[48] * 2, beta="8+0.3i", colours=2), 30),
    "SU(3) 6^4, beta = 12": (YangMills(lattice=[6] * 4, beta=12), 15),
    "SU(3) 4^4, beta = 2": (YangMills(lattice=[4] * 4, beta=2), 40),
    "SU(5) 6^3, beta = 30": (YangMills(lattice=[6] * 3, beta=30, colours=5), 15),
    "Symanzik 4^4, beta = 4.6": (YangMills(lattice=[4] * 4, beta=4.6, gauge_action="symanzik"), 20),
    **{
        f"heavy dense 4^4, mu = {mu}": (HeavyDense(lattice=[4] * 4, beta=6.2, kappa=0.12, mu=mu), 30)
        for mu in (1.3, 1.43, 1.7)
    },
    "heavy dense 24x6, 8 flavours": (HeavyDense(lattice=[24, 6], beta=14, kappa=0.3, mu=0.25, flavours=8), 40),
    "heavy dense SU(2) 6^2x12": (HeavyDense(lattice=[6, 6, 12], beta=8, kappa=0.2, mu=0.8, colours=2), 30),
}


def compared(model, time):
    """A row of the table, and whether the case holds."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        ours = argand.run(model, out=one, time=2 * time, seed=1, scheme="leimkuhler-matthews", progress=False)
        heun = argand.run(model, out=other, time=time, seed=2, scheme="second-order", progress=False)
        shortened = np.mean(ours.histories["steps"][ours.kept] > ours.settings.process.steps_per_row)
    pulls = [
        abs(part(a.value - b.value)) / np.hypot(a.error[k], b.error[k])
        for a, b in ((ours[name], heun[name]) for name in ours.trial.judged)
        for k, part in enumerate((np.real, np.imag))
        if a.error and b.error and a.error[k]
    ]
    doubts = [check.name for check in ours.checks if check.outcome != "passed"]
    holds = (ours.verdict, heun.verdict) != ("passed", "passed") or max(pulls) < 4
    holds &= (ours.verdict, heun.verdict) != ("failed", "passed")
    figures = (result["plaquette"].parts()[0] for result in (ours, heun))
    row = *figures, f"{max(pulls, default=np.nan):.1f}", f"{shortened:.1%}", ours.verdict, heun.verdict
    return (*row, ", ".join(doubts)), holds


if __name__ == "__main__":
    found = {name: compared(*case) for name, case in CASES.items() if " ".join(sys.argv[1:]) in name}
    heading = "", "plaquette", "Heun's", "largest pull", "rows shortened", "verdict", "Heun's", "doubts"
    print(*table([heading, *((name, *row) for name, (row, _) in found.items())]), sep="\n")
    rows, outcomes = zip(*found.values(), strict=True)
    holds = all(outcomes) and 2 * sum(row[4] == "passed" for row in rows) > len(rows)
    print("ok" if holds else "FAILED")
    sys.exit(not holds)
