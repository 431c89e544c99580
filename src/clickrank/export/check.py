"""Holding an export to its model's scores, on the values where engines tend to disagree."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.export.features import Features
from clickrank.rankers.task import Scorer
from clickrank.trees.forest import Forest, Tree

Rows = NDArray[np.float64]
Indices = NDArray[np.int64]
# For a node and the rows that reach it: a leaf's value, or which of them go left, and the left and right nodes.
Step = Callable[[Any, Indices], float | tuple[NDArray[np.bool_], Any, Any]]

MIN_ROWS = 4096  # Each value then comes many times, beside different others, and so reaches different splits.
MISSING_SHARE = 0.1
MOST_AIMED = 10_000  # Rows that are led to a split. Checking takes time in proportion to the rows times the trees.
TOLERANCE = 1e-9  # Engines add trees in different orders, which moves only the last digits.


def probe_rows(forest: Forest) -> Rows:
    """Rows that hold every value at and beside a threshold or a category's code, with zero, infinities and NaN."""
    nodes = forest.nodes
    probes = {}
    for feature, splits in nodes.by_feature(np.arange(len(nodes.feature))):
        edges = nodes.edges(splits)
        with np.errstate(over="ignore"):
            probes[feature] = np.r_[edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), 0, -np.inf]
    return mixed_rows([probes.get(feature, np.zeros(1)) for feature in range(forest.n_features)])


def finite_probe_rows(forest: Forest, features: Features, dtype: type[np.floating], largest: float) -> Rows:
    """The same for an engine that holds numbers of this type up to a size, and categories that are known or missing.

    Further rows are led down each tree, since chance alone seldom reaches a deep split with a value beside it.
    """

    def around(edges: NDArray[np.float64]) -> NDArray[np.float64]:
        nearest = np.clip(edges, -largest, largest).astype(dtype)
        beside = np.stack([np.nextafter(nearest, dtype(-np.inf)), nearest, np.nextafter(nearest, dtype(np.inf))], -1)
        inside = dtype(largest * (1 - 1e-6))
        return np.asarray(np.clip(beside, -inside, inside), np.float64)

    nodes, columns = forest.nodes, []
    for feature in range(forest.n_features):
        if (texts := features.texts(feature)) is None:
            columns.append(around(np.unique([0, -np.inf, np.inf, *nodes.threshold[nodes.feature == feature]])).ravel())
        else:
            columns.append(np.arange(len(texts), dtype=np.float64))
    rows, random = mixed_rows(columns), np.random.default_rng(0)
    step = 1 + 3 * len(nodes.feature) // MOST_AIMED
    aimed = [
        row
        for tree in forest.trees[::step]
        for row in _aimed_rows(tree, around(np.nan_to_num(tree.threshold)), rows[random.integers(len(rows))], random)
    ]
    return np.vstack([rows, *aimed])


def mixed_rows(columns: list[NDArray[np.float64]]) -> Rows:
    """Rows in which each column holds all of its values, and NaN, in an order of its own."""
    columns = [np.append(values, np.full(1 + int(MISSING_SHARE * len(values)), np.nan)) for values in columns]
    rows = np.empty((max([MIN_ROWS, *map(len, columns)]), len(columns)))
    random = np.random.default_rng(0)
    for feature, values in enumerate(columns):
        rows[:, feature] = random.permutation(np.resize(values, len(rows)))
    return rows


def _aimed_rows(tree: Tree, around: Rows, start: Rows, random: np.random.Generator) -> Iterator[Rows]:
    """For each split, rows that follow the path to it, and then go just left, just right and the missing way."""
    stack = [(0, start)] if len(tree.feature) else []
    while stack:
        node, row = stack.pop()
        if node in tree.categories:
            values = [random.choice(codes) if len(codes := tree.categories[node]) else np.nan, np.nan]
        else:
            below, nearest, above = around[node]
            values = [nearest, above, np.nan] if nearest <= tree.threshold[node] else [below, nearest, np.nan]
        rows = np.tile(row, (len(values), 1))
        rows[:, tree.feature[node]] = values
        yield rows
        stack += [(child, rows[side]) for side, child in enumerate((tree.left[node], tree.right[node])) if child >= 0]


def walk(roots: Iterable[Any], n_rows: int, step: Step, dtype: type[np.floating]) -> NDArray[np.float64]:
    """Score trees that were read back from a file, adding them up in order in the engine's type of number."""
    scores, leaves = np.zeros(n_rows, dtype), np.empty(n_rows, dtype)
    for root in roots:
        stack = [(root, np.arange(n_rows))]
        while stack:
            node, rows = stack.pop()
            if isinstance(outcome := step(node, rows), tuple):
                goes_left, left, right = outcome
                stack += [branch for branch in ((left, rows[goes_left]), (right, rows[~goes_left])) if len(branch[1])]
            else:
                leaves[rows] = outcome
        scores += leaves
    return scores.astype(np.float64)


def float32_tolerance(terms: int) -> float:
    """The rounding errors of a sum grow with the root of the number of its terms."""
    return float(2 * np.finfo(np.float32).eps * np.sqrt(terms + 16))


def check_scores(
    model: Scorer, rows: Rows, scores: NDArray[Any], engine: str, tolerance: float = TOLERANCE, offset: float = 0.0
) -> None:
    """Refuse an export whose engine gave these scores, unless they are the model's plus `offset`."""
    expected = model.predict(rows) + offset
    gap = np.abs(scores - expected).max()
    if not gap <= tolerance * max(1.0, np.abs(expected).max()):
        raise InputError(
            f"{engine} scores the exported model differently, by up to {gap:.3g}, so nothing was written. "
            "Score with Model.predict, and please report this message."
        )
