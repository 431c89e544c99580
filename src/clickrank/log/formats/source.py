"""What a reader is told, and what it gives back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from clickrank.errors import InputError
from clickrank.log.table import Table


class TextFormat(NamedTuple):
    """How to read the text of a file."""

    encoding: str | None = None
    decimal: str | None = None
    as_written: Callable[[str], bool] = lambda _: True  # marks ids and categories: 1.10 is not 1.1
    # For rows that are to be written out again: marks the columns that have a use besides that.
    used: Callable[[str], bool] | None = None
    revenue: str = "revenue"  # the field of an event that holds it
    impressions: Collection[str] = ("impression",)  # the actions that mean "shown", in lower case
    may_be_empty: bool = False  # as a file of feedback is until the first click


class Sheet(NamedTuple):
    """The one table of a file."""

    frame: pl.DataFrame
    written: pl.DataFrame | None = None  # each cell's own text
    notes: tuple[str, ...] = ()
    sparse: bool = False


@dataclass(frozen=True)
class Source:
    """All that some files hold. A plain table is `shown`; a stream of events may have every part."""

    name: str
    shown: Table | None = None
    events: Table | None = None
    features: dict[str, Table] = field(default_factory=dict)  # by the role that they describe
    dropped: dict[str, int] = field(default_factory=dict)  # reason: events
    notes: tuple[str, ...] = ()
    lacking: str = ""  # what a stream needs for it to have rows shown

    def table(self) -> Table:
        if self.shown is None:
            raise InputError(f"{self.name} does not say what was shown. {self.lacking}")
        return self.shown
