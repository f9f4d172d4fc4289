"""A formula model as the solvers take it."""

from argand.models import Formula
from argand.theory.function import Function


def action_of(model: Formula) -> Function:
    """It knows the parameters of the observables too."""
    return Function(model.density, model.parameters_in(model.density, *model.formulas.values()), model.periodic)


def observables_of(model: Formula) -> dict[str, Function]:
    """Those that are formulas."""
    action = action_of(model)
    return {name: action.of(mean.operands[0]) for name, mean in model.formulas.items()}
