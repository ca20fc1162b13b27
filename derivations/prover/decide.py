"""`prove`: a proof for all sizes and a search for a counterexample, each a check on the other."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from bellproof.derivations.prover import calculus
from bellproof.derivations.prover.argument import Argument, Outcome, computed_hypotheses
from bellproof.derivations.prover.conditions import conditions
from bellproof.derivations.prover.notation import VARIABLES, ForAll, Noise, family, free, nodes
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
    setting = [
        *statement.hypotheses,
        *assumed,
        *(end for i in statement.indices for end in statement.where[i]),
    ]
    others = [c for c in _conditions(statement, setting) if not argument.is_evident(c)]
    needed = [condition for condition in dict.fromkeys(own + others) if not argument.is_evident(condition)]
    result = replace(result, conditions=tuple(needed))
    trials = _trials(statement, needed)
    found = trials.audit()
    if found is None:
        outcome = stuck or argument.attempt(lhs, rhs, own, assumed + others, SHORT_PROOF)
        if not outcome.proved and (found := trials.second_look()) is None:
            outcome = stuck or argument.attempt(lhs, rhs, own, assumed + others, LONG_PROOF)
    if found is None:
        found = trials.witness() if outcome.proved else trials.thorough()
    if found is None and (fewer := _without_positive_bases(statement, needed)) != needed:
        found = _trials(statement, fewer).second_look()
        result = result if found is None else replace(result, conditions=tuple(fewer))
    if found is not None:
        _check_ranges(statement, refuted=True)
        return replace(result, verdict=Verdict.REFUTED, counterexample=found)
    if outcome.proved and trials.witnesses:
        return replace(result, verdict=Verdict.PROVED, steps=Steps(outcome.steps))
    _check_ranges(statement, refuted=False)
    return replace(result, reason=f"{outcome.stuck} {_tried(statement, trials)}".strip())


def _tried(statement: Statement, trials: Trials) -> str:
    if trials.witnesses:
        sizes = f", with sizes up to {trials.largest}" if trials.largest else ""
        return f"It held at {trials.witnesses} exact points{sizes}."
    text = (
        "No point was found at which both sides can be evaluated and every hypothesis and condition holds;"
        " they may contradict each other."
    )
    ranges = (each for h in statement.hypotheses if isinstance(h, ForAll) for each in h.args[1:])
    for index, low, high in ranges:
        if high is sp.oo:
            return f"{text} Or write where={{{index}: ({low}, N)}} with a size N: that covers every N."
    return text


def _trials(statement: Statement, needed: list[sp.Basic]) -> Trials:
    return Trials(statement, needed, [c for c in needed if not c.has(sp.Ne, sp.floor)])


def _without_positive_bases(statement: Statement, needed: list[sp.Basic]) -> list[sp.Basic]:
    """A proof about a ** b asks for a > 0. But 0 ** (1/2) and (-1) ** 2 have values, and may refute it."""
    parts = nodes(sp.Tuple(statement.lhs, statement.rhs, *statement.hypotheses))
    positive = {sp.Gt(x.base, 0, evaluate=False) for x in parts if x.is_Pow and not x.exp.is_Rational}
    return [condition for condition in needed if _demand(condition) not in positive]


def _demand(condition: sp.Basic) -> sp.Basic:
    """A condition or hypothesis, without its ranges and guards."""
    core = condition.args[0] if isinstance(condition, ForAll) else condition
    return core.args[1] if isinstance(core, sp.Implies) else core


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
    parts = nodes(statement.lhs) + nodes(statement.rhs)
    noises = {n.args[0] for n in parts if isinstance(n, Noise)}
    for hypothesis in statement.hypotheses:
        if not hypothesis.has(Noise) and hypothesis.has(*noises):
            raise ValueError(
                f"given has {hypothesis}, but a noise exists only inside its Expectation; write it there."
            )
    derivatives = [n for n in parts if isinstance(n, sp.Derivative)]
    for core in map(_demand, statement.hypotheses):
        for derivative in derivatives if isinstance(core, sp.Eq) else ():
            moved, held = set(map(family, derivative.variables)), set(map(family, nodes(derivative.expr)))
            defined = family(core.lhs) if isinstance(core.lhs, VARIABLES) else None
            if defined in held - moved and not moved.isdisjoint(map(family, nodes(core.rhs))):
                raise ValueError(
                    f"{derivative} holds {defined} fixed, though given ties it to the variable. Write"
                    f" {core.rhs} in its place, inside the Derivative."
                )
