"""`clickrank rank`."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.flags import Group, Keywords
from clickrank.cli.options import FEATURE_TABLES, LARGE_FILES, TEXT_FILES, Json, ModelPath, tables_in
from clickrank.cli.outputs import TABLE_HELP, check_outputs, check_table_name, output_option, write_table

Candidates = Annotated[
    list[str], typer.Argument(metavar="CANDIDATES", help="A row for each item, with the model's features.")
]
ListId = Annotated[
    str | None,
    typer.Option(
        "--list-id",
        metavar="COLUMN",
        help="Rank within each value of this. Default: the list id, else the query, else all rows are one list.",
    ),
]


def rank(
    model_path: ModelPath,
    candidates: Candidates,
    *,
    output: Annotated[Path, output_option("FILE", f"Where to write the rows: {TABLE_HELP}")],
    list_id: ListId = None,
    as_json: Json = False,
    file_options: Annotated[Keywords, Group("Options", FEATURE_TABLES | TEXT_FILES | LARGE_FILES)],
) -> None:
    """Add a score and a rank to each candidate."""
    check_table_name(output)
    check_outputs({"--output": output}, [model_path, *candidates, *tables_in(file_options)])

    import polars as pl

    from clickrank.api import ranked_and_columns
    from clickrank.cli import terminal
    from clickrank.log.reading import counted
    from clickrank.model import load
    from clickrank.model.ranking import displaced, list_column
    from clickrank.progress import advance
    from clickrank.report.blocks import Notes, Paragraph

    with terminal.progress():
        model = load(model_path)
        advance("Ranking the candidates")
        as_text = output.suffix.lower() in (".csv", ".tsv")
        ranked, columns = ranked_and_columns(model, candidates, list_id, as_text, **file_options)
        assert isinstance(ranked, pl.LazyFrame)
        write_table(ranked, output)

    within = list_id or list_column(columns, model.reading)
    renamed = displaced(columns)
    rows, unranked = ranked.select(pl.len(), pl.col("rank").null_count()).collect().row(0)
    if as_json:
        terminal.show_json({"rows": rows, "list_id": within, "unranked": unranked, "renamed": renamed})
        return
    how = f"within each {within}" if within else "as one list. To rank several, name their column with --list-id"
    notes = [f"The input's own column {old} is kept as {new}." for old, new in renamed.items()]
    if unranked:
        notes.append(f"{counted(unranked, 'row')} had no {within}, and got a score but no rank.")
    terminal.show([Paragraph(f"Ranked {counted(rows, 'row')} {how}."), Notes(notes)])
    terminal.show_written(output)
