"""Ranking candidates that do not fit in memory. Scores wait on disk until the rows are written in their own order."""

import atexit
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from clickrank.errors import InputError
from clickrank.log.roles import named_column, option
from clickrank.log.table import Table
from clickrank.model import Model
from clickrank.model.ranking import ADDED, displaced, list_column
from clickrank.streaming.budget import Budget
from clickrank.streaming.local import LocalShards
from clickrank.streaming.scratch import Scratch
from clickrank.streaming.shards import ROW, Shard, Shards
from clickrank.streaming.sources import Source

RANKED = np.dtype([("score", np.float64), ("rank", np.int64)])


@dataclass(frozen=True)
class Ranker:
    """Ranks one shard, wherever that is."""

    model: Model
    list_id: str

    @classmethod
    def of(cls, model: Model, empty: Table, list_id: str | None) -> "Ranker":
        """Check that candidates with these columns can be ranked in parts."""
        model.own_encoder.locate(empty.names, empty.subject)
        within = list_column(empty.names, model.reading) if list_id is None else named_column(empty, list_id, "list_id")
        if within is None:
            raise InputError(
                f"{empty.subject} is ranked in parts, so its rows cannot all be one list. Name the column that tells "
                f"lists apart with {option('list_id')}, or on one machine raise {option('memory')}."
            )
        return cls(model, within)

    def __call__(self, shard: Shard) -> pl.DataFrame:
        return self.model.rank(replace(shard, data=shard.data.lazy().collect()), self.list_id)


def in_any_order(shards: Shards, ranker: Ranker) -> pl.LazyFrame:
    scratch = _lasting_scratch()
    return pl.concat([scratch.keep(part) for part in shards.map("Ranking the candidates", ranker)])


def in_order(source: Source, ranker: Ranker, budget: Budget) -> pl.LazyFrame:
    shards, scratch = LocalShards(source, ranker.list_id, budget), _lasting_scratch()
    path = scratch.path / "ranks"
    with scratch.writing(), path.open("wb") as file:  # written out in full, so that a full disk shows here
        file.writelines(bytes(piece.height * RANKED.itemsize) for piece in shards.pieces)
    for ranked in shards.map("Ranking the candidates", partial(_added_columns, ranker)):
        stored, rows = np.memmap(path, RANKED, "r+"), ranked[ROW].to_numpy()
        stored["score"][rows], stored["rank"][rows] = ranked["score"].to_numpy(), ranked["rank"].fill_null(0).to_numpy()
        del stored
    parts, renamed = [], displaced(source.origin.names)
    with path.open("rb") as file:
        for piece in shards.pieces:
            added = pl.DataFrame(np.fromfile(file, RANKED, piece.height)).with_columns(pl.col("rank").replace(0, None))
            parts.append(scratch.keep(piece.data.lazy().drop(ROW).rename(renamed).collect().hstack(added)))
    path.unlink()
    return pl.concat(parts)


def _lasting_scratch() -> Scratch:
    """A lazy frame cannot say when it is done with its files, so they stay until the process ends."""
    scratch = Scratch()
    atexit.register(lambda: scratch.remove())
    return scratch


def _added_columns(ranker: Ranker, shard: Shard) -> pl.DataFrame:
    return ranker(shard).select(ROW, *ADDED)
