"""A progress bar that appears on a terminal's standard error once work has taken a second."""

import sys
import threading
import time
from typing import Any, Self

QUIET_SECONDS = 1.0


class Progress:
    """Use as a context manager, and call `advance` between slices of work, from any thread.

    Compiled code can't see Ctrl-C, so a slice should last a fraction of a second. Once the `with` block
    has ended, `advance` raises in any thread that is still working, which stops it too.
    """

    def __init__(self, description: str, total: float | None, *, show: bool = True) -> None:
        self._description, self._total = description, total
        self._show = show and sys.stderr is not None and sys.stderr.isatty()
        self._began = time.monotonic()
        self._done = 0.0
        self._ended = False
        self._bar: Any = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process there is no terminal to draw on."""
        return _silent, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._ended = True
            if self._bar is not None:
                self._bar.stop()

    def advance(self, amount: float = 1, status: str = "") -> None:
        """Count `amount` more of the total as done."""
        with self._lock:
            if self._ended:
                raise InterruptedError(f"{self._description} was stopped.")
            self._done += amount
            if self._show and time.monotonic() - self._began > QUIET_SECONDS:
                self._bar = self._bar or self._start_bar()
                text = f"{self._description} {status}".strip()
                self._bar.update(self._bar.task_ids[0], completed=self._done, description=text)

    def _start_bar(self) -> Any:
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self._description, total=self._total)
        bar.start()
        return bar


def _silent() -> Progress:
    return Progress("", None, show=False)
