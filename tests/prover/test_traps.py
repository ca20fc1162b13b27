"""Where SymPy alone goes wrong, the prover doesn't; nor does the proof, left without its audit."""

import contextlib

import pytest
from sympy import (
    Abs,
    Derivative,
    Determinant,
    Eq,
    Function,
    Ge,
    Gt,
    Identity,
    ImmutableMatrix,
    Le,
    MatMul,
    MatPow,
    Matrix,
    MatrixSymbol,
    Max,
    Mul,
    Ne,
    Pow,
    Product,
    Rational,
    Sum,
    Symbol,
    Trace,
    ceiling,
    exp,
    log,
    oo,
    sqrt,
    zoo,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations import robbins_monro
from bellproof.derivations.prover import (
    Expectation,
    Maximum,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
    differentiate,
    evaluate,
    prove,
)
from tests.prover.symbols import (
    ARM,
    ARMS,
    A,
    B,
    C,
    G,
    K,
    P,
    a,
    alpha,
    b,
    beta,
    e,
    i,
    j,
    k,
    l,
    m,
    n,
    over,
    softmax,
    t,
    theta,
    v,
    x,
    y,
    z,
)
from tests.prover.unaudited import argued


def assert_true(*sides, **setting):
    result = prove(*sides, **setting)
    assert result.verdict == "proved", result
    assert argued(*sides, **setting)


def assert_false(*sides, **setting):
    assert prove(*sides, **setting).verdict == "refuted"
    assert not argued(*sides, **setting)


def test_a_bound_index_is_not_taken_for_its_free_namesake():
    gradient = Derivative(log(exp(theta[k]) / over(exp(theta[l]), l)), theta[l])
    assert_true(gradient, delta(k, l) - softmax(l), **ARMS)
    assert_false(gradient, delta(k, l) - 1, **ARMS)
    assert evaluate(differentiate(gradient), {K: 3, k: 1, l: 2, theta: lambda _: 0}) == Rational(-1, 3)


def test_a_substituted_index_is_not_captured():
    setting = {**ARM, "given": [Eq(y[k], over(P[k, j], j))]}
    assert_true(over(y[j], j), over(P[i, j], i, j), **setting)
    assert_false(over(y[j], j), K * over(P[j, j], j), **setting)


def test_a_substituted_mean_is_not_captured():
    mean = Expectation(over(a * x[k], k), Noise(a, k, 1))
    assert_true(mean, k * over(x[i], i), **ARM)
    assert_false(mean, over(k * x[k], k), **ARM)


def test_a_contracted_delta_leaves_no_bound_index_behind():
    total = Sum(delta(i, j) * x[j], (j, 1, m), (i, 1, n))
    assert_true(total, over(x[i], i, top=n), given=[m >= n])
    assert_false(total, over(x[i], i, top=n))
    assert not differentiate(Derivative(over(x[i] * x[j], i, j), x[l])).free_symbols & {i, j}


def test_a_delta_contracts_only_at_an_integer():
    assert_false(over(delta(2 * i, l), i), 1, where={l: (1, 2 * K)})
    assert prove(over(delta(2 * i, l), i), 1, where={l: (1, 2 * K)}).counterexample.values[l] % 2 == 1
    assert_true(over(delta(2 * i, 2 * l), i), 1, **ARMS)


@pytest.mark.parametrize("ends", [(0, K), (1, K + 1)])
def test_a_delta_contracts_only_inside_its_range(ends):
    assert_false(over(delta(i, l), i), 1, where={l: ends})


def test_limits_in_reverse_order_give_an_empty_range():
    assert_true(Sum(x[i], (i, n + 2, n)), 0)
    assert_true(Product(x[i], (i, n + 2, n)), 1)
    assert_false(Sum(x[i], (i, n + 2, n)), -x[n + 1])
    assert_false(Sum(1, (i, k, l)), l - k + 1, **ARMS)
    assert_false(Sum(x[i + 1] - x[i], (i, m, n)), x[n + 1] - x[m])


def test_what_sympy_cancelled_on_construction_has_no_condition():
    assert prove(a / a, 1).conditions == prove(A * A**-1, Identity(n)).conditions == ()


@pytest.mark.parametrize(
    ("lhs", "rhs", "condition"),
    [
        (Mul(a, Pow(a, -1), evaluate=False), 1, Ne(a, 0)),
        ((a**2 - 1) / (a - 1), a + 1, Ne(a - 1, 0)),
        (1 / (1 / a + 1), a / (a + 1), Ne(a, 0)),
        (MatMul(A, A**-1), Identity(n), Ne(Determinant(A), 0)),
    ],
)
def test_every_division_that_arrives_is_recorded(lhs, rhs, condition):
    result = prove(lhs, rhs)
    assert result.verdict == "proved"
    assert condition in result.conditions


def test_the_inverse_of_a_zero_matrix_proves_nothing():
    with pytest.raises(ValueError, match="division by 0"):
        prove(Matrix([[zoo]]), Matrix([[zoo]]))
    inverse = MatPow(ImmutableMatrix([[0]]), -1)
    assert prove(inverse, inverse).verdict == "undecided"


def test_the_incremental_mean_is_proved():
    mean = over(x[i], i, top=n) / n
    assert_true(over(x[i], i, top=n + 1) / (n + 1), mean + (x[n + 1] - mean) / (n + 1))


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (1 / n, "proved"),
        (1 / sqrt(n), "refuted"),
        (1 / (n * log(n + 1)), "proved"),
        (1 / (n * log(n + 1) ** 2), "refuted"),
        (1 / (sqrt(n) * log(n + 1)), "proved"),
        (1 / sqrt(n * log(n + 1)), "refuted"),
    ],
)
def test_step_sizes_are_judged_without_sympys_convergence_test(step, verdict, monkeypatch):
    monkeypatch.delattr(Sum, "is_convergent")
    assert robbins_monro(step, n).verdict == verdict


@pytest.mark.parametrize(
    ("lhs", "setting"),
    [
        (a, {"given": [a > 1, a < 0]}),
        (1 / a, {"given": [Eq(a, 0)]}),
        (1 / ((a + 1) ** 2 - a**2 - 2 * a - 1), {}),
        (log(-(a**2) - 1), {}),
        (x[k], {**ARM, "given": [x[k] < 0, Eq(over(x[i], i), 1)]}),
        (x[k], {"where": {k: (K + 1, K)}}),
    ],
)
def test_a_contradiction_proves_nothing(lhs, setting):
    result = prove(lhs, lhs, **setting)
    assert result.verdict == "undecided"
    assert "contradict" in result.reason


SHORT, POLE = {"where": {k: (2, K)}}, {"where": {k: (1, n - 1), t: (1, n)}}
NAMESAKE, START = MatrixSymbol("I", n, n), Symbol("start")
FALSE = {
    "a root of a square": ((sqrt((a - b) ** 2), a - b), {}),
    "a root of an even power": ((sqrt(a ** (2 * n)), a**n), {}),
    "zero to the power zero": ((0 ** (n - 1), 0), {}),
    "a product of alternating signs": ((Product((-1) ** i, (i, 1, n)), 1), {}),
    "a product of powers of a negative base": ((Ge(Product(a**i, (i, 1, n)), 0, evaluate=False),), {}),
    "a product of odd powers": (
        (Product(a ** (i * k), (i, 1, n)), Product(Abs(a) ** (i * k), (i, 1, n))),
        ARM,
    ),
    "a product over less than nothing": ((Product(a, (i, 1, n - 2)), a ** (n - 2)), {}),
    "a division in an empty sum": ((Sum((i + 1) / ((n - 1) * i + n - 1), (i, 1, n - 1)), 1), {}),
    "a denominator that only an empty sum would make zero": ((Sum(1 / (n - 1), (j, 2, n)), 1), {}),
    "a start time of zero": ((Sum(x[i], (i, START, n)), Sum(x[i], (i, Max(START, 1), n))), {}),
    "a transposed entry": ((Trace(v.T * A * e), (e.T * A * v)[0, 0]), {}),
    "an empty sum of positives": ((Gt(Sum(x[i], (i, 2, K)), 0),), {**ARM, "given": [x[k] > 0]}),
    "a hypothesis over an empty range": ((a, 0), {**SHORT, "given": [Eq(a * k, 0)]}),
    "a denominator over an empty range": ((Ne(a, 0),), {**SHORT, "given": [Eq(y[k], 1 / (a * x[k] + a))]}),
    "a hypothesis past its range": ((x[K + 1], 0), {**ARM, "given": [Eq(x[k], 0)]}),
    "induction across a pole": (
        (z[n] / (n - k), z[0] / (n - k)),
        {**POLE, "given": [Eq((t - k) * z[t], (t - k) * z[t - 1])]},
    ),
    "a negative factor in a maximum": ((Maximum(a * x[i], (i, 1, K)), a * Maximum(x[i], (i, 1, K))), {}),
    "a derivative outside the range": (
        (Derivative(over(x[i] ** 2, i), x[k]), 2 * x[k]),
        {"where": {k: (0, K)}},
    ),
    "only at a large size": ((Le(n, 40),), {}),
    "a one-sided inverse": ((B * G, Identity(n)), {"given": [Eq(G * B, Identity(m))]}),
    "a scalar that may be zero": ((v, e), {"given": [Eq(a * v, a * e)]}),
    "a Gram matrix that may be singular": ((PositiveDefinite(B * B.T),), {}),
    "squaring a matrix inequality": (
        (PositiveSemidefinite(A * A - C * C),),
        {"given": [PositiveSemidefinite(A - C), PositiveSemidefinite(C)]},
    ),
    "powers of two sizes": ((Trace((a * Identity(n)) ** K), Trace((a * Identity(m)) ** K)), {}),
    "a matrix named I": ((Determinant(NAMESAKE + A), Determinant(Identity(n) + A)), {}),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_tempting_rule_is_not_applied(name):
    sides, setting = FALSE[name]
    assert_false(*sides, **setting)


@pytest.mark.parametrize(
    ("larger", "smaller"),
    [
        (a**2 + delta(a, 0), a),
        (Sum(x[i] ** 2, (i, 1, n * alpha)) + alpha, 1),
        (Sum(beta**t, (t, 0, ceiling(1 / (1 - beta)))), 0),
    ],
)
def test_a_real_symbol_is_not_silently_made_an_integer(larger, smaller):
    """Each holds for positive integers only. The answer may be a request to restate it."""
    try:
        assert prove(Ge(larger, smaller, evaluate=False)).verdict != "proved"
    except ValueError as error:
        assert "integer" in str(error)


@pytest.mark.parametrize(
    ("term", "value"), [(2**t, -1), ((-1) ** t, Rational(1, 2)), (x[t] - x[t + 1], x[0])]
)
def test_a_series_that_may_diverge_gets_no_value(term, value):
    assert not argued(Sum(term, (t, 0, oo)), value)


SPEED = Derivative(Function("f")(a), a)


@pytest.mark.parametrize(
    ("function", "variable", "slope"),
    [
        (Trace(A), A[0, 0], Rational(1)),
        (Sum(v[i, 0] ** 2, (i, 0, n - 1)), v[0, 0], 2 * v[0, 0]),
        (a * b, ImmutableMatrix([a, b]), ImmutableMatrix([b, a])),
        (SPEED**2, SPEED, 2 * SPEED),
    ],
)
def test_an_unusual_variable_of_differentiation_is_not_ignored(function, variable, slope):
    """It may be refused."""
    for value, wrong in ((slope, "refuted"), (0 * slope, "proved")):
        with contextlib.suppress(ValueError):
            assert prove(Derivative(function, variable, evaluate=False), value).verdict != wrong
