"""Features as a linear model takes them.

A number's scale and tails are assumed to be accidents, so it is replaced by the normal score of its rank: a broken line
through a few knots, level beyond both ends. A category is its code plus 1, and 0 where it is missing or unseen.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.kernels import kernel
from clickrank.log import Encoder
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices, normal_score

Codes = NDArray[np.int32]

NUMERIC = -1  # in place of a number of categories
MOST_CATEGORIES = 2**24  # codes arrive as float32
KNOTS = 16  # four halvings find a value's segment
SHARES = np.array([0.003, 0.015, 0.05, 0.11, 0.2, 0.31, 0.435, 0.565, 0.69, 0.8, 0.89, 0.95, 0.985, 0.997])
LARGEST = 1e300  # the gap between two knots must not overflow
ROWS_A_BLOCK = 4096  # a block's intermediate arrays stay in the processor's cache


def category_counts(encoder: Encoder) -> Indices:
    counts = [len(encoder.categories[name]) if name in encoder.categories else NUMERIC for name in encoder.names]
    return np.array(counts, np.int64)


def rank_line(sample: NDArray[np.floating]) -> Floats:
    """Knots and their heights that take the sample to normal scores, with mean 0."""
    values = np.sort(sample[np.isfinite(sample)].astype(np.float64).clip(-LARGEST, LARGEST))
    if not len(values):
        return np.zeros((2, KNOTS))
    knots = values[np.diff(values, prepend=-np.inf) > 0]
    if len(knots) > KNOTS:
        knots = np.unique(values[[0, *(SHARES * len(values)).astype(int), -1]])
    ranks = np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")
    return _centred_line(knots, normal_score(ranks / (2 * len(values))), values)


def straight_line(sample: NDArray[np.floating]) -> Floats:
    """Knots and their heights that only standardise the sample."""
    values = sample[np.isfinite(sample)].astype(np.float64).clip(-LARGEST, LARGEST)
    if not len(values) or values.min() == values.max():
        return np.zeros((2, KNOTS))
    low, high = values.min(), values.max()
    return _centred_line(np.array([low, high]), np.array([0, 1 / ((values - low) / (high - low)).std()]), values)


def _centred_line(knots: Floats, heights: Floats, values: Floats) -> Floats:
    line = np.array([knots, heights])[:, np.minimum(np.arange(KNOTS), len(knots) - 1)]
    line[1] -= through(line, values).mean(dtype=np.float64)
    return line


def through(line: Floats, column: NDArray[np.floating]) -> Matrix:
    """One column's heights on one line."""
    return Inputs(np.array([NUMERIC]), line[None]).numbers(column[:, None])[:, 0]


@dataclass(frozen=True, eq=False)
class Inputs:
    sizes: Indices  # by feature: how many categories it has, or NUMERIC
    lines: Floats  # numeric features x (knots, heights) x KNOTS

    @cached_property
    def numeric(self) -> Indices:
        return np.flatnonzero(self.sizes == NUMERIC)

    @cached_property
    def categorical(self) -> Indices:
        return np.flatnonzero(self.sizes != NUMERIC)

    @cached_property
    def starts(self) -> Indices:
        """Where each categorical feature's levels begin among those of all, and then the end. Missing comes first."""
        return np.concatenate(([0], np.cumsum(self.sizes[self.categorical] + 1)))

    @cached_property
    def slopes(self) -> Floats:
        """Of the segment that begins at each knot."""
        run, rise = np.diff(self.lines, append=self.lines[:, :, -1:]).transpose(1, 0, 2)
        return np.ascontiguousarray(np.divide(rise, run, out=np.zeros(run.shape), where=run > 1 / LARGEST))

    def blocks(self, matrix: NDArray[Any]) -> list[NDArray[Any]]:
        """An encoded matrix in pieces, and never in none."""
        if matrix.ndim != 2 or matrix.shape[1] != len(self.sizes):
            raise InputError(f"The matrix has shape {matrix.shape}, but the model takes {len(self.sizes)} columns.")
        return [matrix[first : first + ROWS_A_BLOCK] for first in range(0, len(matrix) or 1, ROWS_A_BLOCK)]

    def numbers(self, matrix: NDArray[Any]) -> Matrix:
        """Rows x numeric features: each value's height on its line, and 0 where it is missing."""
        out = np.empty((len(matrix), len(self.numeric)), np.float32)
        _follow_lines(_frozen(matrix), self.numeric, self.lines, self.slopes, out)
        return out

    def gaps(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        """Rows x numeric features: which values are missing."""
        return np.asarray(np.isnan(matrix).take(self.numeric, axis=1))

    def levels(self, matrix: NDArray[Any]) -> Codes:
        """Rows x categorical features: each value's place among the levels of all."""
        out = np.empty((len(matrix), len(self.categorical)), np.int32)
        _find_levels(_frozen(matrix), self.categorical, self.starts, out)
        return out

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"sizes": self.sizes, "lines": self.lines}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        sizes = stored(arrays, "sizes", np.int64, None)
        require(((sizes >= NUMERIC) & (sizes <= MOST_CATEGORIES)).all() and sizes.sum() < 2**30, "sizes")
        lines = stored(arrays, "lines", np.float64, int((sizes == NUMERIC).sum()), 2, KNOTS)
        require((np.abs(lines) <= LARGEST).all() and (np.diff(lines) >= 0).all(), "lines")
        return cls(sizes, lines)


def _frozen(matrix: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, since a kernel would compile once for those and once for writable arrays."""
    view = np.ascontiguousarray(matrix).view()
    view.flags.writeable = False
    return view


@kernel
def _follow_lines(matrix: NDArray[Any], features: Indices, lines: Floats, slopes: Floats, out: Matrix) -> None:
    for term in range(len(features)):
        knots, heights, slope = lines[term, 0], lines[term, 1], slopes[term]
        feature, lowest, highest = np.uint64(features[term]), knots[0], knots[KNOTS - 1]
        for row in range(len(matrix)):
            raw = np.float64(matrix[row, feature])
            value = min(max(raw, lowest), highest)
            at = np.uint64(0)
            for shift in range(3, -1, -1):
                step = np.uint64(1 << shift)
                at += step * np.uint64(knots[at + step] <= value)
            height = heights[at] + (value - knots[at]) * slope[at]
            out[row, term] = height if raw == raw else 0.0


@kernel
def _find_levels(matrix: NDArray[Any], features: Indices, starts: Indices, out: Codes) -> None:
    for row in range(len(matrix)):
        for field in range(len(features)):
            code = matrix[row, np.uint64(features[field])]
            known = (code >= 0) & (code < starts[field + 1] - starts[field] - 1)
            out[row, field] = starts[field] + (np.int64(code) + 1 if known else 0)
