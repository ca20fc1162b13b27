"""Judging a claim: each step of its chain, its lemmas, its near misses and its conditions."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from sympy import Basic, Le, Rel, S, Symbol, sympify

from bellproof.derivations import prover
from bellproof.derivations.claims.statement import Chain, Cited, Claim, NearMiss
from bellproof.derivations.claims.step_sizes import RobbinsMonro, robbins_monro
from bellproof.derivations.prover.conditions import conditions as conditions_of
from bellproof.derivations.prover.result import Result, Step, Steps, Verdict


@dataclass(frozen=True)
class Outcome:
    """What became of a claim."""

    claim: Claim | Cited
    result: Result
    """The verdict on the chain, with its lines as `steps`; or on the step that failed; or on the instance."""
    failed_step: int | None = None
    """Counted from 1: step 1 ties the second line to the first."""
    lemmas: tuple["Outcome", ...] = ()
    near_misses: tuple[tuple[NearMiss, Result], ...] = ()
    needs: tuple[tuple[NearMiss, Result], ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The verdict on the claim itself."""
        return self.result.verdict

    @property
    def ok(self) -> bool:
        """Whether all is as claimed: the claim and its lemmas hold, and each false variant is refuted."""
        return (
            self.verdict in (Verdict.PROVED, Verdict.CITED)
            and all(lemma.ok for lemma in self.lemmas)
            and all(result.verdict is Verdict.REFUTED for _, result in self.near_misses + self.needs)
        )

    def __str__(self) -> str:
        from bellproof.derivations.claims.describing import outcome_blocks
        from bellproof.derivations.rendering.document import to_text

        return to_text(outcome_blocks(self))

    def _repr_markdown_(self) -> str:
        from bellproof.derivations.claims.describing import outcome_blocks
        from bellproof.derivations.rendering.document import to_markdown

        return to_markdown(outcome_blocks(self))


def verify(claim: Claim | Cited, known: dict[Claim | Cited, Outcome] | None = None) -> Outcome:
    """Prove a claim step by step, and refute its near misses. A misstated one raises ValueError.

    Outcomes are kept in `known`, so that calls which share it prove a lemma once.
    """
    if not isinstance(claim, Claim | Cited):
        raise ValueError(f"verify takes a Claim or a Cited, not {claim!r}. For a bare formula, use prove.")
    known = {} if known is None else known
    if claim not in known:
        lemmas = tuple(verify(lemma, known) for lemma in claim.lemmas) if isinstance(claim, Claim) else ()
        known[claim] = _outcome(claim, lemmas)
    return known[claim]


def _outcome(claim: Claim | Cited, lemmas: tuple[Outcome, ...]) -> Outcome:
    try:
        needs = _variants(claim, claim.needs)
        if isinstance(claim, Cited):
            return Outcome(claim, _instance(claim), needs=needs)
        return Outcome(claim, *_chain(claim.chain), lemmas, _variants(claim, claim.near_misses), needs)
    except ValueError as error:
        raise ValueError(f"{claim.script}, line {claim.line}, {claim.id}: {error}") from error


def _variants(claim: Claim | Cited, variants: tuple[NearMiss, ...]) -> tuple[tuple[NearMiss, Result], ...]:
    chains = [variant.beside(claim) for variant in variants]
    return tuple(zip(variants, (_decide(chain, *chain.ends) for chain in chains), strict=True))


def _instance(cited: Cited) -> Result:
    pair = cited.check.compute() if callable(cited.check.compute) else None
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError("An Instance takes a function that returns two numbers: (value, bound).")
    value, bound = (sympify(side, strict=True) for side in pair)
    holds = prover.evaluate(Le(value, bound, evaluate=False), {}) is S.true
    return Result(Verdict.CITED if holds else Verdict.REFUTED, value, "<=", bound)


def _decide(chain: Chain, first: Step, second: Step | None = None) -> Result:
    """One statement, or one line against another."""
    statement: Any = first.expression
    if isinstance(statement, RobbinsMonro):
        return robbins_monro(*statement.args, given=chain.given)
    if second is None:
        sides = [statement]
    elif second.relation == "=":
        sides = [statement, second.expression]
    else:
        sides = [Rel(statement, second.expression, second.relation, evaluate=False)]
    return prover.prove(*sides, where=chain.where, given=chain.given)


def _chain(chain: Chain) -> tuple[Result, int | None]:
    """The verdict on a chain, and the step at fault if it isn't proved."""
    if len(chain.lines) == 1:
        return _decide(chain, *chain.lines), None
    results = []
    for number, pair in enumerate(pairwise(chain.lines), 1):
        results.append(_decide(chain, *pair))
        if results[-1].verdict is Verdict.REFUTED:
            return results[-1], number
    stuck = next((n for n, result in enumerate(results, 1) if result.verdict is not Verdict.PROVED), None)
    conditions = tuple(dict.fromkeys(condition for result in results for condition in result.conditions))
    whole = replace(
        results[0], relation=chain.relation, rhs=chain.lines[-1].expression, conditions=conditions
    )
    if len(results) > 1 and (stuck or not _same_domain(chain, results, set(conditions))):
        # A middle line may be defined in fewer places than the ends, where the steps then say nothing.
        ends = _decide(chain, *chain.ends)
        if ends.verdict is Verdict.REFUTED:
            return ends, None
        if not stuck:
            whole = ends if ends.verdict is Verdict.PROVED else _met_together(chain, whole, conditions)
    return (results[stuck - 1], stuck) if stuck else (replace(whole, steps=Steps(chain.lines)), None)


def _same_domain(chain: Chain, results: list[Result], conditions: set[Basic]) -> bool:
    """Whether the ends need every condition anyway, and one step's witness has met them all."""
    parts = [line.expression for line in chain.ends] + list(results[0].given)
    integers = frozenset(symbol for part in parts for symbol in part.atoms(Symbol) if symbol.is_integer)
    own = {condition for part in parts for condition in conditions_of(part, integers)}
    return conditions <= own and any(set(result.conditions) == conditions for result in results)


def _met_together(chain: Chain, whole: Result, conditions: tuple[Basic, ...]) -> Result:
    """Steps prove their chain only if some point meets all of their conditions at once."""
    if prover.prove(0, 0, where=chain.where, given=chain.given + conditions).verdict is Verdict.PROVED:
        return whole
    reason = "Each step holds, but no point was found at which all the lines are defined."
    return replace(whole, verdict=Verdict.UNDECIDED, reason=reason)
