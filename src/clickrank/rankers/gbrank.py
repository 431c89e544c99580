"""GBRank (Zheng et al., SIGIR 2007): a preferred item should outscore the other by a margin, tau.

Round k takes the pairs (i over j) that miss the margin, fits a regression g to the targets h(j) + tau for i and
h(i) - tau for j, and averages it into the model: h = (k h + g) / (k + 1). Our g is h plus one tree, so that the tree
need not learn again what h knows, and the average then adds that tree divided by k + 1. The additive start is the
first h, and counts as 1 / learning_rate - 1 rounds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clickrank.errors import check_choice, check_number
from clickrank.kernels import kernel
from clickrank.rankers.boosted import Recipe
from clickrank.rankers.task import Task, Trained
from clickrank.trees.boosting import Loss, Part, boost
from clickrank.trees.examples import Examples, Floats, Indices, sample
from clickrank.trees.forest import Tree
from clickrank.trees.softmax import Derivatives

TAU = 2.0  # at this margin, a small difference in score is a log odds ratio, as it is in the additive start
# The steps shrink, so the first is by default this many times that of plain boosting, and late ones add little.
HASTE, MOST_ROUNDS = 4.0, 200


def train(task: Task) -> Trained:
    options = task.settings.parameters
    for name in options:
        check_choice("gbrank option", name, ("tau",))
    tau = options.get("tau", TAU)
    check_number("tau", tau, 0.01, 100)
    examples = sample(task.log, task.weighted_worth, task.exposure, task.settings.seed)
    booster = partial(boost_by_averaging, haste=1 if task.settings.learning_rate else HASTE)
    return Recipe(task, partial(SquaredHinge, tau=float(tau)), booster=booster).train(examples)


class SquaredHinge:
    """Half the squared shortfall from the margin, over the pairs of each list.

    With feedback t and exposure e, i is preferred to j with the weight (t_i e_j - t_j e_i) / (e_i + e_j), where that is
    positive. So a click counts against another row only as far as that row was seen, no weight exceeds the feedback,
    and on average a pair pulls towards its more attractive item, wherever the two were shown.
    """

    measure = "squared hinge for each pair"

    def __init__(self, examples: Examples, tau: float) -> None:
        self._examples, self._tau = examples, tau
        self.total = float(self._sums(np.zeros(len(examples.rows)))[1].sum() / 2) or 1.0

    def derivatives(self, scores: Floats) -> Derivatives:
        """Minus their ratio is the mean of a row's regression targets, less its score."""
        gradient, hessian = self._sums(scores)[:2].astype(np.float32)
        return gradient, hessian

    def value(self, scores: Floats) -> float:
        return float(self._sums(scores)[2].sum())

    def _sums(self, scores: Floats) -> Floats:
        examples, sums = self._examples, np.zeros((3, len(scores)))
        _violations(examples.starts, examples.target, examples.exposure, scores, self._tau, sums)
        return sums


def boost_by_averaging(
    training: Part,
    rounds: int,
    settings: Mapping[str, Any],
    unit: float,
    held_out: Part | None = None,
    haste: float = 1,
) -> tuple[list[Tree], list[float]]:
    """`boost`, with the steps 1 / k, 1 / (k + 1), ... where 1 / k is `haste` times the learning rate."""
    settings = {**settings, "learning_rate": haste * settings["learning_rate"]}
    rounds = min(rounds, MOST_ROUNDS) if held_out else rounds
    shrinking = _Shrinking(training.loss, training.loss.measure, training.loss.total, settings["learning_rate"])
    trees, curve = boost(replace(training, loss=shrinking), rounds, settings, unit, held_out)
    # A gain is quadratic in the gradient, but the fall in loss from a short step is linear in it.
    return [replace(tree, gain=tree.gain * haste / shrinking.share(done)) for done, tree in enumerate(trees)], curve


@dataclass
class _Shrinking:
    """LightGBM has one learning rate, so each round's gradient carries that round's share of it."""

    loss: Loss
    measure: str
    total: float
    rate: float
    rounds: int = 0

    def share(self, done: int) -> float:
        return 1 / (1 + self.rate * done)

    def derivatives(self, scores: Floats) -> Derivatives:
        gradient, hessian = self.loss.derivatives(scores)
        gradient *= self.share(self.rounds)
        self.rounds += 1
        return gradient, hessian

    def value(self, scores: Floats) -> float:
        return self.loss.value(scores)


@kernel
def _violations(starts: Indices, target: Floats, exposure: Floats, scores: Floats, tau: float, sums: Floats) -> None:
    """Add up each row's gradient, Hessian and loss over the pairs that miss the margin."""
    for group in range(len(starts) - 1):
        for i in range(starts[group], starts[group + 1]):
            if target[i] <= 0:
                continue
            for j in range(starts[group], starts[group + 1]):
                weight = (target[i] * exposure[j] - target[j] * exposure[i]) / (exposure[i] + exposure[j])
                shortfall = scores[j] + tau - scores[i]
                if weight > 0 and shortfall > 0:
                    sums[0, i] -= weight * shortfall
                    sums[0, j] += weight * shortfall
                    sums[1, i] += weight
                    sums[1, j] += weight
                    sums[2, i] += weight * shortfall * shortfall / 2
