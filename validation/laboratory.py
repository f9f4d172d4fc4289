"""The laboratory against both papers, and its errors against their scatter:

    python validation/laboratory.py [papers | errors] [--figures DIR] [--threads N]

`papers` runs the shipped examples as they are, and can copy their figures, reduced for the docs, to DIR.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import argand
from argand.analysis.estimates import with_error
from argand.job import examples, runfile

BARE = {"interpolate": [], "density": []}
PLAIN = np.array([[-0.4935, -0.4023, -0.2777], [0.0133, 0.0216, 0.0347]])  # Fig. 2 at t = 0.24, from 3e7 trajectories
outcomes = []


def claim(holds, text):
    outcomes.append(bool(holds))
    print(f"{'ok    ' if holds else 'FAILED'} {text}", flush=True)


def run(command, source, figures=None, **keys):
    """`figures` gives the plots to keep their new names."""
    tables = runfile.parse(examples.text(source), source) if isinstance(source, str) else source
    keys = keys if command is argand.spectrum else {"seed": 1, "threads": OPTIONS.threads} | keys
    with tempfile.TemporaryDirectory() as folder:
        found = command(tables, out=folder, **keys)
        for plot, name in (figures or {}).items() if OPTIONS.figures else ():
            image = Image.open(Path(folder, f"{plot}.png")).convert("RGB").quantize(32, Image.Quantize.FASTOCTREE)
            image.save(OPTIONS.figures / f"{name}.png", optimize=True)
    return found


def eq_20(z, t):
    odd = {"inverse": 1 / z + 0 * t, "z": z + 2 * t / z, "z3": z**3 + 12 * t * z + 12 * t**2 / z}
    return odd | {"z2": z**2 + 6 * t, "z4": z**4 + 20 * t * z**2 + 60 * t**2}


def eq_23(z, t):
    b, s = 1 / np.sinh(2 * t), (1 - np.exp(-4 * t)) / 2
    u = b * s * z
    odd = {"inverse": 1 / u, "z": s / u + u, "z3": 3 * s**2 / u + 6 * s * u + u**3}
    return odd | {"z2": 3 * s + u**2, "z4": 15 * s**2 + 10 * s * u**2 + u**4}


def powers():
    for name, closed in ("pure-pole", eq_20), ("growing-mode", eq_23):
        found = run(argand.evolve, name, {"curves": name})
        curves, exact = found["observables"], closed(found["start"][0], found["times"])
        worst = max(abs(curves[key]["evolved"] - exact[key]).max() for key in exact)
        claim(worst < 1e-8, f"{name}: the solver is within {worst:.1e} of the closed forms ({found['seconds']:.0f} s)")
        pull = max(curves[key]["pull"].max() for key in ("z2", "z4"))
        claim(pull < 4, f"{name}: even powers agree, with a largest pull of {pull:.1f}")
        parts = [float(curves[key]["parts_at"]) for key in ("inverse", "z", "z3")]
        claim(0.055 < min(parts) <= max(parts) <= 0.1, f"{name}: odd powers part at {parts}")
    values = run(argand.spectrum, "growing-mode", {"spectrum": "spectrum"})["eigenvalues"]
    worst = abs(values - 2 * (1 - np.arange(len(values)))).max()
    claim(worst < 1e-8, f"growing-mode: {len(values)} eigenvalues are 2, 0, −2, … within {worst:.0e}")


def figure_2():
    print(found := run(argand.pole, "pole-flux", {"flux": "pole-flux"}))
    flux, error, k = found["drift_flux"], found["error"], list(found["times"]).index(0.24)
    claim(abs(found["earliest"] - 0.21907) < 1e-5 and not flux[0].any(), "nothing before t = 0.21907")
    claim((flux[1:4] < -5 * error[1:4]).all(), "a signal at every radius from t = 0.23 to 0.25")
    pulls = (flux[k] - PLAIN[0]) / np.hypot(error[k], PLAIN[1])
    claim((abs(pulls) < 3).all(), f"the plain estimates at t = 0.24 have the pulls {pulls.round(1)}")
    claim(error[k, 2] < 0.02 * abs(flux[k, 2]), f"{error[k, 2] / abs(flux[k, 2]):.1%} at radius 0.01")
    pulls = found["limit"]["drift_flux"][1:] / found["limit"]["error"][1:]
    claim(np.isfinite(pulls[-1]) and np.nanmax(abs(pulls)) < 4, f"the limit is zero, with the pulls {pulls.round(1)}")

    found = run(argand.evolve, "late-boundary", {"interpolation": "late-boundary", "density": "probability"})
    for one in found["interpolation"]:
        seen, remaining = one["observables"]["z"]["boundary_term"], one["t"] - one["tau"][:-1]
        between = (remaining > 0.27) & (one["tau"][:-1] > 0.1)
        holds = not seen[remaining < 0.219].any() and seen[between].all()
        claim(holds, f"F at t = {one['t']}: a boundary term in {seen.sum()} intervals, all with t − τ > 0.219")
    distances = [
        f"{p['distance']:.3f} ({p['noise']:.3f} by chance, error {p['error']:.3f})" for p in found["densities"]
    ]
    claim(len(distances) == 2, f"P at t = 1 and in the limit is the histogram, to {' and '.join(distances)}")


def imaginary_noise():
    widths = []
    for noise in 0, 0.5, 2:
        found = run(
            argand.evolve, "imaginary-noise", {"density": f"noise-{noise}"} if noise < 1 else {}, imaginary_noise=noise
        )
        pull = max(curve["pull"].max() for curve in found["observables"].values())
        widths.append(found["diagnostics"]["norm"]["process"][-1].real)
        claim(pull < 4 and len(found["densities"]) == 2, f"N_I = {noise}: a largest pull of {pull:.1f}")
    claim(widths[0] < widths[1] < widths[2], f"⟨y²⟩ at t = 1 is {np.round(widths, 2)}")


def cooling():
    for name in "cooling-vector", "cooling-chain":
        found = run(argand.evolve, name, {"curves": name})
        pull = max(curve["uncooled"]["pull"].max() for curve in found["observables"].values())
        others = {key: round(float(curve["uncooled"]["pull"][-1])) for key, curve in found["diagnostics"].items()}
        claim(pull < 4 < min(others.values()), f"{name}: invariants have a largest pull of {pull:.1f}, others {others}")


def calibrated(pulls, text):
    """Where the step's bias counts, errors are meant to be on the large side."""
    spread, worst = np.sqrt(np.mean(np.square(pulls))), np.abs(pulls).max()
    claim(0.6 < spread < 1.25 and worst < 4.5, f"{text}: {np.size(pulls)} pulls, rms {spread:.2f}, largest {worst:.1f}")


def errors():
    sound = {
        "quartic": ({"action": "(1+i)*z^2/2 + z^4/4"}, "z^2", "0.5+0.2i"),
        "a distant pole": ({"weight": "(z - i)^1.5*exp(-4.8*z^2)"}, "z", "1"),
        "a pole that is reached": ({"weight": "z^2*exp(-z^2)"}, "z^2", "0.3+0.5i"),
        "the circle": ({"action": "-(2+0.3i)*cos(z)", "angles": ["z"]}, "cos(z)", "1"),
    }
    for name, (model, observable, start) in sound.items():
        tables = {"model": {"kind": "formula", "variables": ["z"], **model}, "observables": {"o": observable}}
        keys = {"start": start, "times": [0.1, 0.5], "trajectories": 10**5, **BARE}
        curves = [run(argand.evolve, tables, seed=seed, **keys)["observables"]["o"] for seed in range(16)]
        pulls = [(c["process"] - c["evolved"]).view(float) / np.array(c["error"]).view(float) for c in curves]
        calibrated(pulls, f"evolve, {name}")

    runs = [run(argand.pole, "pole-flux", seed=seed, times=[0.24], trajectories=2e5) for seed in range(12)]
    for key, error in ("drift_flux", "error"), ("diffusive_flux", "diffusive_error"):
        values, sizes = (np.array([found[name][0] for found in runs]) for name in (key, error))
        calibrated((values - values.mean(axis=0)) / sizes * np.sqrt(12 / 11), f"pole, {key}")
        print("      ", *map(with_error, values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(12)))


def known_fluxes():
    # From a real start the pure pole's process is Bessel's, and P(x) = x/x₀ times a Gaussian minus its mirror image.
    found = run(argand.pole, "pure-pole", start=2, times=0.1, trajectories=1e6)
    x = found["radii"][:, None] * np.linspace(0.9, 1.1, 2001)
    exact = -np.mean(np.exp(-((x - 2) ** 2) / 0.4) - np.exp(-((x + 2) ** 2) / 0.4), axis=1) / np.sqrt(0.4 * np.pi)
    pulls, share = (found["drift_flux"][0] - exact) / found["error"][0], abs(found["error"][0] / exact).max()
    claim(abs(pulls).max() < 3.5, f"a known flux of {exact[-1]:.1e} to {share:.1%}, with the pulls {pulls.round(1)}")

    # For the pure pole L_c (1/z) = 0, so all that ⟨1/z⟩ loses goes through the pole.
    times = np.array([0.14, 0.15, 0.16])
    flux = run(argand.pole, "pure-pole", times=times[1], trajectories=2e6)["observables"]["inverse"]["limit"]
    curve = run(argand.evolve, "pure-pole", times=times, trajectories=2e6)["observables"]["inverse"]
    rate, noise = np.ptp(curve["process"].imag) / 0.02, np.hypot(*curve["error"].imag[::2]) / 0.02
    lost, error = -flux["total_flux"][0].imag, flux["total_error"][0].imag
    text = f"Im ⟨1/z⟩ changes at the rate {with_error(rate, noise)}, and the flux gives {with_error(lost, error)}"
    claim(abs(rate - lost) < 3 * np.hypot(noise, error) < rate / 2, text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=("papers", "errors"))
    parser.add_argument("--figures", type=Path)
    parser.add_argument("--threads", type=int)
    OPTIONS = parser.parse_args()
    for part, checks in {
        "papers": (powers, figure_2, imaginary_noise, cooling),
        "errors": (errors, known_fluxes),
    }.items():
        if OPTIONS.part in (None, part):
            began = time.monotonic()
            for check in checks:
                check()
            print(f"{part}: {time.monotonic() - began:.0f} s\n")
    print(f"{sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
    sys.exit(not all(outcomes))
