"""The limit on work that keeps any claim from hanging."""

import contextlib
import ctypes
import threading
import time
from collections.abc import Iterator


class Stuck(Exception):
    """This route goes no further; the message says where it stopped."""


class OutOfWork(Exception):
    """The innermost `allowance` is used up."""


class _Meter(threading.local):
    left = float("inf")
    deadline = float("inf")


_meter = _Meter()


def tick(amount: int = 1) -> None:
    """Count work. One unit is about a multiplication of two terms."""
    _meter.left -= amount
    if _meter.left < 0 or (_meter.left % 2048 < amount and time.thread_time() > _meter.deadline):
        raise OutOfWork


@contextlib.contextmanager
def allowance(units: int, seconds: float | None = None) -> Iterator[None]:
    """Let the block use at most `units`, out of what the enclosing block has left.

    Counting makes a verdict the same on every machine. The processor time is only a backstop, for
    arithmetic on numbers so long that a unit is no measure of it.
    """
    left, deadline = _meter.left, _meter.deadline
    granted = _meter.left = min(left, units)
    if seconds is not None:
        _meter.deadline = min(deadline, time.thread_time() + seconds)
    try:
        yield
    finally:
        _meter.left, _meter.deadline = left - (granted - _meter.left), deadline


class Overdue(BaseException):
    """Like KeyboardInterrupt, it passes through libraries' handlers."""


@contextlib.contextmanager
def interrupted_after(seconds: float) -> Iterator[None]:
    """Raise Overdue in this thread when the time is up, even inside a SymPy call that counts no work."""
    thread, lock = ctypes.c_ulong(threading.get_ident()), threading.Lock()
    running = True

    def interrupt() -> None:
        with lock:
            if running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Overdue))

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        with lock:
            running = False
        timer.cancel()
