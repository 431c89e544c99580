"""Curves for logs without shuffled lists or repeats. None can quite tell a good slot from the good items in it."""

from typing import TYPE_CHECKING

import numpy as np

from clickrank.bias.counts import Counts
from clickrank.bias.free import fit_free
from clickrank.bias.knots import Floats, Knots, interpolate
from clickrank.bias.likelihood import Likelihood, measure
from clickrank.bias.result import Z_95, Curve

if TYPE_CHECKING:
    from clickrank.bias.features import FeatureCurve

GUESS_POWER = 0.5  # with no evidence, half of the fall in log click rate is put down to position
LEAST_DOUBT = 0.15  # the standard error that the features leave on the slope of log examination on log position


def click_rate_curves(counts: Counts, seed: int) -> list[Curve]:
    """The smoothed click rate by slot, with its sampling error alone."""
    tallies = counts.by_length("all")
    rates = [measure(tally, knots, seed, robust=False) for tally, knots in zip(tallies, counts.layouts, strict=True)]
    fits = fit_free(counts.layouts, rates, [rate * 0.0 for rate in rates])
    return [
        Curve.normal(knots.spread(fit.values), counts.impressions[knots.span] > 0, fit.covariance, knots.of_slot)
        for knots, fit in zip(counts.layouts, fits, strict=True)
    ]


def guessed_curves(counts: Counts, seed: int) -> list[Curve]:
    """Halfway between no bias at all and the click rate, with an interval that holds both."""
    curves = []
    for knots, rate in zip(counts.layouts, click_rate_curves(counts, seed), strict=True):
        low, high = np.minimum(rate.low, 0), np.maximum(rate.high, 0)
        covariance = _widened(knots, GUESS_POWER**2 * rate.covariance, low, high)
        curves.append(Curve(GUESS_POWER * rate.values, rate.known, low, high, covariance))
    return curves


def feature_curves(counts: Counts, fitted: "FeatureCurve") -> list[Curve]:
    """A curve that was fitted together with the features, layout by layout."""
    curves = []
    for knots in counts.layouts:
        values, low, high = (whole[knots.span] for whole in (fitted.log_examination, fitted.low, fitted.high))
        one_slot = knots.span.start + np.unique(knots.of_slot, return_index=True)[1]
        sampling = np.nan_to_num(fitted.covariance[np.ix_(one_slot, one_slot)], posinf=0.0, neginf=0.0)
        filled, *bounds = (interpolate(knots.slots, part, knots.slots) for part in (values, low, high))
        curves.append(Curve(filled, np.isfinite(values), low, high, _widened(knots, sampling, *bounds)))
    return curves


def _widened(knots: Knots, sampling: Floats, low: Floats, high: Floats) -> Floats:
    """A covariance as wide as the interval. What sampling does not explain is one doubt, which moves every slot."""
    doubt = np.sqrt(np.maximum((knots.mean(high - low) / (2 * Z_95)) ** 2 - np.diag(sampling), 0))
    return np.asarray(sampling + np.outer(doubt, doubt))


def slope_hints(counts: Counts, curves: list[Curve]) -> list[Likelihood]:
    """How fast those curves fall, as one vague observation that steadies weak evidence."""
    hints = []
    for knots, curve in zip(counts.layouts, curves, strict=True):
        clicks = knots.total(counts.clicks) + 1
        depth = np.log(knots.places.position)
        depth -= np.average(depth, weights=clicks)
        slope = clicks * depth / max(clicks @ depth**2, 1e-9)
        variance = max(float(slope @ curve.covariance @ slope), LEAST_DOUBT**2) * len(curves)
        hints.append(Likelihood.flat(np.outer(slope, slope) / variance).moved(knots.mean(curve.values)))
    return hints
