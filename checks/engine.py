"""`check`: run a function on generated inputs, try to prove it, and shrink and explain any failure."""

import difflib
import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bellproof.checks.calling import handed_over, repeatable
from bellproof.checks.hints import explain
from bellproof.checks.judging import GLARING, Failure, Judge
from bellproof.checks.kinds import Case
from bellproof.checks.report import Counterexample, Report, reproduction
from bellproof.checks.shrinking import shrink
from bellproof.checks.specification import Specification
from bellproof.checks.specs import SPECIFICATIONS
from bellproof.checks.strategies import sample
from bellproof.checks.tracing.proof import trace
from bellproof.derivations.prover.result import Verdict
from bellproof.solvers.common import validate
from bellproof.solvers.common.progress import Progress

MOST_EXAMPLES = 100_000
TIMEOUT = 10.0


def check(
    function: Callable[..., Any],
    specification: str | Specification,
    *,
    sense: str | None = None,
    convention: str | Iterable[str] = (),
    tol: float | None = None,
    examples: int | None = None,
    rng: int | np.random.Generator | None = 0,
    timeout: float | None = TIMEOUT,
) -> Report:
    """Prove a function equal to a specification, or find a small input on which it isn't.

    The function is called positionally, in this process and with your rights. `sense` is "min" for costs or
    "max" for rewards, where the specification needs one. `convention` names those that the function
    follows. `tol` is the absolute accuracy of an iterative solver. `timeout` is in seconds for one call.
    `rng` picks the inputs, and the report's `seed` picks the same ones again.
    """
    if not callable(function):
        raise ValueError(
            f"check takes a function first, then a specification; got {type(function).__name__}."
        )
    base = find(specification)
    names = (
        convention if isinstance(convention, Iterable) and not isinstance(convention, str) else [convention]
    )
    declared = " ".join(str(name) for name in names if name is not None).replace(",", " ").split()
    judge = Judge(
        function,
        base.under(sense, declared),
        None if tol is None else validate.number("tol", tol, 0),
        None if timeout is None else validate.number("timeout", timeout, 0, 1e6, strict=True),
    )
    examples = validate.count("examples", base.examples if examples is None else examples, 1, MOST_EXAMPLES)
    drawn = rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence)
    seed = int(np.random.default_rng(rng).integers(2**32)) if drawn else validate.count("rng", rng, 0)
    report = Report(Verdict.UNDECIDED, name_of(function), base.name, base.claim, seed=seed)
    if mismatch := _signature_mismatch(function, base):
        return replace(report, reason=mismatch)
    specification, cases = _prepared(base, sense, tuple(declared), examples, seed)
    judge.specification = specification
    with repeatable(seed):
        failure, count = _first_failure(judge, cases)
        if failure is None:
            found = trace(function, specification)
            failure, more = _first_failure(judge, list(filter(specification.answers, found.suspects)))
            count += more
        if failure is None:
            proved = found.for_all_sizes and not judge.single
            notes = [found.reason]
            notes += ["it computes in single precision, and was held to that"] * judge.single
            notes += ["it refuses integer arrays, so it was given floats"] * judge.floats_only
            return replace(
                report,
                verdict=Verdict.PROVED if proved else Verdict.TESTED,
                examples=count,
                proved_sizes=tuple(found.sizes),
                reason="; ".join(filter(None, notes)),
            )
        if _never_runs(judge, failure, cases):
            return replace(report, examples=count, reason=_how_to_adapt(base, failure))
        failure = shrink(specification, failure, judge.failure)
        hints = explain(judge, base, declared, failure, cases)
    counterexample = _counterexample(judge, failure)
    return replace(
        report, verdict=Verdict.REFUTED, examples=count, counterexample=counterexample, hints=hints
    )


def assert_correct(
    function: Callable[..., Any], specification: str | Specification, **options: Any
) -> Report:
    """`check`, as one line of a test: raises AssertionError with the report unless it is proved or tested."""
    __tracebackhide__ = True
    report = check(function, specification, **options)
    if not report.ok:
        raise AssertionError(str(report))
    return report


def find(specification: str | Specification) -> Specification:
    """The specification with this name."""
    if isinstance(specification, Specification):
        return specification
    if isinstance(specification, str) and specification in SPECIFICATIONS:
        return SPECIFICATIONS[specification]
    near = difflib.get_close_matches(str(specification).lower(), SPECIFICATIONS, n=1)
    advice = f"Did you mean {near[0]}? " if near else ""
    raise ValueError(
        f"There is no specification {specification!r}. {advice}They are: {', '.join(SPECIFICATIONS)}."
    )


def name_of(function: Callable[..., Any]) -> str:
    """What a report calls the function."""
    function = function.func if isinstance(function, functools.partial) else function
    return str(getattr(function, "__name__", type(function).__name__))


@functools.lru_cache(maxsize=64)
def _prepared(
    base: Specification, sense: str | None, declared: tuple[str, ...], examples: int, seed: int
) -> tuple[Specification, list[Case]]:
    """Kept, with the answers that the specification remembers, so that a class's submissions share them."""
    specification = base.under(sense, declared)
    cases = sample(specification, examples, seed)
    if len(cases) < min(examples, 5):
        raise ValueError(
            f"Hardly any drawn input meets the hypotheses of {base.name}. Choose kinds of argument that "
            "meet them, such as Distribution for a row that sums to 1."
        )
    return specification, cases


def _first_failure(judge: Judge, cases: Sequence[Case]) -> tuple[Failure | None, int]:
    """The first glaring failure or else the worst slight one, and how many inputs were run."""
    slight = []
    with Progress(f"Checking {judge.specification.name}", len(cases)) as progress:
        for count, case in enumerate(cases, 1):
            if (failure := judge.failure(case)) is not None:
                if failure.severity >= GLARING:
                    return failure, count
                slight.append(failure)
            progress.advance()
    if judge.single:  # it may have shown that only after some of these
        slight = [failure for failure in slight if judge.failure(failure.case)]
    return max(slight, key=lambda failure: failure.severity, default=None), len(cases)


def _signature_mismatch(function: Callable[..., Any], specification: Specification) -> str:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled code needn't have one
        return ""
    try:
        signature.bind(*specification.arguments)
    except TypeError as error:
        return f"it takes {signature} ({error}). {_adapter(specification)}"
    return ""


def _never_runs(judge: Judge, failure: Failure, cases: Sequence[Case]) -> bool:
    """Whether every input ends in the kind of error that arguments of another type would cause."""
    failures = itertools.chain([failure], map(judge.failure, cases[:20]))
    return all(
        f is not None and isinstance(f.error, TypeError | AttributeError | ImportError) for f in failures
    )


def _how_to_adapt(specification: Specification, failure: Failure) -> str:
    return f"on every input it {failure.problem}. {_adapter(specification)}"


def _adapter(specification: Specification) -> str:
    arguments = ", ".join(specification.arguments)
    return (
        f"It must take ({arguments}) positionally, as NumPy arrays and Python numbers, and return "
        f"{', '.join(specification.returns)}. Adapt it with `lambda {arguments}: ...`."
    )


def _counterexample(judge: Judge, failure: Failure) -> Counterexample:
    def shown(outputs: tuple[Any, ...] | None) -> Any:
        parts = tuple(np.array(part) if part.ndim else float(part) for part in outputs or ())
        return parts if len(parts) > 1 else parts[0] if parts else None

    inputs = handed_over(judge.laid_out(failure.case))
    imports, name = _how_to_import(judge.function)
    code = reproduction(imports, name, inputs, failure.problem)
    return Counterexample(inputs, shown(failure.expected), shown(failure.actual), failure.problem, code)


def _how_to_import(function: Callable[..., Any]) -> tuple[str, str]:
    """A line that brings the function into scope, and the expression that then names it."""
    if isinstance(function, functools.partial) and not function.args:
        imports, name = _how_to_import(function.func)
        keywords = "".join(f", {key}={value!r}" for key, value in function.keywords.items())
        return f"from functools import partial\n{imports}", f"partial({name}{keywords})"
    name, module = name_of(function), sys.modules.get(getattr(function, "__module__", None) or "")
    if module is None or getattr(module, name, None) is not function:
        name = name if name.isidentifier() and hasattr(function, "__name__") else "function"
        return f"# {name} is the function that was checked", name
    return ("" if module.__name__ == "__main__" else f"from {module.__name__} import {name}"), name
