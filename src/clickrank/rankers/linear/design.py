"""The training rows as a matrix that is never built whole: dense for numbers, and one index for each category."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.log import Log
from clickrank.rankers.linear.inputs import (
    KNOTS,
    NUMERIC,
    Codes,
    Inputs,
    category_counts,
    rank_line,
    straight_line,
    through,
)
from clickrank.rankers.linear.scorer import LinearScorer
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices, uniform

SCALES = ("rank", "standard")
ROWS_FOR_KNOTS = 10_000
ROWS_FOR_CURVATURE = 32_768  # it only steers the search and the choice of ridge, so a sample will do


@dataclass(frozen=True, eq=False)
class Design:
    """Weights come in the order of `dense`, and then one for each level."""

    inputs: Inputs
    gappy: Indices  # the numeric features that are ever missing, counted among the numeric
    dense: Matrix  # terms x rows: 1, each number's height, and a mark of being missing for each in `gappy`
    levels: Codes  # rows x categorical features

    @property
    def n_weights(self) -> int:
        return len(self.dense) + int(self.inputs.starts[-1])

    def take(self, keep: NDArray[np.bool_]) -> "Design":
        return replace(self, dense=self.dense.compress(keep, axis=1), levels=self.levels.compress(keep, axis=0))

    def scores(self, weights: Floats) -> Matrix:
        narrow = weights.astype(np.float32)
        scores: Matrix = narrow[: len(self.dense)] @ self.dense
        if self.levels.size:
            _add_levels(self.levels, narrow[len(self.dense) :], scores)
        return scores

    def pull(self, by_row: Matrix) -> Floats:
        """The transposed product: from derivatives by score to derivatives by weight."""
        return np.concatenate((self.dense @ by_row, self.by_level(by_row)))

    def by_level(self, by_row: Matrix) -> Floats:
        sums = np.zeros(self.inputs.starts[-1])
        if self.levels.size:
            _sum_levels(self.levels, by_row, sums)
        return sums

    def gram(self, curvature: Matrix) -> Floats:
        """The loss's second derivatives by the dense weights."""
        picked, block = self._sample
        block = block * np.sqrt(curvature[picked], dtype=np.float64)
        return np.asarray(block @ block.T * (len(curvature) / len(picked)))

    @cached_property
    def _sample(self) -> tuple[Indices, Matrix]:
        picked = spread_out(self.dense.shape[1], ROWS_FOR_CURVATURE)
        return picked, self.dense.take(picked, axis=1)

    def scorer(self, weights: Floats) -> LinearScorer:
        inputs, n_numeric = self.inputs, len(self.inputs.numeric)
        numbers, marks, levels = np.split(weights[1:], [n_numeric, len(self.dense) - 1])
        gaps = np.zeros(n_numeric)
        gaps[self.gappy] = marks
        variances = np.zeros(len(inputs.sizes))
        picked, block = self._sample
        parts = block[1:] * weights[1 : len(block), None].astype(np.float32)
        parts[self.gappy] += parts[n_numeric:]
        variances[inputs.numeric] = parts[:n_numeric].var(axis=1)
        variances[inputs.categorical] = levels[self.levels[picked]].var(axis=0)
        return LinearScorer(inputs, float(weights[0]), numbers, gaps, levels, variances)


def read_design(log: Log, rows: Indices, scale: str = "rank") -> Design:
    """One column is read at a time, so the raw features are never held all together."""
    sizes = category_counts(log.encoder)
    n_numeric = int((sizes == NUMERIC).sum())
    lines = np.empty((n_numeric, 2, KNOTS))
    inputs = Inputs(sizes, lines)
    # The room for marks is not touched, and so takes no memory, unless a feature has gaps.
    dense = np.empty((1 + 2 * n_numeric, len(rows)), np.float32)
    dense[0] = 1
    levels = np.empty((len(inputs.categorical), len(rows)), np.int32)
    picked = spread_out(len(rows), ROWS_FOR_KNOTS)
    gappy: list[int] = []
    term = 0
    for feature, column in enumerate(
        log.columns(None if len(rows) == log.n_rows and (np.diff(rows) > 0).all() else rows)
    ):
        if sizes[feature] != NUMERIC:
            levels[feature - term] = np.fmax(column + 1, 0).astype(np.int32) + inputs.starts[feature - term]
            continue
        lines[term] = rank_line(_sample_of(column, picked)) if scale == "rank" else straight_line(column)
        dense[1 + term] = through(lines[term], column)
        if np.isnan(column.min()):
            dense[1 + n_numeric + len(gappy)] = np.isnan(column)
            gappy.append(term)
        term += 1
    return Design(inputs, np.array(gappy, np.int64), dense[: 1 + n_numeric + len(gappy)], levels.T.copy())


def _sample_of(column: NDArray[np.floating], picked: Indices) -> NDArray[np.floating]:
    """With the extremes, so that a flag that is seldom set is not taken for a constant."""
    if len(picked) == len(column):
        return column
    sample = column[picked]
    if np.isnan(sample).mean() > 0.9:
        known = column[~np.isnan(column)]
        sample = known[spread_out(len(known), len(picked))]
    return np.append(sample, [np.fmin.reduce(column), np.fmax.reduce(column)])


def spread_out(count: int, most: int) -> Indices:
    """Rising indices below `count`. Their steps are uneven, lest they fall on the same slot of every list."""
    if count <= most:
        return np.arange(count)
    return ((np.arange(most) + uniform(np.arange(most, dtype=np.uint64), 0)) * (count / most)).astype(np.int64)


@kernel
def _add_levels(levels: Codes, weights: Matrix, scores: Matrix) -> None:
    for row in range(len(levels)):
        total = scores[row]
        for field in range(levels.shape[1]):
            total += weights[np.uint32(levels[row, field])]
        scores[row] = total


@kernel
def _sum_levels(levels: Codes, by_row: Matrix, sums: Floats) -> None:
    for row in range(len(levels)):
        value = by_row[row]
        for field in range(levels.shape[1]):
            sums[np.uint32(levels[row, field])] += value
