"""`Layers` for serving: NumPy, with the weights that training left."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError, check_extra
from clickrank.trees.examples import Floats, Indices

OWN_TOWER = "own_tower"  # among the weights: the bytes of a user's own tower, as an ONNX graph
NORM_EPSILON = 1e-5


class NumpyLayers:
    """Works in float64, so that to float32's precision a row's score does not depend on the rows beside it."""

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.weights = weights
        self._exact = {name: array.astype(np.float64) for name, array in weights.items() if name != OWN_TOWER}

    def dense(self, name: str, x: Floats, width: int, zero: bool = False) -> Floats:
        product = x.reshape(-1, x.shape[-1]) @ self._exact[f"{name}.weight"].T
        product += self._exact[f"{name}.bias"]
        return product.reshape(*x.shape[:-1], width)

    def embed(self, name: str, codes: Indices, rows: int, width: int) -> Floats:
        return self._exact[f"{name}.table"].reshape(rows, width)[codes]

    def layer_norm(self, name: str, x: Floats) -> Floats:
        centred = x - x.mean(-1, keepdims=True)
        standard: Floats = centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + NORM_EPSILON)
        return standard * self._exact[f"{name}.scale"] + self._exact[f"{name}.bias"]

    def own_tower(self, x: Floats) -> Floats:
        return np.asarray(self._session.run(None, {"x": x.astype(np.float32)})[0], np.float64)

    def relu(self, x: Floats) -> Floats:
        return np.maximum(x, 0, out=x)

    def softmax(self, x: Floats) -> Floats:
        powers: Floats = np.exp(x - x.max(-1, keepdims=True))
        powers /= powers.sum(-1, keepdims=True)
        return powers

    def join(self, parts: Sequence[Floats]) -> Floats:
        return np.concatenate(parts, axis=-1)

    def dropout(self, x: Floats, share: float) -> Floats:
        return x

    def dropped(self, x: Floats, share: float) -> float:
        return 0.0

    @cached_property
    def _session(self) -> Any:
        check_extra("onnx", "A model with a tower of your own", "onnxruntime")
        import onnxruntime

        try:
            return onnxruntime.InferenceSession(self.weights[OWN_TOWER].tobytes(), providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise InputError(f"ONNX Runtime cannot run the model's own tower: {error}") from error
