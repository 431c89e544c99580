import gzip
import json

import pandas as pd
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import read_log, read_table, sources


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_python_json(table):
    rows = table.cast({"timestamp": pl.String}).with_columns(pl.col("revenue").fill_null(float("nan"))).to_dicts()
    return "".join(json.dumps(row) + "\n" for row in rows)


def with_thousands(table):
    text = [None if value is None else f"{value:,.2f}" for value in table["revenue"]]
    return table.with_columns(revenue=pl.Series(text)).write_csv()


TEXTS = {
    "csv": lambda table: table.write_csv(),
    "tsv": lambda table: table.write_csv(separator="\t"),
    "pipes": lambda table: table.write_csv(separator="|", null_value="NULL"),
    "german": lambda table: table.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M"),
    "quoted commas": lambda table: table.write_csv(decimal_comma=True, quote_style="always"),
    "thousands": with_thousands,
    "excel": lambda table: table.write_csv(include_bom=True, line_terminator="\r\n"),
    "windows with blank rows": lambda table: "Searches\r\n\r\n" + table.write_csv(line_terminator="\r\n\r\n"),
    "old mac": lambda table: table.write_csv(line_terminator="\r"),
    "title": lambda table: "Searches, March\n\n" + table.write_csv() + "\n\n",
    "padded title": lambda table: "Searches" + "," * 12 + "\n" + table.write_csv() + "," * 12 + "\n",
    "header twice": lambda table: table[:100].write_csv() + table[100:].write_csv(),
    "names": lambda table: table.rename({"click": " CLICK ", "list_id": "List ID"}).write_csv(),
    "words": lambda table: table.with_columns(
        pl.col("click", "in_stock").cast(int).replace_strict({1: "Yes", 0: "No"})
    ).write_csv(null_value="NA"),
    "no last newline": lambda table: table.write_csv().rstrip(),
    "gzip": lambda table: gzip.compress(table.write_csv().encode()),
    "json lines": lambda table: table.write_ndjson(),
    "python json": as_python_json,
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_files_give_the_frames_result(full, assert_same, tmp_path, monkeypatch, kind):
    assert_same(read_log(full), read_log(saved(tmp_path / "log [1].txt", TEXTS[kind](full))))
    monkeypatch.setattr(sources, "LARGE_TEXT", 1)
    assert_same(read_log(full), read_log(saved(tmp_path / "log [1].csv", TEXTS[kind](full))))


def test_other_tables_give_the_same_result(full, assert_same, tmp_path):
    full.write_parquet(tmp_path / "log.parquet")
    pandas = full.to_pandas()
    zoned = pandas.assign(timestamp=pandas["timestamp"].dt.tz_localize("UTC").dt.tz_convert("Asia/Shanghai"))
    others = [
        tmp_path / "log.parquet",
        full.lazy(),
        full.to_arrow(),
        full.cast({"brand": pl.Categorical, "query": pl.Categorical}),
        pandas.set_index("list_id"),
        pandas.convert_dtypes(),
        pandas.astype(object),
        pandas.astype({"brand": "category", "query": "category"}),
        full.to_pandas(use_pyarrow_extension_array=True),
        zoned,
    ]
    for source in others:
        assert_same(read_log(full), read_log(source))


def test_a_large_pandas_categorical_keeps_its_missing_values():
    values = ["b", None, "a"] * 1000
    assert read_table(pd.DataFrame({"x": pd.Categorical(values)}))["x"].to_list() == values


def test_folders_globs_and_lists_of_files(full, assert_same, tmp_path):
    full[:100].write_csv(tmp_path / "a.csv")
    full[100:].select(reversed(full.columns)).write_csv(tmp_path / "b.csv")
    saved(tmp_path / "_SUCCESS", "")
    for source in tmp_path, tmp_path / "*.csv", [tmp_path / "a.csv", tmp_path / "b.csv"]:
        assert_same(read_log(full), read_log(source))
    full[100:].with_columns(click=pl.lit("oops")).write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"row 1 of b\.csv"):
        read_log(tmp_path)
    full[100:].drop("click").write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has no column 'click'"):
        read_log(tmp_path)


def test_a_partitioned_parquet_folder(full, assert_same, tmp_path):
    for (user,), part in full.group_by("user_id"):
        (tmp_path / f"user_id={user}").mkdir()
        part.drop("user_id").write_parquet(tmp_path / f"user_id={user}" / "part.parquet")
    assert_same(read_log(full), read_log(tmp_path))


def test_a_parquet_file_that_changes_is_not_mixed_with_its_old_self(full, tmp_path):
    full.write_parquet(tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet")
    full.reverse().write_parquet(tmp_path / "log.parquet")
    with pytest.raises(InputError, match="has changed"):
        log.matrix()


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_other_encodings_must_be_named(full, assert_same, tmp_path, encoding):
    path = saved(tmp_path / "log.csv", full.write_csv().encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_log(path)
    assert_same(read_log(full), read_log(path, encoding=encoding))


def test_an_index_that_pandas_wrote_is_no_feature(full, tmp_path):
    full.to_pandas().to_csv(tmp_path / "log.csv")
    assert read_log(tmp_path / "log.csv").encoder.names == read_log(full).encoder.names


def test_nothing_is_lost_from_candidates(tmp_path):
    text = "id,long,version,hex,n,x\n007,12345678901234567890123,1.10,12e3,1,0.5\n8,12345678901234567890124,1.1,4,2,\n"
    table = read_table(saved(tmp_path / "candidates.csv", text))
    assert table.dtypes == [*[pl.String] * 4, pl.Int64, pl.Float64]
    assert table.write_csv() == text


def test_a_type_is_judged_on_the_whole_column(tmp_path):
    table = read_table(saved(tmp_path / "late.csv", "a;b;c\n" + "1;2;3\n" * 3000 + "007;2,5;x\n"))
    assert table.row(-1) == ("007", 2.5, "x")


def test_a_comma_that_could_mean_either_is_not_guessed(tmp_path):
    path = saved(tmp_path / "candidates.csv", "id;price\na;1,234\n")
    with pytest.raises(InputError, match=r"row 1: '1,234' in column 'price'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=",")["price"][0] == 1.234
    assert read_table(path, decimal=".")["price"][0] == 1234
    assert read_table(saved(path, "a;b;c\n1,234;0,5;1.234\n")).row(0) == (1.234, 0.5, 1234)


def test_a_stray_word_does_not_make_numbers_into_categories(full, tmp_path):
    table = full.with_columns(full["price"].cast(pl.String).scatter(17, "ask"))
    with pytest.raises(InputError, match=r"'price', row 18 of log\.csv: 'ask'.*--categorical"):
        read_log(saved(tmp_path / "log.csv", table.write_csv()))
    assert "ask" in read_log(table, categorical=["price"]).encoder.categories["price"]


HEADER = "list_id,position,click\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv", "", "is empty"),
        ("log.csv", HEADER, "has no rows"),
        ("log.csv", HEADER + "1,1,0\n1,2", "Line 3 .* 2 fields.*cut short"),
        ("log.csv", HEADER + '"a,b,c",1,0\n1,2\n1,3,0\n', "Line 3 .* 2 fields"),
        ("log.jsonl", '# exported\n{"click": 1}\n', "Line 1 .*JSON"),
        ("log.csv", HEADER + "1,1\n1,2,0\n", "Line 2 .* 2 fields"),
        ("log.csv", HEADER + "1,1,0\n1,2,0,5\n1,3,0\n", "Line 3 .* 4 fields"),
        ("log.csv", HEADER + '1,1,0\n1,2,"1', "cut short|quotation"),
        ("log.csv", HEADER + "1,1,1\n1,2,1\nTotal,,2\n", "totals"),
        ("log.csv", "a,b,a\n1,2,3\n", "Two columns"),
        ("log.csv.gz", gzip.compress((HEADER + "1,1,0\n" * 99).encode())[:-12], "cut short"),
        ("log.jsonl", '{"click": 1}\n{"click"', "Line 2 .*cut short"),
        ("log.parquet", b"PAR1 and then nothing", "Cannot read"),
        ("log.parquet", b"", "Cannot read"),
        ("log.xlsx", b"PK\x03\x04", "cut short or damaged"),
    ],
)
@pytest.mark.parametrize("large", [1, 10**9])
def test_broken_files(tmp_path, monkeypatch, name, content, message, large):
    monkeypatch.setattr(sources, "LARGE_TEXT", large)
    with pytest.raises(InputError, match=message) as error:
        read_log(saved(tmp_path / name, content))
    assert name in str(error.value)


def test_missing_files(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_log(tmp_path / "*.csv")
    with pytest.raises(InputError, match="holds no CSV"):
        read_log(tmp_path)


def test_other_spellings_of_the_same_text_number_and_time(full, assert_same):
    table = full.with_columns(brand=pl.col("brand").replace("Acme", "Café"))
    wide = str.maketrans("0123456789.", "".join(chr(ord(char) + 0xFEE0) for char in "0123456789."))
    other = table.with_columns(
        brand=table["brand"].scatter((table["brand"] == "Café").arg_true()[0], "Cafe\u0301"),
        price=pl.Series([str(price).translate(wide) for price in table["price"]]),
        timestamp=(pl.col("timestamp") - pl.datetime(1899, 12, 30)).dt.total_seconds() / 86_400,
    )
    assert_same(read_log(table), read_log(other))


def test_an_inch_mark_is_text(tmp_path):
    assert read_table(saved(tmp_path / "tv.tsv", 'name\tn\n55" TV\t1\nradio\t2\n'))["name"].to_list() == [
        '55" TV',
        "radio",
    ]


@pytest.mark.parametrize("name", ["log.arrow", "log.feather", "log.arrows"])
def test_arrow_files_and_streams(full, assert_same, tmp_path, name):
    path = tmp_path / name
    (full.write_ipc_stream if name.endswith("s") else full.write_ipc)(
        path, compression="lz4" if "feather" in name else None
    )
    assert_same(read_log(path), read_log(full))
    assert_same(read_log(tmp_path), read_log(full))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=f"Cannot read {name}"):
        read_log(path)


@pytest.mark.parametrize("keyword", ["events", "clicks", "purchases"])
def test_a_file_of_feedback_may_still_be_empty(full, assert_same, tmp_path, keyword):
    (empty := tmp_path / "feedback.jsonl").touch()
    assert_same(read_log(full, **{keyword: empty}), read_log(full))
    log = read_log(full.drop("click", "purchase", "revenue"), **{keyword: empty})
    assert not log.click.any()
    assert "feedback.jsonl has no rows." in log.reading.notes


def test_a_wrong_clock_counts_as_the_latest_time(full):
    ahead = pl.when(list_id=3).then(pl.datetime(2099, 1, 1)).otherwise("timestamp")
    log = read_log(full.with_columns(timestamp=ahead))
    assert log.time[3] == log.time.max() == read_log(full).time.max()
    assert any("wrong clock" in note for note in log.reading.notes)
