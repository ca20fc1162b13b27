"""States and inputs measured in units from 1e-6 to 1e6 give the same answers, and the same refusals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq
from bellproof.solvers.lq import units

D, E = np.array([[1e6], [1e-6], [1.0], [1e-6]]), np.array([[1e-6], [1e6]])


def rescaled(A, B, Q, R):
    return A * D / D.T, B * D / E.T, Q / D / D.T, R / E / E.T


def problem(kind, seed=0):
    rng = np.random.default_rng(seed)
    A, B, C = rng.standard_normal((4, 4)), rng.standard_normal((4, 2)), rng.standard_normal((4, 4))
    Q, R = C @ C.T, np.eye(2)
    return {
        "plain": (A, B, Q, R),
        "no Q": (2 * A, B, 0 * Q, R),
        "no R": (A, B, Q, 0 * R),
        "slow": (np.eye(4) + 1e-6 * A, 1e-6 * B, Q, R),
        "triangular": (np.triu(2 * A), B, np.diag([0.0, 1, 0, 1]), R),
    }[kind]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["plain", "no Q", "no R", "slow", "triangular"])
def test_regulators(kind, seed):
    data = problem(kind, seed)
    plain, scaled = lq.lqr(*data), lq.lqr(*rescaled(*data))
    P, near = plain.cost_matrix, {"atol": 1e-8 * plain.cost_matrix.max() + 1e-20}
    assert_allclose(scaled.cost_matrix * D * D.T, P, **near)
    assert_allclose(scaled.gain * D.T / E, plain.gain, rtol=1e-6, atol=1e-9)
    assert_allclose(lq.gain_cost(*rescaled(*data), scaled.gain) * D * D.T, P, **near)
    one_channel = lq.robust_lqr(*rescaled(*data), W=D @ D.T, eps_a=0, eps_b=0)
    assert one_channel.cost_bound == pytest.approx(P.sum(), rel=1e-4, abs=1e-8)


@pytest.mark.parametrize("cause", ["unreachable", "unobserved"])
@pytest.mark.parametrize("state", range(4))
def test_refusals(cause, state):
    A, B, Q, R = problem("plain")
    if cause == "unreachable":
        A[state] = B[state] = 0
    else:
        A[:, state] = Q[state] = Q[:, state] = 0
    A[state, state] = 1
    with pytest.raises(lq.NoStabilisingSolution) as caught:
        lq.lqr(*rescaled(A, B, Q, R))
    assert (caught.value.cause, caught.value.eigenvalue) == (cause, pytest.approx(1))


def test_the_cost_of_a_long_chain_of_tiny_couplings():
    A, Q = 1e-12 * np.eye(4, k=1), np.diag([1e72, 0, 0, 0])
    assert_allclose(lq.gain_cost(A, np.ones(4), Q, 1, np.zeros(4)).diagonal(), [1e72, 1e48, 1e24, 1])


def test_a_free_state_that_inputs_barely_reach_adds_nothing_to_a_robust_bound():
    A, Q = np.diag([0.5, 0.5]), np.diag([1, 0])
    bound = lq.robust_lqr(A, [1, 1e-12], Q, 1, eps_a=0, eps_b=0).cost_bound
    assert bound == pytest.approx(lq.lqr(0.5, 1, 1, 1).cost_matrix.item(), rel=1e-9)


def test_units_follow_the_paths_of_the_system():
    """u -> x1 -> x0, which is charged; x1 -> x2, which isn't; x3 is on its own."""
    A, B = np.zeros((4, 4)), np.array([[0], [2.0**5], [0], [0]])
    A[0, 1], A[2, 1] = 2.0**-20, 2.0**7
    states, inputs = units.by_cost(A, B, np.diag([4.0**3, 0, 0, 0]), np.zeros((1, 1)))
    assert (states.tolist(), inputs.tolist()) == ([3, -17, -24, 0], [-12])
    assert units.by_reach(A, B).tolist() == [-15, 5, 12, 0]


def test_a_square_root_keeps_small_states_accurate():
    C = np.random.default_rng(0).standard_normal((4, 2)) * D * [[1], [1], [0], [1]]
    F = units.square_root(C @ C.T)
    assert_allclose(F.T @ F, C @ C.T, rtol=1e-12)
