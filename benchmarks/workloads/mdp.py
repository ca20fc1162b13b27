"""Planning in MDPs."""

import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from bellproof.solvers import mdp
from benchmarks.workloads import Workload

ACTIONS = 3
Arguments = dict[str, Any]


def outcomes(n: int, discount: float = 0.99) -> Arguments:
    """A machine that wears by up to three of n levels a step, or is serviced. State 0 is scrap, and free."""
    rng = np.random.default_rng(0)
    s, a, k = np.indices((n, ACTIONS, 4)).reshape(3, -1)
    return {
        "states": s,
        "actions": a,
        "next_states": np.clip(s + a - k, 0, n - 1) * (s > 0),
        "probabilities": rng.dirichlet(np.full(4, 5.0), n * ACTIONS).ravel(),
        "costs": rng.exponential(1 + a) * (s > 0),
        "discount": discount,
    }


def machine(n: int, discount: float = 0.99) -> mdp.MDP:
    return mdp.MDP.from_outcomes(**outcomes(n, discount))


def dense(entries: int, name: str = "payoffs") -> Arguments:
    rng, n = np.random.default_rng(0), math.isqrt(entries // ACTIONS)
    transitions = rng.dirichlet(np.full(n, 0.3), (n, ACTIONS))
    return {"transitions": transitions, name: rng.normal(size=(n, ACTIONS)), "discount": 0.99}


def dense_with(name: str, entries: int) -> Arguments:
    """The same with values, a policy or a sense."""
    given = dense(entries)
    n = len(given["payoffs"])
    extras = {"values": np.linspace(-1, 1, n), "policy": np.full((n, ACTIONS), 1 / ACTIONS), "sense": "min"}
    return given | {name: extras[name]}


def by_next_state(entries: int) -> Arguments:
    given = dense(entries, "costs")
    return given | {"costs": np.random.default_rng(1).normal(size=given["transitions"].shape)}


def compressed(n: int) -> Arguments:
    model = machine(n)
    transitions, costs = sparse.coo_array(model.matrix()), np.array(model.payoffs)
    return {"transitions": transitions, "costs": costs, "discount": 0.99, "start": np.full(n, 1 / n)}


def environment(n: int) -> Arguments:
    table = {
        s: {
            a: [(0.8, min(s + a, n - 1), -1.0, s + a >= n), (0.2, s // 2, 0.0, False)] for a in range(ACTIONS)
        }
        for s in range(n)
    }
    return {"env": SimpleNamespace(P=table), "discount": 0.99}


def solving(n: int, discount: float = 0.99, **options: Any) -> Arguments:
    return {"model": machine(n, discount), **options}


def evaluating(n: int, discount: float = 0.99, mixed: bool = False, **options: Any) -> Arguments:
    policy = np.tile([0.5, 0.3, 0.2], (n, 1)) if mixed else np.arange(n) % 2
    return solving(n, discount, policy=policy, **options)


def grid(cells: int) -> Arguments:
    return {"rows": math.isqrt(cells), "columns": math.isqrt(cells)}


def picture(cells: int) -> Arguments:
    side = math.isqrt(cells)
    return {"shape": (side, side), "values": np.linspace(0, 1, side**2), "policy": np.arange(side**2) % 4}


def draw(**arguments: Any) -> None:
    from matplotlib.figure import Figure

    mdp.plot_grid(**arguments, ax=Figure().subplots())


def solve_for_q(**arguments: Any) -> Any:
    return mdp.solve(**arguments).q


def read_model(**arguments: Any) -> tuple[Any, ...]:
    model = mdp.MDP(**arguments)
    return model.matrix(), model.outcomes(), model.transitions, model.terminal, model.available, model.start


def by_states(name: str, function: Any, arguments: Any, usual: int, *covers: str) -> Workload:
    return Workload(f"mdp.{name}", function, arguments, "states", 9, usual, tuple(f"mdp.{x}" for x in covers))


def by_entries(name: str, function: Any, arguments: Any) -> Workload:
    return Workload(f"mdp.{name}", function, arguments, "probabilities", 75, 500_000)


WORKLOADS = [
    by_entries("MDP, dense", mdp.MDP, partial(dense, name="rewards")),
    by_entries("MDP, costs by next state", mdp.MDP, by_next_state),
    by_states("MDP, sparse", read_model, compressed, 20_000, "MDP.matrix", "MDP.outcomes", "Outcomes"),
    by_states("MDP.from_outcomes", mdp.MDP.from_outcomes, outcomes, 20_000),
    by_states("from_gymnasium", mdp.from_gymnasium, environment, 3000),
    by_states("solve", mdp.solve, partial(solving, tol=1e-6), 20_000, "Solution"),
    by_states("solve, discount 0.99999", mdp.solve, partial(solving, discount=0.99999), 10_000),
    by_states("solve, discount 1", mdp.solve, partial(solving, discount=1), 5000),
    by_states("solve, policy iteration", mdp.solve, partial(solving, method="policy_iteration"), 5000),
    by_states("solve, value iteration", mdp.solve, partial(solving, method="value_iteration"), 1000),
    by_states("solve, modified", mdp.solve, partial(solving, method="modified_policy_iteration"), 2000),
    by_states("solve, linear program", mdp.solve, partial(solving, method="linear_program"), 200),
    by_states(
        "solve, horizon and q", solve_for_q, lambda n: solving(n, horizon=100, final_values=np.ones(n)), 2000
    ),
    Workload(
        "mdp.solve, long horizon and q", solve_for_q, lambda n: solving(9, 1, horizon=n), "steps", 5, 20_000
    ),
    by_states("evaluate", mdp.evaluate, evaluating, 20_000, "Evaluation"),
    by_states("evaluate, random policy", mdp.evaluate, partial(evaluating, mixed=True, tol=1e-6), 20_000),
    by_states("evaluate, discount 1", mdp.evaluate, partial(evaluating, discount=1, mixed=True), 5000),
    by_states("improve", mdp.improve, lambda n: evaluating(n, values=np.linspace(0, 9, n)), 20_000),
    by_entries("bellman_q", mdp.bellman_q, partial(dense_with, "values")),
    by_entries("policy_evaluation", mdp.policy_evaluation, partial(dense_with, "policy")),
    by_entries("solve_mdp", mdp.solve_mdp, partial(dense_with, "sense")),
    by_states("grid_world", mdp.grid_world, lambda n: grid(n) | {"slip": 0.1, "step_reward": -2.0}, 10_000),
    by_states("cliff", mdp.cliff, grid, 10_000),
    by_states("random_walk", mdp.random_walk, lambda n: {"n": n, "left_reward": -1.0}, 20_000),
    by_states(
        "garnet",
        mdp.garnet,
        lambda n: {"states": n, "actions": ACTIONS, "successors": 7, "discount": 0.9, "rng": 0},
        20_000,
    ),
    Workload("mdp.jump_grid", mdp.jump_grid, lambda _: {"discount": 0.9}, "models", 1, 1),
    by_states("plot_grid", draw, picture, 2500),
]
