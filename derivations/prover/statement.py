"""A claim as the user wrote it, checked for mistakes in stating it, with the role of each symbol settled."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom, BooleanFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from bellproof.derivations.prover.algebra.terms import is_too_long
from bellproof.derivations.prover.notation import (
    BINDERS,
    SIZED,
    VARIABLES,
    Expectation,
    ForAll,
    Noise,
    PositiveSemidefinite,
    family,
    free,
    nodes,
    shape_of,
    unnest,
)

Where = dict[sp.Symbol, tuple[sp.Basic, sp.Basic]]
MOST_NODES = 20_000
DEEPEST = 100

SCALARS = (sp.Symbol, sp.Indexed, AppliedUndef)


@dataclass(frozen=True)
class Statement:
    """`lhs relation rhs`, for all values that meet the hypotheses."""

    lhs: sp.Basic
    relation: str
    rhs: sp.Basic
    where: Where
    given: tuple[sp.Basic, ...]
    hypotheses: tuple[sp.Basic, ...]
    """`given`, each under a ForAll for the indices that it holds over."""
    indices: tuple[sp.Symbol, ...]
    """The indices of `where` that the claim is about, each after those that its range depends on."""
    floors: frozenset[sp.Symbol]
    """Those of them that are really sizes with a least value, as in `where={K: (2, oo)}`."""
    sizes: frozenset[sp.Symbol]
    """Positive integers by their place: a matrix's length, or an undeclared symbol in an upper limit."""
    integers: frozenset[Any]
    """Every symbol, array and function whose values are integers."""
    unranged: tuple[sp.Symbol, ...]
    """Subscripts that have no range."""


def read_statement(lhs: Any, rhs: Any, where: Mapping[Any, Any] | None, given: Any) -> Statement:
    """Raises ValueError, saying how to write it, for a claim that can't be read."""
    lhs, relation, rhs = _sides(lhs, rhs)
    ranges = read_where(where)
    stated = tuple(
        _hypotheses(given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    )
    ends = [end for pair in ranges.values() for end in pair]
    everything = [lhs, rhs, *stated, *ends]
    check_expressions(everything)
    lhs, rhs = (
        sp.ZeroMatrix(*shape) if (shape := shape_of(b)) and a == 0 else a for a, b in ((lhs, rhs), (rhs, lhs))
    )
    if relation in ("<", "<=", ">", ">=") and shape_of(lhs) not in (None, (1, 1)):
        raise ValueError("Matrices have no order; write prove(PositiveSemidefinite(A - B)).")
    for left, right in [(lhs, rhs), *(h.args for g in stated for h in nodes(g) if isinstance(h, Relational))]:
        _check_shapes(left, right)
    places = [place for each in everything for place in _places(each, frozenset())]
    places += [
        (kind, leaf) for pair in ranges.values() for kind, end in _limits(*pair) for leaf in _leaves(end)
    ]
    lengths, in_shapes, in_limits, in_starts, in_subscripts = (
        frozenset(leaf for kind, leaf in places if kind == wanted and isinstance(leaf, sp.Symbol))
        for wanted in ("length", "shape", "limit", "start", "subscript")
    )
    symbols = frozenset().union(*map(free, everything))
    plain = {s for s in (in_shapes | in_limits) - in_starts - set(ranges) if not s.is_real}
    integers = {s for s in symbols if s.is_integer} | set(ranges)
    integers |= {family(leaf) for kind, leaf in places if kind != "start"}
    integers |= {
        family(n) for n in _all(everything) if isinstance(n, sp.Indexed | AppliedUndef) and n.is_integer
    }
    floors = {
        s
        for s, (_, high) in ranges.items()
        if s in in_shapes or (high is sp.oo and s in in_limits - in_subscripts)
    }
    indices = _closure((free(lhs) | free(rhs) | floors) & set(ranges), ranges)
    hypotheses = tuple(_quantified(h, ranges, floors, indices, integers) for h in stated)
    unranged = in_subscripts - set(ranges) - in_shapes - in_limits
    return Statement(
        *(lhs, relation, rhs, ranges, stated, hypotheses, indices),
        floors=frozenset(floors),
        sizes=lengths | plain,
        integers=frozenset(integers),
        unranged=tuple(sorted(unranged, key=str)),
    )


def expression(value: Any) -> sp.Basic:
    if isinstance(value, bool | BooleanAtom):
        raise ValueError(
            f"This is just {value}: Python's == or SymPy has already decided it. Pass the two sides, as in"
            " prove(lhs, rhs), or write Eq(lhs, rhs, evaluate=False) or Ge(lhs, rhs, evaluate=False)."
        )
    try:
        return (
            sp.ImmutableMatrix(value) if isinstance(value, sp.MatrixBase) else sp.sympify(value, strict=True)
        )
    except sp.SympifyError:
        raise ValueError(
            f"{value!r} is not a SymPy expression. Build it from symbols; text isn't read."
        ) from None


def _sides(lhs: Any, rhs: Any) -> tuple[sp.Basic, str, sp.Basic]:
    lhs, relation = expression(lhs), "="
    if rhs is not None:
        rhs = expression(rhs)
    elif isinstance(lhs, PositiveSemidefinite):
        lhs, relation, rhs = lhs.args[0], "≻" if lhs.strict else "⪰", sp.S.Zero
    elif isinstance(lhs, Relational):
        lhs, relation, rhs = lhs.lhs, lhs.rel_op.replace("==", "="), lhs.rhs
    else:
        raise ValueError(f"{lhs} is not a claim. Write prove(lhs, rhs) or prove(lhs <= rhs), one at a time.")
    if not all(isinstance(side, sp.Expr) and side not in (sp.oo, -sp.oo) for side in (lhs, rhs)):
        raise ValueError(
            "Each side must be a finite scalar or a matrix; a relation goes alone: prove(lhs <= rhs)."
        )
    return lhs, relation, rhs


def read_where(where: Mapping[Any, Any] | None) -> Where:
    if where is not None and not isinstance(where, Mapping):
        raise ValueError(f"where is {where!r}; write where={{k: (1, K)}}.")
    ranges = {}
    for index, ends in (where or {}).items():
        if (
            not isinstance(index, sp.Symbol)
            or not isinstance(ends, tuple | list | sp.Tuple)
            or len(ends) != 2
        ):
            raise ValueError(f"where has {index}: {ends}; write where={{k: (1, K)}}.")
        low, high = map(expression, ends)
        if shape_of(low) or shape_of(high):
            raise ValueError(f"The range of {index} has a matrix as a limit; use its number of rows.")
        whole = low.is_integer is not False and (high.is_integer is not False or high is sp.oo)
        if (index.is_real and not index.is_integer) or not whole:
            raise ValueError(
                f"where is for integer indices, and has {index}: {ends}. Declare {index} with integer=True,"
                f" or bound a real number with given=[{index} >= {low}, {index} <= {high}]."
            )
        ranges[index] = (low, high)
    return ranges


def _hypotheses(given: Iterable[Any]) -> Iterator[sp.Basic]:
    for hypothesis in given:
        if hypothesis is None or hypothesis is sp.true:
            continue
        hypothesis = expression(hypothesis)
        if isinstance(hypothesis, sp.And):
            yield from _hypotheses(hypothesis.args)
        elif isinstance(hypothesis, Relational | PositiveSemidefinite | ForAll | BooleanFunction):
            yield hypothesis
        else:
            raise ValueError(f"given has {hypothesis}, which is not a relation; write Eq(a, b) or a <= b.")


def _all(expressions: Iterable[sp.Basic]) -> Iterator[sp.Basic]:
    return iter(dict.fromkeys(node for each in expressions for node in nodes(each)))


def check_expressions(expressions: list[sp.Basic]) -> None:
    """Refuse what is too large, inexact, not real, or named ambiguously."""
    level, seen = expressions, 0
    for _ in range(DEEPEST):
        level, seen = [argument for node in level for argument in node.args], seen + len(level)
        if seen > MOST_NODES:
            break
    if level or seen > MOST_NODES:
        raise ValueError(f"A claim may have {MOST_NODES:,} nodes, nested {DEEPEST} deep; this one is larger.")
    names: dict[tuple[str, str], Any] = {}
    for node in _all(expressions):
        if node.is_Float:
            raise ValueError(
                f"{float(node)} is a float, and proofs are exact; write Rational('{float(node)}')."
            )
        if node.is_Rational and is_too_long(Fraction(node.p, node.q)):
            raise ValueError("A number in the claim has more than 4,000 digits; write a symbol in its place.")
        if node in (sp.zoo, sp.nan, sp.I):
            raise ValueError(
                f"The claim has {node} in it, which is not a real number. Is there a division by 0?"
            )
        if isinstance(node, SCALARS) and node.is_real is False:
            raise ValueError(
                f"{node} is declared not to be real. Symbols are real; use MatrixSymbol for a matrix."
            )
        if isinstance(node, (*BINDERS, ForAll)) and any(
            not isinstance(each[0], sp.Symbol) or len(each) != 3 for each in node.args[1:]
        ):
            raise ValueError(f"Each range in {node} must be (index, first, last).")
        if isinstance(node, sp.Integral | sp.Limit | sp.Subs | sp.Lambda):
            raise ValueError(
                f"{type(node).__name__} is outside the prover, which takes finite sums and derivatives."
            )
        if isinstance(node, sp.Derivative) and not all(times.is_Integer for _, times in node.variable_count):
            raise ValueError(f"The order of {node} must be a number.")
        if isinstance(node, sp.Derivative) and not all(isinstance(v, VARIABLES) for v in node.variables):
            raise ValueError(
                f"{node} must be by a symbol, an entry of an IndexedBase, or a whole MatrixSymbol."
            )
        if isinstance(node, sp.IndexedBase):
            raise ValueError(f"The array {node} needs a subscript, as in {node}[k].")
        if isinstance(node, sp.Derivative) and any(
            isinstance(n, Noise) and n.args[0] in node.variables for n in nodes(node)
        ):
            raise ValueError(f"{node} is by a noise, which exists only inside its Expectation.")
        if isinstance(node, sp.Idx):
            raise ValueError(
                f"{node} is an Idx; write Symbol('{node}', integer=True), and its range in where."
            )
        if isinstance(node, sp.MatAdd | sp.MatMul | sp.Add):
            _check_operands(node)
        named = isinstance(node, VARIABLES) and not node.is_Dummy
        if named and names.setdefault((type(node).__name__, family(node).name), family(node)) != family(node):
            raise ValueError(
                f"Two different symbols are both named {family(node)}; create it once, and reuse it."
            )


def _check_operands(node: sp.Basic) -> None:
    shapes = [shape_of(argument) for argument in node.args]
    matrices = [shape for shape in shapes if shape]
    fits = (
        all(a[1] == b[0] for a, b in itertools.pairwise(matrices)) if node.is_Mul else len(set(shapes)) == 1
    )
    if not fits:
        raise ValueError(f"The shapes in {node} don't fit: {', '.join(str(s or 'scalar') for s in shapes)}.")


def _check_shapes(lhs: sp.Basic, rhs: sp.Basic) -> None:
    shapes = shape_of(lhs), shape_of(rhs)
    if shapes[0] != shapes[1] and set(shapes) != {None, (1, 1)} and 0 not in (lhs, rhs):
        left, right = ("a scalar" if shape is None else "{} x {}".format(*shape) for shape in shapes)
        raise ValueError(f"The shapes of the two sides differ: {lhs} is {left}, and {rhs} is {right}.")


def _places(node: sp.Basic, bound: frozenset[sp.Symbol]) -> Iterator[tuple[str, sp.Basic]]:
    """The free symbols and the entries that stand in a shape, a limit or a subscript.

    A "length" is the whole of a shape. A "start" makes a range shorter as it grows, so it is no size.
    """
    if isinstance(node, Expectation) and any(noise.args[0].is_integer for noise in node.args[1:]):
        raise ValueError("A noise is real-valued; declare its symbol without integer=True.")
    places: list[tuple[str, sp.Basic]] = []
    inner = [(argument, bound) for argument in node.args if argument.args]
    if isinstance(node, SIZED):
        places = [each for length in node.shape for each in _limits(sp.S.One, length, "shape")]
        places += [("length", length) for length in node.shape if length.is_Symbol]
    elif isinstance(node, (*BINDERS, ForAll)):
        function, index, low, high = unnest(node)
        places, inner = _limits(low, high), [(function, bound | {index}), (low, bound), (high, bound)]
    elif isinstance(node, sp.MatPow):
        places = _limits(node.exp, node.exp)
    elif isinstance(node, sp.Indexed | MatrixElement):
        places = [("subscript", place) for place in node.args[1:]]
    elif isinstance(node, sp.KroneckerDelta):
        pair = node.args[:2]
        if all(x.is_integer or not x.is_real for x in pair) and not all(x.has(sp.Indexed) for x in pair):
            places = [("subscript", a) for a, b in (pair, pair[::-1]) if free(b)]
    yield from ((kind, leaf) for kind, place in places for leaf in _leaves(place) if leaf not in bound)
    yield from (found for argument, scope in inner for found in _places(argument, scope))


def _limits(low: sp.Basic, high: sp.Basic, kind: str = "limit") -> list[tuple[str, sp.Basic]]:
    subtracted = (
        part for node in nodes(high) if node.is_Mul and node.args[0].is_negative for part in node.args
    )
    starts = [("start", s) for end in (low, *subtracted) for s in free(end)]
    return [(kind, low), (kind, high), *starts]


def _leaves(place: sp.Basic, forced: bool = True) -> Iterator[sp.Basic]:
    """What is taken for an integer because the whole is one. One declared real is only if it has to be."""
    if isinstance(place, SCALARS):
        if forced or place.is_integer or not place.is_real:
            yield place
    elif place.is_Add or place.is_Mul or isinstance(place, sp.Min | sp.Max):
        for part in place.args:
            others = [other for other in place.args if other is not part]
            whole = others == [-1] if place.is_Mul else place.is_Add and all(x.is_integer for x in others)
            yield from _leaves(part, forced and whole)


def _closure(
    indices: Iterable[sp.Symbol], ranges: Where, path: tuple[sp.Symbol, ...] = ()
) -> tuple[sp.Symbol, ...]:
    found: list[sp.Symbol] = []
    for index in sorted(indices, key=str):
        if index in path:
            raise ValueError(f"The range of {index} in where depends on {index} itself.")
        needed = (free(ranges[index][0]) | free(ranges[index][1])) & set(ranges)
        found += [*_closure(needed, ranges, (*path, index)), index]
    return tuple(dict.fromkeys(found))


def _quantified(
    hypothesis: sp.Basic,
    ranges: Where,
    floors: set[sp.Symbol],
    own: tuple[sp.Symbol, ...],
    integers: set[Any],
) -> sp.Basic:
    over = [i for i in _closure(free(hypothesis) & set(ranges), ranges) if i not in floors]
    has_entries = hypothesis.has(sp.Indexed, AppliedUndef, sp.MatrixSymbol)
    if free(hypothesis) <= integers and not has_entries and set(over) <= set(own):
        return hypothesis
    return ForAll(hypothesis, *((index, *ranges[index]) for index in reversed(over)))
