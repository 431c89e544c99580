import json

import numpy as np
import polars as pl
import pytest

from clickrank.bias import Bias, estimate_bias
from clickrank.errors import InputError
from clickrank.log import read_log

POSITION = pl.col("position")


@pytest.fixture(scope="module")
def bias(both_kinds):
    return estimate_bias(both_kinds)


def test_the_table_counts_clicks_and_purchases(clicks, bumpy):
    table = clicks(bumpy, lists=500, shuffled=1).with_columns(purchase=pl.col("click") & (pl.col("list_id") % 3 == 0))
    found = estimate_bias(read_log(table, grid=4)).table()
    counted = table.group_by("position").agg(pl.col("click", "purchase").sum()).sort("position")
    assert found.columns[:7] == ["layout", "position", "row", "column", "examination", "low", "high"]
    assert found.row(0)[:7] == ("all", 1, 1, 1, 1.0, 1.0, 1.0)
    assert found.row(9)[:4] == ("all", 10, 3, 2)
    assert found["clicks"].to_list() == counted["click"].to_list()
    assert found["purchase_rate"].to_list() == pytest.approx((counted["purchase"] / 500).to_list())


def test_slots_and_layouts_that_were_never_seen(clicks, bumpy):
    table = clicks(bumpy, shuffled=1)
    bias = estimate_bias(read_log(table.filter(POSITION != 3, POSITION < 9)))
    other = read_log(table.with_columns(layout=pl.lit("watch")))
    seen, found = bias.table()["examination"].to_numpy(), bias.at(other.slots)
    assert found[[0, 1, 3, 4, 5, 6, 7]] == pytest.approx(seen)
    assert found[3] < found[2] < found[1]
    assert found[8:] == pytest.approx(seen[-1])
    assert bias.draws(other.slots, 4).shape == (4, 10)


def test_draws_match_the_interval(bias, both_kinds):
    draws = bias.draws(both_kinds.slots, 20_000, seed=1)
    assert (
        pytest.approx(bias.table()["low", "high"].to_numpy(), rel=0.005) == np.quantile(draws, [0.025, 0.975], axis=0).T
    )
    assert np.array_equal(draws, bias.draws(both_kinds.slots, 20_000, seed=1))


@pytest.mark.parametrize("intervals", [True, False])
def test_strict_json_loses_nothing(intervals, both_kinds):
    bias = estimate_bias(both_kinds, intervals=intervals)
    again = Bias.from_json(json.loads(json.dumps(bias.to_json(), allow_nan=False)))
    assert again.table().equals(bias.table())
    assert (again.notes, again.fits, again.explanation) == (bias.notes, bias.fits, bias.explanation)
    assert np.array_equal(again.draws(both_kinds.slots, 3), bias.draws(both_kinds.slots, 3))


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved.pop("evidence"),
        lambda saved: saved["layouts"].clear(),
        lambda saved: saved["layouts"][0]["clicks"].pop(),
        lambda saved: saved["layouts"][0]["curve"].update(values=[None] * 10),
    ],
)
def test_damaged_json_is_refused(damage, bias):
    saved = bias.to_json()
    damage(saved)
    with pytest.raises(InputError, match="damaged"):
        Bias.from_json(saved)
