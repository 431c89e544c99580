"""A forest as one TreeEnsembleRegressor, which every ONNX runtime with the machine-learning operators has."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from clickrank.export.features import Features, Input
from clickrank.export.onnx.graph import INPUT, Graph, Value
from clickrank.export.thresholds import Missing, Node, Split, splits_of, threshold_trees
from clickrank.trees.forest import Forest


def forest_scores(graph: Graph, forest: Forest, features: Features) -> Value:
    roots = threshold_trees(forest, features, Missing.BRANCH)
    sets = sorted({split.input for split in splits_of(roots) if split.input.any_of})
    inputs = [*map(Input, range(forest.n_features)), *sets]
    first_code = np.array([name in features.categories for name in features.names], np.float32)
    parts = [graph.op("Add", INPUT, first_code) if first_code.any() else INPUT]
    for feature, own in groupby(sets, lambda each: each.feature):
        parts.append(_membership(graph, feature, len(features.texts(feature) or ()), list(own)))
    attributes = _attributes(roots, {each: column for column, each in enumerate(inputs)})
    matrix = graph.op("Concat", *parts, axis=1) if sets else parts[0]
    return graph.op("TreeEnsembleRegressor", matrix, domain="ai.onnx.ml", n_targets=1, **attributes)


def _membership(graph: Graph, feature: int, count: int, sets: list[Input]) -> Value:
    """A column for each of a feature's sets, which is 1 where the row's category is in it."""
    table = np.zeros((count + 1, len(sets)), np.bool_)
    for column, each in enumerate(sets):
        table[np.add(each.any_of, 1), column] = True
    return graph.cast(graph.op("Gather", table, graph.levels(feature, np.array(count))), np.float32)


def _attributes(roots: list[Node], columns: Mapping[Input, int]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = defaultdict(list)

    def add(kind: str, **fields: Any) -> None:
        for name, value in fields.items():
            table[f"{kind}_{name}"].append(value)

    for tree, root in enumerate(roots):
        nodes = [root]
        for index, node in enumerate(nodes):
            add("nodes", treeids=tree, nodeids=index)
            if isinstance(node, Split):
                add("nodes", modes="BRANCH_LEQ", featureids=columns[node.input], values=node.threshold)
                add("nodes", truenodeids=len(nodes), falsenodeids=len(nodes) + 1)
                add("nodes", missing_value_tracks_true=int(node.missing_left))
                nodes.extend((node.left, node.right))
            else:
                add("nodes", modes="LEAF", featureids=0, values=0.0)
                add("nodes", truenodeids=0, falsenodeids=0, missing_value_tracks_true=0)
                add("target", treeids=tree, nodeids=index, ids=0, weights=node)
    return table
