"""Metarank's events: rankings are the lists, interactions the feedback, and item and user events the features."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from clickrank.log.formats.documents import Documents
from clickrank.log.formats.fields import as_columns, beside, compact, numbered
from clickrank.log.formats.source import Source, TextFormat
from clickrank.log.formats.text_columns import as_numbers_if_lossless
from clickrank.log.names import find_column
from clickrank.log.table import Indices, Table, with_times

KINDS = ("ranking", "interaction", "item", "user")
PATHS = (
    *("event", "id", "timestamp", "user", "session", "item", "ranking", "type", "fields[].name", "fields[].value"),
    *("items[].id", "items[].label", "items[].relevancy", "items[].fields[].name", "items[].fields[].value"),
)
EVENT = re.compile(rb'"event"\s*:\s*"(ranking|interaction|item|user)"')
ITS_PARTS = re.compile(rb'"(items|fields)"\s*:\s*\[|"event"\s*:\s*"interaction"')
# A ranking's or an item's own field of such a name would be taken for feedback.
FEEDBACK = ("click", "purchase", "revenue", "label")


def recognises(head: bytes) -> bool:
    return bool(EVENT.search(head) and ITS_PARTS.search(head))


def read_metarank(name: str, files: Sequence[tuple[str, bytes]], form: TextFormat) -> Source:
    stream = _Stream(name, Documents(files, PATHS), form)
    features = {f"{kind}_id": stream.features(kind) for kind in ("item", "user") if len(stream.events[kind])}
    events = stream.interactions() if len(stream.events["interaction"]) else None
    shown = stream.rankings(graded=events is None)
    lacking = "It has no Metarank ranking event with items. Give the files that have them too."
    return Source(name, shown, events, features, stream.dropped, lacking=lacking)


class _Stream:
    def __init__(self, name: str, documents: Documents, form: TextFormat) -> None:
        self.name, self.documents, self.form = name, documents, form
        kinds = documents.text("event")
        self.events = {kind: (kinds == kind).arg_true().to_numpy().astype(np.int64) for kind in KINDS}
        self.dropped = {"event of an unknown kind": len(kinds) - sum(map(len, self.events.values()))}

    def rankings(self, graded: bool) -> Table | None:
        documents, events = self.documents, self.events["ranking"]
        lists = self._table(events, list_id="id", timestamp="timestamp")
        frame = lists.collect().with_columns(user_id=self._users(events))
        fields = self._fields("fields[]", events, documents.count(""))
        frame = beside(_without_empty(frame, "user_id"), fields, "ranking_", (*FEEDBACK, "position", "item_id"))

        of_item, items = _within(documents.parents("items[]"), events, documents.count(""))
        self.dropped["ranking with no items"] = int(np.count_nonzero(np.bincount(of_item, minlength=len(events)) == 0))
        if not len(items):
            return None
        shown = pl.DataFrame([compact(column) for column in frame])[of_item]
        shown = shown.with_columns(position=numbered(of_item), item_id=documents.text("items[].id", items))
        for key in ("label", "relevancy") if graded else ("relevancy",):
            if (values := documents.text(f"items[].{key}", items)).count():
                shown = shown.with_columns(as_numbers_if_lossless(values, False).alias(key))
        fields = self._fields("items[].fields[]", items, documents.count("items[]"))
        return Table(
            self.name, beside(shown, fields, "item_", FEEDBACK), origin=documents.places(events).through(of_item)
        )

    def interactions(self) -> Table:
        events = self.events["interaction"]
        table = self._table(
            events, event="type", list_id="ranking", item_id="item", timestamp="timestamp", delivery="id"
        )
        frame = table.collect().with_columns(user_id=self._users(events))
        fields = {column.name: column for column in self._fields("fields[]", events, self.documents.count(""))}
        if revenue := find_column(self.form.revenue, list(fields)):
            frame = frame.with_columns(revenue=fields[revenue])
        return Table(self.name, frame, origin=table.origin)

    def features(self, kind: str) -> Table:
        """Every version of each item or user. An event changes only the fields that it names."""
        events, key = self.events[kind], f"{kind}_id"
        table = self._table(events, **{key: kind}, timestamp="timestamp")
        frame = beside(table.collect(), self._fields("fields[]", events, self.documents.count("")), f"{kind}_")
        if frame[key].is_duplicated().any():
            frame = frame.sort(key, "timestamp", maintain_order=True).select(pl.all().forward_fill().over(key))
            frame = frame.unique([key, "timestamp"], keep="last", maintain_order=True)
        return Table(self.name, frame)

    def _table(self, events: Indices, **paths: str) -> Table:
        frame = self.documents.texts(paths, events)
        return with_times(Table(self.name, frame, origin=self.documents.places(events)))

    def _users(self, events: Indices) -> pl.Series:
        users = self.documents.text("user", events)
        return users.fill_null(self.documents.text("session", events)) if users.has_nulls() else users

    def _fields(self, table: str, owners: Indices, n_owners: int) -> list[pl.Series]:
        rows, cells = _within(self.documents.parents(table), owners, n_owners)
        names, values = self.documents.texts({part: f"{table}.{part}" for part in ("name", "value")}, cells)
        return as_columns(self.name, len(owners), rows, names, values, self.form)


def _within(parents: Indices, chosen: Indices, n_parents: int) -> tuple[Indices, Indices]:
    """Of the rows whose parent is among the chosen: that parent's place among them, and the row itself."""
    place = np.full(n_parents, -1)
    place[chosen] = np.arange(len(chosen))
    rows = np.flatnonzero(place[parents] >= 0)
    return place[parents[rows]], rows


def _without_empty(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return frame if frame[name].count() else frame.drop(name)
