"""The deep position-wise interaction network (Huang et al., SIGIR 2021): a click rate for each item at each position.

The base module is the shared tower, run once for each of J candidates. The position-wise module never sees a
candidate, and runs once for each of K positions. Only the thin combination module runs J x K times. Its output is added
to the tower's position-free logit and to the slot's offset.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.log.hashing import Hashes
from clickrank.rankers.neural import network
from clickrank.rankers.neural.histories import ANY_TIME, NO_TIME, Histories
from clickrank.rankers.neural.network import SHUT, Array, Layers
from clickrank.rankers.neural.scorer import NeuralScorer, as_array, from_array, log_sigmoid
from clickrank.trees.examples import Floats, Indices

HOUR = 3.6e9  # microseconds
TYPICAL_AGE, AGE_SPREAD = 4.0, 2.0  # of log(1 + hours): two days, and from minutes to months within two spreads
CELLS_AT_ONCE = 1024  # item-position pairs that are combined together, so that they stay in the processor's cache


@dataclass(frozen=True)
class Design:
    """What DPIN has besides the tower."""

    width: int
    heads: int
    blocks: int
    history: int  # the most clicks that a request sees
    cells: list[int]  # the first position of each of the K cells
    context: list[int]  # the features that describe the request
    layouts: list[str]
    busiest: int
    oldest: float  # hours that the training log spans; an older click counts as this old

    def cell_of(self, position: NDArray[Any]) -> Indices:
        return _at_or_above(self.cells, position)


class Past(NamedTuple):
    """The earlier clicks of B requests, as the position-wise module takes them. H is the longest history."""

    cells: Array  # [K]: 0, 1, ...
    member: Array  # [B, K, H]: 1 where the click was made in that cell
    counts: Array  # [B, K, 2]: log(1 + clicks) in the cell and in all
    age: Array  # [B, H, 1]: 0 if unknown

    @classmethod
    def of(cls, design: Design, histories: Histories, clicks: Indices, now: NDArray[np.int64]) -> Self:
        """`clicks` is what `Histories.before` gives."""
        present = clicks >= 0
        cell, time = np.full(clicks.shape, -1), np.full(clicks.shape, NO_TIME)
        cell[present], time[present] = (
            design.cell_of(histories.position[clicks[present]]),
            histories.time[clicks[present]],
        )
        cells = np.arange(len(design.cells))
        member = (cell[:, None, :] == cells[:, None]).astype(np.float32)
        counts = np.stack(np.broadcast_arrays(member.sum(2), present.sum(1)[:, None]), axis=2)
        known = (time != NO_TIME) & (now != ANY_TIME)[:, None]
        hours = np.minimum(np.where(known, now[:, None] - time, 0) / HOUR, design.oldest)
        return cls(cells, member, np.log1p(counts), (known * (np.log1p(hours) - TYPICAL_AGE) / AGE_SPREAD)[:, :, None])


def position_wise(layers: Layers, design: Design, context: Array, layout: Array, clicked: Array, past: Past) -> Array:
    """[B, K, 2 width]: each position's share of the combination layer. `clicked` is embedded, [B, H, inputs]."""
    width = design.width
    context = layers.join([context, layers.embed("dpin.layouts", layout, len(design.layouts), width)])
    clicks = layers.relu(layers.dense("dpin.click", layers.join([clicked, past.age]), width))
    match = (
        layers.dense("dpin.match.click", clicks, width) + layers.dense("dpin.match.context", context, width)[:, None]
    )
    attention = layers.dense("dpin.attention", layers.relu(match), 1).swapaxes(1, 2)
    # Each cell attends to the clicks that were made in it. With none, it gets 0.
    summary = (layers.softmax(attention - SHUT * (1 - past.member)) * past.member) @ clicks

    cells = layers.embed("dpin.cells", past.cells, len(design.cells), width)
    x = layers.dense("dpin.history", layers.join([summary, past.counts]), width) + cells
    x = layers.relu(x + layers.dense("dpin.context", context, width)[:, None])
    for block in range(design.blocks):
        x = _transformer_block(layers, f"dpin.block{block}", x, design.heads)
    return layers.dense("dpin.combine.position", x, 2 * width) + layers.dense("dpin.combine.cell", cells, 2 * width)


def _transformer_block(layers: Layers, name: str, x: Array, heads: int) -> Array:
    requests, cells, width = x.shape
    parts = layers.dense(f"{name}.project", x, 3 * width).reshape(requests, cells, 3, heads, width // heads)
    queries, keys, values = (parts[:, :, part].swapaxes(1, 2) for part in range(3))
    attended = layers.softmax(queries @ keys.swapaxes(2, 3) * (width // heads) ** -0.5) @ values
    x = x + layers.dense(f"{name}.merge", attended.swapaxes(1, 2).reshape(x.shape), width)
    x = layers.layer_norm(f"{name}.norm1", x)
    x = x + layers.dense(f"{name}.narrow", layers.relu(layers.dense(f"{name}.widen", x, 2 * width)), width)
    return layers.layer_norm(f"{name}.norm2", x)


def item_wise(layers: Layers, design: Design, bottom: Array) -> Array:
    """Each item's share of the combination layer."""
    return layers.dense("dpin.combine.item", bottom, 2 * design.width)


def combined(layers: Layers, item: Array, position: Array) -> Array:
    """What this item at this position adds to the click's logit."""
    return layers.dense("dpin.output", layers.relu(item + position), 1, zero=True)[..., 0]


class Requests(NamedTuple):
    """Several lists of candidates, and who asked for each."""

    matrix: NDArray[Any]
    starts: Indices
    user: Hashes
    time: NDArray[np.int64]
    layout: Indices  # into `Design.layouts`
    positions: Sequence[Indices]


@dataclass(eq=False)
class DpinScorer(NeuralScorer):
    """`predict` is the tower's alone, so it needs neither a position nor a history."""

    design: Design
    slots: Floats  # a row for each slot of the training log: its layout, its position, and what it adds to the logit
    histories: Histories

    def click_rates(self, requests: Requests, histories: Histories) -> Iterator[Floats]:
        """For each request, a matrix of its candidates by its positions."""
        x = self._embedded(requests.matrix)
        bottom = network.tower(self.layers, self.shape, x)
        score = network.heads(self.layers, self.shape, x, bottom)[:, 0] + self.blend.levels[0]
        items, positions = item_wise(self.layers, self.design, bottom), self._position_wise(requests, x, histories)
        for number, wanted in enumerate(requests.positions):
            rows = slice(requests.starts[number], requests.starts[number + 1])
            cells, column = np.unique(self.design.cell_of(wanted), return_inverse=True)
            own, here, step = items[rows, None], positions[number, cells], CELLS_AT_ONCE // len(cells) + 1
            added = np.concatenate(
                [combined(self.layers, own[at : at + step], here) for at in range(0, len(own), step)]
            )
            logits = score[rows, None] + added[:, column] + self._offsets(requests.layout[number], wanted)
            yield np.exp(log_sigmoid(logits.astype(np.float32).astype(np.float64)))

    def deepest(self, layout: int) -> int:
        return int(self.slots[self.slots[:, 0] == layout, 1].max())

    def _position_wise(self, requests: Requests, x: Floats, histories: Histories) -> Floats:
        clicks = histories.before(requests.user, requests.time, self.design.history)
        clicked = np.zeros((*clicks.shape, x.shape[1]))
        clicked[clicks >= 0] = self._embedded(histories.features[clicks[clicks >= 0]])
        # All rows of a list have the same context. Should they not, the order of the rows still does not matter.
        context = np.maximum.reduceat(x[:, self._context_columns], requests.starts[:-1])
        past = Past.of(self.design, histories, clicks, requests.time)
        return np.asarray(position_wise(self.layers, self.design, context, requests.layout, clicked, past))

    def _embedded(self, matrix: NDArray[Any]) -> Floats:
        return np.asarray(network.embedded(self.layers, self.shape, *self.inputs.prepare(matrix.T, len(matrix))))

    def _offsets(self, layout: int, wanted: Indices) -> Floats:
        _, positions, offsets = self.slots[self.slots[:, 0] == layout].T
        return np.asarray(offsets[_at_or_above(positions, wanted)])

    @cached_property
    def _context_columns(self) -> Indices:
        return self.inputs.embedded_columns(self.design.context, self.shape.embedding)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Without the histories, which are users' data and change daily."""
        return super().to_arrays() | {"design": as_array(self.design), "slots": self.slots}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        tower, design = NeuralScorer.from_arrays(arrays), Design(**from_array(arrays["design"]))
        scorer = cls(**tower.parts(), design=design, slots=arrays["slots"], histories=Histories.empty(tower.n_features))
        one = np.ones(1, np.int64)
        trial = Requests(
            np.zeros((1, tower.n_features)), np.arange(2), one.astype(np.uint64), one, 0 * one + design.busiest, [one]
        )
        next(scorer.click_rates(trial, scorer.histories))  # a missing or misshapen weight shows now, not in a request
        return scorer


def _at_or_above(known: Any, position: NDArray[Any]) -> Indices:
    """The index of the known position that is at or nearest above each one."""
    return np.maximum(np.searchsorted(known, position, "right") - 1, 0)
