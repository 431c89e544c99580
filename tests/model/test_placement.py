from datetime import timedelta
from itertools import permutations

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError
from clickrank.metrics import position_auc
from clickrank.model.placement import assign, placement_scores, refresh_histories

pytest.importorskip("torch")

SLOTS, TRAINED = 6, 5000
SMALL = {"ranker": "dpin", "hidden": [16], "width": 16, "blocks": 1, "batch": 256, "threads": 1}


@pytest.fixture(scope="module")
def world():
    """With no shuffle and no repeats, so the curve is hedged."""
    people = {"visitors": 60, "days": 10, "habits": 1, "eta": 0.5, "click_scale": 1}
    return clickrank.simulate(TRAINED + 1000, 4, length=SLOTS, features=3, categorical=1, hidden=0.2, **people)


@pytest.fixture(scope="module")
def past(world):
    return world.table.head(TRAINED * SLOTS)


@pytest.fixture(scope="module")
def future(world):
    return world.table.slice(TRAINED * SLOTS)


@pytest.fixture(scope="module")
def model(past):
    return clickrank.fit(past, epochs=5, **SMALL)


@pytest.fixture(scope="module")
def items(world, model):
    return world.unseen(1).select(model.features)


def logged_rates(model, table):
    return np.concatenate([model.click_matrix(rows).diagonal() for rows in table.partition_by("list_id")])


def test_the_best_assignment_can_beat_the_greedy_one():
    values = np.array([[0.10, 0.09], [0.08, 0.02]])
    assert values[assign(values, "greedy"), [0, 1]].sum() == pytest.approx(0.12)
    assert values[assign(values, "optimal"), [0, 1]].sum() == pytest.approx(0.17)


def test_learns_where_each_user_looks(model, future):
    def pauc(scores):
        return float(position_auc(future["click"], scores, future["position"]))

    assert pauc(logged_rates(model, future)) > pauc(model.predict(future)) + 0.08


def test_rates_are_true_at_each_position_though_the_curve_is_hedged(model, past):
    """Served rates, with each list's history as it stood then, against the clicks."""
    assert model.bias.evidence == "features"
    whole = clickrank.fit(past.head(1500 * SLOTS), epochs=2, **SMALL, history=1000)
    table = past.head(1500 * SLOTS)
    sums = table.with_columns(rate=logged_rates(whole, table)).group_by("position").agg(pl.col("rate", "click").sum())
    np.testing.assert_allclose(sums["rate"], sums["click"], rtol=0.02)


def test_no_later_click_reaches_a_request(model, future, items):
    request = {"user_id": 7, "timestamp": future.filter(user_id=7, click=1)["timestamp"][0]}
    refreshed = refresh_histories(model, model.prepare(future))
    earlier = refresh_histories(model, model.prepare(future.filter(pl.col("timestamp") < request["timestamp"])))
    assert len(refreshed.scorer.histories) == len(model.scorer.histories) + future["click"].sum()
    np.testing.assert_array_equal(refreshed.click_matrix(items, **request), earlier.click_matrix(items, **request))
    request["timestamp"] += timedelta(seconds=1)
    assert not np.allclose(refreshed.click_matrix(items, **request), earlier.click_matrix(items, **request))


def test_a_history_in_the_request_does_what_the_stored_one_does(model, past, items):
    clicks = past.filter(user_id=3, click=1)
    stored = model.click_matrix(items, user_id=3)
    np.testing.assert_allclose(model.click_matrix(items, history=clicks), stored, rtol=1e-5)
    as_json = clicks.with_columns(pl.col("timestamp").dt.to_string("iso:strict")).to_dicts()
    np.testing.assert_allclose(model.click_matrix(items, history=as_json), stored, rtol=1e-5)
    np.testing.assert_array_equal(model.click_matrix(items, user_id="new"), model.click_matrix(items, history=[]))
    assert not np.allclose(model.click_matrix(items, user_id="new"), stored)


def test_a_rate_depends_on_no_other_candidate_or_position(model, items):
    whole = model.click_matrix(items, user_id=3)
    np.testing.assert_allclose(model.click_matrix(items[[4, 1]], user_id=3, positions=[5, 2]), whole[[4, 1]][:, [4, 1]])


def test_places_by_click_rate_times_bid(model, items):
    bid = np.array([1, 5, 2, 0.5, 3, 1.5])
    values, rows = model.click_matrix(items, user_id=3) * bid[:, None], np.arange(SLOTS)
    best = max(permutations(rows), key=lambda places: values[rows, places].sum())
    assert (model.place(items, user_id=3, bid=bid, assignment="optimal") - 1).tolist() == list(best)
    greedy = model.place(items.with_columns(bid=bid), user_id=3) - 1
    for slot in rows:
        assert values[greedy == slot, slot] == values[greedy >= slot, slot].max()


def test_items_beyond_the_positions_come_after_them(model, items):
    assert sorted(model.place(items, positions=[4, 2])) == [2, 4, 5, 6, 7, 8]
    assert model.place(items.clear()).tolist() == []


def test_a_log_is_placed_as_its_requests_would_be(model, future):
    log = model.prepare(future.head(20 * SLOTS))
    refreshed = refresh_histories(model, log)
    places = [refreshed.place(rows) for rows in future.head(20 * SLOTS).partition_by("list_id")]
    np.testing.assert_array_equal(1 - placement_scores(model, log), np.concatenate(places))


def test_evaluate_judges_the_placement(model, future):
    placed, scored = (clickrank.evaluate(model, future, placement=flag).lift["click"] for flag in (True, False))
    assert placed.low < placed.value < placed.high
    assert placed.value != scored.value


def test_histories_are_saved_beside_the_model_and_follow_updates(model, future, items, tmp_path):
    updated = clickrank.update(model, future).model
    assert len(updated.scorer.histories) > len(model.scorer.histories)
    updated.save(path := tmp_path / "ads.model")
    np.testing.assert_array_equal(
        clickrank.load(path).click_matrix(items, user_id=3), updated.click_matrix(items, user_id=3)
    )
    (tmp_path / "ads.model.histories").unlink()
    np.testing.assert_array_equal(clickrank.load(path).click_matrix(items, user_id=3), model.click_matrix(items))


def test_another_ranker_has_no_histories_and_no_placement(past, future, items):
    other = clickrank.fit(past.head(600), ranker="mlp", epochs=1, threads=1)
    assert refresh_histories(other, other.prepare(future)) is other
    with pytest.raises(InputError, match="Only the ranker 'dpin'"):
        other.place(items)


@pytest.mark.parametrize("role", ["user_id", "item_id", "timestamp"])
def test_a_log_that_cannot_give_histories_is_refused(past, role):
    with pytest.raises(InputError, match=f"has no {role}"):
        clickrank.fit(past.head(600).drop(role), **SMALL)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"positions": [0]}, "whole numbers from 1"),
        ({"positions": [[1], [1, 2]]}, "whole numbers from 1"),
        ({"positions": [2, 2]}, "twice"),
        ({"bid": [1, 2]}, "each of the 6 candidates"),
        ({"bid": "cost"}, "cost"),
        ({"bid": [1, 1, 1, 1, 1, -1]}, "row 6"),
        ({"history": "clicks.csv"}, "must be a table"),
        ({"history": [{"f0": 1}]}, "needs its position"),
        ({"history": [{"position": 1, "f0": "high"}]}, "'f0', row 1 of the history"),
        ({"timestamp": "soon"}, "timestamp"),
        ({"layout": "phone"}, "Unknown layout"),
        ({"assignment": "best"}, "greedy, optimal"),
    ],
)
def test_a_wrong_request_is_explained(model, items, asked, message):
    with pytest.raises(InputError, match=message):
        model.place(items, **asked)
