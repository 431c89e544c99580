"""The ranks of numbers in a stream, from the rows so far and never from those to come.

The sketch keeps one row's numbers in every `stride`. Each time that the count of rows doubles, the lines are drawn
anew; if the sketch is full, it is thinned to every second value and the stride doubles. All of that is fixed by the
count of rows, so it does not matter where the stream is cut. Each column is kept sorted, so no row can be read back.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.rankers.linear.inputs import KNOTS, rank_line
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.trees.examples import Floats, uniform

CAPACITY = 1024  # a power of 2; it leaves ranks good to about 0.015
FIRST_LINES = 16  # rows


@dataclass(frozen=True, eq=False)
class Sketch:
    seen: int  # rows
    values: Floats  # numeric features x kept values; NaN is missing
    extremes: Floats  # numeric features x (least, greatest); NaN while there is none
    lines: Floats

    @classmethod
    def empty(cls, n_numeric: int) -> Self:
        return cls(0, np.empty((n_numeric, 0)), np.full((n_numeric, 2), np.nan), np.zeros((n_numeric, 2, KNOTS)))

    @property
    def redrawn_at(self) -> int:
        """The count of rows at which the lines next change."""
        return max(FIRST_LINES, 1 << self.seen.bit_length())

    def after(self, numbers: NDArray[np.floating]) -> "Sketch":
        """With these rows taken in. They must not go past `redrawn_at`."""
        seen, stride = self.seen + len(numbers), max(1, self.redrawn_at // CAPACITY)
        strides = np.arange(self.seen // stride, -(-seen // stride))
        # An even step could fall on the same slot of every list.
        kept = strides * stride + (uniform(strides.astype(np.uint64), 0) * stride).astype(np.int64) - self.seen
        finite = np.where(np.isinf(numbers), np.nan, numbers)
        values = np.sort(np.hstack((self.values, finite[kept[(kept >= 0) & (kept < len(numbers))]].T)))
        least, greatest = self.extremes.T
        extremes = np.column_stack((np.fmin(least, np.fmin.reduce(finite)), np.fmax(greatest, np.fmax.reduce(finite))))
        if seen < self.redrawn_at:
            return Sketch(seen, values, extremes, self.lines)
        lines = np.array([rank_line(sample) for sample in np.hstack((values, extremes))]).reshape(self.lines.shape)
        if seen >= CAPACITY:
            values = values[:, seen.bit_length() % 2 :: 2]
        return Sketch(seen, values, extremes, lines)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {"seen": np.array(self.seen, np.int64), "sketch": self.values, "extremes": self.extremes}

    @classmethod
    def from_arrays(cls, arrays: Arrays, lines: Floats) -> Self:
        seen = int(stored(arrays, "seen", np.int64))
        require(0 <= seen < 2**60, "seen")
        values = stored(arrays, "sketch", np.float64, len(lines), None, gaps=True)
        return cls(seen, values, stored(arrays, "extremes", np.float64, len(lines), 2, gaps=True), lines)
