"""What the runner and the store cost on short starts, and what Dask costs over local threads."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from distributed import Client, LocalCluster

import lyapopt
from benchmarks.timing import best_seconds, print_header, print_row, seconds
from lyapopt.core.stopping import make_limits
from lyapopt.dense.data import as_data
from lyapopt.study.train import _StartJob

SHORT_STARTS, SHORT_STEPS, LONG_STEPS = 10_000, 20, 1_000
GENERATOR = np.random.default_rng(0)
X, Y, NET = GENERATOR.standard_normal((400, 13)), GENERATOR.standard_normal(400), lyapopt.DenseNet((15, 15))


def short_starts(folder):
    limits = make_limits(None, None, SHORT_STEPS, None, np.finfo(float).eps)
    job = _StartJob(NET, as_data(NET, X, Y), None, lyapopt.QuasiNewton(), limits, 0)
    job(0)
    print_header("threads", "the bare starts, s", "train_many, s", "with out, s", "cost, %")
    for threads in (1, 2):

        def bare(threads=threads):
            with ThreadPoolExecutor(threads) as pool:
                list(
                    pool.map(
                        lambda first: [job(start) for start in range(first, SHORT_STARTS, threads)], range(threads)
                    )
                )

        def study(out=None, threads=threads):
            lyapopt.train_many(NET, X, Y, starts=SHORT_STARTS, max_steps=SHORT_STEPS, n_jobs=threads, out=out)

        least, *ours = best_seconds([bare, study, lambda: study(tempfile.mkdtemp(dir=folder))], 2)
        print_row(threads, least, *ours, " and ".join(f"{100 * (spent / least - 1):.1f}" for spent in ours))


def dask(folder):
    def study(starts):
        out = tempfile.mkdtemp(dir=folder)
        lyapopt.train_many(NET, X, Y, starts=starts, max_steps=LONG_STEPS, gtol=0, n_jobs=2, out=out)

    study(2)
    starts = int(60 * 20 / seconds(lambda: study(20)))
    local = seconds(lambda: study(starts))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        remote = seconds(lambda: study(starts))  # the workers' imports included
    print_header("starts", "two threads, s", "two Dask workers, s", "cost, %")
    print_row(starts, local, remote, f"{100 * (remote / local - 1):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["short_starts", "dask"])
    with tempfile.TemporaryDirectory() as scratch:
        for part in parser.parse_args().parts:
            {"short_starts": short_starts, "dask": dask}[part](scratch)
