"""The one training loop: AdamW on shuffled batches, an average of the weights, and held-out lists to say when to stop.

Clicks are noisy, so the weights of any one step are too. It is their running average that is judged and kept.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clickrank.errors import InputError
from clickrank.log import hold_out
from clickrank.log.splits import HeldOut
from clickrank.progress import advance
from clickrank.rankers.neural.training.checkpoint import Checkpoint
from clickrank.rankers.neural.training.layers import TRAINING_ONLY, TorchLayers
from clickrank.rankers.neural.training.lessons import Lesson, Lessons, Loss
from clickrank.rankers.neural.training.rows import Batch, Rows
from clickrank.rankers.task import HELD_OUT, Task, Training
from clickrank.trees.examples import Indices

LEARNING_RATE = 0.003
BATCH_ROWS, FEWEST_BATCH_ROWS, FEWEST_STEPS = 1024, 64, 100  # batches shrink until a pass has this many steps
SHORTEST_ROUND, LONGEST_ROUND = 20, 1000  # steps; between these, a round is half a pass
MOST_PASSES, PASSES_WITHOUT_A_SPLIT = 100, 3
MEMORY_PASSES = 3.0  # weight decay forgets what this many passes have not confirmed, so a small log gets more of it
AVERAGE_EVERY, AVERAGED_SHARE = 4, 0.25  # steps between updates, and the share of the run so far that it spans
FEWEST_CLICKS = 10  # on each side of the split
USUAL_SHARE = 0.2  # of the lists, to hold out
PLENTY_OF_CLICKS, SMALL_SHARE = 200_000, 0.05  # such a log can spare this share, and is not trained a second time
LEAST_GAIN = 1e-4  # a relative fall in held-out loss below this does not prolong training
DIVERGED = 3.0  # times the untrained loss


@dataclass
class Progress:
    """How far training is. With the weights and the optimiser, it is all that a checkpoint holds."""

    rounds: int = 0
    curve: list[float] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    chosen: int | None = None  # once held-out lists have spoken, the best round

    @property
    def best_round(self) -> int:
        return 1 + int(np.argmin(self.curve[1:]))

    def stalled(self, patience: int) -> bool:
        earlier, recent = self.curve[1:-patience], self.curve[-patience:]
        return bool(earlier) and min(recent) > min(earlier) * (1 - LEAST_GAIN)


def fit_network(task: Task, loss: Loss, loss_for: Callable[[Task], Loss] | None = None) -> tuple[TorchLayers, Training]:
    """Train for the passes that the user gave. Otherwise find how many on held-out lists, and then train on all.

    If the task has a `rest`, `loss_for` gives the loss for each part of it.
    """
    rows, options = loss.rows, loss.rows.options
    with _isolated(options.device, task.settings.threads):
        split, plenty = (None, False) if options.epochs else _held_out(task, rows)
        lessons = Lessons.of(task, loss, split, loss_for)
        everything = Run(task, lessons.whole)
        checkpoint, saved = None, None
        if options.checkpoint is not None:
            checkpoint = Checkpoint(loss.ranker, task, options, lessons.fingerprint, everything.layers.state_dict())
            saved = checkpoint.read()
        progress = Progress(**saved["progress"]) if saved else Progress()
        notes = ["Training resumed from a checkpoint."] if saved else []
        passes: float = options.epochs or PASSES_WITHOUT_A_SPLIT
        by, again = "", True
        if split is not None:
            search, by = Run(task, lessons.kept), HELD_OUT[split.by]
            again = not plenty or (everything.n_groups - search.n_groups) / everything.n_groups > 2 * SMALL_SHARE
            if progress.chosen is None:
                search.until_stalled(np.flatnonzero(split.mask[rows.lists]), progress, checkpoint, saved)
                progress.rounds, progress.chosen, saved = 0, progress.best_round, None
            passes = progress.chosen * search.round_steps / search.pass_steps
        elif not options.epochs:
            notes.append("There is too little feedback to hold any out.")
        if again:
            everything.for_passes(passes, progress, checkpoint, saved)
        else:
            everything.average.load_state_dict(progress.best)
        if checkpoint:
            checkpoint.remove()
    notes.append(f"The network made {passes:.3g} {'pass' if passes == 1 else 'passes'} over its rows.")
    rounds = progress.chosen or progress.rounds
    return everything.average, Training(rounds, by, by and loss.measure, tuple(progress.curve), tuple(notes))


def _held_out(task: Task, rows: Rows) -> tuple[HeldOut | None, bool]:
    """Which of the task's own lists judge, and whether the log, with any rest, has plenty of clicks."""
    earned = np.add.reduceat(task.worth[rows.index] > 0, rows.starts[:-1], dtype=np.int64)
    if earned.sum() < 2 * FEWEST_CLICKS or task.log.n_lists < 2:
        return None, False
    plenty = bool(earned.sum() >= PLENTY_OF_CLICKS * task.rest.sampled)
    # A sample must spare a larger share of its lists to judge by as many clicks.
    share = min(SMALL_SHARE * max(PLENTY_OF_CLICKS / earned.sum(), 1), USUAL_SHARE) if plenty else USUAL_SHARE
    split = hold_out(task.log, task.settings.split, share, task.settings.seed)
    held = split.mask[rows.lists]
    return (split if min(earned[held].sum(), earned[~held].sum()) >= FEWEST_CLICKS else None), plenty


@contextmanager
def _isolated(device: str, threads: int | None) -> Iterator[None]:
    """Leave the caller's random numbers and thread count as they were, and train even inside their `no_grad`."""
    before = torch.get_num_threads()
    gpus = [] if device == "cpu" else range(torch.cuda.device_count())
    with torch.random.fork_rng(gpus), torch.enable_grad():
        torch.set_num_threads(threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


class Run:
    """A network that learns from some lessons, from scratch. The first is in memory, and the others come and go."""

    def __init__(self, task: Task, lessons: Sequence[Lesson]) -> None:
        self.lessons, self.seed = lessons, task.settings.seed
        self.loss, self.groups = lessons[0].read()
        self.rate, options = task.settings.learning_rate or LEARNING_RATE, self.loss.rows.options
        n_rows, self.n_groups = sum(each.n_rows for each in lessons), sum(each.n_groups for each in lessons)
        size = options.batch or min(max(n_rows // FEWEST_STEPS, FEWEST_BATCH_ROWS), BATCH_ROWS)
        self.lesson_steps = [lesson.steps(size) for lesson in lessons]
        self.pass_steps = sum(self.lesson_steps)
        self.round_steps = min(max(self.pass_steps // 2, SHORTEST_ROUND), LONGEST_ROUND)

        self._reseed(0)
        self.layers = TorchLayers(options.device, options.tower).eval()
        with torch.no_grad():
            self.loss(self.layers, next(self._shuffled(0, 0))[1])  # makes the weights
        self.average = copy.deepcopy(self.layers)
        self.layers.train()

        decay = options.weight_decay
        if decay is None:
            decay = 1 / (self.rate * MEMORY_PASSES * max(self.pass_steps, FEWEST_STEPS))
        parts: dict[bool, list[Tensor]] = {True: [], False: []}
        for name, weight in self.layers.named_parameters():
            parts[weight.ndim > 1 and not name.startswith(TRAINING_ONLY)].append(weight)
        sets = [{"params": parts[True], "weight_decay": decay}, {"params": parts[False], "weight_decay": 0.0}]
        self.optimiser = torch.optim.AdamW(sets, self.rate, fused=True)

    def until_stalled(
        self, held: Indices, progress: Progress, checkpoint: Checkpoint | None, saved: dict[str, Any] | None
    ) -> None:
        progress.curve = progress.curve or [self.judge(held)]
        for _ in self._rounds(
            MOST_PASSES * self.pass_steps, progress, checkpoint, saved, "Finding when to stop", False
        ):
            progress.curve.append(self.judge(held))
            self._check(progress.curve[-1], math.inf)
            if progress.best_round == progress.rounds:
                progress.best = copy.deepcopy(self.average.state_dict())
            if progress.stalled(self.loss.rows.options.patience):
                break

    def for_passes(
        self, passes: float, progress: Progress, checkpoint: Checkpoint | None, saved: dict[str, Any] | None
    ) -> None:
        for _ in self._rounds(
            round(passes * self.pass_steps), progress, checkpoint, saved, "Training the network", True
        ):
            pass

    @torch.no_grad()
    def judge(self, groups: Indices) -> float:
        rows = self.loss.rows
        batches = rows.to_judge(np.random.default_rng(0).permutation(groups))
        return sum(float(self.loss(self.average, batch)) * len(batch.rows) for batch in batches) / rows.count(groups)

    def _rounds(
        self,
        steps: int,
        progress: Progress,
        checkpoint: Checkpoint | None,
        saved: dict[str, Any] | None,
        stage: str,
        bounded: bool,
    ) -> Iterator[None]:
        """Train, pausing after each round. If the caller comes back for more, the state goes to the checkpoint."""
        sample = self.groups[:: self.lesson_steps[0] // SHORTEST_ROUND | 1]
        limit, total = DIVERGED * self.judge(sample), math.ceil(steps / self.round_steps)
        parts: dict[str, Any] = {"layers": self.layers, "average": self.average, "optimiser": self.optimiser}
        for name, part in parts.items() if saved else ():
            part.load_state_dict(saved[name])  # type: ignore[index]
        batches = self._batches(progress.rounds * self.round_steps)
        while progress.rounds < total:
            advance(stage, progress.rounds, total if bounded else None)
            first = progress.rounds * self.round_steps
            progress.rounds += 1
            self._reseed(progress.rounds)
            self._check(self._steps(batches, first, min(first + self.round_steps, steps)), limit)
            yield
            if checkpoint:
                checkpoint.write(
                    {name: part.state_dict() for name, part in parts.items()} | {"progress": vars(progress)}
                )

    def _steps(self, batches: Iterator[tuple[Loss, Batch]], first: int, end: int) -> float:
        """Take the steps from `first` up to `end`, and return their mean loss."""
        live, averaged = (list(layers.parameters()) for layers in (self.layers, self.average))
        losses = []
        for step in range(first + 1, end + 1):
            loss, batch = next(batches)
            value = loss(self.layers, batch)
            value.backward()  # type: ignore[no-untyped-call]
            self.optimiser.step()
            for weight in live:
                weight.grad = None
            losses.append(value.detach())
            if step % AVERAGE_EVERY == 0 or step == end:
                with torch.no_grad():
                    torch._foreach_lerp_(averaged, live, min(AVERAGE_EVERY / (AVERAGED_SHARE * step), 1))  # type: ignore[arg-type]
        for kept, current in zip(self.average.buffers(), self.layers.buffers(), strict=True):
            kept.copy_(current)
        return float(torch.stack(losses).mean())

    def _batches(self, step: int) -> Iterator[tuple[Loss, Batch]]:
        """Batches without end, from this step on. Each pass has its own order, which follows from the seed alone."""
        first, skipped = divmod(step, self.pass_steps)
        for number in count(first):
            for lesson in np.random.default_rng([self.seed, number]).permutation(len(self.lessons)).tolist():
                if skipped < self.lesson_steps[lesson]:
                    yield from islice(self._shuffled(number, lesson), skipped, None)
                skipped = max(skipped - self.lesson_steps[lesson], 0)

    def _shuffled(self, pass_number: int, lesson: int) -> Iterator[tuple[Loss, Batch]]:
        loss, groups = self.lessons[lesson].read()
        order = np.random.default_rng([self.seed, pass_number, lesson]).permutation(groups)
        return ((loss, batch) for batch in loss.rows.batches(order, self.lesson_steps[lesson]))

    def _reseed(self, round_number: int) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self.seed, round_number]).generate_state(1)[0]))

    def _check(self, value: float, limit: float) -> None:
        if not value <= limit or math.isinf(value):
            raise InputError(
                f"Training diverged: the loss became {value:.3g}. Lower learning_rate, which is {self.rate:g}"
                + (", or check what your tower computes." if self.layers.tower else ".")
            )
