"""Corrected rates of a large log. Only the table of keys is ever whole in memory."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from clickrank.bias import Bias, estimate_bias
from clickrank.bias.rates import key_columns, key_sums, rate_table
from clickrank.errors import check_number
from clickrank.streaming.budget import Budget
from clickrank.streaming.large import LargeLog

COPIES = 8  # of the table, while it is added to, sorted and smoothed


def features(log: LargeLog, by: str | Sequence[str], bias: Bias | None, smoothing: float | None) -> pl.DataFrame:
    columns = key_columns(log.pilot, [by] if isinstance(by, str) else by)
    if smoothing is not None:
        check_number("smoothing", smoothing, 0, 1e9)
    job = partial(key_sums, columns=columns, bias=bias or estimate_bias(log, intervals=False), totals=log.totals)
    sums = log.total("Adding up the rates", job, partial(_add, columns, log.budget), columns=columns)
    assert sums is not None
    return rate_table(sums, columns, smoothing)


def _add(columns: Sequence[str], budget: Budget, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    sums = pl.concat([first, second]).group_by(columns, maintain_order=True).sum()
    if not budget.holds(size := sums.estimated_size() * COPIES):
        what = f"A table of {sums.height:,} or more values of {', '.join(columns)}"
        raise budget.refusal(what, size, "use fewer keys or fewer days")
    return sums
