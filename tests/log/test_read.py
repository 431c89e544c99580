import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import Reading, read_log


def tiny(**columns):
    return pl.DataFrame({"list_id": [10, 9, 10, 9], "position": [2, 1, 1, 3], "click": [1, 0, 0, 1]} | columns)


def test_rows_come_in_canonical_order():
    log = read_log(tiny(price=[1.0, 2.0, 3.0, 4.0], item_id=["b", "c", "a", "b"]))
    assert log.ids("list_id").to_list() == ["9", "10"]
    assert log.starts.tolist() == [0, 2, 4]
    assert log.source_row.tolist() == [1, 3, 2, 0]
    assert log.slots.position[log.slot].tolist() == [1, 3, 1, 2]
    assert log.click.tolist() == [False, True, False, True]
    assert log.ids("item_id").gather(log.item).to_list() == ["c", "b", "a", "b"]
    assert log.matrix().ravel().tolist() == log.frame(["price"])["price"].to_list() == [2, 4, 3, 1]
    assert next(log.columns(np.array([3, 0]))).tolist() == [1, 2]
    assert repr(log) == "<Log of the data frame: 4 rows in 2 lists, 2 clicks, 3 slots, 1 feature>"
    assert read_log(log) is log


@pytest.mark.parametrize("drop", [[], ["list_id"], ["position"], ["position", "item_id"]])
def test_row_order_never_matters(full, assert_same, drop):
    table = full.with_columns(
        pl.when(pl.col("list_id") % 5 > 0).then(pl.col("query", "user_id", "item_id")).name.keep()
    )
    table = table.drop(drop).rename({"click": "label"} if "position" in drop else {})
    for seed in range(3):
        assert_same(read_log(table), read_log(table.sample(fraction=1, shuffle=True, seed=seed)))


@pytest.mark.parametrize("dtype", [pl.String, pl.Float64, pl.UInt8, pl.Int128])
def test_an_ids_type_does_not_matter(full, assert_same, dtype):
    assert_same(read_log(full), read_log(full.cast({"list_id": dtype, "user_id": dtype})))


def test_keys_are_splitmix_of_the_id_in_any_company():
    first_splitmix_output = 0xE220A8397B1DCDAF
    assert read_log(tiny(list_id=[0, 1, 0, 1])).key[0] == first_splitmix_output
    assert read_log(tiny(list_id=["0", "x", "0", "x"])).key[0] == first_splitmix_output
    assert len(set(read_log(tiny(list_id=["7", "007", "7", "007"])).key)) == 2


def test_ids_far_apart_or_beyond_64_bits():
    assert read_log(tiny(list_id=[2**62, -(2**62), 2**62, -(2**62)])).source_row.tolist() == [1, 3, 2, 0]
    assert read_log(tiny(list_id=pl.Series([2**64 - 1, 2**64 - 2] * 2, dtype=pl.UInt64))).n_lists == 2


def test_a_part_keeps_codes_and_fingerprints(full):
    log = read_log(full)
    lists = np.arange(log.n_lists) % 3 == 1
    part, rows = log.take(lists), lists[log.list_of_row]
    assert part.ids("list_id").equals(log.ids("list_id").filter(lists))
    np.testing.assert_array_equal(part.query, log.query[lists])
    np.testing.assert_array_equal(part.matrix(), log.matrix()[rows])
    first = part.take(np.arange(part.n_lists) == 0)
    np.testing.assert_array_equal(first.fingerprints, log.fingerprints[6:12])
    assert log.take(np.zeros(log.n_lists, bool)).matrix().shape == (0, 4)


def test_fingerprints_are_equal_just_when_features_are(shop):
    table = shop()
    values = np.random.default_rng(0).choice([0.0, -0.0, 1.0, 2.0, np.nan, -np.nan], (table.height, 3))
    table = table.with_columns(a=values[:, 0], b=values[:, 1], c=values[:, 2], hour=pl.col("list_id") % 2)
    log = read_log(table, features=["a", "b", "c", "hour"])
    rows = np.nan_to_num(log.matrix(), nan=9) + 0.0
    for hashes, same in (log.fingerprints, rows), (log.item_fingerprints, rows[:, :3]):
        groups = np.unique(same, axis=0, return_inverse=True)[1]
        assert len(set(zip(hashes, groups, strict=True))) == len(set(hashes)) == len(set(groups))
    narrow = read_log(table.cast({"a": pl.Float32}), features=log.encoder.names)
    np.testing.assert_array_equal(narrow.fingerprints, log.fingerprints)


def test_feedback_is_made_consistent():
    log = read_log(tiny(click=[3, None, 0, 0], purchase=[1, 0, 1, 0], revenue=[None, 5.0, 20.0, None]))
    assert log.click.tolist() == log.purchase.tolist() == [False, False, True, True]
    np.testing.assert_array_equal(log.revenue, [0, 0, 20, np.nan])
    assert len(log.reading.notes) == 3
    assert read_log(tiny(revenue=[9.5, 0.0, None, 0.0])).purchase.tolist() == [False, False, False, True]


def test_each_missing_query_has_its_own_code():
    table = pl.DataFrame({"list_id": [1, 2, 3, 3, 4], "position": [1, 1, 1, 2, 1], "click": 0})
    log = read_log(table.with_columns(query=pl.Series([None, "", None, "lamp", "lamp"])))
    assert log.query.tolist() == [1, 2, 0, 0]
    assert log.ids("query").to_list() == ["lamp", None, None]


def test_a_list_is_shuffled_only_if_all_its_unpinned_rows_are():
    assert read_log(tiny(randomized=[1, 1, 0, 1])).randomized.tolist() == [True, False]
    assert read_log(tiny(randomized=[1, 1, 0, 1], pinned=[0, 0, 1, 0])).randomized.tolist() == [True, True]
    assert read_log(tiny(), randomized=True).randomized.all()
    assert not read_log(tiny(randomized=[1, 1, 1, 1]), randomized=False).randomized.any()


def test_dropped_rows_are_counted_and_leave_no_trace(full):
    table = pl.concat(
        [
            full,
            full[:5],
            full[:2].with_columns(list_id=None),
            full[:3].with_columns(position=None),
            full[8].with_columns(item_id=pl.lit("intruder")),
            full[20].with_columns(click=1, purchase=1, revenue=7.0),
            full[30].with_columns(position=99, query=pl.lit("other")),
        ],
        how="vertical_relaxed",
    )
    log = read_log(table.sample(fraction=1, shuffle=True, seed=0))
    assert log.reading.dropped == {
        "no list_id": 2,
        "no position": 3,
        "exact duplicate of another row": 5,
        "in a list with two items in one slot": 7,
        "same item again in its slot (the row with most feedback is kept)": 1,
        "in a list with more than one query": 7,
    }
    assert log.n_rows == table.height - 25
    assert 7.0 in log.revenue
    assert len(log.slots) == 6
    assert "intruder" not in log.ids("item_id")


@pytest.mark.parametrize(
    "where", ["query <> '台灯' AND user_id < 5", (pl.col("query") != "台灯") & (pl.col("user_id") < 5)]
)
def test_where(full, where):
    log = read_log(full, where=where)
    assert log.ids("list_id").cast(int).to_list() == [i for i in range(40) if i % 3 != 1 and i % 7 < 5]
    assert log.reading.dropped == {"left out by where": full.height - log.n_rows}


def test_a_graded_log_needs_no_position_and_may_be_listed_by_query():
    log = read_log(pl.DataFrame({"query": list("baab"), "label": [0.5, 2.0, None, 0.0], "item_id": [2, 1, 2, 1]}))
    assert log.slot is None
    assert log.label.tolist() == [2, 0, 0.5]
    assert log.reading.dropped == {"no label": 1}


def test_a_new_log_is_read_like_the_old(full):
    table = full.rename({"list_id": "search", "click": "tapped", "user_id": "visitor"})
    old = read_log(
        table, list_id="search", click="tapped", user_id="visitor", grid=2, where="search > 3", randomized=True
    )
    like = Reading.from_json(json.loads(json.dumps(old.reading.to_json())))
    new = read_log(table.drop("visitor", "revenue").with_columns(extra=pl.col("price") * 2), like=like)
    assert (new.user, new.revenue, new.slots.widths, new.n_lists) == (None, None, (2,), 36)
    assert new.encoder == old.encoder
    assert not new.randomized.any()
    assert read_log(table, like=like, grid=3).slots.widths == (3,)
    with pytest.raises(InputError, match="no column 'price'"):
        read_log(table.drop("price"), like=like).matrix(encoder=old.encoder)
    with pytest.raises(InputError, match="no column 'search'"):
        read_log(table.drop("search"), like=like)


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-31 17:45:00",
        "2024-03-31T19:45:00.000+02:00",
        "2024-03-31T17:45Z",
        "2024/3/31 17:45",
        "31.03.2024 17:45",
        "3/31/24 5:45 PM",
        "31 Mar 2024 17:45:00 UTC",
        "March 31, 2024, 5:45 pm",
        "Sun, 31 Mar 2024 12:45:00 -0500",
        "2024年3月31日 17:45",
        1711907100,
        1711907100_000,
        "1711907100000000000",
        datetime(2024, 3, 31, 17, 45),
    ],
)
def test_spellings_of_a_time(spelling):
    assert read_log(tiny(timestamp=[spelling] * 4)).time.tolist() == [1711907100_000_000] * 2


def test_one_of_two_times_is_not_guessed_to_be_the_timestamp(full):
    assert read_log(full.rename({"timestamp": "seen"})).reading.roles["timestamp"] == "seen"
    assert read_log(full.rename({"timestamp": "seen"}).with_columns(signed_up="seen")).time is None


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (tiny().drop("click"), {}, "no column 'click'.*--label.*list_id, position"),
        (tiny().drop("position"), {}, "no column 'position'"),
        (tiny(), {"click": "clik"}, "no column 'clik'.*Did you mean 'click'"),
        (tiny(), {"ignore": ["nope"]}, "no column 'nope'"),
        (tiny(), {"row": "position"}, "needs column="),
        (tiny(), {"where": "nope = 1"}, "no column 'nope'"),
        (tiny(), {"where": "click = = 1"}, "Cannot apply where"),
        (tiny(), {"where": "click > 5"}, "No row.*left out by where: 4"),
        (tiny().clear(), {}, "has no rows"),
        (tiny(click=["1", "0", "maybe", "0"]), {}, "'click', row 3 of the data frame: 'maybe'"),
        (tiny(click=[1.0, 0.5, 0.0, 0.0]), {}, "row 2.*--label"),
        (tiny(click=[1, -1, 1, 1]), {}, "row 2.*'-1'"),
        (tiny(position=[1, 1, 2, -1]), {}, "row 4.*negative"),
        (tiny(position=[1.0, 1.5, 2.0, 2.0]), {}, "row 2.*not a whole number"),
        (tiny(position=[1, 1, 2, 10**7]), {}, "row 4.*over 100,000"),
        (tiny(list_id=[1e18, 2e18] * 2), {}, "lost its last digits"),
        (tiny(page=["home"] * 4), {}, "'page'.*not the page.*--ignore"),
        (tiny(label=[1, -1, 0, 0]).drop("click"), {}, "'label', row 2"),
        (tiny(timestamp=["01/02/2024"] * 4), {}, "day or the month first"),
        (tiny(timestamp=["2024-01-01", "soon"] * 2), {}, "row 2.*'soon'"),
        (tiny(layout=["a", "a", "b", "b"]), {}, "'layout' changes within 2 of 2 lists"),
        (tiny(tags=[[[1]]] * 4), {"features": ["tags"]}, "'tags'.*lists"),
        (tiny(price=["1,5", "2,5", "3", "4"]), {}, "'price'.*is not a number"),
        (np.zeros((2, 2)), {}, "Expected a path"),
    ],
)
def test_mistakes(table, options, message):
    with pytest.raises(InputError, match=message):
        read_log(table, **options)


def test_a_list_id_that_is_not_one(full):
    with pytest.raises(InputError, match=r"'query' does not identify one showing.*--list-id"):
        read_log(full, list_id="query")
    with pytest.raises(InputError, match="does not identify one showing"):
        read_log(full.with_columns(list_id=1))
    singletons = full.with_columns(list_id=pl.int_range(pl.len()))
    with pytest.raises(InputError, match="different in every row"):
        read_log(singletons)
    assert not read_log(singletons, ignore=["list_id"]).has_lists
    with pytest.raises(InputError, match="limit is 10,000"):
        read_log(pl.DataFrame({"list_id": 1, "position": range(10_001), "click": 0}))


def test_logs_without_features_or_lists(shared_data):
    yandex = read_log(shared_data / "yandex" / "pages.parquet")
    assert (yandex.n_lists, yandex.reading.counts["queries"], yandex.matrix().shape) == (35_064, 20, (350_640, 0))
    bandit = read_log(shared_data / "open-bandit" / "random-men.csv.gz")
    assert (bandit.has_lists, bandit.n_lists, bandit.click.sum(), len(bandit.slots)) == (False, 10_000, 46, 3)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt16, pl.UInt64, pl.Int128, pl.Float32, pl.String])
def test_the_type_of_positions_and_clicks_does_not_matter(full, assert_same, dtype):
    assert_same(read_log(full), read_log(full.cast({"position": dtype, "click": dtype})))


def test_a_robots_lists_are_dropped(shop, assert_same):
    table, robot = shop(), pl.col("list_id") % 50 == 0
    log = read_log(table.with_columns(click=(pl.col("click") > 0) | robot).sample(fraction=1, shuffle=True, seed=0))
    assert log.reading.dropped == {"in a list whose every item was clicked, as by a robot": 6 * 12}
    log.reading.dropped.clear()
    assert_same(log, read_log(table.filter(~robot)))
