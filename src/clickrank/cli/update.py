"""`clickrank update`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from clickrank.cli.flags import Flag, Group, Keywords
from clickrank.cli.options import Json, LogOptions, LogPaths, ModelPath, tables_in
from clickrank.cli.outputs import check_outputs, output_option

UPDATE = Group(
    "Updating",
    {
        "decay": Flag("SHARE", "How much a day counts beside the next. Default: as before, at first 0.95.", float),
        "attribution_days": Flag("DAYS", "A list younger than this counts for clicks only. Default: 7.", float),
        "as_of": Flag(
            "TIME",
            "When the log was exported. Default: the time of the latest list.",
            parse=datetime.fromisoformat,
            example="2026-03-14T06:00",
        ),
    },
)
SLOTS_SHOWN = 12  # of each layout
Output = Annotated[Path | None, output_option("MODEL", "Where to save the result. Default: over the model.")]


def update(
    model_path: ModelPath,
    sources: LogPaths,
    *,
    output: Output = None,
    as_json: Json = False,
    options: Annotated[Keywords, UPDATE],
    log_options: LogOptions,
) -> None:
    """Take a new day's log into a model."""
    target = output or model_path
    check_outputs({"--output": target}, [*sources, *tables_in(log_options)])

    import clickrank
    from clickrank.api import prepare
    from clickrank.cli import summaries, terminal
    from clickrank.report.blocks import Heading, Notes, Table
    from clickrank.report.words import percent

    with terminal.progress():
        model = clickrank.load(model_path)
        log = prepare(model, sources, **log_options)
        result = clickrank.update(model, log, **options)
        changed = result.accepted or target != model_path
        if changed:
            result.model.save(target)

    if as_json:
        outcome = {"accepted": result.accepted, "notes": result.notes, "curve": result.curve.to_dicts()}
        terminal.show_json({**outcome, "log": log.reading.to_json()})
        return
    terminal.show(summaries.log_summary(log, features=False))
    if result.curve.height:
        top = result.curve.group_by("layout", maintain_order=True).head(SLOTS_SHOWN)
        rows = [
            (layout, str(position), *(percent(share, 1) for share in shares))
            for layout, position, *shares in top.rows()
        ]
        title = "How the curve moved" if result.accepted else "How the curve would have moved"
        terminal.show([Heading(title), Table(("Layout", "Position", "Before", "After", "Change"), rows)])
    terminal.show(
        [Heading("The model was updated" if result.accepted else "The model is unchanged"), Notes(result.notes)]
    )
    terminal.show_written(target if changed else None)
