"""Partially observable Markov decision processes: beliefs, model files, and exact and anytime solvers."""

from bellproof.solvers.pomdp.anytime import BoundedSolution
from bellproof.solvers.pomdp.backup import alpha_backup
from bellproof.solvers.pomdp.belief import belief_update, observation_probabilities, update
from bellproof.solvers.pomdp.exact import BudgetExceeded, ExactSolution
from bellproof.solvers.pomdp.examples import tiger
from bellproof.solvers.pomdp.files import read
from bellproof.solvers.pomdp.filtering import filter_history
from bellproof.solvers.pomdp.model import POMDP
from bellproof.solvers.pomdp.plots import plot_policy_graph, plot_values
from bellproof.solvers.pomdp.simulation import Simulation, simulate
from bellproof.solvers.pomdp.solving import solve
from bellproof.solvers.pomdp.tokens import FormatError
from bellproof.solvers.pomdp.tree import LookAhead, look_ahead
from bellproof.solvers.pomdp.vectors import AlphaVectors
from bellproof.solvers.pomdp.writing import write, write_alpha, write_pg

__all__ = [
    "POMDP",
    "AlphaVectors",
    "BoundedSolution",
    "BudgetExceeded",
    "ExactSolution",
    "FormatError",
    "LookAhead",
    "Simulation",
    "alpha_backup",
    "belief_update",
    "filter_history",
    "look_ahead",
    "observation_probabilities",
    "plot_policy_graph",
    "plot_values",
    "read",
    "simulate",
    "solve",
    "tiger",
    "update",
    "write",
    "write_alpha",
    "write_pg",
]
