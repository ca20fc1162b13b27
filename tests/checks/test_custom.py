"""A specification from a user's own claim."""

import numpy as np
import pytest
from sympy import Eq, IndexedBase, MatrixSymbol, Sum, Symbol, sqrt, symbols

from bellproof.checks import check, specify
from bellproof.checks.kinds import Coefficients, Count, Distribution, Index, Real
from bellproof.derivations import Claim, equals

K = Symbol("K", integer=True, positive=True)
j, k = symbols("j k", integer=True)
a, b = symbols("a b", real=True)
p, q = IndexedBase("p"), IndexedBase("q")

advantage = Claim(
    "advantage",
    "An action's advantage over the policy",
    Sum(p[j] * (q[k] - q[j]), (j, 1, K)),
    equals(q[k] - Sum(p[j] * q[j], (j, 1, K))),
    where={k: (1, K)},
    given=Eq(Sum(p[j], (j, 1, K)), 1),
)
squares = Claim("squares", "A difference of squares", a**2 - b**2, equals((a - b) * (a + b)))


def test_a_free_index_becomes_an_axis():
    specification = specify(advantage, {p: Distribution("K"), q: Real("K")})
    assert check(lambda p, q: q - p @ q, specification).proved_sizes == ({"K": 1}, {"K": 2})
    assert check(lambda p, q: q - q.mean(), specification).verdict == "refuted"


def test_an_index_argument_counts_from_zero():
    specification = specify(advantage, {p: Distribution("K"), q: Real("K"), k: Index("K")})
    assert check(lambda p, q, k: q[k] - p @ q, specification, examples=30).ok
    assert not check(lambda p, q, k: q[k - 1] - p @ q, specification, examples=30).ok


def test_scalars_and_matrices_are_proved():
    assert check(lambda a, b: a * a - b * b, specify(squares, {a: Real(), b: Real()})).verdict == "proved"
    A, x = MatrixSymbol("A", K, K), MatrixSymbol("x", K, 1)
    twice = specify(
        Claim("twice", "Two steps", A * (A * x), equals(A**2 * x)), {A: Coefficients("K", "K"), x: Real("K")}
    )
    assert check(lambda A, x: A @ A @ x, twice, examples=30).verdict == "proved"
    assert check(lambda A, x: A @ A.T @ x, twice, examples=30).verdict == "refuted"


def test_hypotheses_and_declared_signs_limit_the_inputs():
    c = Symbol("c", positive=True)
    claim = Claim("root", "A root of a square", sqrt(a**2) * c, equals(a * c), given=a >= 0)
    assert check(lambda a, c: abs(a * c), specify(claim, {a: Real(), c: Real()}), examples=30).ok


def test_a_false_claim_is_refused():
    claim = Claim("false", "A false claim", (a + b) ** 2, equals(a**2 + b**2))
    with pytest.raises(ValueError, match="refuted"):
        check(lambda *_: np.zeros(1), specify(claim, {a: Real(), b: Real()}))


@pytest.mark.parametrize(
    ("claim", "arguments", "message"),
    [
        (Claim("order", "An inequality", a**2 + 1 >= 2 * a), {a: Real()}, "isn't an equation"),
        ("squares", {a: Real()}, "takes a Claim"),
        (squares, {}, "maps each symbol"),
        (squares, {a: Real(), K: Count()}, "isn't a symbol of"),
        (squares, {a: float, b: float}, "The kind of a"),
        (squares, {a: Real("K"), b: Real()}, "is a scalar"),
        (squares, {a: Real()}, "depends on b"),
        (advantage, {p: Distribution("N"), q: Real("N")}, "depends on K"),
        (advantage, {p: Distribution("K"), q: Real("K"), k: Index("N")}, "axis of no argument"),
        (advantage, {p: Distribution("K"), q: Real("K", "K")}, "reads entry"),
    ],
)
def test_a_misfit_is_refused(claim, arguments, message):
    with pytest.raises(ValueError, match=message):
        check(lambda *_: np.zeros(1), specify(claim, arguments))
