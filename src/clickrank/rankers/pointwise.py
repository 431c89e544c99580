"""What the pointwise tree rankers share: each row's feedback has the mean `exposure * exp(score)`, whatever its list.

With examination as the exposure, that is the position-based click model. The Poisson loss is linear in the feedback,
so it stays right for inverse-weighted clicks, for revenue and for grades, none of which is a 0 or a 1.
"""

from dataclasses import replace

import numpy as np

from clickrank.log import Log
from clickrank.rankers.task import Task
from clickrank.trees.examples import Examples, Floats, Indices, kept_share, layout_level, slot_prominence, uniform
from clickrank.trees.softmax import Softmax

# The additive start compares rows within a block. With this much feedback in each, that is nearly the pointwise fit.
FEEDBACK_A_BLOCK = 10
FEWEST_BLOCKS = 100  # enough to hold a fifth out and to measure the noise between them


class Poisson(Softmax):
    """With the intercept always at its best value, the Poisson loss is a softmax over all rows as one group."""

    measure = "Poisson loss for each click"

    def __init__(self, examples: Examples) -> None:
        super().__init__(replace(examples, starts=examples.starts[[0, -1]]))

    def value(self, scores: Floats) -> float:
        return super().value(scores) + self.total * (1 - float(np.log(self.total or 1)))


def pointwise_examples(task: Task) -> Examples:
    """Every row that is not pinned, also in lists without feedback; in a large log, only some of those without it.

    A row that was sampled has the exposure of all those that it stands for. The groups are arbitrary blocks.
    """
    log, value = task.log, task.weighted_worth
    rows = np.flatnonzero(~log.pinned)
    slot = np.zeros(log.n_rows, np.int32) if log.slot is None else log.slot
    exposure, share = task.exposure, np.ones(len(rows))
    if log.label is None:
        exposure = exposure * layout_level(log, value, exposure)
        earned = value[rows] > 0
        share = np.where(earned, 1, kept_share(slot[rows], earned, len(exposure))[slot[rows]])
        kept = _draws(log, rows, task.settings.seed) < share
        rows, share = rows[kept], share[kept]

    block = _blocks(log, int(np.count_nonzero(value)))[log.list_of_row[rows]]
    order = np.argsort(block, kind="stable")
    rows, shown = rows[order], 1 / share[order]
    starts = np.flatnonzero(np.diff(block[order], prepend=-1, append=-1))
    height = slot_prominence(log)[slot[rows]] * ~log.randomized[log.list_of_row[rows]]
    return Examples(rows, starts, value[rows], exposure[slot[rows]] * shown, shown, height)


def _draws(log: Log, rows: Indices, seed: int) -> Floats:
    """A uniform number for each row that depends only on its list and its place there."""
    lists = log.list_of_row[rows]
    return uniform(log.key[lists] + (rows - log.starts[lists]).astype(np.uint64), seed)


def _blocks(log: Log, rows_with_feedback: int) -> Indices:
    """A block for each list. The lists of one query share their luck, so they stay together if queries are many."""
    unit = np.arange(log.n_lists)
    if log.query is not None and np.count_nonzero(np.bincount(log.query)) >= FEWEST_BLOCKS:
        unit = log.query.astype(np.int64)
    return unit % max(rows_with_feedback // FEEDBACK_A_BLOCK, FEWEST_BLOCKS)
