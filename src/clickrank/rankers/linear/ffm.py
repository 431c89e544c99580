"""A field-aware factorisation machine on top of the logistic ranker.

The linear part is fitted first, and the machine learns what is left until held-out rows stop improving.
A number is a field of a few bands, whose linear weights give it a shape. Rare categories share one token.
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
from clickrank.rankers.linear.fields import MOST_FIELDS, Fields, choose_fields
from clickrank.rankers.linear.inputs import Codes
from clickrank.rankers.linear.judging import Judge, clearly_lower, held_rows
from clickrank.rankers.linear.logistic import ROUGHLY, fit_weights
from clickrank.rankers.linear.options import chosen
from clickrank.rankers.linear.scorer import LinearScorer
from clickrank.rankers.linear.solver import SETTLED
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats

MOST_FACTORS = 64
MOST_EPOCHS = 30
PATIENCE = 2  # epochs
LEAST_GAIN = 1e-4  # the share of the held-out loss that an epoch must save
SNAPSHOTS = 4  # their mean is free of most of the last steps' noise
MOST_VALUES = 2**26  # in all vectors: 256 MB, and twice as much again while training
SPREAD = 0.4  # of the first vectors
ROWS_WORTH_SAMPLING = 100_000
KEPT_A_CLICK = 2.5  # rows without feedback that an epoch keeps, for each click that the linear part expects of them


@dataclass(frozen=True)
class Options:
    learning_rate: float = 0.4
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
    strength = np.zeros(len(design.inputs.sizes))
    if len(strength) > MOST_FIELDS:
        strength = design.scorer(fit_weights(task.log, design, feedback)).variances
    fields, notes = choose_fields(design, strength, MOST_VALUES // (options.blocks * LANES))
    tokens = fields.of_design(design)
    banded = fields.with_bands(design, tokens)
    epochs, training = options.epochs, Training(0)
    if epochs is None:
        banded, epochs, training = _choose(task, options, design, banded, feedback, fields, tokens)
    weights = fit_weights(task.log, banded, feedback, settled=ROUGHLY if epochs else SETTLED)  # the pairs do the rest
    left = replace(feedback, offset=feedback.offset + banded.scores(weights))
    factors = next(islice(_epochs(options, fields, tokens, left, task.settings.seed), epochs, None))
    linear, bands = design.scorer(weights[: design.n_weights]), weights[design.n_weights :]
    factors.biases[: len(bands)] += bands
    variances = linear.variances.copy()
    variances[fields.features] += _variances(factors, tokens[spread_out(len(tokens), ROWS_FOR_KNOTS // 10)])
    scorer = FfmScorer(replace(linear, variances=variances), fields, factors)
    return Trained(scorer, replace(training, notes=(*training.notes, *notes)))


def _choose(
    task: Task, options: Options, plain: Design, banded: Design, feedback: Feedback, fields: Fields, tokens: Codes
) -> tuple[Design, int, Training]:
    """The linear part and the number of epochs. Bands and pairs must each clearly help on held-out rows."""
    split = held_rows(task, feedback.rows)
    if split is None:
        note = "There is too little feedback to hold any out, so only the linear part was fitted."
        return plain, 0, Training(0, notes=(note,))
    held, held_out = split
    judge, learned = Judge(task.log, feedback.take(held)), feedback.take(~held)
    designs = [plain] if banded is plain else [plain, banded]
    fits = [design.scores(fit_weights(task.log, design.take(~held), learned)) for design in designs]
    pick = int(clearly_lower(judge.losses(fits[-1][held]), judge.losses(fits[0][held])))
    left = replace(learned, offset=learned.offset + fits[pick][~held])
    losses, best, judged_tokens = [], 0, tokens[held]
    for epoch, factors in enumerate(_epochs(options, fields, tokens[~held], left, task.settings.seed)):
        losses.append(judge.losses(fits[pick][held] + factors.scores(judged_tokens)))
        if losses[epoch].sum() < losses[best].sum() * (1 - LEAST_GAIN):
            best = epoch
        if epoch in (best + PATIENCE, MOST_EPOCHS):
            break
    best = best if clearly_lower(losses[best], losses[0]) else 0
    curve = tuple(float(parts.sum()) / len(judged_tokens) for parts in losses)
    return designs[pick], best, Training(0, held_out, "log loss", curve, (f"Held-out rows chose epochs={best}.",))


def _epochs(options: Options, fields: Fields, tokens: Codes, feedback: Feedback, seed: int) -> Iterator[Factors]:
    """A machine that adds nothing, and then after each epoch the mean of some from its second half."""
    rng = np.random.default_rng(seed)
    shape = (fields.n_tokens, options.blocks, len(fields), LANES)
    mean = Factors(np.zeros(fields.n_tokens, np.float32), np.zeros(shape, np.float32))
    yield mean
    factors = mean.copy()
    # The vectors start around 0, so the linear fit is hardly disturbed.
    in_use = (np.arange(options.blocks * LANES) < options.factors).reshape(-1, 1, LANES)
    start = (rng.random(shape, np.float32) - 0.5) * SPREAD
    factors.vectors[:] = start * in_use / options.factors**0.5
    learner = Learner(factors, options.learning_rate, options.l2)
    share = _kept_share(feedback)
    feedback = replace(feedback, negative=feedback.negative / share)
    for epoch in count():
        advance("Learning the pairs of fields", epoch)
        order = rng.permutation(np.flatnonzero(rng.random(len(share)) < share))
        learner.learn(tokens, feedback, order[: len(order) // 2])
        mean.biases[:], mean.vectors[:] = 0, 0
        for part in np.array_split(order[len(order) // 2 :], SNAPSHOTS):
            learner.learn(tokens, feedback, part)
            mean.biases[:] += learner.level[0] / len(fields) / SNAPSHOTS
            mean.vectors[:] += factors.vectors
        mean.vectors[:] /= SNAPSHOTS
        yield mean


def _kept_share(feedback: Feedback) -> Matrix:
    """The chance that an epoch visits each row. An unlikely row without feedback teaches little, and most are such."""
    if len(feedback.rows) < ROWS_WORTH_SAMPLING:
        return np.ones_like(feedback.offset)
    expected = 1 / (1 + np.exp(np.minimum(-feedback.offset, 20)))
    return np.where(feedback.positive > 0, 1, np.minimum(KEPT_A_CLICK * expected, 1))


def _variances(factors: Factors, sample: Codes) -> Floats:
    """By field: half the mean squared change in the score when its token is another row's."""
    scores, variances = factors.scores(sample), np.empty(sample.shape[1])
    for field in range(len(variances)):
        changed = sample.copy()
        changed[:, field] = np.roll(sample[:, field], len(sample) // 2)
        variances[field] = np.square(factors.scores(changed) - scores).mean() / 2
    return variances
