"""Start-up, each in a new process, and the reading of a CSV file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.entry_points.problem import table
from lyapopt.cli.problem import load_problem

IMPORTS = {
    "lyapopt": "scipy.optimize",
    "lyapopt.sklearn": "sklearn.neural_network",
    "lyapopt.torch": "torch",
    "lyapopt.jax": "optax",
}
SCRIPT = """
import pandas as pd, matplotlib.pyplot as plt
from sklearn.neural_network import MLPRegressor
X = pd.read_csv("table.csv")
y = X.pop("y")
for _ in range(8):
    MLPRegressor(hidden_layer_sizes=16, activation="tanh", solver="lbfgs", max_iter=100, tol=0).fit(X, y)
plt.subplots(1, 3)[0].savefig("plot.png")
"""


def contests(size):
    with tempfile.TemporaryDirectory() as folder:

        def process(*command):
            return lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)

        def python(code):
            return process(sys.executable, "-c", code)

        lyapopt, file = Path(sys.executable).with_name("lyapopt"), Path(folder, "table.csv")
        if size == 0:
            for ours, theirs in IMPORTS.items():
                yield f"`import {ours}`", f"`import {theirs}`", python(f"import {ours}"), python(f"import {theirs}")
            yield "`lyapopt --help`", "`import numpy, typer`", process(lyapopt, "--help"), python("import numpy, typer")
        X, y = table(size)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(file, index=False)
        ours = process(lyapopt, "compare", file, "--target", "y", "--method", "quasi-newton", "--max-steps", "100")
        yield "`lyapopt compare`, 100 steps", "a scikit-learn script", ours, python(SCRIPT)
        yield (
            "its reading of the file",
            "`pandas.read_csv`",
            lambda: load_problem(str(file), ["y"], [], None, None, 0),
            lambda: pd.read_csv(file),
        )
