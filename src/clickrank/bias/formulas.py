"""Fit the formulas of `clickrank.curves` by likelihood, and choose between them and the free curve on held-out folds.

Each layout has parameters of its own. A faint pull towards its free curve lets a thin layout borrow from the rest.
"""

from dataclasses import dataclass

import numpy as np

from clickrank.bias.free import FreeCurve
from clickrank.bias.knots import Floats, Knots
from clickrank.bias.likelihood import FOLDS, Likelihood
from clickrank.curves import CURVES, Shape

ANCHOR = 2.0  # the pull towards the free curve is worth this many clicks on the best slot
STEPS = 25
NUDGE = 1e-6  # of a parameter, for derivatives
LEAST_GAIN = 1e-3  # in log-likelihood; a smaller step ends the search
SMALLEST = 1e-30  # a formula may underflow to 0 deep in a long list
FOR_LISTS = ("cascade",)  # the others are about rows and columns, and on a plain list would win only by mimicry
DEEPEST = 5000  # `auto` tries no formula past this position, since each try walks through every slot

# What a richer curve must gain on held-out evidence, in log-likelihood, to beat the cascade.
# Without a margin, chance alone would make it win one time in six.
PARAMETER_MARGIN = 1.5
FREE_MARGIN = 4.5  # more, since the free curve also has the ordered lists' help
FARTHEST = 1.5  # a formula must lie within this many standard errors of the free curve, as a root mean square
FAINT = 0.02  # slots with less examination count for less in that: the free curve is a guess there


@dataclass(frozen=True)
class Candidate:
    """One kind of curve on one layout. Log examination is relative to the first slot."""

    at_slots: Floats
    at_knots: Floats
    covariance: Floats
    parameters: dict[str, float]
    held_out: float


def formula_at_slots(shape: Shape, knots: Knots, parameters: Floats) -> Floats:
    index = knots.slots.position.astype(np.int64) - 1
    walk = shape.walk(np.full(index[-1] + 1, parameters[0]), knots.width, *parameters[1:])
    values = np.log(np.maximum(walk[index], SMALLEST))
    return np.asarray(values - values[knots.first])


def _at_knots(shape: Shape, knots: Knots, parameters: Floats) -> Floats:
    return np.log(knots.mean(np.exp(formula_at_slots(shape, knots, parameters))))


def _derivatives(shape: Shape, knots: Knots, parameters: Floats, values: Floats) -> Floats:
    moved = parameters + NUDGE * np.eye(len(parameters))
    return np.column_stack([(_at_knots(shape, knots, point) - values) / NUDGE for point in moved])


def _steps(shape: Shape, parameters: Floats, curvature: Floats, slopes: Floats) -> Floats:
    """A Newton step for each column of slopes. A parameter that presses on its bound stays there."""
    low, high = np.array(shape.bounds).T
    slope = slopes.mean(axis=1)
    loose = ~((parameters <= low) & (slope < 0) | (parameters >= high) & (slope > 0))
    steps = np.linalg.pinv(curvature * np.outer(loose, loose), hermitian=True) @ slopes
    return np.asarray(np.clip(parameters + steps.T, low, high) - parameters).T


def best_parameters(shape: Shape, knots: Knots, information: Floats, pull: Floats) -> Floats:
    """Maximise `pull @ x - x @ information @ x / 2` over the formula's curves x, by Gauss-Newton."""

    def height(values: Floats) -> float:
        return float(values @ (pull - information @ values / 2))

    parameters = np.array(shape.start, np.float64)
    values = _at_knots(shape, knots, parameters)
    for _ in range(STEPS):
        slopes = _derivatives(shape, knots, parameters, values)
        rise = slopes.T @ (pull - information @ values)
        step = _steps(shape, parameters, slopes.T @ information @ slopes, rise[:, None])[:, 0]
        for share in 0.5 ** np.arange(10):
            tried = _at_knots(shape, knots, parameters + share * step)
            if (gain := height(tried) - height(values)) >= 0:
                parameters, values = parameters + share * step, tried
                break
        if gain < LEAST_GAIN:
            break
    return parameters


def information_of(clicks: Floats) -> Floats:
    """What so many clicks at each knot say of a curve, whatever its level."""
    return np.asarray(np.diag(clicks) - np.outer(clicks, clicks) / clicks.sum())


def _held_out(evidence: Likelihood, without_fold: Floats) -> float:
    """The log-likelihood of each fold under the curve that was fitted without it, summed."""
    return float(np.sum(without_fold * (evidence.pulls - evidence.information @ without_fold / (2 * FOLDS))))


def fit_formula(shape: Shape, knots: Knots, evidence: Likelihood, free: FreeCurve) -> Candidate:
    anchor = information_of(ANCHOR * np.exp(free.values - free.values.max()))
    information = evidence.information + anchor
    parameters = best_parameters(shape, knots, information, evidence.pull + anchor @ free.values)
    values = _at_knots(shape, knots, parameters)
    slopes = _derivatives(shape, knots, parameters, values)

    fewer = information - evidence.information / FOLDS
    rest = evidence.pull[:, None] - evidence.pulls + anchor @ free.without_fold - (fewer @ values)[:, None]
    without_fold = values[:, None] + slopes @ _steps(shape, parameters, slopes.T @ fewer @ slopes, slopes.T @ rest)

    projection = slopes @ np.linalg.pinv(slopes.T @ information @ slopes, hermitian=True) @ slopes.T @ information
    return Candidate(
        at_slots=formula_at_slots(shape, knots, parameters),
        at_knots=values,
        covariance=projection @ free.covariance @ projection.T,
        parameters=dict(zip(shape.names, parameters.tolist(), strict=True)),
        held_out=_held_out(evidence, without_fold),
    )


def fit_candidates(
    curve: str, layouts: list[Knots], evidence: list[Likelihood], free: list[FreeCurve]
) -> dict[str, list[Candidate]]:
    """The free curve and the formulas that `curve` calls for, each on every layout."""
    names = [curve] if curve in CURVES else []
    if curve == "auto" and max(knots.slots.position.max() for knots in layouts) <= DEEPEST:
        names = list(CURVES if any(knots.width > 1 for knots in layouts) else FOR_LISTS)
    parts = list(zip(layouts, evidence, free, strict=True))
    candidates = {name: [fit_formula(CURVES[name], *part) for part in parts] for name in names}
    candidates["free"] = [
        Candidate(knots.spread(fit.values), fit.values, fit.covariance, {}, _held_out(own, fit.without_fold))
        for knots, own, fit in parts
    ]
    return candidates


def choose(candidates: dict[str, list[Candidate]]) -> str:
    """The curve that does best on held-out evidence, with a margin in favour of the simpler."""

    def merit(name: str) -> float:
        if _distance(candidates[name], candidates["free"]) > FARTHEST:
            return -np.inf
        margin = FREE_MARGIN if name == "free" else PARAMETER_MARGIN * (len(CURVES[name].names) - 1)
        return sum(part.held_out for part in candidates[name]) - margin

    return max(candidates, key=merit)


def _distance(formula: list[Candidate], free: list[Candidate]) -> float:
    """In steps from knot to knot. The ordered lists show the free curve teeth that the evidence alone would miss."""
    gaps = []
    for own, loose in zip(formula, free, strict=True):
        steps = np.diff(np.eye(len(own.at_knots)), axis=0)
        variances = np.sum(steps @ (own.covariance + loose.covariance) * steps, axis=1)
        gaps.append((steps @ (own.at_knots - loose.at_knots)) ** 2 / (variances + 1e-6))
    weights = np.concatenate([np.minimum(np.exp(loose.at_knots[1:]) / FAINT, 1) for loose in free])
    return float(np.sqrt(np.average(np.concatenate(gaps), weights=weights)))


def allow_for_choice(formula: list[Candidate], free: list[Candidate]) -> list[Floats]:
    """The covariance of a chosen formula, widened by the chance that the free curve is the right one."""
    lead = sum(own.held_out - loose.held_out for own, loose in zip(formula, free, strict=True))
    doubt = 1 / (1 + np.exp(np.clip(lead / 2, -20, 20)))
    gaps = [own.at_knots - loose.at_knots for own, loose in zip(formula, free, strict=True)]
    return [
        (1 - doubt) * own.covariance + doubt * (loose.covariance + np.outer(gap, gap))
        for own, loose, gap in zip(formula, free, gaps, strict=True)
    ]
