"""The one runner: independent jobs on joblib's current backend."""

import math
import numbers
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Generic, TypeVar

import joblib
from joblib.parallel import get_active_backend

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

BATCH_SECONDS = 0.2


def worker_count(n_jobs: int | None, most: float = math.inf) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all cores; got {n_jobs!r}")
    return 1 if most == 1 else int(min(joblib.effective_n_jobs(n_jobs), most))  # counting cores reads files


class Runner(Generic[Item, Outcome]):
    """Under joblib's Dask backend every worker is used, whatever `workers` is, and each gets `job` once."""

    def __init__(self, job: Callable[[Item], Outcome], workers: int, prefer: str) -> None:
        self.job, self.workers, self.prefer = job, workers, prefer
        self.cluster = None
        if type(backend := get_active_backend()[0]).__name__ == "DaskDistributedBackend":
            from lyapopt.study.cluster import Cluster

            self.cluster = Cluster(backend, job)

    def is_inline(self, items: int) -> bool:
        """Whether that many items would run in the caller's own thread."""
        return self.cluster is None and min(self.workers, items) <= 1

    def run(self, items: Sequence[Item], batched: bool = True) -> Generator[tuple[int, Outcome], None, None]:
        """Each item's position and outcome, as they finish. If `batched`, short jobs travel several at a time."""
        if self.is_inline(len(items)) or not len(items):  # joblib would do the same, at the cost of a short job
            yield from enumerate(map(self.job, items))
            return
        finished, busy = 0, 0.0

        def batches() -> Iterator[_Batch]:
            first = 0
            while first < len(items):
                fitting = int(BATCH_SECONDS * finished / busy) if batched and busy else 1
                # No larger than the evidence for it, and small towards the end, so that the workers finish together.
                size = max(1, min(fitting, finished, (len(items) - first) // (4 * self.workers)))
                yield _Batch(first, items[first : first + size])
                first += size

        options = {"n_jobs": min(self.workers, len(items)), "prefer": self.prefer}
        call, job = _run_batch, self.job
        if self.cluster:
            options, call, job = self.cluster.options(), self.cluster.confined(call), self.cluster.job
        parallel = joblib.Parallel(**options, batch_size=1, return_as="generator_unordered")
        results = parallel(joblib.delayed(call)(job, batch) for batch in batches())
        try:
            for first, outcomes, seconds in results:
                busy, finished = busy + seconds, finished + len(outcomes)
                yield from enumerate(outcomes, first)
        finally:
            with warnings.catch_warnings(action="ignore"):  # that tasks were cancelled is no news here
                results.close()


class _Batch:
    """Opaque to Dask, which would take a tuple for a task, and scatter an array to a worker that may die."""

    def __init__(self, first: int, items: Sequence[Any]) -> None:
        self.first, self.items = first, items


def _run_batch(job: Callable[[Item], Outcome], batch: _Batch) -> tuple[int, list[Outcome], float]:
    began = time.perf_counter()
    return batch.first, [job(item) for item in batch.items], time.perf_counter() - began


def interruptibly(work: Callable[[], Outcome], cancel: Any, blocks: bool) -> Outcome:
    """On any exception, set `cancel[0]`, which stops compiled code in every thread.

    Compiled code does not see Ctrl-C. So work that `blocks` in it for long runs in a thread, and this one waits.
    """
    with ThreadPoolExecutor(1) as pool:
        try:
            if not blocks:
                return work()
            future = pool.submit(work)
            while not future.done():
                wait([future], timeout=0.1)  # on Windows only a timed wait can be interrupted
            return future.result()
        except BaseException:
            cancel[0] = 1
            raise
