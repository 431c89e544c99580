"""A Spark frame as shards: its rows are dealt into partitions by list id, and each partition is one."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import BarrierTaskContext, StorageLevel, TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType, DoubleType, IntegralType, LongType, StructField, StructType

from clickrank.errors import InputError
from clickrank.log.formats.source import TextFormat
from clickrank.log.joins import KEYWORDS
from clickrank.log.names import tidy_names
from clickrank.log.table import Table
from clickrank.log.values import NO_TEXT_WORDS
from clickrank.model.ranking import displaced
from clickrank.spark.jobs import explaining, watched
from clickrank.spark.team import Failure, Team
from clickrank.streaming.budget import Budget
from clickrank.streaming.local import packed, unpacked
from clickrank.streaming.ranking import Ranker
from clickrank.streaming.shards import Job, Labels, Picked, Result, Shard, Shards
from clickrank.streaming.sources import has_a_row_for_each_item

Batches = Iterator[pa.RecordBatch]

FRAME = "the Spark frame"
FAN_IN = 16  # results that one task adds up, so that the driver gets only a few
RESULTS = "result binary"
MESSAGE_BYTES = 2**24  # rows travel to their worker in pieces of about this size


def head_of(frame: DataFrame, name: str, given: Mapping[str, Any]) -> Table:
    """A table of the frame's first row, which shows its columns and that it can be read in parts."""
    if not hasattr(frame, "_jdf") or frame.isStreaming:
        raise InputError("This takes a batch frame of a classic Spark session, not of Spark Connect or a stream.")
    names = tidy_names(frame.columns, name)
    with watched(frame.sparkSession.sparkContext, "Looking at the columns"):
        first = frame.toDF(*(f"c{at}" for at in range(len(names)))).limit(1).toArrow()
    head = Table(name, pl.DataFrame(first.rename_columns(names)))
    if any(keyword in given for keyword in KEYWORDS) or not has_a_row_for_each_item(head, TextFormat(), given):
        raise InputError("On Spark, a log needs a row for each item shown. Join and explode it in Spark first.")
    return head


class SparkShards(Shards):
    def __init__(self, frame: DataFrame, head: Table, list_column: str | None, budget: Budget) -> None:
        self.labels, self.budget, self.names = Labels(head.name, None, list_column), budget, head.names
        self.context, self.n_columns = frame.sparkSession.sparkContext, len(self.names)
        frame = frame.toDF(*map(self._plain, self.names))
        with watched(self.context, "Counting the rows"):
            self.n_rows = frame.count()
        if not self.n_rows:
            raise InputError(f"{head.subject} has no rows.")
        self.size = budget.shard_rows(self.n_columns)
        self.count = max(-(-self.n_rows // self.size), self.context.defaultParallelism)
        keys = [] if list_column is None else [_list_key(frame, self._plain(list_column))]
        self.frame = frame.repartition(self.count, *keys)

    def keep(self) -> "SparkShards":
        """Hold the partitions on the executors' disks for as long as these shards are in use."""
        weakref.finalize(self, _release, self.frame.persist(StorageLevel.DISK_ONLY)).atexit = False
        return self

    def map(self, stage: str, job: Job[Result], columns: Sequence[str] | None = None) -> Iterator[Result]:
        """The results are made in parallel, and then fetched one at a time."""
        results = self._results(job, columns).persist(StorageLevel.DISK_ONLY)
        try:
            with watched(self.context, stage):
                results.count()
                yield from (_opened(row[0]) for row in results.toLocalIterator())
        finally:
            _release(results)

    def total(
        self,
        stage: str,
        job: Job[Result],
        add: Callable[[Result, Result], Result],
        columns: Sequence[str] | None = None,
    ) -> Result | None:
        results, count = self._results(job, columns), self.count
        while count > FAN_IN:
            count = -(-count // FAN_IN)
            results = results.repartition(count).mapInArrow(partial(_add_up, add), RESULTS)
        with watched(self.context, stage):
            rows = results.collect()
        return _sum(add, (row[0] for row in rows))

    def workers(self) -> int:
        """One for each executor. Spark's list of them includes the driver."""
        with explaining("Cannot list Spark's executors"):
            return max(1, len(self.context._jsc.sc().statusTracker().getExecutorInfos()) - 1)

    def together(self, pick: Job[Picked], work: Callable[[Shard], Result], workers: int = 1) -> Result:
        """The picked rows go from executor to executor, and only the result comes to the driver."""
        sent = self.frame.mapInArrow(partial(_send, self._opener(self.names), pick), "worker int, rows binary")
        shares = sent.rdd.map(lambda row: (int(row[0]), bytes(row[1]))).partitionBy(workers, int)
        task = partial(_work, self.labels, work, workers > 1)
        # Spark runs a barrier stage again after a loss only if another stage follows it.
        results = shares.barrier().mapPartitions(task).repartition(1) if workers > 1 else shares.mapPartitions(task)
        with watched(self.context, "Working on the executors"):
            (result,) = results.collect()
        opened: Result = _opened(result)
        return opened

    def ranked(self, ranker: Ranker) -> DataFrame:
        """The frame with `score` and `rank`. Like any Spark transformation, it runs when it is used."""
        added = [StructField("score", DoubleType()), StructField("rank", LongType())]
        schema = StructType([*self.frame.schema.fields, *added])
        renamed = displaced(self.names)
        ranked = self.frame.mapInArrow(partial(_rank, self._opener(self.names), ranker), schema)
        return ranked.toDF(*(renamed.get(name, name) for name in self.names), "score", "rank")

    def _results(self, job: Job[Result], columns: Sequence[str] | None) -> DataFrame:
        names = self.names if columns is None else list(columns)
        chosen = self.frame.select(*map(self._plain, names))
        return chosen.mapInArrow(partial(_run, self._opener(names), job), RESULTS)

    def _opener(self, names: list[str]) -> "_Opener":
        return _Opener(self.labels, names, self.size)

    def _plain(self, name: str) -> str:
        """Spark reads dots and backticks in a column's name as syntax."""
        return f"c{self.names.index(name)}"


@dataclass(frozen=True)
class _Opener:
    labels: Labels
    names: list[str]
    size: int

    def __call__(self, batches: Batches) -> tuple[Shard, pa.Table] | None:
        kept, rows = [], 0
        for batch in batches:
            kept.append(batch)
            self.labels.check_size(rows := rows + batch.num_rows, self.size)
        if not rows:
            return None
        table, task = pa.Table.from_batches(kept), TaskContext.get()
        frame = pl.DataFrame(table.rename_columns(self.names)).rechunk()
        return self.labels.shard(frame, rows, task.partitionId() if task else 0), table


def _list_key(frame: DataFrame, name: str) -> Column:
    """The same for all spellings of one id. Rows without one are spread out by what they hold."""
    hashable = [field.name for field in frame.schema if isinstance(field.dataType, AtomicType)]
    key = sql.col(name)
    if not isinstance(frame.schema[name].dataType, IntegralType):
        key = sql.regexp_replace(sql.translate(key.cast("string"), "\u00a0", " "), r"(?U)^\s+|\s+$", "")
        key = sql.when(~key.isin(NO_TEXT_WORDS), sql.regexp_replace(key, r"^(-?[0-9]+)\.0+$", "$1"))
    return sql.when(key.isNull(), sql.xxhash64(*hashable)).otherwise(sql.xxhash64(key))


def _release(frame: DataFrame) -> None:
    with suppress(Py4JError, AttributeError, OSError):  # the session may have been stopped
        frame.unpersist()


def _sealed(compute: Callable[[], Any]) -> bytes | None:
    """A result or a user's mistake, as bytes."""
    try:
        result = compute()
    except InputError as error:
        result = Failure(str(error))
    return None if result is None else pickle.dumps(result, pickle.HIGHEST_PROTOCOL)


def _opened(sealed: bytes) -> Any:
    if isinstance(result := pickle.loads(sealed), Failure):
        raise InputError(result.message)
    return result


def _as_batches(sealed: bytes | None) -> Batches:
    if sealed is not None:
        yield pa.record_batch([pa.array([sealed], pa.binary())], ["result"])


def _sum(add: Callable[[Result, Result], Result], sealed: Iterable[bytes]) -> Result | None:
    total = None
    for result in map(_opened, sealed):
        total = result if total is None else add(total, result)
    return total


def _run(opener: _Opener, job: Job[Any], batches: Batches) -> Batches:
    yield from _as_batches(_sealed(lambda: (opened := opener(batches)) and job(opened[0])))


def _add_up(add: Callable[[Any, Any], Any], batches: Batches) -> Batches:
    yield from _as_batches(_sealed(lambda: _sum(add, (cell.as_py() for batch in batches for cell in batch[0]))))


def _send(opener: _Opener, pick: Job[Picked], batches: Batches) -> Batches:
    opened = opener(batches)
    for worker, frame in enumerate((opened and pick(opened[0])) or []):
        for piece in frame.iter_slices(max(1, int(MESSAGE_BYTES * frame.height / (frame.estimated_size() or 1)))):
            yield pa.record_batch([pa.array([worker], pa.int32()), pa.array([packed(piece)])], ["worker", "rows"])


def _work(labels: Labels, work: Callable[[Shard], Any], as_team: bool, share: Iterable[tuple[int, bytes]]) -> list[Any]:
    def alone() -> Any:
        rows = labels.joined(unpacked(piece) for _, piece in share)
        assert rows.scratch is not None
        try:
            return work(rows)
        finally:
            rows.scratch.remove()  # Spark ends its Python workers without running their exit handlers

    if not as_team:
        return [_sealed(alone)]
    team = Team(BarrierTaskContext.get())
    sealed = _sealed(lambda: team.run(alone))
    return [] if team.rank else [sealed]


def _rank(opener: _Opener, ranker: Ranker, batches: Batches) -> Batches:
    if opened := opener(batches):
        ranked, table = ranker(opened[0]), opened[1]
        for name in "score", "rank":
            table = table.append_column(name, ranked[name].to_arrow())
        yield from table.to_batches()
