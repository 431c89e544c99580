"""Counts add across shards, so curves and rates are those of the whole log."""

from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import clickrank
from clickrank.streaming.cells import Cells

LOGS = {
    "shuffled and repeats": {"queries": 200, "shuffled": 0.05, "grid": {"desktop": 4, "phone": 2}, "pinned": (2,)},
    "shuffled": {"shuffled": 0.5, "length": (5, 15)},
    "repeats": {"queries": 100, "only_clicked": True},
    "pages": {"queries": 100, "shuffled": 0.2, "page_size": 5},
}


def both(table, memory="24MB"):
    large = clickrank.read_log(table.sample(fraction=1, shuffle=True, seed=0), memory=memory)
    assert len(large.shards.shards) > 2
    return large, clickrank.read_log(table)


def assert_same_curve(found, expected):
    assert (found.evidence, found.curve, found.explanation) == (expected.evidence, expected.curve, expected.explanation)
    assert found.notes == expected.notes
    assert_frame_equal(found.table(), expected.table(), rel_tol=1e-9)
    assert [fit.held_out for fit in found.fits] == pytest.approx([fit.held_out for fit in expected.fits], abs=1e-6)


@pytest.mark.parametrize("kind", LOGS)
def test_the_curve_is_the_whole_logs(kind):
    table = clickrank.simulate(6000, seed=1, features=3, **{"length": 12} | LOGS[kind]).table
    large, whole = both(table, "16MB" if kind == "pages" else "20MB")
    assert_same_curve(clickrank.estimate_bias(large), clickrank.estimate_bias(whole))


@pytest.mark.parametrize("estimator", ["em", "all-pairs", "ctr", "randomized"])
def test_each_estimator_with_text_ids_of_which_some_are_missing(estimator):
    table = clickrank.simulate(6000, seed=2, features=1, length=12, queries=60, shuffled=0.1).table.drop("f0")
    table = table.with_columns(
        list_id=pl.format("s{}", "list_id"),
        query=pl.when(pl.col("list_id") % 11 > 0).then(pl.format("q {}", "query")),
        item_id=pl.when(pl.col("item_id") % 13 > 0).then(pl.format("sku-{}", "item_id")),
    )
    large, whole = both(table, "16MB")
    assert_same_curve(clickrank.estimate_bias(large, estimator), clickrank.estimate_bias(whole, estimator))


def test_too_many_cells_are_thinned_and_the_curve_says_so():
    world = clickrank.simulate(30_000, seed=4, features=1, length=10, queries=1500)
    bias = clickrank.estimate_bias(clickrank.read_log(world.table.drop("f0"), memory="12MB"))
    assert bias.evidence == "repeats"
    assert any("random share" in note for note in bias.notes)
    assert world.examination["examination"].is_between(bias.table()["low"], bias.table()["high"]).mean() >= 0.8


def test_features_alone_give_nearly_the_whole_logs_curve():
    large, whole = both(clickrank.simulate(20_000, seed=5, features=4, length=10).table, "100MB")
    found, expected = clickrank.estimate_bias(large), clickrank.estimate_bias(whole)
    assert found.evidence == "features"
    assert expected.table()["examination"].is_between(found.table()["low"], found.table()["high"]).all()


@pytest.mark.parametrize("most", [10**6, 300])
def test_cells_do_not_depend_on_how_rows_are_dealt(most):
    generator = np.random.default_rng(0)
    hashes = generator.integers(0, 2**64, 400, np.uint64)
    group, knot, click = generator.integers(0, 400, 9000), generator.integers(0, 5, 9000), generator.random(9000) < 0.2
    parts = [
        Cells.of(hashes[group[rows]], knot[rows], click[rows], 5, most)
        for rows in np.split(np.arange(9000), [0, 40, 5000])
    ]
    tally = reduce(add, parts).tally(0, 5, 10**6)

    shown, clicks = np.zeros((2, 400, 5), int)
    np.add.at(shown, (group, knot), 1)
    np.add.at(clicks, (group, knot), click)
    kept = [at for at in np.argsort(hashes) if clicks[at].any() and hashes[at] / 2**64 < tally.share]
    assert tally.share == (1 if most > 2000 else 1 / 8)
    np.testing.assert_array_equal(tally.impressions, shown[kept])
    np.testing.assert_array_equal(tally.clicks, clicks[kept])


@pytest.mark.parametrize("by", ["item_id", ("query", "c0")])
def test_corrected_rates_are_the_whole_logs(shop, by):
    large, whole = both(shop.table, "20MB")
    assert_frame_equal(clickrank.features(large, by), clickrank.features(whole, by), rel_tol=1e-9)


def test_more_keys_than_fit_are_refused(shop):
    with pytest.raises(clickrank.InputError, match=r"values of list_id, item_id needs about \d+ MB"):
        clickrank.features(clickrank.read_log(shop.table, memory="16MB"), ("list_id", "item_id"))
