from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.model import continuing, seen, updating
from clickrank.model.ledger import OPEN_DAYS


def by_day(table):
    return [part.drop("day") for part in table.with_columns(day=pl.col("timestamp").dt.date()).partition_by("day")]


@pytest.fixture(scope="module")
def days():
    shop = {"features": 4, "length": 8, "purchases": True, "queries": 300, "shuffled": 0.3, "relevance": "linear"}
    return by_day(clickrank.simulate(12_000, days=6, **shop).table)


@pytest.fixture(scope="module")
def model(days):
    return clickrank.fit(pl.concat(days[:2]), rates=[("query", "item_id")])


def flipped(table):
    """A world in which every feature means the opposite."""
    return table.with_columns(-pl.col(r"^f\d$"))


def test_the_model_follows_a_change(days):
    model, (day, later) = clickrank.fit(pl.concat(days[:2]), objective="click"), map(flipped, days[2:4])
    result = clickrank.update(model, day)

    def auc(model):
        return float(clickrank.metrics.auc(later["click"], model.predict(later), later["list_id"]))

    assert result.accepted
    assert auc(result.model) > auc(model) + 0.05


def test_the_curve_moves_towards_the_new_day_the_more_the_faster_it_decays():
    def log(eta, seed):
        return clickrank.simulate(6000, seed, features=2, length=6, shuffled=1, eta=eta).table

    model = clickrank.fit(log(1.0, 0), trees=0)
    slow, fast = (clickrank.update(model, log(0.2, 1), decay=decay) for decay in (1, 0.05))
    assert slow.curve["before"][-1] == pytest.approx(1 / 6, rel=0.2)
    assert slow.curve["before"][-1] * 1.3 < slow.curve["after"][-1] < fast.curve["after"][-1]
    assert fast.curve["after"][-1] == pytest.approx(6**-0.2, rel=0.2)


def test_a_day_given_again_replaces_its_earlier_version(model, days, tmp_path):
    day = flipped(days[2])
    early = day.with_columns(purchase=False, revenue=None).with_columns(pl.col("revenue").cast(float))
    first = clickrank.update(model, early, attribution_days=0).model
    assert first.training.trees > model.training.trees
    first.save(tmp_path / "model")
    twice = clickrank.update(clickrank.load(tmp_path / "model"), day, attribution_days=0)
    once = clickrank.update(model, day, attribution_days=0)
    assert "replaced" in twice.notes[0]
    assert twice.model.predict(days[5]) == pytest.approx(once.model.predict(days[5]))
    assert twice.model.bias.table().equals(once.model.bias.table())


def test_the_rest_of_a_day_adds_to_its_first_part(model, days):
    morning = pl.col("timestamp").dt.hour() < 12
    parts = clickrank.update(clickrank.update(model, days[2].filter(morning), decay=1).model, days[2].filter(~morning))
    clicks = parts.model.ledger.pooled.sums[0].values[:, 0, 1].sum()
    assert clicks == pl.concat(days[:3])["click"].sum()


def test_young_lists_count_for_clicks_only(model, days):
    day = flipped(days[2])
    with_purchases = clickrank.update(model, day)
    without = clickrank.update(model, day.with_columns(purchase=False, revenue=0.0))
    assert any("clicks only" in note for note in without.notes)
    assert with_purchases.model.predict(days[5]) == pytest.approx(without.model.predict(days[5]))
    settled = clickrank.update(model, day, as_of=day["timestamp"].max().replace(year=2100))
    assert settled.model.predict(days[5]) != pytest.approx(without.model.predict(days[5]))


def test_a_worse_model_is_not_taken(model, days, monkeypatch):
    def spoiled(model, *_):
        trees = [replace(tree, value=-tree.value) for tree in model.scorer.trees]
        return replace(model, scorer=type(model.scorer)(trees, model.scorer.n_features))

    monkeypatch.setattr(updating, "continued", spoiled)
    result = clickrank.update(model, days[2])
    assert not result.accepted
    assert result.model is model


def test_the_size_stays_bounded(monkeypatch):
    monkeypatch.setattr(continuing, "MOST_ADDED_TREES", 12)
    monkeypatch.setattr(continuing, "MOST_TREES_AN_UPDATE", 4)
    monkeypatch.setattr("clickrank.rankers.boosted.MOST_TREES", 10)
    days = by_day(clickrank.simulate(20_000, features=2, length=5, days=20, shuffled=1, click_scale=1).table)
    model = first = clickrank.fit(days[0], learning_rate=0.3)
    for day in days[1:]:
        model = clickrank.update(model, flipped(day)).model
        assert len(model.scorer.trees) <= len(first.scorer.trees) + 12
        assert len(model.ledger.batches) <= OPEN_DAYS
    assert model.ledger.blocks
    too_old = clickrank.update(model, flipped(days[1]))
    assert not too_old.accepted
    assert "cannot replace" in too_old.notes[0]


def test_a_log_that_lacks_what_the_model_learned_from_is_refused(model, days):
    with pytest.raises(InputError, match="purchase column"):
        clickrank.update(model, days[2].drop("purchase", "revenue"))
    with pytest.raises(InputError, match="timestamp"):
        clickrank.update(model, days[2].drop("timestamp"))


def test_two_halves_make_the_same_online_model_as_the_whole(days):
    whole = clickrank.read_log(pl.concat(days[:4]).drop("purchase", "revenue"))
    options = {"ranker": "ftrl", "bias": clickrank.estimate_bias(whole, curve="cascade", parameters={"alpha": 0.8})}
    first = clickrank.fit(pl.concat(days[:2]).drop("purchase", "revenue"), **options)
    halves = clickrank.update(first, pl.concat(days[2:4]).drop("purchase", "revenue")).model
    assert np.allclose(halves.predict(days[5]), clickrank.fit(whole, **options).predict(days[5]))


def test_a_day_that_lost_its_clicks_or_its_lists_is_refused(model, days):
    with pytest.raises(InputError, match="its feedback must be missing"):
        clickrank.update(model, days[1].with_columns(click=0, purchase=0, revenue=0))
    with pytest.raises(InputError, match="had a list_id column"):
        clickrank.update(model, days[2].drop("list_id"))


def test_every_click_may_be_worth_the_same(days):
    model = clickrank.fit(days[0].with_columns(purchase="click").drop("revenue"), trees=1)
    assert np.isfinite(model.predict(days[1])).all()


def test_lists_are_recognised_after_their_features_were_computed_again(model, days, tmp_path):
    model.save(tmp_path / "shop.model")
    again = days[1].with_columns(pl.col(r"^f\d$") * 1.3)
    found = clickrank.evaluate(clickrank.load(tmp_path / "shop.model"), pl.concat([again, days[2]]))
    assert found.trained_on == again["list_id"].n_unique()
    assert not clickrank.update(model, again).accepted
    reused = days[2].with_columns(pl.col("list_id") - pl.col("list_id").min() + days[0]["list_id"].min())
    assert clickrank.evaluate(model, reused).trained_on < 20


def test_features_of_whole_lists_cannot_rank(days):
    with pytest.raises(InputError, match="nothing to rank them by"):
        clickrank.fit(days[0].select("list_id", "position", "click", hour=pl.col("timestamp").dt.hour()))


def test_ids_that_begin_again_each_day_are_new_lists():
    def day(seed):
        random = np.random.default_rng(seed)
        rows = {"list_id": np.arange(1200) // 3, "position": np.arange(1200) % 3, "click": random.random(1200) < 0.2}
        return clickrank.read_log(pl.DataFrame(rows | {"price": random.random(1200)}))

    traces = np.unique([seen.list_traces(day(seed)) for seed in range(20)])
    none = np.zeros(400, bool)
    assert not seen.altered_lists(day(20), traces, none).any()
    assert seen.altered_lists(day(3), traces, none).all()
