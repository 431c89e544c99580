"""The free curve: no formula, but thin layouts and slots with few clicks borrow from the rest.

It assumes the priors of `prior.py`. How far a curve may leave their trends is read off the marginal likelihood, so
strong evidence is followed slot by slot, and intervals allow for the borrowed shape being wrong.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from clickrank.bias.knots import Floats, Knots
from clickrank.bias.likelihood import FOLDS, Likelihood
from clickrank.bias.prior import Prior, Sizes, joint_prior

# The values tried for each size, with the chance of each beforehand.
SHAPE_SIZES = {
    "smooth": {0.02: 0.4, 0.1: 0.35, 0.4: 0.25},
    "rough": {0.004: 0.5, 0.03: 0.3, 0.15: 0.2},
    "quality_smooth": {0.04: 0.3, 0.15: 0.6, 0.4: 0.1},
    "quality_rough": {0.003: 0.7, 0.025: 0.25, 0.12: 0.05},
}
LAYOUT_SIZES = {0.15: 0.35, 0.6: 0.55, 2.0: 0.1}
JUDGES = 2  # this many of the largest layouts choose the sizes for all


@dataclass(frozen=True)
class FreeCurve:
    """One layout's log examination at its knots, relative to its first slot."""

    values: Floats
    covariance: Floats
    without_fold: Floats  # [knot, fold]: the curve fitted without that fold of the evidence


def fit_free(layouts: list[Knots], evidence: list[Likelihood], ordered: list[Likelihood]) -> list[FreeCurve]:
    """Fit every layout to its evidence and to `ordered`, the likelihood of its ordered lists' click rate."""
    depth = max(knots.places.position.max() for knots in layouts)
    whole = [_stack(own.information, own.pull[:, None], rate) for own, rate in zip(evidence, ordered, strict=True)]
    sizes = _choose_sizes(layouts, depth, whole)
    priors = [joint_prior(knots, depth, sizes) for knots in layouts]
    folded = [
        _stack(own.information * (1 - 1 / FOLDS), own.pull[:, None] - own.pulls, rate)
        for own, rate in zip(evidence, ordered, strict=True)
    ]
    curves = []
    for knots, (mean, covariance), (means, _) in zip(
        layouts, _posterior(priors, whole)[0], _posterior(priors, folded)[0], strict=True
    ):
        size = len(knots)
        curves.append(FreeCurve(*knots.relative(mean[:size, 0], covariance[:size, :size]), means[:size]))
    return curves


def _stack(information: Floats, pulls: Floats, rate: Likelihood) -> Likelihood:
    """The likelihood of examination followed by that of the click rate."""
    apart = np.zeros_like(information)
    both = np.block([[information, apart], [apart, rate.information]])
    return Likelihood(both, np.vstack([pulls, np.repeat(rate.pull[:, None], pulls.shape[1], axis=1)]))


def _choose_sizes(layouts: list[Knots], depth: float, data: list[Likelihood]) -> Sizes:
    """The root mean square of each size, given the clicks."""
    judges = np.argsort([-np.trace(own.information) for own in data], kind="stable")[:JUDGES]
    tried = np.array(list(product(*SHAPE_SIZES.values())))
    fit = np.log(list(product(*(chances.values() for chances in SHAPE_SIZES.values())))).sum(axis=1)
    for index in judges:
        fit += _marginal_likelihoods(layouts[index], depth, data[index], tried)
    sizes = Sizes(**dict(zip(SHAPE_SIZES, _typical(tried, fit).tolist(), strict=True)))
    if len(layouts) == 1:
        return sizes
    fit = np.log(list(LAYOUT_SIZES.values())) + [
        _posterior([joint_prior(knots, depth, replace(sizes, between_layouts=size)) for knots in layouts], data)[1]
        for size in LAYOUT_SIZES
    ]
    return replace(sizes, between_layouts=_typical(np.array(list(LAYOUT_SIZES))[:, None], fit).item())


def _typical(tried: Floats, fit: Floats) -> Floats:
    weights = np.exp(fit - fit.max())
    return np.asarray(np.sqrt(weights @ tried**2 / weights.sum()))


def _marginal_likelihoods(knots: Knots, depth: float, data: Likelihood, tried: Floats) -> Floats:
    """Of one layout alone, for each row of sizes. The prior covariance is linear in their squares."""
    none = Sizes(**dict.fromkeys(SHAPE_SIZES, 0.0))
    priors = [joint_prior(knots, depth, sizes) for sizes in (none, *(replace(none, **{k: 1.0}) for k in SHAPE_SIZES))]
    base, *units = (prior.own + prior.shared @ prior.shared.T for prior in priors)
    precision, axes = np.linalg.eigh(data.information)
    measured = precision > 1e-6
    whiten, root = axes[:, measured] * np.sqrt(precision[measured]), np.sqrt(precision[measured])
    seen = axes[:, measured].T @ data.pull / root - whiten.T @ priors[0].mean
    parts = np.array([whiten.T @ (unit - base) @ whiten for unit in units])
    spread = np.eye(len(seen)) + whiten.T @ base @ whiten + np.tensordot(tried**2, parts, axes=1)
    distance = np.linalg.solve(spread, seen[None, :, None])[:, :, 0] @ seen
    return np.asarray(-(distance + np.linalg.slogdet(spread)[1]) / 2)


def _posterior(priors: list[Prior], data: list[Likelihood]) -> tuple[list[tuple[Floats, Floats]], float]:
    """Each layout's means (one for each column of pulls) and covariance, and the log marginal likelihood.

    Layouts are independent given the shared weights, so each is eliminated by itself and the cost is linear in them.
    """
    terms = priors[0].shared.shape[1]
    precision, shared_pulls, marginal = np.eye(terms), np.zeros((terms, data[0].pulls.shape[1])), 0.0
    eliminated = []
    for prior, own in zip(priors, data, strict=True):
        system = np.eye(len(prior.mean)) + own.information @ prior.own
        pulls = own.pulls - (own.information @ prior.mean)[:, None]
        information, left = np.hsplit(np.linalg.solve(system, np.hstack([own.information, pulls])), [len(system)])
        precision += prior.shared.T @ information @ prior.shared
        shared_pulls += prior.shared.T @ left
        marginal += (pulls[:, 0] @ prior.own @ left[:, 0] - np.linalg.slogdet(system)[1]) / 2
        eliminated.append((information, left))
    shared_covariance = np.linalg.inv(precision)
    weights = shared_covariance @ shared_pulls
    marginal += (shared_pulls[:, 0] @ weights[:, 0] - np.linalg.slogdet(precision)[1]) / 2
    results = []
    for prior, (information, left) in zip(priors, eliminated, strict=True):
        unexplained = np.eye(len(prior.mean)) - prior.own @ information
        borrowed = unexplained @ prior.shared
        means = prior.mean[:, None] + borrowed @ weights + prior.own @ left
        results.append((means, unexplained @ prior.own + borrowed @ shared_covariance @ borrowed.T))
    return results, float(marginal)
