import numpy as np
import polars as pl
import pytest

from clickrank.errors import InputError
from clickrank.log import folds, hold_out, read_log

LIST = pl.col("list_id")


@pytest.fixture
def table(shop):
    return shop(lists=500, length=3).with_columns(query=LIST % 50, user_id=LIST // 4, timestamp=1_700_000_000 - LIST)


def test_auto_prefers_repeating_queries_then_time(table):
    assert hold_out(read_log(table)).by == "query"
    assert hold_out(read_log(table.with_columns(query=LIST))).by == "time"
    assert hold_out(read_log(table.with_columns(query=1, timestamp=5))).by == "list"


def test_by_time_holds_out_the_latest(table):
    assert np.flatnonzero(hold_out(read_log(table), "time", share=0.1).mask).tolist() == list(range(50))


@pytest.mark.parametrize("split", ["query", "user"])
def test_groups_stay_whole(table, split):
    log = read_log(table)
    groups, held, fold = getattr(log, split), hold_out(log, split).mask, folds(log, split, 5)
    assert held.sum() == 100
    assert not set(groups[held]) & set(groups[~held])
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert np.bincount(fold).tolist() == [100] * 5


def test_the_seed_decides(table):
    log = read_log(table)
    first, again, other = (hold_out(log, "list", seed=seed).mask for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first & other).sum() < 40


def test_one_huge_query_leaves_no_fold_empty(table):
    log = read_log(table.with_columns(query=LIST.clip(0, 4)))
    for seed in range(10):
        assert set(folds(log, "query", 5, seed)) == set(range(5))
        assert 0 < hold_out(log, "query", seed=seed).mask.sum() < log.n_lists


def test_mistakes(table):
    log = read_log(table.drop("user_id").with_columns(query=1))
    for split, message in ("user", "--user-id"), ("query", "only 1"), ("day", "Choose one of"):
        with pytest.raises(InputError, match=message):
            hold_out(log, split)
    with pytest.raises(InputError, match="between 0 and 1"):
        hold_out(log, share=1)
