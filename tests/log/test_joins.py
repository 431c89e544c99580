"""A tidy log is taken apart as a team would have logged it, and must come back the same."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import read_items, read_log

FEEDBACK = ("click", "purchase", "revenue")
MINUTE = timedelta(minutes=1)


def at(minutes):
    return datetime(2024, 3, 1, 12, 1) + minutes * MINUTE


def shuffled(table, seed=0):
    return table.sample(fraction=1, shuffle=True, seed=seed)


def cells(log, marked):
    lists, items = log.ids("list_id").gather(log.list_of_row), log.ids("item_id").gather(log.item)
    return list(zip(lists.filter(marked), items.filter(marked), strict=True))


@pytest.fixture
def tidy(full):
    return full.with_columns(item_id=pl.format("00{}", (pl.col("list_id") * 5 + pl.col("position")) % 17))


@pytest.fixture
def apart(tidy):
    later = pl.col("timestamp") + MINUTE
    clicks = tidy.filter(click=1).select("list_id", "item_id", "position", later)
    orders = tidy.filter(purchase=1).select("list_id", "item_id", "user_id", "revenue", later + MINUTE)
    return tidy.drop(FEEDBACK), clicks, orders


@pytest.fixture
def two_searches():
    """Ann sees a and b at noon and again an hour later. Bob sees them once."""
    lists = [("s1", "ann", at(0)), ("s2", "ann", at(60)), ("s3", "bob", at(0))]
    rows = [(*head, position, item) for head in lists for position, item in enumerate("ab", 1)]
    return pl.DataFrame(rows, ["list_id", "user_id", "timestamp", "position", "item_id"], orient="row")


@pytest.mark.parametrize(("from_clicks", "from_orders"), [([], []), (["item_id"], ["list_id"]), (["position"], [])])
def test_separate_events_give_the_tidy_log(tidy, apart, assert_same, tmp_path, from_clicks, from_orders):
    shown, clicks, orders = apart
    shuffled(shown).write_parquet(tmp_path / "shown.parquet")
    shuffled(clicks.drop(from_clicks)).write_csv(tmp_path / "clicks.csv")
    log = read_log(tmp_path / "shown.parquet", clicks=tmp_path / "clicks.csv", purchases=orders.drop(from_orders))
    assert_same(read_log(tidy), log)
    assert log.reading.dropped_events == {}


def test_events_follow_the_logs_names_and_are_read_so_again(tidy, apart):
    names = {"list_id": "search", "item_id": "sku", "revenue": "paid", "timestamp": "when"}
    shown, clicks, orders = (table.rename(names, strict=False) for table in apart)
    roles = {role: name for role, name in names.items() if role != "timestamp"}
    log = read_log(shown, clicks=clicks.rename({"when": "clicked_at"}), purchases=orders, window="1h", **roles)
    again = read_log(shown, clicks=clicks, purchases=orders, like=log.reading)
    for one in log, again:
        np.testing.assert_array_equal(one.revenue, read_log(tidy).revenue)
        np.testing.assert_array_equal(one.time, read_log(tidy).time)
    assert json.loads(json.dumps(again.reading.to_json()))["options"]["window"] == {"click": "1h", "purchase": "1h"}


def test_one_table_of_all_events(tidy, apart, assert_same):
    def stream(*names):
        parts = [part.with_columns(action=pl.lit(name)) for part, name in zip(apart, names, strict=True)]
        return pl.concat(parts, how="diagonal")

    assert_same(read_log(tidy), read_log(shuffled(stream("Impression", "CLICK", "order"))))
    own = stream("view", "tap", "paid").rename({"action": "what"})
    actions = {"view": "impression", "tap": "click", "paid": "purchase"}
    assert_same(read_log(tidy), read_log(own, event="what", actions=actions))
    with pytest.raises(InputError, match=r"'paid', 'tap', 'view'.*--actions"):
        read_log(own, event="what")
    events = stream("impression", "click", "purchase").filter(pl.col("action") != "impression")
    assert_same(read_log(tidy), read_log(apart[0].with_columns(click=None), events=events))


def test_a_row_may_say_what_became_of_it(tidy, assert_same):
    event = pl.when(purchase=1).then(pl.lit("purchase")).when(click=1).then(pl.lit("click"))
    table = tidy.with_columns(event=event.otherwise(pl.lit("impression"))).drop("click", "purchase")
    assert_same(read_log(tidy), read_log(table))


def test_faulty_events_are_counted_by_reason(two_searches):
    clicks = [("s1", "a", at(1)), ("s1", "a", at(1)), ("s1", "a", at(2)), ("s9", "a", at(1)), ("s1", "z", at(1))]
    clicks += [("s2", "b", at(91)), ("s2", "a", at(90)), ("s3", "b", at(-1)), ("s3", None, at(1)), (None, "a", at(1))]
    table = pl.DataFrame(clicks, ["list_id", "item_id", "timestamp"], orient="row")
    log = read_log(pl.concat([two_searches, two_searches[:1]]), clicks=table, window="30m")
    assert cells(log, log.click) == [("s1", "a"), ("s2", "a"), ("s3", "b")]
    assert log.reading.dropped == {"exact duplicate of another row": 1}
    assert log.reading.dropped_events == {
        "click delivered twice": 1,
        "click repeated on one row": 1,
        "click in a list that is not in the log": 1,
        "click on an item that is not in its list": 1,
        "click after the window": 1,
        "click with no item, and no slot that its list has": 1,
        "click with no list id, and no user, item or time": 1,
    }


@pytest.mark.parametrize("seed", range(3))
def test_an_order_goes_once_to_its_users_last_click(two_searches, seed):
    clicks = [("s1", "a", at(1)), ("s2", "a", at(61)), ("s1", "b", at(2)), ("s2", "b", at(200)), ("s3", "a", at(70))]
    orders = [("o1", "ann", "a", at(100), 10.0), ("o1", "ann", "a", at(101), 10.0), ("o2", "ann", "a", at(110), 5.0)]
    orders += [("o1", "ann", "b", at(100), None), ("o3", "bob", "b", at(99), 7.0), ("o4", "bob", "a", at(999), 7.0)]
    log = read_log(
        shuffled(two_searches, seed),
        clicks=shuffled(pl.DataFrame(clicks, ["list_id", "item_id", "timestamp"], orient="row"), seed),
        purchases=shuffled(
            pl.DataFrame(orders, ["order_id", "user_id", "item_id", "ordered_at", "revenue"], orient="row"), seed
        ),
        window={"purchase": timedelta(hours=3)},
    )
    assert cells(log, log.purchase) == [("s1", "b"), ("s2", "a")]
    np.testing.assert_array_equal(log.revenue, [0, np.nan, 15, 0, 0, 0])
    assert log.reading.dropped_events == {
        "purchase delivered twice": 1,
        "purchase repeated on one row (its revenue is added)": 1,
        "purchase with no list id, and no earlier click on the item by its user": 1,
        "purchase after the window": 1,
    }


def test_orders_find_clicks_in_the_log_itself_even_with_a_date_alone(two_searches):
    shown = two_searches.with_columns(click=pl.Series([1, 0, 1, 0, 0, 0]))
    log = read_log(shown, purchases=pl.DataFrame({"user_id": ["ann"], "item_id": ["a"], "timestamp": ["2024-03-01"]}))
    assert cells(log, log.purchase) == [("s2", "a")]


def test_a_click_with_no_list_goes_to_the_last_sight(two_searches):
    clicks = pl.DataFrame({"user_id": ["ann", "ann"], "item_id": ["a", "b"], "timestamp": [at(59), at(61)]})
    log = read_log(two_searches, clicks=clicks)
    assert cells(log, log.click) == [("s1", "a"), ("s2", "b")]


def test_an_item_twice_in_a_list_is_clicked_once():
    shown = pl.DataFrame({"list_id": [1, 1, 2, 2], "position": [1, 2, 1, 2], "item_id": [5] * 4})
    clicks = pl.DataFrame({"list_id": ["1", "2"], "item_id": [5.0, 5.0], "position": [2, None]})
    assert read_log(shown, clicks=clicks).click.tolist() == [False, True, True, False]


def test_pages_restart_in_events_too():
    shown = pl.DataFrame({"list_id": [1] * 4, "page": [1, 1, 2, 2], "position": [1, 2, 1, 2]})
    log = read_log(shown, clicks=pl.DataFrame({"list_id": [1], "page": [2], "position": [1]}))
    assert log.slots.position[log.slot[log.click]].tolist() == [3]


def test_an_impressions_own_id_joins_a_log_without_lists(tidy):
    table = tidy.drop("list_id", "purchase", "revenue").with_row_index("impression_id")
    log = read_log(table.drop("click"), clicks=table.filter(click=1).select("impression_id"))
    np.testing.assert_array_equal(log.click, table["click"].gather(log.source_row) == 1)


def test_long_ids_stay_exact(tmp_path):
    first, second = "1" * 24 + "1", "1" * 24 + "2"
    rows = "".join(f"{list_id},{at},{item}\n" for list_id in (first, second) for at, item in ((1, "007"), (2, "7")))
    (tmp_path / "shown.csv").write_text("list_id,position,item_id\n" + rows)
    (tmp_path / "clicks.csv").write_text(f"list_id,item_id\n{second},7\n")
    log = read_log(tmp_path / "shown.csv", clicks=tmp_path / "clicks.csv")
    assert cells(log, log.click) == [(second, "7")]


def test_joins_that_fail_as_a_whole_are_refused(apart):
    shown, clicks, _ = apart
    mistakes = {
        "must use the same item ids": {"clicks": clicks.with_columns(item_id=pl.lit("x"))},
        "No event .* not in the log": {"clicks": clicks.with_columns(list_id=-1)},
        "Cannot tell which rows": {"clicks": clicks.select("item_id")},
        "needs times": {"clicks": clicks.drop("timestamp"), "window": "1h"},
        "a length of time": {"clicks": clicks, "window": "30"},
        "there are none": {"window": "1h"},
        "row 1 .*'soon'": {"clicks": clicks.with_columns(timestamp=pl.lit("soon"))},
        "no column 'nope'": {"clicks": clicks, "list_id": "nope"},
        r"--clicks\) takes a table": {"clicks": "click"},
        "--event": {"events": clicks},
    }
    for message, options in mistakes.items():
        with pytest.raises(InputError, match=message):
            read_log(shown, **options)


def test_features_are_those_of_the_time(two_searches):
    shown = two_searches.with_columns(click=pl.col("position") == 1)
    prices = [("a", at(-5), 1), ("a", at(60), 2), ("a", at(61), 3), ("b", at(30), 4), ("b", at(30), 4), ("z", at(0), 9)]
    items = pl.DataFrame(prices, ["item_id", "updated_at", "price"], orient="row")
    users = pl.DataFrame({"id": ["ann"], "price": [7], "updated_at": [at(999)]})
    for seed in range(3):
        log = read_log(shown, items=shuffled(items, seed), users=users, features=["price", "user_price"])
        np.testing.assert_array_equal(log.matrix().T, [[1, np.nan, 2, 4, 1, np.nan], [7, 7, 7, 7, np.nan, np.nan]])
    assert "later versions for 2 rows" in " ".join(log.reading.notes)
    assert read_items(items, log.reading).rows() == [("a", 3), ("b", 4), ("z", 9)]


def test_as_of_agrees_with_a_plain_search(tidy):
    random = np.random.default_rng(0)
    since = tidy["timestamp"].unique().sort()
    items = pl.DataFrame(
        {"item_id": random.choice(tidy["item_id"], 90), "valid_from": since.gather(random.integers(0, 40, 90))}
    )
    items = items.unique(maintain_order=True).with_row_index("version")
    log = read_log(tidy, items=items, features=["version"])
    expected = [
        max(((t, v) for v, i, t in items.rows() if i == item and t <= time), default=(0, np.nan))[1]
        for item, time in tidy.select("item_id", "timestamp").rows()
    ]
    np.testing.assert_array_equal(log.matrix()[:, 0], expected)


def test_features_of_a_query_and_item_and_of_a_roles_name(two_searches):
    shown = two_searches.with_columns(click=0, query=pl.Series(list("xxyyxx")))
    pairs = pl.DataFrame({"query": list("xxy"), "item_id": list("aba"), "label": [1, 2, 3]})
    log = read_log(shown, queries=pairs, features=["query_label"])
    np.testing.assert_array_equal(log.matrix()[:, 0], [1, 2, 3, np.nan, 1, 2])
    assert log.label is None


def test_faulty_tables_of_features(tidy, tmp_path):
    ids = tidy["item_id"].unique().sort()
    pl.DataFrame({"item_id": ids, "weight": ["1"] * 16 + ["heavy"]}).write_csv(tmp_path / "items.csv")
    mistakes = {
        r"row 17 of items\.csv: 'heavy'": tmp_path / "items.csv",
        "no column 'item_id'": pl.DataFrame({"sku": ids}),
        "several different rows": pl.DataFrame({"item_id": ["001", "001"], "weight": [1, 2]}),
        "No item .* ids such as": pl.DataFrame({"item_id": [1], "weight": [1]}),
        "is later than": pl.DataFrame({"item_id": ids, "timestamp": "2030-01-01", "weight": 1}),
    }
    for message, items in mistakes.items():
        with pytest.raises(InputError, match=message):
            read_log(tidy, items=items)


@pytest.mark.parametrize("form", ["arrays", "records", "ids", "csv", "json"])
def test_a_row_for_each_list(tidy, assert_same, tmp_path, form):
    tidy = tidy.select("list_id", "query", "user_id", "timestamp", "position", "item_id", "click", "price", "brand")
    lists = tidy.group_by("list_id", "query", "user_id", "timestamp", maintain_order=True)
    source = lists.agg("price", "brand", item_ids="item_id", clicks="click")
    if form == "records":
        source = lists.agg(results=pl.struct("price", "brand", "click", id="item_id"))
    elif form == "ids":
        source = lists.agg("item_id", "position", "price", "brand", clicked=pl.col("item_id").filter(click=1))
    elif form == "csv":
        source.to_pandas().map(lambda v: v.tolist() if isinstance(v, np.ndarray) else v).to_csv(
            source := tmp_path / "a.csv", index=False
        )
    elif form == "json":
        source.write_ndjson(source := tmp_path / "lists.jsonl")
    assert_same(read_log(tidy), read_log(source))


def test_arrays_that_disagree_are_refused():
    table = pl.DataFrame({"items": [["a", "b"], ["c"]], "click": [[0, 1], [1]], "label": [[1, 0], [1, 2]]})
    with pytest.raises(InputError, match=r"'label', row 2 .*2 values, but 'items' has 1"):
        read_log(table)
    with pytest.raises(InputError, match=r"'click' .* a 0 or 1 for each item"):
        read_log(table.drop("label").with_columns(click=1))


def test_where_leaves_out_whole_lists(two_searches):
    sort = pl.Series(["best", None, "best", "price", None, None])
    table = two_searches.with_columns(click=0, sort=sort)
    log = read_log(table, where="SORT = 'best'")
    assert (log.ids("list_id").to_list(), log.n_rows) == (["s1"], 2)
    with pytest.raises(InputError, match="left out whole"):
        read_log(table, where="position = 1")
