"""Where the scores put each relevant item: all that any ranking metric needs to know."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clickrank.curves.walks import Floats
from clickrank.errors import check_count
from clickrank.metrics.arrays import Integers, Numbers, factorize, flags, grades, identify, numbers, refuse, sums
from clickrank.metrics.result import Result
from clickrank.metrics.sorting import MAX_ROWS, best_first

TIES = "ties at their expected value"


@dataclass(frozen=True)
class Hits:
    """Relevant items that were ranked, by list and rank. Each is equally likely to be in any slot of its tie."""

    list: Integers
    label: Numbers
    above: Integers  # Items with a higher score in the same list.
    tied: Integers  # Items with the same score, this one included.

    def ties(self) -> tuple[Integers, Integers]:
        """For each distinct score in a list: its first hit, and how many hits have it."""
        first = np.flatnonzero(np.diff(self.list, prepend=-1) | np.diff(self.above, prepend=-1))
        return first, np.diff(first, append=len(self.list))

    def expected(self, weights: Floats) -> Floats:
        """The mean weight of the slots that each hit may take. Slots past the last weight count 0."""
        running = np.concatenate([[0.0], np.cumsum(weights)])
        mean: Floats = (running.take(self.above + self.tied, mode="clip") - running[self.above]) / self.tied
        return mean


class Ranking:
    """Checked labels, scores and ids, sorted and cut at rank `k`. An item is relevant if its label is above 0."""

    def __init__(
        self,
        labels: ArrayLike,
        scores: ArrayLike,
        lists: Any,
        k: int | None = None,
        retrieved: ArrayLike | None = None,
        ids_name: str = "lists",
    ) -> None:
        if k is not None:
            check_count("k", k, 1, MAX_ROWS)
        self.k = k
        self.labels = grades("labels", labels)
        values = numbers("scores", scores, len(self.labels))
        self.ids, self.list_of_row = identify(ids_name, lists, len(values))
        ranked = True if retrieved is None else flags("retrieved", retrieved, len(values))
        if np.isnan(values.min()):
            refuse("scores", values, np.isnan(values) & ranked, "Give every row a score; -inf ranks last.")

        rows = slice(None) if ranked is True else ranked
        self.sizes = np.bincount(self.list_of_row[rows], minlength=len(self.ids))
        self.depth = int(min(k or MAX_ROWS, max(self.sizes.max(), 1)))
        order, tied = best_first(self.list_of_row[rows], values[rows])
        place = np.flatnonzero((self.labels[rows] > 0)[order])
        starts = np.concatenate([[0], np.cumsum(self.sizes)])
        found = np.diff(np.searchsorted(place, starts))
        of_list, label = np.repeat(np.arange(len(self.ids)), found), self.labels[rows][order[place]]
        first, size = _tie_around(place, tied)
        above = first - np.repeat(starts[:-1], found)
        top = slice(None) if k is None else np.flatnonzero(above < k)
        self.hits = Hits(of_list[top], label[top], above[top], size[top])

        missed = np.flatnonzero(~ranked & (self.labels > 0)) if retrieved is not None else place[:0]
        self.missed = len(missed)
        self.relevant = found + np.bincount(self.list_of_row[missed], minlength=len(self.ids))
        self._judged = (of_list, self.list_of_row[missed]), (label, self.labels[missed])

    def total(self, values: Floats) -> Floats:
        """Sum a value for each hit over each list."""
        return sums(self.hits.list, values, len(self.ids))

    def ideal(self) -> Hits:
        """Every relevant item, retrieved or not, in the best order and cut at `k`."""
        of_list, label = (np.concatenate(parts) for parts in self._judged)
        if len(label) == 0:
            return self.hits
        distinct, codes = factorize(label)
        bits = len(distinct).bit_length()
        packed = (of_list << bits) - codes
        packed.sort()
        shown = np.minimum(self.relevant, self.k or MAX_ROWS)
        above = count_up(shown)
        codes = -packed[np.repeat(np.cumsum(self.relevant) - self.relevant, shown) + above] & (2**bits - 1)
        return Hits(np.repeat(np.arange(len(self.ids)), shown), distinct[codes], above, np.ones_like(above))

    def result(self, name: str, values: Floats, *conventions: str) -> Result:
        """These values for each list, less the lists with nothing relevant."""
        missed = (f"{self.missed:,} relevant not retrieved",) if self.missed else ()
        name = name if self.k is None else f"{name}@{self.k}"
        return Result(name, self.ids, np.where(self.relevant > 0, values, np.nan), (*conventions, TIES, *missed))


def count_up(lengths: Integers) -> Integers:
    """0, 1, ... up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def product_before(factors: Floats, groups: Integers) -> Floats:
    """The product of the earlier factors in the same group. Groups are sorted; only a group's last may be 0."""
    logs = np.log(np.where(factors > 0, factors, 1))
    earlier = np.cumsum(logs) - logs
    product: Floats = np.exp(earlier - earlier[np.arange(len(groups)) - count_up(np.bincount(groups))])
    return product


def _tie_around(place: Integers, tied: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """Where the run of equal scores around each place starts, and its length."""
    if not tied.any():
        return place, np.broadcast_to(np.int64(1), len(place))
    edges = np.append(np.flatnonzero(~tied), len(tied))
    run = np.cumsum(~tied, dtype=np.uint32)[place]
    first = edges[run - 1]
    return first, edges[run] - first
