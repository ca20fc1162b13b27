"""Planning in Markov decision processes, with error bounds that include rounding."""

from bellproof.solvers.mdp.environments import from_gymnasium
from bellproof.solvers.mdp.model import MDP, Outcomes
from bellproof.solvers.mdp.planning import bellman_q, evaluate, improve, policy_evaluation, solve, solve_mdp
from bellproof.solvers.mdp.plots import plot_grid
from bellproof.solvers.mdp.results import Evaluation, Solution
from bellproof.solvers.mdp.standard import cliff, garnet, grid_world, jump_grid, random_walk

__all__ = [
    "MDP",
    "Evaluation",
    "Outcomes",
    "Solution",
    "bellman_q",
    "cliff",
    "evaluate",
    "from_gymnasium",
    "garnet",
    "grid_world",
    "improve",
    "jump_grid",
    "plot_grid",
    "policy_evaluation",
    "random_walk",
    "solve",
    "solve_mdp",
]
