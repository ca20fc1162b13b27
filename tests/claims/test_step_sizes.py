"""The Robbins-Monro decision."""

import itertools

import pytest
from sympy import Max, Min, Rational, ceiling, exp, log, oo, sin, sqrt, symbols

from bellproof.derivations import robbins_monro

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
        1 / log(1 + exp(n)),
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
    [sin(n) / n, (-1) ** n / n, n ** (-1 - 1 / n), sqrt(n + 1) - sqrt(n), n**-p, c / n],
    ids=str,
)
def test_undecided_says_why(step):
    result = robbins_monro(step, n)
    assert result.verdict == "undecided"
    assert result.reason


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
    with pytest.raises(ValueError, match="SymPy expression"):
        robbins_monro(lambda n: 1 / n, n)
    with pytest.raises(ValueError, match="another symbol named n"):
        robbins_monro(1 / symbols("n"), n)
    with pytest.raises(ValueError, match="grows for ever"):
        robbins_monro(1 / n, n, given=[n < 5])
