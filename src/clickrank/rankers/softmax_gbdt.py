"""The default ranker: boosted trees under a softmax over each list, or over each query where its rows repeat."""

from dataclasses import replace

import numpy as np

from clickrank.rankers.boosted import Recipe
from clickrank.rankers.conversion import expected_worth
from clickrank.rankers.task import Task, Trained
from clickrank.trees.examples import fold, sample
from clickrank.trees.softmax import Softmax

# The variance of an item's log click rate that no model of its features explains. However often an item is shown, it
# then tells no more about the features than 1 / ITEM_VARIANCE clicks, so popular queries do not drown the rest.
ITEM_VARIANCE = 0.2
# Purchases are rare, so a click counts mostly for what clicks like it are worth, and this much for its own outcome.
OWN_OUTCOME = 0.4


def train(task: Task) -> Trained:
    if task.conversion is not None and task.previous is None:
        expected = expected_worth(task.conversion, task.log, task.worth.sum())
        task = replace(task, worth=expected + OWN_OUTCOME * (task.worth - expected))
    log, settings, value = task.log, task.settings, task.weighted_worth
    holds_out_queries = settings.trees is not None or settings.split in ("auto", "query")
    examples = fold(log, value, task.exposure) if holds_out_queries and task.debias != "position-feature" else None
    if examples is None:
        examples = sample(log, value, task.exposure, settings.seed)
    else:
        clicks = Softmax(examples).expected(np.zeros(len(examples.rows))) * value.sum() / np.square(value).sum()
        examples = examples.scaled(1 / (1 + ITEM_VARIANCE * clicks))
    return Recipe(task, Softmax, may_drop_start=True).train(examples)
