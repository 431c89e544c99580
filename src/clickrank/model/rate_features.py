"""Corrected rates as a model's features: from earlier lists in training, and from all of them at scoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.bias import Bias
from clickrank.bias.counts import Totals
from clickrank.bias.rates import MEASURES, Sums, earlier_sums, hash_keys, row_sums
from clickrank.errors import InputError
from clickrank.log import Log, read_table
from clickrank.log.hashing import Hashes
from clickrank.log.names import find_column, no_such_column
from clickrank.trees.examples import Floats

Keys = Sequence[Sequence[str]]  # for each rate, its key columns


def rate_names(columns: Sequence[str], sums: Sums) -> list[str]:
    return [f"{'_'.join(columns)}_{measure}_rate" for measure in MEASURES[: sums.values.shape[1]]]


@dataclass(frozen=True)
class Tally:
    """What each row of a log adds to each rate."""

    log: Log
    rates: Keys
    keys: tuple[Hashes, ...]
    values: Floats

    @classmethod
    def of(
        cls,
        log: Log,
        rates: Keys,
        bias: Bias | None,
        settled: NDArray[np.bool_] | None = None,
        totals: Totals | None = None,
    ) -> "Tally":
        values = row_sums(log, bias, settled, totals) if rates and bias else np.zeros((0, 1, 2))
        return cls(log, rates, tuple(hash_keys(log.frame(columns)) for columns in rates), values)

    def sums(self, lists: NDArray[np.bool_]) -> tuple[Sums, ...]:
        rows = np.flatnonzero(lists[self.log.list_of_row]) if self.rates else np.zeros(0, np.int64)
        return tuple(Sums.of(keys[rows], self.values[rows]) for keys in self.keys)

    def nothing(self) -> tuple[Sums, ...]:
        return self.sums(np.zeros(self.log.n_lists, bool))

    def rest_of(self, whole: Sequence[Sums]) -> tuple[Sums, ...]:
        """What the other lists add, if this log is a part of one that has these sums."""
        parts = zip(whole, self.sums(np.ones(self.log.n_lists, bool)), strict=True)
        return tuple(Sums(every.keys, (every.values - own.at(every.keys)).round(6).clip(0)) for every, own in parts)

    def for_training(self, before: Sequence[Sums]) -> Log:
        """The log with the rates as features. Each row's are from `before` and from the lists before its own."""
        added: dict[str, Floats] = {}
        for columns, keys, known in zip(self.rates, self.keys, before, strict=True):
            whole = Sums.pooled([known, Sums.of(keys, self.values)], [1, 1])
            rates = whole.rates(known.at(keys) + earlier_sums(self.log, keys, self.values))
            added |= dict(zip(rate_names(columns, known), rates.T, strict=True))
        return self.log.with_features(added) if added else self.log


def look_up(rates: Keys, sums: Sequence[Sums], frames: Sequence[pl.DataFrame]) -> dict[str, Floats]:
    """The rate features for rows whose keys are in `frames`. A key that was never seen gets the mean rate."""
    found: dict[str, Floats] = {}
    for columns, known, frame in zip(rates, sums, frames, strict=True):
        found |= dict(zip(rate_names(columns, known), known.rates(known.at(hash_keys(frame))).T, strict=True))
    return found


def with_rates(candidates: Any, rates: Keys, sums: Sequence[Sums]) -> pl.DataFrame:
    """A table of candidates with the rate features added."""
    if isinstance(candidates, np.ndarray | list | tuple):
        raise InputError("This model looks up corrected rates by id, so its candidates must be a table, not a matrix.")
    table = candidates if isinstance(candidates, pl.DataFrame) else read_table(candidates)

    def column(name: str) -> pl.Series:
        if (found := find_column(name, table.columns)) is None:
            raise InputError(no_such_column("The table of candidates", name, "a key of the model", table.columns))
        return table[found]

    return table.with_columns(**look_up(rates, sums, [pl.DataFrame(list(map(column, columns))) for columns in rates]))
