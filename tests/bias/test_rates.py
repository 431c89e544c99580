import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.bias.rates import earlier_sums, hash_keys, row_sums
from clickrank.bias.regression_em import Expectation, regression_em_curve

ROWS = {
    "list_id": [1, 1, 2, 2, 3, 3],
    "timestamp": [30, 30, 10, 10, 20, 20],
    "position": [1, 2, 1, 2, 1, 2],
    "item_id": ["a", "b", "a", "b", "b", "a"],
    "click": [1, 0, 1, 1, 0, 0],
    "purchase": [0, 0, 1, 0, 0, 0],
}


def halving(log):
    return clickrank.estimate_bias(log, curve="cascade", parameters={"alpha": 0.5})


def test_rates_by_arithmetic():
    log = clickrank.read_log(pl.DataFrame(ROWS))
    table = clickrank.features(log, bias=halving(log), smoothing=0)
    assert table["examinations"].to_list() == pytest.approx([1 + 1 + 0.5, 0.5 + 0.5 + 1])
    assert table["click_rate"].to_list() == pytest.approx([2 / 2.5, 1 / 2])
    assert table["purchase_rate"].to_list() == pytest.approx([1 / 2.5, 0])


def test_a_row_sees_only_earlier_lists():
    log = clickrank.read_log(pl.DataFrame(ROWS))
    earlier = earlier_sums(log, hash_keys(log.frame(["item_id"])), row_sums(log, halving(log)))
    assert earlier[:, 0].tolist() == [[1.5, 1], [1.5, 1], [0, 0], [0, 0], [0.5, 1], [1, 1]]


def test_corrected_rates_follow_the_truth_where_raw_ones_follow_production():
    simulation = clickrank.simulate(20_000, queries=100, features=2, length=10, skill=0.2)
    table = clickrank.features(simulation.log, ["query", "item_id"])
    shuffled = clickrank.features(simulation.table.sample(fraction=1, shuffle=True, seed=0), ["query", "item_id"])
    assert table.equals(shuffled)
    truth = simulation.table.select(pl.col("item_id").cast(str), simulation.truth["attraction"]).unique()
    both = table.join(truth, "item_id").with_columns(raw=pl.col("clicks") / pl.col("impressions"))
    assert both.select(pl.corr("click_rate", "attraction")).item() > 0.85
    assert both.select(pl.corr("raw", "attraction")).item() < 0.75


def test_rate_features_learn_what_no_feature_shows_and_are_there_at_scoring():
    simulation = clickrank.simulate(8000, queries=100, features=3, length=10, hidden=0.8, shuffled=0.1)
    table, grade = simulation.table, simulation.truth["grade"]
    plain, with_rates = clickrank.fit(table), clickrank.fit(table, rates=["item_id"])
    assert with_rates.features == [*plain.features, "item_id"]
    before, after = (
        clickrank.metrics.ndcg(grade, each.predict(table), table["list_id"]) for each in (plain, with_rates)
    )
    assert float(after) > float(before) + 0.1
    assert (with_rates.predict(table.with_columns(pl.col("item_id").cast(str))) == with_rates.predict(table)).all()
    assert np.isfinite(with_rates.predict(table.head(2).with_columns(item_id=pl.Series(["new", None])))).all()
    with pytest.raises(InputError, match="item_id"):
        with_rates.predict(table.drop("item_id"))


def test_a_rate_of_items_seen_once_leaks_nothing():
    model = clickrank.fit(clickrank.simulate(2000, features=3).log, rates=["item_id"])
    assert model.summary()["importance"]["item_id_click_rate"] < 1e-6


def test_one_step_of_em():
    step = Expectation(np.array([False]), np.zeros(1, np.int32), np.array([0.5]))
    gradient, _ = step.derivatives(np.array([np.log(0.4 / 0.6)]))
    assert step.examination == pytest.approx([0.375])
    assert gradient == pytest.approx([0.4 - 0.25])


def test_regression_em_recovers_the_curve_when_nothing_is_hidden():
    curve = regression_em_curve(clickrank.simulate(20_000, features=5, length=8, relevance="linear").log)
    assert np.exp(curve.joint) == pytest.approx(1 / np.arange(1, 9), rel=0.15)
