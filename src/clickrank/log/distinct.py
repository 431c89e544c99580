"""A column as its distinct values and each row's index into them, so that text is tidied and looked up only once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.kernels import kernel

# From this many rows, text is told apart by a 64-bit hash, which is five times as fast as a join. Two of a million
# values share one in about 40 million such columns.
MANY_ROWS = 100_000
FIRST_SLOTS = 1 << 10


@dataclass(frozen=True, eq=False)
class Distinct:
    index: NDArray[np.unsignedinteger[Any]]
    values: pl.Series  # in no particular order; null may be one of them

    def take(self, rows: NDArray[np.int64]) -> "Distinct":
        """These rows, with only the values that they hold."""
        return Distinct(self.index.take(rows), self.values).used()

    def used(self) -> "Distinct":
        if (used := self.counts > 0).all():
            return self
        return Distinct((np.cumsum(used) - 1).astype(self.index.dtype)[self.index], self.values.filter(used))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.values))


def distinct_values(column: pl.Series) -> Distinct:
    if column.dtype == pl.String and len(column) >= MANY_ROWS:
        index, firsts = _number(column.hash().to_numpy(writable=True))
        values = column.gather(firsts) + ""  # a copy, which lets go of the column's text
    elif isinstance(column.dtype, pl.Enum):
        names = column.dtype.categories.alias(column.name).extend_constant(None, 1)
        return Distinct(column.to_physical().cast(pl.UInt32).fill_null(len(names) - 1).to_numpy(), names).used()
    else:
        rows = column.alias("value").to_frame()
        distinct = rows.unique().with_row_index("code")
        index = rows.join(distinct, on="value", how="left", nulls_equal=True, maintain_order="left")["code"].to_numpy()
        values = distinct["value"].alias(column.name)
    return Distinct(index.astype(np.min_scalar_type(len(values)), copy=False), values)


def _number(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Number the hashes in order of appearance, and give the row where each first appears."""
    index, firsts = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.uint32)
    slots, done, count = FIRST_SLOTS, 0, 0
    while done < len(hashes):
        done, count = _fill(hashes, index, firsts, np.zeros((slots, 2), np.uint64), done, count)
        slots *= 4
    return index, firsts[:count]


@kernel
def _fill(
    hashes: NDArray[np.uint64],
    index: NDArray[np.uint32],
    firsts: NDArray[np.uint32],
    table: NDArray[np.uint64],
    done: int,
    count: int,
) -> tuple[int, int]:
    """Enter the known hashes in an empty table, with their numbers plus 1, and go on until it is a quarter full."""
    mask, known = np.uint64(len(table) - 1), count
    for step in range(-known, len(hashes) - done):
        row = np.uint64(firsts[known + step] if step < 0 else done + step)
        slot = (hashes[row] >> np.uint64(32)) & mask
        while table[slot, 0] != hashes[row] and table[slot, 1]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot, 1]:
            if step >= 0:
                if 4 * count >= len(table):
                    return done + step, count
                firsts[count], index[row] = row, count
                count += 1
            table[slot, 0], table[slot, 1] = hashes[row], index[row] + 1
        index[row] = table[slot, 1] - np.uint64(1)
    return len(hashes), count
