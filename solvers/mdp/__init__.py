"""Planning in Markov decision processes, with error bounds that include rounding."""

from bellproof.solvers.mdp.environments import from_gymnasium
from bellproof.solvers.mdp.model import MDP, Outcomes
from bellproof.solvers.mdp.standard import cliff, garnet, grid_world, jump_grid, random_walk

__all__ = ["MDP", "Outcomes", "cliff", "from_gymnasium", "garnet", "grid_world", "jump_grid", "random_walk"]
