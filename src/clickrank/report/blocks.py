"""What a section is made of. Every string is plain text, which whoever shows it must escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clickrank.lift import Lift

Values = Sequence[float | None]  # None is unknown


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Notes:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are words and the rest are figures. `bars` has a length from 0 to 1 for each row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    bars: Values = ()


@dataclass(frozen=True)
class Line:
    label: str
    values: Values
    style: Literal["estimate", "raw", "truth", "other"] = "estimate"
    band: tuple[Values, Values] | None = None


@dataclass(frozen=True)
class Chart:
    """Only the title may hold the user's text: it is set by the browser, and the rest by Matplotlib."""

    title: str
    x: Sequence[float]
    lines: Sequence[Line]
    x_label: str
    y_label: str
    from_zero: bool = True
    mark: tuple[float, str] | None = None  # a labelled upright line


@dataclass(frozen=True)
class HeatMap:
    """A value for each (row, column) that has a slot. Full colour is 1."""

    title: str
    cells: dict[tuple[int, int], float | None]


@dataclass(frozen=True)
class Intervals:
    """Lifts on one scale. Each row is a label, a lift, and whether it stands out."""

    title: str
    rows: Sequence[tuple[str, Lift, bool]]

    def across(self, lift: float) -> str:
        """Where a lift lies, as a CSS share of the width. An unbounded interval runs off the edges."""
        ends = [0.0, *(own.value for _, own, _ in self.rows)]
        ends += [end for _, own, _ in self.rows if own.bounded for end in (own.low, own.high)]
        margin = (max(ends) - min(ends)) * 0.05 or 0.01
        low, high = min(ends) - margin, max(ends) + margin
        return f"{min(max((lift - low) / (high - low), 0), 1):.1%}"


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, or one under another on a narrow screen."""

    figures: Sequence[Chart | HeatMap | Intervals]


@dataclass(frozen=True)
class Folded:
    """Detail that the reader opens."""

    title: str
    blocks: Sequence["Block"]


Block = Paragraph | Heading | Notes | Table | Gallery | Folded


@dataclass(frozen=True)
class Section:
    """One topic. Its `findings` are sentences for the top of the report."""

    title: str
    findings: Sequence[str]
    blocks: Sequence[Block]
