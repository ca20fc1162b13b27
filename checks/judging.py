"""Judging a function on one input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellproof.checks import tolerance
from bellproof.checks.calling import Call, Timeout, call, describe
from bellproof.checks.kinds import Array, Case, Table
from bellproof.checks.report import MODIFIED
from bellproof.checks.specification import Specification
from bellproof.checks.tolerance import Outputs

GLARING = 1e-3
"""The severity from which nobody would take a failure for rounding."""


@dataclass(frozen=True)
class Failure:
    """What went wrong on one input. `kind` is value, nan, shape, modified, crash, exit or hang."""

    kind: str
    problem: str
    case: Case
    expected: Outputs
    actual: Outputs | None = None
    error: BaseException | None = None

    @property
    def severity(self) -> float:
        """How wrong a value is, relative to its size. Any other failure counts as 1."""
        if self.kind != "value" or self.actual is None:
            return 1.0
        sizes = [
            tolerance.largest(np.array(pair)) or 1 for pair in zip(self.actual, self.expected, strict=True)
        ]
        return float((tolerance.distances(self.actual, self.expected) / sizes).max())


@dataclass
class Judge:
    """Compares a function with a specification, and remembers what it learns of the function."""

    function: Callable[..., Any]
    specification: Specification
    tol: float | None = None
    timeout: float | None = None
    single: bool = False
    """Whether the function has shown that it computes in single precision."""
    floats_only: bool = False
    """Whether it is typed code that has refused integer arrays."""

    def failure(self, case: Case) -> Failure | None:
        """Run the function on this input, and say what is wrong, if anything."""
        specification = self.specification
        expected = specification.answer(case)
        done = self._call(case)
        if done.error is not None and not self.floats_only and _refuses_integers(done.error):
            self.floats_only = True
            done = self._call(case)
            self.floats_only = done.error is None
        if isinstance(done.error, Timeout):
            return Failure("hang", f"did not return within {self.timeout:g} s", case, expected)
        if isinstance(done.error, SystemExit):
            return Failure("exit", f"tried to end the program ({describe(done.error)})", case, expected)
        if done.error is not None:
            return Failure("crash", f"raised {describe(done.error)}", case, expected, error=done.error)
        try:
            actual = self._outputs(done, expected)
        except ValueError as error:
            return Failure("shape", str(error), case, expected)
        if not all(np.isfinite(output).all() for output in actual):
            return Failure("nan", "returned NaN or infinity", case, expected, actual)
        settled = case
        if specification.choices:
            settled = case | specification.choices(specification, case, actual)
            expected = specification.answer(settled)
        if (wrong := self._wrong_output(settled, actual, expected)) is not None:
            name = f" for {specification.returns[wrong]}" if len(expected) > 1 else ""
            return Failure("value", f"returned a wrong value{name}", case, expected, actual)
        for name, before in self.laid_out(case).items():
            intact = np.array_equal(before, done.arguments[name], equal_nan=True)
            if not intact and not isinstance(specification.arguments[name], Table):
                return Failure("modified", MODIFIED + name, case, expected, actual)
        return None

    def laid_out(self, case: Case) -> Case:
        """The input as the function receives it."""
        case = self.specification.layout({name: case[name] for name in self.specification.arguments})
        if self.floats_only:
            return {
                name: x.astype(float) if x.ndim and x.dtype.kind == "i" else x for name, x in case.items()
            }
        return case

    def _call(self, case: Case) -> Call:
        return call(self.function, self.laid_out(case), self.timeout)

    def _outputs(self, done: Call, expected: Outputs) -> Outputs:
        """The returned value as float arrays of the right shapes; a ValueError says why it isn't."""
        arrays = []
        for name, part, right in zip(
            self.specification.returns, parts_of(self.specification, done), expected, strict=True
        ):
            array = _real_array(part)
            if array.shape != right.shape and not array.size == right.size == 1:
                raise ValueError(f"returned {name} with shape {array.shape}, not {right.shape}")
            self.single |= array.dtype == np.float32
            arrays.append(array.astype(np.float64).reshape(right.shape))
        return tuple(arrays)

    def _wrong_output(self, case: Case, actual: Outputs, expected: Outputs) -> int | None:
        """The first output that neither rounding nor the declared accuracy explains."""
        specification = self.specification
        errors = tolerance.distances(actual, expected)
        magnitudes = tolerance.magnitudes(specification, case, expected)
        if self.tol is not None:
            errors = errors - self.tol
        elif specification.iterative:
            errors = errors - tolerance.ITERATIVE * np.maximum(magnitudes, 1)
        if (errors <= self._margin * magnitudes).all():
            return None
        wrong = errors > tolerance.CEILING * magnitudes
        if not wrong.any():
            amplified = tolerance.amplified(specification, case, expected)
            if (errors > self._margin * amplified).any() and (errors <= tolerance.SINGLE * amplified).all():
                self.single = tolerance.rounds_to_single(specification, case, actual, self.outputs_at)
            wrong = errors > self._margin * amplified
        return int(wrong.argmax()) if wrong.any() else None

    @property
    def _margin(self) -> float:
        return tolerance.SINGLE if self.single else tolerance.DOUBLE

    def outputs_at(self, case: Case) -> Outputs | None:
        """What the function returns, if it has the right form."""
        done = self._call(case)
        try:
            return None if done.error is not None else self._outputs(done, self.specification.answer(case))
        except ValueError:
            return None


def parts_of(specification: Specification, done: Call) -> list[Any]:
    """One value for each output. An update that returns nothing has answered in its table."""
    value, names = done.value, specification.returns
    tables = [name for name, kind in specification.arguments.items() if isinstance(kind, Table)]
    if len(names) == 1:
        return [done.arguments[tables[0]] if value is None and tables else value]
    if not isinstance(value, tuple | list) or len(value) != len(names):
        raise ValueError(f"returned {_sort_of(value)}, not the {len(names)} values ({', '.join(names)})")
    return list(value)


def _real_array(value: Any) -> Array:
    if np.ma.is_masked(value):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)  # a PyTorch tensor
        if array.dtype == object and value is not None:
            array = array.astype(np.float64)
    except Exception:  # the conversion runs the value's own code
        array = np.asarray(None)
    if array.dtype.kind == "c" and np.abs(array.imag).max(initial=0) <= 1e-9 * tolerance.largest(array):
        array = array.real
    if array.dtype.kind not in "biuf":
        raise ValueError(f"returned {_sort_of(value)}, not real numbers")
    return array


def _sort_of(value: Any) -> str:
    length = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return "None" if value is None else f"a value of type {type(value).__name__}{length}"


def _refuses_integers(error: BaseException) -> bool:
    """Whether Numba or PyTorch has turned an element type down. Nothing wrong is computed that way."""
    return type(error).__module__.startswith("numba") or (
        isinstance(error, TypeError | RuntimeError)
        and any(sign in str(error) for sign in ("No matching definition", "Long", "long int"))
    )
