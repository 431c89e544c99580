"""From what was learned on codes to trees that test the features' own values."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.bins import MISSING, NUMERIC_BINS, Scale
from clickrank.trees.effects import coarse_codes
from clickrank.trees.examples import Floats
from clickrank.trees.forest import Tree
from clickrank.trees.steps import category_tree, step_tree

CATEGORY_STEP = 0.01  # categories whose effects are this close share a leaf


def booster_values(scale: Scale) -> Floats:
    """What LightGBM is shown for each code.

    The median bin is 0, because that is how LightGBM reads a missing value in a feature that had none in training.
    """
    values = np.arange(scale.size, dtype=np.float64) - (1 if scale.edges is None else _median_code(scale))
    values[MISSING] = np.nan
    return values


def grown_trees(trees: list[Tree], scales: tuple[Scale, ...]) -> list[Tree]:
    """Trees that were grown on `booster_values`."""
    medians = np.array([_median_code(scale) for scale in scales])
    upper = np.full((len(scales), NUMERIC_BINS + 1), np.inf)
    for line, scale in zip(upper, scales, strict=True):
        if scale.edges is not None:
            line[: len(scale.edges)] = scale.edges

    def translated(tree: Tree) -> Tree:
        last_code_left = np.clip(np.floor(tree.threshold) + medians[tree.feature], 1, NUMERIC_BINS + 1)
        return replace(tree, threshold=upper[tree.feature, last_code_left.astype(np.int64) - 1])

    return [translated(tree) for tree in trees]


def table_tree(features: tuple[int, ...], table: Floats, scales: tuple[Scale, ...], gain: float) -> Tree:
    """One of the start's tables. `gain` is on LightGBM's scale: twice the fall in loss."""
    if len(features) == 2:
        return _pair_tree(features, table, scales, gain)
    (feature,) = features
    edges = scales[feature].edges
    if edges is not None:
        return step_tree(feature, edges, table[1:], table[MISSING], gain)
    levels, level = np.unique((table[1:] / CATEGORY_STEP).round() * CATEGORY_STEP, return_inverse=True)
    groups = [np.flatnonzero(level == each) for each in range(len(levels))]
    return category_tree(feature, groups, levels, table[MISSING], gain)


def with_feature_fixed(tree: Tree, feature: int, value: float) -> Tree:
    """The tree as it is for rows that have this value of a numeric feature, which it then no longer tests."""
    splits: list[int] = []
    leaves: list[int] = []
    children: list[list[int]] = []

    def copy(node: int) -> int:
        while node >= 0 and tree.feature[node] == feature:
            node = int(tree.left[node] if value <= tree.threshold[node] else tree.right[node])
        if node < 0:
            leaves.append(~node)
            return -len(leaves)
        place = len(splits)
        splits.append(node)
        children.append([])
        children[place] = [copy(int(tree.left[node])), copy(int(tree.right[node]))]
        return place

    copy(0 if len(tree.feature) else -1)
    left, right = np.array(children, np.int32).reshape(-1, 2).T
    categories = {place: tree.categories[node] for place, node in enumerate(splits) if node in tree.categories}
    tests = (tree.feature[splits], tree.threshold[splits], tree.missing_left[splits])
    return Tree(*tests, left, right, tree.value[leaves], tree.gain[splits], categories)


def _median_code(scale: Scale) -> int:
    return 1 + int(np.abs(scale.ranks()[1:] - 0.5).argmin())


def _pair_tree(features: tuple[int, ...], table: Floats, scales: tuple[Scale, ...], gain: float) -> Tree:
    """The first feature's step tree, with a copy of the second's in place of each leaf."""
    outer, inner = (_coarse_tree(feature, scales[feature]) for feature in features)
    copies, splits, leaves = len(outer.value), len(inner.feature), len(inner.value)
    roots = len(outer.feature) + splits * np.arange(copies)

    def children(above: NDArray[Any], below: NDArray[Any]) -> NDArray[Any]:
        grafted = [np.where(below < 0, below - copy * leaves, below + roots[copy]) for copy in range(copies)]
        return np.concatenate([np.where(above < 0, roots[0] + splits * ~above, above), *grafted]).astype(np.int32)

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate((getattr(outer, name), np.tile(getattr(inner, name), copies)))

    cells = table.reshape(copies, leaves)[np.ix_(outer.value.astype(int), inner.value.astype(int))]
    left, right = children(outer.left, inner.left), children(outer.right, inner.right)
    gains = np.zeros(len(left))
    gains[[0, roots[0]]] = gain / 2
    return Tree(joined("feature"), joined("threshold"), joined("missing_left"), left, right, cells.ravel(), gains)


def _coarse_tree(feature: int, scale: Scale) -> Tree:
    """A tree whose value is the feature's step in a pair's table."""
    assert scale.edges is not None
    edges = scale.edges[np.diff(coarse_codes(scale)[1:]) > 0]
    return step_tree(feature, edges, np.arange(1, len(edges) + 2), MISSING, 0)
