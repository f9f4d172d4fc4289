"""`spectrum`: the eigenvalues of L_c, and what they mean for the limit of long times."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from argand.job.laboratory.study import Study
from argand.theory.evolution.flow import written
from argand.theory.evolution.spectrum import Modes, modes


def prepare(study: Study) -> dict[str, Any]:
    found = modes(study.flow, study.start.point, study.asked.modes)
    return {
        "eigenvalues": found.values,
        "error": found.errors * (1 + 1j),
        "height": study.start.point.imag,
        "growing": len(found.growing),
        "zero_modes": len(found.zero),
        "gap": -found.decaying[0].real if len(found.decaying) else np.nan,
        "notes": list(_statements(found, study.asked.modes)),
    }


def find(prepared: dict[str, Any]) -> dict[str, Any]:
    return prepared


def _statements(found: Modes, wanted: int) -> Iterator[str]:
    growing, zeros = len(found.growing), len(found.zero)
    neutral = len(found.values) - growing - zeros - len(found.decaying)
    if growing:
        yield (
            f"{'A mode grows' if growing == 1 else f'{growing} modes grow'}, with the eigenvalue "
            f"{written(found.values[0], found.errors[0])}{' first' * (growing > 1)}: the evolution on this line has "
            "no limit, and does not justify the method."
        )
    if zeros > 1:
        cause = f" Poles cut the line into {found.pieces} pieces." * (found.pieces > 1)
        yield (
            f"The zero mode is not simple: {zeros} eigenvalues vanish within their errors, so the limit may depend "
            f"on the start, or not exist.{cause}"
        )
    if neutral:
        yield f"{neutral} modes neither grow nor decay within their errors, so the evolution may have no limit."
    if len(found.undecided):
        yield f"{len(found.undecided)} eigenvalues neither converge nor decay: a growing mode is not ruled out."
    elif not growing and not neutral and zeros == 1:
        yield "No mode grows, and the zero mode is simple."
    if len(found.values) < wanted:
        yield f"Only {len(found.values)} eigenvalues converge."
