"""`clickrank fit`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.cli.flags import Keywords
from clickrank.cli.messages import flag_of
from clickrank.cli.options import BiasOptions, Json, LogOptions, LogPaths, Report, TrainingOptions
from clickrank.cli.outputs import check_outputs, output_option
from clickrank.errors import InputError
from clickrank.rankers.methods import DEFAULT_RANKER, choose

if TYPE_CHECKING:
    from clickrank.bias import Bias
    from clickrank.log import Log

SavedBias = Annotated[
    Path | None,
    typer.Option(
        "--bias", metavar="FILE.json", help="Use a curve that bias -o saved.", rich_help_panel="Position bias"
    ),
]


def fit(
    sources: LogPaths,
    *,
    output: Annotated[Path, output_option("MODEL", "Where to save the model.")],
    report: Report = None,
    as_json: Json = False,
    log_options: LogOptions,
    training: TrainingOptions,
    bias_options: BiasOptions,
    bias: SavedBias = None,
) -> None:
    """Train a ranker that is free of position bias."""
    check_outputs({"--output": output, "--report": report}, [*sources, bias, bias_options.get("table")])
    _, debias = choose(training.get("ranker", DEFAULT_RANKER), training.get("debias"))
    if bias and bias_options:
        raise InputError(f"--bias gives the curve, so {flag_of(next(iter(bias_options)))} has no use. Leave one out.")

    import clickrank
    from clickrank.cli import summaries, terminal
    from clickrank.report import write_report

    with terminal.progress():
        curve = _load_bias(bias) if bias else None
        log = clickrank.read_log(sources, **log_options)
        if curve is None and (bias_options or report):
            needed = bool(bias_options) or (debias != "none" and log.click is not None)
            curve = _measure(log, bias_options, training.get("seed", 0), intervals=report is not None, needed=needed)
        model = clickrank.fit(log, bias=None if debias == "none" else curve, **training)
        curve = curve or model.bias
        if report:
            write_report(report, log=log, bias=curve, model=model)
        model.save(output)  # last, so that no failure can cost the old model

    if as_json:
        measured = summaries.bias_json(curve) if curve else None
        terminal.show_json({**model.summary(), "bias": measured, "log": log.reading.to_json()})
        return
    terminal.show(summaries.log_summary(log))
    terminal.show(summaries.bias_summary(curve) if curve else [])
    terminal.show(summaries.model_summary(model))
    terminal.show_written(output, report)
    terminal.show_next("rank", output, "CANDIDATES", "-o", "ranked.csv")


def _measure(log: "Log", options: Keywords, seed: int, intervals: bool, needed: bool) -> "Bias | None":
    """A bias that only the report wants may be one that the log cannot give."""
    from clickrank.bias import estimate_bias

    try:
        return estimate_bias(log, intervals=intervals, seed=seed, **options)
    except InputError:
        if needed:
            raise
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
