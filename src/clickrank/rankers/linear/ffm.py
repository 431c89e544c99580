"""A field-aware factorisation machine on top of the logistic ranker.

The linear part is fitted first and in full, and the machine learns what is left until held-out rows stop improving.
A number is a field of a few bands, so the machine also learns its shape. Rare categories share one token.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import check_count, check_number
from clickrank.progress import advance
from clickrank.rankers.linear.design import ROWS_FOR_KNOTS, Design, read_design, spread_out
from clickrank.rankers.linear.factors import LANES, Factors, Learner
from clickrank.rankers.linear.feedback import Feedback, feedback_of
from clickrank.rankers.linear.fields import Fields, choose_fields
from clickrank.rankers.linear.inputs import Codes
from clickrank.rankers.linear.judging import held_rows
from clickrank.rankers.linear.logistic import fit_weights
from clickrank.rankers.linear.options import chosen
from clickrank.rankers.linear.scorer import LinearScorer
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.examples import Floats

MOST_FACTORS = 64
MOST_EPOCHS = 30
PATIENCE = 2  # epochs
LEAST_GAIN = 1e-4  # the share of the held-out loss that an epoch must save
MOST_VALUES = 2**26  # in all vectors: 256 MB, and as much again while training
SPREAD = 0.5  # of the first vectors


@dataclass(frozen=True)
class Options:
    learning_rate: float = 0.2
    l2: float = 2e-5
    factors: int = 4
    epochs: int | None = None

    def __post_init__(self) -> None:
        check_number("l2", self.l2, 0, 1)
        check_count("factors", self.factors, 1, MOST_FACTORS)
        if self.epochs is not None:
            check_count("epochs", self.epochs, 0, 10_000)

    @property
    def blocks(self) -> int:
        return -(-self.factors // LANES)


@dataclass(frozen=True, eq=False)
class FfmScorer:
    linear: LinearScorer
    fields: Fields
    factors: Factors

    @property
    def n_features(self) -> int:
        return self.linear.n_features

    def predict(self, matrix: NDArray[Any]) -> Floats:
        inputs = self.linear.inputs
        return np.concatenate(
            [
                self.linear.predict(block) + self.factors.scores(self.fields.of_matrix(block))
                for block in inputs.blocks(matrix)
            ]
        )

    def importance(self) -> Floats:
        return self.linear.variances

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        factors = {"biases": self.factors.biases, "vectors": self.factors.vectors}
        return self.linear.to_arrays() | self.fields.to_arrays() | factors

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        linear = LinearScorer.from_arrays(arrays)
        fields = Fields.from_arrays(arrays, linear.inputs)
        vectors = stored(arrays, "vectors", np.float32, fields.n_tokens, None, len(fields), LANES)
        require(1 <= vectors.shape[1] <= MOST_FACTORS // LANES, "vectors")
        return cls(linear, fields, Factors(stored(arrays, "biases", np.float32, fields.n_tokens), vectors))


def train(task: Task) -> Trained:
    options = chosen(Options(), "ffm", task.settings)
    feedback = feedback_of(task)
    advance("Reading features")
    design = read_design(task.log, feedback.rows)
    weights = fit_weights(task.log, design, feedback)
    linear = design.scorer(weights)
    fields, notes = choose_fields(design, linear.variances, MOST_VALUES // (options.blocks * LANES))
    tokens = fields.of_design(design)
    epochs, training = options.epochs, Training(0)
    if epochs is None:
        epochs, training = _find_epochs(task, options, design, feedback, fields, tokens)
    run = _epochs(options, fields, tokens, _on_top(feedback, design, weights), task.settings.seed)
    factors = next(islice(run, epochs, None))
    variances = linear.variances.copy()
    variances[fields.features] += _variances(factors, tokens[spread_out(len(tokens), ROWS_FOR_KNOTS // 10)])
    scorer = FfmScorer(replace(linear, variances=variances), fields, factors)
    return Trained(scorer, replace(training, notes=(*training.notes, *notes)))


def _on_top(feedback: Feedback, design: Design, weights: Floats) -> Feedback:
    return replace(feedback, offset=feedback.offset + design.scores(weights))


def _find_epochs(
    task: Task, options: Options, design: Design, feedback: Feedback, fields: Fields, tokens: Codes
) -> tuple[int, Training]:
    split = held_rows(task, feedback.rows)
    if split is None:
        return 0, Training(
            0, notes=("There is too little feedback to hold any out, so only the linear part was fitted.",)
        )
    held, held_out = split
    left = _on_top(feedback, design, fit_weights(task.log, design.take(~held), feedback.take(~held)))
    judged, judged_tokens = left.take(held), tokens[held]
    curve: list[float] = []
    best = 0
    for epoch, factors in enumerate(_epochs(options, fields, tokens[~held], left.take(~held), task.settings.seed)):
        curve.append(judged.loss(factors.scores(judged_tokens))[0] / len(judged_tokens))
        if curve[epoch] < curve[best] * (1 - LEAST_GAIN):
            best = epoch
        if epoch in (best + PATIENCE, MOST_EPOCHS):
            break
    return best, Training(0, held_out, "log loss", tuple(curve), (f"Held-out rows chose epochs={best}.",))


def _epochs(options: Options, fields: Fields, tokens: Codes, feedback: Feedback, seed: int) -> Iterator[Factors]:
    """A machine that adds nothing, and then the one being trained after each epoch."""
    rng = np.random.default_rng(seed)
    shape = (fields.n_tokens, options.blocks, len(fields), LANES)
    factors = Factors(np.zeros(fields.n_tokens, np.float32), np.zeros(shape, np.float32))
    yield factors
    # The vectors start around 0, and the biases take off what they add, so the linear fit is hardly disturbed.
    in_use = (np.arange(options.blocks * LANES) < options.factors).reshape(-1, 1, LANES)
    start = (rng.random(shape, np.float32) - 0.5) * SPREAD
    factors.vectors[:] = start * in_use / options.factors**0.5
    factors.biases[:] = -factors.scores(tokens[spread_out(len(tokens), 1000)]).mean() / len(fields)
    learner = Learner(factors, options.learning_rate, options.l2)
    for epoch in count():
        advance("Learning the pairs of fields", epoch)
        learner.learn(tokens, feedback, rng.permutation(len(tokens)))
        yield factors


def _variances(factors: Factors, sample: Codes) -> Floats:
    """By field: half the mean squared change in the score when its token is another row's."""
    scores, variances = factors.scores(sample), np.empty(sample.shape[1])
    for field in range(len(variances)):
        changed = sample.copy()
        changed[:, field] = np.roll(sample[:, field], len(sample) // 2)
        variances[field] = np.square(factors.scores(changed) - scores).mean() / 2
    return variances
