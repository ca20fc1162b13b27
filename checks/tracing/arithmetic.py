"""Can these statements about real numbers all hold? Asked of z3, within a fixed amount of work.

Exponentials and logarithms become unknowns with a known sign. That only adds solutions, so "no" is sound.
"""

import operator
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy as sp
import z3
from sympy.core.relational import Relational

from bellproof.checks.tracing.scalars import Untraceable

EFFORT = 60_000
"""In z3's own units, which don't depend on the machine's speed: a report is the same everywhere."""
RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class Arithmetic:
    """Questions about the inputs that meet `domain`."""

    def __init__(self, domain: Iterable[Any]) -> None:
        self._context = z3.Context()
        self._terms: dict[sp.Basic, Any] = {}
        self._facts: list[Any] = []
        self._domain = [self._term(statement) for statement in domain]

    def possible(self, statements: Iterable[Any]) -> bool:
        """False only if no input meets them all."""
        return self._solver(statements).check() != z3.unsat

    def example(self, statements: Iterable[Any]) -> dict[sp.Basic, Fraction] | None:
        """Values that may meet them all. They are a guess, to be tried on the function itself."""
        solver = self._solver(statements)
        if solver.check() != z3.sat:
            return None
        model = solver.model()
        values = {
            x: model.eval(term, model_completion=True) for x, term in self._terms.items() if x.is_Symbol
        }
        return {x: (v.approx(20) if z3.is_algebraic_value(v) else v).as_fraction() for x, v in values.items()}

    def _solver(self, statements: Iterable[Any]) -> Any:
        terms = [self._term(sp.S(statement)) for statement in statements]
        solver = z3.Solver(ctx=self._context)
        solver.set(rlimit=EFFORT, ctrl_c=False)
        solver.add(*terms, *self._domain, *self._facts)
        return solver

    def _term(self, node: sp.Basic) -> Any:
        if node not in self._terms:
            self._terms[node] = self._translated(node)
        return self._terms[node]

    def _translated(self, node: sp.Basic) -> Any:
        if node.is_Rational:
            return z3.RealVal(str(node), self._context)
        if node in (sp.true, sp.false):
            return z3.BoolVal(bool(node), self._context)
        if node.is_Symbol:
            whole = node.is_integer
            return z3.ToReal(z3.Int(node.name, self._context)) if whole else z3.Real(node.name, self._context)
        if isinstance(node, sp.exp) and (split := sp.expand(node)) != node:
            return self._term(split)
        if isinstance(node, sp.exp) or node is sp.E:
            return self._exponential(node)
        parts = [self._term(argument) for argument in node.args]
        if isinstance(node, Relational):
            return getattr(operator, RELATIONS[node.rel_op])(*parts)
        if isinstance(node, sp.And | sp.Or | sp.Not):
            return getattr(z3, type(node).__name__)(*parts)
        if node.is_Add or node.is_Mul:
            return reduce(operator.add if node.is_Add else operator.mul, parts)
        if isinstance(node, sp.Max | sp.Min):
            return reduce(lambda a, b: z3.If(a >= b if isinstance(node, sp.Max) else a <= b, a, b), parts)
        if isinstance(node, sp.Abs):
            return z3.If(parts[0] >= 0, parts[0], -parts[0])
        if isinstance(node, sp.log):
            unknown = self._unknown()
            self._facts += [z3.Implies(parts[0] > 1, unknown > 0), z3.Implies(parts[0] == 1, unknown == 0)]
            return unknown
        if node.is_Pow and node.exp.is_Rational and node.exp.q <= 2:
            base = parts[0] if node.exp.is_Integer else self._root(parts[0])
            product = reduce(operator.mul, [base] * abs(node.exp.p))
            return product if node.exp > 0 else 1 / product
        raise Untraceable(f"leads to a formula with {type(node).__name__}")

    def _exponential(self, node: sp.Basic) -> Any:
        exponent = node.as_base_exp()[1]
        if exponent.could_extract_minus_sign():
            return 1 / self._term(sp.exp(-exponent))
        unknown = self._unknown()
        self._facts.append(unknown > 0)
        return unknown

    def _root(self, square: Any) -> Any:
        unknown = self._unknown()
        self._facts.append(z3.Implies(square >= 0, z3.And(unknown >= 0, unknown * unknown == square)))
        return unknown

    def _unknown(self) -> Any:
        return z3.FreshReal(ctx=self._context)
