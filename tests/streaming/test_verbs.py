"""Training, evaluating and ranking on a log that is read in parts."""

import json
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import clickrank
from clickrank import InputError
from clickrank.cli import app
from clickrank.metrics import ndcg

SMALL = "20MB"


@pytest.fixture(scope="module")
def large(shop):
    log = clickrank.read_log(shop.table, memory=SMALL)
    assert isinstance(log, clickrank.LargeLog)
    return log


@pytest.fixture(scope="module")
def model(large):
    return clickrank.fit(large, trees=10)


def quality(world, model):
    unseen = world.unseen(500, seed=9)
    return float(ndcg(unseen["grade"], model.predict(unseen), unseen["list_id"], k=10))


def test_a_sample_is_trained_on_and_the_model_says_so(shop, large, model, tmp_path):
    assert re.match(
        r"To stay within 20 MB of memory, .* a random \d+% of the [\d,]+ lists that have a click",
        model.training.notes[0],
    )
    assert model.reading.counts["rows"] == shop.table.height
    assert_frame_equal(model.bias.table(), clickrank.estimate_bias(shop.log, intervals=False).table(), rel_tol=1e-9)
    assert quality(shop, model) > quality(shop, clickrank.fit(shop.log, trees=10)) - 0.03
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(clickrank.load(tmp_path / "model").predict(shop.table), model.predict(shop.table))


def test_the_model_does_not_depend_on_the_files(shop, model, write_files):
    folder = write_files(shop.table.sample(fraction=1, shuffle=True, seed=0), count=7)
    again = clickrank.fit(clickrank.read_log(folder, memory=SMALL), trees=10)
    np.testing.assert_allclose(again.predict(shop.table), model.predict(shop.table), atol=1e-9)
    np.testing.assert_array_equal(again.trained_on, model.trained_on)


def test_a_log_whose_columns_were_too_many_gives_the_model_of_the_whole(shop):
    padded = shop.table.with_columns(**{f"unused{at}": pl.lit(0, pl.Int8) for at in range(60)})
    large = clickrank.read_log(padded, memory="190MB")
    assert isinstance(large, clickrank.LargeLog)
    found, expected = (clickrank.fit(log, trees=5, rates=["item_id"]) for log in (large, shop.log))
    assert not found.training.notes
    np.testing.assert_allclose(found.predict(shop.table), expected.predict(shop.table), atol=1e-6)


def test_rates_come_from_every_list(shop, large):
    found, expected = (clickrank.fit(log, trees=2, rates=[("query", "item_id")]) for log in (large, shop.log))
    assert "random" in found.training.notes[0]
    np.testing.assert_allclose(found.matrix(shop.table)[:, -2:], expected.matrix(shop.table)[:, -2:], rtol=1e-5)
    np.testing.assert_array_equal(found.trained_on, expected.trained_on)


@pytest.mark.parametrize("ranker", ["lambdamart", "gbdt", "logistic"])
def test_other_rankers_take_a_sample(shop, large, ranker):
    options = {"ranker": ranker, "objective": "click", "trees": None if ranker == "logistic" else 5}
    model = clickrank.fit(large, **options)
    assert ("have a click" in model.training.notes[0]) == (ranker == "lambdamart")
    assert quality(shop, model) > quality(shop, clickrank.fit(shop.log, **options)) - 0.05


def test_ftrl_learns_from_every_row_in_order_of_time(shop, write_files):
    table = shop.table.sort("timestamp", descending=True)
    model = clickrank.fit(clickrank.read_log(write_files(table), memory=SMALL), ranker="ftrl", objective="click")
    assert "learned from 60,000 rows" in model.training.notes[0]
    expected = clickrank.fit(shop.log, ranker="ftrl", objective="click")
    assert np.corrcoef(model.predict(table), expected.predict(table))[0, 1] > 0.995
    assert model.click_rate(table, 1, "phone").mean() == pytest.approx(
        expected.click_rate(table, 1, "phone").mean(), rel=0.25
    )


def test_grades_and_logs_without_lists(shop):
    graded = shop.table.select("list_id", "^f.$", label=shop.truth["grade"])
    assert quality(shop, clickrank.fit(clickrank.read_log(graded, memory="20MB"), trees=10)) > 0.85
    alone = clickrank.read_log(shop.table.drop("list_id"), memory=SMALL)
    assert alone.n_rows == shop.table.height
    assert quality(shop, clickrank.fit(alone, ranker="logistic", objective="click")) > 0.7


def test_evaluation_leaves_out_the_lists_that_were_drawn_for_training(shop, large):
    model = clickrank.fit(clickrank.read_log(shop.table, memory="14MB"), trees=10)
    found = clickrank.evaluate(model, large)
    assert 1000 < found.trained_on == len(model.trained_on) < 4000
    recomputed = shop.table.with_columns(pl.col("^f\\d+$") * 1.1)
    assert clickrank.evaluate(model, recomputed, memory="14MB").trained_on == pytest.approx(found.trained_on, rel=0.01)
    assert found.folds == 0
    assert "rests on a random" in found.notes[0]
    assert found.lift["click"].low < shop.true_lift(model.predict(shop.table))["click"] < found.lift["click"].high


def test_a_column_of_scores_is_judged_as_in_memory_if_the_lists_fit(shop):
    table = shop.table.with_columns(
        score=shop.truth["attraction"], **{f"unused{at}": pl.lit(0, pl.Int8) for at in range(60)}
    )
    found, expected = clickrank.evaluate("score", table, memory="190MB"), clickrank.evaluate("score", table)
    assert found.lists == expected.lists
    for measure, lift in expected.lift.items():
        assert vars(found.lift[measure]) == pytest.approx(vars(lift), abs=1e-6)


def test_what_must_hold_everything_says_how_much_it_needs(shop, large, model):
    for verb in lambda: clickrank.compare(large), lambda: clickrank.update(model, large):
        with pytest.raises(InputError, match=r"needs about \d+ MB of memory, and the budget is 20 MB"):
            verb()
    with pytest.raises(InputError, match="name of a column"):
        clickrank.evaluate(np.zeros(shop.table.height), large)
    with pytest.raises(InputError, match="cannot all be one list"):
        clickrank.rank(model, shop.table.drop("list_id", "query"), memory="10MB")


def test_ranks_are_those_in_memory_and_in_the_inputs_order(shop, model, write_files):
    table = shop.table.with_columns(list_id=pl.when(pl.col("item_id") % 50 > 0).then("list_id"), score=pl.lit(1))
    table = table.sample(fraction=1, shuffle=True, seed=2)
    assert_frame_equal(clickrank.rank(model, write_files(table), memory="16MB").collect(), model.rank(table))


def test_the_commands(shop, write_files, tmp_path, monkeypatch):
    write_files(shop.table)

    monkeypatch.chdir(tmp_path)

    def run(*words):
        done = CliRunner().invoke(app, [*words, "--memory", SMALL, "--json"], catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return json.loads(done.stdout)

    fitted = run("fit", "log", "-o", "model", "--trees", "3", "--report", "fit.html")
    assert "20 MB" in fitted["training"]["notes"][0]
    assert "20 MB" in fitted["lift"]["notes"][0]
    assert run("bias", "log")["table"] == fitted["bias"]["table"]
    assert 0 < run("evaluate", "model", "log")["lists"] < 5000
    assert run("features", "log", "-o", "rates.csv")["rows"] == clickrank.features(shop.log).height
    assert (
        run("rank", "model", "log", "-o", "ranked.csv")["rows"] == pl.read_csv(tmp_path / "ranked.csv").height == 60_000
    )
