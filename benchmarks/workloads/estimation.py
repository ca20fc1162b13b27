"""Incremental means, and the iterations by steps, dimensions and samples."""

from typing import Any

import numpy as np

from bellproof.solvers import estimation
from benchmarks.workloads import Workload


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape)


def observe(w: Any, rng: np.random.Generator) -> Any:
    return np.arctan(w - 2) + rng.normal(size=np.shape(w))


def gradient(w: Any, x: Any = 2.0) -> Any:
    error = w - np.sum(np.ones(1) * x)  # in double precision, whatever the sample is in
    return error + np.arctan(error)


def term(scale: float, power: float, delay: float, floor: float, n: int) -> float:
    return estimation.Schedule(scale, power, delay, floor)(n)


WORKLOADS = [
    Workload(
        "estimation.incremental_mean",
        estimation.incremental_mean,
        lambda n: {"mean": 0.5, "x": 2.0, "n": n},
        "samples",
        3,
        10**6,
    ),
    Workload(
        "estimation.Schedule",
        term,
        lambda n: {"scale": 0.5, "power": 0.7, "delay": 10.0, "floor": 0.01, "n": n},
        "terms",
        3,
        10**6,
    ),
    Workload(
        "estimation.running_mean",
        estimation.running_mean,
        lambda n: {"samples": normal(n, 2), "step": 0.1, "initial": 1.0},
        "samples",
        5,
        200_000,
    ),
    Workload(
        "estimation.robbins_monro",
        estimation.robbins_monro,
        lambda n: {"observe": observe, "start": 0.5, "steps": n, "rng": 0},
        "steps",
        300,
        5000,
    ),
    Workload(
        "estimation.robbins_monro, many unknowns",
        estimation.robbins_monro,
        lambda n: {"observe": observe, "start": normal(n), "steps": 500, "rng": 0},
        "unknowns",
        2,
        1000,
    ),
    Workload(
        "estimation.gradient_descent",
        estimation.gradient_descent,
        lambda n: {"gradient": gradient, "start": normal(n), "steps": 500, "tol": 1e-6},
        "unknowns",
        3,
        10_000,
    ),
    Workload(
        "estimation.batch_gradient_descent",
        estimation.batch_gradient_descent,
        lambda n: {"gradient": gradient, "start": np.ones(3), "samples": normal(n, 3), "steps": 500},
        "samples",
        5,
        300,
    ),
    Workload(
        "estimation.stochastic_gradient_descent",
        estimation.stochastic_gradient_descent,
        lambda n: (
            {"gradient": gradient, "start": np.ones(3), "samples": normal(n, 3)}
            | {"batch": 2, "steps": 500, "rng": 0}
        ),
        "samples",
        5,
        100_000,
    ),
]
