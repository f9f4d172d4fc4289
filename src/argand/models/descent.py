"""The line search of cooling. Matrix models compile it, and a user's norm on any model runs it as Python."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable

_TRIES, _ENOUGH, _SHORTEST = 12, 0.25, 0.03


@register_jitable(error_model="numpy")
def line_search(norm_at: Callable[[float, Any], float], context: Any, before: float, slope: float) -> float:
    """The gain at the last length that is tried, or 0 if none is good. The first is 1, and a parabola gives the next.

    A length is good if the norm falls by a fair part of what its slope at 0 promises, so the norm never rises.
    """
    length = 1.0
    for _ in range(_TRIES):
        promised = -slope * length
        if not promised > 1e-12 * abs(before):
            break
        gain = before - norm_at(length, context)
        if gain >= _ENOUGH * promised:
            return gain
        best = promised / (2 * (promised - gain))
        length *= best if best > _SHORTEST else _SHORTEST
    return 0.0
