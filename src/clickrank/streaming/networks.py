"""A network need not hold its rows: a sample stays in memory, and the other lists pass through a part at a time.

Files are often in order of time or query, and a network remembers best what it saw last. So those lists are first dealt
at random into parts on disk.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from clickrank.bias.knots import Flags
from clickrank.bias.rates import Sums
from clickrank.log import Encoder, Log
from clickrank.model import Model, ledger
from clickrank.model.fitting import Plan
from clickrank.model.rate_features import Tally
from clickrank.rankers.task import Rest
from clickrank.streaming.large import LargeLog
from clickrank.streaming.local import LocalShards
from clickrank.streaming.sampling import Sample
from clickrank.streaming.shards import Shard

STREAMED = ("mlp", "ranknet", "lambdarank")
RESIDENT = 0.5  # of the sample that would fill the budget, which leaves room for the part in work and the next
MARKED = 0.8  # of the lists that a model can recognise: the most to learn from, so that none is later taken for new


@dataclass(frozen=True)
class Stream:
    lists: Sample  # all that are learned from
    resident: Sample  # those of them that stay in memory

    @classmethod
    def beyond(cls, sample: Sample, log: LargeLog, plan: Plan) -> Self | None:
        """None if this ranker cannot stream here, or the sample that fits has all that a stream would."""
        most = MARKED * ledger.MOST_MARKS / log.n_lists
        share = most if log.pilot.has_lists and log.n_lists > ledger.MOST_MARKS else 1
        if plan.ranker not in STREAMED or not isinstance(log.shards, LocalShards) or sample.share >= share:
            return None
        return cls(replace(sample, share=share), replace(sample, share=RESIDENT * sample.share))

    def fit(self, log: LargeLog, plan: Plan, whole: Sequence[Sums]) -> Model:
        """`whole` has the sums for the rates."""
        assert isinstance(log.shards, LocalShards)
        rows = log.census.lists["clicked_rows"] if self.lists.among else log.n_rows
        count = math.ceil(rows * (self.lists.share - self.resident.share) / log.shards.size)
        others = replace(self.lists, among=self._not_resident, workers=count, by_query=False)
        shards = log.shards.dealt("Shuffling the lists", log.reader.on(others.pick), count)
        sample = self.resident.fetch(log)
        parts = [partial(_read, log, plan, whole, sample.encoder, shard) for shard in shards]
        return plan.fit(sample, whole, log.totals, Rest(parts, self.resident.share / self.lists.share))

    def _not_resident(self, log: Log) -> Flags:
        others = ~self.resident.drawn(log)
        return others & self.lists.among(log) if self.lists.among else others


def _read(log: LargeLog, plan: Plan, whole: Sequence[Sums], encoder: Encoder, shard: Shard) -> Log:
    """A part with the sample's categories, and with rates that are made as the sample's are."""
    part = log.reader.read(shard.afresh(), "shared").with_encoder(encoder)
    tally = Tally.of(part, plan.settings.rates, plan.bias, totals=log.totals)
    return tally.for_training(tally.rest_of(whole))
