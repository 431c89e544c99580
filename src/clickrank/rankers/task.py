"""What a ranker is given, and what it gives back."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.errors import InputError, check_choice, check_count, check_number
from clickrank.log import Log
from clickrank.log.splits import SPLITS
from clickrank.rankers.objective import Objective
from clickrank.trees.examples import Floats
from clickrank.trees.forest import Forest

WHOLE_NUMBERS = {"trees": (0, 100_000), "leaves": (2, 100_000), "threads": (1, 4096), "seed": (0, 2**63)}


@dataclass(frozen=True)
class Settings:
    """The user's choices. None leaves a choice to the ranker."""

    split: str = "auto"
    trees: int | None = None
    leaves: int | None = None
    learning_rate: float | None = None
    pair_weights: tuple[float, float, float] | None = None
    pair_metric: str | None = None
    threads: int | None = None
    seed: int = 0
    rates: Sequence[Sequence[str]] = ()  # each is the key columns of a corrected rate to use as a feature
    parameters: Mapping[str, Any] = field(default_factory=dict)  # a ranker's own further options, which it checks

    def __post_init__(self) -> None:
        check_choice("split", self.split, SPLITS)
        for name, (low, high) in WHOLE_NUMBERS.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low, high)
        if self.learning_rate is not None:
            check_number("learning_rate", self.learning_rate, 1e-6, 1)
        if self.pair_metric is not None:
            check_choice("pair_metric", self.pair_metric, ("ndcg", "map"))
        if self.pair_weights is not None:
            if np.shape(self.pair_weights) != (3,) or not any(self.pair_weights):
                raise InputError(
                    "pair_weights takes three numbers, not all 0: for a click over no feedback, "
                    "a purchase over no feedback, and a purchase over a click."
                )
            for weight in self.pair_weights:
                check_number("pair_weights", weight, 0, 1e6)

    def to_json(self) -> dict[str, Any]:
        """Parameters that are objects, such as a user's own network, are not kept."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = (str, int, float, list, tuple, dict, np.generic)
        given["parameters"] = {name: value for name, value in self.parameters.items() if isinstance(value, plain)}
        return dict(json.loads(json.dumps(given, default=lambda value: np.asarray(value).tolist())))


class Scorer(Protocol):
    """What a model scores with. Its class also has `from_arrays`, which undoes `to_arrays`."""

    @property
    def n_features(self) -> int: ...

    def predict(self, matrix: NDArray[Any]) -> Floats: ...

    def importance(self) -> Floats:
        """By feature, on any scale."""

    def to_arrays(self) -> dict[str, NDArray[Any]]: ...


@dataclass(frozen=True)
class Rest:
    """The lists that a sample lacks, in random parts. A call reads one, with the sample's features and slots."""

    parts: Sequence[Callable[[], Log]] = ()
    sampled: float = 1.0  # the sample's share of all the lists, its own and these


@dataclass(frozen=True)
class Task:
    """A log with its correction applied, so that a ranker need not know how the bias was estimated."""

    log: Log
    objective: Objective
    debias: str
    bias: Bias | None
    worth: Floats  # by row: the feedback
    weight: Floats  # by slot: how many times feedback there counts
    exposure: Floats  # by slot: what multiplies the chance of feedback there
    settings: Settings
    previous: Scorer | None = None  # a model to continue from
    conversion: Forest | None = None  # what a click is worth, where that varies: see conversion.py
    rest: Rest = Rest()  # if the log is a sample and the ranker can stream

    def over(self, part: Log) -> "Task":
        """The same correction for a part of the rest, with its feedback on the same scale."""
        scale = self.worth.sum() / self.objective.value(self.log).sum()
        return replace(self, log=part, worth=scale * self.objective.value(part, self.log), rest=Rest())

    @property
    def weighted_worth(self) -> Floats:
        return self.worth if (self.weight == 1).all() else self.worth * self.weight[self.log.slot]


@dataclass(frozen=True)
class Training:
    """How a model was trained."""

    trees: int  # boosting rounds, after the additive start
    held_out: str = ""  # what decided when to stop, in plain words
    measure: str = ""
    learning_curve: tuple[float, ...] = ()  # the held-out measure by round, from 0; lower is better
    notes: tuple[str, ...] = ()


HELD_OUT = {"time": "the latest lists", "query": "whole queries", "user": "whole users", "list": "random lists"}


@dataclass(frozen=True)
class Trained:
    scorer: Scorer
    training: Training
    bias: Bias | None = None  # the position effect, where the ranker learns one of its own
