"""Metrics that add up gains, discounted by rank."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves.walks import Floats
from clickrank.errors import InputError, check_choice
from clickrank.metrics.arrays import Numbers, flags, grades, numbers, sums
from clickrank.metrics.ranking import Ranking
from clickrank.metrics.result import Result, ratio

GAINS = {"linear": "gain = label", "exponential": "gain = 2^label - 1"}
MAX_EXPONENT = 900  # Leaves room to add up gains below the largest float, which is about 2**1024.


def gain_of(labels: Numbers, gain: str) -> Floats:
    """What finding an item with each label is worth."""
    check_choice("gain", gain, GAINS)
    values = labels.astype(np.float64)
    if gain == "linear":
        return values
    if values.max(initial=0) > MAX_EXPONENT:
        raise InputError(f"A label of {values.max():g} is too large for exponential gain. Use gain='linear'.")
    return np.exp2(values) - 1


def log_discount(slots: int) -> Floats:
    """DCG's weight for each slot."""
    discount: Floats = 1 / np.log2(np.arange(slots) + 2.0)
    return discount


def ndcg(
    labels: ArrayLike,
    scores: ArrayLike,
    lists: Any = None,
    k: int | None = 10,
    gain: str = "linear",
    *,
    retrieved: ArrayLike | None = None,
) -> Result:
    """Normalised discounted cumulative gain: rank r is worth 1 / log2(r + 1), and the best order scores 1.

    There is an entry for each row, in any order. `lists` says which list a row is in; without it all are in one.
    `k=None` takes whole lists. `gain` is "linear" (the label) or "exponential" (2^label - 1). Rows where `retrieved`
    is false take no rank, whatever their score, but belong to the best order.
    """
    ranking = Ranking(labels, scores, lists, k, retrieved)
    return ranking.result("NDCG", _ndcg(ranking, gain), GAINS[gain])


def purchase_ndcg(purchases: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = 10) -> Result:
    """NDCG in which a purchase gains 1 and anything else 0."""
    ranking = Ranking(flags("purchases", purchases), scores, lists, k)
    result = ranking.result("Purchase NDCG", _ndcg(ranking, "linear"), "gain = 1 for a purchase")
    return replace(result, skips="with no purchase")


def revenue_ndcg(
    revenue: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = 10, *, purchases: ArrayLike | None = None
) -> Result:
    """NDCG in which an item gains its revenue.

    Empty revenue needs `purchases`: it is 0 without a purchase, and with one it is unknown, so its list is skipped.
    """
    amounts = numbers("revenue", revenue)
    unknown = np.zeros(len(amounts), dtype=bool)
    if purchases is not None:
        unknown = np.isnan(amounts) & flags("purchases", purchases, len(amounts))
        amounts = np.where(np.isnan(amounts), 0, amounts)
    elif np.isnan(amounts).any():
        row = np.isnan(amounts).argmax()
        raise InputError(f"revenue[{row}] is empty. Pass purchases=, which tells no revenue from unknown revenue.")
    ranking = Ranking(grades("revenue", amounts), scores, lists, k)
    values = _ndcg(ranking, "linear")
    uncertain = np.unique(ranking.list_of_row[unknown])
    values[uncertain] = np.nan
    unknown_too = f" or unknown revenue ({len(uncertain):,})" if len(uncertain) else ""
    return replace(ranking.result("Revenue NDCG", values, "gain = revenue"), skips=f"with no revenue{unknown_too}")


def _ndcg(ranking: Ranking, gain: str) -> Floats:
    hits, ideal = ranking.hits, ranking.ideal()
    found = ranking.total(gain_of(hits.label, gain) * hits.expected(log_discount(ranking.depth)))
    discount = log_discount(ideal.above.max(initial=0) + 1)
    best = sums(ideal.list, gain_of(ideal.label, gain) * discount[ideal.above], len(found))
    return ratio(found, best)
