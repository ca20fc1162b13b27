"""A claim that mentions entries such as A[i, j], restated with arrays and sums in place of matrices."""

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.calculus import delta, rebuild
from bellproof.derivations.prover.notation import ForAll, Noise, PositiveSemidefinite, bind, nodes, shape_of
from bellproof.derivations.prover.work import Stuck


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
