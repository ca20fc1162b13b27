"""Adaptive LQR and identification.

One run on a three-state, three-input system with three unstable modes: simulation, regret, identification
and every epoch's synthesis, the robust method's rigorous check included. Each run must end with a gain
within 5% of the optimal cost. Identification is set beside NumPy's `lstsq`, which gives no radii.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bellproof.solvers import lq
from benchmarks.timing import Row, against_fastest, race

I = np.eye(3)
A = 1.01 * I + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1))


def _adaptive(method: str, steps: int, target: str) -> Row:
    run = partial(
        lq.adaptive_lqr, A, I, 10 * I, I, gain=I / 2, steps=steps, method=method, exploration=10, rng=0
    )
    result = run()
    cost = np.trace(lq.gain_cost(A, I, 10 * I, I, result.runs[0].gain))
    np.testing.assert_allclose(cost, result.optimal_cost, rtol=0.05)
    seconds = race({"bellproof": run})["bellproof"]
    workload = f"`adaptive_lqr`, {method.replace('_', ' ')}, {steps:,} steps"
    return Row(workload, seconds, target=target, note=f"{steps / seconds:,.0f} steps/s")


def _identification(n: int, m: int, steps: int) -> Row:
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=(steps + 1, n)), rng.normal(size=(steps, m))
    calls = {
        "bellproof": lambda: lq.identify(x, u),
        "NumPy": lambda: np.linalg.lstsq(np.hstack([x[:-1], u]), x[1:])[0].T,
    }
    np.testing.assert_allclose(lq.identify(x, u).A, calls["NumPy"]()[:, :n], atol=1e-12)
    return against_fastest(f"`identify`, {n} states, {m} inputs, {steps:,} steps", race(calls, budget=0.5))


def rows() -> Iterator[Row]:
    for method in ("robust", "certainty_equivalent"):
        yield _adaptive(method, 10**6, "1,000,000 steps/s")
        yield _adaptive(method, 10**5, "")
    yield _identification(3, 3, 10**6)
    yield _identification(20, 10, 10**5)
