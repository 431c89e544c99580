"""A source of rows, whatever it came from."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.distinct import Distinct, distinct_values
from clickrank.log.members import Flat, is_list
from clickrank.log.names import is_unnamed, literal
from clickrank.log.times import TIME_NAME, as_times
from clickrank.log.values import BadValueError, is_text

Indices = NDArray[np.int64]

GLIMPSE = 500
READ_TOGETHER = 10_000_000  # values


class File(NamedTuple):
    name: str
    path: Path
    n_rows: int
    columns: list[str]
    stamp: tuple[int, int] | None  # of a file that is read again later

    @staticmethod
    def stamp_of(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class Table:
    """Columns that are in memory, or still in Parquet files and read when they are asked for."""

    name: str
    data: pl.DataFrame | pl.LazyFrame
    files: tuple[File, ...] = ()
    added: dict[str, pl.Series] = field(default_factory=dict)  # derived columns, which hide any of the same name
    memo: dict[Any, Any] = field(default_factory=dict)  # what was costly to work out from a column
    # In a shard of a large log, the whole log's `Reading.numbering`. What a log must show as a whole is not checked.
    whole: dict[str, int] | None = None
    # Where a row came from, if not from the same row of a file; and the same for columns that were joined to it.
    origin: Callable[[int], str] | None = None
    origins: dict[str, Callable[[int], str]] = field(default_factory=dict)
    written: pl.DataFrame | None = None  # the text of each cell, for rows that are to be written out again
    sparse: bool = False  # read from INDEX:VALUE pairs, so that a numbered feature that it lacks is 0

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema(self.data.collect_schema() | {name: column.dtype for name, column in self.added.items()})

    @cached_property
    def names(self) -> list[str]:
        return self.schema.names()

    @property
    def subject(self) -> str:
        """The name as it starts a sentence."""
        return f"T{self.name[1:]}" if self.name.startswith("the ") and not self.files else self.name

    @property
    def n_rows(self) -> int:
        return self.data.height if isinstance(self.data, pl.DataFrame) else sum(file.n_rows for file in self.files)

    def column(self, name: str, rows: Indices | None = None) -> pl.Series:
        if name in self.added:
            column = self.added[name]
        elif isinstance(self.data, pl.DataFrame):
            column = self.data.get_column(name)
        else:
            column = self._from_files([name]).to_series()
        column = column.alias(literal(name))
        return column if rows is None else column.gather(rows)

    def columns(self, names: Sequence[str], rows: pl.Series | None) -> Iterator[pl.Series]:
        """These rows of several columns. Those in files are read a few at a time, which uses every core."""
        together = max(1, READ_TOGETHER // max(self.n_rows, 1))
        for first in range(0, len(names), together):
            some = names[first : first + together]
            stored = [name for name in some if name not in self.added] if isinstance(self.data, pl.LazyFrame) else []
            read = dict(zip(stored, self._from_files(stored), strict=True)) if stored else {}
            for name in some:
                column = read.pop(name).alias(literal(name)) if name in read else self.column(name)
                yield column if rows is None else column.gather(rows)

    def _from_files(self, names: Sequence[str]) -> pl.DataFrame:
        with reading(self.name):
            for file in self.files:
                if file.stamp != File.stamp_of(file.path):
                    raise InputError(f"{file.name} has changed since it was opened. Read the log again.")
            return self.data.lazy().select(pl.nth([self.names.index(name) for name in names])).collect()

    def lists(self, name: str) -> Flat:
        """A column of lists, which is taken apart only once."""
        if ("lists", name) not in self.memo:
            self.memo["lists", name] = Flat.of(self.column(name))
        flat: Flat = self.memo["lists", name]
        return flat

    def distinct(self, name: str) -> Distinct:
        """A text column, which is read only once in this form."""
        if ("distinct", name) not in self.memo:
            self.memo["distinct", name] = distinct_values(self.column(name))
        distinct: Distinct = self.memo["distinct", name]
        return distinct

    def glimpse(self, name: str, rows: Indices) -> pl.Series:
        """A few values from all over these rows, to tell what a column holds. Numbers and lists need no reading."""
        dtype = self.schema[name]
        if is_list(dtype) or (dtype.is_numeric() and not TIME_NAME.search(name)):
            return pl.Series(name, [], dtype)
        some = rows[:: len(rows) // GLIMPSE + 1]
        if is_text(dtype) and isinstance(self.data, pl.LazyFrame):  # it will be needed again in this form
            distinct = self.distinct(name)
            return distinct.values.gather(distinct.index[some])
        return self.column(name, some)

    def frame(self, names: Sequence[str], rows: Indices | None = None) -> pl.DataFrame:
        return pl.DataFrame([self.column(name, rows).alias(name) for name in names])

    def head(self, name: str) -> pl.Series:
        if name in self.added or isinstance(self.data, pl.DataFrame):
            return self.column(name).head(GLIMPSE)
        with reading(self.name):
            return self.data.select(pl.nth(self.names.index(name)).alias("head")).head(GLIMPSE).collect().to_series()

    def collect(self) -> pl.DataFrame:
        with reading(self.name):
            return self.data.lazy().collect().with_columns(c.alias(name) for name, c in self.added.items())

    def take(self, rows: Indices) -> "Table":
        return Table(self.name, self.collect()[rows], origin=lambda row: self.place(int(rows[row])))

    def providing(self, features: Sequence[str]) -> "Table":
        """The table with the features that a sparse file has no need to mention."""
        absent = [name for name in features if self.sparse and name not in self.schema and re.fullmatch(r"f\d+", name)]
        zeros = {name: pl.zeros(self.n_rows, eager=True) for name in absent}
        return replace(self, added=self.added | zeros) if zeros else self

    def hashes(self, rows: Indices | None = None, but: Collection[str] = ()) -> pl.Series:
        """Hash whole rows, one column at a time. Only an index that a data frame wrote out is no part of a row."""
        hashes = pl.zeros(self.n_rows if rows is None else len(rows), pl.UInt64, eager=True)
        for name, dtype in self.schema.items():
            if dtype != pl.Object and not is_unnamed(name) and name not in but:
                column = self.column(name, rows)
                column = column.cast(pl.String) if isinstance(dtype, pl.Categorical | pl.Enum) else column
                hashes = pl.DataFrame({"before": hashes, "value": column}).hash_rows()
        return hashes

    def first_copies(self, but: Collection[str] = ()) -> NDArray[np.bool_]:
        return self.hashes(but=but).is_first_distinct().to_numpy(writable=True)

    def place(self, row: int) -> str:
        """Name a row as its owner would find it: counted from 1, below the header, within its own file."""
        if self.origin:
            return self.origin(row)
        for file in self.files:
            if row < file.n_rows:
                return f"row {row + 1:,} of {file.name}"
            row -= file.n_rows
        return f"row {row + 1:,} of {self.name}"

    @contextmanager
    def blaming(self, column: str, rows: Indices | None, advice: str = "") -> Iterator[None]:
        """Turn a bad value among these rows into a message that says where it is."""
        try:
            yield
        except BadValueError as bad:
            row = bad.index if rows is None else int(rows[bad.index])
            raise InputError(
                f"Column {column!r}, {self.origins.get(column, self.place)(row)}: {bad}.{advice}"
            ) from None


def with_times(table: Table) -> Table:
    """The table with its column `timestamp` read, so that a fault in it is reported where it was made."""
    with table.blaming("timestamp", None):
        times = as_times(table.column("timestamp")).cast(pl.Datetime("us"))
    return replace(table, data=table.data.with_columns(timestamp=times))


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a reader's failure into one line about the file."""
    try:
        yield
    except (OSError, EOFError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = (getattr(error, "strerror", None) or str(error)).strip().partition("\n")[0].rstrip(".")
        advice = "" if isinstance(error, PermissionError) else " If it is cut short or damaged, export it again."
        raise InputError(f"Cannot read {name}: {cause}.{advice}") from error
