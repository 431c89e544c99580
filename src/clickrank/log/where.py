"""`where=`: keeping the lists that meet a condition."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.codes import MISSING
from clickrank.log.names import find_column
from clickrank.log.reading import counted
from clickrank.log.roles import named_column, option
from clickrank.log.rows import Mask, Rows
from clickrank.log.table import Table
from clickrank.log.values import is_text

# Quoted text, or a word that is neither a function nor the type of a literal, as in DATE '2024-03-31'.
WORD = re.compile(r"""'[^']*'|"[^"]*"|(?<!::)(?<![Aa][Ss] )\b(?P<word>[^\W\d]\w*)\b(?!\s*['(])""")


def apply_where(rows: Rows, where: object) -> None:
    """Keep or drop whole lists: a trimmed list would credit its clicks against rivals that are no longer there."""
    verdicts = _verdicts(rows.table, where)
    kept, failed = verdicts.fill_null(False).to_numpy(), (~verdicts).fill_null(False).to_numpy()
    if (lists := rows.ids("list_id")) is not None:
        with_kept, with_failed = (
            np.bincount(lists.codes[m] + 1, minlength=len(lists.ids) + 1) > 0 for m in (kept, failed)
        )
        if split := np.count_nonzero((with_kept & with_failed)[1:]):
            note = f"{option('where')} holds for only part of {counted(split, 'list')}. Each is left out whole."
            if split == np.count_nonzero(with_kept[1:]) and rows.table.whole is None:
                raise InputError(f"{note} That leaves none: write a condition on the list, such as sort = 'relevance'.")
            rows.reading.note(note)
        kept = np.where(lists.codes == MISSING, kept, (with_kept & ~with_failed)[lists.codes + 1])
    rows.drop({"left out by where": ~kept})


def satisfying(table: Table, where: object) -> Mask:
    return _verdicts(table, where).fill_null(False).to_numpy()


def _verdicts(table: Table, where: object) -> pl.Series:
    """Whether each row meets the condition, or null."""
    if not isinstance(where, str | pl.Expr):
        raise InputError(f"{option('where')} takes a condition in SQL or a Polars expression, not {where!r}.")
    advice = "Write a condition such as sort = 'relevance'."
    try:
        condition = pl.sql_expr(_with_names_quoted(where, table.names)) if isinstance(where, str) else where
        columns = {
            name: table.column(named_column(table, name, "part of where")) for name in condition.meta.root_names()
        }
        columns = {name: c.cast(pl.String) if is_text(c.dtype) else c for name, c in columns.items()}
        frame = pl.DataFrame(columns | {"\0row": pl.zeros(table.n_rows, pl.Int8, eager=True)})
        verdicts = frame.with_columns(condition.alias("\0row"))["\0row"]
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot apply {option('where')} to {table.name}: {cause}. {advice}") from error
    if verdicts.dtype != pl.Boolean:
        raise InputError(f"Cannot apply {option('where')} to {table.name}: it is not true or false. {advice}")
    return verdicts


def _with_names_quoted(sql: str, columns: Sequence[str]) -> str:
    """Many good names for a column, such as sort and group, are keywords of SQL."""
    return WORD.sub(lambda m: f'"{m[0]}"' if m["word"] and find_column(m[0], columns) else m[0], sql)
