"""The steps from whatever was logged to one table, in order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.formats.source import Source, TextFormat
from clickrank.log.joins import features
from clickrank.log.joins.actions import action_column, actions_of, meanings, windows
from clickrank.log.joins.arrays import unnest
from clickrank.log.joins.attribution import PLACES
from clickrank.log.joins.events import KINDS, Events, join_events
from clickrank.log.joins.features import Versions, join_features
from clickrank.log.joins.keys import Roles, own_time, roles_so_far, table_texts
from clickrank.log.names import unclaimed
from clickrank.log.reading import Reading
from clickrank.log.roles import ROLES, named_column, option
from clickrank.log.sources import FRAME, open_source
from clickrank.log.table import Table

EVENT_KEYWORDS = {"clicks": "click", "purchases": "purchase", "events": None}
KEYWORDS = (*EVENT_KEYWORDS, *features.KEYWORDS.values(), "event", "actions", "window")
# If so few of the clicks have an impression of their own, each row is an item shown, with what became of it.
WITH_IMPRESSION = 0.1


def tidy(
    source: Any,
    form: TextFormat,
    given: Mapping[str, Any],
    reading: Reading,
    like: Reading | None,
    feedback: bool = True,
) -> Table:
    """A row for each item shown. Without `feedback` the rows are candidates, and only features are joined."""
    options = (like.options if like else {}) | dict(given)
    meant = meanings(options.get("actions"))
    windows(options.get("window"))
    impressions = [name for name, meaning in meant.items() if meaning == "impression"]
    form = form._replace(revenue=str(options.get("revenue", "revenue")), impressions=impressions)
    opened = _opened(source, form, reading)
    table = opened.table()
    if not table.n_rows:
        return table
    form = form._replace(used=None)
    table = unnest(table, options, reading)
    roles = _roles(table, given, like)
    events = [Events(opened.events, None)] if opened.events and feedback else []
    if feedback and ("event" in given or not (events or {"click", "label"} & roles.keys())):
        if "event" in given and not any(keyword in given for keyword in EVENT_KEYWORDS):
            named_column(table, given["event"], "event")
        if column := action_column(table, options.get("event"), meant, ("impression", "click")):
            table, own = _split(table, roles, column, meant)
            events.append(Events(own, None))
    for keyword, kind in EVENT_KEYWORDS.items():
        if keyword in given:
            other = _further(keyword, given[keyword], form._replace(may_be_empty=True), reading)
            events.append(Events(other.events or other.table(), kind))
            if not events[-1].table.n_rows:
                reading.note(f"{events[-1].table.subject} has no rows.")
    described = {role: found for role, found in opened.features.items() if role in roles}
    for role, keyword in features.KEYWORDS.items():
        if keyword in given:
            if role in described:
                table = join_features(table, roles, Versions(described[role], role, roles), reading, not feedback)
            described[role] = _features_in(_further(keyword, given[keyword], form, reading), role)
    if not events and (idle := next((keyword for keyword in ("window", "actions") if keyword in given), None)):
        raise InputError(f"{option(idle)} applies to events, and there are none. Give them with {option('clicks')}.")

    for role in ("list_id", "item_id", "timestamp") if events or described else ():
        if role in given:
            named_column(table, given[role], role)
    if (events or described) and "timestamp" not in roles and (time := own_time(table, roles)):
        roles["timestamp"] = time
        reading.note(f"Column {time!r} is taken as the timestamp: it is the only time that each list has.")
    for role, found in described.items():
        table = join_features(table, roles, Versions(found, role, roles), reading, undated=not feedback)
    if events:
        stated = {key: value for key, value in options.items() if key != "window" or key in given}
        table = join_events(table, roles, events, stated, windows(options.get("window")), reading)
    return table


def read_items(
    source: Any, reading: Reading, *, encoding: str | None = None, decimal: str | None = None
) -> pl.DataFrame:
    """The latest features of each item in a table or in Metarank's events, for a model whose log was read so.

    The first column is the item's id, as text. The others have the names that they had in the log.
    """
    table = _features_in(open_source(source, TextFormat(encoding, decimal)), "item_id")
    versions = Versions(table, "item_id", {r: c for r, c in reading.roles.items() if r in ("item_id", "timestamp")})
    rows, key = versions.latest(), reading.roles.get("item_id", "item_id")
    columns = [table_texts(table, versions.keys["item_id"]).gather(rows).alias(key)]
    for name in versions.columns:
        prefixed = f"item_{name}" in reading.features and f"item_{name}" not in table.names
        columns.append(
            table.column(name, rows).alias(f"item_{name}" if prefixed else unclaimed(name, [key, *ROLES], "item_"))
        )
    return pl.DataFrame(columns)


def _opened(source: Any, form: TextFormat, reading: Reading) -> Source:
    opened = open_source(source, form)
    for note in opened.notes:
        reading.note(note)
    for reason, count in opened.dropped.items():
        reading.drop_events(reason, count)
    return opened


def _further(keyword: str, source: Any, form: TextFormat, reading: Reading) -> Source:
    """Open an option's table. A data frame is named after the option, to tell it from the log's."""
    try:
        opened = _opened(source, form, reading)
    except InputError as error:
        raise InputError(f"{option(keyword)} takes a table or its files. {error}") from error
    return (
        replace(opened, shown=replace(opened.table(), name=f"{FRAME} of {keyword}")) if opened.name == FRAME else opened
    )


def _roles(table: Table, given: Mapping[str, Any], like: Reading | None) -> dict[str, str]:
    """A remembered name gives way to the role's own where this table lacks it."""
    remembered = roles_so_far(table, (like.options if like else {}) | dict(given))
    own = roles_so_far(table, {"ignore": like.options.get("ignore", []) if like else []} | dict(given))
    return {role: column for role, column in own.items() if column not in remembered.values()} | remembered


def _features_in(source: Source, role: str) -> Table:
    if role not in source.features and (source.features or source.events):
        raise InputError(f"{source.name} has no event that describes any {features.NOUNS[role]}.")
    if not (table := source.features.get(role) or source.table()).n_rows:
        raise InputError(f"{table.subject} has no rows.")
    return table


def _split(table: Table, roles: Roles, column: str, meant: Mapping[str, str]) -> tuple[Table, Table]:
    """Part one table of events into the rows shown and the rest."""
    kinds = actions_of(table, column, meant)
    shown, feedback = (kinds == "impression").to_numpy(), kinds.is_in(KINDS).to_numpy()
    if not shown.any():
        names = ", ".join(map(repr, kinds.unique().sort().head(10)))
        raise InputError(
            f"No value of column {column!r} of {table.name} means that an item was shown: it has {names}. Say which "
            f"does with {option('actions')}, as in view=impression."
        )
    rest = table.take(np.flatnonzero(~shown))
    keys = [roles[role] for role in ("list_id", "item_id" if "item_id" in roles else "position") if role in roles]
    if len(keys) == 2 and feedback.any() and (places := [roles[place] for place in PLACES if place in roles]):
        cells = pl.DataFrame({str(at): table_texts(table, key) for at, key in enumerate(keys)})
        paired = cells.filter(feedback).join(cells.filter(shown), on=cells.columns, how="semi").height
        if (
            paired <= WITH_IMPRESSION * feedback.sum()
            and not table.frame(places).filter(feedback).null_count().sum_horizontal().item()
        ):
            shown = np.ones(table.n_rows, bool)
    rows = table.take(np.flatnonzero(shown))
    return replace(rows, data=rows.frame([name for name in rows.names if name != column])), rest
