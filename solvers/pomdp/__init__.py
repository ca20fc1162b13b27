"""Partially observable Markov decision processes: beliefs, model files, and exact and anytime solvers."""

from bellproof.solvers.pomdp.backup import alpha_backup
from bellproof.solvers.pomdp.belief import belief_update, filter_history, observation_probabilities, update
from bellproof.solvers.pomdp.model import POMDP

__all__ = ["POMDP", "alpha_backup", "belief_update", "filter_history", "observation_probabilities", "update"]
