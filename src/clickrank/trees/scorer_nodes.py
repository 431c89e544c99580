"""A forest's trees laid end to end: the form that is saved, checked and compiled for scoring."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DTYPES: dict[str, type[np.generic]] = {
    "starts": np.int64,
    "feature": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "left": np.int32,
    "right": np.int32,
    "value": np.float64,
    "gain": np.float64,
    "categorical": np.bool_,
    "code_starts": np.int64,
    "codes": np.int32,
}


class Nodes(NamedTuple):
    """Tree t owns the splits from starts[t] and the leaves from starts[t] + t; children count within their tree."""

    starts: NDArray[np.int64]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: NDArray[np.float64]
    gain: NDArray[np.float64]
    categorical: NDArray[np.bool_]
    code_starts: NDArray[np.int64]
    codes: NDArray[np.int32]

    def listed(self, split: int) -> NDArray[np.int32]:
        """The category codes that go left at a split."""
        return self.codes[self.code_starts[split] : self.code_starts[split + 1]]

    def fault(self, n_features: int) -> str | None:
        """Why these arrays are not a forest, or None. Kernels check no bounds, so they rely on this."""
        splits = len(self.feature)
        per_split = (self.threshold, self.missing_left, self.left, self.right, self.gain, self.categorical)
        if (
            any(len(array) != splits for array in per_split)
            or not _divides(self.starts, splits)
            or len(self.value) != splits + len(self.starts) - 1
            or len(self.code_starts) != splits + 1
            or not _divides(self.code_starts, len(self.codes))
        ):
            return "the sizes of its arrays disagree"
        if n_features < 0 or ((self.feature < 0) | (self.feature >= n_features)).any():
            return "a split names a feature that does not exist"
        if (np.isnan(self.threshold) & ~self.categorical).any():
            return "a threshold is not a number"
        if not (np.isfinite(self.value).all() and np.isfinite(self.gain).all()):
            return "a leaf value or a gain is not finite"
        if (self.codes < 0).any():
            return "a category code is negative"
        if not self._are_trees():
            return "its nodes do not form trees"
        return None

    def _are_trees(self) -> bool:
        """Every node but a root has one parent, in its own tree, and descends from that tree's root."""
        splits = len(self.feature)
        sizes = np.diff(self.starts)
        tree = np.repeat(np.arange(len(sizes)), sizes)
        children = np.stack([self.left, self.right])
        if ((children == 0) | (children >= sizes[tree]) | (~children > sizes[tree])).any():
            return False
        # Splits, then leaves, in one numbering. There are as many children as nodes that need a parent.
        child = self.starts[tree] + np.where(children > 0, children, splits + tree + ~children)
        if (np.bincount(child.ravel()) > 1).any():
            return False
        ancestor = np.arange(splits + len(self.value))
        ancestor[child] = np.arange(splits)
        for _ in range(int(sizes.max(initial=0)).bit_length()):
            ancestor = ancestor[ancestor]
        return bool((ancestor[:splits] == self.starts[tree]).all())


def _divides(starts: NDArray[Any], total: int) -> bool:
    return len(starts) > 0 and starts[0] == 0 and starts[-1] == total and bool((starts[1:] >= starts[:-1]).all())
