"""LightGBM's text format."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from clickrank.export.check import check_scores, probe_rows
from clickrank.export.features import Features, Rendered, matrix_entries, safe_names
from clickrank.trees.forest import Forest, Tree
from clickrank.trees.lightgbm_text import CATEGORICAL, MISSING_LEFT, NAN_IS_MISSING, ZERO_BAND

# LightGBM splits names at spaces and at "=", and puts them into JSON without escaping.
UNSAFE_IN_NAME = frozenset(' =",:[]{}\\')
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def render(forest: Forest, features: Features) -> Rendered:
    """The model's text, which the installed LightGBM has been seen to score as the forest does."""
    names, categories = features
    vocabularies = {feature: list(categories[name]) for feature, name in enumerate(names) if name in categories}
    # pandas may hold the category "17" as the number 17, which LightGBM would take for an unseen one. So a vocabulary
    # of n whole numbers is written twice, as text and as numbers, and code n + i goes wherever code i goes.
    doubled = {
        feature: len(texts) for feature, texts in vocabularies.items() if all(map(WHOLE_NUMBER.fullmatch, texts))
    }
    for_pandas = [
        [*texts, *map(int, texts)] if feature in doubled else texts for feature, texts in vocabularies.items()
    ]
    written = safe_names(names, _safe_name)
    header = {
        "version": "v4",
        "num_class": 1,
        "num_tree_per_iteration": 1,
        "label_index": 0,
        "max_feature_idx": forest.n_features - 1,
        "objective": "lambdarank",  # Its output is the plain sum of the trees.
        "feature_names": written,
        "feature_infos": _feature_ranges(forest, vocabularies),
    }
    blocks = [
        f"Tree={index}\n{_lines(_tree_fields(_with_doubled_codes(tree, doubled)))}\n\n"
        for index, tree in enumerate(forest.trees)
    ]
    text = f"tree\n{_lines(header)}\n{''.join(blocks)}end of trees\n\npandas_categorical:{json.dumps(for_pandas)}\n"

    # LightGBM reads the tiniest values as zero whatever the model says, and the second codes differ by design.
    rows = probe_rows(forest)
    rows[np.abs(rows) <= ZERO_BAND] = 0
    for feature, count in doubled.items():
        rows[(count <= rows[:, feature]) & (rows[:, feature] < 2 * count), feature] = np.nan
    scores = np.asarray(lightgbm.Booster(model_str=text).predict(rows))
    check_scores(forest, rows, scores, f"LightGBM {lightgbm.__version__}")
    return Rendered(text.encode(), matrix_entries(features, written))


def _lines(fields: Mapping[str, Any]) -> str:
    return "".join(f"{key}={' '.join(map(str, np.ravel(value).tolist()))}\n" for key, value in fields.items())


def _safe_name(name: str) -> str:
    return "".join("_" if char in UNSAFE_IN_NAME or not char.isprintable() else char for char in name) or "_"


def _feature_ranges(forest: Forest, vocabularies: Mapping[int, Sequence[str]]) -> list[str]:
    """What readers of the format tell a feature's kind by. The thresholds' range stands in for that of the data."""
    nodes = forest.nodes
    ranges = ["none"] * forest.n_features
    for feature, splits in nodes.by_feature(np.flatnonzero(~nodes.categorical & np.isfinite(nodes.threshold))):
        ranges[feature] = f"[{nodes.threshold[splits].min()}:{nodes.threshold[splits].max()}]"
    for feature, texts in vocabularies.items():
        ranges[feature] = ":".join(map(str, range(-1, len(texts))))
    return ranges


def _with_doubled_codes(tree: Tree, doubled: Mapping[int, int]) -> Tree:
    categories = {
        node: np.union1d(codes, codes + doubled.get(int(tree.feature[node]), 0))
        for node, codes in tree.categories.items()
    }
    return replace(tree, categories=categories)


def _tree_fields(tree: Tree) -> dict[str, Any]:
    """A forest keeps no row counts, so each leaf is given a count and a weight of 1."""
    categorical = sorted(tree.categories)
    bit_sets = [_bit_set(tree.categories[node]) for node in categorical]
    threshold = np.array(tree.threshold, np.float64)
    threshold[categorical] = range(len(categorical))
    decision = NAN_IS_MISSING + MISSING_LEFT * tree.missing_left
    decision[categorical] = NAN_IS_MISSING + CATEGORICAL
    ones = np.ones(len(tree.value), np.int64)
    counts = _sums_below(tree, ones)
    fields = {
        "num_leaves": len(tree.value),
        "num_cat": len(categorical),
        "split_feature": tree.feature,
        "split_gain": tree.gain,
        "threshold": threshold,
        "decision_type": decision,
        "left_child": tree.left,
        "right_child": tree.right,
        "leaf_value": tree.value,
        "leaf_weight": ones,
        "leaf_count": ones,
        "internal_value": _sums_below(tree, tree.value) / counts,
        "internal_weight": counts,
        "internal_count": counts,
    }
    if bit_sets:
        fields["cat_boundaries"] = np.cumsum([0, *map(len, bit_sets)])
        fields["cat_threshold"] = np.concatenate(bit_sets)
    return fields | {"is_linear": 0, "shrinkage": 1}


def _bit_set(codes: NDArray[np.int32]) -> NDArray[np.uint32]:
    word, bit = np.divmod(codes.astype(np.uint32), 32)
    words = np.zeros(word.max(initial=0) + 1, np.uint32)
    np.bitwise_or.at(words, word, np.uint32(1) << bit)
    return words


def _sums_below(tree: Tree, of_leaves: NDArray[Any]) -> NDArray[Any]:
    """For each split, the sum over the leaves that descend from it."""
    splits = len(tree.left)
    children = list(zip(tree.left.tolist(), tree.right.tolist(), strict=True))
    parents_first = [0] if splits else []
    for node in parents_first:
        parents_first.extend(child for child in children[node] if child > 0)
    # With the leaves reversed at the end, a negative child indexes its own leaf.
    sums = [0] * splits + of_leaves[::-1].tolist()
    for node in reversed(parents_first):
        sums[node] = sum(sums[child] for child in children[node])
    return np.array(sums[:splits], of_leaves.dtype)
