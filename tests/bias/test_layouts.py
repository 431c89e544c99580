"""Grids, several layouts, long lists, pages and pinned rows."""

import numpy as np
import polars as pl
import pytest

from clickrank.bias import estimate_bias
from clickrank.curves import CURVES
from clickrank.log import read_log

POSITION, LIST = pl.col("position"), pl.col("list_id")
TRUE_PARAMETERS = {
    "cascade": {"alpha": 0.88},
    "slower-decay": {"alpha": 0.8, "beta": 1.06},
    "row-skipping": {"alpha": 0.8, "gamma": 0.5},
    "middle-bias": {"alpha": 0.9, "sigma": 0.8},
}


def formula(name, slots=16):
    return CURVES[name].examination(np.arange(1, slots + 1), 4, **TRUE_PARAMETERS[name])


@pytest.mark.parametrize("name", TRUE_PARAMETERS)
def test_auto_names_the_grid_model_and_finds_its_parameters(name, clicks, error):
    curve = formula(name)
    bias = estimate_bias(read_log(clicks(curve / curve.max(), lists=15_000, shuffled=0.6), grid=4))
    assert bias.curve == name
    assert bias.parameters["all"] == pytest.approx(TRUE_PARAMETERS[name], rel=0.1)
    assert error(bias, curve) < 0.03
    fits = {fit.curve: fit for fit in bias.fits}
    assert set(fits) == {"free", *CURVES}
    assert fits[name].examination == pytest.approx(bias.table()["examination"].to_list())


def test_a_formula_is_the_maximum_of_the_exact_likelihood(clicks):
    table = clicks(0.6 ** np.arange(30), shuffled=1)
    counts = table.group_by("position").agg(pl.col("click").sum()).sort("position")["click"].to_numpy()
    alphas = np.linspace(0.5, 0.7, 2001)[:, None]
    shares = alphas ** np.arange(30) / (alphas ** np.arange(30)).sum(axis=1, keepdims=True)
    best = alphas[np.argmax(np.log(shares) @ counts), 0]
    assert estimate_bias(read_log(table), curve="cascade").parameters["all"]["alpha"] == pytest.approx(best, abs=0.002)


def test_a_formula_can_be_fitted_to_the_click_rate(clicks):
    bias = estimate_bias(read_log(clicks(formula("row-skipping"), shuffled=1), grid=4), "ctr", "row-skipping")
    assert bias.parameters["all"] == pytest.approx(TRUE_PARAMETERS["row-skipping"], rel=0.1)


def test_the_free_curve_keeps_a_grids_teeth(clicks, error):
    curve = formula("row-skipping")
    bias = estimate_bias(read_log(clicks(curve, lists=20_000, shuffled=0.3), grid=4), curve="free")
    assert error(bias, curve) < 0.06
    assert (np.diff(bias.table()["examination"])[3::4] > 0).all()


def layouts(*tables):
    """A log whose layouts a, b, ... are these tables."""
    return read_log(
        pl.concat(
            table.with_columns(pl.col("list_id", "query") + index * 10**6, layout=pl.lit("abcd"[index]))
            for index, table in enumerate(tables)
        )
    )


def test_each_layout_has_its_own_curve(clicks, bumpy, error):
    steep = 1 / np.arange(1, 7)
    log = layouts(clicks(bumpy, queries=100, lists=15_000), clicks(steep, queries=100, lists=15_000, seed=1))
    assert error(estimate_bias(log), np.concatenate([bumpy, steep])) < 0.05


def test_a_thin_layout_borrows_from_the_others(clicks, bumpy):
    busy, borrowing, alone = [clicks(bumpy, 4000, shuffled=1, seed=seed) for seed in (20, 21, 22)], [], []
    for seed in range(1, 9):
        thin = clicks(bumpy, lists=25, shuffled=1, seed=seed)
        borrowing.append(estimate_bias(layouts(*busy, thin)).table()["examination"][-len(bumpy) :] / bumpy)
        alone.append(estimate_bias(read_log(thin)).table()["examination"] / bumpy)
    assert np.abs(np.log(borrowing)).mean() < 0.75 * np.abs(np.log(alone)).mean()


def test_a_layout_without_shuffled_lists_borrows_how_quality_falls(clicks, bumpy):
    steep = 1 / np.arange(1, 11)
    bias = estimate_bias(layouts(clicks(bumpy, lists=15_000, shuffled=0.5), clicks(steep, lists=15_000, seed=1)))
    assert bias.table()["examination"][10:].to_numpy() == pytest.approx(steep, rel=0.3)
    assert any("of b" in note and "borrowed" in note for note in bias.notes)


def test_a_thousand_slots_share_few_knots(clicks, error):
    curve = np.arange(1, 1001) ** -0.5
    bias = estimate_bias(read_log(clicks(curve, lists=1000, shuffled=1)))
    assert error(bias, curve) < 0.12
    assert len(bias.layouts[0].curve.covariance) < 70


def test_pinned_rows_keep_their_slots_and_are_no_evidence(clicks, bumpy):
    table = clicks(bumpy, shuffled=1).with_columns(pinned=(POSITION == 3) | (POSITION == 6) & (LIST % 2 == 0))
    log = read_log(table)
    bias = estimate_bias(log)
    always_clicked = estimate_bias(read_log(table.with_columns(click=pl.col("click") | pl.col("pinned"))))
    assert bias.table().equals(always_clicked.table())
    assert bias.table()["examination"].is_null().to_list() == [position == 3 for position in range(1, 11)]
    assert bias.at(log.slots) == pytest.approx(bumpy, rel=0.25)


@pytest.mark.parametrize("evidence", [{"shuffled": 1}, {"queries": 100}])
def test_later_pages_train_as_loaded_and_report_as_reached(evidence, clicks, error):
    """One list in four loads the second page, which is then read afresh."""
    loaded = np.tile([1, 0.6, 0.45, 0.35], 2)
    table = clicks(loaded, lists=30_000, **evidence).with_columns(page=(POSITION - 1) // 4 + 1)
    log = read_log(table.filter((POSITION <= 4) | (LIST % 4 == 0)))
    bias, reach = estimate_bias(log), np.repeat([1, 0.25], 4)
    assert bias.at(log.slots) == pytest.approx(loaded, rel=0.12)
    assert bias.reach(log.slots) == pytest.approx(reach)
    assert error(bias, loaded * reach) < 0.05
    assert np.median(bias.draws(log.slots, 500), axis=0) == pytest.approx(bias.table()["examination"], rel=0.02)
