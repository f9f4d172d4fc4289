"""A whole plan as one kernel, for steps so short that launches would take most of their time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

from argand.compute import arguments
from argand.compute.arrays import Array, Lanes, Scope, Table
from argand.compute.flow import each, loop_while
from argand.compute.lanes import Index, Real, Value, builder, in_lanes, target, uniform
from argand.compute.plan import Launch, Plan, While, launch
from argand.compute.target import F64, I32


class _Private(Lanes):
    """The kernel's own rows, which the compiler keeps in registers if it can."""

    def from_row(self, row: Index) -> Lanes:
        return _Private(self._at(row), self.scope)

    def __getitem__(self, row: Index) -> Value:
        return Value(builder().load(self._at(row)))

    def __setitem__(self, row: Index, value: Real) -> None:
        builder().store(in_lanes(value).code, self._at(row))

    def prefetch(self, rows: int) -> None:
        pass


@dataclass(frozen=True)
class _Slot:
    index: int


class _Kernel:
    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function

    def __repr__(self) -> str:
        return f"{self.function.__module__}.{self.function.__qualname__}"


def fused(plan: Plan, lanes: int) -> Launch:
    """Of launches and loops. A batch's arrays are read at the start and written at the end; workspace is neither."""
    slots: dict[int, tuple[_Slot, Array]] = {}

    def slot(leaf: Any) -> Any:
        if not isinstance(leaf, Array) or leaf.scope == Scope.SHARED:
            return leaf
        return slots.setdefault(id(leaf.data), (_Slot(len(slots)), leaf))[0]

    def listed(steps: Plan) -> tuple[Any, ...]:
        found: list[Any] = []
        for step in steps:
            if isinstance(step, While):
                found.append((slot(step.flag), listed(step.body)))
            else:
                assert isinstance(step, Launch)
                found.append((_Kernel(step.kernel), step.items, arguments.replaced(step.arguments, slot)))
        return tuple(found)

    steps = listed(plan)
    arrays = [array for _, array in slots.values()]
    sizes = [(a, a.data[0].size // (lanes if isinstance(a, Lanes) else 1), a.scope == Scope.BATCH) for a in arrays]
    return launch(_whole, 1, steps, tuple(sizes))


def _whole(_: Value, steps: tuple[Any, ...], arrays: tuple[tuple[Any, int, bool], ...]) -> None:
    own = [_room(array, rows) for array, rows, _ in arrays]
    kept = [(array, copy, rows) for (array, rows, lasts), copy in zip(arrays, own, strict=True) if lasts]
    for array, copy, rows in kept:
        for row in each(rows):
            copy[row] = array[row]
    _follow(arguments.replaced(steps, lambda slot: own[slot.index], _Slot))
    for array, copy, rows in kept:
        for row in each(rows):
            array[row] = copy[row]


def _room(like: Array, rows: int) -> Any:
    with builder().goto_entry_block():
        kind = target().lanes(F64) if isinstance(like, Lanes) else I32
        first = builder().bitcast(builder().alloca(ir.ArrayType(kind, rows)), kind.as_pointer())
    return (_Private if isinstance(like, Lanes) else Table)(first, like.scope)


def _follow(steps: tuple[Any, ...]) -> None:
    for step in steps:
        match step:
            case Table() as flag, body:
                with loop_while(lambda: flag[0] > 0):
                    _follow(body)
            case kernel, items, given:
                for item in items:
                    kernel.function(uniform(item), *given)
