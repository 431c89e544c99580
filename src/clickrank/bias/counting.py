"""Counting a log that is in memory: a whole one, or one shard of a large one."""

import numpy as np
from numpy.typing import NDArray

from clickrank.bias.counts import Counted, Counts, Lists, Tally, Totals
from clickrank.bias.knots import Flags, Ints
from clickrank.kernels import kernel
from clickrank.log import Log
from clickrank.log.hashing import mix

Keys = NDArray[np.uint64]

BUNDLES = 512  # groups into which lists are dealt when their length depends on the user
FIRST_ROOM = 2**13  # groups; the hash table grows from here
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it keeps keys apart


class LogCounts(Counts):
    """In a shard, `totals` are those of the whole log."""

    def __init__(self, log: Log, totals: Totals | None = None) -> None:
        assert log.slot is not None
        assert log.click is not None
        self.slot, self.click = log.slot, log.click
        super().__init__(log, totals or count_totals(log))

    def by_list(self, lists: Lists) -> list[Tally]:
        if not self.lists_are_units:
            return self.by_layout(*self.in_bundles(lists))
        marked = self.marked(lists) & has_click(self.log)
        group = np.where(marked, np.cumsum(marked) - 1, -1)
        tally = _count(self.log, group, int(marked.sum()), self.knot_of_slot, self.most_knots)
        return self.by_layout(tally, self.log.layout[marked], self.log.key[marked])

    def by_length(self, lists: Lists) -> list[Tally]:
        return self.by_layout(*self.in_lengths(lists))

    def by_item(self, lists: Lists, features: bool) -> list[Tally]:
        log, marked = self.log, self.marked(lists)
        context = log.layout + (np.int64(0) if log.query is None else log.query * np.int64(len(self.layouts)))
        recurs = np.bincount(context[marked], minlength=context.max() + 1) > 1
        context[~(marked & recurs[context])] = -1
        item = np.empty(0, np.int32) if log.item is None else log.item
        prints = log.item_fingerprints if features else np.empty(0, np.uint64)
        rows = (context, item, prints, log.starts, self.slot, self.knot_of_slot, self.click, log.pinned)
        room, groups, tally = FIRST_ROOM, -1, np.zeros((2, 0, self.most_knots), np.int32)
        while groups < 0:
            room *= 4
            table, keys, firsts = np.full(4 * room, -1, np.int32), np.empty(room, np.uint64), np.empty(room, np.int64)
            groups = _count_groups(True, table, keys, firsts, *rows, tally[0], tally[1])
        tally, firsts = np.zeros((2, groups, self.most_knots), np.int32), firsts[:groups]
        _count_groups(False, table, keys, firsts, *rows, tally[0], tally[1])
        owners = np.searchsorted(log.starts, firsts, side="right") - 1
        keys = item_keys(log, firsts, owners, prints if features else None)
        return self.by_layout(Tally(tally[0], tally[1]), log.layout[owners], keys)

    def marked(self, lists: Lists) -> Flags:
        return np.ones(self.log.n_lists, bool) if lists == "all" else self.log.randomized == (lists == "shuffled")

    def in_bundles(self, lists: Lists) -> tuple[Tally, Counted]:
        """A tally whose groups are the same in every shard, and the layout of each."""
        return self._by_key(lists, (self.log.key % np.uint64(BUNDLES)).astype(np.int64), BUNDLES)

    def in_lengths(self, lists: Lists) -> tuple[Tally, Counted]:
        if not self.lists_are_units:
            return self._by_key(lists, np.zeros(self.log.n_lists, np.int64), 1)
        return self._by_key(lists, self.knot_of_slot[self.slot[self.log.starts[1:] - 1]], self.most_knots)

    def _by_key(self, lists: Lists, key: Ints, keys: int) -> tuple[Tally, Counted]:
        group = np.where(self.marked(lists), self.log.layout.astype(np.int64) * keys + key, -1)
        layout = np.repeat(np.arange(len(self.layouts), dtype=np.int32), keys)
        return _count(self.log, group, len(layout), self.knot_of_slot, self.most_knots), layout


def has_click(log: Log) -> Flags:
    """For each list, whether it has a click, on a pinned row or not."""
    assert log.click is not None
    return np.logical_or.reduceat(log.click, log.starts[:-1])


def count_totals(log: Log) -> Totals:
    assert log.slot is not None
    assert log.click is not None
    size, ends, clicked = len(log.slots), log.starts[1:] - 1, has_click(log)
    whole = _count(log, np.zeros(log.n_lists, np.int64), 1, np.arange(size), size)
    bought = ends[:0] if log.purchase is None else np.flatnonzero(log.purchase)
    longer = ends[clicked & (np.diff(log.starts) > 1)]
    further = [np.bincount(log.slot[rows], minlength=size) for rows in (bought[~log.pinned[bought]], ends, longer)]
    by_slot = np.array([whole.impressions[0], whole.clicks[0], *further], np.int64)
    return Totals(by_slot, log.n_lists, int(log.randomized.sum()), int(clicked.sum()), int(log.click[longer].sum()))


def item_keys(log: Log, rows: Ints, owners: NDArray[np.integer], fingerprints: Keys | None) -> Keys:
    """For these rows of those lists, a hash of the query, item and features that is the same in any log."""
    keys = np.zeros(len(rows), np.uint64) if fingerprints is None else fingerprints[rows]
    if log.item is not None:
        keys = keys + log.id_hashes("item_id", log.item[rows])
    if log.query is not None:
        keys = keys + mix(log.id_hashes("query", log.query))[owners]
    return mix(keys)


def _count(log: Log, group: Ints, groups: int, knot_of_slot: Ints, knots: int) -> Tally:
    assert log.slot is not None
    assert log.click is not None
    shown, clicks = np.zeros((groups, knots), np.int32), np.zeros((groups, knots), np.int32)
    _count_lists(group, log.starts, log.slot, knot_of_slot, log.click, log.pinned, shown, clicks)
    return Tally(shown, clicks)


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
    firsts: Ints,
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
                table[place], keys[groups], firsts[groups] = groups, key, row
                groups += 1
            elif not enrol and group >= 0:
                shown[group, knot[slot[row]]] += 1
                if click[row]:
                    clicks[group, knot[slot[row]]] += 1
    return groups
