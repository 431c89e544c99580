"""The methods side by side."""

from typing import TYPE_CHECKING

from clickrank.report.blocks import Block, Gallery, Intervals, Notes, Paragraph, Section, Table
from clickrank.report.lift import cells

if TYPE_CHECKING:
    from clickrank.comparison import Comparison, Entry

MOST_DRAWN = 20


def comparison_section(found: "Comparison") -> Section:
    drawn = [(entry.name, entry.lift, entry.name == found.winner) for entry in found.entries if entry.lift]
    blocks: list[Block] = [
        Paragraph(basis(found)),
        entry_table(found),
        Gallery([Intervals("Lift on the lists that chose, with 95% intervals", drawn[:MOST_DRAWN])]),
        notes(found),
    ]
    return Section("Methods compared", [finding(found)], blocks)


def finding(found: "Comparison") -> str:
    tried = sum(entry.name != found.evaluation.baseline for entry in found.entries)
    return f"Of {tried:,} tried, the winner is {found.winner}."


def basis(found: "Comparison") -> str:
    return (
        f"Each method is judged on {found.evaluation.goal} in the same {found.choosing_lists:,} lists, by models that "
        "did not learn from them. The gap to the winner is paired, so its interval is the narrower. Times are in "
        "seconds, to train one model and to score a million rows."
    )


def entry_table(found: "Comparison", brief: bool = False) -> Table:
    """`brief` leaves out what a terminal has no room for."""
    rows = [_row(entry, found.winner) for entry in found.entries if entry.lift]
    header = [name for name in rows[0] if not (brief and name in ("95% interval", "Gap"))]
    return Table(header, [[row[name] for name in header] for row in rows])


def notes(found: "Comparison") -> Notes:
    return Notes([*found.notes, *(f"{entry.name} failed. {entry.error}" for entry in found.entries if entry.error)])


def _row(entry: "Entry", winner: str) -> dict[str, str]:
    assert entry.lift is not None
    assert entry.against_winner is not None
    row = {"Method": entry.name} | ({} if entry.ndcg is None else {"NDCG@10": f"{entry.ndcg:.4f}"})
    gap = ("", "winner") if entry.name == winner else cells(entry.against_winner)
    row |= dict(zip(("Lift", "95% interval", "Gap", "Gap's interval"), (*cells(entry.lift), *gap), strict=True))
    times = {"Train": entry.training_seconds, "Score": entry.scoring_seconds}
    return row | {name: "" if seconds is None else f"{seconds:.2f}" for name, seconds in times.items()}
