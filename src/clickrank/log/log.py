"""The one type for a log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError, check_choice
from clickrank.log.codes import Codes
from clickrank.log.columns import Features, encoded_columns, side_by_side
from clickrank.log.encoder import Encoder, Floats
from clickrank.log.feedback import Amounts
from clickrank.log.hashing import Hashes, hash_ids
from clickrank.log.reading import Reading, counted
from clickrank.log.roles import named_column
from clickrank.log.rows import Mask
from clickrank.log.slots import Slots
from clickrank.log.table import Indices

PER_ROW = ("source_row", "slot", "click", "purchase", "revenue", "label", "item", "bid", "pinned")
PER_LIST = ("key", "layout", "randomized", "query", "user", "time")


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Rows in canonical order: lists by id, and each list's rows by slot. A role that the log lacks is None.

    The arrays may share memory with the source, so do not write to them.
    """

    starts: Indices  # list i is rows starts[i] to starts[i + 1]
    slots: Slots
    reading: Reading
    features: Features
    id_texts: dict[str, pl.Series]

    source_row: Indices  # for each row: where it is in the input
    slot: Codes | None
    click: Mask | None
    purchase: Mask | None
    revenue: Amounts | None  # 0 without a purchase, NaN if unknown
    label: Amounts | None
    item: Codes | None
    bid: Amounts | None
    pinned: Mask

    key: Hashes  # for each list: a stable hash of its id
    layout: Codes
    randomized: Mask
    query: Codes | None
    user: Codes | None
    time: NDArray[np.int64] | None  # microseconds, UTC

    whole_row: Indices | None = None  # in a part of a log: where each row is in the whole

    @property
    def name(self) -> str:
        return self.features.table.name

    @property
    def encoder(self) -> Encoder:
        return self.features.encoder

    @property
    def n_rows(self) -> int:
        return len(self.source_row)

    @property
    def n_lists(self) -> int:
        return len(self.starts) - 1

    @property
    def has_lists(self) -> bool:
        """False without a list id, when every row is a list of its own."""
        return "list_id" in self.reading.roles

    @cached_property
    def list_of_row(self) -> Codes:
        return np.repeat(np.arange(self.n_lists, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def fingerprints(self) -> Hashes:
        """A hash of each row's feature values."""
        return self._part(self.features.fingerprints)

    @cached_property
    def item_fingerprints(self) -> Hashes:
        """A hash of only those features that vary within some list, so not of the hour or the device."""
        return self._part(self.features.item_fingerprints)

    def ids(self, role: str) -> pl.Series:
        """The text of each code of a role, or null where it was missing. For "list_id", that of each list."""
        check_choice("role", role, ("list_id", "item_id", "query", "user_id"))
        if role not in self.id_texts:
            raise InputError(f"There is no {role} in {self.name}.")
        return self.id_texts[role].cast(pl.String).alias(role)

    def id_hashes(self, role: str, codes: Codes) -> Hashes:
        """The hash of each code's text, which is the same in any log. A missing id gets 0."""
        known = hash_ids(self.id_texts[role].drop_nulls())
        return np.append(known, np.uint64(0)).take(codes, mode="clip")

    def columns(self, rows: Indices | None = None) -> Iterator[Floats]:
        """Each feature in turn, encoded, for these rows in this order."""
        return encoded_columns(self.features.table, self.encoder, self._source(rows))

    def matrix(self, rows: Indices | None = None, encoder: Encoder | None = None) -> Floats:
        """The features of these rows. With a model's encoder, that model's features and categories."""
        columns = encoded_columns(self.features.table, encoder or self.encoder, self._source(rows))
        return side_by_side(list(columns), self.n_rows if rows is None else len(self.source_row[rows]))

    def frame(self, names: Sequence[str], rows: Indices | None = None) -> pl.DataFrame:
        """Any columns of the source, for these rows."""
        table = self.features.table
        return table.frame([named_column(table, name, "names") for name in names], self._source(rows))

    def take(self, lists: Mask) -> "Log":
        """The marked lists, with the same slots, features and codes. `reading` still describes the whole."""
        if lists.dtype != bool or lists.shape != (self.n_lists,):
            raise InputError(f"take needs one true or false for each of the {self.n_lists:,} lists.")
        lengths = np.diff(self.starts)
        rows = np.flatnonzero(np.repeat(lists, lengths))
        texts = {role: ids.filter(lists) if role == "list_id" else ids for role, ids in self.id_texts.items()}
        return replace(
            self,
            starts=np.append(0, np.cumsum(lengths[lists])),
            id_texts=texts,
            whole_row=rows if self.whole_row is None else self.whole_row[rows],
            **self.picked(PER_ROW, rows),
            **self.picked(PER_LIST, np.flatnonzero(lists)),
        )

    def with_features(self, columns: Mapping[str, NDArray[Any]]) -> "Log":
        """The same log with further numeric features, each a number for every row. One of a known name replaces it."""
        table, encoder = self.features.table, self.encoder
        added = dict(table.added)
        for name, values in columns.items():
            if np.shape(values) != (self.n_rows,):
                raise InputError(f"The feature {name!r} needs one number for each of the {self.n_rows:,} rows.")
            column = np.full(table.n_rows, np.nan, np.result_type(np.float32, values))
            column[self.source_row] = values
            added[name] = pl.Series(name, column)
        names = tuple(dict.fromkeys((*encoder.names, *columns)))
        categories = {name: texts for name, texts in encoder.categories.items() if name not in columns}
        extended = replace(self, features=replace(self.features, table=replace(table, added=added)))
        return extended.with_encoder(replace(encoder, names=names, categories=categories))

    def with_encoder(self, encoder: Encoder) -> "Log":
        """The same log, seen through a model's features and categories."""
        encoder.locate(self.features.table.providing(encoder.sources).names, self.features.table.subject)
        reading = replace(self.reading, features=encoder.kinds)
        return replace(self, reading=reading, features=replace(self.features, encoder=encoder))

    def picked(self, fields: Sequence[str], indices: Indices) -> dict[str, Any]:
        """These entries of each of the named arrays that the log has."""
        return {name: values[indices] for name in fields if (values := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        parts = [counted(self.n_rows, "row") + (f" in {counted(self.n_lists, 'list')}" if self.has_lists else "")]
        for noun, marked in ("click", self.click), ("purchase", self.purchase):
            if marked is not None:
                parts.append(counted(np.count_nonzero(marked), noun))
        parts += ["graded"] if self.label is not None else []
        parts += [counted(len(self.slots), "slot"), counted(len(self.encoder.names), "feature")]
        if self.reading.left_out:
            parts.append(f"{counted(len(self.reading.left_out), 'column')} left out")
        if self.reading.dropped:
            parts.append(f"{counted(sum(self.reading.dropped.values()), 'row')} dropped")
        return f"<Log of {self.name}: {', '.join(parts)}>"

    def _source(self, rows: Indices | None) -> Indices | None:
        """Where these rows are in the source, or None if they are the source as it stands, which needs no copy."""
        if rows is not None:
            return self.source_row[rows]
        as_it_stands = self.n_rows == self.features.table.n_rows and (np.diff(self.source_row) == 1).all()
        return None if as_it_stands else self.source_row

    def _part(self, whole: Hashes) -> Hashes:
        return whole if self.whole_row is None else whole[self.whole_row]
