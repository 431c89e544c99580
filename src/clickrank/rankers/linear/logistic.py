"""Regularised logistic regression.

The numbers' weights are assumed to share one normal prior, and each categorical feature's to have their own. The
priors' spreads are estimated from the log (MacKay, 1992), so a feature that is noise is shrunk and nothing is held out.
"""

from dataclasses import dataclass

import numpy as np

from clickrank.errors import check_choice, check_number
from clickrank.log import Log
from clickrank.progress import advance
from clickrank.rankers.linear.design import SCALES, Design, read_design
from clickrank.rankers.linear.feedback import Feedback, feedback_of
from clickrank.rankers.linear.options import chosen
from clickrank.rankers.linear.solver import SETTLED, Curvature, Whitening, minimise
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats

STAGE = "Fitting the linear model"
FIRST_RIDGE = 10.0
INTERCEPT_RIDGE = 1e-6  # next to none, but enough when every row is clicked
TYPICAL_WEIGHT = 0.1  # one made-up weight of this size keeps a prior from collapsing where the log says little
MOST_ROUNDS = 5
ROUGHLY = 1e-4  # how well a round settles while the ridge may still change
TERMS_FOR_DISPERSION = 8


@dataclass(frozen=True)
class Options:
    l2: float | None = None
    scale: str = "rank"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, SCALES)
        if self.l2 is not None:
            check_number("l2", self.l2, 1e-6, 1e12)


def train(task: Task) -> Trained:
    options = chosen(Options(), "logistic", task.settings)
    feedback = feedback_of(task)
    advance("Reading features")
    design = read_design(task.log, feedback.rows, options.scale)
    return Trained(design.scorer(fit_weights(task.log, design, feedback, options.l2)), Training(0))


def fit_weights(
    log: Log, design: Design, feedback: Feedback, l2: float | None = None, settled: float = SETTLED
) -> Floats:
    advance(STAGE)
    weights, ridge = np.zeros(design.n_weights), np.full(design.n_weights, float(l2 or FIRST_RIDGE))
    weights[0], ridge[0] = feedback.level(), INTERCEPT_RIDGE
    curvature = Curvature.of(design, feedback.curvature(np.full(len(feedback.rows), weights[0], np.float32)))
    for _ in range(MOST_ROUNDS if l2 is None else 0):
        weights = minimise(design, feedback.loss, ridge, curvature, weights, ROUGHLY)
        scores = design.scores(weights)
        curvature = Curvature.of(design, feedback.curvature(scores))
        noise = _dispersion(log, design, feedback, scores, curvature)
        before, ridge = ridge, _likeliest_ridge(design, curvature, weights, ridge, noise)
        promised = np.square(Whitening(curvature, ridge)((ridge - before) * weights)).sum() / 2
        if promised < noise * max(1, len(weights) / 100):
            break
    return minimise(design, feedback.loss, ridge, curvature, weights, settled)


def _dispersion(log: Log, design: Design, feedback: Feedback, scores: Matrix, curvature: Curvature) -> float:
    """How many times noisier the gradient is than the loss assumes. The rows of one query share their luck."""
    gradient = feedback.loss(scores)[1]
    lists = log.list_of_row[feedback.rows]
    firsts = np.flatnonzero(np.diff(lists, prepend=-1))
    terms = np.unique(np.linspace(0, len(design.dense) - 1, TERMS_FOR_DISPERSION).astype(int))
    squares = 0.0
    for term in terms:
        pulls = gradient * design.dense[term]
        if len(firsts) < len(lists):
            pulls = np.add.reduceat(pulls, firsts)
        squares += float(np.square(pulls if log.query is None else np.bincount(log.query[lists[firsts]], pulls)).sum())
    expected = float(np.diag(curvature.gram)[terms].sum())
    # With few queries, the fit hides their noise. It is at least that of independent rows.
    independent = float(gradient @ gradient) / float(feedback.curvature(scores).sum() + 1e-9)
    return max(squares / (expected + 1e-9), independent, 1e-3)


def _likeliest_ridge(design: Design, curvature: Curvature, weights: Floats, ridge: Floats, noise: float) -> Floats:
    """Each block of weights is judged on the loss's quadratic approximation, with the other blocks as they are."""
    gram, width, starts = curvature.gram, len(design.dense), design.inputs.starts
    values, vectors = np.linalg.eigh(gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / (gram[0, 0] + ridge[0]))
    spreads = [np.maximum(values, 0), *np.split(curvature.levels, starts[1:])[:-1]]
    blocks = [vectors.T @ weights[1:width], *np.split(weights[width:], starts[1:])[:-1]]
    better = ridge.copy()
    for first, spread, block in zip([1, *(width + starts[:-1])], spreads, blocks, strict=True):
        if len(block):
            better[first : first + len(block)] = _block_ridge(spread, (spread + ridge[first]) * block, noise)
    return better


def _block_ridge(curvature: Floats, pull: Floats, noise: float) -> float:
    """MacKay's update, for independent weights that would be `pull / (curvature + ridge)`."""
    ridge = noise * FIRST_RIDGE
    for _ in range(20):
        shrunk = 1 / (curvature + ridge)
        ridge = noise * (curvature @ shrunk + 1) / (np.square(pull * shrunk).sum() + TYPICAL_WEIGHT**2)
    return float(ridge)
