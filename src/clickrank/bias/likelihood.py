"""The likelihood of a curve, the same for shuffled lists and for repeats.

Clicks are assumed to be examination times an attractiveness that is constant within a group. Given a group's number
of clicks, they fall on its slots in proportion to impressions times examination, and the attractiveness drops out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clickrank.bias.counts import Tally
from clickrank.bias.knots import Flags, Floats, Ints, Knots
from clickrank.bias.prior import Sizes, examination_prior

FOLDS = 20  # for choosing a curve on held-out groups; fewer would add noise to the choice
BLOCK = 8192  # groups handled at once, to bound the temporary matrices
NEWTON_STEPS = 30
CLOSE_ENOUGH = 0.02  # the expansion is exact to second order, so its centre need only be near the optimum
GROUPS_PER_KNOT = 10  # with this many groups for each knot, the observed scatter of clicks is half believed
LEAST_SCATTER = 0.2  # as a share of the Poisson variance; a click rate of 80% would give this little


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood near its optimum: `pull @ x - x @ information @ x / 2` for log examination x at the knots."""

    information: Floats
    pulls: Floats  # [knot, fold]: the part of `pull` that comes from each fold of the groups

    @classmethod
    def flat(cls, information: Floats) -> "Likelihood":
        """With its peak where all knots are equal."""
        return cls(information, np.zeros((len(information), FOLDS)))

    def moved(self, shift: Floats) -> "Likelihood":
        """With its peak moved by `shift`."""
        return Likelihood(self.information, self.pulls + (self.information @ shift)[:, None] / FOLDS)

    @property
    def pull(self) -> Floats:
        return np.asarray(self.pulls.sum(axis=1))

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(self.information + other.information, self.pulls + other.pulls)

    def __mul__(self, weight: float) -> "Likelihood":
        return Likelihood(self.information * weight, self.pulls * weight)


def measure(tally: Tally, knots: Knots, seed: int, robust: bool = True) -> Likelihood:
    """Expand a tally's likelihood about a smooth fit, so that slots with few clicks are not weighed by their luck.

    With `robust`, the information follows the scatter between groups (a sandwich) and not the Poisson assumption.
    """
    centre = smooth_fit(tally, knots)
    fold = deal(len(tally.clicks), seed)
    information, excess = np.zeros((2, len(knots), len(knots)))
    scores = np.zeros((len(knots), FOLDS))
    for groups, shares, clicks in _blocks(tally, centre):
        total = clicks.sum(axis=1)
        residual = clicks - shares * total[:, None]
        between = (shares.T * total) @ shares
        information += np.diag(total @ shares) - between
        scores += residual.T @ np.eye(FOLDS)[fold[groups]]
        if robust:
            # Only products of two different clicks in a group say anything about dependence: take out the rest.
            mixed = clicks.T @ shares
            excess += residual.T @ residual - (np.diag(clicks.sum(axis=0)) - mixed - mixed.T + between)
    if robust and len(fold):
        totals = tally.clicks.sum(axis=1, dtype=np.float64)
        correction = sandwich(information, excess, totals.sum() ** 2 / (totals @ totals))
        information, scores = correction @ information, correction @ scores
    return Likelihood(information, scores).moved(centre)


def deal(groups: int, seed: int) -> Ints:
    """The fold of each group."""
    return np.random.default_rng(seed).permutation(groups) % FOLDS


def smooth_fit(tally: Tally, knots: Knots) -> Floats:
    """Log examination at the knots by Newton's method, under a loose prior that steadies slots with few clicks."""
    loose = examination_prior(knots, knots.places.position.max(), Sizes())
    prior, usual = loose.covariance, loose.mean
    clicks, shown = (np.sum(counts, axis=0, dtype=np.float64) for counts in (tally.clicks, tally.impressions))
    guess = np.exp(usual) * (clicks.sum() + 1) / (shown @ np.exp(usual) + 1)
    curve = usual + np.log((clicks + 1) / (shown * guess + 1))
    totals = tally.clicks.sum(axis=1, dtype=np.float64)
    for _ in range(NEWTON_STEPS):
        expected, information = np.zeros(len(knots)), np.zeros((len(knots), len(knots)))
        for start in range(0, len(totals), BLOCK):
            shares, total = _shares(tally, slice(start, start + BLOCK), curve), totals[start : start + BLOCK]
            expected += total @ shares
            information -= (shares.T * total) @ shares
        information += np.diag(expected)
        pull = clicks - expected + information @ (curve - usual)
        step = usual + prior @ np.linalg.solve(np.eye(len(knots)) + information @ prior, pull) - curve
        step -= step.mean()
        curve += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < CLOSE_ENOUGH:
            break
    return np.asarray(curve)


def _shares(tally: Tally, groups: slice, curve: Floats) -> Floats:
    """The share of each group's clicks that the curve expects at each knot."""
    weights = tally.impressions[groups] * np.exp(curve)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _blocks(tally: Tally, curve: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    for start in range(0, len(tally.clicks), BLOCK):
        groups = slice(start, start + BLOCK)
        yield groups, _shares(tally, groups, curve), tally.clicks[groups].astype(np.float64)


def sandwich(information: Floats, excess: Floats, groups: float) -> Floats:
    """`information @ inv(scatter)`, where the scatter of the scores is `information + excess`.

    Few groups cannot show the scatter in every direction, so it is drawn towards its average.
    """
    sizes, axes = np.linalg.eigh(information)
    measured = sizes > max(1.0, 1e-12 * sizes[-1])  # less than a click's worth has no scatter to speak of
    if not measured.any():
        return np.eye(len(sizes))
    axes, root = axes[:, measured], np.sqrt(sizes[measured])
    ratios, turn = np.linalg.eigh((axes / root).T @ excess @ (axes / root))
    average = ratios.mean() * groups / (groups + GROUPS_PER_KNOT)
    belief = groups / (groups + GROUPS_PER_KNOT * len(ratios))
    scatter = np.maximum(1 + belief * ratios + (1 - belief) * average, LEAST_SCATTER)
    change = (turn * (1 / scatter - 1)) @ turn.T
    return np.asarray(np.eye(len(sizes)) + (axes * root) @ change @ (axes / root).T)


def connected(information: Floats, start: int) -> Flags:
    """The knots that a chain of groups links to `start`. Only those can be compared with it (Chen et al., 2024)."""
    linked = np.abs(information) > 1e-6
    reached = np.arange(len(linked)) == start
    while (grown := reached | linked[reached].any(axis=0)).sum() > reached.sum():
        reached = grown
    return np.asarray(reached)
