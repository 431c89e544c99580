"""Two ways in which users depart from the position-based model, measured on shuffled lists.

Trust: a high slot earns clicks whatever it holds, so quality matters less there (Agarwal et al., WWW 2019).
Satisfaction: a good item ends some visits, so it costs the items below it clicks, as in a cascade.
Both make a better order gain less than the curve alone predicts. A shuffle decides by chance where quality goes, so
both show there as effects on which of a list's items is clicked.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from clickrank.curves.walks import Floats
from clickrank.lift.orders import TIERS, Order
from clickrank.metrics.arrays import sums

HabitDraws = Mapping[str, Floats]  # by habit

LARGEST = {"trust": 0.85, "satisfaction": 1.2}
ABSENT = 0.6  # the prior chance that users lack a habit; if they have it, any size is as likely as another
LIKELY = 0.7  # the posterior chance from which a habit counts in the prediction itself
STEPS = 40  # sizes that the posterior tells apart
NEWTON_STEPS = 6
RIDGE = 0.1  # keeps the fit finite where the scores say nothing about clicks
TIER_PRIOR = 5.0  # clicks at the mean rate that steady each tier's rate


@dataclass(frozen=True)
class Habits:
    trust: float = 0.0  # the share of an average item's clicks in the first slot that the slot alone earns
    satisfaction: float = 0.0  # the fall in log click rate for each further click expected above

    def lure(self, position: Floats) -> Floats:
        """The share of an average item's clicks at each position that trust earns."""
        return self.trust * _height(position)


STRONG = (Habits(trust=0.7), Habits(satisfaction=0.7))  # what an interval allows for where the log cannot measure them


def plausible_habits(order: Order, examination: Floats, count: int, seed: int) -> dict[str, Floats]:
    """Draws from the joint posterior of the habits. All the lists of `order` are shuffled, and each has a click."""
    estimate, covariance = _measure(order, examination)
    sizes = np.array(list(product(*(np.linspace(0, largest, STEPS + 1) for largest in LARGEST.values()))))
    fit = -(((sizes - estimate) @ np.linalg.inv(covariance)) * (sizes - estimate)).sum(axis=1) / 2
    weights = np.exp(fit - fit.max()) * np.where(sizes == 0, ABSENT, (1 - ABSENT) / STEPS).prod(axis=1)
    draws = np.random.default_rng([seed, 1]).choice(sizes, count, p=weights / weights.sum())
    return dict(zip(LARGEST, draws.T, strict=True))


def likeliest(draws: HabitDraws) -> Habits:
    """The habits to predict with. A doubtful one is left to the interval."""
    return Habits(**{name: float(np.median(own)) for name, own in draws.items() if np.mean(own > 0) >= LIKELY})


def _height(position: Floats) -> Floats:
    return 2 / (1 + position)


def _measure(order: Order, examination: Floats) -> tuple[Floats, Floats]:
    """The habits' estimates and covariance. The curve may bend freely, so that its errors are not taken for a habit."""
    shown, log = order.shown, order.shown.log
    assert log.click is not None
    clicks, seen = log.click[shown.rows].astype(np.float64), examination[shown.slot]
    mean = clicks.sum() / seen.sum()
    rates = (sums(order.tier, clicks, TIERS) + TIER_PRIOR) / (sums(order.tier, seen, TIERS) + TIER_PRIOR / mean)
    attraction, position = rates[order.tier], log.slots.position[shown.slot].astype(np.float64)
    quality, height = np.log(attraction / mean), _height(position)
    rivals = shown.above(attraction - attraction.mean())
    # A short list's tiers differ less and its slots are all high, which must not be taken for trust.
    shortness = shown.list_mean(height) - height.mean()
    design = np.column_stack([quality, -quality * height, -rivals, quality * shortness, np.log(position), height])
    (slope, flattening, satisfaction, *_), covariance = _conditional_fit(order, design, clicks, seen)
    slope = max(slope, 0.5)  # it is near 1 by construction, unless the scores say nothing
    change = np.array([[-flattening / slope**2, 1 / slope, 0], [0, 0, 1]])
    return np.array([flattening / slope, satisfaction]), change @ covariance[:3, :3] @ change.T


def _conditional_fit(order: Order, design: Floats, clicks: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Poisson regression given each list's number of clicks, which is right even if only clicked lists were kept."""
    shown, prior = order.shown, np.eye(design.shape[1])[0]
    coefficients, information = prior.copy(), np.eye(len(prior))
    for _ in range(NEWTON_STEPS):
        share = seen * np.exp(np.clip(design @ coefficients, -30, 30))
        share /= shown.list_mean(share)
        centred = design - np.column_stack([shown.list_mean(share * column) for column in design.T])
        information = (centred.T * (share * shown.list_mean(clicks))) @ centred + RIDGE * np.eye(len(prior))
        step = np.linalg.solve(information, clicks @ centred - RIDGE * (coefficients - prior))
        coefficients += step / max(1.0, np.abs(step).max())
    return coefficients, np.linalg.inv(information).astype(np.float64)
