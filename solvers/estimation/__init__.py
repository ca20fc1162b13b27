"""Stochastic approximation: incremental means, root finding and gradient descent."""

from bellproof.solvers.estimation.mean import incremental_mean

__all__ = ["incremental_mean"]
