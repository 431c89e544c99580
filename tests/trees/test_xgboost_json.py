import json

import numpy as np
import pytest

from clickrank.trees.forest import Forest
from clickrank.trees.xgboost_json import parse_trees

xgboost = pytest.importorskip("xgboost")


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"booster": "dart", "rate_drop": 0.5},
        {"max_cat_to_onehot": 20},
        {"num_parallel_tree": 2, "subsample": 0.5},
        {"gamma": 1e9},  # no split at all
        {"tree_method": "exact", "gamma": 3},  # pruning leaves dead nodes
    ],
)
def test_a_forest_scores_as_xgboost_does(parameters):
    random = np.random.default_rng(0)
    matrix = np.column_stack((random.normal(size=(800, 2)), random.integers(0, 12, 800)))
    label = matrix[:, 0] * (matrix[:, 2] % 3) + np.sin(3 * matrix[:, 1]) + random.normal(size=800)
    matrix[random.random(matrix.shape) < 0.15] = np.nan
    categorical = parameters.get("tree_method") != "exact"
    types = {"feature_types": ["q", "q", "c" if categorical else "q"], "enable_categorical": True}
    booster = xgboost.train({"base_score": 0, "nthread": 1, **parameters}, xgboost.DMatrix(matrix, label, **types), 12)
    forest = Forest(parse_trees(json.loads(booster.save_raw("json")), {2: 12}), 3)

    # Doubles on and beside each threshold, and beside the two floats that it parts.
    edges = forest.nodes.threshold[forest.nodes.feature < 2]
    beside = [np.nextafter(edges.astype(kind), kind(way)) for kind in (np.float32, np.float64) for way in (-9e9, 9e9)]
    probes = np.tile(matrix, (10, 1))
    probes[800:, :2] = random.choice(np.concatenate([edges, *beside, [np.nan]]), (7200, 2))
    for rows in probes, probes.astype(np.float32):
        expected = booster.predict(xgboost.DMatrix(rows, **types), output_margin=True)
        np.testing.assert_allclose(forest.predict(rows), expected, atol=1e-5)
    if categorical:
        unknown, missing = (np.column_stack((matrix[:, :2], np.full(800, code))) for code in (12, np.nan))
        np.testing.assert_array_equal(forest.predict(unknown), forest.predict(missing))
