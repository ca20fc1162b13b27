"""Writing a goal as one sum: the terms must add up to it, over a range that isn't empty."""

import pytest
from sympy import Abs, Eq, Symbol, exp, log
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover.algebra.reading import Reader
from bellproof.derivations.prover.algebra.terms import add, index, is_zero
from bellproof.derivations.prover.tactics.termwise import termwise
from tests.prover.situations import each, read, situation, total
from tests.prover.symbols import K, P, a, c, i, j, k, l, p, q, x, y

n0, n1 = Symbol("n0", integer=True), Symbol("n1", integer=True)


def over(body, index=i):
    return total(body, high=K, index=index)


SIMPLEX = (Eq(over(p[i]), 1), each(p[k] >= 0))
SECOND = (Eq(over(q[i]), 1), each(q[k] > 0))
mean, Z = over(p[i] * x[i]), over(exp(x[i]))


def ways(goal, *given):
    """The summands of each way that needs no more than strays set aside. Every way is checked."""
    outer = situation(*given)
    context, poly = outer.settled(read(goal))
    found = []
    for subgoals in termwise(outer, context, poly, ">"):
        *aside, (case, summand, _, compared) = subgoals
        slots = [index(f"n{place}") for place in range(case.introduced)]
        whole = context.summed(slots, list(case.constraints - outer.constraints), summand)
        assert is_zero(context.normal(whole + add(part[1] for part in aside) - poly))
        assert sorted(part[2] for part in subgoals) == [">", ">="][: len(subgoals)]
        assert all(part[0] is outer and part[1] and not part[3] for part in aside)
        assert set(poly.atoms) <= set(compared)
        found.append((case.context(), summand))
    return found


def place(wanted, found):
    poly = Reader(read.integers)(wanted, {n0: index("n0"), n1: index("n1")})
    return next(
        (at for at, (context, each) in enumerate(found) if is_zero(context.normal(each - poly))), None
    )


@pytest.mark.parametrize(
    ("goal", "given", "summands"),
    [
        (over(x[i] - y[i]), (), [x[n0] - y[n0]]),
        (over(x[i]) - c, (), [x[n0] - c / K, x[n0]]),
        (over(x[i]) - total(y[i]), (), [x[n0]]),
        (over(x[i]) - total(y[i]) - c, (), [x[n0] - c / K, x[n0]]),
        (mean - c, SIMPLEX, [p[n0] * (x[n0] - c), p[n0] * x[n0], p[n0] * x[n0] - c / K]),
        (
            K * over(x[i] ** 2) - over(x[i]) ** 2,
            (),
            [(x[n0] - x[n1]) ** 2 / 2],
        ),
        (
            over(x[i] ** 2) - x[k] ** 2,
            (k >= 1, k <= K),
            [x[n0] ** 2 - x[k] ** 2 / K, x[n0] ** 2, x[n0] ** 2 - x[k] ** 2 * delta(n0, k)],
        ),
        (total(total(P[i, j], high=i, index=j)) - total(x[i]), (), None),
        (over(total(P[i, j], index=j)) - over(x[i]), (), None),
        (over(over(over(P[i, j] * P[j, l] * P[l, i], l), j)), (), None),
    ],
)
def test_the_summands_in_order(goal, given, summands):
    found = ways(goal, *given)
    assert found
    if summands:
        assert [place(summand, found) for summand in summands] == list(range(len(found)))


@pytest.mark.parametrize(
    ("goal", "given", "summand"),
    [
        (over(p[i] * x[i] ** 2) - mean**2, SIMPLEX, p[n0] * p[n1] * (x[n0] - x[n1]) ** 2 / 2),
        (
            over(p[i] * exp(x[i])) - 2 * exp(mean * a),
            SIMPLEX,
            p[n0] * (exp(x[n0]) - 2 * exp(mean * a) * (1 + a * (x[n0] - mean))),
        ),
        (
            2 * log(mean) - over(p[i] * y[i]),
            SIMPLEX,
            p[n0] * (2 * log(mean) - y[n0] + 2 * (x[n0] / mean - 1)),
        ),
        (over(p[i] * log(p[i] / q[i])), SIMPLEX + SECOND, p[n0] * log(p[n0] / q[n0]) + q[n0] - p[n0]),
        (2 - over(Abs(p[i] - q[i])), SIMPLEX + SECOND, p[n0] + q[n0] - Abs(p[n0] - q[n0])),
        (over(exp(x[i]) * y[i]) - c, (), exp(x[n0]) * (y[n0] - c / Z)),
    ],
)
def test_a_summand_that_a_classic_inequality_needs(goal, given, summand):
    assert place(summand, ways(goal, *given)) is not None


def test_a_weight_whose_total_is_in_the_goal_comes_first():
    assert place(exp(x[n0]) * (y[n0] + 1 - c / Z), ways(over(exp(x[i]) * y[i]) + Z - c)) == 0


@pytest.mark.parametrize(
    "goal",
    [
        a + log(over(x[i])),
        over(x[i]) ** 4,
    ],
)
def test_no_sum_or_too_many(goal):
    assert not ways(goal)


def test_a_range_that_may_be_empty_is_not_opened():
    case = situation()
    for goal in (total(x[i], low=2), total(x[i], low=2) + a):
        assert not list(termwise(case, case.context(), read(goal), ">"))


@pytest.mark.parametrize(
    ("goal", "given", "count"),
    [
        (log(total(y[i])) + over(x[i]), (), 2),
        (log(over(y[i]) + 1) + over(x[i]), (), 2),
        (log(over(y[i])) ** 2 + over(x[i]), (), 2),
        (exp(over(y[i]) ** 2) + over(x[i]), (), 2),
        (exp(a) + over(x[i]), (), 2),
        (Abs(over(y[i])) + over(x[i]), (), 2),
        (log(over(over(P[i, j], j))) + over(x[i]), (), 2),
        (log(over(y[i])) + over(x[i]) ** 2, (), 2),
        (over(p[i] * q[i]), SIMPLEX + SECOND, 3),
        (over(x[i]) ** 2 + y[k], (k >= 1, k <= K), 2),
        (over(p[i] * log(p[i])), SIMPLEX, 3),
    ],
)
def test_no_tangent_is_added_where_none_fits(goal, given, count):
    assert len(ways(goal, *given)) == count
