"""The judge of a click log."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from clickrank.bias import Bias
from clickrank.curves.walks import Floats
from clickrank.errors import InputError
from clickrank.lift import checks
from clickrank.lift.curve import Curves
from clickrank.lift.estimators import ESTIMATORS, Earnings, Move
from clickrank.lift.habits import STRONG, HabitDraws, Habits, likeliest, plausible_habits
from clickrank.lift.judge import PRODUCTION, RANDOM, Judge, Totals, as_logged, measurable
from clickrank.lift.orders import Flags, Order, Shown
from clickrank.lift.resampling import DRAWS, Resampler, Total
from clickrank.lift.result import OBJECTIVE, Evaluation
from clickrank.log import Log
from clickrank.log.hashing import seeded
from clickrank.log.reading import counted
from clickrank.metrics.arrays import sums

GUESS_DOUBT = 0.25  # the relative error allowed for what the regression fills in where weights are capped
HABIT_CLICKS = 100  # on shuffled lists; fewer say nothing about the users' habits
HABIT_ROWS = 300_000  # of shuffled lists; more would hardly narrow the interval
SLOPE_ROWS = 40_000  # enough to tell how much a habit's size matters, which only widens the interval
HABIT_STEP = 0.2

ONLY_SHOWN = "Only items that were shown can be judged: each list is reordered among its own slots."
HABIT_NOTES = {
    "trust": "The shuffled lists suggest that users click high slots partly whatever they hold.",
    "satisfaction": "The shuffled lists suggest that users stop once they have found something good.",
}
UNCHECKED = (
    "It takes {} clicks on shuffled lists to show whether users stop after a good item or trust the top slots, and "
    "this log has {}. Either would lower the lift, so the interval allows for both."
)
CUT = (
    "The lists seem to be cut at their last click, so any other order would seem to move that click up. No interval "
    "can be given. Log the whole list."
)


class ClickJudge(Judge):
    """Predicts feedback under other orders.

    `baseline` is a name and scores; without it the baseline is the ordered lists as they were shown. `guide` is the
    scores of a good order, which stand for quality when the users' habits are measured. `habit_draws` are
    another judge's, which had more of the same users' lists to measure them on.
    """

    def __init__(
        self,
        log: Log,
        bias: Bias,
        objective: Mapping[str, float],
        guide: Floats,
        baseline: tuple[str, Floats] | None,
        seed: int,
        habit_draws: HabitDraws | None = None,
    ) -> None:
        self.whole, self.seed, self.curves = log, seed, Curves(bias, log, seed)
        self.design = checks.Design.of(log, bias)
        shuffled, judged = self.design.shuffled, np.ones(log.n_lists, bool)
        if baseline is None and shuffled.all():
            baseline = RANDOM, np.zeros(log.n_rows)
        elif baseline is None:
            baseline, judged = (PRODUCTION, as_logged(log)), ~shuffled
        self.baseline_name, self._baseline_scores = baseline
        self.shown, self._rows = self._part(judged)
        self.resampler = Resampler(self.shown.log, seed)
        self.feedback, self.notes = _feedback(self.shown.log)
        self.objective, lacking = measurable(objective, self.feedback)
        self.notes += lacking
        self._sample = self._part(_sampled(log, judged, SLOPE_ROWS, seed))
        self._guesses = np.random.default_rng([seed, 2]).standard_normal((DRAWS, 1)) * GUESS_DOUBT
        self.habit_draws: HabitDraws = habit_draws or self._measure_habits(guide)
        self.habits = likeliest(self.habit_draws)
        found = (text for name, text in HABIT_NOTES.items() if getattr(self.habits, name))
        self.habit_notes = tuple(f"{text} The lift allows for that." for text in found)
        self.baseline = self.totals(self._baseline_scores)

    def totals(self, scores: Floats) -> Totals:
        return self._totals(self._order(scores), "dr", self._habit_doubt(scores))

    def evaluate(self, scores: Floats) -> Evaluation:
        log, order, baseline = self.shown.log, self._order(scores), self._order(self._baseline_scores)
        totals = self._totals(order, "dr", self._habit_doubt(scores))
        estimates = {"dr": self.lifts(totals)}
        for name in list(ESTIMATORS)[1:]:
            after, before = self._totals(order, name, {}), self._totals(baseline, name, {})
            estimates[name] = {measure: total.over(before[measure]) for measure, total in after.items()}
        move = self._move(order, self.curves.examination)
        weights = (move.weight * move.clicks)[move.clicks > 0]
        effective = float(weights.sum() ** 2 / (weights @ weights))
        found = self._evaluation(log, totals, len(weights), effective, log.n_lists)

        def lift_under(examination: Floats) -> float:
            after, before = (self._worth(self._move(own, examination)) for own in (order, baseline))
            return after / before - 1 if before > 0 else 0.0

        return replace(
            found,
            evidence=self.curves.evidence,
            estimates=estimates,
            shuffled=checks.on_shuffled(self.whole, self.design, scores, self.seed),
            concentration=checks.concentration(baseline, order),
            sensitivity=checks.sensitivity(self.shown, self.curves.examination, lift_under),
            notes=(*self._notes(), ONLY_SHOWN),
        )

    def _part(self, lists: Flags) -> tuple[Shown, Flags]:
        log = self.whole if lists.all() else self.whole.take(lists)
        return Shown(log, self.design.shuffled[lists]), lists[self.whole.list_of_row]

    def _order(self, scores: Floats) -> Order:
        return Order(self.shown, scores[self._rows])

    def _move(self, order: Order, examination: Floats, habits: Habits | None = None) -> Move:
        return Move(order, examination, self.curves.reach, habits or self.habits)

    def _moves(self, order: Order, estimator: str) -> Iterator[Move]:
        """Under the best guess at the users, and then under every other account of them that the log leaves open."""
        for examination in self.curves.examination, *self.curves.extremes:
            yield self._move(order, examination)
        if estimator == "dr" and not self.habit_draws:
            yield from (self._move(order, self.curves.examination, habits) for habits in STRONG)

    def _worth(self, move: Move) -> float:
        earned = {name: move.earnings(self.feedback[name], is_click=name == "click") for name in self.objective}
        return float(sum(weight * earned[name].by_list.sum() for name, weight in self.objective.items()))

    def _totals(self, order: Order, estimator: str, habit_doubt: Mapping[str, Floats]) -> Totals:
        by_curve: dict[str, list[Total]] = {measure: [] for measure in self.feedback}
        for move in self._moves(order, estimator):
            for measure, feedback in self.feedback.items():
                earned = move.earnings(feedback, estimator, is_click=measure == "click")
                by_curve[measure].append(self._total(earned, feedback))
        totals = {
            measure: replace(own[0], draws=np.vstack([total.draws for total in own]) * habit_doubt.get(measure, 1.0))
            for measure, own in by_curve.items()
        }
        return totals | {OBJECTIVE: Total.mix(totals, self.objective)}

    def _total(self, earned: Earnings, feedback: Floats) -> Total:
        log = self.shown.log
        eventful = np.logical_or.reduceat(feedback != 0, log.starts[:-1]) & (not self.design.cut)
        total = self.resampler.total(earned.by_list, eventful.astype(np.float64))
        size = np.maximum(np.abs(total.value), 1e-12)
        error = self.curves.errors(earned.slopes) / size + self._guesses * earned.guessed / size.sum()
        return replace(total, draws=total.draws * np.exp(np.clip(error, -10, 10)))

    def _measure_habits(self, guide: Floats) -> dict[str, Floats]:
        log = self.whole
        assert log.click is not None
        clicks = sums(log.list_of_row.astype(np.int64), (log.click & ~log.pinned).astype(np.float64), log.n_lists)
        telling = self.design.shuffled & (clicks > 0)
        if clicks[telling].sum() < HABIT_CLICKS or self.design.cut:
            return {}
        shown, rows = self._part(_sampled(log, telling, HABIT_ROWS, self.seed))
        return plausible_habits(Order(shown, guide[rows]), self.curves.examination, DRAWS, self.seed)

    def _habit_doubt(self, scores: Floats) -> dict[str, Floats]:
        """By measure, the factor by which each draw of the habits changes what the order earns, as [draw, 1]."""
        shown, rows = self._sample
        if not self.habit_draws or not len(shown.rows):
            return {}
        order, within = Order(shown, scores[rows]), rows[self._rows]

        def earned(habits: Habits) -> Floats:
            move = Move(order, self.curves.examination, self.curves.reach, habits)
            each = (move.earnings(own[within], is_click=name == "click") for name, own in self.feedback.items())
            return np.log([max(own.by_list.sum(), 1e-12) for own in each])

        centre, change = earned(self.habits), np.zeros((DRAWS, len(self.feedback)))
        for name, draws in self.habit_draws.items():
            size = getattr(self.habits, name)
            step = -HABIT_STEP if size > HABIT_STEP else HABIT_STEP
            change += np.outer(draws - size, (earned(replace(self.habits, **{name: size + step})) - centre) / step)
        return dict(zip(self.feedback, np.exp(np.clip(change, -10, 10)).T[:, :, None], strict=True))

    def _notes(self) -> list[str]:
        notes = [*self.notes, *self.curves.notes, *self.design.notes]
        if self.baseline_name == RANDOM:
            notes.append(
                "Every list was shuffled, so the baseline is a random order. To compare with production, name its "
                "scores with baseline=."
            )
        if self.design.cut:
            notes.append(CUT)
        elif not self.habit_draws:
            log = self.whole
            assert log.click is not None
            clicks = np.count_nonzero(log.click & ~log.pinned & self.design.shuffled[log.list_of_row])
            notes.append(UNCHECKED.format(HABIT_CLICKS, clicks or "none"))
        return [*notes, *self.habit_notes]


def _feedback(log: Log) -> tuple[dict[str, Floats], list[str]]:
    """Each measure that these lists have any of, by row."""
    assert log.click is not None
    if not np.any(log.click & ~log.pinned):
        raise InputError(f"The lists of {log.name} that can be judged have no click. Use a larger log.")
    measures: dict[str, Floats] = {"click": log.click.astype(np.float64)}
    notes = []
    if log.purchase is not None:
        measures["purchase"] = log.purchase.astype(np.float64)
    if log.revenue is not None:
        unknown = np.isnan(log.revenue)
        known = log.revenue[~unknown & (log.revenue != 0 if log.purchase is None else log.purchase)]
        if known.size:
            measures["revenue"] = np.where(unknown, known.mean(), log.revenue)
        if unknown.any():
            then = "Each counts as the mean of the others." if known.size else "No lift in revenue can be given."
            notes.append(f"The revenue of {counted(unknown.sum(), 'purchase')} is unknown. {then}")
    if log.bid is not None and np.isfinite(log.bid).any():
        measures["bid"] = measures["click"] * np.nan_to_num(log.bid, nan=float(np.nanmean(log.bid)))
    return {name: values for name, values in measures.items() if values.sum() > 0}, notes


def _sampled(log: Log, lists: Flags, rows: int, seed: int) -> Flags:
    """Some of these lists, by chance, with about so many rows in all."""
    sizes = np.diff(log.starts)[lists]
    keys = seeded(log.key, seed)
    count = int(np.clip(rows / sizes.mean(), 1, len(sizes)))
    return np.asarray(lists & (keys <= np.partition(keys[lists], count - 1)[count - 1]))
