"""Terminal output in which users' text stays text."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich import box
from rich.console import Console
from rich.table import Table
from typer import Option

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


Plot = Annotated[Path, Option(help="Where to save the plot.")]


def printable(text: Any) -> str:
    """One line, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def show_table(frame: "pd.DataFrame") -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, name in enumerate(frame.columns):
        table.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def check_plot_path(path: Path) -> None:
    """Before the work, so that none is lost to a typing error."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
        raise ValueError(f"--plot must name a .png, .pdf, .svg or .jpg file, got {path}")
    if not path.parent.is_dir():
        raise ValueError(f"--plot: the folder {path.parent} does not exist")


def save_plot(figure: "Figure", path: Path) -> None:
    figure.savefig(path, dpi=110)
    say(f"Saved the plot as {path}")
