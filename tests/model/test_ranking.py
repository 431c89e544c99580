import numpy as np
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import Reading, read_log
from clickrank.model.ranking import rank_rows


def ranked(candidates, reading=None, list_id=None):
    """Rank by the column x."""
    candidates = pl.DataFrame(candidates) if isinstance(candidates, dict) else candidates
    return rank_rows(candidates, lambda frame: frame["x"].cast(pl.Float64).to_numpy(), reading or Reading(), list_id)


def ranks(*arguments, **options):
    return ranked(*arguments, **options)["rank"].to_list()


def test_rows_keep_their_order_and_columns():
    rows = pl.DataFrame({"list_id": ["b", "a", "b", "a"], "x": [1.0, 5.0, 2.0, 4.0]})
    result = ranked(rows)
    assert result.drop("score", "rank").equals(rows)
    assert result["score"].to_list() == [1, 5, 2, 4]
    assert result["rank"].to_list() == [2, 1, 1, 2]


def test_lists_are_the_named_column_else_the_remembered_one_else_the_query_else_everything():
    rows = pl.DataFrame({"own": [1, 2, 3, 4], "search": [1, 1, 2, 2], "query": list("abab"), "x": [4, 3, 2, 1]})
    reading = Reading(roles={"list_id": "search"})
    assert ranks(rows, reading, "own") == [1, 1, 1, 1]
    assert ranks(rows, reading) == [1, 2, 1, 2]
    assert ranks(rows.drop("search"), reading) == [1, 1, 2, 2]
    assert ranks(rows.drop("search", "query"), reading) == [1, 2, 3, 4]
    with pytest.raises(InputError, match="no column 'serch'"):
        ranked(rows, reading, "serch")


def test_a_row_without_a_list_has_a_score_and_no_rank():
    result = ranked({"list_id": [1, None, 1], "x": [1, 9, 2]})
    assert result.select("score", "rank").rows() == [(1, 2), (9, None), (2, 1)]


def test_the_inputs_own_score_and_rank_are_kept():
    result = ranked({"x": [1, 2], "score": [7, 8], "input_score": [5, 6], "rank": [1, 2]})
    assert result.columns == ["x", "input_input_score", "input_score", "input_rank", "score", "rank"]
    assert result.row(0) == (1, 7, 5, 1, 1, 2)


def test_ids_in_a_text_file_keep_their_zeros(tmp_path):
    (tmp_path / "c.csv").write_text("list_id,item_id,x\n07,001,1\n7,002,2\n07,003,3\n")
    assert ranked(tmp_path / "c.csv").select("item_id", "rank").rows() == [("001", 2), ("002", 1), ("003", 1)]


def test_no_rows():
    assert ranked(pl.DataFrame(schema={"list_id": pl.Int64, "item_id": pl.String, "x": pl.Float64})).shape == (0, 5)


@pytest.mark.parametrize(
    ("slots", "expected"),
    [
        ({}, [4, 2, 3, 1]),
        ({"position": [0, 1, 2, 3]}, [4, 2, 3, 1]),
        ({"position": [9, 1, 4, 7]}, [4, 1, 3, 2]),
        ({"position": [None, 3, None, None]}, [4, 3, 2, 1]),
        ({"position": [None, 10, None, None]}, [3, 10, 2, 1]),
        ({"row": [1, 2, 1, 2], "column": [1, 1, 2, 2]}, [4, 3, 2, 1]),
        ({"page": [1, 2, 1, 2], "position": [1, 2, 2, 1]}, [3, 4, 2, 1]),
    ],
)
def test_a_pinned_row_keeps_its_slot(slots, expected):
    assert ranks({"x": [1, 9, 2, 3], "pinned": [0, 1, 0, 0], **slots}) == expected


def test_a_pinned_position_counts_as_the_log_did():
    log = read_log(pl.DataFrame({"list_id": [1, 1], "position": [0, 1], "click": [1, 0]}))
    assert ranks({"x": [1, 9, 2], "pinned": [0, 1, 0], "position": [None, 1, None]}, log.reading) == [3, 2, 1]


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({"position": [1, None, 2]}, "row 2 .* has no position"),
        ({"position": [1, 1, None]}, "row 2 .* another pinned row"),
        ({"position": [1, 2, None], "page": [1, 2, None]}, "some rows have no page or no position"),
    ],
)
def test_a_pinned_row_without_a_clear_slot_is_refused(slots, message):
    with pytest.raises(InputError, match=message):
        ranked({"x": [1, 2, 3], "pinned": [1, 1, 0], **slots})


@pytest.mark.parametrize("seed", range(5))
def test_ranks_match_a_plain_sort_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    rows = [
        {"list_id": group, "item_id": int(item), "position": slot, "x": rng.integers(3), "pinned": rng.random() < 0.3}
        for group in range(20)
        for slot, item in enumerate(rng.permutation(50)[: rng.integers(1, 9)], 1)
    ]
    expected = {}
    for group in range(20):
        own = [row for row in rows if row["list_id"] == group]
        free = iter(sorted((row for row in own if not row["pinned"]), key=lambda row: (-row["x"], row["item_id"])))
        expected |= {(group, (row if row["pinned"] else next(free))["item_id"]): row["position"] for row in own}
    result = ranked(pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=seed))
    assert {(group, item): rank for group, item, rank in result.select("list_id", "item_id", "rank").rows()} == expected
