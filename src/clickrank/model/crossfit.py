"""Scores for a log's own lists, each from a model that did not learn from that list."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from clickrank.curves.walks import Floats
from clickrank.errors import InputError
from clickrank.log import Log, folds
from clickrank.model.model import Model
from clickrank.model.together import side_by_side
from clickrank.progress import advance
from clickrank.trees.forest import Forest

Fitter = Callable[[Log], Model]
Scoring = Callable[[Model, Log], Floats]

FOLDS, FEWER_FOLDS = 5, 3  # fewer are quicker, but each model learns from less and understates the final one more
SMALL_ROWS = 100_000  # up to here, time is no concern
ENOUGH_EVENTS = 15_000  # clicks, or graded lists, in one fold: the curve's error then outweighs that of sampling
VALUES_AT_ONCE = 150_000_000  # rows times features, over the trainings that run together: about 1 GB
OTHER_VALUES = 20  # what else a training holds for each row, in features
STAGE = "Training without the lists to be judged"


@dataclass(frozen=True)
class Scored:
    scores: Floats  # for each row of the judged lists
    training_seconds: float  # in the quickest fold, since the first also loads and compiles code
    scoring_seconds: float  # likewise, for a million rows


class CrossFit:
    """Every fold is held out in turn. In a large log the last is enough, so that only one model is trained."""

    def __init__(self, log: Log, split: str, seed: int) -> None:
        events = log.n_lists if log.click is None else np.count_nonzero(log.click)
        large = events >= FOLDS * ENOUGH_EVENTS
        count = FOLDS if large or log.n_rows <= SMALL_ROWS else FEWER_FOLDS
        self.log, self._fold = log, folds(log, split, count, seed)
        self.held_out = range(count - 1 if large else 0, count)
        self.judged: NDArray[np.bool_] = self._fold >= self.held_out.start
        self.training_share = 1 - 1 / count

    def score(self, fit_on: Fitter, scoring: Scoring) -> Scored:
        scores, training, speeds = np.empty(self.log.n_rows), [], []

        def score_fold(fold: int) -> Model:
            held, started = self._fold == fold, perf_counter()
            try:
                model = fit_on(self.log.take(~held))
            except InputError as error:
                raise InputError(f"Training failed with some lists held out to be judged. {error}") from error
            training.append(perf_counter() - started)
            part, started = self.log.take(held), perf_counter()
            scores[held[self.log.list_of_row]] = scoring(model, part)
            speeds.append((perf_counter() - started) * 1e6 / part.n_rows)
            return model

        first, *others = self.held_out
        advance(STAGE, 0, len(self.held_out))
        at_once = self._at_once(score_fold(first))  # alone, so that all is imported and compiled for the others
        for done, _ in enumerate(side_by_side(score_fold, others, at_once), 2):
            advance(STAGE, done, len(self.held_out))
        return Scored(scores[self.judged[self.log.list_of_row]], min(training), min(speeds))

    def _at_once(self, model: Model) -> int:
        """How many more such models may train together. Networks share a seed, and `threads=` is for one training."""
        if not isinstance(model, Model) or not isinstance(model.scorer, Forest) or model.settings.threads:
            return 1
        return VALUES_AT_ONCE // (self.log.n_rows * (len(model.encoder.names) + OTHER_VALUES))

    @property
    def note(self) -> str:
        models = f"{len(self.held_out)} models, each trained" if len(self.held_out) > 1 else "a model trained"
        return (
            f"So that no list is judged by a model that learned from it, the scores come from {models} the same way "
            f"on the other {self.training_share:.0%} of the lists. The model trained on all may do a little better."
        )
