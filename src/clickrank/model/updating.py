"""Taking in a new day: the curve and the corrected rates are refreshed, and the model is continued."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias import Bias, estimate_bias
from clickrank.errors import InputError, check_number
from clickrank.log import Log, hold_out
from clickrank.log.reading import counted
from clickrank.model import placement
from clickrank.model.calibration import Calibration
from clickrank.model.continuing import continued, without_blocks, worse
from clickrank.model.ledger import DAY, Batch, Marks, days_of
from clickrank.model.model import Model
from clickrank.model.rate_features import Tally
from clickrank.model.seen import altered_lists, list_marks, list_traces
from clickrank.rankers.methods import RANKERS
from clickrank.trees.forest import Forest

ATTRIBUTION_DAYS = 7.0
GIVEN_AGAIN = 0.9  # a batch is replaced once this share of its lists is in the new log
JUDGING_SHARE = 0.25
FEWEST_CLICKS = 50  # with fewer, the curve and rates are refreshed but the scorer is left alone
SURELY_SOME = 20  # clicks; a log that should have had this many and has none would only wear down the rates

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Update:
    model: Model  # the one to use from now on: the old one, if the new one was worse
    accepted: bool
    notes: tuple[str, ...]
    curve: pl.DataFrame  # layout, position, before, after, change; empty for a model without a curve


def update(
    model: Model,
    log: Log | Any,
    *,
    decay: float | None = None,
    attribution_days: float = ATTRIBUTION_DAYS,
    as_of: datetime | None = None,
) -> Update:
    """Take in new lists. `model` itself is left as it is.

    decay             how much a day counts beside the next; by default as in the last update, at first 0.95
    attribution_days  purchases may arrive this long after a list, so a younger list counts for clicks only
    as_of             when the log was exported; by default the time of the latest list that is known
    """
    check_number("attribution_days", attribution_days, 0, 3650)
    if decay is not None:
        check_number("decay", decay, 0.01, 1)
    if as_of is not None and not isinstance(as_of, datetime):
        raise InputError(f"as_of takes a datetime, not {as_of!r}.")
    log = model.prepare(log)
    _check_alike(model, log)
    log = log.with_encoder(model.own_encoder.extended(log.encoder))
    marks = list_marks(log, model.own_encoder)
    start = replace(model, ledger=replace(model.ledger, decay=decay or model.ledger.decay))
    start, replaced = _without_days_given_again(start, marks)
    notes = [f"The earlier version of {counted(len(replaced), 'day')} was replaced."] if replaced else []
    altered = altered_lists(log, model.ledger.traces, np.isin(marks, model.ledger.marks))
    new = ~np.isin(marks, start.ledger.marks) & ~altered
    if not new.all():
        notes.append(f"Left out {counted((~new).sum(), 'list')} that the model has already and cannot replace.")
    if not new.any():
        return Update(model, False, tuple(notes), _movement(model.bias, model.bias))
    log = log if new.all() else log.take(new)

    latest = max((time for time in (model.ledger.latest, _latest(log)) if time is not None), default=None)
    now = latest if as_of is None else int(as_of.replace(tzinfo=as_of.tzinfo or UTC).timestamp() * 1e6)
    settled = (
        np.ones(log.n_lists, bool) if log.time is None or now is None else log.time <= now - attribution_days * DAY
    )
    if log.purchase is not None and not settled.all():
        young = counted((~settled).sum(), "list")
        notes.append(f"{young} younger than {attribution_days:g} days counted for clicks only. Give them again later.")
    first_fit = [batch.marks for batch in replaced if batch.bias is None and batch.day <= model.ledger.fitted_to]
    covered = np.isin(marks[new], np.concatenate([np.zeros(0, np.uint32), *first_fit]))
    day = replaced[-1].day if replaced else model.ledger.today + 1
    intake = _Intake(
        replace(start, ledger=replace(start.ledger, latest=latest)),
        log,
        marks[new],
        days_of(log, day),
        settled,
        covered,
    )

    trial_trees = None
    if RANKERS[model.ranker].continues and _clicks(log) >= FEWEST_CLICKS and log.n_lists > 1:
        held = hold_out(log, model.settings.split, JUDGING_SHARE, model.settings.seed).mask
        learning = intake.part(~held)
        trial = learning.apply(trees=None)
        if worse(trial, start, log.take(held), settled[held]):
            notes.append("The updated model was worse on held-out new lists, so the old one is kept.")
            return Update(model, False, tuple(notes), _movement(model.bias, trial.bias))
        trial_trees = dict(trial.ledger.blocks).get(learning.mark, 0)
        if isinstance(model.scorer, Forest):
            notes.append(f"Added {counted(trial_trees, 'tree')}; the result is no worse on held-out new lists.")
    elif RANKERS[model.ranker].continues:
        notes.append("There is too little feedback to continue training on, so the ranker is unchanged.")
    else:
        notes.append(
            f"The ranker {model.ranker!r} cannot be continued, so it is unchanged. Fit it again to refresh it."
        )
    updated = intake.apply(trial_trees, train=trial_trees is not None)
    return Update(placement.refresh_histories(updated, log), True, tuple(notes), _movement(model.bias, updated.bias))


@dataclass(frozen=True)
class _Intake:
    """New lists, and for each its mark, its day, whether its purchases are all in, and whether the curve has it."""

    model: Model
    log: Log
    marks: Marks
    days: NDArray[np.int64]
    settled: Mask
    covered: Mask

    @property
    def mark(self) -> int:
        """Names the last day's batch, to which the trees grown on these lists belong."""
        return int(self.marks[self.days == self.days.max()].min())

    def part(self, lists: Mask) -> "_Intake":
        per_list = self.marks[lists], self.days[lists], self.settled[lists], self.covered[lists]
        return _Intake(self.model, self.log.take(lists), *per_list)

    def apply(self, trees: int | None, train: bool = True) -> Model:
        model, log, before = self.model, self.log, self.model.ledger
        days = {int(day): self.days == day for day in np.unique(self.days)}
        curves = {day: self._curve(lists & ~self.covered) for day, lists in days.items()}
        empty = Tally.of(log, model.settings.rates, model.bias).nothing()
        dated = before.adding([Batch(day, self.marks[:0], empty, curve) for day, curve in curves.items()]).pooled
        tally = Tally.of(log, model.settings.rates, dated.bias, self.settled)
        batches = [Batch(day, self.marks[lists], tally.sums(lists), curves[day]) for day, lists in days.items()]
        model = replace(model, bias=dated.bias, ledger=before.adding(batches).with_traces(list_traces(log)), lift=None)
        if not train:
            return model
        model = continued(model, tally.for_training(dated.sums), self.settled, trees, self.mark)
        if model.calibration is None:
            return model
        return replace(model, calibration=Calibration.fit(model.with_rates(log), model.scorer, model.bias))

    def _curve(self, lists: Mask) -> Bias | None:
        """One day's curve, unless the model's is not to change or the day cannot give one."""
        bias = self.model.bias
        if bias is None or bias.estimator == "supplied" or not lists.any():
            return None
        try:
            return estimate_bias(self.log.take(lists), seed=self.model.settings.seed)
        except InputError:
            return None


def _check_alike(model: Model, log: Log) -> None:
    for measure in (*model.objective.weights, *(["purchase"] if "purchase" in model.reading.roles else [])):
        if getattr(log, measure) is None:
            raise InputError(
                f"The model learned from a {measure} column, which {log.name} lacks. Name it with {measure}=."
            )
    for role in "list_id", "layout":
        if role in model.reading.roles and role not in log.reading.roles:
            raise InputError(f"The model's log had a {role} column, which {log.name} lacks. Name it with {role}=.")
    counts = model.reading.counts
    if not _clicks(log) and log.n_rows * counts.get("clicks", 0) > SURELY_SOME * counts["rows"]:
        raise InputError(
            f"{log.name} has no click in {counted(log.n_rows, 'row')}, so its feedback must be missing. "
            "Check which column click= names, or join the clicks with clicks=."
        )
    if (log.time is None) != (model.ledger.latest is None):
        raise InputError(f"Only one of {log.name} and the model's log has a timestamp, so days cannot be matched.")
    if model.settings.rates and log.purchase is not None and "purchase" not in model.reading.roles:
        raise InputError(f"{log.name} has purchases and the model's rates have none. Ignore the column, or fit again.")


def _without_days_given_again(model: Model, marks: Marks) -> tuple[Model, list[Batch]]:
    """The model as it would be without the batches that this log holds again, and those batches."""
    ledger = model.ledger
    again = [np.isin(batch.marks, marks).mean() >= GIVEN_AGAIN for batch in ledger.batches]
    replaced = [batch for batch, gone in zip(ledger.batches, again, strict=True) if gone]
    kept = tuple(batch for batch, gone in zip(ledger.batches, again, strict=True) if not gone)
    if not replaced or (RANKERS[model.ranker].continues and not isinstance(model.scorer, Forest)):
        return model, []  # an online ranker cannot unlearn a day
    gone = {int(batch.marks.min()) for batch in replaced}
    reduced = replace(model, ledger=replace(ledger, batches=kept))
    return without_blocks(reduced, [mark in gone for mark, _ in ledger.blocks]), replaced


def _latest(log: Log) -> int | None:
    return None if log.time is None else int(log.time.max())


def _clicks(log: Log) -> int:
    feedback = log.label if log.click is None else log.click & ~log.pinned
    return 0 if feedback is None else int(np.count_nonzero(feedback))


def _movement(before: Bias | None, after: Bias | None) -> pl.DataFrame:
    if before is None or after is None:
        return pl.DataFrame(schema=["layout", "position", "before", "after", "change"])
    slot = ["layout", "position"]
    old, new = before.table().select(*slot, before="examination"), after.table().select(*slot, after="examination")
    both = old.join(new, slot, "full", coalesce=True).sort(slot)
    return both.with_columns(change=pl.col("after") / pl.col("before") - 1)
