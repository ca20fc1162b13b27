"""The rigorous check against exact rational arithmetic."""

import dataclasses
import functools
import json
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq
from bellproof.solvers.lq.adaptive import doubling
from bellproof.solvers.lq.robust.certificate import _covering, _exponent, _trace_bound, issue
from tests.lq.rational import exact, is_definite

SOUND = lq.Certificate(0.5, 1, 1, 1, 1, 0.1, 0.1, 0, 2, 0.05, 0.05, 2.5)
NOMINAL = replace(SOUND, eps_a=0, eps_b=0, a=0, b=0)


def block_matrix(c):
    """The certificate's inequality, built as a quadratic form in (x, w)."""
    A, B, Q, R, K, P = (exact(M) for M in (c.A, c.B, c.Q, c.R, c.gain, c.P))
    eps_a, eps_b, a, b = (Fraction(x) for x in (c.eps_a, c.eps_b, c.a, c.b))
    x, w = np.split(exact(np.eye(2 * len(A))), 2)
    u = -K @ x
    after = A @ x + B @ u + w
    M = x.T @ (P - Q) @ x - u.T @ R @ u - after.T @ P @ after
    if a + b == 0:
        return M[: len(A), : len(A)]
    return M + w.T @ w / (a + b) - x.T @ x * (a and eps_a**2 / a) - u.T @ u * (b and eps_b**2 / b)


def is_true(c):
    cost = (exact(c.P) @ exact(c.W)).trace()
    return is_definite(exact(c.P)) and is_definite(block_matrix(c)) and cost <= Fraction(c.cost_bound)


@functools.cache
def certificate(seed, size=1.0):
    rng = np.random.default_rng(seed)
    n = 1 + seed % 3
    A, B, C = rng.standard_normal((n, n)), np.eye(n) + 0.2 * rng.standard_normal((n, n)), rng.random((n, n))
    eps_a, eps_b = [(0.05, 0.03), (0.2, 0), (0, 0.1), (0, 0)][seed % 4]
    return lq.robust_lqr(
        A, B, size * C.T @ C, size * np.eye(n), eps_a=eps_a, eps_b=eps_b, W=C @ C.T
    ).certificate


@pytest.mark.parametrize("size", [1e-250, 1.0, 1e250])
@pytest.mark.parametrize("seed", range(12))
def test_issued_certificates_are_true_in_exact_arithmetic(seed, size):
    c = certificate(seed, size)
    assert c.check()
    assert is_true(c)


def test_matrix_is_the_inequality():
    for seed in range(4):
        c = certificate(seed)
        assert_allclose(c.matrix(), block_matrix(c).astype(float), atol=1e-12 * c.P.max())


SPOILERS = {
    "P": lambda c, t: replace(c, P=c.P * (1 - t)),
    "Q": lambda c, t: replace(c, Q=c.Q * (1 + t)),
    "R": lambda c, t: replace(c, R=c.R * (1 + t)),
    "A": lambda c, t: replace(c, A=c.A + 9 * t),
    "B": lambda c, t: replace(c, B=c.B * (1 - t)),
    "gain": lambda c, t: replace(c, gain=c.gain + 9 * t),
    "eps_a": lambda c, t: replace(c, eps_a=c.eps_a + t),
    "eps_b": lambda c, t: replace(c, eps_b=c.eps_b + t),
    "a": lambda c, t: replace(c, a=c.a + 99 * t),
    "b": lambda c, t: replace(c, b=c.b * (1 - 0.999 * t)),
    "W": lambda c, t: replace(c, W=c.W * (1 + t)),
    "cost_bound": lambda c, t: replace(c, cost_bound=c.cost_bound * (1 - t)),
}


@pytest.mark.parametrize("seed", [0, 4, pytest.param(8, marks=pytest.mark.slow)])
@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_the_nearest_false_certificate_is_rejected(spoil, seed):
    c = certificate(seed)
    true, false = 0.0, 1.0
    assert not is_true(spoil(c, false))
    for _ in range(58):
        middle = (true + false) / 2
        true, false = (middle, false) if is_true(spoil(c, middle)) else (true, middle)
    for beyond in (0, 1e-16, 3e-16, 1e-15, 1e-14, 1e-13):
        near_miss = spoil(c, false + beyond)
        assert is_true(near_miss) or not near_miss.check()
    assert not spoil(c, false).check()


def test_cancellation_in_the_closed_loop_is_accounted_for():
    """In floats A - B K is 0 and the inequality holds with room to spare. In truth the loop is unstable."""
    B = K = 2.0**28 + 3
    c = lq.Certificate(B * K, B, 1.0, 0.0, 1.0, 0.0, 0.0, K, 2.0, 0.0, 0.0, 3.0)
    assert abs(Fraction(B * K) - Fraction(B) * Fraction(K)) >= 1
    assert c.matrix() == 1
    assert not c.check()


@pytest.mark.parametrize(
    ("c", "holds"),
    [
        (SOUND, True),
        (NOMINAL, True),
        (replace(SOUND, eps_a=0), True),
        (replace(SOUND, eps_a=0, a=0), True),
        (replace(SOUND, eps_b=0, b=0), True),
        (replace(SOUND, W=0, cost_bound=0), True),
        (replace(SOUND, W=0, cost_bound=-1e-300), False),
        (replace(SOUND, W=-1), False),
        (replace(SOUND, a=0), False),
        (replace(SOUND, b=0), False),
        (replace(SOUND, eps_a=0, a=-0.01), False),
        (replace(SOUND, eps_a=-0.1), False),
        (replace(SOUND, a=5e-324), False),
        (replace(SOUND, A=1e308, B=-1e308, gain=1e308), False),
        (replace(NOMINAL, A=2, P=-1), False),  # x'Px falls as x grows
        (replace(NOMINAL, A=2, Q=-10), False),  # a negative cost pays for the growth
        (replace(SOUND, A=2, Q=-100), False),
        (replace(NOMINAL, A=2, P=-1e-200, Q=0), False),
    ],
)
def test_an_inequality_that_holds_for_the_wrong_reason_is_rejected(c, holds):
    assert c.check() is holds


def test_a_scalar_matrix_by_hand():
    """L = 1/4, so the corner is 8 - 1 - 1/4 - (2 + 2) / 4 - 1/2, and the last entry 1 / (3/32) - 8."""
    c = lq.Certificate(1, 1.5, 1, 2, 1, 0.125, 0.25, 0.5, 8, 1 / 16, 1 / 32, 9)
    assert_allclose(c.matrix(), [[5.25, -2], [-2, 8 / 3]])
    assert c.check()
    assert replace(c, a=0.5, b=0.5).matrix()[1, 1] == -7
    with pytest.raises(ValueError, match="each must be positive"):
        replace(c, a=0).matrix()
    with pytest.raises(ValueError, match="overflow"):
        replace(c, eps_a=1e200).matrix()
    largest = np.finfo(float).max
    assert replace(c, eps_a=largest, a=largest).matrix()[0, 0] == -largest


@pytest.mark.parametrize("name", "PQRW")
def test_an_asymmetric_matrix_is_rejected(name):
    I = np.eye(2)
    c = lq.Certificate(I / 2, I, I, I, I, 0, 0, 0 * I, 2 * I, 0, 0, 5)
    assert c.check()
    assert not replace(c, **{name: getattr(c, name) + 1e-15 * np.eye(2, k=1)}).check()


@pytest.mark.parametrize(("name", "value"), [("P", np.eye(3)), ("a", np.nan), ("gain", np.inf), ("A", [])])
def test_a_malformed_field_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        replace(SOUND, **{name: value}).check()


def test_only_what_passes_the_check_is_issued():
    c = certificate(0)
    again = issue(c, c.gain, c.P, c.a, c.b)
    assert again.cost_bound == c.cost_bound
    assert not any(M.flags.writeable for M in (again.A, again.gain, again.P))
    assert issue(c, c.gain, 0.99 * c.P, c.a, c.b) is None
    assert issue(c, c.gain, c.P, math.inf, c.b) is None
    assert issue(c, c.gain, c.P * math.nan, c.a, c.b) is None
    assert issue(replace(c, W=-c.W), c.gain, c.P, c.a, c.b) is None  # the bound is infinite


def test_exponent():
    assert _exponent(np.array([[1.0, -8], [0, 3]])) == 4


@pytest.mark.parametrize(
    ("W", "rise"),
    [
        ([[2, 0], [0, 0]], [0, 0]),
        ([[1, 1], [1, 1]], [1e-14, 1e-14]),
        ([[1e12, 1], [1, 1e-12]], [1e-2, 1e-26]),
        ([[1e-300, 1e-300], [1e-300, 1e-300]], [1e-314, 1e-314]),
        ([[1, 1, 0], [1, 1, 0], [0, 0, 0]], [1e-14, 1e-14, 0]),
        ([[2, 1, 0], [1, 2, 1], [0, 1, 2]], [2e-14, 2e-14, 2e-14]),
        ([[4, 0], [0, -1e-23]], [4e-14, 4e-22]),
        ([[4, 1e-12], [1e-12, 0]], [4e-14, 4e-22]),
    ],
)
def test_a_covariance_is_raised_just_enough_to_be_semidefinite(W, rise):
    W = np.array(W, float)
    raised, noisy = _covering(W), W.any(axis=0)
    assert_allclose(raised - W, np.diag(rise), rtol=0.03)
    assert is_definite(exact(raised[noisy][:, noisy]))


@pytest.mark.parametrize("W", [[[1, 2], [2, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]])
def test_an_indefinite_covariance_has_no_bound(W):
    assert _trace_bound(np.eye(2), np.array(W, float)) == math.inf


@pytest.mark.parametrize(
    ("p", "w"), [(1, 1), (1e200, 1e-250), (1e-200, 1e250), (1e-160, 1e-160), (1e-200, 1e-200)]
)
def test_the_trace_is_rounded_up(p, w):
    for root in np.random.default_rng(0).standard_normal((6, 3, 3)):
        P, W = p * (root @ root.T), w * np.diag(root[0] ** 2 * [1, 1, 0])
        trace = (exact(P) @ exact(W)).trace()
        assert trace <= _trace_bound(P, W) <= trace * Fraction(1 + 1e-14) + Fraction(1e-323)


def test_the_trace_is_bounded_in_any_order_of_summation():
    """Summed from the left each small term is lost, so the bound must allow for that whatever BLAS does."""
    P = np.diag([1.0] + [2.0**-53] * 15)
    assert _trace_bound(P, np.eye(16)) >= sum(exact(P.diagonal())) + Fraction(15, 2**53)


def test_the_adaptive_bound_is_for_the_noise_level_of_the_model():
    """The scalar optimum is the least (q + r k^2) / (1 - (|a - b k| + eps_a + eps_b |k|)^2), at k = 0."""
    one = np.eye(1)
    robust = doubling._Learner(one, one, one, "robust", 1, 1, None, 0.05)
    model = lq.Identification(0 * one, one, 0.5, 0.5, 0.05, 3.0, 100, "")
    gain, bound = robust.synthesise(model)
    assert gain == 0
    assert 9 / 0.75 <= bound <= 9 / 0.75 * 1.002
    assert robust.synthesise(replace(model, eps_a=1.0)) == (None, None)
    trusting = replace(robust, method="certainty_equivalent")
    assert trusting.synthesise(replace(model, eps_a=1.0)) == (0, None)


def test_a_certificate_survives_json_and_owns_its_numbers():
    A = np.array([[1.1]])
    result = lq.robust_lqr(A, 1, 1, 1, eps_a=0.1, eps_b=0.1)
    A[:] = result.gain[:] = 9
    text = json.dumps(dataclasses.asdict(result.certificate), default=np.ndarray.tolist)
    assert lq.Certificate(**json.loads(text)).check()


def test_a_singular_noise_covariance_is_covered():
    W = np.outer([1.0, 1 / 3], [1.0, 1 / 3])
    c = lq.robust_lqr(np.eye(2), np.eye(2), np.eye(2), np.eye(2), eps_a=0.1, eps_b=0.1, W=W).certificate
    assert is_true(c)
    assert c.cost_bound == pytest.approx(np.trace(c.P @ W), rel=1e-9)
