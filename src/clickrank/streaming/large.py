"""`LargeLog`: what `read_log` gives for a log that stays outside memory."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from clickrank.bias.counts import Countable, Counts
from clickrank.errors import InputError
from clickrank.log import Log, Reading, read_log
from clickrank.log.hashing import mix
from clickrank.log.read import settle_roles
from clickrank.log.reading import counted
from clickrank.log.table import Table
from clickrank.log.where import satisfying
from clickrank.streaming.budget import size_of
from clickrank.streaming.census import Census, largest
from clickrank.streaming.local import LocalShards
from clickrank.streaming.reader import Features, Reader
from clickrank.streaming.shards import Result, Shard, Shards
from clickrank.trees.examples import uniform

PILOT_SEED = 0x9170  # any that is not a likely seed of a user's
NOT_REMEMBERED = ("where", "randomized")  # a reading keeps neither a Polars expression nor True


class LargeLog(Countable):
    """A log that is checked and counted, and is read again a shard at a time by whatever needs it.

    `pilot` is a fair sample of its lists, as a `Log`. The roles, the features and their categories were decided on it.
    """

    def __init__(self, shards: Shards, options: dict[str, Any]) -> None:
        self.shards, self.name, self.budget = shards, shards.labels.name, shards.budget
        sample = _draw_pilot(shards, options.get("where"))
        pilot = read_log(sample, **options)
        again = {name: options[name] for name in NOT_REMEMBERED if name in options}
        reader = Reader({**again, "like": pilot.reading}, pilot.encoder, pilot.reading.numbering)
        while True:
            census = shards.total("Checking the log", partial(Census.of, reader), operator.add)
            assert census is not None
            if (numbering := largest(reader.numbering, census.numbering)) == reader.numbering:
                break
            reader = replace(reader, numbering=numbering)  # a shard showed what the pilot did not, such as a slot 0
        if census.counts["rows_read"] != shards.n_rows:
            raise InputError(f"{sample.subject} changed while it was being read. Save it to files first.")
        self.census, (slots, self.totals) = census, census.all_slots(pilot)
        self.reader = replace(reader, slots=slots)
        notes = census.sentences(pilot.reading.notes)
        if sample.n_rows < shards.n_rows:
            notes.append(f"The log was read in parts, and its columns were judged on {counted(pilot.n_rows, 'row')}.")
        counts, dropped = dict(census.counts), dict(census.dropped)
        self.reading = replace(pilot.reading, counts=counts, dropped=dropped, numbering=numbering, notes=notes)
        self.pilot = replace(self.reader.read(sample, "shared"), reading=self.reading)

    @property
    def n_rows(self) -> int:
        return self.reading.counts["rows"]

    @property
    def n_lists(self) -> int:
        return self.reading.counts["lists"]

    def __repr__(self) -> str:
        sizes = (self.n_rows, "row"), (self.n_lists, "list"), (len(self.pilot.encoder.names), "feature")
        return f"<LargeLog of {self.name}: {', '.join(counted(*size) for size in sizes)}>"

    def counts(self) -> Counts:
        from clickrank.streaming.counts import ShardedCounts

        return ShardedCounts(self)

    def total(
        self,
        stage: str,
        job: Callable[[Log], Result | None],
        add: Callable[[Result, Result], Result] = operator.add,
        features: Features = "none",
        columns: Sequence[str] = (),
    ) -> Result | None:
        """Add up a function of each shard's Log. It reads the roles, any `features`, and these further `columns`."""
        needed = list(dict.fromkeys((*self.reading.roles.values(), *columns)))
        # Rows are told to be duplicates by all their columns.
        everything = features != "none" or self.reading.dropped or "where" in self.reading.options | self.reader.options
        return self.shards.total(stage, self.reader.on(job, features), add, None if everything else needed)

    def refusal(self, verb: str) -> InputError:
        """For whatever must hold the whole log."""
        if not isinstance(self.shards, LocalShards):
            return InputError(f"{verb} holds a whole log in one process, so it does not run on Spark. Give it files.")
        size = max(size_of(self.shards.n_rows, self.shards.n_columns), self.budget.room)
        return self.budget.refusal(f"{verb} holds all of {self.name} at once, so it", size, "give it fewer days")


def list_column(empty: Table, options: dict[str, Any]) -> str | None:
    """The list id of a source with these columns, which must be known before any of it can be read as a log."""
    reading = Reading()
    settle_roles(empty, options, reading)
    return reading.roles.get("list_id")


def _draw_pilot(shards: Shards, where: Any) -> Shard:
    """If a draw comes out far too small, as under a strict `where`, a larger share is drawn."""
    wanted = shards.budget.pilot_rows(shards.n_columns)
    share = wanted / shards.n_rows
    while True:
        frames = list(shards.map("Looking at the columns", partial(_pilot_rows, share, where)))
        height = sum(frame.height for frame in frames)
        if share >= 1 or height >= wanted / 2:
            break
        share *= wanted / (height + wanted / 100)
    if not height:
        cause = "meets the condition in where= (--where)" if where is not None else "has a list id"
        raise InputError(f"No row of {shards.labels.name} {cause}.")
    return shards.labels.shard(pl.concat(frames, rechunk=True), height)


def _pilot_rows(share: float, where: Any, shard: Shard) -> pl.DataFrame:
    """Whole lists, of those in which any row meets the condition."""
    if shard.list_column is None:
        codes = np.arange(shard.n_rows, dtype=np.int32)
        keys = mix(codes.astype(np.uint64) + np.uint64(shard.number << 32))
    else:
        keys, codes = shard.list_keys()
    drawn = uniform(keys, PILOT_SEED) < share
    if where is not None:
        drawn &= np.bincount(codes[satisfying(shard, where)] + 1, minlength=len(keys) + 1)[1:] > 0
    return shard.rows(shard.by_row(drawn, codes))
