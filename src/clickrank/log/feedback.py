"""Clicks, purchases, revenue, grades and the other numbers that a row carries."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log.reading import counted
from clickrank.log.rows import Mask, Rows
from clickrank.log.values import as_numbers, refuse, without_nan

Amounts = NDArray[np.float64]


class Feedback(NamedTuple):
    click: Mask | None
    purchase: Mask | None
    revenue: Amounts | None


def as_flags(column: pl.Series) -> Mask:
    """Read a yes or no. Empty is no."""
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    numbers = without_nan(as_numbers(column, "0, 1, true or false")).fill_null(0)
    refuse(column, (numbers != 0) & (numbers != 1), "is not 0, 1, true or false")
    return (numbers == 1).to_numpy()


def as_amounts(column: pl.Series) -> Amounts:
    """Read finite numbers from 0 up, with NaN for an empty one."""
    numbers = without_nan(as_numbers(column).cast(pl.Float64))
    refuse(column, (numbers < 0) | numbers.is_infinite(), "is not a finite number of 0 or more")
    return numbers.to_numpy()


def read_feedback(rows: Rows) -> Feedback:
    """Read the feedback, and make it consistent: revenue needs a purchase, and a purchase counts as a click."""
    click, purchase = _read_events(rows, "click"), _read_events(rows, "purchase")
    revenue = rows.optional("revenue", lambda column: as_numbers(column).cast(pl.Float64).to_numpy())
    if revenue is not None:
        if purchase is None:
            purchase = revenue > 0
            rows.reading.note(f"Rows with {rows.roles['revenue']!r} above 0 are taken as purchases.")
        elif stray := np.count_nonzero(~purchase & (revenue > 0)):
            rows.reading.note(f"Revenue without a purchase counts as 0 ({counted(stray, 'row')}).")
        if unusable := np.count_nonzero(odd := purchase & ((revenue < 0) | np.isinf(revenue))):
            rows.reading.note(f"Negative or infinite revenue counts as unknown ({counted(unusable, 'purchase')}).")
        revenue = np.where(odd, np.nan, np.where(purchase, revenue, 0.0))
    if click is not None and purchase is not None and (unclicked := np.count_nonzero(purchase & ~click)):
        rows.reading.note(f"A purchase without a click counts as a click too ({counted(unclicked, 'row')}).")
        click = click | purchase
    return Feedback(click, purchase, revenue)


def _read_events(rows: Rows, role: str) -> Mask | None:
    if (counts := rows.optional(role, _as_counts)) is None:
        return None
    if several := np.count_nonzero(counts > 1):
        rows.reading.note(
            f"A count above 1 in {rows.roles[role]!r} is taken as one {role} ({counted(several, 'row')})."
        )
    return counts > 0


def _as_counts(column: pl.Series) -> NDArray[np.float64]:
    wanted = "0, 1, true, false or a count"
    numbers = without_nan(as_numbers(column, wanted)).fill_null(0)
    if numbers.dtype.is_float():
        fractional = (numbers != numbers.floor()) | numbers.is_infinite()
        refuse(
            column, fractional, f"is not {wanted}. Grades go in label= (--label), and amounts in revenue= (--revenue)"
        )
    refuse(column, numbers < 0, f"is not {wanted}. Write 0 where nothing happened")
    return numbers.to_numpy()
