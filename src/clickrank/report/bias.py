"""Position bias: the curve, its evidence, the heat maps of grids and the fit of each formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from clickrank.bias import ESTIMATORS
from clickrank.curves import CURVES
from clickrank.report.blocks import (
    Block,
    Chart,
    Folded,
    Gallery,
    Heading,
    HeatMap,
    Line,
    Notes,
    Paragraph,
    Section,
    Table,
    Values,
)
from clickrank.report.words import interval, joined, percent, ratio

if TYPE_CHECKING:
    from clickrank.bias import Bias

MOST_DRAWN = 16  # layouts; the others get a table only
MOST_FINDINGS = 3  # layouts that are summed up at the top, and whose heat maps are not folded away
LANDMARK = 10  # the position that a finding quotes
HEAT_ROWS = 12
FEW_IMPRESSIONS = 50  # with fewer, one click draws a spike
AXIS = "Relative to the first slot"

EVIDENCE = {
    "randomized": "The curve rests on shuffled lists, which is the strongest kind of evidence.",
    "repeats": "The curve rests on the same items appearing at different positions for the same query.",
    "features": "The curve rests on the features alone, which is weak evidence, so take it as rough.",
    "none": "Nothing in the log tells position bias from relevance, so the curve is a guess.",
}
NOT_MEASURED = {
    "supplied": "The curve was supplied, not measured from this log.",
    "ctr": "The curve is only the smoothed click rate, which overstates the bias.",
}


@dataclass(frozen=True)
class Layout:
    """One layout's rows of a table with a row for each slot."""

    name: str
    width: int
    title: str
    slots: pl.DataFrame

    def values(self, column: str) -> Values:
        return self.slots[column].to_list()

    def relative(self, column: str) -> Values:
        """A rate as a share of the first slot's, or unknown if the first slot has none."""
        first = self.slots[column].drop_nulls().first()
        return (self.slots[column] / first).to_list() if first else [None] * self.slots.height

    def chart(self, lines: list[Line]) -> Chart:
        return Chart(self.title, self.slots["position"].to_list(), lines, "Position", AXIS)

    @property
    def thin(self) -> pl.Series:
        """The slots that were shown far less often than the rest, and too seldom for a click rate to mean much."""
        shown = pl.col("impressions")
        return self.slots.select(shown.is_between(1, FEW_IMPRESSIONS) & (shown < shown.max() / 10)).to_series()

    @property
    def has_intervals(self) -> bool:
        return self.slots["low"].is_not_null().any()


def layouts(bias: "Bias", table: pl.DataFrame | None = None) -> list[Layout]:
    """The layouts, busiest first. `table` has further columns for the rows of `bias.table()`."""
    slots = bias.table()
    if table is not None:
        slots = slots.hstack(table.drop(slots.columns, strict=False))
    found = []
    for own in sorted(bias.layouts, key=lambda own: -own.impressions.sum()):
        shape = "a list" if own.width == 1 else f"a grid {own.width} wide"
        title = f"All results ({shape})" if _is_only(bias, own.name) else f"{own.name} ({shape})"
        found.append(Layout(own.name, own.width, title, slots.filter(pl.col("layout") == own.name)))
    return found


def bias_section(bias: "Bias") -> Section:
    every = layouts(bias)
    text = (
        "Examination is how often a slot is looked at, relative to the first. The raw click rate mixes that with the "
        "quality of the items shown there, so it falls faster when production puts good items first."
    )
    if any((own.reach < 1).any() for own in bias.layouts):
        text += " On later pages, examination includes the chance of loading the page and the click rate does not."
    if any(layout.thin.any() for layout in every):
        text += " The click rate of a slot that was hardly ever shown is not drawn."
    if len(every) > MOST_DRAWN:
        text += f" The {MOST_DRAWN} busiest of {len(every):,} layouts are drawn."
    blocks: list[Block] = [
        Paragraph(text),
        Gallery([layout.chart(curve_lines(layout)) for layout in every[:MOST_DRAWN]]),
        Folded("Every slot in figures", [part for own in every for part in (Heading(own.title), slot_table(own))]),
        Heading("The evidence"),
        Paragraph(bias.explanation),
    ]
    if bias.notes:
        blocks += [Heading("What the log cannot show, and other cautions"), Notes(bias.notes)]
    findings = [finding(bias, layout) for layout in every[:MOST_FINDINGS]]
    return Section("Position bias", [*findings, evidence(bias)], blocks)


def evidence(bias: "Bias") -> str:
    return NOT_MEASURED.get(bias.estimator) or EVIDENCE[bias.evidence]


def finding(bias: "Bias", layout: Layout) -> str:
    """The layout's curve in a sentence."""
    known = layout.slots.with_columns(raw=pl.Series(layout.relative("click_rate"), dtype=pl.Float64))
    known = known.drop_nulls("examination")
    where = "" if _is_only(bias, layout.name) else f" on {layout.name}"
    if known.height < 2:
        return f"The log cannot show how the slots{where} compare."
    later = known.slice(1)
    slot = later.row(int((later["position"] - LANDMARK).abs().arg_min() or 0), named=True)
    place = f" (row {slot['row']}, column {slot['column']})" if layout.width > 1 else ""
    sentence = (
        f"Position {slot['position']}{place}{where} is looked at {percent(slot['examination'])} as often as "
        f"position {known['position'][0]}"
    )
    if slot["low"] is not None and slot["low"] < 1 < slot["high"]:
        return (
            f"The log cannot tell whether position {slot['position']}{place}{where} is looked at less than position "
            f"{known['position'][0]}: it could be anywhere from {percent(slot['low'])} to {percent(slot['high'])} "
            "as often."
        )
    if slot["low"] is not None:
        sentence += f" (95% interval: {percent(slot['low'])} to {percent(slot['high'])})"
    return sentence + ("." if slot["raw"] is None else f", and gets {percent(slot['raw'])} of its click rate.")


def curve_lines(layout: Layout) -> list[Line]:
    band = (layout.values("low"), layout.values("high")) if layout.has_intervals else None
    raw = [None if thin else rate for rate, thin in zip(layout.relative("click_rate"), layout.thin, strict=True)]
    return [Line("Examination", layout.values("examination"), band=band), Line("Raw click rate", raw, "raw")]


def slot_table(layout: Layout) -> Table:
    slots = layout.slots
    columns = {"Position": places(layout), "Examination": list(map(ratio, slots["examination"]))}
    if layout.has_intervals:
        columns["95% interval"] = list(map(interval, slots["low"], slots["high"]))
    columns["Click rate"] = [percent(rate, 2) for rate in slots["click_rate"]]
    columns["vs first"] = list(map(ratio, layout.relative("click_rate")))
    columns["Shown"] = [f"{count:,}" for count in slots["impressions"]]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), labels=0)


def places(layout: Layout) -> list[str]:
    slots = layout.slots.select("position", "row", "column").iter_rows()
    return [f"{position} (r{row} c{column})" if layout.width > 1 else str(position) for position, row, column in slots]


def grid_section(bias: "Bias") -> Section | None:
    grids = [layout for layout in layouts(bias) if layout.width > 1]
    if not grids:
        return None
    text = (
        "Each map is laid out as the page is, with every value relative to the first slot. The rates mix attention "
        "with the quality of the items shown there. Examination is attention alone."
    )
    blocks: list[Block] = [Paragraph(text)]
    for number, layout in enumerate(grids[:MOST_DRAWN]):
        maps = {"Click rate (NCTR)": layout.relative("click_rate")}
        if "purchase_rate" in layout.slots.columns:
            maps["Purchase rate (NPR)"] = layout.relative("purchase_rate")
        maps["Examination"] = layout.values("examination")
        rows = layout.slots["row"].unique().sort()
        cut = f", the first {HEAT_ROWS} of {len(rows):,} rows" if len(rows) > HEAT_ROWS else ""
        figures = [_heat_map(title, layout, values, rows.head(HEAT_ROWS)[-1]) for title, values in maps.items()]
        title, gallery = layout.title + cut, Gallery(figures)
        blocks += [Heading(title), gallery] if number < MOST_FINDINGS else [Folded(title, [gallery])]
    if len(grids) > MOST_DRAWN:
        blocks.append(Paragraph(f"These are the {MOST_DRAWN} busiest of {len(grids):,} grids."))
    return Section("Heat maps", [], blocks)


def curve_section(bias: "Bias") -> Section | None:
    if len(bias.fits) < 2:
        return None
    text = (
        "Each kind of curve was fitted to part of the evidence and scored on the rest. The score is a log-likelihood, "
        f'less the best one\'s: 0 is best, and a few points mean little. The one in use is "{bias.curve}".'
    )
    rows = [
        (fit.curve + (" (in use)" if fit.curve == bias.curve else ""), meaning(fit.curve), f"{fit.held_out:,.1f}")
        for fit in sorted(bias.fits, key=lambda fit: -fit.held_out)
    ]
    fitted = pl.DataFrame({fit.curve: fit.examination for fit in bias.fits})
    fitted = fitted.select(pl.when(bias.table()["examination"].is_not_null()).then(pl.all()).name.keep())
    charts = [_side_by_side(layout, fitted.columns, bias.curve) for layout in layouts(bias, fitted)[:MOST_DRAWN]]
    parameters = [(fit.curve, name, settings(own)) for fit in bias.fits for name, own in fit.parameters.items()]
    blocks: list[Block] = [
        Paragraph(text),
        Table(("Curve", "Assumes", "Score"), rows, labels=2),
        Gallery(charts),
        Folded("Fitted parameters", [Table(("Curve", "Layout", "Parameters"), parameters, labels=3)]),
    ]
    return Section("Which curve fits", [], blocks)


def estimator_section(bias: "Bias", compared: pl.DataFrame, refused: Mapping[str, str]) -> Section:
    """The result of `compare_estimators`."""
    names = [name for name in ESTIMATORS if name in compared.columns]
    every = layouts(bias, compared)
    blocks: list[Block] = [
        Paragraph("Estimators that rest on different evidence should agree. Where they do not, trust shuffled lists."),
        Gallery([_side_by_side(layout, names, "auto") for layout in every[:MOST_DRAWN]]),
        Table(("Estimator", "Rests on"), [(name, ESTIMATORS[name]) for name in names], labels=2),
        Folded("Every slot in figures", [b for own in every for b in (Heading(own.title), estimator_table(own))]),
    ]
    if refused:
        blocks += [Heading("Estimators that this log cannot feed"), refusals(refused)]
    return Section("Estimators side by side", [], blocks)


def estimator_table(layout: Layout) -> Table:
    names = [name for name in ESTIMATORS if name in layout.slots.columns]
    values = layout.slots.select("position", *names).iter_rows()
    return Table(("Position", *names), [(str(position), *map(ratio, row)) for position, *row in values], labels=0)


def refusals(refused: Mapping[str, str]) -> Notes:
    names: dict[str, list[str]] = {}
    for name, reason in refused.items():
        names.setdefault(reason, []).append(name)
    return Notes([f"{joined(alike)}: {reason}" for reason, alike in names.items()])


def meaning(curve: str) -> str:
    return CURVES[curve].summary if curve in CURVES else "no formula: each slot has its own value"


def settings(parameters: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={value:.3g}" for name, value in parameters.items())


def _is_only(bias: "Bias", name: str) -> bool:
    """Tell the stand-in layout of a log that has none."""
    return len(bias.layouts) == 1 and name == "all"


def _side_by_side(layout: Layout, names: list[str], chosen: str) -> Chart:
    return layout.chart([Line(name, layout.values(name), "estimate" if name == chosen else "other") for name in names])


def _heat_map(title: str, layout: Layout, values: Values, last_row: int) -> HeatMap:
    cells = zip(layout.slots["row"], layout.slots["column"], values, strict=True)
    return HeatMap(title, {(row, column): value for row, column, value in cells if row <= last_row})
