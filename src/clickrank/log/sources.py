"""Opening files, folders and data frames."""

from pathlib import Path
from typing import Any

import polars as pl

from clickrank.log.table import Table, reading
from clickrank.log.values import from_pandas, is_pandas


def read_table(source: Any) -> pl.DataFrame:
    """Read candidates as a log is read."""
    return open_table(source).data.lazy().collect()


def open_table(source: Any, encoding: str | None = None, decimal: str | None = None) -> Table:
    if isinstance(source, str | Path):
        path = Path(source)
        with reading(path.name):
            data = (
                pl.scan_parquet(path)
                if path.suffix == ".parquet"
                else pl.read_csv(path, null_values="NULL", infer_schema_length=None)
            )
            return Table(path.name, data, ((path.name, data.lazy().select(pl.len()).collect().item()),))
    if is_pandas(source):
        return Table("the data frame", pl.DataFrame([from_pandas(str(n), c) for n, c in source.items()]))
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    return Table("the data frame", pl.DataFrame(source))
