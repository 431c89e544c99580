"""The public data sets, read from ../shared/data beside the checkout."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_files

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
EXPEDIA_ROLES = {"srch_id": "list_id", "prop_id": "item_id", "click_bool": "click", "random_bool": "randomized"}


def _graded(features, labels, lists):
    table = pl.DataFrame(np.vstack([part.toarray() for part in features]).astype(np.float32))
    return table.with_columns(list_id=lists, label=np.concatenate(labels))


def mq2008():
    parts = load_svmlight_files([FOLDER / "mq2008" / f"S{part}.txt" for part in range(1, 6)], query_id=True)
    return _graded(parts[0::3], parts[1::3], np.concatenate(parts[2::3]))


def lightgbm_example():
    files = [FOLDER / "lightgbm-example" / f"rank.{part}" for part in ("train", "test")]
    parts = load_svmlight_files(files)
    sizes = np.concatenate([np.loadtxt(f"{file}.query", dtype=int) for file in files])
    return _graded(parts[0::2], parts[1::2], np.repeat(np.arange(len(sizes)), sizes))


def expedia():
    """Expedia's searches with their roles under clickrank's names, in display order."""
    table = pl.read_parquet(FOLDER / "expedia" / "searches.parquet")
    names = EXPEDIA_ROLES | {"booking_bool": "purchase", "gross_bookings_usd": "revenue", "date_time": "timestamp"}
    return table.rename(names).sort("list_id", "position")


def fold_of(table, count, seed):
    """A fold for each row, the same for all rows of a list."""
    lists, index = np.unique(table["list_id"].to_numpy(), return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(lists)) % count)[index]
