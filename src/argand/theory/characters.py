"""The chain and two-dimensional Yang–Mills theory, from the characters of SU(N).

exp(f tr U + b tr U⁻¹) = Σ_r a_r χ_r(U), and a_r = Σ_q det c[l_j + q − i], where c are the Fourier coefficients of
exp(f z + b/z), and l_j is the length of row j of the Young diagram plus the number of rows below it. These determinants
cancel heavily, so they are taken in whole numbers, with as many bits as that needs.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import accumulate, combinations, islice
from typing import Any

import mpmath
import numpy as np

from argand.errors import InputError
from argand.theory.solution import WORST, Expectation, Solution, vanishing

type Levels = tuple[int, ...]  # the l_j, rising
_GOOD_BITS, _MOST_BITS = 100, 4096
_LARGEST_COUPLING = 1e4
_MOST_MINORS, _MOST_REPRESENTATIONS = 10**6, 20_000
_TOLERANCE, _FEWEST_TO_JUDGE = 1e-13, 200


class Coefficients:
    """The a_r, each with an error below 2^−100 of a_0."""

    def __init__(self, colours: int, forward: complex, backward: complex) -> None:
        if not abs(forward) + abs(backward) <= _LARGEST_COUPLING:
            raise InputError(f"the couplings of tr P and tr P⁻¹ add up to more than {_LARGEST_COUPLING:g}: too large")
        self.trivial = tuple(range(colours))
        bits = 160
        while bits <= _MOST_BITS:
            self._tabulate(forward, backward, bits)
            error = len(self._table) * math.factorial(colours + 2) * mpmath.ldexp(self._unit, bits * (colours - 1))
            if abs(self[self.trivial]) > mpmath.ldexp(error, _GOOD_BITS):
                return
            bits += bits // 2
        raise vanishing()

    def _tabulate(self, forward: complex, backward: complex, bits: int) -> None:
        n, self._bits = len(self.trivial), bits
        with mpmath.workprec(bits + 64):
            f, b, last = mpmath.mpc(forward), mpmath.mpc(backward), int(3 * (abs(forward) + abs(backward))) + bits
            # c[k] = f^k g[k] and c[−k] = b^k g[k]. The g are Bessel functions, whose recurrence is stable downwards.
            g = {k: mpmath.hyp0f1(k + 1, f * b) / mpmath.factorial(k) for k in (last, last + 1)}
            for k in range(last, 0, -1):
                g[k - 1] = k * g[k] + f * b * g[k + 1]
            c: dict[int, Any] = {}
            for sign, coupling in (1, f), (-1, b):
                powers = accumulate([coupling] * last, mpmath.fmul, initial=mpmath.mpc(1))
                c |= {sign * k: power * g[k] for k, power in enumerate(powers)}
            exponent = max(map(mpmath.mag, c.values())) - bits
            whole = {
                k: (int(mpmath.ldexp(z.real, -exponent)), int(mpmath.ldexp(z.imag, -exponent))) for k, z in c.items()
            }
        self._unit = mpmath.ldexp(1, exponent * n)
        self._table = {k: z for k, z in whole.items() if any(z)}
        self._first = min(self._table)
        sizes = [max(map(int.bit_length, whole.get(k, (0, 0)))) for k in range(self._first, max(self._table) + 1)]
        self._column_bits = np.lib.stride_tricks.sliding_window_view(np.pad(sizes, n - 1), n).max(axis=1)
        self.minors: dict[Levels, tuple[int, int]] = {(): (1, 0)}
        self._known: dict[Levels, Any] = {}

    def __getitem__(self, levels: Levels) -> Any:
        """Levels that are out of order give the sign of their permutation, and equal ones zero."""
        if len(set(levels)) < len(levels):
            return mpmath.mpc(0)
        sign = (-1) ** sum(x > y for x, y in combinations(levels, 2))
        levels = tuple(sorted(level - min(levels) for level in levels))
        if levels not in self._known:
            count = max(len(self._column_bits) - levels[-1], 0)
            bounds = sum(self._column_bits[level : level + count] for level in levels)
            shifts = np.flatnonzero(bounds >= self._bits * (len(levels) - 1)) + self._first
            terms = [self._minor(tuple(level + q for level in levels)) for q in shifts.tolist()]
            self._known[levels] = mpmath.mpc(sum(x for x, _ in terms), sum(y for _, y in terms)) * self._unit
        return sign * self._known[levels]

    def _minor(self, levels: Levels) -> tuple[int, int]:
        """det c[l_j − i], expanded along the last row."""
        if (found := self.minors.get(levels)) is None:
            real = imaginary = 0
            for j, level in enumerate(levels):
                x, y = self._table.get(level - len(levels) + 1, (0, 0))
                u, v = self._minor(levels[:j] + levels[j + 1 :])
                real, imaginary = x * u - y * v - real, x * v + y * u - imaginary
            found = self.minors[levels] = real, imaginary
        return found

    def with_trace(self, levels: Levels, power: int) -> Any:
        """a_r of the weight times tr U^power."""
        return sum(self[(*levels[:j], level - power, *levels[j + 1 :])] for j, level in enumerate(levels))


@mpmath.workprec(160)
def chain(colours: int, beta: complex, kappa: complex, mu: complex) -> Solution:
    """The product of the links has Haar's measure, so their number does not matter."""
    a = Coefficients(colours, beta + kappa * mpmath.exp(mu), beta + kappa * mpmath.exp(-mu))
    powers = {f"{name}{k}": sign * k for name, sign in (("trace", 1), ("inverse", -1)) for k in (1, 2, 3)}
    means = {name: complex(a.with_trace(a.trivial, power) / a[a.trivial]) for name, power in powers.items()}
    found = {name: Expectation.of(mean, 2.0**-_GOOD_BITS * (colours + abs(mean))) for name, mean in means.items()}
    return Solution("determinants of Bessel functions", found)


@mpmath.workprec(160)
def yang_mills(colours: int, plaquettes: int, beta: complex) -> Solution:
    """On a torus of V ≥ 2 plaquettes, Z = Σ_r (a_r/d_r)^V. Parseval's identity bounds the terms that are left out."""
    if plaquettes < 2:
        raise InputError("model.lattice: the character expansion needs at least two sites")
    coupling = mpmath.mpc(beta) / (2 * colours)
    a = Coefficients(colours, coupling, coupling)
    squares = Coefficients(colours, 2 * coupling.real, 2 * coupling.real)[a.trivial].real  # Σ |a_r|²
    rest = squares * (1 + mpmath.ldexp(1, 20 - _GOOD_BITS))
    z = slope = mpmath.mpc(0)
    moduli = [mpmath.mpf(0)]  # the partial sums of the terms' moduli
    for dimension, levels in islice(_representations(colours), _MOST_REPRESENTATIONS):
        left_out = (mpmath.sqrt(rest) / dimension) ** (plaquettes - 1) * mpmath.sqrt(squares) / dimension
        if len(moduli) > _FEWEST_TO_JUDGE:  # at weak coupling the bound is loose, and the later terms serve
            left_out = min(left_out, 100 * (moduli[-1] - moduli[len(moduli) // 2]))
        if left_out < _TOLERANCE * abs(z) or len(a.minors) > _MOST_MINORS:
            break
        others = (a[levels] / dimension) ** (plaquettes - 1) / dimension
        derivative = (a.with_trace(levels, 1) + a.with_trace(levels, -1)) / (2 * colours)
        z, slope = z + others * a[levels], slope + others * derivative
        moduli.append(moduli[-1] + abs(others) * (abs(a[levels]) + abs(derivative)))
        rest -= abs(a[levels]) ** 2
    if not left_out < WORST * abs(z):
        raise InputError("the character expansion converges too slowly: |beta| is too large for so small a lattice")
    plaquette = Expectation.of(
        complex(slope / z), float(2 * left_out * (1 + abs(slope / z)) / abs(z)) + _TOLERANCE / 100
    )
    zero = Expectation.of(0, 0)  # by centre symmetry
    return Solution("character expansion", {"plaquette": plaquette, "polyakov": zero, "polyakov_inverse": zero})


def _representations(colours: int) -> Iterator[tuple[int, Levels]]:
    """All of them, with their dimensions, which rise."""

    def volume(levels: Levels) -> int:
        return math.prod(y - x for x, y in combinations(levels, 2))

    trivial = tuple(range(colours))
    waiting, seen = [(1, trivial)], {trivial}
    while True:
        dimension, levels = heapq.heappop(waiting)
        yield dimension, levels
        for k in range(1, colours):
            if (wider := (*levels[:k], *(level + 1 for level in levels[k:]))) not in seen:
                seen.add(wider)
                heapq.heappush(waiting, (volume(wider) // volume(trivial), wider))
