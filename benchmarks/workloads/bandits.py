"""Simulations by plays, arms and runs, step-by-step use, the formulas and the bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bellproof.solvers import bandits
from bellproof.solvers.common import validate
from benchmarks.workloads import Workload

POLICIES: dict[Any, dict[str, Any]] = {
    bandits.Greedy: {"initial": 2.0, "step": 0.2},
    bandits.EpsilonGreedy: {"eps": 0.05, "baseline": 1.0},
    bandits.UCB1: {"c": 0.8},
    bandits.GradientBandit: {"step": 0.2},
    bandits.Thompson: {},
    bandits.GaussianThompson: {"std": 0.5},
    bandits.KLUCB: {"c": 1.0},
}


def means(n: int) -> np.ndarray:
    return np.random.default_rng(0).beta(2, 3, n)


def simulated(kind: Any, settings: dict[str, Any]) -> Workload:
    def simulate(probabilities: np.ndarray, horizon: int, runs: int, **settings: Any) -> Any:
        result = bandits.simulate(kind(**settings), bandits.Bernoulli(probabilities), horizon, runs, rng=0)
        return result.regret, result.reward, 1 / (1 + result.stderr)  # which is infinite for one run

    def arguments(n: int) -> dict[str, Any]:
        return {"probabilities": means(7), "horizon": n, "runs": 10} | settings

    covers = ("bandits.simulate", "bandits.Bernoulli")
    return Workload(f"bandits.{kind.__name__}", simulate, arguments, "plays", 20, 10_000, covers)


def wide(kind: Any) -> Workload:
    def arguments(n: int) -> dict[str, Any]:
        return {"policy": kind(), "arms": bandits.Bernoulli(means(n)), "horizon": 3000, "rng": 0}

    return Workload(f"bandits.simulate, {kind.__name__}", bandits.simulate, arguments, "arms", 5, 500)


def redrawn(means: np.ndarray, std: float, mean: float) -> list[bandits.Redrawn]:
    return [
        bandits.Redrawn(bandits.Arms([bandits.Gaussian(means)]), std=std),
        bandits.ten_armed_testbed(mean),
    ]


def step_by_step(plays: int, arms: int, arm: int, reward: float) -> Any:
    agent = bandits.Agent(bandits.UCB1(), arms, rng=0)
    agent.update(arm, reward)
    for t in range(validate.count("plays", plays, 1, 10**6)):
        agent.update(agent.choose(), t % 3 / 2)
    return agent.memory.counts, agent.memory.sums


def comparison(horizon: int, runs: int, arms: Any) -> dict[str, Any]:
    policies = {"UCB1": bandits.UCB1(), "greedy": bandits.Greedy()}
    return {"policies": policies, "arms": arms, "horizon": horizon, "runs": runs, "rng": 0}


def by_arms(function: Callable[..., Any], arguments: Callable[[np.ndarray], dict[str, Any]]) -> Workload:
    return Workload(f"bandits.{function.__name__}", function, lambda n: arguments(means(n)), "arms", 4, 10**5)


WORKLOADS = [
    *(simulated(kind, settings) for kind, settings in POLICIES.items()),
    *map(wide, POLICIES),
    Workload(
        "bandits.compare",
        bandits.compare,
        lambda n: comparison(50, n, bandits.ten_armed_testbed()) | {"steps": np.array([5, 20]), "n_jobs": 1},
        "runs",
        3,
        10_000,
    ),
    Workload(
        "bandits.plot",
        bandits.plot,
        lambda n: {"results": bandits.compare(**comparison(n, 4, bandits.Bernoulli(means(3))))},
        "plays",
        10,
        10_000,
    ),
    Workload(
        "bandits.Agent",
        step_by_step,
        lambda n: {"plays": n, "arms": 5, "arm": 1, "reward": 0.3},
        "plays",
        10,
        10_000,
        ("bandits.Agent.choose", "bandits.Agent.update"),
    ),
    Workload(
        "bandits.Redrawn",
        redrawn,
        lambda n: {"means": means(n), "std": 2.0, "mean": 4.0},
        "arms",
        4,
        10**5,
        ("bandits.Arms", "bandits.ten_armed_testbed"),
    ),
    by_arms(bandits.Gaussian, lambda x: {"means": x, "std": x + 1}),
    by_arms(bandits.Uniform, lambda x: {"low": -x, "high": x}),
    by_arms(bandits.Exponential, lambda x: {"means": x}),
    by_arms(bandits.auer_bound, lambda x: {"arms": bandits.Bernoulli(x), "horizon": 1000}),
    by_arms(bandits.lai_robbins_constant, lambda x: {"arms": bandits.Bernoulli(x)}),
    by_arms(bandits.softmax, lambda x: {"theta": x}),
    by_arms(bandits.softmax_log_gradient, lambda x: {"theta": x, "k": 1}),
    by_arms(bandits.epsilon_greedy, lambda x: {"q": x, "eps": 0.1, "sense": "min"}),
    by_arms(
        bandits.ucb1_index, lambda x: {"means": x, "counts": 1 + (9 * x).astype(int), "total": 10 * len(x)}
    ),
    by_arms(
        bandits.gradient_bandit_update,
        lambda x: {"theta": x, "arm": 1, "reward": 1.0, "baseline": 0.4, "step": 0.1},
    ),
]
