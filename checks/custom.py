"""A specification made from a claim of the user's own."""

import itertools
import keyword
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.formula import evaluate_at, exact
from bellproof.checks.kinds import Case, Index, Kind
from bellproof.checks.specification import Specification
from bellproof.derivations import Claim, Verdict, verify
from bellproof.derivations.prover import Undefined, evaluate


def specify(
    claim: Claim,
    arguments: Mapping[sp.Basic, Kind],
    *,
    name: str | None = None,
    side: str = "rhs",
    first: int = 1,
) -> Specification:
    """The specification whose right answer is one side of a claim. The claim is proved first.

    `arguments` maps the claim's symbols, in the order that a function takes them, to their kinds. An axis
    is named after the claim's size: `{theta: Real("K"), k: Index("K")}`. Each free index that isn't an
    argument becomes an axis of the answer, in the order of the claim's `where`. Entry 0 of an array is the
    claim's entry `first`. Inputs that don't meet the claim's hypotheses are left out.
    """
    expression = _side(claim, side)
    names = _names(claim, arguments)
    where = claim.chain.where
    axes = [index for index in where if index in expression.free_symbols and index not in arguments]
    size_names = dict.fromkeys(axis for kind in arguments.values() for axis in kind.axes)
    stated = sp.Tuple(expression, *claim.chain.given, *(limit for span in where.values() for limit in span))
    sizes = {symbol: symbol.name for symbol in stated.atoms(sp.Symbol) if symbol.name in size_names}

    ranges = sp.Tuple(expression, *(limit for index in axes for limit in where[index]))
    needed = {str(x) for x in ranges.free_symbols if not isinstance(x, sp.Indexed)}
    if unset := sorted(needed - set(map(str, [*arguments, *axes, *size_names]))):
        raise ValueError(
            f"The answer depends on {unset[0]}, which no argument sets. Add it to the arguments or, if it "
            "is a size, name an axis after it."
        )

    def bound(case: Case) -> dict[sp.Basic, Any]:
        lengths = specification.sizes_of(case)
        values: dict[sp.Basic, Any] = {symbol: lengths[axis] for symbol, axis in sizes.items()}
        for symbol, kind in arguments.items():
            values[symbol] = case[names[symbol]] + (first if isinstance(kind, Index) else 0)
        return values

    def spans(indices: list[sp.Symbol], values: Mapping[sp.Basic, Any]) -> dict[sp.Basic, range]:
        scalars = {
            symbol: value for symbol, value in values.items() if symbol.is_Symbol and not np.ndim(value)
        }
        limits = {index: [evaluate(limit, scalars) for limit in where[index]] for index in indices}
        if unsized := [index for index, pair in limits.items() if not all(x.is_Integer for x in pair)]:
            raise ValueError(f"No argument sets the range of {unsized[0]}. Name an axis after its size.")
        return {index: range(low, high + 1) for index, (low, high) in limits.items()}

    def formula(case: Case) -> Any:
        values = bound(case)
        answer = evaluate_at(expression, values | spans(axes, values), first)
        return answer[:, 0] if expression.is_Matrix and expression.shape[1] == 1 else answer

    def admits(case: Case) -> bool:
        case = {argument: exact(value) for argument, value in case.items()}
        values = bound(case)
        ranged = spans([index for index in where if index in arguments], values)
        if not all(int(values[index]) in span for index, span in ranged.items()):
            return False
        if not all(_as_assumed(symbol, value) for symbol, value in values.items()):
            return False
        try:
            for hypothesis in claim.chain.given:
                over = spans([index for index in where if index in hypothesis.free_symbols], values)
                if sp.false in list(np.ravel(evaluate_at(hypothesis, values | over, first))):
                    return False
            return np.size(formula(case)) > 0
        except Undefined:
            return False

    whole = expression.is_Matrix and all(isinstance(symbol, sp.MatrixSymbol) for symbol in arguments)
    specification = Specification(
        name or claim.id,
        claim.id,
        {names[symbol]: kind for symbol, kind in arguments.items()},
        formula,
        admits=admits,
        traced_sizes=[dict.fromkeys(size_names, length) for length in (1, 2)],
        matrices=(lambda: ({names[s]: s for s in arguments}, (expression,))) if whole else None,
    )
    if (verdict := verify(claim).verdict) != Verdict.PROVED:
        raise ValueError(f"The claim {claim.id} is {verdict}. Only a proved claim can judge code.")
    return specification


def _side(claim: Claim, side: str) -> sp.Basic:
    if not isinstance(claim, Claim):
        raise ValueError(f"specify takes a Claim first, not {type(claim).__name__}.")
    if claim.chain.relation != "=" or len(claim.chain.lines) < 2:
        raise ValueError(f"The claim {claim.id} isn't an equation, so it gives no one right answer.")
    if side not in ("lhs", "rhs"):
        raise ValueError(f'side is {side!r}; expected "lhs" or "rhs".')
    return getattr(claim, side)


def _names(claim: Claim, arguments: Mapping[sp.Basic, Kind]) -> dict[sp.Basic, str]:
    """A Python name for each argument, after making sure that its kind fits its symbol."""
    if not isinstance(arguments, Mapping) or not arguments:
        raise ValueError('arguments maps each symbol to its kind, as in {theta: Real("K"), k: Index("K")}.')
    names = {}
    for position, (symbol, kind) in enumerate(arguments.items()):
        if symbol not in claim.symbols.values():
            raise ValueError(
                f"{symbol!r} isn't a symbol of {claim.id}. It has {', '.join(sorted(claim.symbols))}."
            )
        if not isinstance(kind, Kind):
            raise ValueError(f'The kind of {symbol} is {kind!r}; expected one such as Real("K") or Count().')
        if isinstance(symbol, sp.MatrixSymbol):
            wanted = tuple(map(str, symbol.shape[: 1 if symbol.shape[1] == 1 else 2]))
            if kind.axes != wanted:
                raise ValueError(f"{symbol} needs a kind with the axes {wanted}, not {kind.axes}.")
        elif isinstance(symbol, sp.Symbol) and kind.axes:
            raise ValueError(f"{symbol} is a scalar, so its kind takes no axes.")
        usable = str(symbol).isidentifier() and not keyword.iskeyword(str(symbol))
        names[symbol] = str(symbol) if usable else f"argument_{position + 1}"
    axes = set(itertools.chain.from_iterable(kind.axes for kind in arguments.values()))
    for symbol, kind in arguments.items():
        if isinstance(kind, Index) and kind.size not in axes:
            raise ValueError(f"{symbol} counts up to {kind.size}, which is the axis of no argument.")
    return names


def _as_assumed(symbol: sp.Basic, value: Any) -> bool:
    """Whether a value is positive, whole and so on, where its symbol was declared so."""
    declared = getattr(symbol.label if isinstance(symbol, sp.IndexedBase) else symbol, "assumptions0", {})
    return isinstance(symbol, sp.MatrixSymbol) or all(
        getattr(sp.S(x), f"is_{fact}") in (holds, None)
        for x in np.ravel(value)
        for fact, holds in declared.items()
    )
