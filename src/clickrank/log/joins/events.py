"""Joining tables of clicks and purchases to the rows shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.codes import MISSING, Coded, table_ids
from clickrank.log.joins.actions import action_column, actions_of, meanings, microseconds
from clickrank.log.joins.attribution import PLACES, Attribution
from clickrank.log.joins.keys import Roles, first_column, recoded, table_texts, table_times, time_columns
from clickrank.log.names import ID_NAME, find_column, listing
from clickrank.log.reading import Reading
from clickrank.log.roles import option
from clickrank.log.slots import MAX_POSITION, as_places
from clickrank.log.table import Table
from clickrank.log.values import as_numbers, without_nan

KINDS = ("click", "purchase")
# Rows with one of these ids are one event, whenever each was delivered.
EVENT_IDS = ("event_id", "click_id", "purchase_id", "order_id", "transaction_id")
# An id is that of one impression if the log has this many different ones for each row.
OWN_IDS = 0.9
# With fewer events than this, a majority of strays may be chance.
FEW_EVENTS = 20
LISTED_ACTIONS = 8


class Events(NamedTuple):
    table: Table
    kind: str | None  # "click" or "purchase", if that is all that is wanted of the table


def join_events(
    table: Table,
    roles: Roles,
    sources: Sequence[Events],
    options: Mapping[str, Any],
    windows: Mapping[str, str],
    reading: Reading,
) -> Table:
    """Give the rows their click, purchase and revenue. Feedback that they have already is kept."""
    sources = [source if source.table.n_rows else _without_events(source, table, roles) for source in sources]
    log = _Shown(table, roles, options, reading, [source.table for source in sources])
    events = pl.concat([log.events(source, at) for at, source in enumerate(sources)], how="diagonal").with_row_index(
        "event"
    )
    timed = events.filter(pl.col("time").is_not_null(), (pl.col("list") == MISSING) | ("timestamp" in roles))
    if "window" in options and events.height and timed.is_empty():
        lacking = table if events["time"].count() else sources[0].table
        raise InputError(f"{option('window')} needs times, but {lacking.name} has no column 'timestamp'. Add one.")
    limits = {kind: microseconds(length) for kind, length in windows.items()}
    credit = Attribution(log.frame(), lambda rows: table_texts(table, roles.get("user_id")).gather(rows))
    before = {kind: (_numbers(table, roles.get(kind)) > 0).fill_null(False) for kind in KINDS}

    clicks = credit.clicks(events.filter(kind="click"), limits["click"])
    credited = {"click": credit.rows(clicks)}
    if (events["kind"] == "purchase").any() or any(source.kind == "purchase" for source in sources):
        clicks = pl.concat([clicks, credit.already_clicked(before["click"])])
        credited["purchase"] = credit.rows(credit.purchases(events.filter(kind="purchase"), clicks, limits["purchase"]))
    for reason, count in credit.dropped.items():
        reading.drop_events(reason, count)
    _check(log, sources, events, credit, any(rows.height for rows in credited.values()) or before["click"].any())

    columns = {kind: before[kind].scatter(rows["row_number"], True) for kind, rows in credited.items()}
    if "purchase" in credited and log.has_revenue:
        bought = credited["purchase"]
        columns["revenue"] = _numbers(table, roles.get("revenue")).scatter(bought["row_number"], bought["revenue"])
    names = {role: roles.get(role) or options.get(role, role) for role in columns}
    return replace(table, added=table.added | {names[role]: c.alias(names[role]) for role, c in columns.items()})


def _without_events(source: Events, shown: Table, roles: Roles) -> Events:
    """An empty source need not say what its columns would be, so it gets those of the rows shown."""
    columns = [shown.head(name).clear().alias(name) for role, name in roles.items() if role not in (*KINDS, "revenue")]
    return Events(Table(source.table.name, pl.DataFrame(columns)), source.kind or "click")


class _Shown:
    """The log's side of the join, which decides how the events' ids are numbered."""

    def __init__(
        self, table: Table, roles: Roles, options: Mapping[str, Any], reading: Reading, events: list[Table]
    ) -> None:
        self.table, self.roles, self.options, self.reading = table, roles, options, reading
        self.places = [place for place in PLACES if place in roles]
        self.has_revenue = False
        self.link = None if any(self._column(other, "list_id") for other in events) else self._link(events)
        self.ids = {role: table_ids(table, roles[role]) for role in ("list_id", "item_id") if role in roles}
        if self.link:
            self.ids["list_id"] = table_ids(table, self.link)

    def frame(self) -> pl.DataFrame:
        n_rows = self.table.n_rows
        places = {place: _places(self.table, self.roles[place]) for place in self.places}
        slot = np.zeros(n_rows, np.int64)
        for name in ("page", "position") if "position" in places else PLACES:
            slot = slot * (MAX_POSITION + 2) + places[name] if name in places else slot
        nothing = pl.Series(dtype=pl.Int64)
        return pl.DataFrame(places | {"slot": slot}).with_columns(
            list=self.ids.get("list_id", Coded(np.arange(n_rows, dtype=np.int32), nothing)).codes,
            item=self.ids.get("item_id", Coded(np.zeros(n_rows, np.int32), nothing)).codes,
            time=table_times(self.table, self.roles.get("timestamp")),
        )

    def events(self, source: Events, number: int) -> pl.DataFrame:
        """A table's clicks and purchases, each once."""
        table, kinds = source.table, self._kinds(source)
        columns = {role: self._column(table, role) for role in ("list_id", "item_id", "user_id", *self.places)}
        columns["list_id"] = first_column(table, self.link) or columns["list_id"]
        ids = {role: column for role in self.ids if (column := columns[role])}
        time = self._column(table, "timestamp")
        if time is None and len(dated := time_columns(table, but=columns.values())) == 1:
            time = dated[0]
        self._check_columns(table, ids, {name for name, column in (columns | {"timestamp": time}).items() if column})
        revenue = first_column(table, self.options.get("revenue"), "revenue")
        self.has_revenue |= revenue is not None and (kinds == "purchase").any()

        none = np.full(table.n_rows, MISSING, np.int32)
        codes = {role: recoded(table, column, self.ids[role].ids) for role, column in ids.items()}
        lists, items = codes.get("list_id", none), codes.get("item_id", none)
        if self.link and "item_id" not in codes:  # an impression's own id says which item it was
            item_of = np.zeros(len(self.ids["list_id"].ids) + 1, np.int32)
            item_of[self.ids["list_id"].codes] = self.ids["item_id"].codes if "item_id" in self.ids else 0
            items = np.where(lists >= 0, item_of[lists.clip(0)], none)
        frame = pl.DataFrame({"kind": kinds}).with_columns(
            list=lists,
            item=items,
            user=table_texts(table, columns["user_id"]),
            time=table_times(table, time),
            revenue=_numbers(table, revenue),
            source=np.full(table.n_rows, number),
            source_row=np.arange(table.n_rows),
            **{place: _places(table, column) for place in self.places if (column := columns[place])},
        )
        wanted, first = frame["kind"].is_in(KINDS), pl.Series(_first_deliveries(table))
        for kind, count in frame["kind"].filter(wanted & ~first).value_counts().sort("kind").iter_rows():
            self.reading.drop_events(f"{kind} delivered twice", count)
        return frame.filter(wanted & first)

    def _kinds(self, source: Events) -> pl.Series:
        """What each event is. Those of no use are counted."""
        table, meant = source.table, meanings(self.options.get("actions"))
        column = action_column(table, self.options.get("event"), meant, KINDS)
        if source.kind is None and column is None and (column := first_column(table, "event")) is None:
            raise InputError(
                f"No column of {table.name} says which events are clicks or purchases. Name it with {option('event')}, "
                f"and say what its values mean with {option('actions')}. {listing(table.names)}"
            )
        if column is not None:
            kinds = actions_of(table, column, meant)
        else:
            kinds = pl.repeat(source.kind, table.n_rows, dtype=pl.String, eager=True)
            if flag := self._column(table, str(source.kind)):
                kinds = kinds.set(~(_numbers(table, flag) > 0).fill_null(False), f"no {source.kind}")
        unused = ~kinds.is_in([source.kind] if source.kind else KINDS)
        counts = kinds.filter(unused).alias("kind").value_counts().sort("count", "kind", descending=[True, False])
        for kind, count in counts.head(LISTED_ACTIONS).iter_rows():
            self.reading.drop_events(f"event of the kind {kind!r}", count)
        self.reading.drop_events("event of a further kind", int(counts["count"][LISTED_ACTIONS:].sum()))
        return kinds.set(unused, "")

    def _column(self, table: Table, role: str) -> str | None:
        named = self.options.get(role)
        found = first_column(table, self.roles.get(role), named if isinstance(named, str) else None, role)
        return found if role != "list_id" or role in self.roles else None

    def _link(self, events: list[Table]) -> str | None:
        """An id of each impression that the events have too."""
        for name in self.table.names:
            shared = name not in self.roles.values() and any(find_column(name, other.names) for other in events)
            if shared and ID_NAME.search(name) and len(table_ids(self.table, name).ids) >= OWN_IDS * self.table.n_rows:
                self.reading.note(f"Events are joined to the rows shown by {name!r}.")
                return name
        return None

    def _check_columns(self, table: Table, ids: Mapping[str, str], has: set[str]) -> None:
        by_list = "list_id" in ids and bool(self.link or "item_id" in ids or {"position", "row"} & has)
        by_user = "item_id" in ids and {"user_id", "timestamp"} <= has
        if not (by_list or by_user):
            name = {role: repr(self.roles.get(role, role)) for role in ("list_id", "item_id", "position", "user_id")}
            raise InputError(
                f"Cannot tell which rows of {self.table.name} the events of {table.name} belong to. Both need "
                f"{name['list_id']} with {name['item_id']} or {name['position']}; or else {name['user_id']}, "
                f"{name['item_id']} and a time. Name the log's columns with {option('list_id')} and the like, and give "
                f"the events' the same names. {listing(table.names)}"
            )


def _first_deliveries(table: Table) -> np.ndarray:
    first = table.first_copies()
    if column := first_column(table, *EVENT_IDS):
        first &= table.first_copies(but=time_columns(table)) | (table_ids(table, column).codes == MISSING)
    return first


def _places(table: Table, column: str) -> np.ndarray:
    with table.blaming(column, None):
        return as_places(table.column(column))


def _numbers(table: Table, column: str | None) -> pl.Series:
    if column is None:
        return pl.repeat(None, table.n_rows, dtype=pl.Float64, eager=True)
    with table.blaming(column, None):
        return without_nan(as_numbers(table.column(column)).cast(pl.Float64)).clone()


def _check(
    log: _Shown, sources: Sequence[Events], events: pl.DataFrame, credit: Attribution, any_feedback: bool
) -> None:
    """Refuse a join that failed as a whole, rather than report a log in which hardly anybody clicked."""
    strays = credit.strays["click"]
    if len(strays) >= FEW_EVENTS and len(strays) > credit.in_known_lists["click"] / 2:
        source, row = events.select("source", "source_row").row(int(strays.sort()[0]))
        raise InputError(
            f"{len(strays):,} of {credit.in_known_lists['click']:,} clicks, such as that in "
            f"{sources[source].table.place(row)}, are on items that their lists do not hold. The events and the lists "
            "must use the same item ids. (OpenSearch logs its internal numbers unless object_id_field is set.)"
        )
    if not any_feedback and (counts := log.reading.dropped_events):
        raise InputError(
            f"No event of {sources[0].table.name} could be credited to a row of {log.table.name} "
            f"({'; '.join(f'{reason}: {count:,}' for reason, count in counts.items())}). Check that both have the same "
            f"ids and days, or say which events are clicks with {option('actions')}."
        )
