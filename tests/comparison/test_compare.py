import json

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.comparison.candidates import candidates
from clickrank.curves import CURVES
from clickrank.errors import InputError
from clickrank.log import hold_out


@pytest.fixture(scope="module")
def world():
    return clickrank.simulate(2500, seed=4, length=8, features=4, shuffled=0.3, skill=0.2)


@pytest.fixture(scope="module")
def found(world):
    search = {"learning_rate": [0.1, 7]}
    return clickrank.compare(world.log, ["softmax-gbdt", "logistic"], search=search, scores=["f0"], trees=1)


def test_the_logged_order_and_the_uncorrected_model_always_take_part(found):
    table = found.table().filter(pl.col("error").is_null())
    assert set(table["method"]) == {
        "softmax-gbdt:offset learning_rate=0.1",
        "logistic:offset",
        "softmax-gbdt:none",
        "f0",
        "production's order",
    }
    assert table["lift"].is_sorted(descending=True)
    assert table["method"][0] == found.winner
    assert table.drop_nulls("ranker").select(pl.min_horizontal("training_seconds", "scoring_seconds").min()).item() > 0
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["winner"] == found.winner


def test_one_failure_keeps_the_others(found):
    assert found.entries[-1].name == "softmax-gbdt:offset learning_rate=7"
    assert "learning_rate" in found.entries[-1].error


def test_paired_intervals_are_narrower(found):
    runner_up = found.entries[1]
    assert runner_up.against_winner.high - runner_up.against_winner.low < runner_up.lift.high - runner_up.lift.low


def test_the_saved_winner_learned_from_the_whole_log(found, world, tmp_path):
    found.save(tmp_path / "m")
    model, best = clickrank.load(tmp_path / "m"), found.entries[0]
    assert (model.ranker, model.debias, len(model.trained_on)) == (best.ranker, best.debias, 2500)
    assert model.lift == found.evaluation
    assert (
        model.lift.lift["click"].low
        < world.true_lift(model.predict(world.table))["click"]
        < model.lift.lift["click"].high
    )


def test_the_winner_is_measured_on_lists_that_did_not_choose_it(world, tmp_path):
    """Scores that know the clicks of the choosing lists alone win there, and gain nothing on the others."""
    choosing = ~hold_out(world.log, "auto", 0.25).mask[world.log.list_of_row]
    scores = {"lucky": world.log.click * choosing * 1.0, "good": world.truth["attraction"]}
    found = clickrank.compare(world.log, [], scores=scores)
    assert (found.winner, found.entries[0].lift.verdict, found.model) == ("lucky", "better", None)
    assert found.evaluation.lift["click"].value < 0
    with pytest.raises(InputError, match="not a model"):
        found.save(tmp_path / "m")


def test_the_papers_grid_of_curves():
    tried = candidates(None, {"curve": "slower-decay", "parameters": "grid"}, {}, graded=False)
    assert [own.settings["parameters"] for own in tried[:-1]] == list(CURVES["slower-decay"].grid)
    assert tried[-1].name == "softmax-gbdt:none"


def test_a_searched_curve_is_the_one_that_is_trained_on(world):
    found = clickrank.compare(world.log, search={"curve": "cascade", "alpha": [0.02, 0.75]}, trees=0)
    assert found.winner == "softmax-gbdt:offset curve=cascade alpha=0.75"
    np.testing.assert_allclose(found.model.bias.table()["examination"], 0.75 ** np.arange(8))
    assert found.bias.evidence == "randomized"


def test_a_graded_log(world):
    table = world.table.select("list_id", "f0", "f1", label=world.truth["grade"], perfect=world.truth["attraction"])
    found = clickrank.compare(
        clickrank.read_log(table, features=["f0", "f1"]), "softmax-gbdt", scores="perfect", trees=0
    )
    assert [entry.name for entry in found.entries] == ["perfect", "softmax-gbdt:none", "a random order"]
    assert found.entries[0].ndcg == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": []}, "nothing to compare"),
        ({"methods": ["lambdamrt"]}, "lambdamart"),
        ({"methods": ["logistic:pal"]}, "does not work with"),
        ({"methods": ["logistic"], "leaves": 3}, "has the setting 'leaves'"),
        ({"search": {"leaves": []}}, "no value of leaves"),
        ({"search": {"leaves": range(2, 2000)}}, "limit"),
        ({"search": {"parameters": "grid"}}, "also give the curve"),
        ({"search": {"objective": ["click"]}}, "cannot be searched"),
        ({"ranker": "gbdt"}, "methods="),
        ({"methods": ["softmax-gbdt"], "trees": -1}, "Every method failed"),
    ],
)
def test_mistakes(world, options, message):
    with pytest.raises(InputError, match=message):
        clickrank.compare(world.log, **options)
