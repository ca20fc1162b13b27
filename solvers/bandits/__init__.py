"""Multi-armed bandits: arms, policies, simulation and regret bounds. Rewards are maximised."""

from bellproof.solvers.bandits.choice import epsilon_greedy
from bellproof.solvers.bandits.gibbs import gradient_bandit_update, softmax, softmax_log_gradient
from bellproof.solvers.bandits.ucb import ucb1_index

__all__ = ["epsilon_greedy", "gradient_bandit_update", "softmax", "softmax_log_gradient", "ucb1_index"]
