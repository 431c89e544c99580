"""The training rows as tensors, and their batches."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clickrank.errors import InputError
from clickrank.log import Log
from clickrank.log.columns import varies_within_lists
from clickrank.rankers.neural.inputs import Inputs
from clickrank.rankers.neural.network import Shape
from clickrank.rankers.neural.numpy_layers import NumpyLayers
from clickrank.rankers.neural.scorer import Blend, NeuralScorer
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.options import Options
from clickrank.trees.examples import Indices

ROWS_FOR_IMPORTANCE = 1000
JUDGED_ROWS = 4096  # in a batch that is only scored


class NoRowsError(InputError):
    """A log has nothing to train on."""


class Batch(NamedTuple):
    """Whole groups of `Rows`."""

    groups: Indices
    rows: Indices
    starts: Indices  # where each group begins among `rows`, and then the end

    @property
    def group_of_row(self) -> Indices:
        return np.repeat(np.arange(len(self.groups)), np.diff(self.starts))


@dataclass(frozen=True)
class Rows:
    """Some of a log's rows, in groups that stay together: lists, or else single rows."""

    log: Log
    options: Options
    index: Indices  # each one's row in the log
    starts: Indices
    inputs: Inputs
    numbers: Tensor
    codes: Tensor

    @classmethod
    def of(
        cls, log: Log, options: Options, index: Indices, starts: Indices | None = None, inputs: Inputs | None = None
    ) -> "Rows":
        """The `inputs` are by default fitted to these rows."""
        if not len(index):
            raise NoRowsError(f"No list of {log.name} has both feedback and a second item to compare it with.")
        categories = log.encoder.categories
        sizes = [len(categories[name]) if name in categories else None for name in log.encoder.names]
        inputs = inputs or Inputs.fit(log.columns(index), sizes, options.rare, options.vocabulary)
        prepared = inputs.prepare(log.columns(index), len(index))
        numbers, codes = (torch.from_numpy(part).to(options.device) for part in prepared)
        return cls(log, options, index, np.arange(len(index) + 1) if starts is None else starts, inputs, numbers, codes)

    @classmethod
    def of_lists(cls, log: Log, options: Options, wanted: NDArray[np.bool_], inputs: Inputs | None = None) -> "Rows":
        """The wanted lists, without their pinned rows."""
        index = np.flatnonzero(wanted[log.list_of_row] & ~log.pinned)
        starts = np.flatnonzero(np.diff(log.list_of_row[index], prepend=-1, append=-1))
        return cls.of(log, options, index, starts, inputs)

    @property
    def lists(self) -> NDArray[np.int32]:
        """The log's list that each group is, or is in."""
        return self.log.list_of_row[self.index[self.starts[:-1]]]

    def tensor(self, values: NDArray[Any]) -> Tensor:
        """An array on the training device, with floats as float32."""
        kind = torch.float32 if values.dtype.kind in "fb" else None
        return torch.as_tensor(np.ascontiguousarray(values), dtype=kind, device=self.options.device)

    def features(self, at: Tensor) -> tuple[Tensor, Tensor]:
        return self.numbers.index_select(0, at), self.codes.index_select(0, at)

    def shape(self, tasks: tuple[str, ...] = ("click",)) -> Shape:
        options, hidden = self.options, [int(width) for width in self.options.hidden]
        sizes = (int(options.embedding), self.inputs.n_embeddings)
        return Shape(hidden, *sizes, tasks, int(options.experts), float(options.dropout), options.tower is not None)

    def context(self) -> list[int]:
        """The features that describe the request and not the item: those that never vary within a list."""
        if np.diff(self.log.starts).max() == 1:
            return []
        columns = enumerate(self.log.columns())
        return [feature for feature, column in columns if not varies_within_lists(column, self.log.starts)]

    def batches(self, groups: Indices, count: int) -> Iterator[Batch]:
        """These groups, in this order, as `count` batches."""
        single = len(self.starts) > len(self.index)
        edges = np.arange(count + 1) * len(groups) // count
        for first, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            part = groups[first:end]
            if single:
                yield Batch(part, part, self.starts[: len(part) + 1])
            else:
                sizes = self.starts[part + 1] - self.starts[part]
                starts = np.append(0, np.cumsum(sizes))
                yield Batch(part, np.repeat(self.starts[part] - starts[:-1], sizes) + np.arange(starts[-1]), starts)

    def in_order(self) -> Iterator[Batch]:
        """All groups, in batches of a size for scoring."""
        return self.to_judge(np.arange(len(self.starts) - 1))

    def to_judge(self, groups: Indices) -> Iterator[Batch]:
        return self.batches(groups, min(math.ceil(self.count(groups) / JUDGED_ROWS), len(groups)))

    def count(self, groups: Indices) -> int:
        """The number of rows in these groups."""
        return int(np.diff(self.starts)[groups].sum())

    def scorer(self, layers: TorchLayers, shape: Shape, blend: Blend) -> NeuralScorer:
        """The trained network, ready to serve."""
        scorer = NeuralScorer(self.inputs, shape, NumpyLayers(layers.served()), blend, np.zeros(0))
        at = self.tensor(np.random.default_rng(0).integers(len(self.index), size=ROWS_FOR_IMPORTANCE))
        numbers, codes = self.features(at)
        return scorer.measured(numbers.cpu().numpy(), codes.cpu().numpy())
