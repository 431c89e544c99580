"""Metrics for which an item is relevant, if its label is above 0, or is not. Their arguments are those of `ndcg`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.curves.walks import Floats
from clickrank.metrics.arrays import sums
from clickrank.metrics.ranking import Ranking, count_up, product_before
from clickrank.metrics.result import Result, ratio

RELEVANT = "relevant = label > 0"


def precision(
    labels: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = 10, *, retrieved: ArrayLike | None = None
) -> Result:
    """The share of the top `k` slots that hold a relevant item. A shorter list's empty slots count against it."""
    ranking = Ranking(labels, scores, lists, k, retrieved)
    return ranking.result("Precision", _found(ranking) / (k or np.maximum(ranking.sizes, 1)), RELEVANT)


def recall(
    labels: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = 10, *, retrieved: ArrayLike | None = None
) -> Result:
    """The share of a list's relevant items, retrieved or not, that are in its top `k`."""
    ranking = Ranking(labels, scores, lists, k, retrieved)
    return ranking.result("Recall", ratio(_found(ranking), ranking.relevant), RELEVANT)


def average_precision(
    labels: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = None, *, retrieved: ArrayLike | None = None
) -> Result:
    """The precision at each relevant item's rank, averaged over them; its mean over lists is MAP.

    A relevant item that is below rank `k` or was not retrieved counts as 0, as in trec_eval.
    """
    ranking = Ranking(labels, scores, lists, k, retrieved)
    hits = ranking.hits
    reciprocal = 1 / np.arange(1, ranking.depth + 1)
    earlier = count_up(np.bincount(hits.list))
    if np.all(hits.tied == 1):
        precisions = (earlier + 1) * reciprocal[hits.above]
    else:
        # Each slot of the tie above a hit holds another of the tie's hits with this chance.
        first, count = hits.ties()
        density = (np.repeat(count, count) - 1) / np.maximum(hits.tied - 1, 1)
        # At rank r the expected hits so far are earlier + 1 + density * (r - above - 1), to be divided by r.
        constant = np.repeat(earlier[first], count) + 1 - density * (hits.above + 1)
        precisions = constant * hits.expected(reciprocal) + density * hits.expected(np.ones(ranking.depth))
    values = ratio(ranking.total(precisions), ranking.relevant)
    return ranking.result("MAP", values, RELEVANT, "divided by all relevant items")


def reciprocal_rank(
    labels: ArrayLike, scores: ArrayLike, lists: Any = None, k: int | None = None, *, retrieved: ArrayLike | None = None
) -> Result:
    """One over the rank of the first relevant item, or 0 if it is below rank `k`; its mean over lists is MRR."""
    ranking = Ranking(labels, scores, lists, k, retrieved)
    hits = ranking.hits
    first, count = hits.ties()
    leading = np.diff(hits.list[first], prepend=-1) > 0
    first, count = first[leading], count[leading]
    # One entry for each slot in which a list's first hit may fall.
    slots = np.minimum(hits.tied[first] - count + 1, ranking.depth - hits.above[first])
    hit, count, step = np.repeat(first, slots), np.repeat(count, slots), count_up(slots)
    chance = count / (hits.tied[hit] - step)  # Of a hit in this slot, if there was none before.
    expected = product_before(1 - chance, hits.list[hit]) * chance / (hits.above[hit] + step + 1)
    return ranking.result("MRR", sums(hits.list[hit], expected, len(ranking.ids)), RELEVANT)


def _found(ranking: Ranking) -> Floats:
    return ranking.total(ranking.hits.expected(np.ones(ranking.depth)))
