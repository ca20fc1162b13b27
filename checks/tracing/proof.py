"""Prove that a function equals its specification: for all sizes if possible, else at a few fixed ones."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.calling import Call, Timeout, describe, time_limit
from bellproof.checks.formula import exact
from bellproof.checks.judging import parts_of
from bellproof.checks.kinds import (
    Array,
    Between,
    Case,
    Count,
    Distribution,
    Flag,
    Index,
    Kind,
    Symmetric,
    Table,
)
from bellproof.checks.specification import Specification
from bellproof.checks.tracing.arithmetic import Arithmetic
from bellproof.checks.tracing.matrices import Matrix
from bellproof.checks.tracing.scalars import Path, Untraceable, current_path, expression_of
from bellproof.checks.tracing.standins import Entries, entries, traceable
from bellproof.derivations import prover

MOST_PATHS = 150
MOST_SECONDS = 20.0
"""A last resort. The limits on paths, operations and z3's effort end a trace long before."""


@dataclass
class Trace:
    """What tracing found."""

    for_all_sizes: bool = False
    sizes: list[Mapping[str, int]] = field(default_factory=list)
    reason: str = ""
    """Why it got no further."""
    suspects: list[Case] = field(default_factory=list)
    """Inputs that lead down a path which wasn't proved."""


def trace(function: Callable[..., Any], specification: Specification) -> Trace:
    """Run the function on symbols. Whatever goes wrong costs the proof, and nothing else."""
    found = Trace()
    sizes = specification.traced_sizes if specification.size_names else [{}]

    def attempt(prove: Callable[..., None], *arguments: Any) -> bool:
        try:
            with time_limit(MOST_SECONDS):
                prove(traceable(function), specification, *arguments)
            return True
        except Untraceable as stop:
            reason = str(stop)
        except Timeout:
            reason = "takes too long to trace"
        except Exception as error:
            reason = f"fails on symbols ({describe(error)})"
        found.reason = found.reason or f"it {reason}"
        return False

    if specification.matrices and attempt(_prove_whole):
        return Trace(for_all_sizes=True)
    for at in sizes:
        if min(at.values(), default=specification.smallest) < specification.smallest:
            continue
        if not attempt(_prove_at, at, found.suspects):
            break
        found.sizes.append(at)
    if found.sizes == [{}]:
        return Trace(for_all_sizes=True)
    if found.reason or not found.sizes:
        reason = found.reason or "this specification is checked on numbers only, and never traced"
        found.reason = f"not proved{' for all sizes' if found.sizes else ''}: {reason}"
    return found


def _prove_whole(function: Callable[..., Any], specification: Specification) -> None:
    assert specification.matrices is not None
    symbols, answers = specification.matrices()
    kinds = specification.arguments
    signs = {symbols[name]: kind.definite for name, kind in kinds.items() if isinstance(kind, Symmetric)}
    arguments = {name: Matrix(symbols[name], len(kind.axes), signs) for name, kind in kinds.items()}
    for argument in arguments.values():
        argument.shared = True
    parts = parts_of(specification, Call(arguments, function(*arguments.values())))
    for part, answer in zip(parts, answers, strict=True):
        if not isinstance(part, Matrix) or part.expression.shape != answer.shape:
            raise Untraceable("returns something other than a whole matrix")
        result = prover.prove(part.expression, answer, given=[sp.Eq(symbol.T, symbol) for symbol in signs])
        if result.verdict != "proved":
            raise Untraceable("gives a matrix formula that the prover can't equate with the claim's")


def _prove_at(
    function: Callable[..., Any], specification: Specification, sizes: Mapping[str, int], suspects: list[Case]
) -> None:
    """Every choice of indices and flags, every path, all real values."""
    domain: list[Any] = []
    options = [_symbolic(name, kind, sizes, domain) for name, kind in specification.arguments.items()]
    arithmetic = Arithmetic(domain)
    budget = itertools.count()
    for values in itertools.product(*options):
        case = specification.consistent(dict(zip(specification.arguments, values, strict=True)))
        point = (
            {name: exact(x) for name, x in _concrete(specification, case, {}).items()}
            if specification.allows
            else {name: x[()] for name, x in case.items()}
        )
        expected = specification.exact_answer(point)  # of several right answers, only the shape is used
        divisors = [
            x.base for part in expected for e in part.flat for x in e.atoms(sp.Pow) if x.exp.is_negative
        ]
        plans: list[list[bool]] = [[]]
        while plans:
            if next(budget) >= MOST_PATHS:
                raise Untraceable("has too many paths")
            path = Path(arithmetic.possible, plans.pop(), conditions=[sp.Ne(d, 0) for d in divisors])
            doubts = [sp.true]
            try:
                for doubts in _doubts(function, specification, case, expected, path):
                    if arithmetic.possible([*path.conditions, doubts[-1]]):
                        raise Untraceable("has a path that isn't shown to equal the formula exactly")
            except (Untraceable, Exception):
                examples = (arithmetic.example([*path.conditions, doubt]) for doubt in doubts)
                suspects += [_concrete(specification, case, at) for at in examples if at is not None]
                raise
            plans += path.alternatives


def _doubts(
    function: Callable[..., Any],
    specification: Specification,
    case: Case,
    expected: tuple[Array, ...],
    path: Path,
) -> Iterator[list[Any]]:
    """Follow one path, and yield each way in which it could be wrong, after a glaring form of the same."""
    given = specification.layout(case)
    arguments = {name: _traced(specification.arguments[name], value) for name, value in given.items()}
    token = current_path.set(path)
    try:
        parts = parts_of(specification, Call(arguments, function(*arguments.values())))
    finally:
        current_path.reset(token)
    for obligation in dict.fromkeys(path.obligations):
        yield [sp.Not(obligation)]
    actual = tuple(_expressions(part, right.shape) for part, right in zip(parts, expected, strict=True))
    pairs = [] if specification.allows else list(zip(actual, expected, strict=True))
    for name, kind in specification.arguments.items():
        if kind.axes and not isinstance(kind, Table):
            pairs.append(
                (
                    _expressions(arguments[name], given[name].shape),
                    _expressions(given[name], given[name].shape),
                )
            )
    for statement in specification.allows(specification, case, actual) if specification.allows else ():
        yield [sp.Not(statement)]
    for got, right in pairs:
        for difference in np.ravel(got - right):
            if difference != 0 and sp.expand(sp.together(sp.expand(difference)).as_numer_denom()[0]) != 0:
                data = [x for x in sp.ordered(difference.free_symbols) if not x.is_integer]
                glaring = sp.And(*(100 * abs(difference) > abs(x) for x in [sp.S.One, *data]))
                yield [glaring, sp.Ne(difference, 0)]


def _symbolic(name: str, kind: Kind, sizes: Mapping[str, int], domain: list[Any]) -> list[Array]:
    """Every value of an index or flag, or else one array of symbols, whose range joins `domain`."""
    shape = kind.shape(sizes)
    if isinstance(kind, Index):
        return [np.array(sp.Integer(i)) for i in range(sizes[kind.size])]
    if isinstance(kind, Flag):
        patterns = itertools.product((sp.S.Zero, sp.S.One), repeat=int(np.prod(shape)))
        return [np.array(pattern).reshape(shape) for pattern in patterns]
    array = np.empty(shape, object)
    for at in np.ndindex(shape):
        place = (*at[:-2], *sorted(at[-2:])) if isinstance(kind, Symmetric) else at
        array[at] = sp.Symbol(
            f"{name}{list(place)}", **{"integer" if isinstance(kind, Count) else "real": True}
        )
    if isinstance(kind, Distribution):
        array[..., -1] = sp.S.One - array[..., :-1].sum(axis=-1)
    if isinstance(kind, Distribution | Count):
        domain += [x >= int(isinstance(kind, Count)) for x in array.flat]
    if isinstance(kind, Between):
        domain += [
            array[()] >= expression_of(min(kind.options)),
            array[()] <= expression_of(max(kind.options)),
        ]
    if isinstance(kind, Symmetric):
        subsets = [list(c) for k in range(shape[-1]) for c in itertools.combinations(range(shape[-1]), k + 1)]
        minors = [sp.Matrix(m)[rows, rows].det() for m in array.reshape(-1, *shape[-2:]) for rows in subsets]
        domain += [minor > 0 if kind.definite else minor >= 0 for minor in minors]
    return [array]


def _traced(kind: Kind, value: Array) -> Any:
    if isinstance(kind, Index | Flag):
        concrete = np.asarray(value).astype(int).astype(bool if isinstance(kind, Flag) else int)
        return concrete.view(Entries) if kind.axes else concrete.item()
    return entries(value) if kind.axes else entries(value)[()]


def _expressions(value: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(value, object)
    if array.shape != shape and not array.size == 1 == np.prod(shape):
        raise Untraceable("returns another shape on some path")
    return np.array([x if isinstance(x, sp.Basic) else expression_of(x) for x in array.flat]).reshape(shape)


def _concrete(specification: Specification, case: Case, point: Mapping[sp.Basic, Any]) -> Case:
    """The input at z3's values. A symbol that z3 never met is 1."""
    concrete = {}
    for name, kind in specification.arguments.items():
        dtype = bool if isinstance(kind, Flag) else np.int64 if isinstance(kind, Index | Count) else float
        values = [x.xreplace({s: sp.S(point.get(s, 1)) for s in x.free_symbols}) for x in case[name].flat]
        concrete[name] = np.array([float(x) for x in values]).astype(dtype).reshape(case[name].shape)
    return specification.consistent(concrete)
