"""The plain scorer: each row walks down each tree. It takes trees of any size."""

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.trees.scorer_nodes import Nodes


@kernel
def score_walking(
    nodes: Nodes, trees: NDArray[np.int64], rows: NDArray[np.float64], scores: NDArray[np.float64]
) -> None:
    """Add the chosen trees to each row's score. Assumes that each has a split, and that a split's codes ascend."""
    for tree in trees:
        start = nodes.starts[tree]
        for row in range(len(rows)):
            node = 0
            while node >= 0:
                split = start + node
                value = rows[row, nodes.feature[split]]
                if nodes.categorical[split]:
                    code = np.trunc(value)
                    low, high = nodes.code_starts[split], nodes.code_starts[split + 1]
                    while high - low > 1:
                        middle = (low + high) >> 1
                        low, high = (middle, high) if nodes.codes[middle] <= code else (low, middle)
                    left = low < high and nodes.codes[low] == code
                else:
                    left = value <= nodes.threshold[split] or (np.isnan(value) and nodes.missing_left[split])
                node = nodes.left[split] if left else nodes.right[split]
            scores[row] += nodes.value[start + tree + ~node]
