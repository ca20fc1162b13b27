"""Where an expression is defined."""

import pytest
from sympy import (
    Abs,
    And,
    Derivative,
    Determinant,
    Eq,
    Function,
    Ge,
    Gt,
    Identity,
    Implies,
    IndexedBase,
    Le,
    Lt,
    MatPow,
    Max,
    Ne,
    Or,
    Piecewise,
    Pow,
    Product,
    Rational,
    Sum,
    Symbol,
    Trace,
    exp,
    factorial,
    floor,
    log,
    oo,
    sqrt,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Expectation, ForAll, Maximum, Noise, PositiveSemidefinite
from bellproof.derivations.prover.conditions import conditions, is_integer
from tests.prover.symbols import A, B, C, K, a, b, c, i, j, k, l, m, n, over, t, v, w, x

f, counts = Function("f"), IndexedBase("counts", integer=True)
h = Symbol("h")
INTEGERS = frozenset({k, l, n, K, w, counts})


def held(relation, lhs, rhs=0):
    return relation(lhs, rhs, evaluate=False)


def when(guard, condition):
    return Implies(guard, condition, evaluate=False)


def test_integers_are_known_by_their_form():
    whole = [
        Rational(2),
        k - 2 * n * w[k],
        k**2,
        Pow(k, 0, evaluate=False),
        k**3 * Abs(k),
        Max(k, n),
        delta(a, b),
        floor(a),
    ]
    others = [Rational(1, 2), a, k / 2, k + a, 1 / n, sqrt(n), n**k, a**2, x[k], f(k), Abs(a), exp(k)]
    assert all(is_integer(each, INTEGERS) for each in whole)
    assert not any(is_integer(each, INTEGERS) for each in others)


CASES = {
    "a polynomial": (a**2 * exp(b) + Trace(A**2) + x[k], []),
    "a quotient": (1 / (1 + 1 / a), [Ne(a, 0), Ne(1 + 1 / a, 0)]),
    "a root": (sqrt(a), [a >= 0]),
    "a quotient by a root": (1 / sqrt(a), [a > 0]),
    "a real power": (a**b, [a > 0]),
    "a whole power": (a**k, [when(k < 0, Ne(a, 0))]),
    "a power that can't be negative": (a ** Abs(k), []),
    "a logarithm": (log(a), [a > 0]),
    "a logarithm to a base": (log(a, b, evaluate=False), [a > 0, b > 0, Ne(b, 1)]),
    "a subscript": (x[floor(1 / a)], [Ne(a, 0)]),
    "a factorial": (factorial(k) + factorial(a), [k >= 0]),
    "an inverse": (A.I, [Ne(Determinant(A), 0)]),
    "a power of a matrix": (A**k, [when(k < 0, Ne(Determinant(A), 0))]),
    "a matrix to the power 0": (MatPow(A, 0), []),
    "a matrix to a plain power": (MatPow(A, t), [when(t < 0, Ne(Determinant(A), 0))]),
    "a shape": (Trace(Identity(n - 1)) + Trace(Identity(counts[1])), [n - 1 >= 1, counts[1] >= 1]),
    "a matrix's entry": (B[k, 0] + B[0, l], [k >= 0, k < n, l >= 0, l < m]),
    "an entry taken for an integer": (delta(w[k], l), [Eq(floor(w[k]), w[k])]),
    "two such entries": (delta(w[k], w[l]), [Eq(floor(w[k]), w[k]), Eq(floor(w[l]), w[l])]),
    "entries that are what they seem": (delta(x[k], a) + delta(counts[k], l), []),
    "a maximum": (Maximum(x[i], (i, k, l)), [l >= k]),
    "a variance": (Expectation(a, Noise(a, 0, b)), [b >= 0]),
    "a covariance": (Expectation(v, Noise(v, 0, C)), [PositiveSemidefinite(C)]),
    "a branch": (Piecewise((log(a), b > 0), (0, True)), [when(b > 0, a > 0)]),
    "a branch that is its own condition": (Piecewise((log(a), a > 0), (0, True)), []),
    "a later branch": (
        Piecewise((0, b > 0), (sqrt(a), 1 / c > 1), (log(a), True)),
        [
            when(b <= 0, Ne(c, 0)),
            when(And(b <= 0, 1 / c > 1), a >= 0),
            when(And(b <= 0, 1 / c <= 1), a > 0),
        ],
    ),
    "no last branch": (Piecewise((1, a > 0), (2, b > 0)), [Or(a > 0, b > 0)]),
    "a branch that is never taken": (
        Piecewise((Piecewise((log(a), b <= 0), (0, True)) + 1, b > 0), (0, True)),
        [],
    ),
    "an implication": (Implies(1 / a > 1, Eq(c, log(b))), [Ne(a, 0), when(1 / a > 1, b > 0)]),
    "each term": (over(log(x[i]), i), [ForAll(x[i] > 0, (i, 1, K))]),
    "a bound exponent": (Product(a**i, (i, k, l)), [ForAll(when(i < 0, Ne(a, 0)), (i, k, l))]),
    "a factor free of the index": (Sum(x[i] / a, (i, k, l)), [Ne(a, 0)]),
    "a limit": (Sum(x[i], (i, 1, floor(1 / a))), [Ne(a, 0)]),
    "a triangle": (Sum(log(x[j]), (j, 1, i), (i, 1, K)), [ForAll(x[j] > 0, (j, 1, i), (i, 1, K))]),
    "a range that may be empty there": (Sum(1 / (n - 1), (i, 2, n)), [when(n >= 2, Ne(n - 1, 0))]),
    "a range that is never empty": (Sum(log(x[n]), (i, 1, n)), [x[n] > 0]),
    "a range whose start matters": (Sum(log(x[n]), (i, n, 1)), [when(Ge(1, n), x[n] > 0)]),
    "a range that the condition is over": (Sum(log(x[i, n]), (i, 2, n)), [ForAll(x[i, n] > 0, (i, 2, n))]),
    "an endless range": (ForAll(x[i] / h > 1, (i, h, oo)), [Ne(h, 0)]),
    "an index named as its limit": (Sum(log(x[k]), (k, 1, k)), [ForAll(x[j] > 0, (j, 1, k))]),
    "an index named as an outer one": (
        Sum(Sum(log(x[i]), (i, 1, n)) + 1, (i, 1, K)),
        [ForAll(x[j] > 0, (j, 1, n))],
    ),
    "an index named as an outer limit": (
        Sum(Sum(log(x[k, i]), (k, 1, n)) + 1, (i, 1, k)),
        [ForAll(x[j, i] > 0, (j, 1, n), (i, 1, k))],
    ),
    "an index named as in a guard": (
        Implies(k > 0, Sum(log(x[k]), (k, 1, n)) > 0),
        [ForAll(when(k > 0, x[j] > 0), (j, 1, n))],
    ),
    "a geometric series": (Sum((t + x[k]) ** 2 * a ** (2 * t + 1) * b**t, (t, 0, oo)), a**2 * b),
    "a series in exp": (Sum(exp(-a * t) * c**2, (t, 0, oo)), exp(-a)),
    "a series with a fixed ratio": (Sum(t * exp(-t), (t, 0, oo)), exp(-1)),
    "a series of matrices": (Sum(exp(a * t) * A, (t, 0, oo)), []),
    "a finite geometric sum": (Sum(exp(a * t), (t, 0, n)), []),
    "an endless product": (Product(exp(a * t), (t, 0, oo)), []),
    "the slope of a root": (Derivative(sqrt(a), a), [a >= 0, a > 0]),
    "the slope of a corner": (Derivative(Abs(a), a) ** 2, [held(Ne, Abs(a))]),
    "the second slope": (Derivative(a ** Rational(3, 2), a, 2), [a >= 0, a > 0]),
    "the slope of a determinant": (Derivative(Determinant(A), A), [Ne(Determinant(A), 0)]),
    "a slope that exists wherever its function does": (Derivative(a**2 + log(a), a, 2), [a > 0]),
    "a slope with no rule": (Derivative(Max(Abs(a), b), a), []),
}


@pytest.mark.parametrize("name", CASES)
def test_the_conditions_of(name):
    expression, expected = CASES[name]
    found = set(conditions(expression, INTEGERS))
    if not isinstance(expected, list):
        found = {each for each in found if not each.has(Implies)}
        expected = [held(Gt, expected, -1), held(Lt, expected, 1)]
    assert found == set(expected)


@pytest.mark.parametrize(
    "term",
    [
        x[t] * exp(a * t),
        Abs(t) * exp(a * t),
        exp(a * t**2),
        exp(x[t]),
        exp(t * x[t]),
        (a * t) ** t,
        (-1) ** t,
        2**t,
        -x[t],
    ],
    ids=str,
)
def test_a_series_that_is_not_geometric_must_converge(term):
    series = Sum(term, (t, 1, oo))
    assert list(conditions(series, INTEGERS))[-1] == held(Lt, Abs(series, evaluate=False), oo)


def test_a_hypothesis_over_a_range_has_conditions_over_it():
    found = conditions(ForAll(Le(1 / x[k], 1), (k, 1, K)), INTEGERS)
    assert list(found) == [ForAll(Ne(x[k], 0), (k, 1, K))]
