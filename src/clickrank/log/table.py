"""A source of rows, whatever it came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.values import BadValueError

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns that are in memory, or still in Parquet files and read when they are asked for."""

    name: str
    data: pl.DataFrame | pl.LazyFrame
    files: tuple[tuple[str, int], ...] = ()  # each file's name and number of rows
    notes: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> pl.Schema:
        return self.data.collect_schema()

    @cached_property
    def names(self) -> list[str]:
        return self.schema.names()

    @property
    def subject(self) -> str:
        """The name as it starts a sentence."""
        return self.name if self.files else self.name.capitalize()

    @property
    def n_rows(self) -> int:
        return self.data.height if isinstance(self.data, pl.DataFrame) else sum(rows for _, rows in self.files)

    def column(self, name: str, rows: Indices | None = None) -> pl.Series:
        if isinstance(self.data, pl.DataFrame):
            column = self.data.get_column(name)
        else:
            with reading(self.name):
                column = self.data.select(pl.nth(self.names.index(name))).collect().to_series()
        return column if rows is None else column.gather(rows)

    def frame(self, names: Sequence[str], rows: Indices | None = None) -> pl.DataFrame:
        return pl.DataFrame([self.column(name, rows) for name in names])

    def place(self, row: int) -> str:
        """Name a row as its owner would find it: counted from 1, below the header, within its own file."""
        for name, rows in self.files:
            if row < rows:
                return f"row {row + 1:,} of {name}"
            row -= rows
        return f"row {row + 1:,} of {self.name}"

    @contextmanager
    def blaming(self, column: str, rows: Indices | None = None) -> Iterator[None]:
        """Turn a bad value among these rows into a message that says where it is."""
        try:
            yield
        except BadValueError as bad:
            row = bad.index if rows is None else int(rows[bad.index])
            raise InputError(f"Column {column!r}, {self.place(row)}: {bad}.") from None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a reader's failure into one line about the file."""
    try:
        yield
    except (OSError, EOFError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = (getattr(error, "strerror", None) or str(error)).strip().partition("\n")[0].rstrip(".")
        advice = "" if isinstance(error, PermissionError) else " If it is cut short or damaged, export it again."
        raise InputError(f"Cannot read {name}: {cause}.{advice}") from error
