"""The feature tower and its heads, which every neural ranker shares.

A network is a function of `Layers`, which owns the weights and finds them by name. So the same code trains in PyTorch
and serves in NumPy. Besides `Layers`, it uses only the indexing and arithmetic that both kinds of array have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Array = Any  # a NumPy array or a PyTorch tensor

GATE_DROPOUT = 0.1  # keeps a gate from settling on one expert (Zhao et al., RecSys 2019)
SHUT = 1e4  # taken from a logit, this gives it no share of a softmax


class Layers(Protocol):
    """Operations act on the last axis. In training, a layer's weights are made when its name is first used."""

    def dense(self, name: str, x: Array, width: int, zero: bool = False) -> Array:
        """`x @ weight.T + bias`. With `zero`, the layer starts out as 0."""

    def embed(self, name: str, codes: Array, rows: int, width: int) -> Array: ...

    def layer_norm(self, name: str, x: Array) -> Array: ...

    def own_tower(self, x: Array) -> Array: ...

    def relu(self, x: Array) -> Array: ...

    def softmax(self, x: Array) -> Array: ...

    def join(self, parts: Sequence[Array]) -> Array: ...

    def dropout(self, x: Array, share: float) -> Array:
        """In training, zero this share of the values and scale up the rest."""

    def dropped(self, x: Array, share: float) -> Array:
        """In training, 1 for this share of the values of `x`, and otherwise 0."""


@dataclass(frozen=True)
class Shape:
    """What a network is made of."""

    hidden: Sequence[int]
    embedding: int
    n_embeddings: int
    tasks: Sequence[str] = ("click",)  # then "conversion" (log odds after a click) and "value" (log of an order's)
    experts: int = 0  # 0 is a shared bottom
    dropout: float = 0.0
    own_tower: bool = False
    position_input: bool = False  # the last input is the position, which is 0 when serving


def embedded(layers: Layers, shape: Shape, numbers: Array, codes: Array) -> Array:
    """A row's numbers, followed by the embedding of each of its categories."""
    if not codes.shape[-1]:
        return numbers
    vectors = layers.embed("categories", codes, shape.n_embeddings, shape.embedding)
    return layers.join([numbers, vectors.reshape(*codes.shape[:-1], codes.shape[-1] * shape.embedding)])


def tower(layers: Layers, shape: Shape, x: Array) -> Array:
    """The bottom that all tasks share."""
    if shape.own_tower:
        return layers.own_tower(x)
    # Experts take the place of the last layer.
    for depth, width in enumerate(shape.hidden[:-1] if shape.experts else shape.hidden):
        x = layers.dropout(layers.relu(layers.dense(f"tower.{depth}", x, width)), shape.dropout)
    return x


def heads(layers: Layers, shape: Shape, x: Array, bottom: Array) -> Array:
    """A column for each task. A linear path from the inputs learns the plain trends, which need the fewest clicks."""
    trend = layers.dense("linear", x, len(shape.tasks), zero=True)
    if not shape.experts:
        return trend + layers.dense("heads", bottom, len(shape.tasks), zero=True)
    experts = layers.relu(layers.dense("experts", bottom, shape.experts * shape.hidden[-1]))
    experts = experts.reshape(-1, shape.experts, shape.hidden[-1])
    columns = []
    for task in shape.tasks:
        gate = layers.dense(f"gate.{task}", bottom, shape.experts)
        shares = layers.softmax(gate - SHUT * layers.dropped(gate, GATE_DROPOUT))
        columns.append(layers.dense(f"head.{task}", (shares[:, :, None] * experts).sum(1), 1, zero=True))
    return trend + layers.join(columns)


def outputs(layers: Layers, shape: Shape, numbers: Array, codes: Array) -> Array:
    """The whole network, from prepared inputs to a column for each task."""
    x = embedded(layers, shape, numbers, codes)
    if shape.position_input:
        x = layers.join([x, 0 * x[:, :1]])
    return heads(layers, shape, x, tower(layers, shape, x))
