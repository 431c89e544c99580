"""Telling a column that was written after the click from one that predicts it well.

An honest feature, even the true click probability, leaves the click to chance: many of its best rows go unclicked,
because nobody looked at them. A leak does not, or only by noise that has nothing to do with the slot.
"""

import numpy as np
from numpy.typing import NDArray

from clickrank.log.alibis import known_before
from clickrank.log.columns import varies_within_lists
from clickrank.log.encoder import Floats
from clickrank.log.log import Log
from clickrank.log.rows import Mask
from clickrank.log.sample import lists_with
from clickrank.log.tallies import counts_along_lists

# "Only after a click" allows for the few clicks that a tracker loses.
NEARLY_ALL = 0.97
# A pattern counts if an unrelated column would show it less often than this. It is lax, because a column that is
# set in only two or three rows teaches a model nothing, so that leaving it out costs nothing.
CHANCE = 0.01
# Cutting a column at its best threshold finds patterns more easily, so that needs more evidence.
CHANCE_AT_BEST_CUT = 1e-5
# A near-copy marks this share of the clicks, and either this share of what it marks is clicked...
COPY_RECALL, COPY_PRECISION = 0.8, 0.9
# ...or, where clicks are too rare for that, it errs on at most this share of either kind of row,
NOISE = 0.07
# over at least this many clicks, and its false marks are no more than this many times as common at one end of a list.
FEWEST_EVENTS, UNEVEN = 15, 1.5
# Noise blurs a copy near its threshold but not far above it, where an honest score's rows still go unseen.
TAIL, TAIL_PRECISION = 0.25, 0.75
# With more values than this, each has too few rows to tell its own click rate.
FEW_VALUES = 30


def feedback_leak(values: Floats, log: Log, categorical: bool) -> str | None:
    """Say how a column gives away the feedback, if it does."""
    if log.label is not None and _copies_label(values, log.label):
        return "gives away the feedback: it is a copy of the label"
    for noun, events in ("purchase", log.purchase), ("click", log.click):
        if events is None or not events.any() or events.all():
            continue
        if _set_only_with(values, events, log):
            return f"gives away the feedback: it is set only after a {noun}"
        scores = _rate_of_category(values, events) if categorical else values
        if scores is not None and any(_near_copy(sign * scores, events, log) for sign in (1, -1)):
            return f"gives away the feedback: it all but tells which rows had a {noun}"
        if log.has_lists and _tells_lists_apart(values, events, log):
            return f"gives away the feedback: it tells which lists had a {noun}"
        if counts_along_lists(values, events, log):
            return f"gives away the feedback: it follows the {noun}s along each list"
    return None


def _copies_label(values: Floats, label: NDArray[np.float64]) -> bool:
    """A grade may well be a function of an honest feature, so only the same numbers count."""
    return bool(np.allclose(values, label, equal_nan=True) and np.nanmin(label) < np.nanmax(label))


def _departures(values: Floats, events: Mask) -> tuple[Mask, Mask]:
    """The rows that differ from the usual value of a row without feedback, and those that are empty."""
    empty = np.isnan(values)
    rest = values[~events & ~empty]
    usual = np.partition(rest, len(rest) // 2)[len(rest) // 2] if len(rest) > empty.sum() / 100 else np.nan
    return ~empty & (values != usual), empty


def _set_only_with(values: Floats, events: Mask, log: Log) -> bool:
    for marked in _departures(values, events):
        count, hits = np.count_nonzero(marked), np.count_nonzero(marked & events)
        suspect = hits >= max(2, NEARLY_ALL * count) and _chance(int(hits), int(count), events) < CHANCE
        if suspect and not known_before(values, marked, events, log):
            return True
    return False


def _tells_lists_apart(values: Floats, events: Mask, log: Log) -> bool:
    """Catch a total for the list, such as its number of clicks."""
    if varies_within_lists(values, log.starts):
        return False
    had = lists_with(log, events)
    marked, _ = _departures(values[log.starts[:-1]], had)
    rarer = min(np.count_nonzero(had), np.count_nonzero(~had))
    return bool(rarer >= FEWEST_EVENTS and np.count_nonzero(marked != had) <= (1 - NEARLY_ALL) * rarer)


def _chance(hits: int, count: int, events: Mask) -> float:
    """The probability that `count` rows drawn at random hold at least `hits` events."""
    total, rows = int(np.count_nonzero(events)), len(events)
    found = np.arange(hits, min(count, total) + 1)
    log_factorial = np.append(0, np.cumsum(np.log(np.arange(1, rows + 1))))

    def log_choose(n: int, k: int | NDArray[np.int64]) -> NDArray[np.float64]:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    ways = log_choose(total, found) + log_choose(rows - total, count - found)
    return float(np.exp(ways - log_choose(rows, count)).sum())


def _rate_of_category(codes: Floats, events: Mask) -> Floats | None:
    groups = np.nan_to_num(codes + 1).astype(np.intp)
    rows = np.bincount(groups)
    if np.count_nonzero(rows) > min(FEW_VALUES, np.count_nonzero(events) / 2):
        return None
    return np.asarray((np.bincount(groups, events) / np.maximum(rows, 1))[groups], np.float64)


def _near_copy(scores: Floats, events: Mask, log: Log) -> bool:
    """Whether the rows above some threshold are, but for noise, the rows with feedback. Empty counts as lowest."""
    total = int(np.count_nonzero(events))
    others = len(events) - total
    with_event = np.sort(scores[events & ~np.isnan(scores)])
    spare = len(with_event) - int(np.ceil(COPY_RECALL * total))
    if spare < 0 or np.count_nonzero(scores >= with_event[spare]) > total / COPY_PRECISION + NOISE * others:
        return False  # as nearly every honest column does, before anything large is sorted
    rest = np.sort(scores[~events & ~np.isnan(scores)])
    cuts = np.unique(with_event)
    hits, false = len(with_event) - np.searchsorted(with_event, cuts), len(rest) - np.searchsorted(rest, cuts)
    precision = hits / (hits + false)

    best = precision[cuts <= with_event[spare]].argmax()
    if precision[best] >= COPY_PRECISION:
        suspect = _chance(int(hits[best]), int(hits[best] + false[best]), events) < CHANCE_AT_BEST_CUT
        return suspect and not known_before(scores, scores >= cuts[best], events, log)
    errors = np.maximum(1 - hits / total, false / others)
    best, tail = errors.argmin(), np.count_nonzero(hits >= TAIL * total) - 1
    if total < FEWEST_EVENTS or errors[best] > NOISE or (tail > best and precision[tail] < TAIL_PRECISION):
        return False
    # A condition for a click, such as being relevant at all, misses no click. Noise this heavy would have.
    if hits[best] == total and false[best] > max(total, others / total):
        return False
    marked = scores >= cuts[best]
    return not (_follows_the_slot(marked, events, log) or known_before(scores, marked, events, log))


def _follows_the_slot(marked: Mask, events: Mask, log: Log) -> bool:
    """Whether marks without feedback gather at the top, where a ranker put them, or below, where few people look."""
    if log.slot is None:
        return False
    position = log.slots.position[log.slot]
    top = position <= min(np.median(position[events]), position.max() - 1)
    above, below = marked[~events & top], marked[~events & ~top]
    if not len(above) or not len(below):
        return False
    low, high = sorted((above.mean(), below.mean()))
    standard_error = np.sqrt(marked[~events].mean() * (1 / len(above) + 1 / len(below)))
    return bool(high > UNEVEN * low and high - low > 3 * standard_error)
