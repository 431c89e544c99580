"""A correction turns a log and its bias into feedback, weights and exposures."""

import numpy as np

from clickrank.bias import Bias
from clickrank.log import Log
from clickrank.rankers.objective import Objective
from clickrank.rankers.task import Settings, Task
from clickrank.trees.examples import Floats, Indices

# What `offset` leaves of production's opinion, in log click rate for one standard deviation of position.
KEPT_ALWAYS, KEPT_WHEN_FEW, FEW_QUERIES = 0.08, 0.12, 1000
MOST_KEPT = 0.5  # as a share of the curve's slope
LEAST_PROPENSITY = 0.02  # inverse weights stop growing at 50, where their variance outweighs the bias that is left


def correct(log: Log, objective: Objective, debias: str, bias: Bias | None, settings: Settings) -> Task:
    """Corrections that are part of a ranker's loss or network, such as `pair-debias`, change nothing here."""
    weight = exposure = np.ones(max(len(log.slots), 1))
    if bias is not None and log.slot is not None:
        examination, shown = bias.at(log.slots), np.bincount(log.slot, minlength=len(log.slots))
        if debias == "offset":
            exposure = examination ** _strength(log, np.log(examination), shown)
        elif debias in ("ips", "regression-em"):
            weight = 1 / np.maximum(examination, LEAST_PROPENSITY)
        elif debias == "top-weights":
            median = np.quantile(examination, 0.5, weights=shown, method="inverted_cdf")
            weight = np.minimum(median / examination, 1)
    return Task(log, objective, debias, bias, objective.worth(log), weight, exposure, settings)


def _strength(log: Log, logarithm: Floats, shown: Indices) -> float:
    """The power to which the curve is applied. It is a little below 1, to keep some of production's opinion.

    A log holds only the items that production liked. Among those, the features that it relies on look weaker than they
    are among all candidates, and a fully corrected model can rank the unseen ones worse than production does. The
    fewer queries there are to learn from, the more that opinion is worth.
    """
    queries = log.n_lists if log.query is None else np.count_nonzero(np.bincount(log.query))
    kept = (KEPT_ALWAYS + KEPT_WHEN_FEW / (1 + queries / FEW_QUERIES)) * (1 - log.randomized.mean())
    spread = np.sqrt(np.average((logarithm - np.average(logarithm, weights=shown)) ** 2, weights=shown))
    return float(1 - min(kept / (spread + 1e-9), MOST_KEPT))
