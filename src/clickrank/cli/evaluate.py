"""`clickrank evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.cli.fit import SavedBias, check_one_curve, given_curve
from clickrank.cli.options import SEED, TRAINING, BiasOptions, Json, LogOptions, LogPaths, Report, tables_in
from clickrank.cli.outputs import check_outputs
from clickrank.errors import InputError

if TYPE_CHECKING:
    from clickrank.log import Log

Judged = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file that fit wrote, or a column of scores in the log.")
]
Baseline = Annotated[
    str | None,
    typer.Option("--baseline", metavar="COLUMN", help="Scores to compare with. Default: the order that was shown."),
]
Placement = Annotated[bool, typer.Option("--placement", help="Judge DPIN's placement of items, not its scores.")]


def evaluate(
    judged: Judged,
    sources: LogPaths,
    *,
    baseline: Baseline = None,
    objective: Annotated[str | None, TRAINING.flags["objective"].option("objective", "Options")] = None,
    placement: Placement = False,
    report: Report = None,
    as_json: Json = False,
    seed: Annotated[int, SEED.option("seed", "Options")] = 0,
    log_options: LogOptions,
    bias_options: BiasOptions,
    bias: SavedBias = None,
) -> None:
    """Predict the lift over production's order."""
    check_outputs({"--report": report}, [judged, *sources, *tables_in(log_options), bias, bias_options.get("table")])
    check_one_curve(bias, bias_options)

    import clickrank
    from clickrank.api import at_hand, prepare
    from clickrank.cli import summaries, terminal
    from clickrank.model.evaluation import check_judgeable, curve_for
    from clickrank.report import write_report

    with terminal.progress():
        model = clickrank.load(judged) if Path(judged).is_file() else None
        log = prepare(model, sources, **log_options) if model else clickrank.read_log(sources, **log_options)
        if model is None:
            _check_column(at_hand(log), judged)
        check_judgeable(at_hand(log), None)
        curve = curve_for(log, given_curve(log, bias, bias_options, seed), seed)
        found = clickrank.evaluate(
            model or judged, log, baseline=baseline, bias=curve, objective=objective, placement=placement, seed=seed
        )
        if report:
            write_report(report, log=log, bias=curve, evaluation=found)

    if as_json:
        measured = summaries.bias_json(curve) if curve else None
        terminal.show_json({**found.to_json(), "bias": measured, "log": log.reading.to_json()})
        return
    terminal.show(summaries.log_summary(log, features=False))
    terminal.show(summaries.bias_summary(curve) if curve else [])
    terminal.show(summaries.lift_summary(found, checks=True))
    terminal.show_written(report)


def _check_column(log: "Log", name: str) -> None:
    from clickrank.log.names import find_column

    if not find_column(name, log.features.table.names):
        raise InputError(f"{name} is neither a model's file nor a column of {log.name}. Name the model first.")
