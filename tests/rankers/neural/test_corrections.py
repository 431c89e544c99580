import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.metrics import ndcg
from clickrank.rankers.methods import RANKERS
from clickrank.report import write_report

LEARNED = [("mlp", debias) for debias in ("position-feature", "shallow-tower", "pal", "dla")] + [("dpin", "offset")]
CORRECTED = [*LEARNED, ("mlp", "offset"), ("mlp", "ips"), ("ranknet", "offset"), ("lambdarank", "offset")]


@pytest.fixture(scope="module")
def models(fit):
    return {(ranker, debias): fit(ranker=ranker, debias=debias) for ranker, debias in [*CORRECTED, ("mlp", "none")]}


def quality(model, unseen, truth="attraction"):
    return float(ndcg(unseen[truth], model.predict(unseen), unseen["list_id"], k=5))


@pytest.mark.parametrize("method", CORRECTED, ids=" ".join)
def test_closes_half_of_the_uncorrected_networks_gap(models, unseen, method):
    assert quality(models[method], unseen) > (quality(models["mlp", "none"], unseen) + 1) / 2


@pytest.mark.parametrize("method", CORRECTED, ids=" ".join)
def test_no_served_score_depends_on_the_logged_position(models, world, method):
    rows, model = world.table.head(80), models[method]
    np.testing.assert_array_equal(model.predict(rows.with_columns(9 - pl.col("position"))), model.predict(rows))
    np.testing.assert_array_equal(model.predict(rows.drop("position").reverse())[::-1], model.predict(rows))
    assert not [name for name in model.scorer.layers.weights if name.startswith("position")]


@pytest.mark.parametrize("method", LEARNED, ids=" ".join)
def test_the_learned_curve_is_a_bias_near_the_truth(models, method):
    bias = models[method].bias
    assert (bias.estimator, bias.evidence) == (method[0] if method[0] == "dpin" else method[1], "randomized")
    np.testing.assert_allclose(bias.table()["examination"], 1 / np.arange(1, 9), rtol=0.3)


def test_the_learned_curve_is_in_the_report(models, tmp_path):
    model = models["mlp", "pal"]
    write_report(tmp_path / "report.html", bias=model.bias, model=model)
    assert "chance of being seen, anchored on" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("debias", ["shallow-tower", "pal"])
def test_the_anchor_keeps_productions_knowledge_out_of_the_curve(fit, debias):
    log = clickrank.simulate(4000, 1, length=6, features=3, hidden=0.8, click_scale=0.9, shuffled=0.2).log
    held, free = (fit(log, debias=debias, anchor=anchor, epochs=3).bias for anchor in (20, 0))
    assert held.table()["examination"][-1] == pytest.approx(1 / 6, rel=0.3)
    assert free.table()["examination"][-1] < 0.6 / 6
    assert free.evidence == "features"


@pytest.mark.parametrize("experts", [0, 3])
def test_the_objective_decides_how_the_heads_are_combined(fit, experts):
    shop = clickrank.simulate(
        3000,
        2,
        length=6,
        features=4,
        relevance="linear",
        click_scale=1,
        purchases=True,
        purchase_rate=0.4,
        shuffled=0.3,
    )
    truths = {"click": "attraction", "purchase": "purchase_chance", "revenue": "expected_revenue"}
    made = {goal: fit(shop.log, debias="shallow-tower", objective=goal, experts=experts, epochs=4) for goal in truths}
    for goal, truth in truths.items():
        assert max(made, key=lambda other: quality(made[other], shop.unseen(1000), truth)) == goal


@pytest.mark.parametrize("method", CORRECTED, ids=" ".join)
def test_takes_layouts_ads_pages_and_uneven_lists(fit, method):
    page = {"grid": {"desktop": 4, "phone": 2}, "pinned": [2], "length": (3, 12), "page_size": 8}
    shop = clickrank.simulate(300, features=3, purchases=True, visitors=20, days=3, **page)
    scores = fit(shop.log, ranker=method[0], debias=method[1], epochs=1).predict(shop.table)
    assert np.isfinite(scores).all()
    assert scores.std() > 0


def test_an_id_is_embedded_when_it_is_named_as_a_feature(fit):
    shop = clickrank.simulate(3000, length=6, features=1, queries=8, hidden=0.9, shuffled=1, click_scale=1)
    model = fit(clickrank.read_log(shop.table, features=["item_id"]), epochs=4)
    assert np.corrcoef(model.predict(shop.table), shop.truth["attraction"].log())[0, 1] > 0.9


@pytest.mark.parametrize("ranker", [name for name, method in RANKERS.items() if method.train.startswith("neural")])
def test_runs_on_expedia(fit, shared_data, ranker):
    table = pl.read_parquet(shared_data / "expedia" / "searches.parquet")
    roles = {"list_id": "srch_id", "item_id": "prop_id", "click": "click_bool", "timestamp": "date_time"}
    roles |= {"user_id": "visitor_location_country_id", "randomized": "random_bool"}
    held = pl.col("srch_id") % 2 == 0
    log = clickrank.read_log(table.filter(~held).drop("booking_bool", "gross_bookings_usd"), **roles)
    model, test = fit(log, ranker=ranker, epochs=1, batch=512), table.filter(held)
    found, chance = (
        ndcg(test["click_bool"], each, test["srch_id"], k=10) for each in (model.predict(test), np.zeros(test.height))
    )
    assert float(found) > float(chance) + 0.03
