"""Reading the trees out of XGBoost's JSON format, without XGBoost."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.forest import Tree

NO_CHILD = -1


def parse_trees(model: Mapping[str, Any], category_counts: Mapping[int, int]) -> list[Tree]:
    """Assumes a gbtree or dart model with one output. The trees' sum is its margin, less the base score.

    `category_counts` says how many codes each categorical feature has. Any other code scores as a missing value.
    """
    booster = model["learner"]["gradient_booster"]
    trees = booster.get("gbtree", booster)["model"]["trees"]
    weights = booster.get("weight_drop") or [1.0] * len(trees)
    return [_parse_tree(tree, weight, category_counts) for tree, weight in zip(trees, weights, strict=True)]


def _parse_tree(fields: Mapping[str, Any], weight: float, category_counts: Mapping[int, int]) -> Tree:
    left, right = np.array(fields["left_children"]), np.array(fields["right_children"])
    splits, leaves = _reachable(left.tolist(), right.tolist())
    number = np.zeros(len(left), np.int32)
    number[splits], number[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
    missing_left = np.array(fields["default_left"], np.bool_)
    conditions = np.array(fields["split_conditions"], np.float32)  # a split's threshold, or a leaf's value
    threshold = _last_below(conditions)

    # XGBoost sends the codes that it lists to the right. We list those that part from a missing value, on the left.
    categories = {}
    places = zip(fields["categories_nodes"], fields["categories_segments"], fields["categories_sizes"], strict=True)
    for node, first, size in places:
        if node in splits:
            codes = np.array(fields["categories"][first : first + size], np.int32)
            if missing_left[node]:
                left[node], right[node] = right[node], left[node]
            else:
                codes = np.setdiff1d(np.arange(category_counts[fields["split_indices"][node]], dtype=np.int32), codes)
            categories[int(number[node])] = codes
            missing_left[node], threshold[node] = False, 0
    return Tree(
        feature=np.array(fields["split_indices"], np.int32)[splits],
        threshold=threshold[splits],
        missing_left=missing_left[splits],
        left=number[left[splits]],
        right=number[right[splits]],
        value=conditions[leaves].astype(np.float64) * weight,
        gain=np.array(fields["loss_changes"], np.float64)[splits],
        categories=categories,
    )


def _reachable(left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
    """The splits and the leaves, parents first. Pruning leaves dead nodes in the arrays."""
    nodes = [0]
    for node in nodes:
        if left[node] != NO_CHILD:
            nodes += [left[node], right[node]]
    return [node for node in nodes if left[node] != NO_CHILD], [node for node in nodes if left[node] == NO_CHILD]


def _last_below(conditions: NDArray[np.float32]) -> NDArray[np.float64]:
    """XGBoost rounds a value to float32 and then tests `<`. This is the largest float64 that passes."""
    with np.errstate(over="ignore"):
        middle = conditions.astype(np.float64) / 2 + np.nextafter(conditions, -np.inf).astype(np.float64) / 2
        return np.where(middle.astype(np.float32) < conditions, middle, np.nextafter(middle, -np.inf))
