"""Kalman filter and smoother.

Random stable systems with dense covariances. Both sides return every mean and covariance and the
log-likelihood, and their answers are compared. statsmodels' model is built and bound outside the timing,
and is told to store nothing else; our time includes validation. Both reuse a covariance that has
converged. With a tenth of the readings missing at random, or with a time-varying A, it never does.
"Precise" sensors read states directly, with noise so small that we take every step on square roots.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from statsmodels.tsa.statespace import kalman_filter as peer
from statsmodels.tsa.statespace import kalman_smoother as peer_smoother

from bellproof.solvers import lq
from benchmarks.timing import Row, against_fastest, race

LEAN = peer.MEMORY_NO_PREDICTED | peer.MEMORY_NO_GAIN | peer.MEMORY_NO_SMOOTHING | peer.MEMORY_NO_STD_FORECAST


def _problem(n: int, p: int, steps: int, case: str) -> tuple[np.ndarray, dict[str, Any]]:
    rng = np.random.default_rng(n)
    A, G, H = rng.normal(size=(n, n)), rng.normal(size=(n, n)), rng.normal(size=(p, p))
    A *= 0.95 / np.abs(np.linalg.eigvals(A)).max()
    y = rng.normal(size=(steps, p))
    if "10% missing" in case:
        y[rng.random(y.shape) < 0.1] = np.nan
    if case == "time-varying":
        A = A * rng.uniform(0.9, 1, (steps, 1, 1))
    W, V = G @ G.T / n + 0.1 * np.eye(n), H @ H.T / p + 0.1 * np.eye(p)
    C = rng.normal(size=(p, n))
    if "precise" in case:
        C, V = np.eye(p, n), 1e-8 * V
    return y, {"A": A, "C": C, "W": W, "V": V, "mean": np.zeros(n), "cov": np.eye(n)}


def _statsmodels(y: np.ndarray, given: dict[str, Any], smooth: bool) -> Callable[[], Any]:
    p, n = given["C"].shape
    model = (peer_smoother.KalmanSmoother if smooth else peer.KalmanFilter)(k_endog=p, k_states=n)
    model.bind(y.copy())
    model["transition"] = np.moveaxis(given["A"], 0, -1) if given["A"].ndim == 3 else given["A"]
    model["design"], model["obs_cov"] = given["C"], given["V"]
    model["selection"], model["state_cov"] = np.eye(n), given["W"]
    model.initialize_known(given["mean"], given["cov"])
    if smooth:
        model.set_smoother_output(peer_smoother.SMOOTHER_STATE | peer_smoother.SMOOTHER_STATE_COV)
        return model.smooth
    model.set_conserve_memory(LEAN)
    return model.filter


def _row(n: int, p: int, steps: int, case: str, target: str, smooth: bool = False) -> Row:
    y, given = _problem(n, p, steps, case)
    ours, theirs = lq.kalman_smoother if smooth else lq.kalman_filter, _statsmodels(y, given, smooth)
    mine, other, kind = ours(y, **given), theirs(), "smoothed" if smooth else "filtered"
    np.testing.assert_allclose(mine.means, getattr(other, f"{kind}_state").T, atol=1e-6)
    np.testing.assert_allclose(mine.covariances, getattr(other, f"{kind}_state_cov").T, atol=1e-6)
    np.testing.assert_allclose(mine.log_likelihood, other.llf, rtol=1e-8)
    times = race({"bellproof": lambda: ours(y, **given), "statsmodels": theirs}, budget=0.5)
    workload = f"`{ours.__name__}`, {n} states, {p} outputs, {steps:,} steps, {case}"
    return against_fastest(workload, times, target, f"{steps / times['bellproof']:,.0f} steps/s")


def rows() -> Iterator[Row]:
    for n, p, steps in ((4, 2, 20_000), (20, 10, 5000)):
        yield _row(n, p, steps, "complete", "2x")
        yield _row(n, p, steps, "10% missing", "1x")
        yield _row(n, p, steps, "time-varying", "")
        yield _row(n, p, steps, "10% missing, precise", "")
        yield _row(n, p, 200, "complete", "")
        yield _row(n, p, steps, "complete", "", smooth=True)
        yield _row(n, p, steps, "10% missing", "", smooth=True)
    yield _row(100, 30, 500, "complete", "")
    yield _row(100, 30, 200, "10% missing", "")
    yield _row(100, 30, 200, "10% missing", "", smooth=True)
