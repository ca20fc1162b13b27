"""Induction needs a true base, a true step, and a claim that is defined all the way."""

import pytest
from sympy import Eq, Implies, Ne, S, factorial, log
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover.algebra.facts import Fact, quantified
from bellproof.derivations.prover.algebra.terms import index
from bellproof.derivations.prover.tactics import induction, smt
from bellproof.derivations.prover.tactics.induction import Goal, proves
from bellproof.derivations.prover.work import allowance, tick
from tests.prover.situations import each, fact, product, read, situation, total
from tests.prover.symbols import K, P, a, i, j, k, l, m, n, p, s, t, x, y, z

STEP = each(Eq(z[k], z[k - 1] + x[k]), 1, n)
DOUBLING = each(Eq(z[k], 2 * z[k - 1]), 1, n)
BACKWARDS = each(Eq(z[k], 2 * z[k + 1]), 1, n)


@pytest.fixture(autouse=True)
def no_solver(monkeypatch):
    monkeypatch.setattr(smt, "follows", lambda *arguments: False)


def proof(claim, *given, conditions=(), inductions=1):
    """The methods used, or None."""
    start, stated = situation(*given, *conditions or ()), fact(claim)
    needed = None if conditions is None else tuple(map(fact, conditions))
    with allowance(200_000):
        proved = proves(start, Goal(stated.poly, stated.relation, needed), inductions)
    return [method for method in start.methods if "cases" not in method] if proved else None


def test_upwards():
    assert proof(Eq(z[n], 2**n * z[0]), DOUBLING) == ["induction on n"]
    assert proof(Eq(total(i * factorial(i)), factorial(n + 1) - 1)) == ["induction on n"]


def test_an_inequality(monkeypatch):
    monkeypatch.undo()
    assert "induction on n" in proof(z[n] > 0, DOUBLING, z[0] > 0)
    assert proof(z[n] > 1, DOUBLING, z[0] > 0) is None


def test_downwards():
    claim = Eq(z[t], 2 ** (n + 1 - t))
    assert proof(claim, BACKWARDS, Eq(z[n + 1], 1), t >= 1, t <= n) == ["induction on t from the top down"]


def test_a_direct_proof_comes_first():
    assert proof(Eq(total(2 * i), n * (n + 1))) == []


def test_only_if_it_is_allowed():
    assert proof(Eq(z[n], 2**n * z[0]), DOUBLING, inductions=0) is None
    assert proof(Eq(z[n], 2**n * z[0]), DOUBLING, conditions=None) is None


@pytest.mark.parametrize(
    "parts",
    [
        (Eq(z[n], 2**n * z[1]), DOUBLING),
        (Eq(z[n], 2 * n * z[0]), DOUBLING),
        (Eq(z[n + 1], 2 ** (n + 1) * z[0]), DOUBLING, Eq(z[2], 4 * z[0])),
        (Eq(z[n], 2 ** (n - 1) * z[1]), each(Eq(z[k], 2 * z[k - 1]), 3, n)),
        (Eq(z[n], 2**n * z[0]), each(Eq(z[k], 2 * z[k - 1]), 1, n - 1), Eq(z[1], 2 * z[0])),
        (Eq(total(x[i]), n * x[n]), Eq(x[n + 1], x[n])),
    ],
    ids=["base", "step", "beyond the hypothesis", "a gap at first", "a gap at last", "said only of n"],
)
def test_false_claims(parts):
    assert proof(*parts) is None


def test_the_claim_is_assumed_only_where_it_is_defined():
    """x[m] may be 0 on the way to n, so the claim says nothing at m."""
    claim = Eq((z[n] - 2**n * z[0]) / x[n], 0)
    assert proof(claim, DOUBLING, conditions=[Ne(x[n], 0)]) is None
    assert proof(claim, DOUBLING, each(x[k] > 0, 1, n), conditions=[Ne(x[n], 0)])
    assert proof(claim.subs(x[n], a), DOUBLING, conditions=[Ne(a, 0)])


def test_a_first_value_that_the_conditions_rule_out_is_skipped():
    claim = Eq((z[n] - 2 ** (n - 2) * z[2]) / (n - 1), 0)
    assert proof(claim, each(Eq(z[k], 2 * z[k - 1]), 3, n), conditions=[Ne(n - 1, 0)])
    assert proof(claim, each(Eq(z[k], 2 * z[k - 1]), 4, n), conditions=[Ne(n - 1, 0)]) is None
    assert proof(Eq(a * 2**n / (n - 1), 0), each(Eq(a, 0), 3, n), conditions=[Ne(n - 1, 0)]) is None


def test_a_condition_is_shown_over_its_whole_range():
    holds = induction._holds
    assert holds(situation(each(x[k] > 0, 1, n)), fact(each(x[k] >= 0, 2, n)))
    assert not holds(situation(each(x[k] > 0, 1, n)), fact(each(x[k] >= 0, 0, n)))
    assert not holds(situation(), fact(each(k >= 0, S.Half, n)))


def test_the_hypothesis_holds_for_every_index_about_which_nothing_is_assumed():
    swapped = each(each(Eq(P[k, l], P[k - 1, -l]), -K, K, l), 1, n)
    known = each(Eq(P[0, k], 0), -K, K)
    assert proof(Eq(P[n, j], 0), swapped, known, j >= -K, j <= K)
    assert proof(Eq(P[n, j], n - 1), swapped, known, j >= -K, j <= K) is None


def test_what_is_generalised():
    (q0,) = quantified(1)
    claim, fixed = read(P[j, k] + P[l, m] + t + s), frozenset([index(m), index(s)])
    case = situation(j >= 1, j <= K, x[k] > 0, l <= m, Implies(t > 0, a > 0))
    expected = Fact(claim.replace({index(j): q0.poly}), ">", (q0,), (q0.poly - 1, read(K) - q0.poly))
    found = induction._generalised(case, claim, ">", fixed)
    assert (found.poly, found.indices, set(found.guards)) == (expected.poly, (q0,), set(expected.guards))


def schemes(node, *given):
    return [(i.name, first, step) for i, first, step in induction._schemes(situation(*given), read(node))]


@pytest.mark.parametrize(
    ("node", "given", "expected"),
    [
        (total(x[i]), [], [(n, 1, 1)]),
        (a**n, [], [(n, 1, 1)]),
        (x[n] + P[1, n] + n + log(m) + m**a + delta(K, 2), [], []),
        (z[n], [STEP], [(n, 1, 1)]),
        (z[n], [each(z[k] <= z[k - 1])], [(n, 1, 1)]),
        (z[n], [each(Eq(z[k], x[k]))], [(n, 1, 1)]),
        (z[n] + x[m], [each(z[k] <= x[k]), Eq(z[1], z[2]), each(Eq(2 * z[k], 1))], []),
        (total(x[i]), [Eq(total(p[i]), 1)], []),
        (total(x[i]), [Eq(product(p[i]), 1), z[n] > 0], [(n, 1, 1)]),
        (total(x[i], 1, k), [k > 2, k < 9], [(k, 3, 1), (k, 8, -1)]),
        (total(x[i], 1, k), [Implies(n > 5, k >= 2), k >= a, Ne(k, 4), 2 * k >= m], []),
        (total(x[i], 1, k), [k >= 1, k >= 2, k >= 3], [(k, 3, 1), (k, 2, 1)]),
        (total(x[i], 1, k), [k <= 1, k <= 2, k <= 3], [(k, 1, -1), (k, 2, -1)]),
        (total(x[i], 1, k) + l, [k >= 5, k >= l], [(k, l, 1), (k, 5, 1)]),
        (total(x[i], K, 50), [], [(K, 1, 1)]),
        (total(x[i], K, 50), [Eq(total(p[i], K, 50), 1)], []),
        (total(x[i], 1, K) + z[n], [STEP], [(n, 1, 1), (K, 1, 1)]),
    ],
    ids=str,
)
def test_where_an_induction_may_start(node, given, expected):
    assert schemes(node, *given) == [(name, read(S(first)), step) for name, first, step in expected]


def test_every_way_gets_a_little_work_before_any_gets_a_lot(monkeypatch):
    calls = []

    def way(name, work, answer):
        def attempt(*arguments):
            calls.append(name)
            tick(work)
            return answer

        return attempt

    for relation, work, order in (
        ("=", 15_000, "di"),
        ("=", 15_001, "did"),
        (">", 60_000, "di"),
        (">", 60_001, "did"),
        ("=", 400_000, "did"),
    ):
        calls.clear()
        monkeypatch.setattr(induction, "_directly", way("d", work, len(order) == 3))
        monkeypatch.setattr(induction, "_by_induction", way("i", 45_000, False))
        assert proves(situation(), Goal(read(a**n), relation)) == (len(order) == 3)
        assert "".join(calls) == order


def test_a_step_that_is_a_plain_difference():
    """Splitting each inner sum at the outer index."""
    halves = total(y[t] * (total(x[i], 1, t) + total(x[i], t + 1)), index=t)
    assert proof(Eq(halves, total(x[i]) * total(y[i]))) == ["induction on n"]


def test_a_condition_that_does_not_move_is_not_shown_again():
    claim = fact(Eq(z[n], 2**n * z[0]))
    assert proves(situation(DOUBLING), Goal(claim.poly, "=", (fact(a > 0),)))


def test_an_inner_induction_may_be_on_the_size_of_a_total():
    inner = situation(Eq(total(p[i]), 1)).new_indices(1)[0]
    assert [n for n, *_ in induction._schemes(inner, read(total(x[i])))] == [index(n)]
