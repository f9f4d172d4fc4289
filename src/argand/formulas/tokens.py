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


class Settled(str):
    """The formula of a stored run. Where it could be read in two ways, it keeps the meaning that it was run with."""


@dataclass(frozen=True)
class Token:
    kind: str  # number, name, raised, sign or end
    text: str
    source: str
    start: int
    end: int

    @property
    def typed(self) -> str:
        return self.source[self.start : self.end]

    @property
    def is_imaginary(self) -> bool:
        """As 2i is."""
        return self.kind == "number" and self.text[-1] in "iIj"

    def ambiguous(self, advice: str) -> None:
        if not isinstance(self.source, Settled):
            self.refuse(f"this can be read in two ways: {advice}")

    def refuse(self, reason: str) -> NoReturn:
        first = max(0, self.start - _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in self.source[first : self.start + _CONTEXT])
        mark = " " * (self.start - first) + "^" * max(1, min(self.end - self.start, _CONTEXT))
        raise FormulaError(f"{reason}, at character {self.start + 1}\n    {shown}\n    {mark}") from None


def tokens(text: str) -> list[Token]:
    if len(text) > LONGEST:
        raise FormulaError(f"a formula may have at most {LONGEST} characters, and this has {len(text)}")
    found = [Token(m.lastgroup or "", _plain(m[0]), text, m.start(), m.end()) for m in _TOKEN.finditer(text)]
    for word in found:
        if word.kind != "raised" and any(map(_is_off_the_line, word.typed)):
            word.ambiguous("write a power with ^, as in z^(n+1), and a name without raised letters or lowered signs")
    return [*found, Token("end", "", text, len(text.rstrip()), 0)]


def _is_off_the_line(character: str) -> bool:
    """On it, z⁻ⁿ would be z − n. Only lowered letters and digits mean the same there."""
    form = unicodedata.decomposition(character)
    return form.startswith("<super>") or (form.startswith("<sub>") and not character.isalnum())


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

    return "".join(map(letter, _plain(name)))
