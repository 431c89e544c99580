"""The predicted lift: the verdict, and the checks on it."""

from collections.abc import Iterator

from clickrank.lift.estimators import ESTIMATORS
from clickrank.lift.result import NOUNS, OBJECTIVE, Evaluation, Lift, Lifts, Sensitivity
from clickrank.report.blocks import (
    Block,
    Chart,
    Gallery,
    Heading,
    Intervals,
    Line,
    Notes,
    Paragraph,
    Section,
    Table,
)
from clickrank.report.words import percent, ratio

TITLES = {name: noun[0].upper() + noun[1:] for name, noun in NOUNS.items()} | {OBJECTIVE: "The objective"}


def lift_section(found: Evaluation) -> Section:
    blocks: list[Block] = [Paragraph(basis(found)), lift_table(found), Gallery([_intervals(found)]), Notes(found.notes)]
    if found.layouts:
        blocks += [Heading("By layout"), layout_table(found)]
    if found.sensitivity:
        blocks += [Heading("If the curve is wrong"), Paragraph(flip(found)), Gallery([_sensitivity(found.sensitivity)])]
    if found.estimates:
        text = (
            "The doubly robust estimate is the one reported. It allows for users who trust the top slots or stop "
            "early, which can lower it and widen its interval. The other two do not."
        )
        blocks += [Heading("Three estimates"), Paragraph(text), estimate_table(found)]
    if found.shuffled:
        blocks += [Heading("The direct result on shuffled lists"), *shuffled(found)]
    if found.concentration:
        blocks += [Heading("Who gets the top slots"), concentration(found)]
    return Section("Predicted lift", [found.sentence, *uncorrected(found)], blocks)


def basis(found: Evaluation) -> str:
    text = f"The lift is over {found.baseline}, on {found.lists:,} lists"
    if found.evidence is None:
        return f"{text}, of which {found.events:,} have a relevant item. Intervals resample whole {found.resampled}."
    curve = "" if found.evidence == "supplied" else " and allow for the error of the curve"
    return (
        f"{text} with {found.events:,} clicks. Once weighted, those say as much as {found.effective_events:,.0f} would "
        f"(the effective sample size). Intervals resample whole {found.resampled}{curve}."
    )


def cells(lift: Lift) -> tuple[str, str]:
    return f"{lift.value:+.1%}", lift.interval


def lift_table(found: Evaluation) -> Table:
    header, rows = ["Measure", "Baseline", "Lift", "95% interval", "Verdict"], []
    for measure, lift in _with_objective(found).items():
        level = ratio(found.per_list[measure][0]) if measure in found.per_list else ""
        rival = [f"{found.uncorrected[measure].value:+.1%}"] if found.uncorrected else []
        rows.append([TITLES[measure], level, *cells(lift), lift.verdict, *rival])
    header[1] = "Baseline" if found.evidence is None else "Per list now"
    return Table(header + ["Uncorrected"] * bool(found.uncorrected), rows)


def uncorrected(found: Evaluation) -> list[str]:
    if found.over_uncorrected is None:
        return []
    return [
        f"With no correction for position, the lift is {found.uncorrected[OBJECTIVE]}. On the same lists, the new "
        f"order differs from that one by {found.over_uncorrected}."
    ]


def layout_table(found: Evaluation) -> Table:
    rows = [
        (layout, TITLES[measure], *cells(lifts[measure]))
        for layout, lifts in found.layouts.items()
        for measure in _with_objective(found)
    ]
    return Table(("Layout", "Measure", "Lift", "95% interval"), rows, labels=2)


def flip(found: Evaluation) -> str:
    """How wrong the curve would have to be."""
    own = found.sensitivity
    assert own is not None
    start = f"The curve has position {own.position} looked at {percent(own.examination)} as often as the first."
    if own.flips_at is None:
        ends = sorted(own.examination**power for power in (own.powers[0], own.powers[-1]))
        return f"{start} The lift keeps its sign for anything from {percent(ends[0])} to {percent(ends[1])}."
    change = "gain would turn into a loss" if found.objective_lift.value > 0 else "loss would turn into a gain"
    return f"{start} The {change} if that were really {percent(own.examination**own.flips_at)}."


def shuffled(found: Evaluation) -> Iterator[Block]:
    own = found.shuffled
    assert own is not None
    yield Paragraph(
        f"These need no curve, so they are a check on it, but they rest on only {own.clicks:,} clicks in "
        f"{own.lists:,} shuffled lists. Each is a lift in clicks over a random order."
    )
    rows = {
        "The new order, replayed": own.replayed,
        "Production's order": own.production,
        "The new first choice, in any slot": own.first_choice,
    }
    yield Table(("Order", "Lift", "95% interval"), [(title, *cells(lift)) for title, lift in rows.items() if lift])


def concentration(found: Evaluation) -> Table:
    own = found.concentration
    assert own is not None
    favoured = "most favoured item" if own.leaders == 1 else f"{own.leaders:,} most favoured items"
    rows = [
        ("Distinct items there", *(f"{count:,}" for count in own.items)),
        (f"Share that goes to the {favoured}", *(percent(share, 1) for share in own.share)),
    ]
    return Table((f"The top {own.slots} slots", "Baseline", "New order"), rows)


def _with_objective(found: Evaluation) -> Lifts:
    """The measures, and the objective where it mixes several."""
    return found.lift | ({OBJECTIVE: found.objective_lift} if len(found.objective) > 1 else {})


def _intervals(found: Evaluation) -> Intervals:
    rows = []
    for measure, lift in _with_objective(found).items():
        rows.append((TITLES[measure], lift, True))
        if found.uncorrected:
            rows.append(("uncorrected", found.uncorrected[measure], False))
    return Intervals(f"Lift over {found.baseline}, with 95% intervals", rows)


def estimate_table(found: Evaluation) -> Table:
    rows = [
        (ESTIMATORS[name].capitalize(), TITLES[measure], *cells(lifts[measure]))
        for measure in found.lift
        for name, lifts in found.estimates.items()
    ]
    return Table(("Estimate", "Measure", "Lift", "95% interval"), rows, labels=2)


def _sensitivity(own: Sensitivity) -> Chart:
    seen = [100 * own.examination**power for power in own.powers]
    lines = [Line("Lift", [100 * lift for lift in own.lifts]), Line("No change", [0] * len(seen), "truth")]
    axis = f"True examination of position {own.position}, %"
    mark = (100 * own.examination, "The curve")
    return Chart("The lift under other curves", seen, lines, axis, "Lift, %", from_zero=False, mark=mark)
