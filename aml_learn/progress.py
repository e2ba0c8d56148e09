"""The progress bar of training and of the command, shown on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

type ProgressCallback = Callable[[int, int], object]
"""Called with the number of completed steps and the maximum number of steps."""


def is_interactive() -> bool:
    """Return whether a progress bar would be seen: in a notebook, or on a terminal."""
    from rich.console import Console

    console = Console(stderr=True)
    return console.is_jupyter or console.is_terminal


@contextmanager
def show_progress(
    description: str, *, enabled: bool, transient: bool = False
) -> Iterator[ProgressCallback]:
    """Show a progress bar for the duration of the block, and yield the callback that updates it.

    Nothing is shown unless `enabled`. A `transient` bar is erased at the end of the block.
    """
    if not enabled:
        yield lambda completed, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=transient,
        redirect_stdout=False,
    ) as progress:
        task_id = progress.add_task(description, total=None)
        yield lambda completed, total: progress.update(task_id, completed=completed, total=total)
        # Training may stop before the maximum number of steps.
        progress.update(task_id, completed=1, total=1)
