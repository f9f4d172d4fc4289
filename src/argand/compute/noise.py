"""Gaussian noise as a pure function of (seed, stream, replica, step, site, direction).

Philox4x32-10 (Salmon et al., SC11) turns that counter into bits and Box–Muller turns the bits into normals, so no
layout, thread count or restart changes a number. A uniform has 32 bits, which ends the tails at 6.7 σ.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from argand.compute.elementary import ONE, bits, log_of_positive, polynomial
from argand.compute.lanes import Index, Value, sqrt, uniform

MOST_REPLICAS = 2**20
_WORD = 0xFFFFFFFF
_sqrt = np.frompyfunc(sqrt, 1, 1)


class Stream(IntEnum):
    """Independent uses of one seed. Stored runs depend on these numbers."""

    DYNAMICS = 0
    START = 1
    AREAS = 2
    SOURCES = 16  # and one more for each use
    HALVINGS = 4096  # times their number. A site with very many variables runs on into the streams below it.


@dataclass(frozen=True)
class Noise:
    """The noise of one step of the replicas in the lanes."""

    seed: Value
    stream: Index
    replica: Value
    step: Value

    def normals(self, site: Value, direction: Index, count: int) -> list[Value]:
        """Unit normals."""
        return self._drawn([(site, uniform(direction) * 256 + block) for block in range(-(-count // 4))], count)

    def four_each(self, sites: list[Value]) -> list[Value]:
        """Those of direction 0, for several sites at once."""
        return self._drawn([(site, uniform(0)) for site in sites], 4 * len(sites))

    def words(self, site: Value, block: Index) -> list[Value]:
        """Four, of 32 random bits each."""
        return list(self._words([(site, uniform(block))])[0])

    def _words(self, places: list[tuple[Value, Value]]) -> np.ndarray:
        """Arrays of values interleave the independent chains of arithmetic, which hides their latency."""
        sites, blocks = np.array(places, object).T
        when = (np.full(len(places), word) for word in (self.step, self.step >> 32 << 20 | self.replica))
        return np.stack(philox([blocks + np.array([uniform(self.stream) << 16]), sites, *when], self.seed), axis=1)

    def _drawn(self, places: list[tuple[Value, Value]], count: int) -> list[Value]:
        words = self._words(places)
        first, second = _uniform(words.reshape(-1, 2)[: -(-count // 2)].T)
        radius = _sqrt(-2 * log_of_positive(first, terms=8))  # to 1e-13
        return list(np.stack([radius * side for side in _turn(second)], axis=1).ravel()[:count])


def philox(counter: list[np.ndarray], key: Value) -> list[np.ndarray]:
    """Words are the low 32 bits of a value; what lies above them is ignored."""
    a, b, c, d = counter
    for turn in range(10):
        p, q = (a & _WORD) * 0xD2511F53, (c & _WORD) * 0xCD9E8D57
        low, high = np.array([key + turn * 0x9E3779B9]), np.array([(key >> 32) + turn * 0xBB67AE85])
        a, b, c, d = q >> 32 ^ b ^ low, q, p >> 32 ^ d ^ high, p
    return [word & _WORD for word in (a, b, c, d)]


def _uniform(word: np.ndarray) -> np.ndarray:
    """(word + ½) / 2³², which lies strictly between 0 and 1."""
    return bits(word << 20 | ONE) - (1 - 2.0**-33)


def _turn(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """cos and sin of 2π(u − ½), to 1e-13: their series at a quarter of the angle, doubled twice."""
    x = (u - 0.5) * (math.pi / 2)
    cos = polynomial(x * x, [(-1) ** k / math.factorial(2 * k) for k in range(8)])
    sin = x * polynomial(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)])
    for _ in range(2):
        cos, sin = cos * cos - sin * sin, (cos + cos) * sin
    return cos, sin
