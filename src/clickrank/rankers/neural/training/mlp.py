"""The ranker `mlp`: a neural click model, with each way of keeping the position out of its score."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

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
    kind = MODELS.get(task.debias, ClickModel)
    options = Options.of(task, kind.options)
    advance("Reading features")
    make = partial(_model, kind, options, _unclicked_share(task))
    model = make(task)
    layers, training = fit_network(task, model, partial(make, like=model))
    return Trained(model.rows.scorer(layers, model.shape, model.blend()), training, model.bias(layers))


def _model(
    kind: type[ClickModel], options: Options, share: float, task: Task, like: ClickModel | None = None
) -> ClickModel:
    log, inputs = task.log, like.rows.inputs if like else None
    if kind is DualLearning:
        if not log.has_lists:
            raise InputError(f"{log.name} has no list_id, and 'dla' compares the items of one list. Name its column.")
        assert log.click is not None
        rows = Rows.of_lists(log, options, np.logical_or.reduceat(log.click & ~log.pinned, log.starts[:-1]), inputs)
        stands_for = np.ones(len(rows.index))
    else:
        index, stands_for = _sampled(task, share)
        rows = Rows.of(log, options, index, inputs=inputs)
    return kind(task, rows, stands_for, like)


def _earned(task: Task) -> NDArray[np.bool_]:
    return task.worth > 0 if task.log.click is None else task.log.click | (task.worth > 0)


def _unclicked_share(task: Task) -> float:
    clicks = int(_earned(task).sum())
    return min(max(MOST_UNCLICKED * task.rest.sampled, KEPT_PER_CLICK * clicks) / max(task.log.n_rows - clicks, 1), 1)


def _sampled(task: Task, share: float) -> tuple[Indices, Floats]:
    """The rows to train on, and how many each stands for. Lists without a click stay, so that rates are true."""
    log, earned = task.log, _earned(task)
    kept = ~log.pinned
    if share < 1:
        place = np.arange(log.n_rows) - log.starts[log.list_of_row]
        kept &= earned | (uniform(log.key[log.list_of_row] + place.astype(np.uint64), task.settings.seed) < share)
    index = np.flatnonzero(kept)
    return index, np.where(earned[index], 1, 1 / share)
