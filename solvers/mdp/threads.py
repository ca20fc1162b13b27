"""One pass over the states, shared between threads. No result depends on how many there are."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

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
    """The results of `work(*arguments, first, last)` on slices of range(n), which reads `entries` numbers."""
    parts = entries // ENTRIES_PER_THREAD
    if parts < 2 or (parts := min(parts, n, _threads())) < 2:
        return [work(*arguments, 0, n)]
    pool = _pool(os.getpid())
    others = [pool.submit(work, *arguments, n * i // parts, n * (i + 1) // parts) for i in range(1, parts)]
    return [work(*arguments, 0, n // parts), *(other.result() for other in others)]
