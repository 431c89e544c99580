"""The rows that are held out to choose a ridge or an epoch."""

import numpy as np
from numpy.typing import NDArray

from clickrank.log import hold_out
from clickrank.rankers.task import HELD_OUT, Task
from clickrank.trees.examples import Indices

FEWEST_LISTS = 5  # with feedback, on each side of the split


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
