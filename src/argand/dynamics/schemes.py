"""Integration schemes, for any space."""

from typing import Protocol

from argand.compute.plan import Plan
from argand.dynamics.flat_space import FlatSpace
from argand.dynamics.group_space import GroupSpace
from argand.dynamics.implicit import FIELDS, trapezoid
from argand.dynamics.process import ONE_DRIFT
from argand.dynamics.space import Space, Stage


class Scheme(Protocol):
    order: int  # weak: the bias of an average falls as this power of the step
    fields: int  # how many it needs besides the space's

    def step(self, space: Space, cooling: Plan) -> Plan:
        """The rest of a step, once the drift at its start is known, its size is chosen and its noise is drawn."""


class Euler:
    order, fields = 1, 0

    def step(self, space: Space, cooling: Plan) -> Plan:
        return [space.move(Stage(), space.field), *cooling]


class SecondOrder:
    """Heun's scheme, with two corrections for the curvature of a group.

    The factor 1 + Nε/3 on the drift makes the equilibrium right to second order. But such a step lasts ε(1 + Nε/6),
    not ε. Without the lag that allows for it, an adaptive step would weight configurations wrongly at first order.
    """

    order, fields = 2, 0

    def step(self, space: Space, cooling: Plan) -> Plan:
        n, trial = space.curvature, space.trial
        return [
            space.move(Stage(lag=n / 6), trial),
            *space.add_drift(trial, space.drift.after()),
            space.move(Stage(weight=0.5, curvature=n / 3, lag=n / 6), space.field),
            *cooling,
        ]


class LeimkuhlerMatthews:
    """Half of the noise, then the drift with the same half again. The equilibrium is taken between the two.

    There it is right to second order for one drift a step, and exact for a Gaussian at any stable step. So a step
    here ends the move that the last one began, and begins its own. The factor 1 + Nε/12 is for the group's curvature.
    """

    order, fields = 2, 0

    def step(self, space: Space, cooling: Plan) -> Plan:
        assert isinstance(space, GroupSpace)
        return [space.end_move(Stage(curvature=space.curvature / 12)), *cooling, space.begin_move()]


class Implicit:
    """Heun's scheme with the trial point equal to the end. It is stable at any step, and exact for a Gaussian."""

    order, fields = 2, FIELDS

    def step(self, space: Space, cooling: Plan) -> Plan:
        assert isinstance(space, FlatSpace)
        return [*trapezoid(space), *cooling]


SCHEMES: dict[str, Scheme] = {
    "second-order": SecondOrder(),
    ONE_DRIFT: LeimkuhlerMatthews(),
    "euler": Euler(),
    "implicit": Implicit(),
}
