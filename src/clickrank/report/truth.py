"""Results beside the truth, which only a simulated log has."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl

from clickrank.lift import Evaluation
from clickrank.report.bias import Layout, curve_lines, layouts
from clickrank.report.blocks import Block, Gallery, Heading, Line, Paragraph, Section, Table
from clickrank.report.lift import TITLES, cells
from clickrank.report.words import interval, percent, ratio

if TYPE_CHECKING:
    from clickrank.bias import Bias

RANKERS = {
    "production": "Production, which made the log",
    "uncorrected": "Trained with no correction",
    "clickrank": "clickrank",
}
SAMPLED = (2, 5, 10, 15, 24)  # the positions in the short table


def truth_section(
    story: str, ndcg: Mapping[str, float], bias: "Bias", examination: pl.DataFrame, lifts: Table
) -> Section:
    """`ndcg` has a value for each of RANKERS, `examination` is the true curve, and `lifts` its true lift."""
    every = _with_truth(bias, examination)
    slots = pl.concat(layout.slots.slice(1) for layout in every)
    error = slots.select((pl.col("examination") / pl.col("truth") - 1).abs().mean()).item()
    findings = [
        f"On new searches, the true NDCG@10 is {ndcg['clickrank']:.3f} for clickrank, {ndcg['uncorrected']:.3f} for "
        f"the same ranker with no correction, and {ndcg['production']:.3f} for production.",
        f"The estimated curve is off the true one by {percent(error, 1)} on average.",
    ]
    charts = [layout.chart([*curve_lines(layout), Line("Truth", layout.values("truth"), "truth")]) for layout in every]
    blocks: list[Block] = [
        Paragraph(story),
        Heading("True NDCG@10 on new searches"),
        Paragraph("The gain is each product's true chance of being bought once it is seen. A perfect order scores 1."),
        ndcg_table(ndcg),
        Heading("The predicted lift beside the true one"),
        Paragraph("The prediction uses the log alone. The truth is what the simulated shoppers would really do."),
        lifts,
        Heading("The true curve beside the estimate"),
        Gallery(charts),
    ]
    return Section("Against the truth", findings, blocks)


def ndcg_table(ndcg: Mapping[str, float]) -> Table:
    rows = [(title, f"{ndcg[name]:.3f}") for name, title in RANKERS.items()]
    return Table(("Ranker", "NDCG@10"), rows, bars=[ndcg[name] for name in RANKERS])


def lift_beside_truth(found: Evaluation, truth: Mapping[str, float]) -> Table:
    rows = [(TITLES[measure], f"{truth[measure]:+.1%}", *cells(lift)) for measure, lift in found.lift.items()]
    return Table(("Measure", "Truth", "Predicted", "95% interval"), rows)


def curve_table(bias: "Bias", examination: pl.DataFrame) -> Table:
    rows = []
    for layout in _with_truth(bias, examination):
        for slot, raw in zip(layout.slots.iter_rows(named=True), layout.relative("click_rate"), strict=True):
            if slot["position"] in SAMPLED:
                curves = ratio(slot["truth"]), ratio(slot["examination"]), interval(slot["low"], slot["high"])
                rows.append((layout.name, str(slot["position"]), *curves, ratio(raw)))
    return Table(("Layout", "Position", "Truth", "Estimate", "95% interval", "Raw click rate"), rows)


def _with_truth(bias: "Bias", examination: pl.DataFrame) -> list[Layout]:
    truth = examination.select("layout", "position", truth="examination")
    return layouts(bias, bias.table().join(truth, on=["layout", "position"], how="left", maintain_order="left"))
