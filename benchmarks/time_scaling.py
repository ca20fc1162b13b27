"""Every public function, at three sizes.

Each call runs in a process of its own, after a small call has loaded the compiled code. A time is the best of
two calls or more, or of one if that takes over 0.7 s. "Growth" is the largest size's time over the usual
one's: 10 is linear, and about 30 is cubic in a matrix's rows, or linear once the data outgrow the processor's
cache. "Memory" is how far the largest call raises the process's peak resident size, beyond its arguments. The
inputs are in [benchmarks/workloads](../benchmarks/workloads). For a part of the table, run
`benchmarks.time_scaling` as a module, with a topic.
"""

import ctypes
import functools
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.isolation import in_child
from benchmarks.timing import duration
from benchmarks.workloads import TOPICS, Workload, workloads

COLUMNS = ("Call", "Small, usual and largest size", "Small", "Usual", "Largest", "Growth", "Memory")


def resident(field: str) -> int:
    """Bytes, from Linux's account of this process."""
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(workload: Workload, size: int) -> tuple[float, float, int]:
    """The best time on the clock and on the processor, and the rise in peak memory."""
    arguments = workload.arguments(size)
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse, unseen, what building its arguments freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before, times = resident("VmRSS"), []
    while sum(clock for clock, _ in times) < (0.05 if len(times) > 1 else 0.7) and len(times) < 200:
        began = time.perf_counter(), time.process_time()
        workload.function(**arguments)
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
        if len(times) == 1:
            rise = resident("VmHWM") - before
    clock, processor = map(min, zip(*times, strict=True))
    return clock, processor, rise


def row(workload: Workload, *, processor: bool = False) -> tuple[str, ...]:
    workload.function(**workload.arguments(workload.small))
    sizes = workload.small, workload.usual, 10 * workload.usual
    results = [in_child(functools.partial(measure, workload, size), 16 * 2**30) for size in sizes]
    if None in results:
        raise SystemExit(f"{workload.name} failed at size {sizes[results.index(None)]}.")
    times = [duration(clock) + f" ({duration(used)})" * processor for clock, used, _ in results]
    growth = results[2][processor] / results[1][processor]
    described = f"{'; '.join(f'{size:,}' for size in sizes)} {workload.unit}"
    return workload.name, described, *times, f"{growth:.1f}", f"{results[2][2] / 2**20:,.0f} MiB"


def rows() -> Iterator[tuple[str, ...]]:
    for topic in TOPICS:
        yield from map(row, workloads(topic))


if __name__ == "__main__":
    for each in workloads(sys.argv[1]):
        if " ".join(sys.argv[2:]) in each.name:
            print(" | ".join(row(each, processor=True)), flush=True)
