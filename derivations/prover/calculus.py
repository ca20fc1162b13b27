"""Scalar derivatives and expectations, computed by rules that respect bound indices."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.notation import (
    BINDERS,
    Expectation,
    Extremum,
    ForAll,
    Gaussian,
    bind,
    family,
    free,
    nodes,
    shape_of,
    unnest,
)
from bellproof.derivations.prover.work import Stuck, tick

SMOOTH = (sp.exp, sp.log, sp.sin, sp.cos, sp.tanh, sp.sinh, sp.cosh, sp.atan)


class Partial(sp.Expr):
    """`Partial(f(a, b), 1, 0)`: a partial derivative of an undefined function, by orders, at a point."""

    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return f"D{list(self.args[1:])}{printer._print(self.args[0])}"

    def _latex(self, printer: Any) -> str:
        return rf"\partial^{{{','.join(map(str, self.args[1:]))}}} {printer._print(self.args[0])}"


class Direction(sp.MatrixExpr):
    """The direction in which a matrix moves, when the derivative is by that matrix."""

    @property
    def shape(self) -> Any:
        return self.args


def rebuild(node: sp.Basic, change: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """The node with each of its arguments changed."""
    kept = 1 if isinstance(node, sp.Indexed | sp.MatrixSymbol) else 0
    arguments = (*node.args[:kept], *map(change, node.args[kept:]))
    if arguments == node.args:
        return node
    if isinstance(node, (*BINDERS, ForAll)):
        return bind(type(node), *arguments)
    return node.func(*arguments, evaluate=False) if node.is_Relational else node.func(*arguments)


def substitute(node: sp.Basic, values: Mapping[sp.Symbol, sp.Basic]) -> sp.Basic:
    """Replace free symbols, renaming any bound index that would capture one of the new ones."""
    values = {symbol: value for symbol, value in values.items() if symbol in free(node)}
    if not values or node in values:
        return values.get(node, node)
    if isinstance(node, (*BINDERS, ForAll)):
        function, index, low, high = unnest(renamed(node, frozenset().union(*map(free, values.values()))))
        inside = {symbol: value for symbol, value in values.items() if symbol != index}
        return bind(
            type(node),
            substitute(function, inside),
            (index, substitute(low, values), substitute(high, values)),
        )
    return rebuild(node, lambda argument: substitute(argument, values))


def fresh_index(taken: Any) -> sp.Symbol:
    names = {symbol.name for symbol in taken}
    letters = (f"{letter}{number or ''}" for number in range(len(names) + 1) for letter in "jimrh")
    return sp.Symbol(next(name for name in letters if name not in names), integer=True)


def renamed(node: sp.Basic, avoided: frozenset[sp.Symbol]) -> sp.Basic:
    """The same sum, with an outermost index that isn't one of those to avoid."""
    function, index, low, high = unnest(node)
    if index not in avoided:
        return node
    new = fresh_index(avoided | node.atoms(sp.Symbol))
    return bind(type(node), substitute(function, {index: new}), (new, low, high))


def computed(node: sp.Basic) -> sp.Basic:
    """The node with its scalar derivatives and expectations worked out. Those of matrices are left."""
    if not node.has(sp.Derivative, Expectation):
        return node
    if isinstance(node, sp.Derivative):
        value = computed(node.expr)
        for variable, times in node.variable_count:
            if not times.is_Integer:
                raise Stuck("the order of a derivative is symbolic")
            for _ in range(times):
                value = sp.Derivative(value, variable) if shape_of(variable) else slope(value, variable)
        return value
    if isinstance(node, Expectation):
        value = computed(node.args[0])
        for noise in node.args[1:]:
            value = Expectation(value, noise) if shape_of(noise.args[0]) else _mean(value, noise)
        return value
    return rebuild(node, computed)


def _mean(value: sp.Basic, noise: sp.Basic) -> sp.Basic:
    """By Taylor's formula at the mean, which is exact for a polynomial.

    For Gaussian noise, a factor exp(r w) moves the mean m by r v, and leaves exp(r m + r^2 v / 2).
    """
    variable, mean, variance = noise.args
    if value.is_Add and value.has(sp.exp):
        return value.func(*(_mean(each, noise) for each in value.args))
    parts = sp.Mul.make_args(value)
    tilts = [x for x in parts if isinstance(x, sp.exp) and not shape_of(x.args[0])]
    exponent = sp.Add(*(x.args[0] for x in tilts))
    if isinstance(noise, Gaussian) and _degree(exponent, variable) == 1:
        rate, rest = slope(exponent, variable), sp.Mul(*(x for x in parts if x not in tilts))
        scale = sp.exp(substitute(exponent, {variable: mean}) + rate**2 * variance / 2)
        return scale * _mean(rest, Gaussian(variable, mean + rate * variance, variance))
    degree = _degree(value, variable)
    if degree > (8 if isinstance(noise, Gaussian) else 2):
        raise Stuck(f"the expectation depends on unknown moments of {variable}")
    total = substitute(value, {variable: mean})
    for half in range(1, degree // 2 + 1):
        value = slope(slope(value, variable), variable)
        total += substitute(value, {variable: mean}) * (variance / 2) ** half / sp.factorial(half)
    return total


def _degree(node: sp.Basic, variable: sp.Symbol) -> int:
    if variable not in free(node) or node == variable:
        return int(node == variable)
    if node.is_Add or node.is_Mul:
        return (max if node.is_Add else sum)([_degree(argument, variable) for argument in node.args])
    if node.is_Pow and node.exp.is_Integer and node.exp > 0:
        return _degree(node.base, variable) * int(node.exp)
    if isinstance(node, sp.Sum | sp.Trace | sp.Transpose) and variable not in free(sp.Tuple(*node.args[1:])):
        return _degree(node.args[0], variable)
    raise Stuck(f"{node} is not a polynomial in the noise {variable}")


def _mentions(variable: sp.Basic, *parts: sp.Basic) -> bool:
    """Whether the variable, or any entry of its array, occurs in some part."""
    return any(family(inner) == family(variable) for part in parts for inner in nodes(part))


def slope(node: sp.Basic, variable: sp.Basic) -> sp.Basic:
    """The derivative of a scalar or a matrix by a symbol, by an entry, or along a matrix's Direction."""
    tick(5)
    if not _mentions(variable, node):
        return sp.ZeroMatrix(*shape) if (shape := shape_of(node)) else sp.S.Zero
    if family(node) == family(variable) and not _mentions(variable, *nodes(node)[1:]):
        return _same_entry(node, variable)
    if node.is_Add:
        return node.func(*(slope(argument, variable) for argument in node.args))
    if node.is_Mul:
        parts = [
            node.func(*node.args[:n], slope(x, variable), *node.args[n + 1 :])
            for n, x in enumerate(node.args)
        ]
        return (sp.MatAdd if shape_of(node) else sp.Add)(*parts)
    if isinstance(node, sp.Sum):
        return _slope_of_range(node, variable)
    if any(map(shape_of, node.args)):
        return _matrix_slope(node, variable)
    if isinstance(node, sp.Product):
        return _slope_of_range(node, variable)
    if isinstance(node, sp.Pow):
        base, exponent = node.args
        through_base = exponent * base ** (exponent - 1) * slope(base, variable)
        through_exponent = slope(exponent, variable)
        return (
            through_base if through_exponent == 0 else through_base + node * sp.log(base) * through_exponent
        )
    if isinstance(node, sp.Abs):
        return node.args[0] * slope(node.args[0], variable) / node
    if isinstance(node, sp.log) and len(node.args) == 2:
        return slope(sp.log(node.args[0]) / sp.log(node.args[1]), variable)
    if isinstance(node, sp.log) and node.args[0].has(sp.Product):
        return _relative_slope(node.args[0], variable)
    if isinstance(node, SMOOTH):
        return node.fdiff() * slope(node.args[0], variable)
    if isinstance(node, AppliedUndef | Partial) and family(node) != family(variable):
        call, *orders = node.args if isinstance(node, Partial) else (node, *[sp.S.Zero] * len(node.args))
        raised = ([order + int(m == n) for m, order in enumerate(orders)] for n in range(len(orders)))
        return sp.Add(
            *(Partial(call, *o) * slope(x, variable) for o, x in zip(raised, call.args, strict=True))
        )
    if isinstance(node, sp.Piecewise) and not _mentions(variable, *(c for _, c in node.args)):
        return sp.Piecewise(*((slope(value, variable), condition) for value, condition in node.args))
    return _matrix_slope(node, variable)


def _relative_slope(node: sp.Basic, variable: sp.Basic) -> sp.Basic:
    """f' / f, for an f that isn't zero. That of a product is the sum of its factors'."""
    if node.is_Mul:
        return sp.Add(*(_relative_slope(factor, variable) for factor in node.args))
    if isinstance(node, sp.Product) and not shape_of(node.function):
        function, index, low, high = _movable(node, variable)
        return bind(sp.Sum, _relative_slope(function, variable), (index, low, high))
    return slope(node, variable) / node


def _matrix_slope(node: sp.Basic, variable: sp.Basic) -> sp.Basic:
    """The chain rule for the functions of a matrix."""
    inner = node.args[0]
    if isinstance(node, sp.Trace | sp.Transpose):
        return node.func(slope(inner, variable))
    if isinstance(node, MatrixElement) and inner.shape == (1, 1):
        return sp.Trace(slope(inner, variable))
    if isinstance(node, sp.Determinant):
        return node * sp.Trace(sp.MatMul(sp.Inverse(inner), slope(inner, variable)))
    if isinstance(node, sp.MatPow) and node.exp.is_Integer and 0 < abs(node.exp) < 9:
        if node.exp == -1:
            return sp.MatMul(-1, node, slope(inner, variable), node)
        return slope(sp.MatMul(*[inner if node.exp > 0 else sp.Inverse(inner)] * abs(node.exp)), variable)
    kind = "a maximum or minimum" if isinstance(node, Extremum) else str(node)
    raise Stuck(f"there is no rule for the derivative of {kind}")


def _same_entry(node: sp.Basic, variable: sp.Basic) -> sp.Basic:
    if isinstance(node, sp.MatrixSymbol):
        return Direction(*node.shape)
    ours, theirs = (x.indices if isinstance(x, sp.Indexed) else x.args for x in (node, variable))
    if len(ours) != len(theirs):
        return sp.S.Zero
    return sp.Mul(*map(delta, ours, theirs))


def delta(i: sp.Basic, j: sp.Basic) -> sp.Basic:
    """A Kronecker delta, not simplified by an index's assumptions, which its range overrides."""
    difference = sp.expand(i - j)
    return (
        sp.S(int(difference == 0))
        if difference.is_Number
        else sp.Expr.__new__(sp.KroneckerDelta, *sorted((i, j), key=str))
    )


def _movable(node: sp.Basic, variable: sp.Basic) -> tuple[sp.Basic, sp.Symbol, sp.Basic, sp.Basic]:
    """The parts of a finite sum or product that can be differentiated term by term."""
    function, index, low, high = unnest(renamed(node, free(variable) | free(node)))
    if high is sp.oo or low is -sp.oo or _mentions(variable, low, high):
        raise Stuck(f"there is no rule for the derivative of {node}")
    return function, index, low, high


def _slope_of_range(node: sp.Basic, variable: sp.Basic) -> sp.Basic:
    function, index, low, high = _movable(node, variable)
    change = slope(function, variable)
    if isinstance(node, sp.Product):
        other = fresh_index(node.atoms(sp.Symbol) | {index})
        rest = substitute(function, {index: other})
        change *= bind(sp.Product, rest, (other, low, index - 1)) * bind(
            sp.Product, rest, (other, index + 1, high)
        )
    return change if change == 0 else bind(sp.Sum, change, (index, low, high))
