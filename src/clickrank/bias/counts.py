"""Impressions and clicks by group and knot: all that the estimators need of a log. Pinned rows are never counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickrank.bias.knots import Flags, Floats, Ints, Knots, place_knots
from clickrank.kernels import kernel
from clickrank.log import Log

Counted = NDArray[np.int32]
Keys = NDArray[np.uint64]

BUNDLES = 512  # groups into which lists are dealt when their length depends on the user
FIRST_ROOM = 2**13  # groups; the hash table grows from here
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it keeps keys apart
EMPTY_LISTS = 10  # if this many lists without a click are expected, having none is no chance
CUT_SHARE = 0.98  # of clicked lists must end on a click before a log counts as cut there
CUT_LISTS = 30  # and there must be this many, so that it is no chance


@dataclass(frozen=True)
class Tally:
    """Counts for one layout, as [group, knot]. Within a group, rows are equally attractive on average."""

    impressions: Counted
    clicks: Counted

    def informative(self) -> "Tally":
        """The groups that compare slots: those with a click, seen at more than one knot."""
        keep = self.clicks.any(axis=1) & (np.count_nonzero(self.impressions, axis=1) > 1)
        return Tally(self.impressions[keep], self.clicks[keep])


class Counts:
    """A click log, counted by slot, with tallies of it on request."""

    def __init__(self, log: Log, slot: Counted, click: Flags) -> None:
        self.log, self.slot, self.click = log, slot, click
        self.last_slot = slot[log.starts[1:] - 1]
        size = len(log.slots)
        whole = self._count(np.zeros(log.n_lists, np.int64), 1, np.arange(size), size)
        self.impressions: Ints = whole.impressions[0].astype(np.int64)
        self.clicks: Ints = whole.clicks[0].astype(np.int64)
        self.purchases = None
        if log.purchase is not None:
            self.purchases = np.bincount(slot[log.purchase][~log.pinned[log.purchase]], minlength=size)
        self.layouts: list[Knots] = place_knots(log.slots, self.impressions)
        self.knot_of_slot = np.concatenate([knots.of_slot for knots in self.layouts])
        self.most_knots = max(map(len, self.layouts))

    @cached_property
    def has_click(self) -> Flags:
        """For each list, whether it has a click, on a pinned row or not."""
        return np.logical_or.reduceat(self.click, self.log.starts[:-1])

    @cached_property
    def only_clicked_lists(self) -> bool:
        """Whether lists without a click seem to have been thrown away. Chance leaves exp(-clicks a list) of them."""
        expected_empty = self.log.n_lists * np.exp(-self.clicks.sum() / self.log.n_lists)
        return bool(self.log.has_lists and expected_empty > EMPTY_LISTS and self.has_click.all())

    @cached_property
    def cut_at_last_click(self) -> bool:
        """Whether the rows after each list's last click seem to have been thrown away."""
        ends = self.log.starts[1:] - 1
        longer = self.has_click & (np.diff(self.log.starts) > 1)
        if longer.sum() < CUT_LISTS or self.click[ends[longer]].mean() < CUT_SHARE:
            return False
        return len(np.unique(self.last_slot[longer])) > len(self.layouts)

    @cached_property
    def open_ended(self) -> bool:
        """Whether the user decides how much of a list is logged, so that its length says nothing of its items."""
        return bool((self.log.slots.page > 1).any()) or self.cut_at_last_click

    def by_list(self, lists: Flags) -> list[Tally]:
        """Those lists, each a group of its own, or in arbitrary bundles where a list is no fair unit."""
        if self.open_ended or not self.log.has_lists:
            return self._by_key(lists, (self.log.key % np.uint64(BUNDLES)).astype(np.int64), BUNDLES)
        lists = lists & self.has_click
        return self._tally(np.where(lists, np.cumsum(lists) - 1, -1), self.log.layout[lists])

    def by_length(self, lists: Flags) -> list[Tally]:
        """Those lists grouped by where they end, so that long lists and short ones need not be equally good."""
        if self.open_ended or not self.log.has_lists:
            return self._by_key(lists, np.zeros(self.log.n_lists, np.int64), 1)
        return self._by_key(lists, self.knot_of_slot[self.last_slot], self.most_knots)

    def by_item(self, lists: Flags, query: Counted | None, fingerprints: Keys | None) -> list[Tally]:
        """The rows of those lists grouped by layout, item and, where they are given, query and features."""
        log, layouts = self.log, len(self.layouts)
        context = log.layout.astype(np.int64) if query is None else query * np.int64(layouts) + log.layout
        recurs = np.bincount(context[lists], minlength=context.max() + 1) > 1
        context[~(lists & recurs[context])] = -1
        item = np.empty(0, np.int32) if log.item is None else log.item
        features = np.empty(0, np.uint64) if fingerprints is None else fingerprints
        rows = (context, item, features, log.starts, self.slot, self.knot_of_slot, self.click, log.pinned)
        room, groups, tally = FIRST_ROOM, -1, self._empty(0, self.most_knots)
        while groups < 0:
            room *= 4
            table, keys, contexts = np.full(4 * room, -1, np.int32), np.empty(room, np.uint64), np.empty(room, np.int64)
            groups = _count_groups(True, table, keys, contexts, *rows, tally.impressions, tally.clicks)
        tally = self._empty(groups, self.most_knots)
        _count_groups(False, table, keys, contexts, *rows, tally.impressions, tally.clicks)
        return self._split(tally, (contexts[:groups] % layouts).astype(np.int32))

    def reach(self) -> Floats:
        """For each slot, the chance that the user gets far enough for it to be logged."""
        reach = np.ones(len(self.log.slots))
        if not self.open_ended:
            return reach
        ends = np.bincount(self.last_slot, minlength=len(reach))
        for knots in self.layouts:
            ending = ends[knots.span]
            remaining = np.maximum(np.cumsum(ending[::-1])[::-1], 1)
            users_choice = (np.diff(knots.slots.page) > 0) | self.cut_at_last_click
            going_on = np.where(users_choice, remaining[1:] / remaining[:-1], 1.0)
            reach[knots.span][1:] = np.cumprod(going_on)
        return reach

    def _by_key(self, lists: Flags, key: Ints, keys: int) -> list[Tally]:
        group = np.where(lists, self.log.layout.astype(np.int64) * keys + key, -1)
        return self._tally(group, np.repeat(np.arange(len(self.layouts), dtype=np.int32), keys))

    def _tally(self, group: Ints, layout_of_group: Counted) -> list[Tally]:
        tally = self._count(group, len(layout_of_group), self.knot_of_slot, self.most_knots)
        return self._split(tally, layout_of_group)

    def _count(self, group: Ints, groups: int, knot_of_slot: Ints, knots: int) -> Tally:
        tally, log = self._empty(groups, knots), self.log
        _count_lists(
            group, log.starts, self.slot, knot_of_slot, self.click, log.pinned, tally.impressions, tally.clicks
        )
        return tally

    @staticmethod
    def _empty(groups: int, knots: int) -> Tally:
        return Tally(np.zeros((groups, knots), np.int32), np.zeros((groups, knots), np.int32))

    def _split(self, tally: Tally, layout_of_group: Counted) -> list[Tally]:
        if len(self.layouts) == 1:
            return [tally.informative()]
        parts = ((layout_of_group == index, len(knots)) for index, knots in enumerate(self.layouts))
        return [Tally(tally.impressions[own, :size], tally.clicks[own, :size]).informative() for own, size in parts]


@kernel
def _count_lists(
    group: Ints, starts: Ints, slot: Counted, knot: Ints, click: Flags, pinned: Flags, shown: Counted, clicks: Counted
) -> None:
    """Add each list's rows to its group; a negative group leaves the list out."""
    for index in range(len(group)):
        own = group[index]
        if own >= 0:
            for row in range(starts[index], starts[index + 1]):
                if not pinned[row]:
                    shown[own, knot[slot[row]]] += 1
                    clicks[own, knot[slot[row]]] += click[row]


@kernel
def _count_groups(
    enrol: bool,
    table: Counted,
    keys: Keys,
    contexts: Ints,
    context: Ints,
    item: Counted,
    features: Keys,
    starts: Ints,
    slot: Counted,
    knot: Ints,
    click: Flags,
    pinned: Flags,
    shown: Counted,
    clicks: Counted,
) -> int:
    """Group rows by their list's context, item and features in a hash table; a negative context leaves a list out.

    Only groups with a click matter, so there are two passes. With `enrol`, it numbers the groups of clicked rows and
    returns how many there are, or -1 if `keys` has no room for them. Without, it counts the rows of those groups.
    """
    groups, mask = 0, len(table) - 1
    for index in range(len(context)):
        if context[index] < 0:
            continue
        for row in range(starts[index], starts[index + 1]):
            if pinned[row] or (enrol and not click[row]):
                continue
            key = np.uint64(context[index] << 32 | (item[row] if len(item) else 0)) * SCRAMBLE
            if len(features):
                key = (key ^ features[row]) * SCRAMBLE
            place = np.int64((key ^ key >> np.uint64(32)) * SCRAMBLE >> np.uint64(32)) & mask
            while table[place] >= 0 and keys[table[place]] != key:
                place = (place + 1) & mask
            group = table[place]
            if enrol and group < 0:
                if groups == len(keys):
                    return -1
                table[place], keys[groups], contexts[groups] = groups, key, context[index]
                groups += 1
            elif not enrol and group >= 0:
                shown[group, knot[slot[row]]] += 1
                if click[row]:
                    clicks[group, knot[slot[row]]] += 1
    return groups
