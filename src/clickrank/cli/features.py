"""`clickrank features`."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.flags import parts
from clickrank.cli.options import BiasOptions, Json, LogOptions, LogPaths, tables_in
from clickrank.cli.outputs import TABLE_HELP, check_outputs, check_table_name, output_option, write_table

By = Annotated[str, typer.Option("--by", metavar="A,B,...", help="The keys: roles or columns, such as query,item_id.")]
Smoothing = Annotated[
    float | None,
    typer.Option("--smoothing", metavar="N", help="Examinations of an average key to add to each. Default: estimated."),
]


def features(
    sources: LogPaths,
    *,
    output: Annotated[Path, output_option("FILE", f"Where to write the rates: {TABLE_HELP}")],
    by: By = "item_id",
    smoothing: Smoothing = None,
    as_json: Json = False,
    log_options: LogOptions,
    bias_options: BiasOptions,
) -> None:
    """Write position-corrected click and purchase rates."""
    check_table_name(output)
    check_outputs({"--output": output}, [*sources, *tables_in(log_options), bias_options.get("table")])

    import clickrank
    from clickrank.cli import summaries, terminal
    from clickrank.report.blocks import Heading, Paragraph

    with terminal.progress():
        log = clickrank.read_log(sources, **log_options)
        bias = clickrank.estimate_bias(log, **bias_options)
        table = clickrank.features(log, parts(by), bias=bias, smoothing=smoothing)
        write_table(table, output)

    if as_json:
        terminal.show_json({"rows": table.height, "columns": table.columns, "evidence": bias.evidence})
        return
    terminal.show(summaries.log_summary(log, features=False))
    terminal.show(summaries.bias_summary(bias))
    terminal.show([Heading("Corrected rates"), Paragraph(f"{table.height:,} rows of {', '.join(table.columns)}.")])
    terminal.show_written(output)
