"""What joblib's Dask backend needs in order to outlive a worker."""

import functools
import pickle
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle
import joblib
from joblib._dask import DaskDistributedBackend

LEAST_QUEUED = 32  # so that workers who join late find work


class Cluster:
    def __init__(self, backend: Any, job: Any) -> None:
        self._backend, self._job = backend, job

    @functools.cached_property
    def job(self) -> Any:
        """A future, which each worker fetches once. Scattered data would die with its holder; a task is run again."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._backend.client.submit(pickle.loads, cloudpickle.dumps(self._job), pure=False)

    def options(self) -> dict[str, Any]:
        """For `joblib.Parallel`."""
        theirs = self._backend
        ours = _Backend(
            client=theirs.client, wait_for_workers_timeout=theirs.wait_for_workers_timeout, **theirs.submit_kwargs
        )
        return {"backend": ours, "pre_dispatch": max(LEAST_QUEUED, 3 * ours.effective_n_jobs(-1))}

    @staticmethod
    def confined(call: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(_in_one_thread, call)


def _in_one_thread(call: Callable[..., Any], *arguments: Any) -> bytes:
    """A job that starts a study of its own keeps it in its worker's slot."""
    with joblib.parallel_config(backend="sequential"):
        return cloudpickle.dumps(call(*arguments))  # here, since Dask would only log a result that it cannot send


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, super().effective_n_jobs(n_jobs))  # with 1, joblib would run everything here

    def submit(self, func: Any, callback: Any = None) -> Any:
        """Joblib calls back only with a result, and would wait for ever for a task that keeps killing its worker."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise ChildProcessError(f"the cluster could not finish a run. {type(out).__name__}: {out}") from out
        return [pickle.loads(result) for result in super().retrieve_result_callback(out)]
