"""Impressions and clicks for pairs of a group and a knot, where the groups are many and each sees few knots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clickrank.bias.counts import Tally
from clickrank.bias.knots import Flags, Ints
from clickrank.kernels import kernel

Words = NDArray[np.uint64]

CELL_BYTES = 16
HALF = np.uint64(32)


@dataclass(frozen=True)
class Cells:
    """Past `most` cells, only the groups with the lowest hashes stay. Which those are depends on no order of adding."""

    keys: Words  # ascending: the high bits of a group's hash, and then the knot
    counts: Words  # clicks in the high half, impressions in the low
    knot_bits: int
    most: int
    halvings: int = 0

    @classmethod
    def of(cls, groups: Words, knots: Ints, click: Flags, n_knots: int, most: int) -> "Cells":
        """Count rows. Sorting them with the click as their last bit is quicker than a hash table."""
        bits = np.uint64(n_knots.bit_length())
        rows = (groups >> bits + np.uint64(1) << bits | knots.astype(np.uint64)) << np.uint64(1) | click
        rows.sort()
        return cls(*_runs(rows), int(bits), most)._thinned()

    def __add__(self, other: "Cells") -> "Cells":
        keys, counts = _merge(self.keys, self.counts, other.keys, other.counts)
        return Cells(keys, counts, self.knot_bits, self.most, max(self.halvings, other.halvings))._thinned()

    def tally(self, first: int, knots: int, most_groups: int) -> Tally:
        """The groups that have a click and two cells among these knots, which are those of one layout."""
        knot = (self.keys & np.uint64(2**self.knot_bits - 1)).astype(np.int32) - first
        own = (knot >= 0) & (knot < knots)
        hashes, knot, counts = self.keys[own] >> np.uint64(self.knot_bits), knot[own], self.counts[own]
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
        sizes = np.diff(starts, append=len(hashes))
        useful = (sizes > 1) & (np.maximum.reduceat(counts, starts) >> HALF > 0)
        number = np.cumsum(useful, dtype=np.int32) - 1
        found = int(useful.sum())
        kept = np.repeat(useful & (number < most_groups), sizes)
        place = np.repeat(number, sizes)[kept], knot[kept]
        shown, clicks = np.zeros((2, min(found, most_groups), knots), np.uint32)
        shown[place], clicks[place] = counts[kept].astype(np.uint32), counts[kept] >> HALF
        return Tally(shown, clicks, 0.5**self.halvings * min(1, most_groups / max(found, 1)))

    def _thinned(self) -> "Cells":
        halvings = self.halvings
        while (size := int(np.searchsorted(self.keys, np.uint64(2 ** (63 - halvings))))) > self.most:
            halvings += 1
        if size == len(self.keys) and halvings == self.halvings:
            return self
        return Cells(self.keys[:size].copy(), self.counts[:size].copy(), self.knot_bits, self.most, halvings)


@kernel
def _runs(rows: Words) -> tuple[Words, Words]:
    keys, counts, size, one = np.empty_like(rows), np.zeros_like(rows), 0, np.uint64(1)
    for row in rows:
        if size == 0 or keys[size - 1] != row >> one:
            keys[size] = row >> one
            size += 1
        counts[size - 1] += one + ((row & one) << HALF)
    return keys[:size].copy(), counts[:size].copy()


@kernel
def _merge(keys: Words, counts: Words, other_keys: Words, other_counts: Words) -> tuple[Words, Words]:
    merged, sums = np.empty(len(keys) + len(other_keys), np.uint64), np.empty(len(keys) + len(other_keys), np.uint64)
    left = right = size = 0
    while left < len(keys) and right < len(other_keys):
        from_left, from_right = keys[left] <= other_keys[right], other_keys[right] <= keys[left]
        merged[size] = min(keys[left], other_keys[right])
        sums[size] = counts[left] * np.uint64(from_left) + other_counts[right] * np.uint64(from_right)
        left, right, size = left + from_left, right + from_right, size + 1
    rest, its_counts = (keys[left:], counts[left:]) if left < len(keys) else (other_keys[right:], other_counts[right:])
    for at in range(len(rest)):
        merged[size + at], sums[size + at] = rest[at], its_counts[at]
    return merged[: size + len(rest)], sums[: size + len(rest)]
