"""An online ranker needs no sample: it goes through the shards, oldest first, and each continues the last."""

from dataclasses import replace

import numpy as np

from clickrank.bias.rates import Sums
from clickrank.log import Log
from clickrank.log.reading import counted
from clickrank.model import Model
from clickrank.model.calibration import Calibration
from clickrank.model.fitting import Plan, train
from clickrank.model.rate_features import Tally
from clickrank.progress import advance, listening
from clickrank.rankers.corrections import correct
from clickrank.rankers.objective import Objective
from clickrank.rankers.task import Scorer, Training
from clickrank.streaming.large import LargeLog
from clickrank.streaming.local import LocalShards

CLICKS = Objective({"click": 1.0})


def continued_through(log: LargeLog, plan: Plan, of_the_pilot: Model) -> Model:
    """The pilot's model, with a scorer that has learned from the whole log instead."""
    assert isinstance(log.shards, LocalShards)
    shards = sorted(log.shards.shards, key=lambda shard: log.census.times.get(shard.number, (0, 0)))
    rates, encoder, rows = plan.settings.rates, log.pilot.encoder, 0
    scorer: Scorer | None = None
    sums = Tally.of(log.pilot, rates, plan.bias).nothing()
    for done, shard in enumerate(shards):
        advance("Learning row by row", done, len(shards))
        part: Log | None = log.reader.on(lambda own: own, "own")(shard.afresh())
        if part is None or not _has_feedback(part):
            continue
        encoder = encoder.extended(part.encoder)
        tally = Tally.of(part.with_encoder(encoder), rates, plan.bias, None, log.totals)
        # The ranker weighs each row's feedback itself, so a shard need not have any purchase.
        objective = plan.objective if part.click is None else CLICKS
        task = correct(tally.for_training(sums), objective, plan.debias, plan.bias, plan.settings)
        with listening(lambda *_: None):
            scorer = train(plan.ranker, replace(task, objective=plan.objective, previous=scorer)).scorer
        own = tally.sums(np.ones(part.n_lists, bool))
        sums, rows = tuple(Sums.pooled(both, [1, 1]) for both in zip(sums, own, strict=True)), rows + part.n_rows
    assert scorer is not None
    pilot = Tally.of(log.pilot.with_encoder(encoder), rates, plan.bias, None, log.totals)
    judged = pilot.for_training(pilot.rest_of(sums))
    note = f"The ranker learned from {counted(rows, 'row')}, in {counted(len(shards), 'part')}, oldest first."
    calibration = Calibration.fit(judged, scorer, plan.bias)
    training = Training(0, notes=(note,))
    return replace(of_the_pilot, encoder=judged.encoder, scorer=scorer, training=training, calibration=calibration)


def _has_feedback(log: Log) -> bool:
    return bool(np.any(log.label if log.click is None else log.click & ~log.pinned))
