"""A log as an online learner takes it: in order, and with feedback that owes nothing to the rows still to come."""

import numpy as np

from clickrank.log import Log
from clickrank.log.hashing import Hashes, add_columns, mix
from clickrank.rankers.linear.feedback import Feedback, weigh
from clickrank.rankers.linear.hashed import Hasher
from clickrank.rankers.linear.inputs import Inputs
from clickrank.rankers.task import Task
from clickrank.trees.examples import Floats, Indices

REVENUE_CAP = 10  # times the mean purchase so far, so that one huge order does not steer the model


def in_order(log: Log, inputs: Inputs, hasher: Hasher) -> Indices:
    """Rows by time, then list, then position. Those that this leaves tied are shuffled by what they hold."""
    lists = log.list_of_row
    if log.has_lists and log.slot is not None and (log.time is None or (np.diff(log.time) >= 0).all()):
        return np.arange(log.n_rows)
    time = np.zeros(log.n_rows, np.int64) if log.time is None else log.time[lists]
    if log.has_lists and log.slot is not None:
        return np.argsort(time, kind="stable")
    if log.has_lists:
        return np.lexsort((_shuffle_keys(log, inputs, hasher, log.key[lists]), lists, time))
    if log.time is None:
        return np.argsort(log.key)
    if (np.diff(time) > 0).all():
        return np.arange(log.n_rows)
    return np.lexsort((_shuffle_keys(log, inputs, hasher, mix(time.view(np.uint64))), time))


def _shuffle_keys(log: Log, inputs: Inputs, hasher: Hasher, keys: Hashes) -> Hashes:
    """The log's own order will not do: it follows one vocabulary, and puts equal rows together with the clicks last."""
    roles = [
        log.click,
        log.purchase,
        log.revenue,
        log.label,
        None if log.slot is None else log.slots.position[log.slot],
    ]
    numbers = [values.astype(np.float64) for values in roles if values is not None]
    add_columns(keys, list(numbers), mix(np.arange(len(numbers), dtype=np.uint64)))
    starts, salts = iter(inputs.starts), iter(hasher.number_keys)
    for name, column in zip(log.encoder.names, log.columns(), strict=True):
        if name in log.encoder.categories:
            keys += hasher.level_keys[next(starts) + np.fmax(column + 1, 0).astype(np.int64)]
        else:
            add_columns(keys, [column], next(salts)[:1])
    order = np.argsort(keys)
    keys[order] += (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])).astype(np.uint64)
    return mix(keys)


def stream_feedback(task: Task, order: Indices, takings: Floats) -> tuple[Feedback, Floats]:
    """The rows to learn from, in that order. `takings` is the sum and count of known revenue, before and then after.

    The task's own worth and exposure are scaled by statistics of the whole log, so they are made anew.
    """
    log, weights = task.log, task.objective.weights
    worth, best = np.zeros(log.n_rows), np.zeros(1)
    for measure, weight in weights.items():
        values, typical = getattr(log, measure), np.ones(1)
        if measure == "revenue":
            values, typical, takings = _revenue(values, order, takings)
        worth += weight * values
        best = best + weight * typical
    value = np.divide(worth, best, out=worth)
    value[log.pinned] = 0
    if log.slot is not None and (task.weight != 1).any():
        value *= task.weight[log.slot]
    exposure = task.bias.at(log.slots) if task.bias is not None and task.debias == "offset" else task.exposure
    plain = task.debias == "none" and set(weights) <= {"click", "purchase"}
    feedback = weigh(log, value, exposure, 1 if plain else np.inf)
    if (order[1:] > order[:-1]).all():
        return feedback, takings
    place = np.full(log.n_rows, -1)
    place[feedback.rows] = np.arange(len(feedback.rows))
    place = place[order]
    return feedback.take(place[place >= 0]), takings


def _revenue(revenue: Floats, order: Indices, takings: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's capped revenue, with the mean so far where it is unknown; that mean; and the takings after all."""
    known = np.fmax(revenue[order], 0)
    sums, counts = np.cumsum(np.append(takings[0], known))[1:], takings[1] + np.cumsum(known > 0)
    mean = np.empty(len(order))
    mean[order] = np.where(counts > 0, sums / np.maximum(counts, 1), 1)
    capped = np.where(np.isnan(revenue), mean, np.clip(revenue, 0, REVENUE_CAP * mean))
    return capped, mean, np.array([sums[-1], counts[-1]])
