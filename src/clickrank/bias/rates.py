"""Position-corrected click and purchase rates by item, by query and item, or by any other keys.

A rate is feedback over summed examination: what the key earns when it is shown in the first slot. It is drawn towards
the mean by as much as the keys' own spread warrants (a Gamma prior fitted by moments), so a key seen once is average.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias.counting import count_totals
from clickrank.bias.counts import CLICKS, IMPRESSIONS, Totals
from clickrank.bias.estimate import estimate_bias
from clickrank.bias.result import Bias
from clickrank.errors import InputError, check_number
from clickrank.log import Log, read_log
from clickrank.log.hashing import Hashes, hash_ids, mix, seeded
from clickrank.log.roles import named_column
from clickrank.log.values import as_text
from clickrank.trees.examples import Floats, level_of_layouts

MEASURES = ("click", "purchase")
MOST_KEYS = 2_000_000  # in a model; past this, the least examined are forgotten and count as average
GRADE_STEPS = (0.5, 1.0, 2.0, 4.0)  # times the mean rate
ROWS = "\0rows"  # a name that no key has
UNKNOWN = np.uint64(0)  # the hash of a key with a missing part


@dataclass(frozen=True)
class Sums:
    """For each key and measure, its examinations and its feedback."""

    keys: Hashes  # ascending
    values: Floats  # keys x measures x (examinations, feedback)

    @classmethod
    def of(cls, keys: Hashes, values: Floats) -> "Sums":
        """Add up rows, in which a key may recur."""
        distinct, index = np.unique(keys, return_inverse=True)
        columns = values.reshape(len(keys), values.shape[1] * 2).T
        totals = np.column_stack([np.bincount(index, column, len(distinct)) for column in columns])
        kept = np.flatnonzero(distinct != UNKNOWN)
        if len(kept) > MOST_KEYS:
            kept = np.sort(kept[np.argsort(-totals[kept, 0], kind="stable")[:MOST_KEYS]])
        return cls(distinct[kept], totals[kept].reshape(len(kept), *values.shape[1:]).astype(np.float64))

    @classmethod
    def pooled(cls, parts: Sequence["Sums"], weights: Sequence[float]) -> "Sums":
        values = [part.values * weight for part, weight in zip(parts, weights, strict=True)]
        return cls.of(np.concatenate([part.keys for part in parts]), np.concatenate(values))

    def at(self, keys: Hashes) -> Floats:
        """The sums of these keys; 0 for those never seen."""
        found = np.zeros((len(keys), *self.values.shape[1:]))
        if len(self.keys):
            place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            known = self.keys[place] == keys
            found[known] = self.values[place[known]]
        return found

    def rates(self, values: Floats) -> Floats:
        """Rows x measures: the smoothed rates for these sums."""
        return _smoothed(values, *self._prior)

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        return _prior(self.values)


def features(
    log: Log, by: str | Sequence[str] = "item_id", *, bias: Bias | None = None, smoothing: float | None = None
) -> pl.DataFrame:
    """A row for each value of the keys `by`, which are roles or any columns of the log.

    The columns are the keys, impressions, examinations, clicks, click_rate, with purchases also purchases and
    purchase_rate, and a grade from 0 to 4 that can serve as a relevance judgement. `smoothing` is how many examinations
    of an average key are added to each; by default it is estimated. Pinned rows are left out.
    """
    log = read_log(log)
    columns = key_columns(log, [by] if isinstance(by, str) else by)
    return rate_table(key_sums(log, columns, bias or estimate_bias(log, intervals=False)), columns, smoothing)


def key_sums(log: Log, columns: Sequence[str], bias: Bias, totals: Totals | None = None) -> pl.DataFrame:
    """A row for each key: its impressions, and each measure's examinations and feedback. These add across shards."""
    values = row_sums(log, bias, totals=totals)
    names = [f"\0{index}" for index in range(values.shape[1] * 2)]
    sums = pl.DataFrame(values.reshape(log.n_rows, -1), names, orient="row")
    rows = pl.DataFrame([as_text(column) for column in log.frame(columns)]).hstack(sums).filter(~log.pinned)
    return rows.group_by(columns, maintain_order=True).agg(pl.len().cast(pl.Int64).alias(ROWS), pl.col(names).sum())


def rate_table(sums: pl.DataFrame, columns: Sequence[str], smoothing: float | None) -> pl.DataFrame:
    table = sums.sort(columns)
    totals = table[:, len(columns) + 1 :].to_numpy().reshape(table.height, -1, 2)
    mean, weight = _prior(totals)
    if smoothing is not None:
        check_number("smoothing", smoothing, 0, 1e9)
        weight = np.full(len(mean), smoothing)
    rates = _smoothed(totals, mean, weight)
    added = {"impressions": table[ROWS].to_numpy(), "examinations": totals[:, 0, 0]}
    for index, measure in enumerate(MEASURES[: len(mean)]):
        added |= {f"{measure}s": totals[:, index, 1].round().astype(np.int64), f"{measure}_rate": rates[:, index]}
    added["grade"] = np.searchsorted(GRADE_STEPS, rates[:, 0] / mean[0])
    if clash := set(columns) & set(added):
        raise InputError(f"The key column {clash.pop()!r} has the name of one of the results. Rename it.")
    return table.select(columns).hstack(pl.DataFrame(added))


def key_columns(log: Log, keys: Sequence[str]) -> tuple[str, ...]:
    """The log's own names for these roles or columns."""
    if log.click is None or log.slot is None:
        raise InputError(f"Corrected rates need clicks at positions, and {log.name} has grades.")
    if not keys:
        raise InputError("A corrected rate needs at least one key, such as item_id.")
    roles = log.reading.roles
    columns = [named_column(log.features.table, roles.get(key, key), "key") for key in keys]
    if feedback := [column for column in columns if column in map(roles.get, ("click", "purchase", "revenue"))]:
        raise InputError(f"Column {feedback[0]!r} is the feedback itself, so no rate can be keyed on it.")
    return tuple(dict.fromkeys(columns))


def hash_keys(keys: pl.DataFrame) -> Hashes:
    """One number for each row's values, the same whether an id comes as a number or as text."""
    hashes, known = np.zeros(keys.height, np.uint64), np.ones(keys.height, bool)
    for column in keys:
        ids = column if column.dtype == pl.Int64 else as_text(column)
        known &= ids.is_not_null().to_numpy()
        hashes = mix(
            hashes ^ hash_ids(ids.fill_null(strategy="zero") if column.dtype == pl.Int64 else ids.fill_null(""))
        )
    return np.where(known, hashes, UNKNOWN)


def row_sums(log: Log, bias: Bias, settled: NDArray[np.bool_] | None = None, totals: Totals | None = None) -> Floats:
    """Rows x measures x (examination, feedback).

    Only the `settled` lists, if given, count for purchases. A shard is given the `totals` of its whole log.
    """
    assert log.click is not None
    examination, by_slot = bias.at(log.slots), (totals or count_totals(log)).by_slot
    level = level_of_layouts(log.slots.layout, by_slot[CLICKS], by_slot[IMPRESSIONS] * examination)
    seen = (examination * level)[log.slot] * ~log.pinned
    measures = [(seen, log.click & ~log.pinned)]
    if log.purchase is not None:
        counts = True if settled is None else settled[log.list_of_row]
        measures.append((seen * counts, log.purchase & ~log.pinned & counts))
    return np.array(measures, np.float64).transpose(2, 0, 1)


def earlier_sums(log: Log, keys: Hashes, values: Floats) -> Floats:
    """For each row, its key's sums over the lists before its own, so that no row sees its own list's feedback.

    Lists of the same time, or of a log without times, are taken in an order that their ids fix.
    """
    moment = np.empty(log.n_lists, np.int64)
    moment[np.lexsort((seeded(log.key, 0), *([] if log.time is None else [log.time])))] = np.arange(log.n_lists)
    order = np.lexsort((moment[log.list_of_row], keys))
    running = np.cumsum(values[order], axis=0) - values[order]
    new_key = np.append(True, keys[order][1:] != keys[order][:-1])
    new_list = new_key | np.append(True, np.diff(log.list_of_row[order]) != 0)
    key_began, list_began = (np.maximum.accumulate(np.arange(len(keys)) * new) for new in (new_key, new_list))
    earlier = np.empty_like(values)
    earlier[order] = np.maximum(running[list_began] - running[key_began], 0)
    earlier[keys == UNKNOWN] = 0
    return earlier


def _prior(values: Floats) -> tuple[Floats, Floats]:
    """Each measure's mean rate, and the number of examinations that it is worth."""
    seen, earned = values[..., 0], values[..., 1]
    mean = (earned.sum(axis=0) + 0.5) / (seen.sum(axis=0) + 1)
    expected = seen * mean
    even = 1 / (1 + expected) ** 2  # so that a few popular keys do not decide
    excess = (even * ((earned - expected) ** 2 - earned)).sum(axis=0) / ((even * expected**2).sum(axis=0) + 1e-12)
    return mean, 1 / (mean * np.clip(excess, 0.02, 10))


def _smoothed(values: Floats, mean: Floats, weight: Floats) -> Floats:
    return np.asarray((values[..., 1] + mean * weight) / (values[..., 0] + weight))
