"""Solving MDPs.

Each time covers building the model from arrays already in memory, with whatever checks the library makes,
and solving it for values and a policy to 1e-6. Every peer's values are checked against ours. QuantEcon runs
modified policy iteration, and policy iteration too on dense models. mdpsolver runs its modified policy
iteration from nested lists made beforehand; on large models it is stopped after QuantEcon's time or 2 s.
Ratios use every core, and the note gives the ratio on one thread.
"""

import functools
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any
from unittest import mock

import mdpsolver
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse
from threadpoolctl import ThreadpoolController

from bellproof.solvers import mdp
from benchmarks.timing import Row, against_fastest, race

TOL = 1e-6
BOTH = (0.95, 0.999)
Arrays = tuple[Any, np.ndarray]


def arrays(model: mdp.MDP) -> Arrays:
    return model.matrix(), np.array(model.payoffs)


def dense(states: int, actions: int) -> Arrays:
    rng = np.random.default_rng(0)
    P = rng.random((states, actions, states))
    return P / P.sum(axis=2, keepdims=True), rng.random((states, actions))


def garnet(*size: int) -> Arrays:
    return arrays(mdp.garnet(*size, discount=0, rng=0))


def grid(n: int) -> Arrays:
    return arrays(mdp.grid_world(n, n, goals=[(n - 1, n - 1)], slip=0.2))


def shuffled(P: Any, r: np.ndarray) -> Arrays:
    order = np.random.default_rng(0).permutation(len(r))
    return P[(4 * order[:, None] + np.arange(4)).ravel()][:, order].sorted_indices(), r[order]


def random_rewards(n: int) -> Arrays:
    return mdp.grid_world(n, n, goals=[], slip=0.2).matrix(), np.random.default_rng(0).random((n * n, 4))


def queue(n: int) -> Arrays:
    """Five service rates, each dearer than the last, and a cost for every customer waiting."""
    s, a = np.divmod(np.arange(5 * n), 5)
    chances = np.concatenate([np.full(5 * n, 0.35), 0.2 + 0.1 * a, 0.45 - 0.1 * a])
    after = np.concatenate([np.minimum(s + 1, n - 1), np.maximum(s - 1, 0), s])
    return sparse.csr_array((chances, (np.tile(5 * s + a, 3), after))), -(s / 100 + a**2).reshape(n, 5)


WORKLOADS: list[tuple[str, Callable[[], Arrays], tuple[float, ...]]] = [
    ("Dense, 10 states x 3 actions", lambda: dense(10, 3), (0.95,)),
    ("Dense, 200 x 10", lambda: dense(200, 10), (0.95,)),
    ("Dense, 1,000 x 20", lambda: dense(1000, 20), BOTH),
    ("Garnet 500 x 4, 5 successors", lambda: garnet(500, 4, 5), (0.99,)),
    ("Garnet 100,000 x 4, 5 successors", lambda: garnet(100_000, 4, 5), BOTH),
    ("Garnet 100,000 x 10, 10 successors", lambda: garnet(100_000, 10, 10), BOTH),
    ("Slippery 30 x 30 grid, one goal", lambda: grid(30), (0.99,)),
    ("Slippery 300 x 300 grid, one goal", lambda: grid(300), BOTH),
    ("The same, states shuffled", lambda: shuffled(*grid(300)), BOTH),
    ("The grid with random rewards", lambda: random_rewards(300), BOTH),
    ("Queue of 20,000, 5 service rates", lambda: queue(20_000), (0.99,)),
]


def ours(P: Any, r: np.ndarray, discount: float) -> np.ndarray:
    return mdp.solve(mdp.MDP(P, rewards=r, discount=discount), TOL).values


def quantecon(P: Any, r: np.ndarray, discount: float, method: str = "mpi") -> Callable[[], Any]:
    given = (
        (r, P, discount)
        if P.ndim == 3
        else (r.ravel(), P, discount, *np.divmod(np.arange(r.size), r.shape[1]))
    )
    return lambda: DiscreteDP(*given).solve(method, epsilon=2 * TOL, max_iter=10**6).v  # within epsilon / 2


def as_lists(P: Any, r: np.ndarray) -> dict[str, Any]:
    if P.ndim == 3:
        return {"rewards": r.tolist(), "tranMatWithZeros": P.tolist()}
    ends, actions = P.indptr.tolist(), r.shape[1]

    def nested(flat: list[Any]) -> list[Any]:
        rows = [flat[ends[i] : ends[i + 1]] for i in range(r.size)]
        return [rows[i : i + actions] for i in range(0, r.size, actions)]

    return {
        "rewards": r.tolist(),
        "tranMatProbs": nested(P.data.tolist()),
        "tranMatColumns": nested(P.indices.tolist()),
    }


def with_mdpsolver(lists: dict[str, Any], discount: float, parallel: bool) -> Any:
    model = mdpsolver.model()
    model.mdp(discount=discount, **lists)
    model.solve(tolerance=TOL, parallel=parallel)
    return model.getValueVector()


def checked_time(call: Callable[[], Any], values: np.ndarray) -> float:
    began = time.perf_counter()
    theirs = call()
    seconds = time.perf_counter() - began
    np.testing.assert_allclose(theirs, values, rtol=0, atol=2 * TOL)
    return seconds


def time_within(limit: float, call: Callable[[], Any], values: np.ndarray) -> float:
    """One call's time, in a process of its own; infinity if it is stopped, or its answer is wrong."""
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", np.inf, lock=False)
    process = context.Process(target=lambda: setattr(seconds, "value", checked_time(call, values)))
    process.start()
    process.join(limit + 0.1)
    process.kill()
    process.join()
    return seconds.value


def compare(P: Any, r: np.ndarray, lists: dict[str, Any], discount: float) -> tuple[dict[str, float], float]:
    """The times on every core, and the ratio on one thread."""
    calls = {"bellproof": functools.partial(ours, P, r, discount), "QuantEcon": quantecon(P, r, discount)}
    if P.ndim == 3:
        calls["QuantEcon (policy iteration)"] = quantecon(P, r, discount, "pi")
    if small := P.size < 10**6 and len(r) < 10**4:
        calls["mdpsolver"] = functools.partial(with_mdpsolver, lists, discount, False)
    values = calls["bellproof"]()
    times = {name: checked_time(call, values) for name, call in calls.items()}
    if slow := {name: seconds for name, seconds in times.items() if seconds > 1 and not small}:
        calls = {name: call for name, call in calls.items() if name == "bellproof" or name not in slow}
    times |= race(calls, 0.15 if small else 0.35)
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"), ThreadpoolController().limit(limits=1):
        alone = times | race(
            calls if P.ndim == 3 else {"bellproof": calls["bellproof"]}, 0.1 if small else 0.2
        )
    if not small:
        call = functools.partial(with_mdpsolver, lists, discount, True)
        times["mdpsolver"] = alone["mdpsolver"] = time_within(min(times["QuantEcon"], 2), call, values)
    row = against_fastest("", alone)
    return times, row.peer_seconds / row.seconds


def rows() -> Iterator[Row]:
    quantecon(*garnet(20, 2, 2), 0.9)()
    timed = []
    for name, make, discounts in WORKLOADS:
        P, r = make()
        lists = as_lists(P, r)
        for discount in discounts:
            times, alone = compare(P, r, lists, discount)
            timed.append(
                against_fastest(
                    f"{name}, discount {discount}", times, "2x; 1.3x", f"{alone:.2f}x on one thread"
                )
            )
            yield timed[-1]
    mine, theirs = (
        geometric_mean(each) for each in zip(*((x.seconds, x.peer_seconds) for x in timed), strict=True)
    )
    yield Row("Geometric mean", mine, "", theirs, "3x")
