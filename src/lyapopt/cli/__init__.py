"""The `lyapopt` command."""

import io
import sys

import typer

from lyapopt.cli import compare, reproduce
from lyapopt.cli.output import printable

app = typer.Typer(
    help="Optimizers that need no learning rate, cannot blow up, and say why they stopped.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(compare.compare)
app.add_typer(reproduce.app, name="reproduce")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a plain terminal must not cost the finished table
    try:
        app()
    except (ValueError, OSError, MemoryError, ImportError) as error:
        sys.exit(f"lyapopt: {printable(error)}")
