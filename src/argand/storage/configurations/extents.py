"""The extents of a file that does not say them. With wrong ones, plaquettes do not close, and average to zero."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from argand.errors import InputError
from argand.storage.configurations.binary import Binary

_SITES = 1024  # that are looked at
_ERRORS, _SHARE = 6, 0.2  # by which other extents must raise the plaquette


def _plaquettes(binary: Binary, lattice: tuple[int, ...], mu: int, nu: int) -> np.ndarray:
    """At the first sites."""
    places = np.arange(min(_SITES, math.prod(lattice)))
    x = np.array(np.unravel_index(places, lattice, order="F"))
    here, after_mu, after_nu = (
        binary.at(np.ravel_multi_index(tuple(x + hop[:, None]), lattice, mode="wrap", order="F"))
        for hop in (np.zeros(4, int), *np.eye(4, dtype=int)[[mu, nu]])
    )
    one_way, other_way = here[:, mu] @ after_mu[:, nu], here[:, nu] @ after_nu[:, mu]
    return (one_way * other_way.conj()).real.sum(axis=(1, 2)) / binary.colours


def _likeliest(binary: Binary, given: tuple[int, ...]) -> tuple[int, ...]:
    """Each extent in turn gives the largest plaquette in the plane of its direction and the next.

    None is 1, since a plaquette that passes a link twice is large by itself.
    """
    found: tuple[int, ...] = ()
    for mu in range(3):
        left = math.prod(given) // math.prod(found)
        divisors = {d for k in range(2, math.isqrt(left) + 1) if not left % k for d in (k, left // k)}
        if not (trials := [(*found, d, left // d, 1, 1)[:4] for d in sorted(divisors)]):
            return given
        best = trials[np.argmax([_plaquettes(binary, trial, mu, mu + 1).mean() for trial in trials])]
        found = best[: mu + 1]
    return best


@np.errstate(all="ignore")
def unstated(binary: Binary, length: int, given: tuple[int, ...] | None) -> Binary:
    """With the given extents, unless the links speak against them."""
    path, (volume, rest) = binary.path, divmod(length, binary.site_bytes)
    if not given or len(given) != 4:
        raise InputError(f"{path} does not say its lattice: give its four extents, as in --lattice 4,4,4,4")
    if rest or volume != math.prod(given):
        raise InputError(
            f"{path} has SU({binary.colours}) links for {length / binary.site_bytes:.10g} sites, "
            f"which do not fit the lattice {list(given)}"
        )
    likeliest = _likeliest(binary, given)
    low, high = (
        np.concatenate([_plaquettes(binary, lattice, *plane) for plane in combinations(range(4), 2)])
        for lattice in (given, likeliest)
    )
    if (gain := high - low).mean() > max(_ERRORS * gain.std() / math.sqrt(len(gain)), _SHARE * abs(high.mean())):
        raise InputError(
            f"{path} does not have the lattice {list(given)}: its plaquette would be about {low.mean():.2f}, "
            f"and is about {high.mean():.2f} with --lattice {','.join(map(str, likeliest))}"
        )
    return replace(binary, lattice=given)
