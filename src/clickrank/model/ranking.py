"""From scores to ranks within each list."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log import Reading
from clickrank.log.codes import MISSING, Codes, code_ids
from clickrank.log.encoder import CandidateError
from clickrank.log.feedback import as_flags
from clickrank.log.formats.source import TextFormat
from clickrank.log.joins import tidy
from clickrank.log.members import is_list
from clickrank.log.names import find_column
from clickrank.log.roles import ROLES, named_column
from clickrank.log.slots import as_places
from clickrank.log.table import Indices, Table
from clickrank.metrics.sorting import best_first

ADDED = ("score", "rank")


def rank_rows(
    candidates: Any, predict: Callable[[pl.DataFrame], NDArray[np.float64]], reading: Reading, list_id: str | None
) -> pl.DataFrame:
    """The rows in input order, with `score` and `rank` (1 is the top of a list).

    Equal scores are ordered by item id, so that the old ranking cannot come back through the order of the rows.
    A pinned row's rank is its slot. A row without a list id has no rank.
    """
    table = candidates if isinstance(candidates, Table) else open_candidates(candidates, None, None, reading)
    frame = table.collect()
    rows = _Candidates(table, reading)
    grouping = list_column(table.names, reading) if list_id is None else named_column(table, list_id, "list_id")
    lists = np.zeros(frame.height, np.int32) if grouping is None else rows.codes(grouping)
    try:
        scores = predict(frame)
    except CandidateError as error:
        with table.blaming(error.fault[0], None):
            raise error.fault[1] from None

    pinned = rows.pinned() & (lists != MISSING)
    ranks = np.zeros(frame.height, np.int64)
    if pinned.any():
        ranks[pinned] = rows.slots(lists, pinned)
    places = rows.by_score(lists, scores, np.flatnonzero(~pinned))
    ranks[~pinned] = _around(lists[~pinned], places, lists[pinned], ranks[pinned]) if pinned.any() else places
    rank = pl.Series("rank", ranks).scatter(np.flatnonzero(lists == MISSING), None)
    return frame.rename(displaced(frame.columns)).with_columns(pl.Series("score", scores), rank)


def open_candidates(source: Any, encoding: str | None, decimal: str | None, reading: Reading, **tables: Any) -> Table:
    """Candidates in any form that a log may have. `tables` are the `items`, `queries` and `users` of `read_log`."""
    needed = [*reading.features, *reading.roles.values(), *ROLES]
    form = TextFormat(encoding, decimal, used=lambda column: any(find_column(name, [column]) for name in needed))
    table = tidy(source, form, tables, Reading(), reading, feedback=False).providing(list(reading.features))
    return replace(table, data=table.collect(), added={})


def as_written(ranked: pl.DataFrame, table: Table) -> pl.DataFrame:
    """The ranked rows for a delimited file: each cell as the input had it, such as 1.50 or NULL, and lists as JSON."""
    names = displaced(table.names)
    columns = [
        column.alias(names.get(column.name, column.name)) for column in ([] if table.written is None else table.written)
    ]
    for column in ranked:
        if is_list(column.dtype):
            texts = [
                None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()
            ]
            columns.append(pl.Series(column.name, texts, pl.String))
    return ranked.with_columns(columns)


def list_column(columns: Sequence[str], reading: Reading) -> str | None:
    """What tells lists apart when the user does not say: the list id, else the query. None: all are one list."""
    return role_column(columns, reading, "list_id") or role_column(columns, reading, "query")


def role_column(columns: Sequence[str], reading: Reading, role: str) -> str | None:
    """The column that had this role in training, else one of the role's own name that training had no other use for."""
    if role in reading.roles and (column := find_column(reading.roles[role], columns)):
        return column
    others = [*reading.roles.values(), *reading.features, *reading.options.get("ignore", ())]
    return None if find_column(role, others) else find_column(role, columns)


def displaced(columns: Sequence[str]) -> dict[str, str]:
    """New names for the input's own `score` and `rank`, which are kept."""
    renamed = {}
    for name in filter(columns.__contains__, ADDED):
        renamed[name] = name
        while renamed[name] in columns:
            renamed[name] = f"input_{renamed[name]}"
    return renamed


class _Candidates:
    """The columns of a table of candidates that have a role."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.reading = table, reading

    def column(self, role: str) -> str | None:
        return role_column(self.table.names, self.reading, role)

    def codes(self, column: str, rows: Indices | None = None) -> Codes:
        with self.table.blaming(column, rows):
            return code_ids(self.table.column(column, rows)).codes

    def by_score(self, lists: Codes, scores: NDArray[np.float64], rows: Indices) -> Indices:
        """The places of these rows in their lists. Sorting ids is slow, so only those that break a tie are read."""
        if not len(rows):
            return rows
        lists, scores = lists[rows], scores[rows]
        order, tied = best_first(lists.astype(np.int64) - MISSING, np.fmax(scores, -np.inf))
        if (item := self.column("item_id")) and tied.any():
            unsure = np.flatnonzero(tied | np.roll(tied, -1))
            equal = order[unsure]
            order[unsure] = equal[best_first(np.cumsum(~tied[unsure]), -self.codes(item, rows[equal]))[0]]
        return _numbered(lists, order)

    def pinned(self) -> NDArray[np.bool_]:
        if (column := self.column("pinned")) is None:
            return np.zeros(self.table.n_rows, bool)
        with self.table.blaming(column, None):
            return as_flags(self.table.column(column))

    def slots(self, lists: Codes, pinned: NDArray[np.bool_]) -> Indices:
        """Each pinned row's slot, from 1.

        In a list whose rows all have a place, that is its place among them, whatever the gaps, pages or grid. Where
        only some have, it is the row's position. With no such columns at all, it is its place in the table.
        """
        places = {role: self._places(column) for role, column in self._slot_columns().items()}
        slots = _places(lists, *places.values())
        unplaced = np.any([values == MISSING for values in places.values()], axis=0) if places else False
        partial = pinned & np.isin(lists, lists[unplaced])
        if partial.any():
            self._refuse(pinned & unplaced, "has no position. Give it the slot that it is to keep")
            if set(places) != {"position"}:
                advice = "Give every row its place, or use a position alone, counted from the top of the first page"
                self._refuse(partial, f"is in a list where some rows have no {' or no '.join(places)}. {advice}")
            slots[partial] = places["position"][partial] + self._counts_from_zero(places["position"])
        taken = pl.DataFrame({"list": lists, "slot": np.where(pinned, slots, 0)})
        again = ~taken.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        self._refuse(pinned & again, "has the position of another pinned row of its list. Give each its own")
        return slots[pinned]

    def _slot_columns(self) -> dict[str, str]:
        found = {role: column for role in ("page", "position", "row", "column") if (column := self.column(role))}
        if "position" in found:
            return {role: found[role] for role in ("page", "position") if role in found}
        return found if {"row", "column"} <= found.keys() else {}

    def _places(self, column: str) -> Codes:
        with self.table.blaming(column, None):
            return as_places(self.table.column(column))

    def _counts_from_zero(self, positions: Codes) -> bool:
        noted = f"{self.reading.roles.get('position')!r} counts from 0"
        return bool((positions == 0).any()) or any(noted in note for note in self.reading.notes)

    def _refuse(self, rows: NDArray[np.bool_], problem: str) -> None:
        if rows.any():
            raise InputError(f"The pinned {self.table.place(int(rows.argmax()))} {problem}.")


def _places(lists: Codes, *keys: NDArray[Any]) -> Indices:
    """Each row's place in its list, from 1, when sorted by these keys and then by row."""
    return _numbered(lists, np.lexsort((*reversed(keys), lists)))


def _numbered(lists: Codes, order: Indices) -> Indices:
    """Each row's place in its list, from 1, in an order that keeps the lists together."""
    places, count = np.empty(len(lists), np.int64), np.arange(len(lists))
    places[order] = count + 1 - np.maximum.accumulate(count * (np.diff(lists[order], prepend=0) != 0))
    return places


def _around(lists: Codes, places: Indices, pinned_lists: Codes, slots: Indices) -> Indices:
    """Move each place down by the number of pinned rows that come before it."""
    stride = np.int64(2**32)
    free_before = slots - _places(pinned_lists, slots)
    marks = np.sort(pinned_lists * stride + free_before)
    return places + np.searchsorted(marks, lists * stride + places) - np.searchsorted(marks, lists * stride)
