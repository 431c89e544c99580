"""Effects that a line misses: a feature's bend, a category's level, the interplay of two features.

Each is a table over codes, with a Gaussian prior whose size is chosen by marginal likelihood. An effect that the log
does not support gets size 0 and never enters the model.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.trees.bins import MISSING, Binned, Codes, Matrix, Scale
from clickrank.trees.blocks import ROWS_A_BLOCK, summed
from clickrank.trees.examples import Floats, Indices
from clickrank.trees.softmax import Softmax

LEAST_EVIDENCE = 2.0  # log of the Bayes factor that an effect needs
PRIOR_VARIANCES = np.geomspace(1e-4, 1, 17)
PAIR_STEPS = 7  # with one more for missing, a pair's table is a tree of 64 leaves
MOST_PAIRS = 12  # in each of two searches


@dataclass
class Effect:
    features: tuple[int, ...]
    codes: Codes  # the table's entry for each row
    prior: Floats | None  # covariance of the entries up to scale; None where they are independent
    table: Floats

    def refit(self, loss: Softmax, scores: Floats, gradient: Matrix, hessian: Matrix) -> bool:
        """Take one Newton step on this table alone, and bring `scores` up to date. Says whether anything changed."""
        slope, curvature = histogram(self.codes, gradient, hessian, len(self.table))
        table = _posterior_mean(curvature * self.table - slope, curvature, self.prior)
        if not table.any() and not self.table.any():
            return False
        step = np.clip(table - self.table, -1, 1)  # the quadratic overshoots where a code's rate is many times expected
        self.table = self.table + step
        scores += step[self.codes]
        return True


def single_effects(binned: Binned) -> list[Effect]:
    """A table for each category and for each numeric feature that can bend."""
    return [
        Effect((feature,), binned.codes[feature], _smooth(scale), np.zeros(scale.size))
        for feature, scale in enumerate(binned.scales)
        if scale.edges is None or len(scale.edges) > 1
    ]


def pair_effects(binned: Binned, design: Matrix, gradient: Matrix, hessian: Matrix) -> list[Effect]:
    """Tables for the pairs of numeric features whose product most plainly explains what is left.

    The first columns of `design` are the numeric features' normal scores.
    """
    numeric = binned.numeric
    size = len(numeric)

    def products(first: int) -> Matrix:
        """A matrix times itself is half the work of any other product, so the slope is the difference of two such."""
        rows = slice(first, first + ROWS_A_BLOCK)
        block, pull = design[rows, :size], gradient[rows]
        scaled = block * np.sqrt(np.abs(pull))[:, None]
        falling = scaled[pull < 0]
        slope = scaled.T @ scaled - 2 * (falling.T @ falling)
        squares = np.square(block, out=scaled)
        squares *= np.sqrt(hessian[rows, None])
        return np.stack((slope, squares.T @ squares))

    slope, curvature = summed(products, range(0, len(design), ROWS_A_BLOCK), 2, size, size)
    strength = np.triu(slope**2 / (curvature + 1), 1)
    by_chance = 4 * np.log(size + 1) + 2  # about the largest of so many chi-squared values
    best = np.argsort(-strength, axis=None, kind="stable")[:MOST_PAIRS]
    pairs = zip(*np.unravel_index(best, strength.shape), strict=True)
    return [_pair(binned, numeric[a], numeric[b]) for a, b in pairs if strength[a, b] > by_chance]


def coarse_codes(scale: Scale) -> Indices:
    """For each code, its step in a pair's table."""
    steps = np.unique((scale.ranks()[1:] * PAIR_STEPS).astype(np.int64), return_inverse=True)[1]
    return np.concatenate(([MISSING], steps + 1))


def table_codes(binned: Binned, features: tuple[int, ...]) -> Codes:
    """Each row's entry in the table of a feature or of a pair."""
    if len(features) == 1:
        return np.asarray(binned.codes[features[0]])
    outer, inner = (coarse_codes(binned.scales[feature]).astype(np.uint16) for feature in features)
    return np.asarray((outer * (inner.max() + 1))[binned.codes[features[0]]] + inner[binned.codes[features[1]]])


def _pair(binned: Binned, *features: int) -> Effect:
    priors = []
    for feature in features:
        scale = binned.scales[feature]
        step, weight = coarse_codes(scale), scale.counts + 1e-9
        centre = np.bincount(step, scale.standardised() * weight) / np.bincount(step, weight)
        priors.append(np.outer(centre, centre) + 0.5 * _nearness(centre))
    prior = np.kron(*priors).astype(np.float64)
    return Effect(features, table_codes(binned, features), prior, np.zeros(len(prior)))


def _smooth(scale: Scale) -> Floats | None:
    return None if scale.edges is None else _nearness(scale.standardised())


def _nearness(places: Floats) -> Floats:
    """A Matern covariance: mostly a gentle curve, with room for a step. Missing is near to nothing."""
    distance = np.abs(places[:, None] - places)
    covariance: Floats = (1.5 + distance) * np.exp(-distance)
    covariance[MISSING] = covariance[:, MISSING] = 0
    return covariance


def _posterior_mean(pull: Floats, curvature: Floats, prior: Floats | None) -> Floats:
    root = np.sqrt(curvature + 1e-9)
    if prior is None:
        power, signal = curvature, pull / root
    else:
        power, directions = np.linalg.eigh(prior * np.outer(root, root))
        power, signal = np.maximum(power, 0), directions.T @ (pull / root)
    strength = PRIOR_VARIANCES[:, None] * power
    evidence = (signal**2 * strength / (1 + strength) - np.log1p(strength)).sum(axis=1) / 2
    best = evidence.argmax()
    if evidence[best] < LEAST_EVIDENCE:
        return np.zeros(len(pull))
    damped = PRIOR_VARIANCES[best] * signal / (1 + strength[best])
    return np.asarray(root * damped if prior is None else prior @ (root * (directions @ damped)))


def histogram(codes: Codes, gradient: Matrix, hessian: Matrix, size: int) -> tuple[Floats, Floats]:
    sums = np.zeros((size, 2))
    _add_up(codes, gradient, hessian, sums)
    return sums[:, 0], sums[:, 1]


@kernel
def _add_up(codes: Codes, gradient: NDArray[np.float32], hessian: NDArray[np.float32], sums: Floats) -> None:
    for row in range(len(codes)):
        sums[codes[row], 0] += gradient[row]
        sums[codes[row], 1] += hessian[row]
