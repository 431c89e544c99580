"""One grove of Additive Groves (Sorokina et al., ECML 2007): a sum of regression trees with no shrinkage.

Large trees fitted at once would leave each other nothing to explain, so a grove is grown by steps over a grid of tree
sizes and tree counts. Each step draws a new bootstrap sample and backfits: a tree is discarded and grown again on what
the others leave unexplained.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clickrank.trees.bins import Binned
from clickrank.trees.boosting import PARAMETERS, dataset
from clickrank.trees.examples import Floats, Indices
from clickrank.trees.forest import Tree
from clickrank.trees.lightgbm_text import parse_trees
from clickrank.trees.translate import grown_trees

SETTLED = 0.002  # backfitting ends when a pass lowers the in-bag RMSE by no more than this share, as in the paper
MOST_PASSES = 8


class Cell(NamedTuple):
    leaves: int  # the most that a tree may have
    trees: int


class Member(NamedTuple):
    """One tree of a grove."""

    number: int | None  # in the bag's booster; None while it is empty
    values: Floats | float  # for the bag's rows


Grove = Sequence[Member]
EMPTY = Member(None, 0.0)


@dataclass(frozen=True)
class Rows:
    """A weighted regression problem. Rows of weight 0 are only scored."""

    binned: Binned
    response: Floats
    weight: Floats
    block: Indices  # the bootstrap draws whole blocks


def squared_error(residual: Floats, weight: Floats) -> float:
    """Without BLAS, whose threads would spin on while LightGBM's want the cores."""
    return float(np.einsum("i,i,i", weight, residual, residual))


class Bag:
    """Grows groves on one set of rows. LightGBM fits each tree to the residuals that it is handed."""

    def __init__(self, rows: Rows, settings: Mapping[str, Any], random: np.random.Generator) -> None:
        import lightgbm

        self.rows, self._random, self._leaves = rows, random, 2
        parameters = {**PARAMETERS, **settings, "learning_rate": 1.0, "num_leaves": self._leaves}
        self._booster = lightgbm.Booster(parameters, dataset(rows.binned, parameters))
        self._all_trees = np.zeros(len(rows.response))  # the booster's own sum, which holds the discarded trees too

    def step(self, starts: Sequence[Grove], cell: Cell) -> tuple[int, Grove]:
        """Backfit from each start on one new bootstrap sample. Return which did best out of bag, and its grove."""
        rows = self.rows
        drawn = self._random.poisson(1, rows.block.max() + 1)[rows.block]
        groves = [self._backfit(start, cell, rows.weight * drawn) for start in starts]
        errors = [squared_error(self.residual(grove), rows.weight * (drawn == 0)) for grove in groves]
        best = int(np.argmin(errors))
        return best, groves[best]

    def residual(self, grove: Grove) -> Floats:
        return self.rows.response - sum(member.values for member in grove)

    def trees(self, grove: Grove) -> list[Tree]:
        texts = [self._booster.model_to_string(1, member.number) for member in grove if member.number is not None]
        return grown_trees([tree for text in texts for tree in parse_trees(text)], self.rows.binned.scales)

    def _backfit(self, start: Grove, cell: Cell, weight: Floats) -> Grove:
        if cell.leaves != self._leaves:
            self._leaves = cell.leaves
            self._booster.reset_parameter({"num_leaves": cell.leaves})
        grove, residual = [*start, *[EMPTY] * (cell.trees - len(start))], self.residual(start)
        error, hessian = squared_error(residual, weight), weight.astype(np.float32)
        for _ in range(MOST_PASSES):
            for place in reversed(range(len(grove))):
                residual += grove[place].values
                grove[place] = self._fit_tree((-weight * residual).astype(np.float32), hessian)
                residual -= grove[place].values
            before, error = error, squared_error(residual, weight)
            if error >= before * (1 - SETTLED) ** 2:
                break
        return grove

    def _fit_tree(self, gradient: Any, hessian: Any) -> Member:
        if self._booster.update(fobj=lambda *_: (gradient, hessian)):  # it found no split
            return EMPTY
        before = self._all_trees
        self._booster.eval_train(self._keep_scores)
        return Member(self._booster.current_iteration() - 1, self._all_trees - before)

    def _keep_scores(self, scores: Any, _: Any) -> tuple[str, float, bool]:
        """A metric is LightGBM's way to show the training rows' scores without walking the tree again."""
        self._all_trees = scores.copy()
        return "", 0.0, False
