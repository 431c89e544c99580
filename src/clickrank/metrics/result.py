"""What a metric returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clickrank.curves.walks import Floats

if TYPE_CHECKING:
    import polars as pl


@dataclass(repr=False, eq=False)
class Result:
    """A value for each list. `float()` of it is their mean, which is NaN if every list was skipped."""

    name: str
    lists: NDArray[Any]  # The distinct ids, sorted.
    values: Floats  # One for each id; NaN where the list was skipped.
    conventions: tuple[str, ...]
    skips: str = "with nothing relevant"
    weights: NDArray[Any] | None = None
    unit: str = "list"

    def __post_init__(self) -> None:
        """Sort by id, so that the order of the rows leaves no trace. Numeric ids come sorted."""
        if self.lists.dtype != object:
            return
        names = self.lists.tolist()
        try:
            order = np.array(sorted(range(len(names)), key=names.__getitem__))
        except TypeError:  # Ids of mixed types.
            order = np.argsort([repr(name) for name in names])
        self.lists, self.values = self.lists[order], self.values[order]
        self.weights = None if self.weights is None else self.weights[order]

    @property
    def counted(self) -> int:
        """The lists in the mean."""
        return len(self.values) - self.skipped

    @property
    def skipped(self) -> int:
        """The lists for which the metric is undefined."""
        return int(np.isnan(self.values).sum())

    @property
    def mean(self) -> float:
        """The mean over the lists that count."""
        counts = ~np.isnan(self.values)
        if not counts.any():
            return float("nan")
        return float(np.average(self.values[counts], weights=None if self.weights is None else self.weights[counts]))

    def table(self) -> "pl.DataFrame":
        """A row for each list: its id and its value, null if it was skipped."""
        import polars as pl

        names = self.lists.tolist()
        try:
            ids = pl.Series(names, dtype=pl.Object if isinstance(names[0], tuple) else None)
        except (TypeError, OverflowError):  # No one column type holds them all.
            ids = pl.Series(names, dtype=pl.Object)
        return pl.DataFrame({self.unit: ids, "value": pl.Series(self.values, nan_to_null=True)})

    def __float__(self) -> float:
        return self.mean

    def __format__(self, spec: str) -> str:
        return format(self.mean, spec) if spec else repr(self)

    def __repr__(self) -> str:
        counts = f"{self.counted:,} {self.unit}{'' if self.counted == 1 else 's'}"
        if self.skips:
            counts += f", {self.skipped:,} skipped {self.skips}"
        return f"{self.name} = {self.mean:.4f} ({'; '.join((counts, *self.conventions))})"


def ratio(top: Floats, bottom: NDArray[Any]) -> Floats:
    """The quotient, and NaN (skipped) where the bottom is 0."""
    quotient: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
    return quotient
