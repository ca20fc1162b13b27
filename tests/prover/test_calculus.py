"""Derivatives and means for all sizes, against those of the formula written out at one size."""

import pytest
import sympy as sp
from sympy import Abs, Derivative, Determinant, ImmutableMatrix, Rational, S, Sum, Trace, exp, log, oo
from sympy import KroneckerDelta as delta
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import Expectation, Gaussian, Maximum, Noise, evaluate
from bellproof.derivations.prover.calculus import (
    Direction,
    Partial,
    computed,
    fresh_index,
    rebuild,
    renamed,
    slope,
    substitute,
)
from bellproof.derivations.prover.notation import ForAll, bind, free
from bellproof.derivations.prover.work import Stuck
from tests.prover.situations import f, product, total, when
from tests.prover.symbols import A, C, K, M, P, a, b, c, e, i, j, k, l, m, n, v, x, y

POINT = {n: 2, K: 3, k: 2, l: 1, i: 2, j: 1, a: Rational(2, 3), b: Rational(5, 2), c: Rational(1, 4)}
POINT |= {x: lambda i: i + 2, y: lambda i: 1 - 3 * i, P: lambda i, j: i + 4 * j}
POINT |= {A: [[1, 2], [3, 5]], C: [[0, 1], [4, -1]], M: [[2, 7], [1, 1]], v: [1, -2], e: [3, 1]}


def close(left, right):
    gap = evaluate(left, POINT) - evaluate(right, POINT)
    return all(abs(complex(entry)) < 1e-12 for entry in (gap if gap.is_Matrix else [gap]))


@pytest.mark.parametrize(
    "node",
    [
        Derivative(a**3 * b + b / a + a, a),
        Derivative(a**4 * b**2, a, a, b),
        Derivative((2 * a) ** (3 * a), a),
        Derivative(exp(2 * a) + sp.sin(3 * a) + log(a**2 + 1), a),
        Derivative(log(a + 1, 3 * a, evaluate=False), a),
        Derivative(total(x[k] ** 2 * y[k], 1, K, k), x[k]),
        Derivative(total(x[i] ** 2, 1, K), x[i]),
        Derivative(P[k, l] + 2 * P[l, k] + 4 * P[k, k] + 8 * P[k + 1, l], P[k, l]),
        Derivative(product(x[j] ** 2 + 1, 1, K, j), x[k]),
        Derivative(product(x[i] + j, 1, K), x[k]),
        Derivative(product(x[i] + i), x[i]),
        Derivative(exp(product(a + i)), a),
        Expectation(sp.Pow(a, 1, evaluate=False), Noise(a, b, c)),
        Derivative(product(a + i, 1, i + 1), a),
        Derivative(log(a * b * product(a + x[i])), a),
        Derivative(log(1 + product(a + i)), a),
        Derivative(total(a * P[i, j], 1, i), a),
        total(Derivative(x[i] * x[k], x[k]), 1, K),
        Derivative(Trace((a * A + C) ** 2 + sp.Transpose(a * A) * M), a),
        Derivative(total(Trace(a * A + i * C)), a),
        Derivative(Determinant(a * A + C), a),
        Derivative(MatrixElement(v.T * (a * A) * e, 0, 0), a),
        Expectation(3 * b + 2, Noise(a, b, c)),
        Expectation((a + b) ** 2 + a, Noise(a, b, c)),
        Expectation(a**2 * b**2, Noise(a, 2, c), Noise(b, 3, 5)),
        Expectation(a**8 + a**3, Gaussian(a, b, c)),
        Expectation(total(a * (a + x[k]), 1, K, k), Noise(a, k, c)),
        Expectation(Trace((a * A + C) * (a * A + C).T), Noise(a, b, c)),
        Derivative(Expectation(a**2 * b, Noise(a, b, c)), b),
    ],
    ids=str,
)
def test_against_the_formula_written_out(node):
    result = computed(node)
    assert not result.has(Derivative, Expectation)
    expected = Derivative(log(a + 1) / log(3 * a), a) if node.has(log(a + 1, 3 * a, evaluate=False)) else node
    assert close(result, expected)


def test_derivatives_that_sympy_has_no_real_form_for():
    assert close(computed(Derivative(Abs(1 - 6 * a), a)), 6)
    assert computed(Derivative(when(b > 0, a**2, a), a)) == sp.Piecewise((2 * a, b > 0), (1, True))
    chain = 2 * a * Partial(f(a**2, 3 * a), S(1), S(0)) + 3 * Partial(f(a**2, 3 * a), S(0), S(1))
    assert computed(Derivative(f(a**2, 3 * a), a)) == chain
    assert computed(Derivative(f(a, b), a, a, b)) == Partial(f(a, b), S(2), S(1))
    assert computed(Derivative(f(a) ** 2, f(a))) == 2 * f(a)
    assert computed(Derivative(x[k, l], x[k])) == 0
    assert "[1, 0]f(a, b)" in str(Partial(f(a, b), S(1), S(0)))
    assert sp.latex(Partial(f(a, b), S(1), S(0))).startswith(r"\partial^{1,0} f")


def test_powers_of_an_inverse():
    moved = a * A + C
    inverse = evaluate(moved, POINT).inv()
    change = -inverse * evaluate(A, POINT) * inverse
    assert evaluate(slope(sp.Inverse(moved), a), POINT) == change
    assert evaluate(slope(sp.MatPow(moved, -2), a), POINT) == change * inverse + inverse * change
    assert evaluate(slope(sp.MatPow(moved, 1), a), POINT) == evaluate(A, POINT)


def test_the_moment_generating_function_and_its_derivatives():
    noise, generating = Gaussian(a, b, c), exp(K * b + K**2 * c / 2)
    assert close(computed(Expectation(exp(K * a + 1), noise)), sp.E * generating)
    assert close(computed(Expectation(a**2 * exp(K * a) + a, noise)), generating.diff(K, 2) + b)
    assert close(computed(Expectation(exp(a) * exp(a * (K - 1)), noise)), generating)
    assert close(computed(Expectation(a**2 * exp(K), noise)), (b**2 + c) * exp(K))


def test_no_division_or_logarithm_is_brought_in_needlessly():
    assert slope(b**a, a) == b**a * log(b)
    assert slope(sp.Integer(-2) ** n * a**2, a) == (-2) ** n * 2 * a
    assert slope(log(a * product(a + i)), a) == 1 / a + total(1 / (a + i))
    assert slope(log(a * (a + 1)), a) == (2 * a + 1) / (a * (a + 1))
    assert slope(total(x[k + 1] * y[i]), x[k]) == 0
    assert slope(A, a) == sp.ZeroMatrix(n, n)


def test_a_delta_ignores_what_its_indices_declare():
    assert isinstance(slope(x[m], x[0]), delta)
    assert slope(x[k], x[l]) == slope(x[l], x[k])
    assert (slope(x[k + 1], x[k]), slope(x[k], x[k])) == (0, 1)


def test_matrix_variables_are_left_to_the_matrix_rules():
    for node in (Derivative(Trace(A * C), A), Expectation(Trace(v * v.T), Noise(v, e, M))):
        assert computed(node) == node
    assert slope(Trace(A), A) == Trace(Direction(n, n))
    assert Direction(n, m).shape == (n, m)


@pytest.mark.parametrize(
    "node",
    [
        Derivative(a**3, (a, n)),
        Derivative(when(a > 0, a), a),
        Derivative(when(x[k] > 0, x[l]), x[l]),
        Derivative(sp.floor(a), a),
        Derivative(sp.Max(a, b), a),
        Derivative(Maximum(x[i], (i, 1, K)), x[k]),
        Derivative(x[k], k),
        Derivative(f(f(a)), f(a)),
        Derivative(total(a**i, 0, oo), a),
        Derivative(total(a**i, -oo, 0), a),
        Derivative(total(x[i], 1, sp.floor(a)), a),
        Derivative(product(x[i], k, n), k),
        Derivative(Sum(a * A + C, (i, 1, n)) ** 2, a),
        Derivative(product(a * A + i * C), a),
        Derivative(log(product(a * A + i * C)), a),
        Derivative(exp(a * A + C), a),
        Derivative(log(a * v.T * v), a),
        Derivative(Trace((a * A + C) ** n), a),
        Derivative(Trace((a * A + C) ** S.Half * M), a),
        Derivative(Trace(sp.MatPow(a * A + C, 0)), a),
        Derivative(Trace((a * A + C) ** 9), a),
        Derivative(Trace((a * A + C) ** -9), a),
        Derivative(MatrixElement(a * A, 0, 1), a),
        Derivative(Trace(ImmutableMatrix([[a, 1], [1, a]])), a),
        Expectation(a**3, Noise(a, 0, 1)),
        Expectation(a * (a + b) * (a + c), Noise(a, 0, 1)),
        Expectation((a**2 + 1) ** 2, Noise(a, 0, 1)),
        Expectation(a**3 + a, Noise(a, 0, 1)),
        Expectation(a**9, Gaussian(a, 0, 1)),
        Expectation(1 / a, Noise(a, 1, 1)),
        Expectation(a ** Rational(3, 2), Noise(a, 1, 1)),
        Expectation(exp(a), Noise(a, 0, 1)),
        Expectation(exp(a**2), Gaussian(a, 0, 1)),
        Expectation(exp(a * A), Gaussian(a, 0, 1)),
        Expectation(total(1, 1, sp.floor(a)), Noise(a, 2, 1)),
    ],
    ids=str,
)
def test_no_rule_applies(node):
    with pytest.raises(Stuck):
        computed(node)


def test_the_refusal_names_a_maximum():
    with pytest.raises(Stuck, match="maximum or minimum"):
        slope(Maximum(a * x[i], (i, 1, K)), a)
    with pytest.raises(Stuck, match="floor"):
        slope(sp.floor(a), a)


def test_substitution_respects_bound_indices():
    assert substitute(total(x[i], i, i + n), {i: k}) == total(x[i], k, k + n)
    assert substitute(total(x[i], 1, n), {i: k}) == total(x[i], 1, n)
    assert substitute(total(x[i], 1, n), {k: i}) == total(x[i], 1, n)
    moved = substitute(total(P[i, k] * j), {k: i})
    assert free(moved) == {i, j, n}
    assert close(moved, j * (P[1, i] + P[2, i]))
    assert substitute(ForAll(P[i, k] > 0, (i, 1, n)), {k: i}) == ForAll(P[j, i] > 0, (j, 1, n))


def test_a_new_index_has_a_new_name():
    taken = set()
    for _ in range(7):
        taken.add(fresh_index(taken))
    assert {symbol.name for symbol in taken} == {"j", "i", "m", "r", "h", "j1", "i1"}
    assert all(symbol.is_integer for symbol in taken)
    assert renamed(total(x[i]), frozenset([k])) == total(x[i])


def test_rebuilding_decides_and_rearranges_nothing():
    assert rebuild(sp.Ge(a, 0), lambda node: node.subs(a, n)) == sp.Ge(n, 0, evaluate=False)
    inside = total(x[j], index=j)
    assert rebuild(total(c), lambda node: inside if node == c else node).function == inside
    assert rebuild(x[k], lambda node: l) == x[l]
    assert rebuild(A, lambda node: m) == sp.MatrixSymbol("A", m, m)
    unevaluated = sp.Mul(a, 1 / a, evaluate=False)
    assert rebuild(unevaluated, lambda node: node) is unevaluated
    assert computed(bind(Sum, unevaluated, (i, 1, n))).function is unevaluated
