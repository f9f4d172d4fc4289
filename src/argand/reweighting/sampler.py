"""Warms the chains up, and measures on them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from argand.errors import InputError
from argand.reweighting.chains import Chains
from argand.reweighting.mixture import spread
from argand.reweighting.record import Record
from argand.reweighting.weights.weight import Weight

_STAGES = (0.15, 0.15, 0.2, 0.25, 0.25)  # shares of the warm-up; after each but the last, the moves learn
_RATES = (1.0, 0.5, 0.3, 0.2, 0.1)
_MOST_SEEN, _ROOM = 16, 2**22  # configurations of each chain to learn from, and their numbers in all
_WATCHED, _CHARGE_EVERY = 12, 8


class Sampler:
    """`weighted` has the phase, and each observable times it. `landmarks` show how the chains move."""

    weighted: Record
    landmarks: Record

    def __init__(self, weight: Weight, chains: int, seed: int, functions: bool, going: Callable[[bool], bool]) -> None:
        """Before each cycle it asks going(whether it is warming up), and ends that phase if not."""
        self.weight, self.count, self._going, self._functions = weight, chains, going, functions
        self.names = list(weight.model.observed if functions else weight.model.of_formulas)
        others = [name for name in self.names if name not in weight.topological]
        self._watched = others[:: -(-len(others) // _WATCHED) or 1]
        random = np.random.default_rng(seed)
        x = weight.started(chains, random)
        first = weight.observe(x)
        self.varying = {name for name, values in first.items() if (abs(values - values[0]) > 1e-6).any()}
        self.chains, self.warmed = Chains(weight.action, weight.settled(x, random), random), 0
        if np.isinf(self.chains.actions).all():
            raise InputError("model: the action is not finite on the real manifold, so it cannot be reweighted")

    def warm_up(self, cycles: int) -> None:
        """All that was measured before is dropped."""
        seen: deque[np.ndarray] = deque(maxlen=int(np.clip(_ROOM // self.chains.x.size, 2, _MOST_SEEN)))
        for share, rate in zip(_STAGES, _RATES, strict=True):
            if seen:
                self.weight.learn(np.array(seen))
                seen.clear()
            first, together = self.warmed, self.warmed > 0
            while self.warmed < first + share * cycles and self._going(True):
                self.chains.advance(self.weight.moves, rate, together)
                seen.append(self.chains.x)
                self.warmed += 1
        marks = self._marks(self._observed())
        values = np.nan_to_num(np.array(list(marks.values())))
        self._centres = np.median(values, axis=1, keepdims=True)
        self._widths = 3 * spread(values.T)[:, None] + 1e-9 * abs(self._centres) + 1e-12
        self.weighted, self.landmarks = (
            Record(["", *self.names], self.count, complex),
            Record(list(marks), self.count, float),
        )
        self.charges: list[np.ndarray] = []

    def measure(self, cycles: int) -> None:
        """Until there are so many, and at least one. Landmarks are squeezed into (−1, 1), and so have no tails."""
        weight, chains = self.weight, self.chains
        while self.weighted.length < cycles and (self._going(False) or not self.weighted.length):
            chains.advance(weight.moves)
            observed, phase = self._observed(), weight.phase(chains.x, chains.actions)
            self.weighted.add(np.array([phase, *(phase * observed[name] for name in self.names)]))
            offsets = np.array(list(self._marks(observed).values())) - self._centres
            self.landmarks.add(np.where(np.isfinite(offsets), offsets / np.hypot(offsets, self._widths), 1.0))
            if weight.topological and self.weighted.length % _CHARGE_EVERY == 1:
                self.charges.append(weight.charges(chains.x))

    def _observed(self) -> dict[str, np.ndarray]:
        model, found = self.weight.model, self.weight.observe(self.chains.x)
        if self._functions and model.functions:
            called = list(map(model.called, self.weight.values(self.chains.x, self.chains.random)))
            found |= {name: np.array([one[name] for one in called], complex) for name in called[0]}
        return found

    def _marks(self, observed: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Hops turn the phase of a pure gauge theory's extras at once, so it is their size that tells."""
        extras, watched = self.weight.model.extras, {name: observed[name] for name in self._watched}
        own = {name: abs(z) if name in extras else z.real + z.imag for name, z in watched.items()}
        return own | {"the action": self.chains.actions.real} | self.weight.landmarks(self.chains.x)
