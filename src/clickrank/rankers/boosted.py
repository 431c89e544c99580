"""The recipe that the boosted rankers share: an additive start, trees until held-out lists stop improving, a refit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log import hold_out
from clickrank.progress import advance
from clickrank.rankers import position_feature
from clickrank.rankers.task import HELD_OUT, Task, Trained, Training
from clickrank.trees import peers
from clickrank.trees.additive import Start, fit_start
from clickrank.trees.bins import Binned, bin_features
from clickrank.trees.boosting import Booster, Loss, Part, boost
from clickrank.trees.examples import Examples, Floats
from clickrank.trees.forest import Forest, Tree
from clickrank.trees.softmax import Softmax

MOST_TREES = 1000
LEAVES = 31
LEARNING_RATE = 0.1
FULL_RATE_CLICKS = 50_000  # with fewer clicks, the rate falls as their square root, so that 100 trees do not overfit
FEWEST_GROUPS = 5  # on each side of the split
TREES_WITHOUT_A_SPLIT = 10
# Without the start there is far more to learn, which small trees with long steps do soonest and at no loss.
ALONE_RATE, ALONE_LEAVES = 0.25, 8
CLICKS_FOR_MORE_LEAVES = 15_000  # past this, their leaves grow as the square root of the clicks
JUDGING_PARTS = 12


def held_rows(task: Task, examples: Examples) -> tuple[NDArray[np.bool_], str] | None:
    """The examples that only judge, and in words how they were chosen. None if there are too few to split."""
    if len(examples.starts) > 2 * FEWEST_GROUPS:
        split = hold_out(task.log, task.settings.split, seed=task.settings.seed)
        held = split.mask[task.log.list_of_row[examples.rows]]
        if FEWEST_GROUPS <= held[examples.starts[:-1]].sum() < len(examples.starts) - FEWEST_GROUPS:
            return held, HELD_OUT[split.by]
    return None


@dataclass(frozen=True)
class Rows:
    examples: Examples
    binned: Binned

    def take(self, keep: NDArray[np.bool_]) -> "Rows":
        return Rows(self.examples.take(keep), self.binned.take(keep))


@dataclass(frozen=True)
class Recipe:
    task: Task
    make_loss: Callable[[Examples], Loss]
    additive: bool = True
    booster: Booster = boost
    make_judge: Callable[[Examples], Loss] | None = None  # the loss on held-out rows, if it is another
    may_drop_start: bool = False  # held-out lists may prefer trees alone, as where relevance follows sharp rules
    alone: bool = False  # this is that rival

    def train(self, examples: Examples) -> Trained:
        log, settings = self.task.log, self.task.settings
        if not len(examples.rows):
            raise InputError(f"No list of {log.name} has both feedback and a second item to compare it with.")
        advance("Reading features")
        with_position = self.task.debias == "position-feature"
        extra = [position_feature.positions(log, examples.rows)] if with_position else []
        rows = Rows(examples, bin_features(log, examples.rows, extra))
        if settings.trees is None:
            recipe, training, trial, judged = self._find_rounds(rows)
        else:
            recipe, training, trial, judged = self, Training(settings.trees), None, examples
        trees, _ = recipe._grow(rows, self._start(rows), training.trees)
        if with_position:
            trees, note = position_feature.serve(self.task, trees, trial or trees, judged)
            training = replace(training, notes=(*training.notes, note))
        earlier = self.task.previous.trees if isinstance(self.task.previous, Forest) else ()
        return Trained(Forest([*earlier, *trees], len(log.encoder.names)), training)

    def _find_rounds(self, rows: Rows) -> tuple["Recipe", Training, list[Tree] | None, Examples]:
        """How to train and when to stop, the trees that showed it, and the rows that they were judged on."""
        split = held_rows(self.task, rows.examples)
        if not all(peers.gathered(split is not None)) or not split:
            note = f"There is too little feedback to hold any out, so {TREES_WITHOUT_A_SPLIT} trees were grown."
            return self, Training(TREES_WITHOUT_A_SPLIT, notes=(note,)), None, rows.examples
        held, how = split
        learned, judging = rows.take(~held), rows.take(held)
        start, judged = self._start(learned), judging.examples
        trees, training = self._grow(learned, start, MOST_TREES, judging)
        plain = self.additive and self.task.previous is None and self.task.debias != "position-feature"
        if self.may_drop_start and plain and training.trees:  # with no tree, the start left nothing for trees to find
            rival = replace(self, alone=True)
            its_trees, its_training = rival._grow(learned, start, MOST_TREES, judging)
            if self._clearly_better(its_trees, trees, judged):
                note = "Trees alone did better on the held-out lists, so the model has no additive start."
                return rival, replace(its_training, held_out=how, notes=(note,)), its_trees, judged
        return self, replace(training, held_out=how), trees, judged

    def _clearly_better(self, trees: list[Tree], than: list[Tree], judged: Examples) -> bool:
        """Whether the first trees' loss is lower by more than one paired standard error."""
        matrix = self.task.log.matrix(judged.rows)
        first, second = (Forest(each, matrix.shape[1]).predict(matrix) for each in (trees, than))
        part = judged.group % JUDGING_PARTS
        gains = []
        for rows in (part == each for each in np.unique(part)):
            loss = (self.make_judge or self.make_loss)(judged.take(rows))
            gains.append(loss.value(second[rows]) - loss.value(first[rows]))
        gains = [gain for own in peers.gathered(gains) for gain in own]
        return bool(np.mean(gains) > np.std(gains, ddof=1) / np.sqrt(len(gains)))

    def _grow(self, rows: Rows, start: Start, rounds: int, judging: Rows | None = None) -> tuple[list[Tree], Training]:
        """The start's trees and the boosted ones. The `judging` rows choose how many are kept."""
        settings, learned, codes = self.task.settings, rows.examples, rows.binned
        if self.alone:
            start = replace(start, tables={}, scores=np.zeros(len(learned.rows)))
        part = Part(codes, self.make_loss(learned), start.scores + self._earlier_scores(learned), learned.rows)
        held_out = None
        if judging is not None:
            judged, judged_codes = judging.examples, judging.binned
            base = start.score(judged_codes) + self._earlier_scores(judged)
            judge = (self.make_judge or self.make_loss)(judged)
            held_out = Part(judged_codes, judge, base, judged.rows, luck=start.dispersion)  # one click's worth

        gradient, hessian = part.loss.derivatives(part.base)
        clicks = peers.total(learned.target.sum()) / start.dispersion
        # Losses differ in scale. This is how much of this one's Hessian says as much as one independent click.
        plain = peers.total(Softmax(learned).derivatives(part.base)[1].sum())
        unit = start.dispersion * peers.total(hessian.sum()) / max(plain, 1e-9)
        leaves, rate = LEAVES, LEARNING_RATE * min(1, clicks / FULL_RATE_CLICKS) ** 0.5
        if self.alone:
            leaves = min(round(ALONE_LEAVES * max(1, clicks / CLICKS_FOR_MORE_LEAVES) ** 0.5), LEAVES)
            rate = ALONE_RATE
        rate = settings.learning_rate or rate
        parameters = {
            "num_leaves": settings.leaves or leaves,
            "learning_rate": rate,
            "num_threads": settings.threads or 0,
            "seed": settings.seed % 2**31,
        }
        grown, curve = self.booster(part, rounds, parameters, unit, held_out)
        training = Training(rounds)
        if held_out is not None:
            rounds = held_out.enough_rounds(curve)
            measured = tuple((np.array(curve) / peers.total(held_out.loss.total)).tolist())
            training = Training(rounds, measure=held_out.loss.measure, learning_curve=measured)
            grown = grown[:rounds]
        # LightGBM reports the gain of a full step, of which a tree takes only a part.
        shrunk = [replace(tree, gain=tree.gain * rate * (2 - rate)) for tree in grown]
        return start.trees(codes, gradient, hessian) + shrunk, training

    def _start(self, rows: Rows) -> Start:
        if not self.additive or self.task.previous is not None:
            return Start({}, np.zeros(len(rows.examples.rows)), dispersion=1.0)
        advance("Fitting the additive start")
        return fit_start(rows.binned, rows.examples, self.task.log).agreed(rows.binned)

    def _earlier_scores(self, examples: Examples) -> Floats | float:
        previous = self.task.previous
        return 0.0 if previous is None else previous.predict(self.task.log.matrix(examples.rows))
