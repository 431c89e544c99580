"""Features as small whole numbers. Everything is learned on these, and translated back into thresholds at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.log import Log
from clickrank.trees import peers
from clickrank.trees.examples import Floats, Indices, normal_score

Codes = NDArray[np.uint16]
Matrix = NDArray[np.float32]

NUMERIC_BINS = 63
MOST_CATEGORIES = 10_000  # rarer categories than these count as missing
ROWS_FOR_EDGES = 30_000
MISSING = 0  # the code of a missing value; the lowest bin or the commonest category is 1


@dataclass(frozen=True)
class Scale:
    """One feature's codes."""

    edges: Floats | None  # code c is edges[c - 2] < x <= edges[c - 1]; None for categories
    counts: Indices  # training rows with each code

    @property
    def size(self) -> int:
        return len(self.counts)

    def ranks(self) -> Floats:
        """The middle of each bin as a share of the known values, and 0.5 for missing."""
        known = self.counts[1:] + 1e-9
        return np.concatenate(([0.5], (np.cumsum(known) - known / 2) / known.sum()))

    def standardised(self) -> Floats:
        """Each code's normal score, with mean 0 and variance at most 1. Missing is 0."""
        score = normal_score(self.ranks())
        score[1:] -= np.average(score[1:], weights=self.counts[1:] + 1e-9)
        score[MISSING] = 0
        return score


@dataclass(frozen=True)
class Binned:
    scales: tuple[Scale, ...]
    codes: Codes  # features x rows
    part_of: tuple["Binned", Indices] | None = None  # what these rows were taken from, and where they are in it
    memo: dict[str, Any] = field(default_factory=dict)  # what was costly to make of these rows

    @property
    def numeric(self) -> list[int]:
        return [feature for feature, scale in enumerate(self.scales) if scale.edges is not None]

    @property
    def whole(self) -> "Binned":
        return self.part_of[0].whole if self.part_of else self

    def take(self, keep: NDArray[np.bool_]) -> "Binned":
        return Binned(self.scales, np.compress(keep, self.codes, axis=1), (self, np.flatnonzero(keep)))

    def matrix(self, features: Sequence[int], tables: Sequence[Floats]) -> Matrix:
        """Rows x terms, where a term looks one feature's code up in a table."""
        padded = np.zeros((len(tables), max(map(len, tables), default=0)), np.float32)
        for line, table in zip(padded, tables, strict=True):
            line[: len(table)] = table
        out = np.empty((self.codes.shape[1], len(tables)), np.float32)
        _look_up(self.codes, np.array(features, np.int64), padded, out)
        return out


def bin_features(log: Log, rows: Indices, extra: Sequence[Floats] = ()) -> Binned:
    """The log's features for these rows, and then any `extra` numeric columns.

    One column is coded at a time, so the features are never held as floats all together.
    """
    categorical = [name in log.encoder.categories for name in log.encoder.names] + [False] * len(extra)
    columns, n_rows = chain(log.columns(rows), extra), len(rows)
    codes = np.empty((len(categorical), n_rows), np.uint16)
    scales = []
    for column, is_category, out in zip(columns, categorical, codes, strict=True):
        if is_category:
            out[:] = np.where(column < MOST_CATEGORIES, column + 1, MISSING)
            scales.append(Scale(None, peers.counted(np.bincount(out, minlength=2))))
        else:
            edges = peers.gathered(_edges(column[:: max(1, n_rows // ROWS_FOR_EDGES) | 1]))[0]
            padded = np.concatenate((edges, np.full(NUMERIC_BINS + 1 - len(edges), np.inf)))
            counts = np.zeros(len(edges) + 2, np.int64)
            _search(column.astype(np.float64), padded, out, counts)
            scales.append(Scale(edges, peers.counted(counts)))
    return Binned(tuple(scales), codes)


def _edges(sample: NDArray[np.floating]) -> Floats:
    """Cuts between distinct values at about equal counts. A value that fills many bins' share takes only one."""
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    below = np.arange(len(values) - 1)
    if len(values) > NUMERIC_BINS:
        for _ in range(3):
            counts = np.minimum(counts, max(1, counts.sum() // (NUMERIC_BINS // 2)))
        running = np.cumsum(counts)
        below = np.searchsorted(running, np.arange(1, NUMERIC_BINS) * running[-1] / NUMERIC_BINS)
        below = np.unique(np.minimum(below, len(values) - 2))
    low, high = values[below].astype(np.float64), values[below + 1].astype(np.float64)
    middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)


@kernel
def _search(column: Floats, edges: Floats, out: Codes, counts: Indices) -> None:
    """A binary search of 64 edges with no branch."""
    for row in range(len(column)):
        value = column[row]
        below = np.uint64(0)
        for shift in range(5, -1, -1):
            step = np.uint64(1 << shift)
            below += step * np.uint64(edges[below + step - np.uint64(1)] < value)
        out[row] = (below + np.uint64(1)) * np.uint64(value == value)
    for code in out:
        counts[code] += 1


@kernel
def _look_up(codes: Codes, features: Indices, tables: Matrix, out: Matrix) -> None:
    for first in range(0, len(out), 256):  # a block of the output stays in cache while each term fills its column
        block = out[first : first + 256]
        for term in range(len(features)):
            column, table = codes[features[term], first : first + 256], tables[term]
            for row in range(len(column)):
                block[row, term] = table[column[row]]
