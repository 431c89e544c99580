import numpy as np
import polars as pl
import pytest

import clickrank

CROWD = {"visitors": 40, "length": 8, "features": 3, "click_scale": 1.0}


def rows(simulation):
    return simulation.table.hstack(simulation.truth)


def test_the_truth_gives_each_rows_chance_of_a_click():
    table = rows(clickrank.simulate(30_000, habits=0.9, tastes=0.8, **CROWD))
    table = table.with_columns(chance=pl.col("attraction") * pl.col("attention") / pl.col("position"))
    for key in "attention", "attraction":
        bands = table.group_by((5 * pl.col(key).rank("ordinal") / (pl.len() + 1)).floor()).agg(
            pl.col("click", "chance").sum()
        )
        assert ((bands["click"] - bands["chance"]).abs() < 4 * bands["chance"].sqrt()).all()


def test_a_habit_stays_with_its_visitor_and_leaves_the_curve_alone():
    table = rows(clickrank.simulate(2000, habits=0.9, **CROWD))
    assert table.group_by("user_id", "position").agg(pl.col("attention").n_unique())["attention"].max() == 1
    assert table["attention"].min() == pytest.approx(0.1, abs=1e-3)
    assert table["attention"].mean() == pytest.approx(1 - 0.9 * (1 - 3 / 8))  # the mean of cos^4 is 3/8
    many = clickrank.simulate(20_000, habits=0.9, **CROWD | {"visitors": 20_000})
    np.testing.assert_allclose(many.examination["examination"], 1 / np.arange(1, 9), rtol=0.05)


def test_visitors_like_opposite_ends_of_the_first_feature():
    plain, picky = (rows(clickrank.simulate(1000, tastes=tastes, **CROWD)) for tastes in (0, 0.8))
    picky = picky.with_columns(liking=pl.col("attraction") / plain["attraction"])
    leaning = picky.group_by("user_id").agg(pl.corr("liking", "f0", method="spearman"))["liking"]
    assert set(leaning.round(6)) == {-1, 1}
    assert (picky["liking"].min(), picky["liking"].max()) == pytest.approx((0.2, 1), abs=1e-3)


def test_true_lift_counts_where_each_visitor_looks():
    simulation = clickrank.simulate(500, habits=0.9, tastes=0.5, **CROWD)
    table = rows(simulation).with_columns(seen=pl.col("attention") / pl.col("position"))
    best_first = pl.col("attraction").sort(descending=True).over("list_id")
    expected = table.select((best_first * pl.col("seen")).sum() / (pl.col("attraction") * pl.col("seen")).sum()).item()
    assert simulation.true_lift(table["attraction"])["click"] == pytest.approx(expected - 1)


def test_a_cascade_with_habits_clicks_as_its_formula_says():
    simulation = clickrank.simulate(40_000, users="cascade", habits=1, shuffled=1, **CROWD)
    rate = simulation.table.group_by("position").agg(pl.col("click").mean()).sort("position")["click"]
    np.testing.assert_allclose(rate / rate[0], simulation.examination["examination"], rtol=0.08)


@pytest.mark.parametrize("option", ["habits", "tastes"])
def test_both_need_visitors(option):
    with pytest.raises(clickrank.InputError, match="without visitors"):
        clickrank.simulate(10, **{option: 0.5})
