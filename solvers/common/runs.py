"""Independent runs, spread over cores or machines with joblib."""

import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress

T = TypeVar("T")


def spread(
    work: Callable[[range, Progress], T],
    runs: int,
    *,
    block: int,
    n_jobs: int | None,
    description: str,
    total: float,
) -> Iterator[T]:
    """Yield `work(runs_in_block, progress)` for consecutive blocks of `block` runs, in order.

    Workers are threads unless `joblib.parallel_config` says otherwise, so `work` must pickle. The numbers
    don't depend on `n_jobs` as long as `block` doesn't, and run i draws only from the stream (key, i).
    """
    if n_jobs is not None and (n_jobs := validate.count("n_jobs", n_jobs, -4096, 4096)) == 0:
        raise ValueError("n_jobs is 0; expected a number of workers, or -1 for every core.")
    with Progress(description, total) as progress:
        blocks = (range(first, min(first + block, runs)) for first in range(0, runs, block))
        # joblib is slow to import, and until somebody has, no `parallel_config` can ask for workers.
        if runs <= block or (n_jobs in (None, 1) and "joblib" not in sys.modules):
            yield from (work(each, progress) for each in blocks)
            return
        import joblib

        parallel = joblib.Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
        yield from parallel(joblib.delayed(work)(each, progress) for each in blocks)
