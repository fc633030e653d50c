"""`lyapopt compare`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lyapopt.cli.output import Plot, check_plot_path, printable, save_plot, say, show_table
from lyapopt.cli.running import Jobs, OutFolder, Scheduler, connected
from lyapopt.core import Status
from lyapopt.core.rule import RULES, as_rule

if TYPE_CHECKING:
    from lyapopt.study.study import Study


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


def compare(
    data: Annotated[str, Argument(help="A CSV file, or breast-cancer, diabetes, digits, iris or wine.")] = "wine",
    target: Annotated[list[str] | None, Option(help="The column to predict. Repeatable.")] = None,
    drop: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    task: Annotated[Task | None, Option(help="By default chosen from the target's values.")] = None,
    decimal: Annotated[Decimal | None, Option(help="The decimal mark, where the file leaves it open.")] = None,
    method: Annotated[list[str] | None, Option(help=f"Repeatable. Default: {', '.join(RULES)}.")] = None,
    hidden: Annotated[list[int] | None, Option(min=1, help="A hidden layer's width. Repeatable. Default: 16.")] = None,
    activation: Annotated[str, Option(help="tanh, gelu, relu, sigmoid, sine or identity.")] = "tanh",
    l2: Annotated[float, Option(help="The penalty on the weights.")] = 1e-2,
    starts: Annotated[int, Option(min=1, help="Starts for each method.")] = 8,
    gtol: Annotated[float, Option(help="The gradient norm that counts as converged.")] = 1e-4,
    max_steps: Annotated[int, Option(min=1)] = 10_000,
    seed: Annotated[int, Option(min=0, help="Of the split and the starts.")] = 0,
    n_jobs: Jobs = -1,
    out: OutFolder = None,
    scheduler: Scheduler = None,
    plot: Plot = Path("lyapopt-compare.png"),
) -> None:
    """Train a small network with several methods from many starts, and compare them."""
    # Imported here so that --help is quick.
    import pandas as pd

    from lyapopt import DenseNet, train_many
    from lyapopt.cli.problem import load_problem
    from lyapopt.study.fingerprint import digest
    from lyapopt.study.folder import group
    from lyapopt.study.plots import plot_histories

    check_plot_path(plot)
    rules = [as_rule(name) for name in method or RULES]
    problem = load_problem(data, target or [], drop or [], task, decimal, seed)
    net = DenseNet(tuple(hidden or [16]), activation, loss=problem.loss, l2=l2)
    say(*problem.notes)
    say(f"Network: hidden {'-'.join(map(str, net.hidden))}, {activation}, {net.loss} loss, l2 {l2:g}.")

    options: dict[str, Any] = {"seed": seed, "gtol": gtol, "max_steps": max_steps}
    settings = options | {"data": digest((problem.train, problem.test, vars(problem.preparation))), "network": net}
    options |= {"test": problem.test, "preparation": problem.preparation, "starts": starts, "n_jobs": n_jobs}
    with connected(scheduler), group(out, "compare", settings) as member:
        studies = {
            rule.name: train_many(
                net, *problem.train, method=rule, out=member(rule.name), progress=rule.name, **options
            )
            for rule in rules
        }
    show_table(pd.DataFrame([_row(name, study) for name, study in studies.items()]))
    say(f"Medians of {starts} starts, ± half the interquartile range. Converged: gradient norm at most {gtol:g}.")
    for name in sorted({name for study in studies.values() for name in study.table["status"][~study.success]}):
        methods = [method for method, study in studies.items() if (study.table["status"] == name).any()]
        say(f"{name} ({', '.join(methods)}): {Status[name.upper()].message}")
    save_plot(plot_histories(studies, printable(Path(data).name)), plot)


def _row(name: str, study: "Study") -> dict[str, str]:
    summary = study.summary()
    score = "accuracy" if "train_accuracy" in summary.index else "r2"
    formats = {f"train_{score}": ".3f", f"test_{score}": ".3f", "steps": ",.0f", "evals": ",.0f", "seconds": ".2g"}
    row = {"method": name, "converged": f"{study.success.mean():.0%}"}
    for column, spec in formats.items():
        median, low, high = summary.loc[column]
        row[column.replace("_", "\n")] = f"{median:{spec}}\n±{(high - low) / 2:{spec}}"
    return row
