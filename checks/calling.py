"""Calling somebody else's function: it may raise, exit, hang, or write into its arguments."""

import contextlib
import random
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from bellproof.checks.kinds import Case

PATIENCE_WHILE_COMPILING = 12
"""A call that is importing or compiling when its time is up may take this many times as long."""

onlooker: ContextVar[Callable[[Case | None], None]] = ContextVar("onlooker", default=lambda _: None)
"""Told the input before each call, and again whenever the call is given more time; told None after it."""


class Timeout(BaseException):
    """Raised inside a call that has run out of time. `except Exception` doesn't catch it."""


@dataclass(frozen=True)
class Call:
    """What one call did."""

    arguments: Case
    """The arguments as the function left them."""
    value: Any = None
    error: BaseException | None = None


def handed_over(case: Case) -> Case:
    """Fresh C-ordered arrays, and Python numbers for scalars."""
    return {
        name: np.array(value, order="C") if np.ndim(value) else np.asarray(value).item()
        for name, value in case.items()
    }


def call(function: Callable[..., Any], case: Case, timeout: float | None) -> Call:
    """Call the function positionally on a copy of the input. Only Ctrl-C gets out."""
    arguments = handed_over(case)
    notify = onlooker.get()
    notify(case)
    try:
        with time_limit(timeout, lambda: notify(case)):
            return Call(arguments, function(*arguments.values()))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Call(arguments, error=error)
    finally:
        notify(None)


@contextlib.contextmanager
def time_limit(seconds: float | None, extended: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Raise Timeout in the block after so long. It takes a signal, hence the main thread of a Unix."""
    in_main = threading.current_thread() is threading.main_thread()
    if seconds is None or not in_main or not hasattr(signal, "setitimer"):
        yield
        return
    began = time.monotonic()

    def expire(_: int, frame: FrameType | None) -> None:
        modules = [place.f_globals.get("__name__", "") for place, _ in traceback.walk_stack(frame)]
        inside = modules[: modules.index(__name__)] if __name__ in modules else modules
        preparing = any(name.partition(".")[0] in ("numba", "importlib") for name in inside)
        if not preparing or time.monotonic() - began > PATIENCE_WHILE_COMPILING * seconds:
            raise Timeout
        extended()

    handler = signal.signal(signal.SIGALRM, expire)
    outer, interval = signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if outer:  # a test runner's own limit
            signal.setitimer(signal.ITIMER_REAL, max(outer - (time.monotonic() - began), 1e-3), interval)


@contextlib.contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed the global generators and silence floating-point warnings; put all back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def describe(error: BaseException) -> str:
    """An exception's type and the start of its message."""
    text = " ".join("".join(traceback.format_exception_only(error)).split())
    return text if len(text) <= 300 else text[:297] + "..."
