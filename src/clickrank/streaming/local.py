"""Shards on this machine. Lists that lie within one stretch of a file are read where they are; the rest are moved."""

import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from clickrank.log.hashing import Hashes
from clickrank.progress import advance
from clickrank.streaming.budget import SHARDS_AT_ONCE, Budget
from clickrank.streaming.scratch import Scratch
from clickrank.streaming.shards import ROW, Job, Labels, Picked, Result, Shard, Shards
from clickrank.streaming.sources import Source

KEY_BYTES = 24  # for each list id, while those that recur are being found


class LocalShards(Shards):
    def __init__(self, source: Source, list_column: str | None, budget: Budget) -> None:
        self.source, self.budget = source, budget
        self.labels = Labels(source.origin.name, source.origin, list_column)
        self.n_rows, self.n_columns = source.n_rows, len(source.origin.names)
        self.size = budget.shard_rows(self.n_columns)
        self.pieces = list(self._cut())
        self.shards = self.pieces if list_column is None or len(self.pieces) == 1 else self._of_whole_lists()

    def map(self, stage: str, job: Job[Result], columns: Sequence[str] | None = None) -> Iterator[Result]:
        return (result for result in in_threads(stage, job, self.shards) if result is not None)

    def dealt(self, stage: str, pick: Job[Picked], count: int) -> list[Shard]:
        """New shards, of the rows that are picked for each. Their files go when they do."""
        buckets = _Buckets(self, count, Scratch())
        for frames in self.map(stage, pick):
            buckets.add({bucket: frame for bucket, frame in enumerate(frames) if frame.height})
        return [replace(shard, scratch=buckets.scratch) for shard in buckets.shards("Writing the parts", first=1)]

    def _cut(self) -> Iterator[Shard]:
        """The source in order, in pieces of at most a shard's size."""
        first, number = 0, 0
        for data, height, files in self.source.parts:
            edges = np.linspace(0, height, -(-height // self.size) + 1).astype(np.int64).tolist()
            for start, end in zip(edges, edges[1:], strict=False):  # noqa: RUF007 (there may be no piece)
                places = pl.int_range(pl.len(), dtype=pl.Int64) + (first + start)
                piece = data.slice(start, end - start).with_columns(places.alias(ROW))
                yield replace(self.labels.shard(piece, end - start, number), files=files)
                number += 1
            first += height

    def _of_whole_lists(self) -> list[Shard]:
        strays = self._strays()
        if strays is not None and not len(strays):
            return self.pieces
        rows = sum(in_threads("Finding split lists", partial(_count_marked, strays), self.pieces))
        buckets, left = _Buckets(self, -(-rows // self.size) or 1, self.source.scratch), []
        for piece, moved in in_threads("Gathering split lists", partial(_separate, strays, buckets.count), self.pieces):
            left += [piece] if piece.height else []
            buckets.add(moved)
        return left + list(buckets.shards("Writing split lists", first=len(self.pieces)))

    def _strays(self) -> Hashes | None:
        """The lists that are in several pieces. None if there are too many lists to tell, so that all must move."""
        found, count = [], 0
        for keys in in_threads("Finding the lists", lambda piece: piece.list_keys()[0], self.pieces):
            found.append(keys)
            if not self.budget.holds((count := count + len(keys)) * KEY_BYTES):
                return None
        every = np.concatenate(found)
        found.clear()
        every.sort()
        return np.unique(every[1:][every[1:] == every[:-1]])


def in_threads(stage: str, job: Callable[[Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
    """The results in order. Only a few shards are in memory at a time."""
    with ThreadPoolExecutor(SHARDS_AT_ONCE) as pool:
        waiting, running = iter(shards), deque[Future[Result]]()
        for done in range(len(shards)):
            advance(stage, done, len(shards))
            while len(running) < SHARDS_AT_ONCE and (shard := next(waiting, None)):
                running.append(pool.submit(job, shard.afresh()))
            yield running.popleft().result()


def _among(keys: Hashes, strays: Hashes | None) -> np.typing.NDArray[np.bool_]:
    if strays is None:
        return np.ones(len(keys), bool)
    return np.asarray(strays[np.searchsorted(strays, keys).clip(max=len(strays) - 1)] == keys)


def _count_marked(strays: Hashes | None, piece: Shard) -> int:
    keys, codes = piece.list_keys()
    return int(np.count_nonzero(piece.by_row(_among(keys, strays), codes)))


def _separate(strays: Hashes | None, buckets: int, piece: Shard) -> tuple[Shard, dict[int, pl.DataFrame]]:
    """The piece without the rows of these lists, and those rows by bucket."""
    keys, codes = piece.list_keys()
    moving = piece.by_row(_among(keys, strays), codes)
    if not moving.any():
        return piece.afresh(), {}
    bucket = (keys >> np.uint64(1)).astype(np.int64)[codes[moving]] % buckets
    rows, order = piece.rows(moving), np.argsort(bucket, kind="stable")
    used, starts, sizes = np.unique(bucket[order], return_index=True, return_counts=True)
    moved = {int(own): rows[order[start : start + size]] for own, start, size in zip(used, starts, sizes, strict=True)}
    kept, piece = np.flatnonzero(~moving), piece.afresh()
    if len(kept) and kept[-1] - kept[0] < len(kept):
        return replace(piece, data=piece.data.slice(int(kept[0]), len(kept)), height=len(kept)), moved
    return replace(piece, data=piece.data.filter(pl.Series(~moving)), height=len(kept)), moved


class _Buckets:
    """Files that rows are appended to by the hash of their list, and that each become a shard."""

    def __init__(self, owner: LocalShards, count: int, scratch: Scratch) -> None:
        self.owner, self.count, self.scratch = owner, count, scratch
        self.lengths: list[list[int]] = [[] for _ in range(count)]
        self.heights = [0] * count

    def add(self, frames: dict[int, pl.DataFrame]) -> None:
        for bucket, frame in frames.items():
            self.heights[bucket] += frame.height
            self.owner.labels.check_size(self.heights[bucket], self.owner.size)
            with self.scratch.writing(), (self.scratch.path / f"bucket-{bucket}").open("ab") as file:
                self.lengths[bucket].append(file.write(packed(frame)))

    def shards(self, stage: str, first: int) -> Iterator[Shard]:
        for bucket in filter(self.heights.__getitem__, range(self.count)):
            advance(stage, bucket, self.count)
            path = self.scratch.path / f"bucket-{bucket}"
            with path.open("rb") as file:
                frame = pl.concat(unpacked(file.read(length)) for length in self.lengths[bucket])
            path.unlink()
            yield self.owner.labels.shard(self.scratch.keep(frame), frame.height, first + bucket)


def packed(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="lz4").getvalue()


def unpacked(data: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(io.BytesIO(data))
