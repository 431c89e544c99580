"""Impressions and clicks by group and knot: all that the estimators need of a log. Pinned rows are never counted.

Every count is a sum over lists, so the counts of a large log are those of its shards added up.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clickrank.bias.knots import Floats, Ints, Knots, place_knots
from clickrank.log import Log, Reading

Counted = NDArray[np.int32]
Lists = Literal["all", "ordered", "shuffled"]

EMPTY_LISTS = 10  # if this many lists without a click are expected, having none is no chance
CUT_SHARE = 0.98  # of clicked lists must end on a click before a log counts as cut there
CUT_LISTS = 30  # and there must be this many, so that it is no chance

IMPRESSIONS, CLICKS, PURCHASES, ENDS, CLICKED_ENDS = range(5)


@dataclass(frozen=True)
class Tally:
    """Counts for one layout, as [group, knot]. Within a group, rows are equally attractive on average."""

    impressions: NDArray[np.integer]
    clicks: NDArray[np.integer]
    share: float = 1.0  # of all the groups, where they were too many to hold

    def informative(self, keys: NDArray[np.uint64] | None = None) -> "Tally":
        """The groups that compare slots: those with a click, seen at more than one knot. In order of their `keys`."""
        keep = np.flatnonzero(self.clicks.any(axis=1) & (np.count_nonzero(self.impressions, axis=1) > 1))
        keep = keep if keys is None else keep[np.argsort(keys[keep])]
        return Tally(self.impressions[keep], self.clicks[keep], self.share)


@dataclass(frozen=True)
class Totals:
    # [kind, slot]: impressions, clicks, purchases, lists that end there, and those with a click and several rows
    by_slot: Ints
    lists: int
    shuffled: int
    clicked: int  # lists with a click, on a pinned row or not
    ending_on_click: int  # lists of several rows


class Counts(ABC):
    """A click log, counted by slot, with tallies of it on request. `log` is the log, or a fair sample of it."""

    def __init__(self, log: Log, totals: Totals) -> None:
        self.log, self.slots, self.totals = log, log.slots, totals
        self.impressions: Ints = totals.by_slot[IMPRESSIONS]
        self.clicks: Ints = totals.by_slot[CLICKS]
        self.purchases: Ints | None = None if log.purchase is None else totals.by_slot[PURCHASES]
        self.layouts: list[Knots] = place_knots(log.slots, self.impressions)
        self.knot_of_slot = np.concatenate([knots.of_slot for knots in self.layouts])
        self.most_knots = max(map(len, self.layouts))

    @abstractmethod
    def by_list(self, lists: Lists) -> list[Tally]:
        """Those lists, each a group of its own, or in arbitrary bundles where a list is no fair unit."""

    @abstractmethod
    def by_length(self, lists: Lists) -> list[Tally]:
        """Those lists grouped by where they end, so that long lists and short ones need not be equally good."""

    @abstractmethod
    def by_item(self, lists: Lists, features: bool) -> list[Tally]:
        """The rows of those lists grouped by layout, query and item, and if asked by the item's features."""

    def sample(self, lists: Literal["clicked", "shuffled"]) -> Log:
        """A log that has all such lists, or plenty of them, for whatever must read features."""
        return self.log

    def size(self, lists: Lists) -> int:
        totals = self.totals
        return {"all": totals.lists, "shuffled": totals.shuffled, "ordered": totals.lists - totals.shuffled}[lists]

    @property
    def lists_are_units(self) -> bool:
        """Whether a list's rows can be compared with each other, and its length says something of its items."""
        return self.log.has_lists and not self.open_ended

    @cached_property
    def only_clicked_lists(self) -> bool:
        """Whether lists without a click seem to have been thrown away. Chance leaves exp(-clicks a list) of them."""
        lists = self.totals.lists
        expected_empty = lists * np.exp(-self.clicks.sum() / lists)
        return bool(self.log.has_lists and expected_empty > EMPTY_LISTS and self.totals.clicked == lists)

    @cached_property
    def cut_at_last_click(self) -> bool:
        """Whether the rows after each list's last click seem to have been thrown away."""
        ends = self.totals.by_slot[CLICKED_ENDS]
        if ends.sum() < CUT_LISTS or self.totals.ending_on_click / ends.sum() < CUT_SHARE:
            return False
        return bool(np.count_nonzero(ends) > len(self.layouts))

    @cached_property
    def open_ended(self) -> bool:
        """Whether the user decides how much of a list is logged, so that its length says nothing of its items."""
        return bool((self.slots.page > 1).any()) or self.cut_at_last_click

    def reach(self) -> Floats:
        """For each slot, the chance that the user gets far enough for it to be logged."""
        reach = np.ones(len(self.slots))
        if not self.open_ended:
            return reach
        for knots in self.layouts:
            ending = self.totals.by_slot[ENDS, knots.span]
            remaining = np.maximum(np.cumsum(ending[::-1])[::-1], 1)
            users_choice = (np.diff(knots.slots.page) > 0) | self.cut_at_last_click
            going_on = np.where(users_choice, remaining[1:] / remaining[:-1], 1.0)
            reach[knots.span][1:] = np.cumprod(going_on)
        return reach

    def by_layout(self, tally: Tally, layout: Counted, keys: NDArray[np.uint64] | None = None) -> list[Tally]:
        """Split a tally that has all layouts' groups. With `keys`, their order depends on no other group."""
        if len(self.layouts) == 1:
            return [tally.informative(keys)]
        parts = ((layout == index, len(knots)) for index, knots in enumerate(self.layouts))
        return [
            Tally(tally.impressions[own, :size], tally.clicks[own, :size]).informative(
                None if keys is None else keys[own]
            )
            for own, size in parts
        ]


class Countable(ABC):
    """A log that is not in memory, and counts itself."""

    name: str
    reading: Reading

    @abstractmethod
    def counts(self) -> Counts: ...
