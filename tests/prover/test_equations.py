"""Each way of showing that a Poly is zero, on a claim that needs it and on one that is a little wrong."""

import pytest
from sympy import Abs, Eq, Max, S, Sum, exp
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover.tactics import equations, smt
from bellproof.derivations.prover.tactics.equations import proves_zero
from bellproof.derivations.prover.work import allowance
from tests.prover.situations import each, normal, read, situation, total
from tests.prover.symbols import P, a, b, beta, c, d, i, j, k, l, n, p, q, x, y, z

ROWS = each(Eq(total(P[k, j], 1, n, j), 1), 1, n)
FLOW = each(Eq(d[k], (1 - beta) * p[k] + beta * total(d[i] * P[i, k])), 1, n)
STEP = each(Eq(z[k], z[k - 1] + x[k]), 1, n)
BALANCE = each(Eq(p[k] * x[k] - q[k], 0), 1, n)


def follows(lhs, rhs, *given):
    with allowance(100_000):
        return proves_zero(situation(*given), read(lhs - S(rhs)))


@pytest.fixture
def no_solver(monkeypatch):
    monkeypatch.setattr(smt, "follows", lambda *arguments: False)


TRUE = {
    "one normal form": ((a + b) ** 2 / (a**2 - b**2), (a + b) / (a - b)),
    "a delta of indices": (delta(k, l) * x[k], delta(k, l) * x[l]),
    "summed": (total(p[i] * x[i] * y[i]), total(q[i] * y[i]), BALANCE),
    "scaled": (3 * q[1] + q[n], 3 * p[1] * x[1] + p[n] * x[n], BALANCE),
    "two equations": (2 * x[1], 3 * a, each(Eq(x[k] + y[k], a)), each(Eq(2 * x[k] + 4 * y[k], a))),
    "a chain of steps": (z[4], z[0] + x[1] + x[2] + x[3] + x[4], each(Eq(z[k] - z[k - 1], x[k]), 1, 4)),
    "an end of the range": (k * q[k], k * p[k] * x[k], BALANCE, k >= 0, k <= n),
    "occupancy": (total(d[i]), 1, ROWS, FLOW, Eq(total(p[i]), 1), beta < 1),
    "inside a function": (exp(z[n]), exp(z[n - 1]) * exp(x[n]), STEP),
    "twice inside a function": (exp(z[n]), exp(z[n - 2] + x[n - 1] + x[n]), STEP, n >= 2),
    "cut in the middle": (total(x[i], 1, k) + total(x[i], k + 1), total(x[i]), k >= 1, k <= n),
    "a row and one more": (total(P[1, i], 0), 1 + P[1, 0], ROWS),
    "and a definition": (total(P[1, i], 0), 1 + P[1, 0], ROWS, each(Eq(y[k], 1))),
    "through other entries": (z[4], z[0], each(Eq(z[k] - z[k - 1], 0), 1, 4)),
    "cut, and an equation": (
        total(x[i], 1, k) + total(x[i], k + 1) + q[1],
        total(x[i]) + p[1] * x[1],
        BALANCE,
        k >= 3,
        k <= n - 3,
    ),
    "columns from rows": (Sum(P[i, j], (i, 1, n), (j, 1, n)), n, ROWS),
}

FALSE = {
    "outside the range": (total(p[i] * x[i], 0), total(q[i], 0), BALANCE),
    "an end of the range": (q[k], p[k] * x[k], BALANCE, k >= 0, k <= n),
    "an inequality is no equation": (total(x[i]), total(y[i]), each(x[k] >= y[k], 1, n)),
    "nor inside a function": (exp(x[1]), exp(y[1]), each(x[k] >= y[k])),
    "occupancy without discount": (total(d[i]), 1, ROWS, FLOW, Eq(total(p[i]), 1), beta <= 1),
    "inside a function, outside the range": (exp(z[n + 1]), exp(z[n] + x[n + 1]), STEP),
    "inside a function, at an end": (exp(z[n - 1]), exp(z[n - 2] + x[n - 1]), STEP),
    "cut outside": (total(x[i], 1, k) + total(x[i], k + 1), total(x[i]), k >= 1),
}


@pytest.mark.parametrize("name", TRUE)
def test_by_algebra(name, no_solver):
    lhs, rhs, *given = TRUE[name]
    assert follows(lhs, rhs, *given)
    assert not follows(lhs, rhs + 1, *given)


@pytest.mark.parametrize("name", FALSE)
def test_what_does_not_follow(name, no_solver):
    assert not follows(*FALSE[name])


def test_real_arithmetic():
    assert follows(Max(a, b), a, a - b >= c**2)
    assert follows(Abs(a + b) + Abs(a - b), 2 * Max(Abs(a), Abs(b)))
    assert follows(a, 0, a**2 + b**2 <= 0)
    assert not follows(a, 0, a**2 - b**2 <= 0)


def test_the_solver_is_not_asked_about_plain_algebra(monkeypatch):
    monkeypatch.setattr(smt, "follows", lambda *arguments: pytest.fail("asked"))
    assert not follows(a, b)


def test_a_multiple_has_to_be_linear_in_the_sum():
    whole, context = total(x[i]), situation(a > 0).context()
    line, square = normal(whole - 1), normal(whole**2 - 1)
    assert equations._is_multiple(context, line * read(a), line)
    assert not equations._is_multiple(context, square, line)
    assert not equations._is_multiple(context, line, square)


def test_the_solver_is_asked_about_a_kink(monkeypatch):
    monkeypatch.setattr(smt, "follows", lambda *arguments: True)
    assert follows(Abs(a), b)
