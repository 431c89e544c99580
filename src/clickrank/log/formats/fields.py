"""From an event stream's free-form fields to columns."""

from collections.abc import Collection

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.source import TextFormat
from clickrank.log.formats.text_columns import as_numbers_if_lossless
from clickrank.log.names import literal, unclaimed
from clickrank.log.table import Indices
from clickrank.metrics.ranking import count_up

# Each field becomes a column as long as the log. With more, the names are probably ids.
MAX_FIELDS = 2_000


def as_columns(
    source: str, n_rows: int, rows: Indices, names: pl.Series, values: pl.Series, form: TextFormat
) -> list[pl.Series]:
    """A column for each name, in the names' order, from cells that each have a row, a name and a value as text."""
    cells = pl.DataFrame({"row": rows, "name": names, "value": values}).drop_nulls()
    if cells.height and (cells["name"] == cells["name"][0]).all():
        parts = {(cells["name"][0].strip(),): cells}
    else:
        cells = cells.with_columns(pl.col("name").str.strip_chars())
        if (count := cells["name"].n_unique()) > MAX_FIELDS:
            raise InputError(f"{source} has {count:,} names of fields, and the limit is {MAX_FIELDS:,}. Remove some.")
        parts = cells.partition_by("name", as_dict=True)
    columns = []
    for (name,), part in sorted(parts.items()):
        typed = as_numbers_if_lossless(part["value"], form.as_written(name))
        cell = np.full(n_rows, len(typed))
        cell[part["row"].to_numpy()] = np.arange(len(typed))
        columns.append(typed.extend_constant(None, 1).gather(cell).alias(literal(name)))
    return [column for column in columns if column.name]


def beside(frame: pl.DataFrame, columns: list[pl.Series], prefix: str, reserved: Collection[str] = ()) -> pl.DataFrame:
    """Add columns. One whose name is taken gets the prefix."""
    for column in columns:
        frame = frame.with_columns(column.alias(unclaimed(column.name.strip(), [*frame.columns, *reserved], prefix)))
    return frame


def numbered(lists: Indices) -> Indices:
    """Each row's number in its list, from 1. The rows of a list are together, and the lists in order."""
    return count_up(np.bincount(lists)) + 1


def compact(column: pl.Series) -> pl.Series:
    """Text that is about to be repeated over many rows is quicker to group and join as an enumeration."""
    if column.dtype != pl.String or not column.count():
        return column
    return column.cast(pl.Enum(column.alias("text").drop_nulls().unique(maintain_order=True)))
