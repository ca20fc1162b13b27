"""What a case may assume: all that follows from its hypotheses at a glance, and nothing else."""

import pytest
from sympy import Abs, Eq, Implies, Ne, S, Sum, exp, log
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Maximum
from bellproof.derivations.prover.algebra.facts import Fact, Split, quantified
from bellproof.derivations.prover.algebra.terms import index
from bellproof.derivations.prover.notation import ForAll
from bellproof.derivations.prover.tactics.situation import MOST_NESTED_CASES, Contradiction, by_cases
from bellproof.derivations.prover.work import Stuck
from tests.prover.situations import agree, arm, each, normal, product, read, situation, split_of, total, when
from tests.prover.symbols import K, P, a, b, c, i, j, k, l, m, n, p, x, y, z

(q0,) = quantified(1)
ANY = {-1, 0, 1}
SIMPLEX = (Eq(total(p[i], 1, K), 1), each(p[k] >= 0))


def context_of(*given):
    return situation(*given).context()


def signs(node, *given):
    context = context_of(*given)
    return context.sign(context.normal(read(node)))


@pytest.mark.parametrize(
    ("kind", "node", "expected"),
    [("integer", k, [{0, 1}, {-1}]), ("zero", a, [{-1, 1}, {0}]), ("positive", a, [{1}, {-1, 0}])],
)
@pytest.mark.parametrize("answers", [(True, True), (True, False), (False,)])
def test_the_cases_cover_everything_and_all_must_succeed(kind, node, expected, answers):
    start, seen = situation(), []

    def tactic(case):
        if case is start:
            raise Split(read(node), kind)
        seen.append(case.context().sign(case.context().normal(read(node))))
        return answers[len(seen) - 1]

    assert by_cases(start, tactic) == all(answers)
    assert seen == expected[: len(answers)]
    assert start.methods == ["taking the cases apart"]


def raising(error):
    def tactic(case):
        raise error

    return tactic


def test_an_impossible_case_is_done_and_a_stuck_one_is_not():
    assert by_cases(situation(), raising(Contradiction()))
    assert not by_cases(situation(), raising(Stuck()))


def test_cases_are_nested_only_so_deep():
    def needing(count):
        def tactic(case):
            if len(case.cases) < count and (not case.cases or case.cases[-1].relation == ">"):
                raise Split(read(a), "positive")
            return True

        return tactic

    assert by_cases(situation(), needing(MOST_NESTED_CASES + 1))
    assert not by_cases(situation(), needing(MOST_NESTED_CASES + 2))


@pytest.mark.parametrize(("name", "allowed"), [("n0", True), ("i0", False), ("q0", False), (k, True)])
def test_no_case_is_about_a_bound_index(name, allowed):
    start = situation()
    split = raising(Split(index(name).poly + read(n), "integer"))
    assert by_cases(start, lambda case: case is not start or split(case)) == allowed


def test_new_indices_are_new():
    first, old = situation().new_indices(1)
    second, new = first.new_indices(2)
    assert len({*old, *new, *second.new_indices(1)[1]}) == 4


def test_a_context_is_built_once():
    start = situation(a > 0)
    assert start.context() is start.context()


@pytest.mark.parametrize(
    "given",
    [
        [k >= 1, k <= 0],
        [k > n, k < 2],
        [a > 0, a <= 0],
        [Eq(a, 1), Eq(a, 2)],
        [Eq(a, 1), a < 0],
        [Eq(a, b), Ne(a, b)],
        [Eq(k, l), k > l],
        [Ne(k, 0), k >= 0, k <= 0],
        [each(x[k] > 0), Eq(x[1], -(a**2))],
        [Implies(n > 0, a**2 < 0)],
    ],
    ids=str,
)
def test_contradictions(given):
    with pytest.raises(Contradiction):
        context_of(*given).sign(read(a))


@pytest.mark.parametrize(
    ("node", "expected", "given"),
    [
        (k, {1}, [k > 0]),
        (k - 1, {0, 1}, [k > 0]),
        (k - 1, {0}, [Eq(k, 1)]),
        (k + l, {0, 1}, [Eq(k, 1), l >= -1]),
        (k + l, {-1, 0}, [Eq(k, 1), l <= -1]),
        (k + l, {0, 1}, [Implies(n > 0, k >= 1), l >= -1]),
        (a - 1, ANY, [a > 0]),
        (a, {-1, 1}, [a * b > 0]),
        (a - 1, {-1, 1}, [Ne(a**2, 1)]),
        (a, {-1, 1}, [Abs(a) * b > 0]),
        (a, ANY, [a * b >= 0]),
        (a, ANY, [Ne(a + b, 0)]),
        (x[1], {-1, 1}, [each(x[k] * y[k] > 0)]),
        (x[0], ANY, [each(x[k] * y[k] > 0)]),
        (b - 2 * a, {0, 1}, [2 * Abs(a) <= b]),
        (b + 2 * a, {1}, [2 * Abs(a) < b]),
        (b, {1}, [2 * Abs(a) < b]),
        (b, {0, 1}, [Abs(a) / 2 <= b]),
        (b - a, ANY, [Abs(a) >= b]),
        (b, ANY, [Abs(a) >= b]),
        (b, ANY, [Abs(a) / 2 + b >= 0]),
        (b - a, ANY, [Ne(b, Abs(a))]),
        (b, ANY, [c * Abs(a) <= b]),
        (b, ANY, [log(a) <= b]),
        (b, {0, 1}, [each(Abs(x[k]) <= b)]),
        (b, ANY, [each(Abs(x[k]) <= b, 2)]),
        (y[1], ANY, [each(Abs(x[k]) <= y[k], 2, K + 1)]),
        (a, {1}, [each(a > 0)]),
        (a, ANY, [each(a > 0, K + 1)]),
        (a, ANY, [Implies(n < 0, a > 0)]),
        (a, ANY, [each(Implies(Eq(2 * k, n), a > 0))]),
        (a, ANY, [each(arm[k] <= 0), Implies(arm[1] > 0, a**3 > 0)]),
        (x[1], ANY, [a > 0, each(x[k] > total((k + a) ** j, index=j), 0)]),
        (x[1], {1}, [ForAll(x[k] > 0, (l, k, K), (k, 1, K))]),
        (x[K], ANY, [ForAll(x[k] > 0, (l, k + 1, K), (k, 1, K))]),
        (x[1], ANY, [each(x[k] > 0, 1, b)]),
        (x[1], ANY, [each(x[k] > 0, S.Half, 3)]),
        (x[1] - 1, {1}, [each(x[k] > when(k < 2), 1, K + 1)]),
        (x[2], {1}, [each(x[k] > when(k < 2), 1, K + 1)]),
        (x[2] - 1, ANY, [each(x[k] > when(k < 2), 1, K + 1)]),
        (x[1], ANY, [each(x[k] > when(y[k] > 0, 1 / y[k]))]),
        (1 - p[K], {0, 1}, SIMPLEX),
        (1 - p[K + 1], ANY, [*SIMPLEX, each(p[k] >= 0, 0, K + 1)]),
        (1 - p[0], ANY, [*SIMPLEX, each(p[k] >= 0, 0, K + 1)]),
        (1 - p[K], ANY, SIMPLEX[:1]),
        (a / 2 - x[n] ** 2, {0, 1}, [Eq(2 * total(x[i] ** 2), a)]),
        (1 - P[K, n] ** 2, {0, 1}, [each(Eq(total(P[k, i] ** 2), 1))]),
        (1 - P[0, n] ** 2, ANY, [each(Eq(total(P[k, i] ** 2), 1))]),
        (1 - x[n] ** 2, ANY, [Eq(a * total(x[i] ** 2), 1)]),
        (1 - x[n] ** 2, ANY, [Eq((a + 1) * total(x[i] ** 2), 1)]),
        (1 - P[1, 1] ** 2, ANY, [Eq(Sum(P[i, j] ** 2, (i, 2, n + 1), (j, 1, m)), 1)]),
        (b, {1}, [each(x[k] > 0), Eq(x[1], b)]),
        (b, {1}, [a > 0, Eq(a, b)]),
    ],
    ids=str,
)
def test_what_follows_from_the_hypotheses(node, expected, given):
    assert signs(node, *given) == expected


def test_a_hypothesis_with_a_guard_is_a_case():
    assert split_of(context_of, each(a > 0, 2)) == (read(K - 2), "integer")
    assert split_of(context_of, Ne(k, 0), k >= 0) == (read(k - 1), "integer")
    assert split_of(context_of, Ne(k, 0), k <= 0) == (read(-k - 1), "integer")
    assert split_of(context_of, each(x[k] > delta(a, 0), 2)) == (read(a), "zero")
    assert split_of(context_of, each(x[k] > delta(a / (K - 1), 0), 2)) == (read(K - 2), "integer")


def test_an_index_that_is_pinned_down_is_replaced():
    assert normal(x[k], k >= 3, k <= 3) == read(x[3])
    assert normal(x[l], k >= l, k <= l) == read(x[k])
    assert normal(x[l] - x[2 * k], l >= 2 * k, l <= 2 * k) == read(S.Zero)
    assert normal(x[k] + x[l], 3 * l >= 2 * k, 3 * l <= 2 * k) == read(x[k] + x[l])


@pytest.mark.parametrize(
    ("node", "expected", "given"),
    [
        (a, 2 * b + 1, [Eq(a, 2 * b + 1)]),
        (b, 2 * a + 1, [Eq(b, 2 * a + 1)]),
        (a, 3 / b, [Eq(a * b, 3), b > 0]),
        (a, a, [Eq(a * b, 3)]),
        (a, b * c, [Eq(2 * a, 2 * b * c), b > 0]),
        (x[n + 1], x[n] + 1, [Eq(x[n], x[n + 1] - 1)]),
        (x[10], x[9] + 1, [Eq(x[9], x[10] - 1)]),
        (x[0], x[-1] + 1, [Eq(x[-1], x[0] - 1)]),
        (x[1], z[2] + 1, [Eq(x[1], z[2] + 1)]),
        (a, total(x[i]), [Eq(2 * a, 2 * total(x[i]))]),
        (total(x[i]), 1, [Eq(total(x[i]), 1)]),
        (product(x[i]), 1, [Eq(product(x[i]), 1)]),
        (Maximum(x[i], (i, 1, n)), 1, [Eq(Maximum(x[i], (i, 1, n)), 1)]),
        (exp(a), exp(a), [Eq(exp(a), b**2)]),
        (x[1], x[1], [each(Eq(2 * x[k], y[k]))]),
        (z[1], 2 * x[1] + 1, [each(Eq(z[k], y[k] + 1)), each(Eq(y[k], 2 * x[k]))]),
        (z[1], z[1], [each(Eq(z[k], z[k - 1] + 1))]),
        (z[1], z[1], [each(Eq(z[k], z[k] + x[k] ** 2, evaluate=False))]),
        (z[1], z[1], [each(Eq(z[k], z[k] - a * z[k]))]),
        (a, a, [each(Eq(a, x[k]))]),
        (arm[1], arm[1], [each(Eq(arm[k], k))]),
        (z[1], x[1] + 2, [each(Eq(z[k], y[k] + 1)), each(Eq(y[k], x[k] + 1)), each(Eq(x[k], z[k - 1]))]),
        (z[1], y[1], [each(Eq(x[k], z[k])), each(Eq(z[k], y[k]))]),
    ],
    ids=str,
)
def test_equations_eliminate_what_they_determine(node, expected, given):
    assert normal(node, *given) == normal(S(expected), *(g for g in given if not g.has(Eq)))


def test_a_total_is_replaced_only_when_eager():
    rows, row = situation(each(Eq(total(P[k, i]), 1))), read(total(P[1, i]))
    assert rows.context().normal(row) == read(S.One)
    assert rows.context(eager=False).normal(row) == normal(total(P[1, i]))


@pytest.mark.parametrize(
    "equation",
    [
        Eq(total(P[k, i]), total(P[i, k])),
        Eq(x[k] * total(P[k, i]), 1),
        Eq((x[k] + 1) * total(P[k, i]), 1),
        Eq(exp(total(P[k, i])), 2),
    ],
    ids=str,
)
def test_only_a_lone_total_becomes_a_rule(equation):
    context = context_of(each(equation))
    assert not context.rules
    assert context.facts[0].relation == "="


def test_an_equation_that_determines_nothing_is_kept_without_denominators():
    assert context_of(Eq(a**2 / b**2, 2)).facts[0] == Fact(normal(a**2 - 2 * b**2), "=")
    assert context_of(each(Eq(x[k] / a, 2))).facts[0].poly == normal(x[k] / a - 2).replace(
        {index(k): q0.poly}
    )


def test_what_says_nothing_is_not_kept():
    given = each(x[k] > 0, K + 1), each(Eq(x[k] / (x[k] + 1), 1 - 1 / (x[k] + 1)))
    assert context_of(*given).facts == ()
    assert len(context_of(a > 0, a > 0, Eq(b, 1)).facts) == 1


def test_the_ranges_of_the_hypotheses_are_cut_too():
    assert agree(total(x[i], 1, n + 1), 1 + x[n + 1], Eq(total(x[i]), 1))
    assert agree(total(x[i]), a - x[n + 1], Eq(a, total(x[i], 1, n + 1)))


@pytest.mark.parametrize("statement", [x[k] ** 2 < 0, arm[k] >= 1, Ne(arm[k], 0), Abs(x[k]) <= y[k]], ids=str)
@pytest.mark.parametrize("low", [1, 2])
def test_a_hypothesis_over_a_range_says_nothing_without_its_index(statement, low):
    context = context_of(each(statement, low))
    assert context.constraints == context_of().constraints
    assert all(fact.indices for fact in context.facts)


def test_each_term_is_bounded_by_the_total_that_is_given():
    context = situation(each(Eq(2 * total(P[k, i] ** 2), 3))).context(eager=False)
    assert context.sign(context.normal(read(3 - 2 * P[K, n] ** 2))) == {0, 1}
