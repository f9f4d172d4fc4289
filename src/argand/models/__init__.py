"""The models, a file each, and the terms that they share."""

from argand.models.bose_gas import BoseGas
from argand.models.chain import Chain
from argand.models.custom import Custom
from argand.models.field import Field
from argand.models.flat import FlatModel
from argand.models.formula import Formula
from argand.models.gauge import LinkModel
from argand.models.heavy_dense import HeavyDense
from argand.models.ikkt import Ikkt
from argand.models.matrices.model import MatrixModel
from argand.models.protocol import Model
from argand.models.random_matrix import RandomMatrix
from argand.models.staggered import Staggered
from argand.models.vector import Vector
from argand.models.yang_mills import YangMills

__all__ = ["KINDS", "FlatModel", "LinkModel", "MatrixModel", "Model"]

KINDS: dict[str, type[Model]] = {
    model.kind: model
    for model in (Formula, Field, BoseGas, Vector, YangMills, HeavyDense, Staggered, Chain, RandomMatrix, Ikkt, Custom)
}
