"""What every judge of orders does, and the judge of a graded log."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from clickrank.curves.walks import Floats
from clickrank.errors import InputError
from clickrank.lift.habits import HabitDraws
from clickrank.lift.resampling import Resampler, Total
from clickrank.lift.result import NOUNS, OBJECTIVE, Evaluation, Lifts
from clickrank.log import Log
from clickrank.metrics import ndcg
from clickrank.rankers.objective import Objective

Totals = dict[str, Total]  # by measure, and for OBJECTIVE

PRODUCTION, RANDOM = "production's order", "a random order"


class Judge(ABC):
    """Judges any number of orders on the same lists, against the same baseline and with the same draws.

    Scores always have one value for each row of the log that the judge was given.
    """

    baseline_name: str
    baseline: Totals
    objective: dict[str, float]
    resampler: Resampler
    habit_draws: HabitDraws | None = None
    habit_notes: tuple[str, ...] = ()

    @abstractmethod
    def totals(self, scores: Floats) -> Totals:
        """What the order would earn."""

    @abstractmethod
    def evaluate(self, scores: Floats) -> Evaluation:
        """The lift, with every check on it."""

    def lifts(self, totals: Totals) -> Lifts:
        return {measure: total.over(self.baseline[measure]) for measure, total in totals.items()}

    def _evaluation(self, log: Log, totals: Totals, events: int, effective: float, lists: int) -> Evaluation:
        lifts, layouts = self.lifts(totals), {}
        if len(used := np.unique(log.layout)) > 1:
            layouts = {
                log.slots.layouts[at]: {
                    measure: total.over(self.baseline[measure], slice(at, at + 1)) for measure, total in totals.items()
                }
                for at in used
            }
        objective_lift = lifts.pop(OBJECTIVE)
        return Evaluation(
            lift=lifts,
            objective=self.objective,
            objective_lift=objective_lift,
            baseline=self.baseline_name,
            per_list={
                name: (float(self.baseline[name].value.sum() / lists), float(totals[name].value.sum() / lists))
                for name in lifts
            },
            lists=log.n_lists,
            events=events,
            effective_events=effective,
            resampled=self.resampler.unit,
            layouts=layouts,
        )


class GradeJudge(Judge):
    """NDCG@10 with the gains that training uses. Grades are taken as free of bias, so no curve is needed."""

    def __init__(self, log: Log, baseline: tuple[str, Floats] | None, seed: int) -> None:
        assert log.label is not None
        if not log.label[~log.pinned].any():
            raise InputError(f"The lists of {log.name} that can be judged have no relevant item. Use more lists.")
        self.log, self.objective, self.resampler = log, {"ndcg": 1.0}, Resampler(log, seed)
        self._gains = Objective({"label": 1.0}).worth(log)
        if baseline is None:
            baseline = (RANDOM, np.zeros(log.n_rows)) if log.slot is None else (PRODUCTION, as_logged(log))
        self.baseline_name, self.baseline = baseline[0], self.totals(baseline[1])

    def totals(self, scores: Floats) -> Totals:
        free, by_list = ~self.log.pinned, np.full(self.log.n_lists, np.nan)
        result = ndcg(self._gains[free], scores[free], self.log.list_of_row[free], k=10, gain="linear")
        by_list[result.lists] = result.values
        total = self.resampler.total(np.nan_to_num(by_list), np.isfinite(by_list).astype(np.float64))
        return {"ndcg": total, OBJECTIVE: total}

    def evaluate(self, scores: Floats) -> Evaluation:
        totals = self.totals(scores)
        counted = int(totals["ndcg"].events.sum())
        return self._evaluation(self.log, totals, counted, float(counted), counted)


def as_logged(log: Log) -> Floats:
    """Scores that keep every list as it was shown."""
    return -np.arange(log.n_rows, dtype=np.float64)


def measurable(objective: Mapping[str, float], measures: Mapping[str, Floats]) -> tuple[dict[str, float], list[str]]:
    """The part of an objective that has feedback to be judged on, else clicks, and a note if that is not all of it."""
    kept = {measure: weight for measure, weight in objective.items() if measure in measures}
    lacking = " or ".join(NOUNS.get(measure, "grades") for measure in objective if measure not in kept)
    notes = [f"The objective counts {lacking}, of which the judged lists show none. The verdict leaves that out."]
    return kept or {"click": 1.0}, notes if lacking else []
