"""Vespa, through its importer of LightGBM's JSON dump.

The check follows its LightGBMParser: all is float64, and left is `value < threshold` although the file says `<=`, so
each threshold is written one float higher. A category is compared as text, pasted between quotes as it stands.
"""

import json
import math
import re
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from clickrank.export.check import Indices, check_scores, finite_probe_rows, walk
from clickrank.export.features import Entry, Features, Rendered, note_on, safe_names
from clickrank.trees.forest import Forest, Tree

LARGEST = 1e308  # An expression has no word for infinity.
WORD = r"[A-Za-z_][A-Za-z0-9_]*"
# A function's name, or a rank feature such as attribute(price) or fieldMatch(title).completeness.
REFERENCE = re.compile(rf"(?!(if|in|true|false)$){WORD}(\(\w+(,\w+)*\)(\.\w+)*)?", re.ASCII)
ENDS_A_STRING = re.compile(r'["\\\x00-\x1f\x7f]')


def render(forest: Forest, features: Features) -> Rendered:
    """A file for the application's `models` folder."""
    names = safe_names(features.names, lambda name: _reference(name, features.names.index(name)))
    listing: list[Entry] = [{"name": name, "source": own} for name, own in zip(names, features.names, strict=True)]
    spelled = {}
    for feature, entry in enumerate(listing):
        if (texts := features.texts(feature)) is not None:
            spelled[feature] = safe_names(texts, lambda text: ENDS_A_STRING.sub(lambda char: quote(char[0]), text))
            entry["strings"] = dict(zip(texts, spelled[feature], strict=True))
    roots = [_node(tree, 0 if len(tree.feature) else -1) for tree in forest.trees] or [{"leaf_value": 0.0}]
    dump = {
        "name": "tree",
        "version": "v4",
        "num_class": 1,
        "num_tree_per_iteration": 1,
        "max_feature_idx": len(names) - 1,
        "objective": "lambdarank",  # Its output is the plain sum of the trees.
        "feature_names": names,
        "tree_info": [{"tree_index": index, "tree_structure": root} for index, root in enumerate(roots)],
        # The importer pairs these with the categorical features that some split tests, and not with all of them.
        "pandas_categorical": [spelled[feature] for feature in _tested_as_categories(roots)],
    }
    text = json.dumps(dump, separators=(",", ":"))
    _check(forest, features, json.loads(text), listing)
    return Rendered(text.encode(), listing, _notes(listing))


def _reference(name: str, feature: int) -> str:
    spellings = name, re.sub(r"\W", "_", name), f"feature_{feature + 1}"
    return next(filter(REFERENCE.fullmatch, spellings))


def _node(tree: Tree, node: int) -> dict[str, Any]:
    if node < 0:
        return {"leaf_value": float(tree.value[~node])}
    test: dict[str, Any]
    if node not in tree.categories:
        above = math.nextafter(min(max(tree.threshold[node], -LARGEST), LARGEST), math.inf)
        test = {"threshold": above, "decision_type": "<=", "default_left": bool(tree.missing_left[node])}
    elif len(codes := tree.categories[node]):
        test = {"threshold": "||".join(map(str, codes.tolist())), "decision_type": "==", "default_left": False}
    else:
        return _node(tree, tree.right[node])
    children = {"left_child": _node(tree, tree.left[node]), "right_child": _node(tree, tree.right[node])}
    return {"split_feature": int(tree.feature[node]), **test, "missing_type": "NaN", **children}


def _tested_as_categories(roots: list[Any]) -> list[int]:
    nodes = list(roots)
    for node in nodes:
        nodes.extend(node[side] for side in ("left_child", "right_child") if side in node)
    return sorted({node["split_feature"] for node in nodes if node.get("decision_type") == "=="})


def _notes(listing: list[Entry]) -> list[str]:
    categorical = [entry for entry in listing if "strings" in entry]
    return [
        "Each feature must be a rank feature or a function of the rank profile, and give NaN for a missing number.",
        *note_on(
            "These features have new names, which Vespa can read: {}.",
            [f"{entry['source']} as {entry['name']}" for entry in listing if entry["name"] != entry["source"]],
        ),
        *note_on("These must be strings, even where they look like numbers: {}.", [e["name"] for e in categorical]),
        *note_on(
            "Vespa's importer cannot quote some categories of {}. Feed those as the feature list spells them.",
            [entry["name"] for entry in categorical if list(entry["strings"]) != list(entry["strings"].values())],
        ),
    ]


def _check(forest: Forest, features: Features, dump: Any, listing: list[Entry]) -> None:
    rows = finite_probe_rows(forest, features, np.float64, LARGEST)
    roots = [tree["tree_structure"] for tree in dump["tree_info"]]
    tables = dict(zip(_tested_as_categories(roots), dump["pandas_categorical"], strict=False))
    columns = np.ascontiguousarray(rows.T)
    fed = {
        feature: {text: code for code, text in enumerate(listing[feature]["strings"].values())} for feature in tables
    }

    def step(node: Any, reached: Indices) -> float | tuple[NDArray[np.bool_], Any, Any]:
        if "left_child" not in node:
            return float(node["leaf_value"])
        feature, threshold = node["split_feature"], node["threshold"]
        values = columns[feature, reached]
        if node["decision_type"] == "==":
            strings = [tables[feature][int(index)] for index in threshold.split("||")]
            goes_left = np.isin(values, [fed[feature].get(text, -1) for text in strings])
        else:
            goes_left = ~(values >= threshold) if node["default_left"] else values < threshold
        return goes_left, node["left_child"], node["right_child"]

    check_scores(forest, rows, walk(roots, len(rows), step, np.float64), "Vespa")
