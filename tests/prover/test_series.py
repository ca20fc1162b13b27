"""Sums without end, taken to converge, through their partial sums."""

import pytest
from sympy import KroneckerDelta as delta
from sympy import S, oo

from bellproof.derivations.prover.tactics.series import proves_limit
from bellproof.derivations.prover.work import allowance
from tests.prover.situations import read, situation, total, when
from tests.prover.symbols import K, P, V, a, beta, c, i, j, k, r, t, x, y

DISCOUNT = (beta > 0, beta < 1)


def series(body, low=0):
    return total(body, low, oo)


def G(time):
    return series(beta**i * r[time + i])


def follows(lhs, rhs, *given):
    with allowance(100_000):
        return proves_limit(situation(*given), read(lhs - S(rhs)))


TRUE = {
    "the return": (G(t), r[t] + beta * G(t + 1)),
    "a shift": (series(x[i], k), series(x[i + k])),
    "linearity": (series(x[i] + a * y[i]), series(x[i]) + a * series(y[i])),
    "inside a finite sum": (total(series(P[i, j]), 1, K, j), series(total(P[i, j], 1, K, j))),
    "a square": (series(x[i]) * series(x[i], 1), series(x[i]) * (series(x[i]) - x[0])),
    "a constant reward": (series(beta**i * (r[i] + c * i)), G(0) + c * beta / (1 - beta) ** 2, *DISCOUNT),
}

FALSE = {
    "a tail that needn't vanish": (series(x[i + 1] - x[i]), -x[0]),
    "nor when discounted": (series(beta**i * (beta * V[i + 1] - V[i])), -V[0], *DISCOUNT),
    "ratio 1": (series(beta**i * (1 - beta)), 1, beta > 0, beta <= 1),
    "ratio -1": (series(beta**i * (1 - beta)), 1, beta >= -1, beta < 0),
    "a large index is not every index": (series(x[i], k), series(x[i])),
    "a step is not continuous": (when(series(2**-i * x[0] ** 2) >= 2 * x[0] ** 2), delta(x[0], 0)),
    "no series": (a, a + 1),
}


@pytest.mark.parametrize("name", TRUE)
def test_true(name):
    lhs, rhs, *given = TRUE[name]
    assert follows(lhs, rhs, *given)
    assert not follows(lhs, rhs + 1, *given)


@pytest.mark.parametrize("name", FALSE)
def test_false(name):
    assert not follows(*FALSE[name])
