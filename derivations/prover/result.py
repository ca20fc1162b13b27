"""What `prove` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sympy import Basic, Symbol


class Verdict(StrEnum):
    """How far a claim, or a function, is known to be right."""

    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"
    TESTED = "tested"
    CITED = "cited"


@dataclass(frozen=True)
class Step:
    """One line of a derivation. `relation` ties it to the line before; it is "" where a chain starts."""

    expression: Basic
    reason: str = ""
    relation: str = "="


class _Rendered:
    """Reads as text, as Markdown, as LaTeX, and as mathematics in a notebook."""

    def _written(self, form: str) -> str:
        from bellproof.derivations.rendering.results import written

        return written(self, form)

    def to_text(self) -> str:
        """For a terminal."""
        return self._written("text")

    def to_markdown(self) -> str:
        """With mathematics between dollar signs."""
        return self._written("markdown")

    def to_latex(self) -> str:
        """To paste into a document that uses amsmath and amssymb."""
        return self._written("latex")

    __str__ = to_text
    _repr_markdown_ = to_markdown

    def _repr_latex_(self) -> str:
        return self._written("notebook")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.to_text())


class Steps(_Rendered, tuple[Step, ...]):
    """A derivation, line by line."""


@dataclass(frozen=True)
class Counterexample(_Rendered):
    """Exact values that meet the hypotheses, and what the two sides come to there."""

    sizes: Mapping[Symbol, int]
    values: Mapping[Basic, Any]
    """By symbol, entry (`p[1]`), function value (`f(1)`) or matrix symbol; free indices are here too."""
    lhs: Basic
    rhs: Basic


@dataclass(frozen=True)
class Result(_Rendered):
    """A verdict on `lhs relation rhs`, with its evidence."""

    verdict: Verdict
    lhs: Basic
    relation: str
    rhs: Basic
    where: Mapping[Symbol, tuple[Basic, Basic]] = field(default_factory=dict)
    given: tuple[Basic, ...] = ()
    conditions: tuple[Basic, ...] = ()
    """Where the two sides are defined: `Ne(d, 0)`, `x > 0`, `Ne(Determinant(M), 0)`."""
    steps: Steps = field(default_factory=Steps)
    counterexample: Counterexample | None = None
    reason: str = ""
    """When undecided: where the proof stuck, and what was tried."""
