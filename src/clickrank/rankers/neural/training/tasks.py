"""What a click model predicts: the click and, if the objective asks, the purchase after it and the order's value.

Position is assumed to play no part once an item is clicked, so only the click task ever sees it.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from clickrank.rankers.neural.scorer import Blend
from clickrank.rankers.neural.training.rows import Rows
from clickrank.rankers.objective import MEASURES, REVENUE_CAP
from clickrank.rankers.task import Task
from clickrank.trees.examples import Floats


class Tasks:
    def __init__(self, task: Task, rows: Rows, like: "Tasks | None" = None) -> None:
        """The tasks that are `like` those of a sample keep its levels and scales."""
        log, index, weights = task.log, rows.index, task.objective.weights
        self._highest: float = like._highest if like else task.worth.max()
        self._order: tuple[float, float] | None = like._order if like else None  # its cap and its mean value
        self.names: tuple[str, ...] = ("click",)
        self.levels: list[float] = []  # of the later tasks: their mean, from which the network only departs
        self.weights = {measure: weights.get(measure, 0.0) for measure in MEASURES}
        # A grade becomes a chance, as a share of the highest gain.
        feedback = task.worth / self._highest if "label" in weights or log.click is None else log.click
        self.click: Floats = feedback[index].astype(np.float64)
        columns = []
        if self.weights["purchase"] or self.weights["revenue"]:
            bought = np.asarray(log.revenue != 0 if log.purchase is None else log.purchase)[index]
            self.names += ("conversion",)
            self.levels.append(log_odds(bought.sum(), self.click.sum()))
            columns += [self.click, bought]
        if self.weights["revenue"] and log.revenue is not None:
            known = bought & (log.revenue[index] > 0)
            amounts = np.where(known, log.revenue[index], 0)
            if like is None and known.any():
                cap = np.quantile(amounts[known], REVENUE_CAP)
                self._order = cap, amounts[known].clip(max=cap).mean()
            if self._order:
                cap, mean = self._order
                self.names += ("value",)
                self.levels.append(0.0)
                self.weights["revenue"] *= float(mean)
                columns += [known, amounts.clip(max=cap) / mean]
        if like:
            self.levels = like.levels
        self._targets = rows.tensor(np.column_stack(columns).astype(np.float32)) if columns else None

    def with_later(self, loss: Tensor, outputs: Tensor, at: Tensor) -> Tensor:
        """The click's loss plus that of the tasks after it, each a mean over all rows."""
        if self._targets is None:
            return loss
        clicked, bought, *value = self._targets.index_select(0, at).T
        loss = loss + log_loss(outputs[:, 1] + self.levels[0], bought, clicked)
        if value:  # the Poisson deviance, whose optimum is the mean whatever the distribution
            known, amount = value
            deviance = outputs[:, 2].exp() - amount * (outputs[:, 2] + 1) + torch.xlogy(amount, amount)
            loss = loss + (known * deviance).mean()
        return loss

    def blend(self, click_level: float, chance: bool = False) -> Blend:
        return Blend([click_level, *self.levels], self.weights, chance)


def log_odds(hits: float, trials: float) -> float:
    return float(np.log((hits + 0.5) / (max(trials - hits, 0) + 0.5)))
