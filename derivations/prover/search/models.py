"""Asking z3 for a point, when drawing small values finds none. Its answer is checked like any other."""

from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from bellproof.derivations.prover import reals
from bellproof.derivations.prover.exact import Values
from bellproof.derivations.prover.search.points import Point, declared, instances
from bellproof.derivations.prover.search.solving import Unsolved
from bellproof.derivations.prover.work import tick


def fit(point: Point, statements: list[sp.Basic], values: Values) -> None:
    """Give the point values at which the statements hold, or raise Unsolved."""
    point.leave_open(
        [name for name in point.unknowns.examples if name not in point.unknowns.statement.integers]
    )
    written = [each for statement in statements for each in instances(statement, values, point.evaluate)]
    dummies = point.dummies
    point.leave_open([])
    z3 = reals.z3()
    space = z3.Context()
    variables = {dummy: z3.Real(f"x{n}", space) for n, dummy in enumerate(dummies.values())}
    assertions = [_translated(each, variables, space) for each in written]
    for key, dummy in dummies.items():
        x, words = variables[dummy], declared(point.unknowns.examples.get(point.name_of(key)))
        meanings = {"positive": x > 0, "negative": x < 0, "nonnegative": x >= 0, "nonpositive": x <= 0}
        assertions += [meaning for word, meaning in meanings.items() if word in words]
    model = reals.solve(assertions, space)
    if model is None or model is False:
        raise Unsolved
    for key, dummy in dummies.items():
        value = model.eval(variables[dummy], model_completion=True)
        if z3.is_algebraic_value(value):
            raise Unsolved
        point.entries[key] = sp.Rational(value.numerator_as_long(), value.denominator_as_long())


def _translated(node: sp.Basic, variables: dict[sp.Basic, Any], space: Any) -> Any:
    tick(3)
    z3 = reals.z3()
    if node.is_Rational:
        return z3.RealVal(str(node), space)
    if node in variables or node in (sp.true, sp.false):
        return variables[node] if node in variables else z3.BoolVal(bool(node), space)
    if isinstance(node, sp.Piecewise):
        value = _translated(node.args[-1][0], variables, space)
        for branch in reversed(node.args[:-1]):
            value = z3.If(*(_translated(x, variables, space) for x in branch[::-1]), value)
        return value
    parts = [_translated(argument, variables, space) for argument in node.args if not argument.is_Matrix]
    if isinstance(node, Relational):
        side = -1 if node.rel_op[0] == "<" else 1
        return reals.relate((parts[0] - parts[1]) * side, node.rel_op.replace("==", "=").replace("<", ">"))
    if node.is_Pow and node.exp.is_Integer and abs(node.exp) <= 12:
        product = z3.Product([parts[0]] * abs(int(node.exp)))
        return product if node.exp > 0 else 1 / product
    if isinstance(node, sp.Abs | sp.Max | sp.Min):
        value, *others = [parts[0], -parts[0]] if isinstance(node, sp.Abs) else parts
        for other in others:
            value = z3.If((other < value) if isinstance(node, sp.Min) else (other > value), other, value)
        return value
    joins = {
        sp.Add: z3.Sum,
        sp.Mul: z3.Product,
        sp.And: z3.And,
        sp.Or: z3.Or,
        sp.Not: z3.Not,
        sp.Implies: z3.Implies,
    }
    if node.func not in joins:
        raise Unsolved
    return joins[node.func](*parts)
