"""The pointwise loss: each row's click has the log odds of the network's output plus its slot's log exposure."""

from typing import Self

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from clickrank.bias import Bias
from clickrank.rankers.neural import network
from clickrank.rankers.neural.scorer import Blend
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.rows import Batch, Rows
from clickrank.rankers.neural.training.tasks import Tasks
from clickrank.rankers.task import Task
from clickrank.trees.examples import Floats


class ClickModel:
    """The corrections `none`, `offset` and `ips`, and what the others share with them."""

    ranker, measure = "mlp", "log loss"
    options: tuple[str, ...] = ("experts",)

    def __init__(
        self, task: Task, rows: Rows, stands_for: Floats, like: Self | None = None, offset: Floats | None = None
    ) -> None:
        """`offset` is by slot, and by default the logarithm of the task's exposure.

        A model that is `like` that of a sample has other rows, and keeps every constant that was fitted to the sample.
        """
        log = task.log
        self.rows = rows
        self.tasks: Tasks = Tasks(task, rows, like.tasks if like else None)
        self.shape = rows.shape(self.tasks.names)
        slot = np.zeros(len(rows.index), np.int32) if log.slot is None else log.slot[rows.index]
        offset = (np.log(task.exposure) if offset is None else offset)[slot]
        won, lost = self.tasks.click, stands_for * (1 - self.tasks.click)
        if task.debias == "ips":
            # Every row is a loss, and a click is also 1/p wins. The best odds are then the click rate when examined,
            # and unlike the textbook form, this loss has a floor.
            won, lost = won * task.weight[slot], stands_for
        self.level: float = like.level if like else float(np.log((won.sum() + 0.5) / (lost @ np.exp(offset) + 0.5)))
        targets = (won / (won + lost), won + lost, offset + self.level)
        self.targets = rows.tensor(np.column_stack(targets).astype(np.float32))
        self.n_layouts = 1 if task.debias == "none" else len(log.slots.layouts)
        if self.n_layouts > 1:
            self.layout = rows.tensor(log.slots.layout[slot])

    def __call__(self, layers: TorchLayers, batch: Batch) -> Tensor:
        at = self.rows.tensor(batch.rows)
        x = network.embedded(layers, self.shape, *self.rows.features(at))
        outputs = self.outputs(layers, x)
        return self.tasks.with_later(self.click_loss(layers, outputs[:, 0], x, at, batch), outputs, at)

    def outputs(self, layers: TorchLayers, x: Tensor) -> Tensor:
        outputs: Tensor = network.heads(layers, self.shape, x, network.tower(layers, self.shape, x))
        return outputs

    def click_loss(self, layers: TorchLayers, score: Tensor, x: Tensor, at: Tensor, batch: Batch) -> Tensor:
        click, weight, offset = self.targets.index_select(0, at).T
        return log_loss(self.by_layout(layers, score + offset, at), click, weight)

    def by_layout(self, layers: TorchLayers, logit: Tensor, at: Tensor) -> Tensor:
        """Each layout's curve starts at 1, yet a phone's first slot is not clicked as often as a desktop's."""
        if self.n_layouts == 1:
            return logit
        return logit + layers.embed("position_level", self.layout[at], self.n_layouts, 1)[:, 0]

    def blend(self) -> Blend:
        return self.tasks.blend(self.level)

    def bias(self, layers: TorchLayers) -> Bias | None:
        """The position effect, if one was learned."""
        return None
