"""Features that hold a list of categories, such as a film's genres.

A model takes numbers, so such a column becomes several: a 0 or 1 for each of its most frequent members, the length of
the list, and as a category the most frequent of the remaining members. An absent list is missing in all of them.
"""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.distinct import distinct_values
from clickrank.log.values import FEW_ROWS, NO_TEXT_WORDS, from_objects, is_text

# Members with a column of their own. Each is one bit of a 64-bit number.
MAX_FLAGS = 64
# Text holds lists if this share of it has a bar, as in Action|Comedy.
WITH_BARS = 0.2
BRACKETED = r"(?s)^\s*\[.*\]\s*$"


def derived_names(source: str, members: Sequence[str]) -> list[str]:
    """The columns that a list feature can give: its flags, its length and its other member, in that order."""
    return [*(f"{source}={member}" for member in members), count_name(source), other_name(source)]


def count_name(source: str) -> str:
    return f"{source}#count"


def other_name(source: str) -> str:
    return f"{source}#other"


def is_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array)


def holds_lists(glimpse: pl.Series, bars: bool = True) -> bool:
    """Whether a column holds lists, by its type or as text: ["a", "b"], ['a', 'b'], [a, b] or a|b."""
    if not is_text(glimpse.dtype):
        return is_list(glimpse.dtype)
    text = glimpse.cast(pl.String).drop_nulls()
    text = text.filter(~text.is_in(NO_TEXT_WORDS))
    if text.is_empty():
        return False
    with_bars = text.str.contains("|", literal=True).sum() if bars else 0
    return text.str.contains(BRACKETED).all() or with_bars >= WITH_BARS * len(text)


def parse_list(value: Any) -> list[Any] | None:
    """The members of one value. A single category is a list of one."""
    if not isinstance(value, str):
        if isinstance(value, list | tuple | set | np.ndarray):
            return list(value)
        return None if value is None or value != value else [value]
    text = value.strip()
    if text in NO_TEXT_WORDS:
        return None
    if text[0] != "[" or text[-1] != "]":
        return text.split("|")
    with suppress(ValueError, RecursionError):
        return list(json.loads(text))
    # NumPy prints ['a' 'b'], which Python would read as one word.
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return list(ast.literal_eval(text.replace("' '", "', '").replace("'\n '", "', '")))
    return [part.strip() for part in text[1:-1].split(",")]


class Flat(NamedTuple):
    """Lists laid end to end."""

    members: pl.Series
    lengths: NDArray[np.int64]  # -1 for an absent list
    of_row: NDArray[Any] | None = None  # each row's list, where equal rows share one

    @classmethod
    def of_values(cls, values: Sequence[Any]) -> "Flat":
        lists = [value if type(value) is list else parse_list(value) for value in values]
        lengths = np.array([-1 if members is None else len(members) for members in lists], np.int64)
        return cls(from_objects("member", [member for members in lists if members for member in members]), lengths)

    @classmethod
    def of(cls, column: pl.Series) -> "Flat":
        if len(column) <= FEW_ROWS:
            return cls.of_values(column.to_list())
        if is_list(column.dtype):
            return cls.of_lists(column)
        distinct = distinct_values(column)
        values = distinct.values.to_list()
        with suppress(ValueError, TypeError, RecursionError):  # all at once, if all are JSON
            parsed = json.loads(f"[{','.join(value or 'null' for value in values)}]")
            values = parsed if len(parsed) == len(values) and set(map(type, parsed)) <= {list, type(None)} else values
        return cls.of_values(values)._replace(of_row=distinct.index)

    @classmethod
    def of_lists(cls, column: pl.Series) -> "Flat":
        lists = column.alias("member")
        lists = lists.arr.to_list() if isinstance(lists.dtype, pl.Array) else lists
        lengths = lists.list.len().cast(pl.Int64).fill_null(-1).to_numpy()
        return cls(lists.explode(empty_as_null=False, keep_nulls=False), lengths)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The list that each member is in."""
        return np.repeat(np.arange(len(self.lengths)), np.maximum(self.lengths, 0))


class Summary(NamedTuple):
    """All that a model takes from each row's list."""

    flags: NDArray[np.uint64]
    count: NDArray[np.float32]  # type: ignore[assignment]
    other: NDArray[np.float32]
    n_flags: int

    @classmethod
    def of(cls, flat: Flat, codes: NDArray[Any], n_flags: int) -> "Summary":
        """`codes` numbers the members: the flagged ones first, then the others, and NaN for the unknown."""
        owners, flagged, rare = flat.owners, codes < n_flags, codes >= n_flags
        flags, other = np.zeros(len(flat.lengths), np.uint64), np.full(len(flat.lengths), np.inf, np.float32)
        np.bitwise_or.at(flags, owners[flagged], np.uint64(1) << codes[flagged].astype(np.uint64))
        np.minimum.at(other, owners[rare], codes[rare] - n_flags)
        other[np.isinf(other)] = np.nan
        summary = cls(flags, np.where(flat.lengths < 0, np.nan, flat.lengths).astype(np.float32), other, n_flags)
        return summary if flat.of_row is None else summary.take(flat.of_row)

    def take(self, rows: NDArray[Any]) -> "Summary":
        return Summary(self.flags[rows], self.count[rows], self.other[rows], self.n_flags)

    def column(self, at: int) -> NDArray[np.float32]:
        """One column, by its place among `derived_names`."""
        if at >= self.n_flags:
            return self.count if at == self.n_flags else self.other
        return np.asarray(((self.flags & np.uint64(1 << at)) != 0) + 0 * self.count)

    def block(self) -> NDArray[np.float32]:
        """Every column at once, which for a few rows is much quicker."""
        octets = self.flags.astype("<u8").view(np.uint8).reshape(-1, 8)
        block = np.unpackbits(octets, axis=1, count=self.n_flags + 2, bitorder="little").astype(np.float32)
        block[np.isnan(self.count)] = np.nan
        block[:, -2], block[:, -1] = self.count, self.other
        return block
