"""The normal form of powers, exp, log, absolute values and conditions. Each row is also checked in floats."""

import pytest

from bellproof.derivations.prover.algebra import functions
from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.terms import ONE, ZERO, is_zero
from bellproof.derivations.prover.work import Stuck
from tests.prover.polys import agree, given, poly, polys

ROOTS_AND_QUOTIENTS = [
    ("pow(a + 1, 2)", "", "a**2 + 2*a + 1"),
    ("pow(a + 1, 1)", "", "a + 1"),
    ("pow(0, 0) + pow(a, 0)", "", "2"),
    ("pow(0, 1/2)", "", "0"),
    ("pow(-2*a*b**2, -3)", "", "-a**-3 * b**-6 / 8"),
    ("pow(a**2 - 1, -1)", "", "-group(1 - a)**-1 * group(1 + a)**-1"),
    ("pow(1 + a**-1, -1)", "", "a * group(1 + a)**-1"),
    ("group(2*a + 2)**-1", "", "group(1 + a)**-1 / 2"),
    ("pow(12, 1/2)", "", "2 * prime(3)**(1/2)"),
    ("pow(2/9, -1/2)", "", "3 * prime(2)**(1/2) / 2"),
    ("pow(a**2, 1/2)", "", "abs(a)"),
    ("pow(a**2, 1/2)", "a >= 0", "a"),
    ("pow(a**2, 1/2)", "a <= 0", "-a"),
    ("pow(a*b, 1/2)", "", "abs(a)**(1/2) * abs(b)**(1/2)"),
    ("pow(a*b, 1/2)", "a < 0, b < 0", "group(-a)**(1/2) * group(-b)**(1/2)"),
    ("pow(a**2 - 2*a + 1, 3/2)", "a > 1", "(a - 1)**3"),
    ("pow(a**2 - 2*a + 1, -1/2)", "", "abs(1 - a)**-1"),
    ("abs(-3*a*b**2)", "", "3 * abs(a) * b**2"),
    ("abs(a - 1)", "a >= 1", "a - 1"),
    ("abs(a - 1)", "a <= 1", "1 - a"),
    ("abs(a*b)", "a*b >= 0", "a*b"),
    ("abs(a*b)", "a*b <= 0", "-a*b"),
    ("abs(2*i - n)", "", "abs(2*i - n)"),
    ("abs(a*i - a)", "i >= 1", "abs(a) * (i - 1)"),
]
POWERS = [
    ("pow(0, n)", "n >= 0", "delta(n)"),
    ("pow(0, n)", "n >= 1", "0"),
    ("pow(a, n)", "a == 0, n >= 1", "0"),
    ("pow(a*b + a, n)", "a == 0, n >= 1", "0"),
    ("pow(k*a, n)", "0 <= k <= 0, n >= 1, a != 0", "0"),
    ("pow(a, 2*n + 1)", "a != 0", "a * power(a, n)**2"),
    ("pow(a*b**-1, n)", "a != 0", "power(a, n) * power(b, n)**-1"),
    ("pow(-6*a, n)", "a != 0", "power(-1, n) * power(2, n) * power(3, n) * power(a, n)"),
    ("pow(1/2, n - k)", "", "power(2, k) * power(2, n)**-1"),
    ("pow(a, n)", "a < 0", "power(-1, n) * power(-a, n)"),
    ("pow(a**2, n)", "a < 0", "power(-a, n)**2"),
    ("pow(a - 1, n)", "a < 1", "power(-1, n) * power(1 - a, n)"),
    ("pow(2 * prime(2)**(1/2), 2*n)", "", "power(2, n)**3"),
    ("pow(a, b)", "a > 0", "power(a, b)"),
    ("pow(a, b)", "a != 0", "pow(a, b)"),
    ("pow(a, n/2)", "a < 0", "pow(a, n/2)"),
    ("pow(a**2, b + 1/2)", "a != 0", "abs(a) * power(abs(a), b)**2"),
    ("pow(a*c, b)", "a < 0, c < 0", "power(-a, b) * power(-c, b)"),
    ("pow(pow(a, n), k)", "a != 0", "power(a, n*k)"),
    ("pow(pow(a, n)**2, k)", "a != 0", "power(a, n*k)**2"),
    ("pow(pow(a, n), b)", "a != 0, power(a, n) > 0", "power(abs(a), n*b)"),
    ("pow(pow(a, n), k * n**-1)", "a != 0, power(a, n) > 0, n >= 1", "power(abs(a), k)"),
    ("pow(x[i], n)", "", "pow(x[i], n)"),
    ("pow(2*i - k, n)", "", "pow(2*i - k, n)"),
    ("pow(x[i] * a, n)", "a != 0", "pow(x[i] * a, n)"),
    ("pow(group(a + 1)**-1 * (a**2 + 1), n)", "", "power(1 + a**2, n) * power(1 + a, n)**-1"),
]
EXP_AND_LOG = [
    ("exp(0)", "", "1"),
    ("exp(2*a - b + 1/2)", "", "exp(a)**2 * exp(b)**-1 * E**(1/2)"),
    ("pow(exp(a), b)", "", "exp(a*b)"),
    ("exp(log(a))", "", "abs(a)"),
    ("exp(-log(a)/2)", "a > 0", "a**(-1/2)"),
    ("exp(3*b*log(a))", "a > 0", "power(a, b)**3"),
    ("exp(n*log(a))", "", "power(abs(a), n)"),
    ("exp(log(a)**2)", "", "exp(log(a)**2)"),
    ("exp(log(a)*log(b))", "", "exp(log(a)*log(b))"),
    ("exp(sum(log(x[j]), j, 1, n))", "n >= 1", "product(abs(x[j]), j, 1, n)"),
    ("exp(sum(abs(x[j]), j, 1, n))", "n >= 1", "exp(sum(abs(x[j]), j, 1, n))"),
    ("exp(sum(y[j]*log(x[j]), j, 1, n))", "n >= 1", "exp(sum(y[j]*log(x[j]), j, 1, n))"),
    ("exp(max(log(x[j]), j, 1, n))", "n >= 1", "exp(max(log(x[j]), j, 1, n))"),
    ("exp(sum(log(x[k, j]), j, 1, n, k, 1, n))", "n >= 1", "exp(sum(log(x[k, j]), j, 1, n, k, 1, n))"),
    ("log(1) + log(-1)", "", "0"),
    ("log(12 * a**-1 * b**2)", "", "2*log(2) + log(3) - log(a) + 2*log(b)"),
    ("log(a**2 - 1)", "", "log(1 - a) + log(1 + a)"),
    ("log(exp(a + 3))", "", "a + 3"),
    ("log(pow(a, n))", "a != 0", "n * log(a)"),
    ("log(abs(a)**(1/2))", "", "log(a) / 2"),
    ("log(product(x[j], j, 1, n))", "n >= 1", "sum(log(x[j]), j, 1, n)"),
    ("sin(log(a*b))", "", "sin(log(a) + log(b))"),
]
CONDITIONS = [
    ("delta(0) + 2*delta(3)", "", "1"),
    ("delta(a)", "a == 0", "1"),
    ("delta(a)", "a != 0", "0"),
    ("delta(2*j - 2*k)", "", "delta(j - k)"),
    ("delta(k - j)", "", "delta(j - k)"),
    ("delta(2*j - 4*k + 1)", "", "0"),
    ("delta(2*j - 3*k + 1)", "", "delta(2*j - 3*k + 1)"),
    ("delta(2*x[i] + 1)", "", "delta(2*x[i] + 1)"),
    ("step(0) + 2*step(1/2) + step(-1)", "", "2"),
    ("step(a)", "a <= 0", "0"),
    ("step(a)", "a > 0", "1"),
    ("step(k/2)", "k >= 1", "1"),
    ("step(-k/2)", "k >= 0", "0"),
    ("step(3*x[i])", "", "step(x[i])"),
    ("step(-3*x[i])", "", "1 - step(x[i]) - delta(x[i])"),
    ("step(2*i - n)", "", "step(2*i - n)"),
    ("when(step(a), log(a), pow(0, -1))", "a > 0", "log(a)"),
    ("when(step(a), pow(0, -1), b)", "a <= 0", "b"),
    ("when(step(x[i]), pow(a, 2), exp(b))", "", "step(x[i]) * (a**2 - exp(b)) + exp(b)"),
    ("x[delta(j - k)]", "j > k", "x[0]"),
    ("x[delta(2*i - k)]", "", "x[delta(2*i - k)]"),
]


@pytest.mark.parametrize(
    ("text", "facts", "expected"), ROOTS_AND_QUOTIENTS + POWERS + EXP_AND_LOG + CONDITIONS
)
def test_normal_form(text, facts, expected):
    assert given(facts, bound="i").normal(poly(text)) == poly(expected)
    assert agree(poly(text), poly(expected), facts)


@pytest.mark.parametrize(
    ("text", "facts", "asked", "kind"),
    [
        ("abs(k)", "", "k", "integer"),
        ("abs(a*i)", "", "i", "integer"),
        ("pow(a, n)", "", "a", "zero"),
        ("pow(a, n)", "a >= 0", "a", "zero"),
        ("pow(a*b, n)", "a > 0", "b", "zero"),
        ("pow(i, n)", "", "i", "integer"),
        ("pow(k, n)", "k <= 0", "k", "integer"),
        ("pow(k, n)", "k >= 0", "-k", "integer"),
        ("delta(2*a)", "", "a", "zero"),
        ("step(-2*a)", "", "-a", "positive"),
        ("step(a)", "a >= 0", "a", "positive"),
        ("step(i/2)", "", "i - 1", "integer"),
        ("x[delta(j - k)]", "", "j - k", "integer"),
        ("x[delta(j - k)]", "j >= k", "k - j", "integer"),
        ("when(delta(j - k), 0, log(a))", "", "j - k", "integer"),
    ],
)
def test_a_form_that_depends_on_a_case_asks_for_it(text, facts, asked, kind):
    with pytest.raises(Split) as caught:
        given(facts, bound="i").normal(poly(text))
    assert (caught.value.poly, caught.value.kind) == (poly(asked), kind)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pow(0, -1)", "zero"),
        ("pow(0, -1/2)", "zero"),
        ("log((a + 1) * group(a + 1)**-1 - 1)", "zero"),
        ("pow(a, 10001)", "too large"),
        ("pow(a, -10001)", "too large"),
        ("when(step(x[i]), log(x[i]), 0)", "one branch"),
        ("when(step(x[i]), 0, log(x[i]))", "one branch"),
    ],
)
def test_what_has_no_normal_form_says_why(text, message):
    with pytest.raises(Stuck, match=message):
        given(bound="i").normal(poly(text))


def test_the_largest_exponent_is_allowed():
    assert given().normal(poly("pow(a, -10000)")) == poly("a**-10000")


def test_what_is_under_a_root_is_not_negative():
    assert functions.absolute(given(), poly("a**(1/2) * b")) == poly("a**(1/2) * abs(b)")


def test_the_root_of_a_power_is_a_power_of_the_absolute_value():
    base = poly("power(a, n)**(1/2)")
    assert functions.nonzero_power(given("a != 0"), base, poly("k")) == poly("power(abs(a), n*k)**(1/2)")


def test_a_power_of_a_positive_power_has_a_positive_base():
    """Otherwise ((-1) ** 2) ** (1/2) would be -1."""
    context = given("a != 0, power(a, n) > 0")
    assert functions.nonzero_power(context, *polys("power(a, n), n**-1")) == poly("abs(a)")


def test_zero_in_disguise_vanishes():
    zero = poly("(a + 1) * group(a + 1)**-1 - 1")
    assert functions.vanishes(given(), zero)
    assert is_zero(functions.absolute(given(), zero))
    assert not functions.vanishes(given("a*b + c > 0"), poly("a*b + c"))
    assert not functions.vanishes(given("a*b > 0"), poly("a*b"))
    assert not functions.vanishes(given("a != 1"), poly("a * group(a + 1)**-1 - group(a + 1)**-1"))


def test_the_larger_of_two():
    assert functions.larger(given("a >= b"), *polys("a, b")) == poly("a")
    assert functions.larger(given(), *polys("a, b")) == poly("(a + b + abs(a - b)) / 2")


def test_the_indicator_of_a_constraint_counts_zero_in():
    assert functions.at_least_zero(given("k >= 0"), poly("k")) == ONE
    assert functions.at_least_zero(given("k <= -1"), poly("k")) == ZERO
    assert functions.at_least_zero(given(bound="i"), poly("2*i - k")) == poly("step(2*i - k + 1)")


def test_what_may_be_undefined():
    total = "a**2, abs(a), exp(a)**-1, E**(-1/2), prime(2)**(1/2), pow(a, 2), pow(a, 0), sum(x[i], i, 1, n)"
    partial = (
        "a**-1, a**(1/2), 1 + abs(a**-1), log(a), max(x[i], i, 1, n), series(x[i], i, 1), power(a, n),"
        " pow(a, n), pow(a, -1), pow(a, 1/2), pow(a, 2)**-1, exp(log(a))"
    )
    assert not any(map(functions.is_partial, polys(total)))
    assert all(map(functions.is_partial, polys(partial)))
