"""Building a Log's arrays from its role columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.codes import MISSING, Coded, Codes
from clickrank.log.columns import Features, hash_rows, varies_within_lists
from clickrank.log.encoder import Encoder
from clickrank.log.feedback import Feedback, as_amounts, as_flags, read_feedback
from clickrank.log.hashing import hash_ids, mix
from clickrank.log.lists import Lists, arrange
from clickrank.log.log import PER_LIST, PER_ROW, Log
from clickrank.log.reading import counted
from clickrank.log.rows import Mask, Rows
from clickrank.log.slots import Grid
from clickrank.log.table import Indices
from clickrank.log.times import DAY, RECENT_SECONDS, as_times, looks_like_times
from clickrank.log.values import BadValueError

NO_TIME = np.iinfo(np.int64).max
# At most this share of the lists, among at least this many, can be told to have a wrong clock.
FAST_CLOCKS, FEWEST_CLOCKS = 0.01, 20
# People who click all of a list of this length are outnumbered by those who click only most of it. Robots are not.
SWEPT_LENGTH = 10
# A time that many lists lack is that of something else, such as a purchase.
MOSTLY_KNOWN = 0.99


def assemble(rows: Rows, grid: Grid, all_randomized: bool, spare: Sequence[str]) -> Log:
    """Make a Log that has no features yet. One of the `spare` columns may turn out to be its timestamp."""
    if "click" not in rows.roles:
        rows.drop({"no label": np.isnan(rows.read("label", as_amounts))})
    lists, feedback = _without_robots(rows, grid)
    n_lists = len(lists.starts) - 1
    source_row = rows.source(np.arange(len(rows)) if lists.order is None else lists.order)

    def ordered(values: NDArray[Any] | None) -> Any:
        return values if values is None or lists.order is None else values[lists.order]

    item = rows.ids("item_id")
    item = _with_missing_coded(item and Coded(ordered(item.codes), item.ids))
    query, user = _with_missing_coded(lists.query), _with_missing_coded(lists.user)
    texts = {role: coded.ids for role, coded in (("item_id", item), ("query", query), ("user_id", user)) if coded}
    pinned = ordered(rows.read("pinned", as_flags)) if "pinned" in rows.roles else np.zeros(len(rows), bool)
    randomized = np.full(n_lists, all_randomized)
    if "randomized" in rows.roles:
        randomized = _randomized(rows, ordered(rows.read("randomized", as_flags)), pinned, lists.starts)
    time = None
    if "timestamp" not in rows.roles and lists.ids is not None and rows.table.whole is None:
        _find_timestamp(rows, source_row, lists.starts, spare)
    if (times := rows.optional("timestamp", as_times)) is not None:
        time = _list_times(rows, ordered(times.fill_null(NO_TIME).to_numpy()), lists.starts)
        time = None if time is None else _without_fast_clocks(rows, time)
    click, purchase, revenue = map(ordered, feedback)
    return Log(
        starts=lists.starts,
        slots=lists.slots,
        reading=rows.reading,
        features=Features(rows.table, Encoder(()), source_row, lists.starts),
        id_texts=texts if lists.ids is None else texts | {"list_id": lists.ids},
        source_row=source_row,
        slot=ordered(lists.slot),
        click=click,
        purchase=purchase,
        revenue=revenue,
        label=ordered(rows.optional("label", as_amounts)),
        item=item.codes if item else None,
        bid=ordered(rows.optional("bid", as_amounts)),
        pinned=pinned,
        key=mix(np.arange(n_lists, dtype=np.uint64)) if lists.ids is None else hash_ids(lists.ids),
        layout=lists.layout,
        randomized=randomized,
        query=query.codes if query else None,
        user=user.codes if user else None,
        time=time,
    )


def _without_robots(rows: Rows, grid: Grid) -> tuple[Lists, Feedback]:
    """A crawler clicks the last slot as often as the first, so a few of its lists outweigh people's deep clicks."""
    lists = arrange(rows, grid)
    notes, feedback = list(rows.reading.notes), read_feedback(rows)
    if feedback.click is None or lists.ids is None:
        return lists, feedback
    order = slice(None) if lists.order is None else lists.order
    lengths = np.diff(lists.starts)
    clicks = np.add.reduceat(feedback.click[order], lists.starts[:-1], dtype=np.int32)
    eager = (2 * clicks > lengths) & (lengths >= SWEPT_LENGTH)
    swept = eager & (clicks == lengths)
    if int(swept.sum()) <= max(int((eager & ~swept).sum()), 1) or not clicks[~swept].any():
        return lists, feedback
    marked = np.empty(len(rows), bool)
    marked[order] = np.repeat(swept, lengths)
    rows.drop({"in a list whose every item was clicked, as by a robot": marked})
    rows.reading.notes[:] = notes
    return arrange(rows, grid), read_feedback(rows)


def with_features(log: Log, encoder: Encoder) -> Log:
    """Give a log its features. Rows that no list id and slot put in order are then ordered by what they hold."""
    features = replace(log.features, encoder=encoder)
    if log.has_lists and log.slot is not None:
        return replace(log, features=features)
    hashes = hash_rows(features.table, encoder, log.source_row)
    rest = [log.label, log.click, log.purchase, log.revenue, log.bid, log.pinned]
    if log.has_lists:
        keys = [log.list_of_row, _known(log, "item_id", log.item), hashes, *rest]
    else:
        ids = [_known(log, *role) for role in (("query", log.query), ("user_id", log.user), ("item_id", log.item))]
        keys = [log.time, hashes, *ids, log.slot, log.layout, log.randomized, *rest]
    frame = pl.DataFrame([pl.Series(str(at), key) for at, key in enumerate(keys) if key is not None])
    order = frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy().astype(np.int64)
    fields = log.picked(PER_ROW if log.has_lists else PER_ROW + tuple(set(PER_LIST) - {"key"}), order)
    for role, name in ("item_id", "item"), ("query", "query"), ("user_id", "user"):
        if name in fields:  # the codes of missing ids followed the input's order
            fields[name] = _number_missing(_known(log, role, fields[name]), log.id_texts[role].count())
    return replace(log, features=replace(features, source_row=fields["source_row"]), **fields)


def _known(log: Log, role: str, codes: Codes | None) -> Any:
    return None if codes is None else np.where(codes < log.id_texts[role].count(), codes, MISSING)


def _number_missing(codes: Codes, first: int) -> Codes:
    missing = codes == MISSING
    return np.where(missing, np.cumsum(missing, dtype=np.int32) + (first - 1), codes)


def _with_missing_coded(coded: Coded | None) -> Coded | None:
    """Give each missing id a code of its own, after the known ones, so that unknowns never look like repeats."""
    if coded is None or not (missing := np.count_nonzero(coded.codes == MISSING)):
        return coded
    return Coded(_number_missing(coded.codes, len(coded.ids)), coded.ids.extend_constant(None, int(missing)))


def _randomized(rows: Rows, flags: Mask, pinned: Mask, starts: Indices) -> Mask:
    """A list is evidence of bias only if every row that the ranker places was shuffled."""
    some = np.logical_or.reduceat(flags, starts[:-1])
    every = np.logical_and.reduceat(flags | pinned, starts[:-1])
    if partly := np.count_nonzero(some & ~every):
        rows.reading.note(
            f"{rows.roles['randomized']!r} is true for only some rows of {counted(partly, 'list')}. "
            "Such a list counts as not shuffled."
        )
    return np.asarray(some & every)


def _find_timestamp(rows: Rows, source_row: Indices, starts: Indices, spare: Sequence[str]) -> None:
    """Take the only column of times that is the same throughout each list, if it has a time of day.

    A bare date is as likely to be a check-in or a birthday.
    """
    found = []
    for name in spare:
        if not looks_like_times(rows.table.glimpse(name, source_row)):
            continue
        try:
            times = as_times(rows.table.column(name, source_row))
        except BadValueError:
            continue
        steady = not varies_within_lists(times.cast(pl.Float64).to_numpy(), starts)
        if steady and times.count() > len(times) * MOSTLY_KNOWN and (times % DAY != 0).any():
            found.append(name)
    if len(found) == 1:
        rows.roles["timestamp"] = found[0]
        rows.reading.note(f"Column {found[0]!r} is taken as the timestamp: it is the only time that each list has.")


def _without_fast_clocks(rows: Rows, times: Indices) -> Indices:
    """A few lists from far in the future would make every real day look old, so they count as the latest."""
    first, last = np.quantile(times, (FAST_CLOCKS, 1 - FAST_CLOCKS), method="lower")
    ahead = times > last + max(last - first, 2 * DAY)
    if len(times) < FEWEST_CLOCKS or not ahead.any():
        return times
    late = counted(int(ahead.sum()), "list")
    rows.reading.note(f"A time far beyond all others is taken for a wrong clock, and counts as the latest ({late}).")
    return np.where(ahead, times[~ahead].max(), times)


def _list_times(rows: Rows, times: Indices, starts: Indices) -> Indices | None:
    """A list's time is its earliest. One without any counts as the oldest, so that it is never held out as new."""
    earliest = np.minimum.reduceat(times, starts[:-1])
    unknown = earliest == NO_TIME
    if unknown.all():
        rows.reading.note(f"Column {rows.roles['timestamp']!r} is empty, so the log has no times.")
        return None
    if earliest.min() < RECENT_SECONDS[0] * 1_000_000:
        rows.reading.note(
            f"Column {rows.roles['timestamp']!r} has times before 2001. Numbers are read as seconds since 1970; "
            "if these are something else, only their order means anything."
        )
    if unknown.any():
        rows.reading.note(f"A list without a time counts as the oldest ({counted(int(unknown.sum()), 'list')}).")
    return np.where(unknown, earliest.min(), earliest)
