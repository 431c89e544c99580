"""Features as a factorisation machine takes them: one token for each field."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.rankers.linear.design import Design
from clickrank.rankers.linear.inputs import NUMERIC, ROWS_A_BLOCK, Codes, Inputs
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices

MOST_FIELDS = 64  # a row costs their square
BANDS, BAND_WIDTH = 8, 0.5  # of a number's height, around 0; the outer two have no end
TOKENS_A_NUMBER = BANDS + 1  # the last is for a missing value
FEWEST_ROWS = 10  # for a category to have vectors of its own


@dataclass(frozen=True, eq=False)
class Fields:
    """Numeric fields come first, and so do their tokens."""

    inputs: Inputs
    numeric: Indices  # counted among the numeric features
    categorical: Indices  # counted among the categorical features
    level_tokens: Codes  # in the order of `inputs.starts`

    def __len__(self) -> int:
        return len(self.numeric) + len(self.categorical)

    @property
    def features(self) -> Indices:
        return np.append(self.inputs.numeric[self.numeric], self.inputs.categorical[self.categorical])

    @cached_property
    def n_tokens(self) -> int:
        return max(len(self.numeric) * TOKENS_A_NUMBER, int(self.level_tokens.max(initial=0)) + 1)

    def of_matrix(self, block: NDArray[Any]) -> Codes:
        return self._tokens(self.inputs.numbers(block), self.inputs.gaps(block), self.inputs.levels(block))

    def of_design(self, design: Design) -> Codes:
        tokens, n_numeric = np.empty((len(design.levels), len(self)), np.int32), len(self.inputs.numeric)
        for first in range(0, len(tokens), ROWS_A_BLOCK):
            rows = slice(first, first + ROWS_A_BLOCK)
            heights, marks = np.split(design.dense[1:, rows].T, [n_numeric], axis=1)
            gaps = np.zeros(heights.shape, np.bool_)
            gaps[:, design.gappy] = marks
            tokens[rows] = self._tokens(heights, gaps, design.levels[rows])
        return tokens

    def with_bands(self, design: Design, tokens: Codes) -> Design:
        """The design with a further weight for each token of each number, after all of its own."""
        if not len(self.numeric):
            return design
        sizes = np.append(self.inputs.sizes, np.full(len(self.numeric), TOKENS_A_NUMBER - 1))
        bands = tokens[:, : len(self.numeric)] + np.int32(self.inputs.starts[-1])
        return replace(design, inputs=Inputs(sizes, self.inputs.lines), levels=np.hstack((design.levels, bands)))

    def _tokens(self, heights: Matrix, gaps: NDArray[np.bool_], levels: Codes) -> Codes:
        tokens, count = np.empty((len(levels), len(self)), np.int32), len(self.numeric)
        if count:
            # fmax and fmin leave no NaN, whatever a damaged model's lines give.
            bands = np.fmin(np.fmax(heights.take(self.numeric, axis=1) / BAND_WIDTH + BANDS // 2, 0), BANDS - 1)
            tokens[:, :count] = np.where(gaps.take(self.numeric, axis=1), BANDS, bands)
            tokens[:, :count] += np.arange(count, dtype=np.int32) * TOKENS_A_NUMBER
        tokens[:, count:] = self.level_tokens.take(levels.take(self.categorical, axis=1))
        return tokens

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "numeric_fields": self.numeric,
            "categorical_fields": self.categorical,
            "level_tokens": self.level_tokens,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: Inputs) -> Self:
        chosen = []
        for name, among in ("numeric_fields", inputs.numeric), ("categorical_fields", inputs.categorical):
            chosen.append(stored(arrays, name, np.int64, None))
            require(((chosen[-1] >= 0) & (chosen[-1] < len(among))).all(), name)
        fields = cls(inputs, chosen[0], chosen[1], stored(arrays, "level_tokens", np.int32, int(inputs.starts[-1])))
        require((fields.level_tokens >= 0).all(), "level_tokens")
        require(1 <= len(fields) <= MOST_FIELDS, "numeric_fields")
        return fields


def choose_fields(design: Design, strength: Floats, most_vectors: int) -> tuple[Fields, tuple[str, ...]]:
    """The strongest features, with a token for each of their commonest categories, and notes on what is left out."""
    inputs, notes = design.inputs, []
    features = np.sort(np.argsort(-strength, kind="stable")[:MOST_FIELDS])
    if len(features) < len(strength):
        notes.append(f"Only the {MOST_FIELDS} strongest features are paired. The others have their linear weights.")
    numeric = np.searchsorted(inputs.numeric, features[inputs.sizes[features] == NUMERIC])
    categorical = np.searchsorted(inputs.categorical, features[inputs.sizes[features] != NUMERIC])

    owner = np.repeat(np.arange(len(inputs.categorical)), np.diff(inputs.starts))
    counts = design.by_level(np.ones(len(design.levels), np.float32)) * np.isin(owner, categorical)
    counts[inputs.starts[:-1]] = 0
    common = np.flatnonzero(counts >= FEWEST_ROWS)
    room = most_vectors // len(features) - len(features) * TOKENS_A_NUMBER
    if len(common) > room:
        common = np.sort(common[np.argsort(-counts[common], kind="stable")[:room]])
        notes.append(f"Only the {room:,} commonest categories have vectors of their own.")
    first = len(numeric) * TOKENS_A_NUMBER
    shared = np.zeros(len(inputs.categorical), np.int32)  # by the missing, the unseen and the rare
    shared[categorical] = first + np.arange(len(categorical))
    level_tokens = shared[owner]
    level_tokens[common] = first + len(categorical) + np.arange(len(common))
    return Fields(inputs, numeric, categorical, level_tokens), tuple(notes)
