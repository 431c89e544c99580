"""The area under the ROC curve: the chance that a relevant row outscores one that is not. A tie counts a half."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clickrank.errors import check_choice
from clickrank.metrics.binary import RELEVANT
from clickrank.metrics.ranking import Ranking
from clickrank.metrics.result import Result, ratio

WEIGHTS = {"rows": "weighted by rows", "relevant": "weighted by relevant rows", "equal": "equal weights"}


def auc(labels: ArrayLike, scores: ArrayLike, lists: Any = None) -> Result:
    """AUC within each list, averaged with equal weights. Without `lists`, AUC over all rows pooled."""
    return _area("AUC", Ranking(labels, scores, lists), "equal", "list")


def group_auc(labels: ArrayLike, scores: ArrayLike, groups: Any, weight: str = "rows") -> Result:
    """GAUC: AUC within each user or list, weighted by its "rows", by its "relevant" rows, or "equal"."""
    check_choice("weight", weight, WEIGHTS)
    return _area("GAUC", Ranking(labels, scores, groups, ids_name="groups"), weight, "group")


def position_auc(labels: ArrayLike, scores: ArrayLike, positions: Any) -> Result:
    """PAUC (Huang et al., SIGIR 2021): AUC among the rows logged at each position, weighted by their number.

    Unlike pooled AUC, it gives a model no credit for knowing where a row was shown.
    """
    return _area("PAUC", Ranking(labels, scores, positions, ids_name="positions"), "rows", "position")


def _area(name: str, ranking: Ranking, weight: str, unit: str) -> Result:
    hits, relevant = ranking.hits, ranking.relevant.astype(np.float64)
    # Count the rows above each hit, less the pairs of two hits: what remains are the pairs in the wrong order.
    wrong = ranking.total(hits.above + (hits.tied - 1) / 2) - relevant * (relevant - 1) / 2
    values = 1 - ratio(wrong, relevant * (ranking.sizes - relevant))
    weights = {"rows": ranking.sizes, "relevant": relevant, "equal": None}[weight]
    conventions = (RELEVANT, "a tie counts a half", WEIGHTS[weight])
    return Result(name, ranking.ids, values, conventions, "with one class only", weights, unit)
