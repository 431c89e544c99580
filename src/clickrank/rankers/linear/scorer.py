"""The scorer of `logistic` and `ranksvm`: a weight for each number, each gap and each category."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.log import Encoder
from clickrank.rankers.linear.inputs import Inputs
from clickrank.rankers.linear.stored import Arrays, stored
from clickrank.trees.examples import Floats

QUARTILE = 0.6745  # of the normal distribution


@dataclass(frozen=True, eq=False)
class LinearScorer:
    inputs: Inputs
    intercept: float
    number_weights: Floats  # by numeric feature, for its height
    gap_weights: Floats  # by numeric feature, for its being missing
    level_weights: Floats  # in the order of `inputs.starts`
    variances: Floats  # by feature: of its part of the score, in training

    @property
    def n_features(self) -> int:
        return len(self.inputs.sizes)

    def predict(self, matrix: NDArray[Any]) -> Floats:
        return np.concatenate([self._score(block) for block in self.inputs.blocks(matrix)])

    def _score(self, block: NDArray[Any]) -> Floats:
        # A matrix product would round each row in its own way, and equal rows would no longer tie.
        terms = np.where(self.inputs.gaps(block), self.gap_weights, self.inputs.numbers(block) * self.number_weights)
        scores: Floats = terms.sum(axis=1) + self.intercept
        if len(self.level_weights):
            scores += self.level_weights.take(self.inputs.levels(block)).sum(axis=1)
        return scores

    def importance(self) -> Floats:
        return self.variances

    def coefficients(self, encoder: Encoder) -> dict[str, list[Any]]:
        """A row for each weight. `per_unit` restates a number's in its own units, over its middle half."""
        inputs = self.inputs
        rows: list[tuple[Any, ...]] = [(None, "intercept", None, self.intercept, None)]
        numbers = zip(inputs.lines, self.number_weights.tolist(), self.gap_weights.tolist(), strict=True)
        levels = iter(np.split(self.level_weights, inputs.starts[1:]))
        for name in encoder.names:
            if name in encoder.categories:
                gap, *weights = next(levels).tolist()
                texts = encoder.categories[name]
                rows += [(name, "category", text, weight, None) for text, weight in zip(texts, weights, strict=False)]
            else:
                line, weight, gap = next(numbers)
                rows.append((name, "number", None, weight, weight * _middle_slope(*line)))
            if gap:
                rows.append((name, "missing", None, gap, None))
        titles = ("feature", "term", "category", "coefficient", "per_unit")
        return {title: list(column) for title, column in zip(titles, zip(*rows, strict=True), strict=True)}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return self.inputs.to_arrays() | {
            "intercept": np.array(self.intercept),
            "number_weights": self.number_weights,
            "gap_weights": self.gap_weights,
            "level_weights": self.level_weights,
            "variances": self.variances,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        inputs = Inputs.from_arrays(arrays)
        return cls(
            inputs,
            float(stored(arrays, "intercept", np.float64)),
            stored(arrays, "number_weights", np.float64, len(inputs.numeric)),
            stored(arrays, "gap_weights", np.float64, len(inputs.numeric)),
            stored(arrays, "level_weights", np.float64, int(inputs.starts[-1])),
            stored(arrays, "variances", np.float64, len(inputs.sizes)),
        )


def _middle_slope(knots: Floats, heights: Floats) -> float:
    ends = np.clip([-QUARTILE, QUARTILE], heights[0], heights[-1])
    low, high = np.interp(ends, heights, knots)
    return float((ends[1] - ends[0]) / (high - low)) if high > low else 0.0
