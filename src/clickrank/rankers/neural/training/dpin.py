"""Training DPIN on the one cell that each impression shows, and making its rates true at every slot."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import embedding

from clickrank.progress import advance
from clickrank.rankers.neural import network
from clickrank.rankers.neural.dpin import HOUR, Design, DpinScorer, Past, combined, item_wise, position_wise
from clickrank.rankers.neural.histories import Histories, requests
from clickrank.rankers.neural.scorer import log_sigmoid
from clickrank.rankers.neural.training.anchor import Anchor
from clickrank.rankers.neural.training.click_models import ClickModel
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.loop import fit_network
from clickrank.rankers.neural.training.options import Options
from clickrank.rankers.neural.training.rows import Batch, Rows
from clickrank.rankers.task import Task, Trained
from clickrank.trees.examples import Floats

OPTIONS = ("experts", "positions", "history", "width", "heads", "blocks")
PRIOR_CLICKS = 0.5  # against changing a slot's rate, so that a slot without a click keeps one above 0
NEWTON_STEPS = 20


def train(task: Task) -> Trained:
    options = Options.of(task, OPTIONS if task.debias == "none" else (*OPTIONS, "anchor"))
    advance("Building users' histories")
    model = Dpin(task, options)
    layers, training = fit_network(task, model)

    advance("Calibrating each slot")
    slots, rows = task.log.slots, model.rows
    with torch.no_grad():
        parts = [model.forward(layers, batch)[2:] for batch in rows.in_order()]
        logit, departure, moved_slot = map(torch.cat, zip(*parts, strict=True))
    level = layers.weights["position_level.table"].detach().cpu().numpy()[slots.layout, 0] if model.n_layouts > 1 else 0
    correction = calibrate(logit.cpu().numpy(), model.tasks.click, model.anchor.slot.cpu().numpy(), len(slots))
    scorer = DpinScorer(
        **rows.scorer(layers, model.shape, model.blend()).parts(),
        design=model.design,
        slots=np.column_stack((slots.layout, slots.position, np.log(task.exposure) + level + correction)),
        histories=model.histories.trimmed(model.design.history),
    )
    return Trained(scorer, training, None if task.debias == "none" else model.anchor.bias(departure, moved_slot))


def calibrate(logit: Floats, click: Floats, slot: np.typing.NDArray[np.int64], n_slots: int) -> Floats:
    """What to add to each slot's logits so that its predicted clicks equal its observed ones.

    A hedged curve is too flat for an auction. This is the same for every item at a slot, so the ranking stays hedged.
    """
    added = np.zeros(n_slots)
    for _ in range(NEWTON_STEPS):
        rate = np.exp(log_sigmoid(logit + added[slot]))
        gradient = np.bincount(slot, rate - click, n_slots) + PRIOR_CLICKS * added
        added -= np.clip(gradient / (np.bincount(slot, rate * (1 - rate), n_slots) + PRIOR_CLICKS), -1, 1)
    return added


class Dpin(ClickModel):
    """The tower also learns as `mlp` does, so that its own output is a position-free score."""

    ranker = "dpin"

    def __init__(self, task: Task, options: Options) -> None:
        log = task.log
        user, time = requests(log)
        rows = Rows.of_lists(log, options, np.ones(log.n_lists, bool))
        super().__init__(task, rows, np.ones(len(rows.index)))
        self.anchor, self.anchored = Anchor(task, rows), task.debias != "none"
        self.design = Design(
            width=int(options.width),
            heads=int(options.heads),
            blocks=int(options.blocks),
            history=int(options.history),
            cells=np.unique(log.slots.position)[: options.positions].tolist(),
            context=rows.context(),
            layouts=list(log.slots.layouts),
            busiest=int(np.bincount(log.layout).argmax()),
            oldest=float(np.ptp(time)) / HOUR,
        )
        self.user, self.time, self.list_layout = user[rows.lists], time[rows.lists], log.layout[rows.lists]
        self.cell = self.design.cell_of(log.slots.position)[self.anchor.slot.cpu().numpy()]
        self.context = rows.tensor(rows.inputs.embedded_columns(self.design.context, self.shape.embedding))
        self.histories = Histories.of(log, log.encoder)
        # Padding is click -1, which is this last row.
        features = np.vstack((self.histories.features, np.full(len(log.encoder.names), np.nan, np.float32)))
        self.clicked = tuple(map(rows.tensor, rows.inputs.prepare(features.T, len(features))))

    def __call__(self, layers: TorchLayers, batch: Batch) -> Tensor:
        outputs, free, logit, departure, moved_slot = self.forward(layers, batch)
        at = self.rows.tensor(batch.rows)
        click = self.targets[at, 0]
        loss = (log_loss(logit, click) + log_loss(free, click)) / 2
        if self.anchored:
            loss = loss + self.anchor.penalty(departure, moved_slot) / 2
        return self.tasks.with_later(loss, outputs, at)

    def forward(self, layers: TorchLayers, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The tower's outputs, the click's logit without and with the combination module, and what that module would
        add if each row were moved to another slot of its list, with that slot."""
        tensor, at = self.rows.tensor, self.rows.tensor(batch.rows)
        x = network.embedded(layers, self.shape, *self.rows.features(at))
        bottom = network.tower(layers, self.shape, x)
        outputs = network.heads(layers, self.shape, x, bottom)
        free = self.by_layout(layers, outputs[:, 0] + self.targets[at, 2], at)

        items = item_wise(layers, self.design, bottom)
        positions = self._position_wise(layers, batch, x[tensor(batch.starts[:-1])][:, self.context]).flatten(0, 1)
        group = batch.group_of_row
        cell = group * len(self.design.cells) + self.cell[batch.rows]
        # Each list is turned by an arbitrary number of places, so the new slot says nothing of the item.
        turn = (batch.groups + batch.groups.sum())[group]
        moved = batch.starts[group] + (np.arange(len(group)) + turn) % np.diff(batch.starts)[group]
        logged, elsewhere = combined(layers, items, embedding(tensor(np.stack((cell, cell[moved]))), positions))
        return outputs, free, free + logged, elsewhere - logged, self.anchor.slot[tensor(batch.rows[moved])]

    def _position_wise(self, layers: TorchLayers, batch: Batch, context: Tensor) -> Tensor:
        tensor, time = self.rows.tensor, self.time[batch.groups]
        clicks = self.histories.before(self.user[batch.groups], time, self.design.history)
        past = Past(*map(tensor, Past.of(self.design, self.histories, clicks, time)))
        clicked = network.embedded(layers, self.shape, *(part[tensor(clicks)] for part in self.clicked))
        layout = tensor(self.list_layout[batch.groups])
        positions: Tensor = position_wise(layers, self.design, context, layout, clicked, past)
        return positions
