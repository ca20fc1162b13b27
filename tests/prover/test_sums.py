"""The normal form of sums, with no tactic to make up for it."""

import math
from fractions import Fraction

import pytest
from sympy import Abs, Pow, Rational, S, Sum, binomial, factorial, log, oo, sqrt
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import evaluate
from bellproof.derivations.prover.algebra import sums
from bellproof.derivations.prover.algebra.ranges import Cuts
from bellproof.derivations.prover.algebra.reading import written
from bellproof.derivations.prover.algebra.terms import ZERO, Atom, index, number
from bellproof.derivations.prover.work import Stuck
from tests.prover.situations import agree, arm, each, normal, product, read, situation, split_of, total, when
from tests.prover.symbols import K, P, a, b, i, j, k, l, m, n, t, x, y

ARM = (k >= 1, k <= n)
INSIDE = (a > -1, a < 1)
ways = 1 / (factorial(i) * factorial(n - i))

EQUAL = {
    "linear": (total(2 * a * x[i] - y[i]), 2 * a * total(x[j], index=j) - total(y[i])),
    "reversed limits": (total(x[i], n + 2, n) + total(x[i], n + m, 1), 0),
    "written out": (total(x[i], k, k + 2), x[k] + x[k + 1] + x[k + 2]),
    "a count": (total(1, k, l), when(l >= k, l - k + 1)),
    "squares": (total(i**2), n * (n + 1) * (2 * n + 1) / 6),
    "a triangle's area": (total(total(1, 1, i, j)), n * (n + 1) / 2),
    "geometric": ((1 - a) * total(a**i, 0), 1 - a ** (n + 1)),
    "ratio 1": (total(a**i), when(a > 1, (a ** (n + 1) - a) / (a - 1), n), a >= 1),
    "ratio 0": (total(a**i, 0), 1, a >= 0, a <= 0),
    "two ratios": (total(2**i * 3**-i, 0, n - 1), 3 - 2**n * 3 ** (1 - n)),
    "squares and powers": (total(i**2 * 2**i), (n**2 - 2 * n + 3) * 2 ** (n + 1) - 6),
    "series": (total(i * a**i, 0, oo), a / (1 - a) ** 2, *INSIDE),
    "tail": (total(2**-i, n, oo), 2 ** (1 - n)),
    "series of a delta": (total(delta(i, n) * x[i], 0, oo), x[n]),
    "swap": (Sum(P[i, j], (i, 1, n), (j, 1, m)), Sum(P[k, l], (l, 1, m), (k, 1, n))),
    "triangle": (Sum(P[i, j], (j, 1, i), (i, 1, n)), Sum(P[i, j], (i, j, n), (j, 1, n))),
    "counted triangle": (Sum(x[j], (j, 1, i), (i, 1, n)), total((n - i + 1) * x[i])),
    "two upper limits": (
        total(total(when(j <= m, x[i]), 1, i, j)),
        total(when(i <= m, i, m) * x[i]),
    ),
    "two lower limits": (
        total(total(when(j >= m, x[i]), i, n, j)),
        total(when(i >= m, n - i + 1, n - m + 1) * x[i]),
        m <= n,
    ),
    "separable": (Sum(x[i] * y[j], (i, 1, n), (j, 1, m)), total(x[i]) * total(y[i], 1, m)),
    "separable once counted": (
        total(total(total(x[i] * y[j], j, j + m, l), i, i + n, j) * delta(i, 1), 1, n),
        (m + 1) * x[1] * total(y[i], 1, n + 1),
    ),
    "a chain falls apart": (
        total(total(x[i] * P[i, j] * total(delta(j, l) / P[i, j] * y[l], 1, m, l), 1, m, j)),
        total(x[i]) * total(y[i], 1, m),
    ),
    "sheared apart": (total(total(x[i] * y[j - i], i + 1, i + m, j)), total(x[i]) * total(y[i], 1, m)),
    "shift": (total(x[i + 1], 0, n - 1), total(x[i])),
    "reverse": (total(x[n + 1 - i] * i), total(x[i] * (n + 1 - i))),
    "telescope": (total(x[i + 1] - x[i]), x[n + 1] - x[1]),
    "peeled triangle": (
        total(total(P[i, j], 1, i, j), 1, n + 1),
        total(total(P[i, j], 1, i, j)) + total(P[n + 1, i], 1, n + 1),
    ),
    "partial fractions": (total(i / (i + 1)), n - total(1 / i, 2, n + 1)),
    "delta": (total(delta(i, k) * x[i]), when((k >= 1) & (k <= n), x[k])),
    "delta of an entry": (total(delta(i, arm[k]) * x[i]), x[arm[k]], arm[k] >= 1, arm[k] <= n),
    "indicator": (total(when(i <= k, x[i])), total(x[i], 1, k), *ARM),
    "kink": (total(Abs(i - k)), (k * (k - 1) + (n - k) * (n - k + 1)) / 2, *ARM),
    "a divisor that is 0 only when the range is empty": (total(1 / (n - 1), 2), when(n > 1)),
    "binomial theorem": (total(binomial(n, i) * a**i * b ** (n - i), 0), (a + b) ** n),
    "binomial mean": (total(i * binomial(n, i) * a**i * (1 - a) ** (n - i)), n * a, a > 0, a < 1),
    "binomial third moment": (total(i**3 * binomial(n, i), 0), n**2 * (n + 3) * 2 ** (n - 3)),
    "alternating binomial": (total((-1) ** i * i * binomial(n, i), 0), -delta(n, 1)),
    "proper subsets": (total(binomial(n + 2, i), 2, n), 2 ** (n + 2) - 2 * n - 6, n >= 2),
    "shifted binomial": (total(i * 2**i * binomial(n, i - k), k, k + n), 2**k * 3**n * (k + 2 * n / 3)),
    "binomial in a sum": (total(total(x[j] * binomial(j, i), 0, j), index=j), total(x[i] * 2**i)),
}


@pytest.mark.parametrize("name", EQUAL)
def test_equal_sums_have_one_normal_form(name):
    lhs, rhs, *given = EQUAL[name]
    assert agree(lhs, rhs, *given)
    assert not agree(lhs, rhs + 1, *given)


@pytest.mark.parametrize(
    "node",
    [
        total(1 / i),
        total(sqrt(i)),
        total(i ** Rational(3, 2)),
        total(2 ** (i * i)),
        total(i**i),
        total(total(2 ** (i * j) * x[j], index=j)),
        total(total(when(j <= m, P[i, j]), 1, i, j)),
        total(total(x[j], 2, arm[j] - 1), index=j),
        total(delta(2 * i, n)),
        total(delta(i, a) * i),
        total((i**2 + 1) ** i),
        total(delta(arm[i], 2)),
        total(total(x[i] * y[j], 1, arm[1] + i, j)),
        total(total(P[i, j] * total(P[j, l], 1, m, l), 1, m, j)),
        total(total(x[j], 1, 2 * i, j)),
        total(1 / factorial(i)),
        total(ways / factorial(i), 0),
        total(ways / factorial(i + 1), 0),
        total(1 / ways, 0),
        total(ways / i),
        total(ways, 0, m),
        total(ways, m),
        total(1 / (factorial(i) * factorial(2 * n - 2 * i)), 0),
        total(1 / (factorial(2 * i) * factorial(n - i)), 0),
        total(1 / (product(x[j], 1, i, j) * factorial(n - i)), 0),
        total(1 / (product(j, 3, i + 2, j) * factorial(n - i)), 0),
        total(1 / (total(j**-1, 1, i, j) * factorial(n - i))),
    ],
    ids=str,
)
def test_a_sum_with_no_closed_form_keeps_its_value(node):
    point = {
        a: S.Half + 1,
        n: 3,
        m: 2,
        x: lambda i: i + 2,
        y: lambda i: i * i,
        P: lambda i, j: i - 3 * j,
        arm: lambda i: i,
    }
    form = written(normal(node, m < n, m >= 2, arm[1] >= 0))
    assert abs(complex(evaluate(form, point) - evaluate(node, point))) < 1e-12


def test_only_a_short_range_is_written_out():
    assert len(normal(total(x[i], 1, 24)).terms) == 24
    assert normal(total(x[i], 1, 25)).atom.kind == "sum"


@pytest.mark.parametrize(
    ("node", "given"),
    [
        (total(a**i, 0, oo), [a < 1]),
        (total(a**i, 0, oo), [a > -1]),
        (total(a**i, 0, oo), [a > -1, a <= 1]),
        (total(a**i, 0, oo), [a >= -1, a < 1]),
        (total(1, 0, oo), []),
        (total(x[i + 1] - x[i], 0, oo), []),
        (total(2 ** (n - i) * x[n - i], 0, oo), []),
        (total((-1) ** t * total(x[i], t, t + 2 * n - 1), 0, oo, t), []),
        (total(x[i], a, a + 2), []),
        (total(1, 1, a), []),
        (total(total(x[j] / (2 * j - n), 1, 2 * j - n), index=j), []),
        (total(total(1 / (2 * j - n) ** 2, 1, 2 * j - n), index=j), []),
        (total(total(log(i) * delta(i, arm[j])), index=j), []),
        (total(total(x[i], 1, arm[j]), index=j), []),
        (total(when(x[i] > 0, 1 / x[i])), []),
    ],
    ids=str,
)
def test_no_rule_applies(node, given):
    with pytest.raises(Stuck):
        normal(node, *given, a**2 > 0)


def test_the_empty_range_comes_before_a_case_that_is_defined_only_inside():
    assert split_of(normal, total(delta(a / (n - 1), 0) * x[i], 2)) == (read(n - 2), "integer")
    assert split_of(normal, total(delta(a, 0) * x[i], 2)) == (read(a), "zero")
    assert not agree(total(delta((a - b) / (n - 1), 0) * x[i], 2) + delta(n, 1), 0, a > b)


def summed(indices, limits, body, *given, inside=()):
    context = situation(*given).context().inside(map(index, inside), ())
    return context.summed([index(each) for each in indices], [read(S(p)) for p in limits], read(body))


BOX = [i - 1, n - i, j - 1, m - j]


def test_no_term_outside_the_domain_is_looked_at():
    undefined = Pow(0, -1, evaluate=False)
    assert summed([], [-1], undefined) == summed([i], [i - n - m, 1 - i], undefined) == ZERO
    assert normal(total(x[i], 1, arm[1]), each(arm[k] <= 0)) == ZERO


def test_a_limit_on_an_outer_index_becomes_a_weight():
    weighted = summed([i], [i - 1, n - i, arm[j] - 1], x[i], inside=[j])
    assert weighted == Atom("step", None, read(arm[j])).poly * normal(total(x[i]))


def test_a_double_sum_splits_on_one_index():
    assert summed([i, j], BOX, when(i <= k, P[i, j]), *ARM) == normal(
        Sum(P[i, j], (i, 1, k), (j, 1, m)), *ARM
    )


@pytest.mark.parametrize("body", [total(x[l], 1, 2 * j - n, l), total((i + a) ** l, 1, K, l)], ids=str)
def test_a_domain_is_cut_only_along_an_index(body):
    with pytest.raises(Stuck, match="another form"):
        summed([i, j], [i, *BOX[1:]], body, a > 0)


def test_domains_that_are_no_ranges():
    for limits, body in (([i - 1, n - 2 * i], x[i]), ([n - i], 2**i)):
        with pytest.raises(Stuck):
            summed([i], limits, body)
    assert summed([i], [i - 1, n - 2 * i], delta(i, 1) / a, n >= 2) == normal(1 / a)


@pytest.mark.parametrize("body", [P[i, j], P[j, i]], ids=str)
@pytest.mark.parametrize(("outer", "inner"), [((k, n), (1, i)), ((1, k - 1), (i, n))], ids=str)
def test_an_inner_range_is_cut_where_the_outer_one_shows_that_it_can_be(body, outer, inner):
    """A trapezium is a rectangle and a triangle."""
    context = situation(k >= 30, n >= k + 30).context(Cuts(frozenset([read(k)]), anywhere=True))
    limits = [i - outer[0], outer[1] - i, j - inner[0], inner[1] - j]
    form = context.summed([index(i), index(j)], [read(p) for p in limits], read(body))
    assert len(form.terms) > 1


def test_a_binomial_sum_far_short_of_its_ends_is_left_alone():
    assert normal(total(1 / (factorial(i) * factorial(n + 30 - i)), 30, n + 30)).atom.kind == "sum"


@pytest.mark.parametrize("ratio", [-1, 3])
@pytest.mark.parametrize("count", range(4))
def test_the_binomial_formula_with_few_terms(ratio, count):
    first, last = 2, 2 + count
    expected = sum(
        Fraction(at**2 * ratio**at, math.factorial(at - first) * math.factorial(last - at))
        for at in range(first, last + 1)
    )
    formula = sums._binomial(index(i), 2, number(ratio), read(ratio**i), number(first), number(last))
    assert situation().context().normal(formula) == number(expected)
