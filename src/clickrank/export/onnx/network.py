"""A network as a graph, by running the network's own code on tensors that record what is done to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.export.onnx.graph import Graph, Value
from clickrank.rankers.neural.inputs import Inputs
from clickrank.rankers.neural.network import outputs
from clickrank.rankers.neural.numpy_layers import NORM_EPSILON, OWN_TOWER
from clickrank.rankers.neural.scorer import Blend, NeuralScorer

ROWS = -1  # the length of the first axis, as `reshape` takes it
UNKNOWN = 0  # the width of what a user's own tower gives


def network_scores(graph: Graph, model: NeuralScorer) -> Value:
    tasks = outputs(_Layers(graph, model.layers.weights), model.shape, *_prepared(graph, model.inputs))
    return _blended(graph, model.blend, tasks.value)


@dataclass(frozen=True)
class _Tensor:
    """The part of an array's interface that networks use."""

    graph: Graph
    value: Value
    shape: tuple[int, ...]

    def op(self, kind: str, *arguments: Any, shape: Sequence[int] | None = None, **attributes: Any) -> "_Tensor":
        return _Tensor(self.graph, self.graph.op(kind, self.value, *arguments, **attributes), (*(shape or self.shape),))

    def _arithmetic(self, kind: str, other: "_Tensor | float") -> "_Tensor":
        if isinstance(other, _Tensor):
            return self.op(kind, other.value, shape=list(map(max, self.shape, other.shape)))
        return self.op(kind, np.float32(other))

    def __add__(self, other: "_Tensor | float") -> "_Tensor":
        return self._arithmetic("Add", other)

    def __sub__(self, other: "_Tensor | float") -> "_Tensor":
        return self._arithmetic("Sub", other)

    def __mul__(self, other: "_Tensor | float") -> "_Tensor":
        return self._arithmetic("Mul", other)

    __rmul__ = __mul__

    def __getitem__(self, index: tuple[slice | None, ...]) -> "_Tensor":
        result = self
        for axis, part in enumerate(index):
            before, after = result.shape[:axis], result.shape[axis:]
            if part is None:
                result = result.op("Unsqueeze", np.array([axis]), shape=(*before, 1, *after))
            elif part != slice(None):
                kept = np.arange(after[0])[part]
                result = result.op("Gather", kept, axis=axis, shape=(*before, len(kept), *after[1:]))
        return result

    def reshape(self, *shape: int) -> "_Tensor":
        return self.op("Reshape", np.array(shape), shape=shape)

    def sum(self, axis: int) -> "_Tensor":
        return _Tensor(self.graph, self.graph.total(self.value, axis), self.shape[:axis] + self.shape[axis + 1 :])


@dataclass(frozen=True)
class _Layers:
    graph: Graph
    weights: Mapping[str, NDArray[Any]]

    def _weight(self, name: str) -> NDArray[np.float32]:
        return self.weights[name].astype(np.float32)

    def dense(self, name: str, x: _Tensor, width: int, zero: bool = False) -> _Tensor:
        product = x.op("MatMul", self._weight(f"{name}.weight").T, shape=(*x.shape[:-1], width))
        return product.op("Add", self._weight(f"{name}.bias"))

    def embed(self, name: str, codes: _Tensor, rows: int, width: int) -> _Tensor:
        table = self._weight(f"{name}.table").reshape(rows, width)
        return _Tensor(self.graph, self.graph.op("Gather", table, codes.value), (*codes.shape, width))

    def layer_norm(self, name: str, x: _Tensor) -> _Tensor:
        scale, bias = self._weight(f"{name}.scale"), self._weight(f"{name}.bias")
        return x.op("LayerNormalization", scale, bias, epsilon=NORM_EPSILON)

    def own_tower(self, x: _Tensor) -> _Tensor:
        return _Tensor(self.graph, self.graph.embed(self.weights[OWN_TOWER].tobytes(), x.value), (ROWS, UNKNOWN))

    def relu(self, x: _Tensor) -> _Tensor:
        return x.op("Relu")

    def softmax(self, x: _Tensor) -> _Tensor:
        return x.op("Softmax", axis=-1)

    def join(self, parts: Sequence[_Tensor]) -> _Tensor:
        first, *rest = (part for part in parts if part.value)
        shape = (*first.shape[:-1], sum(part.shape[-1] for part in parts))
        return first.op("Concat", *(part.value for part in rest), axis=-1, shape=shape)

    def dropout(self, x: _Tensor, share: float) -> _Tensor:
        return x

    def dropped(self, x: _Tensor, share: float) -> float:
        return 0.0


def _prepared(graph: Graph, inputs: Inputs) -> tuple[_Tensor, _Tensor]:
    """What `Inputs.prepare` gives. A tensor without columns is not in the graph."""
    numbers = codes = ""
    if len(inputs.numeric):
        numbers, gaps = graph.broken_lines(inputs.numeric, inputs.knots, inputs.scores)
        if len(inputs.gappy):
            marks = graph.columns(graph.cast(gaps, np.float32), np.searchsorted(inputs.numeric, inputs.gappy))
            numbers = graph.op("Concat", numbers, marks, axis=1)
    if len(inputs.categorical):
        entries = graph.op("Add", graph.levels(inputs.categorical, np.diff(inputs.starts) - 1), inputs.starts[:-1])
        codes = graph.op("Gather", inputs.rows, entries)
    widths = len(inputs.number_features), len(inputs.categorical)
    return _Tensor(graph, numbers, (ROWS, widths[0])), _Tensor(graph, codes, (ROWS, widths[1]))


def _blended(graph: Graph, blend: Blend, tasks: Value) -> Value:
    op, weights = graph.op, {name: np.float32(weight) for name, weight in blend.weights.items()}

    def log_sigmoid(logits: Value) -> Value:  # A runtime's own sigmoid is coarse in the tails.
        return op("Neg", op("Softplus", op("Neg", logits)))

    levelled = op("Add", tasks, np.array(blend.levels, np.float32))
    click, *later = (graph.columns(levelled, task) for task in range(len(blend.levels)))
    score = log_sigmoid(click) if blend.chance else click
    if not later:
        return score
    conversion, *value = later
    per_purchase: Value | np.float32 = weights["purchase"]
    if value:
        per_purchase = op("Add", per_purchase, op("Mul", weights["revenue"], op("Exp", value[0])))
    per_click = op("Add", weights["click"], op("Mul", op("Exp", log_sigmoid(conversion)), per_purchase))
    return op("Add", score, op("Log", per_click))
