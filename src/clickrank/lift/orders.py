"""The rows that a ranker may move, and where some scores would put them.

Items move only among the slots that their own list used, and pinned rows stay. So one index serves for a movable row
and for the place that it was shown in.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.log import Log
from clickrank.metrics.arrays import sums
from clickrank.metrics.sorting import best_first

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

TIERS = 10  # a list is cut into this many tiers, which are narrower at the top


class Shown:
    """The movable rows of a click log, by list and slot. `shuffled` marks the lists whose order was random."""

    def __init__(self, log: Log, shuffled: Flags) -> None:
        assert log.slot is not None
        self.log, self.shuffled = log, shuffled
        self.rows = np.flatnonzero(~log.pinned)
        self.lists = log.list_of_row[self.rows].astype(np.int64)
        self.slot = log.slot[self.rows].astype(np.int64)
        self.layout = log.layout[self.lists].astype(np.int64)
        sizes = np.bincount(self.lists, minlength=log.n_lists)
        self.size = sizes[self.lists]
        self.first = (np.cumsum(sizes) - sizes)[self.lists]
        self.place = np.arange(len(self.rows)) - self.first

    def by_list(self, values: Floats) -> Floats:
        return sums(self.lists, values, self.log.n_lists)

    def list_mean(self, values: Floats) -> Floats:
        """For each row, the mean over its list."""
        return self.by_list(values)[self.lists] / self.size

    def above(self, values: Floats) -> Floats:
        """For each place, the sum over the places before it in its list."""
        before = np.cumsum(values) - values
        return np.asarray(before - before[self.first])

    def tier(self, place: Floats | Ints) -> Ints:
        return (TIERS * np.sqrt((place + 0.5) / self.size)).astype(np.int64)

    @cached_property
    def logged_tier(self) -> Ints:
        """What production thought of each row. A shuffled list does not say, and gets a tier of its own."""
        return np.where(self.shuffled[self.lists], TIERS, self.tier(self.place))


class Order:
    """Each list by falling score. Items that tie are equally likely to take any of their places."""

    def __init__(self, shown: Shown, scores: Floats) -> None:
        """`scores` has one for each row of the log."""
        self.shown = shown
        self._rows, tied = best_first(shown.lists, scores[shown.rows])
        self._ties = np.cumsum(~tied) - 1 if tied.any() else None
        self.as_logged = self._ties is None and bool((np.diff(self._rows) == 1).all())

    def of_rows(self, by_place: Floats) -> Floats:
        """What each row can expect of the place that it moves to."""
        moved = np.empty(len(by_place))
        moved[self._rows] = self._shared(by_place)
        return moved

    def of_places(self, by_row: Floats) -> Floats:
        """What each place can expect of the row that moves to it."""
        return self._shared(by_row[self._rows])

    @cached_property
    def tier(self) -> Ints:
        return self.shown.tier(self.of_rows(self.shown.place.astype(np.float64)))

    def chance_of_staying(self) -> Floats:
        """For each row, the chance that it gets the place that it was shown in."""
        ties = np.arange(len(self._rows)) if self._ties is None else self._ties
        tie_of_row = np.empty_like(ties)
        tie_of_row[self._rows] = ties
        return np.asarray((tie_of_row == ties) / np.bincount(ties)[ties])

    def _shared(self, values: Floats) -> Floats:
        if self._ties is None:
            return values
        return np.asarray((np.bincount(self._ties, values) / np.bincount(self._ties))[self._ties])
