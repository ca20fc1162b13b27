"""The parts of a trace, one at a time: numbers, z3's questions, whole matrices, the stand-in libraries."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg
import sympy as sp

from bellproof.checks.tracing import arithmetic, matrices, scalars
from bellproof.checks.tracing.arithmetic import Arithmetic
from bellproof.checks.tracing.matrices import Matrix
from bellproof.checks.tracing.scalars import Path, Scalar, Untraceable, current_path, expression_of
from bellproof.checks.tracing.standins import entries, traceable
from bellproof.derivations import evaluate

x, y = sp.symbols("x y", real=True)
k = sp.Symbol("k", integer=True)
n, m = sp.symbols("n m", integer=True, positive=True)
A, P, Q = (sp.MatrixSymbol(name, n, n) for name in "APQ")
B, v, I = sp.MatrixSymbol("B", n, m), sp.MatrixSymbol("v", n, 1), sp.Identity(n)
SIGNS = {P: True, Q: False}
NUMBERS = {
    A: np.array([[1.0, 2], [-3, 5]]),
    P: np.array([[2.0, 1], [1, 3]]),
    Q: np.array([[1.0, 2], [2, 4]]),
    B: np.array([[1.0, 0, 2], [4, -1, 3]]),
    v: np.array([2.0, -7]),
}


def follow(function, *arguments, point=None, planned=()):
    """Run on symbols, taking the branches that the point takes; with no point, any branch is possible."""
    path = Path(lambda statements: not point or all(s.subs(point) for s in statements), list(planned))
    token = current_path.set(path)
    try:
        return function(*arguments), path
    finally:
        current_path.reset(token)


def filled(a, b):
    rows = [np.zeros(2), np.empty(2), np.full(2, 0.5), np.eye(2)[0], np.array([1, 2], float)]
    rows += [np.array([1, 2], dtype=float), np.arange(2).astype(float, copy=False)]
    for row in rows:
        row[0], row[1] = a, b
    return sum(row.sum() for row in rows)


def indexed(a, b):
    places = np.empty(1, dtype=int)
    places[0] = int(np.zeros(1, int)[0]) + np.count_nonzero([1, 0]) + np.arange(2.0).astype(int)[0]
    return np.array([a, b])[places][0] + np.array([a, b])[np.ones(2, bool) & np.array([True, False])][0]


ON_NUMBERS = [
    filled,
    indexed,
    lambda a, b: (
        a * np.arange(3)[2] + (a < np.arange(4)).sum() + np.ones(2).sum() * np.exp(np.ones(1) * a)[0]
    ),
    lambda a, b: np.linalg.solve(np.array([[b, 1], [a, -3]]), np.eye(2))[0, 1] + b**64 + float("2"),
    lambda a, b: np.exp(np.array([a]), out := np.zeros(1))[0] + out[0],
    lambda a, b: (a + 2) * (3 - b) / (1 + a * a) - 7 / b + (-a) * (+b) - abs(a - b) + b**-2,
    lambda a, b: (
        (a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b) + 64 * bool(a)
    ),
    lambda a, b: (a < math.inf) + 2 * (a > math.inf) + 4 * (a == math.nan) + 8 * (a < 2.5),
    lambda a, b: math.exp(a) + math.log(b) + math.sqrt(b) + math.fabs(a - 5) + math.fsum([a, b]) + float(a),
    lambda a, b: (np.exp(a) + np.log(np.array([b, 2])) * np.sqrt(2)).sum() + max(a, b) + float(3) + 0.0,
    lambda a, b: (a * np.ones(2) + np.full(2, b) + (np.zeros(2) < b)) @ np.array([1, 2], dtype=float),
    lambda a, b: (
        np.linalg.solve(np.array([[b, 1], [a, -3]]), np.array([1, a])) @ np.linalg.inv(b * np.eye(2))[0]
    ),
]


@pytest.mark.parametrize("function", ON_NUMBERS)
@pytest.mark.parametrize("at", [(0, 2), (2, 2), (3, 1)])
def test_a_trace_is_what_the_code_computes(function, at):
    point = dict(zip((x, y), at, strict=True))
    traced, path = follow(traceable(function), Scalar(x), Scalar(y), point=point)
    assert float(expression_of(traced).subs(point)) == pytest.approx(function(*map(float, at)))
    assert all(statement.subs(point) for statement in path.conditions + path.obligations)
    assert not path.alternatives


@pytest.mark.parametrize(
    ("function", "needed"),
    [
        (lambda a: 1 / a, [sp.Ne(x, 0)]),
        (lambda a: a**2 * a**0, []),
        (lambda a: a**0.5, [x >= 0]),
        (lambda a: a**-0.5, [x >= 0, sp.Ne(x, 0)]),
        (lambda a: a.log(), [x > 0]),
    ],
)
def test_what_must_hold_for_the_arithmetic_to_be_defined(function, needed):
    assert follow(function, Scalar(x))[1].obligations == needed


def test_each_branch_leaves_the_other_way_to_be_taken():
    def signs(a, b):
        return a > 0, a - a == 0, b > 0

    taken, path = follow(signs, Scalar(x), Scalar(y))
    assert (taken, path.alternatives) == ((True, True, True), [[False], [True, False]])
    taken, path = follow(signs, Scalar(x), Scalar(y), planned=[False])
    assert (taken, path.alternatives) == ((False, True, True), [[False, False]])
    assert path.conditions == [x <= 0, y > 0]


def test_a_trace_has_limits(monkeypatch):
    def repeat(step, times):
        value = Scalar(x)
        for i in range(times):
            value = step(value, i)
        return value

    monkeypatch.setattr(scalars, "MOST_OPERATIONS", 6)
    monkeypatch.setattr(scalars, "LARGEST_EXPRESSION", 15)
    monkeypatch.setattr(scalars, "MOST_BRANCHES", 3)
    limits = [
        (lambda a, i: a * 1, 6),
        (lambda a, i: a + a + a, 1),
        (lambda a, i: a > i and a, 3),
        (lambda a, i: a + a, 3),
    ]
    for step, most in limits:
        follow(repeat, step, most)
        with pytest.raises(Untraceable):
            follow(repeat, step, most + 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: 2**a,
        lambda a: a**0.25,
        lambda a: a ** ((a * 0 + 1) / 3),
        lambda a: a**65,
        lambda a: a**-65,
        lambda a: a / 0,
        lambda a: a + math.inf,
        lambda a: a + 1j,
        int,
        str,
    ],
)
def test_what_a_number_refuses(function):
    with pytest.raises(Untraceable):
        follow(function, Scalar(x))


TERMS = [
    x + 2 * y,
    x * y**2,
    x**-2,
    sp.sqrt(y),
    y ** sp.Rational(-3, 2),
    sp.Max(x, y, 1),
    sp.Min(x, y),
    abs(x) + abs(y),
]


@pytest.mark.parametrize("term", TERMS, ids=str)
def test_z3_finds_one_value_for_a_term(term):
    for point in ({x: -3, y: 4}, {x: sp.S.Half, y: sp.S(1) / 4}):
        asked = Arithmetic([sp.Eq(*pair) for pair in point.items()])
        assert asked.possible([sp.Eq(term, term.subs(point))])
        assert not asked.possible([sp.Ne(term, term.subs(point))])


@pytest.mark.parametrize(
    ("statements", "possible"),
    [
        ([2 * k > 0, 2 * k < 2], False),
        ([2 * x > 0, 2 * x < 2], True),
        ([sp.exp(x) + y <= 0, y >= 0], False),
        ([sp.exp(x) < sp.S.Half, sp.E * y > 0], True),
        (
            [sp.Ne(sp.exp(x - y) * z, sp.exp(x) * z, evaluate=False) for z in [sp.Symbol("z")]]
            + [sp.Eq(sp.exp(y), 1, evaluate=False)],
            False,
        ),
        ([sp.log(x) <= 0, x > 1], False),
        ([sp.log(x) < sp.S.Half, x > 1, x < 2], True),
        ([sp.Ne(sp.log(x), 0), sp.Eq(x, 1)], False),
        ([sp.Eq(sp.sqrt(x), 0, evaluate=False), sp.Eq(x, 0)], True),
        ([sp.Gt(sp.sqrt(x), 0, evaluate=False), sp.Eq(x, 0)], False),
        ([(sp.sqrt(x) > 1) | (x < 0), x < -1], True),
        ([(x > 0) & ~((x > -1) | (y > 0))], False),
        ([sp.Eq(sp.log(x), 0), sp.Eq(x, 1)], True),
        ([sp.exp(-x) > 2, sp.exp(x) > 1], False),
        ([sp.true], True),
        ([sp.false], False),
    ],
    ids=str,
)
def test_what_is_possible(statements, possible):
    assert Arithmetic([]).possible(statements) == possible


def test_an_example_meets_the_statements():
    asked = Arithmetic([y > 5])
    assert asked.example([sp.Eq(3 * x, 1)])[x] == Fraction(1, 3)
    assert float(asked.example([sp.Eq(x**2, 2), x > 0])[x]) == pytest.approx(math.sqrt(2))
    assert asked.example([y < 0]) is None
    assert isinstance(asked.example([y > 6])[x], Fraction)
    for term in (sp.sin(x), x ** sp.Rational(1, 3), x**y):
        with pytest.raises(Untraceable):
            asked.possible([term > 0])


def on_matrices(function):
    arguments = [Matrix(symbol, value.ndim, SIGNS) for symbol, value in NUMBERS.items()]
    return traceable(function)(*arguments)


def in_place(A, P, Q, B, v):
    M = np.array(A)
    M += P
    M -= Q
    M *= 3
    M /= 2
    M @= P.astype(float)
    return M + A


@pytest.mark.parametrize(
    "function",
    [
        lambda A, P, Q, B, v: (2 * A @ B - (P @ B) / 4).T @ -(A + Q).transpose(),
        lambda A, P, Q, B, v: v @ B + B.T.dot(v.T),
        lambda A, P, Q, B, v: np.linalg.multi_dot(
            [v, A, np.linalg.inv(P).T, np.eye(v.size), np.atleast_2d(B)]
        ),
        lambda A, P, Q, B, v: np.linalg.solve(np.identity(len(A)) + Q @ P, np.asarray(v, float)),
        lambda A, P, Q, B, v: scipy.linalg.solve(P + 2 * A @ Q @ A.T, B, assume_a="pos"),
        lambda A, P, Q, B, v: scipy.linalg.cho_solve(
            scipy.linalg.cho_factor(np.eye(B.shape[1]) + B.T @ B), B.T
        ),
        lambda A, P, Q, B, v: A if A.shape == np.shape(P) else P,
        lambda A, P, Q, B, v: np.linalg.inv(P),
        lambda A, P, Q, B, v: A * max([1, 2], key=lambda _: 0) * len([A, P]),
        in_place,
    ],
)
def test_a_matrix_trace_is_what_the_code_computes(function):
    traced, expected = on_matrices(function), function(*NUMBERS.values())
    values = {s: sp.ImmutableMatrix(value.astype(int).tolist()) for s, value in NUMBERS.items()} | {
        n: 2,
        m: 3,
    }
    assert traced.ndim == expected.ndim
    assert np.allclose(np.array(evaluate(traced.expression, values), float).reshape(expected.shape), expected)


def writes_under_a_view(A, P, Q, B, v):
    M = A.copy()
    view = M.T
    M += P
    return view


@pytest.mark.parametrize(
    "function",
    [
        lambda A, P, Q, B, v: A * P,
        lambda A, P, Q, B, v: A * len(A),
        lambda A, P, Q, B, v: A / 0,
        lambda A, P, Q, B, v: A + 1,
        lambda A, P, Q, B, v: A + v,
        lambda A, P, Q, B, v: A + B,
        lambda A, P, Q, B, v: v @ v,
        lambda A, P, Q, B, v: A @ 2,
        lambda A, P, Q, B, v: A.size,
        lambda A, P, Q, B, v: A.astype(int),
        lambda A, P, Q, B, v: A.shape == B.shape,
        lambda A, P, Q, B, v: len(A) == 2,
        lambda A, P, Q, B, v: np.asarray(A, int),
        lambda A, P, Q, B, v: np.asarray([A]),
        lambda A, P, Q, B, v: np.atleast_2d(v),
        lambda A, P, Q, B, v: np.exp(A),
        lambda A, P, Q, B, v: np.linalg.inv(A),
        lambda A, P, Q, B, v: np.linalg.inv(B),
        lambda A, P, Q, B, v: np.linalg.inv(v),
        lambda A, P, Q, B, v: scipy.linalg.cho_factor(np.eye(len(A)) + Q @ P),
        lambda A, P, Q, B, v: scipy.linalg.solve(np.eye(len(A)) + Q @ P, B, assume_a="sym"),
        lambda A, P, Q, B, v: scipy.linalg.solve(P, B, assume_a="diagonal"),
        writes_under_a_view,
    ],
)
def test_what_a_matrix_refuses(function):
    with pytest.raises(Untraceable, match=r"entries|shapes|inverts|applies exp|writes into|with int"):
        on_matrices(function)


def test_no_write_may_reach_two_names_or_change_a_shape():
    def fresh():
        return Matrix(A, 2, SIGNS)

    for target, other in (
        (fresh().T, fresh()),
        (matrices.FUNCTIONS["asarray"](fresh()), fresh()),
        (fresh(), Matrix(B, 2, {})),
    ):
        with pytest.raises(Untraceable, match="writes into"):
            operator.imatmul(target, other)


@pytest.mark.parametrize(
    ("expression", "definite", "invertible"),
    [
        (I, True, True),
        (P**-1 + Q, True, True),
        (2 * P, True, True),
        (Q + B * B.T, False, False),
        (A * P * A.T, False, False),
        (A * B * B.T * A.T, False, False),
        (A * Q * P * Q * A.T, False, False),
        ((A + Q) * P * (A.T + Q), False, False),
        (A * P**-1 * Q * P**-1 * A.T, False, False),
        (B * B.T, False, False),
        (B * B.T * A * B * B.T, None, False),
        (A * P * Q * A.T, None, False),
        (-P, None, False),
        (P - Q, None, False),
        (P + A, None, False),
        (A * P * A, None, False),
        (A * A * A.T, None, False),
        (I + B * B.T * P, None, True),
        (I + P * B * B.T, None, True),
        (I - Q * P, None, False),
        (I + A * P, None, False),
        (I + P * A, None, False),
    ],
    ids=str,
)
def test_what_a_matrix_is_by_its_form(expression, definite, invertible):
    assert matrices.definiteness(expression, SIGNS) is definite
    assert matrices.invertible(expression, SIGNS) is invertible


def test_the_question_that_z3_cannot_settle_is_left_open(monkeypatch):
    hard = [x * y > 2, x**2 + y**2 < 4]
    assert not Arithmetic([]).possible(hard)
    monkeypatch.setattr(arithmetic, "EFFORT", 1)
    assert Arithmetic([]).possible(hard)


def test_lengths_are_equal_only_if_they_are_one_symbol():
    for other in (matrices.Length(m), 2):
        with pytest.raises(Untraceable):
            assert matrices.Length(n) == other


@pytest.mark.filterwarnings("ignore:Conversion of an array")
def test_a_row_is_not_taken_for_a_number():
    with pytest.raises((TypeError, Untraceable)):
        matrices.real(entries([x]))


def test_a_stack_of_systems_is_refused():
    with pytest.raises(Untraceable, match="stack"):
        follow(traceable(lambda a: np.linalg.solve(a, a[None])), entries([[x]]))


def test_an_empty_array_must_be_written_before_it_is_read():
    with pytest.raises((Untraceable, TypeError)):
        follow(traceable(lambda a: a + np.empty(1)[0]), Scalar(x))


def test_only_a_copy_may_be_changed():
    def scaled(a, copy):
        b = a.astype(float, copy=copy)
        b[0] = 0
        return a[0]

    for copy, left in ((True, x), (False, 0)):
        assert expression_of(follow(traceable(scaled), entries([x]), copy)[0]) == left
