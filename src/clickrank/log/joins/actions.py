"""What the name of an event's action means, and how long after a row was shown its feedback may come."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import polars as pl

from clickrank.errors import InputError, check_choice
from clickrank.log.codes import table_ids
from clickrank.log.joins.keys import first_column
from clickrank.log.names import find_column
from clickrank.log.roles import option
from clickrank.log.table import Table
from clickrank.log.values import is_text

USUAL_NAMES = {
    "impression": ("impression", "impressions", "imp", "shown", "show", "exposure", "曝光"),
    "click": ("click", "clicks", "clicked", "click_through", "点击"),
    "purchase": ("purchase", "purchases", "purchased", "order", "buy", "transaction", "booking", "购买"),
}
ACTION_COLUMNS = ("event", "event_type", "event_name", "action", "action_name", "action_type", "type")
DEFAULT_WINDOW = "7d"
SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?)")


def meanings(actions: Any) -> dict[str, str]:
    """Each action's meaning, by its name in lower case."""
    if not isinstance(actions, Mapping | None):
        raise InputError(f"{option('actions')} maps the names of events to their meanings, as in {{'tap': 'click'}}.")
    for meaning in (actions or {}).values():
        check_choice("meaning of an action", meaning, (*USUAL_NAMES, "ignore"))
    usual = {name: meaning for meaning, names in USUAL_NAMES.items() for name in names}
    return usual | {str(name).lower(): meaning for name, meaning in (actions or {}).items()}


def actions_of(table: Table, column: str, meant: Mapping[str, str]) -> pl.Series:
    """Each row's meaning, or else its action's own name."""
    codes, names = table_ids(table, column)
    kinds = [meant.get(name.lower(), name) for name in names.cast(pl.String)]
    return pl.Series([*kinds, "(empty)"]).gather(codes)


def action_column(table: Table, named: str | None, meant: Mapping[str, str], needed: tuple[str, ...]) -> str | None:
    """The named column, else one of a usual name that holds one of the `needed` meanings."""
    if column := first_column(table, named):
        return column
    for name in ACTION_COLUMNS:
        column = find_column(name, table.names)
        if column and is_text(table.schema[column]) and actions_of(table, column, meant).is_in(needed).any():
            return column
    return None


def windows(window: Any) -> dict[str, str]:
    """The window for clicks and for purchases, each as text that a model's file can keep."""
    given = window if isinstance(window, Mapping) else dict.fromkeys(("click", "purchase"), window)
    for kind in given:
        check_choice("kind of window", kind, ("click", "purchase"))
    spelt = {}
    for kind in "click", "purchase":
        length = DEFAULT_WINDOW if given.get(kind) is None else given[kind]
        spelt[kind] = f"{length.total_seconds():.0f}s" if isinstance(length, timedelta) else length
        microseconds(spelt[kind])
    return spelt


def microseconds(length: Any) -> int:
    if not isinstance(length, str) or not (match := DURATION.fullmatch(length.strip())):
        raise InputError(f"{option('window')} takes a length of time, such as 30m, 12h or 7d, not {length!r}.")
    return min(round(float(match[1]) * SECONDS[match[2][0]] * 1e6), 2**62)
