"""What each recent day added to a model, kept apart so that a day can fade, or be replaced when given again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.bias.pooling import pool_biases
from clickrank.bias.rates import Sums
from clickrank.errors import InputError
from clickrank.log import Encoder, Log
from clickrank.log.hashing import Hashes
from clickrank.model.rate_features import Tally
from clickrank.model.seen import altered_lists, list_marks, list_traces, seen_lists

DAY = 86_400_000_000  # microseconds
OPEN_DAYS = 14  # a day can be replaced until the model has seen one this much later
MOST_BATCHES = 400
MOST_MARKS = 10_000_000  # in one batch; past this, its lists are told by their day alone
MOST_TRACES = 2_000_000
DECAY = 0.95  # for each day of age: a half-life of two weeks

Marks = NDArray[np.uint32]


@dataclass(frozen=True)
class Batch:
    """The lists of one day that came in one log."""

    day: int  # since 1970, in UTC; in a log without times, the number of the update
    marks: Marks
    sums: tuple[Sums, ...]  # for each of the model's corrected rates
    bias: Bias | None = None  # None where the day gave no curve, or the first fit's curve covers it


@dataclass(frozen=True)
class Ledger:
    closed: Batch  # all that can no longer be replaced
    batches: tuple[Batch, ...]
    fitted_to: int  # the first fit's last day. The days up to it count alike
    latest: int | None  # the time of the latest list
    decay: float = DECAY
    blocks: tuple[tuple[int, int], ...] = ()  # for each update, oldest first: a mark of its day, and its trees
    traces: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))  # sorted; see `altered_lists`

    @property
    def today(self) -> int:
        return max(batch.day for batch in self.everything)

    @property
    def everything(self) -> tuple[Batch, ...]:
        return (self.closed, *self.batches)

    @cached_property
    def marks(self) -> Marks:
        return np.unique(np.concatenate([batch.marks for batch in self.everything]))

    @cached_property
    def pooled(self) -> Batch:
        """Everything, as it counts today."""
        return self._merged(self.everything, self.today)

    @classmethod
    def of(cls, tally: Tally, last: int | None = None) -> "Ledger":
        """The ledger of a first fit, as yet without its curve. A shard is told the `last` day of its whole log."""
        log = tally.log
        marks, days = list_marks(log, log.encoder), days_of(log, last or 0)
        last = int(days.max()) if last is None else last
        closed = days <= last - OPEN_DAYS
        open_days = [(int(day), days == day) for day in np.unique(days[~closed])]
        return cls(
            closed=Batch(last - OPEN_DAYS, marks[closed], tally.sums(closed)),
            batches=tuple(Batch(day, marks[lists], tally.sums(lists)) for day, lists in open_days),
            fitted_to=last,
            latest=None if log.time is None else int(log.time.max()),
        ).with_traces(list_traces(log))

    def seen(self, log: Log, encoder: Encoder) -> NDArray[np.bool_]:
        """The lists that the model may have learned from. Where marks were given up, that is all of those days'."""
        seen = seen_lists(log, encoder, self.marks)
        seen |= altered_lists(log, self.traces, seen)
        if full := [batch.day for batch in self.everything if len(batch.marks) == MOST_MARKS]:
            seen |= True if log.time is None or self.latest is None else days_of(log, 0) <= max(full)
        return seen

    def with_traces(self, traces: Hashes) -> "Ledger":
        """Past the limit, the new traces stay, with as many of the old as fit."""
        traces = np.sort(traces)[:MOST_TRACES]
        return replace(self, traces=np.union1d(self.traces[: MOST_TRACES - len(traces)], traces))

    def with_curve(self, bias: Bias | None) -> "Ledger":
        return replace(self, closed=replace(self.closed, bias=bias))

    def __add__(self, other: "Ledger") -> "Ledger":
        """Join the ledgers of two shards of one log."""
        days: dict[int, list[Batch]] = {}
        for batch in (*self.everything, *other.everything):
            days.setdefault(batch.day, []).append(batch)
        closed, *batches = (own[0] if len(own) == 1 else self._merged(own, day) for day, own in sorted(days.items()))
        latest = max((time for time in (self.latest, other.latest) if time is not None), default=None)
        return replace(self, closed=closed, batches=tuple(batches), latest=latest).with_traces(other.traces)

    def adding(self, batches: Sequence[Batch]) -> "Ledger":
        """With these batches, and with those that have become too old closed."""
        grown = replace(self, batches=tuple(sorted((*self.batches, *batches), key=lambda batch: batch.day)))
        old = sum(batch.day <= grown.today - OPEN_DAYS for batch in grown.batches)
        old = max(old, len(grown.batches) - MOST_BATCHES)
        if not old:
            return grown
        closing = grown.everything[: old + 1]
        closed = self._merged(closing, max(batch.day for batch in closing))
        return replace(grown, closed=closed, batches=grown.batches[old:])

    def _merged(self, batches: Sequence[Batch], day: int) -> Batch:
        ages = [max(day, self.fitted_to) - max(batch.day, self.fitted_to) for batch in batches]
        weights = [self.decay**age for age in ages]
        sums = tuple(Sums.pooled(parts, weights) for parts in zip(*(batch.sums for batch in batches), strict=True))
        curves = [(batch.bias, weight) for batch, weight in zip(batches, weights, strict=True) if batch.bias]
        bias = pool_biases([curve for curve, _ in curves], [weight for _, weight in curves]) if curves else None
        return Batch(day, np.concatenate([batch.marks for batch in batches])[-MOST_MARKS:], sums, bias)

    def to_file(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        arrays: dict[str, NDArray[Any]] = {"ledger/traces": self.traces} if len(self.traces) else {}
        for number, batch in enumerate(self.everything):
            arrays[f"ledger/{number}/marks"] = batch.marks
            for rate, sums in enumerate(batch.sums):
                arrays |= {f"ledger/{number}/{rate}/keys": sums.keys, f"ledger/{number}/{rate}/values": sums.values}
        batches = [{"day": batch.day, "bias": batch.bias and batch.bias.to_json()} for batch in self.everything]
        plain = {name: getattr(self, name) for name in ("fitted_to", "latest", "decay", "blocks")}
        return {"batches": batches, **plain}, arrays

    @classmethod
    def from_file(cls, header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], n_rates: int) -> "Ledger":
        def sums(name: str) -> Sums:
            keys, values = arrays[f"{name}/keys"], arrays[f"{name}/values"]
            if keys.dtype != np.uint64 or values.ndim != 3 or values.shape[::2] != (len(keys), 2):
                raise InputError("The model is damaged: its corrected rates have the wrong shape.")
            return Sums(keys, values)

        closed, *batches = (
            Batch(
                int(saved["day"]),
                arrays[f"ledger/{number}/marks"].astype(np.uint32),
                tuple(sums(f"ledger/{number}/{rate}") for rate in range(n_rates)),
                Bias.from_json(saved["bias"]) if saved["bias"] else None,
            )
            for number, saved in enumerate(header["batches"])
        )
        blocks = tuple((int(mark), int(trees)) for mark, trees in header["blocks"])
        plain = int(header["fitted_to"]), header["latest"], float(header["decay"]), blocks
        return cls(closed, tuple(batches), *plain, np.asarray(arrays.get("ledger/traces", ()), np.uint64))


def days_of(log: Log, otherwise: int) -> NDArray[np.int64]:
    """Each list's day."""
    return np.full(log.n_lists, otherwise) if log.time is None else log.time // DAY
