"""Solr's MultipleAdditiveTreesModel.

The check follows that class: all is float32, and left is `value <= threshold + 1e-6`. So each threshold is written less
that slack. Where no float32 gives the right sum, a normalizer multiplies the feature by a power of two, which is
exact, until the slack is lost in rounding.
"""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clickrank.export.check import Indices, check_scores, finite_probe_rows, float32_tolerance, walk
from clickrank.export.features import Entry, Features, Input, Rendered, describe, engine_columns, list_notes
from clickrank.export.thresholds import LARGEST, Missing, Node, Split, precision_notes, splits_of, threshold_trees
from clickrank.export.versions import missing_rule
from clickrank.trees.forest import Forest

SLACK = np.float32(1e-6)
SLACK_LOST_FROM = 64  # From this size, adding the slack changes no float32.
FINEST = float(np.spacing(SLACK))  # Sums with the slack are multiples of this, so smaller values count as 0.
AT_ZERO = 1e-34  # A threshold within this is only there to tell 0 from other values.
ZOOKEEPER_LIMIT = 2**20  # of a file in ZooKeeper, by default


class _Scaled(NamedTuple):
    """How one input is written."""

    name: str
    scale: float
    thresholds: Mapping[float, str]


def render(forest: Forest, features: Features, version: str | None, name: str) -> Rendered:
    """The body of the request that puts the model in the model store."""
    missing, version_note = missing_rule("Solr", version)
    roots = threshold_trees(forest, features, missing)
    wanted: dict[Input, set[float]] = defaultdict(set)
    for split in splits_of(roots):
        wanted[split.input].add(split.threshold)
    entries = describe(wanted, features)
    inputs = {each: _scaled(entry["name"], sorted(wanted[each])) for each, entry in entries.items()}
    branches = missing is Missing.BRANCH
    model = {
        "class": "org.apache.solr.ltr.model.MultipleAdditiveTreesModel",
        "name": name,
        "features": [{"name": each.name} | _normalizer(each.scale) for each in inputs.values()],
        "params": ({"isNullSameAsZero": False} if branches else {})
        | {"trees": [{"weight": "1", "root": _node(root, inputs, branches)} for root in roots]},
    }
    listing = list(entries.values())
    for entry in listing:
        entry["defaultValue"] = str(entry.get("if_missing", "NaN" if branches and "any_of" not in entry else 0))
    text = json.dumps(model, separators=(",", ":"))
    _check(forest, features, json.loads(text), listing, missing)

    notes = [version_note, "Give each feature the defaultValue that the feature list has for it.", *list_notes(listing)]
    if len(text) > ZOOKEEPER_LIMIT:
        notes.append("The model is over ZooKeeper's usual 1 MB. In SolrCloud, load it through a DefaultWrapperModel.")
    return Rendered(text.encode(), listing, notes + precision_notes(forest, features))


def _scaled(name: str, thresholds: list[float]) -> _Scaled:
    targets, scale = np.array(thresholds, np.float64), 1.0
    sized = np.abs(targets) > AT_ZERO
    written = _less_slack(targets)
    if (written + SLACK != targets)[sized].any():
        scale = 2.0 ** min(math.ceil(math.log2(SLACK_LOST_FROM / np.abs(targets[sized]).min())), 126)
        written = _less_slack(np.where(np.isinf(targets), targets, np.clip(targets * scale, -LARGEST, LARGEST)))
    return _Scaled(name, scale, dict(zip(thresholds, map(_text, written), strict=True)))


def _less_slack(targets: NDArray[np.float64]) -> NDArray[np.float32]:
    """The float32 whose sum with the slack is each target, or else is nearest below it."""
    nearest = (targets - float(SLACK)).astype(np.float32)
    return np.where(nearest + SLACK > targets, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _text(number: float) -> str:
    """Nine digits tell any two float32 apart. Solr's setters take numbers as text."""
    return f"{np.float32(number):.9g}".replace("inf", "Infinity")


def _normalizer(scale: float) -> dict[str, Any]:
    norm = {"class": "org.apache.solr.ltr.norm.StandardNormalizer", "params": {"avg": "0", "std": _text(1 / scale)}}
    return {} if scale == 1 else {"norm": norm}


def _node(node: Node, inputs: Mapping[Input, _Scaled], branches: bool) -> dict[str, Any]:
    if not isinstance(node, Split):
        return {"value": _text(node)}
    tested = inputs[node.input]
    return {
        "feature": tested.name,
        "threshold": tested.thresholds[node.threshold],
        **({"missing": "left" if node.missing_left else "right"} if branches else {}),
        "left": _node(node.left, inputs, branches),
        "right": _node(node.right, inputs, branches),
    }


def _check(forest: Forest, features: Features, model: Any, listing: list[Entry], missing: Missing) -> None:
    divisors = {f["name"]: np.float32(f["norm"]["params"]["std"] if "norm" in f else 1) for f in model["features"]}
    rows = finite_probe_rows(forest, features, np.float32, LARGEST)
    for feature, name in enumerate(features.names):
        own = [float(divisors[entry["name"]]) for entry in listing if entry["source"] == name]
        values = rows[:, feature]
        values[np.abs(values) <= FINEST * max(own)] = 0
        values[np.abs(values) >= LARGEST * min(own)] = np.nan
    with np.errstate(over="ignore"):
        given = engine_columns(listing, features, rows, missing.reading)
        columns = {name: given[name] / divisor for name, divisor in divisors.items()}

    def step(node: Any, reached: Indices) -> float | tuple[NDArray[np.bool_], Any, Any]:
        if "feature" not in node:
            return float(node["value"])
        values = columns[node["feature"]][reached]
        goes_left = values <= np.float32(node["threshold"]) + SLACK
        return goes_left | (np.isnan(values) & (node.get("missing") == "left")), node["left"], node["right"]

    roots = [tree["root"] for tree in model["params"]["trees"]]
    check_scores(forest, rows, walk(roots, len(rows), step, np.float32), "Solr", float32_tolerance(len(roots)))
