"""The rows of a table that are still in the log, while it is being read."""

from collections.abc import Callable
from typing import SupportsInt, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.codes import Coded, code_ids, table_ids
from clickrank.log.names import find_column
from clickrank.log.reading import Reading
from clickrank.log.roles import option
from clickrank.log.table import Indices, Table

Result = TypeVar("Result")
Mask = NDArray[np.bool_]

ESSENTIAL = ("list_id", "position", "click")


class NothingLeftError(InputError):
    """Every row was dropped, for these reasons. That is no mistake in one shard of a large log."""

    dropped: dict[str, int]


class Rows:
    """Reads role columns for the rows that remain, and counts every row that goes."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.table = table
        self.reading = reading
        self.roles = reading.roles
        self.kept: Indices | None = None  # None while all rows remain

    def __len__(self) -> int:
        return self.table.n_rows if self.kept is None else len(self.kept)

    def source(self, rows: Indices) -> Indices:
        """Where some of the remaining rows are in the table."""
        return rows if self.kept is None else self.kept[rows]

    def place(self, row: SupportsInt) -> str:
        return self.table.place(int(self.source(np.array([row]))[0]))

    def read(self, role: str, parse: Callable[[pl.Series], Result]) -> Result:
        """Parse a role's column. An optional role's name may be a coincidence, so an error says how to decline it."""
        by_chance = role not in ESSENTIAL and find_column(role, [self.roles[role]])
        advice = f" If this column is not the {role}, leave it out with {option('ignore')}." if by_chance else ""
        with self.table.blaming(self.roles[role], self.kept, advice):
            return parse(self.table.column(self.roles[role], self.kept))

    def optional(self, role: str, parse: Callable[[pl.Series], Result]) -> Result | None:
        return self.read(role, parse) if role in self.roles else None

    def ids(self, role: str) -> Coded | None:
        if role not in self.roles or self.kept is not None:
            return self.optional(role, code_ids)
        return table_ids(self.table, self.roles[role])

    def settled(self, name: str, found: SupportsInt) -> int:
        """Record something about how slots are numbered. A shard follows its whole log, unless it shows more."""
        self.reading.numbering[name] = max(int(found), (self.table.whole or {}).get(name, 0))
        return self.reading.numbering[name]

    def drop(self, reasons: dict[str, Mask]) -> bool:
        """Drop the marked rows, each under the first reason that marks it, and say whether there were any."""
        gone = np.zeros(len(self), bool)
        for reason, marked in reasons.items():
            if count := int(np.count_nonzero(marked & ~gone)):
                self.reading.dropped[reason] = self.reading.dropped.get(reason, 0) + count
                gone |= marked
        if not gone.any():
            return False
        if gone.all():
            counts = "; ".join(f"{reason}: {count:,}" for reason, count in self.reading.dropped.items())
            error = NothingLeftError(f"No row of {self.table.name} is left to use ({counts}).")
            error.dropped = self.reading.dropped
            raise error
        self.kept = self.source(np.flatnonzero(~gone))
        return True
