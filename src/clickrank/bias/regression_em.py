"""Regression EM (Wang et al., WSDM 2018): the position-based model, with boosted trees in place of a table of items.

The trees learn from the posterior chance of relevance, not from labels drawn from it, which has the same expectation
and less noise. Like any estimate from features alone, it is hedged for what production knew besides.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from clickrank.bias.features import FeatureCurve, hedged, hedged_curve
from clickrank.log import Log
from clickrank.trees.additive import fit_start
from clickrank.trees.bins import bin_features
from clickrank.trees.boosting import Part, boost
from clickrank.trees.examples import Examples, Floats, uniform
from clickrank.trees.softmax import Derivatives

ROUNDS = 60
TREES = {"max_depth": 3, "num_leaves": 8, "learning_rate": 0.2}
MOST_ROWS = 400_000
TOP_EXAMINATION = 0.9  # at the start; EM would never leave 1


class Expectation:
    """The loss of the regression. Each call for its derivatives is an E step and the curve's M step."""

    measure = "log loss"

    def __init__(self, click: NDArray[np.bool_], slot: NDArray[np.int32], examination: Floats) -> None:
        self.click, self.slot, self.examination, self.total = click, slot, examination, float(len(click))
        self.shown = np.bincount(slot, minlength=len(examination))

    def derivatives(self, scores: Floats) -> Derivatives:
        seen, relevant = self.examination[self.slot], expit(scores)
        no_click = 1 - seen * relevant
        was_seen = np.where(self.click, 1, seen * (1 - relevant) / no_click)
        was_relevant = np.where(self.click, 1, (1 - seen) * relevant / no_click)
        summed = np.bincount(self.slot, was_seen, len(self.shown))
        self.examination = np.where(self.shown > 0, summed / np.maximum(self.shown, 1), self.examination)
        return (relevant - was_relevant).astype(np.float32), (relevant * (1 - relevant)).astype(np.float32)

    def value(self, scores: Floats) -> float:
        chance = self.examination[self.slot] * expit(scores)
        return float(-np.log(np.where(self.click, chance, 1 - chance)).sum())


def regression_em_curve(log: Log, seed: int = 0) -> FeatureCurve:
    """EM is slow to move a curve that the trees have not yet explained, so both begin from an additive fit."""
    assert log.slot is not None
    assert log.click is not None
    additive = hedged_curve(log, seed)
    examination = np.exp(np.nan_to_num(additive.joint))
    examination *= TOP_EXAMINATION / examination.max()
    rows = np.flatnonzero((uniform(log.key, seed) * log.n_rows < MOST_ROWS)[log.list_of_row] & ~log.pinned)
    click, slot = log.click[rows], log.slot[rows]
    if not click.any():
        return additive
    binned, ones = bin_features(log, rows), np.ones(len(rows))
    starts = np.flatnonzero(np.diff(log.list_of_row[rows], prepend=-1, append=-1))
    everything = Examples(rows, starts, click * ones, examination[slot], ones, 0 * ones)
    useful, rate = everything.informative(), ones
    if len(useful.rows):
        rate = np.exp(fit_start(binned.take(np.isin(rows, useful.rows)), useful, log).score(binned))
    relevance = np.clip(rate * click.sum() / (rate @ examination[slot]), 1e-4, 0.95)

    loss = Expectation(click, slot, examination)
    boost(Part(binned, loss, logit(relevance), rows), ROUNDS, {**TREES, "seed": seed % 2**31}, unit=0.1)
    moved = np.log(loss.examination / examination)
    first = np.searchsorted(log.slots.layout, log.slots.layout)
    return hedged(additive.joint + moved - moved[first], additive.covariance)
