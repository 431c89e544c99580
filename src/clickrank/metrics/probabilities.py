"""Metrics for scores that are probabilities. Every row counts the same, so no list is skipped."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves.walks import Floats
from clickrank.errors import check_count
from clickrank.metrics.arrays import Integers, fractions, identify, sums
from clickrank.metrics.result import Result, ratio

if TYPE_CHECKING:
    import polars as pl

CLIP = float(np.finfo(np.float64).eps)  # As in scikit-learn: one confident mistake costs 36, not infinity.
MAX_BINS = 100_000


def log_loss(labels: ArrayLike, probabilities: ArrayLike, lists: Any = None) -> Result:
    """The mean over rows of minus the natural logarithm of the chance given to what happened."""
    outcome = fractions("labels", labels)
    chance = np.clip(fractions("probabilities", probabilities, len(outcome)), CLIP, 1 - CLIP)
    ids, list_of_row = identify("lists", lists, len(outcome))
    losses = -outcome * np.log(chance) - (1 - outcome) * np.log1p(-chance)
    rows = np.bincount(list_of_row)
    values = ratio(sums(list_of_row, losses), rows)
    return Result("Log loss", ids, values, ("natural logarithm", "mean over rows"), skips="", weights=rows)


@dataclass(repr=False, eq=False, kw_only=True)
class Calibration(Result):
    """Predicted over observed events: 1 is right on average and 1.2 is 20% too high.

    A list without an event has no ratio of its own, but its predictions count in the whole.
    """

    rows: Integers  # These three have an entry for each bin that holds a row.
    predicted: Floats
    observed: Floats

    @property
    def mean(self) -> float:
        """All predicted events over all observed ones."""
        observed = self.rows @ self.observed
        return float(self.rows @ self.predicted / observed) if observed else float("nan")

    @property
    def error(self) -> float:
        """Expected calibration error: the mean gap between a bin's predicted and observed rate."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.rows))

    def curve(self) -> "pl.DataFrame":
        """A row for each bin: its rows, and its predicted and observed rate."""
        import polars as pl

        return pl.DataFrame({"rows": self.rows, "predicted": self.predicted, "observed": self.observed})

    def __repr__(self) -> str:
        details = (*self.conventions, f"error {self.error:.4f} in {len(self.rows)} bins of about equal size")
        return f"{self.name} = {self.mean:.4f} ({self.rows.sum():,} rows; {'; '.join(details)})"


def calibration(labels: ArrayLike, probabilities: ArrayLike, lists: Any = None, bins: int = 10) -> Calibration:
    """How predicted rates compare with observed ones: in all, in each list, and in quantile bins of the prediction."""
    check_count("bins", bins, 1, MAX_BINS)
    outcome = fractions("labels", labels)
    chance = fractions("probabilities", probabilities, len(outcome))
    ids, list_of_row = identify("lists", lists, len(outcome))
    bin_of_row = np.searchsorted(np.quantile(chance, np.arange(1, bins) / bins), chance)
    rows = np.bincount(bin_of_row)
    return Calibration(
        "Calibration",
        ids,
        ratio(sums(list_of_row, chance), sums(list_of_row, outcome)),
        ("predicted / observed",),
        rows=rows[rows > 0],
        predicted=ratio(sums(bin_of_row, chance), rows)[rows > 0],
        observed=ratio(sums(bin_of_row, outcome), rows)[rows > 0],
    )
