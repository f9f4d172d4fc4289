"""The models, a file each, and the terms that they share."""

from argand.models.chain import Chain
from argand.models.heavy_dense import HeavyDense
from argand.models.protocol import LinkModel
from argand.models.yang_mills import YangMills

KINDS: dict[str, type[LinkModel]] = {model.kind: model for model in (YangMills, HeavyDense, Chain)}
