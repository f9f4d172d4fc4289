"""Kernels: how they are written, compiled and launched.

A kernel is a plain Python function of `Value`s, `Complex` numbers and `Matrix`es. Numba runs it once, when it
compiles, and each operation then emits its instruction for all the lanes of a vector register. So Python's own
`for` and `if` unroll and specialise, while `loop` and `when` decide as the kernel runs.
"""
