"""The one loss of the pointwise rankers: a logistic loss in which a row may count on both sides.

    positive * -log sigmoid(score + offset) + negative * -log sigmoid(-score - offset)

`positive` is a row's weighted feedback and `offset` the log of its exposure, so `share = positive / exposure / ceiling`
has the same mean in every slot. With `negative = 1 - share` the best score therefore depends on the item alone, and
since neither weight is below 0 the loss has a floor, which the usual `1 - click / propensity` lacks. For plain clicks
the ceiling is 1 and this is the ordinary log loss.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Log
from clickrank.rankers.task import Task
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices


@dataclass(frozen=True)
class Feedback:
    rows: Indices  # of the log
    positive: Matrix
    negative: Matrix
    offset: Matrix

    def take(self, keep: NDArray[np.bool_] | Indices | slice) -> "Feedback":
        return Feedback(self.rows[keep], self.positive[keep], self.negative[keep], self.offset[keep])

    def level(self) -> float:
        """About the best score to give all rows alike."""
        return float(np.log((self.positive.sum() + 1e-3) / (self.negative @ np.exp(self.offset) + 1e-3)))

    def loss(self, scores: Matrix) -> tuple[float, Matrix]:
        """The summed loss, and its derivative by each score."""
        logit = scores + self.offset
        both = self.positive + self.negative
        softplus = np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit)))
        value = (both * softplus - self.positive * logit).sum(dtype=np.float64)
        return float(value), both * np.exp(logit - softplus) - self.positive

    def curvature(self, scores: Matrix) -> Matrix:
        odds = np.exp(-np.abs(scores + self.offset))
        return np.asarray((self.positive + self.negative) * odds / (1 + odds) ** 2)


def feedback_of(task: Task) -> Feedback:
    return weigh(task.log, task.weighted_worth, task.exposure)


def weigh(log: Log, value: Floats, exposure: Floats, ceiling: float | None = None) -> Feedback:
    """`value` is for each row and `exposure` for each slot. The ceiling is by default the least that will do."""
    usable = ~log.pinned
    if log.click is None and log.has_lists:
        # Some queries have more relevant items than others. That is no reason to prefer one item within a list.
        exposed = (np.add.reduceat(value, log.starts[:-1]) / np.diff(log.starts))[log.list_of_row]
        usable &= exposed > 0
        value, exposed = value / np.where(usable, exposed, 1), np.ones(log.n_rows)
    else:
        exposed = np.ones(log.n_rows) if log.slot is None else exposure[log.slot]
    rows = np.flatnonzero(usable)
    if len(rows) < log.n_rows:
        value, exposed = value[rows], exposed[rows]
    unbiased = value / exposed
    negative = 1 - unbiased / (ceiling or unbiased.max())
    return Feedback(rows, value.astype(np.float32), negative.astype(np.float32), np.log(exposed.astype(np.float32)))
