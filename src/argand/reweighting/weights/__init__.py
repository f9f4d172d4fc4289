"""The phase-quenched weight of each family of models."""

from argand.errors import InputError
from argand.models import (
    BoseGas,
    Chain,
    Field,
    Formula,
    HeavyDense,
    Ikkt,
    Model,
    RandomMatrix,
    Staggered,
    Vector,
    YangMills,
)
from argand.reweighting.weights.densities import OfDensity
from argand.reweighting.weights.flat import OfVector
from argand.reweighting.weights.line import OfChain
from argand.reweighting.weights.links import OfHeavyDense, OfLinks
from argand.reweighting.weights.matrices import OfIkkt, OfRandomMatrix
from argand.reweighting.weights.quarks import OfStaggered
from argand.reweighting.weights.weight import Weight

_WEIGHTS: dict[type[Model], type[Weight]] = {
    Formula: OfDensity,
    Field: OfDensity,
    BoseGas: OfDensity,
    Vector: OfVector,
    Chain: OfChain,
    YangMills: OfLinks,
    HeavyDense: OfHeavyDense,
    Staggered: OfStaggered,
    RandomMatrix: OfRandomMatrix,
    Ikkt: OfIkkt,
}


def of(model: Model, threads: int = 1) -> Weight:
    """A subclass has another action, so the class itself decides."""
    if type(model) not in _WEIGHTS:
        raise InputError(
            f"reweighting needs an action, and a model of the kind {model.kind} gives only a drift: "
            "write it as a formula or a field"
        )
    return _WEIGHTS[type(model)](model, threads)
