"""The rows that are held out to choose a ridge or an epoch."""

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Log, hold_out
from clickrank.rankers.linear.feedback import Feedback
from clickrank.rankers.task import HELD_OUT, Task
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices

FEWEST_LISTS = 5  # with feedback, on each side of the split
PARTS = 20


def held_rows(task: Task, rows: Indices) -> tuple[NDArray[np.bool_], str] | None:
    """Which of these rows only judge, and what they are in plain words. None if there is too little feedback."""
    log = task.log
    lists = log.list_of_row[rows]
    earning = np.flatnonzero(np.bincount(lists[task.worth[rows] > 0]))
    if len(earning) < 2 * FEWEST_LISTS:
        return None
    split = hold_out(log, task.settings.split, seed=task.settings.seed)
    if not FEWEST_LISTS <= split.mask[earning].sum() <= len(earning) - FEWEST_LISTS:
        return None
    return split.mask[lists], HELD_OUT[split.by]


class Judge:
    """Held-out rows in parts, whose spread shows how much of a gain is luck. A query's rows stay together."""

    def __init__(self, log: Log, feedback: Feedback) -> None:
        lists = log.list_of_row[feedback.rows]
        part = (lists if log.query is None else log.query[lists]) % PARTS
        self._rows = [np.flatnonzero(part == each) for each in np.unique(part)]
        self._parts = [feedback.take(rows) for rows in self._rows]

    def losses(self, scores: Matrix) -> Floats:
        return np.array([part.loss(scores[rows])[0] for rows, part in zip(self._rows, self._parts, strict=True)])


def clearly_lower(losses: Floats, than: Floats) -> bool:
    """By more than two paired standard errors."""
    gains = than - losses
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
