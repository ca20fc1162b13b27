"""An outcome as blocks of a report, and as JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sympy import Basic, Eq

from bellproof.derivations.claims.outcome import Outcome
from bellproof.derivations.claims.statement import Cited, Claim, NearMiss, Needs, WrittenStep
from bellproof.derivations.prover.result import Result, Verdict
from bellproof.derivations.rendering import formulas, results
from bellproof.derivations.rendering.document import Block, Derivation, Heading, Paragraph

Notation = Mapping[Basic, Basic]


def outcome_blocks(outcome: Outcome, *, lemmas: bool = True) -> list[Block]:
    """The derivation as on a board, with its false variants after it. A lemma that fails is always shown."""
    claim = outcome.claim
    blocks: list[Block] = [Heading(3, f"{claim.id}: {claim.title}")]
    notation = claim.notation if isinstance(claim, Claim) else {}
    for lemma in outcome.lemmas:
        if lemmas or not lemma.ok:
            blocks += [Heading(4, f"Lemma {lemma.claim.id}: {lemma.claim.title}"), *outcome_blocks(lemma)[1:]]
    if len(blocks) > 1:
        blocks.append(Heading(4, "Then:"))
    blocks += _derived(claim, outcome) if isinstance(claim, Claim) else _cited(claim, outcome.result)
    for variant, result in outcome.near_misses + outcome.needs:
        blocks += _variant(variant, result, notation, outcome.result)
    return blocks


def outcome_json(outcome: Outcome) -> dict[str, Any]:
    """Everything that is known of the claim, in JSON's types."""
    claim, result = outcome.claim, outcome.result
    entry: dict[str, Any] = {
        "id": claim.id,
        "verdict": str(outcome.verdict),
        "ok": outcome.ok,
        "title": claim.title,
    }
    if isinstance(claim, Cited):
        value, bound = _sides(result)
        entry |= {"kind": "cited", "statement": claim.statement, "hypotheses": list(claim.hypotheses)}
        entry |= {"reference": claim.reference}
        entry |= {"check": {"description": claim.check.description, "value": value, "bound": bound}}
    else:
        entry |= {"kind": "claim", **results.result_json(result), "failed_step": outcome.failed_step}
        entry |= {
            "steps": results.steps_json(claim.chain.lines),
            "lemmas": list(map(outcome_json, outcome.lemmas)),
        }
    for key, variants in (("near_misses", outcome.near_misses), ("needs", outcome.needs)):
        entry[key] = [{"title": variant.title, **results.result_json(found)} for variant, found in variants]
    return entry


def _derived(claim: Claim, outcome: Outcome) -> Iterator[Block]:
    result, number = outcome.result, outcome.failed_step
    lines = list(claim.chain.lines if len(claim.chain.lines) > 1 else results.statement(result))
    fault = "wrong" if result.verdict is Verdict.REFUTED else "undecided"
    if number:
        lines[number] = replace(
            lines[number], reason=f"{fault.upper()}: {lines[number].reason or 'this step'}"
        )
    lines = results.shortened(lines, claim.notation)
    yield Derivation(lines)
    variants = [side for _, found in outcome.near_misses + outcome.needs for side in (found.lhs, found.rhs)]
    others = [formulas.abbreviated(x, claim.notation) for x in (*variants, *result.given, *result.conditions)]
    yield from _names([line.expression for line in lines] + others, claim.notation)
    yield from results.setting(result, claim.notation)
    if result.verdict is Verdict.PROVED:
        yield Paragraph("Proved.", [result.reason] if result.reason else [])
        return
    place = f"step {number} of {len(lines) - 1} is {fault}" if number else "the statement as a whole"
    if number and isinstance(step := claim.chain.lines[number], WrittenStep):
        place += f" ({step.place})"
    yield Paragraph(f"{result.verdict.capitalize()}:", [place + "."])
    yield from results.evidence(result)


def _names(shown: list[Basic], notation: Notation) -> Iterator[Paragraph]:
    """The short names in use, each defined once, in terms of the later ones."""
    definitions: dict[Any, list[Basic]] = {}
    pairs = list(notation.items())
    for at, (name, full) in enumerate(pairs):
        if any(expression.has(name) for expression in shown):
            shown.append(meaning := formulas.abbreviated(full, dict(pairs[at + 1 :])))
            definitions.setdefault(
                name.func if name.is_Function else name, [Eq(name, meaning, evaluate=False)]
            )
    if definitions:
        yield Paragraph("With", results.listed(definitions.values(), ";"))


def _cited(cited: Cited, result: Result) -> Iterator[Block]:
    value, bound = _sides(result)
    holds = result.verdict is Verdict.CITED
    yield Paragraph("", [cited.statement])
    yield Paragraph("Hypotheses:", ["; ".join(cited.hypotheses) + "."])
    yield Paragraph("Cited, not proved:" if holds else "Refuted, though cited:", [cited.reference + "."])
    comparison = "is within" if holds else "exceeds"
    yield Paragraph("Numeric check:", [f"{cited.check.description}: {value:.4g} {comparison} {bound:.4g}."])


def _sides(result: Result) -> tuple[float, float]:
    return float(result.lhs), float(result.rhs)


def _variant(variant: NearMiss, result: Result, notation: Notation, base: Result) -> Iterator[Block]:
    if result.verdict is not Verdict.REFUTED:
        label = f"Meant to be refuted, but {result.verdict}:"
    else:
        label = "Needs" if isinstance(variant, Needs) else "Near miss, refuted:"
    yield Heading(4, f"{label} {variant.title}")
    lines = results.shortened(results.statement(result), notation)
    if isinstance(variant, Needs):
        yield Paragraph("", ["Without that, this would have to hold:"])
    yield Derivation(lines)
    if variant.without:
        yield Paragraph("No longer given", results.listed(([each] for each in variant.without), ";"))
    added = tuple(each for each in result.given if each not in base.given)
    yield from results.setting(replace(result, where=variant.where, given=added, conditions=()), notation)
    yield from results.evidence(result)
