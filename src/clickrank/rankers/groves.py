"""Additive Groves (Sorokina et al., ECML 2007): the mean of bagged groves, each a small sum of large trees.

The response is a row's feedback over its exposure, weighted by that exposure, so the bias needs no large weights.
A few pilot bags fill the grid of tree sizes and counts, and held-out lists choose a cell. The final bags then follow
the first pilot's path to that cell on all lists, which is the "fast" mode of the authors' TreeExtra.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import check_choice, check_count
from clickrank.progress import advance
from clickrank.rankers.boosted import held_rows
from clickrank.rankers.pointwise import pointwise_examples
from clickrank.rankers.task import Task, Trained, Training
from clickrank.trees.bins import Binned, bin_features
from clickrank.trees.examples import Examples, Floats
from clickrank.trees.forest import Forest, Tree
from clickrank.trees.grove import Bag, Cell, Grove, Rows

# Each option's default and its largest value.
OPTIONS = {"bags": (24, 10_000), "grove_trees": (16, 1024), "bag_rows": (40_000, 2**31)}
MOST_LEAVES = 32
PILOTS = 3
LEAST_IN_A_LEAF = 5.0  # expected clicks
CELL_WITHOUT_A_SPLIT = Cell(leaves=2, trees=2)

Paths = dict[Cell, Cell | None]  # the cell that each was best reached from


def train(task: Task) -> Trained:
    for name, value in task.settings.parameters.items():
        check_choice("groves option", name, OPTIONS)
        check_count(name, value, 1, OPTIONS[name][1])
    options = {name: default for name, (default, _) in OPTIONS.items()} | dict(task.settings.parameters)
    examples = pointwise_examples(task)
    advance("Reading features")
    binned = bin_features(task.log, examples.rows)
    trees: list[Tree] = []
    training = Training(0)
    if any(np.count_nonzero(scale.counts) > 1 for scale in binned.scales):
        forester = _Forester(task, examples, binned, np.random.default_rng(task.settings.seed), **options)
        path, training = forester.choose_path()
        trees = forester.grow(path)
    return Trained(Forest(trees, len(binned.scales)), replace(training, trees=len(trees)))


@dataclass(frozen=True)
class _Forester:
    task: Task
    examples: Examples
    binned: Binned
    random: np.random.Generator
    bags: int
    grove_trees: int
    bag_rows: int

    def choose_path(self) -> tuple[list[Cell], Training]:
        """The cells that lead to the best one, from the smallest."""
        split = held_rows(self.task, self.examples)
        if split is None:
            cell = CELL_WITHOUT_A_SPLIT._replace(trees=min(CELL_WITHOUT_A_SPLIT.trees, self.grove_trees))
            return [cell], Training(0, notes=("There is too little feedback to hold any out, so the groves are tiny.",))
        errors, paths = self._fill_grid(split[0])
        path = [min(errors, key=errors.__getitem__)]
        while (earlier := paths[path[0]]) is not None:
            path.insert(0, earlier)
        note = f"The mean of {self.bags} groves, each of {path[-1].trees} trees with up to {path[-1].leaves} leaves."
        return path, Training(0, held_out=split[1], notes=(note,))

    def grow(self, path: list[Cell]) -> list[Tree]:
        trees = []
        for done in range(self.bags):
            advance("Growing groves", done, self.bags)
            bag = self._bag(self._some_of(np.ones(len(self.examples.rows), bool)))
            grove: Grove = ()
            for cell in path:
                grove = bag.step([grove], cell)[1]
            trees += bag.trees(grove)
        return [replace(tree, value=tree.value / self.bags) for tree in trees]

    def _fill_grid(self, held: NDArray[np.bool_]) -> tuple[dict[Cell, float], Paths]:
        """Each cell's held-out error and its best start. Trees grow no larger once two sizes have not helped."""
        judged = self._some_of(held)
        rows = [self._some_of(~held) | judged for _ in range(PILOTS)]
        bags = [self._bag(each, judged) for each in rows]
        weight = self.examples.exposure[judged]
        sizes, counts = _ladder(2, self.task.settings.leaves or MOST_LEAVES), _ladder(1, self.grove_trees)
        errors: dict[Cell, float] = {}
        paths: Paths = {}
        latest: dict[int, tuple[Cell | None, list[Grove]]] = {}  # by count: its largest cell so far, and the groves
        for done, leaves in enumerate(sizes):
            advance("Choosing the size of a grove", done, len(sizes))
            for fewer, count in zip([0, *counts], counts, strict=False):
                cell = Cell(leaves, count)
                starts = [latest[each] for each in (count, fewer) if each in latest] or [(None, [()] * PILOTS)]
                best, first = bags[0].step([groves[0] for _, groves in starts], cell)
                paths[cell], earlier = starts[best]
                groves = [
                    first,
                    *(bag.step([grove], cell)[1] for bag, grove in zip(bags[1:], earlier[1:], strict=True)),
                ]
                latest[count] = cell, groves
                missed = [
                    bag.residual(grove)[judged[each]] for bag, grove, each in zip(bags, groves, rows, strict=True)
                ]
                errors[cell] = _bagged_error(np.array(missed), weight, self.bags)
            if done >= 2 and min(errors, key=errors.__getitem__).leaves <= sizes[done - 2]:
                break
        return errors, paths

    def _some_of(self, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """At most about `bag_rows` of the marked rows."""
        return rows & (self.random.random(len(rows)) * int(rows.sum()) < self.bag_rows)

    def _bag(self, rows: NDArray[np.bool_], judged: NDArray[np.bool_] | bool = False) -> Bag:
        """Weights are expected clicks, and the response is the feedback relative to that, less its mean of 1."""
        examples = self.examples
        expected = examples.exposure * examples.target.sum() / examples.exposure.sum()
        response, weight = examples.target / expected - 1, np.where(judged, 0, expected)
        settings = {
            "min_sum_hessian_in_leaf": min(LEAST_IN_A_LEAF, weight[rows].sum() / 10),
            "num_threads": self.task.settings.threads or 0,
        }
        problem = Rows(self.binned.take(rows), response[rows], weight[rows], examples.group[rows])
        return Bag(problem, settings, self.random)


def _ladder(first: int, last: int) -> list[int]:
    """Doubling from `first`, and ending on `last`."""
    return sorted({min(first * 2**step, last) for step in range(last.bit_length() + 1)})


def _bagged_error(residuals: Floats, weight: Floats, bags: int) -> float:
    """The squared error that the mean of `bags` groves would have, from a few groves' residuals.

    Large groves gain the most from bagging, so the pilots' own error would favour small ones.
    """
    spread = residuals.var(axis=0, ddof=1) * (1 / bags - 1 / len(residuals))
    return float((weight * (residuals.mean(axis=0) ** 2 + spread)).sum())
