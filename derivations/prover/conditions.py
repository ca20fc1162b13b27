"""Where an expression is defined: every division, root, logarithm and inverse in it, as it was written."""

import contextlib
from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.notation import (
    BINDERS,
    SIZED,
    Expectation,
    Extremum,
    ForAll,
    PositiveSemidefinite,
    family,
    free,
    nodes,
    shape_of,
    unnest,
)
from bellproof.derivations.prover.work import Stuck

Limits = tuple[tuple[sp.Symbol, sp.Basic, sp.Basic], ...]


def is_integer(node: sp.Basic, integers: frozenset[Any]) -> bool:
    """Whether its form shows that its value is an integer."""
    if node.is_Add or node.is_Mul or isinstance(node, sp.Abs | sp.Max | sp.Min):
        return all(is_integer(argument, integers) for argument in node.args)
    if node.is_Pow:
        return is_integer(node.base, integers) and node.exp.is_Integer and node.exp >= 0
    if isinstance(node, sp.Symbol | sp.Indexed | AppliedUndef):
        return family(node) in integers
    return node.is_Integer or isinstance(node, sp.KroneckerDelta | sp.floor | sp.ceiling)


def conditions(
    node: sp.Basic, integers: frozenset[Any], limits: Limits = (), guards: tuple[sp.Basic, ...] = ()
) -> Iterator[sp.Basic]:
    """Each condition holds for every value of the bound indices that it mentions."""
    if not node.args:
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
    elif isinstance(node, sp.Implies):
        yield from conditions(node.args[0], integers, limits, guards)
        yield from conditions(node.args[1], integers, limits, (*guards, node.args[0]))
    else:
        for argument in (*node.args, *_slopes(node)):
            yield from conditions(argument, integers, limits, guards)
    for needed, *when in _own(node, integers):
        unused = [(low, high) for i, low, high in limits if i not in free(needed) and high is not sp.oo]
        inhabited = [_relation(high, ">=", low) for low, high in unused if _may_exclude(needed, high - low)]
        guard = sp.And(*guards, *when, *inhabited)
        statement = needed if guard is sp.true else sp.Implies(guard, needed)
        if statement is sp.true:
            continue
        for index, low, high in reversed(limits):
            if index in free(statement):
                inner = statement.args if isinstance(statement, ForAll) else (statement,)
                statement = ForAll(*inner, (index, low, high))
        yield statement


def _slopes(node: sp.Basic) -> Iterator[sp.Basic]:
    """A derivative at each order, if its rule may divide by something that the function doesn't.

    SymPy may cancel that division once the derivative is put into a larger expression.
    """
    if isinstance(node, sp.Derivative) and any(
        isinstance(x, sp.Abs | sp.Determinant) or (x.is_Pow and not x.exp.is_Integer) for x in nodes(node)
    ):
        value = node.expr
        with contextlib.suppress(Stuck):
            for variable in node.variables:
                yield (value := calculus.slope(calculus.computed(value), variable))


def _may_exclude(needed: sp.Basic, gap: sp.Basic) -> bool:
    """Whether a range may be empty just where the condition fails, as 2..i is where i - 1 is 0."""
    return not gap.is_nonnegative and not free(gap).isdisjoint(free(needed))


def _relation(left: sp.Basic, relation: str, right: Any = 0) -> sp.Basic:
    return sp.Rel(left, right, relation, evaluate=False)


def _own(node: sp.Basic, integers: frozenset[Any]) -> Iterator[tuple[sp.Basic, ...]]:
    """What one operation needs, each followed by when it needs it."""
    if isinstance(node, sp.Pow | sp.MatPow):
        base, exponent = node.args
        if not node.is_Matrix and not is_integer(exponent, integers):
            yield (_relation(base, ">=" if exponent.is_Rational and exponent > 0 else ">"),)
        elif not (exponent.is_Integer and exponent >= 0) and not isinstance(exponent, sp.Abs):
            invertible = _relation(sp.Determinant(base) if node.is_Matrix else base, "!=")
            yield (invertible,) if exponent.is_Integer else (invertible, _relation(exponent, "<"))
    elif isinstance(node, sp.factorial | sp.harmonic) and is_integer(node.args[0], integers):
        yield (_relation(node.args[0], ">="),)
    elif isinstance(node, SIZED):
        yield from (
            (_relation(length, ">=", 1),)
            for length in node.shape
            if not (length.is_Symbol or length.is_Integer)
        )
    elif isinstance(node, MatrixElement):
        for i, length in zip(node.args[1:], node.parent.shape, strict=True):
            yield from ((_relation(i, ">="),), (_relation(i, "<", length),)) if i != 0 else ()
    elif isinstance(node, sp.KroneckerDelta):
        arms = (
            x for x in node.args[:2] if isinstance(x, sp.Indexed) and x.base in integers and not x.is_integer
        )
        yield from ((_relation(sp.floor(x), "==", x),) for x in arms)
    elif isinstance(node, sp.log):
        yield from ((_relation(argument, ">"),) for argument in node.args)
        yield from ((_relation(base, "!=", 1),) for base in node.args[1:])
    elif isinstance(node, Extremum):
        yield (_relation(node.args[1][2], ">=", node.args[1][1]),)
    elif isinstance(node, sp.Piecewise) and node.args[-1][1] is not sp.true:
        yield (sp.Or(*(condition for _, condition in node.args)),)
    elif isinstance(node, Expectation):
        for cov in (noise.args[2] for noise in node.args[1:]):
            yield (PositiveSemidefinite(cov) if shape_of(cov) else _relation(cov, ">="),)
    elif isinstance(node, sp.Sum) and node.args[-1][2] is sp.oo and not shape_of(node):
        if (ratio := _ratio(*unnest(node)[:2])) is None:
            yield (_relation(sp.Abs(node, evaluate=False), "<", sp.oo),)
        else:
            yield from ((_relation(ratio, ">", -1),), (_relation(ratio, "<", 1),))


def _ratio(function: sp.Basic, index: sp.Symbol) -> sp.Basic | None:
    """r, if the summand is a polynomial in the index times r ** index, and r may be inside (-1, 1)."""
    ratio = sp.S.One
    for factor in sp.Mul.make_args(function):
        base, exponent = factor.as_base_exp()
        step = exponent.expand().coeff(index)
        if index not in free(sp.Tuple(base, step, sp.expand(exponent - step * index))):
            ratio *= base**step
        elif not factor.is_polynomial(index):
            return None
    return None if ratio.is_number and not (1 - ratio**2).is_positive else ratio
