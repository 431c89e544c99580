"""Samples of whole lists, keyed on the hash of their ids, for judging columns without reading all of them."""

import numpy as np
from numpy.typing import NDArray

from clickrank.log.hashing import seeded
from clickrank.log.log import Log
from clickrank.log.rows import Mask

# The first look takes about this much. A column that it suspects is judged on the second, which has no such tilt
# towards lists with feedback.
FIRST_ROWS, FIRST_CLICKS, FIRST_PURCHASES = 5_000, 500, 100
SECOND_ROWS = 1_000_000
# However long the lists are, a sample needs several to compare.
FEWEST_LISTS = 30
# Any fixed seed but the splits' default, so that the samples are not also the first lists of the training part.
SEED = 0x5EED


def first_look(log: Log) -> Log:
    """Some lists of any kind, and enough of those with clicks and purchases however rare they are."""
    draws = _draws(log)
    chosen = draws < max(FIRST_ROWS / log.n_rows, FEWEST_LISTS / log.n_lists)
    for events, wanted in (log.click, FIRST_CLICKS), (log.purchase, FIRST_PURCHASES):
        if events is not None and (count := np.count_nonzero(events)):
            chosen |= lists_with(log, events) & (draws < wanted / count)
    return log.take(chosen)


def second_look(log: Log) -> Log:
    return log if log.n_rows <= SECOND_ROWS else log.take(_draws(log) < SECOND_ROWS / log.n_rows)


def lists_with(log: Log, marked: Mask) -> Mask:
    return np.asarray(np.logical_or.reduceat(marked, log.starts[:-1]))


def _draws(log: Log) -> NDArray[np.float64]:
    return seeded(log.key, SEED) / 2.0**64
