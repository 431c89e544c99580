"""A linear model under the softmax loss, whose ridge is estimated from the log.

The prior says that most coefficients are small, a few are large, and that together they point roughly where
production's order does. Production's direction is read from the positions, which are far less noisy than the clicks,
and the clicks decide how much of it to keep. So a small log gives about production's ranker and a large one its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clickrank.kernels import kernel
from clickrank.trees.bins import Matrix
from clickrank.trees.blocks import ROWS_A_BLOCK, summed
from clickrank.trees.examples import Examples, Floats, Indices
from clickrank.trees.softmax import Softmax

NEWTON_STEPS = 8
SETTLED = 0.05  # the fit ends when a step promises less log likelihood than this for each coefficient
PRIOR_TAIL = 3.0  # degrees of freedom of the coefficients' Student prior
# The prior for the rise in log click rate with one standard deviation of production's opinion.
PRODUCTION_MEAN, PRODUCTION_SPREAD = 0.3, 0.3


@dataclass(frozen=True)
class Prior:
    mean: Floats
    precision: Floats


@dataclass(frozen=True)
class LinearFit:
    coefficients: Floats
    covariance: Floats


def information(design: Matrix, examples: Examples, weight: Floats) -> Floats:
    """The weighted Gram matrix of the rows' differences from their group's mean."""
    return _centred_sum(lambda block: block.T @ block, design, examples, weight, design.shape[1], design.shape[1])


def _centred_sum(
    term: Callable[[Matrix], Matrix], design: Matrix, examples: Examples, weight: Floats, *shape: int
) -> Floats:
    starts = examples.starts
    cuts = np.unique(np.append(np.searchsorted(starts, np.arange(0, len(design), ROWS_A_BLOCK)), len(starts) - 1))
    blocks = (starts[first : last + 1] for first, last in pairwise(cuts))
    return summed(lambda block: term(_centred(design, block, weight)), blocks, *shape)


def production_direction(design: Matrix, examples: Examples) -> Floats:
    """The coefficients that best imitate the logged order, scaled to a score of unit variance within a group."""
    weight = examples.shown
    height = examples.prominence - (examples.sums(weight * examples.prominence) / examples.sums(weight))[examples.group]
    gram = information(design, examples, weight) / weight.sum()
    ridge = 3 * np.trace(gram) / len(design) + 1e-4
    pull = (weight * height / weight.sum()).astype(np.float32) @ design
    direction: Floats = np.linalg.solve(gram + ridge * np.eye(len(gram)), pull)
    # What pure noise would explain is taken off, so that an order that the features know nothing of gives no prior.
    explained = direction @ gram @ direction
    beyond_chance = explained - 2 * len(gram) * np.average(height**2, weights=weight) / len(design)
    return direction * float(np.sqrt(max(beyond_chance, 0)) / max(explained, 1e-12))


def dispersion(design: Matrix, loss: Softmax, scores: Floats, cluster: Indices) -> float:
    """How many times noisier the gradient is than the loss assumes, with each cluster of rows as one observation."""
    gradient = loss.derivatives(scores)[0]
    weight, width = loss.expected(scores), design.shape[1]
    expected = _centred_sum(lambda block: np.einsum("ij,ij->j", block, block), design, loss.examples, weight, width)
    by_cluster = _sum_by(design, gradient, cluster)
    used = expected > 1e-6
    if not used.any() or len(by_cluster) < 2:
        return 1.0
    # Each fitted coefficient hides a little of the noise.
    hidden = len(by_cluster) / max(len(by_cluster) - used.sum() / 2, len(by_cluster) / 2)
    return float((by_cluster[:, used] ** 2).sum() / expected.sum() * hidden)


def fit_linear(
    design: Matrix,
    loss: Softmax,
    base: Floats,
    direction: Floats,
    first_guess: Floats | None = None,
    fixed_spread: Floats | None = None,
) -> LinearFit:
    """Newton's method on `base + design @ coefficients`. The last columns may have a `fixed_spread` as their prior."""
    fixed_spread = np.zeros(0) if fixed_spread is None else fixed_spread
    beta = np.zeros(design.shape[1]) if first_guess is None else first_guess
    scores = base + design @ beta.astype(np.float32)
    value = loss.value(scores)
    for step in range(NEWTON_STEPS):
        gradient = (loss.derivatives(scores)[0] @ design).astype(np.float64)
        if step < 3:  # by then the curvature has all but stopped changing
            hessian = information(design, loss.examples, loss.expected(scores))
            prior = _estimate_prior(hessian, hessian @ beta - gradient, direction, fixed_spread)
            covariance = np.linalg.inv(hessian + prior.precision)
        slope = gradient + prior.precision @ (beta - prior.mean)
        move = -covariance @ slope
        promised = -slope @ move / 2
        change = design @ move.astype(np.float32)
        for size in 0.5 ** np.arange(8):
            tried = loss.value(scores + size * change)
            if tried + _penalty(prior, beta + size * move) <= value + _penalty(prior, beta):
                beta, scores, value = beta + size * move, scores + size * change, tried
                break
        if promised < SETTLED * len(beta):
            break
    return LinearFit(beta, covariance.astype(np.float64))


def _penalty(prior: Prior, beta: Floats) -> float:
    return float((beta - prior.mean) @ prior.precision @ (beta - prior.mean) / 2)


def _estimate_prior(hessian: Floats, pull: Floats, direction: Floats, fixed_spread: Floats) -> Prior:
    """Empirical Bayes on the loss's quadratic approximation, with MacKay's update for the common scale."""
    from scipy.linalg import lapack

    free = len(pull) - len(fixed_spread)
    mean, shared = PRODUCTION_MEAN * direction, PRODUCTION_SPREAD * direction
    surprise = pull - hessian @ mean
    common, relative = 0.01, np.ones(free)
    for _ in range(12):
        # The prior's covariance is diag(variance) + outer(shared, shared), which Sherman and Morrison invert.
        variance = np.concatenate((common * relative, fixed_spread**2))
        along = shared / variance / np.sqrt(1 + shared @ (shared / variance))
        precision = np.diag(1 / variance) - np.outer(along, along)
        lower, failed = lapack.dpotrf((hessian + precision).T, lower=True, overwrite_a=True)
        if failed:  # rounding in the Hessian outweighs the prior, which then matters to nothing
            break
        root = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]  # the posterior covariance is root.T @ root
        spread = root / variance - np.outer(root @ along, along)  # root @ precision
        own = (variance * (root @ surprise @ spread))[:free]  # each coefficient's departure from production's direction
        known = (variance * (np.diag(precision) - np.einsum("ij,ij->j", spread, spread)))[:free]
        # One made-up coefficient of typical size keeps the scale from collapsing when the log says little.
        common = ((own**2 / relative).sum() + 0.01 / max(free, 1)) / (known.sum() + 1)
        relative = (PRIOR_TAIL + own**2 / common) / (PRIOR_TAIL + known)
    return Prior(mean, precision.astype(np.float64))


@kernel
def _centred(design: Matrix, starts: Indices, weight: Floats) -> Matrix:
    width = design.shape[1]
    out = np.empty((starts[-1] - starts[0], width), np.float32)
    mean = np.empty(width, np.float32)
    for group in range(len(starts) - 1):
        total = 1e-300  # a group without feedback has no weight
        for row in range(starts[group], starts[group + 1]):
            total += weight[row]
        for term in range(width):
            mean[term] = 0
        for row in range(starts[group], starts[group + 1]):
            share = np.float32(weight[row] / total)
            for term in range(width):
                mean[term] += share * design[row, term]
        for row in range(starts[group], starts[group + 1]):
            root = np.float32(np.sqrt(weight[row]))
            for term in range(width):
                out[row - starts[0], term] = root * (design[row, term] - mean[term])
    return out


def _sum_by(design: Matrix, weight: Matrix, cluster: Indices) -> Matrix:
    from scipy.sparse import csc_array

    numbers = np.cumsum(np.bincount(cluster) > 0)[cluster] - 1
    return np.asarray(csc_array((weight, numbers, np.arange(len(design) + 1))) @ design)
