"""`Evaluation`: a predicted lift, what it rests on, and the verdict."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

NOUNS = {"click": "clicks", "purchase": "purchases", "revenue": "revenue", "bid": "ad revenue", "ndcg": "NDCG@10"}
OBJECTIVE = "objective"  # the key of the objective's own lift, beside those of the measures


@dataclass(frozen=True)
class Lift:
    """0.12 means 12% more than the baseline. The interval is 95%, and unbounded where the log says next to nothing."""

    value: float
    low: float = -1.0
    high: float = math.inf

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "cannot tell"

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.high)

    @property
    def interval(self) -> str:
        return f"{self.low:+.1%} to {self.high:+.1%}" if self.bounded else "unknown"

    def __str__(self) -> str:
        return f"{self.value:+.1%} (95% interval: {self.interval})"


Lifts = dict[str, Lift]


@dataclass(frozen=True)
class Shuffled:
    """What the shuffled lists show with no curve at all. Each lift is in clicks, over a random order."""

    lists: int
    clicks: int
    replayed: Lift  # from the rows that the shuffle happened to put where the scores would
    first_choice: Lift  # the click rate of each list's highest-scored item, wherever it was shown
    production: Lift | None  # the ordered lists' own, unless lists without a click were thrown away


@dataclass(frozen=True)
class Concentration:
    """Who gets the top slots. Each pair is (baseline, evaluated order)."""

    slots: int
    items: tuple[int, int]  # distinct items that get one
    leaders: int  # a hundredth of all items shown
    share: tuple[float, float]  # of the places, that go to each order's `leaders` most favoured items


@dataclass(frozen=True)
class Sensitivity:
    """The objective's lift if the true curve were the estimated one to some power."""

    position: int  # a slot that stands for the curve
    examination: float  # there, as estimated
    powers: tuple[float, ...]
    lifts: tuple[float, ...]
    flips_at: float | None  # the nearest power at which the lift changes sign


@dataclass(frozen=True)
class Evaluation:
    """How an order would do against a baseline on the items that the log showed."""

    lift: Lifts  # by measure: "click", "purchase", "revenue", "bid", or "ndcg" for a graded log
    objective: dict[str, float]  # the weights of the measures that decide the verdict
    objective_lift: Lift
    baseline: str  # in plain words
    per_list: dict[str, tuple[float, float]]  # by measure: the baseline's mean and the evaluated order's
    lists: int  # that were judged
    events: int  # clicks on those, or in a graded log lists with a relevant item
    effective_events: float  # the effective sample size: as many events of equal weight would say as much
    resampled: str  # "lists" or "users"
    evidence: str | None = None  # of the bias curve
    estimates: dict[str, Lifts] = field(default_factory=dict)  # by estimator, then measure or "objective"
    layouts: dict[str, Lifts] = field(default_factory=dict)  # likewise by layout, if there are several
    uncorrected: Lifts = field(default_factory=dict)  # of the same ranker with no correction, if it was asked for
    over_uncorrected: Lift | None = None  # the objective's lift over that model's order, on the same lists
    shuffled: Shuffled | None = None
    concentration: Concentration | None = None
    sensitivity: Sensitivity | None = None
    trained_on: int = 0  # lists that were left out because the model learned from them
    folds: int = 0  # models that were trained anew to score lists which they had not seen
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """On the objective: "better", "worse" or "cannot tell"."""
        return self.objective_lift.verdict

    @property
    def goal(self) -> str:
        """The objective in plain words."""
        nouns = " and ".join(NOUNS[measure] for measure in self.objective)
        return nouns if len(self.objective) == 1 else f"the mix of {nouns}"

    @property
    def sentence(self) -> str:
        """The verdict, and any other measure that gets worse."""
        if self.verdict == "cannot tell":
            said = f"This log cannot tell whether the new order is better than {self.baseline} on {self.goal}"
        else:
            said = f"The new order is {self.verdict} than {self.baseline} on {self.goal}"
        said += f": {self.objective_lift}."
        for measure, lift in self.lift.items():
            if lift.value < 0 and list(self.objective) != [measure]:
                change = "is worse" if lift.verdict == "worse" else "may be worse"
                said += f" On {NOUNS[measure]} it {change}: {lift}."
        return said

    def noted(self, note: str) -> "Evaluation":
        """With this note before the others."""
        return replace(self, notes=(note, *self.notes))

    def __repr__(self) -> str:
        measures = [f"{NOUNS[measure]}: {lift}" for measure, lift in self.lift.items()]
        return "\n".join([f"Evaluation on {self.lists:,} lists", *measures, *self.notes, self.sentence])

    def to_json(self) -> dict[str, Any]:
        """Everything, as strict JSON values. An unbounded end of an interval is null."""
        return {**plain(asdict(self)), "verdict": self.verdict, "sentence": self.sentence}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Evaluation":
        parts = {name: _restored(value) for name, value in saved.items() if name not in ("verdict", "sentence")}
        for name, kind in ("shuffled", Shuffled), ("concentration", Concentration), ("sensitivity", Sensitivity):
            parts[name] = parts[name] and kind(**parts[name])
        return cls(**parts)


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, tuple):
        return [plain(inner) for inner in value]
    return None if value == math.inf else value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(value)
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("value"), float):
        return Lift(**{name: end for name, end in value.items() if end is not None})
    return {key: _restored(inner) for key, inner in value.items()}
