from pathlib import Path

import polars as pl
import pytest

import clickrank

EXPEDIA = (
    "--list-id srch_id --item-id prop_id --click click_bool --purchase booking_bool --randomized random_bool "
    "--revenue gross_bookings_usd"
)


def test_evaluate_gives_the_librarys_result(shell, model):
    expected = clickrank.evaluate(model, "log.csv")
    assert shell.json("evaluate shop.model log.csv")["lift"] == expected.to_json()["lift"]
    printed = shell.ok("evaluate shop.model log.csv --report r.html")
    assert " ".join(printed.split()).endswith(f"{expected.sentence} Wrote r.html")
    assert max(map(len, printed.splitlines())) <= 80
    assert "If the curve is wrong" in Path("r.html").read_text(encoding="utf-8")


def test_evaluate_takes_columns_and_a_curve(shell):
    result = shell.json("evaluate f0 log.csv --baseline f1 --curve cascade --parameters alpha=0.8")
    assert (result["baseline"], result["evidence"]) == ("the order of f1", "supplied")


def test_fit_shows_and_keeps_the_lift_unless_told_not_to(shell):
    assert "than production's order on clicks" in shell.words("fit log.csv -o m --trees 0 --lift")
    assert clickrank.load("m").lift.folds == 5
    assert shell.json("fit log.csv -o m --no-lift")["lift"] is None
    assert shell.json("fit log.csv -o m --trees 0")["lift"] is None


def test_a_log_that_cannot_be_judged_still_gives_a_model(shell, world):
    world.table.drop("list_id", "query").write_csv("rows.csv")
    assert "No predicted lift" in shell.ok("fit rows.csv -o m --ranker logistic")
    assert clickrank.load("m").lift is None


def test_the_lift_does_not_change_the_curve_that_a_correction_asks_for(shell):
    shell.ok("fit log.csv -o m --trees 0 --lift --debias regression-em")
    assert clickrank.load("m").bias.estimator == "regression-em"


def test_compare_saves_the_winner(shell):
    result = shell.json("compare log.csv --search leaves=2,4 --trees 1 -o best.model --report r.html")
    assert {entry["settings"].get("leaves") for entry in result["entries"]} == {2, 4, None}
    assert clickrank.load("best.model").lift.to_json() == result["evaluation"]
    assert f"the winner is {result['winner']}" in Path("r.html").read_text(encoding="utf-8")


def test_compare_saves_nothing_when_a_column_wins(shell, world):
    world.table.with_columns(best=world.truth["attraction"]).write_csv("scored.csv")
    assert "nothing was saved" in shell.words("compare scored.csv --ignore best --scores best --methods logistic -o m")
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate lost.model log.csv", "neither a model's file nor a column"),
        ("evaluate log.csv shop.model", "log.csv"),
        ("evaluate shop.model log.csv --report log.csv", "inputs"),
        ("evaluate f0 log.csv --bias c.json --curve free", "Leave one out"),
        ("evaluate gaps gaps.csv", "gaps.csv"),
        ("compare log.csv --search leaves", "--search"),
    ],
)
def test_mistakes(shell, world, line, message):
    world.table.with_columns(gaps=pl.when(pl.col("position") > 1).then("f0")).write_csv("gaps.csv")
    assert message in shell.mistake(line)


def test_expedia(shell, shared_data):
    log = f"'{shared_data}/expedia/searches.parquet'"
    compared = shell.json(f"compare {log} {EXPEDIA} --methods softmax-gbdt --trees 0 -o hotels.model")
    assert not any(entry["error"] for entry in compared["entries"])
    result = shell.json(f"evaluate hotels.model {log}")
    assert (result["lists"], result["shuffled"]["lists"]) == (2028, 426)
    assert list(result["lift"]) == ["click", "purchase", "revenue"]
    assert result["shuffled"]["first_choice"]["low"] > 0
