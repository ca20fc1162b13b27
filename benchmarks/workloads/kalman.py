"""The Kalman filter and smoother, the steady state and LQG."""

import math
from typing import Any

import numpy as np

from bellproof.solvers import lq
from bellproof.solvers.common import validate
from benchmarks.workloads import Workload


def _model(n: int, names: str) -> dict[str, Any]:
    """A slowly decaying system of n states, with correlated noise that reaches only some of them."""
    rng, p, m = np.random.default_rng(n), n // 3 + 1, n // 4 + 1
    G, H = rng.integers(-4, 5, (n, n // 2 + 1)), rng.normal(size=(p, p))
    everything = {
        "A": 0.98 * np.linalg.qr(rng.normal(size=(n, n)))[0],
        "B": rng.normal(size=(n, m)),
        "C": rng.normal(size=(p, n)),
        "W": G @ G.T / 2 ** (8 * n).bit_length(),  # exactly singular, in float32 too
        "V": H @ H.T / p + np.eye(p),
        "Q": np.eye(n),
        "R": np.eye(m),
        "mean": rng.normal(size=n),
        "cov": 10 * np.eye(n),
        "y": rng.normal(size=p),
    }
    return {name: everything[name] for name in names.split()}


def _series(n: int, steps: int, missing: float) -> dict[str, Any]:
    model, rng = _model(n, "A B C W V mean cov"), np.random.default_rng(steps)
    y = rng.normal(size=(steps, len(model["C"])))
    y[rng.random(y.shape) < missing] = np.nan
    return model | {"observations": y, "inputs": rng.normal(size=(steps - 1, model["B"].shape[1]))}


def _varying(steps: int) -> dict[str, Any]:
    given, factors = _series(6, steps, 0), np.random.default_rng(0).integers(52, 65, (steps, 1, 1)) / 64
    return given | {name: given[name] * factors for name in "ABCWV"}


def _step_by_step(observations: Any, inputs: Any, **model: Any) -> tuple[Any, ...]:
    belief = lq.KalmanFilter(**model)
    observations = validate.floats("observations", observations, ("T", "p"), finite=False)
    for y, u in zip(observations, validate.floats("inputs", inputs, ("T", "m")), strict=False):
        belief.update(y)
        belief.predict(u)
    return belief.mean, belief.cov, belief.gain, belief.log_likelihood


def _by_entries(function: Any, names: str, usual: int) -> Workload:
    name = f"lq.{function.__name__}"
    return Workload(name, function, lambda size: _model(math.isqrt(size), names), "entries of A", 9, usual)


def _passes(function: Any) -> list[Workload]:
    name = f"lq.{function.__name__}"
    return [
        Workload(name, function, lambda T: _series(6, T, 0), "steps", 12, 50_000),
        Workload(f"{name}, missing data", function, lambda T: _series(6, T, 0.2), "steps", 12, 10_000),
        Workload(f"{name}, time-varying", function, _varying, "steps", 12, 5000),
        Workload(
            f"{name}, many states",
            function,
            lambda size: _series(math.isqrt(size), 50, 0.2),
            "entries of A",
            9,
            2500,
        ),
    ]


WORKLOADS = [
    *_passes(lq.kalman_filter),
    *_passes(lq.kalman_smoother),
    Workload(
        "lq.KalmanFilter",
        _step_by_step,
        lambda T: _series(6, T, 0.2),
        "steps",
        4,
        1000,
        covers=("lq.KalmanFilter.update", "lq.KalmanFilter.predict"),
    ),
    _by_entries(lq.kalman_predict, "mean cov A W", 10_000),
    _by_entries(lq.kalman_update, "mean cov y C V", 10_000),
    _by_entries(lq.steady_kalman, "A C W V", 2500),
    _by_entries(lq.lqg, "A B C Q R W V", 2500),
    Workload(
        "lq.lqg, with a horizon",
        lq.lqg,
        lambda T: _model(6, "A B C Q R W V mean cov") | {"horizon": T, "terminal": np.eye(6)},
        "steps",
        4,
        1000,
    ),
]
