"""`clickrank export`."""

from pathlib import Path
from typing import Annotated

import typer

from clickrank.cli.flags import choices
from clickrank.cli.options import ModelPath
from clickrank.cli.outputs import check_outputs, output_option
from clickrank.errors import check_choice
from clickrank.export import ENGINES


def export(
    model_path: ModelPath,
    *,
    output: Annotated[Path, output_option("FILE", "Where to write it.")],
    to: Annotated[
        str, typer.Option("--to", metavar="ENGINE", help=f"Default: lightgbm.{choices(ENGINES)}", show_default=False)
    ] = "lightgbm",
) -> None:
    """Write a model in another engine's format."""
    check_choice("engine", to, ENGINES)
    check_outputs({"--output": output}, [model_path])

    from clickrank.cli import terminal
    from clickrank.log.reading import counted
    from clickrank.model import load
    from clickrank.progress import advance
    from clickrank.report.blocks import Paragraph
    from clickrank.report.words import joined

    with terminal.progress():
        advance("Exporting the model and checking its scores")
        model = load(model_path)
        model.export(output, to=to)
    features = f"{counted(len(model.features), 'feature')}, in this order: {joined(model.features, 8)}"
    terminal.show([Paragraph(f"Exported for {to}. It takes {features}.")])
    terminal.show_written(output)
