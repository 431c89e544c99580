"""From a log to a model."""

from collections.abc import Mapping
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clickrank.bias import Bias, estimate_bias
from clickrank.errors import InputError
from clickrank.log import Log, read_log
from clickrank.model.model import Model
from clickrank.rankers.corrections import correct
from clickrank.rankers.methods import CORRECTIONS, DEFAULT_RANKER, RANKERS, Method, choose
from clickrank.rankers.objective import Objective, choose_objective
from clickrank.rankers.task import Settings, Task, Trained

COMMON_SETTINGS = ("split", "threads", "seed")
ANY_PARAMETER = "*"  # among a method's options: it checks the names itself


def fit(
    log: Log | Any,
    *,
    ranker: str = DEFAULT_RANKER,
    debias: str | None = None,
    objective: str | Mapping[str, float] | Objective | None = None,
    bias: Bias | None = None,
    split: str = "auto",
    trees: int | None = None,
    leaves: int | None = None,
    learning_rate: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Train a ranker that is free of the log's position bias.

    log            a Log, or anything that `read_log` opens without options
    ranker         a name in `clickrank.rankers.methods.RANKERS`
    debias         the correction; by default the ranker's best. "none" always works
    objective      "click", "purchase", "revenue" or a mix such as {"click": 1, "purchase": 20}. With purchases in the
                   log, the default is a mix that leans on clicks as far as purchases are few
    bias           a curve to use instead of estimating one
    split          how lists are held out to decide when to stop: "auto", "time", "user", "query" or "list"
    trees          boost exactly this many rounds on all lists, and hold nothing out
    leaves         the most that a tree may have; 31 by default
    learning_rate  by default 0.1, and less for a log with few clicks
    threads        by default all cores
    seed           the same seed and thread count give the same model, whatever the order of the rows
    options        the ranker's own, such as `pair_weights` and `pair_metric` for "lambdamart"
    """
    method, correction = choose(ranker, debias)
    given = {"split": split, "trees": trees, "leaves": leaves, "learning_rate": learning_rate, "threads": threads}
    settings = _settings(ranker, method, {**given, "seed": seed, **options})
    log = read_log(log)
    _check_trainable(log, ranker, method)
    goal = choose_objective(log, objective)
    if bias is not None and not isinstance(bias, Bias):
        raise InputError(f"bias= takes what estimate_bias returns, not a {type(bias).__name__}.")
    if log.click is None or log.slot is None:
        if debias not in (None, "none"):
            raise InputError(
                f"{log.name} has grades, not clicks, so there is nothing for debias={debias!r} to correct."
            )
        correction, bias = "none", None
    with threadpool_limits(threads):
        estimator = CORRECTIONS[correction].estimator
        if bias is None and estimator is not None:
            bias = estimate_bias(log, estimator, intervals=False, seed=seed)
        trained = train(ranker, correct(log, goal, correction, bias, settings))
    return Model(
        ranker, correction, goal, trained.bias or bias, log.reading, log.encoder, trained.scorer, trained.training
    )


def train(ranker: str, task: Task) -> Trained:
    trained: Trained = resolve_name(f"clickrank.rankers.{RANKERS[ranker].train}")(task)
    return trained


def _settings(ranker: str, method: Method, given: Mapping[str, Any]) -> Settings:
    given = {name: value for name, value in given.items() if value is not None}
    shared = {field.name for field in fields(Settings)} - {"parameters"}
    for name in given:
        passed_on = ANY_PARAMETER in method.options and name not in shared
        if name not in (*COMMON_SETTINGS, *method.options) and not passed_on:
            known = ", ".join(option for option in (*method.options, *COMMON_SETTINGS) if option != ANY_PARAMETER)
            raise InputError(f"The ranker {ranker!r} has no option {name!r}. It takes: {known}.")
    own = {name: value for name, value in given.items() if name not in shared}
    return Settings(**{name: value for name, value in given.items() if name in shared}, parameters=own)


def _check_trainable(log: Log, ranker: str, method: Method) -> None:
    if method.needs_lists and not log.has_lists:
        raise InputError(
            f"{log.name} has no list_id, and the ranker {ranker!r} compares the items of one list. "
            "Name the column that is the same for all rows of one result list with list_id=."
        )
    if not log.encoder.names:
        left_out = (
            f" These were left out: {', '.join(list(log.reading.left_out)[:10])}." if log.reading.left_out else ""
        )
        raise InputError(f"{log.name} has no feature to rank by. Add columns that describe each item.{left_out}")
    if log.click is not None and not np.any(log.click & ~log.pinned):
        raise InputError(f"{log.name} has no click on a row that is not pinned. Check which column click= names.")
