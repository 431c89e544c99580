"""Holding an export to its forest's scores, on the values where engines tend to disagree."""

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.trees.forest import Forest

MIN_ROWS = 4096  # Each value then comes many times, beside different others, and so reaches different splits.
MISSING_SHARE = 0.1
TOLERANCE = 1e-9  # Engines add trees in different orders, which moves only the last digits.


def probe_rows(forest: Forest) -> NDArray[np.float64]:
    """Rows that hold every value at and beside a threshold or a category's code, with zero, infinities and NaN."""
    nodes = forest.nodes
    probes = {}
    for feature, splits in nodes.by_feature(np.arange(len(nodes.feature))):
        edges = nodes.edges(splits)
        with np.errstate(over="ignore"):
            values = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), [0, -np.inf]])
        probes[feature] = np.append(values, np.full(1 + int(MISSING_SHARE * len(values)), np.nan))
    rows = np.zeros((max([MIN_ROWS, *map(len, probes.values())]), forest.n_features))
    random = np.random.default_rng(0)
    for feature, values in probes.items():
        rows[:, feature] = random.permutation(np.resize(values, len(rows)))
    return rows


def check_scores(forest: Forest, rows: NDArray[np.float64], scores: NDArray[np.float64], engine: str) -> None:
    """Refuse an export whose engine gave these scores, unless they are the forest's."""
    expected = forest.predict(rows)
    gap = np.abs(scores - expected).max()
    if not gap <= TOLERANCE * max(1.0, np.abs(expected).max()):
        raise InputError(
            f"{engine} scores the exported model differently, by up to {gap:.3g}, so nothing was written. "
            "Score with Model.predict, and please report this with that version number."
        )
