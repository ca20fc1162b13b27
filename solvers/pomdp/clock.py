"""Compiled work under a time limit: it runs in a thread, while this one watches the clock and Ctrl-C."""

import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Ints

T = TypeVar("T")


def watched(work: Callable[[], T], stop: Ints, seconds: float, status: Callable[[], str]) -> T:
    """The result of `work`, which must return soon after `stop[0]` is set. The bar shows the time used."""
    with Progress("Solving:", seconds) as progress, futures.ThreadPoolExecutor(1) as pool:
        last = time.monotonic()
        deadline = last + seconds
        try:
            task = pool.submit(work)
            while last < deadline and not futures.wait([task], min(deadline - last, 0.2)).done:
                before, last = last, time.monotonic()
                progress.advance(last - before, status())
        finally:
            stop[0] = 1
    return task.result()
