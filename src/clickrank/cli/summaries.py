"""The short forms of the report's sections that commands print, and their JSON."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from clickrank.bias import Bias
from clickrank.bias.counts import Countable
from clickrank.comparison import Comparison
from clickrank.lift import Evaluation
from clickrank.log import Log
from clickrank.model import Model
from clickrank.report import bias as about_bias
from clickrank.report import comparison as about_comparison
from clickrank.report import lift as about_lift
from clickrank.report import model as about_model
from clickrank.report import reading as about_reading
from clickrank.report.blocks import Block, Heading, Notes, Paragraph, Table
from clickrank.report.words import joined

FIRST_SLOTS = 24  # of a long list, these are printed and then a few more, evenly spaced
MOST_SLOTS = 40
MOST_LAYOUTS = 6
FEATURES = 8


def log_summary(log: Log | Countable, features: bool = True) -> Iterator[Block]:
    reading = log.reading
    roles = [role if role == column else f"{role} is {column}" for role, column in reading.roles.items()]
    yield Heading(f"Read {log.name}")
    yield Paragraph(about_reading.size(reading))
    yield Paragraph(f"Roles: {', '.join(roles)}.")
    if features and reading.features:
        yield Paragraph(f"{about_reading.feature_count(reading)}: {joined(list(reading.features), FEATURES)}.")
    left_out = about_reading.left_out(reading).rows if features else []
    dropped = [f"Dropped {rows:,} of the rows: {reason}." for reason, rows in reading.dropped.items()]
    yield Notes([*(f"Left out {names}: {why.rstrip('.')}." for names, why in left_out), *dropped, *reading.notes])


def bias_summary(bias: Bias) -> Iterator[Block]:
    every = about_bias.layouts(bias)
    yield Heading(f"Position bias (evidence: {bias.evidence}, estimator: {bias.estimator}, curve: {bias.curve})")
    yield from (Paragraph(about_bias.finding(bias, layout)) for layout in every[: about_bias.MOST_FINDINGS])
    yield Paragraph(bias.explanation)
    yield Notes(bias.notes)


def slot_tables(every: list[about_bias.Layout], tabulate: Callable[[about_bias.Layout], Table]) -> Iterator[Block]:
    """A table for each of the busiest layouts, thinned to fit a screen."""
    for layout in every[:MOST_LAYOUTS]:
        table = tabulate(layout)
        rows = list(table.rows)
        if len(rows) > MOST_SLOTS:
            step = -((FIRST_SLOTS - len(rows)) // (MOST_SLOTS - FIRST_SLOTS))
            rows = rows[:FIRST_SLOTS] + rows[: FIRST_SLOTS - 1 : -step][::-1]
        yield Heading(layout.title)
        yield replace(table, rows=rows)
        if len(rows) < len(table.rows):
            yield Paragraph(f"These are {len(rows)} of {len(table.rows):,} slots. --json and --report have them all.")
    if len(every) > MOST_LAYOUTS:
        yield Paragraph(f"These are {MOST_LAYOUTS} of {len(every):,} layouts. --json and --report have them all.")


def model_summary(model: Model) -> Iterator[Block]:
    yield Heading("Model")
    yield Notes([*(": ".join(row) for row in about_model.recipe(model).rows), *model.training.notes])
    yield Paragraph("")
    yield about_model.importance_table(model.importance(), 0, FEATURES)


def lift_summary(found: Evaluation, checks: bool = False) -> Iterator[Block]:
    """The verdict comes last. `checks` adds what stands beside the lift."""
    yield from (Heading("Predicted lift"), Paragraph(about_lift.basis(found)), about_lift.lift_table(found))
    yield Notes([*found.notes, *([about_lift.flip(found)] if found.sensitivity else [])])
    if checks and 0 < len(found.layouts) <= MOST_LAYOUTS:
        yield from (Heading("By layout"), about_lift.layout_table(found))
    if checks and found.estimates:
        yield from (Heading("Three estimates"), about_lift.estimate_table(found))
    if checks and found.shuffled:
        yield from (Heading("The direct result on shuffled lists"), *about_lift.shuffled(found))
    if checks and found.concentration:
        yield from (Heading("Who gets the top slots"), about_lift.concentration(found))
    yield from verdict(found)


def verdict(found: Evaluation) -> Iterator[Block]:
    yield Heading("Verdict")
    yield from map(Paragraph, [*about_lift.uncorrected(found), found.sentence])


def comparison_summary(found: Comparison) -> Iterator[Block]:
    yield from (Heading("Methods compared"), Paragraph(about_comparison.basis(found)))
    yield about_comparison.entry_table(found, brief=True)
    yield from (about_comparison.notes(found), Paragraph(about_comparison.finding(found)))
    yield from lift_summary(found.evaluation)


def bias_json(bias: Bias) -> dict[str, Any]:
    fields = "evidence", "estimator", "curve", "explanation", "notes", "parameters", "shuffled_lists_needed"
    fits = [{"curve": fit.curve, "held_out": fit.held_out, "parameters": fit.parameters} for fit in bias.fits]
    return {name: getattr(bias, name) for name in fields} | {"fits": fits, "table": bias.table().to_dicts()}
