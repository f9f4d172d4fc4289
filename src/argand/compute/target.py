"""What a kernel needs of a processor, and how a CPU's vector registers provide it. Nothing else knows the target."""

import os
from dataclasses import dataclass

from llvmlite import binding, ir

from argand.errors import InputError

F64, I64, I32, I1 = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)


@dataclass(frozen=True)
class Simd:
    """`width` lanes in a vector register. A pointer here points at the first of `width` numbers in a row."""

    width: int

    @classmethod
    def native(cls) -> "Simd":
        """The widest registers of this CPU, unless ARGAND_LANES names another width."""
        if chosen := os.environ.get("ARGAND_LANES"):
            if chosen not in ("1", "2", "4", "8"):
                raise InputError(f"ARGAND_LANES must be 1, 2, 4 or 8, not {chosen!r}")
            return cls(int(chosen))
        features = binding.get_host_cpu_features()
        return cls(8 if features.get("avx512f") else 4 if features.get("avx2") else 2)

    def lanes(self, kind: ir.Type) -> ir.Type:
        return ir.VectorType(kind, self.width)

    def splat(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        """The same number in every lane."""
        if isinstance(x.type, ir.VectorType):
            return x
        first = b.insert_element(self.lanes(x.type)(ir.Undefined), x, I32(0))
        return b.shuffle_vector(first, first, self.lanes(I32)(None))

    def load(self, b: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        return b.load(b.bitcast(pointer, self.lanes(pointer.type.pointee).as_pointer()), align=4)

    def store(self, b: ir.IRBuilder, pointer: ir.Value, x: ir.Value) -> None:
        b.store(x, b.bitcast(pointer, x.type.as_pointer()), align=4)

    def load_permuted(self, b: ir.IRBuilder, pointer: ir.Value, order: ir.Value) -> ir.Value:
        """pointer[order[lane]] for an order within the row. LLVM makes one shuffle of it."""
        row = self.load(b, pointer)
        return self._collect(b, [b.extract_element(row, lane) for lane in self._each(b, order)])

    def gather(self, b: ir.IRBuilder, pointer: ir.Value, offsets: ir.Value) -> ir.Value:
        """pointer[offsets[lane]] for any offsets."""
        return self._collect(b, [b.load(b.gep(pointer, [offset])) for offset in self._each(b, offsets)])

    def first(self, b: ir.IRBuilder, x: ir.Value) -> ir.Value:
        return b.extract_element(x, I32(0))

    def swap(self, b: ir.IRBuilder, x: ir.Value, distance: int) -> ir.Value:
        """Each lane gets the number of lane ^ distance."""
        return b.shuffle_vector(x, x, self.lanes(I32)([I32(lane ^ distance) for lane in range(self.width)]))

    def any(self, b: ir.IRBuilder, mask: ir.Value) -> ir.Value:
        bits = ir.IntType(self.width)
        return b.icmp_unsigned("!=", b.bitcast(mask, bits), bits(0))

    def prefetch(self, b: ir.IRBuilder, pointer: ir.Value, rows: int) -> None:
        """Start fetching `rows` rows of doubles into the second-level cache."""
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, I32, I32, I32])
        fetch = b.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for offset in range(0, rows * self.width, 8):
            b.call(fetch, [b.gep(pointer, [I64(offset)]), I32(0), I32(2), I32(1)])

    def _each(self, b: ir.IRBuilder, x: ir.Value) -> list[ir.Value]:
        return [b.extract_element(x, I32(lane)) for lane in range(self.width)]

    def _collect(self, b: ir.IRBuilder, numbers: list[ir.Value]) -> ir.Value:
        vector = self.lanes(numbers[0].type)(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = b.insert_element(vector, number, I32(lane))
        return vector
