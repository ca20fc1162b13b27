"""An equation is used only inside its range, and is never divided by what may be zero."""

from dataclasses import replace

import pytest
from sympy import Eq, S, Sum, exp, factorial, log, sqrt

from bellproof.derivations.prover.algebra.facts import Fact
from bellproof.derivations.prover.algebra.rewriting import consequences
from bellproof.derivations.prover.algebra.terms import UNIT, index, term
from tests.prover.situations import agree, each, f, fact, normal, product, read, situation, split_of, total
from tests.prover.symbols import K, P, a, i, j, k, l, m, n, p, q, x, y, z

DOUBLED = each(Eq(y[k], 2 * x[k]), 1, n)
ROWS = each(Eq(total(P[k, j], 1, m, j), 1), 1, n)


def test_a_definition_is_unfolded_inside_its_range():
    assert normal(y[1] + y[n], DOUBLED) == read(2 * x[1] + 2 * x[n])
    assert normal(y[n], each(Eq(y[k], x[k] - y[k] * 3), 1, n)) == read(x[n] / 4)
    assert normal(y[k], each(Eq(y[k + 1], k), 1, n), k >= 2, k <= n) == read(k - 1)
    assert normal(y[1], each(Eq(y[k], x[k] ** 2))) == read(x[1]) ** 2
    assert agree(total(y[i]), 2 * total(x[i]), DOUBLED)
    assert agree(total(y[2 * i]), 0, each(Eq(y[k], 0), 1, 2 * n))
    assert normal(total(y[i], 1, m), DOUBLED) == normal(total(y[i], 1, m))


@pytest.mark.parametrize("entry", [y[0], y[-1], y[n + 1], y[k], y[m], y[1, 1], z[1], y[n / 2]], ids=str)
def test_a_definition_is_not_unfolded_elsewhere(entry):
    assert normal(entry, DOUBLED) == read(entry)


def test_every_subscript_has_to_match():
    diagonal = each(Eq(P[k, k], 1), 1, n)
    assert normal(P[n, n] + P[1, n], diagonal) == read(1 + P[1, n])
    even = each(Eq(P[2 * k, k], 1), 1, n)
    assert normal(P[2, 1] + P[3, 1], even) == read(1 + P[3, 1])
    assert normal(f(a), each(Eq(f(k), 1))) == read(f(a))


def test_an_end_just_outside_the_range_is_a_case_of_its_own():
    assert agree(total(y[i], -1, n + 1), y[-1] + y[0] + 2 * total(x[i]) + y[n + 1], DOUBLED)
    assert split_of(normal, y[k], DOUBLED, k >= -1, k <= n) == (read(k - 1), "integer")
    assert normal(y[k], DOUBLED, k >= -2, k <= n) == read(y[k])
    assert normal(total(y[2 * i], 0), each(Eq(y[k], 0), 1, 2 * n)) == normal(total(y[2 * i], 0))


def test_a_row_adds_up_inside_a_larger_sum():
    assert normal(total(x[i] * total(P[i, j], 1, m, j)), ROWS) == normal(total(x[i]))
    assert normal(Sum(P[i, j] * x[i], (i, 1, n), (j, 1, m)), ROWS) == normal(total(x[i]))
    assert normal(total(P[n, i], 1, m), each(Eq(3 * total(P[k, j], 1, m, j), a), 1, n)) == read(a / 3)


@pytest.mark.parametrize(
    "node",
    [
        total(P[0, i], 1, m),
        total(P[k, i], 1, m),
        total(P[1, i], 1, K),
        total(P[1, i] * x[i], 1, m),
        total(P[1, i] ** 2, 1, m),
        total(P[i, i], 1, m),
        total(P[i, 1]),
        total(x[i]),
    ],
    ids=str,
)
def test_other_sums_are_left_alone(node):
    assert normal(node, ROWS) == normal(node)


def zeros(target, equation, lead):
    """What follows from the equation when its term with the array `lead` is fitted to the target."""
    context, stated = situation().context(), fact(equation)
    known = replace(stated, poly=context.inside(stated.indices, stated.guards).normal(stated.poly))
    (fitted,) = (part for part in known.poly.terms if any(atom.name == lead for atom in term(part).walk()))
    (monomial,) = normal(target).terms
    return list(consequences(context, monomial, known, fitted))


BALANCE = each(Eq(p[k] * x[k], q[k]), 1, n)


@pytest.mark.parametrize(
    ("target", "equation", "lead", "expected"),
    [
        (p[1] * x[1], BALANCE, p, [p[1] * x[1] - q[1]]),
        (a * q[n] ** 2, BALANCE, q, [a * q[n] * (p[n] * x[n] - q[n])]),
        (total(q[i] * y[i]), BALANCE, q, [total(y[i] * (p[i] * x[i] - q[i]))]),
        (total(q[i], 1, n + 9), BALANCE, q, [total(p[i] * x[i] - q[i])]),
        (total(q[i]) * total(y[i]), BALANCE, q, [total(y[i]) * total(p[i] * x[i] - q[i])]),
        (q[1] * q[n], BALANCE, q, [q[n] * (p[1] * x[1] - q[1]), q[1] * (p[n] * x[n] - q[n])]),
        (q[0], BALANCE, q, [0]),
        (q[-1], BALANCE, q, [0]),
        (q[-2], BALANCE, q, []),
        (q[k], BALANCE, q, []),
        (p[1], BALANCE, p, []),
        (p[1] * x[n], BALANCE, p, []),
        (exp(q[1]), BALANCE, q, []),
        (1 / q[1], BALANCE, q, []),
        (p[1], each(Eq(p[k] ** 2, q[k] ** 2), 1, n), p, []),
        (p[n], each(Eq(p[k] * k, q[k]), 1, n), p, [p[n] - q[n] / n]),
        (p[n], each(Eq(p[k] * log(k), q[k]), 1, n), p, []),
        (p[n], each(Eq(p[k] / k, q[k]), 1, n), p, [p[n] - n * q[n]]),
        (p[n], each(Eq(p[k] / x[k], q[k]), 1, n), p, []),
        (p[n] / x[n], each(Eq(p[k] / x[k], q[k]), 1, n), p, [p[n] / x[n] - q[n]]),
        (p[n] / x[n] ** 2, each(Eq(p[k] / x[k], q[k]), 1, n), p, [(p[n] / x[n] - q[n]) / x[n]]),
        (p[n], each(Eq(p[k] * exp(x[k]), q[k]), 1, n), p, []),
        (total(P[1, i], 1, m), ROWS, P, [total(P[1, i], 1, m) - 1]),
        (p[n], each(Eq(p[k] * factorial(k), q[k]), 1, n), p, [p[n] - q[n] / factorial(n)]),
        (p[n], each(Eq(p[k] * sqrt(k + 1), q[k]), 1, n), p, [p[n] - q[n] / sqrt(n + 1)]),
        (p[n], each(Eq(p[k] / (k + 1), q[k]), 1, n), p, []),
        (p[n + 1], each(Eq(p[k] * k, q[k]), 1, n + 1), p, []),
        (
            p[1] * x[1] * product(x[i]),
            each(Eq(p[k] * product(x[i]), q[k]), 1, n),
            p,
            [x[1] * (p[1] * product(x[i]) - q[1])],
        ),
        (total(P[1, 2 * i]), each(Eq(total(P[k, 2 * i]), 1)), P, []),
        (total(total(P[j, i] * y[j], 1, 2 * i, j)), ROWS, P, []),
        (P[1, 1], ROWS, P, []),
        (total(P[i, 1]), ROWS, P, []),
        (total(P[i, i]), ROWS, P, []),
        (total(P[1, i] * i, 1, m), ROWS, P, []),
    ],
    ids=str,
)
def test_consequences(target, equation, lead, expected):
    assert set(zeros(target, equation, lead)) == {normal(S(zero)) for zero in expected}
    assert len(zeros(target, equation, lead)) == len(expected)


def test_a_constant_term_is_fitted_to_nothing():
    (monomial,) = read(x[1]).terms
    assert not list(consequences(situation().context(), monomial, fact(each(Eq(x[k], 1))), UNIT))


def test_an_equation_is_not_taken_at_an_index_that_its_own_sum_stands_for():
    row = normal(total(P[k, l, i]))
    (lead,), (diagonal,) = row.terms, normal(total(P[1, i, i])).terms
    everywhere = Fact(row - 1, "=", (index(k), index(l)))
    assert not list(consequences(situation().context(), diagonal, everywhere, lead))
