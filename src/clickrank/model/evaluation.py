"""`evaluate`: would a model, or any scores, beat production?"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.bias import ESTIMATORS, Bias, estimate_bias
from clickrank.bias.counts import Countable
from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_count
from clickrank.lift.clicks import ClickJudge
from clickrank.lift.curve import MEASURED
from clickrank.lift.habits import HabitDraws
from clickrank.lift.judge import GradeJudge, Judge
from clickrank.lift.result import OBJECTIVE, Evaluation
from clickrank.log import Encoder, Log, read_log
from clickrank.log.reading import counted
from clickrank.log.roles import named_column
from clickrank.metrics.arrays import numbers
from clickrank.model.crossfit import CrossFit, Scoring
from clickrank.model.model import Model
from clickrank.model.placement import placement_scores
from clickrank.progress import advance
from clickrank.rankers.objective import MEASURES, Objective, choose_objective

# With less than this share of the lists new to the model, and fewer than this many, the log is its training log.
NEW_SHARE, NEW_LISTS = 0.05, 200

Baseline = tuple[str, Floats] | None


def evaluate(
    model: Model | str | ArrayLike,
    log: Log | Any,
    *,
    baseline: str | ArrayLike | None = None,
    bias: Bias | None = None,
    objective: str | Mapping[str, float] | Objective | None = None,
    placement: bool = False,
    seed: int = 0,
    **options: Any,
) -> Evaluation:
    """Predict the lift in clicks, purchases and revenue from ordering a log's lists by a model, or by any scores.

    model      a Model, the name of a column of scores, or a score for each row of the log's source, in its order.
               Lists that a Model learned from are left out. If that is all of them, its recipe is cross-fitted
    log        a Log, or anything that `read_log` opens; a Model supplies the roles that its own log had
    baseline   a column or an array of scores to compare with. By default the unshuffled lists as they were shown
    bias       a curve to use instead of the one that this log gives
    objective  what decides the verdict, as in `fit`; by default the model's own
    placement  judge DPIN's placement of items in slots, instead of its scores
    seed       of the resampling
    options    those of `read_log`
    """
    check_count("seed", seed, 0, 2**63)
    if isinstance(model, Path):
        raise InputError(f"evaluate takes a model, not its path. Open it with clickrank.load({str(model)!r}).")
    log = model.prepare(log, **options) if isinstance(model, Model) else read_log(log, **options)
    check_judgeable(log, bias)
    against = None if baseline is None else named_scores(log, baseline, "baseline")
    if not isinstance(model, Model):
        if placement:
            raise InputError("placement= needs a DPIN model, not scores.")
        scores, goal = named_scores(log, model, "scores")[1], choose_objective(log, objective)
        found = judge_for(log, curve_for(log, bias, seed), goal, scores, against, seed).evaluate(scores)
        return found.noted("The scores are taken to come from a model that did not learn from these lists.")

    goal = model.objective if objective is None else choose_objective(log, objective)
    scoring: Scoring = placement_scores if placement else scores_for
    seen = model.ledger.seen(log, model.own_encoder)
    curve = curve_for(log, bias, seed)
    if np.count_nonzero(~seen) < min(NEW_SHARE * log.n_lists, NEW_LISTS):
        found = _cross_fitted(log, model, curve, goal, scoring, against, seed)
        return found.noted("The model was trained on this log.")
    advance("Scoring the log")
    new = log.take(~seen) if seen.any() else log
    scores = scoring(model, new)
    found = judge_for(new, curve, goal, scores, part_of(against, log, ~seen), seed).evaluate(scores)
    if bias is None and found.evidence not in (None, *MEASURED) and model.bias and model.bias.evidence in MEASURED:
        found = found.noted("The model's own curve has better evidence than this log. To use it, give it as bias=.")
    if seen.any():
        found = found.noted(f"Left out {counted(seen.sum(), 'list')} that the model was trained on.")
    return replace(found, trained_on=int(seen.sum()))


def predicted_lift(log: Log, model: Model, measured: Bias | None = None, uncorrected: bool = True) -> Evaluation:
    """The lift of a model on its own log. `measured` is that log's curve, if it is at hand already."""
    check_judgeable(log, None)
    seed = model.settings.seed
    curve, own = curve_for(log, measured, seed), model.bias
    if curve and own and curve.evidence not in MEASURED and (own.evidence in MEASURED or own.estimator == "supplied"):
        curve = own
    return _cross_fitted(log, model, curve, model.objective, scores_for, None, seed, uncorrected)


def scores_for(model: Model, log: Log) -> Floats:
    """A score for each row of the log, in the log's order."""
    return model.score_log(log)


def check_judgeable(log: Log, bias: Bias | None) -> None:
    if bias is not None and not isinstance(bias, Bias):
        raise InputError(f"bias= takes what estimate_bias returns, not a {type(bias).__name__}.")
    if not log.has_lists:
        raise InputError(
            f"{log.name} has no list_id, and a lift comes from reordering the items of each list. "
            "Name the column that is the same for all rows of one result list with list_id=."
        )
    if bias is not None and log.click is None:
        raise InputError(f"{log.name} has grades, not clicks, so bias= has no use. Leave it out.")


def curve_for(log: Log | Countable, bias: Bias | None, seed: int) -> Bias | None:
    """The given curve, else the log's own. A graded log needs none."""
    return bias if bias is not None or "click" not in log.reading.roles else estimate_bias(log, seed=seed)


def judge_for(
    log: Log,
    curve: Bias | None,
    goal: Objective,
    guide: Floats,
    baseline: Baseline,
    seed: int,
    habits: HabitDraws | None = None,
) -> Judge:
    advance("Predicting the lift")
    if curve is None:
        return GradeJudge(log, baseline, seed)
    return ClickJudge(log, curve, goal.weights, guide, baseline, seed, habits)


def named_scores(log: Log, given: str | ArrayLike, keyword: str) -> tuple[str, Floats]:
    """A column's scores, or an array's in the source's order, in the log's order, and words for the order they give."""
    table = log.features.table
    if isinstance(given, str):
        column = named_column(table, given, keyword)
        if column in map(log.reading.roles.get, MEASURES):
            raise InputError(f"Column {column!r} is the feedback itself, which no ranker knows. Name one of scores.")
        reason = log.reading.left_out.get(column, "")
        # A leak cannot flatter a baseline's rival, and perfect scores on grades are a fair check of the metric.
        if reason.startswith("gives away the feedback") and keyword != "baseline" and log.click is not None:
            raise InputError(
                f"Column {column!r} {reason}. No ranker knows that, so its lift would be false. "
                "If these are honest scores, name the column in features=."
            )
        name, subject = f"the order of {column}", f"Column {column!r}"
        scores = log.matrix(encoder=Encoder((column,)))[:, 0].astype(np.float64)
    else:
        name, subject = "the baseline's order", keyword
        if np.ndim(given) != 1 or np.size(given) != table.n_rows:
            raise InputError(
                f"{keyword} must hold one number for each of the {table.n_rows:,} rows of {log.name}, in that order, "
                f"or name a column. Its shape is {np.shape(given)}."
            )
        scores = numbers(keyword, given, table.n_rows).astype(np.float64)[log.source_row]
    if (missing := np.isnan(scores) & ~log.pinned).any():
        raise InputError(
            f"{subject} has no number (it is empty or NaN) for {counted(missing.sum(), 'row')}, first for "
            f"{table.place(int(log.source_row[missing].min()))}. Give every row a score; -inf ranks last."
        )
    return name, scores


def part_of(baseline: Baseline, log: Log, lists: NDArray[np.bool_]) -> Baseline:
    return baseline and (baseline[0], baseline[1][lists[log.list_of_row]])


def beside_uncorrected(found: Evaluation, judge: Judge, scores: Floats, uncorrected: Floats) -> Evaluation:
    theirs = judge.totals(uncorrected)
    ahead = judge.totals(scores)[OBJECTIVE].over(theirs[OBJECTIVE])
    return replace(found, uncorrected=judge.lifts(theirs), over_uncorrected=ahead)


def _cross_fitted(
    log: Log,
    model: Model,
    curve: Bias | None,
    goal: Objective,
    scoring: Scoring,
    baseline: Baseline,
    seed: int,
    uncorrected: bool = False,
) -> Evaluation:
    from clickrank.model.fitting import refit

    plan = CrossFit(log, model.settings.split, model.settings.seed)
    trained_with = model.bias if model.bias and model.bias.estimator in (*ESTIMATORS, "supplied") else None
    scores, theirs = plan.score(partial(refit, model, bias=trained_with), scoring).scores, None
    if uncorrected and model.debias != "none":
        theirs = plan.score(partial(refit, replace(model, debias="none")), scoring).scores
    judge = judge_for(plan.log.take(plan.judged), curve, goal, scores, part_of(baseline, plan.log, plan.judged), seed)
    found = replace(judge.evaluate(scores).noted(plan.note), folds=len(plan.held_out))
    return found if theirs is None else beside_uncorrected(found, judge, scores, theirs)
