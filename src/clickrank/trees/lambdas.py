"""The lambda gradient (Burges, 2010), with a weight on each pair (Guo et al., KDD 2020).

A pair is a better row i and a worse row j of one list. Its logistic loss counts
`win[i] * lose[j] * mixing[kind[i], kind[j]]` times the change in NDCG or average precision from swapping the two.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.trees.examples import Floats, Indices
from clickrank.trees.softmax import Derivatives

DEEPEST_RANK = 30  # a pair counts only if one of its rows is ranked above this
LARGEST_EXPONENT = 300.0


@dataclass
class Lambdas:
    starts: Indices
    gain: Floats
    win: Floats
    lose: Floats
    offset: Floats | float = 0.0  # added to the scores before they are compared
    kind: NDArray[np.int8] | None = None  # 0 no feedback, 1 click, 2 purchase
    mixing: Floats = field(default_factory=lambda: np.ones((3, 3)))
    metric: str = "ndcg"  # or "map", or "pairs" for RankNet, where every pair counts alike
    sigma: float = 1.0
    measure = "1 - NDCG"

    def __post_init__(self) -> None:
        sizes = np.diff(self.starts)
        self._group = np.repeat(np.arange(len(sizes)), sizes)
        self._discount = 1 / np.log2(np.arange(sizes.max()) + 2)
        self._place = np.arange(len(self.gain)) - self.starts[self._group]
        self._order = np.arange(len(self.gain))  # by score within each list; kept, as it changes little in a round
        self._jitter = np.random.default_rng(0).random(len(self.gain)) * 1e-9
        self._kind = np.zeros(len(self.gain), np.int8) if self.kind is None else self.kind
        self._ideal = np.bincount(self._group, self._discounted(self.gain, self.gain)).clip(1e-300)
        self._worth = self.gain * self.win / self._ideal[self._group]
        self.total = float(self._discounted(self._worth, self._worth).sum())

    def derivatives(self, scores: Floats) -> Derivatives:
        sums = self.sums(scores)
        return sums[0], sums[1]

    def value(self, scores: Floats) -> float:
        """The discounted gain that this order misses. Each row's gain counts `win` times."""
        untied = scores + self.offset + self._jitter  # a constant model must not be credited with the logged order
        return self.total - float(self._discounted(self._worth, untied).sum())

    def _discounted(self, gain: Floats, scores: Floats) -> Floats:
        _sort_lists(self.starts, scores, self._order)
        return np.asarray(gain[self._order] * self._discount[self._place])

    def sums(self, scores: Floats, with_losses: bool = False) -> NDArray[np.float32]:
        """The gradient and the Hessian, then if asked each row's loss as the better and as the worse of its pairs."""
        shifted = scores + self.offset
        _sort_lists(self.starts, shifted, self._order)
        odds = np.exp(np.clip(self.sigma * shifted, -LARGEST_EXPONENT, LARGEST_EXPONENT))
        sums = np.zeros((4 if with_losses else 2, len(scores)), np.float32)
        _pairs(
            self.starts,
            self._order,
            odds,
            self.gain,
            self.win,
            self.lose,
            self._kind,
            self.mixing,
            self._discount,
            self._ideal,
            self.metric == "map",
            self.metric == "pairs",
            self.sigma,
            sums,
        )
        return sums


@kernel
def _sort_lists(starts: Indices, scores: Floats, order: Indices) -> None:
    """Insertion sort, best first. Ties go by row, which says nothing of the label."""
    for group in range(len(starts) - 1):
        first = starts[group]
        for end in range(first + 1, starts[group + 1]):
            row, place = order[end], end
            while place > first:
                above = order[place - 1]
                if scores[above] > scores[row] or (scores[above] == scores[row] and above < row):
                    break
                order[place] = above
                place -= 1
            order[place] = row


@kernel
def _pairs(
    starts: Indices,
    order: Indices,
    odds: Floats,
    gain: Floats,
    win: Floats,
    lose: Floats,
    kind: NDArray[np.int8],
    mixing: Floats,
    discount: Floats,
    ideal: Floats,
    by_precision: bool,
    all_alike: bool,
    sigma: float,
    sums: NDArray[np.float32],
) -> None:
    found, reciprocal = np.zeros(len(discount)), np.zeros(len(discount))
    for group in range(len(ideal)):
        ranked = order[starts[group] : starts[group + 1]]
        size = len(ranked)
        for a in range(size):
            i = ranked[a]
            if gain[i] <= 0:
                continue
            if by_precision:  # rows at least as good as i are the relevant ones
                count = total = 0.0
                for b in range(size):
                    if gain[ranked[b]] >= gain[i]:
                        count, total = count + 1, total + 1 / (b + 1)
                    found[b], reciprocal[b] = count, total
            for b in range(size if all_alike or a < DEEPEST_RANK else DEEPEST_RANK):
                j = ranked[b]
                if gain[j] >= gain[i]:
                    continue
                if all_alike:
                    swap = 1.0
                elif by_precision:
                    swap = found[a] / (a + 1) - found[b] / (b + 1) + reciprocal[b] - reciprocal[a]
                    swap = abs(swap + (1 / (a + 1) - 1 / (b + 1) if b < a else 0.0)) / found[size - 1]
                else:
                    swap = (gain[i] - gain[j]) * abs(discount[a] - discount[b]) / ideal[group]
                weight = swap * win[i] * lose[j] * mixing[kind[i], kind[j]]
                wrong = odds[j] / (odds[i] + odds[j])
                pull = sigma * wrong * weight
                bend = sigma * (1 - wrong) * pull
                sums[0, i] -= pull
                sums[0, j] += pull
                sums[1, i] += bend
                sums[1, j] += bend
                if len(sums) > 2:
                    loss = weight * np.log1p(odds[j] / odds[i])
                    sums[2, i] += loss
                    sums[3, j] += loss
