"""Telling a column that was counted from this very log's feedback from one that was counted before it.

However well an honest column predicts clicks, items that agree on it and were shown equally often still differ in their
clicks by chance. An item's click count or rate over the same rows leaves no room for chance.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.log.codes import Codes, code_integers
from clickrank.log.encoder import Floats
from clickrank.log.log import Log
from clickrank.log.rows import Mask

# A tally is at its lowest for the keys without feedback. If those hold fewer of the rows, it gives little away.
BELOW_ALL_FEEDBACK, FEWEST_EXPECTED = 0.03, 5
# Slots that are examined unequally take up to a third off the scatter that chance gives. A tally takes most of it,
# even in a log that is only a part of what was counted.
SCATTER, SURE = 0.5, 4.5
# A running count moves with this share of the feedback, and this share of its moves comes with feedback.
RECALL, PRECISION, FEWEST_MOVES = 0.8, 0.97, 15


def may_be_tally(values: Floats, sample: Log) -> bool:
    """Whether the lowest values go without feedback. That is cheap to see, and rare in an honest column."""
    for events in sample.click, sample.purchase:
        if events is not None and events.any():
            share = np.mean(~(values >= values[events].min()))
            if BELOW_ALL_FEEDBACK <= share < 1 and share * np.count_nonzero(events) >= FEWEST_EXPECTED:
                return True
    return False


def tally_leak(values: Floats, log: Log) -> str | None:
    """Say what a column counts, if it counts this log's feedback by item. It takes the whole log to tell."""
    for role, key in _keys(log).items():
        of_key = np.full(key.max() + 1, np.nan)
        of_key[key] = values
        if not np.array_equal(of_key[key], values, equal_nan=True):
            continue
        for noun, events in ("click", log.click), ("purchase", log.purchase):
            if events is not None and _too_steady(of_key, np.bincount(key), np.bincount(key, events)):
                return f"gives away the feedback: it counts each {role}'s {noun}s in this log. Use rates= (--rates)"
    return None


def counts_along_lists(values: Floats, events: Mask, log: Log) -> bool:
    """Catch the clicks so far in a list, with or without the row's own, and a mark on the row after a click."""
    later = np.flatnonzero(log.list_of_row[1:] == log.list_of_row[:-1]) + 1
    known = np.where(np.isnan(values), 0.0, values)
    moves = known[later] != known[later - 1]
    for marked, rows in (moves, later), (moves, later - 1), (known[later] > 0, later - 1):
        hits, total = np.count_nonzero(marked & events[rows]), np.count_nonzero(events[rows])
        if total < len(rows) / 2 and hits >= max(FEWEST_MOVES, RECALL * total, PRECISION * np.count_nonzero(marked)):
            return True
    return False


def _keys(log: Log) -> dict[str, Codes]:
    if log.item is None:
        return {}
    keys = {"item": log.item}
    for noun, of_list in ("query", log.query), ("user", log.user):
        if of_list is not None:
            pairs = of_list[log.list_of_row].astype(np.int64) * (np.int64(log.item.max()) + 1) + log.item
            keys[f"{noun} and item"] = code_integers(pairs)[0]
    return keys


def _too_steady(values: Floats, shown: NDArray[Any], events: NDArray[Any]) -> bool:
    """Pair each key with the nearest in value that was shown as often, and compare their feedback."""
    order = np.lexsort((values, shown))
    shown, events = shown[order], events[order]
    first = np.flatnonzero(shown[:-1:2] == shown[1::2]) * 2
    rows, both = 2.0 * shown[first], events[first] + events[first + 1]
    telling = (both > 1) & (both < rows - 1)  # one event can be shared out in only one way
    by_chance = (both * (rows - both) / (rows - 1))[telling]
    scatter = np.square(events[first] - events[first + 1])[telling].sum()
    error = np.sqrt(2 * np.sum(by_chance * (by_chance - 1).clip(0.5)))
    return bool(scatter < SCATTER * by_chance.sum() and by_chance.sum() - scatter > SURE * error)
