"""The additive start. Trees fit a smooth trend slowly, so they begin from a model that already has it.

The start is a table for each feature, and for a few pairs. Each table becomes one small tree, so the finished model
is a plain forest, and it sees only a feature's rank, so outliers do it no harm.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clickrank.log import Log
from clickrank.trees import peers
from clickrank.trees.bins import MISSING, NUMERIC_BINS, Binned, Matrix
from clickrank.trees.blocks import threads_for_blocks
from clickrank.trees.effects import Effect, histogram, pair_effects, single_effects, table_codes
from clickrank.trees.examples import Examples, Floats, Indices
from clickrank.trees.forest import Tree
from clickrank.trees.linear import dispersion, fit_linear, production_direction
from clickrank.trees.softmax import Softmax
from clickrank.trees.translate import table_tree

PAIR_SEARCHES = 2  # strong pairs hide weak ones until they are fitted
LEAST_NOISE = 1e-4  # where every row has the same target there is none at all


@dataclass(frozen=True)
class Start:
    tables: dict[tuple[int, ...], Floats]  # by feature, or pair of features
    scores: Floats  # for the rows that it was fitted on
    dispersion: float  # how many units of target carry the information of one independent click

    def score(self, binned: Binned) -> Floats:
        scores = np.zeros(binned.codes.shape[1])
        for features, table in self.tables.items():
            scores += table[table_codes(binned, features)]
        return scores

    def agreed(self, binned: Binned) -> "Start":
        """The mean of the starts that the processes of one training have each fitted to their own lists."""
        starts = peers.gathered((self.tables, self.dispersion))
        if len(starts) == 1:
            return self
        tables: dict[tuple[int, ...], Floats] = {}
        for own, _ in starts:
            tables |= {features: tables.get(features, 0) + table / len(starts) for features, table in own.items()}
        mean = Start(tables, self.scores, float(np.mean([noise for _, noise in starts])))
        return Start(tables, mean.score(binned), mean.dispersion)

    def trees(self, binned: Binned, gradient: Matrix, hessian: Matrix) -> list[Tree]:
        """The tables as trees. The derivatives are those of the loss that the boosted trees' gains will be in."""
        trees = []
        for features, table in self.tables.items():
            curvature = histogram(table_codes(binned, features), gradient, hessian, len(table))[1] + 1e-12
            gain = float(curvature @ (table - np.average(table, weights=curvature)) ** 2)
            trees.append(table_tree(features, table, binned.scales, gain))
        return trees


class LinearTerms:
    """A normal score for each numeric feature, then a mark of being missing for those that ever are.

    Features that are missing in just the same rows, as the flags of one list are, share a mark that is as large as
    theirs together.
    """

    def __init__(self, binned: Binned) -> None:
        binned = binned.whole  # so that every part of it has the same terms
        alike: dict[bytes, list[int]] = {}
        for feature in binned.numeric:
            if binned.scales[feature].counts[MISSING]:
                alike.setdefault(np.packbits(binned.codes[feature] == MISSING).tobytes(), []).append(feature)
        mark = np.arange(NUMERIC_BINS + 1) == MISSING
        self._sizes = [scale.size for scale in binned.scales]
        self._terms = [([feature], binned.scales[feature].standardised()) for feature in binned.numeric]
        self._terms += [(features, mark * np.sqrt(len(features))) for features in alike.values()]

    def design(self, binned: Binned) -> Matrix:
        return binned.matrix([features[0] for features, _ in self._terms], [term for _, term in self._terms])

    def tables(self, coefficients: Iterable[float]) -> dict[tuple[int, ...], Floats]:
        """Each feature's table. It takes as many coefficients as there are terms."""
        tables: dict[tuple[int, ...], Floats] = {}
        for (features, term), coefficient in zip(self._terms, coefficients, strict=False):
            for feature in features:
                share = coefficient / len(features) * term[: self._sizes[feature]]
                tables[feature,] = tables.get((feature,), 0) + share
        return tables


def fit_start(binned: Binned, examples: Examples, log: Log) -> Start:
    lists = log.list_of_row[examples.rows]
    cluster = lists if log.query is None else log.query[lists]  # the rows of one query share their luck
    with threads_for_blocks():
        return _fit(binned, examples, cluster.astype(np.int64))


def _fit(binned: Binned, examples: Examples, cluster: Indices) -> Start:
    terms = LinearTerms(binned)
    design = terms.design(binned)
    direction = production_direction(design, examples)
    nothing = np.zeros(len(design))
    beta = fit_linear(design, Softmax(examples), nothing, direction).coefficients
    scores = nothing + design @ beta.astype(np.float32)
    noise = max(dispersion(design, Softmax(examples), scores, cluster), LEAST_NOISE)
    loss = Softmax(examples.scaled(1 / noise))

    def refit_line(beta: Floats, scores: Floats) -> tuple[Floats, Floats]:
        base = scores - design @ beta.astype(np.float32)
        beta = fit_linear(design, loss, base, direction, beta).coefficients
        return beta, base + design @ beta.astype(np.float32)

    if abs(np.log(noise)) > 0.2:  # the ridge was chosen as if each unit of target were one independent click
        beta, scores = refit_line(beta, scores)
    effects = backfit(single_effects(binned), loss, scores)
    for _ in range(PAIR_SEARCHES):
        known = {effect.features for effect in effects}
        found = pair_effects(binned, design, *loss.derivatives(scores))
        new = [pair for pair in found if pair.features not in known]
        if not new:
            break
        effects = backfit(new + effects, loss, scores)
    if effects:
        beta, scores = refit_line(beta, scores)

    tables = {effect.features: effect.table for effect in effects}
    for features, line in terms.tables(beta).items():
        tables[features] = tables.get(features, 0) + line
    return Start(tables, scores, noise)


def backfit(effects: list[Effect], loss: Softmax, scores: Floats) -> list[Effect]:
    """Refit each effect in turn, changing `scores` in place, and return those that the log supports."""
    derivatives = loss.derivatives(scores)
    for effect in effects:
        if effect.refit(loss, scores, *derivatives):
            derivatives = loss.derivatives(scores)
    return [effect for effect in effects if effect.table.any()]
