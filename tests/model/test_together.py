"""Work that is split for speed gives what it would have given whole."""

import time

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import clickrank
from clickrank.log import encoder
from clickrank.model.together import side_by_side
from clickrank.progress import advance
from clickrank.trees import linear


@pytest.fixture(scope="module")
def world():
    return clickrank.simulate(600, seed=3, length=10, features=4, categorical=1, shuffled=0.3, relevance="steps")


@pytest.fixture(scope="module")
def model(world):
    return clickrank.fit(world.log, trees=5)


def test_folds_that_train_together_give_the_lift_of_those_that_train_in_turn(world, model):
    with threadpool_limits(1):
        in_turn = clickrank.evaluate(model, world.log)
    with threadpool_limits(2):
        before = threadpool_info()
        together = clickrank.evaluate(model, world.log)
        assert threadpool_info() == before
    assert together.folds == 5
    assert together.lift["click"].value == pytest.approx(in_turn.lift["click"].value, abs=1e-6)


@pytest.mark.usefixtures("model")  # which loads OpenMP
def test_a_failure_stops_the_other_jobs():
    finished = []

    def work(job):
        if job == 0:
            raise ValueError("the first")
        for _ in range(2000):
            advance("Working")
            time.sleep(0.01)
        finished.append(job)

    with threadpool_limits(2), pytest.raises(ValueError, match="the first"):
        list(side_by_side(work, range(4), most=2))
    assert finished == []


def test_the_start_is_the_same_on_any_number_of_threads(world, monkeypatch):
    monkeypatch.setattr(linear, "ROWS_A_BLOCK", 100)
    one, three = (clickrank.fit(world.log, trees=0, threads=threads).predict(world.table) for threads in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_large_table_is_scored_in_parts(world, model, monkeypatch):
    whole = model.predict(world.table)
    monkeypatch.setattr(encoder, "VALUES_AT_ONCE", 3500)
    assert len(list(model.encoder.matrices(world.table))) == 9
    np.testing.assert_array_equal(model.predict(world.table), whole)
    spoilt = world.table.with_columns(f0=pl.when(pl.int_range(pl.len()) == 4999).then(pl.lit("cheap")).otherwise("f0"))
    with pytest.raises(clickrank.InputError, match="row 5000 "):
        model.predict(spoilt)


@pytest.mark.parametrize("seed", range(3))
def test_ranks_are_those_of_a_plain_sort(world, model, seed):
    rng = np.random.default_rng(seed)
    rows = world.table[rng.integers(40, size=500)].with_columns(
        list_id=rng.integers(9, size=500), item_id=pl.Series([f"i{number}" for number in rng.integers(30, size=500)])
    )
    ranked = model.rank(rows).sort("list_id", -pl.col("score"), "item_id", maintain_order=True)
    assert ranked.select((pl.col("rank") == pl.int_range(1, pl.len() + 1).over("list_id")).all()).item()
