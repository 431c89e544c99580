"""Published estimators on repeats: expectation maximisation (Wang et al., 2018) and AllPairs (Agarwal et al., 2019).

Both assume that a click needs examination, which depends only on the slot, and attractiveness, which depends only on
the query and item.
"""

from dataclasses import dataclass

import numpy as np

from clickrank.bias.counts import Tally
from clickrank.bias.knots import Floats, Ints, Knots
from clickrank.bias.likelihood import FOLDS, Likelihood, deal, measure, sandwich, smooth_fit

LEAST_CLICKS = 5  # at a knot with fewer, an unsmoothed estimate is too wild to use
LEAST_SHOWINGS = 25  # EM fits each item's attractiveness, and with 7 showings of each its curve was 25% off
HIGHEST_START = 0.95  # EM never leaves a chance of 1
TOLERANCE = 1e-7
WORK = 50_000_000  # cell updates after which EM stops: it starts from a consistent estimate and converges slowly
MOST_STEPS = 3000


@dataclass(frozen=True)
class Cells:
    """Impressions and clicks, which may be fractions, for pairs of a group and a knot."""

    group: Ints
    knot: Ints
    impressions: Floats
    clicks: Floats


def unclicked_posterior(examination: Floats, attractiveness: Floats) -> tuple[Floats, Floats]:
    """The chances that a row without a click was examined, and that it was attractive."""
    no_click = np.maximum(1 - examination * attractiveness, 1e-12)
    return examination * (1 - attractiveness) / no_click, (1 - examination) * attractiveness / no_click


def em_step(cells: Cells, examination: Floats, attractiveness: Floats) -> tuple[Floats, Floats]:
    """One round of EM. A knot or group with no cell keeps its value."""
    examined, attractive = unclicked_posterior(examination[cells.knot], attractiveness[cells.group])

    def mean(index: Ints, chance: Floats, old: Floats) -> Floats:
        shown = np.bincount(index, cells.impressions, len(old))
        expected = np.bincount(index, cells.clicks + (cells.impressions - cells.clicks) * chance, len(old))
        return np.asarray(np.divide(expected, shown, out=old.copy(), where=shown > 0))

    return mean(cells.knot, examined, examination), mean(cells.group, attractive, attractiveness)


def run_em(cells: Cells, start: Floats) -> Floats:
    """Log examination, up to a constant, from a start on the same scale."""
    examination = HIGHEST_START * np.exp(start - start.max())
    exposure = np.bincount(cells.group, cells.impressions * examination[cells.knot])
    attractiveness = np.minimum(np.bincount(cells.group, cells.clicks) / np.maximum(exposure, 1e-12), HIGHEST_START)
    for _ in range(min(MOST_STEPS, 20 + WORK // max(len(cells.knot), 1))):
        before = examination
        examination, attractiveness = em_step(cells, examination, attractiveness)
        if np.abs(examination - before).max() < TOLERANCE:
            break
    return np.asarray(np.log(np.maximum(examination, 1e-12)))


def em_likelihood(tally: Tally, knots: Knots, seed: int) -> Likelihood:
    """EM for the items that were shown often, and the conditional likelihood for the rest."""
    often = tally.impressions.sum(axis=1) >= LEAST_SHOWINGS
    frequent, rare = (Tally(tally.impressions[part], tally.clicks[part]) for part in (often, ~often))
    return _em_alone(frequent, knots, seed) + measure(rare, knots, seed)


def _em_alone(tally: Tally, knots: Knots, seed: int) -> Likelihood:
    """EM's estimate, with the precision of the conditional likelihood, which it shares to first order."""
    conditional = measure(tally, knots, seed)
    solid = tally.clicks.sum(axis=0) >= LEAST_CLICKS
    if solid.sum() < 2:
        return conditional
    group, knot = np.nonzero(tally.impressions)
    cells = Cells(
        group, knot, *(counts[group, knot].astype(np.float64) for counts in (tally.impressions, tally.clicks))
    )
    start = smooth_fit(tally, knots)
    residual = conditional.pull - conditional.information @ start
    shift = run_em(cells, start) - start - np.linalg.lstsq(conditional.information, residual, rcond=1e-10)[0]
    shift = np.where(solid, shift - np.median(shift[solid]), 0.0)
    return conditional.moved(shift)


def all_pairs(clicks: Floats, impressions: Floats, start: Floats) -> Floats:
    """Log examination from [k, l] sums over the items seen at both k and l of their click rate at k, and of 1.

    The objective is the position-based model's, with each pair of knots as one item, so EM maximises it.
    """
    knot, other = np.nonzero(impressions * (1 - np.eye(len(start))))
    pair = np.minimum(knot, other) * len(start) + np.maximum(knot, other)
    return run_em(Cells(pair, knot, impressions[knot, other], clicks[knot, other]), start)


def all_pairs_likelihood(tally: Tally, knots: Knots, seed: int) -> Likelihood:
    """AllPairs' estimate, with a sandwich over the (query, item) groups, since one group enters many pairs."""
    solid = tally.clicks.sum(axis=0) >= LEAST_CLICKS
    tally = Tally(tally.impressions * solid, tally.clicks * solid).informative()
    best = measure(tally, knots, seed)
    if not len(tally.clicks):
        return best
    seen = (tally.impressions > 0).astype(np.float64)
    rates = tally.clicks / np.maximum(tally.impressions, 1)
    pair_clicks = rates.T @ seen
    values = all_pairs(pair_clicks, seen.T @ seen, smooth_fit(tally, knots))
    share = 1 / (1 + np.exp(values[None, :] - values[:, None]))  # [k, l]: of a pair's clicks, that which falls on k
    scores = rates * (seen @ share) - seen * (rates @ share.T)
    links = (pair_clicks + pair_clicks.T) * share * share.T
    slope, scatter = np.diag(links.sum(axis=1)) - links, scores.T @ scores
    # Put the scores on a likelihood's scale, and never claim more than the efficient estimator has.
    scale = max(np.trace(scatter) / np.trace(slope), np.trace(slope) / np.trace(best.information))
    information = slope / scale
    correction = sandwich(information, scatter / scale**2 - information, len(scores))
    by_fold = correction @ scores.T @ np.eye(FOLDS)[deal(len(scores), seed)] / scale
    return Likelihood(correction @ information, by_fold - by_fold.mean(axis=1, keepdims=True)).moved(values)
