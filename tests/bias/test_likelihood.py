import numpy as np
import polars as pl
import pytest

from clickrank.bias import estimate_bias
from clickrank.bias.counting import LogCounts
from clickrank.bias.likelihood import measure
from clickrank.log import read_log


def count(table):
    log = read_log(table)
    return LogCounts(log)


def test_repeats_are_counted_as_a_group_by_would(clicks, bumpy):
    """There are enough groups for the hash table to grow."""
    table = clicks(bumpy, lists=40_000, queries=10_000)
    counts = count(table)
    (tally,) = counts.by_item("all", features=False)
    moved = table.filter((pl.col("click").any() & (pl.col("position").n_unique() > 1)).over("query", "item_id"))
    by_slot = moved.group_by("position").agg(pl.len(), pl.col("click").sum()).sort("position")
    assert len(tally.clicks) == moved.n_unique(["query", "item_id"]) > 2**15
    assert tally.impressions.sum(axis=0).tolist() == by_slot["len"].to_list()
    assert tally.clicks.sum(axis=0).tolist() == by_slot["click"].to_list()


def test_two_slots_give_the_textbook_ratio_and_variance():
    """Every list has one click: 3,000 on the first slot and 1,500 on the second."""
    first = np.arange(4500) < 3000
    click = np.column_stack([first, ~first]).ravel()
    table = pl.DataFrame({"list_id": np.arange(9000) // 2, "position": np.arange(9000) % 2 + 1, "click": click})
    found = estimate_bias(read_log(table, randomized=True), curve="free").table().row(1, named=True)
    margin = np.exp(1.96 * np.sqrt(1 / 3000 + 1 / 1500))
    assert (found["low"], found["examination"], found["high"]) == pytest.approx(
        (0.5 / margin, 0.5, 0.5 * margin), rel=0.005
    )


def test_the_sandwich_notices_clicks_that_come_together():
    """Users click both slots of a row or neither, so rows compare only half as well as Poisson clicks would."""
    row = np.random.default_rng(0).random((20_000, 2)) < 0.05
    click = np.repeat(row, 2, axis=1).ravel()
    counts = count(pl.DataFrame({"list_id": np.arange(80_000) // 4, "position": np.arange(80_000) % 4, "click": click}))
    (tally,) = counts.by_list("all")
    rows = np.array([1, 1, -1, -1])
    robust, plain = (rows @ measure(tally, counts.layouts[0], 0, robust).information @ rows for robust in (True, False))
    assert robust / plain == pytest.approx(1 / (2 * 0.95), rel=0.05)
