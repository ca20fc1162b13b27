"""What a check returns, and how it reads."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellproof.derivations.prover.result import Verdict
from bellproof.terminal import printable

MODIFIED = "modified its argument "


@dataclass(frozen=True)
class Counterexample:
    """An input on which a function fails. `function(*inputs.values())` repeats the call."""

    inputs: Mapping[str, Any]
    expected: Any
    actual: Any
    """None if the function returned nothing that could be compared."""
    problem: str
    code: str = ""
    """Lines of Python that reproduce the failure."""

    def __str__(self) -> str:
        given = [f"{name} = {literal(value)}" for name, value in self.inputs.items()]
        answers = {"expected:": self.expected, "actual:  ": self.actual}
        digits = 6 if literal(self.expected, 6) != literal(self.actual, 6) else 15
        shown = [f"{label} {literal(x, digits)}" for label, x in answers.items() if x is not None]
        return printable("\n".join([*given, *shown]))

    def to_json(self) -> dict[str, Any]:
        """Plain lists and numbers. NaN and the infinities are strings, as JSON has none."""
        return {name: _plain(value) for name, value in vars(self).items()}


@dataclass(frozen=True)
class Report:
    """A verdict on a function, with its evidence."""

    verdict: Verdict
    function: str
    specification: str
    claim: str
    """The id of the claim that gives the right answers."""
    examples: int = 0
    """How many inputs were run, up to the first failure."""
    counterexample: Counterexample | None = None
    proved_sizes: tuple[Mapping[str, int], ...] = ()
    """When tested: the fixed sizes at which tracing proved the function for all values."""
    reason: str = ""
    """When tested, why it wasn't proved; when undecided, what to change."""
    hints: tuple[str, ...] = ()
    seed: int = 0

    @property
    def ok(self) -> bool:
        """Whether the verdict is proved or tested."""
        return self.verdict in (Verdict.PROVED, Verdict.TESTED)

    def __bool__(self) -> bool:
        """`assert check(...)` must not pass for a refuted function."""
        return self.ok

    @property
    def summary(self) -> str:
        """The evidence in one line."""
        if self.counterexample is not None:
            return printable(f"it {self.counterexample.problem}")
        if self.verdict == Verdict.PROVED:
            return f"equal to the formula for all sizes and values; no failure on {self.examples} inputs"
        return f"no failure on {self.examples} inputs" if self.ok else printable(self.reason)

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.function} against {self.specification}: {self.summary}"]
        if self.counterexample is not None:
            lines += [f"  {line}" for line in str(self.counterexample).splitlines()]
        if self.proved_sizes:
            sizes = ["(" + ", ".join(f"{k}={n}" for k, n in at.items()) + ")" for at in self.proved_sizes]
            lines.append(f"  proved for all values at the sizes {', '.join(sizes)}")
        if self.ok and self.reason:
            lines.append(f"  {self.reason}")
        lines += [f"hint: {hint}" for hint in self.hints]
        if self.counterexample is not None and self.counterexample.code:
            lines += ["to reproduce:", *(f"    {line}" for line in self.counterexample.code.splitlines())]
        return printable("\n".join(lines))

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        """The report as a dictionary that `json.dumps` takes."""
        fields = {name: _plain(value) for name, value in vars(self).items()}
        return {**fields, "verdict": str(self.verdict), "ok": self.ok, "summary": self.summary}


def literal(value: Any, digits: int | None = None) -> str:
    """Numbers as nested lists on one line: exactly, or to so many significant digits."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list):
        entries = ", ".join(literal(entry, digits) for entry in value)
        return f"({entries})" if isinstance(value, tuple) else f"[{entries}]"
    return f"{value + 0.0:.{digits}g}" if digits and isinstance(value, float) else repr(value)


def reproduction(imports: str, name: str, inputs: Mapping[str, Any], problem: str) -> str:
    """Lines to paste that repeat the call, and print the answer and any argument that it modified."""
    shown = problem.removeprefix(MODIFIED) if problem.startswith(MODIFIED) else ""
    lines = ["import numpy as np", *imports.splitlines()]
    for argument, value in inputs.items():
        text = re.sub(r"\b(nan|inf)\b", r"np.\1", literal(value))
        lines.append(f"{argument} = np.array({text})" if np.ndim(value) else f"{argument} = {text}")
    return "\n".join([*lines, f"print({name}({', '.join(inputs)}){shown and ', ' + shown})"])


def _plain(value: Any) -> Any:
    if isinstance(value, Counterexample):
        return value.to_json()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(entry) for name, entry in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(entry) for entry in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value
