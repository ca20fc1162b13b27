"""The exact evaluator, which every counterexample and witness rests on, against values worked out by hand."""

import pytest
import sympy as sp
from sympy import (
    Abs,
    Derivative,
    Eq,
    Function,
    IndexedBase,
    KroneckerDelta,
    Piecewise,
    Product,
    Sum,
    exp,
    log,
    oo,
    sqrt,
)

from bellproof.derivations import (
    Expectation,
    Gaussian,
    Maximum,
    Minimum,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    Undefined,
    evaluate,
)
from bellproof.derivations.prover import arithmetic, constants, exact
from bellproof.derivations.prover.arithmetic import Matrix
from bellproof.derivations.prover.search.trials import _fails
from bellproof.derivations.prover.work import OutOfWork, allowance

R = sp.Rational
a, b, w, z = sp.symbols("a b w z", real=True)
i, j = sp.symbols("i j", integer=True)
n, m = sp.symbols("n m", integer=True, positive=True)
x, y, f, g = IndexedBase("x"), IndexedBase("y"), Function("f"), Function("g")
A, B, v, u = (
    sp.MatrixSymbol(name, *shape)
    for name, shape in zip("ABvu", [(n, n), (n, m), (n, 1), (n, 1)], strict=True)
)
VALUES = {a: R(1, 2), b: -2, n: 2, m: 1, x: lambda k: k**2, x[7]: -1, f: lambda s: 3 * s}
VALUES |= {A: Matrix([[1, 2], [3, 4]]), v: Matrix([1, -1])}
ZERO = log(6) - log(2) - log(3)
ELUSIVE = sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (a * b + b**-2 - sp.pi, R(-3, 4) - sp.pi),
        (x[n + 1] + x[7] + f(a) + g(b) + y[n] + z, R(19, 2) + g(-2) + y[2] + z),
        (Sum(x[i] * j, (i, j, n + 1), (j, 2, 3)), 53),
        (Sum(x[i], (i, 3, n)) + Product(x[i], (i, 3, n)) + Product(x[i], (i, 1, 3)), 37),
        (Maximum(x[i] - 3 * i, (i, 0, 4)) - Minimum(x[i] - 3 * i, (i, 0, 4)), 6),
        (Maximum(y[i], (i, 1, n)), sp.Max(y[1], y[2])),
        (sp.Max(a, b) + sp.Min(a, b, z), R(1, 2) + sp.Min(R(1, 2), -2, z, evaluate=False)),
        (Abs(b) + Abs(a) + Abs(z) + log(a) + sp.factorial(n + 1), R(17, 2) + Abs(z) + log(R(1, 2))),
        (
            (b + 2) ** (n - 2) + (b + 2) ** a + b ** (n + 1) + a**a + z**-1 + b**z,
            -7 + sqrt(2) / 2 + 1 / z + (-2) ** z,
        ),
        (KroneckerDelta(n, 2 * m) + 2 * KroneckerDelta(n, m), 1),
        (Piecewise((log(b), b > 0), (5, a > 0), (log(b), True)), 5),
        (Piecewise((1, z > 0), (2, a > 0), (3, True)), Piecewise((1, z > 0), (2, True))),
        (Sum(i**2 * a**i + 3 * (-a) ** (2 * i), (i, 1, oo)), 7),
        (Sum(a**i, (i, -1, oo)) < oo, sp.true),
        (Derivative(a**3 * b, (a, 2), b), 3),
        (Derivative(Sum(x[i] ** 2, (i, 1, 3)), x[n]) + Derivative(f(a) ** 2, f(a)), 11),
        (Derivative(a**2, a) * Derivative(a**2 * Derivative(a**2, a), a), R(3, 2)),
        (Derivative(sp.Trace(v.T * A * v), v), Matrix([-3, -3])),
        (Derivative(v.T * v, v), Matrix([2, -2])),
        (Derivative(Abs(a - 1) * A, a), -VALUES[A]),
        (Expectation(w**2 * z + w, Noise(w, a, 3), Noise(z, b, 1)), -6),
        (Expectation(w**8 + w**3, Gaussian(w, 0, 2)), 105 * 16),
        (Expectation(u * u.T, Noise(u, v, A * A.T)), Matrix([[6, 10], [10, 26]])),
        (Expectation(exp(a) * w, Gaussian(w, 1, 2)), exp(R(1, 2))),
        (2 * A * v, Matrix([-2, -2])),
        (a * A * v + v, Matrix([R(1, 2), R(-3, 2)])),
        (A.T**n - A**-1 + A ** (n - 2), Matrix([[10, 14], [R(17, 2), R(47, 2)]])),
        (sp.Trace(A) * sp.Determinant(A) + A[1, 0], -7),
        (sp.BlockMatrix([[A, v], [v.T, sp.Identity(1)]]), Matrix([[1, 2, 1], [3, 4, -1], [1, -1, 1]])),
        (sp.HadamardProduct(A, A.T) + sp.OneMatrix(n, n), Matrix([[2, 7], [7, 17]])),
        (Matrix([[a, b]]), Matrix([[R(1, 2), -2]])),
        (B, sp.MatrixSymbol("B", 2, 1).as_explicit()),
        (sp.ZeroMatrix(n, m), sp.zeros(2, 1)),
        (sp.Inverse(Matrix([[z]])), Matrix([[1 / z]])),
        (sp.Inverse(Matrix([[exp(a)]])), Matrix([[exp(-R(1, 2))]])),
        (PositiveDefinite(A * A.T) & ~PositiveSemidefinite(A), sp.true),
        (PositiveDefinite(Matrix([[z]])), PositiveDefinite(Matrix([[z]]))),
        (Eq(A, A.T, evaluate=False) | ~sp.Ne(A, A.T, evaluate=False), sp.false),
        (sp.Ge(v.T * v, 2, evaluate=False) & sp.Lt(1, v.T * v, evaluate=False), sp.true),
        (z > a, sp.Gt(z - R(1, 2), 0)),
        (Sum(i, (i, 10**5 * n, 10**5 * n + 1)), 400_001),
        (A[0, 1] + A[1, 1] + Abs(b) * sp.floor(10**6 * a) + sp.factorial(z), 1_000_006 + sp.factorial(z)),
        (A ** (b), Matrix([[22, -10], [-15, 7]]) / 4),
        ((v * v.T) ** n + (v * v.T) ** (n - 2), Matrix([[3, -2], [-2, 3]])),
        (sp.Inverse(Matrix([[z, 1], [0, 1]])), Matrix([[1 / z, -1 / z], [0, 1]])),
        (PositiveDefinite(Matrix([[z, 0], [0, 1]])), PositiveDefinite(Matrix([[z, 0], [0, 1]]))),
        (KroneckerDelta(z, n), Piecewise((1, Eq(z - 2, 0)), (0, True))),
        (sp.Gt(v.T * v, v.T * A * v, evaluate=False), sp.true),
        (sp.Ne(A, A.T, evaluate=False), sp.true),
        (Expectation(u[0, 0] * u[1, 0], Noise(u, v, A * A.T)), 10),
        (Expectation(exp(a) * exp(w) + exp(b), Gaussian(w, 0, 1)), sp.E + exp(-2)),
        (Derivative(Piecewise((a**2, a > 0), (Abs(a - R(1, 2)), True)), a), 1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_values(expression, value):
    assert evaluate(expression, VALUES) == value


@pytest.mark.parametrize("relation", ["==", "!=", "<", "<=", ">", ">="])
def test_relations(relation):
    for left in (-3, -2, 1):
        assert evaluate(sp.Rel(left, b, relation), VALUES) == sp.Rel(left, -2, relation)
        stated = relation.replace("==", "=")
        assert _fails(sp.S(left), stated, sp.S(-2)) == (not sp.Rel(left, -2, relation))
        assert not _fails(ELUSIVE, stated, sp.S.Zero)


def test_a_matrix_relation_fails_if_any_entry_does():
    one, other = Matrix([[1, 0], [0, 0]]), sp.zeros(2, 2).as_immutable()
    assert [_fails(one, relation, other) for relation in ("=", "!=", "⪰", "≻")] == [True, False, False, True]
    assert _fails(Matrix([[1]]), "⪰", Matrix([[2]]))


@pytest.mark.parametrize(
    "expression",
    [
        1 / (b + 2),
        sqrt(b),
        (b + 2) ** (b * a**a),
        log(b + 2),
        log(b),
        sp.tan(sp.pi * a),
        sp.acosh(a - R(1, 2)),
        x[a],
        Abs(ELUSIVE + b + 2, evaluate=False),
        Maximum(x[i], (i, 3, n)),
        Piecewise((1, b > 0)),
        Sum(a, (i, 1, 10**9)),
        Sum((2 * a) ** i, (i, 0, oo)),
        Sum(b**i, (i, 0, oo)),
        Sum((-2 * a) ** i, (i, 0, oo)),
        Sum((a + R(3, 5)) ** i, (i, 0, oo)),
        Sum(a**i / i, (i, 1, oo)),
        Sum(a ** (i**2), (i, 1, oo)),
        Sum(z**i, (i, 1, oo)),
        Sum(a**i * x[i], (i, 1, oo)),
        Product(a, (i, 1, oo)),
        Product(a**i, (i, 1, oo)),
        Sum(a**i / i, (i, 0, oo)),
        Sum(a**i * sp.sqrt(i), (i, 0, oo)),
        Sum(a**i * sp.sin(i) ** 2, (i, 0, oo)),
        b ** (-(10**7) * n),
        A ** (-(10**6) * n),
        sp.binomial(-(10**9) * n, n),
        log(ZERO + b + 2),
        sp.atanh(b / 2),
        Derivative(a * A[0, 0], a, A[0, 0]),
        b ** (10**7 * n),
        sp.factorial(10**9 * n),
        (v * v.T) ** -1,
        sp.Inverse(Matrix([[ZERO, 0], [0, 1]])),
        sp.MatPow(A, a),
        A ** (10**6 * n),
        A[2 * m, 0],
        A[0, 2 * m],
        A[m - 2, 0],
        A[0, m - 2],
        sp.Identity(n - 2),
        sp.Identity(1000 * n),
        sp.MatrixSymbol("M", n, n - 2),
        sp.KroneckerProduct(A, A),
        Derivative(sqrt(b + 2), b),
        Derivative(log(b), b),
        Derivative(g(a), a),
        Derivative(A[0, 0], A[0, 0]),
        Derivative(Abs(a - z), a),
        Derivative(Piecewise((a, a > 1)), a),
        Expectation(w**3 + w, Noise(w, 0, 1)),
        Expectation(w**9, Gaussian(w, 0, 1)),
        Expectation(w**2 + 1 / w, Noise(w, 0, 1)),
    ],
    ids=str,
)
def test_what_has_no_exact_value(expression):
    with pytest.raises(Undefined):
        evaluate(expression, VALUES)


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: arithmetic.total([sp.S.One, VALUES[A]]), "scalar is added"),
        (lambda: arithmetic.compare("<", VALUES[A], VALUES[A]), "no order"),
        (lambda: evaluate(Derivative(A * v, v), VALUES), "1 x 1"),
        (lambda: evaluate(True, {}), "not a SymPy"),
        (lambda: evaluate("a + 1", {a: 1}), "text isn't read"),
        (lambda: evaluate(a, {a: "b"}), "maps SymPy symbols to numbers"),
        (lambda: evaluate(a, {"a": 1}), "maps SymPy symbols to numbers"),
        (lambda: evaluate(a, [1]), "values is"),
        (lambda: evaluate(x[1], {x: [1, 2]}), "give it a function"),
        (lambda: arithmetic.subtract(VALUES[A], sp.S.One), "scalar is added"),
        (lambda: arithmetic.compare(">", sp.S.One, oo), "can't be found"),
        (lambda: arithmetic.determinant(z * sp.eye(9)), "too large"),
    ],
)
def test_what_is_misstated(compute, message):
    with pytest.raises(ValueError, match=message):
        compute()


@pytest.mark.parametrize(
    ("rows", "semidefinite", "definite"),
    [
        ([[2, -1], [-1, 1]], True, True),
        ([[4, 2], [2, 1]], True, False),
        ([[4, 3], [3, 2]], False, False),
        ([[0, 0], [0, 1]], True, False),
        ([[0, 0, 1], [0, 1, 0], [1, 0, 1]], False, False),
        ([[1, 1], [0, 1]], False, False),
        ([[-1]], False, False),
        ([[0, 0], [0, -1]], False, False),
        ([[0, 0, 0], [0, 1, 2], [0, 2, 5]], True, False),
    ],
)
def test_definiteness(rows, semidefinite, definite):
    assert [arithmetic.is_semidefinite(Matrix(rows), strict) for strict in (False, True)] == [
        semidefinite,
        definite,
    ]


@pytest.mark.parametrize(
    "value",
    [
        R(-2, 7),
        sp.E * sp.pi,
        1 - sqrt(2),
        (4 - sp.pi) ** R(1, 3),
        (1 - sp.pi) ** -3,
        log(3) * exp(-2),
        sp.sin(4) + sp.cos(1) * sp.tan(1),
        sp.tanh(R(1, 3)),
        Abs(1 - sp.pi, evaluate=False),
    ],
    ids=str,
)
def test_a_constant_is_enclosed(value):
    low, high = constants.enclosure(value)
    assert low < value.evalf(40) < high < low + R(1, 10**8)
    assert constants.sign(value) == constants.clear_sign(value) == sp.sign(value.evalf(40))


@pytest.mark.parametrize(
    "value",
    [
        z,
        sp.erf(1),
        sp.Pow(-2, R(1, 2), evaluate=False),
        log(-2, evaluate=False),
        log(ZERO),
        log(Abs(ZERO, evaluate=False), evaluate=False),
        sp.Pow(Abs(ZERO, evaluate=False), R(-1, 3), evaluate=False),
        ZERO ** R(1, 3),
        exp(-(10**7)),
        sp.Pow(sp.pi, -(10**7) * sp.pi),
    ],
    ids=str,
)
def test_what_is_not_enclosed(value):
    assert constants.enclosure(value) is constants.clear_sign(value) is None


def test_one_subscript_is_changed():
    assert [exact.with_subscript(entry, 1, 5) for entry in (x[i, j], f(i, j))] == [x[i, 5], f(i, 5)]


def test_work_is_counted():
    def work(expression):
        counts = []
        exact.Evaluator(tick=counts.append)(expression, VALUES)
        return sum(counts)

    assert work(Sum(a, (i, 1, 100))) > 100
    assert work(sp.Identity(10 * n)) > 400
    assert work(Sum(Sum(a, (j, 1, 100)), (i, 1, 100))) < 1000, "what doesn't vary is worked out once"
    with pytest.raises(OutOfWork), allowance(1000):
        arithmetic.determinant(z * sp.eye(5))
    assert arithmetic.determinant(sp.eye(20)) == 1


def test_a_zero_is_never_given_a_sign():
    assert (
        constants.clear_sign(Abs(ZERO, evaluate=False))
        is constants.clear_sign(-Abs(ZERO, evaluate=False))
        is None
    )
    assert constants.sign(ZERO * exp(2) * exp(sqrt(2)) + ZERO * exp(3)) == 0
    assert constants.sign(ZERO * exp(-2000)) is None
    assert constants.sign(sum(ZERO * sp.sin(k) for k in range(1, 99))) is None
    assert [constants.clear_sign(each) for each in (sp.S.Zero, ZERO, ELUSIVE)] == [0, None, None]
    assert [constants.sign(each) for each in (ZERO, ELUSIVE, ZERO * exp(2000))] == [0, None, None]


@pytest.mark.parametrize(
    "term",
    [
        a**i * y[i],
        a**i * y[2 * i - 3],
        a**i * y[i + 9] + y[i] - y[i + 1],
        a**i * y[1],
        b**i * (y[i] - 2),
        a**i * Sum(y[i + j], (j, -3, 0)),
    ],
    ids=str,
)
def test_an_endless_sum_of_a_sequence_that_comes_to_stand_still(term):
    """The sequence is y[k] = min(k, 2). Each sum's first 41 terms are the oracle."""
    evaluator = exact.Evaluator(lambda entry: sp.Min(entry.indices[0], 2))
    evaluator.last = {y: (0, 2)}
    found = evaluator(Sum(term, (i, 0, oo)), VALUES)
    assert abs(found - evaluator(Sum(term, (i, 0, 40)), VALUES)) < 1e-10


@pytest.mark.parametrize(
    "expression",
    [
        *(
            Sum(a**i * term, (i, 0, oo))
            for term in (
                y[-i],
                y[i**2 - 9 * i],
                y[i * (i - 9) + i],
                y[i + i * j],
                y[i + sp.floor(i / 2) - 3 * sp.Abs(i)],
                y[i + 5] / (y[i + 6] - 2),
                1 / (y[i + 5] - 2),
                log(y[i + 5] - 2),
                Sum(y[i - j], (j, 0, 9)),
                Sum(y[i + j], (j, -2 * i, 0)),
                Sum(y[i], (i, -9, 0)),
            )
        ),
        Derivative(Sum(a**i * y[i], (i, 0, oo)), y[5]),
    ],
    ids=str,
)
def test_other_endless_sums_are_refused(expression):
    evaluator = exact.Evaluator(lambda entry: sp.Min(entry.indices[0], 2))
    evaluator.last = {y: (0, 2)}
    with pytest.raises(Undefined):
        evaluator(expression, VALUES | {j: -2})
    with pytest.raises(Undefined):
        evaluator.split(y[Piecewise((i, i < 50), (i - 99, True))], i, 0, {})
