"""The options of the neural rankers, with their defaults and checks."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import torch

from clickrank.errors import InputError, check_choice, check_count, check_number
from clickrank.rankers.task import Task

COUNTS = {
    "embedding": (1, 1024),
    "rare": (1, 10**9),
    "vocabulary": (1, 10**8),
    "batch": (2, 10**7),
    "epochs": (1, 100_000),
    "patience": (1, 10_000),
    "experts": (0, 256),
    "positions": (1, 1000),
    "history": (1, 10_000),
    "width": (2, 4096),
    "heads": (1, 64),
    "blocks": (0, 64),
}
AMOUNTS = {"dropout": (0, 0.9), "weight_decay": (0, 100), "anchor": (0, 1000), "position_dropout": (0, 0.9)}
WIDEST_LAYER, MOST_LAYERS = 16_384, 64
# Every other option belongs to all the neural rankers.
RESTRICTED = ("experts", "anchor", "position_dropout", "positions", "history", "width", "heads", "blocks")


@dataclass(frozen=True)
class Options:
    """docs/neural.md explains each. None leaves the choice to the size of the log."""

    hidden: Sequence[int] = (128, 64)
    embedding: int = 8
    rare: int = 10
    vocabulary: int = 100_000
    dropout: float = 0.0
    tower: Any = None
    batch: int | None = None
    epochs: int | None = None
    patience: int = 4
    weight_decay: float | None = None
    device: str = "cpu"
    checkpoint: str | os.PathLike[str] | None = None

    experts: int = 0
    anchor: float = 20.0
    position_dropout: float = 0.1

    positions: int = 32
    history: int = 100
    width: int = 32
    heads: int = 2
    blocks: int = 2

    @classmethod
    def of(cls, task: Task, further: Sequence[str] = ()) -> Self:
        """`further` names the restricted options that this ranker and correction have a use for."""
        known = [field.name for field in fields(cls) if field.name in further or field.name not in RESTRICTED]
        given = dict(task.settings.parameters)
        for name in given:
            check_choice(f"option (with debias={task.debias!r})", name, known)
        if isinstance(given.get("hidden"), int):
            given["hidden"] = [given["hidden"]]
        options = cls(**given)
        # Values are counted in the sample, where they have only its share of their rows. One row shows nothing.
        return replace(options, rare=max(math.ceil(options.rare * task.rest.sampled), min(options.rare, 2)))

    def __post_init__(self) -> None:
        for name, (low, high) in COUNTS.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low, high)
        for name, (least, most) in AMOUNTS.items():
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least, most)
        if not isinstance(self.hidden, list | tuple) or not 1 <= len(self.hidden) <= MOST_LAYERS:
            raise InputError(
                f"hidden takes the widths of 1 to {MOST_LAYERS} layers, as in [128, 64], not {self.hidden!r}."
            )
        for width in self.hidden:
            check_count("A hidden layer's width", width, 1, WIDEST_LAYER)
        if self.width % self.heads:
            raise InputError(f"width={self.width} cannot be shared among heads={self.heads}. Use a multiple.")
        if self.tower is not None and not callable(self.tower):
            raise InputError(f"tower takes a torch.nn.Module, or a function that makes one, not {self.tower!r}.")
        if self.checkpoint is not None and not isinstance(self.checkpoint, str | os.PathLike):
            raise InputError(f"checkpoint takes the name of a folder, not {self.checkpoint!r}.")
        _check_device(self.device)


def _check_device(name: Any) -> None:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if str(name) not in present:
        raise InputError(f"PyTorch {torch.__version__} finds no device {name!r} here. It has: {', '.join(present)}.")
