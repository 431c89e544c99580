"""Hashed terms. A term's place depends only on its feature's name and its category's text, never on a vocabulary."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.log import Encoder
from clickrank.log.hashing import Hashes, hash_ids, mix
from clickrank.rankers.linear.inputs import Codes, Inputs
from clickrank.rankers.linear.stored import Arrays, require, stored
from clickrank.trees.bins import Matrix
from clickrank.trees.examples import Indices

FEWEST_BITS, MOST_BITS = 4, 26
# In a cross, a number is one of these bands of its height, or missing.
BAND_EDGES = np.array([-1.5, -1, -0.5, 0, 0.5, 1, 1.5], np.float32)
NUMBER, GAP, FIRST_BAND = range(3)
KEYS_A_NUMBER = FIRST_BAND + len(BAND_EDGES) + 1
INTERCEPT = 0  # its place, which no other term can have


@dataclass(frozen=True, eq=False)
class Hasher:
    bits: int
    number_keys: Hashes  # numeric features x (the number, its being missing, each band)
    level_keys: Hashes  # in the order of `Inputs.starts`
    crosses: Indices  # pairs of features
    renumbered: Codes | None = None  # by place: what `places` gives instead of it

    @classmethod
    def of(cls, encoder: Encoder, bits: int, crosses: Indices) -> Self:
        numbers, levels = [], [np.zeros(0, np.uint64)]
        for name, salt in zip(encoder.names, _hash_texts(encoder.names), strict=True):
            if name in encoder.categories:
                levels.append(mix(np.append(np.uint64(0), _hash_texts(encoder.categories[name])) + salt))
            else:
                numbers.append(mix(np.arange(KEYS_A_NUMBER, dtype=np.uint64) + salt))
        return cls(bits, np.array(numbers, np.uint64).reshape(-1, KEYS_A_NUMBER), np.concatenate(levels), crosses)

    def places(self, keys: Hashes) -> Codes:
        """From 1 to 2^bits."""
        places = (keys >> np.uint64(64 - self.bits)).astype(np.int32) + 1
        return places if self.renumbered is None else self.renumbered.take(places)

    def packed(self, used: Indices) -> tuple[Self, Indices]:
        """A hasher that numbers only these places and its own, from 0 up, and the place of each number.

        Common categories then lie side by side, in the processor's cache. A cross can fall on any place.
        """
        if len(self.crosses):
            return self, np.arange(2**self.bits + 1)
        every = np.concatenate(([INTERCEPT], self.number_places.ravel(), self.level_places, used))
        places = pl.Series(every).unique(maintain_order=True).to_numpy()
        renumbered = np.zeros(2**self.bits + 1, np.int32)
        renumbered[places] = np.arange(len(places))
        return replace(self, renumbered=renumbered), places

    @cached_property
    def level_places(self) -> Codes:
        return self.places(self.level_keys)

    @cached_property
    def number_places(self) -> Codes:
        return self.places(self.number_keys)

    def terms(self, inputs: Inputs, block: NDArray[Any]) -> tuple[Codes, Matrix]:
        """Each row's places: its numbers, categories and crosses. Then the numbers' values; the others' are 1."""
        heights, gaps, levels = inputs.numbers(block), inputs.gaps(block), inputs.levels(block)
        places = [np.where(gaps, self.number_places[:, GAP], self.number_places[:, NUMBER])]
        places.append(self.level_places.take(levels))
        if len(self.crosses):
            keys = np.empty(block.shape, np.uint64)
            bands = np.where(gaps, GAP, FIRST_BAND + np.searchsorted(BAND_EDGES, heights))
            keys[:, inputs.numeric] = self.number_keys[np.arange(len(inputs.numeric)), bands]
            keys[:, inputs.categorical] = self.level_keys.take(levels)
            places.append(self.places(mix(keys[:, self.crosses[:, 0]] + keys[:, self.crosses[:, 1]])))
        return np.ascontiguousarray(np.hstack(places)), (heights + gaps) * np.float32(number_scale(inputs))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        keys = {"number_keys": self.number_keys, "level_keys": self.level_keys}
        return keys | {"bits": np.array(self.bits, np.int64), "crosses": self.crosses}

    @classmethod
    def from_arrays(cls, arrays: Arrays, inputs: Inputs) -> Self:
        bits, crosses = int(stored(arrays, "bits", np.int64)), stored(arrays, "crosses", np.int64, None, 2)
        require(FEWEST_BITS <= bits <= MOST_BITS, "bits")
        require(((crosses >= 0) & (crosses < len(inputs.sizes))).all(), "crosses")
        number_keys = stored(arrays, "number_keys", np.uint64, len(inputs.numeric), KEYS_A_NUMBER)
        return cls(bits, number_keys, stored(arrays, "level_keys", np.uint64, int(inputs.starts[-1])), crosses)


def number_scale(inputs: Inputs) -> float:
    """Every number is in every row, so they move the score together. The more there are, the less each may."""
    return float(max(len(inputs.numeric), 1) ** -0.5)


def _hash_texts(texts: tuple[str, ...]) -> Hashes:
    return hash_ids(pl.Series(texts, dtype=pl.String))
