"""Joining a table that describes items, queries or users, as it stood when each row was shown."""

from dataclasses import replace

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.codes import table_ids
from clickrank.log.formats.fields import compact
from clickrank.log.joins.keys import Roles, first_column, recoded, table_texts, table_times, time_columns
from clickrank.log.names import is_unnamed, listing, unclaimed
from clickrank.log.reading import Reading, counted
from clickrank.log.roles import ROLES, option
from clickrank.log.table import Indices, Table

# The keyword that gives each role's table, and the noun for one of its rows.
KEYWORDS = {"item_id": "items", "query": "queries", "user_id": "users"}
NOUNS = {"item_id": "item", "query": "query", "user_id": "user"}
# These date a version even where each id has only one. An "updated_at" in such a table is no sign of any history.
VERSION_NAMES = ("timestamp", "valid_from", "as_of")
ALWAYS, NEVER = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Versions:
    """A table of features, with the columns that say what each row describes and since when."""

    def __init__(self, table: Table, role: str, roles: Roles) -> None:
        self.table, self.role = table, role
        if (key := first_column(table, roles.get(role), role, NOUNS[role], "id")) is None:
            raise InputError(
                f"{table.subject} has no column {roles.get(role, role)!r} to say which {NOUNS[role]} each row "
                f"describes. Give that column the log's name for it. {listing(table.names)}"
            )
        self.keys = {role: key}
        self.time = first_column(table, roles.get("timestamp"), *VERSION_NAMES)
        self.rows = self._without_copies()
        if self._clash() is not None:
            others = {r: first_column(table, roles[r], r) for r in KEYWORDS if r != role and r in roles}
            self.keys |= {other: column for other, column in others.items() if column}
        if self._clash() is not None and self.time is None and len(dated := time_columns(table)) == 1:
            self.time = dated[0]
        if (row := self._clash()) is not None:
            advice = "Keep one" if self.time else "Keep one, or date each version in a column named valid_from"
            raise InputError(
                f"The {NOUNS[role]} {table_texts(table, key)[row]!r} has several different rows"
                f"{' for one time' if self.time else ''}, such as {table.place(row)}. {advice}."
            )

    @property
    def columns(self) -> list[str]:
        return [n for n in self.table.names if n not in (*self.keys.values(), self.time) and not is_unnamed(n)]

    def since(self) -> Indices:
        return table_times(self.table, self.time).fill_null(ALWAYS).to_numpy()[self.rows]

    def latest(self) -> Indices:
        codes = table_ids(self.table, self.keys[self.role]).codes[self.rows]
        order = np.lexsort((self.since(), codes))
        return self.rows[order[np.append(np.diff(codes[order]) != 0, True)]] if len(order) else order

    def _without_copies(self) -> Indices:
        codes = table_ids(self.table, self.keys[self.role]).codes
        if np.bincount(codes + 1)[1:].max(initial=0) <= 1:
            return np.flatnonzero(codes >= 0)
        return np.flatnonzero((codes >= 0) & self.table.first_copies())

    def _clash(self) -> int | None:
        codes = {role: table_ids(self.table, column).codes[self.rows] for role, column in self.keys.items()}
        repeated = pl.DataFrame(codes | {"since": self.since()}).is_duplicated()
        return int(self.rows[repeated.arg_true()[0]]) if repeated.any() else None


def join_features(table: Table, roles: Roles, versions: Versions, reading: Reading, undated: bool) -> Table:
    """Add the features. With `undated`, rows that have no time get the latest version, as candidates do."""
    source, noun = versions.table, NOUNS[versions.role]
    if versions.role not in roles:
        raise InputError(
            f"To join {source.name}, {table.name} needs a column {versions.role!r}. "
            f"Name it with {option(versions.role)}."
        )
    keys, theirs = np.zeros(table.n_rows, np.int64), np.zeros(len(versions.rows), np.int64)
    for role, column in versions.keys.items():
        codes, ids = table_ids(table, roles[role])
        other = recoded(source, column, ids)[versions.rows]
        keys = np.where((codes < 0) | (keys < 0), -1, keys * len(ids) + codes)
        theirs = np.where((other < 0) | (theirs < 0), -1, theirs * len(ids) + other)
    used = theirs >= 0
    if not used.any():
        ours, example = table_texts(table, roles[versions.role]), table_texts(source, versions.keys[versions.role])
        raise InputError(
            f"No {noun} of {table.name} is in {source.name}. The one has ids such as {ours.drop_nulls().first()!r}, "
            f"and the other {example.drop_nulls().first()!r}. Use the same ids in both."
        )
    times = np.full(table.n_rows, NEVER)
    if versions.time and "timestamp" in roles:
        times = table_times(table, roles["timestamp"]).fill_null(NEVER if undated else ALWAYS).to_numpy()
    elif versions.time and not undated and len(np.unique(theirs[used])) < used.sum():
        raise InputError(
            f"{source.subject} has several versions of a {noun}, so {table.name} needs the time at which each row "
            f"was shown. Name its column with {option('timestamp')}."
        )
    found, known = _as_of(keys, times, theirs[used], versions.since()[used])
    if (found < 0).all():
        raise InputError(
            f"By its column {versions.time!r}, every row of {source.name} is later than the rows of {table.name} that "
            "it describes. Use the versions of the time; or, if the features have not changed, remove that column."
        )
    if unknown := np.count_nonzero(~known):
        reading.note(f"{source.subject} lacks the {noun} of {counted(unknown, 'row')}, whose features are missing.")
    if early := np.count_nonzero(known & (found < 0)):
        reading.note(
            f"{source.subject} has only later versions for {counted(early, 'row')}, whose features are missing."
        )

    rows, picks = versions.rows[used], pl.Series(found).set(pl.Series(found < 0), None).cast(pl.get_index_type())
    added, origins = dict(table.added), dict(table.origins)
    for column in versions.columns:
        name = unclaimed(column, [*table.names, *added, *ROLES], f"{noun}_")
        added[name] = compact(source.column(column, rows)).gather(picks).alias(name)
        origins[name] = lambda row: source.place(int(rows[found[row]]))
        if name != column:
            reading.note(f"Column {column!r} of {source.name} is named {name!r} here, as its own name is taken.")
    return replace(table, added=added, origins=origins)


def _as_of(keys: Indices, times: Indices, their_keys: Indices, since: Indices) -> tuple[Indices, np.ndarray]:
    """For each row, the last version of its key at or before its time, or -1; and whether the key has any version."""
    distinct, theirs = np.unique(their_keys, return_inverse=True)
    place = pl.Series(keys).replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
    known = place >= 0
    if len(distinct) == len(their_keys):
        found = np.argsort(theirs)[place]
        return np.where(known & (since[found] <= times), found, -1), known
    moments, steps = np.unique(since, return_inverse=True)
    marks = theirs * len(moments) + steps
    order = np.argsort(marks)
    at = np.searchsorted(marks[order], place * len(moments) + np.searchsorted(moments, times, side="right")) - 1
    return np.where(known & (at >= 0) & (theirs[order[at]] == place), order[at], -1), known
