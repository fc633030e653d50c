"""A progress bar on standard error, for terminals only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: bool | str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(note="")`. A false `label` shows nothing."""
    if not label:
        yield lambda note="": None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    text = TextColumn("{task.description} {task.fields[note]}", markup=False)
    columns = (text, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    shown = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        task = bar.add_task(label if isinstance(label, str) else "Running", total=total, completed=done, note="")
        yield lambda note="": bar.update(task, advance=1, note=note)
