"""A user's own observables: formulas, lists of formulas, and Python functions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from argand.errors import InputError
from argand.formulas.graph import Node
from argand.formulas.parser import Vocabulary, parse
from argand.formulas.tokens import FormulaError, text_of
from argand.keys.readers import is_list, listed, whole
from argand.keys.tables import Named
from argand.models.python import Described, Function, fingerprinted, name_of

DIAGNOSTICS = ("age", "norm", "largest_drift", "steps", "sweeps")  # a row of the history has these, then observables
OF_SOLVER = ("quark_drift", "iterations")  # with these between, if there are quarks
ZEROS = ("nearest zero", "quadrants")  # and these, if the weight has factors that can vanish
CENSUS = "drift counts"  # and this on a lattice, unless the run is older than the column
WITNESS = "witness "  # begins the name of an observable of which only L_c O is kept
HUGE = 1e70  # stands for a value that has overflowed; the analysis takes fourth powers
MOST, _LONGEST_NAME, _MANY_COLUMNS = 2000, 80, 400


def read(table: Any) -> Named:
    if not isinstance(table, Mapping) or len(table) > MOST:
        raise InputError(f'observables must be a table of at most {MOST} entries such as z2 = "z^2"')
    found = Named()
    for name, given in table.items():
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
            raise InputError(f"observables: a name must be 1 to {_LONGEST_NAME} printable characters, not {name!r:.99}")
        try:
            found[name] = _one(given)
        except ValueError as error:
            raise InputError(f"observables.{name}: {error}") from None
    return found


def _one(given: Any) -> Any:
    if isinstance(given, Mapping) and set(given) == {"python", "shape"} and isinstance(given["python"], str):
        return Function(python=given["python"], shape=listed(whole(1, MOST), 4)(given["shape"]))
    if callable(given) and not hasattr(given, "free_symbols"):
        return Function(python=Described.of(given, name_of(given)))
    if is_list(given) and not len(given):
        raise ValueError("the list is empty")
    return listed(text_of, MOST)(given) if is_list(given) else text_of(given)


def shaped(table: Named, example: Callable[[], Any]) -> Named:
    """With the shape of each function's value, from one call."""

    def completed(name: str, given: Any) -> Any:
        if not isinstance(given, Function) or "shape" in given:
            return given
        value = np.asarray(given["python"].object(example()))
        if value.dtype.kind not in "iufc" or not 0 < value.size <= MOST:
            raise InputError(f"observables.{name} must return a number, or an array of at most {MOST} numbers")
        return Function(
            python=Described.of(given["python"].object, fingerprinted(given["python"], value)), shape=value.shape
        )

    return Named({name: completed(name, given) for name, given in table.items()})


def image(name: str, power: int) -> str:
    """The history's name for L_c O, or for L_c² O."""
    return f"{'L' * power}({name})"


def summarised(name: str) -> str:
    """The history's name for what a row keeps of all its measurements of this, beside the last."""
    return f"{name}, {'largest' if name == 'norm' else 'smallest' if name == 'nearest zero' else 'mean'}"


def crowding(row: np.dtype) -> int:
    """Each column adds a fixed cost to each piece of a history, so with very many the pieces are so much larger."""
    return 1 + len(row.names or ()) // _MANY_COLUMNS


def entries(name: str, shape: tuple[int, ...]) -> list[str]:
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape)] if shape else [name]


def formula(key: str, text: str, vocabulary: Vocabulary) -> Node:
    try:
        return parse(text, vocabulary)
    except FormulaError as error:
        raise InputError(f"{key}: {error}") from None


def parsed(table: Named, vocabulary: Vocabulary) -> dict[str, Node]:
    texts: list[tuple[str, str]] = []
    for name, given in table.items():
        if not isinstance(given, Function):
            texts += (
                [(name, given)] if isinstance(given, str) else zip(entries(name, (len(given),)), given, strict=True)
            )
    check_names([name for name, _ in texts])
    return {name: formula(f"observables.{name}", text, vocabulary) for name, text in texts}


def joined(built_in: Mapping[str, Node], added: Mapping[str, Node]) -> dict[str, Node]:
    check_names([*built_in, *added])
    return {**built_in, **added}


def check_names(names: Sequence[str]) -> None:
    if len(names) > MOST:
        raise InputError(f"observables: there are {len(names)} numbers to measure, and at most {MOST} are allowed")
    for name, count in Counter(
        [*DIAGNOSTICS, *ZEROS, CENSUS, *names, *(image(n, k) for n in set(names) for k in (1, 2))]
    ).items():
        if count > 1:
            owner = "another observable" if names.count(name) > 1 else "a diagnostic"
            raise InputError(f"observables.{name}: {owner} has that name, so choose another")


def differ(a: Any, b: Any) -> bool:
    """By more than rounding, where both are finite."""
    with np.errstate(all="ignore"):
        return bool((abs(a - b) > 1e-7 * (1e-3 + abs(a) + abs(b))).any())
