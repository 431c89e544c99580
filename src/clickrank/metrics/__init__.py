"""Ranking metrics on flat arrays, in any row order and with ids of any type.

Tied scores get the expected value over all their orders. A list with nothing relevant is skipped and counted.
`float()` of a result is the mean over lists, and `.values` has the value of each list in `.lists`.
"""

from clickrank.metrics.binary import average_precision, precision, recall, reciprocal_rank
from clickrank.metrics.gains import ndcg, purchase_ndcg, revenue_ndcg
from clickrank.metrics.result import Result

__all__ = [
    "Result",
    "average_precision",
    "ndcg",
    "precision",
    "purchase_ndcg",
    "recall",
    "reciprocal_rank",
    "revenue_ndcg",
]
