"""Telling a column that fixes the slot from a score that only orders each list.

Both rise or fall along every list. But a copy of the rank also agrees across lists, or moves in equal steps.
"""

from typing import NamedTuple

import numpy as np

from clickrank.log.encoder import Floats
from clickrank.log.hashing import mix
from clickrank.log.log import Log
from clickrank.log.table import Indices

# A copy may be wrong this much of the time, as after a late re-ranking.
STRAY = 0.1
# Evidence is needed from this many comparisons, which three lists of four give.
FEWEST_COMPARISONS = 6
# A sorted score is in order across two lists five times in six at best (in lists of two), a jittered rank always.
IN_ORDER, FEWEST_IN_ORDER = 0.98, 100
# Steps are equal if they differ by no more than rounding does.
ROUNDING = 0.02


class Pairs(NamedTuple):
    first: Indices
    second: Indices


class SlotCheck:
    """Pairs up a sample's rows once, so that judging a column takes only a few comparisons."""

    def __init__(self, log: Log) -> None:
        self.pairings: list[Pairs] = []
        self.followed = np.flatnonzero(log.list_of_row[1:] == log.list_of_row[:-1])
        if log.slot is None:
            self.followed = self.followed[:0]
            self.position = np.zeros(log.n_rows, np.int32)
            return
        self.position = log.slots.position[log.slot]
        # Production's own rank fixes the slot in all but the shuffled lists.
        judged = ~log.pinned & (~log.randomized | (log.randomized.mean() > 0.5))[log.list_of_row]
        self.followed = self.followed[judged[self.followed] & judged[self.followed + 1]]
        rows = np.flatnonzero(judged)
        rows = rows[mix(rows.astype(np.uint64)).argsort()]
        layout = log.slots.layout[log.slot].astype(np.int64)
        self.any_slots = _pair_up(rows, layout)
        self.pairings.append(_of_other_items(_pair_up(rows, log.slot.astype(np.int64)), log))
        if log.has_lists:  # gaps and pinned rows set a row's number in its list apart from its position
            placed = np.cumsum(~log.pinned)
            number: Indices = placed - (placed - ~log.pinned)[log.starts[:-1]][log.list_of_row]
            self.pairings.append(_of_other_items(_pair_up(rows, layout * log.n_rows + number), log))

    def leak(self, values: Floats) -> str | None:
        """Say how a column fixes the slot, if it does."""
        with np.errstate(invalid="ignore", over="ignore"):
            if self.counts_rows(values):
                return "fixes the slot: it counts along each list in equal steps"
            if any(self._agrees(values, pairs) for pairs in self.pairings):
                return "fixes the slot: it has the same value in the same slot of every list"
            if self.pairings and self._in_order_across_lists(values, self.pairings[0]):
                return "fixes the slot: the position can be read from it"
        return None

    def counts_rows(self, values: Floats) -> bool:
        """Catch the rank however each list shifts or scales it: a running index, or position over length."""
        steps = np.subtract(values[self.followed + 1], values[self.followed], dtype=np.float64)
        known = (np.diff(self.followed) == 1) & np.isfinite(steps[1:] + steps[:-1])
        if np.count_nonzero(known) < FEWEST_COMPARISONS:
            return False
        for step in steps, steps / (self.position[self.followed + 1] - self.position[self.followed]):
            equal = np.abs(np.diff(step)) < ROUNDING * np.abs(step[1:])
            if np.count_nonzero(equal & known) >= (1 - STRAY) * np.count_nonzero(known):
                return True
        return False

    def ordered(self, values: Floats) -> bool:
        """Whether a column never rises, or never falls, along a list."""
        after, before = values[self.followed + 1], values[self.followed]
        return not ((after > before).any() and (after < before).any())

    def _agrees(self, values: Floats, pairs: Pairs) -> bool:
        """Rows in one slot must agree far more than any two rows do, or a mostly zero column would pass."""
        differing, compared = _differences(values, pairs)
        if compared < FEWEST_COMPARISONS or differing > STRAY * compared:
            return False
        anywhere, compared_anywhere = _differences(values, self.any_slots)
        expected = compared * anywhere / max(compared_anywhere, 1)
        return expected >= FEWEST_COMPARISONS and differing <= STRAY * expected

    def _in_order_across_lists(self, values: Floats, pairs: Pairs) -> bool:
        """Compare each row with the one after its slot in another list."""
        has_next = np.zeros(len(values), bool)
        has_next[self.followed] = True
        usable = has_next[pairs.second]
        steps = values[pairs.second[usable] + 1] - values[pairs.first[usable]]
        compared = np.count_nonzero(~np.isnan(steps))
        in_order = max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
        return bool(compared >= FEWEST_IN_ORDER and in_order >= IN_ORDER * compared)


def _pair_up(rows: Indices, groups: Indices) -> Pairs:
    """Pair each row with the next one of its group."""
    rows = rows[groups[rows].argsort(kind="stable")]
    same = groups[rows[1:]] == groups[rows[:-1]]
    return Pairs(rows[:-1][same], rows[1:][same])


def _of_other_items(pairs: Pairs, log: Log) -> Pairs:
    """An item that always holds the same slot brings its honest features along, so compare different items."""
    if log.item is None:
        return pairs
    other = log.item[pairs.first] != log.item[pairs.second]
    return Pairs(pairs.first[other], pairs.second[other]) if other.sum() >= FEWEST_COMPARISONS else pairs


def _differences(values: Floats, pairs: Pairs) -> tuple[int, int]:
    """How many pairs differ, and how many have both values."""
    gaps = np.abs(values[pairs.first] - values[pairs.second])
    return int(np.count_nonzero(gaps > 0)), int(np.count_nonzero(~np.isnan(gaps)))
