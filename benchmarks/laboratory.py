"""The laboratory's speed: python benchmarks/laboratory.py"""

import tempfile

import argand
from argand.job import examples, runfile


def run(command, example, **keys):
    with tempfile.TemporaryDirectory() as folder:
        return command(runfile.parse(examples.text(example), example), out=folder, seed=1, **keys)


if __name__ == "__main__":
    bare = {"times": [0.5], "interpolate": [], "density": []}
    for example in "quartic", "pure-pole":
        run(argand.evolve, example, trajectories=1e5, **bare)  # compiles
        found = run(argand.evolve, example, trajectories=1e7, threads=1, **bare)
        seconds, steps = found["seconds"], found["steps"]
        print(f"evolve {example}, one thread: {seconds:.1f} s, {1e9 * seconds / steps:.1f} ns per trajectory and step")
    run(argand.pole, "pole-flux", times=[0.24], trajectories=1e5)
    for threads in 1, 2:
        found = run(argand.pole, "pole-flux", times=[0.24], threads=threads)
        flux, error = found["drift_flux"][0, 2], found["error"][0, 2]
        print(f"pole, {threads} threads: {flux:.4f} to {error / abs(flux):.1%} in {found['seconds']:.1f} s")
