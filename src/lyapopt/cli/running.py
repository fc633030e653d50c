"""The options that say where a command finds its data, runs, and keeps its runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from lyapopt.cli.output import say
from lyapopt.extras import require

Jobs = Annotated[int, Option(help="Workers; -1 is one for each core.")]
DataFolder = Annotated[Path | None, Option(help="A folder of prepared data files, instead of a download.")]
OutFolder = Annotated[Path | None, Option(help="A folder that keeps finished runs. The same command resumes from it.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 24 * 3600  # they may be in a batch queue


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    require("dask", "distributed")
    import joblib
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"--scheduler: no Dask scheduler answers at {scheduler}: {error}") from error
    with client, joblib.parallel_config(backend="dask", wait_for_workers_timeout=WAIT_FOR_WORKERS_SECONDS):
        threads = sum(client.nthreads().values())
        say(
            f"Running on {threads} threads of {scheduler}." if threads else f"Waiting for a worker to join {scheduler}."
        )
        yield
