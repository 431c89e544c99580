"""LambdaMART on clicks and purchases. With `ips` it is the method of Guo et al. (KDD 2020)."""

from dataclasses import replace
from functools import partial

import numpy as np

from clickrank.rankers.boosted import Recipe
from clickrank.rankers.pair_debias import PairDebiased
from clickrank.rankers.task import Task, Trained
from clickrank.trees.boosting import Loss
from clickrank.trees.examples import Examples, sample
from clickrank.trees.lambdas import Lambdas
from clickrank.trees.softmax import Softmax

NONE, CLICK, PURCHASE = range(3)


def train(task: Task) -> Trained:
    examples = sample(task.log, task.weighted_worth, task.exposure, task.settings.seed)
    if task.debias == "pair-debias":
        return Recipe(task, partial(_pair_debiased, task), additive=False).train(examples)
    # NDCG on held-out clicks jumps about by more than a tree gains, and would stop the training too soon.
    judge = None if task.log.click is None else Softmax
    return Recipe(task, partial(lambdas, task), make_judge=judge, may_drop_start=True).train(examples)


def lambdas(task: Task, examples: Examples) -> Lambdas:
    """The lambda gradient for these rows, with the task's correction in its pairs."""
    log, rows = task.log, examples.rows
    gain, ones = task.worth[rows], np.ones(len(rows))
    plain = Lambdas(examples.starts, gain, ones, ones, metric=task.settings.pair_metric or "ndcg")
    if log.slot is None or log.click is None:
        return plain
    inverse, clicked = task.weight[log.slot[rows]], log.click[rows]
    kind = clicked.astype(np.int8) + (False if log.purchase is None else log.purchase[rows])
    mixing = np.ones((3, 3))
    if task.settings.pair_weights is None:
        win = inverse * gain  # NDCG makes all lists equal, which would undo the objective's weights
    else:
        win = inverse
        mixing[CLICK, NONE], mixing[PURCHASE, NONE], mixing[PURCHASE, CLICK] = task.settings.pair_weights
    if task.debias == "offset":
        return replace(plain, win=win, offset=np.log(examples.exposure), kind=kind, mixing=mixing)
    # A clicked row can lose a pair only if it was examined too. An unclicked one stands for those not sampled.
    lose = np.where(clicked, inverse, 1) * np.where(gain > 0, 1, examples.shown)
    return replace(plain, win=win, lose=lose, kind=kind, mixing=mixing)


def _pair_debiased(task: Task, examples: Examples) -> Loss:
    assert task.log.slot is not None
    return PairDebiased(lambdas(task, examples), task.log.slot[examples.rows], task.log.slots.layout)
