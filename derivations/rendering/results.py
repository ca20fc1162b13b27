"""A verdict and its evidence, as blocks of a report and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from bellproof.derivations.prover.notation import Expectation, Gaussian
from bellproof.derivations.prover.result import Counterexample, Result, Step, Verdict
from bellproof.derivations.rendering import formulas
from bellproof.derivations.rendering.document import (
    Block,
    Derivation,
    Paragraph,
    to_formula,
    to_fragment,
    to_markdown,
    to_text,
)


def written(subject: Any, form: str) -> str:
    """A result, its steps or its counterexample, as "text", "markdown", "latex" or for a "notebook"."""
    if isinstance(subject, Result):
        blocks = result_blocks(subject)
    elif isinstance(subject, Counterexample):
        blocks = [counterexample_paragraph(subject)]
    else:
        blocks = [Derivation(subject)] if subject else []
    return {"text": to_text, "markdown": to_markdown, "latex": to_fragment, "notebook": to_formula}[form](
        blocks
    )


def result_blocks(result: Result) -> list[Block]:
    """The verdict, the statement, and the derivation, counterexample or obstacle."""
    blocks: list[Block] = [Paragraph(f"{result.verdict.capitalize()}:"), Derivation(statement(result))]
    blocks += setting(result)
    if result.steps and result.verdict is not Verdict.REFUTED:
        blocks += [Paragraph("Steps:"), Derivation(result.steps)]
    return [*blocks, *evidence(result)]


def statement(result: Result) -> list[Step]:
    """What was claimed: two sides, or one statement."""
    first = Step(result.lhs, "", "")
    return [first, Step(result.rhs, "", result.relation)] if result.relation else [first]


def setting(result: Result, notation: Mapping[sp.Basic, sp.Basic] | None = None) -> Iterator[Paragraph]:
    """The ranges, noises, hypotheses and conditions."""
    ranges = [[index, "from", low, "to", high] for index, (low, high) in result.where.items()]
    means = [node for side in (result.lhs, result.rhs) for node in sp.ordered(side.atoms(Expectation))]
    noises = [
        [
            variable,
            "is Gaussian, with mean" if isinstance(noise, Gaussian) else "has mean",
            mean,
            "and covariance",
            cov,
        ]
        for noise in dict.fromkeys(noise for node in means for noise in node.args[1:])
        for variable, mean, cov in [noise.args]
    ]
    given, conditions = (
        [[formulas.abbreviated(each, notation or {})] for each in statements]
        for statements in (result.given, result.conditions)
    )
    for label, items in (
        ("For", ranges),
        ("Noise:", noises),
        ("Given", given),
        ("Defined where", conditions),
    ):
        if items:
            yield Paragraph(label, listed(items, ";"))


def evidence(result: Result) -> Iterator[Paragraph]:
    """The counterexample, or the reason for a verdict that has none."""
    if result.counterexample:
        yield counterexample_paragraph(result.counterexample)
    elif result.reason:
        yield Paragraph("", [result.reason])


def counterexample_paragraph(found: Counterexample) -> Paragraph:
    """The point, and what the two sides come to there."""
    values = [[sp.Eq(key, value, evaluate=False)] for key, value in _point(found)]
    sides = ["the left side is", *_number(found.lhs), "and the right is", *_number(found.rhs), "."]
    return Paragraph("Counterexample:", ["at", *listed(values, ","), ",", *sides] if values else sides)


def listed(items: Iterable[Sequence[Any]], separator: str) -> list[Any]:
    """The items' parts in a row, with a separator between items."""
    return [part for item in items for part in (separator, *item)][1:]


def shortened(steps: Iterable[Step], notation: Mapping[sp.Basic, sp.Basic]) -> list[Step]:
    """The lines, with short names."""
    return [replace(step, expression=formulas.abbreviated(step.expression, notation)) for step in steps]


def result_json(result: Result) -> dict[str, Any]:
    """Formulas are in SymPy's own spelling."""
    found = result.counterexample
    return {
        "verdict": str(result.verdict),
        "lhs": str(result.lhs),
        "relation": result.relation,
        "rhs": str(result.rhs),
        "where": {str(index): list(map(str, limits)) for index, limits in result.where.items()},
        "given": list(map(str, result.given)),
        "conditions": list(map(str, result.conditions)),
        "steps": steps_json(result.steps),
        "counterexample": found
        and {
            "sizes": {str(size): int(value) for size, value in found.sizes.items()},
            "values": {str(key): str(value) for key, value in found.values.items()},
            "lhs": str(found.lhs),
            "rhs": str(found.rhs),
        },
        "reason": result.reason,
    }


def steps_json(steps: Iterable[Step]) -> list[dict[str, str]]:
    """Each line, with its relation to the one before and its reason."""
    return [{"relation": s.relation, "expression": str(s.expression), "reason": s.reason} for s in steps]


def _point(found: Counterexample) -> Iterator[tuple[sp.Basic, sp.Basic]]:
    return ((key, sp.sympify(value)) for key, value in {**found.sizes, **found.values}.items())


def _number(value: Any) -> list[Any]:
    value = sp.sympify(value)
    if isinstance(value, sp.Expr) and value.is_number and not value.is_Rational and not value.is_Matrix:
        return [value, f"(about {value.evalf(4)})"]
    return [value]
