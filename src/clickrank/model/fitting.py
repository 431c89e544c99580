"""From a log to a model."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from inspect import signature
from pkgutil import resolve_name
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from clickrank.bias import Bias, estimate_bias
from clickrank.bias.counts import Countable, Totals
from clickrank.bias.rates import Sums, key_columns
from clickrank.errors import InputError
from clickrank.log import Encoder, Log, read_log
from clickrank.log.columns import varies_within_lists
from clickrank.model.calibration import Calibration
from clickrank.model.evaluation import predicted_lift
from clickrank.model.ledger import Ledger
from clickrank.model.model import Model
from clickrank.model.rate_features import Tally
from clickrank.rankers.conversion import fit_conversion
from clickrank.rankers.corrections import correct
from clickrank.rankers.methods import CORRECTIONS, DEFAULT_RANKER, OWN, RANKERS, choose
from clickrank.rankers.neural.scorer import NeuralScorer
from clickrank.rankers.objective import Objective, choose_objective
from clickrank.rankers.task import Rest, Scorer, Settings, Task, Trained
from clickrank.trees.bins import MOST_CATEGORIES
from clickrank.trees.forest import Forest

COMMON_SETTINGS = ("split", "threads", "seed", "rates")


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
    rates: Sequence[str | Sequence[str]] = (),
    lift: bool = False,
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
    rates          keys whose corrected rates become features, such as ["item_id", ("query", "item_id")]
    lift           also predict the lift over production, on lists that chose nothing, as `model.lift`
    options        the ranker's own, such as `pair_weights` and `pair_metric` for "lambdamart"
    """
    given = {"split": split, "trees": trees, "leaves": leaves, "learning_rate": learning_rate, "threads": threads}
    settings = settings_for(ranker, debias, {**given, "seed": seed, **options})
    log = read_log(log)
    model = Plan.of(log, ranker, debias, objective, bias, rates, settings).fit(log)
    return replace(model, lift=predicted_lift(log, model)) if lift else model


def refit(model: Model, log: Log, bias: Bias | None = None) -> Model:
    """A model made the same way from another log. The curve is estimated anew, unless the user supplied it."""
    if (
        isinstance(model.scorer, NeuralScorer)
        and model.scorer.shape.own_tower
        and "tower" not in model.settings.parameters
    ):
        raise InputError(
            "A saved model with its own tower cannot be trained again. Judge it on lists that it has not seen."
        )
    if bias is None and model.bias is not None and model.bias.estimator == "supplied":
        bias = model.bias
    plan = Plan(model.ranker, model.debias, model.objective, model.settings, bias)
    return plan.fit(log.with_encoder(model.own_encoder))


@dataclass(frozen=True)
class Plan:
    """How a model is to be made."""

    ranker: str
    debias: str
    objective: Objective
    settings: Settings
    bias: Bias | None

    @classmethod
    def of(
        cls,
        log: Log,
        ranker: str,
        debias: str | None,
        objective: str | Mapping[str, float] | Objective | None,
        bias: Bias | None,
        rates: Sequence[str | Sequence[str]],
        settings: Settings,
    ) -> "Plan":
        """Check the user's choices against the log, and make those that were left open."""
        keys = [[each] if isinstance(each, str) else each for each in ([rates] if isinstance(rates, str) else rates)]
        settings = replace(settings, rates=tuple(dict.fromkeys(key_columns(log, each) for each in keys)))
        _check_trainable(log, ranker, settings)
        goal = choose_objective(log, objective)
        if bias is not None and not isinstance(bias, Bias):
            raise InputError(f"bias= takes what estimate_bias returns, not a {type(bias).__name__}.")
        if log.click is not None and log.slot is not None:
            return cls(ranker, choose(ranker, debias)[1], goal, settings, bias)
        if debias not in (None, "none"):
            raise InputError(
                f"{log.name} has grades, not clicks, so there is nothing for debias={debias!r} to correct."
            )
        return cls(ranker, "none", goal, settings, None)

    def curve(self, log: Log | Countable) -> Bias | None:
        """The curve that was given, else the log's if anything needs it."""
        estimator = CORRECTIONS[self.debias].estimator
        if self.bias is not None or not (estimator or self.settings.rates):
            return self.bias
        return estimate_bias(log, estimator or "auto", intervals=False, seed=self.settings.seed)

    def fit(
        self, log: Log, whole: Sequence[Sums] | None = None, totals: Totals | None = None, rest: Rest | None = None
    ) -> Model:
        """If the log is a sample, `whole` and `totals` are the sums for the rates and the counts of all of it."""
        ranker, settings = self.ranker, self.settings
        with threadpool_limits(settings.threads) if settings.threads else nullcontext():
            bias = self.curve(log)
            tally = Tally.of(log, settings.rates, bias, totals=totals)
            ledger = Ledger.of(tally).with_curve(bias)
            log = tally.for_training(tally.nothing() if whole is None else tally.rest_of(whole))
            task = correct(log, self.objective, self.debias, bias, settings)
            if self.objective.after_the_click and RANKERS[ranker].continues:
                task = replace(task, conversion=fit_conversion(log, task.worth))
            trained = train(ranker, replace(task, rest=rest) if rest else task)
            return Model(
                ranker=ranker,
                debias=self.debias,
                objective=self.objective,
                bias=trained.bias or bias,
                reading=tally.log.reading,
                encoder=kept_encoder(log.encoder, trained.scorer),
                scorer=trained.scorer,
                settings=settings,
                training=trained.training,
                ledger=ledger,
                conversion=task.conversion,
                calibration=Calibration.fit(log, trained.scorer, bias) if RANKERS[ranker].pointwise else None,
            )


def kept_encoder(encoder: Encoder, scorer: Scorer) -> Encoder:
    """Trees learn nothing of the rarest categories, so their model need not name them."""
    if not isinstance(scorer, Forest):
        return encoder
    return replace(encoder, categories={name: texts[:MOST_CATEGORIES] for name, texts in encoder.categories.items()})


def train(ranker: str, task: Task) -> Trained:
    trained: Trained = resolve_name(f"clickrank.rankers.{RANKERS[ranker].train}")(task)
    return trained


def settings_for(ranker: str, debias: str | None, given: Mapping[str, Any]) -> Settings:
    method, _ = choose(ranker, debias)
    given = {name: value for name, value in given.items() if value is not None}
    shared = {field.name for field in fields(Settings)} - {"parameters"}
    for name in given:
        passed_on = OWN in method.options and name not in shared
        if name not in (*COMMON_SETTINGS, *method.options) and not passed_on:
            if name in signature(read_log).parameters:
                raise InputError(f"{name}= is an option of read_log. Read the log with it, and pass that log.")
            known = ", ".join(option for option in (*method.options, *COMMON_SETTINGS) if option != OWN)
            raise InputError(f"The ranker {ranker!r} has no option {name!r}. It takes: {known}.")
    own = {name: value for name, value in given.items() if name not in shared}
    return Settings(**{name: value for name, value in given.items() if name in shared}, parameters=own)


def _check_trainable(log: Log, ranker: str, settings: Settings) -> None:
    if settings.rates and ranker == "dpin":
        raise InputError("The ranker 'dpin' keeps its own click histories, and takes no rates=.")
    if not RANKERS[ranker].pointwise and not log.has_lists:
        raise InputError(
            f"{log.name} has no list_id, and the ranker {ranker!r} compares the items of one list. "
            "Name the column that is the same for all rows of one result list with list_id=."
        )
    if not log.encoder.names and not settings.rates:
        left_out = (
            f" These were left out: {', '.join(list(log.reading.left_out)[:10])}." if log.reading.left_out else ""
        )
        raise InputError(
            f"{log.name} has no feature to rank by. "
            f"Add columns that describe each item, or rank by corrected click rates with rates=.{left_out}"
        )
    compares = not RANKERS[ranker].pointwise and not settings.rates
    if compares and not any(varies_within_lists(column, log.starts) for column in log.columns()):
        raise InputError(
            f"No feature of {log.name} differs between the items of a list, so there is nothing to rank them by. "
            "Add columns that describe each item, or rank by corrected click rates with rates=."
        )
    if log.click is not None and not np.any(log.click & ~log.pinned):
        raise InputError(f"{log.name} has no click on a row that is not pinned. Check which column click= names.")
