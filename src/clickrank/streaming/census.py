"""The first full pass: every row is checked, and what each shard has is added up."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from clickrank.bias.counting import count_totals, has_click
from clickrank.bias.counts import CLICKED_ENDS, Totals
from clickrank.errors import InputError
from clickrank.log import Log, Slots
from clickrank.log.lists import MAX_LAYOUTS
from clickrank.log.reading import counted
from clickrank.log.roles import option
from clickrank.log.rows import NothingLeftError
from clickrank.streaming.reader import Reader
from clickrank.streaming.shards import Shard

PLACES = ("position", "row", "column", "page")
KINDS = [f"total {kind}" for kind in range(CLICKED_ENDS + 1)]
DISTINCT = ("items", "queries", "users")  # these counts do not add up
COUNT_IN_A_NOTE = re.compile(r"(\d[\d,]*) (row|list|purchase)s?\b")


@dataclass(frozen=True)
class Census:
    dropped: Counter[str]
    counts: Counter[str]  # those of a Reading
    lists: Counter[str] = field(default_factory=Counter)  # those of Totals, and the rows of clicked lists
    notes: dict[str, int] = field(default_factory=dict)  # each without its count, and that count
    numbering: dict[str, int] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)  # by layout
    slots: pl.DataFrame = field(default_factory=pl.DataFrame)
    times: dict[int, tuple[int, int]] = field(default_factory=dict)  # by shard: of its first and last list

    @classmethod
    def of(cls, reader: Reader, shard: Shard) -> "Census":
        try:
            log = reader.read(shard)
        except NothingLeftError as error:
            return cls(Counter(error.dropped), Counter(rows_read=shard.n_rows))
        reading, slots, lists = log.reading, log.slots, Counter[str]()
        by_slot = np.zeros((len(KINDS), len(slots)), np.int64)
        if log.click is not None:
            totals = count_totals(log)
            by_slot = totals.by_slot
            lists.update(shuffled=totals.shuffled, clicked=totals.clicked, ending_on_click=totals.ending_on_click)
            lists["clicked_rows"] = int(np.diff(log.starts)[has_click(log)].sum())
        columns = {"layout": pl.Series(slots.layouts).gather(slots.layout)} | {n: getattr(slots, n) for n in PLACES}
        return cls(
            Counter(reading.dropped),
            Counter({name: count for name, count in reading.counts.items() if name not in DISTINCT}),
            lists,
            dict(map(_without_count, reading.notes)),
            reading.numbering,
            dict(zip(slots.layouts, slots.widths, strict=True)),
            pl.DataFrame(columns | dict(zip(KINDS, by_slot, strict=True))),
            {} if log.time is None else {shard.number: (int(log.time.min()), int(log.time.max()))},
        )

    def __add__(self, other: "Census") -> "Census":
        slots = pl.concat([self.slots, other.slots], how="diagonal")
        if slots.width:
            kept = pl.col(PLACES[1:]).sort_by("page").first()
            slots = slots.group_by("layout", "position").agg(kept, pl.col(KINDS).sum())
        return Census(
            Counter(_summed(self.dropped, other.dropped)),
            Counter(_summed(self.counts, other.counts)),
            Counter(_summed(self.lists, other.lists)),
            _summed(self.notes, other.notes),
            largest(self.numbering, other.numbering),
            largest(self.widths, other.widths),
            slots,
            self.times | other.times,
        )

    def all_slots(self, pilot: Log) -> tuple[Slots, Totals]:
        """Layouts that the pilot lacks come after its own."""
        layouts = (*pilot.slots.layouts, *sorted(set(self.widths).difference(pilot.slots.layouts)))
        if len(layouts) > MAX_LAYOUTS:
            raise InputError(
                f"{pilot.name} has {len(layouts):,} layouts, and the limit is {MAX_LAYOUTS}. A layout is a device or "
                f"a kind of page: name such a column with {option('layout')}."
            )
        code = pl.col("layout").cast(pl.Enum(layouts)).to_physical()
        table = self.slots.with_columns(code).sort("layout", "position")
        arrays = (table[name].cast(pl.Int32).to_numpy() for name in ("layout", *PLACES))
        slots = Slots(layouts, tuple(self.widths[name] for name in layouts), *arrays)
        lists = (self.lists[name] for name in ("shuffled", "clicked", "ending_on_click"))
        return slots, Totals(table.select(KINDS).to_numpy().T.astype(np.int64, order="C"), self.counts["lists"], *lists)

    def sentences(self, of_the_pilot: Iterable[str]) -> list[str]:
        """The pilot's notes and the shards', with the counts of the whole log."""
        notes = dict.fromkeys((_without_count(note)[0] for note in of_the_pilot), 0) | self.notes
        return [re.sub("\0(\\w+)", lambda noun: counted(count, noun[1]), note) for note, count in notes.items()]  # noqa: B023


def largest(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return {name: max(first.get(name, 0), second.get(name, 0)) for name in (*first, *second)}


def _summed(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    """Unlike the sum of two Counters, this keeps a count of 0."""
    return {name: first.get(name, 0) + second.get(name, 0) for name in (*first, *second)}


def _without_count(note: str) -> tuple[str, int]:
    found = COUNT_IN_A_NOTE.search(note)
    return (COUNT_IN_A_NOTE.sub("\0\\2", note, 1), int(found[1].replace(",", ""))) if found else (note, 0)
