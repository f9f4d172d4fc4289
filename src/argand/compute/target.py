"""What a kernel needs of a processor. Only simd.py and simt.py know how each one provides it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from llvmlite import ir

F64, F32, I64, I32 = ir.DoubleType(), ir.FloatType(), ir.IntType(64), ir.IntType(32)
FUSE = ("contract", "nsz")  # fused multiply-adds, but no reordering: a sum is the same wherever it runs


def call(b: ir.IRBuilder, intrinsic: str, *arguments: ir.Value) -> ir.Value:
    """An intrinsic of LLVM whose result has the type of its first argument."""
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return b.call(b.module.declare_intrinsic(intrinsic, fnty=kind), arguments)


@dataclass(frozen=True)
class Target(ABC):
    """`width` lanes that move in step. A pointer here points at the first of `width` numbers in a row."""

    width: int
    # Whether each lane is a thread with addresses of its own. Very many then run at once, a cell each.
    threaded: ClassVar[bool] = False
    address_space: ClassVar[int] = 0

    def interleaved(self, most_lanes: int) -> "Target":
        """With several registers to a value, if that hides the latency of a short chain of arithmetic."""
        return self

    @abstractmethod
    def lanes(self, kind: ir.Type) -> ir.Type:
        """The type of a number that differs from lane to lane."""

    @abstractmethod
    def splat(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        """The same number in every lane."""

    @abstractmethod
    def first(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        """The number that all lanes hold, as one."""

    @abstractmethod
    def negate(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value: ...

    @abstractmethod
    def load(self, b: ir.IRBuilder, pointer: ir.Value) -> ir.Value: ...

    @abstractmethod
    def store(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None: ...

    def store_one(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None:
        """A number on which all lanes agree."""
        b.store(x, pointer)

    @abstractmethod
    def gather(self, b: ir.IRBuilder, pointer: ir.Value, offsets: ir.Value) -> ir.Value:
        """pointer[offsets[lane]]"""

    @abstractmethod
    def permute(self, b: ir.IRBuilder, x: ir.Value, order: ir.Value) -> ir.Value:
        """Each lane gets the 64 bits of lane order[lane]."""

    @abstractmethod
    def swap(self, b: ir.IRBuilder, x: ir.Value, distance: int) -> ir.Value:
        """Each lane gets the number of lane ^ distance."""

    @abstractmethod
    def any(self, b: ir.IRBuilder, mask: ir.Value) -> ir.Value: ...

    @abstractmethod
    def prefetch(self, b: ir.IRBuilder, pointer: ir.Value, rows: int) -> None:
        """A hint that so many rows will be needed. They need not exist."""
