"""Each user's earlier clicks: where on the page, when, and on a row with which features."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.log import Encoder, Log
from clickrank.log.hashing import Hashes, mix
from clickrank.trees.examples import Indices

MOST_BYTES = 2**30  # of stored clicks; beyond it the oldest go
NO_TIME = np.iinfo(np.int64).min  # of a click that came without one, which is before any request
ANY_TIME = np.iinfo(np.int64).max  # of a request that came without one, which is after any click


@dataclass(frozen=True)
class Histories:
    """A row for each click, sorted by user and then by time."""

    user: Hashes
    time: NDArray[np.int64]  # microseconds, UTC
    mark: Hashes  # tells one user's clicks of one moment apart
    position: NDArray[np.int32]
    features: NDArray[np.float32]  # as the model's encoder gives them

    def __len__(self) -> int:
        return len(self.user)

    @classmethod
    def empty(cls, n_features: int) -> Self:
        none = np.empty(0, np.uint64)
        return cls(none, np.empty(0, np.int64), none, np.empty(0, np.int32), np.empty((0, n_features), np.float32))

    @classmethod
    def of(cls, log: Log, encoder: Encoder) -> Self:
        """The clicks of the users who have an id, except those on pinned rows."""
        user, time = requests(log)
        assert log.click is not None
        assert log.slot is not None
        assert log.user is not None
        named = log.user < log.id_texts["user_id"].count()
        rows = np.flatnonzero(log.click & ~log.pinned & named[log.list_of_row])
        lists, position = log.list_of_row[rows], log.slots.position[log.slot[rows]]
        assert log.item is not None
        mark = mix(log.id_hashes("item_id", log.item[rows]) + position.astype(np.uint64))
        mark = mix(mark ^ log.key[lists]) if log.has_lists else mark
        return cls(user[lists], time[lists], mark, position, as_stored(log.matrix(rows, encoder))).tidied()

    def merged(self, other: "Histories") -> Self:
        """The clicks of both. One that is in both counts once."""
        return type(self)(*map(np.concatenate, zip(vars(other).values(), vars(self).values(), strict=True))).tidied()

    def tidied(self) -> Self:
        order = np.lexsort((self.mark, self.time, self.user))
        keys, first = (self.user[order], self.time[order], self.mark[order]), np.ones(len(order), bool)
        first[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        return self.take(order[first])

    def trimmed(self, length: int) -> Self:
        """Each user's latest `length` clicks, and of those the latest that fit into MOST_BYTES."""
        kept = np.flatnonzero(np.searchsorted(self.user, self.user, "right") - np.arange(len(self)) <= length)
        room = MOST_BYTES // sum(array[:1].nbytes or 1 for array in vars(self).values())
        return self.take(np.sort(kept[np.argsort(self.time[kept], kind="stable")[-room:]]))

    def take(self, clicks: Indices) -> Self:
        return type(self)(*(array[clicks] for array in vars(self).values()))

    def before(self, user: Hashes, time: NDArray[np.int64], length: int) -> Indices:
        """For each request, its user's latest `length` clicks from strictly before it, latest first, padded with -1."""
        first, high = np.searchsorted(self.user, user), np.searchsorted(self.user, user, "right")
        end = first
        while (open_ := end < high).any():  # a binary search within each user's stretch
            middle = (end + high) // 2
            earlier = open_ & (self.time[middle.clip(max=len(self) - 1)] < time)
            end, high = np.where(earlier, middle + 1, end), np.where(earlier, high, middle)
        clicks = end[:, None] - 1 - np.arange(np.clip((end - first).max(), 1, length))
        return np.where(clicks >= first[:, None], clicks, -1)

    def translated(self, source: Encoder, target: Encoder) -> Self:
        """With the features of another model. What `source` lacks is missing."""
        features = np.full((len(self), len(target.names)), np.nan, np.float32)
        for name, column in zip(source.names, self.features.T, strict=True):
            if name not in target.names or (name in source.categories) != (name in target.categories):
                continue
            if name in source.categories:
                codes = {text: code for code, text in enumerate(target.categories[name])}
                table = np.array([np.nan, *(codes.get(text, np.nan) for text in source.categories[name])])
                column = table[np.fmax(column + 1, 0).astype(np.int64)]
            features[:, target.names.index(name)] = column
        return replace(self, features=features)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        histories = cls(*(arrays[field.name] for field in fields(cls)))
        if any(len(array) != len(histories) for array in vars(histories).values()):
            raise ValueError("the arrays differ in length")
        return histories


def requests(log: Log) -> tuple[Hashes, NDArray[np.int64]]:
    """Each list's user and time. A log that cannot give histories is refused."""
    needed = {"user_id": log.user, "item_id": log.item, "timestamp": log.time, "click": log.click, "position": log.slot}
    if lacking := [role for role, values in needed.items() if values is None]:
        raise InputError(
            f"DPIN learns from each user's earlier clicks, and {log.name} has no {' and no '.join(lacking)}. "
            f"Name the column with {lacking[0]}=, or use the ranker 'mlp'."
        )
    assert log.time is not None
    assert log.user is not None
    return log.id_hashes("user_id", log.user), log.time


def as_stored(matrix: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):  # a number too large for float32 still ranks above every other
        return matrix.astype(np.float32)
