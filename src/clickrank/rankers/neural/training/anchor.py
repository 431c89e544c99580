"""Holding a learned position effect to the log's evidence.

Production knows more than the features do, and a position part that is left free takes the credit for that too: the
curve comes out too steep and the ranker over-corrected. So each position part learns only a departure from the curve
that `offset` would use, and its mean departure at each slot is penalised. How it varies around that mean, with the
context, the user or the item, is free.
"""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from clickrank.bias import Bias
from clickrank.bias.result import LayoutBias
from clickrank.rankers.corrections import correct
from clickrank.rankers.neural.training.rows import Rows
from clickrank.rankers.task import Task
from clickrank.trees.examples import Floats

LEARNED = {
    "position-feature": "a network with the position as a feature",
    "shallow-tower": "a shallow tower",
    "pal": "PAL's chance of being seen",
    "dla": "the dual learning algorithm",
    "offset": "DPIN",
}


class Anchor:
    def __init__(self, task: Task, rows: Rows) -> None:
        log = task.log
        assert log.slot is not None
        self.task, self.strength = task, rows.options.anchor
        self.curve = np.log(correct(log, task.objective, "offset", task.bias, task.settings).exposure)
        self.logarithm, self.slot = rows.tensor(self.curve), rows.tensor(log.slot[rows.index].astype(np.int64))
        earned = task.worth[rows.index] > 0
        shown, clicks = (np.bincount(log.slot[rows.index], kept, len(log.slots)) for kept in (None, earned))
        # The likelihood pulls on a slot in proportion to its clicks, so `strength` is the ratio of the two pulls.
        self._pull = rows.tensor(self.strength * (clicks + earned.mean()) / (shown + 1) / 2)

    def over(self, rows: Rows) -> "Anchor":
        """The same curve and pull, for other rows."""
        assert rows.log.slot is not None
        other = copy.copy(self)
        other.slot = rows.tensor(rows.log.slot[rows.index].astype(np.int64))
        return other

    def penalty(self, departure: Tensor, slot: Tensor) -> Tensor:
        """The squared mean departure at each slot, from products of distinct rows so that spread costs nothing."""
        moments = torch.stack((torch.ones_like(departure), departure, departure.square()), 1)
        count, total, squares = group_sums(moments, slot, len(self.curve)).T
        return torch.sum(self._pull * (total.square() - squares) / (count - 1).clamp(min=1)) / len(departure)

    def bias(self, by_row: Tensor, slot: Tensor) -> Bias:
        """The evidence's curve, moved by the mean of these rows' departures in log examination at each slot."""
        given, slots, at = self.task.bias, self.task.log.slots, slot.cpu().numpy()
        assert given is not None
        departure = np.bincount(at, by_row.cpu().numpy(), len(slots)) / np.bincount(at, None, len(slots)).clip(1)
        # `offset` applies a little less than the whole curve on purpose. What an anchored part keeps of that is no
        # finding about users, so only its departure is reported.
        start = np.log(given.at(slots)) if self.strength else self.curve
        layouts = []
        for own in given.layouts:
            here = np.flatnonzero(np.array(slots.layouts)[slots.layout] == own.name)
            layouts.append(_moved(own, slots.position[here], (start + departure)[here]) if len(here) else own)
        learned = f"This curve was learned by {LEARNED[self.task.debias]}"
        if self.strength:
            evidence, explanation = given.evidence, f"{learned}, anchored on this estimate: {given.explanation}"
        else:
            evidence = "features"
            explanation = f"{learned}, with no anchor. If production knew more than the features, it is too steep."
        estimator = "dpin" if self.task.debias == "offset" else self.task.debias
        if given.estimator == "supplied":  # so that a refit keeps it
            estimator = given.estimator
        return Bias(evidence, estimator, "free", explanation, given.notes, tuple(layouts))


def group_sums(values: Tensor, group: Tensor, count: int) -> Tensor:
    """Sum a matrix's rows by group. Each device takes the call that adds in a fixed order there."""
    sums = values.new_zeros(count, values.shape[1])
    return sums.index_put((group,), values, accumulate=True) if values.is_cuda else sums.index_add(0, group, values)


def _moved(layout: LayoutBias, positions: np.typing.NDArray[np.int32], values: Floats) -> LayoutBias:
    curve = layout.curve
    values = np.interp(layout.slots.position, positions, values)
    values = values - values[np.argmax(layout.impressions > 0)]
    low, high = np.minimum(curve.low, values), np.maximum(curve.high, values)
    return replace(layout, curve=replace(curve, values=values, low=low, high=high))
