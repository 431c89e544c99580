import polars as pl
import pytest

import clickrank


def test_features_writes_clicks_over_examination(shell):
    rows = {
        "list_id": [1, 1, 2, 2],
        "position": [1, 2, 1, 2],
        "item_id": ["007", "b", "b", "007"],
        "click": [1, 0, 0, 1],
    }
    pl.DataFrame(rows).write_csv("tiny.csv")
    pl.DataFrame({"position": [1, 2], "examination": [1.0, 0.25]}).write_csv("curve.csv")
    shell.ok("features tiny.csv --table curve.csv --smoothing 0 -o rates.parquet")
    rates = dict(pl.read_parquet("rates.parquet").select("item_id", "click_rate").iter_rows())
    assert rates == pytest.approx({"007": 2 / 1.25, "b": 0})


def test_features_names_an_unknown_key(shell):
    assert "colour" in shell.mistake("features log.csv --by colour -o rates.csv")


def test_update_takes_new_lists_once(shell, world):
    first, second = (world.table.filter(pl.col("list_id") % 2 == half) for half in (0, 1))
    clickrank.fit(first, trees=3).save("shop.model")
    second.write_csv("day.csv")
    result = shell.json("update shop.model day.csv")
    assert result["accepted"]
    assert [row["position"] for row in result["curve"]] == list(range(1, 9))
    assert len(clickrank.load("shop.model").trained_on) == 1500
    assert "was replaced" in shell.words("update shop.model day.csv")
    assert len(clickrank.load("shop.model").trained_on) == 1500


def test_a_failed_update_leaves_the_model(shell, world, tmp_path):
    before = (tmp_path / "shop.model").read_bytes()
    world.table.drop("f0").write_csv("day.csv")
    assert "f0" in shell.mistake("update shop.model day.csv")
    assert (tmp_path / "shop.model").read_bytes() == before
