"""The sets that sums run over, and factoring."""

import itertools
from fractions import Fraction

import pytest

from bellproof.derivations.prover.algebra import domains, factoring
from bellproof.derivations.prover.algebra.terms import Atom, add, product_of
from bellproof.derivations.prover.work import Stuck
from tests.prover.polys import agree, atom, atoms, given, poly, polys

i, j, k, n = atoms("i, j, k, n")


def test_a_binder_is_opened_with_names_that_nothing_else_has():
    total = atom("sum(x[i, j, i0], i, 1, n, j, i, k)")
    assert domains.opened(given(bound="i1"), total, atoms("i2")) == (
        atoms("i3, i4"),
        polys("i3 - 1, n - i3, i4 - i3, k - i4"),
        poly("x[i3, i4, i0]"),
    )
    assert domains.opened_as(atom("series(x[i], i, 2)"), [k]) == (polys("k - 2"), poly("x[k]"))


def test_a_binder_names_its_indices_by_what_is_bound_inside():
    body = poly("x[i, j] * sum(y[k, j], k, 1, n) * a")
    found = domains.binder("sum", [(i, *polys("1, n")), (j, *polys("1, i"))], body)
    assert [each.name for each in found.name] == ["#3", "#2"]
    assert domains.opened_as(found, [i, j]) == (polys("i - 1, n - i, j - 1, i - j"), body)
    assert domains.binder("max", [(i, *polys("1, 2"))], poly("3")).name[0].name == "#1"


@pytest.mark.parametrize(
    ("text", "everything", "limits", "body"),
    [
        ("3 * a * sum(x[i, j], j, 1, i)", False, "i0 - 1, i - i0", "3 * a * x[i, i0]"),
        ("sum(x[j], j, 1, i)**2", False, "i0 - 1, i - i0, i1 - 1, i - i1", "x[i0] * x[i1]"),
        ("sum(x[j], j, 1, n)", True, "i0 - 1, n - i0", "x[i0]"),
        ("sum(x[j], j, 1, n)", False, "", None),
        ("sum(x[j], j, 1, i)**-1", True, "", None),
        ("sum(x[j], j, 1, i)**(3/2)", True, "", None),
        ("max(x[j], j, 1, i)", True, "", None),
    ],
)
def test_only_whole_powers_of_sums_become_further_indices(text, everything, limits, body):
    more = atoms("i0, i1")[: len(polys(limits)) // 2]
    found = domains.flattened(given(), [i], poly(text), *[True] * everything)
    assert found == (more, polys(limits), poly(body or text))


@pytest.mark.parametrize(
    ("limits", "known", "inhabited"),
    [
        ("i - 1, n - i, j - 1, i - j", "n >= 1", True),
        ("i - 1, n - i, j - 2, i - j", "n >= 1", False),
        ("i - 1, n - i, j - 2, i - j", "n >= 2", True),
        ("2*i - n, n - 2*i", "n >= 1", False),
    ],
)
def test_whether_a_domain_is_known_to_have_a_point(limits, known, inhabited):
    assert domains.is_inhabited(given(known), [i, j], polys(limits)) is inhabited


def test_a_constraint_that_follows_from_the_rest_is_dropped():
    assert {*domains.pruned(given("k >= 1"), polys("i - 1, 2*i - 2*k, n - i, i"))} == {*polys("i - k, n - i")}
    assert len(domains.pruned(given("1 <= k <= 1"), polys("i - 1, i - k"))) == 1


TRIANGLE = "i - 1, n - i, j - 1, i - j"


@pytest.mark.parametrize(
    ("order", "limits", "known", "ends", "needed"),
    [
        ("i, j", TRIANGLE, "", "1, n, 1, i", "n - 1"),
        ("j, i", TRIANGLE, "n >= 1", "1, n, j, n", ""),
        ("i", "i - 1, i - k, n - i, m - i", "1 <= k <= n <= m", "k, n", ""),
    ],
)
def test_a_domain_as_nested_ranges(order, limits, known, ends, needed):
    ends = polys(ends)
    ranges = list(zip(atoms(order), ends[::2], ends[1::2], strict=True))
    assert domains.nested(given(known), atoms(order), polys(limits)) == (ranges, polys(needed))


def test_two_limits_on_one_side_give_a_difference_of_unknown_sign():
    assert domains.nested(given(), [i], polys("i - 1, n - i, m - i")) in polys("n - m, m - n")
    for known in ("j <= k", "k <= j"):
        gap = domains.nested(given(known), [i], polys("i - j, i - k, i - m, n - i"))
        assert atom("m") in gap.free


def test_a_domain_with_no_nested_form():
    assert domains.nested(given(), [i], polys("i - 1, n - 2*i")) is None
    for limit in ("i - 1", "n - i"):
        with pytest.raises(Stuck, match="without end"):
            domains.nested(given(), [i], polys(limit))


@pytest.mark.parametrize(
    ("indices", "body", "expected"),
    [
        ("i", "x[i] * y[k + 1]", None),
        ("i", "x[i + 1]", "x[i]"),
        ("i", "x[n - i]", "x[i]"),
        ("i", "x[i] * y[i + 1]", None),
        ("i", "x[i + 1] * y[i]", "x[i] * y[i - 1]"),
        ("i", "x[i, i + 1]", None),
        ("i", "x[i + 1, i]", "x[i, i - 1]"),
        ("i", "x[i] * y[i + 1] * w[i + 1]", "x[i - 1] * y[i] * w[i]"),
        ("i", "x[2*i]", None),
        ("i", "x[2*i + 1]", None),
        ("i", "x[i + 1/2]", None),
        ("i", "x[i + a]", None),
        ("i", "x[i*k + 1]", None),
        ("i", "sum(x[i + j + 1], j, 1, n)", None),
        ("i", "sum(x[j], j, 1, i + 1)", None),
        ("i", "group(i + 1)**-1", "group(i)**-1"),
        ("i", "log(-i - 1)", "log(-i)"),
        ("i", "x[i] * log(i + k) * abs(i + k + 1)", None),
        ("i", "i * log(i - 1)", "(i + 1) * log(i)"),
        ("i", "i**-1 * log(i - 1)", None),
        ("i", "i**(1/2) * log(i - 1)", None),
        ("i", "k**-1 * log(i + 1)", "k**-1 * log(i)"),
        ("i", "step(a * i**-1 - 1) * log(i - 1)", None),
        ("i, j", "x[i] * y[j - i]", "x[i] * y[j]"),
        ("i, j", "x[i + j + 1] * y[i + 2*j]", "x[i] * y[j]"),
        ("i, j", "x[i] * log(j + 1)", "x[i] * log(j)"),
        ("i, j", "x[i + 1] * j", "x[i] * j"),
        ("i, j", "x[i + j*k]", None),
    ],
)
def test_reindexing_makes_the_subscripts_plain(indices, body, expected):
    change = domains.reindexing(given("i >= 1"), atoms(indices), poly(body))
    assert (change and poly(body).replace(change)) == (expected and poly(expected))


def test_reindexing_never_skips_an_integer_point():
    """i + j and i - j have one parity, so they can't both be indices."""
    change = domains.reindexing(given(), [i, j], poly("x[i + j] * y[i - j]"))
    (a, b), (c, d) = ([change[old].slope(new) for new in (i, j)] for old in (i, j))
    assert abs(a * d - b * c) == 1
    assert all(value.is_integer for value in change.values())


@pytest.mark.parametrize(
    ("text", "coefficient", "parts"),
    [
        ("-3/2", Fraction(-3, 2), {}),
        ("4*a**2*b**-1", 4, {"a": 2, "b": -1}),
        ("-4*a/3 - 2*b/5", Fraction(-2, 15), {"group(10*a + 3*b)": 1}),
        ("a**3*b + a**2*b**2", 1, {"a": 2, "b": 1, "group(a + b)": 1}),
        ("(2*a - 1)**2 * (b + 3) / 5", Fraction(1, 5), {"group(1 - 2*a)": 2, "group(b + 3)": 1}),
        ("(2*a - 1)**3", -1, {"group(1 - 2*a)": 3}),
        ("(a + 1) * (b + 1)", 1, {"group(a + 1)": 1, "group(b + 1)": 1}),
        ("a**2 - b**2", 1, {"group(a - b)": 1, "group(a + b)": 1}),
        ("(a**2 - 1) * group(1 + a)**-1", -1, {"group(1 - a)": 1}),
        ("a**(5/2) + a**(1/2)*b", 1, {"a": Fraction(1, 2), "group(a**2 + b)": 1}),
        ("a**(5/2) - a**(1/2)", -1, {"a": Fraction(1, 2), "group(1 - a)": 1, "group(1 + a)": 1}),
        ("a**(3/2) - b**2", 1, {"group(a**(3/2) - b**2)": 1}),
        ("group(a**-1 + b)**-1 + c", 1, {"a": -1, "group(a**-1 + b)": -1, "group(a + a*b*c + c)": 1}),
        ("(a + 1)**8", 1, {"group(a + 1)": 8}),
        ("a**9 + 1", 1, {"group(a**9 + 1)": 1}),
    ],
)
def test_factoring(text, coefficient, parts):
    parts = {atom(name): exponent for name, exponent in parts.items()}
    assert factoring.factored(poly(text)) == (coefficient, parts)
    assert agree(poly(text), product_of(parts) * coefficient)


@pytest.mark.parametrize(("count", "factors"), [(8, 2), (9, 1)])
def test_a_poly_in_too_many_atoms_is_left_whole(count, factors):
    rest = " + ".join(f"x[{n}]" for n in range(count - 1))
    assert len(factoring.factored(poly(f"(a + 1) * ({rest})"))[1]) == factors


@pytest.mark.parametrize(("count", "factors"), [(40, 2), (41, 1)])
def test_a_poly_with_too_many_terms_is_left_whole(count, factors):
    """(1 + a) times m other terms has 2m terms; times 1 + a as well, it has 3 more."""
    powers = itertools.islice(itertools.product(range(3), repeat=3), 1, None)
    others = [product_of(dict(zip((i, j, k), each, strict=True))) for each in powers]
    whole = poly("1 + a") * (add(others[:19]) + (poly("1 + a") if count % 2 else 1))
    assert (len(whole.terms), len(factoring.factored(whole)[1])) == (count, factors)


def test_a_number_as_powers_of_primes():
    assert factoring.primes(Fraction(-12, 25)) == {
        Atom("prime", 2): 2,
        Atom("prime", 3): 1,
        Atom("prime", 5): -2,
    }
    assert factoring.primes(2**198) == {Atom("prime", 2): 198}
    assert factoring.primes(Fraction(1, 2**199)) == {Atom("prime", 2**199): -1}
    assert [factoring.value_of(each) for each in atoms("prime(2), group(a + 1), abs(a)")] == polys(
        "2, a + 1, abs(a)"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i * group(i + 1)**-1", "1 - group(i + 1)**-1"),
        ("3*a*i**2 * group(2*i + 1)**-1", "3*a*i/2 - 3*a/4 + 3*a * group(2*i + 1)**-1 / 4"),
        ("i * group(i + 1)**-2 + b", "group(i + 1)**-1 - group(i + 1)**-2 + b"),
        ("i * n * group(i + n)**-1", "n - n**2 * group(i + n)**-1"),
        ("i * k * group(i*k + n)**-1", "1 - n * group(i*k + n)**-1"),
        ("i * group(i**2 + i + 1)**-1", None),
        ("i * group(i*k + 1)**-1", None),
        ("i * group(i + 1)**(-1/2)", None),
        ("i * abs(i + 1)**-1", None),
        ("n * group(n + 1)**-1", None),
        ("group(i + 1)**-1", None),
    ],
)
def test_long_division_by_what_depends_on_the_index(text, expected):
    assert factoring.divided(poly(text), [i]) == poly(expected or text)
    assert agree(poly(text), poly(expected or text))
