"""The Riccati step against exact rational arithmetic, and the test that a solution must pass."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq
from bellproof.solvers.lq import dense, regulator, riccati
from tests.lq.rational import exact, minimised

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from kernels, when they run as Python
GOLDEN = (1 + math.sqrt(5)) / 2


def arrays(*values):
    return tuple(np.array(value, float, ndmin=2) for value in values)


def exact_step(P, A, B, Q, R, N=None):
    """The cost of (x, u) as a quadratic form, minimised over u."""
    N, AB = np.zeros(B.shape) if N is None else N, exact(np.hstack([A, B]))
    return minimised(exact(np.block([[Q, N], [N.T, R]])) + AB.T @ exact(P) @ AB, len(A))


def problem(seed, n=3, m=2):
    rng = np.random.default_rng(seed)
    cost, root, A, B = (rng.standard_normal(shape) for shape in ((n + m, n + m), (n, n), (n, n), (n, m)))
    cost = cost.T @ cost
    return root.T @ root, A, B, cost[:n, :n].copy(), cost[n:, n:].copy(), cost[:n, n:].copy()


@pytest.mark.parametrize(("n", "m"), [(1, 1), (3, 2), (2, 3)])
def test_a_step_is_the_exact_minimum(n, m):
    P, A, B, Q, R, N = problem(n, n, m)
    earlier, K, L = riccati.step(P, A, B, Q, R, N)
    assert_allclose(earlier, exact_step(P, A, B, Q, R, N).astype(float), rtol=1e-12)
    assert (earlier == earlier.T).all()
    assert_allclose((R + B.T @ P @ B) @ K, B.T @ P @ A + N.T, rtol=1e-11)
    assert_allclose(L, A - B @ K)
    assert_allclose(lq.riccati_step(P, A, B, Q, R), exact_step(P, A, B, Q, R).astype(float), rtol=1e-12)


@pytest.mark.parametrize("size", [1, 2.0**-60, 2.0**60])
@pytest.mark.parametrize(
    ("B", "R"),
    [
        ([[1, 2], [2, 4]], [[0, 0], [0, 0]]),
        ([[1, 3], [2, 6]], [[1, 3], [3, 9]]),
        ([[1, 0], [2, 0]], [[1, 0], [0, 0]]),
        ([[1, 2.0**-40], [1, 2.0**-40]], [[0, 0], [0, 0]]),
        ([[1, 0, 0], [0, 2.0**-40, 0]], np.zeros((3, 3))),
        ([[0], [0]], 0),
    ],
)
def test_a_step_with_inputs_that_change_no_cost(B, R, size):
    P, A, B, Q, R = arrays([[2, 1], [1, 3]], [[1, 2], [-1, 1]], B, np.eye(2), R)
    P, Q, R, N = size * P, size * Q, size * R, size * np.outer([0.5, 0.25], R[0])
    result = lq.lqr(A, B, Q, R, N=N, horizon=1, terminal=P)
    least, K = exact_step(P, A, B, Q, R, N).astype(float), result.gain[0]
    assert_allclose(result.cost_matrix[0] / size, least / size, atol=1e-13)
    paid = Q + K.T @ R @ K - N @ K - K.T @ N.T + (A - B @ K).T @ P @ (A - B @ K)
    assert_allclose(paid / size, least / size, atol=1e-13)
    assert not K[~B.any(axis=0)].any()


def test_redundant_inputs_share_the_work():
    for B in ([[1, 1]], [[1, 3]], [[0.1, 0.7]], [[0.3, 1.1, 0.7]]):
        B = np.array(B)
        K = lq.lqr(2, B, 1, 0 * B.T @ B, horizon=1, terminal=1).gain[0]
        assert_allclose(B.T * K, 2 / B.size)


def test_a_step_that_overflows_is_refused():
    I = np.eye(2)
    for A, B in ((np.diag([1e200, 1]), [0, 1]), (I, np.diag([1e200, 1])), (I, np.full((2, 2), 1e200))):
        with pytest.raises(ValueError, match="overflows"):
            lq.riccati_step(I, A, B, I, np.eye(np.size(B) // 2))


@pytest.mark.parametrize("units", [(1, 1, 1), (2.0**20, 1, 2.0**-20)])
def test_rounding_never_grows_into_a_negative_cost(units):
    """The input cancels all later cost, through a loop that multiplies errors by 170 a step."""
    d, c = np.array(units), np.array([2, 3, -3])
    A, B = np.array([[-1, -3, 2], [-1, 1, -1], [3, 2, 3]]), np.array([[0, 2], [-3, 3], [0, 3]])
    scaled = (A * d[:, None] / d, B * d[:, None], np.outer(c / d, c / d), np.zeros((2, 2)))
    for P in lq.lqr(*scaled, horizon=12).cost_matrix * d * d[:, None]:
        assert np.linalg.eigvalsh(P)[0] >= -1e-11 * P.max()


def test_a_step_is_clipped_against_the_sizes_of_its_own_terms(monkeypatch):
    """With A = -3 and P = B = R = 1, K = L = -3/2. A cost of -5 makes the step negative."""
    monkeypatch.setattr(regulator, "_clipped", lambda _, factors, __: factors)
    assert regulator._step(*arrays(1, -3, 1, -5, 1, 0))[0].tolist() == [[1, 1.5, 1.5]]


@pytest.mark.parametrize("size", [1e-20, 1e20])
def test_only_the_negative_part_is_clipped(size):
    """[[1, 3], [3, 1]] has the eigenvalues 4 and -2, and the last state is never charged."""
    d = np.array([size, 2, 0])
    P = np.array([[1.0, 3, 0], [3, 1, 0], [0, 0, 0]]) * np.outer(d, d)
    clipped = regulator._clipped(P, np.eye(3), (np.diag(d * d * [1, -1, 1]),))
    assert_allclose(clipped, 2 * np.outer(d, d))
    within_rounding = np.diag([1, -4e-16])
    assert (regulator._clipped(within_rounding, np.eye(2), (np.eye(2),)) == within_rounding).all()


def test_a_long_horizon_is_cut_short_only_once_it_has_settled(monkeypatch):
    assert_allclose(lq.lqr(1, 0, 1, 1, horizon=40).cost_matrix.ravel(), np.arange(40, -1, -1))
    creeping = lq.lqr(1, 0, 2.0**-50, 1, horizon=40, terminal=1)
    assert creeping.cost_matrix[0] == 1 + 40 * 2.0**-50
    hidden = lq.lqr(np.diag([0, 1]), [0, 0], np.diag([1, 1e-30]), 1, horizon=40)
    assert_allclose(hidden.cost_matrix[0, 1, 1], 40e-30)
    step, calls = regulator._step, []
    monkeypatch.setattr(regulator, "_step", lambda *data: calls.append(1) or step(*data))
    result = lq.lqr(1, 1, 1, 0, horizon=1000)
    assert result.cost_matrix.ravel().tolist() == [1] * 1000 + [0]
    assert result.gain.ravel().tolist() == [1] * 999 + [0]
    assert (len(calls), result.residual) == (8, 0)


def test_small_matrix_helpers():
    X, Y = arrays([[1, 2, 3], [4, 5, 6]], [[1, 0, 2], [0, -1, 1]])
    assert dense.add(X, Y, 3.0).tolist() == [[4, 2, 9], [4, 2, 9]]
    assert dense.inner(X, Y) == 8
    assert dense.add_symmetric(*arrays(np.eye(2), [[2, 1], [5, 4]])).tolist() == [[3, 3], [3, 5]]
    assert np.isnan(dense.solve(np.ones((2, 2)), X)).all()


def test_solving_is_refined_to_a_small_residual():
    hilbert = 1 / (np.arange(7) + np.arange(1, 8)[:, None])
    Y = hilbert @ np.ones((7, 1))
    assert np.abs(hilbert @ dense.solve(hilbert, Y) - Y).max() < 1e-14


@pytest.mark.parametrize(
    ("L", "count"),
    [
        (0.49, 0),
        (0.5, 1),
        (0.9, 3),
        ([[0, 1e100], [0, 0]], 1),
        (1 - 2.0**-40, 40),
        (1, 48),
        (-1 - 1e-15, 48),
        ([[0, -1], [1, 0]], 48),
        (1e200, 48),
        (math.nan, 48),
    ],
)
def test_squarings(L, count):
    assert riccati.squarings(*arrays(L)) == count


@pytest.mark.parametrize(
    ("P", "change", "floor", "residual"),
    [
        ([[4, 0], [0, 0.25]], [[0, -0.5], [-0.5, 0]], 0, 0.5),
        ([[4, 0], [0, 0.25]], [[1, 0], [0, 0.125]], 0, 0.5),
        ([[4, 0], [0, 0.25]], [[-3, 0], [0, 0.125]], 0, 0.75),
        ([[-4, 0], [0, -0.25]], [[0, 0], [0, 0.125]], 0, 0.5),
        ([[-0.5, 0], [0, 0.25]], [[0, 0], [0, 0.125]], 1, 0.25),
        ([[4, 0], [0, 0.25]], [[0, 0], [0, 0.125]], 0.25, 0.125),
        (0, 0, 0, 0),
        (0, 1, 0, math.inf),
        (1, math.nan, 0, math.inf),
        (math.nan, 0, 1, math.inf),
    ],
)
def test_relative_residual(P, change, floor, residual):
    P, change = arrays(P, change)
    assert riccati.relative_residual(P, P + change, float(floor)) == pytest.approx(residual)


SCALAR = arrays(1, 1, 1, 1, 0)


def test_newton_steps_converge_and_report_what_they_return():
    P, K, L, entrywise, overall = riccati.polish(*arrays(9), *SCALAR, 0.0, 1e-15)
    assert_allclose(np.ravel([P, K, L]), [GOLDEN, GOLDEN - 1, 2 - GOLDEN], rtol=1e-14)
    assert max(entrywise, overall) <= 1e-15
    P, K, _, entrywise, _ = riccati.polish(*arrays(1), *SCALAR, 0.0, 0.5)  # step(1) is 1.5: close enough
    assert (P, K, entrywise) == (1, 0.5, 0.5)
    P, _, _, entrywise, _ = riccati.polish(*arrays(0.125), *arrays(2, 1, 1, 1, 0), 0.0, 0.0)
    assert P == 0.125, "Newton's method needs a stable loop"
    assert entrywise == pytest.approx(13 / 9 * 8 - 1)


def test_both_residuals_are_reported():
    I, O = np.eye(2), np.zeros((2, 2))
    data = (O, O, np.diag([4, 0.5]), I, O)
    assert riccati.polish(np.diag([4, 0.25]), *data, 0.0, 2.0)[3:] == (1, 1 / 16)
    assert riccati.polish(np.diag([4, 0.25]), *data, 0.125, 2.0)[3:] == pytest.approx((0.5, 1 / 16))


@pytest.mark.parametrize(
    ("start", "data", "verdict"),
    [
        (3, (2, 1, 0, 1, 0), (3, True, True)),
        (3 + 1e-12, (2, 1, 0, 1, 0), (3, True, True)),
        (0, (2, 1, 0, 1, 0), None),  # a solution, but its loop is unstable
        (0, (1, 1, 0, 1, 0), None),  # its loop has a pole on the circle
        (0, (0.5, 1, 1, 1, 0), None),  # stable, but no solution
        (math.nan, (0.5, 1, 1, 1, 0), None),
        (0, (1 - 2.0**-16, 1, 0, 1, 0), (0, True, True)),
        (0, (1 - 2.0**-17, 1, 0, 1, 0), (0, True, False)),
    ],
)
def test_the_acceptance_test(start, data, verdict):
    found = regulator._judge(*arrays(start), arrays(*data), 0.0)
    assert (found is None) == (verdict is None)
    if found:
        assert_allclose([found.solution.cost_matrix.item(), *found[1:]], verdict, rtol=1e-14)


@pytest.mark.parametrize(
    ("entrywise", "overall", "tight"), [(1e-11, 0, True), (2e-11, 1e-8, False), (0, 1.1e-8, None)]
)
def test_the_limits_on_the_residual(monkeypatch, entrywise, overall, tight):
    asked = []
    monkeypatch.setattr(
        riccati, "polish", lambda *given: asked.append(given[-1]) or (*arrays(1, 1, 0), entrywise, overall)
    )
    found = regulator._judge(np.eye(6), (), 0.0)
    assert (found and found.tight) is tight
    assert_allclose(asked, [1e-13])


def judged(monkeypatch, *verdicts):
    """Attempts that get these verdicts (residual, tight, brisk). The cost matrix is the attempt's number."""
    results = (
        each and regulator._Verdict(lq.Regulator(*arrays(0, i), each[0]), *each[1:])
        for i, each in enumerate(verdicts)
    )
    monkeypatch.setattr(regulator, "_attempts", lambda *_: iter(verdicts))
    monkeypatch.setattr(regulator, "_judge", lambda *_: next(results))


@pytest.mark.parametrize(
    ("verdicts", "chosen"),
    [
        ([None, (1e-9, False, True), (1e-10, False, True), (1e-9, True, True), None], 2),
        ([(1e-9, False, True), (1e-9, False, True)], 0),
        ([(1e-12, True, True), (0, True, True)], 0),
    ],
)
def test_the_most_accurate_attempt_is_chosen(monkeypatch, verdicts, chosen):
    judged(monkeypatch, *verdicts)
    assert regulator._solve_balanced(*SCALAR, 1.0).cost_matrix == chosen


@pytest.mark.parametrize(
    ("data", "cause"), [((2, 0, 1, 1, 0), "unreachable"), ((1, 1, 0, 1, 0), "unobserved")]
)
def test_a_doubtful_solution_yields_to_a_mode_that_forbids_it(monkeypatch, data, cause):
    for verdicts in ([(0, True, False)], [None, (0, True, True)], [None]):
        judged(monkeypatch, *verdicts)
        with pytest.raises(lq.NoStabilisingSolution) as caught:
            regulator._solve_balanced(*arrays(*data), 1.0)
        assert caught.value.cause == cause
    judged(monkeypatch, (0, True, True))
    assert regulator._solve_balanced(*arrays(*data), 1.0).cost_matrix == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((2, 1, 1, 1, 0), "precision"),
        ((2, [1, 1], 1, np.zeros((2, 2)), [0, 0]), "singular"),
        ((2, [1, 1], 1, 1e-15 * np.eye(2), [0, 0]), "singular"),
    ],
)
def test_without_a_solution_the_cause_is_named(monkeypatch, data, cause):
    judged(monkeypatch, None)
    with pytest.raises(lq.NoStabilisingSolution) as caught:
        regulator._solve_balanced(*arrays(*data), 1.0)
    assert caught.value.cause == cause
    judged(monkeypatch, None, (0, True, True))
    assert regulator._solve_balanced(*arrays(*data), 1.0).cost_matrix == 1


@pytest.mark.parametrize("first", [None, (0, False, True), (0, True, False), (0, True, True)])
def test_only_a_plain_first_attempt_is_accepted_in_the_given_units(monkeypatch, first):
    judged(monkeypatch, first, (0, True, True))
    assert regulator.stationary(*SCALAR).cost_matrix == (first != (0, True, True))


def test_an_error_in_a_small_state_is_not_hidden_by_a_large_one(monkeypatch):
    I, Q, attempts = np.eye(2), np.diag([1, 2.0**-80]), regulator._attempts
    monkeypatch.setattr(
        regulator, "_attempts", lambda *data: iter([Q * [1, 2]]) if data[2] is Q else attempts(*data)
    )
    result = regulator.stationary(0 * I, I, Q, I, 0 * I)
    assert_allclose(result.cost_matrix, Q)


def test_natural_units_are_undone(monkeypatch):
    _, A, B, Q, R, N = problem(0)
    d, e = 2.0 ** np.array([[20], [0], [-20]]), 2.0 ** np.array([[-10], [30]])
    plain = lq.lqr(A, B, Q, R, N=N)
    monkeypatch.setattr(regulator, "BRISK", -1)
    scaled = lq.lqr(A * d / d.T, B * d / e.T, Q / d / d.T, R / e / e.T, N=N / d / e.T)
    assert_allclose(scaled.cost_matrix * d * d.T, plain.cost_matrix, rtol=1e-11)
    assert_allclose(scaled.gain * d.T / e, plain.gain, rtol=1e-11)
    assert scaled.residual < 1e-13


def test_the_residual_is_relative_to_the_largest_entry_in_the_given_units(monkeypatch):
    I, O = np.eye(2), np.zeros((2, 2))
    monkeypatch.setattr(regulator, "BRISK", -1)
    monkeypatch.setattr(regulator, "_solve_balanced", lambda *_: lq.Regulator(O, np.diag([1, 0.5]), 0.5))
    assert regulator.stationary(O, O, np.diag([64.0, 4]), I, O).residual == 2 / 64


@pytest.mark.parametrize(
    "data",
    [
        (np.diag([2, 0.5]), np.diag([1e-10, 1]), np.diag([1e300, 1]), np.diag([1e300, 1])),  # P is 3e320
        (np.diag([2, 0.5]), np.diag([1e-310, 1]), np.diag([1e300, 1]), np.diag([0, 1])),  # K is 2e310
    ],
)
def test_a_solution_that_overflows_is_refused(data):
    with pytest.raises(lq.NoStabilisingSolution, match="overflows"):
        lq.lqr(*data)
