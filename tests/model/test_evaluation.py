from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.errors import InputError
from clickrank.model import ledger
from clickrank.model.crossfit import CrossFit
from clickrank.model.placement import placement_scores
from clickrank.model.seen import list_marks


@pytest.fixture(scope="module")
def world():
    return clickrank.simulate(3000, seed=2, length=8, features=4, shuffled=0.3, skill=0.2)


@pytest.fixture(scope="module")
def early(world):
    return clickrank.fit(world.table.filter(pl.col("list_id") < 1000), trees=2)


def test_lists_that_the_model_learned_from_are_left_out(world, early, tmp_path):
    early.save(tmp_path / "m")
    world.table.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    curve = clickrank.estimate_bias(world.log)
    found = clickrank.evaluate(clickrank.load(tmp_path / "m"), tmp_path / "log.csv", bias=curve)
    rest = clickrank.evaluate(early, world.table.filter(pl.col("list_id") >= 1000), bias=curve)
    assert (found.trained_on, found.lists, rest.trained_on) == (1000, rest.lists, 0)
    assert found.lift["click"].value == pytest.approx(rest.lift["click"].value)
    assert "Left out 1,000 lists" in found.notes[0]


def test_lists_too_many_to_remember_are_told_by_their_day(monkeypatch):
    monkeypatch.setattr(ledger, "MOST_MARKS", 300)
    table = clickrank.simulate(3000, length=6, features=3, shuffled=0.3, days=60).table
    first, second, third = (table.filter(pl.col("list_id") // 1000 == part) for part in range(3))
    model = clickrank.update(clickrank.fit(first, ranker="logistic"), second).model
    model = replace(model, ledger=replace(model.ledger, traces=model.ledger.traces[:0]))
    assert len(model.trained_on) < 1200
    assert clickrank.evaluate(model, table).trained_on == 3000 - third["list_id"].n_unique()


def test_another_log_with_the_same_ids_is_new(early):
    other = clickrank.simulate(1000, seed=9, length=8, features=4, shuffled=0.3)
    assert clickrank.evaluate(early, other.log).trained_on < 20


def test_marks_follow_the_lists(world):
    some = np.arange(world.log.n_lists) % 3 == 0
    marks = list_marks(world.log, world.log.encoder)
    assert (marks.dtype, len(set(marks))) == (np.uint32, 3000)
    np.testing.assert_array_equal(list_marks(world.log.take(some), world.log.encoder), marks[some])


def test_a_models_own_log_is_cross_fitted(world, tmp_path):
    model = clickrank.fit(world.log, trees=2, lift=True)
    found = clickrank.evaluate(model, world.log)
    assert (found.folds, found.verdict, found.lift) == (5, "better", model.lift.lift)
    assert found.lift["click"].low < world.true_lift(model.predict(world.table))["click"] < found.lift["click"].high
    assert 0 < model.lift.uncorrected["click"].value != found.lift["click"].value
    model.save(tmp_path / "m")
    assert clickrank.load(tmp_path / "m").lift == model.lift


def test_fit_predicts_no_lift_unasked(early):
    assert early.lift is None


def test_memorised_clicks_earn_no_lift(world):
    noise = np.random.default_rng(0).random((world.table.height, 4))
    table = world.table.with_columns(**{f"f{number}": column for number, column in enumerate(noise.T)})
    model = clickrank.fit(table, trees=15, leaves=200, learning_rate=1)
    assert clickrank.evaluate(model.predict(table), table).verdict == "better"
    assert clickrank.evaluate(model, table).lift["click"].value < 0


def test_no_fold_is_scored_by_a_model_that_saw_it(world):
    plan = CrossFit(world.log, "list", 0)
    scored = plan.score(lambda log: log.key, lambda seen, log: np.isin(log.key, seen)[log.list_of_row] + 1.0)
    np.testing.assert_array_equal(scored.scores, np.ones(world.log.n_rows))


def test_placement_is_judged_as_the_order_that_it_gives(world, early):
    pytest.importorskip("torch")
    table = world.table.with_columns(user_id=pl.col("list_id") % 100, timestamp=pl.col("list_id") * 60 + 1_700_000_000)
    model = clickrank.fit(table.filter(pl.col("list_id") < 500), ranker="dpin", epochs=1)
    later = model.prepare(table.filter(pl.col("list_id") >= 2000))
    found = clickrank.evaluate(model, later, placement=True)
    assert found.lift == clickrank.evaluate(placement_scores(model, later), later).lift
    with pytest.raises(InputError, match="Only the ranker 'dpin'"):
        clickrank.evaluate(early, world.log, placement=True)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.zeros(5), {}, r"each of the 24,000 rows.*shape is \(5,\)"),
        (np.zeros((24_000, 2)), {}, "one number for each"),
        (np.where(np.arange(24_000) == 6, np.nan, 0), {}, "NaN"),
        ("gaps", {}, "'gaps' has no number.*3,000 rows"),
        ("words", {}, "words"),
        ("click", {}, "the feedback itself"),
        ("absent", {}, "absent"),
        ("f0", {"baseline": [1, 2]}, "baseline must hold"),
        ("f0", {"bias": "curve.json"}, "what estimate_bias returns"),
        ("f0", {"objective": "purchase"}, "needs a purchase column"),
        ("f0", {"placement": True}, "needs a DPIN model"),
        (Path("shop.model"), {}, "clickrank.load"),
    ],
)
def test_mistakes(world, scores, options, message):
    table = world.table.with_columns(gaps=pl.when(pl.col("position") > 1).then("f0"), words=pl.lit("high"))
    with pytest.raises(InputError, match=message):
        clickrank.evaluate(scores, table, **options)


def test_a_log_without_lists_cannot_be_judged(world):
    with pytest.raises(InputError, match="no list_id"):
        clickrank.evaluate("f0", world.table.drop("list_id", "query"))


def test_scores_that_give_away_the_feedback_are_refused(world):
    with pytest.raises(InputError, match="'dwell' gives away the feedback"):
        clickrank.evaluate("dwell", world.table.with_columns(dwell=pl.col("click") * pl.col("f1").abs()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table, _: clickrank.fit(table, objective=["click"]), "a measure's name"),
        (lambda table, _: clickrank.fit(table, rates=["click"]), "the feedback itself"),
        (lambda table, _: clickrank.fit(table, list_id="list_id"), "an option of read_log"),
        (lambda table, _: clickrank.update("shop.model", table), "clickrank.load"),
        (lambda table, model: clickrank.update(model, table, as_of="today"), "takes a datetime"),
        (lambda table, model: model.predict(table.to_pandas().iloc[0]), "not Series"),
    ],
)
def test_an_argument_of_the_wrong_kind_gets_a_message(world, early, call, message):
    with pytest.raises(InputError, match=message):
        call(world.table, early)
