"""The field-aware factorisation machine itself (Juan, Zhuang, Chin and Lin, 2016), for rows of one token a field.

    score = sum over fields a: biases[token a]  +  scale * sum over a < b: vectors[token a, b] . vectors[token b, a]

A row's vectors are copied out and transposed once. The score and the step then run over plain long arrays, at the
processor's full vector width rather than that of one short vector.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.rankers.linear.feedback import Feedback
from clickrank.rankers.linear.inputs import Codes
from clickrank.rankers.linear.vector import prefetch, vector_kernel
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Indices

LANES = 4  # factors move in blocks of this many, which is one complex128; a last block is padded with zeros
CACHE_LINE = 16  # values
LEVEL_RATE = 0.125  # of the vectors' rate


@dataclass(frozen=True, eq=False)
class Factors:
    biases: Matrix  # by token
    vectors: Matrix  # tokens x blocks x fields x LANES

    @property
    def scale(self) -> float:
        """The product of two values in a row of unit length."""
        return 1 / int(self.vectors.shape[2])

    @property
    def flat(self) -> Matrix:
        return self.vectors.reshape(len(self.vectors), -1)

    def copy(self) -> "Factors":
        return Factors(self.biases.copy(), self.vectors.copy())

    def scores(self, tokens: Codes) -> Matrix:
        return _score_rows(self.biases, self.flat, tokens, np.float32(self.scale))


class Learner:
    """AdaGrad on the vectors, in place, and on one level for all rows. The biases stay as they are."""

    def __init__(self, factors: Factors, learning_rate: float, l2: float) -> None:
        self.factors, self.squares = factors, np.ones_like(factors.flat)
        self.level = np.array([0, 1], np.float32)  # and its summed squares
        self.rule = np.array([factors.scale, learning_rate, l2, learning_rate * LEVEL_RATE], np.float32)

    def learn(self, tokens: Codes, feedback: Feedback, order: Indices) -> None:
        """One step for each of these rows."""
        part, state = feedback.take(order), (self.factors.biases, self.factors.flat, self.squares, self.level)
        _learn_rows(*state, tokens.take(order, 0), part.positive, part.negative, part.offset, self.rule)


@vector_kernel
def _score_row(
    biases: Matrix, vectors: Matrix, tokens: Codes, row: int, scale: np.float32, own: Matrix, facing: Matrix
) -> np.float32:
    """Also leaves in `facing[a]` the vectors that those of field a meet. Its part for a itself stays 0."""
    n_fields, width = own.shape
    linear = np.float32(0)
    for field in range(n_fields):
        token = np.uint32(tokens[row, field])
        linear += biases[token]
        for at in range(width):
            own[field, at] = vectors[token, at]
    source, target = own.view(np.complex128), facing.view(np.complex128)
    for first in range(0, width // LANES, n_fields):
        for field in range(n_fields):
            column = np.uint64(first + field)
            for other in range(n_fields):
                target[field, np.uint64(first + other)] = source[other, column]
            target[field, column] = 0
    left, right = own.reshape(-1), facing.reshape(-1)
    pairs = np.float32(0)
    for at in range(len(left)):
        pairs += left[at] * right[at]
    return linear + pairs * scale / np.float32(2)


@vector_kernel
def _score_rows(biases: Matrix, vectors: Matrix, tokens: Codes, scale: np.float32) -> Matrix:
    own = np.empty((tokens.shape[1], vectors.shape[1]), np.float32)
    facing, scores = np.empty_like(own), np.empty(len(tokens), np.float32)
    for row in range(len(tokens)):
        scores[row] = _score_row(biases, vectors, tokens, row, scale, own, facing)
    return scores


@vector_kernel
def _learn_rows(
    biases: Matrix,
    vectors: Matrix,
    squares: Matrix,
    level: Matrix,
    tokens: Codes,
    positive: Matrix,
    negative: Matrix,
    offset: Matrix,
    rule: NDArray[np.float32],
) -> None:
    scale, rate, l2, level_rate = rule[0], rule[1], rule[2], rule[3]
    own = np.empty((tokens.shape[1], vectors.shape[1]), np.float32)
    facing = np.empty_like(own)
    for row in range(len(tokens)):
        logit = _score_row(biases, vectors, tokens, row, scale, own, facing) + offset[row] + level[0]
        slope = np.float32((positive[row] + negative[row]) / (1 + np.exp(-max(logit, -50.0))) - positive[row])
        level[1] += slope * slope
        level[0] -= level_rate * slope / np.sqrt(level[1])
        kappa = slope * scale
        for field in range(len(own)):
            token, following = np.uint32(tokens[row, field]), tokens[min(row + 1, len(tokens) - 1), field]
            for at in range(0, own.shape[1], CACHE_LINE):
                prefetch(vectors, following, at)
                prefetch(squares, following, at)
            for at in range(own.shape[1]):
                gradient = l2 * own[field, at] + kappa * facing[field, at]
                total = squares[token, at] + gradient * gradient
                squares[token, at] = total
                vectors[token, at] = own[field, at] - rate * gradient / np.sqrt(total)
