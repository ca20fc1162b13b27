"""Questions about where a model can go, which decide whether and how it can be learned."""

import numpy as np

from bellproof.solvers.common import validate
from bellproof.solvers.common.validate import Bools
from bellproof.solvers.mdp.graph import Graph
from bellproof.solvers.mdp.model import MDP
from bellproof.solvers.mdp.planning import solve


def check_totals(model: MDP, taken: Bools, *, optimising: bool) -> None:
    """Refuse a model whose undiscounted totals, from `start` and by the actions `taken`, aren't finite."""
    graph, allowed = Graph(model.matrix()), taken.ravel()
    rewards = validate.sign_of(model.sense) * model.payoffs.ravel()
    free = graph.end_components(allowed & (rewards == 0))[1].reshape(taken.shape)
    ends = np.asarray(free.any(axis=1) if optimising else (free == taken).all(axis=1))
    can_end = graph.steer(allowed, ends)[0]
    reached = graph.steer(allowed, ~can_end)[0] & (model.start > 0)
    if reached.any():
        raise ValueError(
            f"With discount 1 every episode must be able to end, but one from state {np.argmax(reached)} "
            "can go where the payoffs never stop. Add a way out, or use a discount below 1."
        )
    if optimising and (graph.end_components(allowed)[1] & (rewards > 0)).any():
        solve(model)  # only the planner can tell whether a cycle's gains outweigh its losses


def needs_restarts(model: MDP, taken: Bools) -> bool:
    """Whether a run by the actions `taken` can leave some states for good, without its episode ending."""
    graph = Graph(model.matrix())
    if graph.steer(taken.ravel(), model.terminal.copy())[0].all():
        return False
    return bool(graph.end_components(taken.ravel())[0].any())
