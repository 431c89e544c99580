"""What every ranker must do, with every correction that the table of methods allows it."""

from functools import cache
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.metrics import ndcg
from clickrank.rankers.methods import CORRECTIONS, RANKERS

PAIRS = [(ranker, debias) for ranker, method in RANKERS.items() for debias in method.corrections]
POINTWISE = [ranker for ranker, method in RANKERS.items() if method.pointwise]
EXTRAS = {"neural": "torch", "xgboost": "xgboost"}  # by the start of a method's entry point
QUICK = {
    "groves": {"bags": 3, "grove_trees": 4, "leaves": 4},
    **{ranker: {"learning_rate": 0.5, "leaves": 4} for ranker, method in RANKERS.items() if "trees" in method.options},
    **{ranker: {"epochs": 4} for ranker, method in RANKERS.items() if method.train.startswith("neural")},
}


@cache
def world():
    """An easy one, where production is poor enough that imitating it is not learning."""
    return clickrank.simulate(
        900, seed=3, length=8, features=4, categorical=1, missing=0.1, relevance="linear", skill=0.3,
        shuffled=0.3, eta=0.7, click_scale=0.9, purchases=True, purchase_rate=0.5, visitors=60, days=7,
    )  # fmt: skip


@cache
def unseen():
    return world().unseen(400)


def fit(table, ranker, **options):
    for start, module in EXTRAS.items():
        if RANKERS[ranker].train.startswith(start) and find_spec(module) is None:
            pytest.skip(f"{module} is not installed")
    return clickrank.fit(table, ranker=ranker, threads=1, **QUICK.get(ranker, {}), **options)


def clicks():
    return world().table.drop("purchase", "revenue")


@cache
def fitted(ranker, debias):
    return fit(clicks(), ranker, debias=debias)


def progress(model, truth="attraction"):
    """0 for a constant score, and 1 for the best order."""

    def quality(scores):
        return float(ndcg(unseen()[truth], scores, unseen()["list_id"], k=5))

    chance = quality(np.zeros(unseen().height))
    return (quality(model.predict(unseen())) - chance) / (1 - chance)


@pytest.mark.parametrize(("ranker", "debias"), PAIRS)
class TestEveryPair:
    def test_learns(self, ranker, debias):
        model = fitted(ranker, debias)
        assert (model.ranker, model.debias) == (ranker, debias)
        assert progress(model) > 0.5

    def test_reloads_to_the_same_scores(self, ranker, debias, tmp_path):
        model = fitted(ranker, debias)
        model.save(tmp_path / "saved.model")
        np.testing.assert_array_equal(
            clickrank.load(tmp_path / "saved.model").predict(unseen()), model.predict(unseen())
        )

    def test_copes_with_missing_unseen_and_extreme_values(self, ranker, debias):
        model, rows = fitted(ranker, debias), unseen().head(20)
        blank = rows.with_columns(pl.lit(None, rows.schema[name]).alias(name) for name in model.features)
        extreme = rows.with_columns(f0=np.inf, f1=-np.inf, f2=1e300)
        assert np.isfinite(model.predict(blank)).all()
        assert np.isfinite(model.predict(extreme)).all()
        new, missing = (rows.with_columns(c0=pl.lit(value, pl.String)) for value in ("never seen", None))
        np.testing.assert_array_equal(model.predict(new), model.predict(missing))


@pytest.mark.parametrize("ranker", RANKERS)
def test_does_not_depend_on_row_order(ranker):
    again = fit(clicks().sample(fraction=1, shuffle=True, seed=1), ranker)
    np.testing.assert_array_equal(again.predict(unseen()), fitted(ranker, again.debias).predict(unseen()))


@pytest.mark.parametrize("ranker", RANKERS)
def test_learns_from_purchases(ranker):
    assert progress(fit(world().table, ranker, objective="purchase"), "purchase_chance") > 0.4


@pytest.mark.parametrize("ranker", [ranker for ranker in RANKERS if ranker != "dpin"])  # it models positions
def test_learns_from_grades(ranker):
    graded = world().unseen(300, seed=1)
    graded = graded.select("list_id", *fitted(ranker, "none").features, label="grade")
    assert progress(fit(graded, ranker)) > 0.6


@pytest.mark.parametrize("ranker", POINTWISE)
def test_pointwise_rankers_need_no_lists_and_give_click_rates(ranker):
    table = clicks().drop("list_id", "query")
    model = fit(table, ranker)
    assert progress(model) > 0.5
    rates = table.with_columns(rate=model.click_rate(table, table["position"]))
    by_position = rates.group_by("position").agg(pl.col("rate", "click").mean())
    np.testing.assert_allclose(by_position["rate"], by_position["click"], rtol=0.1)


@pytest.mark.parametrize("ranker", RANKERS)
def test_a_pair_that_makes_no_sense_lists_those_that_do(ranker):
    allowed = RANKERS[ranker].corrections
    for debias in CORRECTIONS.keys() - allowed:
        with pytest.raises(clickrank.InputError, match=", ".join(allowed)):
            clickrank.fit(clicks(), ranker=ranker, debias=debias)


@pytest.mark.parametrize("ranker", RANKERS)
def test_a_misspelt_option_is_refused(ranker):
    with pytest.raises(clickrank.InputError, match="lerning_rate"):
        fit(clicks(), ranker, lerning_rate=0.1)
