"""Recognising the lists that a model learned from, in whatever file they come back.

A list's mark mixes its id with a few feature values of its first two rows, so another log that reuses the ids does not
match. Feedback is no part of it, since purchases arrive late, and values are rounded, since text files drop digits.

A list whose features were computed again, or that lost some rows, has another mark. Its trace, which is its id and
where it was clicked, still tells it from a list that only reuses the id.
"""

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Encoder, Log
from clickrank.log.hashing import Hashes, mix

FEATURES = 3  # each costs a pass over one column
DROPPED_BITS = 19  # of a float32, which leaves a little over one digit
LUCK = 4.0  # standard deviations above the matches that 32-bit marks give by chance
CLICK_BITS = np.uint64(0xFFFF)  # of a trace; the rest are the id's
# Lists are the same if their clicks differ at most this share as often as those of unrelated lists do.
DIFFERING, FEWEST_DIFFERING = 0.25, 15


def list_marks(log: Log, encoder: Encoder) -> NDArray[np.uint32]:
    """A mark for each list, from the features of this encoder."""
    firsts = log.starts[:-1]
    rows = np.column_stack([firsts, np.minimum(firsts + 1, log.starts[1:] - 1)]).ravel()
    marks = log.key.copy()
    for column in log.matrix(rows, _telling(encoder)).T:
        with np.errstate(over="ignore"):
            bits = np.where(np.isnan(column), np.inf, column + 0.0).astype(np.float32).view(np.uint32)
        rounded = (bits + np.uint32(1 << DROPPED_BITS - 1)) >> np.uint32(DROPPED_BITS)
        marks = mix(marks ^ rounded.view(np.uint64))
    return (marks >> np.uint64(32)).astype(np.uint32)


def seen_lists(log: Log, encoder: Encoder, trained_on: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """Which lists bear one of these marks. A handful that chance alone explains count as none."""
    seen = np.isin(list_marks(log, encoder), trained_on)
    by_chance = log.n_lists * len(trained_on) / 2**32
    return seen if seen.sum() > by_chance + LUCK * np.sqrt(by_chance) else np.zeros(log.n_lists, bool)


def list_traces(log: Log) -> Hashes:
    if log.click is None or log.slot is None or not log.has_lists:
        return np.zeros(0, np.uint64)
    rows, clicks = np.flatnonzero(log.click), np.zeros(log.n_lists, np.uint64)
    np.add.at(clicks, log.list_of_row[rows], mix(log.slots.position[log.slot[rows]].astype(np.uint64) + np.uint64(1)))
    return log.key & ~CLICK_BITS | clicks & CLICK_BITS


def altered_lists(log: Log, traces: Hashes, seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The lists that are not `seen` but have the id of one of these sorted traces, if their clicks agree too."""
    own = list_traces(log)
    if not len(own) or not len(traces):
        return np.zeros(log.n_lists, bool)
    nearest = traces[np.searchsorted(traces, own & ~CLICK_BITS).clip(max=len(traces) - 1)]
    same_id = ((own ^ nearest) <= CLICK_BITS) & ~seen
    judged = own[same_id & (own & CLICK_BITS > 0)]
    swapped = judged & ~CLICK_BITS | np.roll(judged, 1) & CLICK_BITS  # an id that is reused daily has many traces
    differing, unrelated = (np.count_nonzero(~np.isin(each, traces)) for each in (judged, swapped))
    return np.asarray(same_id & (unrelated >= FEWEST_DIFFERING and differing <= DIFFERING * unrelated))


def _telling(encoder: Encoder) -> Encoder:
    """Numbers where there are any, since `update` adds categories. Neighbouring columns tend to say the same."""
    plain = [name for name in encoder.names if name in encoder.sources]
    names = [name for name in plain if name not in encoder.categories] or plain
    spread = np.unique(np.linspace(0, len(names) - 1, min(FEATURES, len(names))).astype(int))
    chosen = tuple(names[at] for at in spread)
    return Encoder(chosen, {name: encoder.categories[name] for name in chosen if name in encoder.categories})
