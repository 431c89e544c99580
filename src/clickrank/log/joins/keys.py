"""Finding the columns that two tables share, and matching their ids."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.codes import MISSING, Codes, exact_ids
from clickrank.log.distinct import distinct_values
from clickrank.log.names import find_column
from clickrank.log.roles import ROLES
from clickrank.log.table import GLIMPSE, Table
from clickrank.log.times import DAY, as_times, looks_like_times
from clickrank.log.values import as_text

Roles = Mapping[str, str]

# The code of an id that the log does not have.
UNKNOWN = -2


def roles_so_far(table: Table, options: Mapping[str, Any]) -> dict[str, str]:
    """The roles that a table has before anything is joined to it. A wrong name is reported later."""
    ignored = options.get("ignore", [])
    ignored = [ignored] if isinstance(ignored, str) else ignored
    named = {role: name for role in ROLES if isinstance(name := options.get(role), str)}
    found = {role: column for role, name in named.items() if (column := find_column(name, table.names))}
    free = [name for name in table.names if name not in found.values() and not find_column(name, ignored)]
    return found | {role: column for role in ROLES if role not in named and (column := find_column(role, free))}


def first_column(table: Table, *names: str | None) -> str | None:
    return next((column for name in names if name and (column := find_column(name, table.names))), None)


def time_columns(table: Table, but: Collection[str | None] = ()) -> list[str]:
    rows = np.arange(0, table.n_rows, table.n_rows // GLIMPSE + 1)
    return [name for name in table.names if name not in but and looks_like_times(table.glimpse(name, rows))]


def own_time(table: Table, roles: Roles) -> str | None:
    """The only column with a time of day in nearly every row. A bare date is as likely to be a check-in."""
    found = []
    for name in time_columns(table, but=[*roles.values(), *table.added]):
        times = table_times(table, name)
        found += [name] if times.count() > 0.99 * len(times) and (times % DAY != 0).any() else []
    return found[0] if len(found) == 1 else None


def table_times(table: Table, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat(None, table.n_rows, dtype=pl.Int64, eager=True)
    with table.blaming(column, None):
        return as_times(table.column(column))


def table_texts(table: Table, column: str | None) -> pl.Series:
    """Ids in the one spelling that they are compared in."""
    if column is None:
        return pl.repeat(None, table.n_rows, dtype=pl.String, eager=True)
    index, texts = _tidied(table, column)
    return texts.gather(index)


def recoded(table: Table, column: str, ids: pl.Series) -> Codes:
    """Each row's index into another table's ids, or MISSING or UNKNOWN."""
    index, own = _tidied(table, column)
    theirs = ids.cast(pl.String).alias("id").to_frame().with_row_index("code")
    found = own.alias("id").to_frame().join(theirs, on="id", how="left", maintain_order="left")["code"]
    return found.cast(pl.Int32).fill_null(UNKNOWN).set(own.is_null(), MISSING).to_numpy().take(index)


def _tidied(table: Table, column: str) -> tuple[NDArray[Any], pl.Series]:
    with table.blaming(column, None):
        distinct = distinct_values(exact_ids(table.column(column)))
    return distinct.index, as_text(distinct.values).alias("text")
