"""Inequalities by the proof alone: with no induction, and no numerical audit to hide an unsound rule."""

import pytest
from sympy import Abs, Eq, Le, Lt, Ne, exp, log, sqrt
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Maximum, Minimum
from bellproof.derivations.prover.algebra.terms import is_zero
from bellproof.derivations.prover.tactics import inequalities, smt
from bellproof.derivations.prover.tactics.inequalities import proves_sign
from bellproof.derivations.prover.work import allowance
from tests.prover.situations import each, fact, read, situation, total
from tests.prover.symbols import K, P, a, b, c, i, j, k, l, n, p, q, x, y


def le(lhs, rhs):
    return Le(lhs, rhs, evaluate=False)


def lt(lhs, rhs):
    return Lt(lhs, rhs, evaluate=False)


def over(body, index=i):
    return total(body, high=K, index=index)


def top(body, index=i):
    return Maximum(body, (index, 1, K))


def argued(claim, *given, **options):
    goal = fact(claim)
    with allowance(300_000):
        return proves_sign(situation(*given), goal.poly, goal.relation, **options)


@pytest.fixture
def without_z3(monkeypatch):
    monkeypatch.setattr(smt, "follows", lambda *_: False)


WITHIN = (k >= 1, k <= K)
SIMPLEX = (Eq(over(p[i]), 1), each(p[k] >= 0))
CHAIN = (each(Eq(over(P[k, j], j), 1)), each(each(P[k, l] >= 0, index=l)))
mean, Z = over(p[i] * x[i]), over(exp(x[i]))

BY_SIGNS = [
    (le(0, (a + 1) ** 2), True),
    (le(1 / a, 0), Ne(a, 0), False),
    (Ne(over(x[i]), over(y[i])), each(Ne(x[k], y[k])), False),
    (le(a * log(Z), a * c), exp(c) <= Z, False),
    (le(c, 2 * log(Z)), exp(c / 2) <= Z, True),
    (le(0, a**2), True),
    (lt(0, a**2), False),
    (le(0, (a + 1) ** 2 - 2 * a), True),
    (Ne(a**2 + 1, 0), True),
    (Ne(over(x[i] ** 2 - 2 * x[i] + y[i] ** 2) + 2 * over(x[i]), 0), False),
    (le(1 / (n + 1), 1 / n), True),
    (le(1 / n, 1 / (n + 1)), False),
    (le(1 / a + 1 / a**3, 0), a < 0, True),
    (le(0, 1 / a + 1 / a**3), a < 0, False),
    (le(1 / (a * n), 1 / a), False),
    (le(1 / a, 1 / (a * n)), False),
    (le(delta(k, l), 1), True),
    (le(over(x[i]), Abs(over(x[i]))), True),
    (le(Abs(over(x[i])), over(x[i])), False),
    (le(Abs(over(x[i])), -over(x[i])), False),
    (le(top(over(P[i, j], j)), c), each(over(P[k, j], j) <= c), True),
    (le(top(over(P[i, j], j)), 0), each(each(P[k, l] <= 0, index=l)), True),
    (le(over(P[k, j], j), top(over(P[i, j], j))), *WITHIN, True),
    (le(over(P[k, j], j), top(over(P[i, j], j))), k >= 1, False),
    (le(a * over(P[k, j], j), a * top(over(P[i, j], j))), *WITHIN, False),
    (le(top(over(P[i, j], j)), over(P[k, j], j)), *WITHIN, False),
    (le(top(over(P[i, j], j)), top(over(P[i, j] + x[j] ** 2, j))), True),
    (le(over(x[i]), over(y[i])), each(x[k] <= y[k]), True),
    (Ne(over(x[i]), over(y[i])), each(x[k] < y[k]), True),
    (Ne(over(y[i]), over(x[i])), each(x[k] < y[k]), True),
    (Ne(over(y[i]), over(x[i])), each(x[k] <= y[k]), False),
    (le(over(Abs(over(x[i] * P[i, j])), j), over(Abs(x[i]))), *CHAIN, True),
    (le(over(Abs(x[i])), over(Abs(over(x[i] * P[i, j])), j)), *CHAIN, False),
    (le(log(Z), c), exp(c) >= Z, True),
    (le(c, log(Z)), exp(c) <= Z, True),
    (le(2 * c, 2 * log(Z)), exp(c) >= Z, False),
    (le(a * log(Z), a * c), exp(c) >= Z, False),
    (le(a * c, a * log(Z)), exp(c) >= Z, False),
    (le(a**n, b**n), a > 0, b > 0, log(a) <= log(b), n * log(a) <= n * log(b), True),
    (le(b**n, a**n), a > 0, b > 0, n * log(a) <= n * log(b), False),
    (le(c * exp(a), exp(b)), Ne(c, 0), b - a >= log(Abs(c)), False),
]

TRUE = [
    (Ne(a + b, 1), (a + b) ** 2 >= 2),
    (le(2 * top(over(P[i, j], j)) - 1, top(over(P[i, j], j)) ** 2),),
    (le(2 * a * b, a**2 + b**2),),
    (Ne(a * b, 1), a < 0, b > 0),
    (le(exp(-a), b), b > 0, a >= -log(b)),
    (le((1 - a) ** n, exp(-a * n)), a > 0, a < 1),
    (le(Abs(over(x[i])), over(Abs(x[i]))),),
    (le(Abs(over(x[i])) ** 3, 8), over(x[i]) <= 2, over(x[i]) >= -2),
    (le(top(x[i] + y[i]), top(x[i]) + top(y[i])),),
    (le(mean, top(x[i])), *SIMPLEX),
    (le(Minimum(x[i], (i, 1, K)), mean), *SIMPLEX),
    (le(over(sqrt(x[i])), sqrt(K * n)), each(x[k] >= 0), Eq(over(x[i]), n)),
    (le(log(Z), top(x[i]) + log(K)),),
    (le(over(Abs(over((p[i] - q[i]) * P[i, j])), j), over(Abs(p[i] - q[i]))), *CHAIN),
]


@pytest.mark.parametrize("case", BY_SIGNS)
def test_the_reductions_and_signs_alone(without_z3, case):
    assert argued(*case[:-1]) == case[-1]


@pytest.mark.parametrize("statements", TRUE)
def test_with_real_arithmetic(statements):
    assert argued(*statements)


def test_a_proof_has_only_so_many_steps(without_z3):
    claim = le(over(x[i]), over(y[i])), each(x[k] <= y[k])
    assert [argued(*claim, steps=steps) for steps in range(3)] == [False, False, True]
    assert not argued(le(0, a**2), steps=0)
    assert argued(le(0, a**2), steps=1)


def reductions(goal, *given, compared=(), named=0):
    case = situation(*given).new_indices(named)[0]
    context, poly = case.settled(read(goal))
    return case, list(inequalities._reductions(case, context, poly, ">", compared))


def test_what_is_left_as_it_is():
    assert not reductions(Abs(a) + top(x[i]) + log(a) + exp(a))[1]
    assert not reductions(a - b, a > 0, b > 0)[1]
    assert not reductions(exp(a) - Z, compared=(read(Z).atom, situation().context().normal(read(Z)).atom))[1]
    assert not reductions(exp(a) - b - c, b > 0, c > 0)[1]


def test_a_step_says_what_it_did():
    assert reductions(log(Z) - over(y[i]))[0].methods == [
        "comparing the sums term by term",
        "the monotonicity of exp",
    ]


def surpluses(outer, scale, *given):
    context = situation(*given).context()
    return list(inequalities._surpluses(context, context.normal(read(outer)).atom, read(scale)))


@pytest.mark.parametrize(
    ("outer", "scale", "given", "surplus"),
    [
        (over(x[i]), n, [each(2 * x[k] >= y[k])], n * over(x[i] - y[i] / 2)),
        (over(x[i]), -n, [each(x[k] <= c)], n * over(c - x[i])),
        (over(x[i]), a, [each(x[k] <= c)], None),
        (over(x[i]), n, [each(x[k] <= c)], None),
        (over(x[i]), n, [each(x[k] >= 0)], None),
        (over(x[i]), n, [each(Ne(x[k], c))], None),
        (over(x[i]), n, [each(x[k] * y[k] >= c)], None),
        (over(x[i]), n, [each(x[k] >= c, low=2)], None),
        (over(x[i]), n, [each(Eq(x[k] + x[k] ** 2, c))], None),
        (over(x[i] ** 2), n, [each(x[k] >= c)], None),
        (over(x[i] * y[i]), n, [each(x[k] >= c)], None),
        (over(x[i] * y[i] ** 2), n, [each(x[k] >= c)], n * over((x[i] - c) * y[i] ** 2)),
        (a, n, [a >= c], None),
        (a, n, [a >= over(x[i])], n * (a - over(x[i]))),
        (
            x[l],
            a,
            [each(Eq(x[k] + x[k] ** 2, over(P[k, i]) + over(P[i, k]))), l >= 1, l <= K],
            a * (x[l] + x[l] ** 2 - over(P[l, i]) - over(P[i, l])),
        ),
        (over(Abs(x[i] + y[i])), -n, [], None),
        (over(log(over(P[i, j])), j), -n, [], None),
        (
            over(Abs(a + over(2 * P[i, j] - x[i])), j),
            -n,
            [],
            n * over(Abs(a) + over(Abs(2 * P[i, j] - x[i])) - Abs(a + over(2 * P[i, j] - x[i])), j),
        ),
    ],
)
def test_a_bound_is_put_in_only_on_the_side_that_loses(outer, scale, given, surplus):
    found = surpluses(outer, scale, *given)
    assert len(found) == (surplus is not None)
    assert all(is_zero(situation(*given).context().normal(one - read(surplus))) for one in found)


def test_the_surplus_is_taken_off_the_goal():
    goal, given = over(x[i] * y[i] ** 2) + total(p[i]), each(x[k] >= c)
    case, found = reductions(goal, given, named=2)
    ((after, rest, relation, _),) = found[-1]
    assert (after.introduced, relation) == (3, ">")
    assert rest == case.context().normal(read(c * over(y[i] ** 2) + total(p[i])))
    assert len(reductions(goal, given, named=3)[1]) == len(found) - 1


@pytest.mark.parametrize(
    ("goal", "first"), [(over(x[i]), True), (Abs(a) + over(x[i]), True), (Abs(over(x[i])) + a, False)]
)
def test_z3_is_asked_once_and_first_unless_a_sum_is_hidden_from_it(monkeypatch, goal, first):
    calls = []
    monkeypatch.setattr(smt, "follows", lambda *_: calls.append("z3"))
    monkeypatch.setattr(inequalities, "_reductions", lambda *_: calls.append("reductions") or [])
    assert not argued(le(0, goal))
    assert calls == (["z3", "reductions"] if first else ["reductions", "z3"])


def test_denominators_are_cleared_but_for_exponentials():
    context = situation().context()
    goal, cleared = (context.normal(read(each)) for each in (exp(-a) - 1 / n, n * exp(-a) - 1))
    assert inequalities._cleared(context, goal) == cleared
