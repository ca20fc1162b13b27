"""Claims that mention entries such as A[i, j], or explicit matrices, restated without them."""

import functools
import operator
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.calculus import delta, rebuild
from bellproof.derivations.prover.notation import (
    ForAll,
    Noise,
    PositiveSemidefinite,
    bind,
    free,
    nodes,
    shape_of,
)
from bellproof.derivations.prover.work import Stuck, tick

MOST_ROWS, HIGHEST_POWER = 6, 20
"""Of an explicit matrix whose power or determinant is written out."""


def mentions_entries(node: sp.Basic) -> bool:
    return any(isinstance(x, MatrixElement) and shape_of(x.parent) != (1, 1) for x in nodes(node))


def by_entries(node: sp.Basic) -> sp.Basic:
    """The same scalar or statement, with no matrix in it. As in SymPy, entries are counted from 0."""
    if isinstance(node, MatrixElement):
        return _entry(node.parent, *map(by_entries, node.args[1:]))
    if isinstance(node, sp.Trace):
        i = sp.Dummy("i", integer=True)
        return bind(sp.Sum, _entry(node.arg, i, i), (i, 0, node.arg.rows - 1))
    if isinstance(node, sp.Eq) and (shape := shape_of(node.lhs)):
        i, j = sp.Dummy("i", integer=True), sp.Dummy("j", integer=True)
        sides = (_entry(side, i, j) for side in node.args)
        return ForAll(sp.Eq(*sides, evaluate=False), (i, 0, shape[0] - 1), (j, 0, shape[1] - 1))
    if shape_of(node) == (1, 1):
        return _entry(node, sp.S.Zero, sp.S.Zero)
    if shape_of(node) or isinstance(node, sp.Determinant | sp.Derivative | PositiveSemidefinite | Noise):
        raise Stuck(f"there is no rule for the entries of {node}")
    return rebuild(node, by_entries)


def _entry(node: sp.Basic, i: sp.Basic, j: sp.Basic) -> sp.Basic:
    if not shape_of(node):  # the other side of an equation: 0, or a scalar beside a 1 x 1 matrix
        return by_entries(node)
    if isinstance(node, sp.MatrixSymbol):
        return sp.IndexedBase(f"({node.name})")[i, j]
    if isinstance(node, sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
        return delta(i, j) if isinstance(node, sp.Identity) else sp.S(int(isinstance(node, sp.OneMatrix)))
    if isinstance(node, sp.Transpose):
        return _entry(node.arg, j, i)
    if node.is_Add:
        return sp.Add(*(_entry(part, i, j) for part in node.args))
    if not node.is_Mul:
        raise Stuck(f"there is no rule for the entries of {node}")
    scale = sp.Mul(*(by_entries(part) for part in node.args if not shape_of(part)))
    first, *rest = (part for part in node.args if shape_of(part))
    if not rest:
        return scale * _entry(first, i, j)
    k = sp.Dummy("k", integer=True)
    return scale * bind(sp.Sum, _entry(first, i, k) * _entry(sp.MatMul(*rest), k, j), (k, 0, first.cols - 1))


def as_traces(node: sp.Basic) -> sp.Basic:
    """Undo what SymPy does to `(x.T * M * x)[0, 0]`: a sum along a closed chain of entries is a trace."""
    if not mentions_entries(node):
        return node
    if isinstance(node, sp.Sum):
        terms = _terms(node)
        captured = any(index in free(node) for limits, _ in terms for index, *_ in limits)
        if not captured and None not in (traces := [_chain(*each) for each in terms]):
            return sp.Add(*traces)
    return rebuild(node, as_traces)


def _terms(node: sp.Basic) -> list[tuple[list[sp.Basic], list[sp.Basic]]]:
    """The node multiplied out: the limits and the factors of each term."""
    if node.is_Add:
        return [each for part in node.args for each in _terms(part)]
    if isinstance(node, sp.Sum):
        return [([*limits, *node.args[1:]], factors) for limits, factors in _terms(node.args[0])]
    if not node.is_Mul and not (node.is_Pow and node.exp == 2):
        return [([], [node])]
    found: list[tuple[list[sp.Basic], list[sp.Basic]]] = [([], [])]
    for part in node.args if node.is_Mul else [node.base] * 2:
        found = [(a + c, b + d) for a, b in found for c, d in _terms(part)]
        tick(len(found))
    return found


def _chain(limits: list[sp.Basic], factors: list[sp.Basic]) -> sp.Basic | None:
    sizes = {index: high + 1 for index, low, high in limits if low == 0 and isinstance(index, sp.Dummy)}
    links = [factor for factor in factors if not free(factor).isdisjoint(sizes)]
    if len(sizes) < len(limits) or not all(
        isinstance(x, MatrixElement) and free(x.parent).isdisjoint(sizes) for x in links
    ):
        return None
    ends = [(i, size) for x in links for i, size in zip(x.args[1:], x.parent.shape, strict=True)]
    whole = all(sizes.get(i) == size or (i, size) == (0, 1) for i, size in ends)
    if not whole or any(sum(i == index for i, _ in ends) != 2 for index in sizes):
        return None
    scale, matrices = sp.Mul(*(factor for factor in factors if factor not in links)), []
    at = links[0].i  # each index is at two ends, so the walk can stop only where it began
    while links and (link := next((x for x in links if at in x.args[1:]), None)) is not None:
        links.remove(link)
        matrices.append(link.parent if link.i == at else sp.Transpose(link.parent))
        at = link.j if link.i == at else link.i
    return None if links else scale * sp.Trace(sp.MatMul(*matrices))


def written_out(node: sp.Basic) -> Any:
    """The same scalar, matrix or statement, with every matrix explicit. All shapes must be numbers."""
    if isinstance(node, sp.MatrixBase):
        return node.applyfunc(written_out)
    if not node.has(sp.MatrixExpr):
        return node
    if not all(size.is_Integer for size in shape_of(node) or ()):
        raise Stuck("explicit matrices are mixed with matrices of symbolic size")
    if isinstance(node, sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix | sp.OneMatrix):
        return sp.ImmutableMatrix(*node.shape, lambda i, j: _entry(node, sp.S(i), sp.S(j)))
    first, *rest = parts = [written_out(part) for part in node.args]
    tick(100)
    if node.is_Add or node.is_Mul:
        return functools.reduce(operator.add if node.is_Add else operator.mul, parts)
    if isinstance(node, sp.MatPow | sp.Determinant) and first.rows > MOST_ROWS:
        raise Stuck(f"a matrix with {first.rows} rows is too large to write out its powers or determinant")
    if isinstance(node, sp.MatPow) and node.exp.is_Integer and abs(node.exp) <= HIGHEST_POWER:
        return (first.adjugate() / first.det("berkowitz") if node.exp < 0 else first) ** abs(node.exp)
    if isinstance(node, sp.Transpose | sp.Trace):
        return first.T if node.is_Matrix else sp.Add(*first.diagonal())
    if isinstance(node, sp.Determinant):
        return first.det("berkowitz")
    if isinstance(node, MatrixElement) and all(i.is_Integer for i in rest):
        return first[tuple(rest)]
    if isinstance(node, sp.Eq) and shape_of(first):
        return sp.And(*(sp.Eq(a, b, evaluate=False) for a, b in side_by_side(*parts)))
    if any(map(shape_of, parts)):
        raise Stuck(f"there is no rule for {node} with explicit matrices")
    return rebuild(node, dict(zip(node.args, parts, strict=True)).__getitem__)


def side_by_side(lhs: Any, rhs: Any) -> list[tuple[sp.Basic, sp.Basic]]:
    """The corresponding entries of two explicit matrices. A scalar stands for each entry."""
    size = max(len(side) if shape_of(side) else 1 for side in (lhs, rhs))
    left, right = (list(side) if shape_of(side) else [side] * size for side in (lhs, rhs))
    return list(zip(left, right, strict=True))
