"""One ordinary call of every public function, at any size.

`time_scaling` times these calls, and `tests/test_unusual_input.py` spoils their arguments one at a time.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TOPICS = (
    "derivations",
    "checks",
    "commands",
    "bandits",
    "estimation",
    "mdp",
    "learning",
    "lq",
    "kalman",
    "pomdp",
)


@dataclass(frozen=True)
class Workload:
    """`function(**arguments(n))`, where n counts `unit`, and is `small`, `usual` or ten times `usual`.

    `arguments` is seeded, and returns float64 or int64 arrays wherever a user would pass an array.
    `covers` names the further public functions that `function` calls with those arguments.
    """

    name: str
    function: Callable[..., Any]
    arguments: Callable[[int], dict[str, Any]]
    unit: str
    small: int
    usual: int
    covers: tuple[str, ...] = ()


def workloads(topic: str) -> list[Workload]:
    """A topic's calls."""
    return list(importlib.import_module(f"benchmarks.workloads.{topic}").WORKLOADS)
