"""FTRL-Proximal (McMahan et al., 2013): online logistic regression on hashed features, sparse under L1.

The rows are assumed to be a stream that may be cut anywhere. Whatever is learned from it is in the saved state.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError, check_count, check_number
from clickrank.log import Encoder
from clickrank.progress import advance
from clickrank.rankers.linear.design import ROWS_FOR_KNOTS, spread_out
from clickrank.rankers.linear.feedback import Feedback
from clickrank.rankers.linear.hashed import FEWEST_BITS, GAP, INTERCEPT, MOST_BITS, NUMBER, Hasher, number_scale
from clickrank.rankers.linear.inputs import ROWS_A_BLOCK, Codes, Inputs, category_counts
from clickrank.rankers.linear.options import chosen
from clickrank.rankers.linear.proximal import PENDING, N, Z, learn
from clickrank.rankers.linear.scorer import LinearScorer
from clickrank.rankers.linear.sketch import Sketch
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.rankers.linear.stream import in_order, stream_feedback
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices

MOST_CROSSES = 5000


@dataclass(frozen=True)
class Options:
    learning_rate: float = 0.1  # the paper's alpha
    beta: float = 1.0
    l1: float = 1.0
    l2: float = 1.0
    bits: int = 22
    crosses: Any = ()

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("beta", self.beta, 1e-9, 1e9)
        check_number("l1", self.l1, 0, 1e9)
        check_number("l2", self.l2, 0, 1e9)
        check_count("bits", self.bits, FEWEST_BITS, MOST_BITS)

    @property
    def rule(self) -> Floats:
        return np.array([self.learning_rate, self.beta, self.l1, self.l2], np.float64)


@dataclass(frozen=True, eq=False)
class FtrlScorer:
    inputs: Inputs
    hasher: Hasher
    sketch: Sketch
    rule: Floats  # alpha, beta, l1, l2
    used: Indices  # the places that any row has touched
    state: Floats  # their z and n
    takings: Floats  # the sum and the count of known revenue
    variances: Floats  # by feature: of its part of the score, in the latest log

    @property
    def n_features(self) -> int:
        return len(self.inputs.sizes)

    @cached_property
    def weights(self) -> Floats:
        """By place."""
        (z, n), (alpha, beta, l1, l2) = self.state.T, self.rule
        weights = np.zeros(2**self.hasher.bits + 1)
        weights[self.used] = (np.clip(z, -l1, l1) - z) / ((beta + np.sqrt(n)) / alpha + l2)
        return weights

    def predict(self, matrix: NDArray[Any]) -> Floats:
        sums = [self.parts(block).sum(axis=1) for block in self.inputs.blocks(matrix)]
        return np.asarray(np.concatenate(sums) + self.weights[INTERCEPT])

    def parts(self, block: NDArray[Any]) -> Floats:
        """Rows x terms: what each number, category and cross adds to the score."""
        places, values = self.hasher.terms(self.inputs, block)
        parts = self.weights.take(places)
        parts[:, : values.shape[1]] *= values
        return parts

    def importance(self) -> Floats:
        return self.variances

    def linear_part(self) -> LinearScorer:
        """The model without its crosses, and with its hashes looked up."""
        numbers = self.weights[self.hasher.number_places] * number_scale(self.inputs)
        levels, intercept = self.weights[self.hasher.level_places], float(self.weights[INTERCEPT])
        return LinearScorer(self.inputs, intercept, numbers[:, NUMBER], numbers[:, GAP], levels, self.variances)

    def coefficients(self, encoder: Encoder) -> dict[str, list[Any]]:
        """Those of single features. A cross's categories cannot be read back from its hash."""
        return self.linear_part().coefficients(encoder)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        own = {name: getattr(self, name) for name in ("rule", "used", "state", "takings", "variances")}
        return self.inputs.to_arrays() | self.hasher.to_arrays() | self.sketch.to_arrays() | own

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        inputs = Inputs.from_arrays(arrays)
        hasher, sketch = Hasher.from_arrays(arrays, inputs), Sketch.from_arrays(arrays, inputs.lines)
        rule, used = stored(arrays, "rule", np.float64, 4), stored(arrays, "used", np.int64, None)
        state, takings = stored(arrays, "state", np.float64, len(used), 2), stored(arrays, "takings", np.float64, 2)
        require((rule[:2] > 0).all() and (rule >= 0).all(), "rule")
        require(((used >= 0) & (used <= 2**hasher.bits)).all(), "used")
        require((state[:, N] >= 0).all(), "state")
        require((takings >= 0).all(), "takings")
        variances = stored(arrays, "variances", np.float64, len(inputs.sizes))
        return cls(inputs, hasher, sketch, rule, used, state, takings, variances)


def train(task: Task) -> Trained:
    model = _starting_point(task)
    advance("Reading features")
    feedback, takings = stream_feedback(task, in_order(task.log, model.inputs, model.hasher), model.takings)
    count = len(feedback.rows)
    columns = list(
        task.log.columns(None if np.array_equal(feedback.rows, np.arange(task.log.n_rows)) else feedback.rows)
    )
    model, loss = _learn_rows(model, columns, feedback, task.settings.threads)
    # Filled in place, since a copy of the model would work its weights out again.
    model = replace(model, takings=takings, variances=np.empty(model.n_features))
    model.variances[:] = _variances(model, _rows_of(columns, spread_out(count, ROWS_FOR_KNOTS)))
    kept = np.count_nonzero(np.abs(model.state[:, Z]) > model.rule[2])
    notes = (
        f"Each row was scored before it was learned from, at a mean loss of {loss / count:.5f}.",
        f"{kept:,} of {len(model.used):,} weights are not 0.",
    )
    return Trained(model, Training(0, notes=notes))


def _starting_point(task: Task) -> FtrlScorer:
    """An empty model, or the earlier one with this log's vocabulary and any options that were given anew."""
    encoder, previous = task.log.encoder, task.previous
    sizes, defaults = category_counts(encoder), Options()
    if isinstance(previous, FtrlScorer):
        if not np.array_equal(sizes < 0, previous.inputs.sizes < 0):
            raise InputError(f"{task.log.name} does not have the features of the model that it is to continue.")
        named = [[encoder.names[feature] for feature in pair] for pair in previous.hasher.crosses]
        alpha, beta, l1, l2 = previous.rule.tolist()
        defaults = Options(alpha, beta, l1, l2, previous.hasher.bits, named)
    options = chosen(defaults, "ftrl", task.settings)
    hasher = Hasher.of(encoder, options.bits, _crossed(options.crosses, encoder.names))
    if isinstance(previous, FtrlScorer):
        if options.bits != defaults.bits:
            raise InputError(f"The model has bits={defaults.bits}, which cannot change. Fit a new one instead.")
        return replace(previous, inputs=Inputs(sizes, previous.inputs.lines), hasher=hasher, rule=options.rule)
    sketch = Sketch.empty(len(sizes) - len(encoder.categories))
    nothing = np.zeros(0, np.int64), np.zeros((0, 2)), np.zeros(2), np.zeros(len(sizes))
    return FtrlScorer(Inputs(sizes, sketch.lines), hasher, sketch, options.rule, *nothing)


def _crossed(crosses: Any, names: Sequence[str]) -> Indices:
    """The pairs of features in "all", in text such as "a*b,a*c", or in a list of such texts or of pairs of names."""
    if crosses == "all":
        crosses = list(combinations(names, 2))
    elif isinstance(crosses, str):
        crosses = crosses.split(",")
    pairs = set()
    for cross in crosses if isinstance(crosses, list | tuple) else [crosses]:
        pair = [name.strip() for name in cross.split("*")] if isinstance(cross, str) else cross
        if not isinstance(pair, list | tuple) or len(pair) != 2 or not all(name in names for name in pair):
            raise InputError(
                f"Cannot use the cross {cross!r}. Write crosses like a*b,a*c or as all, from these features: "
                f"{', '.join(names)}."
            )
        pairs.add(tuple(sorted(map(names.index, pair))))
        if len(pairs) > MOST_CROSSES:
            raise InputError(f"That is more than {MOST_CROSSES:,} crosses. Name those that matter, like a*b,a*c.")
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def _rows_of(columns: list[NDArray[Any]], rows: Indices | slice) -> NDArray[Any]:
    return np.array([column[rows] for column in columns]).T.copy()


def _learn_rows(
    model: FtrlScorer, columns: list[NDArray[Any]], feedback: Feedback, threads: int | None
) -> tuple[FtrlScorer, float]:
    """The model after these rows, and their summed loss."""
    hasher, place_of = model.hasher.packed(model.used)
    table = np.zeros((len(place_of), 3))
    table[model.used if hasher.renumbered is None else hasher.renumbered[model.used], :PENDING] = model.state
    inputs, sketch, first = model.inputs, model.sketch, 0

    def step(places: Codes, values: Matrix, part: Feedback) -> Matrix:
        return learn(table, model.rule, places, values, part.positive, part.negative, part.offset)

    scores = [np.zeros(0, np.float32)]
    with ThreadPoolExecutor(1) as learner:  # it takes one block while the next is made ready
        pending = None
        while first < len(feedback.rows):
            advance("Learning row by row", first, len(feedback.rows))
            rows = slice(first, first + min(ROWS_A_BLOCK, sketch.redrawn_at - sketch.seen))
            block = _rows_of(columns, rows)
            terms = hasher.terms(inputs, block)
            scores += [pending.result()] if pending else []
            pending = learner.submit(step, *terms, feedback.take(rows))
            if threads == 1:
                pending.result()
            sketch = sketch.after(block.take(inputs.numeric, axis=1))
            if sketch.lines is not inputs.lines:
                inputs = Inputs(inputs.sizes, sketch.lines)
            first += len(block)
        scores += [pending.result()] if pending else []
    loss = feedback.loss(np.concatenate(scores))[0]
    used = np.flatnonzero(table[:, N])
    used = used[np.argsort(place_of[used])]
    return replace(model, inputs=inputs, sketch=sketch, used=place_of[used], state=table[used, :PENDING]), loss


def _variances(model: FtrlScorer, sample: NDArray[Any]) -> Floats:
    """A cross's variance is shared between its two features."""
    blocks = model.inputs.blocks(sample)
    by_term = np.mean([model.parts(block).var(axis=0) for block in blocks], axis=0)
    singles, crosses = np.split(by_term, [model.n_features])
    features = np.concatenate((model.inputs.numeric, model.inputs.categorical, model.hasher.crosses.ravel()))
    return np.asarray(np.bincount(features, np.append(singles, np.repeat(crosses / 2, 2))), np.float64)
