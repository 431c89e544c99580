"""Numbering ids, in an order that depends on neither the rows' order nor the file's format."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.distinct import distinct_values
from clickrank.log.table import Indices, Table
from clickrank.log.values import EXACT_WHOLE, as_text, refuse

Codes = NDArray[np.int32]
MISSING = -1
# A table with an entry for every possible value beats sorting until it is this many times as long as the column.
DENSE = 4


class Coded(NamedTuple):
    """Each row's index into `ids`, or MISSING. The ids are sorted: Int64 if all are whole numbers, else text."""

    codes: Codes
    ids: pl.Series


def exact_ids(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        limit = EXACT_WHOLE.get(type(column.dtype), 0)
        rounded = column.fill_nan(None).abs() > limit
        refuse(column, rounded, "is an id stored as a float, which has lost its last digits. Load the ids as text")
    return column


def code_ids(column: pl.Series) -> Coded:
    """Number a column of ids. Only its distinct values are tidied and sorted."""
    if column.dtype.is_integer() and not column.has_nulls():
        numbers = column if column.dtype == pl.Int32 else column.cast(pl.Int64, strict=False)
        if not numbers.has_nulls():
            codes, whole = code_integers(numbers.to_numpy())
            return Coded(codes, pl.Series(whole))
    distinct = distinct_values(exact_ids(column))
    ranks, ids = code_distinct(distinct.values)
    return Coded(ranks[distinct.index], ids)


def table_ids(table: Table, column: str) -> Coded:
    """Number a whole column, once however many steps need it."""
    if ("ids", column) not in table.memo:
        with table.blaming(column, None):
            table.memo["ids", column] = code_ids(table.column(column))
    coded: Coded = table.memo["ids", column]
    return coded


def code_distinct(distinct: pl.Series) -> Coded:
    """Number values that are spelt differently. Some may still be one id, as 1 and 1.0 are."""
    text = as_text(distinct)
    numbers = text.cast(pl.Int64, strict=False)
    ids = numbers if numbers.cast(pl.String).equals(text) else text
    ranks = (ids.rank("dense").cast(pl.Int32) - 1).fill_null(MISSING).to_numpy()
    known = np.flatnonzero(ranks != MISSING)
    holders = np.empty(ranks.max(initial=MISSING) + 1, np.int64)
    holders[ranks[known]] = known
    return Coded(ranks, ids.gather(holders))


def code_integers(values: NDArray[Any]) -> tuple[Codes, Indices]:
    """The same as `np.unique` with the inverse first, but without a sort where the values are close together."""
    if not len(values):
        return np.empty(0, np.int32), np.empty(0, np.int64)
    low, high = int(values.min()), int(values.max())
    if high - low < DENSE * len(values):
        offsets = np.subtract(values, low, dtype=np.int64)
        present = np.zeros(high - low + 1, bool)
        present[offsets] = True
        if present.all():
            return offsets.astype(np.int32), np.arange(low, high + 1)
        return (np.cumsum(present, dtype=np.int32) - 1).take(offsets), np.flatnonzero(present) + low
    distinct = distinct_values(pl.Series(values))
    ids, ranks = np.unique(distinct.values.to_numpy(), return_inverse=True)
    return ranks.astype(np.int32)[distinct.index], ids.astype(np.int64)


def stable_order(keys: Indices) -> Indices | None:
    """The order that sorts keys from 0 up, or None if they are sorted already."""
    if (keys[1:] >= keys[:-1]).all():
        return None
    row_bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + row_bits > 63:
        return np.argsort(keys, kind="stable")
    # Sorting numbers is several times faster than finding their order, so each key carries its row.
    packed = keys << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed
