"""The one runner: independent jobs on joblib's current backend."""

import numbers
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def worker_count(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all cores; got {n_jobs!r}")
    return joblib.effective_n_jobs(n_jobs)


def run_jobs(
    job: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int | None, prefer: str
) -> Iterator[tuple[int, Outcome]]:
    """Each item's position and outcome, as they finish. Items are drawn only a little ahead of the workers."""
    if n_jobs == 1:  # joblib would do the same, at the cost of a short job
        return enumerate(map(job, items))
    parallel = joblib.Parallel(worker_count(n_jobs), prefer=prefer, return_as="generator_unordered")
    return parallel(joblib.delayed(_numbered)(job, position, item) for position, item in enumerate(items))


def _numbered(job: Callable[[Item], Outcome], position: int, item: Item) -> tuple[int, Outcome]:
    return position, job(item)


def interruptibly(work: Callable[[], Outcome], cancel: Any) -> Outcome:
    """Compiled code does not see Ctrl-C. So it runs in a thread, and this one sets `cancel[0]` to stop it."""
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work)
            while not future.done():
                wait([future], timeout=0.1)  # on Windows only a timed wait can be interrupted
            return future.result()
        except BaseException:
            cancel[0] = 1
            raise
