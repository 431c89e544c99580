"""RankSVM (Joachims, 2002), which with inverse weights is Propensity SVM-Rank (Joachims, Swaminathan, Schnabel, 2017).

    |w|^2 / 2 + (C / n) * sum over rows i with feedback: value_i * sum over the list's other rows j: hinge(s_i - s_j)

The other rows include those with feedback: that keeps the loss linear in the feedback, so that weights debias it.
Pairs are walked list by list and never stored. The hinge's corner is rounded, for L-BFGS.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError, check_choice, check_number
from clickrank.progress import advance
from clickrank.rankers.linear.design import SCALES, Design, read_design
from clickrank.rankers.linear.judging import held_rows
from clickrank.rankers.linear.options import chosen
from clickrank.rankers.linear.solver import Curvature, minimise
from clickrank.rankers.linear.vector import vector_kernel
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats, Indices, uniform

CORNER = 0.2  # the width of the rounded part, around the margin of 1; the hinge rises by CORNER / 8 at most
LONGEST_LIST = 2000  # a longer one is dealt into parts, whose pairs stand for all of its own
RIDGES = 4.0 ** -np.arange(10)  # those that are tried, for each unit of the pairs' summed weight
RIDGE_WITHOUT_A_SPLIT = 0.1
ROUGHLY = 3e-5  # how well the fits that are only compared settle


@dataclass(frozen=True)
class Options:
    c: float | None = None
    scale: str = "rank"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, SCALES)
        if self.c is not None:
            check_number("c", self.c, 1e-9, 1e9)


@dataclass(frozen=True)
class Pairs:
    group: Indices  # by row, rising: the rows of one group are compared
    value: Matrix  # by row

    @property
    def starts(self) -> Indices:
        return np.flatnonzero(np.diff(self.group, prepend=-1, append=-1))


class Problem:
    """The pairs of some rows, ready to be solved for any ridge."""

    def __init__(self, design: Design, pairs: Pairs) -> None:
        self.design, self.value, self.starts = design, pairs.value, pairs.starts
        sizes, sums = np.diff(self.starts), np.add.reduceat(self.value, self.starts[:-1])
        self.weight = float(sums @ (sizes - 1))
        # A row's share of the pairs' weight. About a third of the pairs lie within a unit of the corner.
        share = self.value * np.repeat(sizes - 2, sizes) + np.repeat(sums, sizes)
        self.curvature = Curvature.of(design, (share / 3).astype(np.float32))

    def loss(self, scores: Matrix) -> tuple[float, Matrix]:
        gradient = np.zeros(len(scores), np.float32)
        return _hinges(self.starts, self.value, scores, gradient), gradient

    def solve(self, ridge: float, start: Floats | None = None, **precision: float) -> Floats:
        ridges = np.full(self.design.n_weights, ridge)
        first = np.zeros(len(ridges)) if start is None else start
        return minimise(self.design, self.loss, ridges, self.curvature, first, **precision)


def train(task: Task) -> Trained:
    options = chosen(Options(), "ranksvm", task.settings)
    rows, pairs = _compared(task)
    advance("Reading features")
    design = read_design(task.log, rows, options.scale)
    _centre(design.dense, pairs.starts)
    problem, earning = Problem(design, pairs), int(np.count_nonzero(pairs.value))
    advance("Fitting the linear model")
    if options.c is not None:
        ridge, start, training = earning / options.c, None, Training(0)
    elif split := held_rows(task, rows):
        ridge, start, curve = _best_ridge(design, pairs, split[0])
        note = f"Held-out lists chose c={earning / ridge:.3g}."
        training = Training(0, split[1], "hinge loss", curve, (note,))
    else:
        ridge, start = RIDGE_WITHOUT_A_SPLIT * problem.weight, None
        training = Training(0, notes=(f"There is too little feedback to hold any out, so c={earning / ridge:.3g}.",))
    return Trained(replace(design.scorer(problem.solve(ridge, start)), intercept=0.0), training)


def _compared(task: Task) -> tuple[Indices, Pairs]:
    """The rows of the lists that have feedback and a second row."""
    log, value = task.log, task.weighted_worth
    sizes = np.add.reduceat(~log.pinned, log.starts[:-1], dtype=np.int64)
    useful = (np.add.reduceat(value, log.starts[:-1]) > 0) & (sizes > 1)
    rows = np.flatnonzero(useful[log.list_of_row] & ~log.pinned)
    if not len(rows):
        raise InputError(f"No list of {log.name} has both feedback and a second item to compare it with.")
    lists = log.list_of_row[rows]
    parts = -(-sizes // LONGEST_LIST)
    group = (np.cumsum(parts) - parts)[lists]
    if parts.max() > 1:
        group += (uniform(rows.astype(np.uint64), task.settings.seed) * parts[lists]).astype(np.int64)
        order = np.argsort(group, kind="stable")
        rows, lists, group = rows[order], lists[order], group[order]
    return rows, Pairs(group, (value[rows] * parts[lists]).astype(np.float32))


def _centre(dense: Matrix, starts: Indices) -> None:
    """Take each group's mean off. No pair notices, and what is left shows the loss's curvature."""
    sizes = np.diff(starts)
    for term in dense:
        term -= np.repeat((np.add.reduceat(term, starts[:-1]) / sizes).astype(np.float32), sizes)


def _best_ridge(design: Design, pairs: Pairs, held: NDArray[np.bool_]) -> tuple[float, Floats, tuple[float, ...]]:
    """Relax the ridge until the held-out loss stops falling. Also give the weights there, and the losses."""
    learned, judged = (
        Problem(design.take(keep), Pairs(pairs.group[keep], pairs.value[keep])) for keep in (~held, held)
    )
    curve: list[float] = []
    best, weights = RIDGES[0], np.zeros(design.n_weights)
    for ridge in RIDGES:
        advance("Choosing the ridge", len(curve))
        tried = learned.solve(ridge * learned.weight, weights, settled=ROUGHLY)
        curve.append(judged.loss(judged.design.scores(tried))[0] / judged.weight)
        if len(curve) > 1 and curve[-1] > curve[-2] * (1 - ROUGHLY):
            break
        best, weights = ridge, tried
    return float(best * learned.weight), weights, tuple(curve)


@vector_kernel
def _hinges(starts: Indices, value: Matrix, scores: Matrix, gradient: Matrix) -> float:
    zero, one, half, corner = np.float32(0), np.float32(1), np.float32(0.5), np.float32(CORNER)
    total = 0.0
    for group in range(len(starts) - 1):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        for row in range(first, end):
            weight = value[row]
            if weight > 0:
                bar = scores[row] - one - corner * half
                hinges = slopes = zero
                for other in range(first, end):
                    short = scores[other] - bar
                    slope = min(max(short / corner, zero), one)
                    hinges += slope * (short - slope * corner * half)
                    slopes += slope
                    gradient[other] += weight * slope
                gradient[row] -= weight * slopes
                total += weight * (hinges - one)  # the row's pair with itself has a hinge of 1
    return total
