"""Progress bars and notes, always on stderr."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=_console,
    transient=True,
    redirect_stdout=False,
    refresh_per_second=4,
    disable=not (_console.is_terminal or _console.is_jupyter),
)
_changing_bars = threading.Lock()


def note(message: str) -> None:
    """Tell the user something while work goes on."""
    _console.print(message, soft_wrap=True)


note_once = functools.cache(note)


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a bar for as long as the block runs. It yields the function that moves the bar on."""
    with _changing_bars:
        if not _bars.tasks and not _bars.disable:
            _bars.start()
        task = _bars.add_task(label, total=total)
    try:
        yield functools.partial(_bars.advance, task)
    finally:
        with _changing_bars:
            _bars.remove_task(task)
            if not _bars.tasks and not _bars.disable:
                _bars.stop()
