"""Click models that learn the position's effect along with the ranker. `anchor` says what holds it in place."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import logsigmoid

from clickrank.bias import Bias
from clickrank.rankers.corrections import LEAST_PROPENSITY
from clickrank.rankers.neural import network
from clickrank.rankers.neural.scorer import Blend
from clickrank.rankers.neural.training.anchor import Anchor
from clickrank.rankers.neural.training.click_models import ClickModel
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.rows import Batch, Rows
from clickrank.rankers.task import Task
from clickrank.trees.examples import Floats

SLOT_EMBEDDING, SLOT_HIDDEN = 8, 16
FIRST_SEEN = 0.9  # PAL's start for the slot that is seen most; only the product with the click factor is identified


class Anchored(ClickModel):
    options: tuple[str, ...] = ("experts", "anchor")

    def __init__(self, task: Task, rows: Rows, stands_for: Floats, like: Self | None = None) -> None:
        self.anchor: Anchor = like.anchor.over(rows) if like else Anchor(task, rows)
        super().__init__(task, rows, stands_for, like, self.anchor.curve)

    def departure(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        """What each row's slot adds to its log examination, beyond the anchor."""
        raise NotImplementedError

    @torch.no_grad()
    def bias(self, layers: TorchLayers) -> Bias:
        parts = []
        for batch in self.rows.in_order():
            at = self.rows.tensor(batch.rows)
            parts.append(self.departure(layers, network.embedded(layers, self.shape, *self.rows.features(at)), at))
        return self.anchor.bias(torch.cat(parts), self.anchor.slot)

    def slot_tower(self, layers: TorchLayers, at: Tensor, *context: Tensor) -> Tensor:
        """A small network of the slot, which is a position crossed with a layout, and of any context."""
        parts = [layers.embed("position_slots", self.anchor.slot[at], len(self.anchor.curve), SLOT_EMBEDDING), *context]
        if self.n_layouts > 1:
            parts.append(layers.embed("position_layouts", self.layout[at], self.n_layouts, SLOT_EMBEDDING))
        hidden = layers.relu(layers.dense("position_hidden", layers.join(parts), SLOT_HIDDEN))
        return layers.dense("position_output", hidden, 1, zero=True)[:, 0]


class PositionFeature(Anchored):
    """The position is one more input. Serving, and the tasks after the click, see that of a typical click instead."""

    def __init__(self, task: Task, rows: Rows, stands_for: Floats, like: Self | None = None) -> None:
        super().__init__(task, rows, stands_for, like)
        self.shape = replace(self.shape, position_input=True)
        depth = np.log(task.log.slots.position)[self.anchor.slot.cpu().numpy()]
        self.typical: float = like.typical if like else np.average(depth, weights=self.tasks.click)
        self.depth = rows.tensor(depth - self.typical)

    def outputs(self, layers: TorchLayers, x: Tensor) -> Tensor:
        return super().outputs(layers, layers.join([x, torch.zeros_like(x[:, :1])]))

    def as_logged(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return super().outputs(layers, layers.join([x, self.depth[at, None]]))[:, 0]

    def departure(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return self.as_logged(layers, x, at) - self.outputs(layers, x)[:, 0]

    def click_loss(self, layers: TorchLayers, score: Tensor, x: Tensor, at: Tensor, batch: Batch) -> Tensor:
        logged = self.as_logged(layers, x, at)
        return super().click_loss(layers, logged, x, at, batch) + self.anchor.penalty(
            logged - score, self.anchor.slot[at]
        )


class ShallowTower(Anchored):
    """A tower on the slot adds to the click's logit (Zhao et al., RecSys 2019). Some rows have their slot hidden."""

    options = (*Anchored.options, "position_dropout")

    def departure(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return self.slot_tower(layers, at)

    def click_loss(self, layers: TorchLayers, score: Tensor, x: Tensor, at: Tensor, batch: Batch) -> Tensor:
        click, weight, offset = self.targets.index_select(0, at).T
        departure = self.departure(layers, x, at)
        missing = layers.weight("position_missing", self._overall_log_odds)
        hidden = layers.dropped(score, self.rows.options.position_dropout).bool()
        logit = self.by_layout(layers, score + torch.where(hidden, missing, offset + departure), at)
        return log_loss(logit, click, weight) + self.anchor.penalty(departure, self.anchor.slot[at])

    def _overall_log_odds(self) -> Tensor:
        click, weight, _ = self.targets.T
        return torch.logit(click @ weight / weight.sum(), 1e-6).reshape(1)


class Pal(Anchored):
    """P(seen | slot, context) times P(click | seen), of which the second is served (Guo et al., RecSys 2019)."""

    def __init__(self, task: Task, rows: Rows, stands_for: Floats, like: Self | None = None) -> None:
        super().__init__(task, rows, stands_for, like)
        self.context: Tensor = (
            like.context if like else rows.tensor(rows.inputs.embedded_columns(rows.context(), self.shape.embedding))
        )
        self.start = torch.logit(FIRST_SEEN * (self.anchor.logarithm - self.anchor.logarithm.max()).exp())

    def seen_logit(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return self.start[self.anchor.slot[at]] + self.slot_tower(layers, at, x[:, self.context])

    def departure(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return self._beyond_anchor(self.seen_logit(layers, x, at), at)

    def click_loss(self, layers: TorchLayers, score: Tensor, x: Tensor, at: Tensor, batch: Batch) -> Tensor:
        click, weight, _ = self.targets.index_select(0, at).T
        seen = self.seen_logit(layers, x, at)
        losses = pal_loss(seen, self.by_layout(layers, score + self.level, at), click)
        return torch.mean(weight * losses) + self.anchor.penalty(self._beyond_anchor(seen, at), self.anchor.slot[at])

    def _beyond_anchor(self, seen: Tensor, at: Tensor) -> Tensor:
        return logsigmoid(seen) - logsigmoid(self.start)[self.anchor.slot[at]]

    def blend(self) -> Blend:
        return self.tasks.blend(self.level, chance=True)


def pal_loss(seen: Tensor, attracted: Tensor, click: Tensor) -> Tensor:
    """The log loss of the product of two sigmoids. It goes by the odds, 1 / (e^-a + e^-b + e^-(a+b)), for precision."""
    return log_loss(-torch.logaddexp(torch.logaddexp(-seen, -attracted), -seen - attracted), click, reduction="none")


class DualLearning(Anchored):
    """A softmax of the scores and one of the slots each weigh the other's loss (Ai et al., SIGIR 2018)."""

    measure = "inverse-weighted softmax loss"

    def departure(self, layers: TorchLayers, x: Tensor, at: Tensor) -> Tensor:
        return layers.embed("position_logits", self.anchor.slot[at], len(self.anchor.curve), 1)[:, 0]

    def click_loss(self, layers: TorchLayers, score: Tensor, x: Tensor, at: Tensor, batch: Batch) -> Tensor:
        slot, departure = self.anchor.slot[at], self.departure(layers, x, at)
        # Rounds are comparable only under weights that stay the same.
        examined = self.anchor.logarithm[slot] + (departure if layers.training else 0)
        group = batch.group_of_row
        cells = (self.rows.tensor(group), self.rows.tensor(np.arange(len(group)) - batch.starts[group]))
        size = (len(batch.groups), int(np.diff(batch.starts).max()))

        def padded(values: Tensor, filler: float) -> Tensor:
            return values.new_full(size, filler).index_put(cells, values)

        click = padded(self.targets[at, 0], 0)
        ranker, curve = dual_losses(padded(score, -network.SHUT), padded(examined, -network.SHUT), click)
        if not layers.training:
            return ranker / len(at)
        return (ranker + curve) / len(at) + self.anchor.penalty(departure, slot)


def dual_losses(scores: Tensor, examined: Tensor, click: Tensor) -> tuple[Tensor, Tensor]:
    """The ranker's loss and the curve's, from logits with a row for each list and a column for each slot."""

    def weighted(own: Tensor, other: Tensor) -> Tensor:
        inverse = (other[:, :1] - other).detach().clamp(max=-np.log(LEAST_PROPENSITY)).exp()
        return -(click * inverse * own.log_softmax(1)).sum()

    return weighted(scores, examined), weighted(examined, scores)
