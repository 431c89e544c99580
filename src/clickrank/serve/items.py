"""A file of items' features, for requests that carry ids alone."""

from collections.abc import Sequence

import polars as pl

from clickrank.errors import InputError
from clickrank.log import read_items
from clickrank.log.names import find_column, listing
from clickrank.log.values import BadValueError, as_numbers, as_text, without_nan
from clickrank.model import Model
from clickrank.serve.messages import Fields
from clickrank.serve.options import Options


class Items:
    """Holds only the columns that the model needs, as the values that a client would have sent."""

    def __init__(self, model: Model, options: Options) -> None:
        table = read_items(options.items, model.reading, encoding=options.encoding, decimal=options.decimal)
        ids, kinds = table.to_series(), model.own_encoder.kinds
        columns = []
        for name in model.features:
            if name != model.reading.roles.get("item_id") and (found := find_column(name, table.columns[1:])):
                try:
                    columns.append(_plain(table[found], kinds.get(name)).alias(name))
                except BadValueError as bad:
                    raise InputError(f"Column {found!r} of {options.items}, item {ids[bad.index]!r}: {bad}.") from None
        if not columns:
            raise InputError(f"{options.items} has none of the model's features. {listing(table.columns)}")
        self._table = pl.DataFrame(columns)
        self._row = {text: row for row, text in enumerate(ids)}
        self.features: list[str] = self._table.columns

    def __len__(self) -> int:
        return len(self._row)

    def look_up(self, ids: Sequence[str | None]) -> list[Fields | None]:
        """Each item's features, or None for an id that the file lacks."""
        rows = list(map(self._row.get, ids))
        if None in rows:
            rows = list(map(self._row.get, as_text(pl.Series(ids, dtype=pl.String))))
        known = pl.Series([row for row in rows if row is not None], dtype=pl.UInt32)
        found = iter(self._table[known].to_dicts())
        return [None if row is None else next(found) for row in rows]


def _plain(column: pl.Series, kind: str | None) -> pl.Series:
    if kind == "numeric":
        return without_nan(as_numbers(column))
    return column if kind == "list" else as_text(column)
