"""Once a function is refuted: is it right under another convention, or does it match a known fault?"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bellproof.checks import tolerance
from bellproof.checks.judging import Failure, Judge
from bellproof.checks.kinds import Case
from bellproof.checks.specification import Specification

INPUTS_COMPARED = 40
"""For a known fault. A function is said to be right under a convention only if it passes on every input."""
MOST_CONVENTIONS = 3


def explain(
    judge: Judge, base: Specification, declared: Sequence[str], failure: Failure, cases: Sequence[Case]
) -> tuple[str, ...]:
    """Hints for a failure. `base` is the specification before any convention was declared."""
    if failure.kind == "hang" and base.iterative:
        return ("rounding can keep a loop going, as when policy iteration switches between tied actions.",)
    if failure.kind in ("hang", "exit"):
        return ()
    if hint := next(_about_the_code(judge, failure), None):
        return (hint,)
    cases = [failure.case, *cases]
    searches = _about_conventions(judge, base, declared, cases), _about_faults(judge, cases[:INPUTS_COMPARED])
    hints = tuple(hint for search in searches for hint in itertools.islice(search, 1))
    return hints or tuple(_about_accuracy(judge, failure))


def _agrees(judge: Judge, other: Specification, cases: Sequence[Case]) -> bool:
    """Whether the function computes `other` on every one of these inputs that it covers."""
    rival = replace(judge, specification=other)
    compared = 0
    for case in filter(other.valid, map(other.consistent, cases)):
        try:
            if rival.failure(case) is not None:
                return False
            compared += 1
        except (ValueError, ZeroDivisionError):  # a faulty formula needn't be defined on every input
            continue
    return compared > len(cases) // 4


def _about_the_code(judge: Judge, failure: Failure) -> Iterator[str]:
    """Failures that have nothing to do with the formula."""
    case = failure.case
    if failure.kind == "modified":
        yield "the answer is right, but the caller's array changed. Work on a copy: x = x - y, not x -= y."
    if failure.actual is not None:
        repeats = (judge.outputs_at(case) for _ in range(3))
        if any(again and tolerance.distances(again, failure.actual).max() > 0 for again in repeats):
            yield "one input gives different answers: it keeps state between calls, or draws random numbers."
    integers = any(x.ndim and x.dtype.kind == "i" for x in case.values())
    if integers and replace(judge, floats_only=True).failure(case) is None:
        yield "it is right on the same numbers as floats: an array inside it inherits an integer dtype."
    large = failure.kind in ("nan", "crash") and tolerance.largest(case.get("theta", np.zeros(1))) > 50
    if large and judge.failure(case | {"theta": case["theta"] / 1e6}) is None:
        yield "exp overflows or underflows. Subtract the largest preference first: it changes no probability."


def _about_conventions(
    judge: Judge, base: Specification, declared: Sequence[str], cases: Sequence[Case]
) -> Iterator[str]:
    sense = judge.specification.sense
    senses = [sense, "min" if sense == "max" else "max"] if base.needs_sense else [sense]
    for number in range(MOST_CONVENTIONS + 1):
        for names, other in itertools.product(itertools.combinations(base.conventions, number), senses):
            if (set(names), other) == (set(declared), sense) or not _agrees(
                judge, base.under(other, names), cases
            ):
                continue
            readings = [base.conventions[name].description for name in names]
            options = [f'convention="{",".join(names)}"'] if names and set(names) != set(declared) else []
            if other != sense:
                readings.append(
                    "payoffs are " + ("costs to minimise" if other == "min" else "rewards to maximise")
                )
                options.append(f'sense="{other}"')
            advice = f"declare {' and '.join(options)}" if options else "declare no convention"
            reading = "; ".join(readings) or "the default one"
            yield f"it is right under another convention: {reading}. If you mean that, {advice}."


def _about_faults(judge: Judge, cases: Sequence[Case]) -> Iterator[str]:
    for fault in judge.specification.faults:
        if _agrees(judge, fault.of(judge.specification), cases):
            yield f"it matches a known fault: it {fault.description}."


def _about_accuracy(judge: Judge, failure: Failure) -> Iterator[str]:
    if failure.kind == "value" and failure.actual is not None:
        error = tolerance.distances(failure.actual, failure.expected).max()
        scale = max(map(tolerance.largest, failure.expected))
        if judge.specification.iterative and error < 0.05 * max(scale, 1):
            yield (
                f"it is off by {error:.2g}, as an iteration that stops early would be. Declare its "
                "accuracy with tol=. A last change of d can leave d * discount / (1 - discount) to go."
            )
