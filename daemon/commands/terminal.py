"""Notes and progress bars. They go to standard error, and leave standard output to results."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from ..errors import printable

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str) -> None:
    console.print(printable(text))


def progress_bars() -> Progress:
    return _display(BarColumn(), MofNCompleteColumn())


@contextmanager
def busy(doing: str) -> Iterator[None]:
    """A spinner, for work that cannot say how far it has got."""
    with _display(SpinnerColumn()) as spinner:
        spinner.add_task(printable(doing))
        yield


def _display(*columns: ProgressColumn) -> Progress:
    """It shows on a terminal only, and leaves nothing behind."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
