"""What a large source must offer: tables of whole lists, and somewhere to run a function on each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log.codes import code_ids
from clickrank.log.hashing import Hashes, hash_ids
from clickrank.log.lists import MAX_LIST
from clickrank.log.roles import option
from clickrank.log.table import Indices, Table, reading
from clickrank.streaming.budget import Budget
from clickrank.streaming.scratch import Scratch

Result = TypeVar("Result")
Job = Callable[["Shard"], Result | None]  # None: this shard has nothing to give
Picked = list[pl.DataFrame]  # rows of one shard, for each process that is to work on them

ROW = "clickrank row"  # a shard's last column, which is not among its names: where each row is in the source


@dataclass(frozen=True, eq=False)
class Shard(Table):
    """Some rows of a large source, with all its columns."""

    height: int = 0
    number: int = 0
    source: Table | None = None  # names the source's rows; without it, they have no order
    list_column: str | None = None
    scratch: Scratch | None = None  # holds the files that `data` reads

    @cached_property
    def schema(self) -> pl.Schema:
        own = {name: dtype for name, dtype in self.data.collect_schema().items() if name != ROW}
        return pl.Schema(own | {name: column.dtype for name, column in self.added.items()})

    @property
    def n_rows(self) -> int:
        return self.height

    @property
    def subject(self) -> str:
        return self.source.subject if self.source else self.name[:1].upper() + self.name[1:]

    def place(self, row: int) -> str:
        if self.source is not None:
            return self.source.place(int(self.source_rows()[row]))
        within = f"the list {str(self.column(self.list_column)[row])!r} in " if self.list_column else ""
        return f"a row of {within}{self.name}"

    def afresh(self) -> "Shard":
        """The same rows, without whatever was worked out from them and would stay in memory."""
        return replace(self, memo={})

    def source_rows(self) -> Indices:
        return self.data.lazy().select(ROW).collect().to_series().to_numpy()

    def rows(self, marked: NDArray[np.bool_]) -> pl.DataFrame:
        """These rows with every column. Only the stretches that have any are read."""
        found = np.flatnonzero(marked)
        edges = np.flatnonzero(np.diff(found) > max(self.height // 4, 1)) + 1
        stretches = [(int(part[0]), int(part[-1]) + 1) for part in np.split(found, edges) if len(part)] or [(0, 0)]
        with reading(self.name):
            return pl.concat(
                self.data.lazy().slice(start, end - start).collect().filter(marked[start:end])
                for start, end in stretches
            )

    def list_keys(self) -> tuple[Hashes, NDArray[np.int32]]:
        """A hash of each list's id, as in `Log.key`, and each row's list, or -1 if it has none."""
        assert self.list_column is not None
        with self.blaming(self.list_column, None):
            codes, ids = code_ids(self.column(self.list_column))
        return hash_ids(ids), codes

    def by_row(self, marked_lists: NDArray[np.bool_], codes: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Rows without a list id are never marked."""
        return np.append(marked_lists, False)[codes]


@dataclass(frozen=True)
class Labels:
    """What makes rows into a `Shard` of one source. It is small, and travels to other processes."""

    name: str
    source: Table | None
    list_column: str | None

    def shard(self, data: pl.DataFrame | pl.LazyFrame, height: int, number: int = 0) -> Shard:
        return Shard(self.name, data, height=height, number=number, source=self.source, list_column=self.list_column)

    def joined(self, frames: Iterable[pl.DataFrame]) -> Shard:
        """Rows from any shards as one table. They wait on disk, and each column is read when it is asked for."""
        scratch, height = Scratch(), 0
        scans = []
        for frame in frames:
            scans.append(scratch.keep(frame))
            height += frame.height
        data = pl.concat(scans) if scans else pl.LazyFrame()
        return Shard(self.name, data, height=height, source=self.source, list_column=self.list_column, scratch=scratch)

    def check_size(self, rows: int, expected: int) -> None:
        """Lists are dealt out evenly, so only a list that is far too long can make a shard this large."""
        if rows > 2 * expected + 10 * MAX_LIST:
            raise InputError(
                f"Column {self.list_column!r} of {self.name} puts far more than {MAX_LIST:,} rows in one list. Name "
                f"the column that identifies one showing of one result list with {option('list_id')}."
            )


class Shards(ABC):
    """No list is in two shards. Every job may run in another process, so it must hold only what it needs."""

    labels: Labels
    budget: Budget
    n_rows: int
    n_columns: int

    @abstractmethod
    def map(self, stage: str, job: Job[Result], columns: Sequence[str] | None = None) -> Iterator[Result]:
        """Each shard's result. `columns` are all that the job reads."""

    def total(
        self,
        stage: str,
        job: Job[Result],
        add: Callable[[Result, Result], Result],
        columns: Sequence[str] | None = None,
    ) -> Result | None:
        """The sum of the shards' results."""
        results = self.map(stage, job, columns)
        return None if (first := next(results, None)) is None else reduce(add, results, first)

    def workers(self) -> int:
        """How many processes can work `together`, each within the budget."""
        return 1

    def together(self, pick: Job[Picked], work: Callable[[Shard], Result], workers: int = 1) -> Result:
        """Pick rows from every shard, and have each worker take its share as one table. The result is the first's."""
        assert workers == 1
        return work(self.labels.joined(frames[0] for frames in self.map("Drawing a sample", pick)))
