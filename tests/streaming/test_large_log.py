"""A log that is read in parts must be the log that is read whole."""

import gc
import gzip
import tempfile

import numpy as np
import polars as pl
import pytest

import clickrank
from clickrank import InputError, LargeLog, Log
from clickrank.streaming.budget import Budget

SMALL = "16MB"


def assert_same_log(large, whole):
    assert isinstance(large, LargeLog)
    assert len(large.shards.shards) > 2
    assert large.reading.counts.items() <= whole.reading.counts.items()
    for part in "roles", "features", "dropped":
        assert getattr(large.reading, part) == getattr(whole.reading, part)
    assert set(whole.reading.notes) <= set(large.reading.notes)
    for part in "layouts", "widths", "layout", "position", "row", "column", "page":
        np.testing.assert_array_equal(getattr(large.pilot.slots, part), getattr(whole.slots, part))
    shown = np.bincount(whole.slot[~whole.pinned], minlength=len(whole.slots))
    np.testing.assert_array_equal(large.counts().impressions, shown)


@pytest.mark.parametrize("order", ["by list", "any", "interleaved"])
def test_lists_that_are_split_across_files_are_put_together(shop, write_files, order):
    table = shop.table
    if order == "any":
        table = table.sample(fraction=1, shuffle=True, seed=0)
    elif order == "interleaved":
        table = table.sort(pl.col("list_id") + pl.col("position") * 10)
    folder = write_files(table)
    assert_same_log(clickrank.read_log(folder, memory=SMALL), shop.log)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_text_files_are_converted_in_chunks(shop, write_files, suffix):
    folder = write_files(shop.table.with_columns(note=pl.lit('two\nlines, "quoted"')), count=1, suffix=suffix)
    large = clickrank.read_log(folder, memory=SMALL)
    assert len(large.shards.source.parts) > 2
    assert_same_log(large, clickrank.read_log(folder))


def test_a_compressed_file_with_a_title_keeps_its_header_in_every_chunk(shop, tmp_path):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(b"Searches\r\n" + shop.table.write_csv(separator=";").encode(), 1))
    assert_same_log(clickrank.read_log(path, memory=SMALL), clickrank.read_log(path))


@pytest.mark.parametrize("kind", ["frame", "lazy", "pandas"])
def test_tables_are_read_in_parts_under_a_stated_budget(shop, kind):
    source = {"frame": shop.table, "lazy": shop.table.lazy(), "pandas": shop.table.to_pandas()}[kind]
    assert_same_log(clickrank.read_log(source, memory=SMALL), shop.log)


def test_what_fits_is_an_ordinary_log(shop, write_files):
    assert isinstance(clickrank.read_log(write_files(shop.table)), Log)


def test_later_files_may_add_and_widen_columns(shop, write_files):
    folder = write_files(shop.table)
    last = pl.read_parquet(folder / "day3.parquet")
    changed = {
        "rating": pl.col("f0") * pl.col("f1"),
        "f2": pl.col("f2").cast(pl.Float64),
        "list_id": pl.col("list_id").cast(pl.String),
    }
    last.with_columns(**changed).write_parquet(folder / "day3.parquet")
    large = clickrank.read_log(folder, memory=SMALL)
    assert_same_log(large, clickrank.read_log(folder))
    assert "rating" in clickrank.fit(large, trees=2).features


def test_one_slot_0_anywhere_shifts_every_shard(shop, write_files):
    first_of_last = (pl.col("list_id") == pl.col("list_id").max()) & (pl.col("position") == 1)
    table = shop.table.drop("row", "column", strict=False).with_columns(pl.col("position") - first_of_last)
    large = clickrank.read_log(write_files(table), memory=SMALL)
    assert_same_log(large, clickrank.read_log(table))
    assert large.pilot.slots.position.max() == 13


def test_dropped_rows_and_notes_are_counted_over_all_shards(shop, write_files):
    table = pl.concat([shop.table, shop.table[::1000]]).with_row_index("at")
    table = table.with_columns(
        list_id=pl.when(pl.col("at") % 997 != 5).then("list_id"),
        click=pl.col("click").cast(pl.Int8) * (1 + (pl.col("list_id") % 50 == 0)),
    ).drop("at")
    options = {"where": "list_id IS NULL OR list_id >= 2000"}  # no row of the first file is left
    whole = clickrank.read_log(table, **options)
    assert len(whole.reading.dropped) >= 3
    assert any("count above 1" in note for note in whole.reading.notes)
    assert_same_log(clickrank.read_log(write_files(table), memory=SMALL, **options), whole)


def test_a_bad_value_is_named_by_its_file_and_row(shop, write_files):
    folder = write_files(shop.table.sample(fraction=1, shuffle=True, seed=1))
    day = pl.read_parquet(folder / "day2.parquet")
    day[6999, "row"] = -4
    day.write_parquet(folder / "day2.parquet")
    with pytest.raises(InputError, match=r"Column 'row', row 7,000 of day2\.parquet: '-4' is negative"):
        clickrank.read_log(folder, memory=SMALL)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"where": "position > 99"}, "meets the condition"),
        ({}, {"click": "clicked"}, "no column 'clicked'"),
        ({"list_id": pl.lit(1)}, {}, "list_id"),
    ],
)
def test_mistakes(shop, write_files, change, options, message):
    with pytest.raises(InputError, match=message):
        clickrank.read_log(write_files(shop.table.with_columns(**change)), memory=SMALL, **options)


def test_what_cannot_be_read_in_parts_is_refused_with_its_size(shop, write_files):
    joined = {"source": write_files(shop.table), "items": pl.DataFrame({"item_id": [1], "price": [2.0]})}
    arrays = {"source": shop.table.group_by("list_id").agg("item_id", "click", "f0")}
    for options in joined, arrays:
        with pytest.raises(InputError, match=r"cannot be read in parts\. Read whole, .* needs about \d+ MB"):
            clickrank.read_log(**options, memory="2MB")


def test_a_condition_that_holds_for_part_of_a_list_leaves_it_out_whole(shop):
    large, whole = (clickrank.read_log(shop.table, where="f1 < 2", memory=size) for size in (SMALL, None))
    assert_same_log(large, whole)
    assert (np.diff(large.pilot.starts) == 12).all()


def test_a_file_that_changes_is_noticed(shop, write_files):
    folder = write_files(shop.table)
    large = clickrank.read_log(folder, memory=SMALL)
    shop.table.head(10).write_parquet(folder / "day1.parquet")
    with pytest.raises(InputError, match=r"day1\.parquet has changed"):
        clickrank.estimate_bias(large)


def test_temporary_files_go_with_the_log(shop, write_files, tmp_path, monkeypatch):
    folder, scratch = write_files(shop.table), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    large = clickrank.read_log(folder, memory=SMALL)
    clickrank.fit(large, trees=1)
    assert list(scratch.rglob("*.parquet"))
    del large
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("given", "total"), [("4GB", 4e9), ("1.5 GiB", 1.5 * 2**30), ("500m", 5e8), (2e9, 2e9)])
def test_sizes(given, total):
    assert Budget.of(given).total == total


@pytest.mark.parametrize("given", [4, "lots", "-1GB", "nan", True])
def test_sizes_that_mean_nothing(given):
    with pytest.raises(InputError, match="such as 8GB"):
        Budget.of(given)
