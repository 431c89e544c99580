"""Training on a large log: the curve and the rates are from all of it, and the ranker streams or takes what fits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clickrank.bias import Bias
from clickrank.bias.counting import has_click
from clickrank.bias.counts import CLICKS, PURCHASES, Totals
from clickrank.log import Log
from clickrank.log.reading import counted
from clickrank.log.roles import option
from clickrank.model import Model
from clickrank.model.fitting import Plan, settings_for
from clickrank.model.ledger import DAY, Ledger
from clickrank.model.rate_features import Tally
from clickrank.rankers.methods import DEFAULT_RANKER, RANKERS
from clickrank.rankers.objective import Objective, default_mix
from clickrank.streaming import online
from clickrank.streaming.evaluation import predicted_lift
from clickrank.streaming.large import LargeLog
from clickrank.streaming.local import LocalShards
from clickrank.streaming.networks import Stream
from clickrank.streaming.sampling import Sample
from clickrank.trees.examples import KEPT_PER_CLICK, LEAST_FOLD

BOOSTED = ("softmax-gbdt", "lambdamart", "gbdt")  # they train on few of the rows without a click, and as a team
NEED_NO_EMPTY_LISTS = ("softmax-gbdt", "lambdamart", "gbrank", "ranksvm", "ranknet", "lambdarank")
# Bytes, with room to spare: for a row of the sample and each rate on it, for a row trained on and each of its values.
ROW, RATE, EXAMPLE, VALUE = 120, 200, 120, 12
ABOUT_THE_LOG = ("objective", "bias", "rates", "lift")
FEWEST_LISTS = 250  # with feedback, for each worker
NEARLY_ALL = 0.8  # past this share, the lists that are left are too few to count as new to the model


def fit(
    log: LargeLog,
    *,
    ranker: str = DEFAULT_RANKER,
    debias: str | None = None,
    objective: str | Mapping[str, float] | Objective | None = None,
    bias: Bias | None = None,
    rates: Sequence[str | Sequence[str]] = (),
    lift: bool = False,
    **given: Any,
) -> Model:
    plan = Plan.of(log.pilot, ranker, debias, objective, bias, rates, settings_for(ranker, debias, given))
    plan = replace(plan, bias=plan.curve(log))
    streams = ranker == "ftrl" and isinstance(log.shards, LocalShards)
    sample = Sample(1, plan.settings.seed) if streams else _sample_for(log, plan)
    if stream := Stream.beyond(sample, log, plan):
        sample = stream.lists
    if objective is None and log.pilot.click is not None:
        clicks, purchases = log.totals.by_slot[[CLICKS, PURCHASES]].sum(axis=1) * sample.share
        plan = replace(plan, objective=default_mix(clicks, purchases))

    ledger = _ledger(log, plan, sample)
    on_sample = partial(plan.fit, whole=ledger.pooled.sums, totals=log.totals)
    if streams:
        model = online.continued_through(log, plan, on_sample(log.pilot))
    else:
        if stream:
            model, notes = stream.fit(log, plan, ledger.pooled.sums), [_stream_note(log, stream)]
        else:
            model = sample.run(log, on_sample) if ranker in BOOSTED else on_sample(sample.fetch(log))
            notes = _notes(log, plan, sample)
        model = replace(model, training=replace(model.training, notes=(*notes, *model.training.notes)))
    model = replace(model, reading=log.reading, ledger=ledger.with_curve(plan.bias))
    return replace(model, lift=predicted_lift(log, model)) if lift else model


def check_options(ranker: str = DEFAULT_RANKER, debias: str | None = None, **given: Any) -> None:
    """Refuse a wrong option before a log has been read."""
    settings_for(ranker, debias, {name: value for name, value in given.items() if name not in ABOUT_THE_LOG})


def _sample_for(log: LargeLog, plan: Plan) -> Sample:
    """All lists if they fit. Else those without a click go first, where the ranker learns nothing from them."""
    pilot, rates, seed = log.pilot, len(plan.settings.rates), plan.settings.seed
    clicks = None if pilot.click is None else log.reading.counts["clicks"]
    workers = 1
    if plan.ranker in BOOSTED:
        workers = min(log.shards.workers(), max(1, (log.totals.clicked or log.n_lists) // FEWEST_LISTS))

    def share_of(rows: int) -> float:
        examples: float = rows
        if clicks is not None and plan.ranker in BOOSTED:
            folded = 0 if pilot.query is None else rows / LEAST_FOLD
            examples = min(rows, max(folded, clicks * (1 + KEPT_PER_CLICK)))
        size = rows * (ROW + RATE * rates) + examples * (EXAMPLE + VALUE * (len(pilot.encoder.names) + 2 * rates))
        return min(1, log.budget.room * workers / size)

    by_query = pilot.query is not None and np.bincount(pilot.query).max() < pilot.n_lists / workers / 5
    if share_of(log.n_rows) == 1 or clicks is None or rates or plan.ranker not in NEED_NO_EMPTY_LISTS:
        return Sample(share_of(log.n_rows), seed, workers=workers, by_query=by_query)
    return Sample(share_of(log.census.lists["clicked_rows"]), seed, has_click, workers=workers, by_query=by_query)


def _ledger(log: LargeLog, plan: Plan, sample: Sample) -> Ledger:
    """Marks the lists that were drawn, clicked or not, so that the others are a fair sample to evaluate on."""
    last = max((last for _, last in log.census.times.values()), default=None)
    marked = replace(sample, share=1) if plan.settings.rates or sample.share > NEARLY_ALL else sample
    job = partial(_shard_ledger, plan, marked, log.totals, 0 if last is None else last // DAY)
    ledger = log.total("Noting the lists and their rates", job, features="shared")
    assert ledger is not None
    return replace(ledger, latest=last)


def _shard_ledger(plan: Plan, sample: Sample, totals: Totals, last: int, log: Log) -> Ledger | None:
    if not (drawn := sample.drawn(log)).any():
        return None
    return Ledger.of(
        Tally.of(log if drawn.all() else log.take(drawn), plan.settings.rates, plan.bias, None, totals), last
    )


def _in_words(log: LargeLog, sample: Sample) -> str:
    lists = counted(log.totals.clicked if sample.among else log.n_lists, "list" if log.pilot.has_lists else "row")
    part = f"a random {sample.share * 100:.2g}% of the {lists}" if sample.share < 0.995 else f"the {lists}"
    return f"{part} that have a click" if sample.among else part


def _stream_note(log: LargeLog, stream: Stream) -> str:
    limit = " A model cannot keep a record of more lists." if stream.lists.share < 1 else ""
    return (
        f"To stay within {log.budget} of memory, the network read {_in_words(log, stream.lists)} a part at a time."
        f"{limit} Its inputs' scales and categories are from {stream.resident.share / stream.lists.share * 100:.2g}% "
        "of them."
    )


def _notes(log: LargeLog, plan: Plan, sample: Sample) -> list[str]:
    notes = []
    if sample.share < 1 or sample.among:
        counted_whole = " The curve and any rates are from the whole log." if plan.bias else ""
        more = f" A larger {option('memory')} gives it more." if sample.share < 1 else ""
        notes.append(
            f"To stay within {log.budget} of memory, the ranker learned from {_in_words(log, sample)}."
            f"{counted_whole}{more}"
        )
        if plan.ranker == "dpin":
            notes.append("DPIN holds its histories in memory, so it does not stream, and they have only these lists.")
    if sample.workers > 1:
        notes.append(f"The trees were grown by {sample.workers} executors together, each on its share of the lists.")
    elif plan.ranker not in BOOSTED and not isinstance(log.shards, LocalShards):
        summary = RANKERS[plan.ranker].summary.partition(":")[0]
        notes.append(f"This ranker ({summary}) trains on the driver, on a sample that the executors drew.")
    return notes
