"""`clickrank bias`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.options import SEED, BiasOptions, Json, LogOptions, LogPaths, Report, tables_in
from clickrank.cli.outputs import check_outputs, check_table_name, output_option, write_table
from clickrank.files import replacing

Output = Annotated[
    Path | None, output_option("FILE", "Save the curve: as a table (.csv, .parquet, ...), or as .json for fit --bias.")
]
SideBySide = Annotated[bool, typer.Option("--side-by-side", help="Also show the curve of every other estimator.")]


def bias(
    sources: LogPaths,
    *,
    output: Output = None,
    report: Report = None,
    as_json: Json = False,
    side_by_side: SideBySide = False,
    seed: Annotated[int, SEED.option("seed", "Options")] = 0,
    log_options: LogOptions,
    bias_options: BiasOptions,
) -> None:
    """Measure how much less often each slot is looked at."""
    whole = output is not None and output.suffix.lower() == ".json"
    check_table_name(None if whole else output)
    check_outputs(
        {"--output": output, "--report": report}, [*sources, *tables_in(log_options), bias_options.get("table")]
    )

    from clickrank.api import read_log
    from clickrank.bias import compare_estimators, estimate_bias
    from clickrank.cli import summaries, terminal
    from clickrank.report import bias as about_bias
    from clickrank.report import write_report
    from clickrank.report.blocks import Heading, Paragraph

    with terminal.progress():
        log = read_log(sources, **log_options)
        found = estimate_bias(log, seed=seed, **bias_options)
        others = compare_estimators(log, bias_options.get("curve", "free"), seed) if side_by_side else None
        if report:
            sections = [about_bias.estimator_section(found, *others)] if others else []
            write_report(report, log=log, bias=found, sections=sections)
        if output and whole:
            with replacing(output) as scratch:
                scratch.write_text(json.dumps(found.to_json(), allow_nan=False), encoding="utf-8")
        elif output:
            write_table(found.table(), output)

    if as_json:
        compared = {"estimators": others[0].to_dicts(), "refused": others[1]} if others else {}
        terminal.show_json({**summaries.bias_json(found), **compared, "log": log.reading.to_json()})
        return
    terminal.show(summaries.log_summary(log, features=found.evidence == "features"))
    terminal.show(summaries.slot_tables(about_bias.layouts(found), about_bias.slot_table))
    terminal.show(summaries.bias_summary(found))
    terminal.show(Paragraph(f"{name}: {about_bias.settings(own)}") for name, own in found.parameters.items())
    if others:
        terminal.show([Heading("Estimators side by side"), about_bias.refusals(others[1])])
        terminal.show(summaries.slot_tables(about_bias.layouts(found, others[0]), about_bias.estimator_table))
    terminal.show_written(output, report)
