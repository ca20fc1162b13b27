"""A Poly has the value of what it was read from, and so has the expression that it is written as."""

import itertools

import pytest
import sympy as sp
from sympy import Abs, And, Eq, Implies, Max, Min, Ne, Not, Or, Piecewise, Rational, S, Sum, exp, log, oo
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Maximum, Minimum, evaluate
from bellproof.derivations.prover.algebra.facts import Fact, quantified
from bellproof.derivations.prover.algebra.reading import Reader, written
from bellproof.derivations.prover.algebra.terms import ONE, Atom, index
from bellproof.derivations.prover.calculus import Partial
from bellproof.derivations.prover.notation import ForAll
from bellproof.derivations.prover.work import Stuck
from tests.prover.situations import agree, arm, each, f, fact, normal, product, read, total, when
from tests.prover.symbols import A, K, P, a, b, c, i, j, k, l, m, n, x, y

POINT = {n: 3, k: 2, j: 5, c: Rational(1, 3), x: lambda i: i * i - 5, P: lambda i, j: 7 * i - j * j, f: abs}
q0, q1 = quantified(2)

TOTAL = [
    Rational(3, 4) * a * b - b**3 + 2,
    Abs(a - b) + 5 * sp.sign(a - b),
    3 * Max(a, b, c) - Min(a, b, c),
    delta(a, b) + 2 * delta(a + 1, 2 * b),
    sp.floor(a / 2) + 3 * sp.ceiling(b / 2),
    f(a) * x[k],
    *(when(sp.Rel(a, b, relation), 3, c) for relation in ("<", "<=", ">", ">=", "==", "!=")),
    when(And(a > 0, b > 0)),
    when(Or(a > 0, b > 0)),
    when(Not(And(a > 0, b > 0))),
    Piecewise((7, S.false), (5, a > b), (3, a > 0), (2, True), evaluate=False),
]
AT_ONE_POINT = [
    Sum(P[i, j], (j, 1, i), (i, 0, n)),
    total(total(total(P[i, j], 1, i, j), 0, i), 1, k),
    total(P[i, j], j, j + n),
    product(x[i], k, n),
    2 * Maximum(x[i], (i, 1, n)) + Minimum(x[i], (i, 1, n)),
    Sum(c**i, (i, k, oo)),
    sp.factorial(n) + sp.harmonic(n + 1),
    sp.E + exp(c) + log(c) + c**k + sp.sqrt(c) + sp.pi,
    sp.sin(c) + 2 * sp.cos(c) + 3 * sp.atan(c),
    sp.sinh(c) + 2 * sp.cosh(c) + 3 * sp.tanh(c),
]


def differ(left, right, point):
    return abs(complex(evaluate(left, point) - evaluate(right, point))) > 1e-12


@pytest.mark.parametrize("node", TOTAL, ids=str)
def test_reading_keeps_the_value_on_each_side_of_a_tie(node):
    back = written(read(node))
    for u, v in ((-1, 1), (1, 1), (3, 1), (1, -1), (-1, -3)):
        assert not differ(node, back, {**POINT, a: u, b: v})


@pytest.mark.parametrize("node", AT_ONE_POINT, ids=str)
def test_reading_keeps_the_value(node):
    assert not differ(node, written(read(node)), POINT)


@pytest.mark.parametrize(
    "node", [sp.sqrt(2) / (c + 1), log(c**2) + log(3), Sum(P[i, j], (j, 1, i), (i, 1, n)) * j], ids=str
)
def test_a_normal_form_is_written_with_its_value(node):
    assert not differ(node, written(normal(node)), {**POINT, c: Rational(-1, 3)})


def test_what_is_written_looks_like_what_was_read():
    for node in (delta(k + 1, l), Piecewise((1, k > l + 1), (0, True)), log(n), a, f(a), x[k]):
        assert written(read(node)) == node
    assert written(read(Partial(f(a), S.One))) == sp.Function("f[1]")(a)
    assert written(Atom("entry", "trace").poly) == sp.Symbol("trace")
    assert written(index("n0").poly) == sp.Symbol("n0", integer=True)
    assert written(read(Abs(n, evaluate=False))) == Abs(n, evaluate=False)
    assert written(read(log(x[k]))) == log(Abs(x[k]))
    assert written(normal(log(exp(a) + 1))) == log(exp(a) + 1)
    assert written(read(total(x[i])), frozenset([j])) == total(x[i])
    assert written(read(log(-n - a**2))).args[0] == Abs(-n - a**2, evaluate=False)


def test_only_what_is_declared_whole_is_an_integer():
    whole = [k, arm[k], sp.floor(a)]
    assert [read(node).is_integer for node in (*whole, a, x[k], f(k))] == [True] * 3 + [False] * 3
    assert read(k) == index(k).poly


def test_derivatives_of_different_orders_are_different_entries():
    parts = [
        f(a, b),
        Partial(f(a, b), S(1), S(0)),
        Partial(f(a, b), S(0), S(1)),
        Partial(f(b, a), S(1), S(0)),
    ]
    assert len(set(map(read, parts))) == 4


@pytest.mark.parametrize(
    "node",
    [
        sp.tan(k),
        log(a, 2, evaluate=False),
        sp.harmonic(n, 2),
        sp.factorial(Abs(a)),
        sp.binomial(a, k),
        sp.binomial(k, a),
        product(x[i], 1, oo),
        total(x[i], -oo, 0),
        when(sp.Xor(a > 0, b > 0)),
        sp.Trace(A),
    ],
    ids=str,
)
def test_what_has_no_rule_is_not_read(node):
    with pytest.raises(Stuck):
        read(node)


def test_matrices_are_passed_on_unless_they_depend_on_a_bound_index():
    reader = Reader(frozenset([n, K]), lambda node: ONE * 7)
    assert reader(sp.Trace(A)) == reader(A + A.T) == ONE * 7
    assert reader(total(sp.Trace(A), 1, K)) == read(total(7, 1, K))
    with pytest.raises(Stuck):
        reader(total(sp.Trace(A**i), 1, K))


def test_a_binomial_coefficient_counts_subsets():
    for top, chosen in itertools.product(range(4), range(-1, 5)):
        ways = len(list(itertools.combinations(range(top), chosen))) if chosen >= 0 else 0
        assert normal(sp.binomial(top, chosen, evaluate=False)) == ONE * ways
    assert written(normal(sp.binomial(-2, 3, evaluate=False))) == (-2 * -3 * -4) // 6


def test_a_negative_number_has_no_factorial():
    assert agree(sp.factorial(k), product(i, 1, k), k >= 0)
    assert not agree(sp.factorial(k), product(i, 1, k), k >= -1)
    assert not agree(sp.harmonic(k), total(1 / i, 1, k), k >= -1)
    assert read(sp.factorial(n)).atom.kind == "product"


def at(array, *subscripts):
    return Atom("entry", array, *(each.poly for each in subscripts))


def test_a_hypothesis_holds_over_its_ranges():
    stated = ForAll(P[k, l] > 0, (l, k, oo), (k, 2, K))
    guards = (q0.poly - 2, read(K) - q0.poly, q1.poly - q0.poly)
    assert fact(stated) == Fact(at(P, q0, q1).poly, ">", (q0, q1), guards, at(P, q0, q1))
    assert fact(each(total(x[i], 1, k) > 0)).indices == (q0,)


@pytest.mark.parametrize(
    ("statement", "poly", "relation", "solved_for"),
    [
        (a < b + 1, b + 1 - a, ">", a),
        (a + 1 <= b, b - 1 - a, ">=", b),
        (Eq(x[k], y[k]), x[k] - y[k], "=", x[k]),
        (Eq(k, f(a)), k - f(a), "=", f(a)),
        (Ne(2 * a, sp.floor(b)), 2 * a - sp.floor(b), "!=", None),
    ],
    ids=str,
)
def test_a_relation_is_compared_with_zero(statement, poly, relation, solved_for):
    assert fact(statement) == Fact(read(poly), relation, solved_for=solved_for and read(solved_for).atom)


def test_other_statements_are_read_as_their_truth():
    assert set(read.facts(And(a > 0, b > 0))) == {fact(a > 0), fact(b > 0)}
    assert (read.truth(S.true, {}), read.truth(S.false, {})) == (ONE, ONE * 0)
    either = fact(Or(a > 0, b > 0))
    assert either.relation == "="
    assert [evaluate(written(either.poly), {a: 0, b: v}) for v in (0, 1)] == [-1, 0]


@pytest.mark.parametrize(
    "guard", [k > l, k <= l, Eq(k, l), Ne(k, l), Or(k > 1, l < 0), And(Ne(k, 0), l >= k)], ids=str
)
def test_an_implication_is_used_just_where_its_guard_holds(guard):
    facts = list(read.facts(ForAll(Implies(guard, a > 0), (m, 1, 1))))
    assert {(one.poly, one.relation, one.indices) for one in facts} == {(read(a), ">", (q0,))}
    for u, v, w in itertools.product(range(-2, 3), range(-2, 3), (1, 2)):
        values = {index(k): ONE * u, index(l): ONE * v, q0: ONE * w}
        used = any(all(p.replace(values).offset >= 0 for p in one.guards) for one in facts)
        assert used == (w == 1 and bool(guard.xreplace({k: S(u), l: S(v)})))


@pytest.mark.parametrize("guard", [a > k, k > a, S.true, sp.Xor(k > 0, l > 0)], ids=str)
def test_a_guard_is_about_integers(guard):
    with pytest.raises(Stuck):
        list(read.facts(Implies(guard, b > 0, evaluate=False)))


def test_a_bound_index_is_an_integer_in_a_guard():
    assert fact(each(Implies(c > 0, a > 0), index=c)).guards[-1] == q0.poly - 1
