"""Hashes of ids and of feature values. They are our own, so that samples and splits outlive any library's release."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clickrank.kernels import kernel
from clickrank.log.encoder import Floats

Hashes = NDArray[np.uint64]

# SplitMix64 (Steele, Lea and Flood, 2014) and FNV-1a.
GOLDEN, FIRST, SECOND = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
FNV_OFFSET, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# The bits of a float64 without its sign, and those of infinity, above which lie the NaNs.
MAGNITUDE, INFINITY = np.uint64(0x7FFFFFFFFFFFFFFF), np.uint64(0x7FF0000000000000)
# Rows hashed together: their running hashes stay in the processor's cache from one column to the next.
BLOCK = 1 << 14


def mix(numbers: Hashes) -> Hashes:
    """Scramble 64-bit numbers, one to one."""
    mixed = numbers + GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(30))) * FIRST
    mixed = (mixed ^ (mixed >> np.uint64(27))) * SECOND
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def seeded(keys: Hashes, seed: int) -> Hashes:
    """Give keys another random order for each seed."""
    return mix(keys ^ mix(np.array([seed % 2**64], np.uint64)))


def hash_ids(ids: pl.Series) -> Hashes:
    """Hash integers or text. A whole number has the same hash in either form."""
    if not len(ids):
        return np.zeros(0, np.uint64)
    if ids.dtype.is_integer():
        return mix(ids.cast(pl.Int64).to_numpy().view(np.uint64))
    text = np.frombuffer(ids.str.join("").item().encode(), np.uint8)
    hashes = _hash_bytes(text, np.cumsum(ids.str.len_bytes().to_numpy(), dtype=np.int64))
    numbers = ids.cast(pl.Int64, strict=False)
    whole = (numbers.cast(pl.String) == ids).fill_null(False)
    hashes[whole.to_numpy()] = numbers.filter(whole).to_numpy().view(np.uint64)
    return mix(hashes)


def add_columns(hashes: Hashes, columns: list[Floats], salts: Hashes) -> None:
    """Add each column's hashes to the rows' running sums. Each column has a salt of its own."""
    buffer = np.empty(BLOCK)
    for start in range(0, len(hashes), BLOCK):
        block = hashes[start : start + BLOCK]
        values = buffer[: len(block)]
        for column, salt in zip(columns, salts, strict=True):
            values[:] = column[start : start + BLOCK]
            _add_values(block, values.view(np.uint64), salt)


@kernel
def _hash_bytes(text: NDArray[np.uint8], ends: NDArray[np.int64]) -> Hashes:
    hashes = np.empty(len(ends), np.uint64)
    start = 0
    for index in range(len(ends)):
        value = FNV_OFFSET
        for at in range(start, ends[index]):
            value = (value ^ np.uint64(text[at])) * FNV_PRIME
        hashes[index] = value
        start = ends[index]
    return hashes


@kernel
def _add_values(hashes: Hashes, bits: Hashes, salt: np.uint64) -> None:
    for row in range(len(hashes)):
        # Every NaN is one value, and so are 0 and -0.
        size = bits[row] & MAGNITUDE
        value = MAGNITUDE if size > INFINITY else (bits[row] if size else size)
        value = (value ^ (value >> np.uint64(32)) ^ salt) * FIRST
        value = (value ^ (value >> np.uint64(29))) * SECOND
        hashes[row] += value ^ (value >> np.uint64(32))
