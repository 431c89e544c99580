"""Pointwise boosted trees: the default ranker's recipe, with a loss on each row instead of each list."""

from clickrank.rankers.boosted import Recipe
from clickrank.rankers.pointwise import Poisson, pointwise_examples
from clickrank.rankers.task import Task, Trained


def train(task: Task) -> Trained:
    return Recipe(task, Poisson, may_drop_start=True).train(pointwise_examples(task))
