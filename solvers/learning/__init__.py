"""Model-free learning on an `MDP` or a Gymnasium environment. `Options` lists every learner's keywords."""

from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.estimation.mean import Diverged
from bellproof.solvers.learning.control import expected_sarsa, q_lambda, q_learning, sarsa
from bellproof.solvers.learning.episodes import (
    exploring_starts,
    monte_carlo,
    monte_carlo_control,
    monte_carlo_policy_iteration,
)
from bellproof.solvers.learning.least_squares import lstd
from bellproof.solvers.learning.logged import q_learning_from_log
from bellproof.solvers.learning.policy_gradient import actor_critic
from bellproof.solvers.learning.prediction import td, td_lambda
from bellproof.solvers.learning.results import Control, Curve, LinearPrediction, Prediction, SoftmaxControl
from bellproof.solvers.learning.returns import discounted_returns, gae, lambda_returns
from bellproof.solvers.learning.task import Options
from bellproof.solvers.learning.updates import q_learning_update, sarsa_update, td_update

__all__ = [
    "Control",
    "Curve",
    "Diverged",
    "LinearPrediction",
    "Options",
    "Prediction",
    "Schedule",
    "SoftmaxControl",
    "actor_critic",
    "discounted_returns",
    "expected_sarsa",
    "exploring_starts",
    "gae",
    "lambda_returns",
    "lstd",
    "monte_carlo",
    "monte_carlo_control",
    "monte_carlo_policy_iteration",
    "q_lambda",
    "q_learning",
    "q_learning_from_log",
    "q_learning_update",
    "sarsa",
    "sarsa_update",
    "td",
    "td_lambda",
    "td_update",
]
