"""BiCGStab, which is quick while the spectrum keeps to one side of zero. A source on which it stalls says so."""

from __future__ import annotations

from argand.compute.complex import Complex, dot
from argand.compute.flow import each, loop
from argand.compute.lanes import Value, in_lanes, maximum, minimum, sqrt, where
from argand.compute.plan import Plan, While, launch
from argand.lattice.checkerboard import EVEN
from argand.lattice.lattice import Lattice
from argand.models.quarks.krylov import Krylov, Number, if_finite, look

_LEAST_COSINE, _SLOW = 0.7, 20.0  # Sleijpen and van der Vorst's guard on ω, after so many iterations with no new lowest
_LOST = 1e8  # |r|² over its lowest
_PATIENCE = 30.0  # iterations since the lowest, over those before it


def plan(lattice: Lattice, s: Krylov) -> Plan:
    iteration = [
        *s.times_p(lattice),
        launch(_alpha, 1, s),
        lattice.launch(_half_way, s),
        *s.times_r(lattice),
        launch(_omega, 1, s),
        lattice.launch(_whole_way, s),
        launch(look, 1, s),
    ]
    return [launch(look, 1, s), While(s.underway, iteration)]


def _alpha(_: Value, s: Krylov) -> None:
    s.count_iteration()
    for k in each(s.sources, 1):
        s[k, Number.ALPHA] = if_finite(s.going(k), s[k, Number.RHO] * s.first.total(k).reciprocal())


def _half_way(tile: Value, s: Krylov) -> None:
    for x, slot in s.board.sites(tile, EVEN):
        for source in loop(0, s.sources):
            alpha = s[source, Number.ALPHA]
            for k in s.colours(source):
                s.r[x, k] = dot([-alpha], [s.v[slot, k]], start=s.r[x, k])


def _omega(_: Value, s: Krylov) -> None:
    for k in each(s.sources, 1):
        along, shadow_t, shadow_r, lengths = (s.second.total(4 * k + j) for j in range(4))
        tt, rr = map(in_lanes, lengths.parts())
        lowest, since = map(in_lanes, s[k, Number.LOWEST].parts())
        omega = along * (maximum(where(since > _SLOW, _LEAST_COSINE, 0.0) * sqrt(tt * rr / along.abs2()), 1.0) / tt)
        omega, goal = if_finite(s.going(k), omega), in_lanes(s[k, Number.GOAL].re)
        rho, left = shadow_r - omega * shadow_t, rr - 2 * (omega.conjugate() * along).re + tt * omega.abs2()
        beta = if_finite(s.going(k), rho * s[k, Number.ALPHA] * (s[k, Number.RHO] * omega).reciprocal())
        since = where(left < lowest, 0.0, since + 1)
        unsolved = s.going(k) & ~(left <= goal)
        stalled = unsolved & ~(
            (left < _LOST * lowest)
            & (2 * since < s.iterations.value + _PATIENCE)
            & (2 * s.iterations.value < s.most_iterations)
            & (beta.abs2() > 0)
        )
        s[k, Number.OMEGA], s[k, Number.BETA], s[k, Number.RHO] = omega, beta, rho
        s[k, Number.LOWEST] = Complex(minimum(left, lowest), since)
        s[k, Number.STALLED] = Complex(where(stalled, 1.0, s[k, Number.STALLED].re))
        s.go_on(k, unsolved & ~stalled)


def _whole_way(tile: Value, s: Krylov) -> None:
    for x, slot in s.board.sites(tile, EVEN):
        for source in loop(0, s.sources):
            alpha, omega, beta = (s[source, number] for number in (Number.ALPHA, Number.OMEGA, Number.BETA))
            for k in s.colours(source):
                r, p = s.r[x, k], s.p[x, k]
                s.x[slot, k] = dot([alpha, omega], [p, r], start=s.x[slot, k])
                s.r[x, k] = r = dot([-omega], [s.t[slot, k]], start=r)
                s.p[x, k] = dot([beta], [dot([-omega], [s.v[slot, k]], start=p)], start=r)
