"""Unlike ways for relevance to depend on features.

Each maker draws a function at random. The function takes features on a standard normal scale, a row for each feature
and a column for each item, and returns a value for each item, on no particular scale.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Function = Callable[[Matrix], Matrix]

MOST_USED = 12  # A few features matter and the rest are noise, as in most real tables.
PAIRS = 5
RULES = 16


def _weighted_features(features: int, rng: np.random.Generator) -> list[tuple[int, float]]:
    used = rng.permutation(features)[:MOST_USED]
    weights = rng.choice([-1, 1], len(used)) * rng.uniform(0.2, 1.0, len(used))
    return list(zip(used.tolist(), weights.tolist(), strict=True))


def _sum_of(terms: list[Function]) -> Function:
    def total(values: Matrix) -> Matrix:
        result = np.zeros(values.shape[1], dtype=np.float32)
        for term in terms:
            result += term(values)
        return result

    return total


def linear(features: int, rng: np.random.Generator) -> Function:
    """A weighted sum."""

    def term(feature: int, weight: float) -> Function:
        return lambda values: weight * values[feature]

    return _sum_of([term(*pair) for pair in _weighted_features(features, rng)])


def _products(features: int, rng: np.random.Generator) -> list[Function]:
    def term() -> Function:
        first, second = rng.integers(features, size=2)
        weight = float(rng.choice([-1, 1]) * rng.uniform(0.3, 0.8))
        return lambda values: weight * np.tanh(values[first]) * values[second]

    return [term() for _ in range(PAIRS)]


def smooth(features: int, rng: np.random.Generator) -> Function:
    """Trends, waves and sweet spots, with interactions between pairs of features."""
    forms: list[Function] = [
        lambda x: x,
        lambda x: 1.3 * np.tanh(1.5 * x),
        lambda x: 1.3 * np.sin(1.5 * x),
        lambda x: 2.5 * np.exp(-x * x),
    ]

    def term(form: Function, feature: int, weight: float) -> Function:
        centre = rng.uniform(-0.7, 0.7)
        return lambda values: weight * form(values[feature] - centre)

    used = _weighted_features(features, rng)
    return _sum_of([term(forms[n % len(forms)], *pair) for n, pair in enumerate(used)] + _products(features, rng))


def steps(features: int, rng: np.random.Generator) -> Function:
    """Rules of one to three thresholds, as in a tree. Nothing changes between the thresholds."""
    used = [feature for feature, _ in _weighted_features(features, rng)]

    def rule(depth: int) -> Function:
        tested = rng.choice(used, min(depth, len(used)), replace=False)
        thresholds = rng.uniform(-0.9, 0.9, (len(tested), 1))
        above = rng.random((len(tested), 1)) < 0.5
        weight = np.float32(rng.choice([-1, 1]) * rng.uniform(0.5, 1.0) * depth**0.5)
        return lambda values: weight * ((values[tested] > thresholds) == above).all(axis=0)

    return _sum_of([rule(1 + n % 3) for n in range(RULES)])


def skewed(features: int, rng: np.random.Generator) -> Function:
    """Effects that level off or that only begin in a feature's tail, with interactions."""

    def term(saturates: bool, feature: int, weight: float) -> Function:
        knee = rng.uniform(0.0, 1.0)
        if saturates:
            return lambda values: weight * np.minimum(values[feature], knee)
        return lambda values: 2 * weight * np.maximum(values[feature], knee)

    used = _weighted_features(features, rng)
    return _sum_of([term(n % 2 == 0, *pair) for n, pair in enumerate(used)] + _products(features, rng))


RELEVANCE = {"linear": linear, "smooth": smooth, "steps": steps, "skewed": skewed}
