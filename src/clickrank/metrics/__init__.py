"""Ranking metrics on flat arrays, in any row order and with ids of any type.

Tied scores get the expected value over all their orders. A list with nothing relevant is skipped and counted.
`float()` of a result is the mean over lists, and `.values` has the value of each list in `.lists`.
"""

from clickrank.metrics.areas import auc, group_auc, position_auc
from clickrank.metrics.binary import average_precision, precision, recall, reciprocal_rank
from clickrank.metrics.gains import ndcg, purchase_ndcg, revenue_ndcg
from clickrank.metrics.grids import grid_err, grid_gain, grid_ndcg
from clickrank.metrics.probabilities import Calibration, calibration, log_loss
from clickrank.metrics.result import Result
from clickrank.metrics.satisfaction import err
from clickrank.metrics.trec import read_trec

__all__ = [
    "Calibration",
    "Result",
    "auc",
    "average_precision",
    "calibration",
    "err",
    "grid_err",
    "grid_gain",
    "grid_ndcg",
    "group_auc",
    "log_loss",
    "ndcg",
    "position_auc",
    "precision",
    "purchase_ndcg",
    "read_trec",
    "recall",
    "reciprocal_rank",
    "revenue_ndcg",
]
