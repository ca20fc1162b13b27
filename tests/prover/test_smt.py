"""What z3 is told about each atom: enough for the true claims, and nothing that a true value breaks."""

import pytest
import sympy
from sympy import Abs, Eq, Le, Lt, Ne, Rational, S, ceiling, cos, exp, floor, log, pi, sin, sqrt

from bellproof.derivations.prover import Maximum, Minimum, reals
from bellproof.derivations.prover.algebra.terms import Atom
from bellproof.derivations.prover.tactics import smt
from bellproof.derivations.prover.tactics.situation import by_cases
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance
from tests.prover.situations import each, f, fact, product, read, situation, total
from tests.prover.symbols import K, a, b, c, i, j, k, n, x, y, z

half, tiny = S.Half, Rational(1, 10**6)
top = Maximum(x[i], (i, 1, K))
WITHIN = (k >= 1, k <= K)


def le(lhs, rhs):
    return Le(lhs, rhs, evaluate=False)


def lt(lhs, rhs):
    return Lt(lhs, rhs, evaluate=False)


def over(body):
    return total(body, high=K)


def follows(claim, *given):
    goal = fact(claim)
    return by_cases(
        situation(*given), lambda case: smt.follows(case, *case.settled(goal.poly), goal.relation)
    )


TRUE = [
    (lt(exp(a) * (1 + b - a), exp(b)), a < b),
    (le(2 + a, exp(exp(a))),),
    (le(top, c), each(x[k] <= y[k]), each(y[k] <= z[k]), each(z[k] <= c)),
    (le(2 * a * b, a**2 + b**2),),
    (lt(a, c), a < b, b <= c),
    (Ne(a, c), a < b, b <= c),
    (Eq(a, b), a <= b, b <= a),
    (le(1 / n, 1),),
    (le(a**40, 1), a >= 0, a <= 1),
    (le(2, a + 1 / a), a > 0),
    (le(1 / (a + b), 1 / a), a > 0, b > 0),
    (le(sqrt(a), 2), a <= 4, a >= 0),
    (le(a ** Rational(2, 3), 4), a <= 8, a >= 0),
    (lt(sqrt(2), Rational(1415, 1000)),),
    (le(2 * sqrt(2) * a, a**2 + 2),),
    (le(Abs(a + b), Abs(a) + Abs(b)),),
    (lt(pi, Rational(315, 100)),),
    (lt(Rational(693, 1000), log(2)),),
    (lt(a**n, 1 + tiny), a > 0, a <= 1),
    (le(a**n, a), a > 0, a <= 1),
    (le(a, a**n), a >= 1),
    (le(1, a**b), a >= 1, b >= 0),
    (le(1 + n * log(a), a**n), a > 0),
    (le(sin(a), 1),),
    (Eq(sin(a) ** 2, 1 - cos(a) ** 2),),
    (le(floor(a), a),),
    (lt(a - 1, floor(a)),),
    (le(a, ceiling(a)),),
    (lt(ceiling(a), a + 1),),
    (le(1 + a, exp(a)),),
    (lt(exp(a), exp(b)), a < b),
    (le(exp(a + 1) * (b - a), exp(b)),),
    (le(exp(-2 * a), exp(b)), b >= -2 * a),
    (le(1 + exp(a), exp(exp(a))),),
    (le(log(a), a - 1), a > 0),
    (le(log(Abs(a)), Abs(a) - 1),),
    (le(log(a), log(b)), a > 0, b >= a),
    (le(exp(-a), 1 / n), a >= log(n)),
    (le(1 + a + a**2 / 2 + a**3 / 6, exp(a)),),
    (le(exp(a), 1 + a + a**2 / 2), a <= 0),
    (le(exp(a) + exp(b), 2 + a + a**2 + b + b**2), a <= 1, b <= 1),
    (le(a - a**2 / 2, log(1 + a)), a >= 0),
    (le(a - a**2, log(1 + a)), a >= -Rational(2, 3)),
    (le(x[k], top), *WITHIN),
    (le(top, c), each(x[k] <= c)),
    (le(top, c), each(x[k] <= y[k]), each(y[k] <= c)),
    (le(x[k] ** 2, over(x[i] ** 2)), *WITHIN),
    (le(over(x[i]) ** 2, K * over(x[i] ** 2)),),
    (le(over(x[i] * y[i]) ** 2, over(x[i] ** 2) * over(y[i] ** 2)),),
    (le(1, K * over(x[i] ** 2)), Eq(over(x[i]), 1)),
    (le(over(x[i]), K * top),),
    (le(K * Minimum(x[i], (i, 1, K)), over(x[i])),),
]

FALSE = [
    (le(0, c), each(c >= x[k] ** 2, low=2)),
    (le(over(x[i]), c), each(x[k] <= c)),
    (le(over(x[i]) ** 2, K * Maximum(x[i] ** 2, (i, 1, K))),),
    (le(total(x[i], 0, K) ** 2, K * over(x[i] ** 2)),),
    (le(over(x[i]) ** 2, K * total(x[i] ** 2, n - K, K)), n <= 2 * K),
    (
        le(over(x[i] * y[i] * z[i]) ** 2, over(x[i] * y[i] * z[i] ** 2) * over(x[i] * y[i])),
        each(x[k] * y[k] * z[k] ** 2 >= 0),
    ),
    (lt(0, a**n), a < 0),
    (lt(log(-a), 0), a < 0),
    (lt(0, 1 / (a + b)),),
    (lt(2 * a * b, a**2 + b**2),),
    (lt(a, c), a <= b, b <= c),
    (Eq(a, b), a <= b),
    (Ne(a, b), a <= b),
    (lt(1 / n, 1),),
    (lt(0, Abs(a)),),
    (lt(0, sqrt(a)), a >= 0),
    (le(x[k], top),),
    (lt(x[k], top), *WITHIN),
    (le(top, x[k]), *WITHIN),
    (le(x[k], over(x[i])), *WITHIN),
    (le(x[k], c), each(x[k] <= c)),
    (le(2, K), product(1 + x[i] ** 2 * Maximum(y[j] ** 2, (j, 1, K - 1)), high=K - 1) >= c),
    (lt(over(x[i]) ** 2, K * over(x[i] ** 2)),),
    (le(over(x[i]) ** 2, K * total(x[i] ** 2)),),
    (le(over(x[i] ** 2) ** 2, over(x[i]) * over(x[i] ** 3)),),
    (le(over(x[i] * y[i]) ** 2, over(x[i] ** 2 * y[i]) * over(y[i])),),
    (lt(over(x[i]), K * top),),
    (le(-over(x[i]), K * top),),
    (le(over(x[i]), K * top * 2),),
    (le(over(y[i]), K * over(-y[i]) + over(x[i])),),
    (le(over(x[i]), K * over(x[i])),),
]


@pytest.mark.parametrize("statements", TRUE)
def test_true(statements):
    assert follows(*statements)


@pytest.mark.parametrize("statements", FALSE)
def test_false(statements):
    assert not follows(*statements)


def possible(atom, value, **point):
    """Whether z3 allows the atom this value (to a millionth, if irrational) at this point."""
    translation = smt._Translation(situation().context())
    z3_value = translation.poly(atom)
    pinned = [translation.poly(read(s - point[s.name])) == 0 for s in (a, b, i, n) if s.name in point]
    near, gap = (value, 0) if S(value).is_Rational else (Rational(str(S(value).evalf(12))), tiny)
    pinned += [z3_value >= translation.number(near - gap), z3_value <= translation.number(near + gap)]
    translation.relate_transcendentals()
    return bool(reals.solve([*pinned, *translation.axioms], translation.space))


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (exp, [-3, -half, 0, Rational(1, 10), 1, Rational(19, 10)]),
        (log, [Rational(1, 10), Rational(3, 10), Rational(1, 2), Rational(9, 10), 1, Rational(11, 10), 5]),
        (sin, [1]),
        (floor, [1, -half]),
        (ceiling, [1, -half]),
        (Abs, [-2, 0]),
    ],
)
def test_true_values_are_possible(function, points):
    for point in points:
        assert possible(read(function(a)), function(S(point)), a=point), point


@pytest.mark.parametrize(
    ("base", "exponent"),
    [
        (-2, 2),
        (-half, 2),
        (half, -half),
        (half, half),
        (3 * half, 2),
        (3 * half, half),
        (2, -half),
        (0, 0),
        (2, 0),
        (2, 1),
        (half, 1),
    ],
)
def test_true_values_of_a_power_are_possible(base, exponent):
    assert possible(Atom("pow", None, read(a), read(b)).poly, S(base) ** exponent, a=base, b=exponent)


@pytest.mark.parametrize(
    ("base", "exponent", "value"),
    [
        (0, 0, 1.5),
        (1, 0, 1.5),
        (0, 1, 0.5),
        (1, 0, 0.5),
        (2, 1, 1.5),
        (half, 1, 0.75),
        (1, half, 0.5),
        (3 * half, 1, 1.25),
    ],
)
def test_a_power_is_bounded_up_to_the_ends_of_each_case(base, exponent, value):
    assert not possible(Atom("pow", None, read(a), read(b)).poly, value, a=base, b=exponent)


@pytest.mark.parametrize(("kind", "values"), [("step", (0, 0, 1)), ("delta", (0, 1, 0))])
def test_steps_and_deltas(kind, values):
    atom = Atom(kind, None, read(a)).poly
    for point, value in zip((-half, 0, half), values, strict=True):
        assert [possible(atom, each, a=point) for each in (0, 1, 2)] == [value == 0, value == 1, False]


def test_nothing_is_assumed_of_an_unknown_function():
    assert possible(read(f(a)), 7, a=0)
    assert possible(read(sympy.atan(2)), sympy.atan(2))
    assert possible(read(sympy.atan(a)), sympy.atan(2), a=2)
    assert possible(read(sympy.Function("g")(a) + floor(a)), -7, a=0)


def test_nothing_inside_a_range_is_visible():
    inner = over(x[i] * b)
    assert set(smt.visible(read(Abs(a + inner)))) == {read(each).atom for each in (Abs(a + inner), a, inner)}


def test_limits():
    for power in (a**41, a**-41):
        with pytest.raises(Stuck, match="too high"):
            smt._Translation(situation().context()).poly(situation().context().normal(read(power)))
    case = situation()
    assert smt.follows(case, case.context(), read(a * a), ">=")
    assert not smt.follows(case, case.context(), read(a), ">=")
    assert case.methods == ["real arithmetic (z3)"]
    with pytest.raises(OutOfWork), allowance(100):
        smt.follows(case, case.context(), read(a), ">=")


def test_a_question_that_z3_gives_up_on_has_no_answer(monkeypatch):
    monkeypatch.setattr(reals, "EFFORT", 1)
    assert not follows(le(2 * a * b, a**2 + b**2))
    z3 = reals.z3()
    space = z3.Context()
    p, q = z3.Reals("p q", space)
    assert reals.solve([p * p + q * q < 2 * p * q], space) is None
    monkeypatch.undo()
    assert reals.solve([p * p + q * q < 2 * p * q], space) is False
    assert reals.solve([2 * p == 6], space)[p].as_long() == 3


def test_a_logarithm_is_of_an_absolute_value_other_than_zero():
    assert possible(read(log(a)), log(2), a=-2)
    assert possible(read(log(i)), log(3), i=-3)
    assert not possible(read(log(a)), -50, a=0)
    assert possible(read(log(n)), log(2), n=2)


def test_taylor_polynomials_are_brought_in_only_for_two_functions(monkeypatch):
    def axioms(expression):
        translation = smt._Translation(situation().context())
        translation.poly(read(expression))
        translation.relate_transcendentals()
        return len(translation.axioms)

    two, three = exp(a) + log(c), exp(a) + exp(b) + log(c)
    counts = axioms(two), axioms(three)
    monkeypatch.setattr(smt, "MOST_EXPANDED", 0)
    assert counts == (axioms(two) + 3 + 2, axioms(three))


def test_only_so_much_is_told_to_z3(monkeypatch):
    case = situation(each(x[k] <= y[k]))
    context, goal = case.settled(read(top))
    wider, known = smt._gather(case, context, goal)
    assert len(wider.constraints - context.constraints) == 2
    assert len(known) > 2
    for limit in ("MOST_FACTS", "MOST_EXPONENTIALS", "MOST_LOGARITHMS"):
        monkeypatch.setattr(smt, limit, 2)
    assert len(smt._gather(case, context, goal)[1]) == 2
    translation = smt._Translation(context)
    translation.poly(read(sum(exp(s) + log(s) for s in (a, b, c))))
    assert len(translation.exponentials) == len(translation.logarithms) == 2


def test_cauchy_schwarz_is_for_sums_over_one_index():
    context = situation().context()
    double = [context.normal(read(total(total(f(i, j) ** power), index=j))).atom for power in (1, 2)]
    assert not list(smt._between_sums(context, double))
