"""The rigorous check against exact rational arithmetic."""

import dataclasses
import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import lq
from bellproof.solvers.lq.rounding import Ball

exact = np.vectorize(Fraction, otypes=[object])


def is_definite(M):
    """By Gaussian elimination, without rounding."""
    while len(M):
        if M[0, 0] <= 0:
            return False
        M = M[1:, 1:] - np.outer(M[1:, 0], M[0, 1:]) / M[0, 0]
    return True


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


@pytest.mark.parametrize("seed", [0, 4, 8])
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


def test_an_inequality_that_holds_for_the_wrong_reason_is_rejected():
    sound = lq.Certificate(0.5, 1, 1, 1, 1, 0.1, 0.1, 0, 2, 0.05, 0.05, 2.5)
    assert sound.check()
    nominal = replace(sound, eps_a=0, eps_b=0, a=0, b=0)
    assert nominal.check()
    for unsound in (
        replace(sound, a=0),
        replace(sound, b=0),
        replace(sound, a=-0.01),
        replace(sound, eps_a=-0.1),
        replace(sound, a=5e-324),
        replace(sound, A=1e308, B=-1e308, gain=1e308),
        replace(nominal, A=2, P=-1),
        replace(nominal, A=2, Q=-10),
    ):
        assert not unsound.check()
    c = certificate(1)
    assert not replace(c, P=c.P + 1e-15 * np.eye(2, k=1)).check()
    assert not replace(c, W=c.W - 0.9 * np.diag(c.W.diagonal())).check()
    for name, value in (("P", np.eye(3)), ("a", np.nan), ("gain", c.gain * np.inf)):
        with pytest.raises(ValueError, match=f"^{name}"):
            replace(c, **{name: value}).check()


def test_a_certificate_survives_json_and_owns_its_numbers():
    A = np.array([[1.1]])
    result = lq.robust_lqr(A, 1, 1, 1, eps_a=0.1, eps_b=0.1)
    A[:] = result.gain[:] = 9
    text = json.dumps(dataclasses.asdict(result.certificate), default=np.ndarray.tolist)
    assert lq.Certificate(**json.loads(text)).check()


@pytest.mark.parametrize("spread", [0, 8, 170])
def test_balls_enclose_the_exact_result(spread):
    rng = np.random.default_rng(spread)
    for _ in range(30):
        X, Y, Z = rng.standard_normal((3, 4, 4)) * 10.0 ** rng.integers(
            -spread, min(spread, 50) + 1, (3, 4, 4)
        )
        radii = rng.choice([0, 0.01]) * np.abs([X, Y, Z])
        x, y, z = (Ball(M, radius + 2.0**-500) for M, radius in zip((X, Y, Z), radii, strict=True))
        X, Y, Z = exact([X, Y, Z]) + exact(radii * rng.choice([-1, 1], radii.shape))
        for ball, value in ((x @ y, X @ Y), (x - y, X - Y), (x.T @ (y + z) @ x, X.T @ (Y + Z) @ X)):
            assert (abs(exact(ball.mid) - value) <= exact(ball.radius)).all()


def test_definiteness_where_floating_point_cholesky_is_fooled():
    rng, fooled = np.random.default_rng(0), 0
    for _ in range(200):
        C = rng.standard_normal((4, 3)) * 10.0 ** rng.integers(-20, 20, (4, 1))
        M = C @ C.T
        if not is_definite(exact(M)):
            assert not Ball.around(M).is_positive_definite()
            try:
                np.linalg.cholesky(M)
                fooled += 1
            except np.linalg.LinAlgError:
                pass
        assert Ball.around(M + 1e-12 * np.diag(M.diagonal())).is_positive_definite()
    assert fooled > 5
    assert not Ball(np.eye(2), np.array([[0, 1.0], [1, 0]])).is_positive_definite()


def test_nothing_rests_on_the_cholesky_factor(monkeypatch):
    monkeypatch.setattr("bellproof.solvers.lq.rounding.cholesky", lambda U: True)
    assert not Ball.around(np.array([[1.0, 2], [2, 1]])).is_positive_definite()


def test_a_singular_noise_covariance_is_covered():
    W = np.outer([1.0, 1 / 3], [1.0, 1 / 3])
    c = lq.robust_lqr(np.eye(2), np.eye(2), np.eye(2), np.eye(2), eps_a=0.1, eps_b=0.1, W=W).certificate
    assert is_true(c)
    assert c.cost_bound == pytest.approx(np.trace(c.P @ W), rel=1e-9)
