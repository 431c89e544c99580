"""What an order would earn, by inverse propensity, self-normalised and doubly robust estimates.

The weights assume the position-based model: feedback scales with a slot's examination (Li et al., KDD 2018). The
doubly robust estimate (Oosterhuis, TOIS 2023) adds a regression on how high the scores and production each rank an
item. It stands in where a weight is capped, and carries the users' habits, which the weights know nothing of.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.curves.walks import Floats
from clickrank.lift.habits import Habits
from clickrank.lift.orders import TIERS, Ints, Order
from clickrank.metrics.arrays import sums

ESTIMATORS = {"dr": "doubly robust", "snips": "self-normalised", "ips": "inverse propensity"}
LEAST_CAP, CAP_PER_ROOT_CLICK = 4.0, 0.25  # the cap on weights rises with the clicks, so that its bias vanishes
CELL_PRIOR = 20.0  # events that a pair of tiers needs before it counts as much as its row and column
RAKINGS = 8
ROUNDS = 3  # attraction and the habits' effects depend on each other, and settle in this many


@dataclass(frozen=True)
class Earnings:
    """What each list would earn in one measure."""

    by_list: Floats
    slopes: Floats  # by slot: how the total changes with the logarithm of its examination
    guessed: float  # the part of the total that capped weights left to the regression


class Move:
    """From the slots that rows were shown in to those that an order gives them, under one curve.

    `examination` is given that a slot's page was loaded, as the logged rows were; a new visit loads it with the chance
    `reach`.
    """

    def __init__(self, order: Order, examination: Floats, reach: Floats, habits: Habits) -> None:
        shown = order.shown
        assert shown.log.click is not None
        self.order, self.shown, self.habits, self.reach = order, shown, habits, reach
        self.clicks = shown.log.click[shown.rows].astype(np.float64)
        self.seen = examination[shown.slot]
        self.offered = (examination * reach)[shown.slot]
        self.gained = order.of_rows(self.offered)
        # In a shuffled list every row had the same chance of each slot, and that gives steadier weights.
        self.propensity = self.seen
        if shown.shuffled.any():
            self.propensity = np.where(shown.shuffled[shown.lists], shown.list_mean(self.seen), self.seen)
        cap = max(LEAST_CAP, CAP_PER_ROOT_CLICK * np.sqrt(self.clicks.sum()))
        self.weight = np.minimum(self.gained / self.propensity, cap)

    def earnings(self, feedback: Floats, estimator: str = "dr", is_click: bool = False) -> Earnings:
        """`feedback` has a value for each row of the log. Pinned rows earn what they did."""
        shown, log = self.shown, self.shown.log
        assert log.slot is not None
        own, guessed = feedback[shown.rows], 0.0
        pinned = np.flatnonzero(log.pinned)
        fixed = sums(
            log.list_of_row[pinned].astype(np.int64), feedback[pinned] * self.reach[log.slot[pinned]], log.n_lists
        )
        if estimator == "ips" or (self.order.as_logged and not shown.shuffled.any()):
            by_row = own * self.gained / self.propensity
        elif estimator == "snips":
            by_row = own * self.weight * (self.gained.sum() / (self.weight @ self.propensity))
        else:
            attraction = self._attraction(own, self.seen)
            by_row = self.weight * (own - self.seen * attraction) + self.gained * attraction
            guessed = float((self.gained - self.weight * self.propensity) @ attraction)
            if self.habits != Habits():
                before, after = self._expected_clicks() if is_click else self._expected_purchases(own)
                fixed += shown.by_list(after + self.weight * (own - before) - by_row)
        return Earnings(shown.by_list(by_row) + fixed, self._slopes(by_row), guessed)

    def _slopes(self, by_row: Floats) -> Floats:
        """A row earns in proportion to its new slot's examination, and in inverse proportion to its propensity."""
        shown, lost = self.shown, by_row
        if shown.shuffled.any():
            lost = np.where(shown.shuffled[shown.lists], shown.list_mean(by_row) * self.seen / self.propensity, by_row)
        won = self.order.of_places(by_row / self.gained) * self.offered
        return sums(shown.slot, won - lost, len(self.reach))

    @cached_property
    def _cell(self) -> Ints:
        return np.asarray(self.shown.logged_tier * TIERS + self.order.tier)

    def _attraction(self, feedback: Floats, exposure: Floats) -> Floats:
        """Each row's feedback for a unit of exposure: a level for its layout times one for its pair of tiers."""
        layout, layouts = self.shown.layout, len(self.shown.log.slots.layouts)
        levels = np.maximum(sums(layout, feedback, layouts), 0) / np.maximum(sums(layout, exposure, layouts), 1e-12)
        event = feedback @ feedback / max(np.abs(feedback).sum(), 1e-12) or 1.0
        found, even = (
            np.maximum(sums(self._cell, values, (TIERS + 1) * TIERS), 0).reshape(-1, TIERS) / event
            for values in (feedback, exposure * levels[layout])
        )
        rows, columns = np.ones((TIERS + 1, 1)), np.ones(TIERS)
        for _ in range(RAKINGS):
            columns = (found.sum(axis=0) + 1) / ((even * rows).sum(axis=0) + 1)
            rows = (found.sum(axis=1, keepdims=True) + 1) / ((even * columns).sum(axis=1, keepdims=True) + 1)
        rate = rows * columns * (found + CELL_PRIOR) / (even * rows * columns + CELL_PRIOR)
        return np.asarray(rate.ravel()[self._cell] * levels[layout])

    @cached_property
    def _lure(self) -> Floats:
        return self.habits.lure(self.shown.log.slots.position.astype(np.float64))[self.shown.slot]

    def _staying(self, excess: Floats) -> Floats | float:
        """How many users are left at each place, relative to a shuffled list, below items of this excess attraction."""
        if not self.habits.satisfaction:
            return 1.0
        return np.exp(np.clip(-self.habits.satisfaction * self.shown.above(excess), -3, 3))

    @cached_property
    def _click_model(self) -> tuple[Floats, Floats]:
        """Each row's attraction to users with these habits, and the mean of its layout."""
        layout = self.shown.layout
        rows = np.maximum(np.bincount(layout), 1)
        attraction = self._attraction(self.clicks, self.seen)
        for _ in range(ROUNDS):
            mean = (np.bincount(layout, attraction) / rows)[layout]
            seen = self.seen * self._staying(attraction - mean)
            attraction = self._attraction(self.clicks - seen * self._lure * mean, seen * (1 - self._lure))
        return attraction, (np.bincount(layout, attraction) / rows)[layout]

    def _expected_clicks(self) -> tuple[Floats, Floats]:
        """At each place, as logged and in the new order."""
        attraction, mean = self._click_model
        before, after = (
            exposure * self._staying(held - mean) * (held + self._lure * (mean - held))
            for exposure, held in ((self.seen, attraction), (self.offered, self.order.of_places(attraction)))
        )
        return before, after

    def _expected_purchases(self, feedback: Floats) -> tuple[Floats, Floats]:
        """Only what is relevant gets bought, so purchases follow the click curve of the most attractive items."""
        attraction, mean = self._click_model
        earned = 1 - self._lure * (1 - mean / max(attraction.max(), 1e-12))
        before = self.seen * earned * self._staying(attraction - mean)
        after = self.offered * earned * self._staying(self.order.of_places(attraction) - mean)
        rate = self._attraction(feedback, before)
        return before * rate, after * self.order.of_places(rate)
