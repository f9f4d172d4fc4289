"""The functions that a formula may use. Logarithms are taken apart, so that they neither overflow nor meet a cut."""

import math
from collections.abc import Callable
from functools import cache, partial, reduce

import numpy as np

from argand.formulas.graph import HIGHEST_POWER, ONE, ZERO, Node, node, number, product, total
from argand.formulas.values import OPERATIONS

E = number(math.e)


@np.errstate(all="ignore")
def _applied(name: str, *operands: Node) -> Node:
    if all(operand.is_number for operand in operands):
        return number(complex(OPERATIONS[name](*(operand.detail for operand in operands))))
    return node(name, *operands)


exp, sqrt, sin, cos, sinh, cosh = (partial(_applied, name) for name in ("exp", "sqrt", "sin", "cos", "sinh", "cosh"))


def power(base: Node, exponent: Node) -> Node:
    if base is E:
        return exp(exponent)
    if not exponent.is_number:
        if base is ZERO:
            raise ArithmeticError("a power of zero is not holomorphic")
        return node("raised", base, exponent)
    inner = base.detail if base.operation == "power" else 1
    if abs(inner * exponent.detail) > HIGHEST_POWER:
        raise OverflowError(f"a power may be at most {HIGHEST_POWER}")
    halves = 2 * exponent.detail
    if halves != (whole := round(halves.real)):
        return _applied("raised", base, exponent)
    return sqrt(base) ** whole if whole % 2 else base ** (whole // 2)


def log(z: Node) -> Node:
    """The principal value."""
    plain = _applied("log", z)
    return plain if not z.varies or (apart := logarithm(z)) is plain else node("principal", apart)


def logarithm(z: Node) -> Node:
    """log z, up to 2πi."""
    match z.operation, z.operands:
        case "product", factors:
            return total(map(logarithm, factors))
        case "power", [base]:
            return z.detail * logarithm(base)
        case "raised", [base, exponent]:
            return exponent * log(base)
        case "sqrt", [base]:
            return log(base) / 2
    mantissa, exponent = _scaled(z)
    return exponent + _applied("log", mantissa)


def _scaled(z: Node) -> tuple[Node, Node]:
    """z = mantissa · e^exponent, where no exponential in the mantissa is larger than 1."""

    @cache
    def scaled(z: Node) -> tuple[Node, Node]:
        match z.operation, z.operands:
            case "exp", [exponent]:
                return ONE, exponent
            case "sinh" | "cosh" as name, [x]:
                return scaled((exp(x) + exp(-x) * (1 if name == "cosh" else -1)) / 2)
            case "power", [base]:
                return scaled(base)[0] ** z.detail, scaled(base)[1] * z.detail
            case "product", factors:
                return product([scaled(x)[0] for x in factors]), total(scaled(x)[1] for x in factors)
            case "sum", terms if any(scaled(x)[1].varies for x in terms):
                largest = reduce(partial(node, "larger"), dict.fromkeys(scaled(x)[1] for x in terms))
                return total(mantissa * exp(exponent - largest) for mantissa, exponent in map(scaled, terms)), largest
        return z, ZERO

    return scaled(z)


def tanh(z: Node) -> Node:
    return _scaled(sinh(z))[0] / _scaled(cosh(z))[0] if z.varies else sinh(z) / cosh(z)


def asinh(z: Node) -> Node:
    return log(z + sqrt(1 + z**2))


def atanh(z: Node) -> Node:
    return (log(1 + z) - log(1 - z)) / 2


FUNCTIONS: dict[str, Callable[..., Node]] = {
    "exp": exp,
    "log": log,
    "ln": log,
    "sqrt": sqrt,
    "sin": sin,
    "cos": cos,
    "tan": lambda z: sin(z) / cos(z),
    "cot": lambda z: cos(z) / sin(z),
    "sec": lambda z: cos(z) ** -1,
    "sech": lambda z: cosh(z) ** -1,
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "coth": lambda z: tanh(z) ** -1,
    "asin": lambda z: -1j * asinh(1j * z),
    "acos": lambda z: math.pi / 2 + 1j * asinh(1j * z),
    "atan": lambda z: -1j * atanh(1j * z),
    "asinh": asinh,
    "acosh": lambda z: log(z + sqrt(z + 1) * sqrt(z - 1)),
    "atanh": atanh,
}
