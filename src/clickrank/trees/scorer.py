"""Scoring a forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.trees.scorer_nodes import Nodes


class Scorer:
    def __init__(self, nodes: Nodes, n_features: int) -> None:
        self._nodes = nodes

    def score(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        scores = np.zeros(len(rows))
        for start in range(0, len(rows), 1024):
            _walk(self._nodes, np.array(rows[start : start + 1024], np.float64, order="C"), scores[start:])
        return scores


@kernel
def _walk(nodes: Nodes, rows: NDArray[np.float64], scores: NDArray[np.float64]) -> None:
    for tree in range(len(nodes.starts) - 1):
        start = nodes.starts[tree]
        for row in range(len(rows)):
            node = 0 if nodes.starts[tree + 1] > start else -1
            while node >= 0:
                split = start + node
                x = rows[row, nodes.feature[split]]
                if nodes.categorical[split]:
                    left = False
                    for at in range(nodes.code_starts[split], nodes.code_starts[split + 1]):
                        left |= nodes.codes[at] == np.trunc(x)
                else:
                    left = x <= nodes.threshold[split] or (x != x and nodes.missing_left[split])
                node = nodes.left[split] if left else nodes.right[split]
            scores[row] += nodes.value[start + tree + ~node]
