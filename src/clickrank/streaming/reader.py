"""Reading a shard as a Log, exactly as the whole log is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from clickrank.errors import InputError
from clickrank.log import Encoder, Log, Slots, read_log
from clickrank.log.assemble import with_features
from clickrank.log.hashing import seeded
from clickrank.log.rows import NothingLeftError
from clickrank.log.slots import MAX_POSITION
from clickrank.streaming.shards import Job, Result, Shard

Features = Literal["none", "shared", "own"]  # "own" has the shard's categories, and "shared" the whole log's


@dataclass(frozen=True)
class Reader:
    options: dict[str, Any]  # of `read_log`
    encoder: Encoder
    numbering: dict[str, int]
    slots: Slots | None = None  # of the whole log, once they are known

    def read(self, shard: Shard, features: Features = "none") -> Log:
        table = replace(shard, whole=self.numbering)
        none: dict[str, Any] = {} if features == "own" else {"features": [], "categorical": []}
        log = read_log(table, **self.options | none)
        if features == "shared":
            log = with_features(log, self.encoder)
            log.reading.features = self.encoder.kinds
        if shard.number and not log.has_lists:  # its keys are row numbers, which every shard has
            log = replace(log, key=seeded(log.key, shard.number))
        return log if self.slots is None else _with_slots(log, self.slots)

    def on(self, job: Callable[[Log], Result | None], features: Features = "none") -> Job[Result]:
        """A job on logs as a job on shards."""

        def run(shard: Shard) -> Result | None:
            try:
                log = self.read(shard, features)
            except NothingLeftError:
                return None
            return job(log)

        return run


def _with_slots(log: Log, slots: Slots) -> Log:
    """The same log with the codes that its layouts and slots have in the whole."""
    stride = np.int64(MAX_POSITION + 1)
    known = {name: at for at, name in enumerate(slots.layouts)}
    layout = np.array([known.get(name, -1) for name in log.slots.layouts], np.int32)
    own, every = layout[log.slots.layout] * stride + log.slots.position, slots.layout * stride + slots.position
    if (layout < 0).any() or not np.isin(own, every).all():
        raise InputError(f"{log.features.table.subject} has changed since it was opened. Read the log again.")
    slot = log.slot
    if slot is not None and not np.array_equal(own, every):
        slot = np.searchsorted(every, own).astype(np.int32)[slot]
    return replace(log, slots=slots, slot=slot, layout=layout[log.layout])
