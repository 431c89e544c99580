"""A forest as trees that only compare float32 numbers with thresholds, which is all that some engines can do.

A set of categories becomes a search among their codes, with a copy of a branch for each run of codes that leads to it.
Where the copies would be too many, the engine is asked for a feature that says whether the category is in the set.
Where an engine cannot send a missing value down a branch, that split tests a copy of the feature with a stand-in.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from clickrank.export.features import Features, Input, note_on
from clickrank.trees.forest import Forest, Tree

LARGEST = 3e38  # Values up to this size score exactly. The floats above are for the stand-ins.
STAND_IN = 3.4e38
# The plugins' cache of parsed models holds 10 MB by default, and a leaf with its split takes about 60 bytes there.
LEAVES_IN_ALL = 100_000
LEAST_GROWTH = 4  # However large the forest, a tree may grow to this many times its leaves.
MOST_CUTS = (math.inf, 8, 4, 2, 0)  # in the search for one set; each is tried until the tree fits, as the last will


class Missing(Enum):
    """What an engine does with a missing value."""

    BRANCH = "follows each split's own branch"
    RIGHT = "goes right at every split"
    ZERO = "counts as 0"

    @property
    def reading(self) -> float:
        return 0.0 if self is Missing.ZERO else math.nan


class Split(NamedTuple):
    """Left when the input is at most the threshold, which is a float32."""

    input: Input
    threshold: float
    missing_left: bool
    left: "Node"
    right: "Node"


Node: TypeAlias = Split | float


def threshold_trees(forest: Forest, features: Features, missing: Missing) -> list[Node]:
    """Trees whose sum is the forest's score for every float32 input up to LARGEST. There is at least one."""
    roots, spare = [], LEAVES_IN_ALL
    for done, tree in enumerate(forest.trees):
        allowed = max(spare // (len(forest.trees) - done), LEAST_GROWTH * len(tree.value))
        if len(set(tree.feature.tolist())) == 1:  # It cannot have more leaves than the feature has categories.
            allowed += len(features.texts(int(tree.feature[0])) or ())
        root, leaves = _Conversion(tree, missing).within(allowed)
        roots.append(root)
        spare -= leaves
    return roots or [0.0]


def with_missing_as_zero(forest: Forest) -> Forest:
    """A forest that sends a missing number wherever this one sends 0. Categories stay as they are."""
    return Forest([replace(tree, missing_left=tree.threshold >= 0) for tree in forest.trees], forest.n_features)


def splits_of(roots: list[Node]) -> Iterator[Split]:
    stack = list(roots)
    while stack:
        if isinstance(node := stack.pop(), Split):
            yield node
            stack += node.left, node.right


def rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """The float32 thresholds that divide the float32 values as these do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def precision_notes(forest: Forest, features: Features) -> list[str]:
    """Name the features that lose something which the model uses when they are rounded to float32."""
    nodes, coarse = forest.nodes, []
    for feature, splits in nodes.by_feature(np.flatnonzero(~nodes.categorical & np.isfinite(nodes.threshold))):
        edges = np.unique(nodes.threshold[splits])
        if len(np.unique(rounded_down(edges))) < len(edges) or np.abs(edges).max() > LARGEST:
            coarse.append(features.names[feature])
    return note_on(
        "The engine rounds features to float32, which is coarser than the model's thresholds for {}. It gives the "
        "scores of the rounded values. To avoid that, subtract a constant from these features and fit again.",
        coarse,
    )


class _TooLargeError(Exception):
    pass


class _Conversion:
    """One tree's. The codes that can reach a node are a range for each feature, from `low` up to before `high`."""

    def __init__(self, tree: Tree, missing: Missing) -> None:
        self.tree, self.missing = tree, missing
        largest = math.inf if missing is Missing.BRANCH else LARGEST
        self.thresholds = rounded_down(np.clip(tree.threshold, -largest, largest)).tolist()
        self.cuts = {node: _cuts(codes) for node, codes in tree.categories.items()}
        self.leaves, self.allowed, self.most_cuts = 0, 0, math.inf

    def within(self, allowed: int) -> tuple[Node, int]:
        """The tree that asks least of the engine with at most this many leaves, and how many it has."""
        self.allowed = allowed
        for most_cuts in MOST_CUTS:
            self.leaves, self.most_cuts = 0, most_cuts
            try:
                return self._node(0 if self.thresholds else -1, {}), self.leaves
            except _TooLargeError:
                continue
        raise AssertionError("Without a search, a tree does not grow.")

    def _node(self, node: int, ranges: Mapping[int, tuple[float, float]]) -> Node:
        if node < 0:
            self.leaves += 1
            if self.leaves > self.allowed:
                raise _TooLargeError
            return float(self.tree.value[~node])
        feature, left, right = int(self.tree.feature[node]), int(self.tree.left[node]), int(self.tree.right[node])
        if node not in self.cuts:
            threshold, missing_left = self.thresholds[node], bool(self.tree.missing_left[node])
            tested = Input(feature, self._stand_in(threshold, missing_left))
            return Split(tested, threshold, missing_left, self._node(left, ranges), self._node(right, ranges))

        cuts, (low, high) = self.cuts[node], ranges.get(feature, (0, math.inf))
        first, stop = bisect_right(cuts, low), bisect_left(cuts, high)
        if first == stop:
            return self._node(left if first % 2 else right, ranges)
        if stop - first > self.most_cuts:
            tested = Input(feature, any_of=tuple(sorted(self.tree.categories[node].tolist())))
            return Split(tested, 0.5, True, self._node(right, ranges), self._node(left, ranges))
        cut = cuts[(first + stop) // 2]
        below, above = (self._node(node, {**ranges, feature: part}) for part in ((low, cut), (cut, high)))
        return Split(Input(feature), cut - 0.5, False, below, above)

    def _stand_in(self, threshold: float, missing_left: bool) -> float:
        """0 if the engine sends a missing value the right way by itself."""
        goes_left = {Missing.BRANCH: missing_left, Missing.RIGHT: False, Missing.ZERO: threshold >= 0}[self.missing]
        return 0.0 if goes_left == missing_left else -STAND_IN if missing_left else STAND_IN


def _cuts(codes: NDArray[np.int32]) -> list[int]:
    """The engine's codes at which a run of these categories starts, and those just after one ends, in order.

    So 0 and everything past the last code are outside the set, and a missing value may go to either end.
    """
    cuts: list[int] = np.setxor1d(codes + 1, codes + 2).tolist()
    return cuts
