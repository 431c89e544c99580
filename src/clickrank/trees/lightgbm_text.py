"""Reading the trees out of LightGBM's text format, without LightGBM."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.forest import Tree

# The bits of a split's `decision_type`.
CATEGORICAL = 1
MISSING_LEFT = 2
ZERO_IS_MISSING = 4
NAN_IS_MISSING = 8

# LightGBM reads any value of at most this magnitude as zero.
ZERO_BAND = float(np.float32(1e-35))


def parse_trees(model_text: str) -> list[Tree]:
    """Assumes a boosted model with one output. The trees' sum is its raw score, for every input."""
    blocks = model_text.partition("\nend of trees")[0].split("\nTree=")[1:]
    return [_parse_tree(dict(line.split("=", 1) for line in block.splitlines()[1:] if line)) for block in blocks]


def _parse_tree(fields: dict[str, str]) -> Tree:
    def numbers(name: str, dtype: type[np.generic]) -> NDArray[Any]:
        return np.fromstring(fields.get(name, ""), dtype, sep=" ")

    decision = numbers("decision_type", np.int32)
    if fields.get("is_linear") == "1" or (decision & (ZERO_IS_MISSING | CATEGORICAL) == ZERO_IS_MISSING).any():
        raise ValueError("A forest cannot hold trees that were grown with linear_tree or zero_as_missing.")
    threshold = numbers("threshold", np.float64)
    categorical = decision & CATEGORICAL > 0
    categories = {}
    if categorical.any():
        # A categorical split's threshold is the number of its bit set.
        bounds, words = numbers("cat_boundaries", np.int64), numbers("cat_threshold", np.uint32)
        for node in np.flatnonzero(categorical).tolist():
            bit_set = int(threshold[node])
            categories[node] = _set_bits(words[bounds[bit_set] : bounds[bit_set + 1]])
    # Where a feature had no NaN in training, LightGBM reads NaN as zero.
    missing_left = np.where(decision & NAN_IS_MISSING, decision & MISSING_LEFT > 0, threshold >= 0)
    return Tree(
        feature=numbers("split_feature", np.int32),
        threshold=np.where(categorical, 0.0, _outside_zero_band(threshold)),
        missing_left=missing_left & ~categorical,
        left=numbers("left_child", np.int32),
        right=numbers("right_child", np.int32),
        value=numbers("leaf_value", np.float64),
        gain=numbers("split_gain", np.float64),
        categories=categories,
    )


def _outside_zero_band(threshold: NDArray[np.float64]) -> NDArray[np.float64]:
    """Move thresholds to the band's edge, so that all values within it go the way that zero does."""
    edge = np.where(threshold >= 0, ZERO_BAND, np.nextafter(-ZERO_BAND, -1.0))
    return np.where(np.abs(threshold) <= ZERO_BAND, edge, threshold)


def _set_bits(words: NDArray[np.uint32]) -> NDArray[np.int32]:
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")).astype(np.int32)
