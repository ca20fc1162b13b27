"""The one place where z3 is called, with a limit on its work."""

import operator
from typing import Any

from bellproof.derivations.prover.work import tick

EFFORT = 400_000
"""In z3's own units, which don't depend on the machine."""
BACKSTOP_MILLISECONDS = 1500
RELATIONS = {"=": operator.eq, "!=": operator.ne, ">=": operator.ge, ">": operator.gt}


def z3() -> Any:
    """Imported on first use, since most claims don't need it."""
    import z3

    return z3


def relate(value: Any, relation: str) -> Any:
    return RELATIONS[relation](value, 0)


def solve(assertions: list[Any], space: Any) -> Any:
    """A model of the assertions, False if they have none, or None if z3 can't tell."""
    for make in (lambda: z3().SimpleSolver(space), lambda: z3().Tactic("qfnra-nlsat", space).solver()):
        solver = make()
        solver.set(rlimit=EFFORT, timeout=BACKSTOP_MILLISECONDS)
        solver.add(assertions)
        outcome = solver.check()
        tick(40_000 if outcome == z3().unknown else 2000)
        if outcome != z3().unknown:
            return solver.model() if outcome == z3().sat else False
    return None
