"""Reading timestamps."""

import polars as pl


def as_times(column: pl.Series) -> pl.Series:
    """Microseconds since 1970, in UTC."""
    if column.dtype == pl.String:
        column = column.str.to_datetime()
    if column.dtype.is_temporal():
        return column.dt.epoch("us")
    return (column * 1_000_000).cast(pl.Int64)
