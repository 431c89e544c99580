"""`clickrank fit`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.cli.flags import Keywords
from clickrank.cli.messages import flag_of
from clickrank.cli.options import BiasOptions, Json, LogOptions, LogPaths, Report, TrainingOptions, tables_in
from clickrank.cli.outputs import check_outputs, output_option
from clickrank.errors import InputError
from clickrank.rankers.methods import CORRECTIONS, DEFAULT_RANKER, choose

if TYPE_CHECKING:
    from clickrank.bias import Bias
    from clickrank.log import Log
    from clickrank.streaming.large import LargeLog

SavedBias = Annotated[
    Path | None,
    typer.Option(
        "--bias", metavar="FILE.json", help="Use a curve that bias -o saved.", rich_help_panel="Position bias"
    ),
]
WithLift = Annotated[
    bool | None,
    typer.Option(
        "--lift/--no-lift",
        help="Predict the lift over production, by further training. On, except with --trees and no --report.",
    ),
]


def fit(
    sources: LogPaths,
    *,
    output: Annotated[Path, output_option("MODEL", "Where to save the model.")],
    lift: WithLift = None,
    report: Report = None,
    as_json: Json = False,
    log_options: LogOptions,
    training: TrainingOptions,
    bias_options: BiasOptions,
    bias: SavedBias = None,
) -> None:
    """Train a ranker that is free of position bias."""
    check_outputs(
        {"--output": output, "--report": report}, [*sources, *tables_in(log_options), bias, bias_options.get("table")]
    )
    _, debias = choose(training.get("ranker", DEFAULT_RANKER), training.get("debias"))
    check_one_curve(bias, bias_options)
    if lift is None:
        lift = report is not None or training.get("trees") is None

    import clickrank
    from clickrank.api import predicted_lift
    from clickrank.cli import summaries, terminal
    from clickrank.report import write_report
    from clickrank.report.blocks import Heading, Paragraph

    with terminal.progress():
        log, seed = clickrank.read_log(sources, **log_options), training.get("seed", 0)
        given = given_curve(log, bias, bias_options, seed)
        measured = _measure(log, seed) if given is None and (lift or report) else None
        to_train_on = given or (measured if CORRECTIONS[debias].estimator == "auto" else None)
        model, obstacle = clickrank.fit(log, bias=None if debias == "none" else to_train_on, **training), None
        try:
            if lift:
                model = replace(model, lift=predicted_lift(log, model, measured, uncorrected=report is not None))
        except InputError as error:  # a log that can be learned from may be too small, or lack the lists, to judge on
            obstacle = str(error)
        curve = given or measured or model.bias
        if report:
            write_report(report, log=log, bias=curve, model=model)
        model.save(output)  # last, so that no failure can cost the old model

    if as_json:
        result = {"bias": curve and summaries.bias_json(curve), "lift": model.lift and model.lift.to_json()}
        terminal.show_json({**model.summary(), **result, "no_lift_because": obstacle, "log": log.reading.to_json()})
        return
    terminal.show(summaries.log_summary(log))
    terminal.show(summaries.bias_summary(curve) if curve else [])
    terminal.show(summaries.model_summary(model))
    terminal.show(summaries.lift_summary(model.lift) if model.lift else [])
    terminal.show([Heading("No predicted lift"), Paragraph(obstacle)] if obstacle else [])
    terminal.show_written(output, report)
    terminal.show_next("rank", output, "CANDIDATES", "-o", "ranked.csv")


def check_one_curve(saved: Path | None, options: Keywords) -> None:
    if saved and options:
        raise InputError(f"--bias gives the curve, so {flag_of(next(iter(options)))} has no use. Leave one out.")


def given_curve(log: "Log | LargeLog", saved: Path | None, options: Keywords, seed: int) -> "Bias | None":
    """The curve that the command line asks for, or None if it leaves that to the log."""
    from clickrank.bias import estimate_bias

    if saved:
        return _load_bias(saved)
    return estimate_bias(log, seed=seed, **options) if options else None


def _measure(log: "Log | LargeLog", seed: int) -> "Bias | None":
    """The log's own curve, if it has one. Whatever cannot do without it says why."""
    from clickrank.bias import estimate_bias

    try:
        return estimate_bias(log, seed=seed)
    except InputError:
        return None


def _load_bias(path: Path) -> "Bias":
    from clickrank.bias import Bias

    try:
        return Bias.from_json(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not a curve that clickrank bias -o FILE.json saved. For a table of your own, use --table."
        ) from error
