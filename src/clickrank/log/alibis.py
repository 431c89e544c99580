"""Signs that a column was known before the click, however well it predicts it.

Each is something that a column written after the click does not do, even with noise, and even if it also measures
attention, as the time in view does.
"""

import numpy as np

from clickrank.log.codes import Codes, code_integers
from clickrank.log.encoder import Floats
from clickrank.log.log import Log
from clickrank.log.rows import Mask

# An item's own value is told from its click rate in this very log only if the item was shown several times.
SHOWINGS, FEWEST_ITEMS, NEARLY_ALL = 5, 10, 0.9
# Standard errors that rule out chance, among the many columns and slots that are tried.
SURE = 4.5
LEAST_CORRELATION, UNEVEN = 0.1, 1.5
# The first positions of the stretches of a list that are compared.
STRETCHES = (2, 3, 5, 9, 17)


def known_before(values: Floats, marked: Mask, events: Mask, log: Log) -> bool:
    """`marked` are the rows whose values all but promise feedback."""
    if _belongs_to_the_item(marked, events, log):
        return True
    if log.slot is None:
        return False
    position = log.slots.position[log.slot]
    return _goes_unseen(marked[~events], position[~events]) or _ordered_the_list(values, events, position)


def _belongs_to_the_item(marked: Mask, events: Mask, log: Log) -> bool:
    """An item has the same value for a query whether or not it is clicked."""
    if log.item is None:
        return False
    query = 0 if log.query is None else log.query[log.list_of_row].astype(np.int64)
    group, _ = code_integers(query * (np.int64(log.item.max()) + 1) + log.item)
    size = np.bincount(group)
    if (size[group[marked]] >= SHOWINGS).mean() < 0.5:
        return False
    telling = (np.bincount(group, marked & events) > 0) & (np.bincount(group, ~events) > 0)
    steady = np.bincount(group, marked) == size
    return bool(telling.sum() >= FEWEST_ITEMS and steady[telling].mean() >= NEARLY_ALL)


def _goes_unseen(marked: Mask, position: Codes) -> bool:
    """Among rows without feedback, the promising ones are commoner further down, where nobody looked at them."""
    stretch = np.searchsorted(STRETCHES, position, side="right")
    rows, marks = np.bincount(stretch), np.bincount(stretch, marked)
    rows, marks = rows[rows > 0], marks[rows > 0]
    rate, above = marks / rows, np.cumsum(marks) / np.cumsum(rows)
    pooled = above[1:]
    error = np.sqrt(pooled * (1 / rows[1:] + 1 / np.cumsum(rows)[:-1]))
    return bool(
        ((rate[1:] > UNEVEN * above[:-1]) & (rate[1:] - above[:-1] > SURE * error) & (marks[1:] >= FEWEST_ITEMS)).any()
    )


def _ordered_the_list(values: Floats, events: Mask, position: Codes) -> bool:
    """The column goes with the slot in the same way with feedback and without, so the ranker knew it."""
    signs = set()
    for part in events, ~events:
        rows = part & ~np.isnan(values)
        ranks = [np.searchsorted(np.sort(column[rows]), column[rows]) for column in (values, position)]
        if not all(rank.any() for rank in ranks):
            return False
        correlation = np.asarray(np.corrcoef(ranks))[0, 1]
        if abs(correlation) < max(LEAST_CORRELATION, SURE / np.sqrt(rows.sum())):
            return False
        signs.add(correlation > 0)
    return len(signs) == 1
