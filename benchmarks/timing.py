"""How every benchmark is timed and reported."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One workload: our time and the fastest peer's, in seconds for the same work."""

    workload: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: str = ""
    note: str = ""


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def race(calls: Mapping[str, Callable[[], object]], budget: float = 1.0) -> dict[str, float]:
    """Each call's best time, taking turns for about `budget` seconds each. Warm the calls up first."""
    best = dict.fromkeys(calls, float("inf"))
    spent = dict.fromkeys(calls, 0.0)
    while waiting := [name for name in calls if spent[name] < budget]:
        for name in waiting:
            began = time.perf_counter()
            calls[name]()
            seconds = time.perf_counter() - began
            best[name] = min(best[name], seconds)
            spent[name] += max(seconds, budget / 2000)
    return best


def against_fastest(workload: str, times: Mapping[str, float], target: str = "", note: str = "") -> Row:
    """The row that sets `times["bellproof"]` beside the best of the other times."""
    peer = min((name for name in times if name != "bellproof"), key=times.__getitem__)
    return Row(workload, times["bellproof"], peer, times[peer], target, note)
