"""Where an expression is defined: every division, root, logarithm and inverse in it, as it was written."""

from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.notation import (
    BINDERS,
    Expectation,
    Extremum,
    ForAll,
    PositiveSemidefinite,
    family,
    free,
    shape_of,
    unnest,
)

Limits = tuple[tuple[sp.Symbol, sp.Basic, sp.Basic], ...]


def is_integer(node: sp.Basic, integers: frozenset[Any]) -> bool:
    """Whether its form shows that its value is an integer."""
    if node.is_Add or node.is_Mul or isinstance(node, sp.Abs | sp.Max | sp.Min):
        return all(is_integer(argument, integers) for argument in node.args)
    if node.is_Pow:
        return is_integer(node.base, integers) and node.exp.is_Integer and node.exp > 0
    if isinstance(node, sp.Symbol | sp.Indexed | AppliedUndef):
        return family(node) in integers
    return node.is_Integer or isinstance(node, sp.KroneckerDelta | sp.floor | sp.ceiling)


def conditions(
    node: sp.Basic, integers: frozenset[Any], limits: Limits = (), guards: tuple[sp.Basic, ...] = ()
) -> Iterator[sp.Basic]:
    """Each condition holds for every value of the bound indices that it mentions."""
    if node.is_Atom:
        return
    if isinstance(node, (*BINDERS, ForAll)):
        in_use = {index for index, *_ in limits}.union(
            *(free(x) for each in limits for x in each), *map(free, guards)
        )
        function, index, low, high = unnest(calculus.renamed(node, frozenset(in_use) | free(node)))
        yield from conditions(function, integers | {index}, (*limits, (index, low, high)), guards)
        yield from conditions(sp.Tuple(low, high), integers, limits, guards)
    elif isinstance(node, sp.Piecewise):
        earlier: tuple[sp.Basic, ...] = ()
        for value, condition in node.args:
            yield from conditions(condition, integers, limits, guards + earlier)
            yield from conditions(value, integers, limits, (*guards, *earlier, condition))
            earlier += (sp.Not(condition),)
    else:
        for argument in node.args[1:] if isinstance(node, sp.Indexed | sp.MatrixSymbol) else node.args:
            yield from conditions(argument, integers, limits, guards)
    for needed, *when in _own(node, integers):
        unused = [(low, high) for i, low, high in limits if i not in free(needed) and high is not sp.oo]
        inhabited = [_relation(high, ">=", low) for low, high in unused if _may_exclude(needed, high - low)]
        guard = sp.And(*guards, *when, *inhabited)
        if guard is sp.false:
            continue
        statement = needed if guard is sp.true else sp.Implies(guard, needed, evaluate=False)
        for index, low, high in reversed(limits):
            if index in free(statement):
                inner = statement.args if isinstance(statement, ForAll) else (statement,)
                statement = ForAll(*inner, (index, low, high))
        yield statement


def _may_exclude(needed: sp.Basic, gap: sp.Basic) -> bool:
    """Whether a range may be empty just where the condition fails, as 2..i is where i - 1 is 0."""
    return not gap.is_nonnegative and not free(gap).isdisjoint(free(needed))


def _relation(left: sp.Basic, relation: str, right: Any = 0) -> sp.Basic:
    return sp.Rel(left, right, relation, evaluate=False)


def _own(node: sp.Basic, integers: frozenset[Any]) -> Iterator[tuple[sp.Basic, ...]]:
    """What one operation needs, each followed by when it needs it."""
    if isinstance(node, sp.MatPow) and not node.exp.is_nonnegative:
        yield (_relation(sp.Determinant(node.args[0]), "!="),)
    elif isinstance(node, sp.Pow):
        base, exponent = node.args
        if not is_integer(exponent, integers):
            yield (_relation(base, ">=" if exponent.is_Rational and exponent > 0 else ">"),)
        elif not exponent.is_Integer and not isinstance(exponent, sp.Abs):
            yield _relation(base, "!="), _relation(exponent, "<")
        elif exponent.is_Integer and exponent < 0:
            yield (_relation(base, "!="),)
    elif isinstance(node, sp.MatrixSymbol | sp.Identity):
        yield from ((_relation(length, ">=", 1),) for length in node.shape if not length.is_Atom)
    elif isinstance(node, sp.KroneckerDelta):
        arms = (
            x for x in node.args[:2] if isinstance(x, sp.Indexed) and x.base in integers and not x.is_integer
        )
        yield from ((_relation(sp.floor(x), "==", x),) for x in arms)
    elif isinstance(node, sp.log):
        yield (_relation(node.args[0], ">"),)
    elif isinstance(node, Extremum):
        yield (_relation(node.args[1][2], ">=", node.args[1][1]),)
    elif isinstance(node, sp.Piecewise) and node.args[-1][1] is not sp.true:
        yield (sp.Or(*(condition for _, condition in node.args)),)
    elif isinstance(node, Expectation):
        for cov in (noise.args[2] for noise in node.args[1:]):
            yield (PositiveSemidefinite(cov) if shape_of(cov) else _relation(cov, ">="),)
    elif isinstance(node, sp.Sum) and node.args[-1][2] is sp.oo and (ratio := _ratio(*unnest(node)[:2])):
        yield from ((_relation(ratio, ">", -1),), (_relation(ratio, "<", 1),))


def _ratio(function: sp.Basic, index: sp.Symbol) -> sp.Basic | None:
    """r, if the summand is a polynomial in the index times r ** index."""
    ratio = sp.S.One
    for factor in sp.Mul.make_args(function):
        base, exponent = factor.as_base_exp()
        if (
            index in free(exponent)
            and index not in free(base)
            and index not in free(step := exponent.diff(index))
        ):
            ratio *= base**step
        elif index in free(factor) and (factor.has(sp.Indexed) or not factor.is_polynomial(index)):
            return None
    return None if ratio.is_number else ratio
