"""What stands beside a predicted lift: how the log was made, the direct result, and what the lift hides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clickrank.bias import Bias
from clickrank.bias.counting import LogCounts
from clickrank.bias.evidence import NOT_SHUFFLED
from clickrank.bias.shuffle_check import FlaggedRows
from clickrank.curves.walks import Floats
from clickrank.lift.orders import Flags, Order, Shown
from clickrank.lift.resampling import Resampler, Total
from clickrank.lift.result import Concentration, Sensitivity, Shuffled
from clickrank.log import Log
from clickrank.metrics.arrays import sums

TOP_SLOTS = 3
LEADERS = 0.01  # of all items
POWERS = (0.25, 0.5, 0.75, 1.0, 1.25, 1.5)
LANDMARK = 10  # the position that stands for the curve


@dataclass(frozen=True)
class Design:
    """How a click log was made, as far as that limits what it can judge."""

    shuffled: Flags  # by list: flagged as shuffled, unless the flag is plainly wrong
    cut: bool  # rows after each list's last click were thrown away
    only_clicked: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, log: Log, bias: Bias) -> "Design":
        assert log.slot is not None
        assert log.click is not None
        counts, shuffled, notes = LogCounts(log), log.randomized, []
        if shuffled.any() and bias.evidence != "randomized" and FlaggedRows(log).by_features() > NOT_SHUFFLED:
            shuffled = np.zeros(log.n_lists, bool)
            notes.append("The lists flagged as randomized are plainly not shuffled, so they count as production's.")
        if counts.only_clicked_lists:
            notes.append("Only lists with a click seem to have been kept. That leaves the lift as it is.")
        if (log.slots.page > 1).any():
            notes.append("A later page counts by its chance of being loaded. Pages that nobody loaded are not judged.")
        return cls(shuffled, counts.cut_at_last_click, counts.only_clicked_lists, tuple(notes))


def on_shuffled(log: Log, design: Design, scores: Floats, seed: int) -> Shuffled | None:
    """The item-position estimate (Li et al., KDD 2018), which needs no curve and pays for that in variance."""
    assert log.click is not None
    shown, lists = Shown(log.take(design.shuffled), design.shuffled[design.shuffled]), design.shuffled
    rows = np.flatnonzero(lists[log.list_of_row])
    clicks = log.click[rows][shown.rows].astype(np.float64)
    if not clicks.any() or design.cut:
        return None
    order, resampler = Order(shown, scores[rows]), Resampler(shown.log, seed)

    def total(chance: Floats) -> Total:
        by_list = shown.by_list(clicks * chance * shown.size)
        return resampler.total(by_list, (by_list > 0).astype(np.float64))

    random = total(1 / shown.size)
    replayed, first = total(order.chance_of_staying()), total(order.of_rows((shown.place == 0).astype(np.float64)))
    production = None
    if not lists.all() and not design.only_clicked:
        earned = np.add.reduceat(log.click & ~log.pinned, log.starts[:-1], dtype=np.float64)
        whole = Resampler(log, seed)
        ordered, mixed = (whole.total(earned * own / own.sum(), np.sign(earned) * lists) for own in (~lists, lists))
        production = ordered.over(mixed)
    return Shuffled(shown.log.n_lists, int(clicks.sum()), replayed.over(random), first.over(random), production)


def concentration(baseline: Order, order: Order) -> Concentration | None:
    shown = order.shown
    if shown.log.item is None:
        return None
    item, top = shown.log.item[shown.rows].astype(np.int64), (shown.place < TOP_SLOTS).astype(np.float64)
    leaders = max(1, round(LEADERS * np.count_nonzero(np.bincount(item))))
    before, after = (sums(item, own.of_rows(top), 1) for own in (baseline, order))
    items = [round(float(np.minimum(places, 1).sum())) for places in (before, after)]
    shares = [float(np.sort(places)[-leaders:].sum() / top.sum()) for places in (before, after)]
    return Concentration(TOP_SLOTS, (items[0], items[1]), leaders, (shares[0], shares[1]))


def sensitivity(shown: Shown, examination: Floats, lift_under: Callable[[Floats], float]) -> Sensitivity:
    slots = shown.log.slots
    used = np.flatnonzero(
        (slots.layout == np.bincount(shown.layout).argmax()) & (np.bincount(shown.slot, minlength=len(slots)) > 0)
    )
    used = used[slots.page[used] == slots.page[used].min()]  # later, the reported curve includes the page's reach
    landmark = used[np.abs(slots.position[used] - LANDMARK).argmin()]
    lifts = [round(lift_under(examination**power), 10) for power in POWERS]
    flips = [
        POWERS[at] + (POWERS[at + 1] - POWERS[at]) * lifts[at] / (lifts[at] - lifts[at + 1])
        for at in range(len(POWERS) - 1)
        if lifts[at] * lifts[at + 1] < 0
    ]
    nearest = min(flips, key=lambda power: abs(np.log(power)), default=None)
    return Sensitivity(int(slots.position[landmark]), float(examination[landmark]), POWERS, tuple(lifts), nearest)
