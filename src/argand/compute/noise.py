"""Gaussian noise as a pure function of (seed, stream, replica, step, site, direction).

Philox4x32-10 (Salmon et al., SC11) turns that counter into bits and Box–Muller turns the bits into normals, so no
layout, thread count or restart changes a number. A uniform has 32 bits, which ends the tails at 6.7 σ.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

from argand.compute.lanes import Index, Real, Value, sqrt

MOST_REPLICAS = 2**20
_WORD = 0xFFFFFFFF
_ONE = 0x3FF0000000000000  # the bits of 1.0


class Stream(IntEnum):
    """Independent uses of one seed. Stored runs depend on these numbers."""

    DYNAMICS = 0
    START = 1


@dataclass(frozen=True)
class Noise:
    """The noise of one step of the replicas in the lanes."""

    seed: Value
    stream: Stream
    replica: Value
    step: Value

    def normals(self, site: Value, direction: Index) -> Iterator[Value]:
        """As many unit normals as are taken."""
        for block in count():
            place = direction * 256 + (block + (self.stream << 16))
            words = philox((site, place, self.step, self.step >> 32 << 20 | self.replica), self.seed)
            for first, second in (words[:2], words[2:]):
                radius = sqrt(-2 * _log(_uniform(first)))
                yield from (radius * side for side in _turn(_uniform(second)))


def philox(counter: tuple[Value, Index, Value, Value], key: Value) -> tuple[Value, Value, Value, Value]:
    """Words are the low 32 bits of a value; what lies above them is ignored."""
    a, b, c, d = counter
    for turn in range(10):
        p, q = (a & _WORD) * 0xD2511F53, (c & _WORD) * 0xCD9E8D57
        a, c = q >> 32 ^ b ^ (key + turn * 0x9E3779B9), p >> 32 ^ d ^ ((key >> 32) + turn * 0xBB67AE85)
        b, d = q, p
    return a & _WORD, q & _WORD, c & _WORD, p & _WORD


def _uniform(word: Value) -> Value:
    """(word + ½) / 2³², which lies strictly between 0 and 1."""
    return (word << 20 | _ONE).bits() - (1 - 2.0**-33)


def _polynomial(x: Value, coefficients: list[float]) -> Real:
    total: Real = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _log(x: Value) -> Value:
    """For 0 < x < 1, to 1e-14: x = 2ᵉ m with m within √2 of 1, and log m = 2 artanh((m − 1) / (m + 1))."""
    biased = (x.bits() + (_ONE - 0x3FE6A09E667F3BCD)) >> 52
    m = (x.bits() - (biased << 52) + _ONE).bits()
    exponent = (biased | 0x4330000000000000).bits() - (2.0**52 + 1023)
    s = (m - 1) / (m + 1)
    return s * _polynomial(s * s, [2 / k for k in range(1, 17, 2)]) + exponent * math.log(2)


def _turn(u: Value) -> tuple[Real, Real]:
    """cos and sin of 2π(u − ½), to 1e-13: their series at a quarter of the angle, doubled twice."""
    x = (u - 0.5) * (math.pi / 2)
    cos = _polynomial(x * x, [(-1) ** k / math.factorial(2 * k) for k in range(8)])
    sin = x * _polynomial(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)])
    for _ in range(2):
        cos, sin = cos * cos - sin * sin, (cos + cos) * sin
    return cos, sin
