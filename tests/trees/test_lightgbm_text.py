import lightgbm
import numpy as np
import pytest

from clickrank.trees.forest import Forest
from clickrank.trees.lightgbm_text import ZERO_BAND, parse_trees


def train(**params):
    """Features: two categorical, two with missing values, and two without, of which one is often zero."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 6))
    rows[:, 0], rows[:, 1], rows[:, 5] = (
        random.integers(3, size=4000),
        random.integers(200, size=4000),
        rows[:, 5].round(),
    )
    target = np.sin(rows * 2).sum(axis=1)
    rows[:, 1:4][random.random((4000, 3)) < 0.2] = np.nan
    target += 3 * np.isnan(rows[:, 3])
    data = lightgbm.Dataset(rows, target, categorical_feature=[0, 1])
    return lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5} | params, data, 15), rows


@pytest.mark.parametrize(
    "params",
    [{}, {"use_missing": False}, {"num_leaves": 600, "min_data_in_leaf": 2}, {"min_gain_to_split": 1e9}],
    ids=["default", "nan is zero", "large trees", "no split"],
)
def test_scores_and_importance_are_lightgbms(params):
    booster, rows = train(**params)
    forest = Forest(parse_trees(booster.model_to_string()), 6)
    random = np.random.default_rng(1)
    odd = [np.nan, np.inf, -np.inf, 0, 1e-36, -1e-36, ZERO_BAND, -ZERO_BAND, 2e-35, -2e-35, -0.5, -1, 1.5, 5000, 1e12]
    thresholds = np.append(forest.nodes.threshold, 0)
    for values in (odd, thresholds, np.nextafter(thresholds, np.inf)):
        probes = np.where(random.random(rows.shape) < 0.3, random.choice(values, rows.shape), rows)
        np.testing.assert_allclose(forest.predict(probes), booster.predict(probes), rtol=0, atol=1e-12)
    np.testing.assert_allclose(forest.importance(), booster.feature_importance("gain"), rtol=1e-5)


@pytest.mark.parametrize("option", ["zero_as_missing", "linear_tree"])
def test_trees_that_would_score_wrongly_are_refused(option):
    booster, _ = train(**{option: True})
    with pytest.raises(ValueError, match=option):
        parse_trees(booster.model_to_string())
