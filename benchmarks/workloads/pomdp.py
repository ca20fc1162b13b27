"""POMDPs: beliefs, files and solvers, on random models whose transitions have four outcomes each."""

import functools
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bellproof.solvers import pomdp
from bellproof.solvers.pomdp.writing import plans_of
from benchmarks.workloads import Workload

A, Z = 3, 4
FOLDER = tempfile.TemporaryDirectory()
SAVED = Path(FOLDER.name, "model.pomdp")
ASKED: list[Any] = []


def chances(*shape: int) -> Any:
    return np.random.default_rng(shape).dirichlet(np.ones(shape[-1]), shape[:-1])


def payoffs(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape)


def dense(entries: int) -> dict[str, Any]:
    S = math.isqrt(entries // A)
    return {"transitions": chances(S, A, S), "emissions": chances(A, S, Z)}


def thin(S: int, discount: float = 0.9) -> dict[str, Any]:
    arrivals = np.random.default_rng(S).integers(S, size=4 * S * A)
    moves = sparse.coo_array((chances(S * A, 4).ravel(), (np.arange(S * A).repeat(4), arrivals)), (S * A, S))
    return {"transitions": moves, "emissions": chances(A, S, Z), "costs": payoffs(S, A), "discount": discount}


def model(S: int, discount: float = 0.9) -> pomdp.POMDP:
    return pomdp.POMDP(**thin(S, discount))


def from_arrays(entries: int) -> dict[str, Any]:
    arrays = dense(entries)
    S = len(arrays["transitions"])
    return {**arrays, "rewards": payoffs(S, A, S), "discount": 0.9, "start": chances(S)}


def bayes(entries: int) -> dict[str, Any]:
    arrays = dense(entries)
    return {"belief": chances(len(arrays["transitions"])), "action": 1, "observation": 2, **arrays}


def backup(entries: int) -> dict[str, Any]:
    arrays = dense(entries)
    S = len(arrays["transitions"])
    return {"action": 1, "next_vectors": payoffs(Z, S), **arrays, "payoffs": payoffs(S, A), "discount": 0.9}


def step(S: int, **more: Any) -> dict[str, Any]:
    return {"model": model(S), "belief": chances(S), **more}


def history(steps: int) -> dict[str, Any]:
    rng = np.random.default_rng(steps)
    return step(20, actions=rng.integers(A, size=steps), observations=rng.integers(Z, size=steps))


def asking(solution: Any, belief: Any) -> dict[str, Any]:
    ASKED[:] = [solution]
    return {"belief": belief}


def queries(belief: Any) -> Any:
    """The methods of the solution that `asking` set aside."""
    return ASKED[0].value(belief), ASKED[0].action(belief), plans_of(ASKED[0]).best(belief)


@functools.cache
def solved(S: int) -> pomdp.ExactSolution:
    return pomdp.solve(model(S), 2)


def saved(S: int) -> dict[str, Any]:
    pomdp.write(model(S), SAVED)
    return {}


def to_file(save: Any) -> Any:
    return functools.partial(save, path=Path(FOLDER.name, "written"))


def on_new_axes(draw: Any) -> Any:
    def drawn(**arguments: Any) -> Any:
        from matplotlib.figure import Figure

        return draw(**arguments, ax=Figure().subplots())

    return drawn


def listening(horizon: int) -> dict[str, Any]:
    return {"model": pomdp.tiger(0.8, discount=0.9), "horizon": horizon}


def runs(n: int) -> dict[str, Any]:
    problem = model(10, 0.5)
    return {"model": problem, "policy": pomdp.solve(problem, 2).stages[0], "steps": 50, "runs": n, "rng": 0}


ENTRIES = "transition entries", 27, 300_000
WORKLOADS = [
    Workload("pomdp.POMDP", pomdp.POMDP, from_arrays, *ENTRIES),
    Workload("pomdp.POMDP, sparse", pomdp.POMDP, thin, "states", 4, 20_000),
    Workload("pomdp.tiger", pomdp.tiger, lambda _: {"accuracy": 0.7, "discount": 0.9}, "calls", 1, 1),
    Workload("pomdp.belief_update", pomdp.belief_update, bayes, *ENTRIES),
    Workload("pomdp.alpha_backup", pomdp.alpha_backup, backup, *ENTRIES),
    Workload("pomdp.update", pomdp.update, lambda n: step(n, action=1, observation=2), "states", 4, 10_000),
    Workload(
        "pomdp.observation_probabilities",
        pomdp.observation_probabilities,
        lambda n: step(n, action=1),
        "states",
        4,
        10_000,
    ),
    Workload("pomdp.filter_history", pomdp.filter_history, history, "steps", 5, 10_000),
    Workload(
        "pomdp.solve, long horizon", pomdp.solve, lambda n: listening(n) | {"tol": 1e-4}, "stages", 3, 100
    ),
    Workload(
        "pomdp.solve, horizon 2",
        pomdp.solve,
        lambda n: {"model": model(n), "horizon": 2, "time_limit": 10.0, "max_vectors": 1000},
        "states",
        4,
        1000,
    ),
    Workload(
        "pomdp.solve, infinite horizon",
        pomdp.solve,
        lambda n: {"model": model(n, 0.5), "gap": 0.1, "time_limit": 0.5},
        "states",
        3,
        100,
    ),
    Workload(
        "pomdp.look_ahead",
        pomdp.look_ahead,
        lambda n: step(n, horizon=4, time_limit=10.0),
        "states",
        3,
        100,
    ),
    Workload(
        "pomdp.ExactSolution.value",
        queries,
        lambda n: asking(solved(n), chances(n)),
        "states",
        4,
        100,
        (
            "pomdp.ExactSolution.action",
            "pomdp.AlphaVectors.best",
            "pomdp.AlphaVectors.value",
            "pomdp.AlphaVectors.action",
        ),
    ),
    Workload(
        "pomdp.BoundedSolution.value",
        queries,
        lambda n: asking(pomdp.solve(model(n, 0.5), gap=0.5, time_limit=0.2), chances(n)),
        "states",
        4,
        100,
        ("pomdp.BoundedSolution.action",),
    ),
    Workload("pomdp.simulate", pomdp.simulate, runs, "runs", 3, 2000),
    Workload("pomdp.read", functools.partial(pomdp.read, SAVED), saved, "states", 3, 500),
    Workload("pomdp.write", to_file(pomdp.write), lambda n: {"model": model(n)}, "states", 3, 1000),
    Workload(
        "pomdp.write_alpha", to_file(pomdp.write_alpha), lambda n: {"solution": solved(n)}, "states", 4, 100
    ),
    Workload("pomdp.write_pg", to_file(pomdp.write_pg), lambda n: {"solution": solved(n)}, "states", 4, 100),
    Workload(
        "pomdp.plot_values",
        on_new_axes(pomdp.plot_values),
        lambda n: {"solution": pomdp.solve(**listening(n))},
        "stages",
        2,
        10,
    ),
    Workload(
        "pomdp.plot_policy_graph",
        on_new_axes(pomdp.plot_policy_graph),
        lambda n: {"solution": pomdp.solve(**listening(n)), "belief": chances(2), "depth": 3},
        "stages",
        2,
        10,
    ),
]
