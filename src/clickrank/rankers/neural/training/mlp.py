"""The ranker `mlp`: a neural click model, with each way of keeping the position out of its score."""

import numpy as np

from clickrank.errors import InputError
from clickrank.progress import advance
from clickrank.rankers.neural.training.click_models import ClickModel
from clickrank.rankers.neural.training.loop import fit_network
from clickrank.rankers.neural.training.options import Options
from clickrank.rankers.neural.training.position_parts import DualLearning, Pal, PositionFeature, ShallowTower
from clickrank.rankers.neural.training.rows import Rows
from clickrank.rankers.task import Task, Trained
from clickrank.trees.examples import Floats, Indices, uniform

MODELS: dict[str, type[ClickModel]] = {
    "position-feature": PositionFeature,
    "shallow-tower": ShallowTower,
    "pal": Pal,
    "dla": DualLearning,
}
MOST_UNCLICKED = 2_000_000  # more rows without a click than this are sampled,
KEPT_PER_CLICK = 10  # though this many stay for each click, which holds nine tenths of what all of them say


def train(task: Task) -> Trained:
    kind, log = MODELS.get(task.debias, ClickModel), task.log
    options = Options.of(task, kind.options)
    advance("Reading features")
    if kind is DualLearning:
        if not log.has_lists:
            raise InputError(f"{log.name} has no list_id, and 'dla' compares the items of one list. Name its column.")
        assert log.click is not None
        rows = Rows.of_lists(log, options, np.logical_or.reduceat(log.click & ~log.pinned, log.starts[:-1]))
        stands_for = np.ones(len(rows.index))
    else:
        index, stands_for = _sampled(task)
        rows = Rows.of(log, options, index)
    model = kind(task, rows, stands_for)
    layers, training = fit_network(task, model)
    return Trained(model.rows.scorer(layers, model.shape, model.blend()), training, model.bias(layers))


def _sampled(task: Task) -> tuple[Indices, Floats]:
    """The rows to train on, and how many each stands for. Lists without a click stay, so that rates are true."""
    log = task.log
    earned = task.worth > 0 if log.click is None else log.click | (task.worth > 0)
    clicks = int(earned.sum())
    share = min(max(MOST_UNCLICKED, KEPT_PER_CLICK * clicks) / max(log.n_rows - clicks, 1), 1)
    kept = ~log.pinned
    if share < 1:
        place = np.arange(log.n_rows) - log.starts[log.list_of_row]
        kept &= earned | (uniform(log.key[log.list_of_row] + place.astype(np.uint64), task.settings.seed) < share)
    index = np.flatnonzero(kept)
    return index, np.where(earned[index], 1, 1 / share)
