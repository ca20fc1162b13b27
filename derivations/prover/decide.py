"""`prove`: a proof for all sizes and a search for a counterexample, each a check on the other."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.argument import Argument, Outcome, computed_hypotheses
from bellproof.derivations.prover.conditions import conditions
from bellproof.derivations.prover.notation import ForAll, Noise, family, free, nodes
from bellproof.derivations.prover.result import Result, Steps, Verdict
from bellproof.derivations.prover.search.trials import Trials
from bellproof.derivations.prover.statement import Statement, check_expressions, expression, read_statement
from bellproof.derivations.prover.work import OutOfWork, Overdue, Stuck, allowance, interrupted_after

WORK = 2_000_000
SHORT_PROOF, LONG_PROOF = 70_000, 1_000_000
BACKSTOP_SECONDS = 10


def prove(
    lhs: Any, rhs: Any = None, *, where: Mapping[Any, Any] | None = None, given: Iterable[Any] = ()
) -> Result:
    """Decide `lhs = rhs`, or the relation `lhs` if there is no `rhs`, for all sizes and values.

    `where` gives the range of each free index, as `{k: (1, K)}`. `given` holds hypotheses; one that has an
    index of `where` free in it holds over that whole range. The verdict is "proved", "refuted" (with exact
    values) or "undecided". A claim that is stated wrongly raises ValueError, saying how to write it.
    """
    statement = read_statement(lhs, rhs, where, given)
    _check_derivatives(statement)
    undecided = Result(
        Verdict.UNDECIDED, statement.lhs, statement.relation, statement.rhs, statement.where, statement.given
    )
    try:
        with interrupted_after(3 * BACKSTOP_SECONDS), allowance(WORK, BACKSTOP_SECONDS):
            return _decide(statement, undecided)
    except (OutOfWork, Overdue, RecursionError):
        return replace(undecided, reason="The claim is too large to decide within the limit of work.")


def differentiate(expr: Any) -> sp.Basic:
    """The expression with each `Derivative` by a symbol or an entry computed, for all sizes.

    Unlike SymPy's `doit`, it never mistakes a bound index for a free one.
    """
    check_expressions([expr := expression(expr)])
    try:
        return calculus.computed(expr)
    except Stuck as stuck:
        raise ValueError(f"It can't be computed: {stuck}.") from None


def _decide(statement: Statement, result: Result) -> Result:
    argument, stuck = Argument(statement), None
    sides = [statement.lhs, statement.rhs]
    try:
        lhs, rhs = map(calculus.computed, sides)
        sides += [lhs, rhs]
    except Stuck as error:
        stuck = Outcome(False, stuck=f"The proof stopped because {error}.")
    assumed = list(computed_hypotheses(statement))
    own = _conditions(statement, sides)
    others = [
        c for c in _conditions(statement, [*statement.hypotheses, *assumed]) if not argument.is_evident(c)
    ]
    needed = [condition for condition in dict.fromkeys(own + others) if not argument.is_evident(condition)]
    result = replace(result, conditions=tuple(needed))
    trials = Trials(
        statement, needed, [condition for condition in needed if not condition.has(sp.Ne, sp.floor)]
    )
    found = trials.audit()
    if found is None:
        outcome = stuck or argument.attempt(lhs, rhs, own, assumed + others, SHORT_PROOF)
        if not outcome.proved and (found := trials.second_look()) is None:
            outcome = stuck or argument.attempt(lhs, rhs, own, assumed + others, LONG_PROOF)
    if found is None:
        found = trials.witness() if outcome.proved else trials.thorough()
    if found is not None:
        _check_ranges(statement, refuted=True)
        return replace(result, verdict=Verdict.REFUTED, counterexample=found)
    if outcome.proved and trials.witnesses:
        return replace(result, verdict=Verdict.PROVED, steps=Steps(outcome.steps))
    _check_ranges(statement, refuted=False)
    if not trials.witnesses:
        lacking = (
            "No point was found at which both sides can be evaluated and every hypothesis and condition holds"
        )
        return replace(result, reason=f"{outcome.stuck} {lacking}; they may contradict each other.".strip())
    tried = f"It held at {trials.witnesses} exact points" + f", with sizes up to {trials.largest}" * bool(
        trials.largest
    )
    return replace(result, reason=f"{outcome.stuck} {tried}.")


def _conditions(statement: Statement, parts: list[sp.Basic]) -> list[sp.Basic]:
    return list(
        dict.fromkeys(c for part in dict.fromkeys(parts) for c in conditions(part, statement.integers))
    )


def _check_ranges(statement: Statement, refuted: bool) -> None:
    """An index with no range is the likely cause of a failure, unless the claim fails inside every range."""
    in_claim = free(statement.lhs) | free(statement.rhs)
    for i in statement.unranged:
        if not refuted or i not in in_claim or any(i in free(h) for h in statement.hypotheses):
            raise ValueError(f"The index {i} has no range. Give it one, as in where={{{i}: (1, K)}}.")


def _check_derivatives(statement: Statement) -> None:
    """A derivative holds every other symbol fixed, which is not what a definition in `given` suggests."""
    noises = {
        n.args[0] for side in (statement.lhs, statement.rhs) for n in nodes(side) if isinstance(n, Noise)
    }
    for hypothesis in statement.hypotheses:
        if not hypothesis.has(Noise) and hypothesis.has(*noises):
            raise ValueError(
                f"given has {hypothesis}, but a noise exists only inside its Expectation; write it there."
            )
    derivatives = [
        n for side in (statement.lhs, statement.rhs) for n in nodes(side) if isinstance(n, sp.Derivative)
    ]
    for hypothesis in statement.hypotheses if derivatives else ():
        core = hypothesis.args[0] if isinstance(hypothesis, ForAll) else hypothesis
        for derivative in derivatives if isinstance(core, sp.Eq) else ():
            moved, held = (
                {family(n) for part in parts for n in nodes(part)}
                for parts in (derivative.variables, [derivative.expr])
            )
            moved &= {family(v) for v in derivative.variables}
            defined = family(core.lhs)
            lone = isinstance(core.lhs, sp.Symbol | sp.Indexed | sp.MatrixSymbol) or (
                core.lhs.is_Function and defined != core.lhs
            )
            if lone and defined in held - moved and any(family(n) in moved for n in nodes(core.rhs)):
                raise ValueError(
                    f"{derivative} holds {defined} fixed, though given ties it to the variable. Write"
                    f" {core.rhs} in its place, inside the Derivative."
                )
