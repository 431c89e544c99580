"""`compare`: some lists choose the winner, and others that were kept back say how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.bias import Bias
from clickrank.comparison.candidates import Candidate, candidates
from clickrank.comparison.result import Comparison, Entry
from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_count
from clickrank.lift import Evaluation
from clickrank.lift.habits import HabitDraws
from clickrank.lift.judge import Judge
from clickrank.lift.resampling import Total
from clickrank.lift.result import OBJECTIVE
from clickrank.log import Log, hold_out, read_log
from clickrank.model import Model, evaluation
from clickrank.model.crossfit import CrossFit, Scored
from clickrank.progress import advance
from clickrank.rankers.objective import Objective, choose_objective
from clickrank.rankers.task import HELD_OUT

KEPT_BACK = 0.25  # of the lists, to measure the winner on
FAILURE_LENGTH = 500  # characters of an unexpected error's message


def compare(
    log: Log | Any,
    methods: Sequence[str] | None = None,
    *,
    search: Mapping[str, Any] | None = None,
    scores: Sequence[str] | Mapping[str, str | ArrayLike] = (),
    baseline: str | ArrayLike | None = None,
    bias: Bias | None = None,
    objective: str | Mapping[str, float] | Objective | None = None,
    split: str = "auto",
    seed: int = 0,
    **settings: Any,
) -> Comparison:
    """Train several methods on one split, choose the best, and predict its lift on lists that did not choose it.

    log        a Log, or anything that `read_log` opens without options
    methods    rankers, each perhaps with a correction, as in "lambdamart:ips". The logged order and the first ranker
               with no correction are always there too. By default a few unlike ones, or with `search` the default one
    search     the values to try of each setting: any keyword of `fit`, or `estimator`, `curve` and `parameters` of
               `estimate_bias`. {"curve": "slower-decay", "parameters": "grid"} is the grid of Guo et al. (KDD 2020)
    scores     columns of scores that compete too, or a mapping from names to columns or arrays
    baseline   a column or an array of scores to compare with, instead of the logged order
    bias       a curve to train and judge with, instead of the one that the log gives
    objective  what the methods train for and are judged on. A graded log is judged on NDCG@10
    settings   further keywords of `fit`, for every ranker that takes them
    """
    check_count("seed", seed, 0, 2**63)
    log = read_log(log)
    evaluation.check_judgeable(log, bias)
    trained = {own.name: own for own in candidates(methods, search or {}, settings, graded=log.click is None)}
    columns = scores if isinstance(scores, Mapping) else {own: own for own in np.atleast_1d(scores).tolist()}
    given = {str(name): evaluation.named_scores(log, own, "scores")[1] for name, own in columns.items()}
    if not trained and not given:
        raise InputError("There is nothing to compare. Name some methods with methods=, or columns with scores=.")
    against = None if baseline is None else evaluation.named_scores(log, baseline, "baseline")
    goal, kept_back = choose_objective(log, objective), hold_out(log, split, KEPT_BACK, seed)
    shared = {**settings, "objective": goal, "split": split, "seed": seed}
    contest = Contest(log, trained, given, against, evaluation.curve_for(log, bias, seed), shared)

    plan = CrossFit(log.take(~kept_back.mask), split, seed)
    choosing = ~kept_back.mask
    choosing[choosing] = plan.judged
    entries, winner, judge = contest.choose(plan, choosing)
    notes = (*_notes(entries, winner), *judge.habit_notes)
    found = contest.measure(winner, kept_back.mask, entries, judge.habit_draws)
    note = (
        f"The lift was measured on {KEPT_BACK:.0%} of the log ({HELD_OUT[kept_back.by]}), which had no say in training "
        "or in choosing the winner."
    )
    found = found.noted(note)
    advance("Training the winner on all lists")
    model = replace(contest.fit(winner, log), lift=found) if winner in trained else None
    return Comparison(entries, winner, found, model, contest.curve, int(choosing.sum()), notes)


@dataclass(frozen=True)
class Contest:
    log: Log
    trained: dict[str, Candidate]
    given: dict[str, Floats]
    baseline: evaluation.Baseline
    curve: Bias | None
    shared: dict[str, Any]  # keywords of `fit`

    def fit(self, name: str, log: Log) -> Model:
        return self.trained[name].fit(log, self.curve, self.shared)

    def choose(self, plan: CrossFit, lists: NDArray[np.bool_]) -> tuple[tuple[Entry, ...], str, Judge]:
        """The entries, the name of the one with the highest lift, and the judge. Only totals are kept in memory."""
        judge, rows = None, lists[self.log.list_of_row]
        entries, totals = {}, {}
        for name in *self.trained, *self.given:
            entry = entries[name] = self._entry(name)
            if name in self.given:
                scores = self.given[name][rows]
            elif isinstance(scored := self._attempt(name, plan), Scored):
                scores, speed = scored.scores, scored.scoring_seconds
                entries[name] = replace(entry, training_seconds=scored.training_seconds, scoring_seconds=speed)
            else:
                entries[name] = replace(entry, error=scored)
                continue
            judge = judge or self._judge(lists, scores)
            totals[name] = judge.totals(scores)[OBJECTIVE]
        if judge is None:
            first = next(iter(entries.values()))
            raise InputError(f"Every method failed. {first.name}: {first.error}")
        winner = max(totals, key=lambda name: totals[name].value.sum())
        name = judge.baseline_name
        entries[name], totals[name] = Entry(name), judge.baseline[OBJECTIVE]
        judged = [self._judged(entries[own], total, totals[name], totals[winner]) for own, total in totals.items()]
        judged.sort(key=lambda entry: -totals[entry.name].value.sum())
        failed = (entry for entry in entries.values() if entry.error)
        return (*judged, *failed), winner, judge

    def measure(
        self, winner: str, lists: NDArray[np.bool_], entries: Sequence[Entry], habits: HabitDraws | None
    ) -> Evaluation:
        """The winner on these lists, beside the best uncorrected model, after training on all the others."""

        def scores_of(name: str) -> Floats:
            if name in self.given:
                return self.given[name][lists[self.log.list_of_row]]
            return evaluation.scores_for(self.fit(name, self.log.take(~lists)), self.log.take(lists))

        scores = scores_of(winner)
        judge = self._judge(lists, scores, habits)
        found = judge.evaluate(scores)
        rival = next((entry.name for entry in entries if entry.debias == "none" and entry.lift), winner)
        if rival == winner or self.curve is None:
            return found
        return evaluation.beside_uncorrected(found, judge, scores, scores_of(rival))

    def _entry(self, name: str) -> Entry:
        own = self.trained.get(name)
        return Entry(name, own.ranker, own.debias, own.settings) if own else Entry(name)

    def _attempt(self, name: str, plan: CrossFit) -> Scored | str:
        """The scores, or why there are none."""
        advance(f"Trying {name}")
        try:
            scored = plan.score(lambda log: self.fit(name, log), evaluation.scores_for)
        except InputError as error:
            return str(error.__cause__ or error)
        except Exception as error:  # whatever went wrong in one method, the others' results are worth having
            return f"{type(error).__name__}: {str(error)[:FAILURE_LENGTH]}"
        return "Training diverged: some scores are NaN." if np.isnan(scored.scores).any() else scored

    def _judge(self, lists: NDArray[np.bool_], guide: Floats, habits: HabitDraws | None = None) -> Judge:
        baseline = evaluation.part_of(self.baseline, self.log, lists)
        goal, seed = self.shared["objective"], self.shared["seed"]
        return evaluation.judge_for(self.log.take(lists), self.curve, goal, guide, baseline, seed, habits)

    def _judged(self, entry: Entry, total: Total, baseline: Total, winner: Total) -> Entry:
        ndcg = float(total.value.sum() / total.events.sum()) if self.curve is None else None
        return replace(entry, lift=total.over(baseline), against_winner=total.over(winner), ndcg=ndcg)


def _notes(entries: Sequence[Entry], winner: str) -> tuple[str, ...]:
    notes = ["These figures chose the winner, so its own is flattered. Its lift below is from other lists."]
    close = [
        entry.name
        for entry in entries
        if entry.name != winner and entry.against_winner and entry.against_winner.verdict == "cannot tell"
    ]
    if close:
        notes.append(f"The log cannot tell the winner from {close[0] if len(close) == 1 else f'{len(close)} others'}.")
    return tuple(notes)
