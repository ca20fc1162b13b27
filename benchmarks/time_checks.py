"""Checking a user's function

Each row is the first `check` of that specification in a new process, with default settings. It includes
importing the derivation script, drawing the inputs, the exact answers, and then the trace or the shrinking
and hints. It leaves out `import bellproof.checks`, which the last row, the whole command, includes. There
is no peer. The functions are those of the test suite, and each verdict is checked.
"""

import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.timing import Row

WORKLOADS = (
    ("right.incremental_mean", "incremental_mean", "proved"),
    ("right.softmax", "softmax", "tested"),
    ("right.q_learning_update", "q_learning_update", "tested"),
    ("wrong.through_terminal", "q_learning_update", "refuted"),
    ("right.gae", "gae", "tested"),
    ("wrong.f02_time_limit_as_termination", "gae", "refuted"),
    ("right.solve_mdp", "solve_mdp", "tested"),
    ("right.belief_update", "belief_update", "tested"),
    ("right.riccati_step", "riccati_step", "proved"),
    ("right.update_in_joseph_form", "kalman_update", "proved"),
    ("right.lqr_gain", "lqr_gain", "tested"),
    ("right.kalman_smoother", "kalman_smoother", "tested"),
)
SCRIPT = """
import time
from bellproof.checks import check
from tests.checks import right, wrong
began = time.perf_counter()
print(check({}, {!r}, sense="max").verdict, time.perf_counter() - began)
"""


def _python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


def rows() -> Iterator[Row]:
    for function, specification, expected in WORKLOADS:
        verdict, seconds = _python("-c", SCRIPT.format(function, specification)).split()
        assert verdict == expected, (function, verdict)
        yield Row(f"{specification}, {verdict}", float(seconds), target="under 2 s")
    began = time.perf_counter()
    _python("-m", "bellproof", "check", "tests.checks.right:gae", "gae")
    yield Row("`bellproof check` on gae, start-up included", time.perf_counter() - began)
