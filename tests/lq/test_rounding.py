"""Rounding-error bounds and the proof of definiteness, against exact rational arithmetic."""

import contextlib
from fractions import Fraction

import numpy as np
import pytest

from bellproof.solvers.lq.robust import rounding
from bellproof.solvers.lq.robust.rounding import Ball, blocks
from tests.lq.rational import exact, is_definite

EPS, TINY = 2.0**-52, 2.0**-500


def ball(mid, radius=0.0):
    mid = np.array(mid, float, ndmin=2)
    return Ball(mid, np.zeros(mid.shape) + radius)


def encloses(result, value):
    return (abs(exact(result.mid) - value) <= exact(result.radius)).all()


@pytest.mark.parametrize("spread", [0, 8, 170])
def test_balls_enclose_the_exact_result(spread):
    rng = np.random.default_rng(spread)
    for _ in range(15):
        powers = rng.integers(-spread, min(spread, 50) + 1, (3, 3, 3))
        X, Y, Z = rng.standard_normal((3, 3, 3)) * 10.0**powers
        radii = rng.choice([0, 0.01]) * np.abs([X, Y, Z])
        x, y, z = (Ball(M, radius + TINY) for M, radius in zip((X, Y, Z), radii, strict=True))
        X, Y, Z = exact([X, Y, Z]) + exact(radii * rng.choice([-1, 1], radii.shape))
        assert encloses(x @ y, X @ Y)
        assert encloses(x - y, X - Y)
        assert encloses(x.T @ (y + z) @ x, X.T @ (Y + Z) @ X)


@pytest.mark.parametrize("value", [Fraction(1, 3), Fraction(-(10**30), 7), Fraction(1, 10**400)])
def test_a_ball_around_a_float_holds_what_rounds_to_it(value):
    assert encloses(Ball.around(np.array([[float(value)]])), value)


@pytest.mark.parametrize(
    ("operation", "error", "roundings"),
    [
        (lambda: ball(0, 0.25) + ball(0, 0.75), 1, 3),
        (lambda: ball(-(2.0**51)) - ball(2.0**51), 1, 3),  # EPS |sum|
        (lambda: ball(-0.5, 0.5) @ ball(-0.0, 1), 1, 5),
        (lambda: ball(0, 0.5) @ ball(-1, 1), 1, 5),
        (lambda: ball([-1, 1]) @ ball([[2.0**50], [-(2.0**50)]]), 1, 6),  # 2 EPS |X| |Y|
    ],
)
def test_a_radius_is_the_textbook_bound_and_covers_its_own_roundings(operation, error, roundings):
    """Two roundings more come from applying the allowance itself."""
    assert operation().radius == error * (1 + (roundings + 2) * EPS)


def test_underflow_is_covered():
    assert encloses(ball(1e-200) @ ball(1e-200), Fraction(1e-200) ** 2)


def test_blocks_are_laid_out_symmetrically():
    below = Ball(np.array([[2.0, 3]]), np.array([[0.2, 0.3]]))
    joined = blocks(ball(np.eye(2), 0.1), below, ball(4, 0.4))
    assert joined.mid.tolist() == [[1, 0, 2], [0, 1, 3], [2, 3, 4]]
    assert joined.radius.tolist() == [[0.1, 0.1, 0.2], [0.1, 0.1, 0.3], [0.2, 0.3, 0.4]]


def test_definiteness_where_floating_point_cholesky_is_fooled():
    rng, fooled = np.random.default_rng(0), 0
    for _ in range(80):
        C = rng.standard_normal((4, 3)) * 10.0 ** rng.integers(-20, 20, (4, 1))
        M = C @ C.T
        if not is_definite(exact(M)):
            assert not Ball.around(M).is_positive_definite()
            with contextlib.suppress(np.linalg.LinAlgError):
                fooled += np.linalg.cholesky(M).any()
        assert Ball.around(M + 1e-13 * np.diag(M.diagonal())).is_positive_definite()
    assert fooled > 2


def pair(gap):
    """Its least eigenvalue is gap EPS."""
    return [[1, gap * EPS - 1], [gap * EPS - 1, 1]]


@pytest.mark.parametrize(
    ("matrices", "proved"),
    [
        (ball(np.eye(2), [[0, 1], [1, 0]]), False),
        (ball(np.eye(2), [[0, 0.98], [0.98, 0]]), True),
        (ball(np.diag([1e-20, 1e20]), np.diag([0.98e-20, 0.98e20])), True),
        (ball(np.diag([1, -1])), False),
        (ball(1, 1), False),
        (ball(1, np.inf), False),
        (ball(1, np.nan), False),
        (ball(np.inf), False),
        (ball(pair(25)), True),  # the Cholesky factor and its square need n (2n + 8) EPS
        (ball(pair(23.5)), False),
        (ball([[1, 0.7], [0.7 + 1e-9, 1]]), True),  # products are symmetric only up to rounding
        (ball([[1, 0.7 + 1e-9], [0.7, 1]]), True),
    ],
)
@np.errstate(all="ignore")
def test_definiteness_is_decided_close_to_the_edge(matrices, proved):
    assert matrices.is_positive_definite() is proved


@pytest.mark.parametrize(
    ("matrices", "proved"),
    [
        (ball([[1, 2], [2, 1]]), False),
        (ball([[1, -2], [-2, 1]]), False),
        (ball(np.diag([1, -1])), False),
        (ball(np.eye(2), 0.5), False),
        (ball(0), False),
        (ball(pair(6.5)), False),  # 2 EPS from the subtraction, and 5 from the row sum
        (ball(pair(7.5)), True),
        (ball(1, 1 - 11.5 * EPS), False),  # 2 EPS from the scaling, 6 from the subtraction, 4 from the sum
        (ball(1, 1 - 12.5 * EPS), True),
    ],
)
def test_with_a_useless_factor_only_diagonal_dominance_is_believed(monkeypatch, matrices, proved):
    monkeypatch.setattr(rounding, "cholesky", lambda U: U.fill(0) or True)
    assert matrices.is_positive_definite() is proved


def test_a_wrong_factor_proves_nothing(monkeypatch):
    monkeypatch.setattr(rounding, "cholesky", lambda U: np.copyto(U, 1e9 * np.eye(2)) or True)
    assert not ball(-np.eye(2)).is_positive_definite()
