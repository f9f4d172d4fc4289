"""Variables that move too slowly for the run, though no observable shows it.

A slow one must at least be in equilibrium, where ⟨z K⟩ = −1. And no result may go with it from replica to replica.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from argand.analysis.checks.doubts import Doubt
from argand.analysis.checks.mixing import correlation_pulls
from argand.examination.side_run import SideRun
from argand.examination.singularities import entries_of
from argand.formulas.graph import Node, split, symbols
from argand.models import FlatModel
from argand.models.density import Density

CHECK = "slow variables"
_MOST_COMPONENTS, _FEWEST_REPLICAS, _MOST_NUMBERS = 256, 4, 2**21
_REPLICAS_PER_AXIS = 16  # with fewer, a principal axis is one of chance
_SURE, _RELATED = 4.0, 3.7  # standard deviations
_ADVICE = "Rescale the variables so that all have about the same width, or run for far longer."


def doubts(side: SideRun) -> Iterator[Doubt]:
    """On a lattice, the variables are the means of the fields."""
    model, values = side.model, side.values[:, side.valid.all(axis=0)]
    assert isinstance(model, FlatModel)
    if values.shape[1] < _FEWEST_REPLICAS:
        return
    some = np.arange(values.shape[-1])[:: -(-values.shape[-1] // _MOST_COMPONENTS)]
    angles, plain = some[side.angles[some]], some[~side.angles[some]]
    z, turns = values[..., plain].mean(axis=2), np.exp(1j * values[..., angles].real).mean(axis=2)
    z = z - z.mean(axis=(0, 1))
    principal = np.linalg.eigh(np.einsum("lri,lrj->ij", z.real, z.real))[1].T[::-1]
    axes = np.vstack([np.eye(len(plain)), principal[: max(1, z.shape[1] // _REPLICAS_PER_AXIS)]])
    features = np.concatenate([z.real @ axes.T, turns.real, turns.imag], axis=-1)
    slow = ((features[-1] - features[0]) ** 2).mean(axis=0) < features.var(axis=(0, 1))
    if not slow.any():
        return
    if not side.process.cooled and (free := _far_from_equilibrium(model, values, plain, axes[slow[: len(axes)]])):
        detail = f"{_called(model, free)} is still spreading: it is too slow to have reached its equilibrium."
        if (coupled := _coupled(model, free)) != []:
            yield Doubt(CHECK, detail, _ADVICE, observables=coupled or ())
    places = features[..., slow].mean(axis=0).T
    places = np.vstack([places, (places - places.mean(axis=1, keepdims=True)) ** 2])
    for name, means in side.run.by_replica().items():
        means = means[: side.process.replicas][side.valid.all(axis=0)]
        parts = np.array([part for part in (means.real, means.imag) if part.std() > 1e-9 * abs(means).max()])
        if len(parts) and correlation_pulls(places, parts).max() > _RELATED + 0.2 * np.log(len(places)):
            detail = "From replica to replica, the results go with a variable that hardly moves in the run."
            yield Doubt(CHECK, detail, _ADVICE, observables=[name])


def _far_from_equilibrium(model: FlatModel, values: np.ndarray, plain: np.ndarray, axes: np.ndarray) -> list[int]:
    """The components of those axes. A direction on which the action does not depend has no equilibrium to reach."""
    if not len(axes):
        return []
    values = values[:: max(1, min(len(values) // 2, values.size // _MOST_NUMBERS))]
    on_sites = np.array([model.forces_of(look) for look in values])[..., plain]
    forces, z = on_sites.sum(axis=2), values[..., plain].mean(axis=2)
    sizes = np.sqrt((abs(on_sites) ** 2).mean(axis=(0, 1, 2))) + 1e-300
    scaled = (forces / sizes).reshape(-1, len(plain))
    _, singular, directions = np.linalg.svd(np.vstack([scaled.real, scaled.imag]), full_matrices=False)
    flat = np.linalg.qr((directions[singular < 1e-9 * len(scaled) ** 0.5] / sizes).T)[0]
    axes = axes - axes @ flat @ flat.T
    axes = axes[(lengths := np.linalg.norm(axes, axis=1)) > 0.1] / lengths[lengths > 0.1, None]
    virials = -(((z - z.mean(axis=(0, 1))) @ axes.T) * (forces @ axes.T)).real.mean(axis=0)
    mean, count, sure = virials.mean(axis=0), len(virials), _SURE + 0.2 * np.log1p(len(axes))
    unlikely = abs(np.log(np.maximum(mean, 1e-9))) > sure * (2 / count) ** 0.5
    off = unlikely & (abs(mean - 1) > sure * virials.std(axis=0) / (count - 1) ** 0.5)
    return plain[(abs(axes[off]) > 0.3 * abs(axes[off]).max(axis=1, keepdims=True, initial=0)).any(axis=0)].tolist()


def _called(model: FlatModel, components: list[int]) -> str:
    names = getattr(model, "components", None)
    return f"The variable {names[components[0]] if names else components[0]}"


def _coupled(model: FlatModel, components: list[int]) -> list[str] | None:
    """The observables that the terms of the action join to these, or None if that is not known."""
    if not isinstance(model, Density) or model.functions:
        return None

    def read(formula: Node) -> set[int]:
        return {symbol.detail[0] for symbol in symbols([formula], "variable")}

    def terms(formula: Node) -> list[Node]:
        rest = split(formula)[1]
        return [term for part in rest.operands for term in terms(part)] if rest.operation == "sum" else [rest]

    reached, groups = set(components), list(map(read, terms(model.density)))
    while more := {k for group in groups if group & reached for k in group} - reached:
        reached |= more
    return entries_of(model, [name for name, formula in model.formulas.items() if read(formula) & reached])
