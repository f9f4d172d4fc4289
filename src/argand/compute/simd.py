"""Lanes in a CPU's vector register."""

import os
from dataclasses import dataclass
from functools import cache

import numba
from llvmlite import ir
from numba.core.codegen import get_host_cpu_features

from argand.compute.target import F32, FUSE, I32, I64, Target, call
from argand.errors import InputError


@cache
def _has(feature: str) -> bool:
    """Whether Numba may use this feature of the CPU."""
    features = numba.config.CPU_FEATURES
    return f"+{feature}" in (get_host_cpu_features() if features is None else features).split(",")


@dataclass(frozen=True)
class Simd(Target):
    @classmethod
    def native(cls) -> "Simd":
        """The widest registers of this CPU, unless ARGAND_LANES names another width."""
        if chosen := os.environ.get("ARGAND_LANES"):
            if chosen not in ("1", "2", "4", "8"):
                raise InputError(f"ARGAND_LANES must be 1, 2, 4 or 8, not {chosen!r}")
            return cls(int(chosen))
        return cls(8 if _has("avx512f") else 4 if _has("avx2") else 2)

    def interleaved(self, most_lanes: int) -> "Simd":
        return Simd(self.width * max(n for n in (1, 2, 4) if n == 1 or n * self.width <= most_lanes))

    def lanes(self, kind: ir.Type) -> ir.Type:
        return ir.VectorType(kind, self.width)

    def splat(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        if isinstance(x.type, ir.VectorType):
            return x
        first = b.insert_element(self.lanes(x.type)(ir.Undefined), x, I32(0))
        return b.shuffle_vector(first, first, self.lanes(I32)(None))

    def negate(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return b.fneg(x, flags=FUSE)

    def load(self, b: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        return b.load(b.bitcast(pointer, self.lanes(pointer.type.pointee).as_pointer()), align=4)

    def store(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None:
        b.store(x, b.bitcast(pointer, x.type.as_pointer()), align=4)

    def permute(self, b: ir.IRBuilder, x: ir.Value, order: ir.Value) -> ir.Value:
        """LLVM has no portable form that is sure to be one shuffle."""
        if self.width == 8 and _has("avx512f"):
            return b.bitcast(call(b, "llvm.x86.avx512.permvar.di.512", b.bitcast(x, order.type), order), x.type)
        if self.width == 4 and _has("avx2"):
            words, pairs = ir.VectorType(I32, 8), b.add(b.mul(order, order.type(2 << 32 | 2)), order.type(1 << 32))
            return b.bitcast(call(b, "llvm.x86.avx2.permd", b.bitcast(x, words), b.bitcast(pairs, words)), x.type)
        result = x
        for distance in range(1, self.width):
            sources = order.type([I64(lane ^ distance) for lane in range(self.width)])
            result = b.select(b.icmp_unsigned("==", order, sources), self.swap(b, x, distance), result)
        return result

    def gather(self, b: ir.IRBuilder, pointer: ir.Value, offsets: ir.Value) -> ir.Value:
        vector = self.lanes(pointer.type.pointee)(ir.Undefined)
        for lane in map(I32, range(self.width)):
            vector = b.insert_element(vector, b.load(b.gep(pointer, [b.extract_element(offsets, lane)])), lane)
        return vector

    def first(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return b.extract_element(x, I32(0))

    def swap(self, b: ir.IRBuilder, x: ir.Value, distance: int) -> ir.Value:
        return b.shuffle_vector(x, x, self.lanes(I32)([I32(lane ^ distance) for lane in range(self.width)]))

    def any(self, b: ir.IRBuilder, mask: ir.Value) -> ir.Value:
        bits = ir.IntType(self.width)
        return b.icmp_unsigned("!=", b.bitcast(mask, bits), bits(0))

    def prefetch(self, b: ir.IRBuilder, pointer: ir.Value, rows: int) -> None:
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        fetch = b.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for offset in range(0, rows * self.width, 16 if pointer.type.pointee == F32 else 8):
            b.call(fetch, [b.gep(pointer, [I64(offset)]), I32(0), I32(3), I32(1)])
