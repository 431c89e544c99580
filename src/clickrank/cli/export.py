"""`clickrank export`."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.flags import choices
from clickrank.cli.messages import with_flags
from clickrank.cli.options import ModelPath
from clickrank.cli.outputs import check_outputs, output_option
from clickrank.errors import check_choice
from clickrank.export import ENGINES, feature_list_path

SUMMARIES = {name: engine.summary for name, engine in ENGINES.items()}

To = Annotated[
    str, typer.Option("--to", metavar="ENGINE", help=f"Default: lightgbm.{choices(SUMMARIES)}", show_default=False)
]
Version = Annotated[
    str | None,
    typer.Option(
        "--version",
        metavar="X.Y",
        help="Of Elasticsearch, OpenSearch or Solr, whose releases differ over missing values. Default: the latest.",
    ),
]
Name = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="The model's name in those engines. Default: the file's.")
]
MissingAsZero = Annotated[
    bool,
    typer.Option("--missing-as-zero", help="Score a missing number as 0, for a log that has 0 where nothing matched."),
]


def export(
    model_path: ModelPath,
    *,
    output: Annotated[Path, output_option("FILE", "Where to write it. The feature list goes to FILE.features.json.")],
    to: To = "lightgbm",
    version: Version = None,
    name: Name = None,
    missing_as_zero: MissingAsZero = False,
) -> None:
    """Write a model in another engine's format."""
    check_choice("engine", to, ENGINES)
    check_outputs({"--output": output, "The feature list": feature_list_path(output)}, [model_path])

    from clickrank.cli import terminal
    from clickrank.log.reading import counted
    from clickrank.model import load
    from clickrank.progress import advance
    from clickrank.report.blocks import Notes, Paragraph
    from clickrank.report.words import joined

    with terminal.progress():
        advance("Exporting the model and checking its scores")
        model = load(model_path)
        exported = model.export(output, to=to, version=version, name=name, missing_as_zero=missing_as_zero)
    names = model.encoder.names
    features = f"{counted(len(names), 'feature')}, in this order: {joined(names, 8)}"
    notes = [with_flags(note.replace("=True", "="), ["version", "missing_as_zero"]) for note in exported.notes]
    terminal.show([Paragraph(f"Exported for {to}. It takes {features}."), Notes(notes)])
    terminal.show_written(output, exported.feature_list)
