"""From NumPy arrays to a proved expression, and back. Every right answer passes through here."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from typing import Any

import numpy as np
import sympy as sp

from bellproof.checks.kinds import Array
from bellproof.derivations.claims.statement import Claim
from bellproof.derivations.prover import evaluate
from bellproof.derivations.prover.arithmetic import inverse

DIGITS = 30


@functools.lru_cache(maxsize=2**14)
def _rational(x: float) -> sp.Basic:
    if x != x:
        return sp.nan
    top, bottom = x.as_integer_ratio()
    return sp.Rational(top, bottom) if bottom <= 2**24 else sp.Rational(Fraction(repr(x)))


def exact(value: Any) -> Any:
    """Numbers as SymPy rationals, read as they are written: 0.1 is 1/10. Flags become 0 and 1."""
    return np.frompyfunc(_rational, 1, 1)(np.asarray(value, float))


def numeric(array: Array) -> Array:
    """Exact numbers, each rounded to the nearest float."""
    values = [x.p / x.q if x.is_Rational else float(x.evalf(DIGITS)) for x in map(sp.sympify, array.flat)]
    return np.reshape(values, array.shape)


def evaluate_at(expression: sp.Basic, values: Mapping[sp.Basic, Any], first: int = 1) -> Any:
    """An expression's exact value, with arrays for its indexed symbols and matrices.

    Entry 0 of an array has the index `first`. An index whose value is a `range` becomes an axis of the
    result. A scalar stands for every entry of its array.
    """
    bound: dict[sp.Basic, Any] = {}
    for symbol, value in values.items():
        if isinstance(symbol, sp.IndexedBase) and not isinstance(value, np.ndarray):
            expression = expression.xreplace(
                {x: value for x in expression.atoms(sp.Indexed) if x.base == symbol}
            )
        elif isinstance(symbol, sp.IndexedBase):
            bound[symbol] = functools.partial(_entry, value, first)
        elif isinstance(symbol, sp.MatrixSymbol):
            bound[symbol] = matrix = sp.ImmutableDenseMatrix(value.reshape(len(value), -1).tolist())
            bound |= {n: length for n, length in zip(symbol.shape, matrix.shape, strict=True) if n.is_Symbol}
        else:
            bound[symbol] = value
    axes = {index: span for index, span in bound.items() if isinstance(span, range)}
    results = [
        evaluate(expression, bound | dict(zip(axes, at, strict=True)))
        for at in itertools.product(*axes.values())
    ]
    if axes:
        return np.array(results, object).reshape([len(span) for span in axes.values()])
    return np.array(results[0].tolist(), object) if isinstance(results[0], sp.MatrixBase) else results[0]


def _entry(array: Any, first: int, *indices: Any) -> Any:
    at = tuple(int(i) - first for i in indices)
    if len(at) != array.ndim or not all(0 <= i < length for i, length in zip(at, array.shape, strict=True)):
        raise ValueError(f"The formula reads entry {list(indices)} of an array of shape {array.shape}.")
    return array[at]


def each(array: Array | int) -> range:
    """The indices 1, 2, ... of an array's first axis, as the claims count them."""
    return range(1, (array if isinstance(array, int) else len(array)) + 1)


@dataclass(frozen=True)
class Side:
    """One side of a claim in one of our derivation scripts. Call it with a value for each symbol, by name."""

    script: str
    id: str
    side: str = "rhs"

    @functools.cached_property
    def claim(self) -> Claim:
        """The claim. Its script is imported on first use, and no other is."""
        stated = vars(import_module(f"bellproof.derivations.{self.script}")).values()
        (found,) = {claim for claim in stated if isinstance(claim, Claim) and claim.id == self.id}
        return found

    @functools.cached_property
    def symbols(self) -> Mapping[str, sp.Basic]:
        """The claim's symbols by name."""
        return self.claim.symbols

    @functools.cached_property
    def expression(self) -> sp.Basic:
        """The expression that was proved."""
        return getattr(self.claim, self.side)

    def __call__(self, **values: Any) -> Any:
        return evaluate_at(self.expression, {self.symbols[name]: value for name, value in values.items()})


def unknowns(count: int) -> Array:
    """Symbols for `fixed_point` to solve for."""
    return np.array(sp.symbols(f"unknown:{count}"))


def fixed_point(backups: Array) -> Array:
    """The exact solution of v = backups(v). Each backup is affine in `unknowns`, or the best of several.

    This is policy iteration: solve for one choice in each state, and choose again until no choice changes.
    """
    values = list(unknowns(len(backups)))
    options = [x.args if isinstance(x, sp.Min | sp.Max) else (x,) for x in backups]
    systems = [sp.linear_eq_to_matrix(row, values) for row in options]
    chosen = [0] * len(values)
    while True:
        slopes = sp.Matrix.vstack(*(slope[i, :] for (slope, _), i in zip(systems, chosen, strict=True)))
        offsets = sp.Matrix([-offset[i] for (_, offset), i in zip(systems, chosen, strict=True)])
        solution = inverse(sp.ImmutableDenseMatrix(sp.eye(len(values)) - slopes)) * offsets
        before = list(chosen)
        for state, (slope, offset) in enumerate(systems):
            if slope.rows > 1:
                worth = list(slope * solution - offset)
                best = (min if isinstance(backups[state], sp.Min) else max)(worth)
                chosen[state] = chosen[state] if worth[chosen[state]] == best else worth.index(best)
        if chosen == before:
            return np.array(list(solution), object)
