"""LQR against closed forms, high-precision policy iteration and least squares over the whole trajectory."""

from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal

from bellproof.solvers import lq
from bellproof.solvers.lq import riccati

ROOT5 = np.sqrt(5)


def random_problem(seed, n=4, m=2):
    rng = np.random.default_rng(seed)
    cost = rng.standard_normal((n + m + 1, n + m))
    cost = cost.T @ cost
    return rng.standard_normal((n, n)), rng.standard_normal((n, m)), cost[:n, :n], cost[n:, n:], cost[:n, n:]


def policy_iteration(A, B, Q, R, K):
    """The optimal P in 50 digits, from a gain that must stabilise."""
    with mpmath.workdps(50):
        A, B, Q, R, K = (mpmath.matrix(M.tolist()) for M in (A, B, Q, R, K))
        for _ in range(3):
            L, P = A - B * K, Q + K.T * R * K
            while 1e-25 < mpmath.norm(L, 1) < 1e100:
                P, L = P + L.T * P * L, L * L
            assert mpmath.norm(L, 1) < 1
            K = (R + B.T * P * B) ** -1 * (B.T * P * A)
        return np.array(P.tolist(), float)


def darex():
    """Examples from Benner, Laub and Mehrmann's collection, with their closed forms."""
    yield "singular R", [[2, -1], [1, 0]], [1, 0], np.diag([0, 1]), 0, np.eye(2), 1e-14
    yield "nilpotent", [[0, 1], [0, 0]], [0, 1], [[1, 2], [2, 4]], 1, [[1, 2], [2, 2 + ROOT5]], 1e-14
    Q = np.array([[9, 6], [6, 4]])
    for r in (1, 1e6, 1e12):
        exact = (1 + np.sqrt(1 + 4 * r)) / 2 * Q
        yield f"R = {r:g}", [[4, 3], [-4.5, -3.5]], [1, -1], Q, r, exact, 1e-13 * np.sqrt(r)
    for e in (1e-6, 1e6, 1e12):
        yield f"A of {e:g}", [[0, e], [0, 0]], [0, 1], np.eye(2), 1, np.diag([1, 1 + e * e]), 1e-14
    V, I = np.eye(3) - 2 / 3, np.eye(3)
    for e in (1e-6, 1, 1e6):
        exact = e * V @ np.diag([1, (1 + ROOT5) / 2, (9 + np.sqrt(85)) / 2]) @ V
        yield f"weights of {e:g}", V @ np.diag([0, 1, 3]) @ V, I, e * I, e * I, exact, 1e-13
    for tau in (1e2, 1e8):
        alpha, beta, r = 1 - 1 / tau, 1 / tau, 0.25
        t = r * (alpha + 1) * (alpha - 1) + beta**2
        exact = np.diag([(t + np.sqrt(t * t + 4 * beta**2 * r)) / (2 * beta**2), 1, 1, 1])
        A = np.diag([alpha, 0, 0, 0]) + np.eye(4, k=-1)
        yield f"paper machine {tau:g}", A, [beta, 0, 0, 0], np.diag([0, 0, 0, 1]), r, exact, 1e-15 * tau
    n = 100
    yield "chain", np.eye(n, k=1), np.eye(n)[-1], np.eye(n), 1, np.diag(np.arange(1, n + 1)), 1e-14


@pytest.mark.parametrize("case", list(darex()), ids=lambda case: case[0])
def test_darex(case):
    _, A, B, Q, R, exact, tolerance = case
    result = lq.lqr(A, B, Q, R)
    sizes = np.sqrt(np.diagonal(exact))
    assert np.abs((result.cost_matrix - exact) / np.outer(sizes, sizes)).max() <= tolerance
    assert np.abs(np.linalg.eigvals(A - np.reshape(B, (len(A), -1)) @ result.gain)).max() < 1
    assert result.residual < 1e-13


def test_the_root_that_stabilises_is_chosen():
    result = lq.lqr(2, 1, 0, 1)
    assert_allclose([result.cost_matrix, result.gain], [[[3]], [[1.5]]], rtol=1e-14)


def test_a_stable_system_that_costs_nothing_needs_no_input():
    result = lq.lqr(0.5, 1, 0, 1)
    assert result.cost_matrix == result.gain == result.residual == 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["plain", "units", "cheap", "dear", "free", "no Q", "sampled fast"])
def test_agrees_with_policy_iteration_in_fifty_digits(kind, seed):
    A, B, Q, R, _ = random_problem(seed, n=3)
    D = np.array([1e-6, 1, 1e5])
    A, B, Q, R = {
        "plain": (A, B, Q, R),
        "units": (A * D[:, None] / D, B * D[:, None], Q / D / D[:, None], R),
        "cheap": (A, B, Q, 1e-14 * R),
        "dear": (A, B, Q, 1e14 * R),
        "free": (A, B, Q, 0 * R),
        "no Q": (3 * A, B, 0 * Q, R),
        "sampled fast": (np.eye(3) + 1e-5 * A, 1e-5 * B, Q, R),
    }[kind]
    result = lq.lqr(A, B, Q, R)
    exact = policy_iteration(A, B, Q, R, result.gain)
    sizes = np.sqrt(exact.diagonal())
    assert np.abs((result.cost_matrix - exact) / np.outer(sizes, sizes)).max() < 1e-9


@pytest.mark.parametrize(("n", "m"), [(1, 3), (6, 2), (40, 5), (70, 9)])
def test_cross_term_and_discount_agree_with_qz(n, m):
    A, B, Q, R, N = random_problem(n, n, m)
    A /= np.sqrt(n) / 1.2
    result = lq.lqr(A, B, Q, R, N=N, discount=0.9)
    P = linalg.solve_discrete_are(np.sqrt(0.9) * A, np.sqrt(0.9) * B, Q, R, s=N)
    assert_allclose(result.cost_matrix, P, atol=1e-9 * P.max())
    assert_allclose((R + 0.9 * B.T @ P @ B) @ result.gain, 0.9 * B.T @ P @ A + N.T, atol=1e-8 * P.max())
    assert_allclose(lq.gain_cost(A, B, Q, R, result.gain, N=N, discount=0.9), P, atol=1e-9 * P.max())


def test_large_systems_double_one_round_at_a_time_to_the_same_answer(monkeypatch):
    A, B, Q, R, N = (M.copy() for M in random_problem(0))
    at_once = riccati.solve_from(0 * Q, A, B, Q, R, N)
    monkeypatch.setattr(riccati, "QUICK", 0)
    # Not bit for bit: only in one go can the last round reuse an inverse.
    assert_allclose(riccati.solve_from(0 * Q, A, B, Q, R, N), at_once, rtol=1e-12)
    assert_allclose(at_once, lq.lqr(A, B, Q, R, N=N).cost_matrix, rtol=1e-10)


def test_thin_rounds_need_no_later_correction():
    A, B, Q, R, N = (M.copy() for M in random_problem(0, 64, 5))
    P = riccati.solve_from(0 * Q, A / 8, B, Q, R, N)
    assert_allclose(P, linalg.solve_discrete_are(A / 8, B, Q, R, s=N), atol=1e-10 * P.max())


def test_discounting_admits_a_mode_that_grows_slowly_enough():
    assert_allclose(lq.lqr(1.2, 0, 1, 1, discount=0.5).cost_matrix, 1 / (1 - 0.72))
    assert_allclose(lq.lqr(5, 1, 2, 1, discount=0).cost_matrix, 2)
    with pytest.raises(lq.NoStabilisingSolution, match=r"eigenvalue 1\.5,"):
        lq.lqr(1.5, 0, 1, 1, discount=0.5)


@pytest.mark.parametrize(("discount", "singular"), [(1, False), (0.8, False), (1, True)])
def test_finite_horizon_is_the_least_cost_of_any_input_sequence(discount, singular):
    A, B, Q, R, N = random_problem(1, n=3)
    terminal, horizon = np.diag([1.0, 2, 3]), 4
    if singular:
        R, N, terminal = 0 * R, 0 * N, 0 * terminal
    result = lq.lqr(A, B, Q, R, N=N, discount=discount, horizon=horizon, terminal=terminal)
    assert (result.gain.shape, result.cost_matrix.shape) == ((4, 2, 3), (5, 3, 3))
    # The cost as a quadratic form in (x_0, u_0, u_1, ...), and what the gains make of it.
    stage, basis = np.block([[Q, N], [N.T, R]]), np.eye(3 + 2 * horizon)
    x, total, followed, plan = basis[:3], 0, np.eye(3), [np.eye(3)]
    for t in range(horizon):
        u = basis[3 + 2 * t : 5 + 2 * t]
        total += discount**t * np.vstack([x, u]).T @ stage @ np.vstack([x, u])
        plan.append(-result.gain[t] @ followed)
        x, followed = A @ x + B @ u, A @ followed + B @ plan[-1]
    total += discount**horizon * x.T @ terminal @ x
    least = total[:3, :3] - total[:3, 3:] @ np.linalg.pinv(total[3:, 3:]) @ total[3:, :3]
    assert_allclose(result.cost_matrix[0], least, rtol=1e-8)
    assert_allclose(np.vstack(plan).T @ total @ np.vstack(plan), least, rtol=1e-8)


def test_horizons_of_none_one_and_many_steps():
    assert lq.lqr(1, 1, 1, 1, horizon=0, terminal=7).cost_matrix.tolist() == [[[7]]]
    assert lq.lqr(1, 1, 1, 1, horizon=1).cost_matrix.ravel().tolist() == [1, 0]
    long = lq.lqr(1, 1, 1, 1, horizon=10**5)
    assert_allclose(long.cost_matrix[:-50], (1 + ROOT5) / 2, rtol=1e-14)
    assert_allclose(long.gain[:-50], (ROOT5 - 1) / 2, rtol=1e-14)


def test_riccati_step():
    P, I = np.array([[2.0, 1], [1, 2]]), np.eye(2)
    assert_allclose(lq.riccati_step(P, I, I, I, I), [[1.625, 0.125], [0.125, 1.625]])
    assert_allclose(lq.riccati_step(1e20, 1, 1, 0, 1), 1)  # the textbook form cancels to 0
    assert_allclose(lq.riccati_step(I, I, [[1, 1], [0, 0]], I, 0 * I), np.diag([1, 2]), atol=1e-14)


def test_gain_cost_is_the_sum_along_the_trajectory():
    assert_allclose(lq.gain_cost(2, 1, 1, 3, 1.5), (1 + 3 * 2.25) / 0.75)
    A, B, Q, R, _ = random_problem(2)
    K, x, total = lq.lqr_gain(A, B, np.eye(4), np.eye(2)), np.eye(4), 0
    for _ in range(300):
        x, total = (A - B @ K) @ x, total + x.T @ (Q + K.T @ R @ K) @ x
    assert_allclose(lq.gain_cost(A, B, Q, R, K), total, rtol=1e-10)


def rotated(A, B, Q):
    U = np.linalg.qr(np.random.default_rng(0).standard_normal((len(A), len(A))))[0]
    return U @ A @ U.T, U @ B, U @ Q @ U.T


TURN = np.array([[0.6, -0.8], [0.8, 0.6]])


@pytest.mark.parametrize("rotate", [False, True])
@pytest.mark.parametrize(
    ("A", "B", "Q", "cause", "named"),
    [
        (np.diag([1.5, 2]), [0, 1], np.eye(2), "unreachable", "1.5,"),
        (np.diag([1.5, 2]), [0, 1], np.diag([0, 1]), "unreachable", "1.5,"),
        (np.diag([-1, 2]), [0, 1], np.eye(2), "unreachable", "-1,"),
        (2 * np.eye(2), [1, 1], np.eye(2), "unreachable", "2,"),
        (2 * TURN, [0, 0], np.eye(2), "unreachable", "1.2.1.6j"),
        (np.diag([1, 2]), [1, 1], np.diag([0, 1]), "unobserved", "1,"),
        (TURN, [0, 1], np.zeros((2, 2)), "unobserved", "0.6.0.8j"),
        ([[1, 1], [0, 1]], [0, 1], np.zeros((2, 2)), "unobserved", "1,"),
        ([[1, 1], [0, 1]], [0, 1], np.diag([0, 1]), "unobserved", "1,"),
    ],
)
def test_refusal_names_the_mode(A, B, Q, cause, named, rotate):
    with pytest.raises(lq.NoStabilisingSolution, match=f"eigenvalue {named}") as caught:
        lq.lqr(*(rotated(A, B, Q) if rotate else (A, B, Q)), 1)
    assert caught.value.cause == cause


def test_other_refusals():
    with pytest.raises(lq.NoStabilisingSolution, match="singular"):
        lq.lqr(2, [[1, 1]], 1, np.zeros((2, 2)))
    with pytest.raises(lq.NoStabilisingSolution, match="edge of stability"):
        lq.lqr(2, 1, 1, 1, N=1)
    with pytest.raises(lq.NoStabilisingSolution, match="overflows"):
        lq.lqr(1e200, 1, 1, 1)
    with pytest.raises(ValueError, match="overflows"):
        lq.lqr(10, 0, 1, 1, horizon=400)


@pytest.mark.parametrize("size", [1e-200, 1e-12, 1e12, 1e200])
def test_units_of_cost_and_input_change_nothing_else(size):
    A, B, Q, R, _ = random_problem(3)
    plain = lq.lqr(A, B, Q, R)
    assert_allclose(lq.lqr(A, B, size * Q, size * R).cost_matrix, size * plain.cost_matrix, rtol=1e-10)
    assert_allclose(lq.lqr_gain(A, size**0.5 * B, Q, size * R) * size**0.5, plain.gain, rtol=1e-10)


def test_state_space_objects():
    A, B, Q, R, _ = random_problem(4)
    parts, K = (A, B, np.eye(4), np.zeros((4, 2))), lq.lqr_gain(A, B, Q, R)
    for system in (signal.StateSpace(*parts, dt=0.1), signal.dlti(*parts)):
        assert (lq.lqr(system, Q, R).gain == K).all()
        assert (lq.lqr(system, Q, R=R).gain == K).all()
        assert (lq.gain_cost(system, Q, R, K) == lq.gain_cost(A, B, Q, R, K)).all()
    for system in (signal.StateSpace(*parts), SimpleNamespace(A=A, B=B, dt=0)):
        with pytest.raises(ValueError, match="discrete-time"):
            lq.lqr(system, Q, R)
    with pytest.raises(ValueError, match="state-space"):
        lq.lqr(signal.TransferFunction([1], [1, 2], dt=1), 1, 1)
    with pytest.raises(ValueError, match="2 more matrices"):
        lq.lqr(signal.dlti(*parts), B, Q, R)


@pytest.mark.slow
def test_python_control_objects():
    control = pytest.importorskip("control")
    assert_allclose(lq.lqr(control.ss(2, 1, 1, 0, dt=True), 0, 1).gain, 1.5)
    with pytest.raises(ValueError, match="discrete-time"):
        lq.lqr(control.ss(2, 1, 1, 0), 0, 1)
