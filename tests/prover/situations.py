"""Short ways to hand SymPy expressions to one rule of the prover, with no statement and no search."""

import pytest
from sympy import Function, IndexedBase, Piecewise, Product, S, Sum

from bellproof.derivations.prover.algebra.facts import Split
from bellproof.derivations.prover.algebra.functions import settle_deltas
from bellproof.derivations.prover.algebra.reading import Reader
from bellproof.derivations.prover.algebra.terms import is_zero
from bellproof.derivations.prover.notation import ForAll, bind
from bellproof.derivations.prover.tactics.situation import Situation, by_cases
from bellproof.derivations.prover.work import allowance
from tests.prover.symbols import K, N, i, j, k, l, m, n, s, t

arm, f = IndexedBase("arm"), Function("f")
read = Reader(frozenset([K, N, n, m, i, j, k, l, s, t, arm]))


def each(statement, low=1, high=K, index=k):
    return ForAll(statement, (index, low, high))


def total(body, low=1, high=n, index=i):
    return bind(Sum, S(body), (index, low, high))


def product(body, low=1, high=n, index=i):
    return bind(Product, S(body), (index, low, high))


def when(condition, value=1, otherwise=0):
    return Piecewise((value, condition), (otherwise, True), evaluate=False)


def fact(statement):
    (only,) = read.facts(statement)
    return only


def situation(*given):
    """K, N, n and m are at least 1. A plain inequality between indices is a constraint."""
    facts = [one for statement in given for one in read.facts(statement)]
    plain = [one for one in facts if one.is_ground and one.poly.is_integer and one.relation == ">="]
    constraints = [*(read(size - 1) for size in (K, N, n, m)), *(one.poly for one in plain)]
    return Situation(frozenset(constraints), tuple(one for one in facts if one not in plain))


def normal(expression, *given):
    with allowance(30_000):
        return situation(*given).context().normal(read(expression))


def agree(lhs, rhs, *given, anywhere=False):
    """Whether the two have one normal form in every case."""
    difference = read(lhs) - read(S(rhs))

    def vanishes(case):
        context, form = case.settled(difference, anywhere)
        settle_deltas(context, form)
        return is_zero(form)

    with allowance(30_000):
        return by_cases(situation(*given), vanishes)


def split_of(function, *arguments):
    """What the call asks to have told apart, and in which way."""
    with pytest.raises(Split) as caught:
        function(*arguments)
    return caught.value.poly, caught.value.kind
