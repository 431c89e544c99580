"""The free curve: no formula, but thin layouts and slots with few clicks borrow from the rest.

It assumes the priors of `prior.py`. How far a curve may leave their trends is read off the marginal likelihood, so
strong evidence is followed slot by slot, and intervals allow for the borrowed shape being wrong.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from clickrank.bias.knots import Floats, Knots
from clickrank.bias.likelihood import FOLDS, Likelihood
from clickrank.bias.prior import ANY_SHAPE, NEAR_GEOMETRIC, NEAR_POWER_LAW, Family, Prior, Sizes, joint_prior

# The families and the sizes that are tried, with the chance of each beforehand.
FAMILIES = {ANY_SHAPE: 0.7, NEAR_POWER_LAW: 0.2, NEAR_GEOMETRIC: 0.1}
SHAPE_SIZES = {
    "smooth": {0.02: 0.4, 0.1: 0.35, 0.4: 0.25},
    "rough": {0.004: 0.5, 0.03: 0.3, 0.15: 0.2},
    "quality_smooth": {0.04: 0.3, 0.15: 0.6, 0.4: 0.1},
    "quality_rough": {0.003: 0.7, 0.025: 0.25, 0.12: 0.05},
}
LAYOUT_SIZES = {0.15: 0.35, 0.6: 0.55, 2.0: 0.1}
NEGLIGIBLE = 0.01  # a family with less chance than this is not fitted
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
    folded = [
        _stack(own.information * (1 - 1 / FOLDS), own.pull[:, None] - own.pulls, rate)
        for own, rate in zip(evidence, ordered, strict=True)
    ]
    sizes, weights = _weigh_families(layouts, depth, whole)
    by_family = [_fit_family(layouts, depth, own, whole, folded) for own in sizes]
    return [_mix(curves, weights) for curves in zip(*by_family, strict=True)]


def _fit_family(
    layouts: list[Knots], depth: float, sizes: Sizes, whole: list[Likelihood], folded: list[Likelihood]
) -> list[FreeCurve]:
    priors, curves = [joint_prior(knots, depth, sizes) for knots in layouts], []
    fits = zip(layouts, _posterior(priors, whole)[0], _posterior(priors, folded)[0], strict=True)
    for knots, (mean, covariance), (without_fold, _) in fits:
        own = slice(len(knots))
        curves.append(FreeCurve(*knots.relative(mean[own, 0], covariance[own, own]), without_fold[own]))
    return curves


def _mix(curves: tuple[FreeCurve, ...], weights: Floats) -> FreeCurve:
    """The average of the families' curves. Their disagreement adds to its uncertainty."""
    values = weights @ np.array([curve.values for curve in curves])
    spreads = [curve.covariance + np.outer(curve.values - values, curve.values - values) for curve in curves]
    folds = [curve.without_fold for curve in curves]
    return FreeCurve(values, np.tensordot(weights, spreads, axes=1), np.tensordot(weights, folds, axes=1))


def _stack(information: Floats, pulls: Floats, rate: Likelihood) -> Likelihood:
    """The likelihood of examination followed by that of the click rate."""
    apart = np.zeros_like(information)
    both = np.block([[information, apart], [apart, rate.information]])
    return Likelihood(both, np.vstack([pulls, np.repeat(rate.pull[:, None], pulls.shape[1], axis=1)]))


def _weigh_families(layouts: list[Knots], depth: float, data: list[Likelihood]) -> tuple[list[Sizes], Floats]:
    """The plausible families, each with the root mean square of its sizes given the clicks, and their chances."""
    judges = np.argsort([-np.trace(own.information) for own in data], kind="stable")[:JUDGES]
    tried = np.array(list(product(*SHAPE_SIZES.values())))
    chances = np.log(list(product(*(chances.values() for chances in SHAPE_SIZES.values())))).sum(axis=1)
    fits = np.log(list(FAMILIES.values()))[:, None] + chances
    for index in judges:
        fits += [_marginal_likelihoods(layouts[index], depth, data[index], family, tried) for family in FAMILIES]
    weights = np.exp(fits - fits.max()).sum(axis=1)
    plausible = weights > NEGLIGIBLE * weights.sum()
    sizes = [
        Sizes(family, **dict(zip(SHAPE_SIZES, _typical(tried, fit).tolist(), strict=True)))
        for family, fit, kept in zip(FAMILIES, fits, plausible, strict=True)
        if kept
    ]
    if len(layouts) > 1:
        between = _between_layouts(layouts, depth, data, sizes[0])
        sizes = [replace(own, between_layouts=between) for own in sizes]
    return sizes, weights[plausible] / weights[plausible].sum()


def _between_layouts(layouts: list[Knots], depth: float, data: list[Likelihood], sizes: Sizes) -> float:
    fit = np.log(list(LAYOUT_SIZES.values())) + [
        _posterior([joint_prior(knots, depth, replace(sizes, between_layouts=size)) for knots in layouts], data)[1]
        for size in LAYOUT_SIZES
    ]
    return _typical(np.array(list(LAYOUT_SIZES))[:, None], fit).item()


def _typical(tried: Floats, fit: Floats) -> Floats:
    weights = np.exp(fit - fit.max())
    return np.asarray(np.sqrt(weights @ tried**2 / weights.sum()))


def _marginal_likelihoods(knots: Knots, depth: float, data: Likelihood, family: Family, tried: Floats) -> Floats:
    """Of one layout alone, for each row of sizes. The prior covariance is linear in their squares."""
    none = dict.fromkeys(SHAPE_SIZES, 0.0)
    base = joint_prior(knots, depth, Sizes(family, **none))
    units = [joint_prior(knots, depth, Sizes(family, **none | {name: 1.0})) for name in SHAPE_SIZES]
    precision, axes = np.linalg.eigh(data.information)
    measured = precision > 1e-6
    axes, root = axes[:, measured], np.sqrt(precision[measured])
    whiten = axes * root
    seen = axes.T @ data.pull / root - whiten.T @ base.mean
    parts = np.array([whiten.T @ (unit.covariance - base.covariance) @ whiten for unit in units])
    spread = np.eye(len(seen)) + whiten.T @ base.covariance @ whiten + np.tensordot(tried**2, parts, axes=1)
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
