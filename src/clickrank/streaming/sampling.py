"""Samples of whole lists. Whether a list is drawn depends on its id and the seed, not on where its rows are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from clickrank.bias.knots import Flags
from clickrank.errors import InputError
from clickrank.log import Log
from clickrank.log.hashing import mix
from clickrank.log.splits import id_keys
from clickrank.streaming.large import LargeLog
from clickrank.streaming.reader import Features
from clickrank.streaming.shards import Picked, Result, Shard, Shards
from clickrank.trees.examples import uniform

SALT = 0x5A3B1E  # so that this draw has nothing to do with those that a ranker makes within the sample


@dataclass(frozen=True)
class Sample:
    share: float
    seed: int
    among: Callable[[Log], Flags] | None = None  # marks the lists that may be drawn
    features: Features = "none"  # what `among` reads
    workers: int = 1
    by_query: bool = False  # a query's lists all go to one worker

    def drawn(self, log: Log) -> Flags:
        """Before `among` has its say."""
        return np.asarray(uniform(log.key, self.seed ^ SALT) < self.share)

    def pick(self, log: Log) -> Picked:
        shard = log.features.table
        assert isinstance(shard, Shard)
        lists = self.drawn(log) if self.among is None else self.drawn(log) & self.among(log)
        worker = np.full(shard.n_rows, -1, np.int32)
        worker[log.source_row] = np.where(lists, self._worker(log), -1)[log.list_of_row]
        rows, worker = shard.rows(worker >= 0), worker[worker >= 0]
        return [rows] if self.workers == 1 else [rows.filter(pl.Series(worker == own)) for own in range(self.workers)]

    def run(self, log: LargeLog, work: Callable[[Log], Result]) -> Result:
        """Work on the sample where the shards are. Several workers share the whole log's categories."""
        reader, workers = log.reader, self.workers

        def on_rows(rows: Shard) -> Result:
            if not rows.n_rows:
                raise InputError(f"{rows.subject} has too few suitable lists to draw a sample from.")
            return work(reader.read(rows, "own" if workers == 1 else "shared"))

        return log.shards.together(reader.on(self.pick, self.features), on_rows, workers)

    def fetch(self, log: LargeLog) -> Log:
        """The sample as a Log in this process."""
        picked = Shards.together(log.shards, log.reader.on(self.pick, self.features), lambda rows: rows)
        return log.reader.read(picked, "own") if picked.n_rows else log.pilot

    def _worker(self, log: Log) -> np.typing.NDArray[np.int32]:
        keys = id_keys(log, "query", log.query) if self.by_query and log.query is not None else log.key
        return (mix(keys ^ np.uint64(SALT)) % np.uint64(self.workers)).astype(np.int32)
