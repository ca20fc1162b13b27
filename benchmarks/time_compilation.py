"""First use

The processes of the start-up table, each run once with an empty Numba cache, as after installing. The note
gives peak resident memory.
"""

import tempfile
from collections.abc import Iterator, Sequence

from benchmarks.time_startup import VERIFY, first_calls, launch
from benchmarks.timing import Row


def cold(workload: str, arguments: Sequence[str], target: str = "") -> Row:
    with tempfile.TemporaryDirectory() as empty:
        seconds, memory = launch(arguments, NUMBA_CACHE_DIR=empty)
    return Row(workload, seconds, target=target, note=memory)


def rows() -> Iterator[Row]:
    for name, arguments in first_calls():
        yield cold(f"First `{name}`", arguments)
    yield cold("`bellproof verify`", VERIFY, "120 s")
