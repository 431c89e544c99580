"""Training with the position as one more feature, and serving every candidate as if it were at one default position."""

import numpy as np

from clickrank.log import Log
from clickrank.metrics import ndcg
from clickrank.rankers.corrections import LEAST_PROPENSITY
from clickrank.rankers.task import Task
from clickrank.trees.examples import Examples, Floats, Indices
from clickrank.trees.forest import Forest, Tree
from clickrank.trees.translate import with_feature_fixed

CANDIDATES = 8
MOST_ROWS = 200_000  # that judge the candidates


def positions(log: Log, rows: Indices) -> Floats:
    assert log.slot is not None
    return log.slots.position[log.slot[rows]].astype(np.float64)


def serve(task: Task, trees: list[Tree], trial: list[Tree], judged: Examples) -> tuple[list[Tree], str]:
    """Fix the position in `trees` at the one with which `trial` ranks `judged` best, by inverse-weighted NDCG."""
    log = task.log
    assert log.slot is not None
    assert task.bias is not None
    judged = judged.take(judged.starts[judged.group] < MOST_ROWS)
    gain = judged.target / np.maximum(task.bias.at(log.slots), LEAST_PROPENSITY)[log.slot[judged.rows]]
    feature = len(log.encoder.names)
    forest, matrix = Forest(trial, feature + 1), np.column_stack((log.matrix(judged.rows), gain))

    def quality(position: float) -> float:
        matrix[:, feature] = position
        return float(ndcg(gain, forest.predict(matrix), judged.group, k=10))

    default = max(np.unique(np.geomspace(1, log.slots.position.max(), CANDIDATES).round()), key=quality)
    note = f"Every candidate is scored as if it were at position {default:.0f}."
    return [with_feature_fixed(tree, feature, default) for tree in trees], note
