"""The words of a formula, as physicists type them."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, NoReturn

LONGEST = 2**18  # characters
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_NAME = rf"[^\W\d{_RAISED}][^\W{_RAISED}]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?(?: *[iIj](?![^\W{_RAISED}]))?)"
    rf"|(?P<name>{_NAME})|(?P<raised>⁻?[{_RAISED}]+)|(?P<sign>\*\*|\S)"
)
_SIGNS = {"**": "^", "∕": "/"} | dict.fromkeys("−–‐‑", "-") | dict.fromkeys("·⋅×∗", "*")
_CONTEXT = 40  # characters shown on either side of a fault


class FormulaError(ValueError):
    """The message marks the place."""


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, raised, sign or end
    text: str
    source: str
    start: int
    end: int

    def refuse(self, reason: str) -> NoReturn:
        first = max(0, self.start - _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in self.source[first : self.start + _CONTEXT])
        mark = " " * (self.start - first) + "^" * max(1, min(self.end - self.start, _CONTEXT))
        raise FormulaError(f"{reason}, at character {self.start + 1}\n    {shown}\n    {mark}") from None


def tokens(text: str) -> list[Token]:
    if len(text) > LONGEST:
        raise FormulaError(f"a formula may have at most {LONGEST} characters, and this has {len(text)}")
    found = [Token(m.lastgroup or "", _plain(m[0]), text, m.start(), m.end()) for m in _TOKEN.finditer(text)]
    return [*found, Token("end", "", text, len(text.rstrip()), 0)]


def _plain(word: str) -> str:
    """One spelling of characters that look alike, such as the two of μ and of φ."""
    return _SIGNS.get(word) or unicodedata.normalize("NFKC", word).replace("−", "-")


def text_of(value: Any) -> str:
    """Of a string or a SymPy expression."""
    if hasattr(value, "free_symbols"):
        import sympy

        return str(value.doit().xreplace({sympy.E: sympy.Symbol("exp(1)")}))
    if not isinstance(value, str):
        raise ValueError('must be a formula in quotes, such as "z^2/2"')
    return value


def name_of(value: Any) -> str:
    """As a formula would spell it."""
    name = getattr(value, "name", value)
    if not isinstance(name, str) or not re.fullmatch(_NAME, name):
        raise ValueError(f"{value!r} is not a name: use letters, digits and _, and begin with a letter")
    return _plain(name)


def spelt_out(name: str) -> str:
    """beta for β, Sigma for Σ."""

    def letter(character: str) -> str:
        found = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
        word = found[2].replace("LAMDA", "LAMBDA") if found else character
        return character if not found else word.lower() if found[1] == "SMALL" else word.title()

    return "".join(map(letter, name))
