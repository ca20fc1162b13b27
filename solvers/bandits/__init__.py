"""Multi-armed bandits: arms, policies, simulation and regret bounds. Rewards are maximised."""

from bellproof.solvers.bandits.agent import Agent
from bellproof.solvers.bandits.arms import (
    Arms,
    Bernoulli,
    Exponential,
    Gaussian,
    Redrawn,
    Uniform,
    ten_armed_testbed,
)
from bellproof.solvers.bandits.bounds import auer_bound, lai_robbins_constant
from bellproof.solvers.bandits.choice import epsilon_greedy, sample_greedy
from bellproof.solvers.bandits.estimates import UCB1, EpsilonGreedy, Greedy
from bellproof.solvers.bandits.gibbs import gradient_bandit_update, softmax, softmax_log_gradient
from bellproof.solvers.bandits.gradient import GradientBandit
from bellproof.solvers.bandits.kl_ucb import KLUCB
from bellproof.solvers.bandits.plots import plot
from bellproof.solvers.bandits.policy import Memory, Policy
from bellproof.solvers.bandits.simulation import Simulation, compare, simulate
from bellproof.solvers.bandits.thompson import GaussianThompson, Thompson
from bellproof.solvers.bandits.ucb import ucb1_index
from bellproof.solvers.common.schedules import Schedule

__all__ = [
    "KLUCB",
    "UCB1",
    "Agent",
    "Arms",
    "Bernoulli",
    "EpsilonGreedy",
    "Exponential",
    "Gaussian",
    "GaussianThompson",
    "GradientBandit",
    "Greedy",
    "Memory",
    "Policy",
    "Redrawn",
    "Schedule",
    "Simulation",
    "Thompson",
    "Uniform",
    "auer_bound",
    "compare",
    "epsilon_greedy",
    "gradient_bandit_update",
    "lai_robbins_constant",
    "plot",
    "sample_greedy",
    "simulate",
    "softmax",
    "softmax_log_gradient",
    "ten_armed_testbed",
    "ucb1_index",
]
