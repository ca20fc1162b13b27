"""The learners, on longer runs, larger models and live environments, and the plain functions."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from matplotlib.figure import Figure

from bellproof.solvers import learning, mdp
from benchmarks.workloads import Workload

ACTIONS = 3
RATES = {"step": 0.1, "epsilon": 0.2, "initial": 0.0}
OWN_KEYWORDS: dict[str, dict[str, Any]] = {
    "td": {"initial": 0.0},
    "td_lambda": {"lam": 0.7},
    "monte_carlo": {"window": 50},
    "lstd": {"lam": 0.5},
    "sarsa": RATES,
    "expected_sarsa": {},
    "q_learning": {"episode_length": 200},
    "q_lambda": {"lam": 0.7},
    "monte_carlo_control": {},
    "exploring_starts": {},
    "monte_carlo_policy_iteration": {},
    "actor_critic": {},
}


def run(name: str, states: int, steps: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    model = mdp.garnet(states, ACTIONS, 4, discount=0.95, rng=1)
    arguments = {"model": model, "steps": steps, "rng": 0} | OWN_KEYWORDS[name]
    if name in ("td", "td_lambda", "monte_carlo", "lstd"):
        arguments["policy"] = rng.dirichlet(np.ones(ACTIONS), states)
    if name == "lstd":
        arguments["features"] = rng.normal(size=(states, 4))
    return arguments


def longer(name: str) -> Workload:
    return Workload(
        f"learning.{name}", getattr(learning, name), functools.partial(run, name, 30), "steps", 500, 300_000
    )


def larger(name: str) -> Workload:
    return Workload(
        f"learning.{name}, large model",
        getattr(learning, name),
        lambda n: run(name, n, 30 * n),
        "states",
        6,
        5000,
    )


def log(n: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    return {
        "states": rng.integers(20, size=n),
        "actions": rng.integers(ACTIONS, size=n),
        "next_states": rng.integers(20, size=n),
        "terminated": rng.random(n) < 0.05,
        "rewards": rng.normal(size=n),
        "discount": 0.9,
        "steps": 10 * n,
        "rng": 0,
    }


def plain(function: Callable[..., Any], *names: str) -> Workload:
    def arguments(n: int) -> dict[str, Any]:
        rng = np.random.default_rng(0)
        arrays = {name: rng.normal(size=n) for name in ("rewards", "values", "next_values")}
        arrays |= {name: rng.random(n) < 0.02 for name in ("terminated", "truncated")}
        every = arrays | {"q": rng.normal(size=(n, ACTIONS)), "discount": 0.97, "lam": 0.9, "step": 0.1}
        if "state" in names:
            every |= {"state": 1, "action": 2, "payoff": 0.5, "next_state": 0, "next_action": 1}
            every |= {"terminated": False, "sense": "min"}
        return {name: every[name] for name in (*names, "terminated", "discount")}

    return Workload(f"learning.{function.__name__}", function, arguments, "entries", 5, 100_000)


def plotted(points: int, truth: np.ndarray) -> Any:
    curve = learning.q_learning(**run("q_learning", 10, 20_000), runs=2, record=points).curve
    return curve and (curve.errors(truth), curve.plot(truth, ax=Figure().subplots()))


STEP = ("state", "payoff", "next_state", "step")
WORKLOADS = [
    *map(longer, OWN_KEYWORDS),
    *map(larger, ("td_lambda", "lstd", "q_learning", "monte_carlo_policy_iteration", "actor_critic")),
    Workload(
        "learning.q_learning, discount 1",
        learning.q_learning,
        lambda n: {"model": mdp.cliff(4, n // 4), "steps": 30 * n, "rng": 0},
        "states",
        16,
        2000,
    ),
    Workload(
        "learning.sarsa, many runs",
        learning.sarsa,
        lambda n: run("sarsa", 10, 1000) | {"runs": n, "record": 10, "n_jobs": 1},
        "runs",
        2,
        100,
    ),
    Workload(
        "learning.q_learning, environment",
        learning.q_learning,
        lambda n: {"model": gymnasium.make("FrozenLake-v1"), "discount": 0.95, "steps": n, "rng": 0},
        "steps",
        50,
        5000,
    ),
    Workload("learning.q_learning_from_log", learning.q_learning_from_log, log, "transitions", 50, 50_000),
    plain(learning.td_update, "values", *STEP),
    plain(learning.sarsa_update, "q", "action", "next_action", *STEP),
    plain(learning.q_learning_update, "q", "action", "sense", *STEP),
    plain(learning.discounted_returns, "rewards"),
    plain(learning.lambda_returns, "rewards", "next_values", "truncated", "lam"),
    plain(learning.gae, "rewards", "values", "next_values", "truncated", "lam"),
    Workload(
        "learning.Curve.plot",
        plotted,
        lambda n: {"points": n, "truth": np.full((10, ACTIONS), 15.0)},
        "points",
        5,
        1000,
        ("learning.Curve.errors",),
    ),
]
