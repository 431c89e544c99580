"""Unbiased LambdaMART (Hu et al., WWW 2019): each slot's weights, as winner and as loser, are learned with the trees.

The method's assumption holds only where there is no bias (Oosterhuis, ICTIR 2022), so the weights are a heuristic and
are never reported as examination.
"""

import numpy as np
from numpy.typing import NDArray

from clickrank.trees.examples import Floats
from clickrank.trees.lambdas import Lambdas
from clickrank.trees.softmax import Derivatives

REGULARISER = 0.5  # the paper's p, at its authors' default; more pulls the weights towards 1
LEAST_RATIO = 0.02  # keeps a slot that hardly ever wins or loses from getting a huge weight


class PairDebiased:
    def __init__(
        self, pairs: Lambdas, slot: NDArray[np.int32], layout: NDArray[np.integer], regulariser: float = REGULARISER
    ) -> None:
        """`slot` is for each row and `layout` for each slot."""
        self.measure, self.total = pairs.measure, pairs.total
        self.clicked, self.unclicked = np.ones((2, len(layout)))  # the paper's t+ and t-
        self._pairs, self._slot, self._power = pairs, slot, 1 / (1 + regulariser)
        self._win, self._lose = pairs.win, pairs.lose
        shown = np.unique(slot)
        self._first = shown[np.searchsorted(layout[shown], layout).clip(max=len(shown) - 1)]

    def derivatives(self, scores: Floats) -> Derivatives:
        """The gradient under the present weights, which are then updated."""
        gradient, hessian, as_winner, as_loser = self._pairs.sums(scores, with_losses=True)
        self.clicked, self.unclicked = self._ratios(as_winner, self.clicked), self._ratios(as_loser, self.unclicked)
        self._pairs.win = self._win / self.clicked[self._slot]
        self._pairs.lose = self._lose / self.unclicked[self._slot]
        return gradient, hessian

    def value(self, scores: Floats) -> float:
        return self._pairs.value(scores)

    def _ratios(self, losses: NDArray[np.float32], present: Floats) -> Floats:
        totals = np.bincount(self._slot, losses, len(present)) * present
        known = (totals > 0) & (totals[self._first] > 0)
        ratios = np.divide(totals, totals[self._first], out=np.ones(len(totals)), where=known) ** self._power
        return np.where(known, np.maximum(ratios, LEAST_RATIO), present)
