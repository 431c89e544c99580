"""`estimate_bias`: choose the evidence, fit a curve to it, and say what it rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from clickrank.bias import fallbacks, formulas, notes, supplied
from clickrank.bias.counting import LogCounts
from clickrank.bias.counts import Countable, Counts
from clickrank.bias.evidence import ON_REPEATS, WEAK, Evidence, Search, Source
from clickrank.bias.free import fit_free
from clickrank.bias.knots import Flags
from clickrank.bias.likelihood import Likelihood
from clickrank.bias.names import CURVE_NAMES, ESTIMATORS
from clickrank.bias.result import Bias, Curve, CurveFit, LayoutBias
from clickrank.curves import CURVES
from clickrank.errors import InputError, check_choice, check_count
from clickrank.log import Log
from clickrank.progress import advance

BUSY_SLOT = 30  # clicks; a slot with this many that no evidence reaches is cut off by design, not by bad luck
FILTERED_DOUBT = 0.05  # in a log that was filtered by its clicks, repeats miss about this share of the curve's fall
FORMULA_NEEDS = 0.05  # evidence with a larger error cannot tell a formula that is right from one that is not

HEDGED = (
    "Production usually knows more than the logged features do, and that looks like position bias too, so the curve "
    "is hedged and its interval is wide."
)
ON_FEATURES = ("features", "regression-em")
EXPLANATIONS = {
    "features": f"Position was fitted together with the features. {HEDGED}",
    "regression-em": f"Position was fitted together with boosted trees of the features, by regression EM. {HEDGED}",
    "ctr": "This is the smoothed click rate by slot. It is a baseline, not a measurement: production puts better "
    "items first, so it overstates the bias. The interval covers sampling error only.",
    "none": "The log has no usable shuffled lists, repeats or features, so bias cannot be told from relevance. The "
    "curve is a guess, halfway between no bias and the click rate, and the interval holds both.",
    "supplied": "This curve was supplied, not measured.",
}


@dataclass(frozen=True)
class Outcome:
    """What a `Bias` holds that depends on the estimator."""

    evidence: str
    estimator: str
    explanation: str
    curves: list[Curve]
    curve: str = "free"
    parameters: dict[str, dict[str, float]] = field(default_factory=dict)
    fits: tuple[CurveFit, ...] = ()


def estimate_bias(
    log: Log | Countable,
    estimator: str = "auto",
    curve: str = "auto",
    intervals: bool = True,
    seed: int = 0,
    *,
    parameters: Mapping[str, Any] | None = None,
    table: Any = None,
) -> Bias:
    """Measure how much less often each slot is examined than its layout's first.

    `estimator` names the evidence (see `ESTIMATORS`) and `curve` the shape that is fitted to it. `intervals=False`
    gives the same curve without intervals. To supply a curve instead, name a formula and give its `parameters`, for
    all layouts or under each one's name, or give a `table` like `Bias.table()` as a frame or a file.
    """
    check_choice("estimator", estimator, ESTIMATORS)
    check_choice("curve", curve, CURVE_NAMES)
    check_count("seed", seed, 0, 2**64)
    advance("Measuring position bias")
    counts = _count(log)
    if parameters is not None or table is not None:
        return _assemble(counts, _supplied(counts, estimator, curve, parameters, table), [], None)
    _check_measurable(counts)
    search = Search(counts, seed)
    outcome = _measure(search, estimator, curve)
    said = search.notes + notes.about_the_log(counts)
    if not intervals:
        blank = [replace(own, low=own.values * np.nan, high=own.values * np.nan) for own in outcome.curves]
        return _assemble(counts, replace(outcome, curves=blank), said, None)
    needed = notes.shuffled_lists_needed(counts, outcome.curves)
    if needed is not None:
        unit = "lists" if counts.log.has_lists else "rows"
        said.append(f"About {needed:,} shuffled {unit} would measure a typical slot to within 10%.")
    return _assemble(counts, outcome, said, needed)


def compare_estimators(log: Log | Countable, curve: str = "free", seed: int = 0) -> tuple[pl.DataFrame, dict[str, str]]:
    """Every estimator's curve side by side, a column each, and for those that this log cannot feed, the reason."""
    check_choice("curve", curve, CURVE_NAMES)
    table = estimate_bias(log, "ctr", seed=seed).table().select("layout", "position", "row", "column")
    refused = {}
    for estimator in ESTIMATORS:
        try:
            found = estimate_bias(log, estimator, curve, intervals=False, seed=seed)
        except InputError as error:
            refused[estimator] = str(error)
        else:
            table = table.with_columns(found.table()["examination"].alias(estimator))
    return table, refused


def _count(log: Log | Countable) -> Counts:
    if not isinstance(log, Log | Countable):
        raise InputError(f"Position bias is estimated from a Log, not a {type(log).__name__}. Call read_log first.")
    if "click" not in log.reading.roles:
        raise InputError(f"{log.name} has grades, not clicks at positions, so it has no position bias to measure.")
    return LogCounts(log) if isinstance(log, Log) else log.counts()


def _check_measurable(counts: Counts) -> None:
    name = counts.log.name
    if not counts.clicks.any():
        raise InputError(f"{name} has no click on a row that is not pinned. Check which column click= names.")
    if all(np.count_nonzero(counts.impressions[knots.span]) < 2 for knots in counts.layouts):
        raise InputError(
            f"{name} shows items at one position only, so there is no position bias to measure. "
            "Check which column position= names, or train with debias='none'."
        )


def _supplied(counts: Counts, estimator: str, curve: str, parameters: Mapping[str, Any] | None, table: Any) -> Outcome:
    if estimator != "auto" or (table is not None and (parameters is not None or curve in CURVES)):
        raise InputError("Give just one of these: an estimator, a formula with its parameters, or a table.")
    if parameters is None:
        return Outcome("none", "supplied", EXPLANATIONS["supplied"], supplied.table_curves(counts, table))
    chosen = supplied.parameters_by_layout(counts, curve, parameters)
    curves = supplied.formula_curves(counts, curve, chosen)
    return Outcome("none", "supplied", EXPLANATIONS["supplied"], curves, curve, chosen)


def _measure(search: Search, estimator: str, curve: str) -> Outcome:
    if estimator == "randomized":
        return _fit(search, search.shuffled_only(), curve)
    if estimator in ON_REPEATS:
        return _fit(search, search.repeats_only(estimator), curve)
    if estimator == "auto":
        evidence = search.strongest()
        if evidence is not None:
            return _fit(search, _steadied(search, evidence), curve)
        estimator = "features" if search.has_features else "none"
    curves = _fallback(search, estimator)
    outcome = Outcome("features" if estimator in ON_FEATURES else "none", estimator, EXPLANATIONS[estimator], curves)
    return _as_formula(search.counts, outcome, curve) if curve in CURVES else outcome


def _fallback(search: Search, estimator: str) -> list[Curve]:
    counts, seed = search.counts, search.seed
    if estimator == "ctr":
        return fallbacks.click_rate_curves(counts, seed)
    if estimator == "none":
        return fallbacks.guessed_curves(counts, seed)
    if not search.has_features:
        raise InputError(
            f"{counts.log.name} has no features for the estimator {estimator!r}. Use the estimator 'auto'."
        )
    if estimator == "regression-em":
        from clickrank.bias.regression_em import regression_em_curve

        return fallbacks.feature_curves(counts, regression_em_curve(counts.log, seed))
    from clickrank.bias.features import hedged_curve

    return fallbacks.feature_curves(counts, hedged_curve(counts.sample("clicked"), seed))


def _steadied(search: Search, evidence: Evidence) -> Evidence:
    """Weak evidence is drawn towards what the features say."""
    if search.error(evidence.source) <= WEAK or not search.has_features or not search.has_ordered:
        return evidence
    search.notes.append("The evidence is thin, so the curve leans on a hedged fit of position with the features.")
    return replace(evidence, hints=fallbacks.slope_hints(search.counts, _fallback(search, "features")))


def _fit(search: Search, evidence: Evidence, curve: str) -> Outcome:
    """Fit the free curve and the formulas to real evidence."""
    counts, source, layouts = search.counts, evidence.source, search.counts.layouts
    likelihoods = source.plus(evidence.hints).likelihoods if evidence.hints else source.likelihoods
    free = fit_free(layouts, likelihoods, _unused_click_rate(search.click_rate(), evidence))
    candidates = formulas.fit_candidates(curve, layouts, likelihoods, free)
    name = curve
    if curve == "auto":
        name = formulas.choose(candidates) if search.error(source) <= FORMULA_NEEDS else "free"
    chosen = candidates[name]
    covariances = [part.covariance for part in chosen]
    if curve == "auto":
        covariances = formulas.allow_for_choice(chosen, candidates["free"])
    doubt = FILTERED_DOUBT * evidence.overlap * (counts.only_clicked_lists or counts.cut_at_last_click)
    curves = [
        Curve.normal(part.at_slots, known, own + doubt**2 * np.outer(part.at_knots, part.at_knots), knots.of_slot)
        for knots, part, own, known in zip(layouts, chosen, covariances, _known(search, source), strict=True)
    ]
    fits = _curve_fits(counts, candidates)
    described = (evidence.kind, evidence.estimator, evidence.explanation)
    return Outcome(*described, curves, name, fits[name].parameters, tuple(fits.values()))


def _curve_fits(counts: Counts, candidates: dict[str, list[formulas.Candidate]]) -> dict[str, CurveFit]:
    scores = {name: sum(part.held_out for part in parts) for name, parts in candidates.items()}
    reach, layouts = counts.reach(), counts.layouts
    return {
        name: CurveFit(
            name,
            scores[name] - max(scores.values()),
            {knots.name: part.parameters for knots, part in zip(layouts, parts, strict=True) if part.parameters},
            (np.exp(np.concatenate([part.at_slots for part in parts])) * reach).tolist(),
        )
        for name, parts in candidates.items()
    }


def _unused_click_rate(rate: Source, evidence: Evidence) -> list[Likelihood]:
    """The ordered lists' click rate, less the share of it that repeats have already used."""
    return [
        whole * max(1 - evidence.overlap * np.trace(used.information) / (np.trace(whole.information) + 1e-9), 0.0)
        for whole, used in zip(rate.likelihoods, evidence.source.likelihoods, strict=True)
    ]


def _known(search: Search, source: Source) -> list[Flags]:
    """The slots to report. A thin slot or a layout without evidence borrows; a busy one that is cut off is unknown."""
    counts, known, cut_off, borrowing = search.counts, [], [], []
    for knots, own, links in zip(counts.layouts, source.likelihoods, source.links, strict=True):
        shown, linked = counts.impressions[knots.span] > 0, links[knots.of_slot]
        busy = (knots.total(counts.clicks) >= BUSY_SLOT)[knots.of_slot] & (np.trace(own.information) >= BUSY_SLOT)
        cut_off.append(shown & ~linked & busy)
        borrowing.append(shown & ~linked & ~busy)
        known.append(shown & ~cut_off[-1])
    if slots := notes.name_slots(counts, cut_off):
        search.notes.append(f"No evidence connects {slots} with the first slot, so examination there is unknown.")
    if slots := notes.name_slots(counts, borrowing):
        search.notes.append(f"There is no direct evidence for {slots}: the curve there is borrowed from the rest.")
    return known


def _as_formula(counts: Counts, outcome: Outcome, name: str) -> Outcome:
    """The formula nearest to curves that have no likelihood. The intervals still hold the curves themselves."""
    shape, curves, parameters = CURVES[name], [], {}
    for knots, curve in zip(counts.layouts, outcome.curves, strict=True):
        information = formulas.information_of(knots.total(counts.clicks) + 0.01)
        best = formulas.best_parameters(shape, knots, information, information @ knots.mean(curve.values))
        values = formulas.formula_at_slots(shape, knots, best)
        low, high = np.minimum(curve.low, values), np.maximum(curve.high, values)
        curves.append(replace(curve, values=values, low=low, high=high))
        parameters[knots.name] = dict(zip(shape.names, best.tolist(), strict=True))
    return replace(outcome, curves=curves, curve=name, parameters=parameters)


def _assemble(counts: Counts, outcome: Outcome, said: list[str], needed: int | None) -> Bias:
    reach = counts.reach()
    layouts = tuple(
        LayoutBias(
            name=knots.name,
            width=int(knots.width),
            slots=knots.slots,
            curve=curve,
            knot=knots.of_slot,
            reach=reach[knots.span],
            impressions=counts.impressions[knots.span],
            clicks=counts.clicks[knots.span],
            purchases=None if counts.purchases is None else counts.purchases[knots.span],
        )
        for knots, curve in zip(counts.layouts, outcome.curves, strict=True)
    )
    described = (outcome.evidence, outcome.estimator, outcome.curve, outcome.explanation, tuple(said))
    return Bias(*described, layouts, outcome.parameters, outcome.fits, needed)
