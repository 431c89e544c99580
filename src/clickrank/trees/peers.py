"""Processes that train one model together, each on its own lists.

All run the same code, and meet wherever something must be the same for all or be added up. Alone, these do nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")


class Peers(Protocol):
    def gather(self, value: Value) -> list[Value]:
        """Wait for every process's value, and return them all, in the same order everywhere."""

    def network(self) -> dict[str, Any]:
        """The parameters that join the processes' LightGBM boosters into one."""


_peers: ContextVar[Peers | None] = ContextVar("peers", default=None)


@contextmanager
def among(peers: Peers) -> Iterator[None]:
    token = _peers.set(peers)
    try:
        yield
    finally:
        _peers.reset(token)


def gathered(value: Value) -> list[Value]:
    return peers.gather(value) if (peers := _peers.get()) else [value]


def total(value: float) -> float:
    return float(sum(gathered(value)))


def counted(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The sum of everybody's counts, which may differ in length."""
    parts = gathered(counts)
    summed = np.zeros(max(map(len, parts)), np.int64)
    for part in parts:
        summed[: len(part)] += part
    return summed


def network() -> dict[str, Any]:
    return peers.network() if (peers := _peers.get()) else {}
