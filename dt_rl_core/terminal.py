"""The terminal that runs and sweeps print to."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn


class Terminal(Console):
    """Prints text as it is. A closed terminal or pipe silences it, and the run goes on."""

    def __init__(self) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """A closed pipe does not end the run."""
        self.quiet = True


def progress_bar(terminal: Terminal, shown: bool = True) -> Progress:
    """A bar that is drawn only on request."""
    return Progress(
        BarColumn(bar_width=None),
        TaskProgressColumn(),
        TextColumn("{task.description}"),
        console=terminal,
        auto_refresh=False,
        disable=not (shown and terminal.is_terminal),
    )
