"""Conjugate gradients on A†A x = A†r. It is slow, but it converges also where the spectrum lies around zero."""

from __future__ import annotations

from dataclasses import replace

from argand.compute.complex import Complex, dot
from argand.compute.flow import each, loop
from argand.compute.lanes import Value, in_lanes
from argand.compute.plan import Launch, Plan, While, launch
from argand.lattice.checkerboard import EVEN
from argand.lattice.lattice import Lattice
from argand.models.quarks.krylov import Krylov, Number, if_finite, look
from argand.models.quarks.operator import Packed


def plan(lattice: Lattice, s: Krylov, adjoint: Packed, pack_adjoint: Launch) -> Plan:
    iteration = [
        *replace(s, hops=adjoint).times_r(lattice),
        launch(_beta, 1, s),
        lattice.launch(_turn, s),
        *replace(s, r=s.p, t=s.v).times_r(lattice),
        launch(_alpha, 1, s),
        lattice.launch(_advance, s),
        launch(look, 1, s),
    ]
    return [launch(look, 1, s), While(s.underway, [pack_adjoint, While(s.underway, iteration)])]


def _beta(_: Value, s: Krylov) -> None:
    """ρ = |A†r|². α is zero until the first step is made."""
    s.count_iteration()
    for k in each(s.sources, 1):
        rho, left = map(in_lanes, s.second.total(4 * k + 3).parts())
        s.go_on(k, left > s[k, Number.GOAL].re)
        begun = s.going(k) & (in_lanes(s[k, Number.ALPHA].re) > 0)
        s[k, Number.BETA], s[k, Number.RHO] = if_finite(begun, Complex(rho / s[k, Number.RHO].re)), Complex(rho)


def _turn(tile: Value, s: Krylov) -> None:
    for x, slot in s.board.sites(tile, EVEN):
        for source in loop(0, s.sources):
            for k in s.colours(source):
                s.p[x, k] = dot([s[source, Number.BETA].re], [s.p[x, k]], start=s.t[slot, k])


def _alpha(_: Value, s: Krylov) -> None:
    for k in each(s.sources, 1):
        s[k, Number.ALPHA] = if_finite(s.going(k), s[k, Number.RHO] * (1 / s.second.real_total(4 * k + 3)))


def _advance(tile: Value, s: Krylov) -> None:
    for x, slot in s.board.sites(tile, EVEN):
        for source in loop(0, s.sources):
            alpha = s[source, Number.ALPHA].re
            for k in s.colours(source):
                s.x[slot, k] = dot([alpha], [s.p[x, k]], start=s.x[slot, k])
                s.r[x, k] = dot([-alpha], [s.v[slot, k]], start=s.r[x, k])
