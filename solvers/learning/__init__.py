"""Model-free learning on a model or a Gymnasium environment."""

from bellproof.solvers.learning.returns import discounted_returns, gae, lambda_returns
from bellproof.solvers.learning.updates import q_learning_update, sarsa_update, td_update

__all__ = ["discounted_returns", "gae", "lambda_returns", "q_learning_update", "sarsa_update", "td_update"]
