"""Products and maxima over a range, and where ranges are cut."""

from types import SimpleNamespace

import pytest
from sympy import KroneckerDelta as delta
from sympy import Max, S, exp, factorial, log

from bellproof.derivations.prover import Maximum, Minimum, evaluate
from bellproof.derivations.prover.algebra.ranges import Cuts, projection, take_out
from bellproof.derivations.prover.algebra.reading import written
from bellproof.derivations.prover.algebra.terms import index
from bellproof.derivations.prover.work import Stuck
from tests.prover.situations import agree, normal, product, read, situation, split_of, total, when
from tests.prover.symbols import K, P, a, c, i, j, k, l, m, n, x, y

ARM = (k >= 1, k <= n)


def largest(body, low=1, high=n):
    return Maximum(body, (i, low, high))


EQUAL = {
    "written out": (product(x[i], k, k + 2), x[k] * x[k + 1] * x[k + 2]),
    "reversed limits": (product(x[i], n + 2, n) * product(2, n + m + 1, n) * product(0, n + m, n), 1),
    "a count that may be 0": (product(2, k, l), when(l >= k, 2 ** (l - k + 1), 1)),
    "zeros": (product(0, 2), delta(n, 1)),
    "a factor that may be 0": (product(a * x[i], 2), a ** (n - 1) * product(x[i], 2)),
    "a divisor that is 0 only when the range is empty": (
        product(1 / (n - 1), 2),
        when(n > 1, (n - 1) ** (1 - n), 1),
    ),
    "factors": (product(-3 * x[i] ** 2 / y[i]), (-3) ** n * product(x[i]) ** 2 / product(y[i])),
    "a shifted factor": (product(x[i] * y[i + 1]), product(x[i]) * product(y[i], 2, n + 1)),
    "exponentials": (product(exp(2 * x[i])), exp(2 * total(x[i]))),
    "powers": (product(a**i), a ** total(i), a > 0),
    "shift": (product(x[i + 1], 0, n - 1), product(x[i])),
    "shift to 0": (product(x[i - 1]), product(x[i], 0, n - 1)),
    "reverse": (product(x[n - i], 0, n - 1), product(x[i])),
    "telescope": (product(x[i + 1] / x[i]), x[n + 1] / x[1]),
    "factorial": (factorial(n + 2), (n + 2) * (n + 1) * factorial(n)),
    "long fixed ranges": (product(x[i], 1, 60), product(x[i], 1, 30) * product(x[i], 31, 60)),
    "head": (product(when(i <= k, x[i], 1)), product(x[i], 1, k), *ARM),
    "tail": (product(when(i >= k, x[i], 1)), product(x[i], k), *ARM),
    "a cut outside the range": (product(when(i <= k, 2, 1)), when(k < 0, 1, when(k > n, 2**n, 2**k))),
    "all but one": (product(1 + delta(i, k)), 2, *ARM),
    "max written out": (largest(x[i], 1, 2), Max(x[1], x[2])),
    "max of a constant": (largest(a), a),
    "max of a line": (largest(c + 2 * a**2 * x[i]), c + 2 * a**2 * largest(x[i])),
    "max of minus": (largest(-3 * x[i]), -3 * Minimum(x[j], (j, 1, n))),
    "running max": (largest(x[i], 1, n + 1), Max(largest(x[i]), x[n + 1])),
    "max of steps": (largest(when(i > k, 3, 1)), when(k < n, 3, 1), *ARM),
}


@pytest.mark.parametrize("name", EQUAL)
def test_equal_ranges_have_one_normal_form(name):
    lhs, rhs, *given = EQUAL[name]
    assert agree(lhs, rhs, *given)
    assert not agree(lhs, rhs + 1, *given)


@pytest.mark.parametrize(
    "node",
    [
        product((i**2 + 1) ** i),
        product((-2) ** i, 1, n + 2),
        product(a ** (i * i)),
        product(x[i] + 1),
        largest(a * x[i]),
        largest(x[i] ** 2 * y[i]),
        largest(c**2 * x[i] + y[i]),
    ],
    ids=str,
)
def test_what_does_not_come_apart_keeps_its_value(node):
    point = {n: 3, a: -2, c: 3, x: lambda i: i + 2, y: lambda i: 9 - i * i}
    assert evaluate(written(normal(node, a**2 > 0)), point) == evaluate(node, point)


def test_only_a_short_range_is_written_out():
    assert len(normal(product(x[i], 1, 24)).atoms) == 24
    assert normal(product(x[i], 1, 25)).atom.kind == "product"


@pytest.mark.parametrize(
    "node",
    [
        product(x[i], a, a + 2),
        product(2, 1, n / 2),
        largest(x[i], 2, 1),
        largest(a, n + m, n),
        product(total(x[j], 1, 2 * i - m, j)),
    ],
    ids=str,
)
def test_no_rule_applies(node):
    with pytest.raises(Stuck):
        normal(node, a > 0)


def test_a_product_is_empty_just_when_its_limits_are_reversed():
    assert normal(product(x[i], k, l), l < k) == read(S.One)
    assert split_of(normal, product(x[i], k, l), l <= k) == (read(l - k + 1), "integer")


def test_a_cut_has_to_be_inside_the_range():
    head = product(when(i <= k, 2, 1))
    assert normal(head, k >= 0, k <= n) == normal(2**k)
    assert split_of(normal, head, k >= -1, k <= n) == (read(k), "integer")
    assert split_of(normal, head, k >= 0, k <= n + 1) == (read(n - k), "integer")
    for point in (read(S.Zero), read(n + 2)):
        outside = SimpleNamespace(inside=lambda *_, point=point: point)
        with pytest.raises(Stuck):
            situation().context().but(cuts=outside).normal(read(product(x[i])))
    with pytest.raises(Stuck, match="another form"):
        normal(product(total((i + a) ** j, 1, m, j), 0), a > 0)


def test_an_empty_product_is_a_case_only_where_something_may_be_undefined():
    assert normal(product(2 * x[i] / y[i], 2)) == normal(2 ** (n - 1) * product(x[i], 2) / product(y[i], 2))
    for body in (1 / (n - 1), (n - 1) ** i, delta(a / (n - 1), 0) + x[i]):
        assert split_of(normal, product(body, 2)) == (read(n - 2), "integer")
    assert split_of(normal, largest(a, 2)) == (read(n - 2), "integer")


def test_projection_is_exact_or_absent():
    limits = [read(p) for p in (i - 1, j - i, n - j)]
    assert projection(limits, [index(i), index(j)]) == [read(n - 1)]
    assert projection([read(2 * i - n), read(m - i)], [index(i)]) is None


@pytest.mark.parametrize("limits", [(2 * i - n, n - 2 * i), (i - 1, -n - i), (i - 1, n - i, -n - i)])
def test_nothing_partial_leaves_a_range_that_may_have_no_terms(limits):
    with pytest.raises(Stuck):
        take_out(situation().context(), read(log(a)), [index(i)], [read(p) for p in limits])


def points(*values):
    return frozenset(read(S(value)) for value in values)


def test_cuts_are_the_free_ends_of_ranges():
    parts = [total(x[i], 0, n), product(x[i], k, m), largest(total(P[i, j], i, K, j), 2, l), x[n]]
    cuts = Cuts(points(7), anywhere=True).including(map(read, parts), [index(l)])
    assert cuts == Cuts(points(7, 0, k, 2), points(n + 1, m + 1, K + 1), True)
    triangle = normal(total(total(P[i, j], 1, i - 1, j)), n >= 2)
    assert Cuts().including([triangle]) == Cuts(points(1), points(n + 1))


def test_cuts_matter_if_two_ends_are_a_number_apart():
    assert Cuts(points(0, 1)).matter
    assert Cuts(stops=points(n, n + 1)).matter
    assert not Cuts(points(0, k), points(1, n)).matter
    assert Cuts(points(0, k), anywhere=True).matter


@pytest.mark.parametrize(
    ("starts", "stops", "low", "high", "expected"),
    [
        ([3], [], 1, n, 2),
        ([2], [], 1, n, 2),
        ([25], [], 1, n, 2),
        ([26, 1, 0, k + 2], [], 1, n, None),
        ([], [n - 1], 1, n, n),
        ([], [n + 1, n + 2, 2], 1, n, None),
        ([40], [], 1, 40, 40),
        ([2], [], 1, 40, 2),
        ([], [9], 1, 40, 9),
        ([41, 1, k + 5], [41, 1], 1, 40, None),
        ([9], [], 5, 7, None),
        ([3], [], 1, n + 40, 2),
    ],
    ids=str,
)
def test_terms_are_peeled_off_the_ends(starts, stops, low, high, expected):
    found = Cuts(points(*starts), points(*stops)).inside(situation().context(), read(S(low)), read(S(high)))
    assert found == (expected and read(S(expected)))


def test_an_end_that_follows_from_other_limits_is_not_peeled():
    cuts, span = Cuts(points(2), points(n)), (situation().context(), read(S(1)), read(n))
    assert cuts.inside(*span, (False, True)) == read(n)
    assert cuts.inside(*span, (False, False)) is None


@pytest.mark.parametrize(
    ("point", "given", "cut"),
    [
        (k, [k >= 1, k <= n + 1], True),
        (k, [k >= 1, k <= 2], True),
        (k, [k >= n, k <= n + 1], True),
        (k, [k >= 0, k <= n], False),
        (k, [k >= 1, k <= n + 2], False),
        (k, [k >= 1, k <= 1], False),
        (k, [k >= n + 1, k <= n + 1], False),
        (30, [n >= 50], False),
        (n - 30, [n >= 50], False),
    ],
    ids=str,
)
def test_a_range_is_cut_in_the_middle_at_a_point_known_to_be_inside(point, given, cut):
    span = situation(*given).context(), read(S(1)), read(n)
    for starts, stops in ((points(point), points()), (points(), points(point))):
        assert Cuts(starts, stops, True).inside(*span) == (read(S(point)) if cut else None)
        assert Cuts(starts, stops).inside(*span) is None


def test_a_point_a_number_away_from_an_end_is_not_in_the_middle():
    span = situation(k >= 1, n >= k + 50).context(), read(k), read(n)
    assert Cuts(points(k + 30), anywhere=True).inside(*span) is None


def test_a_product_splits_at_an_index():
    assert agree(product(x[i], 1, k) * product(x[i], k + 1), product(x[i]), *ARM, anywhere=True)
    assert agree(product(x[i], 1, k) * product(x[i], k + 1), product(x[i]), k >= 0, k <= n, anywhere=True)
    assert not agree(product(x[i], 1, k) * product(x[i], k + 1), product(x[i]), k >= 1, anywhere=True)
