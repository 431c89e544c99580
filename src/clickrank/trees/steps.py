"""A function of one feature as a tree, so that an additive model is a plain forest and exports like one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.trees.forest import Tree


def step_tree(feature: int, edges: ArrayLike, values: ArrayLike, missing: float, gain: float) -> Tree:
    """Assumes ascending edges. Gives values[i] for edges[i - 1] < x <= edges[i], and `missing` for NaN."""
    upper = np.append(np.asarray(edges, np.float64), np.inf)
    if np.shape(values) != upper.shape or not (upper[:-1] <= upper[1:]).all():
        raise ValueError("A step function needs ascending edges, and one more value than edges.")
    tree, _, middle = _search_tree(feature, np.append(values, missing), gain)
    return replace(tree, threshold=upper[middle - 1])


def category_tree(feature: int, groups: Sequence[ArrayLike], values: ArrayLike, other: float, gain: float) -> Tree:
    """Assumes no code is in two groups. Gives values[i] for a code in groups[i], and `other` for any other or NaN."""
    if np.shape(values) != (len(groups),):
        raise ValueError("A category table needs one value for each group.")
    tree, first, middle = _search_tree(feature, np.append(values, other), gain)
    codes = [np.asarray(group, np.int32) for group in groups]
    return replace(
        tree, categories={node: np.concatenate(codes[first[node] : middle[node]]) for node in range(len(first))}
    )


def _search_tree(
    feature: int, leaves: NDArray[np.float64], gain: float
) -> tuple[Tree, NDArray[np.int32], NDArray[np.int32]]:
    """A tree that lacks its tests, and for each split the range of leaves, first to middle, that lies on its left."""
    first, middle, left, right = _shape(len(leaves)).T.copy()
    splits = len(first)
    tree = Tree(
        feature=np.full(splits, feature, np.int32),
        threshold=np.zeros(splits),
        missing_left=np.zeros(splits, np.bool_),
        left=left,
        right=right,
        value=leaves.astype(np.float64),
        gain=np.where(np.arange(splits) == 0, float(gain), 0.0),
    )
    return tree, first, middle


@lru_cache(maxsize=64)
def _shape(leaves: int) -> NDArray[np.int32]:
    """Rows of (first, middle, left, right). The root sets the last leaf apart, and a binary search finds the rest."""
    splits: list[list[int]] = []

    def grow(first: int, stop: int) -> int:
        if stop - first == 1:
            return ~first
        node = len(splits)
        middle = stop - 1 if node == 0 else (first + stop) // 2
        splits.append([first, middle])
        splits[node] += [grow(first, middle), grow(middle, stop)]
        return node

    grow(0, leaves)
    return np.array(splits, np.int32).reshape(-1, 4)
