"""Scoring trees in the form of XGBoost's JSON dump with XGBoost itself, which writes that form but cannot read it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

NO_PARENT = 2**31 - 1


def score_dump(trees: list[Any], columns: Mapping[str, NDArray[np.float32]]) -> NDArray[Any]:
    """Assumes a column for each feature that a split names."""
    place = {name: feature for feature, name in enumerate(columns)}
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(len(trees) + 1)),
        "tree_info": [0] * len(trees),
        "trees": [{"id": index, **_saved_tree(root, place)} for index, root in enumerate(trees)],
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": str(len(place)), "num_target": "1"},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    booster = xgboost.Booster(model_file=bytearray(json.dumps({"learner": learner, "version": [3, 0, 0]}).encode()))
    return np.asarray(booster.inplace_predict(np.column_stack(list(columns.values()))))


def _saved_tree(root: Any, place: Mapping[str, int]) -> dict[str, Any]:
    """The tree as `save_model` writes it: level by level, with each right child just after its left."""
    nodes, parents, lefts = [root], [NO_PARENT], []
    for index, node in enumerate(nodes):
        children = node.get("children", [])
        lefts.append(len(nodes) if children else -1)
        nodes.extend(children)
        parents += [index] * len(children)
    unused = [0.0] * len(nodes)
    return {
        "tree_param": {"num_nodes": str(len(nodes)), "num_feature": str(len(place)), "size_leaf_vector": "1"},
        "parents": parents,
        "left_children": lefts,
        "right_children": [left + 1 if left > 0 else -1 for left in lefts],
        "split_indices": [place.get(node.get("split"), 0) for node in nodes],
        "split_conditions": [float(node.get("leaf", node.get("split_condition"))) for node in nodes],
        "default_left": [int("yes" in node and node["missing"] == node["yes"]) for node in nodes],
        "split_type": [0] * len(nodes),
        **dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), unused),
        **dict.fromkeys(("categories", "categories_nodes", "categories_segments", "categories_sizes"), ()),
    }
