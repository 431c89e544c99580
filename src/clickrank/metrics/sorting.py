"""Sorting rows by list and falling score, without compiling anything.

NumPy sorts plain integers with vector instructions, some thirty times faster than `lexsort` sorts pairs. So each row
is packed into one integer: its list, as many leading bits of its score as fit, and its row number. The few rows that
those bits cannot tell apart are then sorted again by the remaining bits.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.metrics.arrays import Integers, Numbers

MAX_ROWS = 2**31  # A list and a row number must leave room for some of the score in 64 bits.
BLOCK = 16_384  # Rows whose working arrays fit in the processor's cache.
Keys = NDArray[np.uint64]


def best_first(lists: Integers, scores: Numbers) -> tuple[Integers, NDArray[np.bool_]]:
    """The rows by list and falling score, and whether each in that order ties with the one before it."""
    if len(scores) > MAX_ROWS:
        raise InputError(f"A metric takes at most {MAX_ROWS:,} rows at once. Pass the lists in parts.")
    order, tied = np.empty(len(scores), dtype=np.int64), np.empty(len(scores), dtype=bool)
    for start, end in pairwise(_block_edges(lists)):
        block = slice(start, end)
        rows, tied[block] = _sort(lists[block], _falling_keys(scores[block]))
        np.add(rows, start, out=order[block])
    return order, tied


def _block_edges(lists: Integers) -> list[int]:
    """Rows that come list by list are sorted a few lists at a time; any others all at once."""
    if np.any(lists[1:] < lists[:-1]):
        return [0, len(lists)]
    return [*np.unique(np.searchsorted(lists, lists[::BLOCK])).tolist(), len(lists)]


def _falling_keys(scores: Numbers) -> Keys:
    """Unsigned integers that rise as the scores fall."""
    if scores.dtype.kind == "u":
        return ~scores.astype(np.uint64)
    if scores.dtype.kind == "i":
        return scores.astype(np.int64).view(np.uint64) ^ np.uint64(2**63 - 1)
    keys: Keys = np.add(scores, 0.0, dtype=np.float64).view(np.uint64)  # Adding zero makes -0.0 the same as 0.0.
    # As unsigned integers, negative floats already come last and in falling order. Flip the others below the sign bit.
    flip = keys >> 63
    flip -= 1
    flip >>= 1
    keys ^= flip
    return keys


def _sort(groups: Integers, keys: Keys) -> tuple[Integers, NDArray[np.bool_]]:
    row_bits = (len(keys) - 1).bit_length()
    key_bits = 63 - row_bits - int(groups.max()).bit_length()
    keys -= keys.min()
    left_out = max(0, int(keys.max()).bit_length() - key_bits)

    packed = groups << key_bits
    packed |= (keys >> left_out).view(np.int64)
    packed <<= row_bits
    packed |= np.arange(len(keys), dtype=np.uint32)
    packed.sort()
    order = packed & (2**row_bits - 1)
    packed >>= row_bits
    tied = np.zeros(len(keys), dtype=bool)
    np.equal(packed[1:], packed[:-1], out=tied[1:])

    if left_out and tied.any():
        unsure = np.flatnonzero(tied | np.roll(tied, -1))
        rows, continues = order[unsure], tied[unsure]
        rest = keys[rows] & np.uint64(2**left_out - 1)
        if np.any(continues[1:] & (rest[1:] != rest[:-1])):
            again, tied[unsure] = _sort(np.cumsum(~continues) - 1, rest)
            order[unsure] = rows[again]
    return order, tied
