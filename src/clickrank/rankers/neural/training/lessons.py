"""What a run learns from: the rows in memory and, of a large log, further parts that are read one at a time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor

from clickrank.log import Log
from clickrank.log.rows import Mask
from clickrank.log.splits import HeldOut, held_alike
from clickrank.progress import advance, listening
from clickrank.rankers.neural.training.checkpoint import fingerprint
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.rows import Batch, NoRowsError, Rows
from clickrank.rankers.task import Task
from clickrank.trees.examples import Indices


class Loss(Protocol):
    """A ranker's part of the training."""

    ranker: str
    measure: str
    rows: Rows

    def __call__(self, layers: TorchLayers, batch: Batch) -> Tensor:
        """The mean loss of a row. `layers.training` is false when held-out rows are being judged."""


class Part(NamedTuple):
    task: Task
    loss: Loss
    held: Mask | None  # by list

    def groups(self, whole: bool) -> Indices:
        rows = self.loss.rows
        return np.arange(len(rows.starts) - 1) if whole or self.held is None else np.flatnonzero(~self.held[rows.lists])


@dataclass(frozen=True)
class Lesson:
    """Some groups of one part. Their number is known without reading it, so a run can resume at any step."""

    read: Callable[[], tuple[Loss, Indices]]
    n_rows: int
    n_groups: int

    def steps(self, batch_rows: int) -> int:
        return min(max(self.n_rows // batch_rows, 1), self.n_groups)


@dataclass
class Lessons:
    """A lesson for each part that has any rows, the task's own log first."""

    whole: list[Lesson] = field(default_factory=list)
    kept: list[Lesson] = field(default_factory=list)  # without what is held out
    fingerprint: bytes = b""  # if a checkpoint needs one

    @classmethod
    def of(cls, task: Task, loss: Loss, split: HeldOut | None, loss_for: Callable[[Task], Loss] | None) -> Self:
        """`loss_for` gives the same loss for a part of the task's `rest`, each of which is read here once."""

        def prepared(part: Callable[[], Log]) -> Part:
            assert loss_for is not None
            with listening(lambda *_: None):
                own = task.over(part())
            held = None if split is None else held_alike(own.log, task.log, split, task.settings.seed)
            return Part(own, loss_for(own), held)

        lessons = cls()
        lessons._add(partial(Part, task, loss, None if split is None else split.mask))
        for done, part in enumerate(task.rest.parts):
            advance("Counting the rows to learn from", done, len(task.rest.parts))
            with suppress(NoRowsError):
                lessons._add(partial(prepared, part))
        return lessons

    def _add(self, prepared: Callable[[], Part]) -> None:
        def read(whole: bool) -> tuple[Loss, Indices]:
            again = prepared()
            return again.loss, again.groups(whole)

        part = prepared()
        rows = part.loss.rows
        if rows.options.checkpoint is not None:
            self.fingerprint += fingerprint(part.task, rows)
        for lessons, whole in (self.whole, True), (self.kept, False):
            if len(groups := part.groups(whole)):
                lessons.append(Lesson(partial(read, whole), rows.count(groups), len(groups)))
