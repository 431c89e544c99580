"""The predicted lift against the simulator's exact one."""

import numpy as np
import polars as pl
import pytest

import clickrank


def simulate(lists=8000, **options):
    return clickrank.simulate(
        lists, **{"seed": 3, "length": 8, "features": 3, "shuffled": 0.3, "skill": 0.3, **options}
    )


def scores(world, noise=0.5):
    quality = np.log(world.truth["attraction"].to_numpy())
    return quality + noise * np.random.default_rng(0).standard_normal(len(quality))


@pytest.mark.parametrize(
    "options",
    [
        {"purchases": True},
        {"grid": {"desktop": 4, "phone": 2}, "users": "row-skipping"},
        {"pinned": (1, 4)},
        {"length": (3, 10)},
        {"shuffled": 0, "queries": 200},
        {"users": "cascade"},
        {"users": "trust"},
    ],
    ids=str,
)
def test_the_interval_holds_the_true_lift(options):
    world = simulate(**options)
    found = clickrank.evaluate(scores(world), world.log)
    for measure, truth in world.true_lift(scores(world)).items():
        assert found.lift[measure].low < truth < found.lift[measure].high
    assert -0.1 < found.lift["click"].low < found.lift["click"].high < 0.6


def test_a_later_page_counts_by_its_chance_of_being_loaded():
    world = simulate(20_000, page_size=4, next_page=0.3)
    bias = clickrank.estimate_bias(world.log)
    found = clickrank.evaluate(scores(world), world.log, bias=bias)
    rank = pl.col("score").rank("ordinal", descending=True).over("list_id")
    rows = world.table.with_columns(score=scores(world)).filter(~pl.col("randomized").cast(bool))
    old, new = rows.with_columns(new=rank).filter(pl.col("click") == 1).select("position", "new").to_numpy().T - 1
    seen, reach = bias.table()["examination"].to_numpy(), np.repeat([1, 0.3], 4)
    by_hand = (seen[new] / (seen / reach)[old]).sum() / reach[old].sum() - 1
    assert found.lift["click"].value == pytest.approx(by_hand, abs=0.004)
    assert found.lift["click"].low < world.true_lift(scores(world))["click"] < found.lift["click"].high


def test_trust_is_found_and_lowers_the_lift():
    world = simulate(users="trust")
    found, truth = clickrank.evaluate(scores(world), world.log), world.true_lift(scores(world))["click"]
    assert abs(found.lift["click"].value - truth) < 0.04 < found.estimates["ips"]["click"].low - truth
    assert any("whatever they hold" in note for note in found.notes)


def test_repeats_and_trusting_users_do_not_flatter_a_worse_order():
    world = simulate(30_000, seed=0, length=20, features=8, users="trust", shuffled=0, queries=750, skill=0.6)
    worse = scores(world, noise=1.45)
    found = clickrank.evaluate(worse, world.log)
    assert world.true_lift(worse)["click"] < 0 < found.estimates["ips"]["click"].value - 0.03
    assert found.lift["click"].low < world.true_lift(worse)["click"]


def test_features_alone_do_not_flatter_a_worse_model():
    world = simulate(shuffled=0, hidden=0.7, eta=0.1, skill=0.6)
    own = clickrank.fit(world.log, trees=0).predict(world.table)
    found = clickrank.evaluate(own, world.log)
    assert world.true_lift(own)["click"] < 0 < found.lift["click"].value
    assert (found.evidence, found.verdict) == ("features", "cannot tell")


def test_the_curves_doubt_widens_the_interval():
    world = simulate(shuffled=0.05)
    measured = clickrank.estimate_bias(world.log)
    exact = clickrank.estimate_bias(world.log, table=measured.table().select("position", "examination"))
    wide, narrow = (
        clickrank.evaluate(scores(world), world.log, bias=own).estimates["ips"]["click"] for own in (measured, exact)
    )
    assert wide.value == pytest.approx(narrow.value)
    assert wide.high - wide.low > 1.5 * (narrow.high - narrow.low)


def test_a_wholly_shuffled_log_is_judged_against_a_random_order():
    world = simulate(shuffled=1)
    found = clickrank.evaluate(scores(world), world.log)
    rows = world.truth.with_columns(world.table["list_id"], score=scores(world))
    rank = pl.col("score").rank(descending=True).over("list_id")
    truth = (
        rows.select((pl.col("attraction") / rank).mean() / (pl.col("attraction").mean() * (1 / rank).mean())).item() - 1
    )
    assert "than a random order" in found.sentence
    assert found.lift["click"].low < truth < found.lift["click"].high
    assert found.shuffled.replayed.low < truth < found.shuffled.replayed.high


def test_lists_cut_at_their_last_click_get_no_verdict():
    world = simulate(3000, shuffled=0)
    last = pl.col("position").filter(pl.col("click") == 1).max().over("list_id")
    table = world.table.with_columns(score=pl.col("position") * 1.0).filter(pl.col("position") <= last)
    found = clickrank.evaluate("score", table)
    assert (found.lift["click"].bounded, found.verdict) == (False, "cannot tell")
    assert any("cut at their last click" in note for note in found.notes)


def test_row_order_and_the_scale_of_scores_never_matter():
    world = simulate(1500, purchases=True, visitors=200)
    table = world.table.with_columns(score=scores(world).round())
    mixed = table.sample(fraction=1, shuffle=True, seed=1)
    assert clickrank.evaluate(mixed["score"] * 3 + 1, mixed) == clickrank.evaluate("score", table)
