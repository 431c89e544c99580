"""Evaluating on a large log: the curve is from all of it, and as many lists are judged as fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clickrank.bias import Bias
from clickrank.bias.knots import Flags
from clickrank.errors import InputError, check_count
from clickrank.lift import Evaluation
from clickrank.log import Encoder, Log
from clickrank.log.reading import counted
from clickrank.log.roles import named_column, option
from clickrank.model import Model, evaluation
from clickrank.model.evaluation import curve_for
from clickrank.model.ledger import Ledger
from clickrank.streaming.large import LargeLog
from clickrank.streaming.sampling import Sample

ROW, VALUE = 400, 10  # bytes, with room to spare, for each judged row and for each of its features
OTHER_LISTS = 0xE7A1 << 32  # with the seed of training, the lists drawn would be those that were trained on


def evaluate(
    model: Model | str | Any, log: LargeLog, *, bias: Bias | None = None, seed: int = 0, **choices: Any
) -> Evaluation:
    check_count("seed", seed, 0, 2**63)
    evaluation.check_judgeable(log.pilot, bias)
    for keyword, scores in ("scores", model), ("baseline", choices.get("baseline")):
        if isinstance(scores, str):
            named_column(log.pilot.features.table, scores, keyword)
        elif scores is not None and not isinstance(scores, Model):
            raise InputError(f"{log.name} is read in parts, so {keyword} must be a Model or the name of a column.")
    rows, seen, unseen = log.n_rows, 0, None
    if isinstance(model, Model):
        unseen = partial(_unseen, model.own_encoder, model.ledger)
    if unseen is None or unseen(log.pilot).all():
        unseen = None
    else:
        found_new = log.total("Finding the new lists", partial(_size, unseen), features="shared")
        assert found_new is not None
        new, rows = found_new.tolist()
        seen = log.n_lists - new
        if new < min(evaluation.NEW_SHARE * log.n_lists, evaluation.NEW_LISTS):
            rows, seen, unseen = log.n_rows, 0, None
    sample = Sample(_share(log, rows), seed ^ OTHER_LISTS, unseen, "shared" if unseen else "none")
    found = sample.run(log, partial(evaluation.evaluate, model, bias=curve_for(log, bias, seed), seed=seed, **choices))
    if seen:
        note = f"Left out {counted(seen, 'list')} that the model was trained on."
        found = replace(found.noted(note), trained_on=seen)
    return _noted(found, log, sample)


def predicted_lift(log: LargeLog, model: Model, measured: Bias | None = None, uncorrected: bool = True) -> Evaluation:
    evaluation.check_judgeable(log.pilot, None)
    sample, curve = Sample(_share(log, log.n_rows), model.settings.seed), curve_for(log, measured, model.settings.seed)
    work = partial(evaluation.predicted_lift, model=model, measured=curve, uncorrected=uncorrected)
    return _noted(sample.run(log, work), log, sample)


def _share(log: LargeLog, rows: int) -> float:
    return min(1, log.budget.room / (rows * (ROW + VALUE * len(log.pilot.encoder.names))))


def _unseen(encoder: Encoder, ledger: Ledger, log: Log) -> Flags:
    return ~ledger.seen(log, encoder)


def _size(lists: Callable[[Log], Flags], log: Log) -> np.typing.NDArray[np.int64]:
    """How many lists are marked, and how many rows they have."""
    lengths = np.diff(log.starts)[lists(log)]
    return np.array([len(lengths), lengths.sum()])


def _noted(found: Evaluation, log: LargeLog, sample: Sample) -> Evaluation:
    if sample.share == 1:
        return found
    note = (
        f"To stay within {log.budget} of memory, this rests on a random {sample.share * 100:.2g}% of the lists. The "
        f"interval allows for that; a larger {option('memory')} would narrow it."
    )
    return found.noted(note)
