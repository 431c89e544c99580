"""`read_log`: from a source and a few options to a Log."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.assemble import assemble
from clickrank.log.codes import table_ids
from clickrank.log.features import choose_features
from clickrank.log.formats.source import TextFormat
from clickrank.log.joins import tidy
from clickrank.log.joins.actions import windows
from clickrank.log.log import Log
from clickrank.log.names import find_column
from clickrank.log.reading import Reading, counted
from clickrank.log.roles import ID_ROLES, ROLES, assign_roles, named_column, option
from clickrank.log.rows import Rows
from clickrank.log.slots import Grid
from clickrank.log.table import Table
from clickrank.log.values import is_text
from clickrank.log.where import apply_where
from clickrank.progress import advance

COLUMN_LISTS = ("features", "ignore", "categorical")
# Codes are 32-bit numbers.
MAX_ROWS = 2**31 - 1


def read_log(
    source: Any,
    *,
    list_id: str | None = None,
    position: str | None = None,
    row: str | None = None,
    column: str | None = None,
    click: str | None = None,
    label: str | None = None,
    item_id: str | None = None,
    query: str | None = None,
    user_id: str | None = None,
    timestamp: str | None = None,
    purchase: str | None = None,
    revenue: str | None = None,
    layout: str | None = None,
    randomized: str | bool | None = None,
    pinned: str | None = None,
    page: str | None = None,
    bid: str | None = None,
    clicks: Any = None,
    purchases: Any = None,
    events: Any = None,
    event: str | None = None,
    actions: Mapping[str, str] | None = None,
    window: str | timedelta | Mapping[str, str | timedelta] | None = None,
    items: Any = None,
    queries: Any = None,
    users: Any = None,
    grid: Grid = None,
    where: str | pl.Expr | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    categorical: Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    like: Reading | None = None,
) -> Log:
    """Read a log that has one row for each item shown, in any order.

    A role is found under its own name, in any letter case, unless its keyword names another column. Every other
    column is a feature, except those that give away the feedback or the slot and those that no model can use.
    `log.reading` says what each column was taken for, what was left out and why, and which rows were dropped.

    Args:
        source: A file, a folder, a glob or a list of files; a Polars, pandas or Arrow table; or a Log, which is
            returned as it is. A file may be CSV, TSV, Parquet, JSON, Excel or LETOR, or hold Metarank or UBI events,
            and may be compressed. A table may also have a row for each list, with its items in an array.
        list_id: One showing of one result list. Without it, every row stands alone.
        position: The slot. It may count from 0 or 1, and may have gaps.
        row: With `column`, the slot in a grid.
        column: With `row`, the slot in a grid.
        click: 0 or 1, true or false, or a count. Empty is no click.
        label: A relevance grade of 0 or more, in place of clicks. It needs no position.
        item_id: The item shown.
        query: What was searched for.
        user_id: Who saw the list.
        timestamp: When, as a date and time or as seconds (or milli-, micro- or nanoseconds) since 1970.
        purchase: Whether the item was bought. A purchase also counts as a click.
        revenue: What a purchase brought in. Empty is unknown.
        layout: The device or kind of page. Each has its own curve.
        randomized: The column that marks shuffled lists; True if all were shuffled, False if none was.
        pinned: Marks rows that the ranker does not place, such as ads.
        page: The page that a row was on. Positions may run on or restart on each page.
        bid: What a click pays.
        clicks: A source with a row for each click, which names its list and its item or position.
        purchases: The same for purchases. One with no list id goes to its user's last click on the item.
        events: A source with both kinds, and a column that says which each is.
        event: That column, in `events` or in a source that mixes impressions with them.
        actions: What its values mean, if not what they say: {"view": "impression", "tap": "click"}.
        window: How long after a row was shown its feedback counts, such as "12h", or {"click": "30m",
            "purchase": "7d"}. The default is 7 days.
        items: A source with the features of each item. If it is dated, each row gets the version of its own time.
        queries: The same for queries.
        users: The same for users.
        grid: The number of items in a row, or a mapping from each layout to that number.
        where: The lists to keep, as a condition in SQL ("sort = 'relevance'") or a Polars expression.
        features: Use exactly these columns as features, even if they have a role or look like leaks.
        ignore: Columns that are neither features nor found as roles.
        categorical: Features whose numbers are only names, such as a country code.
        encoding: The encoding of a text file that is not UTF-8, such as "cp1252" or "gb18030".
        decimal: "." or ",", for a text file whose numbers (1,234) do not show which is the decimal mark.
        like: The `reading` of a model or of another log. Its roles, grid, condition and features apply wherever no
            keyword says otherwise and this log has the column.

    Raises:
        InputError: If the source or an option cannot be used. The message says where and what to do.
    """
    given = {name: value for name, value in locals().items() if value is not None and name != "source"}
    if isinstance(source, Log):
        if given:
            raise InputError(f"This log has been read already. Pass {option(next(iter(given)))} with its source.")
        return source
    advance("Reading the log")
    reading = Reading()
    form = TextFormat(encoding, decimal, naming_columns((like.options if like else {}) | given))
    table = tidy(source, form, given, reading, like)
    table = table.providing(like.options.get("features", []) if like else [])
    if not table.n_rows:
        raise InputError(f"{table.subject} has no rows.")
    if table.n_rows > MAX_ROWS:
        raise InputError(f"{table.subject} has {table.n_rows:,} rows, and the limit is {MAX_ROWS:,}. Use fewer days.")
    options, chosen = settle_roles(table, given, reading)
    ignored = chosen.get("ignore", [])
    _number_columns(table, reading.roles, chosen.get("features", [n for n in table.names if n not in ignored]))
    rows = Rows(table, reading)
    if "where" in options:
        apply_where(rows, options["where"])
    taken = {
        *reading.roles.values(),
        *ignored,
        *chosen.get("features", []),
        *chosen.get("categorical", []),
        *table.added,
    }
    log = assemble(rows, options.get("grid"), randomized is True, [name for name in table.names if name not in taken])
    log = choose_features(log, chosen.get("features"), ignored, chosen.get("categorical", []))
    _record(log, options | chosen)
    return log


def _number_columns(table: Table, roles: Mapping[str, str], features: Sequence[str]) -> None:
    """Number the ids and the texts side by side, ahead of their use. A fault is reported when its turn comes."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for column in {roles[role] for role in ID_ROLES if role in roles}:
            pool.submit(table_ids, table, column)
        for name in features:
            if is_text(table.schema[name]) and name not in roles.values():
                pool.submit(table.distinct, name)


def settle_roles(table: Table, given: dict[str, Any], reading: Reading) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """Fill in the reading's roles. Return the options that apply, and the columns of those that list some."""
    options = _remembered(table, given["like"], given, reading) | given if "like" in given else given
    chosen = {keyword: _columns(table, options[keyword], keyword) for keyword in COLUMN_LISTS if keyword in options}
    named = {role: options[role] for role in ROLES if role in options}
    if stated := isinstance(given.get("randomized"), bool):
        del named["randomized"]
    reading.roles = assign_roles(table, named, chosen.get("ignore", []))
    if stated:
        reading.roles.pop("randomized", None)
    return options, chosen


def naming_columns(options: Mapping[str, Any]) -> Callable[[str], bool]:
    """Tell the columns whose values are names even where they look like numbers."""
    categorical = options.get("categorical", [])
    names = [options.get(role, role) for role in ID_ROLES]
    names += [categorical] if isinstance(categorical, str) else categorical
    return lambda column: any(find_column(str(name), [column]) for name in names)


def _columns(table: Table, names: str | Sequence[str], keyword: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(named_column(table, name, keyword) for name in names))


def _remembered(table: Table, like: Reading, given: Mapping[str, Any], reading: Reading) -> dict[str, Any]:
    """The options of an earlier reading that this table can follow."""
    options = dict(like.options)
    for keyword in COLUMN_LISTS:
        if keyword in options:
            options[keyword] = [name for name in options[keyword] if find_column(name, table.names)]
    overruled = _columns(table, given.get("ignore", []), "ignore")
    for role in ROLES:
        if role in options and role not in given:
            column = find_column(options[role], table.names)
            if column is None and not find_column(role, table.names):
                reading.note(f"This log has no column {options[role]!r}, which was the {role} before.")
            if column is None or column in overruled:
                del options[role]
    if "position" in given:
        options = {keyword: value for keyword, value in options.items() if keyword not in ("row", "column")}
    return options


def _record(log: Log, options: Mapping[str, Any]) -> None:
    """Complete the reading. What is true of one file only (its encoding, that it was all shuffled) is not kept."""
    reading = log.reading
    categorical = [name for name, kind in reading.features.items() if kind == "categorical"]
    reading.options = reading.roles | {"features": list(reading.features), "categorical": categorical}
    reading.options |= {keyword: options[keyword] for keyword in ("ignore", "event") if keyword in options}
    if "actions" in options:
        reading.options["actions"] = {str(name): meaning for name, meaning in options["actions"].items()}
    if "window" in options:
        reading.options["window"] = windows(options["window"])
    for reason, count in reading.dropped_events.items():
        reading.note(f"Not counted: {counted(count, 'event')} ({reason}).")
    if (grid := options.get("grid")) is not None:
        by_layout = isinstance(grid, Mapping)
        reading.options["grid"] = {str(name): int(width) for name, width in grid.items()} if by_layout else int(grid)
    if isinstance(where := options.get("where"), str):
        reading.options["where"] = where
    elif where is not None:
        reading.note("A Polars expression in where= is not stored with a model. Give it again for each new log.")

    reading.counts = {"rows_read": log.features.table.n_rows, "rows": log.n_rows, "lists": log.n_lists}
    marks = {"clicks": log.click, "purchases": log.purchase, "randomized_lists": log.randomized, "pinned": log.pinned}
    reading.counts |= {name: int(np.count_nonzero(marked)) for name, marked in marks.items() if marked is not None}
    for name, role in ("items", "item_id"), ("queries", "query"), ("users", "user_id"):
        if role in log.id_texts:
            reading.counts[name] = log.id_texts[role].count()
