"""A trained network as it is served: features in, one score out, and no position anywhere."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.rankers.neural.inputs import Codes, Inputs, Numbers
from clickrank.rankers.neural.network import Shape, outputs
from clickrank.rankers.neural.numpy_layers import NumpyLayers
from clickrank.trees.examples import Floats

BLOCK = 4096  # rows scored at once, so that memory does not grow with their number


@dataclass(frozen=True)
class Blend:
    """How the tasks' outputs become a score: the logarithm of a row's expected worth, up to a constant."""

    levels: list[float]  # added to each task's output
    weights: dict[str, float] = field(default_factory=dict)  # of a click, a purchase and an order of average value
    chance: bool = False  # take the click's log chance, not its log odds

    def __call__(self, tasks: Floats) -> Floats:
        click, *later = (tasks + self.levels).T
        score: Floats = log_sigmoid(click) if self.chance else click
        if not later:
            return score
        conversion, *value = later
        per_purchase = self.weights["purchase"] + (self.weights["revenue"] * np.exp(value[0]) if value else 0)
        per_click: Floats = self.weights["click"] + np.exp(log_sigmoid(conversion)) * per_purchase
        return score + np.log(per_click)


def log_sigmoid(logits: Floats) -> Floats:
    return -np.logaddexp(0, -logits)


@dataclass(eq=False)
class NeuralScorer:
    inputs: Inputs
    shape: Shape
    layers: NumpyLayers
    blend: Blend
    sensitivity: Floats  # by feature

    def __post_init__(self) -> None:
        self.n_features = self.inputs.n_features

    def predict(self, matrix: NDArray[Any]) -> Floats:
        scores = np.empty(len(matrix), np.float32)
        for start in range(0, len(matrix), BLOCK):
            block = matrix[start : start + BLOCK]
            scores[start : start + BLOCK] = self._score(*self.inputs.prepare(block.T, len(block)))
        return scores.astype(np.float64)

    def _score(self, numbers: Numbers, codes: Codes) -> Floats:
        return self.blend(outputs(self.layers, self.shape, numbers, codes))

    def parts(self) -> dict[str, Any]:
        """The fields that every neural scorer has, from which to make one that has more."""
        return {part.name: getattr(self, part.name) for part in fields(NeuralScorer)}

    def importance(self) -> Floats:
        """The mean squared change in the score when one feature is swapped between training rows."""
        return self.sensitivity

    def measured(self, numbers: Numbers, codes: Codes) -> Self:
        """With the importances that these prepared rows show. They must be in a random order."""
        scores, changes = self._score(numbers, codes), np.empty(self.n_features)
        for feature in range(self.n_features):
            swapped = (
                np.where(self.inputs.number_features == feature, numbers[::-1], numbers),
                np.where(self.inputs.categorical == feature, codes[::-1], codes),
            )
            changes[feature] = np.square(self._score(*swapped) - scores).mean()
        return replace(self, sensitivity=changes)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        weights = {f"weights.{name}": array for name, array in self.layers.weights.items()}
        described = {"shape": as_array(self.shape), "blend": as_array(self.blend)}
        return {**self.inputs.to_arrays(), **weights, **described, "sensitivity": self.sensitivity}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        weights = {name.removeprefix("weights."): arrays[name] for name in arrays if name.startswith("weights.")}
        shape, blend = Shape(**from_array(arrays["shape"])), Blend(**from_array(arrays["blend"]))
        scorer = cls(Inputs.from_arrays(arrays), shape, NumpyLayers(weights), blend, arrays["sensitivity"])
        finite = all(np.isfinite(array).all() for array in weights.values())
        if not finite or not np.isfinite(scorer.predict(np.full((1, scorer.n_features), np.nan))).all():
            raise InputError("The model is damaged: its network has a weight that is not a number.")
        return scorer


def as_array(described: Any) -> NDArray[np.uint8]:
    """A dataclass as the bytes of its JSON."""
    return np.frombuffer(json.dumps(asdict(described)).encode(), np.uint8)


def from_array(array: NDArray[Any]) -> Any:
    return json.loads(array.tobytes())
