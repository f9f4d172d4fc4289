"""Loops, branches and variables that act while a kernel runs. Python goes through each body once, to emit it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy

from llvmlite import ir
from numba.core import cgutils

from argand.compute.lanes import Composite, Index, Truth, Value, builder, emitting, in_lanes, target, uniform
from argand.compute.target import I64


def loop(start: Index, stop: Index) -> Iterator[Value]:
    with cgutils.for_range(builder(), uniform(stop).code, start=uniform(start).code, intp=I64) as counter:
        yield Value(counter.index)


def each(count: int, most_unrolled: int = 8) -> Iterator[Index]:
    """0, 1, … count − 1: unrolled if they are few."""
    return iter(range(count)) if count <= most_unrolled else loop(0, count)


@contextmanager
def loop_while(condition: Callable[[], Value]) -> Iterator[None]:
    b = builder()
    test, body, done = (b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    b.cbranch(condition().code, body, done)
    b.position_at_end(body)
    yield
    b.branch(test)
    b.position_at_end(done)


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """The condition holds for all lanes or for none."""
    with builder().if_then(condition.code):
        yield


def either[C: Composite](condition: Truth, yes: Callable[[], C], no: Callable[[], C]) -> C:
    """yes() if condition else no(), computing only the one."""
    if not isinstance(condition, Value):
        return yes() if condition else no()
    with builder().if_else(condition.code) as (then, otherwise):
        with then:
            result = Variable(yes())
        with otherwise:
            result.value = no()
    return result.value


class Variable[C: Composite]:
    """A value that a loop or a branch can change; or `count` of them, to be indexed."""

    def __init__(self, initial: C, count: int = 1, *, blank: bool = False) -> None:
        """If `blank`, the initial value only says what kind it holds."""
        self._template, self._size = initial, len(initial.parts())
        kind = in_lanes(initial.parts()[0]).code.type
        with builder().goto_entry_block():
            self.pointer = builder().alloca(kind, self._size * count)
        for index in range(0 if blank else count):
            self[index] = initial

    def _pointers(self, index: Index) -> list[ir.Value]:
        first = builder().gep(self.pointer, [uniform(index * self._size).code], inbounds=True)
        return [builder().gep(first, [I64(k)], inbounds=True) for k in range(self._size)]

    def __getitem__(self, index: Index) -> C:
        return self._template.rebuilt([Value(builder().load(pointer)) for pointer in self._pointers(index)])

    def __setitem__(self, index: Index, value: C) -> None:
        for part, pointer in zip(value.parts(), self._pointers(index), strict=True):
            builder().store(in_lanes(part).code, pointer)

    @property
    def value(self) -> C:
        return self[0]

    @value.setter
    def value(self, new: C) -> None:
        self[0] = new


def subroutine[C: Composite](name: str, body: Callable[..., None], *variables: Variable[C]) -> None:
    """body(*variables), compiled once for the kernel under this name, and not at each use."""
    module, pointers = builder().module, [variable.pointer for variable in variables]
    if name not in module.globals:
        routine = ir.Function(module, ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers]), name)
        routine.linkage = "internal"
        routine.attributes.add("noinline")
        parameters = list(map(copy, variables))
        for parameter, pointer in zip(parameters, routine.args, strict=True):
            parameter.pointer = pointer
        with emitting(ir.IRBuilder(routine.append_basic_block()), target()):
            body(*parameters)
            builder().ret_void()
    builder().call(module.globals[name], pointers)
