"""The rows that a ranker trains on: far fewer than the log has, because tree growth is most of the time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.log import Log
from clickrank.log.hashing import mix, seeded

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

ROWS_WORTH_SAMPLING = 250_000  # fewer rows than this train in about a second, so all are kept
KEPT_PER_CLICK = 3.0  # three rows without feedback for each click carry three quarters of the information of all
LEAST_FOLD = 3.0  # folding gives up the comparison within one list, so it must shrink the rows this many times


@dataclass(frozen=True)
class Examples:
    """Groups of rows that compete for feedback. A group is a list, or a query whose lists were folded together.

    The model is that a group's `target` is shared among its rows in proportion to `exposure * exp(score)`.
    """

    rows: Indices  # the log's row that has the features
    starts: Indices  # where each group begins, and then the end
    target: Floats
    exposure: Floats
    shown: Floats  # how many of the log's rows a row like this stands for
    prominence: Floats  # how high production put the row, in standard deviations; 0 in a shuffled list

    @cached_property
    def group(self) -> Indices:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def sums(self, values: NDArray[np.floating]) -> Floats:
        """Add up a value over each group."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def take(self, keep: NDArray[np.bool_]) -> "Examples":
        """The rows marked in `keep`, still in their groups."""
        sizes = self.sums(keep.astype(np.float32)).astype(np.int64)
        starts = np.concatenate(([0], np.cumsum(sizes[sizes > 0])))
        kept = np.flatnonzero(keep)
        columns = (self.target, self.exposure, self.shown, self.prominence)
        return Examples(self.rows[kept], starts, *(column[kept] for column in columns))

    def informative(self) -> "Examples":
        """Without the groups that compare nothing: those with no feedback or a single row."""
        useful = (self.sums(self.target) > 0) & (np.diff(self.starts) > 1)
        return self if useful.all() else self.take(useful[self.group])

    def scaled(self, weight: Floats | float) -> "Examples":
        """With each row counting `weight` times."""
        return replace(self, target=self.target * weight, exposure=self.exposure * weight)


def sample(log: Log, value: Floats, exposure: Floats, seed: int, most_rows: int | None = None) -> Examples:
    """Keep the lists with feedback; in a large log, only some of their rows without it.

    A row without feedback is kept in proportion to its slot's click rate. Every kept row's exposure is divided by that
    share, clicked rows too: that is the likelihood of the click given which rows were kept. `value` is the feedback
    for each row and `exposure` is for each slot.
    """
    slot = log.slot if log.slot is not None else np.zeros(log.n_rows, np.int32)
    wanted = np.add.reduceat(value, log.starts[:-1]) > 0
    usable = np.repeat(wanted, np.diff(log.starts)) & ~log.pinned
    earned = value > 0
    share = np.ones(len(exposure))
    if log.label is None:
        share = kept_share(slot[usable], earned[usable], len(exposure))
    if most_rows is not None:
        wanted &= uniform(log.key, seed) * share[slot[usable]].sum() < most_rows
    rows = _draw(log.starts, wanted, usable, earned, slot, share, seeded(log.key, ~seed))
    lists, slots = log.list_of_row[rows], slot[rows]
    starts = np.flatnonzero(np.diff(lists, prepend=-1, append=-1))
    height = slot_prominence(log)[slots] * ~log.randomized[lists]
    return Examples(rows, starts, value[rows], (exposure / share)[slots], 1 / share[slots], height).informative()


def fold(log: Log, value: Floats, exposure: Floats) -> Examples | None:
    """Merge each query's rows that have the same features, or return None where too few repeat."""
    if log.query is None or log.slot is None or len(np.unique(log.query)) * LEAST_FOLD > log.n_lists:
        return None
    order = np.argsort(log.query, kind="stable")
    most = int(log.n_rows / LEAST_FOLD)
    per_slot = np.column_stack((exposure * layout_level(log, value, exposure), slot_prominence(log)))
    rows, sums = _merge(
        order, log.starts, log.query, log.randomized, log.pinned, log.fingerprints, log.slot, value, per_slot, most
    )
    if len(rows) == most:
        return None
    starts = np.flatnonzero(np.diff(log.query[log.list_of_row[rows]], prepend=-1, append=-1))
    target, exposed, height, shown = sums.T.copy()
    return Examples(rows, starts, target, exposed, shown, height / shown).informative()


def kept_share(slot: NDArray[np.int32], earned: NDArray[np.bool_], n_slots: int) -> Floats:
    if len(slot) <= ROWS_WORTH_SAMPLING:
        return np.ones(n_slots)
    shown, clicks = np.bincount(slot, minlength=n_slots), np.bincount(slot[earned], minlength=n_slots)
    mean_rate = clicks.sum() / shown.sum()
    rate = (clicks + 1) / (shown + 1 / mean_rate)
    share: Floats = np.minimum(rate * max(KEPT_PER_CLICK, ROWS_WORTH_SAMPLING / clicks.sum()), 1)
    return share


def layout_level(log: Log, value: Floats, exposure: Floats) -> Floats:
    """Each layout's curve starts at 1, yet a phone's first slot is not clicked as often as a desktop's."""
    assert log.slot is not None
    layout = log.slots.layout
    if len(log.slots.layouts) == 1:
        return np.ones(len(layout))
    shown = np.bincount(log.slot, ~log.pinned, len(layout))
    return level_of_layouts(layout, np.bincount(log.slot, value, len(layout)), shown * exposure)


def level_of_layouts(layout: NDArray[np.int32], feedback: NDArray[np.number], exposure: Floats) -> Floats:
    """The same from each slot's summed feedback and exposure."""
    earned, exposed = np.bincount(layout, feedback.astype(np.float64)), np.bincount(layout, exposure)
    rate = earned.sum() / exposed.sum()
    level: Floats = ((earned + 1) / (exposed * rate + 1))[layout]
    return level


def slot_prominence(log: Log) -> Floats:
    """For each slot, roughly the standardised production score of the item that is put there."""
    if log.slot is None:
        return np.zeros(1)
    position = log.slots.position
    return normal_score(1 - (position - 0.5) / position.max())


def normal_score(share: NDArray[np.floating]) -> Floats:
    """The normal quantile of a share, by Tukey's lambda approximation."""
    return np.asarray(4.91 * (share**0.14 - (1 - share) ** 0.14), np.float64)


def uniform(keys: NDArray[np.uint64], seed: int) -> Floats:
    """A number in [0, 1) that depends only on the key and the seed. It is unrelated to the seed's held-out lists."""
    return np.asarray((mix(seeded(keys, seed)) >> np.uint64(11)) / 2.0**53)


@kernel
def _draw(
    starts: Indices,
    wanted: NDArray[np.bool_],
    usable: NDArray[np.bool_],
    earned: NDArray[np.bool_],
    slot: NDArray[np.int32],
    share: Floats,
    states: NDArray[np.uint64],
) -> Indices:
    """The kept rows. Each list draws from a generator of its own, so no other list changes its sample."""
    rows = np.empty(len(slot) + 1, np.int64)
    count = 0
    for each in range(len(wanted)):
        if wanted[each]:
            state = states[each]
            for row in range(starts[each], starts[each + 1]):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                rows[count] = row
                count += usable[row] & (earned[row] | ((state >> np.uint64(11)) < share[slot[row]] * 2.0**53))
    return rows[:count]


@kernel
def _merge(
    order: Indices,
    starts: Indices,
    query: NDArray[np.int32],
    randomized: NDArray[np.bool_],
    pinned: NDArray[np.bool_],
    fingerprints: NDArray[np.uint64],
    slot: NDArray[np.int32],
    value: Floats,
    per_slot: Floats,
    most: int,
) -> tuple[Indices, Floats]:
    """Sum value, exposure, prominence and 1 over equal rows of a query; give up at `most` distinct rows."""
    size = 2
    while size < 2 * most:
        size *= 2
    table = np.zeros(size, np.int32)  # open addressing; entries of earlier queries count as empty
    rows, sums = np.empty(most, np.int64), np.zeros((most, 4))
    count = first = 0
    current = -1
    for each in order:
        if query[each] != current:
            current, first = query[each], count
        for row in range(starts[each], starts[each + 1]):
            if pinned[row]:
                continue
            place = np.int64(fingerprints[row] >> np.uint64(8)) & (size - 1)
            while table[place] > first and fingerprints[rows[table[place] - 1]] != fingerprints[row]:
                place = (place + 1) & (size - 1)
            if table[place] <= first:
                if count == most:
                    return rows, sums
                rows[count] = row
                count += 1
                table[place] = count
            merged = table[place] - 1
            sums[merged, 0] += value[row]
            sums[merged, 1] += per_slot[slot[row], 0]
            sums[merged, 2] += 0.0 if randomized[each] else per_slot[slot[row], 1]
            sums[merged, 3] += 1
    return rows[:count], sums[:count]
