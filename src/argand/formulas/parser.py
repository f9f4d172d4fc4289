"""From text to a graph, by recursive descent. Whatever is refused is refused with its place marked."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from argand.errors import nearest
from argand.formulas.functions import FUNCTIONS, E, power
from argand.formulas.graph import ONE, Node, number, product, shifted, total
from argand.formulas.tokens import LONGEST, Token, spelt_out, tokens

RESERVED = {"i": number(1j), "I": number(1j), "pi": number(math.pi)}
_CONSTANTS = RESERVED | {"j": number(1j), "e": E, "E": E}  # a user's own name takes the place of the last three
_NOT_HOLOMORPHIC = "abs conj conjugate re im real imag arg sign min max floor ceil ceiling heaviside"
_DEEPEST, _FARTHEST = 50, 8  # brackets within brackets, and sites
_ADVICE = {
    "|": "an absolute value is not holomorphic",
    "[": "group with round brackets",
    **dict.fromkeys("\\{\b", "write beta*z^(n+1)/2, without TeX"),  # TOML reads the \b of \beta as one character
    **dict.fromkeys("\u200b\u2060\ufeff\xad", "delete this invisible character"),
}


@dataclass(frozen=True)
class Vocabulary:
    """What a formula may name. On a lattice there are also directions, to shift along and to sum over."""

    names: Mapping[str, Node] = field(default_factory=dict)
    directions: tuple[str, ...] = ()
    functions: Mapping[str, Callable[..., Node]] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(tuple(self.names))

    @cached_property
    def meanings(self) -> dict[str, Node]:
        """β and beta are one name. Only a stored run can have both."""
        return _CONSTANTS | {spelt_out(name): meaning for name, meaning in self.names.items()} | dict(self.names)


@lru_cache(256, typed=True)  # a run file is read several times, and a scan's once for each point
def parse(text: str, vocabulary: Vocabulary | None = None) -> Node:
    parser = _Parser(tokens(text), vocabulary or Vocabulary())
    formula = parser.sum()
    parser.expect("")
    return formula


def _misplaced(word: Token) -> str:
    return f"{word.text!r} makes no sense here" + (f": {_ADVICE[word.text]}" if word.text in _ADVICE else "")


class _Parser:
    def __init__(self, words: list[Token], vocabulary: Vocabulary) -> None:
        self._words, self._vocabulary, self._place, self._depth, self._read = words, vocabulary, 0, 0, 0
        self._directions = {name: mu for mu, name in enumerate(vocabulary.directions)}

    @property
    def _next(self) -> Token:
        return self._words[self._place]

    @property
    def _unsigned(self) -> Token:
        """The next word after any + and −."""
        place = self._place
        while self._words[place].text in ("+", "-"):
            place += 1
        return self._words[place]

    def _take(self) -> Token:
        word, self._read = self._next, self._read + 1
        if self._read > LONGEST:
            word.refuse("the formula is too long once its sums are written out")
        self._place += word.kind != "end"
        return word

    def expect(self, sign: str) -> None:
        word = self._take()
        if word.text == sign:
            return
        if word.kind in ("name", "number") or word.text == "(":
            word.refuse("an operator is missing: write a product with *")
        word.refuse(f"a {sign} is missing" if sign and word.text not in _ADVICE else _misplaced(word))

    def _built(self, word: Token, build: Callable[..., Node], *operands: object) -> Node:
        try:
            return build(*operands)
        except ZeroDivisionError:
            word.refuse("this has no value: it divides by zero")
        except TypeError:
            word.refuse(f"{word.text} does not take {len(operands)} arguments")
        except (ArithmeticError, ValueError) as error:
            word.refuse(f"this has no value: {error.args[-1]}")

    def sum(self) -> Node:
        first, terms = self._next, [self._product()]
        while self._next.text in ("+", "-"):
            terms.append(self._product())
        return self._built(first, total, terms)

    def _product(self) -> Node:
        first, factors = self._next, [self._signed()]
        while self._next.text in ("*", "/"):
            sign = self._take()
            if sign.text == "/" and self._unsigned.is_imaginary:
                self._unsigned.ambiguous("write 3/2*i or 3/(2i)")
            if self._next.text in ("+", "-") and re.fullmatch(r"\S[*∗]\s", sign.source[sign.start - 1 : sign.end + 1]):
                sign.ambiguous("a conjugate z* is not holomorphic, and a product is written a*(-b)")
            factor = self._signed()
            if sign.text == "/":
                above = factors.pop() if factors[-1].is_number else ONE
                factor = self._built(sign, Node.__truediv__, above, factor)
            factors.append(factor)
        return self._built(first, product, factors)

    def _signed(self) -> Node:
        """−z^2 is −(z^2), and z^2^3 is z^(2^3)."""
        self._depth += 1
        if self._depth > _DEEPEST:
            self._next.refuse(f"a formula may be nested at most {_DEEPEST} deep")
        if self._next.text in ("+", "-"):
            value = self._signed() if self._take().text == "+" else -self._signed()
        else:
            first, value = self._next, self._shifted(self._atom())
            if first.is_imaginary and (self._next.kind == "raised" or self._next.text == "^"):
                first.ambiguous("write 2*i^2 or (2i)^2")
            if self._next.kind == "raised":
                value = self._built(word := self._take(), lambda: power(value, number(float(word.text))))
            elif self._next.text == "^":
                value = self._built(self._take(), power, value, self._exponent(value))
        self._depth -= 1
        return value

    def _exponent(self, base: Node) -> Node:
        """Without brackets it ends at the next * or /, which is not always what was meant."""
        first, unsigned = self._next, self._unsigned
        exponent = self._signed()
        last = self._words[self._place - 1]
        if unsigned.is_imaginary:
            unsigned.ambiguous("write z^3*i or z^(3i)")
        if unsigned.text == "1" and self._next.text == "/" and self._words[self._place + 1].kind == "number":
            self._next.ambiguous("write z^(1/2) or (z^1)/2")
        if base is E and self._next.text in ("*", "/") and first.text != "(":
            self._next.ambiguous("write exp(a*b) or exp(a)*b")
        if last.text == "]" and shifted(exponent, (1,) * len(self._vocabulary.directions)) is exponent:
            last.ambiguous("only the exponent would be shifted, so write phi[t+1]^2")
        return exponent

    def _atom(self) -> Node:
        word = self._take()
        if word.kind == "number":
            digits = word.text.rstrip(" iIj")
            if word.text.endswith("j") and "j" in self._vocabulary.names:
                word.refuse("this can be read in two ways: write 2*j or 2i")
            return self._built(word, lambda: number(float(digits) * (1 if digits == word.text else 1j)))
        if word.kind == "name":
            return self._call(word) if self._next.text == "(" else self._meaning(word)
        if word.text != "(":
            word.refuse(_misplaced(word) if word.text else "the formula ends too soon")
        inside = self.sum()
        self.expect(")")
        return inside

    def _meaning(self, word: Token) -> Node:
        known = self._vocabulary.meanings
        if meaning := known.get(word.text) or known.get(spelt_out(word.text)):
            return meaning
        if word.text.lower() in FUNCTIONS:
            word.refuse(f"a function takes round brackets, as in {word.text.lower()}(z)")
        word.refuse(f"unknown name {word.text[:40]}: {nearest(word.text, [*self._vocabulary.names, *RESERVED])}")

    def _call(self, word: Token) -> Node:
        name, functions = (
            re.sub("^arc?(?=sin|cos|tan)", "a", word.text.lower()),
            FUNCTIONS | dict(self._vocabulary.functions),
        )
        self.expect("(")
        if self._directions and name in ("sum", "delta"):
            return self._over_directions(word) if name == "sum" else self._delta()
        if name not in functions:
            if word.text in self._vocabulary.meanings:
                shift = f", and a neighbour as {word.text}[t+1]" * bool(self._directions)
                word.refuse(f"{word.text} is not a function: write a product with *{shift}")
            if name in _NOT_HOLOMORPHIC.split():
                other = ": the partner of a complex field phi is phibar" * bool(self._directions)
                word.refuse(f"{word.text} is not holomorphic, so it cannot be continued to complex values{other}")
            word.refuse(f"unknown function {word.text[:40]}: {nearest(name, functions)}")
        operands = [self.sum()]
        while name not in FUNCTIONS and self._next.text == ",":
            self._take()
            operands.append(self.sum())
        self.expect(")")
        return self._built(word, functions[name], *operands)

    # On a lattice

    def _direction(self) -> int:
        if (word := self._take()).text not in self._directions:
            word.refuse(f"a direction must stand here: {', '.join(self._directions)}")
        return self._directions[word.text]

    def _shifted(self, value: Node) -> Node:
        """phi[t+1], phi[x-1, t+1]"""
        if not self._directions or self._next.text != "[":
            return value
        by = [0] * len(self._vocabulary.directions)
        while self._next.text in ("[", ","):
            self._take()
            mu = self._direction()
            if self._next.text in ("+", "-"):
                sign, distance = self._take(), self._take()
                if distance.text not in map(str, range(_FARTHEST + 1)):
                    distance.refuse(f"a whole number of sites up to {_FARTHEST} must stand here, as in phi[t+1]")
                by[mu] += int(sign.text + distance.text)
        self.expect("]")
        return shifted(value, tuple(by))

    def _delta(self) -> Node:
        mu = self._direction()
        self.expect(",")
        nu = self._direction()
        self.expect(")")
        return number(mu == nu)

    def _over_directions(self, word: Token) -> Node:
        """sum(term, nu). The term is read once for each direction."""
        first, depth, outer, terms = self._place, 1, self._directions, []
        while depth and self._next.kind != "end":
            depth += {"(": 1, ")": -1}.get(self._take().text, 0)
        comma, index = self._words[self._place - 3], self._words[self._place - 2]
        if depth or comma.text != "," or index.kind != "name" or index.text in outer:
            word.refuse("write a sum over the directions with a new index, as in sum(phi[nu+1]*phi, nu)")
        for mu in range(len(self._vocabulary.directions)):
            self._place, self._directions = first, outer | {index.text: mu}
            terms.append(self.sum())
            for sign in ",", index.text, ")":
                self.expect(sign)
        self._directions = outer
        return self._built(word, total, terms)
