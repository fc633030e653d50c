import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

from lyapopt import find_beta2, load_study, sweep
from tests.study.common import assert_same, train
from tests.study.killed import OPTIONS

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="there is no kill -9 here")


def test_ten_kills_and_a_resume_equal_an_unbroken_run(tmp_path):
    command = [sys.executable, "-W", "error::UserWarning", "-m", "tests.study.killed", tmp_path]
    counts = list(map(int, subprocess.check_output(command, cwd=Path(__file__).parents[2]).split()))
    assert counts == sorted(counts)
    assert len(set(counts)) > 2
    starts = counts[-1] + 100
    assert_same(train(tmp_path, starts=starts, **OPTIONS), train(starts=starts, **OPTIONS))


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"allowed_failures": 1}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def client(scheduler):
    scheduler.wait_for_workers(2, timeout=60)
    return scheduler


def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    workers, saved_at_kill = client.run(os.getpid), []

    def kill_one():
        while not any(tmp_path.glob("part-*")):
            time.sleep(0.01)
        os.kill(min(workers.values()), signal.SIGKILL)
        saved_at_kill.append(len(load_study(tmp_path).table))

    threading.Thread(target=kill_one, daemon=True).start()
    starts = np.random.default_rng(0).standard_normal((1200, 31))
    with joblib.parallel_config(backend="dask"):
        study = train(tmp_path, starts=starts, **OPTIONS)
    assert 0 < saved_at_kill[0] < len(starts)
    assert_same(study, train(starts=starts, **OPTIONS))
    assert_same(load_study(tmp_path), study)


def test_each_worker_gets_the_data_once(client):
    class Data:
        def __reduce__(self):
            return np.random.default_rng, ()  # each arrival gets an identity of its own

    data = Data()

    def fn(a):
        time.sleep(0.05)
        return {"process": os.getpid(), "arrival": str(data.bit_generator.state)}

    with joblib.parallel_config(backend="dask"):
        table = sweep(fn, {"a": range(60)})
    assert os.getpid() not in set(table["process"])
    assert table.groupby("process")["arrival"].nunique().tolist() == [1, 1]


def test_the_finder_and_the_command_run_there(client, tmp_path):
    parent = os.getpid()
    with joblib.parallel_config(backend="dask"):
        report = find_beta2(lambda beta2, seed: np.linspace(1, 9 * (os.getpid() == parent), 16))
    assert report.verdict == "all"
    command = [
        Path(sys.executable).with_name("lyapopt"),
        "compare",
        "iris",
        "--method",
        "quasi-newton",
        "--out",
        "runs",
    ]
    output = subprocess.check_output([*command, "--scheduler", client.scheduler.address], cwd=tmp_path, text=True)
    assert "Running on 2 threads" in output
    assert load_study(tmp_path / "runs")["quasi-newton"].success.all()


def test_a_result_that_cannot_travel_is_an_error(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(ChildProcessError, match="cannot pickle"):
        sweep(lambda a: threading.Lock(), {"a": [0]})


def test_a_run_that_keeps_killing_its_worker_ends_the_sweep(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(ChildProcessError, match="KilledWorker"):
        sweep(lambda a: os.kill(os.getpid(), signal.SIGKILL), {"a": [0]})
