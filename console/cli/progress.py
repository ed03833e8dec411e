from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def progress_bar(description: str, runs: int | None = None, hidden: bool = False) -> Iterator[Callable[..., None]]:
    """Shown only on a terminal. Gives a function that takes `completed`, or a new `description`.

    Without a number of runs, `completed` is a share of the work.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    count = "{task.percentage:.0f}%" if runs is None else "{task.completed:,} of {task.total:,} runs"
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), count, TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=hidden or not console.is_terminal) as progress:
        yield partial(progress.update, progress.add_task(description, total=1 if runs is None else runs))
