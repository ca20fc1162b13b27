"""The Robbins-Monro decision."""

import itertools

import pytest
from sympy import Abs, Matrix, Max, Min, Ne, Rational, ceiling, exp, floor, latex, log, oo, sin, sqrt, symbols

from bellproof.derivations import Claim, RobbinsMonro, robbins_monro, verify

n = symbols("n", integer=True, positive=True)
p, c = symbols("p c", real=True)
half = Rational(1, 2)


@pytest.mark.parametrize(
    "step",
    [
        1 / n,
        100 / (n + 1000),
        n**-0.6,
        1 / (n * log(n)),
        log(n) ** 9 / n,
        1 / (sqrt(n) * log(n + 1)),
        1 / (n * log(n) * log(log(n))),
        1 / (sqrt(n * log(n)) * log(log(n))),
        (n - 5) / (n**2 + 1),
        log(1 + 1 / n),
        n / (n + 1) - (n - 1) / (n + 2),
        1 / ceiling(n / 100),
        Min(Rational(1, 10), 1 / n),
        1 / n + 2**-n,
        1 / n + 1 / n**2,
        n**2 * log(1 + 1 / n**3 + 1 / n**4),
        1 / log(1 + exp(n)),
        1 / Abs(5 - n),
        n / (3 - n) ** 2,
    ],
    ids=str,
)
def test_met(step):
    assert robbins_monro(step, n).verdict == "proved"


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (Rational(1, 10), "squares"),
        (0.1, "squares"),
        (1 / sqrt(n), "squares"),
        (n ** (-1 / 2), "squares"),
        (1 / log(n), "squares"),
        (1 / sqrt(n * log(n)), "squares"),
        (Max(Rational(1, 100), 1 / n), "squares"),
        (1 / sqrt(n * log(n) * log(log(n))), "squares"),
        (1 / n**2, "finite sum"),
        (n ** Rational(-1001, 1000), "finite sum"),
        (1 / (n * log(n) ** 2), "finite sum"),
        (1 / (n * log(n) * log(log(n)) ** 2), "finite sum"),
        (1 / n - 1 / (n + 1), "finite sum"),
        (Rational(99, 100) ** n, "finite sum"),
        (n**5 * exp(-n), "finite sum"),
        (-1 / n, "not positive"),
        (0, "not positive"),
    ],
    ids=str,
)
def test_not_met(step, reason):
    result = robbins_monro(step, n)
    assert result.verdict == "refuted"
    assert reason in result.reason


@pytest.mark.parametrize(
    "step",
    [
        sin(n) / n,
        (-1) ** n / n,
        n ** (-1 - 1 / n),
        sqrt(n + 1) - sqrt(n),
        n**-p,
        c / n,
        (n + 1) ** n / n ** (n + 1),
        n**-n,
        2 ** -sqrt(n),
        floor(1 / n + Rational(1, 2)),
        1 / (n * log(log(log(n)))),
        1 / (n * log(3 - n) ** 2),
        sqrt(3 - n) / n**2,
        1 / n**2 + c / n,
        1 / (n + c * n**2),
        1 / (n + n**2 * c + n**2),
        1 / (n * log(n**p)),
        1 / (c + 1 / n) ** 2 / n,
        (c * n) ** 2 / n**3,
        1 / n + sqrt(c) / n**2,
        1 / (sqrt(n) * log(n)) + 1 / (sqrt(n) * log(2 * n**p) ** 3),  # its squares diverge at p = 0
    ],
    ids=str,
)
def test_undecided_says_why(step):
    result = robbins_monro(step, n)
    assert result.verdict == "undecided"
    assert result.reason


@pytest.mark.parametrize(
    "step",
    [
        3 * (n + 5) ** 2 / (7 * 2 ** (n + 3)),
        log(n**3 + 1) ** 3 / n ** Rational(2, 3) / log(log(n)) ** 2,
        log(3 + 1 / n) / n,
        Abs(1 - 2 * n) / n**2,
        Max(2 / n, 3 / n - 1 / n**2, evaluate=False),
    ],
    ids=str,
)
def test_the_leading_term_has_a_ratio_to_the_step_that_tends_to_1(step):
    leading = robbins_monro(step, n).steps[-1]
    assert leading.reason == "the leading term for large n"
    assert abs((step / leading.expression).evalf(30, subs={n: 10**8}) - 1) < 1e-6


def test_a_parameter_keeps_its_conditions():
    result = robbins_monro(1 / (c**2 * n), n)
    assert (result.verdict, result.conditions) == ("proved", (Ne(c, 0),))
    assert robbins_monro(1 / (c * n), n).conditions == ()


def test_as_a_claim():
    assert verify(Claim("steps", "Harmonic", RobbinsMonro(1 / n, n))).verdict == "proved"
    assert latex(RobbinsMonro(1 / n, n)) == r"\frac{1}{n} \text{ meets the Robbins-Monro conditions}"


def test_parameters():
    assert robbins_monro(c / n**p, n, given=[c > 0, p > half, p <= 1]).verdict == "proved"
    assert robbins_monro(n**-p, n, given=[p > 1]).verdict == "refuted"
    assert robbins_monro(n**-p, n, given=[p <= half]).verdict == "refuted"
    assert robbins_monro(n**-p, n, given=[p >= half, p <= 1]).verdict == "undecided"
    assert robbins_monro(1 / (n**p * log(n) ** 2), n, given=[p > half, p <= 1]).verdict == "undecided"
    assert robbins_monro(1 / n, n, given=[p > 1, p < 0]).verdict == "undecided"


def test_against_bertrands_series():
    def converges(a, b):
        return a > 1 or (a == 1 and b > 1)

    for a, b in itertools.product([Rational(k, 4) for k in range(7)], [Rational(k, 2) for k in range(-2, 5)]):
        step = 3 / ((2 * n + sqrt(n) + 7) ** a * log(n**2 + 3) ** b)
        met = not converges(a, b) and converges(2 * a, 2 * b)
        assert robbins_monro(step, n).verdict == ("proved" if met else "refuted"), step


def test_bad_input():
    with pytest.raises(ValueError, match="not a real number"):
        robbins_monro(oo / n, n)
    with pytest.raises(ValueError, match="not a real number"):
        robbins_monro(-oo, n)
    for arguments in ((Matrix([1 / n]).as_immutable(), n), (1 / n, 3)):
        with pytest.raises(ValueError, match="SymPy expression"):
            robbins_monro(*arguments)
    with pytest.raises(ValueError, match="SymPy expression"):
        robbins_monro(lambda n: 1 / n, n)
    with pytest.raises(ValueError, match="another symbol named n"):
        robbins_monro(1 / symbols("n"), n)
    with pytest.raises(ValueError, match="grows for ever"):
        robbins_monro(1 / n, n, given=[n < 5])
