import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from clickrank.bias import CURVE_NAMES, ESTIMATORS, compare_estimators, estimate_bias
from clickrank.curves import CURVES
from clickrank.errors import InputError
from clickrank.log import Log, read_log
from clickrank.simulation import simulate

POSITION = pl.col("position")


@pytest.mark.parametrize("estimator", ["auto", "randomized", "repeats", "em", "all-pairs"])
def test_estimators_recover_a_curve_that_is_no_formula(estimator, both_kinds, bumpy, error):
    bias = estimate_bias(both_kinds, estimator)
    assert error(bias, bumpy) < 0.05
    assert bias.curve == "free"
    assert bias.evidence == ("randomized" if estimator in ("auto", "randomized") else "repeats")


def test_click_rate_is_right_on_shuffled_lists_and_too_steep_on_ordered_ones(clicks, bumpy, error):
    assert error(estimate_bias(read_log(clicks(bumpy, shuffled=1)), "ctr"), bumpy) < 0.06
    confounded = estimate_bias(read_log(clicks(bumpy)), "ctr")
    assert confounded.table()["examination"][-1] < bumpy[-1] / 2
    assert confounded.evidence == "none"
    assert "baseline" in confounded.explanation


@pytest.mark.parametrize(("asked", "used"), [("auto", "features"), ("regression-em", "regression-em")])
def test_features_are_the_last_resort_and_their_interval_holds_the_truth(asked, used):
    simulation = simulate(8000, features=4, length=10, hidden=0.2)
    bias = estimate_bias(simulation.log, asked)
    table, truth = bias.table(), simulation.examination["examination"]
    assert (bias.evidence, bias.estimator) == ("features", used)
    assert ((table["low"] <= truth) & (truth <= table["high"])).all()
    spread = np.log(bias.draws(simulation.log.slots, 2000)[:, -1]).std()
    assert 2 * 1.96 * spread == pytest.approx(np.log(table["high"][-1] / table["low"][-1]), rel=0.1)


def test_without_any_evidence_the_curve_is_a_mild_guess(clicks, bumpy):
    log = read_log(clicks(bumpy))
    bias = estimate_bias(log)
    table = bias.table()
    rate = (table["click_rate"] / table["click_rate"][0]).to_numpy()
    assert bias.evidence == "none"
    assert bias.at(log.slots) == pytest.approx(np.sqrt(rate), rel=0.1)
    assert (table["low"].to_numpy() <= bumpy).all()
    assert (table["high"] >= 1).all()


@pytest.mark.parametrize("evidence", [{"shuffled": 0.3}, {"queries": 300}])
def test_intervals_cover_the_truth_about_as_often_as_they_claim(evidence, clicks, bumpy):
    covered = []
    for seed in range(60):
        table = estimate_bias(read_log(clicks(bumpy, lists=4000, seed=seed, **evidence))).table()
        covered.append((table["low"].to_numpy() <= bumpy) & (bumpy <= table["high"].to_numpy()))
    assert 0.89 <= np.mean(np.array(covered)[:, 1:]) <= 0.985


def test_a_small_slice_borrows_the_shape_of_the_ordered_lists(clicks, bumpy, error):
    borrowing, alone = [], []
    for seed in range(12):
        table = clicks(bumpy, lists=15_000, shuffled=0.04, seed=seed)
        borrowing.append(error(estimate_bias(read_log(table)), bumpy))
        alone.append(error(estimate_bias(read_log(table.filter("randomized"))), bumpy))
    assert np.mean(borrowing) < 0.85 * np.mean(alone)


def test_the_advised_shuffled_traffic_gives_about_ten_percent(clicks, bumpy):
    needed = estimate_bias(read_log(clicks(bumpy, shuffled=0.05))).shuffled_lists_needed
    table = estimate_bias(read_log(clicks(bumpy, lists=10 * needed, shuffled=0.1))).table()[1:]
    assert 0.07 < (table["high"] / table["low"]).sqrt().median() - 1 < 0.13


@pytest.mark.parametrize("options", [{"shuffled": 0.3}, {"queries": 100}, {"queries": 100, "shuffled": 0.3}])
def test_row_order_and_intervals_do_not_change_the_curve(options, clicks, bumpy):
    table = clicks(bumpy, lists=3000, **options)
    log = read_log(table)
    bias, bare = estimate_bias(log), estimate_bias(log, intervals=False)
    assert estimate_bias(read_log(table.sample(fraction=1, shuffle=True, seed=1))).to_json() == bias.to_json()
    assert np.array_equal(bare.at(log.slots), bias.at(log.slots))
    assert bare.table()["low"].null_count() == len(bumpy)


def test_a_good_slice_reads_no_features(clicks, bumpy, monkeypatch):
    table = clicks(bumpy, queries=100, shuffled=0.4)
    log = read_log(table.with_columns(price=np.random.default_rng(0).random(table.height)))
    for name in ("columns", "matrix", "fingerprints", "item_fingerprints"):
        monkeypatch.setattr(Log, name, property(lambda _: pytest.fail("the features were read")))
    assert estimate_bias(log).evidence == "randomized"


def test_side_by_side_has_a_column_or_a_reason_for_every_estimator(both_kinds):
    table, refused = compare_estimators(both_kinds)
    assert set(table.columns[4:]) | set(refused) == set(ESTIMATORS)
    assert "no features" in refused["features"]
    assert table["em"].equals(estimate_bias(both_kinds, "em", "free").table()["examination"], check_names=False)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.with_columns(click=False), {}, "no click"),
        (lambda table: table.filter(POSITION == 1).drop("list_id"), {}, "one position only"),
        (lambda table: table.select("list_id", label=POSITION % 3, size=POSITION * 1.5), {}, "grades"),
        (lambda table: table, {"estimator": "randomized"}, "no shuffled list"),
        (lambda table: table, {"estimator": "em"}, "two positions"),
        (lambda table: table, {"estimator": "magic"}, "Unknown estimator"),
        (lambda table: table, {"curve": "wavy"}, "Unknown curve"),
        (lambda table: table, {"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_measured_gets_one_message(change, options, message, clicks, bumpy):
    with pytest.raises(InputError, match=message):
        estimate_bias(read_log(change(clicks(bumpy, lists=200))), **options)


@pytest.mark.parametrize("seed", range(25))
def test_any_small_odd_log_gives_a_usable_curve_or_a_message(seed, clicks):
    rng = np.random.default_rng(seed)
    curve = rng.random(rng.integers(2, 70))
    table = clicks(curve, int(rng.choice([2, 10, 300])), int(rng.integers(1, 9)), rng.random(), rng.random(), seed)
    table = table.with_columns(
        layout=(pl.col("list_id") ** 2 % rng.integers(1, 6)).cast(pl.String),
        pinned=(POSITION % 9).eq(int(rng.integers(12))),
        page=(POSITION - 1) // rng.choice([5, 100]) + 1,
        click=pl.col("click") | (POSITION <= 2) & (pl.col("list_id") == 0),
    ).filter((POSITION <= 2) | pl.Series(rng.random(table.height) < 0.8))
    log = read_log(table, grid=int(rng.integers(1, 6)))
    log = log.take((log.layout == 0) | (rng.random() < 0.7))
    usable = 0
    for estimator in ("auto", "ctr", "randomized", "em", "all-pairs"):
        try:
            bias = estimate_bias(log, estimator, str(rng.choice(CURVE_NAMES)))
        except InputError:
            continue
        usable += 1
        found = bias.table().drop_nulls("examination")
        assert ((found["low"] <= found["examination"]) & (found["examination"] <= found["high"])).all()
        assert np.isfinite(np.log(bias.draws(log.slots, 3))).all()
    assert usable >= 2


def test_names_need_no_numpy_and_cover_the_formulas():
    code = "import sys; from clickrank.bias import ESTIMATORS, CURVE_NAMES; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert set(CURVE_NAMES) == {"auto", "free", *CURVES}
