"""The arithmetic of Polys, and linear reasoning about integers."""

import random
from fractions import Fraction

import pytest
from sympy import Dummy, Symbol

from bellproof.derivations.prover.algebra import integers, terms
from bellproof.derivations.prover.algebra.facts import closed
from bellproof.derivations.prover.algebra.terms import ONE, ZERO, Atom, index, number
from bellproof.derivations.prover.work import OutOfWork, Stuck, allowance
from tests.prover.polys import agree, atom, atoms, poly, polys, value

HALF = Fraction(1, 2)
a, b, i, j, k, n = atoms("a, b, i, j, k, n")


def monomial(**exponents):
    return frozenset((atom(name), exponent) for name, exponent in exponents.items())


def test_arithmetic_gives_the_expected_coefficients():
    assert poly("(a - 2*b + 3) * (a + b/2) - 1").terms == {
        monomial(a=2): 1,
        monomial(a=1, b=1): Fraction(-3, 2),
        monomial(b=2): -1,
        monomial(a=1): 3,
        monomial(b=1): Fraction(3, 2),
        monomial(): -1,
    }
    assert poly("(a + 1)**3").terms == {monomial(a=3): 1, monomial(a=2): 3, monomial(a=1): 3, monomial(): 1}
    assert (poly("a") * 0).terms == poly("a - a").terms == number(0).terms == {}
    assert poly("(a + b)**0") == poly("a * a**-1") == terms.multiply([]) == ONE
    assert poly("(a * b) * (a**-1 * c)") == poly("b * c")
    assert terms.multiply(polys("2, a, b")).terms == {monomial(a=1, b=1): 2}
    assert poly("a") + 2 - HALF == poly("a + 3/2")


def test_whole_numbers_are_kept_as_integers():
    assert [type(x) for x in (terms.over(4, 2), terms.over(1, 2), poly("1/2 + 1/2").offset)] == [
        int,
        Fraction,
        int,
    ]
    assert list(map(terms.size_of, (-2, -HALF, 0, HALF))) == [2, HALF, 0, HALF]


def test_a_number_too_long_to_print_stops_the_proof():
    assert number(Fraction(-(2**14_000 - 1), 2)).key
    for long in (2**14_000, -(2**14_000), Fraction(1, 2**14_000)):
        with pytest.raises(Stuck, match="digits"):
            repr(poly("a") + long)


@pytest.mark.parametrize(
    "work",
    [
        lambda p: p * p,
        lambda p: terms.clear_denominators(p),
        lambda p: integers.impossible(frozenset([p, -p])),
    ],
)
def test_work_is_counted(work):
    p = poly("a**-1 + b**-1 + c")
    with pytest.raises(OutOfWork), allowance(4):
        work(p)


def test_equality_is_of_terms():
    assert poly("a + b") == poly("b + a") != poly("a - b")
    assert hash(poly("a + b")) == hash(poly("b + a"))
    assert ONE != 1
    assert not ZERO
    assert ONE


def test_equal_atoms_are_one_object_and_others_are_not():
    assert atom("x[i + 1]") is atom("x[1 + i]")
    assert len({*atoms("x[i], y[i], x[j], x[i, j], abs(i), log(i)")}) == 6
    assert index(Symbol("i")) is not index(Symbol("i", integer=True))


def test_keys_tell_atoms_apart_and_ignore_the_names_of_bound_indices():
    different = [*polys("x[i], y[i], x[j], x[2*i], x[i]**2, x[i]*y[i], x[i] + y[i], abs(i), log(i)")]
    different += [index(name).poly for name in (Dummy("d"), Dummy("d"), Symbol("d"), Symbol("e"))]
    assert len({p.key for p in different}) == len(different)
    assert Atom("sum", (i,), ONE, ONE, ONE).key == Atom("sum", (j,), ONE, ONE, ONE).key
    assert [terms.term(m) for m, _ in poly("b + a + 1").ordered] == polys("1, a, b")
    assert list(poly("x[j] + b * abs(a)").walk()) == atoms("abs(a), a, b, x[j], j")


@pytest.mark.parametrize(
    ("text", "free", "height"),
    [
        ("a", "", 0),
        ("i", "i", 0),
        ("x[i, w[j]]", "i, j", 0),
        ("sum(x[i, k], i, 1, n)", "k, n", 1),
        ("sum(x[i, j], i, 1, n, j, 1, i)", "n", 2),
        ("abs(a + max(product(x[i, j], j, 1, i), i, 1, n))", "n", 2),
    ],
)
def test_free_indices_and_depth_of_binding(text, free, height):
    assert (atom(text).free, atom(text).height) == ({*atoms(free)}, height)


def test_integers_are_known_by_their_form():
    assert all(p.is_integer for p in polys("0, 3, 2*i*j - 1, i**2, w[i], delta(a), step(a)"))
    assert not any(p.is_integer for p in polys("1/2, i/2, i + 1/2, a, i*a, i**-1, i**(1/2), x[i], i + a"))


def test_parts_of_a_poly():
    p = poly("3*a + 5*a*b + 7*b**2 - 2")
    assert (p.offset, p.coefficient(a), p.coefficient(b), poly("a").offset) == (-2, 3, 0, 0)
    assert [q.is_number for q in polys("0, 1/2, a")] == [True, True, False]
    assert [q.atom for q in polys("a, 2*a, a + 1, a**2, a*b, 1")] == [a, None, None, None, None, None]
    assert p.linear_in(a) == tuple(polys("3 + 5*b, 7*b**2 - 2"))
    assert [q.linear_in(a) for q in polys("a + a**2, a * abs(a), a + abs(a)")] == [None] * 3


@pytest.mark.parametrize(
    ("text", "slope", "root"),
    [
        ("i - n + 2", 1, "n - 2"),
        ("n*j - i", -1, "n*j"),
        ("2*i - n", 2, None),
        ("n", 0, None),
        ("i + i*j", None, None),
        ("i + w[i] + n", None, None),
    ],
)
def test_slope_and_root_in_an_index(text, slope, root):
    assert (poly(text).slope(i), poly(text).solve(i)) == (slope, root and poly(root))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x[i, j] - 2*a*j", "x[j + 1, i] - 2*a*i"),
        ("i**2 + a", "(j + 1)**2 + a"),
        ("j**-1 * j**(1/2)", "i**(-1/2)"),
        ("i**-1", "pow(j + 1, -1)"),
        ("i**(1/2)", "pow(j + 1, 1/2)"),
        ("x[i]**-2", "x[j + 1]**-2"),
        ("sum(x[k, i], k, 1, j)", "sum(x[k, j + 1], k, 1, i)"),
        ("x[k]", "x[k]"),
    ],
)
def test_indices_are_replaced_all_at_once(text, expected):
    assert poly(text).replace({i: poly("j + 1"), j: i.poly}) == poly(expected)


def test_a_bound_index_is_neither_replaced_nor_captured():
    total, inner = atom("sum(x[i, k], i, 1, n)"), closed(1)
    assert (total.replace({j: ONE}), i.replace({j: ONE})) == (total.poly, i.poly)
    assert total.replace({inner: ONE, j: inner.poly, k: j.poly}) == poly("sum(x[i, j], i, 1, n)")
    with pytest.raises(Stuck, match="capture"):
        total.poly.replace({k: inner.poly})
    assert Atom("entry", Symbol("s"), k.poly).replace({k: ONE}).atom.args == (ONE,)


def test_map_replaces_each_power_that_has_an_image():
    def image(each, exponent):
        return {a: number(exponent + 1), b: ZERO}.get(each)

    assert poly("5*a**2*c + b + c + 1").map(image) == poly("16*c + 1")
    assert poly("a + c").map(image) == poly("2 + c")
    assert poly("c + a").map(image) == poly("2 + c")
    assert terms.raised(poly("a + 1"), 0) == ONE


@pytest.mark.parametrize(
    ("text", "exponent", "expected"),
    [
        ("a", 0, "1"),
        ("a", 3, "a**3"),
        ("prime(2)", HALF, "prime(2)**(1/2)"),
        ("prime(2)", 7 * HALF, "8 * prime(2)**(1/2)"),
        ("prime(3)", -HALF, "prime(3)**(1/2) / 3"),
        ("group(a + 1)", 1, "a + 1"),
        ("group(a + 1)", 5 * HALF, "(a + 1)**2 * group(a + 1)**(1/2)"),
        ("group(a + 1)", -3 * HALF, "group(a + 1)**(-3/2)"),
        ("abs(a)", 3 * HALF, "abs(a)**(3/2)"),
        ("abs(a)", 2, "a**2"),
        ("abs(a)", 3, "a**2 * abs(a)"),
        ("abs(a)", 11 * HALF, "a**4 * abs(a)**(3/2)"),
        ("abs(a)", 6, "a**6"),
        ("abs(a)", -3, "abs(a)**-3"),
        ("delta(a)", 3, "delta(a)"),
        ("delta(a)", 0, "1"),
        ("step(a)", HALF, "step(a)"),
        ("power(-1, n)", 2, "1"),
        ("power(-1, n)", -3, "power(-1, n)"),
        ("power(2, n)", 2, "power(2, n)**2"),
        ("group(-1)", -2, "group(-1)**-2"),
    ],
)
def test_powers_of_an_atom_take_their_simplest_form(text, exponent, expected):
    assert terms.product_of({atom(text): exponent}) == poly(expected)
    assert agree(terms.term([(atom(text), exponent)]), poly(expected))


def test_denominators_are_cleared():
    top, below = terms.clear_denominators(poly("3*a**-2*b + a**-1 + b**(-1/2)"))
    assert (top, below) == (poly("3*b**(3/2) + a*b**(1/2) + a**2"), {a: 2, b: HALF})
    assert terms.clear_denominators(poly("a + b**(1/2)")) == (poly("a + b**(1/2)"), {})
    assert terms.is_zero(poly("(a + 1) * group(a + 1)**-1 - 1"))
    assert not terms.is_zero(poly("a * group(a + 1)**-1 - 1"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*i - 1", "i - 1"),
        ("6*i - 9*j + 2", "2*i - 3*j"),
        ("2*i + 3*j - 1", "2*i + 3*j - 1"),
        ("-3", "-3"),
        ("2*a - 1", "2*a - 1"),
        ("5*i/2 - 5", "5*i/2 - 5"),
    ],
)
def test_only_a_constraint_on_integers_is_rounded(text, expected):
    assert integers.tighten(poly(text)) == poly(expected)


@pytest.mark.parametrize(
    ("known", "goal", "follows"),
    [
        ("", "0", True),
        ("", "-1", False),
        ("-1", "i", True),
        ("i", "i", True),
        ("i", "i - 1", False),
        ("i - 1, j - i, k - j", "k - 1", True),
        ("i - 1, j - i, k - j", "k - 2", False),
        ("i - 1, j - i, k - j", "i - j", False),
        ("2*i - 1", "2*i - 2", True),
        ("2*i - j, 3*j - 2*i - 1", "j - 1", True),
        ("3*i - j, k - 2*i", "3*k - 2*j", True),
        ("3*i - j, k - 2*i", "2*k - 3*j", False),
        ("i + j - 1, i - j, n", "i - 1", True),
        ("i*j - 1", "i*j", True),
        ("i*j - 1", "i", False),
        ("2*a - i, j - 2*a", "j - i", True),
        ("2*a - 1, i - 2*a", "i - 2", False),
    ],
)
def test_what_constraints_entail(known, goal, follows):
    assert integers.entails(frozenset(polys(known)), poly(goal)) is follows


def test_constraints_that_some_integers_meet_are_never_called_impossible():
    draw = random.Random(0).randint
    for _ in range(30):
        point = {(name,): draw(-3, 3) for name in "ijk"}
        forms = [terms.add(x.poly * draw(-3, 3) for x in (i, j, k)) for _ in range(5)]
        assert not integers.impossible(frozenset(p - round(value(p, point)) for p in forms))


def test_limits_of_an_index_and_what_they_ask_of_the_others():
    lows, highs, others = integers.limits(polys("i - 1, i - k, n - i, -k - i + 1, j"), i)
    assert ({*lows}, {*highs}) == ({*polys("1, k")}, {*polys("n, 1 - k")})
    assert {*others} == {*polys("j, n - 1, n - k, -k")}
    assert integers.limits(polys("i - 1, n - 2*i"), i) is None
