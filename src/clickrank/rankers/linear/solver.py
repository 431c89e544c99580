"""L-BFGS on a convex loss of the scores plus a ridge, in coordinates where the curvature is about 1 every way."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.rankers.linear.design import Design
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Floats

Loss = Callable[[Matrix], tuple[float, Matrix]]  # from scores to the value and its derivative by each

MOST_STEPS = 300
REMEMBERED_STEPS = 5  # whitening leaves little for more to find, and each costs a pass over all weights
SETTLED = 1e-6  # a step that gains less than this share of the loss is the last; float32 scores allow little better


@dataclass(frozen=True)
class Curvature:
    """The loss's second derivatives: in full between the dense weights, and each level's with itself."""

    gram: Floats
    levels: Floats

    @classmethod
    def of(cls, design: Design, by_row: Matrix) -> "Curvature":
        return cls(design.gram(by_row), design.by_level(by_row))


@dataclass(frozen=True)
class Whitening:
    """The inverse square root of the curvature with its ridge. It is symmetric."""

    curvature: Curvature
    ridge: Floats

    def __call__(self, vector: Floats) -> Floats:
        dense, levels = self._parts
        return np.concatenate((dense @ vector[: len(dense)], levels * vector[len(dense) :]))

    @cached_property
    def _parts(self) -> tuple[Floats, Floats]:
        width = len(self.curvature.gram)
        values, vectors = np.linalg.eigh(self.curvature.gram + np.diag(self.ridge[:width]))
        dense = vectors / np.sqrt(np.maximum(values, values[-1] * 1e-7)) @ vectors.T
        return dense, 1 / np.sqrt(self.curvature.levels + self.ridge[width:])


def minimise(
    design: Design, loss: Loss, ridge: Floats, curvature: Curvature, start: Floats, settled: float = SETTLED
) -> Floats:
    """The weights that minimise `loss(scores) + ridge @ weights**2 / 2`."""
    from scipy.optimize import minimize

    whiten = Whitening(curvature, ridge)

    def at(move: Floats) -> tuple[float, Floats]:
        weights = start + whiten(move)
        value, by_row = loss(design.scores(weights))
        return value + float(ridge @ weights**2) / 2, whiten(design.pull(by_row) + ridge * weights)

    # L-BFGS opens with a step of length 1. In units of the first gradient's length, that is Newton's step.
    origin = np.zeros(len(start))
    first = at(origin)
    unit = float(np.linalg.norm(first[1])) or 1.0

    def objective(move: Floats) -> tuple[float, Floats]:
        value, gradient = at(move * unit) if move.any() else first
        return value, gradient * unit

    found = minimize(
        objective,
        origin,
        jac=True,
        method="L-BFGS-B",
        options={"maxcor": REMEMBERED_STEPS, "ftol": settled, "gtol": 0, "maxiter": MOST_STEPS},
    )
    return start + whiten(found.x * unit)
