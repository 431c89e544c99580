"""Sums over blocks of rows, on all cores.

BLAS is held to one thread meanwhile. Its own threads slow the many small products between the few large ones, and spin
on afterwards. So the sums are also the same on any number of cores.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from clickrank.trees.examples import Floats

ROWS_A_BLOCK = 8192
MOST_THREADS = 8  # each holds a few copies of a block

Block = TypeVar("Block")

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


@contextmanager
def threads_for_blocks() -> Iterator[None]:
    """Give `summed` the threads that BLAS would have had."""
    import_module("scipy.linalg")  # it brings a BLAS of its own
    blas = ThreadpoolController().select(user_api="blas")
    threads = min([MOST_THREADS, *(library["num_threads"] for library in blas.info())])
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        token = _pool.set(pool if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def summed(term: Callable[[Block], NDArray[np.floating]], blocks: Iterable[Block], *shape: int) -> Floats:
    total, pool = np.zeros(shape), _pool.get()
    for each in pool.map(term, blocks) if pool else map(term, blocks):
        total += each
    return total
