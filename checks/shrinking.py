"""From a failing input to a small one in round numbers.

The arguments of a problem shrink together: a state leaves every table at once, a row still sums to 1, a
covariance stays definite. So this works on the input itself, not on the choices that drew it.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from bellproof.checks.judging import GLARING, Failure
from bellproof.checks.kinds import Case
from bellproof.checks.specification import Specification, fingerprint

MOST_ATTEMPTS = 400


def shrink(
    specification: Specification, failure: Failure, failure_at: Callable[[Case], Failure | None]
) -> Failure:
    """The same kind of failure, on an input that no single step makes smaller or rounder."""
    tried = {fingerprint(failure.case)}
    attempts = 0
    least_severity = min(GLARING, failure.severity / 2)

    def improve(candidates: Iterable[Case]) -> bool:
        nonlocal failure, attempts
        for candidate in map(specification.consistent, candidates):
            key = fingerprint(candidate)
            if key in tried or attempts >= MOST_ATTEMPTS or not specification.answers(candidate):
                continue
            tried.add(key)
            attempts += 1
            found = failure_at(candidate)
            if found is not None and found.kind == "hang":
                attempts = MOST_ATTEMPTS
            elif found is not None and found.kind == failure.kind and found.severity >= least_severity:
                failure = found
                return True
        return False

    start = None
    while failure is not start and failure.kind != "hang":
        start = failure
        while improve(_smaller(specification, failure.case)):
            pass
        for name, kind in specification.arguments.items():
            for part in kind.parts(failure.case[name]):
                improve([failure.case | {name: new} for new in kind.simpler(failure.case[name], part)])
    return failure


def _smaller(specification: Specification, case: Case) -> Iterator[Case]:
    """The input without half, then a quarter, ..., then one of the states, arms or steps."""
    for size, length in specification.sizes_of(case).items():
        width = length // 2
        while width:
            for first in range(length - width, -1, -width)[:8]:
                smaller = case
                for _ in range(width):
                    smaller = {
                        name: np.asarray(kind.without(smaller[name], size, first))
                        for name, kind in specification.arguments.items()
                    }
                yield smaller
            width //= 2
