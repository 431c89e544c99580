"""Scoring a matrix of any size, type and memory order with a forest."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from clickrank.trees.scorer_lanes import score_lanes
from clickrank.trees.scorer_nodes import Nodes
from clickrank.trees.scorer_tables import build_tables
from clickrank.trees.scorer_walk import score_walking

BATCH_ROWS = 2048  # Converted to float64 at a time: the copy stays in the cache, and the calls cost next to nothing.
ROWS_PER_THREAD = 8192  # About a millisecond of work, below which starting a thread does not pay.


class Scorer:
    """Assumes nodes without a fault, and a matrix with a column for each of their features.

    A row's score is the same to the last bit whatever rows come with it, and however many threads run.
    """

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._tables, self._large_trees = build_tables(nodes)

    def score(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        """Large inputs use all the cores that the process may, or as many as NUMBA_NUM_THREADS says."""
        scores = np.zeros(len(rows))
        threads = min(len(rows) // ROWS_PER_THREAD, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        if threads > 1:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(self._add, np.array_split(rows, threads), np.array_split(scores, threads)))
        else:
            self._add(rows, scores)
        return scores

    def _add(self, rows: NDArray[Any], scores: NDArray[np.float64]) -> None:
        for start in range(0, len(rows), BATCH_ROWS):
            # Always a copy, so that the kernels compile for one type of array, even when the input is read-only.
            batch = np.array(rows[start : start + BATCH_ROWS], np.float64, order="C")
            score_lanes(self._tables, batch, scores[start:])
            if len(self._large_trees):
                score_walking(self._nodes, self._large_trees, batch, scores[start:])
