"""Continuing a model on new lists, within a bound on its size, and judging whether that made it worse."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Log
from clickrank.model.fitting import kept_encoder, train
from clickrank.model.model import Model
from clickrank.rankers.conversion import clicked_rows, expected_worth
from clickrank.rankers.corrections import correct
from clickrank.rankers.objective import Objective
from clickrank.rankers.task import Task
from clickrank.trees.examples import sample
from clickrank.trees.forest import Forest
from clickrank.trees.softmax import Softmax

MOST_ADDED_TREES = 500  # by all updates together; the oldest updates' trees make room
MOST_TREES_AN_UPDATE = 100
TEMPERATURES = (0.0, *np.geomspace(1 / 16, 4, 13))  # rankers' scores differ in scale, so each is judged at its best


def continued(model: Model, log: Log, settled: NDArray[np.bool_], trees: int | None, mark: int) -> Model:
    """`mark` names the day, so that its trees can be taken out again. Without `trees`, held-out lists choose."""
    later = np.cumsum([count for _, count in reversed(model.ledger.blocks)])[::-1]
    model = without_blocks(model, list(later > MOST_ADDED_TREES - MOST_TREES_AN_UPDATE))
    model = replace(model, encoder=kept_encoder(model.encoder.extended(log.encoder), model.scorer))
    task = _task(model, log, settled, model.debias)
    if task is None:
        return model
    settings = replace(model.settings, trees=trees) if isinstance(model.scorer, Forest) else model.settings
    scorer = train(model.ranker, replace(task, settings=settings, previous=model.scorer)).scorer
    if not (isinstance(scorer, Forest) and isinstance(model.scorer, Forest)):
        return replace(model, scorer=scorer)
    added = min(len(scorer.trees) - len(model.scorer.trees), MOST_TREES_AN_UPDATE)
    return replace(
        model,
        scorer=Forest(scorer.trees[: len(model.scorer.trees) + added], scorer.n_features),
        training=replace(model.training, trees=model.training.trees + added),
        ledger=replace(model.ledger, blocks=(*model.ledger.blocks, *([(mark, added)] if added else []))),
    )


def without_blocks(model: Model, dropped: Sequence[bool]) -> Model:
    """The model without the trees of the marked updates."""
    if not any(dropped) or not isinstance(model.scorer, Forest):
        return model
    blocks, trees = model.ledger.blocks, model.scorer.trees
    gone = np.repeat(dropped, [count for _, count in blocks])
    first = len(trees) - len(gone)
    kept = [*trees[:first], *(tree for tree, drop in zip(trees[first:], gone, strict=True) if not drop)]
    return replace(
        model,
        scorer=Forest(kept, model.scorer.n_features),
        training=replace(model.training, trees=model.training.trees - int(gone.sum())),
        ledger=replace(
            model.ledger, blocks=tuple(block for block, drop in zip(blocks, dropped, strict=True) if not drop)
        ),
    )


def worse(new: Model, old: Model, log: Log, settled: NDArray[np.bool_]) -> bool:
    """Whether `new` explains these lists' feedback less well than `old`, by more than one paired standard error."""
    task = _task(new, new.with_rates(log), settled, "offset")
    if task is None:
        return False
    examples = sample(log, task.worth, task.exposure, new.settings.seed)
    if len(examples.starts) < 3:
        return False
    loss = Softmax(examples)

    def losses(model: Model) -> NDArray[np.float64]:
        scores = model.score_log(log)[examples.rows]
        scores = (scores - scores.mean()) / (scores.std() or 1)
        best = min(TEMPERATURES, key=lambda temperature: loss.value(temperature * scores))
        return -examples.sums(examples.target * np.log(loss.expected(best * scores)))

    excess = losses(new) - losses(old)
    return bool(excess.mean() > excess.std() / np.sqrt(len(excess)) + 1e-12)


def _task(model: Model, log: Log, settled: NDArray[np.bool_], debias: str) -> Task | None:
    """None if the lists have no feedback.

    A click in a list whose purchases are not all in counts for what the model expects of such a click. Counting it as
    a click that bought nothing would turn a model for purchases into one for clicks.
    """
    if model.conversion is None:
        feedback = log.label if log.click is None else log.click[~log.pinned]
        usable = feedback is not None and feedback.any()
        return correct(log, model.objective, debias, model.bias, model.settings) if usable else None
    rows = clicked_rows(log)
    if not len(rows):
        return None
    task = correct(log, Objective({"click": 1.0}), debias, model.bias, model.settings)
    worth, known = expected_worth(model.conversion, log, len(rows)), settled[log.list_of_row]
    if (actual := model.objective.value(log) * known).any():
        worth[known] = actual[known] * worth[known].sum() / actual.sum()
    return replace(task, objective=model.objective, worth=worth * worth.sum() / np.square(worth).sum())
