"""Feature columns, which stay in their source until some rows of them are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from clickrank.log.encoder import Encoder, Floats
from clickrank.log.hashing import Hashes, add_columns, mix
from clickrank.log.members import Summary, other_name
from clickrank.log.table import Indices, Table
from clickrank.log.values import is_text

# Columns hashed in one pass. More would hold more of a Parquet file in memory for little gain.
HASHED_TOGETHER = 8
# Rows of a matrix filled at once: few enough to stay in the processor's cache while each column is written.
TRANSPOSED_TOGETHER = 2048
# Most features that vary within lists show it in this many rows, which saves reading the rest.
GLANCE = 20_000


def encoded_columns(table: Table, encoder: Encoder, rows: Indices | None) -> Iterator[Floats]:
    """Encode these rows of the table, one feature at a time."""
    picked = None if rows is None else pl.Series(rows).cast(pl.get_index_type())
    table = table.providing(encoder.sources)
    located = dict(zip(encoder.sources, encoder.locate(table.names, table.subject), strict=True))
    summaries: dict[str, Summary] = {}
    texts = {name for name in encoder.categories if name in located and is_text(table.schema[located[name]])}
    plain = table.columns([located[n] for n in encoder.sources if n not in texts and n not in encoder.lists], picked)
    for name, source in encoder.source_of.items():
        if source in encoder.lists:
            if source not in summaries:
                whole = _summary(table, located[source], encoder, source)
                summaries[source] = whole if rows is None else whole.take(rows)
            yield summaries[source].column(encoder.derived[name][1])
            continue
        if name in texts:
            yield _category_codes(table, located[source], encoder, name, rows)
            continue
        with table.blaming(located[source], rows):
            encoded = encoder.encode(name, next(plain))
        yield encoded


def _category_codes(table: Table, column: str, encoder: Encoder, name: str, rows: Indices | None) -> Floats:
    """The distinct values are looked up again only for other categories than last time."""
    distinct = table.distinct(column)
    last = table.memo.get(("codes", column), [None])  # read once, since another thread may replace it
    if last[0] is not encoder.categories[name]:
        last = table.memo["codes", column] = encoder.categories[name], encoder.encode_distinct(name, distinct.values)
    codes: Floats = last[1]
    return codes.take(distinct.index if rows is None else distinct.index.take(rows))


def _summary(table: Table, column: str, encoder: Encoder, source: str) -> Summary:
    """Taking lists apart is slow, and many features come of it, so it is done once for the whole table."""
    key = column, encoder.lists[source], encoder.categories.get(other_name(source))
    if key not in table.memo:
        table.memo[key] = encoder.summary(source, table.lists(column))
    summary: Summary = table.memo[key]
    return summary


def side_by_side(columns: list[Floats], n_rows: int) -> Floats:
    """Make a C-contiguous matrix, in float32 unless a column needs more."""
    matrix = np.empty((n_rows, len(columns)), np.result_type(np.float32, *{column.dtype for column in columns}))
    for start in range(0, n_rows, TRANSPOSED_TOGETHER):
        for at, column in enumerate(columns):
            matrix[start : start + TRANSPOSED_TOGETHER, at] = column[start : start + TRANSPOSED_TOGETHER]
    return matrix


def hash_rows(table: Table, encoder: Encoder, rows: Indices) -> Hashes:
    """Hash the features of these rows. Plain numbers are hashed where they lie, which saves gathering each column."""
    table = table.providing(encoder.sources)
    columns_of = zip(encoder.sources, encoder.locate(table.names, table.subject), strict=True)
    kinds = encoder.kinds
    in_place = all(table.schema[column].is_numeric() or kinds[name] != "numeric" for name, column in columns_of)
    hashes = np.zeros(table.n_rows if in_place else len(rows), np.uint64)
    columns = encoded_columns(table, encoder, None if in_place else rows)
    salts = mix(np.arange(len(encoder.names), dtype=np.uint64))
    for first in range(0, len(salts), HASHED_TOGETHER):
        add_columns(hashes, list(islice(columns, HASHED_TOGETHER)), salts[first : first + HASHED_TOGETHER])
    return hashes[rows] if in_place else hashes


def only(encoder: Encoder, names: Sequence[str]) -> Encoder:
    categories = {name: encoder.categories[name] for name in names if name in encoder.categories}
    sources = dict.fromkeys(encoder.derived[name][0] for name in names if name in encoder.derived)
    return Encoder(tuple(names), categories, {source: encoder.lists[source] for source in sources})


def varies_within_lists(values: Floats, starts: Indices) -> bool:
    changes = (values[1:] != values[:-1]) & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
    changes[starts[(starts > 0) & (starts < len(values))] - 1] = False
    return bool(changes.any())


@dataclass(frozen=True, eq=False)
class Features:
    """The features of a whole log. Its parts share this, so that a row has the same fingerprints in each."""

    table: Table
    encoder: Encoder
    source_row: Indices
    starts: Indices

    @cached_property
    def fingerprints(self) -> Hashes:
        return hash_rows(self.table, self.encoder, self.source_row)

    @cached_property
    def item_fingerprints(self) -> Hashes:
        if len(self.starts) > len(self.source_row):  # without lists, nothing tells an item's features from the rest
            return self.fingerprints
        steady = list(self.encoder.names)
        for rows in self.source_row[:GLANCE], self.source_row:
            columns = encoded_columns(self.table, only(self.encoder, steady), rows)
            steady = [
                n for n, values in zip(steady, columns, strict=True) if not varies_within_lists(values, self.starts)
            ]
        if not steady:
            return self.fingerprints
        varying = [name for name in self.encoder.names if name not in steady]
        return hash_rows(self.table, only(self.encoder, varying), self.source_row)
