"""Sums without end, taken to converge, through their partial sums."""

import pytest
from sympy import Abs, Eq, S, oo
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import prove
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import index
from bellproof.derivations.prover.tactics import series as tactic
from bellproof.derivations.prover.tactics.series import proves_limit
from bellproof.derivations.prover.work import allowance
from tests.prover.situations import each, normal, read, situation, total, when
from tests.prover.symbols import K, P, V, a, beta, c, i, j, k, m, n, r, t, x, y

DISCOUNT = (beta > 0, beta < 1)


def series(body, low=0):
    return total(body, low, oo)


def G(time):
    return series(beta**i * r[time + i])


def follows(lhs, rhs, *given, relation="="):
    with allowance(100_000):
        return proves_limit(situation(*given), read(lhs - S(rhs)), relation)


TRUE = {
    "the return": (G(t), r[t] + beta * G(t + 1)),
    "n steps": (G(t), total(beta**i * r[t + i], 0, n - 1) + beta**n * G(t + n), beta > 0),
    "a shift": (series(x[i], k), series(x[i + k])),
    "by its definition": (V[t], r[t] + beta * V[t + 1], each(Eq(V[k], G(k)), 0, oo), t >= 0),
    "two subscripts": (
        series(x[i] * x[i + 1] * total(P[i + j, j], 1, K, j)),
        x[0] * x[1] * total(P[j, j], 1, K, j) + series(x[i + 1] * x[i + 2] * total(P[i + j + 1, j], 1, K, j)),
    ),
    "a head": (series(when(i <= k, x[i])), total(x[i], 0, k)),
    "occupancy": (
        total((1 - beta) * series(beta**i * P[i, j]), 1, K, j),
        1,
        each(Eq(total(P[k, j], 1, K, j), 1), 0, oo),
        *DISCOUNT,
    ),
    "terms out of step": (series(x[i] + y[i + 1]), series(x[i]) + series(y[i + 1])),
    "aligned by the lowest": (
        series(x[i] + x[i] * y[i + 1]),
        x[0] + series(x[i + 1]) + series(x[i] * y[i + 1]),
    ),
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


def test_a_bound_survives_the_limit_but_not_its_strictness():
    bounded = (each(Abs(r[k]) <= c, 0, oo), *DISCOUNT)
    assert follows(c / (1 - beta), Abs(G(0)), *bounded, relation=">=")
    assert not follows(c, Abs(G(0)), *bounded, relation=">=")
    telescoped = series(1 / i - 1 / (i + 1), 1)
    assert follows(1, telescoped, relation=">=")
    assert not follows(1, telescoped, relation=">")
    assert not follows(1, telescoped, relation="!=")


def test_it_is_named_only_where_there_is_a_series():
    plain, endless = situation(), situation()
    assert not proves_limit(plain, read(a - a), "=")
    assert not proves_limit(plain, read(series(x[i])), "=")
    assert proves_limit(endless, read(series(2**-i) - 2), "=")
    assert ["the limit of the partial sums" in one.methods for one in (plain, endless)] == [False, True]
    assert not follows(a, a, Eq(c, G(0)))


@pytest.mark.parametrize(
    ("poly", "kind", "cases"),
    [
        (n - k, "integer", 1),
        (k - n, "integer", 1),
        (k, "integer", 2),
        (n - m - 1, "integer", 2),
        (n + a, "zero", 2),
    ],
    ids=str,
)
def test_only_a_case_that_large_ends_leave_behind_is_dropped(monkeypatch, poly, kind, cases):
    start, seen = situation(), []

    def algebra(case, goal):
        if case is start:
            raise Split(read(poly), kind)
        seen.append(case)
        return True

    monkeypatch.setattr(tactic, "by_algebra", algebra)
    assert tactic._eventually(start, read(x[n] + x[k]), "=", index(n))
    assert len(seen) == cases
    assert cases == 2 or seen[0].context().entails(read(n - k - int(poly == k - n)))


@pytest.mark.parametrize(
    ("node", "dies"),
    [
        (a * n**3 / 2**n, True),
        ((-beta) ** n, True),
        (a / n, False),
        (2**n * beta**n, False),
        (x[n] / 2**n, False),
        (beta ** (1 / n), False),
        ((2 * n - 1) ** n / 2**n, False),
        (n**n / 2**n, False),
    ],
    ids=str,
)
def test_what_is_seen_to_die_away(node, dies):
    (monomial,) = normal(node, *DISCOUNT).terms
    assert tactic._dies_away(situation(*DISCOUNT).context(), monomial, index(n)) == dies


def test_convergence_is_reported_as_a_condition():
    result = prove(G(t), r[t] + beta * G(t + 1), where={t: (0, oo)})
    assert result.verdict == "proved"
    assert {condition.lhs.args[0] for condition in result.conditions if condition.has(oo)} == {G(t), G(t + 1)}
