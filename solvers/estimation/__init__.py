"""Stochastic approximation: incremental means, root finding and gradient descent."""

from bellproof.solvers.common.schedules import Schedule
from bellproof.solvers.estimation.descent import (
    batch_gradient_descent,
    gradient_descent,
    robbins_monro,
    stochastic_gradient_descent,
)
from bellproof.solvers.estimation.iteration import Approximation, NotConverged
from bellproof.solvers.estimation.mean import Diverged, incremental_mean, running_mean

__all__ = [
    "Approximation",
    "Diverged",
    "NotConverged",
    "Schedule",
    "batch_gradient_descent",
    "gradient_descent",
    "incremental_mean",
    "robbins_monro",
    "running_mean",
    "stochastic_gradient_descent",
]
