"""What requests mean, held to what the library gives for the same rows."""

import json
import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank.errors import InputError

pytest.importorskip("fastapi")

from clickrank.serve.messages import RankRequest, RequestError, parse
from clickrank.serve.options import Options
from clickrank.serve.ranker import Ranker


def server(model, **options):
    ranker = Ranker(model, "v1", Options(**options))

    def ask(candidates, **request):
        body = json.dumps({"candidates": candidates, **request}).encode()
        return ranker.rank(parse(body, RankRequest)).response

    return ask


@pytest.fixture(scope="module")
def ask(model):
    return server(model)


@pytest.fixture(scope="module")
def dpin(log):
    pytest.importorskip("torch")
    return clickrank.fit(log, ranker="dpin", epochs=3, hidden=(16,))


def column(response, name):
    """In the order of the request."""
    return [entry[name] for entry in sorted(response["ranking"], key=lambda entry: entry["index"])]


def assert_as_library(response, model, frame):
    expected = model.rank(frame)
    assert column(response, "score") == expected["score"].to_list()
    assert column(response, "rank") == expected["rank"].to_list()
    assert [entry["rank"] for entry in response["ranking"]] == sorted(expected["rank"])


def fault(ask, candidates, **request):
    with pytest.raises(RequestError) as caught:
        ask(candidates, **request)
    return caught.value


@pytest.mark.parametrize(
    "options",
    [{"trees": 5}, {"ranker": "ffm", "epochs": 1}, {"trees": 5, "rates": [("sku",), ("query", "c0")]}],
    ids=str,
)
def test_scores_and_ranks_are_the_librarys(table, log, options):
    model = clickrank.fit(log, **options)
    frame = table.select(list(dict.fromkeys(["sku", *model.features])))[:40].with_columns(list_id=1)
    response = server(model)(frame.to_dicts())
    assert_as_library(response, model, frame)
    assert column(response, "item_id") == frame["sku"].to_list()


def test_other_spellings_mean_the_same(ask, model, frame):
    def respelt(row):
        row = {name: value for name, value in row.items() if value is not None}
        row |= {"F1": f" {row.pop('f1')} ", "item_id": float(row.pop("sku")), "c0": f"{row['c0']} ", "title": {"a": 1}}
        return row | {"tags": "|".join(row["tags"])}

    assert frame.null_count().sum_horizontal().item()
    assert_as_library(ask(list(map(respelt, frame.to_dicts()))), model, frame)


def test_the_context_fills_what_a_candidate_lacks(ask, model, frame):
    rows = frame.drop("f1", "c0").to_dicts()
    rows[0]["f1"] = -2
    filled = frame.with_columns(f1=pl.Series([-2.0] + [1.5] * 11), c0=pl.lit(frame["c0"][0]))
    assert_as_library(ask(rows, context={"f1": 1.5, "C0": frame["c0"][0]}), model, filled)


@pytest.mark.parametrize("ids", [[10, 9, 100, -1], ["b", "10", "9", "007"]])
def test_equal_scores_go_by_id(ask, model, frame, ids):
    same = frame[[0] * 4].with_columns(sku=pl.Series(ids))
    assert_as_library(ask(same.to_dicts()), model, same)
    assert [entry["item_id"] for entry in ask(same.to_dicts()[::-1])["ranking"]] == sorted(ids)


@pytest.mark.parametrize("positions", [None, [None, 1, None, None, 30, *[None] * 7]])
def test_pinned_rows_keep_their_slots(ask, model, frame, positions):
    frame = frame.with_columns(pinned=pl.int_range(12).is_in([1, 4]))
    frame = frame.with_columns(position=pl.Series(positions)) if positions else frame
    response = ask(frame.to_dicts())
    assert_as_library(response, model, frame)
    assert np.take(column(response, "rank"), [1, 4]).tolist() == ([1, 30] if positions else [2, 5])


def test_a_limit_counts_slots_and_an_ad_needs_no_features(ask, frame):
    rows = [*frame.to_dicts(), *({"id": f"ad{slot}", "pinned": True, "position": slot} for slot in (2, 9))]
    best = [entry["item_id"] for entry in ask(frame.to_dicts())["ranking"]]
    assert [entry["item_id"] for entry in ask(rows, limit=4)["ranking"]] == [best[0], "ad2", best[1], best[2]]
    assert ask([])["ranking"] == []


def test_a_share_of_lists_is_shuffled_evenly_among_the_shown(model, frame):
    ask, rows = server(model, shuffle=0.4), frame.to_dicts()
    rows[1]["pinned"] = True
    responses = [ask(rows, list_id=number, limit=4) for number in range(600)]
    orders = {True: Counter(), False: Counter()}
    for response in responses:
        orders[response["randomized"]][tuple(entry["index"] for entry in response["ranking"])] += 1
    (plain,) = orders[False]
    assert 200 < orders[True].total() < 280
    assert len(orders[True]) == 3 * 2 * 1
    assert min(orders[True].values()) > 20
    assert all(order[1] == 1 and set(order) == set(plain) for order in orders[True])
    assert [ask(rows, list_id=number, limit=4) for number in range(20)] == responses[:20]


@pytest.mark.parametrize("assignment", ["greedy", "optimal"])
def test_dpin_places_items_around_pinned_rows(dpin, table, frame, assignment):
    frame = frame.with_columns(bid=pl.Series(np.random.default_rng(0).uniform(0.5, 2, 12)))
    rows, slots = [{"sku": "ad", "pinned": True, "position": 3}, *frame.to_dicts()], [1, 2, *range(4, 14)]
    for request in {}, {"user_id": table["user_id"][0]}, {"history": [{"position": 7, "f0": 2, "tags": ["new"]}] * 9}:
        request |= {"assignment": assignment, "timestamp": "2030-01-01T00:00:00Z"}
        expected = dpin.place(frame, positions=slots, **request)
        assert column(server(dpin)(rows, **request), "rank") == [3, *expected]
        assert (np.argsort(expected) != np.argsort(-dpin.predict(frame))).any()


@pytest.mark.parametrize(
    ("own", "request_", "field"),
    [
        ({"bid": -1}, {}, "candidates[0].bid"),
        ({}, {"history": [{"f0": 1}]}, "history"),
        ({}, {"history": [{"position": {"a": 1}}]}, "history"),
        ({}, {"layout": "watch"}, "layout"),
        ({}, {"timestamp": "soon"}, "timestamp"),
    ],
)
def test_a_bad_request_for_dpin_names_its_field(dpin, frame, own, request_, field):
    assert fault(server(dpin), [frame.row(0, named=True) | own], **request_).field == field


@pytest.mark.parametrize(
    ("own", "request_", "field"),
    [
        ({"f1": "cheap"}, {}, "candidates[3].f1"),
        ({"f1": [1]}, {}, "candidates[3].f1"),
        ({"c0": {"a": 1}}, {}, "candidates[3].c0"),
        ({"tags": [["a"]]}, {}, "candidates[3].tags"),
        ({"sku": 10**25 + 1}, {}, "candidates[3].sku"),
        ({"pinned": "maybe"}, {}, "candidates[3].pinned"),
        ({"pinned": True, "position": 0}, {}, "candidates[3].position"),
        ({f"x{number}": 1 for number in range(1001)}, {}, "candidates"),
        ({}, {"limit": 0}, "limit"),
        ({}, {"user_id": [1]}, "user_id"),
        ({}, {"history": [3]}, "history[0]"),
        ({}, {"contxt": {}}, "contxt"),
    ],
)
def test_a_bad_request_names_its_field(ask, frame, own, request_, field):
    rows = frame.to_dicts()
    rows[3] |= own
    error = fault(ask, rows, **request_)
    assert (error.field, error.status) == (field, 422)
    assert str(error).startswith(field)


def test_further_faults(ask, frame):
    error = fault(ask, frame.rename({"tags": "tag"}).drop("c1").to_dicts())
    assert (error.field, "tags" in str(error)) == ("candidates[].c1", True)
    assert "'tag' meant" in str(fault(ask, frame.rename({"tags": "tag"}).to_dicts()))
    assert fault(ask, frame.drop("f1").to_dicts(), context={"f1": "x"}).field == "context.f1"
    assert fault(ask, frame.to_dicts(), context={"c0": "x" * 70_000}).status == 413
    assert fault(ask, [None]).field == "candidates[0]"
    ad = {"pinned": True, "position": 2}
    assert str(fault(ask, [ad, ad])) == "candidates[1].position is 2, the slot of candidates[0]."


def test_any_json_gets_a_ranking_or_a_fault(model, dpin, frame):
    odd = [
        None,
        True,
        -1,
        0,
        2.5,
        1e308,
        2**63,
        2**70,
        "",
        " ",
        "NaN",
        "inf",
        "\0",
        "[",
        '["\\ud800"]',
        "北京",
        [],
        {},
        [1, "a", None],
    ]
    odd += [[{"position": 1, "timestamp": 1e308}], [{"position": 1, "tags": {"a": []}}], [{"position": 2, "f0": [1]}]]
    chance, outcomes = random.Random(0), Counter()
    for ask in server(model, log="unused.jsonl"), server(dpin):
        for _ in range(250):
            rows, request = frame[: chance.randint(1, 3)].to_dicts(), {}
            for _ in range(chance.randint(1, 2)):
                target = chance.choice([request, *rows])
                own = list(RankRequest.model_fields)[1:] if target is request else ["pinned", "position", "bid"]
                target[chance.choice(own if target is request else own + frame.columns)] = chance.choice(odd)
            try:
                outcomes[np.isfinite(column(ask(rows, **request), "score")).all()] += 1
            except RequestError as error:
                outcomes[error.status] += 1
    assert set(outcomes) == {True, 422}


@pytest.fixture
def items(frame, tmp_path):
    """As a spreadsheet saves it, with ids that have leading zeros."""
    saved = frame.with_columns(pl.format("00{}", "sku").alias("sku"), pl.col("tags").list.join("|")).drop("f1")
    saved.write_csv(tmp_path / "items.csv", separator=";", decimal_comma=True)
    return tmp_path / "items.csv"


def test_ids_alone_are_joined_with_the_file_of_items(model, frame, items):
    ask, ids = server(model, items=items), [f"00{sku}" for sku in frame["sku"]]
    filled = frame.with_columns(f1=1.0, f2=pl.Series([9.0, *frame["f2"][1:]]))
    assert_as_library(ask([{"item_id": ids[0], "f2": 9}, *ids[1:]], context={"f1": 1}), model, filled)
    assert fault(ask, ids).field == "candidates[].f1"


def test_an_unknown_item_is_refused_unless_it_brings_its_features(model, frame, items):
    ask, known, request = server(model, items=items), f"00{frame['sku'][0]}", {"context": {"f1": 1}}
    assert fault(ask, [known, "new"], **request).field == "candidates[1].item_id"
    assert len(ask([known, frame.row(1, named=True), {"id": "ad", "pinned": True}], **request)["ranking"]) == 3

    response = server(model, items=items, allow_unknown_items=True)([known, "new"], **request)
    assert response["unknown_items"] == ["new"]
    assert column(response, "score")[1] == model.predict(frame.clear(1).with_columns(f1=1))[0]


def test_a_bad_file_of_items_is_refused_at_the_start(model, tmp_path):
    (tmp_path / "items.csv").write_text("sku,f0\na,1\nb,cheap\n")
    with pytest.raises(InputError, match=r"'f0'.*item 'b'.*not a number"):
        server(model, items=tmp_path / "items.csv")
    (tmp_path / "items.csv").write_text("sku,colour\na,red\n")
    with pytest.raises(InputError, match="none of the model's features"):
        server(model, items=tmp_path / "items.csv")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_only_loopback_goes_without_a_token(host):
    """Options open no socket."""
    with pytest.raises(InputError, match="needs a token"):
        Options(host=host)
    assert "secret" not in repr(Options(host=host, token="secret"))
