"""Lanes as the threads of a CUDA warp. Each holds plain doubles."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from llvmlite import ir

from argand.compute.target import FUSE, I32, I64, Target


def register(b: ir.IRBuilder, name: str) -> ir.Value:
    read = b.module.declare_intrinsic(f"llvm.nvvm.read.ptx.sreg.{name}", fnty=ir.FunctionType(I32, []))
    return b.zext(b.call(read, []), I64)


def _ptx(b: ir.IRBuilder, code: str, *words: ir.Value) -> ir.Value:
    return b.asm(ir.FunctionType(I32, [I32] * len(words)), code, ",".join(["=r", *"r" * len(words)]), words, True)


@dataclass(frozen=True)
class Simt(Target):
    width: int = 32
    threaded: ClassVar[bool] = True
    address_space: ClassVar[int] = 1  # global memory

    def _lane(self, b: ir.IRBuilder) -> ir.Value:
        return b.and_(register(b, "tid.x"), I64(self.width - 1))

    def lanes(self, kind: ir.Type) -> ir.Type:
        return kind

    def splat(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return x

    def first(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return x

    def negate(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return b.fsub(x.type(-0.0), x, flags=FUSE)  # NVVM has no fneg

    def load(self, b: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        return self.gather(b, pointer, self._lane(b))

    def store(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None:
        b.store(x, b.gep(pointer, [self._lane(b)]))

    def store_one(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None:
        """The warp meets before and after, since every thread may read the old number or the new."""
        meet = partial(b.asm, ir.FunctionType(ir.VoidType(), []), "bar.warp.sync -1;", "~{memory}", [], True)
        meet()
        b.store(x, pointer)
        meet()

    def gather(self, b: ir.IRBuilder, pointer: ir.Value, offsets: ir.Value) -> ir.Value:
        return b.load(b.gep(pointer, [offsets]))

    def permute(self, b: ir.IRBuilder, x: ir.Value, order: ir.Value) -> ir.Value:
        bits, source = b.bitcast(x, I64), b.trunc(order, I32)
        low, high = (
            b.zext(_ptx(b, "shfl.sync.idx.b32 $0, $1, $2, 31, -1;", b.trunc(half, I32), source), I64)
            for half in (bits, b.lshr(bits, I64(32)))
        )
        return b.bitcast(b.or_(low, b.shl(high, I64(32))), x.type)

    def swap(self, b: ir.IRBuilder, x: ir.Value, distance: int) -> ir.Value:
        return self.permute(b, x, b.xor(self._lane(b), I64(distance)))

    def any(self, b: ir.IRBuilder, mask: ir.Value) -> ir.Value:
        vote = "{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, -1; }"
        return b.icmp_unsigned("!=", _ptx(b, vote, b.zext(mask, I32)), I32(0))

    def prefetch(self, b: ir.IRBuilder, pointer: ir.Value, rows: int) -> None:
        """Other warps hide the wait."""
