"""Tables and performance profiles. Figures are medians over the seeds, and a failure counts as the cap."""

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.suite.tasks import CAP, SEEDS
from benchmarks.timing import geometric_mean, print_header, print_row

DTYPES = ("float64", "float32")
JAX_PEERS = [f"{name} {memory}" for name in ("optax lbfgs", "optimistix LBFGS") for memory in (10, 30, 100)]
COLUMNS = {
    "lyapopt": "QuasiNewton",
    "scipy L-BFGS-B": "L-BFGS-B",
    "scipy L-BFGS-B, our memory": "L-BFGS-B, our memory",
    "scipy BFGS": "BFGS",
    "optax adam float64": "tuned Adam",
    "optax prodigy": "Prodigy",
    "adaptive-rmsprop": "AdaptiveRMSProp",
    "adaptive-momentum": "AdaptiveMomentum",
}


def medians(record):
    reached, counted = np.array(record["reached"]), np.array(record["evals"])
    evals = np.where(reached, counted, CAP)
    seconds = np.array(record["seconds"]) * evals / counted
    skipped = (0, len(SEEDS) - len(evals))  # after three failures
    return float(np.median(np.pad(evals, skipped, constant_values=CAP))), float(
        np.median(np.pad(seconds, skipped, constant_values=seconds[~reached].mean() if skipped[1] else 0))
    )


def is_ours(solver):
    return solver.startswith(("lyapopt", "adaptive"))


class Figures:
    def __init__(self, records, tasks):
        self.tasks, self.evals, self.seconds, self.compile = tasks, {}, {}, {}
        for (solver, task), record in records.items():
            if "Adam step" in solver:
                continue
            evals, seconds = medians(record)
            self._put(solver, task, evals, seconds, record["compile"])
            if solver.startswith("optax adam"):
                dtype = solver.split()[-1]
                step = records[f"torch Adam step {dtype}", task]
                self._put(f"torch Adam {dtype}", task, evals, evals * min(np.divide(step["seconds"], step["evals"])), 0)

    def _put(self, solver, task, *values):
        for table, value in zip((self.evals, self.seconds, self.compile), values, strict=True):
            table.setdefault(solver, {})[task] = value

    def lead(self, table, ours, peers, set_aside=None):
        """The geometric mean, over the tasks, of the best peer's figure on that task over ours."""
        names = [task.name for task in self.tasks if set_aside in (None, task.set_aside) and task.name in table[ours]]
        best = {name: [table[peer][name] for peer in peers if name in table[peer]] for name in names}
        return geometric_mean(min(best[name]) / table[ours][name] for name in names if best[name])


def report(records, tasks, folder):
    figures = Figures(records, tasks)
    evals, seconds = figures.evals, figures.seconds
    peers = [solver for solver in evals if not is_ours(solver)]

    print_header("task", *COLUMNS.values(), "best peer")
    for task in tasks:
        cells = [evals[solver].get(task.name, "") for solver in COLUMNS]
        cells.append(min(evals[peer].get(task.name, CAP) for peer in peers))
        print_row(task.name + "*" * task.set_aside, *("cap" if cell == CAP else cell for cell in cells))

    print_header("solver", "tasks solved", "evaluations / ours", "on the tasks set aside")
    for solver in evals:
        if not solver.startswith("torch Adam"):
            solved = f"{sum(count < CAP for count in evals[solver].values())} of {len(evals[solver])}"
            print_row(solver, solved, *(figures.lead(evals, "lyapopt", [solver], aside) for aside in (None, True)))

    print_header("ours", "against", "their time / ours", "on the tasks set aside")
    contests = [("lyapopt engine", "the fastest peer on each task", [peer for peer in peers if "float32" not in peer])]
    contests.append(("lyapopt", "scipy L-BFGS-B", None))
    for dtype in DTYPES:
        histories = [f"torch LBFGS {history} {dtype}" for history in (10, 100)]
        contests.append((f"lyapopt torch {dtype}", "torch LBFGS, the better history on each task", histories))
        contests.append((f"lyapopt torch {dtype}", f"torch Adam {dtype}", None))
    contests += [("lyapopt jax", peer, None) for peer in (*JAX_PEERS, "optimistix BFGS")]
    contests.append(("lyapopt jax", "the best of those on each task", [*JAX_PEERS, "optimistix BFGS"]))
    for ours, label, group in contests:
        print_row(ours, label, *(figures.lead(seconds, ours, group or [label], aside) for aside in (None, True)))

    print_header("task, ms", "engine", "lyapopt.jax", "fastest peer", "which", "lyapopt.torch", "torch LBFGS")
    for task in (task.name for task in tasks):
        fastest = min(contests[0][2], key=lambda peer: seconds[peer].get(task, np.inf))
        cells = [
            1e3 * seconds[solver][task] if task in seconds[solver] else ""
            for solver in ("lyapopt engine", "lyapopt jax", fastest, "lyapopt torch float64")
        ]
        print_row(task, *cells[:3], fastest, cells[3], 1e3 * min(seconds[peer][task] for peer in contests[2][2]))

    print_header("solver", "compile, s")
    for solver in "lyapopt jax", "optax lbfgs 10", "optimistix LBFGS 10":
        print_row(solver, geometric_mean(figures.compile[solver].values()))
    plot_profiles(figures, folder / "profiles.png")


def plot_profiles(figures, path):
    panels = {
        "Evaluations": (figures.evals, [solver for solver in COLUMNS if solver != "scipy BFGS"]),
        "Time in PyTorch, float32": (
            figures.seconds,
            [f"{name} float32" for name in ("lyapopt torch", "torch LBFGS 10", "torch LBFGS 100", "torch Adam")],
        ),
        "Time in JAX": (figures.seconds, ["lyapopt jax", *JAX_PEERS[:4], "optax adam float64"]),
    }
    figure, axes = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained", sharey=True)
    names, factors = [task.name for task in figures.tasks], np.geomspace(1, 300, 400)
    for axis, (title, (table, solvers)) in zip(axes, panels.items(), strict=True):
        costs = np.array(
            [[table[s][name] if figures.evals[s][name] < CAP else np.nan for name in names] for s in solvers]
        )
        for solver, ratios in zip(solvers, costs / np.fmin.reduce(costs), strict=True):
            axis.plot(
                factors,
                (ratios <= factors[:, None]).mean(1),
                label=solver,
                linewidth=3 if solver == solvers[0] else 1.3,
            )
        axis.set(title=title, xscale="log", xlabel="Within this factor of the best", ylim=(0, 1.02), xlim=(1, 300))
        axis.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, fontsize="small", frameon=False)
    axes[0].set_ylabel("Share of the tasks")
    figure.savefig(path, dpi=90)
    print(f"\nSaved {path}")
