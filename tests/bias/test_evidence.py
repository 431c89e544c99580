import numpy as np
import polars as pl
import pytest

from clickrank.bias import estimate_bias
from clickrank.log import read_log
from clickrank.simulation import simulate

POSITION, LIST = pl.col("position"), pl.col("list_id")


def says(bias, words):
    return any(words in note for note in bias.notes)


def width(bias):
    table = bias.table()
    return (table["high"] / table["low"]).log().median()


def moving_with_the_match(clicks, curve, **options):
    """Each list has relevance of its own, but the log passes its items off as repeats of a few queries."""
    return clicks(curve, **options).with_columns(query=LIST % 50, item_id=pl.col("item_id") % len(curve))


def test_repeats_that_agree_narrow_a_slices_interval(both_kinds):
    pooled = estimate_bias(both_kinds)
    assert "agree" in pooled.explanation
    assert width(pooled) < 0.9 * width(estimate_bias(both_kinds, "randomized"))


def test_repeats_never_outvote_a_slice(clicks, bumpy):
    log = read_log(moving_with_the_match(clicks, bumpy, lists=20_000, shuffled=0.05))
    bias = estimate_bias(log)
    assert says(bias, "disagree")
    assert bias.table().equals(estimate_bias(log, "randomized").table())
    assert estimate_bias(log, "repeats").table()["examination"][-1] < 0.7 * bias.table()["examination"][-1]


def test_items_that_move_because_their_features_changed_are_no_evidence(clicks, bumpy):
    table = moving_with_the_match(clicks, bumpy)
    log = read_log(table.with_columns(price=np.random.default_rng(0).random(table.height)))
    bias = estimate_bias(log)
    assert bias.evidence == "features"
    assert says(bias, "features changed")
    forced = estimate_bias(log, "em")
    assert forced.evidence == "none"
    assert "features changed" in forced.explanation


def test_a_feature_of_the_whole_list_does_not_spoil_repeats(clicks, bumpy, error):
    table = clicks(bumpy, queries=100).with_columns(hour=LIST % 24, price=pl.col("item_id").sin())
    for columns in (table, table.drop("item_id")):
        bias = estimate_bias(read_log(columns))
        assert bias.evidence == "repeats"
        assert error(bias, bumpy) < 0.08


def test_repeats_need_a_query(clicks, bumpy):
    bias = estimate_bias(read_log(clicks(bumpy, queries=100).drop("query")))
    assert bias.evidence == "none"
    assert says(bias, "no query")


def test_a_handful_of_shuffled_lists_does_not_displace_repeats(clicks, bumpy, error):
    bias = estimate_bias(read_log(clicks(bumpy, queries=100, shuffled=0.001)))
    assert bias.evidence == "repeats"
    assert says(bias, "too few to use")
    assert error(bias, bumpy) < 0.08


@pytest.mark.parametrize("options", [{"shuffled": 0.002}, {"queries": 200_000}])
def test_scraps_of_evidence_leave_it_to_the_features(options):
    assert estimate_bias(simulate(1500, features=2, length=10, **options).log).evidence == "features"


def test_a_thin_slice_leans_on_the_features():
    simulation = simulate(8000, features=2, length=10, shuffled=0.02)
    bias = estimate_bias(simulation.log)
    assert bias.evidence == "randomized"
    assert says(bias, "leans on")
    assert width(bias) < width(estimate_bias(simulation.log, "randomized"))


def test_a_flag_on_ordered_lists_is_caught_by_their_items_or_their_features(clicks, bumpy):
    flag = {"randomized": LIST % 4 == 0}
    by_items = estimate_bias(read_log(clicks(bumpy, queries=100).with_columns(**flag)))
    by_features = estimate_bias(read_log(simulate(3000, features=3, length=10).table.with_columns(**flag)))
    assert (by_items.evidence, by_features.evidence) == ("repeats", "features")
    assert says(by_items, "not shuffled")
    assert says(by_features, "not shuffled")
    assert estimate_bias(simulate(3000, features=30, length=10, shuffled=1).log).evidence == "randomized"


def test_slots_that_no_movement_connects_are_unknown_not_zero(clicks):
    curve = np.array([1, 0.6, 0.5, 0.4])
    top, bottom = clicks(curve[:2], queries=50), clicks(curve[2:], queries=50, seed=1)
    bottom = bottom.with_columns(POSITION + 2, query=top["query"], item_id=pl.col("item_id") + 1000)
    log = read_log(pl.concat([top, bottom]))
    bias = estimate_bias(log)
    assert bias.table()["examination"].to_list() == [1, pytest.approx(0.6, rel=0.1), None, None]
    assert says(bias, "No evidence connects positions 3, 4")
    assert (bias.at(log.slots) > 0.05).all()


def test_lists_of_unequal_length_and_quality_do_not_bias_a_shuffle(clicks, bumpy, error):
    """Short lists get three times the clicks, which pooling by slot would take for attention to the top."""
    short = clicks(bumpy[:3], shuffled=1).with_columns(LIST + 10**6)
    table = pl.concat([short, clicks(bumpy / 3, lists=30_000, shuffled=1, seed=1)])
    bias = estimate_bias(read_log(table.filter(pl.col("click").any().over("list_id"))))
    assert error(bias, bumpy) < 0.06
    assert says(bias, "Every list has a click")


def test_lists_cut_at_their_last_click(clicks, bumpy, error):
    table = clicks(bumpy, lists=15_000, shuffled=1)
    bias = estimate_bias(read_log(table.filter(POSITION.le(POSITION.filter("click").max().over("list_id")))))
    assert says(bias, "cut at their last click")
    assert error(bias, bumpy) < 0.06


def test_repeats_in_a_log_of_clicked_lists_allow_for_being_too_flat(clicks, bumpy):
    table = clicks(bumpy / 2, lists=100_000, queries=200)
    bias = estimate_bias(read_log(table.filter(pl.col("click").any().over("list_id"))))
    found = bias.table()
    assert says(bias, "too flat")
    assert ((found["low"].to_numpy() <= bumpy) & (bumpy <= found["high"].to_numpy())).all()
    assert width(bias) > 1.5 * width(estimate_bias(read_log(table)))
