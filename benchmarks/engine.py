"""The engine's first compilation, the cached demo, and the gain from a second core."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import lyapopt
from benchmarks.timing import best_seconds, seconds

with tempfile.TemporaryDirectory() as folder:
    command, environment = (
        [Path(sys.executable).with_name("lyapopt"), "compare"],
        os.environ | {"NUMBA_CACHE_DIR": folder},
    )
    first, cached = (
        seconds(lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True))
        for _ in range(2)
    )
print(f"lyapopt compare, which compiles all five rules: {first:.1f} s the first time, then {cached:.1f} s")

generator = np.random.default_rng(0)
X, y, net = generator.standard_normal((400, 13)), generator.standard_normal(400), lyapopt.DenseNet((15, 15))
for method in "quasi-newton", "adaptive-rmsprop":
    options = {"method": method, "starts": 64, "max_steps": 500}
    one, two = best_seconds(
        [lambda jobs=jobs, options=options: lyapopt.train_many(net, X, y, n_jobs=jobs, **options) for jobs in (1, 2)], 3
    )
    print(f"{method}, 64 starts: {one:.2f} s on one core, {two:.2f} s on two, a gain of {one / two:.2f}")
