"""What a ranker is to earn: clicks, purchases, revenue or a mix of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clickrank.errors import InputError, check_choice
from clickrank.log import Log
from clickrank.trees.examples import Floats

MEASURES = ("click", "purchase", "revenue")
EVEN_PURCHASES = 250  # with this many purchases, clicks and purchases have an equal say in the default mix
REVENUE_CAP = 0.99  # the quantile at which training caps revenue, so that one huge order does not steer the model
HIGHEST_GRADE = 10  # whole-number labels up to this are grades, with gain 2^grade - 1; others are gains already


@dataclass(frozen=True)
class Objective:
    """A row's worth is the sum of each measure times its weight. A graded log has the one measure `label`."""

    weights: Mapping[str, float]

    def __str__(self) -> str:
        if len(self.weights) == 1:
            return next(iter(self.weights))
        return ",".join(f"{measure}={weight:g}" for measure, weight in self.weights.items())

    @property
    def after_the_click(self) -> bool:
        """Whether one click can be worth more than another."""
        return "purchase" in self.weights or "revenue" in self.weights

    def value(self, log: Log, like: Log | None = None) -> Floats:
        """What each row earned, with unknown revenue filled in and the largest capped. Pinned rows earn nothing.

        `like` is another part of the same log, whose caps and grades are to apply.
        """
        total = np.zeros(log.n_rows)
        for measure, weight in self.weights.items():
            total += weight * _for_training(measure, getattr(log, measure), getattr(like or log, measure))
        total[log.pinned] = 0
        return total

    def worth(self, log: Log) -> Floats:
        """Each row's value, scaled so that it is as noisy as a count of clicks."""
        total = self.value(log)
        if not total.any():
            raise InputError(f"No row of {log.name} has any {self} to learn from. Check the column that holds it.")
        if list(self.weights) != ["click"]:
            total *= total.sum() / np.square(total).sum()
        return total


def choose_objective(log: Log, stated: "str | Mapping[str, float] | Objective | None" = None) -> Objective:
    """`stated` is a measure's name, a mapping of weights, or text such as "click=1,purchase=20"."""
    if stated is None:
        return _default(log)
    weights = _parse(stated) if isinstance(stated, str) else stated.weights if isinstance(stated, Objective) else stated
    if not isinstance(weights, Mapping):
        raise InputError(f"The objective is a measure's name or a mix such as click=1,purchase=20, not {stated!r}.")
    for measure, weight in weights.items():
        check_choice("objective", measure, MEASURES if "label" not in weights or len(weights) > 1 else ("label",))
        if getattr(log, measure) is None:
            raise InputError(
                f"The objective needs a {measure} column, which {log.name} lacks. Name it with {measure}=."
            )
        if not isinstance(weight, int | float) or not math.isfinite(weight) or weight < 0:
            raise InputError(f"The objective's weight for {measure} is {weight!r}. It must be a number of 0 or more.")
    if not any(weights.values()):
        raise InputError("The objective has no weight above 0. Write it like click=1,purchase=20.")
    return Objective({measure: float(weight) for measure, weight in weights.items() if weight})


def _default(log: Log) -> Objective:
    if log.click is None:
        return Objective({"label": 1.0})
    purchases = 0 if log.purchase is None else np.count_nonzero(log.purchase & ~log.pinned)
    return default_mix(int(np.count_nonzero(log.click & ~log.pinned)), int(purchases))


def default_mix(clicks: float, purchases: float) -> Objective:
    """The objective for a ranker that learns from so many clicks and purchases."""
    if not purchases:
        return Objective({"click": 1.0})
    per_click = purchases / clicks
    return Objective({"click": 1.0, "purchase": float(f"{purchases / EVEN_PURCHASES / per_click:.2g}")})


def _parse(text: str) -> dict[str, float]:
    weights = {}
    for part in text.split(","):
        measure, _, weight = part.partition("=")
        try:
            weights[measure.strip()] = float(weight or 1)
        except ValueError:
            raise InputError(f"Cannot read the objective {text!r}. Write it like click=1,purchase=20.") from None
    return weights


def _for_training(measure: str, values: Floats, usual: Floats) -> Floats:
    if measure == "label":
        graded = usual.max() <= HIGHEST_GRADE and (usual == usual.round()).all()
        values = values.clip(max=usual.max())
        return np.exp2(values) - 1 if graded else values
    if measure == "revenue" and (known := usual[usual > 0]).size:
        cap = np.quantile(known, REVENUE_CAP)
        return np.where(np.isnan(values), np.minimum(known, cap).mean(), np.clip(values, 0, cap))
    return np.nan_to_num(values) if measure == "revenue" else values
