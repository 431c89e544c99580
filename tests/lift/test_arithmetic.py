"""Logs of a few repeated lists, judged under a supplied curve, whose lift follows from plain arithmetic."""

import json

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.lift import Evaluation, Lift

CURVE = pl.DataFrame({"position": [1, 2, 3], "examination": [1.0, 0.5, 0.25]})


def lists(*clicks, copies=50, **columns):
    """Each pattern of clicks, many times over. A further column has a value for each position."""
    rows = [
        {"list_id": copy * len(clicks) + number, "position": slot + 1, "click": click, "item_id": slot}
        | {name: values[slot] for name, values in columns.items()}
        for copy in range(copies)
        for number, pattern in enumerate(clicks)
        for slot, click in enumerate(pattern)
    ]
    return pl.DataFrame(rows)


def judged(table, **options):
    log = clickrank.read_log(table, features=["score"])  # in lists this regular, it can look like a leak
    return clickrank.evaluate("score", log, bias=clickrank.estimate_bias(log, table=CURVE), **options)


def test_a_click_counts_for_its_new_slot_over_its_old_one():
    found = judged(lists((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 0), score=(1, 2, 3)))
    weights = np.array([0.25 / 1, 0.5 / 0.5, 1 / 0.25])
    for estimator in "ips", "snips", "dr":
        assert found.estimates[estimator]["click"].value == pytest.approx(weights.mean() - 1)
    assert found.per_list["click"] == pytest.approx((3 / 4, weights.sum() / 4))
    assert (found.lists, found.events) == (200, 150)
    assert found.effective_events == pytest.approx(50 * weights.sum() ** 2 / (weights**2).sum())


def test_the_logged_order_gains_exactly_nothing():
    found = judged(lists((1, 0, 0), (0, 1, 1), score=(3, 2, 1)))
    assert (found.lift["click"], found.verdict) == (Lift(0, 0, 0), "cannot tell")


def test_tied_items_share_their_slots():
    found = judged(lists((1, 0, 0), score=(7, 7, 7)))
    assert found.lift["click"].value == pytest.approx((1 + 0.5 + 0.25) / 3 - 1)
    assert found.verdict == "worse"


def test_a_pinned_row_keeps_its_slot_and_its_clicks():
    found = judged(lists((1, 0, 0), (0, 0, 1), score=(None, 1, 2), pinned=(True, False, False)))
    assert found.lift["click"].value == pytest.approx((1 + 0.5 / 0.25) / 2 - 1)


def test_items_move_only_among_the_slots_that_their_list_used():
    table = lists((0, 0, 1), score=(1, 2, 3)).filter(pl.col("position") > 1)
    assert judged(pl.concat([table, lists((0, 0, 0), score=(1, 2, 3), copies=51).tail(3)])).lift["click"].value == 1


def test_capped_weights_are_made_up_for():
    steep = CURVE.with_columns(examination=pl.Series([1.0, 0.5, 0.05]))
    log = clickrank.read_log(lists(*[(1, 0, 0)] * 10, *[(0, 1, 0)] * 5, (0, 0, 1), *[(0, 0, 0)] * 4, score=(1, 2, 3)))
    found = clickrank.evaluate("score", log, bias=clickrank.estimate_bias(log, table=steep)).estimates
    exact = (10 * 0.05 + 5 + 20) / 16 - 1
    assert found["ips"]["click"].value == pytest.approx(exact)
    assert abs(found["dr"]["click"].value - exact) < 0.05 < abs(found["snips"]["click"].value - exact)


def test_the_objective_decides_and_a_measure_that_falls_is_named():
    bought = (pl.col("position") == 1) & (pl.col("click") == 1)
    table = lists((1, 0, 0), (0, 0, 1), score=(1, 2, 3)).with_columns(purchase=bought, revenue=bought * 10.0)
    found = judged(table, objective="click")
    assert found.lift["purchase"].value == found.lift["revenue"].value == -0.75
    assert found.sentence.startswith("The new order is better than production's order on clicks: +112.5%")
    assert "On purchases it is worse: -75.0%" in found.sentence
    assert judged(table, objective="purchase").verdict == "worse"
    mixed = judged(table, objective={"click": 1, "purchase": 2})
    assert mixed.objective_lift.value == pytest.approx((4.25 + 2 * 0.25) / (2 + 2) - 1)


def test_unknown_revenue_counts_as_the_mean():
    table = lists((1, 0, 0), (0, 1, 0), score=(1, 2, 0), revenue=(30.0, None, None))
    table = table.with_columns(purchase="click", revenue=pl.col("revenue") * pl.col("click"))
    found = judged(table)
    assert found.per_list["revenue"] == pytest.approx((30, 30 * (0.5 + 2) / 2))
    assert any("revenue of 50 purchases is unknown" in note for note in found.notes)


def test_a_baseline_column_replaces_the_logged_order():
    found = judged(lists((0, 1, 0), score=(2, 3, 1), old=(3, 1, 2)), baseline="old")
    assert (found.lift["click"].value, found.baseline) == (pytest.approx(1 / 0.25 - 1), "the order of old")


def test_each_layout_has_its_own_lift():
    table = lists((1, 0, 0), (0, 1, 0), score=(2, 3, 1))
    found = judged(
        table.with_columns(layout=pl.when(pl.col("list_id") % 2 == 0).then(pl.lit("a")).otherwise(pl.lit("b")))
    )
    assert {name: own["click"].value for name, own in found.layouts.items()} == {"a": -0.5, "b": 1}


def test_the_curve_that_would_flip_the_verdict():
    """With e at position 2, a swap earns 3e + 2/e for 5 clicks, which is a gain for e below 2/3."""
    own = judged(lists(*[(1, 0, 0)] * 3, *[(0, 1, 0)] * 2, score=(2, 3, 1))).sensitivity
    assert 0.5**own.flips_at == pytest.approx(2 / 3, abs=0.02)


def test_concentration_counts_who_gets_the_top_slots():
    table = lists((1, 0, 0, 0), score=(1, 2, 3, 4), copies=100)
    own_item = pl.when(pl.col("position") == 4).then(0).otherwise(pl.int_range(1, pl.len() + 1))
    own = judged(table.with_columns(item_id=own_item)).concentration
    assert (own.items, own.leaders, own.share) == ((300, 201), 3, pytest.approx((3 / 300, 102 / 300)))


def test_few_clicks_give_no_interval_and_survive_json():
    found = judged(lists((0, 0, 1), score=(1, 2, 3), copies=5))
    assert (found.lift["click"], found.verdict) == (Lift(3.0), "cannot tell")
    assert Evaluation.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found


def test_a_users_lists_are_resampled_together():
    table = lists((1, 0, 0), (0, 1, 0), score=(2, 3, 1), copies=400)
    alone = judged(table)
    together = judged(table.with_columns(user_id=pl.col("list_id") % 50))
    widths = [lift.high - lift.low for lift in (own.estimates["ips"]["click"] for own in (alone, together))]
    assert (alone.resampled, together.resampled) == ("lists", "users")
    assert widths == pytest.approx([2 * 1.96 * 0.75 / np.sqrt(units) for units in (800, 50)], rel=0.15)


def test_a_graded_log_is_judged_on_ndcg():
    table = lists((0, 0), label=(0, 1), score=(0, 1)).drop("click")
    assert clickrank.evaluate("score", table).lift["ndcg"].value == pytest.approx(np.log2(3) - 1)
    found = clickrank.evaluate("score", table.drop("position"))
    assert found.per_list["ndcg"] == pytest.approx(((1 + 1 / np.log2(3)) / 2, 1))
    assert found.baseline == "a random order"
