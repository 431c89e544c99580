"""The Learning to Rank plugins of Elasticsearch and OpenSearch, which read trees in the form of XGBoost's JSON dump.

The check follows their XGBoostJsonParser and NaiveAdditiveDecisionTree: all is float32, and left is below a threshold.
"""

import json
import math
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.export.check import Indices, check_scores, finite_probe_rows, float32_tolerance, walk
from clickrank.export.features import Entry, Features, Input, Rendered, describe, engine_columns, list_notes, note_on
from clickrank.export.thresholds import LARGEST, Missing, Node, Split, precision_notes, splits_of, threshold_trees
from clickrank.export.versions import missing_rule
from clickrank.trees.forest import Forest

MOST_FEATURES = 10_000  # in a feature set


def _render(engine: str, forest: Forest, features: Features, version: str | None, name: str) -> Rendered:
    """The body of the request that creates the model."""
    missing, version_note = missing_rule(engine, version)
    roots = threshold_trees(forest, features, missing)
    entries = describe((split.input for split in splits_of(roots)), features)
    if len(entries) > MOST_FEATURES:
        raise InputError(
            f"{engine} would need {len(entries):,} features for this model, and takes {MOST_FEATURES:,}. "
            "Fit it with fewer trees=, or without the features that have the most categories."
        )
    offset = _offset(forest)
    trees = [_dump(root, entries, count()) for root in [*roots, offset]]
    definition = json.dumps(trees, separators=(",", ":"))
    listing = list(entries.values())
    _check(engine, forest, features, json.loads(definition), listing, missing, offset)

    body = {"model": {"name": name, "model": {"type": "model/xgboost+json", "definition": definition}}}
    negative = sorted({split.input.feature for split in splits_of(roots) if split.threshold < 0})
    notes = [
        version_note,
        *([f"Scores there are higher by {offset:g}, because Lucene refuses negative ones."] if offset else []),
        *list_notes(listing),
        *note_on(
            "A query cannot give a negative value, so use a derived_expression for {}.",
            [features.names[feature] for feature in negative],
        ),
        *precision_notes(forest, features),
    ]
    return Rendered(json.dumps(body).encode(), listing, notes, offset)


for_elasticsearch = partial(_render, "Elasticsearch")
for_opensearch = partial(_render, "OpenSearch")


def _offset(forest: Forest) -> float:
    """What makes the least possible score 0 or more. Rounding keeps order, so the least leaves give the least sum."""
    least = np.cumsum([0, *(tree.value.min() for tree in forest.trees)], dtype=np.float32)[-1]
    return float(max(0, math.ceil(-least)))


def _dump(node: Node, entries: Mapping[Input, Entry], ids: Iterator[int], depth: int = 0) -> dict[str, Any]:
    own_id = next(ids)
    if not isinstance(node, Split):
        return {"nodeid": own_id, "leaf": float(f"{np.float32(node):.9g}")}
    finite = np.float32(min(max(node.threshold, -LARGEST), LARGEST))
    yes, no = _dump(node.left, entries, ids, depth + 1), _dump(node.right, entries, ids, depth + 1)
    return {
        "nodeid": own_id,
        "depth": depth,
        "split": entries[node.input]["name"],
        "split_condition": float(np.nextafter(finite, np.float32(np.inf))),
        "yes": yes["nodeid"],
        "no": no["nodeid"],
        "missing": (yes if node.missing_left else no)["nodeid"],
        "children": [yes, no],
    }


def _check(
    engine: str, forest: Forest, features: Features, trees: Any, listing: list[Entry], missing: Missing, offset: float
) -> None:
    rows = finite_probe_rows(forest, features, np.float32, LARGEST)
    columns = engine_columns(listing, features, rows, missing.reading)

    def step(node: Any, reached: Indices) -> float | tuple[NDArray[np.bool_], Any, Any]:
        if "leaf" in node:
            return float(node["leaf"])
        values = columns[node["split"]][reached]
        goes_left = values < np.float32(node["split_condition"])
        if missing is Missing.BRANCH and node["missing"] == node["yes"]:
            goes_left |= np.isnan(values)
        return goes_left, node["children"][0], node["children"][1]

    scores = walk(trees, len(rows), step, np.float32)
    if scores.min() < 0:
        raise InputError(f"{engine} would refuse the exported model's negative scores, so nothing was written.")
    tolerance = float32_tolerance(len(trees))
    check_scores(forest, rows, scores, engine, tolerance, offset)
    if find_spec("xgboost"):
        from clickrank.export.xgboost_dump import score_dump

        check_scores(forest, rows, score_dump(trees, columns), "XGBoost", tolerance, offset)
