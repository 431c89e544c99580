"""Recognising the lists that a model learned from, in whatever file they come back.

A list's mark mixes its id with a few feature values of its first two rows, so another log that reuses the ids does not
match. Feedback is no part of it, since purchases arrive late, and values are rounded, since text files drop digits.
"""

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Encoder, Log
from clickrank.log.hashing import mix

FEATURES = 3  # each costs a pass over one column
DROPPED_BITS = 19  # of a float32, which leaves a little over one digit
LUCK = 4.0  # standard deviations above the matches that 32-bit marks give by chance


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


def _telling(encoder: Encoder) -> Encoder:
    """Numbers where there are any, since `update` adds categories. Neighbouring columns tend to say the same."""
    plain = [name for name in encoder.names if name in encoder.sources]
    names = [name for name in plain if name not in encoder.categories] or plain
    spread = np.unique(np.linspace(0, len(names) - 1, min(FEATURES, len(names))).astype(int))
    chosen = tuple(names[at] for at in spread)
    return Encoder(chosen, {name: encoder.categories[name] for name in chosen if name in encoder.categories})
