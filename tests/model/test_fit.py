import lightgbm
import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.rankers.objective import choose_objective


def quality(simulation, model, truth="grade"):
    unseen = simulation.unseen(500)
    return float(clickrank.metrics.ndcg(unseen[truth], model.predict(unseen), unseen["list_id"], k=10))


@pytest.fixture(scope="module")
def biased():
    return clickrank.simulate(5000, seed=1, features=8, categorical=1, missing=0.1, shuffled=0.1, skill=0.3)


@pytest.fixture(scope="module")
def uncorrected(biased):
    return {
        ranker: clickrank.fit(biased.log, ranker=ranker, debias="none") for ranker in ("softmax-gbdt", "lambdamart")
    }


@pytest.mark.parametrize("ranker", ["softmax-gbdt", "lambdamart"])
@pytest.mark.parametrize("debias", ["offset", "ips", "top-weights", "position-feature", "regression-em"])
def test_a_correction_beats_none(biased, uncorrected, ranker, debias):
    model = clickrank.fit(biased.log, ranker=ranker, debias=debias)
    assert quality(biased, model) > quality(biased, uncorrected[ranker]) + 0.02


@pytest.mark.parametrize("options", [{}, {"queries": 100}, {"purchases": True, "days": 3}])
def test_row_order_and_file_format_do_not_change_the_model(options, tmp_path):
    table = clickrank.simulate(1500, seed=2, features=5, categorical=1, length=(5, 12), **options).table
    table = table.with_columns(pl.col(pl.Float32).cast(pl.Float64))
    table.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    first, second = clickrank.fit(table), clickrank.fit(tmp_path / "log.csv")
    assert first.predict(table).std() > 0.1
    assert (first.predict(table) == second.predict(table)).all()


@pytest.mark.parametrize(
    ("options", "held_out"), [({"queries": 100, "days": 5}, "whole queries"), ({"days": 5}, "the latest lists")]
)
def test_what_is_held_out(options, held_out):
    training = clickrank.fit(clickrank.simulate(3000, relevance="steps", features=6, **options).log).training
    assert training.held_out == held_out
    assert training.learning_curve[training.trees] == pytest.approx(min(training.learning_curve), rel=0.01)


def test_the_start_is_dropped_for_sharp_rules_and_kept_for_a_line():
    def fitted(relevance):
        world = clickrank.simulate(12_000, seed=4, features=6, relevance=relevance, shuffled=0.1, click_scale=1)
        return world, clickrank.fit(world.log)

    world, model = fitted("steps")
    assert len(model.scorer.trees) == model.training.trees
    assert quality(world, model) > quality(world, clickrank.fit(world.log, trees=0)) + 0.01
    _, model = fitted("linear")
    assert len(model.scorer.trees) >= model.training.trees + 6


def test_trees_means_exactly_that_many_rounds_after_the_start(biased):
    start, boosted = clickrank.fit(biased.log, trees=0), clickrank.fit(biased.log, trees=7, leaves=5)
    assert [len(tree.value) for tree in boosted.scorer.trees[len(start.scorer.trees) :]] == [5] * 7
    assert (boosted.training.trees, boosted.training.learning_curve) == (7, ())


def test_the_export_scores_the_same_in_lightgbm(biased, tmp_path):
    model = clickrank.fit(biased.log, trees=20)
    model.export(tmp_path / "model.txt", to="lightgbm")
    theirs = lightgbm.Booster(model_file=tmp_path / "model.txt").predict(model.matrix(biased.table))
    assert theirs == pytest.approx(model.predict(biased.table), abs=1e-9)


def test_a_value_that_was_never_missing_in_training_scores_as_a_middling_one(biased):
    model = clickrank.fit(biased.log, trees=20)
    name = next(name for name in model.importance()["feature"] if biased.table[name].null_count() == 0 and name != "c0")
    rows = biased.table.head(200)
    missing, middling = (rows.with_columns(pl.lit(value).alias(name)) for value in (None, biased.table[name].median()))
    assert np.corrcoef(model.predict(missing), model.predict(middling))[0, 1] > 0.9


@pytest.mark.parametrize("ranker", ["softmax-gbdt", "lambdamart"])
def test_the_objective_decides_what_the_model_is_good_at(ranker):
    shop = clickrank.simulate(6000, seed=3, features=6, purchases=True, purchase_rate=0.3, shuffled=0.1, length=12)
    goals = {"click": "attraction", "purchase": "purchase_chance", "revenue": "expected_revenue"}
    models = {goal: clickrank.fit(shop.log, ranker=ranker, objective=goal, trees=5) for goal in goals}
    for goal, truth in goals.items():
        assert max(models, key=lambda name: quality(shop, models[name], truth)) == goal


def test_the_default_mix_leans_on_clicks_only_where_purchases_are_few():
    def share_of_clicks(lists):
        log = clickrank.simulate(lists, features=2, purchases=True).log
        weights = choose_objective(log).weights
        return log.click.sum() / (log.click.sum() + weights["purchase"] * log.purchase.sum())

    assert share_of_clicks(300) > 0.7
    assert share_of_clicks(20_000) < 0.15


def test_unknown_revenue_counts_as_a_typical_purchase():
    rows = {"list_id": [1, 1, 2, 2], "position": [1, 2, 1, 2], "click": [1, 1, 1, 0], "purchase": [1, 1, 1, 0]}
    log = clickrank.read_log(pl.DataFrame({**rows, "revenue": [10.0, None, 10.0, None]}))
    assert choose_objective(log, "revenue").value(log).tolist() == [10, 10, 10, 0]


def test_grades_need_no_positions():
    world = clickrank.simulate(10, features=6)
    graded = world.unseen(400, seed=1).drop("attraction", "production").rename({"grade": "label"})
    model = clickrank.fit(graded)
    assert (model.debias, model.bias) == ("none", None)
    assert quality(world, model) > 0.95
    with pytest.raises(InputError, match="has grades"):
        clickrank.fit(graded, debias="ips")


def test_feedback_on_pinned_rows_is_not_learned_from():
    table = clickrank.simulate(1500, features=4, pinned=[1], shuffled=0.2).table
    adverts_clicked = table.with_columns(click=pl.col("click").cast(bool) | pl.col("pinned").cast(bool))
    assert (clickrank.fit(table).predict(table) == clickrank.fit(adverts_clicked).predict(table)).all()


@pytest.mark.parametrize("ranker", ["softmax-gbdt", "lambdamart"])
@pytest.mark.parametrize("lists", [2, 12, 60])
def test_a_tiny_log_gives_a_model(ranker, lists):
    table = clickrank.simulate(lists, features=3, click_scale=1, eta=0.2).table
    assert np.isfinite(clickrank.fit(table, ranker=ranker).predict(table)).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.with_columns(click=0), {}, "no click"),
        (lambda table: table.drop("list_id"), {}, "no list_id"),
        (lambda table: table.drop("f0", "f1"), {}, "no feature"),
        (lambda table: table.with_columns(pl.col("f0", "f1").first().over("list_id")), {}, "differs between the items"),
        (lambda table: table.filter(pl.col("position") == 1), {}, "list|position"),
        (lambda table: table, {"objective": "purchase"}, "needs a purchase column"),
        (lambda table: table, {"objective": "click=-1"}, "0 or more"),
        (lambda table: table, {"debias": "pair-debias"}, "works with: lambdamart"),
        (lambda table: table, {"leaves": 1}, "leaves must be"),
        (lambda table: table, {"tress": 5}, "no option 'tress'"),
        (lambda table: table, {"ranker": "lambdamart", "pair_weights": (1, 2)}, "three numbers"),
    ],
)
def test_mistakes_are_named(change, options, message):
    table = change(clickrank.simulate(200, features=2).table)
    with pytest.raises(InputError, match=message):
        clickrank.fit(table, **options)


def test_on_expedia_ordered_searches_teach_what_shuffled_ones_click(shared_data):
    table = pl.read_parquet(shared_data / "expedia" / "searches.parquet")
    ordered, shuffled = (table.filter(random_bool=flag) for flag in (0, 1))
    model = clickrank.fit(clickrank.read_log(ordered, list_id="srch_id", item_id="prop_id", click="click_bool"))
    assert not {"gross_bookings_usd", "booking_bool", "position"} & set(model.features)

    def ndcg(scores):
        return float(clickrank.metrics.ndcg(shuffled["click_bool"], scores, shuffled["srch_id"], k=10))

    assert ndcg(model.predict(shuffled)) > ndcg(np.zeros(shuffled.height)) + 0.1
