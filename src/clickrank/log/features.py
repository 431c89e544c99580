"""Choosing the features."""

from collections.abc import Collection, Sequence

import polars as pl

from clickrank.log.assemble import with_features
from clickrank.log.columns import Features
from clickrank.log.encoder import Encoder
from clickrank.log.log import Log
from clickrank.log.values import as_text, is_text


def choose_features(
    log: Log, asked: Sequence[str] | None, ignored: Collection[str], categorical: Collection[str]
) -> Log:
    table, reading = log.features.table, log.reading
    skipped = {*ignored, *reading.roles.values(), "position", "row", "column"}
    names = (
        asked if asked is not None else [n for n, t in table.schema.items() if n not in skipped and not t.is_temporal()]
    )
    categories = {}
    for name in names:
        if name in categorical or is_text(table.schema[name]):
            counts = as_text(table.column(name, log.source_row)).alias("value").drop_nulls().value_counts()
            categories[name] = tuple(counts.sort(-pl.col("count").cast(pl.Int64), "value")["value"])
        reading.features[name] = "categorical" if name in categories else "numeric"
    return with_features(log, Features(table, Encoder(tuple(names), categories), log.source_row, log.starts))
