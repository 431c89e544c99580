"""Other systems' formats. Each file is written here from its own specification."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import UTC

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from clickrank.errors import InputError
from clickrank.log import read_items, read_log, read_table
from clickrank.log.formats.documents import Documents


def lines(path, events, **style):
    path.write_text("".join(json.dumps(event, **style) + "\n" for event in events))
    return path


def fields(**values):
    return [{"name": name, "value": value} for name, value in values.items() if value is not None]


@pytest.fixture
def tidy(full):
    items = (pl.col("list_id") * 5 + pl.col("position")) % 17
    return full.with_columns(item_id=items, stars=items % 5).drop("brand", "in_stock", "reviews")


def searches(table):
    for _, rows in table.group_by("list_id", maintain_order=True):
        first = rows.row(0, named=True)
        yield first, first["timestamp"].replace(tzinfo=UTC), rows.to_dicts()


def as_metarank(table):
    for item, stars in table.select("item_id", "stars").unique().rows():
        yield {"event": "item", "id": "e", "timestamp": 1e12, "item": str(item), "fields": fields(stars=stars)}
    for first, time, rows in searches(table):
        stamp = [time.isoformat(), int(time.timestamp() * 1000), f"{time.timestamp() * 1000:.0f}"][first["list_id"] % 3]
        common = {"timestamp": stamp, "user": str(first["user_id"])}
        items = [{"id": str(row["item_id"]), "fields": fields(price=row["price"])} for row in rows]
        yield {
            "event": "ranking",
            "id": str(first["list_id"]),
            "fields": fields(query=first["query"]),
            "items": items,
        } | common
        for row in rows:
            event = {"event": "interaction", "id": "e", "item": str(row["item_id"])} | common
            if row["click"]:
                yield event | {"type": "click", "ranking": str(first["list_id"])}
            if row["purchase"]:
                yield event | {"type": "purchase", "fields": fields(revenue=row["revenue"])}


def as_ubi(table, hits="query_response_hit_ids", ordinal=lambda position: position, impressions=False):
    queries, events = [], []
    for first, time, rows in searches(table):
        common = {"query_id": str(first["list_id"]), "client_id": str(first["user_id"]), "timestamp": time.isoformat()}
        queries.append(
            common | {"user_query": first["query"]} | ({hits: [str(r["item_id"]) for r in rows]} if hits else {})
        )
        for row in rows:
            attributes = {"object": {"object_id": row["item_id"]}, "position": {"ordinal": ordinal(row["position"])}}
            for action, happened in ("impression", impressions), ("click", row["click"]), ("purchase", row["purchase"]):
                paid = {"revenue": row["revenue"]} if action == "purchase" else {}
                events += [common | {"action_name": action, "event_attributes": attributes | paid}] * bool(happened)
    return queries, events


def test_metarank_events_in_any_order_and_layout(tidy, assert_same, tmp_path):
    events = list(as_metarank(tidy))
    np.random.default_rng(0).shuffle(events)
    (tmp_path / "array.json").write_text(json.dumps(events, indent=2, ensure_ascii=False))
    halves = [lines(tmp_path / "a.jsonl", events[:50]), lines(tmp_path / "b.jsonl", events[50:], sort_keys=True)]
    for source in halves, tmp_path / "array.json":
        assert_same(read_log(tidy), read_log(source))


def test_metarank_updates_apply_from_their_time_and_keep_other_fields(tmp_path):
    def ranking(name, time):
        return {"event": "ranking", "id": name, "timestamp": time, "user": "u", "items": [{"id": "a"}, {"id": "b"}]}

    events = [
        {"event": "item", "item": "a", "timestamp": 10, "fields": fields(price=5, tags=["x", 'y "z"'])},
        {"event": "item", "item": "a", "timestamp": 30, "fields": fields(price=6)},
        {"event": "user", "user": "u", "timestamp": 25, "fields": fields(age=33)},
        *(ranking("r1", 20), ranking("r2", 40), ranking("r2", 40), ranking("r3", 50) | {"items": []}),
        {"event": "interaction", "type": "click", "ranking": "r2", "item": "a", "timestamp": 41},
        {"event": "interaction", "type": "like", "item": "a", "timestamp": 41},
    ]
    log = read_log(path := lines(tmp_path / "events.jsonl", events), features=["price", "age", "tags"])
    assert log.encoder.names == ("price", "age", "tags=x", 'tags=y "z"', "tags#count")
    np.testing.assert_array_equal(log.matrix()[::2], [[5, np.nan, 1, 1, 2], [6, 33, 1, 1, 2]])
    assert log.reading.dropped == {"exact duplicate of another row": 2}
    assert log.reading.dropped_events == {"ranking with no items": 1, "event of the kind 'like'": 1}
    assert read_items(path, log.reading).select("item_id", "price").rows() == [("a", 6)]


def test_metarank_labels_make_a_graded_log(tmp_path):
    items = [{"id": "a", "label": 3}, {"id": "b", "label": 0}]
    path = lines(tmp_path / "graded.jsonl", [{"event": "ranking", "id": "1", "timestamp": 1, "items": items}])
    assert read_log(path).label.tolist() == [3, 0]


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"hits": "query_response_objects_ids", "ordinal": lambda position: {"index": position}},
        {"impressions": True, "ordinal": lambda position: position - 1},
        {"impressions": True, "hits": None, "ordinal": lambda position: position - 1},
        {"impressions": True, "hits": None},
    ],
)
def test_ubi(tidy, assert_same, tmp_path, schema):
    queries, events = as_ubi(tidy, **schema)
    files = [lines(tmp_path / "queries.json", queries), lines(tmp_path / "events.json", events[::-1])]
    log = read_log(files, items=tidy.select("item_id", "stars"))
    assert_same(read_log(tidy.drop("price")), log)
    assert log.reading.dropped_events == {}


def test_ubi_as_opensearch_exports_it(tidy, assert_same, tmp_path):
    queries, events = as_ubi(tidy, ordinal=lambda position: position - 1)
    for event in events[::2]:
        del event["event_attributes"]["object"]
    bulk = [line for query in queries for line in ({"index": {"_index": "ubi_queries"}}, query)]
    response = {"took": 3, "hits": {"total": {"value": 9}, "hits": [{"_id": "x", "_source": e} for e in events]}}
    files = lines(tmp_path / "bulk.ndjson", bulk), lines(tmp_path / "search.json", [response], indent=1)
    for log in read_log(tmp_path), read_log(files[0], events=files[1]):
        assert_same(read_log(tidy.drop("price", "stars")), log)
    with pytest.raises(InputError, match="Give the file of queries"):
        read_log(files[1])


def test_ubi_attributes_and_hit_ids_that_are_internal(tidy, tmp_path):
    queries, events = as_ubi(tidy, impressions=True)
    for at, query in enumerate(queries):
        query["query_attributes"] = {"from": 6 * (at % 2), "client": {"device": "phone" if at % 3 else "desktop"}}
        query["query_response_hit_ids"] = list(range(100, 106))
    log = read_log(lines(tmp_path / "ubi.json", queries + events), layout="client.device")
    assert log.slots.layouts == ("desktop", "phone")
    assert log.slots.position[log.slot][:13].tolist() == [*range(1, 13), 1]
    assert log.click.sum() == tidy["click"].sum()
    with pytest.raises(InputError, match="object_id_field"):
        read_log(lines(tmp_path / "ubi.json", queries + [e for e in events if e["action_name"] == "click"]))


def test_a_plain_table_is_not_taken_for_a_stream_of_events(tmp_path):
    extra = {"event": "item", "fields": ["a"], "action_name": "x", "event_attributes": {"a": 1}}
    rows = [{"list_id": 1, "position": at, "click": at % 2} | extra for at in (1, 2)]
    assert read_log(lines(tmp_path / "log.jsonl", rows)).click.tolist() == [True, False]


def test_picked_values_are_those_that_a_json_parser_finds():
    random = np.random.default_rng(0)
    plain = ['a"b\\', "台灯 😀", "{[,:", "", "x^", "line\nfeed", 10**30 + 1, -2.5e-7, True, None]

    def value(depth):
        kind = random.integers(3) if depth else 0
        inner = [value(depth - 1) for _ in range(random.integers(3))] if kind else []
        return [plain[random.integers(len(plain))], inner, dict(zip("ab", inner, strict=False))][kind]

    events = [
        {"x": value(3), "a": value(2), "b": [{"a": value(1), "ab": 1}] * at} for at in random.integers(3, size=99)
    ]
    for style in {}, {"indent": 1, "ensure_ascii": False}, {"separators": ",:"}:
        text = "\n".join(json.dumps(event, **style) for event in events)
        documents = Documents([("events", text.encode())], ["a", "b[].a"])
        expected = {"a": [e["a"] for e in events], "b[].a": [part["a"] for e in events for part in e["b"]]}
        for path, values in expected.items():
            found = zip(documents.text(path), values, strict=True)
            assert [text if isinstance(v, str | None) else json.loads(text) for text, v in found] == values


def test_an_event_cut_anywhere_is_refused_with_its_line():
    event = json.dumps({"event": "ranking", "id": 'a"b', "items": [{"id": 12, "fields": []}], "x": None})
    for cut in range(1, len(event)):
        for after in "", f"\n{event}\n":
            with pytest.raises(InputError, match=r"line [23] of events"):
                Documents([("events", f"{event}\n{event[:cut]}{after}".encode())], ["id", "items[].id"])


def test_svmlight_agrees_with_scikit_learn(tmp_path):
    random = np.random.default_rng(0)
    values = random.normal(size=(60, 5)).round(6) * (random.random((60, 5)) < 0.6)
    labels, queries = random.integers(0, 3, 60), np.repeat([9, 4, 7], 20)
    for first in 0, 1:
        dump_svmlight_file(values, labels, str(tmp_path / "a"), query_id=queries, zero_based=not first, comment="x")
        table = read_table(tmp_path / "a")
        assert table.columns == ["list_id", "label", *(f"f{at + first}" for at in range(5))]
        np.testing.assert_array_equal(table.to_numpy(), np.column_stack([queries, labels, values]))


def test_lightgbms_side_files(tmp_path):
    (tmp_path / "train").write_text("1 1:0.5 3:2\n0 1:0.25\r\n\n0 3:1\n1\n0 1:3\n")
    (tmp_path / "train.query").write_text("2\n3\n")
    log = read_log(tmp_path / "train*", features=["f1", "f3"])
    assert log.starts.tolist() == [0, 2, 5]
    (tmp_path / "train.position").write_text("1\n0\n0\n1\n2\n")
    assert read_log(tmp_path / "train").click.tolist() == [False, True, False, True, False]
    (tmp_path / "test").write_text("1 qid:1 1:2 # docid = 007\n0 qid:1 1:1 # docid = 008\n")
    other = read_log(tmp_path / "test")
    assert (other.matrix(encoder=log.encoder).tolist(), other.ids("item_id")[0]) == ([[2, 0], [1, 0]], "007")
    (tmp_path / "train").write_text("2\t0.5\t7\n" * 5)
    assert read_table(tmp_path / "train").select("label", "f0", "f1", "list_id").row(-1) == (2, 0.5, 7, 2)
    (tmp_path / "train.query").write_text("2\n2\n")
    with pytest.raises(InputError, match="come to 4 rows, but train has 5"):
        read_log(tmp_path / "train")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 qid:1 1:", "Line 3 .*faulty"),
        ("0 1:2", "Line 3 .*no qid"),
        ("x qid:1 1:1", "label"),
        ("0 qid:1 99999999:1", "limits"),
    ],
)
def test_faulty_letor_lines(tmp_path, line, message):
    (tmp_path / "train.txt").write_text(f"# comment\n1 qid:1 1:2\n{line}\n")
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / "train.txt")


def zipped(data, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", data)
        archive.writestr("__MACOSX/._log.csv", "")
    return path.read_bytes()


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressed_files(full, assert_same, tmp_path, suffix):
    data, path = full.write_csv(line_terminator="\r\n").encode(), tmp_path / f"log.csv.{suffix}"
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": lambda d: zipped(d, path)}
    packed = packers[suffix](data) if suffix in packers else pa.compress(data, "zstd", asbytes=True)
    path.write_bytes(packed)
    assert_same(read_log(full), read_log(tmp_path))
    path.write_bytes(packed[: len(packed) * 3 // 4])
    with pytest.raises(InputError, match="cut short"):
        read_log(path)


def test_workbooks(full, assert_same, tmp_path):
    full = full.with_columns(pl.col("price") / 7).with_columns(pl.col("price").round_sig_figs(14))
    with xlsxwriter.Workbook(path := tmp_path / "log.xlsx") as book:
        book.add_worksheet("About").write("A1", "Exported on Monday")
        full.write_excel(book, "Searches", position="B4").get_worksheet_by_name("Searches").write("B2", "March")
    assert_same(read_log(full), read_log(path))
    with xlsxwriter.Workbook(path) as book:
        full.drop("click", "purchase", "revenue").write_excel(book, "Shown")
        full.filter(click=1).drop("item_id").write_excel(book, "Clicks")
    with pytest.raises(InputError, match=r"several sheets.*log\.xlsx#Shown"):
        read_log(path)
    np.testing.assert_array_equal(read_log(f"{path}#Shown", clicks=f"{path}#Clicks").click, read_log(full).click)
    full.with_columns(list_id=pl.col("list_id") + 10**15).write_excel(path)
    with pytest.raises(InputError, match="lost its last digits"):
        read_log(path)


def test_names_that_look_like_patterns(full, tmp_path):
    names = {"price": "^x$", "brand": "*", "click": "^.*$", "reviews": "x", "query": "^q$", "timestamp": "^t$"}
    table = full.rename(names)
    table.write_csv(tmp_path / "log.csv")
    table.write_parquet(tmp_path / "log.parquet")
    for source in table, tmp_path / "log.csv", tmp_path / "log.parquet":
        log = read_log(source, click="^.*$", query="^q$", timestamp="^t$")
        assert log.encoder.names == ("^x$", "*", "in_stock", "x")
        np.testing.assert_array_equal(log.matrix(), read_log(full).matrix())
        np.testing.assert_array_equal(log.encoder.matrix(table), log.matrix())


def test_ranklens(shared_data):
    log = read_log(shared_data / "ranklens" / "events.jsonl.gz")
    assert (log.n_lists, log.n_rows, log.click.sum()) == (9_800, 9_800 * 24, 46_125)
    assert log.reading.features["genres"] == log.reading.features["actors"] == "list"
    assert {"title", "description"} <= log.reading.left_out.keys()


def test_public_graded_sets(shared_data):
    log = read_log(shared_data / "mq2008")
    assert (log.n_lists, log.label.max()) == (784, 2)
    path = shared_data / "lightgbm-example" / "rank.test"
    values, labels = load_svmlight_file(str(path), zero_based=False)
    table = read_table(path)
    np.testing.assert_array_equal(table.drop("label", "list_id").to_numpy(), values.toarray())
    assert (table["label"].to_list(), read_log(path).n_lists) == (labels.tolist(), 50)
