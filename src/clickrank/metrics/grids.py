"""Metrics for a page laid out in rows (Xie et al., WWW 2019).

Items fill the slots in reading order, and each gain is weighted by the chance that its slot is examined. The authors'
code instead rescales stopping chances, which then no longer sum to 1, so its figures differ from these.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves import CURVES, walks
from clickrank.curves.shapes import ALPHA, MAX_POSITION
from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_choice, check_count, check_number
from clickrank.metrics.arrays import sums
from clickrank.metrics.gains import GAINS, gain_of, log_discount
from clickrank.metrics.ranking import Ranking
from clickrank.metrics.result import Result, ratio
from clickrank.metrics.satisfaction import satisfaction

MAX_TIE_STATES = 200_000  # Distinct ways to have filled a tie's first slots; five grades and k=24 give 20,475.

Tie = tuple[int, tuple[float, ...]]  # Items above it, and the chance that each of its items satisfies, sorted.


@dataclass(frozen=True)
class Browsing:
    """How users move over the grid. The defaults switch each effect off."""

    curve: str
    width: int
    beta: float = 1.0
    gamma: float = 0.0
    sigma: float | None = None

    @classmethod
    def checked(cls, curve: str, width: int, parameters: dict[str, float]) -> "Browsing":
        """A named curve with its own parameter. How far users read is the metric's business, so alpha is not one."""
        check_choice("curve", curve, CURVES)
        check_count("width", width, 1, MAX_POSITION)
        if "alpha" in parameters:
            raise InputError("ERR has no alpha: its user goes on until satisfied.")
        CURVES[curve].check({"alpha": 1.0, **parameters})
        return cls(curve, width, **parameters)

    def noticed(self, slots: int) -> Floats:
        """The chance that each slot is examined once it is reached."""
        columns = np.ones(self.width) if self.sigma is None else walks.middle_factor(self.width, self.sigma)
        return np.resize(columns, slots)

    def examination(self, slots: int, alpha: float | None) -> Floats:
        """The chance that each slot is examined. The first row is never skipped."""
        discount = log_discount(slots + 1)
        onward = discount[1:] / discount[:-1] if alpha is None else np.full(slots, float(alpha))
        if self.gamma:
            return walks.row_skipping(onward, self.width, self.gamma, skip_first=False)
        return walks.slower_decay(onward, self.width, self.beta) * self.noticed(slots)

    def __str__(self) -> str:
        parameters = (f", {name} {getattr(self, name):g}" for name in CURVES[self.curve].names[1:])
        return f"{self.curve}, {self.width} columns{''.join(parameters)}"


def grid_gain(
    labels: ArrayLike,
    scores: ArrayLike,
    lists: Any = None,
    k: int | None = None,
    gain: str = "linear",
    *,
    width: int,
    curve: str,
    alpha: float | None = None,
    **parameters: float,
) -> Result:
    """The gain that a user is expected to see in the first `k` slots of a grid of `width` columns.

    `curve` is "cascade", "slower-decay" (give `beta`), "row-skipping" (`gamma`) or "middle-bias" (`sigma`).
    It modifies DCG's discount, or with `alpha` that of rank-biased precision; multiply by 1 - alpha for RBP's scale.
    """
    page = _Page(Ranking(labels, scores, lists, k), gain, Browsing.checked(curve, width, parameters), alpha)
    return page.result("Grid gain", page.found())


def grid_ndcg(
    labels: ArrayLike,
    scores: ArrayLike,
    lists: Any = None,
    k: int | None = None,
    gain: str = "linear",
    *,
    width: int,
    curve: str,
    alpha: float | None = None,
    **parameters: float,
) -> Result:
    """`grid_gain` over that of the best page, which has the largest gains in the most examined slots.

    On a saw-toothed curve that page is not in reading order, so sorting by label may score a little under 1.
    """
    page = _Page(Ranking(labels, scores, lists, k), gain, Browsing.checked(curve, width, parameters), alpha)
    return page.result("Grid NDCG", ratio(page.found(), page.best()))


class _Page:
    def __init__(self, ranking: Ranking, gain: str, browsing: Browsing, alpha: float | None) -> None:
        if alpha is not None:
            check_number("alpha", alpha, *ALPHA.valid)
        self.ranking, self.gain = ranking, gain
        self.examination = browsing.examination(ranking.depth, alpha)
        self.conventions = (str(browsing), "DCG's discount" if alpha is None else f"alpha {alpha:g}")

    def found(self) -> Floats:
        hits = self.ranking.hits
        return self.ranking.total(gain_of(hits.label, self.gain) * hits.expected(self.examination))

    def best(self) -> Floats:
        """A short list can only use the slots that it fills, so each length has its own best slots."""
        ideal = self.ranking.ideal()
        lengths, length_of_list = np.unique(np.minimum(self.ranking.sizes, self.ranking.depth), return_inverse=True)
        best_slots = np.concatenate([np.sort(self.examination[:length])[::-1] for length in lengths])
        weight = best_slots[(np.cumsum(lengths) - lengths)[length_of_list[ideal.list]] + ideal.above]
        return sums(ideal.list, gain_of(ideal.label, self.gain) * weight, len(length_of_list))

    def result(self, name: str, values: Floats) -> Result:
        return self.ranking.result(name, values, *self.conventions, GAINS[self.gain])


def grid_err(
    labels: ArrayLike,
    scores: ArrayLike,
    lists: Any = None,
    k: int | None = 10,
    top_grade: float | None = None,
    *,
    width: int,
    curve: str,
    **parameters: float,
) -> Result:
    """`err` for a user who moves over a grid, as in `grid_gain`. It walks each distinct list in Python."""
    ranking, browsing = Ranking(labels, scores, lists, k), Browsing.checked(curve, width, parameters)
    hits = ranking.hits
    satisfies, convention = satisfaction(ranking, top_grade)
    pages: dict[int, list[Tie]] = defaultdict(list)
    for first, count in zip(*hits.ties(), strict=True):
        chances = (0.0,) * (hits.tied[first] - count) + tuple(sorted(satisfies[first : first + count].tolist()))
        pages[hits.list[first]].append((int(hits.above[first]), chances))
    walk = cache(_Walk(browsing, ranking.depth).err)
    values = np.zeros(len(ranking.ids))
    values[list(pages)] = [walk(tuple(ties)) for ties in pages.values()]
    return ranking.result("Grid ERR", values, str(browsing), convention)


class _Walk:
    """Follows the chance that the user is `reading` the current row, or `skipping` it, from slot to slot.

    Here it matters which of some tied items is in which row, so each set of items already placed is followed apart.
    """

    def __init__(self, browsing: Browsing, slots: int) -> None:
        self.browsing, self.slots = browsing, slots
        self.worth = (browsing.noticed(slots) / np.arange(1, slots + 1)).tolist()
        with np.errstate(over="ignore"):
            self.patience = (np.float64(browsing.beta) ** (np.arange(slots) // browsing.width)).tolist()

    def err(self, ties: tuple[Tie, ...]) -> float:
        total, reading, skipping, slot = 0.0, 1.0, 0.0, 0
        for above, chances in ties:
            for empty in range(slot, above):
                _, reading, skipping = self._step(empty, 0.0, reading, skipping)
            gained, reading, skipping = self._cross(above, chances, reading, skipping)
            total, slot = total + gained, above + len(chances)
        return total

    def _cross(self, above: int, chances: tuple[float, ...], *user: float) -> tuple[float, float, float]:
        distinct = sorted(set(chances))
        states = {tuple(map(chances.count, distinct)): user}
        total = 0.0
        for placed in range(min(len(chances), self.slots - above)):
            following: dict[tuple[int, ...], tuple[float, ...]] = {}
            for left, (reading, skipping) in states.items():
                for kind in (kind for kind, count in enumerate(left) if count):
                    share = left[kind] / (len(chances) - placed)
                    gained, reads, skips = self._step(above + placed, distinct[kind], share * reading, share * skipping)
                    after = (*left[:kind], left[kind] - 1, *left[kind + 1 :])
                    others = following.get(after, (0.0, 0.0))
                    total, following[after] = total + gained, (others[0] + reads, others[1] + skips)
                if len(following) > MAX_TIE_STATES:
                    raise InputError("Too many tied scores with unlike labels for an exact grid ERR. Lower k.")
            states = following
        reading, skipping = map(sum, zip(*states.values(), strict=True))
        return total, reading, skipping

    def _step(self, slot: int, satisfies: float, reading: float, skipping: float) -> tuple[float, float, float]:
        if slot and slot % self.browsing.width == 0:
            present = reading + skipping
            reading, skipping = present * (1 - self.browsing.gamma), present * self.browsing.gamma
        onward = min((1 - satisfies) * self.patience[slot], 1.0)
        return reading * satisfies * self.worth[slot], reading * onward, skipping
