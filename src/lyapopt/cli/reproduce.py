"""`lyapopt reproduce`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from lyapopt.cli import networks
from lyapopt.cli.output import Plot, check_plot_path, save_plot, say, show_table
from lyapopt.cli.running import DataFolder, Jobs, OutFolder, Scheduler, connected

app = Typer(help="Run an experiment of one of the two papers.", no_args_is_help=True)

Starts = Annotated[int, Option(min=1, help="Starts for each method.")]
EpsStarts = Annotated[int, Option(min=0, help="At most this many starts for each eps; 0 skips that table.")]
MaxSteps = Annotated[int, Option(min=1, help="The paper's limit is the default.")]


@app.command()
def sonar(
    starts: Starts = 20,
    eps_starts: EpsStarts = 20,
    data: DataFolder = None,
    max_steps: MaxSteps = 200_000,
    out: OutFolder = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Bensaid et al.'s Sonar table (they use 10,000 starts)."""
    _bensaid("sonar", starts, eps_starts, data, max_steps, out, n_jobs, scheduler)


@app.command()
def boston(
    starts: Starts = 4,
    eps_starts: EpsStarts = 2,
    data: DataFolder = None,
    max_steps: MaxSteps = 200_000,
    out: OutFolder = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Bensaid et al.'s Boston table (they use 300 starts)."""
    _bensaid("boston", starts, eps_starts, data, max_steps, out, n_jobs, scheduler)


def _bensaid(
    name: str,
    starts: int,
    eps_starts: int,
    data: Path | None,
    max_steps: int,
    out: Path | None,
    n_jobs: int,
    scheduler: str | None,
) -> None:
    from lyapopt.experiments.bensaid import comparison_table, eps_table, run_setting
    from lyapopt.experiments.tabular_data import load_split
    from lyapopt.study.fingerprint import digest
    from lyapopt.study.folder import group

    split, settings = load_split(name, data), {"max_steps": max_steps}
    with connected(scheduler), group(out, f"reproduce {name}", settings | {"data": digest(split)}) as member:

        def train(label: str, rule: Any, starts: int = starts) -> Any:
            return run_setting(name, split, label, rule, starts=starts, n_jobs=n_jobs, out=member(label), **settings)

        say(f"{name.title()}: medians of {starts} starts (95% interval) [published].")
        table, seconds = comparison_table(name, train)
        show_table(table)
        say(f"The starts took {seconds:,.0f} s in all, on one core each.")
        say("The published times are from another program and machine: compare rows, not columns.")
        if eps_starts := min(starts, eps_starts):
            say(f"The effect of eps on Adaptive RMSProp with friction 1, medians of {eps_starts} starts:")
            show_table(eps_table(lambda label, rule: train(label, rule, eps_starts)))


@app.command()
def phase(
    steps: Annotated[int, Option(min=100, help="The paper's number is the default.")] = 1_000_000,
    plot: Plot = Path("lyapopt-phase.png"),
    out: OutFolder = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Shi et al.'s Figure 1: where RMSprop converges on Reddi's example."""
    from lyapopt.experiments import phase as experiment

    check_plot_path(plot)
    with connected(scheduler):
        converged = experiment.phase_diagram(steps, n_jobs, out)
    show_table(experiment.edge_table(converged))
    low, high = experiment.fine_edge(steps)
    say(f"For C = 10, on a grid of 0.001, the edge is between {low:.3f} and {high:.3f} [published: 0.955 and 0.956].")
    save_plot(experiment.plot_phase(converged), plot)


@app.command()
def quadratics(
    steps: Annotated[int, Option(min=1000)] = 10_000_000,
    plot: Plot = Path("lyapopt-quadratics.png"),
    out: OutFolder = None,
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Shi et al.'s Table 1: divergence, convergence, and a limit region that shrinks with 1 - beta2."""
    from lyapopt.experiments import quadratics as experiment

    check_plot_path(plot)
    with connected(scheduler):
        runs = experiment.run_all(steps, n_jobs, out)
    say("Ten quadratics in cyclic order that sum to x^2 / 2. With a = 0 they share their minimum.")
    show_table(experiment.outcome_table(runs))
    save_plot(experiment.plot_paths(runs), plot)


for command in (networks.cifar, networks.trajectories, networks.gan):
    app.command()(command)
