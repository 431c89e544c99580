"""The public verbs and types. A source that is too large for memory, or is on Spark, is sent that way from here."""

import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from clickrank import comparison
from clickrank import log as logs
from clickrank import model as models
from clickrank.bias import Bias, estimate, rates
from clickrank.comparison import Comparison
from clickrank.errors import InputError
from clickrank.lift import Evaluation
from clickrank.log import Log
from clickrank.log.formats.source import TextFormat
from clickrank.log.read import naming_columns
from clickrank.log.roles import option
from clickrank.log.table import Table
from clickrank.log.values import is_spark
from clickrank.model import Model, evaluation, load, updating
from clickrank.model.ranking import as_written, open_candidates
from clickrank.model.updating import Update
from clickrank.simulation import Simulation, simulate
from clickrank.streaming import evaluation as large_evaluation
from clickrank.streaming import fitting as large_fitting
from clickrank.streaming import ranking as large_ranking
from clickrank.streaming import rates as large_rates
from clickrank.streaming.budget import Budget
from clickrank.streaming.large import LargeLog, list_column
from clickrank.streaming.local import LocalShards
from clickrank.streaming.sources import open_large

if TYPE_CHECKING:
    from pyspark.sql import DataFrame as SparkFrame

__all__ = [
    "Bias",
    "Comparison",
    "Evaluation",
    "LargeLog",
    "Log",
    "Model",
    "Simulation",
    "Update",
    "compare",
    "estimate_bias",
    "evaluate",
    "features",
    "fit",
    "load",
    "rank",
    "read_log",
    "simulate",
    "update",
]

Verb = TypeVar("Verb", bound=Callable[..., Any])

ON_SIZE = """
    Two further keywords say where the work is done:
        memory: The most to use, such as "8GB"; by default 4 GB. Files that would not fit give a `LargeLog`, which
            stays on disk and which `estimate_bias`, `fit`, `features` and `evaluate` take like any other.
        spark: A Spark master, whose executors are to read these files. A Spark frame needs none.
"""


def _like(original: Callable[..., Any], more: str = "") -> Callable[[Verb], Verb]:
    """Give a verb the help and the keywords of the function that does its work in memory, and any of its own."""

    def decorate(verb: Verb) -> Verb:
        own, theirs = inspect.signature(verb), dict(inspect.signature(original).parameters)
        further = [
            each for each in own.parameters.values() if each.kind == each.KEYWORD_ONLY and each.name not in theirs
        ]
        verb.__doc__ = f"{original.__doc__}{more}"
        merged = own.replace(parameters=sorted([*theirs.values(), *further], key=lambda each: each.kind))
        verb.__signature__ = merged  # type: ignore[attr-defined]
        return verb

    return decorate


@_like(logs.read_log, ON_SIZE)
def read_log(
    source: Any, *, memory: str | float | None = None, spark: str | None = None, **options: Any
) -> Log | LargeLog:
    inspect.signature(logs.read_log).bind(source, **options)
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(source, Log | LargeLog):
        if stated := [*given, *(["memory"] if memory else []), *(["spark"] if spark else [])]:
            raise InputError(f"This log has been read already. Pass {option(stated[0])} with its source.")
        return source
    budget = Budget.of(memory)
    naming = naming_columns((given["like"].options if "like" in given else {}) | given)
    form = TextFormat(given.get("encoding"), given.get("decimal"), naming)
    if spark is not None or is_spark(source):
        from clickrank.spark.shards import SparkShards

        frame, head = _on_spark(source, spark, form, given)
        return LargeLog(SparkShards(frame, head, list_column(head, given), budget).keep(), given)
    if (large := open_large(source, budget, form, given)) is None:
        return logs.read_log(source, **given)
    return LargeLog(LocalShards(large, list_column(large.origin, given), budget), given)


@_like(estimate.estimate_bias)
def estimate_bias(log: Any, *choices: Any, **options: Any) -> Bias:
    return estimate.estimate_bias(read_log(log), *choices, **options)


@_like(models.fit)
def fit(log: Any, **options: Any) -> Model:
    large_fitting.check_options(**options)
    log = read_log(log)
    return large_fitting.fit(log, **options) if isinstance(log, LargeLog) else models.fit(log, **options)


@_like(rates.features)
def features(
    log: Any, by: str | Sequence[str] = "item_id", *, bias: Bias | None = None, smoothing: float | None = None
) -> pl.DataFrame:
    if isinstance(log := read_log(log), LargeLog):
        return large_rates.features(log, by, bias, smoothing)
    return rates.features(log, by, bias=bias, smoothing=smoothing)


@_like(evaluation.evaluate)
def evaluate(model: Any, log: Any, **options: Any) -> Evaluation:
    own = {name: options.pop(name) for name in inspect.signature(evaluation.evaluate).parameters if name in options}
    log = prepare(model, log, **options) if isinstance(model, Model) else read_log(log, **options)
    if isinstance(log, LargeLog):
        return large_evaluation.evaluate(model, log, **own)
    return evaluation.evaluate(model, log, **own)


@_like(comparison.compare)
def compare(log: Any, *methods: Any, **options: Any) -> Comparison:
    return comparison.compare(_whole(read_log(log), "compare"), *methods, **options)


@_like(updating.update)
def update(model: Model, log: Any, **options: Any) -> Update:
    return updating.update(model, _whole(prepare(model, log), "update"), **options)


def rank(model: Model, candidates: Any, list_id: str | None = None, **options: Any) -> "pl.LazyFrame | SparkFrame":
    """`Model.rank` for candidates of any size: a lazy frame of the rows with their `score` and `rank`, to sink.

    A Spark frame gives a Spark frame. On Spark, the rows come in no particular order. The options are `memory`,
    `spark`, `encoding`, `decimal`, `items`, `queries` and `users`, as in `read_log`.
    """
    return ranked_and_columns(model, candidates, list_id, False, **options)[0]


def ranked_and_columns(
    model: Model,
    candidates: Any,
    list_id: str | None,
    as_text: bool,
    *,
    memory: str | float | None = None,
    spark: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    items: Any = None,
    queries: Any = None,
    users: Any = None,
) -> tuple["pl.LazyFrame | SparkFrame", list[str]]:
    """What `rank` gives, and the candidates' own columns. `as_text` keeps each cell's spelling, if they fit memory."""
    named = {"items": items, "queries": queries, "users": users}
    tables = {keyword: table for keyword, table in named.items() if table is not None}
    budget, form, given = Budget.of(memory), TextFormat(encoding, decimal), {"like": model.reading, **tables}
    if spark is not None or is_spark(candidates):
        from clickrank.spark.shards import SparkShards

        frame, head = _on_spark(candidates, spark, form, given)
        ranker = large_ranking.Ranker.of(model, head, list_id)
        shards = SparkShards(frame, head, ranker.list_id, budget)
        return shards.ranked(ranker) if spark is None else large_ranking.in_any_order(shards, ranker), head.names
    if (large := open_large(candidates, budget, form, given)) is not None:
        ranker = large_ranking.Ranker.of(model, large.origin, list_id)
        return large_ranking.in_order(large, ranker, budget), large.origin.names
    table = open_candidates(candidates, encoding, decimal, model.reading, **tables)
    model.own_encoder.locate(table.names, table.subject)
    ranked = model.rank(table, list_id)
    return (as_written(ranked, table) if as_text else ranked).lazy(), table.names


def prepare(model: Model, source: Any, **options: Any) -> Log | LargeLog:
    """`Model.prepare` for a source of any size."""
    if not isinstance(model, Model):
        raise InputError(f"Expected a model, not {type(model).__name__}. Open a saved one with clickrank.load.")
    if isinstance(source, Log | LargeLog):
        return read_log(source, **options)
    return read_log(source, like=model.reading, **options)


def predicted_lift(log: Log | LargeLog, model: Model, measured: Bias | None, uncorrected: bool) -> Evaluation:
    if isinstance(log, LargeLog):
        return large_evaluation.predicted_lift(log, model, measured, uncorrected)
    return evaluation.predicted_lift(log, model, measured, uncorrected)


def at_hand(log: Log | LargeLog) -> Log:
    """The log or a sample of it, for looking at its roles and columns."""
    return log.pilot if isinstance(log, LargeLog) else log


def _whole(log: Log | LargeLog, verb: str) -> Log:
    if isinstance(log, LargeLog):
        raise log.refusal(verb)
    return log


def _on_spark(source: Any, master: str | None, form: TextFormat, given: dict[str, Any]) -> tuple["SparkFrame", Table]:
    from clickrank.spark.session import read_files
    from clickrank.spark.shards import FRAME, head_of

    name, frame = (FRAME, source) if master is None else read_files(master, source, form.encoding, form.decimal)
    return frame, head_of(frame, name, given)
