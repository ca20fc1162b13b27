"""Mistakes in stating a claim, and what comes back beside the verdict."""

from fractions import Fraction

import numpy as np
import pytest
from sympy import (
    Derivative,
    Eq,
    Float,
    Function,
    Ge,
    I,
    Identity,
    Idx,
    IndexedBase,
    Le,
    Lt,
    Ne,
    Piecewise,
    Rational,
    Sum,
    Symbol,
    Trace,
    exp,
    log,
    oo,
    pi,
    sqrt,
    symbols,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Expectation, ForAll, Maximum, Noise, decide, prove
from tests.prover.oracle import point_of, related
from tests.prover.symbols import (
    ARM,
    ARMS,
    SIMPLEX,
    A,
    B,
    C,
    K,
    a,
    alpha,
    b,
    beta,
    c,
    e,
    i,
    k,
    l,
    n,
    over,
    p,
    softmax,
    t,
    theta,
    v,
    x,
    y,
)

MISTAKES = {
    "an index with no range": ((over(delta(i, k) * x[i], i), x[k]), {}, r"k has no range.*where=\{k: "),
    "a derivative with no range": ((Derivative(over(x[i], i), x[l]), 1), {}, "l has no range"),
    "a hypothesis with no range": ((p[1] >= 0,), {"given": [p[k] >= 0]}, "k has no range"),
    "a float": ((0.5 * a, a / 2), {}, r"float.*Rational\('0.5'\)"),
    "a float in given": ((a, a), {"given": [a > 0.1]}, r"Rational\('0.1'\)"),
    "a float in where": ((x[k], x[k]), {"where": {k: (1.0, K)}}, "float"),
    "two shapes": ((A, B), {}, "n x n.*n x m"),
    "a matrix and a scalar": ((A, a), {}, "n x n.*scalar"),
    "two shapes in given": ((a, a), {"given": [Eq(A, B, evaluate=False)]}, "shapes"),
    "an order on matrices": ((Le(A, C, evaluate=False),), {}, "PositiveSemidefinite"),
    "an equation collapsed to True": ((Eq(a, a),), {}, r"prove\(lhs, rhs\)"),
    "an inequality collapsed to True": ((a**2 >= 0,), {}, "evaluate=False"),
    "Python's ==": ((a == b,), {}, "=="),
    "Python's == in given": ((a, b), {"given": [a == b]}, "=="),
    "one side only": ((a + b,), {}, "not a claim"),
    "two claims at once": (((a <= b) & (b <= a),), {}, "one at a time"),
    "a relation as a side": ((a <= b, a), {}, "a relation goes alone"),
    "text": (("a + b", "b + a"), {}, "text isn't read"),
    "a NumPy array": ((np.eye(2), Identity(2)), {}, "not a SymPy expression"),
    "a hypothesis that is no relation": ((a, b), {"given": [a - b]}, "not a relation"),
    "where as a list": ((x[k], x[k]), {"where": [k]}, r"where=\{k: \(1, K\)\}"),
    "a range with one end": ((x[k], x[k]), {"where": {k: K}}, r"where=\{k: \(1, K\)\}"),
    "a range for a real": ((a, a), {"where": {a: (0, 1)}}, "given="),
    "a range that needs itself": ((x[k], x[k]), {"where": {k: (1, k)}}, "depends on k itself"),
    "two symbols with one name": ((a, Symbol("a")), {}, "both named a"),
    "two arrays with one name": ((x[1], IndexedBase("x", positive=True)[1]), {}, "both named x"),
    "a complex number": ((I * a, a), {}, "not a real number"),
    "a division by zero": ((a / 0, a), {}, "division by 0"),
    "a symbol that doesn't commute": ((Symbol("F", commutative=False), a), {}, "MatrixSymbol"),
    "an Idx": ((x[Idx("h", K)], 0), {}, "integer=True"),
    "a definition under a derivative": (
        (Derivative(b**2, a), 8 * a),
        {"given": [Eq(b, 2 * a)]},
        "holds b fixed",
    ),
    "a noise in given": ((Expectation(a, Noise(a, 0, 1)), 0), {"given": [a > 0]}, "inside its Expectation"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_a_message_that_shows_the_way(name):
    sides, setting, message = MISTAKES[name]
    with pytest.raises(ValueError, match=message):
        prove(*sides, **setting)


def test_an_index_needs_no_range_where_none_could_matter():
    assert prove(x[k] * (1 + a), x[k] + a * x[k]).verdict == "proved"
    assert prove(x[k], x[k] + 1).verdict == "refuted"


def test_plain_symbols_and_functions_serve_as_indices_sizes_and_arrays():
    (h, T, gamma), r = symbols("h T gamma"), Function("r")
    tail = Sum(gamma**h * r(h + 1), (h, 0, T - 1))
    assert prove(Sum(gamma**h * r(h), (h, 0, T)), r(0) + gamma * tail).verdict == "proved"
    assert prove(Sum(gamma**h * r(h), (h, 0, T)), r(0) + tail).verdict == "refuted"


def test_exact_numbers_of_other_kinds_are_accepted():
    assert prove(Fraction(1, 2), Rational(1, 2)).verdict == prove(np.int64(2), 2).verdict == "proved"


def test_given_may_be_one_hypothesis_a_conjunction_or_an_iterator():
    for given in (Eq(a, b), (a <= b) & (b <= a), iter([Eq(a, b)])):
        assert prove(a, b, given=given).verdict == "proved"


def test_a_declared_sign_is_a_hypothesis():
    weights = IndexedBase("weights", positive=True)
    assert prove(Ge(over(weights[i], i), weights[1], evaluate=False)).verdict == "proved"
    assert prove(Ge(over(x[i], i), x[1], evaluate=False)).verdict == "refuted"


@pytest.mark.parametrize(
    ("lhs", "rhs", "conditions"),
    [
        (over(softmax(k), k), 1, set()),
        (n / (n + 1), 1 - 1 / (n + 1), set()),
        (log(a * b), log(a) + log(b), {a * b > 0, a > 0, b > 0}),
        (sqrt(4 * a + 4), 2 * sqrt(a + 1), {4 * a + 4 >= 0, a + 1 >= 0}),
        (Sum(beta**t, (t, 0, n - 1)), (1 - beta**n) / (1 - beta), {Ne(1 - beta, 0)}),
        (Sum(beta**t, (t, 0, oo)), 1 / (1 - beta), {beta > -1, beta < 1, Ne(1 - beta, 0)}),
        (over((x[i] + y[i]) / y[i], i), K + over(x[i] / y[i], i), {ForAll(Ne(y[i], 0), (i, 1, K))}),
    ],
)
def test_conditions_say_just_where_the_sides_are_defined(lhs, rhs, conditions):
    result = prove(lhs, rhs)
    assert result.verdict == "proved"
    assert set(result.conditions) == conditions


def test_a_condition_never_rescues_a_false_claim():
    assert prove(sqrt(a**2), a).counterexample.values[a] < 0
    assert prove(log(a**2), 2 * log(sqrt(a**2)) + a).verdict == "refuted"
    assert prove(Piecewise((1 / a, Ne(a, 0)), (0, True)) * a, 1).counterexample.values[a] == 0


@pytest.mark.parametrize(
    ("claim", "setting"),
    [
        (Eq(Derivative(log(softmax(k)), theta[l]), 1 - softmax(l)), ARMS),
        (Eq(over(p[i] * x[i], i) ** 2, over(p[i] * x[i] ** 2, i)), SIMPLEX),
        (Lt(p[k], 1), SIMPLEX),
        (Le(over(p[i] * x[i], i), Maximum(x[i], (i, 1, K))), {**ARM, "given": [Eq(over(p[i], i), 1)]}),
        (Eq(exp(a), 1 + a + a**2 / 2), {"given": [a > 0, a < Rational(1, 1000)]}),
        (Eq(a, a + Rational(1, 10**25), evaluate=False), {}),
        (Le(over(1 / i, i), 3), {}),
        (Eq(A * C, C * A), {"given": [Eq(A.T, A), Eq(C.T, C)]}),
        (Eq(Trace(v.T * A * e), Trace(e.T * A * v)), {}),
    ],
    ids=str,
)
def test_a_counterexample_is_exact_meets_the_hypotheses_and_separates_the_sides(claim, setting):
    found = prove(claim, **setting).counterexample
    point = point_of(found)
    assert not any(side.atoms(Symbol) or side.atoms(Float) for side in (found.lhs, found.rhs))
    assert point.meets(setting.get("given", ()), {k: (Rational(1), K)})
    assert related("==", point(claim.lhs), point(found.lhs))
    assert related("==", point(claim.rhs), point(found.rhs))
    assert not point(claim)


def test_a_verdict_and_its_counterexample_are_repeatable():
    first, second = (prove(over(p[i] * x[i], i), x[k], **SIMPLEX) for _ in range(2))
    assert first.verdict == "refuted"
    assert first == second


def test_undecided_says_where_the_proof_stuck():
    result = prove(Sum(1 / t**2, (t, 1, oo)), pi**2 / 6)
    assert result.verdict == "undecided"
    assert "sum without end" in result.reason


def test_past_the_limit_of_work_a_claim_is_undecided(monkeypatch):
    total = a + b + c + alpha + beta
    sides = total**9, total**8 * (a + b) + total**8 * (c + alpha + beta)
    with monkeypatch.context() as patch:
        patch.setattr(decide, "WORK", 3000)
        result = prove(*sides)
    assert result.verdict == "undecided"
    assert "limit of work" in result.reason
    assert prove(*sides).verdict == "proved"


@pytest.mark.parametrize(
    ("lhs", "rhs"),
    [
        (over(x[i], i, top=10**9), 0),
        (a ** (10**9), (a + 1) ** (10**9)),
    ],
    ids=["a long sum", "a high power"],
)
def test_a_huge_false_claim_comes_back_unproved(lhs, rhs):
    assert prove(lhs, rhs).verdict != "proved"


def test_a_claim_nested_too_deeply_is_refused():
    nested = a
    for _ in range(60):
        nested = Function("f")(nested + 1)
    with pytest.raises(ValueError, match="nested 100 deep"):
        prove(nested, nested)
