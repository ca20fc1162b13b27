"""The steady-state filter and LQG, against closed forms, SciPy and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from bellproof.solvers import lq

A, B, C = np.array([[1.1, 0.5], [0, 0.9]]), np.array([[0.0], [1.0]]), np.array([[1.0, 0.3]])
Q, R, W, V = np.diag([2.0, 1.0]), np.array([[0.5]]), np.array([[1, 0.3], [0.3, 0.5]]), np.array([[2.0]])


def test_the_two_steady_gains_are_named_apart():
    steady, P = lq.steady_kalman(A=2, C=1, W=0, V=1), 3
    assert_allclose(steady.predicted_cov, P)
    assert_allclose(steady.filtered_cov, 0.75)
    assert_allclose(steady.filter_gain, 0.75)
    assert_allclose(steady.predictor_gain, 1.5)


@pytest.mark.parametrize("V", [V, 0 * V])
def test_the_steady_state_is_the_limit_of_the_filter(V):
    y, steady = np.random.default_rng(0).normal(size=200), lq.steady_kalman(A=A, C=C, W=W, V=V)
    result = lq.kalman_filter(y, A=A, C=C, W=W, V=V, mean=[0, 0], cov=np.eye(2))
    assert_allclose(steady.filtered_cov, result.covariances[-1], rtol=1e-10)
    assert_allclose(steady.predicted_cov, linalg.solve_discrete_are(A.T, C.T, W, V), rtol=1e-10)
    predicted = A @ result.means[-2]
    assert_allclose(result.means[-1], predicted + steady.filter_gain @ (y[-1] - C @ predicted), rtol=1e-10)


def test_one_step_with_unit_constants_costs_three_more_than_the_mean_suggests():
    """With C = 0 the belief at the only decision is N(mean, 1)."""
    result = lq.lqg(1, 1, 0, 1, 1, W=1, V=1, horizon=1, terminal=1, mean=2, cov=1)
    assert result.cost == pytest.approx(3 * 2**2 / 2 + 3)
    assert result.estimation_cost == pytest.approx(0.5)


def test_the_average_cost_is_that_of_the_closed_loop():
    result = lq.lqg(A, B, C, Q, R, W=W, V=V)
    K, L, I = result.gain, result.filter_gain, np.eye(2)
    filtered = np.hstack([L @ C, I - L @ C, L])  # of (x, predicted, v)
    step = np.vstack(
        [np.hstack([A, np.zeros((2, 3))]) - B @ K @ filtered, (A - B @ K) @ filtered, np.zeros(5)]
    )
    moments = linalg.solve_discrete_lyapunov(step, linalg.block_diag(W, 0 * I, V))
    cost = np.trace(Q @ moments[:2, :2]) + np.trace(R @ K @ filtered @ moments @ filtered.T @ K.T)
    assert result.cost == pytest.approx(cost, rel=1e-10)


def simulated_costs(gains, filter_gains, mean, cov, runs=40_000):
    rng = np.random.default_rng(0)
    x, predicted, costs = rng.multivariate_normal(mean, cov, runs), np.tile(mean, (runs, 1)), []
    for K, L in zip(gains, filter_gains, strict=True):
        y = x @ C.T + rng.multivariate_normal([0], V, runs)
        filtered = predicted + (y - predicted @ C.T) @ L.T
        u = -filtered @ K.T
        costs.append(((x @ Q) * x).sum(axis=1) + ((u @ R) * u).sum(axis=1))
        x, predicted = x @ A.T + u @ B.T + rng.multivariate_normal([0, 0], W, runs), filtered @ A.T + u @ B.T
    return np.array(costs), x


def assert_is_mean_of(samples, result):
    error = 4 * samples.std() / len(samples) ** 0.5
    assert abs(samples.mean() - result.cost) < error < result.estimation_cost / 5


def test_simulation_confirms_the_total_cost():
    mean, cov = np.array([1.0, -2.0]), np.array([[2, 1], [1, 3]])
    result = lq.lqg(A, B, C, Q, R, W=W, V=V, horizon=6, terminal=3 * np.eye(2), mean=mean, cov=cov)
    costs, last = simulated_costs(result.gain, result.filter_gain, mean, cov)
    assert_is_mean_of(costs.sum(axis=0) + 3 * (last**2).sum(axis=1), result)


def test_simulation_confirms_the_average_cost():
    result = lq.lqg(A, B, C, Q, R, W=W, V=V)
    costs, _ = simulated_costs([result.gain] * 60, [result.filter_gain] * 60, np.zeros(2), W, runs=10_000)
    assert_is_mean_of(costs[30:].mean(axis=0), result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"C": [0, 1]}, "C doesn't observe the mode of A with eigenvalue 1.1"),
        ({"A": np.diag([1, 0.5]), "B": [1, 1], "W": np.diag([0, 1])}, "W doesn't excite .* eigenvalue 1,"),
        ({"C": np.ones((2, 2)), "V": np.zeros((2, 2))}, "no stable steady state"),
        ({"C": np.ones((1, 3))}, "C has shape"),
        ({"V": -1}, "V has the eigenvalue -1"),
        ({"W": np.full((2, 2), np.nan)}, r"W\[0, 0\] is nan"),
        ({"horizon": 3}, "all of horizon, mean and cov"),
        ({"mean": [0, 0]}, "all of horizon, mean and cov"),
        ({"horizon": 3, "mean": [1e200, 0], "cov": Q}, "cost overflows"),
        ({"terminal": Q}, "terminal"),
        ({"horizon": 3, "mean": [0, 0], "cov": -Q}, "cov has the eigenvalue"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        lq.lqg(**{"A": A, "B": B, "C": C, "Q": Q, "R": R, "W": W, "V": V} | change)
