"""Start-up

Each row is a whole new process, from launch to exit, with Numba's cache filled. A first call imports its
topic and solves one small problem. Times are the best of three, except for `verify`, which runs once and so
needs an earlier `bellproof verify` to have filled the cache. The note gives peak resident memory.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from benchmarks.timing import Row

FIRST_CALLS = (
    "bandits.simulate(bandits.UCB1(), bandits.Bernoulli([0.9, 0.6]), horizon=1000, runs=100, rng=0)",
    "estimation.running_mean([1.0, 2.0, 6.0])",
    "mdp.solve(mdp.MDP([[[0.7, 0.3], [1, 0]], [[0, 1], [1, 0]]], costs=[[0, 2], [4, 5]], discount=0.9))",
    "learning.q_learning(mdp.jump_grid(), steps=10**5, rng=0)",
    "lq.lqr([[1, 1], [0, 1]], [[0], [1]], [[1, 0], [0, 1]], 1)",
    "lq.robust_lqr(1.1, 1, 1, 1, eps_a=0.05, eps_b=0.05)",
    "lq.kalman_filter([1.0, 2.0, 1.5], A=1, C=1, W=1, V=1, mean=0, cov=1)",
    "pomdp.solve(pomdp.tiger(), horizon=10)",
)
VERIFY = ("-m", "bellproof", "verify")


def first_calls() -> Iterator[tuple[str, Sequence[str]]]:
    """Each function's name, and the arguments that make Python import and call it."""
    for call in FIRST_CALLS:
        topics = ", ".join(sorted(set(re.findall(r"([a-z]+)\.", call))))
        yield call.partition("(")[0], ("-c", f"from bellproof.solvers import {topics}; {call}")


def launch(arguments: Sequence[str], **variables: str) -> tuple[float, str]:
    """The seconds and the peak memory of one Python process, which must succeed."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}  # keep bytecode, as pip does
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, env=environment) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), arguments)
    return seconds, f"{usage.ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MiB"


def row(workload: str, arguments: Sequence[str], target: str, repeats: int = 3) -> Row:
    seconds, memory = min(launch(arguments) for _ in range(repeats))
    return Row(workload, seconds, target=target, note=memory)


def rows() -> Iterator[Row]:
    yield row("`bellproof --help`", ("-m", "bellproof", "--help"), "0.3 s")
    for name, arguments in first_calls():
        yield row(f"First `{name}`", arguments, "1.5 s")
    yield row("`bellproof verify`", VERIFY, "60 s", repeats=1)
