"""What a context knows: signs, bounds on integers, and the instances of its facts."""

import pytest

from bellproof.derivations.prover.algebra import signs
from bellproof.derivations.prover.algebra.facts import (
    Fact,
    Split,
    bindings,
    closed,
    is_closed,
    landmarks,
    match,
)
from bellproof.derivations.prover.algebra.rewriting import Rule
from bellproof.derivations.prover.algebra.terms import ONE, index
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance
from tests.prover.polys import atom, atoms, facts, given, poly, polys, values

i, j, k, n, q0, q1 = atoms("i, j, k, n, q0, q1")
SIGNS = [
    ("0", "", "0"),
    ("1/2", "", "+"),
    ("-1/2", "", "-"),
    ("a", "", "-0+"),
    ("E * prime(2)**(1/2)", "", "+"),
    ("-a**2", "", "-0"),
    ("a**2 + 1", "", "+"),
    ("a**2 + b**2", "", "0+"),
    ("a**2 - 1", "", "-0+"),
    ("a**3", "", "-0+"),
    ("a**-1", "", "-+"),
    ("a**-2", "", "+"),
    ("a**(1/2)", "", "0+"),
    ("a**(-3/2)", "", "+"),
    ("a*b", "a < 0, b <= 0", "0+"),
    ("a + b", "a < 0, b <= 0", "-"),
    ("a - b", "a > 0, b > 0", "-0+"),
    ("a", "a != 0", "-+"),
    ("a", "a == 0", "0"),
    ("a", "a >= 0, a != 0", "+"),
    ("a", "a >= 1/2", "+"),
    ("a", "a >= -1", "-0+"),
    ("a", "a != 1", "-0+"),
    ("a", "b > 0", "-0+"),
    ("3 - 2*a", "a <= 1", "+"),
    ("1 - 2*a", "a <= 1", "-0+"),
    ("2*b - 2*a", "a >= b", "-0"),
    ("a - b", "a + b > 0", "-0+"),
    ("a - b", "a - b > 1/2", "+"),
    ("x[k]", "x[q0] > 0, 1 <= k <= n", "+"),
    ("x[k]", "x[q0] > 0, 0 <= k <= n", "-0+"),
    ("x[k]", "x[q0] > 0, 1 <= k", "-0+"),
    ("y[k]", "x[q0] > 0, 1 <= k <= n", "-0+"),
    ("x[1]", "x[q0 + 1/2] > 0, n >= 3", "-0+"),
    ("k - 3", "q0 != 3, 1 <= k <= n", "-+"),
    ("k", "k >= 0", "0+"),
    ("k", "k >= 1", "+"),
    ("k", "k <= 0", "-0"),
    ("k + n", "k >= 0, n >= 0, k + n >= 1", "+"),
    ("delta(a)", "a != 0", "0+"),
    ("k - n", "k < j, j <= n", "-"),
    ("k*n - k", "k >= 1, n >= 1", "0+"),
    ("k**2 - k", "k >= 1", "0+"),
    ("k*n - k", "k >= 0, n >= 0", "-0+"),
    ("k*n - k", "k >= 1", "-0+"),
    ("n - w[k] + j", "w[q0] <= n, 1 <= k <= n, j >= 0", "0+"),
    ("w[k] - j", "w[q0] > 0, 1 <= k <= n, j <= 1", "0+"),
    ("w[k] - j", "w[q0] >= 0, 1 <= k <= n, j <= 0", "0+"),
    ("w[k] - j", "w[q0] != 0, 1 <= k <= n, j <= 0", "-0+"),
    ("w[k] - j", "w[q0] > a, a >= j, 1 <= k <= n", "-0+"),
    ("2*w[k] - 3 - j", "w[q0] > 1/2, 1 <= k <= n, j <= 0", "-0+"),
    ("delta(a) + step(a)", "", "0+"),
    ("abs(a)", "", "0+"),
    ("abs(a)", "a < 0", "+"),
    ("group(a)", "a < 0", "-"),
    ("sin(a)", "a > 0", "-0+"),
    ("when(step(a), 1, -1)", "", "-+"),
    ("log(a)", "a > 1", "+"),
    ("log(a)", "0 < a <= 1", "-0"),
    ("log(a)", "a < 1", "-0+"),
    ("exp(a)", "", "+"),
    ("power(a, n)", "a != 0", "-+"),
    ("power(a, n)", "a < 0", "-+"),
    ("pow(a, n)", "a >= 0", "0+"),
    ("pow(a, n)", "a == 0", "0+"),
    ("pow(a, n)", "a < 0", "-+"),
    ("pow(a, 0)", "", "+"),
    ("pow(a, 2)", "", "0+"),
    ("pow(a, -1)", "a <= 0", "-"),
    ("sum(exp(x[i]), i, 1, n)", "n >= 1", "+"),
    ("sum(exp(x[i]), i, 1, n)", "n >= 0", "0+"),
    ("sum(x[i], i, 1, n)", "x[q0] < 0, n >= 1", "-"),
    ("sum(x[i], i, 0, n)", "x[q0] < 0, n >= 1", "-0+"),
    ("sum(x[i], i, 1, n)", "x[q0] != 0, n >= 1", "-0+"),
    ("sum(1, i, 1, n, j, 2, i)", "n >= 1", "0+"),
    ("max(x[i], i, 1, n)", "x[q0] < 0, n >= 1", "-"),
    ("product(x[i], i, 1, n)", "x[q0] < 0", "-+"),
    ("product(x[i], i, 1, n)", "x[q0] >= 0", "0+"),
]


@pytest.mark.parametrize(("text", "known", "expected"), SIGNS)
def test_the_signs_that_a_poly_may_have(text, known, expected):
    possible = {"-0+".index(sign) - 1 for sign in expected}
    assert given(known).sign(poly(text)) == possible
    assert {(x > 0) - (x < 0) for (x,) in values(known, poly(text), count=6)} <= possible


def test_a_series_has_any_sign():
    assert given().sign(poly("series(1, i, 1)")) == signs.ANY


def test_the_base_of_a_power_atom_is_not_zero():
    assert given("a >= 0").sign(poly("power(a, n)")) == {1}


def test_a_bound_on_an_entry_is_not_shown_by_itself():
    circular = Fact(poly("w[q0] - 1"), ">=", (q0,), (poly("w[q0] - 1"),))
    assert not given().but(facts=(circular,)).entails(poly("w[k]"))


def test_an_entry_is_replaced_by_its_definition():
    (fact,) = facts("x[q0] == 2*q0")
    context = given("1 <= k <= n").but(rules=(Rule(fact, atom("x[q0]")),))
    assert context.normal(poly("x[k] + y[k]")) == poly("2*k + y[k]")


def test_work_is_counted():
    entry = atom("x[k]")
    for work in (lambda: given().normal(k.poly), lambda: match(entry, entry, (), {})):
        with pytest.raises(OutOfWork), allowance(0):
            work()


def test_a_limit_that_is_not_an_integer_rounds_nothing():
    """At a = 1/2 the one term is i - 2 = -1. Rounding 2a >= 1 up to a >= 1 would make it at least 0."""
    total = poly("sum(sum(i - 2, i, 2*a, 2*a), j, 1, 2*a)")
    assert -1 in given().sign(total)


def test_entails_is_for_integers_and_numbers():
    assert [given().entails(p) for p in polys("0, 1/2, -1/2")] == [True, True, False]
    assert not given("k >= 0").entails(poly("k - 1/2"))
    assert not given().inside((), polys("a")).entails(poly("a - 1/2"))


def test_decide_asks_for_cases_only_about_an_integer():
    assert [given("k >= 0").decide(p) for p in polys("k, -k - 1")] == [True, False]
    with pytest.raises(Split) as caught:
        given("k >= 0").decide(poly("-k"))
    assert (caught.value.poly, caught.value.kind) == (poly("-k"), "integer")
    with pytest.raises(Stuck):
        given().decide(poly("-1/2"))


def test_a_range_can_be_split_where_its_index_has_slope_one():
    context = given(bound="i, j")
    assert all(map(context.can_split, polys("i - n, j - i, 2*k, i - k*n")))
    assert not any(map(context.can_split, polys("2*i - n, i + 2*j, i*k, w[i], a, k/2")))


def test_inside_a_sum_more_is_known_and_the_outside_is_unchanged():
    outside = given("n >= 0", bound="j")
    inside, other = (outside.inside([i], polys(limit)) for limit in ("i - n", "-n - 1"))
    assert (inside.bound, inside.entails(i.poly), outside.entails(i.poly)) == ((j, i), True, False)
    assert (inside.is_impossible, other.is_impossible) == (False, True)
    assert outside.inside([i], polys("i - n")) is inside


def test_fresh_indices_are_not_in_use():
    assert given(bound="i0, i3").fresh(2, atoms("i1")) == atoms("i2, i4")
    assert given().fresh(2) == atoms("i0, i1")


def test_an_eliminated_atom_is_replaced_wherever_it_appears():
    known = {atom("x[1]"): poly("abs(-2*a)"), atom("sum(y[i], i, 1, n)"): ONE, k: ONE}
    context = given("n >= 1").but(values=known)
    assert context.normal(poly("x[k]**-1 + y[k] * b")) == poly("abs(a)**-1 / 2 + y[1] * b")
    assert context.summed([i], polys("i - 1, n - i"), poly("b * y[i]")) == poly("b")


def test_a_series_a_product_and_a_maximum_reach_their_own_rules():
    assert given().normal(poly("series(pow(1/2, i), i, 0)")) == poly("2")
    assert given().normal(poly("product(i, i, 1, 4) + max(i, i, 1, 3)")) == poly("27")


def test_a_fact_at_some_of_its_indices():
    (fact,) = facts("x[q0] * b >= y[q1] + abs(q1)")
    assert (fact.families, fact.is_ground) == ({"x", "y", "b"}, False)
    assert {*fact.patterns} == {*atoms("x[q0], y[q1]")}
    assert fact.at({q0: k.poly}) == Fact(
        poly("x[k] * b - y[q1] - abs(q1)"), ">=", (q1,), tuple(polys("k - 1, n - k, q1 - 1, n - q1"))
    )
    assert [
        each.is_ground for each in (Fact(ONE, "="), Fact(ONE, "=", (q0,)), Fact(ONE, "=", (), (ONE,)))
    ] == [
        True,
        False,
        False,
    ]


def test_landmarks_are_entries_and_binders():
    assert {*landmarks(poly("abs(a) * w[k] + sum(1, i, 1, n)"))} == {*atoms("a, w[k], sum(1, i, 1, n)")}
    assert [is_closed(each) for each in (closed(1), i, index(1))] == [True, False, False]


@pytest.mark.parametrize(
    ("pattern", "target", "expected"),
    [
        ("x[q0]", "x[k + 1]", "k + 1"),
        ("x[n - q0]", "x[k]", "n - k"),
        ("x[q0, q0 + q1]", "x[j, k]", "j, k - j"),
        ("x[q0, q0]", "x[k, k]", "k"),
        ("x[q0, q0]", "x[j, k]", None),
        ("x[q0, 1]", "x[k, 2]", None),
        ("x[q0]", "y[k]", None),
        ("x[q0]", "x[j, k]", None),
        ("x[q0 + q1]", "x[k]", ""),
        ("x[2*q0]", "x[k]", ""),
        ("x[q0]", "x[a]", ""),
        ("x[q0 + 1/2]", "x[1]", ""),
        ("x[q0 + 1/2]", "x[3/2]", "1"),
        ("sum(x[i], i, 1, q0)", "sum(sum(y[i, j], j, 1, n), i, 1, k)", "k"),
        ("sum(1, i, q0, n)", "sum(2, i, k, n)", "k"),
        ("sum(x[i], i, 1, q0)", "max(x[i], i, 1, k)", None),
    ],
)
def test_matching_binds_indices_to_integers(pattern, target, expected):
    found = match(atom(pattern), atom(target), (q0, q1), {})
    assert found == (None if expected is None else dict(zip((q0, q1), polys(expected), strict=False)))


def test_a_bound_subscript_matches_anything_and_is_never_bound_to():
    inner = atom("sum(x[i, k], i, 1, n)").args[0].atom
    assert match(atom("x[q0, q1]"), inner, (q0, q1), {}) == {q1: k.poly}
    assert match(inner, atom("x[1, k]"), (), {}) == {}
    assert match(atom("x[i + q1, q0]"), inner, (q0, q1), {}) == {q0: k.poly}


@pytest.mark.parametrize(
    ("fact", "targets", "expected"),
    [
        ("a > 0", "b", [""]),
        ("x[q0] > y[q0]", "x[j], y[j], y[k], a", ["j", "k"]),
        ("x[q0] > y[q1]", "x[j], y[k], y[1]", ["j, k", "j, 1"]),
        ("x[q0] > y[q1]", "x[j]", []),
        ("x[2*q0] > y[q0]", "x[j]", []),
        ("x[q0] > q1", "x[j], y[k]", ["j, j", "j, k"]),
        ("y[q1] > q0", "y[k]", ["k, k"]),
    ],
)
def test_the_instances_that_bear_on_some_entries(fact, targets, expected):
    (fact,) = facts(fact)
    found = [[binding[q] for q in fact.indices] for binding in bindings(fact, atoms(targets))]
    assert found == [polys(each) for each in expected]


def test_bindings_extend_what_is_known_and_offer_no_bound_index():
    (fact,) = facts("x[q0] > q1")
    targets = landmarks(poly("sum(y[i], i, 1, k)"))
    assert list(bindings(fact, targets, {q0: ONE})) == [{q0: ONE, q1: k.poly}]


def test_instances_are_of_facts_that_share_an_entry_and_have_the_length():
    context = given("1 <= k <= n, x[q0] > 1, x[q0] >= y[q0], c > q0, b != 0")
    everything = [(poly("x[k] - 1"), ">"), (poly("x[k] - y[k]"), ">="), (poly("b"), "!=")]
    assert list(signs.instances(context, poly("x[k]"))) == everything
    assert list(signs.instances(context, poly("x[k]"), 2)) == everything[1:2]
