"""The terminal that runs and sweeps print to."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn


class Terminal(Console):
    """A console that prints text without markup. If its output is closed, it stops printing."""

    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """Stop printing instead of exiting, so that the run continues."""
        self.quiet = True


def progress_bar(terminal: Terminal, shown: bool = True) -> Progress:
    """Return a progress bar that is redrawn only on request, and only on a terminal."""
    return Progress(
        BarColumn(bar_width=None),
        TaskProgressColumn(),
        TextColumn("{task.description}"),
        console=terminal,
        auto_refresh=False,
        disable=not (shown and terminal.is_terminal),
    )
