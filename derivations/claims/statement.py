"""Claims as data. Stating one proves nothing: `verify` does that."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import Any

from sympy import Basic, Expr, IndexedBase, MatrixSymbol, Symbol, SympifyError, sympify
from sympy.core.relational import Relational
from sympy.logic.boolalg import BooleanAtom

from bellproof.derivations.prover.result import Step

Ranges = Mapping[Symbol, tuple[Any, Any]]

_recording: ContextVar["list[Claim | Cited] | None"] = ContextVar("recording", default=None)


@dataclass(frozen=True)
class WrittenStep(Step):
    """A step, with the file and line on which it was written."""

    place: str = field(default="", compare=False)


def equals(expression: Any, reason: str = "") -> Step:
    """The next line of a chain: the line before = `expression`."""
    return _step(expression, reason, "=")


def at_most(expression: Any, reason: str = "") -> Step:
    """The next line of a chain: the line before <= `expression`."""
    return _step(expression, reason, "<=")


def at_least(expression: Any, reason: str = "") -> Step:
    """The next line of a chain: the line before >= `expression`."""
    return _step(expression, reason, ">=")


def less_than(expression: Any, reason: str = "") -> Step:
    """The next line of a chain: the line before < `expression`."""
    return _step(expression, reason, "<")


def greater_than(expression: Any, reason: str = "") -> Step:
    """The next line of a chain: the line before > `expression`."""
    return _step(expression, reason, ">")


class NearMiss:
    """A false statement that is easily taken for the claim. It must be refuted.

    `lines` are written as a claim's are; if they open with a step such as `equals(...)`, it continues the
    claim's first line, and if there are none, the claim's own two sides are meant. The claim's ranges
    and hypotheses apply, less those in `without`, and with `where` and `given` added.
    """

    def __init__(
        self, title: str, *lines: Any, without: Any = (), where: Ranges | None = None, given: Any = ()
    ) -> None:
        self.title = _text("title", title)
        self.lines, self.where = lines, _mapping("where", where, "{k: (1, K)}")
        self.without, self.given = _several(without), _several(given)

    def beside(self, claim: "Claim | Cited") -> "Chain":
        """The false statement in full."""
        base = claim.chain if isinstance(claim, Claim) else Chain((), {}, ())
        for hypothesis in self.without:
            if hypothesis not in base.given:
                raise ValueError(f"{claim.id}: `without` names {hypothesis}, which isn't in `given`.")
        if not self.lines and base.lines:
            lines = base.ends
        elif self.lines and isinstance(self.lines[0], Step):
            lines = _lines((*(line.expression for line in base.lines[:1]), *self.lines))
        else:
            lines = _lines(self.lines)
        kept = tuple(hypothesis for hypothesis in base.given if hypothesis not in self.without)
        return Chain(lines, {**base.where, **self.where}, kept + self.given)


class Needs(NearMiss):
    """A condition, with the statement that fails once it is dropped: `Needs("...", without=hypothesis)`."""


@dataclass(frozen=True)
class Chain:
    """Lines, each tied to the one before, with the ranges and hypotheses under which they are claimed."""

    lines: tuple[Step, ...]
    where: Ranges
    given: tuple[Basic, ...]

    @property
    def relation(self) -> str:
        """What the steps together say of the first line and the last."""
        signs = {line.relation for line in self.lines[1:]}
        return next((sign for sign in ("<", ">", "<=", ">=", "!=") if sign in signs), "=")

    @property
    def ends(self) -> tuple[Step, ...]:
        """The first line and the last, with nothing between."""
        if len(self.lines) == 1:
            return self.lines
        return self.lines[0], Step(self.lines[-1].expression, "", self.relation)


class Claim:
    """A statement with its derivation: a first line, then steps such as `equals(expression, reason)`.

    A bare expression stands for `equals(expression)`, and a relation alone for its two sides. `where`
    and `given` are those of `prove`. `lemmas` are claims that the reasons refer to: they are proved and
    shown with this one, never assumed. `notation` maps short names to what they stand for, for printing.
    """

    def __init__(
        self,
        id: str,
        title: str,
        *lines: Any,
        where: Ranges | None = None,
        given: Any = (),
        notation: Mapping[Basic, Basic] | None = None,
        lemmas: Iterable["Claim"] = (),
        near_misses: Iterable[NearMiss] = (),
        needs: Iterable[Needs] = (),
    ) -> None:
        self.id, self.title = _identifier(id), _text("title", title)
        self.chain = Chain(_lines(lines), _mapping("where", where, "{k: (1, K)}"), _several(given))
        names = _mapping("notation", notation, '{Symbol("Z"): expression}')
        self.notation = {_expression(name): _expression(full) for name, full in names.items()}
        self.lemmas = _all_of(Claim, "lemmas", lemmas)
        self.near_misses = _all_of(NearMiss, "near_misses", near_misses)
        self.needs = _all_of(Needs, "needs", needs)
        self.script, self.line = _record(self)

    @property
    def lhs(self) -> Basic:
        """The first line."""
        return self.chain.lines[0].expression

    @property
    def rhs(self) -> Basic:
        """The last line."""
        return self.chain.lines[-1].expression

    @cached_property
    def symbols(self) -> dict[str, Basic]:
        """Each symbol, array and matrix of the two sides, by name."""
        kinds = (Symbol, MatrixSymbol, IndexedBase)  # an array's label is a symbol too: the array wins
        return {str(a): a for kind in kinds for side in (self.lhs, self.rhs) for a in side.atoms(kind)}

    def __repr__(self) -> str:
        return f"Claim({self.id!r})"


@dataclass(frozen=True)
class Instance:
    """A cited theorem's numeric check: `compute()` returns exact (value, bound), with value <= bound."""

    description: str
    compute: Callable[[], tuple[Any, Any]]


class Cited:
    """A theorem beyond algebra, such as a limit. It is checked on one instance, and never called proved."""

    def __init__(
        self,
        id: str,
        title: str,
        statement: str,
        *,
        hypotheses: Iterable[str],
        reference: str,
        check: Instance,
        needs: Iterable[Needs] = (),
    ) -> None:
        self.id, self.title = _identifier(id), _text("title", title)
        self.statement, self.reference = _text("statement", statement), _text("reference", reference)
        self.hypotheses = _all_of(str, "hypotheses", hypotheses)
        (self.check,) = _all_of(Instance, "check", [check])
        self.needs = _all_of(Needs, "needs", needs)
        self.script, self.line = _record(self)

    def __repr__(self) -> str:
        return f"Cited({self.id!r})"


@contextmanager
def recording() -> Iterator[list[Claim | Cited]]:
    """Every claim stated inside the `with` block, so that one left without a name isn't passed over."""
    stated: list[Claim | Cited] = []
    token = _recording.set(stated)
    try:
        yield stated
    finally:
        _recording.reset(token)


def _record(claim: Claim | Cited) -> tuple[str, int]:
    """Tell any open `recording` of the claim, and return the script and the top-level line that state it."""
    if (stated := _recording.get()) is not None:
        stated.append(claim)
    return _caller(lambda code: code.co_name == "<module>")


def _caller(wanted: Callable[[CodeType], bool]) -> tuple[str, int]:
    frame = inspect.currentframe()
    while frame and not wanted(frame.f_code):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def _step(expression: Any, reason: str, relation: str) -> Step:
    if not isinstance(reason, str):
        raise ValueError(f'A step takes one side and a reason, as in equals(rhs, "why"); got {reason!r}.')
    file, line = _caller(lambda code: code.co_filename != __file__)
    return WrittenStep(_expression(expression), reason, relation, f"{Path(file).name}, line {line}")


def _lines(lines: tuple[Any, ...]) -> tuple[Step, ...]:
    if not lines or isinstance(lines[0], Step):
        raise ValueError('A claim opens with its first line: Claim("id", "title", lhs, equals(rhs, "why")).')
    first = _sympified(lines[0])
    if len(lines) == 1:
        if isinstance(first, Relational):
            return Step(first.lhs, "", ""), Step(first.rhs, "", first.rel_op.replace("==", "="))
        if isinstance(first, Expr):
            raise ValueError(f"{first} has nothing to be compared with. Add a line: equals(rhs).")
        return (Step(first, "", ""),)
    steps = tuple(line if isinstance(line, Step) else Step(_expression(line)) for line in lines[1:])
    if {step.relation[:1] for step in steps} >= {"<", ">"}:
        raise ValueError("A chain that goes both up and down says nothing of its ends. Split it in two.")
    return Step(_expression(first), "", ""), *steps


def _sympified(value: Any) -> Basic:
    try:
        expression = sympify(value, strict=True)
    except SympifyError:
        raise ValueError(
            f'A line is a SymPy expression, not {value!r}. A reason goes in a step: equals(rhs, "why").'
        ) from None
    if isinstance(expression, BooleanAtom):
        raise ValueError(
            f"The statement had become {expression} before it arrived: `==` compares spelling, and SymPy "
            'settles some relations at once. Give the sides apart: Claim("id", "title", lhs, equals(rhs)).'
        )
    return expression


def _expression(value: Any) -> Basic:
    expression = _sympified(value)
    if not isinstance(expression, Expr):
        raise ValueError(f"A line of a chain is one side, not the statement {expression}.")
    return expression


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, Basic | str) else (value,)


def _mapping(name: str, value: Any, example: str) -> dict[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"`{name}` is a dictionary, as in {name}={example}, not {value!r}.")
    return dict(value or {})


def _all_of(kind: type, name: str, values: Any) -> tuple[Any, ...]:
    values = _several(values)
    for value in values:
        if not isinstance(value, kind):
            raise ValueError(f"`{name}` takes {kind.__name__} objects, not {value!r}.")
    return values


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f'The {name} is text, not {value!r}: Claim("id", "title", lhs, equals(rhs)).')
    return value


def _identifier(value: Any) -> str:
    if not re.fullmatch(r"\w[\w.-]*", _text("id", value)):
        raise ValueError(f"An id is one word of letters, digits, dots and hyphens, not {value!r}.")
    return value
