"""Several small trainings at once. One of them makes poor use of many cores: a tree of a small log is soon grown."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from clickrank.progress import listening

Job = TypeVar("Job")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job], most: int) -> Iterator[Result]:
    """The results in order, from up to `most` threads that share out the cores which OpenMP may use.

    If one fails or the caller is interrupted, the others stop at their next report of progress.
    """
    libraries = ThreadpoolController()
    cores = min((library["num_threads"] for library in libraries.select(user_api="openmp").info()), default=1)
    threads, abandoned = min(cores, len(jobs), most), Event()
    if threads < 2:
        yield from map(work, jobs)
        return

    def stop_if_abandoned(*_: object) -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(job: Job) -> Result:
        # OpenMP's limit is each thread's own, while that of BLAS is the whole process's.
        with libraries.select(user_api="openmp").limit(limits=cores // threads), listening(stop_if_abandoned):
            return work(job)

    with libraries.select(user_api="blas").limit(limits=1), ThreadPoolExecutor(threads) as pool:
        try:
            yield from pool.map(run, jobs)
        finally:
            abandoned.set()
