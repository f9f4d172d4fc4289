"""Long sums in a formula, as a sparse matrix times a vector. Written out, they would be slow to compile."""

from collections.abc import Callable, Sequence

import numpy as np

from argand.compute.arrays import Table
from argand.compute.complex import Complex, dot
from argand.compute.flow import Variable, loop
from argand.formulas.graph import ZERO, Node, split, symbols

_LONG, _CHAINS = 12, 4  # terms; and how many sums each is split into, so that their multiply-adds overlap
_WORTH_A_TABLE = 400  # terms in all


def among(nodes: Sequence[Node]) -> list[Node]:
    found = [node for node in nodes if node.operation == "sum" and len(node.operands) >= _LONG]
    factors = [split(term)[0] for node in found for term in node.operands]
    local = any(symbol.detail[1] for symbol in symbols(set(factors), "parameter"))
    return found if len(factors) >= _WORTH_A_TABLE and not local else []


class LongSums:
    """Sums that do not depend on each other. Their `factors` and `indices` go into tables, from `first` on."""

    def __init__(self, sums: list[Node], first: tuple[int, int]) -> None:
        self.sums, self._first = sums, first
        rows = [list(map(split, node.operands)) for node in sums]
        rows = [row + [(ZERO, row[0][1])] * (-len(row) % _CHAINS) for row in rows]
        place = {rest: k for k, rest in enumerate(dict.fromkeys(rest for row in rows for _, rest in row))}
        self.operands = list(place)
        self.factors = [factor for row in rows for factor, _ in row]
        starts = np.cumsum([0, *(len(row) // _CHAINS for row in rows)]).tolist()
        self.indices = starts + [place[rest] for row in rows for _, rest in row]
        self._real = all(factor.is_number and not factor.detail.imag for factor in self.factors)

    def __repr__(self) -> str:
        return repr((len(self.sums), self._first, self._real))

    def emit(self, value: Callable[[Node], Complex], factors: Table, indices: Table) -> Variable[Complex]:
        vector, results = (Variable(Complex(0.0), len(nodes), blank=True) for nodes in (self.operands, self.sums))
        for k, operand in enumerate(self.operands):
            vector[k] = value(operand)
        first_factor, starts = self._first
        for row in loop(0, len(self.sums)):
            chains = Variable(Complex(0.0), _CHAINS)
            for group in loop(indices[row + starts], indices[row + (starts + 1)]):
                for k in range(_CHAINS):
                    factor = factors.complex(group * _CHAINS + (k + first_factor))
                    term = vector[indices[group * _CHAINS + (k + starts + len(self.sums) + 1)]]
                    chains[k] = dot([factor.re if self._real else factor], [term], start=chains[k])
            results[row] = sum((chains[k] for k in range(_CHAINS)), Complex(0.0))
        return results
