"""Spark gives what one machine gives."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pyspark import TaskContext
from typer.testing import CliRunner

import clickrank
from clickrank import InputError
from clickrank.cli import app
from clickrank.metrics import ndcg
from clickrank.progress import listening
from clickrank.streaming.sampling import Sample
from clickrank.trees import peers


def quality(world, model):
    unseen = world.unseen(2000, seed=9)
    return float(ndcg(unseen["grade"], model.predict(unseen), unseen["list_id"], k=10))


@pytest.fixture(scope="module")
def model(log):
    return clickrank.fit(log)


def test_the_counts_and_the_curve(shop, log):
    assert log.reading.counts.items() <= shop.log.reading.counts.items()
    assert log.reading.features == shop.log.reading.features
    found, expected = clickrank.estimate_bias(log), clickrank.estimate_bias(shop.log)
    assert found.explanation == expected.explanation
    assert_frame_equal(found.table(), expected.table(), rel_tol=1e-9)


def test_corrected_rates_added_up_on_the_executors(shop, log, monkeypatch):
    monkeypatch.setattr("clickrank.spark.shards.FAN_IN", 2)
    monkeypatch.setattr(log.shards, "count", 3)
    bias = clickrank.estimate_bias(shop.log)
    assert_frame_equal(clickrank.features(log, bias=bias), clickrank.features(shop.log, bias=bias), rel_tol=1e-9)


def test_two_executors_train_one_ordinary_model(shop, model, tmp_path):
    assert "2 executors together" in model.training.notes[0]
    local = clickrank.fit(shop.log)
    assert str(model.objective) == str(local.objective)
    assert quality(shop, model) > quality(shop, local) - 0.005
    np.testing.assert_array_equal(model.trained_on, local.trained_on)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(clickrank.load(tmp_path / "model").predict(shop.table), model.predict(shop.table))


def test_another_ranker_trains_on_a_sample_and_says_so(shop, log):
    bias = clickrank.estimate_bias(shop.log)
    found, expected = (clickrank.fit(each, ranker="logistic", bias=bias) for each in (log, shop.log))
    assert "on a sample that the executors drew" in found.training.notes[0]
    np.testing.assert_allclose(found.predict(shop.table), expected.predict(shop.table), atol=1e-6)


def test_the_lift_of_a_model_that_has_seen_some_of_the_lists(shop, log):
    bias = clickrank.estimate_bias(shop.log)
    earlier = clickrank.fit(shop.table.filter(pl.col("list_id") < 3000), trees=3)
    found, expected = (clickrank.evaluate(earlier, each, bias=bias) for each in (log, shop.log))
    assert (found.lists, found.trained_on) == (expected.lists, expected.trained_on)
    for measure, lift in expected.lift.items():
        assert vars(found.lift[measure]) == pytest.approx(vars(lift), abs=1e-6)


def test_a_frame_is_ranked_where_it_is(shop, frame, model):
    order, kept = ["list_id", "position"], ["list_id", "position", "score", "rank"]
    ranked = clickrank.rank(model, frame)
    assert ranked.columns == [*shop.table.columns, "score", "rank"]
    assert_frame_equal(pl.DataFrame(ranked.select(kept).toArrow()).sort(order), model.rank(shop.table).select(kept))
    with pytest.raises(InputError, match="would collect a Spark frame"):
        model.rank(frame)


def test_the_command_line_with_text_files_and_ids_spelt_two_ways(spark, shop, tmp_path):
    table = shop.table.head(12_000).select("list_id", "position", "click", pl.col("f0").alias("a.b`c"))
    spelt = pl.when(pl.col("position") > 6).then(pl.format(" {}.0", "list_id")).otherwise(pl.col("list_id").cast(str))
    table.with_columns(list_id=spelt).write_csv(tmp_path / "log.csv", separator=";")
    words = ["bias", str(tmp_path / "log.csv"), "--estimator", "ctr", "--json", "--spark", spark.sparkContext.master]
    found = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert (found["log"]["counts"]["lists"], found["log"]["features"]) == (1000, {"a.b`c": "numeric"})
    expected = clickrank.estimate_bias(table, "ctr").table()["examination"]
    np.testing.assert_allclose([slot["examination"] for slot in found["table"]], expected, rtol=1e-9)


def test_a_mistake_that_one_executor_meets_ends_both_with_its_message(log):
    def work(part):
        if peers.gathered(int(part.key[0])).index(int(part.key[0])):
            raise InputError("Only the second sees this.")
        return peers.total(1)

    with pytest.raises(InputError, match=r"^Only the second sees this\.$"):
        Sample(0.1, 0, workers=2).run(log, work)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="finds the executor's process in /proc")
def test_an_executor_that_is_lost_in_training_is_replaced_and_all_lists_are_learned_from(shop, log, tmp_path):
    lost = tmp_path / "lost"

    def lose_this_executor(stage, done, _):
        if stage == "Growing trees" and done == 3 and TaskContext.get().partitionId() == 1 and not lost.exists():
            executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
            assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
            lost.touch()
            os.kill(executor, signal.SIGKILL)
            os._exit(1)

    def work(part):
        with listening(lose_this_executor):
            return clickrank.fit(part, trees=8, debias="none", objective="click"), peers.total(part.n_lists)

    model, lists = Sample(1, 0, workers=2).run(log, work)
    assert lost.exists()
    assert (model.training.trees, lists) == (8, shop.log.n_lists)


def test_losing_every_executor_is_an_error_and_no_hang(spark, log):
    """This leaves the cluster empty, so it comes last."""
    context = spark.sparkContext
    context.setLocalProperty("spark.clickrank.patience", "2")
    scala = context._jsc.sc()
    scala.killExecutors(scala.getExecutorIds())
    while len(scala.statusTracker().getExecutorInfos()) > 1:
        time.sleep(0.1)
    with pytest.raises(InputError, match=r"no executor for 2 seconds"):
        clickrank.estimate_bias(log)
