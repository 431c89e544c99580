import gzip
import json

import numpy as np
import polars as pl
import pytest

from clickrank.bias import compare_estimators, estimate_bias
from clickrank.log import read_log

ROLES = {"list_id": "srch_id", "item_id": "prop_id", "click": "click_bool", "randomized": "random_bool"}


@pytest.fixture(scope="module")
def expedia(shared_data):
    return pl.read_parquet(shared_data / "expedia" / "searches.parquet").drop("booking_bool", "gross_bookings_usd")


def test_expedia_is_measured_on_its_shuffled_searches(expedia):
    bias = estimate_bias(read_log(expedia, **ROLES))
    deep = bias.table().filter(pl.col("position") > 20)
    assert (bias.evidence, bias.curve) == ("randomized", "free")
    assert 0.13 < np.average(deep["examination"], weights=deep["impressions"]) < 0.21
    assert any("Every list has a click" in note for note in bias.notes)


@pytest.mark.parametrize(("features", "reason"), [(True, "features changed"), (False, "disagree")])
def test_expedias_hotels_that_move_do_not_outvote_them(features, reason, expedia):
    table = expedia if features else expedia.select(*ROLES.values(), "position", "srch_destination_id")
    log = read_log(table, query="srch_destination_id", **ROLES)
    bias = estimate_bias(log)
    assert any(reason in note for note in bias.notes)
    assert bias.table().equals(estimate_bias(log, "randomized").table())


def test_expedias_ordered_searches_cannot_pass_for_shuffled(expedia):
    ordered = expedia.filter(~pl.col("random_bool").cast(bool)).drop("random_bool")
    bias = estimate_bias(read_log(ordered, **ROLES | {"randomized": True}))
    assert bias.evidence == "features"
    assert "not shuffled" in bias.notes[0]


def test_yandex_estimators_agree_on_its_repeats(shared_data):
    log = read_log(shared_data / "yandex" / "pages.parquet")
    bias, (table, _) = estimate_bias(log), compare_estimators(log)
    assert (bias.evidence, bias.curve) == ("repeats", "free")
    assert (np.diff(table["auto"]) < 0.02).all()
    assert table["ctr"][-1] < table["auto"][-1] < 0.35
    for estimator in ("em", "all-pairs"):
        assert table[estimator].to_numpy() == pytest.approx(table["auto"].to_numpy(), rel=0.2)


def test_open_bandit_has_too_few_clicks_to_say(shared_data):
    bias = estimate_bias(read_log(shared_data / "open-bandit" / "random-men.csv.gz", randomized=True))
    later = bias.table()[1:]
    assert bias.evidence == "randomized"
    assert (later["high"] / later["low"] > 2).all()
    assert ((later["low"] < 1) & (later["high"] > 1)).all()
    assert bias.shuffled_lists_needed > 100_000
    assert any("only 46 clicks" in note for note in bias.notes)


def test_ranklens_falls_mildly_and_rises_in_the_last_slot(shared_data):
    with gzip.open(shared_data / "ranklens" / "events.jsonl.gz") as lines:
        events = list(map(json.loads, lines))
    clicked = {(event["ranking"], event["item"]) for event in events if event["event"] == "interaction"}
    rows = [
        (event["id"], position, (event["id"], item["id"]) in clicked)
        for event in events
        if event["event"] == "ranking"
        for position, item in enumerate(event["items"], 1)
    ]
    table = pl.DataFrame(rows, schema=["list_id", "position", "click"], orient="row")
    bias = estimate_bias(read_log(table, randomized=True))
    found = bias.table()
    assert bias.curve == "free"
    assert found["examination"].to_numpy() == pytest.approx(found["click_rate"] / found["click_rate"][0], rel=0.06)
    assert found["examination"][-1] > found["examination"][-2]
