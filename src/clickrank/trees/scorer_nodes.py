"""A forest's trees laid end to end: the form that is saved, checked and compiled for scoring."""

from collections.abc import Iterator, Sequence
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

    def tree_of_split(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def children(self) -> NDArray[np.int64]:
        """A row of left and a row of right children, in one numbering of all the splits and then all the leaves."""
        tree = self.tree_of_split()
        child = np.stack([self.left, self.right])
        numbered: NDArray[np.int64] = self.starts[tree] + np.where(child > 0, child, len(tree) + tree + ~child)
        return numbered

    def by_feature(self, splits: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Each feature that some of these splits test, with those splits."""
        splits = splits[np.argsort(self.feature[splits], kind="stable")]
        features, starts = np.unique(self.feature[splits], return_index=True)
        return zip(features.tolist(), np.split(splits, starts)[1:], strict=True)

    def edges(self, splits: NDArray[np.int64]) -> NDArray[np.float64]:
        """Ascending, and ending with infinity. All values above one edge, up to the next, go the same ways."""
        categorical = self.categorical[splits]
        codes = np.unique(join([self.listed(split) for split in splits[categorical]], np.float64))
        # Truncation gives a code to the values from itself up to the next, and gives 0 to those above -1 as well.
        below = np.where(codes == 0, -1.0, np.nextafter(codes, -np.inf))
        above = np.nextafter(codes + 1, -np.inf)
        return np.unique(np.concatenate([self.threshold[splits[~categorical]], below, above, [np.inf]]))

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
        sizes, tree = np.diff(self.starts), self.tree_of_split()
        children = np.stack([self.left, self.right])
        if ((children == 0) | (children >= sizes[tree]) | (~children > sizes[tree])).any():
            return False
        # There are as many children as nodes that need a parent, so with none repeated, none is left out.
        child = self.children()
        if (np.bincount(child.ravel()) > 1).any():
            return False
        ancestor = np.arange(splits + len(self.value))
        ancestor[child] = np.arange(splits)
        for _ in range(int(sizes.max(initial=0)).bit_length()):
            ancestor = ancestor[ancestor]
        return bool((ancestor[:splits] == self.starts[tree]).all())


def join(parts: Sequence[NDArray[Any]], dtype: type[np.generic]) -> NDArray[Any]:
    """Arrays end to end, of which there may be none."""
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def _divides(starts: NDArray[Any], total: int) -> bool:
    return len(starts) > 0 and starts[0] == 0 and starts[-1] == total and bool((starts[1:] >= starts[:-1]).all())
