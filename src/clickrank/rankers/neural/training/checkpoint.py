"""The state of an unfinished run, kept so that the same call takes it up again."""

import hashlib
import pickle
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from clickrank.errors import InputError
from clickrank.files import replacing
from clickrank.rankers.neural.training.options import Options
from clickrank.rankers.neural.training.rows import Rows
from clickrank.rankers.task import Task


class Checkpoint:
    """A file in the user's folder, named after the data and the options, so that no other run resumes from it."""

    def __init__(self, ranker: str, task: Task, options: Options, data: bytes, start: dict[str, torch.Tensor]) -> None:
        """`data` has the `fingerprint` of each part of the rows, and `start` is the untrained network."""
        folder, options = options.checkpoint, replace(options, checkpoint=None, device="cpu", tower=None)
        assert folder is not None
        settings = replace(task.settings, threads=None, parameters={})
        digest = hashlib.sha256(repr((ranker, task.debias, str(task.objective), settings, options)).encode())
        curve = None if task.bias is None else task.bias.at(task.log.slots)
        digest.update(data + _digest([curve, *(tensor.cpu().numpy() for tensor in start.values())]))
        self.path = Path(folder) / f"{ranker}-{digest.hexdigest()[:16]}.checkpoint"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep checkpoints in the folder {folder}: {error.strerror}.") from error

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            return dict(torch.load(self.path, map_location="cpu", weights_only=True))
        except (RuntimeError, OSError, EOFError, LookupError, ValueError, pickle.UnpicklingError) as error:
            raise InputError(f"The checkpoint {self.path} is damaged. Delete it to train from the start.") from error

    def write(self, state: dict[str, Any]) -> None:
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def fingerprint(task: Task, rows: Rows) -> bytes:
    log, features = task.log, (tensor.cpu().numpy() for tensor in (rows.numbers, rows.codes))
    return _digest([*features, rows.index, task.worth, log.key, log.slot, log.user, log.time, log.query])


def _digest(arrays: Iterable[Any]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.digest()
