"""Threads inside one computation: to share a pass over its rows, or to stop it on time.

Independent runs go through `runs.spread` instead.
"""

import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numba

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Ints

T = TypeVar("T")

ENTRIES_PER_THREAD = 200_000
"""With less work than this, waking a thread costs more than it saves."""
MAX_THREADS = 8


def _threads() -> int:
    """The usable cores, or fewer if NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(numba.config.NUMBA_NUM_THREADS, int(limit) if limit.isdecimal() else MAX_THREADS, MAX_THREADS)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Each process has its own, because threads don't survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, f"bellproof-{process}")


def split(work: Callable[..., Any], n: int, entries: int, *arguments: Any) -> list[Any]:
    """The results of `work(*arguments, first, last)` on slices of range(n), which reads `entries` numbers.

    Combine them so that the answer doesn't depend on the number of slices.
    """
    parts = entries // ENTRIES_PER_THREAD
    if parts < 2 or (parts := min(parts, n, _threads())) < 2:
        return [work(*arguments, 0, n)]
    pool = _pool(os.getpid())
    others = [pool.submit(work, *arguments, n * i // parts, n * (i + 1) // parts) for i in range(1, parts)]
    return [work(*arguments, 0, n // parts), *(other.result() for other in others)]


def watched(work: Callable[[], T], stop: Ints, seconds: float, status: Callable[[], str]) -> T:
    """The result of `work`, which must return soon after `stop[0]` is set.

    It runs in a thread, while this one watches the clock and Ctrl-C. The bar shows the time used.
    """
    with Progress("Solving:", seconds) as progress, ThreadPoolExecutor(1) as pool:
        last = time.monotonic()
        deadline = last + seconds
        try:
            task = pool.submit(work)
            while last < deadline and not wait([task], min(deadline - last, 0.2)).done:
                before, last = last, time.monotonic()
                progress.advance(last - before, status())
        finally:
            stop[0] = 1
    return task.result()
