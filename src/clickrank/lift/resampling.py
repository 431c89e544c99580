"""Intervals by resampling whole lists or users. Every order meets the same draws, so comparisons are paired."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clickrank.curves.walks import Floats
from clickrank.lift.result import Lift
from clickrank.log import Log
from clickrank.metrics.arrays import sums

DRAWS = 1000
BUNDLES = 1000  # lists or users are dealt into this many at random, which keeps their variance and bounds the work
FEWEST_USERS = 30  # resampling fewer gives intervals that are too narrow
FEWEST_EVENTS = 20  # likewise: with fewer lists that have the feedback, no interval is given


@dataclass(frozen=True)
class Total:
    """What an order earns in each layout."""

    value: Floats  # [layout]
    draws: Floats  # [curve, draw, layout]: one set of draws for each curve that the interval must allow for
    events: Floats  # [layout]: lists with any such feedback

    @classmethod
    def mix(cls, totals: Mapping[str, "Total"], weights: Mapping[str, float]) -> "Total":
        return cls(
            np.sum([weight * totals[name].value for name, weight in weights.items()], axis=0),
            np.sum([weight * totals[name].draws for name, weight in weights.items()], axis=0),
            np.max([totals[name].events for name in weights], axis=0),
        )

    def over(self, baseline: "Total", layouts: slice = slice(None)) -> Lift:
        before = baseline.value[layouts].sum()
        value = _tidy(self.value[layouts].sum() / before - 1) if before > 0 else 0.0
        bottoms = baseline.draws[..., layouts].sum(axis=-1)
        if self.events[layouts].sum() < FEWEST_EVENTS or before <= 0:
            return Lift(value)
        ratios = self.draws[..., layouts].sum(axis=-1) / np.maximum(bottoms, 1e-6 * before)
        low, high = np.quantile(ratios - 1, [0.025, 0.975], axis=1)
        return Lift(value, min(_tidy(low.min()), value), max(_tidy(high.max()), value))


class Resampler:
    """The Bayesian bootstrap: each draw weighs every list, or every user's lists together, by chance."""

    def __init__(self, log: Log, seed: int) -> None:
        self.unit, unit = "lists", np.arange(log.n_lists)
        if log.user is not None:
            users, user = np.unique(log.user, return_inverse=True)
            if FEWEST_USERS <= len(users) < log.n_lists:
                self.unit, unit = "users", user
        generator = np.random.default_rng([seed, 0])
        bundle = generator.permutation(unit.max() + 1)[unit] % BUNDLES
        self._shape = (int(bundle.max()) + 1, len(log.slots.layouts))
        self._cell = bundle * self._shape[1] + log.layout
        self._weights = generator.standard_exponential((DRAWS, self._shape[0]))

    def total(self, by_list: Floats, eventful: Floats) -> Total:
        """`eventful` is 1 for the lists whose feedback the total rests on."""
        bundles = self._by_bundle(by_list)
        return Total(bundles.sum(axis=0), (self._weights @ bundles)[None], self._by_bundle(eventful).sum(axis=0))

    def _by_bundle(self, by_list: Floats) -> Floats:
        return sums(self._cell, by_list, self._shape[0] * self._shape[1]).reshape(self._shape)


def _tidy(lift: float) -> float:
    """No order loses more than everything, and rounding error must not decide a verdict."""
    return max(round(float(lift), 10), -1.0) + 0.0
