"""Gauge cooling: U_μ(x) → g(x) U_μ(x) g(x+μ)⁻¹ with g = exp(−αG), where G is the gradient of the unitarity norm.

All sites are cooled at once, so any extents and any layout give the same sweep. It cannot raise the norm. With
A = Σ UU† over the links that leave a site and B = Σ U†U over those that arrive, G is the traceless part of A − B,
and e^(a+b) ≤ (e^2a + e^2b)/2 bounds the new Σ tr U†U by Σ_x ½ tr(g⁴A + g⁻⁴B), with equality at g = 1. Each site
lowers its own term of that sum as long as α ≤ 1 / (2‖A + B‖ + 2|G|).
"""

from argand.compute.flow import Variable, loop
from argand.compute.group import exp_small
from argand.compute.lanes import Value, blend, in_lanes, sqrt
from argand.compute.matrix import Matrix
from argand.compute.plan import Plan
from argand.dynamics.cooling import Cooling
from argand.lattice.cells import Read
from argand.lattice.fields import Field
from argand.lattice.lattice import Lattice
from argand.lattice.tally import Tally
from argand.models.gauge import Gauge

_RATE = 0.8  # of the bound on α; at the bound itself a checkerboard would only change its sign


def sweep(lattice: Lattice, u: Gauge, g: Field, cooling: Cooling) -> Plan:
    directions = range(u.grid.dimensions)
    return [
        *lattice.with_halo(u.field, [Read(mu, down=mu) for mu in directions], lattice.launch(_descend, u, g, cooling)),
        *lattice.with_halo(g, [Read(0, up=mu) for mu in directions], lattice.launch(_transform, u, g, cooling)),
    ]


def measure_norm(tile: Value, u: Gauge, norm: Tally) -> None:
    """The mean of tr U†U / N − 1."""
    share = 1 / (u.grid.volume * u.grid.dimensions)
    with norm.collecting(tile) as collect:
        for x in u.grid.sites(tile):
            for mu in loop(0, u.grid.dimensions):
                collect(x, (u[x, mu].abs2() / u.group.n - 1) * share)


def _descend(tile: Value, u: Gauge, g: Field, cooling: Cooling) -> None:
    n, directions = u.group.n, u.grid.dimensions
    share = 1 / (u.grid.volume * directions * n)
    with cooling.norm.collecting(tile) as add_norm, cooling.gain.collecting(tile) as add_gain:
        for x in u.grid.sites(tile):
            leaving, arriving = Variable(Matrix.identity(n, 0.0)), Variable(Matrix.identity(n, 0.0))
            for mu in loop(0, directions):
                u.field.prefetch(x.next(), mu)
                leaving.value += u[x, mu].gram()
                u.field.prefetch(x.next().down(mu), mu)
                arriving.value += u[x.down(mu), mu].dagger().gram()
            a, b = leaving.value.hermitian(), arriving.value.hermitian()
            gradient, both = (a - b).traceless(), a + b
            largest_eigenvalue = in_lanes(both.trace().re) / n + sqrt(both.traceless().abs2() * (1 - 1 / n))
            rate = 0.5 * _RATE / (largest_eigenvalue + sqrt(gradient.abs2()))
            g[x, 0] = exp_small(gradient * -rate)
            add_norm(x, (a.trace() - directions * n) * share)
            add_gain(x, 2 * rate * gradient.abs2() * share)  # to first order


def _transform(tile: Value, u: Gauge, g: Field, cooling: Cooling) -> None:
    cooled = cooling.cooled
    for x in u.grid.sites(tile):
        for mu in loop(0, u.grid.dimensions):
            u.field.prefetch(x.next(), mu)
            g.prefetch(x.next().up(mu), 0)
            u.field[x, mu] = blend(cooled & x.exists, g[x, 0] @ u[x, mu] @ u.inverse(g[x.up(mu), 0]), u[x, mu])
