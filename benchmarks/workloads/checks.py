"""Checking a function. Each call draws inputs with a new seed, so that none finds the answers remembered."""

import itertools
from typing import Any

import numpy as np
import sympy as sp

from bellproof import checks
from bellproof.checks.kinds import Real
from bellproof.derivations import Claim
from benchmarks.workloads import Workload
from benchmarks.workloads.derivations import K, j, uncached

SEEDS = itertools.count()


def sarsa(q, state, action, reward, next_state, next_action, terminated, step, discount):
    q[state, action] += step * (
        reward + discount * q[next_state, next_action] * (1 - terminated) - q[state, action]
    )
    return q


def predict(mean, cov, A, W):
    return A @ mean, np.linalg.multi_dot([A, cov, A.T]) + W


def judge(**arguments: Any) -> None:
    checks.assert_correct(**arguments, rng=next(SEEDS))


def linearity(arrays: int) -> dict[str, Any]:
    symbols = [sp.IndexedBase(f"x{t}") for t in range(arrays)]
    sides = (
        sp.Sum(sum(2 * x[j] for x in symbols), (j, 1, K)),
        2 * sum(sp.Sum(x[j], (j, 1, K)) for x in symbols),
    )
    return {
        "claim": Claim("linearity", "Sums are linear", *sides),
        "arguments": dict.fromkeys(symbols, Real("K")),
    }


WORKLOADS = [
    *(
        Workload(
            f"checks.check, {name}",
            judge,
            lambda n, f=function, name=name: {"function": f, "specification": name, "examples": n},
            "inputs",
            10,
            120,
            covers=("checks.assert_correct",),
        )
        for function, name in ((sarsa, "sarsa_update"), (predict, "kalman_predict"))
    ),
    Workload("checks.specify", uncached(checks.specify), linearity, "arguments", 1, 4),
]
