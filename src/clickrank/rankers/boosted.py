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


def held_rows(task: Task, examples: Examples) -> tuple[NDArray[np.bool_], str] | None:
    """The examples that only judge, and in words how they were chosen. None if there are too few to split."""
    if len(examples.starts) > 2 * FEWEST_GROUPS:
        split = hold_out(task.log, task.settings.split, seed=task.settings.seed)
        held = split.mask[task.log.list_of_row[examples.rows]]
        if FEWEST_GROUPS <= held[examples.starts[:-1]].sum() < len(examples.starts) - FEWEST_GROUPS:
            return held, HELD_OUT[split.by]
    return None


@dataclass(frozen=True)
class Recipe:
    task: Task
    make_loss: Callable[[Examples], Loss]
    additive: bool = True
    booster: Booster = boost

    def train(self, examples: Examples) -> Trained:
        log, settings = self.task.log, self.task.settings
        if not len(examples.rows):
            raise InputError(f"No list of {log.name} has both feedback and a second item to compare it with.")
        advance("Reading features")
        with_position = self.task.debias == "position-feature"
        extra = [position_feature.positions(log, examples.rows)] if with_position else []
        binned = bin_features(log, examples.rows, extra)
        if settings.trees is None:
            training, trial, judged = self._find_rounds(examples, binned)
        else:
            training, trial, judged = Training(settings.trees), None, examples
        trees, _ = self._grow(examples, binned, training.trees)
        if with_position:
            trees, note = position_feature.serve(self.task, trees, trial or trees, judged)
            training = replace(training, notes=(*training.notes, note))
        earlier = self.task.previous.trees if isinstance(self.task.previous, Forest) else ()
        return Trained(Forest([*earlier, *trees], len(log.encoder.names)), training)

    def _find_rounds(self, examples: Examples, binned: Binned) -> tuple[Training, list[Tree] | None, Examples]:
        """When to stop, the trees that showed it, and the rows that they were judged on."""
        if split := held_rows(self.task, examples):
            held, how = split
            trees, training = self._grow(examples, binned, MOST_TREES, held)
            return replace(training, held_out=how), trees, examples.take(held)
        note = f"There is too little feedback to hold any out, so {TREES_WITHOUT_A_SPLIT} trees were grown."
        return Training(TREES_WITHOUT_A_SPLIT, notes=(note,)), None, examples

    def _grow(
        self, examples: Examples, binned: Binned, rounds: int, held: NDArray[np.bool_] | None = None
    ) -> tuple[list[Tree], Training]:
        """The start's trees and the boosted ones. With `held`, those rows only judge, and choose how many are kept."""
        settings = self.task.settings
        learned, codes = (examples, binned) if held is None else (examples.take(~held), binned.take(~held))
        start = self._start(learned, codes)
        part = Part(codes, self.make_loss(learned), start.scores + self._earlier_scores(learned), learned.rows)
        held_out = None
        if held is not None:
            judged, judged_codes = examples.take(held), binned.take(held)
            base = start.score(judged_codes) + self._earlier_scores(judged)
            held_out = Part(judged_codes, self.make_loss(judged), base, judged.rows)

        gradient, hessian = part.loss.derivatives(part.base)
        clicks = learned.target.sum() / start.dispersion
        # Losses differ in scale. This is how much of this one's Hessian says as much as one independent click.
        unit = float(start.dispersion * hessian.sum() / max(Softmax(learned).derivatives(part.base)[1].sum(), 1e-9))
        rate = settings.learning_rate or LEARNING_RATE * min(1, clicks / FULL_RATE_CLICKS) ** 0.5
        parameters = {
            "num_leaves": settings.leaves or LEAVES,
            "learning_rate": rate,
            "num_threads": settings.threads or 0,
            "seed": settings.seed % 2**31,
        }
        grown, curve = self.booster(part, rounds, parameters, unit, held_out)
        training = Training(rounds)
        if held_out is not None:
            # The fewest trees that come within one click's worth of the best: a smaller gain is luck.
            rounds = int(np.argmax(np.array(curve) <= min(curve) + start.dispersion))
            measured = tuple(value / held_out.loss.total for value in curve)
            training = Training(rounds, measure=held_out.loss.measure, learning_curve=measured)
            grown = grown[:rounds]
        # LightGBM reports the gain of a full step, of which a tree takes only a part.
        shrunk = [replace(tree, gain=tree.gain * rate * (2 - rate)) for tree in grown]
        return start.trees(codes, gradient, hessian) + shrunk, training

    def _start(self, examples: Examples, binned: Binned) -> Start:
        if not self.additive or self.task.previous is not None:
            return Start({}, np.zeros(len(examples.rows)), dispersion=1.0)
        advance("Fitting the additive start")
        return fit_start(binned, examples, self.task.log)

    def _earlier_scores(self, examples: Examples) -> Floats | float:
        previous = self.task.previous
        return 0.0 if previous is None else previous.predict(self.task.log.matrix(examples.rows))
