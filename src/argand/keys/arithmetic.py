"""Complex numbers as physicists type them: "1+2i", "1.5*exp(0.4i)", "i*pi/3". The text is parsed, never run."""

import ast
import cmath
import operator
import re
from collections.abc import Callable

_LONGEST = 200
_CONSTANTS = {"i": 1j, "I": 1j, "j": 1j, "pi": cmath.pi, "π": cmath.pi}
_FUNCTIONS = {
    name: getattr(cmath, name) for name in ("exp", "log", "sqrt", "cos", "sin", "tan", "cosh", "sinh", "tanh")
}
_OPERATORS: dict[type, Callable[..., complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: lambda z: 0 - z,  # not -z, whose imaginary part of -0 lies below the cut of sqrt and log
}


def evaluate(text: str) -> complex:
    if len(text) > _LONGEST:
        raise ValueError(f"is longer than {_LONGEST} characters")
    source = re.sub(r"(?<=[\d.])\s*[iIj]\b", "j", text.strip().replace("^", "**").replace("−", "-"))
    try:
        return _value(ast.parse(source, mode="eval").body)
    except SyntaxError:
        raise ValueError('is not a complex number such as "1+2i" or "1.5*exp(0.4i)"') from None
    except ArithmeticError as error:
        raise ValueError(f"has no value: {error}") from None


def _value(node: ast.expr) -> complex:
    match node:
        case ast.Constant(int() | float() | complex() as number) if not isinstance(number, bool):
            return complex(number)
        case ast.Name(name) if name in _CONSTANTS:
            return complex(_CONSTANTS[name])
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            return _OPERATORS[type(operation)](_value(left), _value(right))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(argument))
    raise SyntaxError
