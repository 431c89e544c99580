"""`Layers` for training: PyTorch, making each weight when its name is first used."""

import copy
import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from clickrank.errors import InputError, check_extra
from clickrank.rankers.neural.numpy_layers import NORM_EPSILON, OWN_TOWER, NumpyLayers

TRAINING_ONLY = "position_"  # weights whose names begin so are dropped at serving
TRIAL_ROWS = 8
EMBEDDING_SPREAD = 0.05  # small, so that a value of which little was learned says little


class TorchLayers(nn.Module):
    def __init__(self, device: str, tower: Any = None) -> None:
        """`tower` is the user's own: a module, which is copied, or a function from the inputs' width to one."""
        super().__init__()
        self.device = device
        self.weights: dict[str, nn.Parameter] = {}
        self.tower: nn.Module | None = None
        self._make_tower: Callable[[int], Any] = (
            (lambda _: copy.deepcopy(tower)) if isinstance(tower, nn.Module) else tower
        )

    def weight(self, name: str, make: Callable[..., Tensor], *size: int) -> Tensor:
        if name not in self.weights:
            self.weights[name] = nn.Parameter(make(*size).to(self.device))
            self.register_parameter(name.replace(".", "/"), self.weights[name])
        return self.weights[name]

    def dense(self, name: str, x: Tensor, width: int, zero: bool = False) -> Tensor:
        weight = self.weight(f"{name}.weight", torch.zeros if zero else _random, width, x.shape[-1])
        return functional.linear(x, weight, self.weight(f"{name}.bias", torch.zeros, width))

    def embed(self, name: str, codes: Tensor, rows: int, width: int) -> Tensor:
        table = self.weight(f"{name}.table", lambda: EMBEDDING_SPREAD * torch.randn(rows, width))
        return functional.embedding(codes, table)

    def layer_norm(self, name: str, x: Tensor) -> Tensor:
        scale = self.weight(f"{name}.scale", torch.ones, x.shape[-1])
        bias = self.weight(f"{name}.bias", torch.zeros, x.shape[-1])
        return functional.layer_norm(x, x.shape[-1:], scale, bias, NORM_EPSILON)

    def own_tower(self, x: Tensor) -> Tensor:
        if self.tower is None:
            self._trial = torch.randn(TRIAL_ROWS, x.shape[-1])
            self.tower = _tried(self._make_tower(x.shape[-1]), self._trial).to(self.device).train(self.training)
        out: Tensor = self.tower(x)
        return out

    def relu(self, x: Tensor) -> Tensor:
        return torch.relu(x)

    def softmax(self, x: Tensor) -> Tensor:
        return torch.softmax(x, -1)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), -1)

    def dropout(self, x: Tensor, share: float) -> Tensor:
        return functional.dropout(x, share) if share and self.training else x

    def dropped(self, x: Tensor, share: float) -> Tensor:
        return (torch.rand_like(x) < (share if self.training else 0)).to(x.dtype)

    def served(self) -> dict[str, NDArray[Any]]:
        """The weights that scoring needs, as plain arrays."""
        kept = {name: weight for name, weight in self.weights.items() if not name.startswith(TRAINING_ONLY)}
        arrays = {name: weight.detach().cpu().numpy().copy() for name, weight in kept.items()}
        if self.tower is not None:
            arrays[OWN_TOWER] = _as_onnx(copy.deepcopy(self.tower).cpu().eval(), self._trial)
        return arrays


def _random(width: int, inputs: int) -> Tensor:
    """As `nn.Linear` starts."""
    return (2 * torch.rand(width, inputs) - 1) / math.sqrt(inputs)


def _tried(module: Any, trial: Tensor) -> nn.Module:
    """Find out now, not after training, whether a user's tower fits and can be saved."""
    if not isinstance(module, nn.Module):
        raise InputError(f"The function given as tower must return a torch.nn.Module, not {type(module).__name__}.")
    advice = "Begin it with nn.LazyLinear, or pass a function that makes the module from that width."
    try:
        out = module.cpu().eval()(trial)
    except RuntimeError as error:
        raise InputError(f"The tower fails on a batch of width {trial.shape[1]} ({error}). {advice}") from error
    if not isinstance(out, Tensor) or out.ndim != 2 or len(out) != len(trial):
        raise InputError("The tower must return one matrix, with a row for each row that it is given.")
    _as_onnx(module, trial)
    return module


@torch.no_grad()
def _as_onnx(module: nn.Module, trial: Tensor) -> NDArray[np.uint8]:
    """A graph of standard operators and its weights, which is data: loading it runs none of the user's code."""
    check_extra("onnx", "A tower of your own", "onnx", "onnxruntime")
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter takes seconds and another package
        try:
            axes = {"x": {0: "rows"}}
            torch.onnx.export(module, (trial,), file, dynamo=False, input_names=["x"], dynamic_axes=axes)  # type: ignore[arg-type]
        except RuntimeError as error:
            raise InputError(f"The tower cannot be saved, as PyTorch cannot write it as ONNX: {error}") from error
    graph, other = np.frombuffer(file.getvalue(), np.uint8), -trial[1:]
    if not np.allclose(NumpyLayers({OWN_TOWER: graph}).own_tower(other.numpy()), module(other), 1e-3, 1e-3):
        raise InputError("The tower cannot be saved: as ONNX it gives other results. Remove any branch on its input.")
    return graph
