"""Reweighting: Markov chains sample |e^−S| on the real manifold, and the phase goes into the observables."""

from argand.reweighting.effort import glance
from argand.reweighting.outcome import Reweighted

__all__ = ["Reweighted", "glance"]
