"""The default loss: a group's feedback goes to its rows in proportion to `exposure * exp(score)`.

With examination as the exposure, this is the position-based click model given each list's number of clicks. The bias
is in the likelihood, so no row needs a large weight.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.trees.examples import Examples, Floats, Indices

Derivatives = tuple[NDArray[np.float32], NDArray[np.float32]]


class Softmax:
    measure = "log loss for each click"

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        self.totals = examples.sums(examples.target)
        self.total = float(self.totals.sum())

    def derivatives(self, scores: Floats) -> Derivatives:
        """The gradient and the Hessian's diagonal."""
        gradient, hessian = np.empty(len(scores), np.float32), np.empty(len(scores), np.float32)
        examples = self.examples
        _derivatives(
            np.exp(scores), examples.exposure, examples.target, examples.starts, self.totals, gradient, hessian
        )
        return gradient, hessian

    def expected(self, scores: Floats) -> Floats:
        """Each row's share of its group's target."""
        rate = self.examples.exposure * np.exp(scores)
        return rate * (self.totals / self.examples.sums(rate))[self.examples.group]

    def value(self, scores: Floats) -> float:
        """The summed negative log likelihood."""
        examples = self.examples
        with np.errstate(over="ignore", divide="ignore"):  # a step that overshoots so far has no finite loss
            normaliser = np.log(examples.sums(examples.exposure * np.exp(scores)))
        if not np.isfinite(normaliser).all():
            return np.inf
        return float((self.totals * normaliser).sum() - (examples.target * scores).sum() - self._from_exposure)

    @cached_property
    def _from_exposure(self) -> float:
        return float((self.examples.target * np.log(self.examples.exposure)).sum())


@kernel
def _derivatives(
    rate: Floats,
    exposure: Floats,
    target: Floats,
    starts: Indices,
    totals: Floats,
    gradient: NDArray[np.float32],
    hessian: NDArray[np.float32],
) -> None:
    for group in range(len(totals)):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        normaliser = 0.0
        for row in range(first, end):
            normaliser += rate[row] * exposure[row]
        inverse = 1 / normaliser
        for row in range(first, end):
            share = rate[row] * exposure[row] * inverse
            gradient[row] = totals[group] * share - target[row]
            hessian[row] = totals[group] * share * (1 - share)
