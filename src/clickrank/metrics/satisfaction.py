"""Expected reciprocal rank (Chapelle et al., CIKM 2009): the user reads down a list until an item satisfies them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_number
from clickrank.metrics.arrays import Integers
from clickrank.metrics.gains import gain_of
from clickrank.metrics.ranking import Ranking, product_before
from clickrank.metrics.result import Result

MAX_GRADE = 50  # Above this, the chance that the best item does not satisfy is lost in rounding.
MAX_TIE_WORK = 2_000_000_000  # Tied relevant items times the slots that they share: about ten seconds.


def err(
    labels: ArrayLike,
    scores: ArrayLike,
    lists: Any = None,
    k: int | None = 10,
    top_grade: float | None = None,
    *,
    retrieved: ArrayLike | None = None,
) -> Result:
    """The expected value of one over the rank at which the user is satisfied, 0 if that is below rank `k`.

    An item satisfies with chance (2^label - 1) / 2^top_grade. `top_grade` is the largest label unless it is given;
    give it when comparing sets of lists, since one of them may lack the best grade.
    """
    ranking = Ranking(labels, scores, lists, k, retrieved)
    hits = ranking.hits
    satisfies, convention = satisfaction(ranking, top_grade)
    first, count = hits.ties()
    slots = np.minimum(hits.tied[first], ranking.depth - hits.above[first])
    if count @ slots > MAX_TIE_WORK:
        raise InputError("Too many tied scores for an exact ERR at this depth. Pass a smaller k.")
    reached = product_before(1 - satisfies, hits.list)
    values = np.zeros(len(satisfies))
    for shared in np.unique(slots):
        tie = first[slots == shared]
        stops = _stops_in_ties(1 - satisfies, tie, count[slots == shared], hits.tied[tie], shared)
        values[tie] = reached[tie] * (stops / (hits.above[tie, None] + np.arange(1, shared + 1))).sum(axis=1)
    return ranking.result("ERR", ranking.total(values), convention)


def satisfaction(ranking: Ranking, top_grade: float | None) -> tuple[Floats, str]:
    """The chance that each hit satisfies the user, and that rule in words."""
    largest = float(ranking.labels.max())
    if largest > MAX_GRADE:
        raise InputError(f"ERR needs grades from 0 to {MAX_GRADE}, but a label is {largest:g}.")
    top = largest if top_grade is None else top_grade
    check_number("top_grade", top, largest, MAX_GRADE)
    return gain_of(ranking.hits.label, "exponential") / 2.0**top, f"satisfied = (2^label - 1) / 2^{top:g}"


def _stops_in_ties(fails: Floats, first: Integers, count: Integers, size: Integers, slots: int) -> Floats:
    """For each tie, the chance over all its orders that a user who reaches it stops at each of its first slots.

    `passes[:, j]` is the chance of getting past j items drawn from the tie. It is 1 for the irrelevant items alone.
    Each hit is then added in turn: among n items, it is one of the j drawn with chance j / n.
    """
    passes, drawn = np.ones((len(first), slots + 1)), np.arange(1, slots + 1)
    ties = np.arange(len(first))
    for added in range(count.max()):
        ties = ties[count[ties] > added]
        included = np.minimum(drawn / (size[ties] - count[ties] + added + 1)[:, None], 1)
        before = passes[ties]
        passes[ties, 1:] = (1 - included) * before[:, 1:] + included * fails[first[ties] + added, None] * before[:, :-1]
    return -np.diff(passes, axis=1)
