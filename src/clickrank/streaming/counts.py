"""The bias estimators' counts of a large log: each shard's, added up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from clickrank.bias.counting import LogCounts, has_click, item_keys
from clickrank.bias.counts import Counted, Counts, Lists, Tally, Totals
from clickrank.bias.knots import Flags
from clickrank.log import Encoder, Log
from clickrank.log.columns import hash_rows, only, varies_within_lists
from clickrank.log.hashing import Hashes
from clickrank.streaming.cells import CELL_BYTES, Cells
from clickrank.streaming.large import LargeLog
from clickrank.streaming.reader import Features
from clickrank.streaming.sampling import Sample

CELLS_SHARE = 1 / 12  # of the room. Adding two sets of cells, or making a tally of them, takes several times theirs
TALLY_SHARE = 1 / 12  # likewise, for one layout's groups by knots
PLENTY_OF_SHUFFLED = 5_000  # rows; enough to tell a shuffle from production's order
PLENTY_OF_CLICKS = 30_000  # the estimators that read features use about this many


class ShardedCounts(Counts):
    """Each tally takes a pass over the log. That by length is cheap and nearly always needed, so it rides along."""

    def __init__(self, large: LargeLog) -> None:
        super().__init__(large.pilot, large.totals)
        self.large, self._most = large, int(large.budget.room * CELLS_SHARE / CELL_BYTES)
        self._lengths: dict[Lists, _Dense] = {}

    def by_length(self, lists: Lists) -> list[Tally]:
        if lists == "all" and not self.totals.shuffled:
            lists = "ordered"
        if lists not in self._lengths:
            self._count(lambda _: 0, lists)
        return self.by_layout(self._lengths[lists].tally, self._lengths[lists].layout)

    def by_list(self, lists: Lists) -> list[Tally]:
        if self.lists_are_units:
            return self._tallies(self._count(partial(_list_cells, lists, self._most)))
        bundles: _Dense = self._count(lambda counts: _Dense.of(*counts.in_bundles(lists)))
        return self.by_layout(bundles.tally, bundles.layout)

    def by_item(self, lists: Lists, features: bool) -> list[Tally]:
        job = partial(_item_cells, lists, self._item_features if features else None, self._most)
        return self._tallies(self._count(job, features="shared" if features else "none"))

    def sample(self, lists: Literal["clicked", "shuffled"]) -> Log:
        pilot, large = self.log, self.large
        marks: Callable[[Log], Flags] = has_click if lists == "clicked" else lambda log: log.randomized
        rows = int(np.diff(pilot.starts)[marks(pilot)].sum())
        enough = rows >= PLENTY_OF_SHUFFLED if lists == "shuffled" else marks(pilot).sum() >= PLENTY_OF_CLICKS
        if enough or rows > pilot.n_rows / 2 or pilot.n_rows == large.n_rows:
            return pilot
        among = (
            large.census.lists["clicked_rows"]
            if lists == "clicked"
            else large.n_rows * self.size(lists) / large.n_lists
        )
        return Sample(pilot.n_rows / max(among, 1), 0, marks).fetch(large)

    @cached_property
    def _item_features(self) -> Encoder:
        """Those of `Log.item_fingerprints`. One shard alone cannot tell which features vary within lists."""
        log = self.log
        columns = zip(log.encoder.names, log.columns(), strict=True)
        varying = [name for name, values in columns if not log.has_lists or varies_within_lists(values, log.starts)]
        return only(log.encoder, varying)

    def _count(self, job: Callable[[LogCounts], Any], lengths: Lists = "ordered", features: Features = "none") -> Any:
        job_on_shard = partial(_on_shard, job, lengths, self.totals)
        both = self.large.total("Counting clicks by slot", job_on_shard, _add_both, features)
        assert both is not None
        found, self._lengths[lengths] = both
        return found

    def _tallies(self, cells: Cells) -> list[Tally]:
        most = int(self.large.budget.room * TALLY_SHARE / 8 / sum(map(len, self.layouts)))
        return [cells.tally(at * self.most_knots, len(knots), most) for at, knots in enumerate(self.layouts)]


@dataclass(frozen=True)
class _Dense:
    tally: Tally
    layout: Counted

    @classmethod
    def of(cls, tally: Tally, layout: Counted) -> "_Dense":
        """The sums over many shards outgrow 32 bits."""
        return cls(Tally(tally.impressions.astype(np.int64), tally.clicks.astype(np.int64)), layout)

    def __add__(self, other: "_Dense") -> "_Dense":
        first, second = self.tally, other.tally
        return _Dense(Tally(first.impressions + second.impressions, first.clicks + second.clicks), self.layout)


def _on_shard(job: Callable[[LogCounts], Any], lengths: Lists, totals: Totals, log: Log) -> tuple[Any, _Dense]:
    counts = LogCounts(log, totals)
    return job(counts), _Dense.of(*counts.in_lengths(lengths))


def _add_both(first: tuple[Any, _Dense], second: tuple[Any, _Dense]) -> tuple[Any, _Dense]:
    return first[0] + second[0], first[1] + second[1]


def _list_cells(lists: Lists, most: int, counts: LogCounts) -> Cells:
    log = counts.log
    rows = np.flatnonzero((counts.marked(lists) & has_click(log))[log.list_of_row] & ~log.pinned)
    return _cells(counts, rows, log.key[log.list_of_row[rows]], most)


def _item_cells(lists: Lists, features: Encoder | None, most: int, counts: LogCounts) -> Cells:
    """A query or an item that is not known is never a repeat."""
    log, marked = counts.log, counts.marked(lists)
    if log.query is not None:
        marked = marked & (log.query < log.id_texts["query"].count())
    usable = marked[log.list_of_row] & ~log.pinned
    if log.item is not None:
        usable &= log.item < log.id_texts["item_id"].count()
    rows = np.flatnonzero(usable)
    prints = None if features is None else hash_rows(log.features.table, features, log.source_row)
    return _cells(counts, rows, item_keys(log, rows, log.list_of_row[rows], prints), most)


def _cells(counts: LogCounts, rows: np.typing.NDArray[np.int64], groups: Hashes, most: int) -> Cells:
    knot = counts.slots.layout * counts.most_knots + counts.knot_of_slot
    return Cells.of(groups, knot[counts.slot[rows]], counts.click[rows], len(counts.layouts) * counts.most_knots, most)
