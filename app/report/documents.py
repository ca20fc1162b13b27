"""The report as JSON, Markdown or LaTeX, and the list of what there is to verify."""

import json
from collections.abc import Iterator
from typing import Any

from bellproof import __version__
from bellproof.derivations import Cited
from bellproof.derivations.claims.describing import outcome_blocks, outcome_json
from bellproof.derivations.rendering.document import (
    Block,
    Heading,
    Paragraph,
    Table,
    to_latex,
    to_markdown,
    to_text,
)
from bellproof.report.findings import Findings
from bellproof.report.selection import Selection
from bellproof.terminal import printable

WRITERS = {"text": to_text, "markdown": to_markdown, "latex": to_latex}


def report(findings: Findings, format: str) -> str:
    """Every derivation in full, after the totals."""
    if format == "json":
        totals = {name.replace(" ", "_"): count for name, count in findings.totals().items()}
        whole = {
            "version": __version__,
            "ok": findings.ok,
            "summary": totals,
            "results": list(_results(findings)),
        }
        return json.dumps(whole, indent=2)
    opening: list[Block] = [Heading(1, "Claims"), Paragraph(findings.conclusion()), Table(findings.table())]
    return printable(WRITERS[format]([*opening, *_sections(findings)]))


def listing(chosen: Selection, format: str) -> str:
    """Each id, with its topic, kind and title."""
    header = ["id", "topic", "kind", "title"]
    rows = [
        [c.id, home, "cited" if isinstance(c, Cited) else "claim", c.title]
        for c, home in chosen.claims.items()
    ]
    rows += [[test.id, test.topic, "property", test.description] for test in chosen.properties.values()]
    if format == "json":
        return json.dumps({"results": [dict(zip(header, row, strict=True)) for row in rows]}, indent=2)
    return printable(WRITERS[format]([Table([header, *rows])]))


def _results(findings: Findings) -> Iterator[dict[str, Any]]:
    for name, section in findings.sections.items():
        yield from ({**outcome_json(outcome), "topic": name} for outcome in section.outcomes)
    for name, section in findings.sections.items():
        for test, found in section.tests:
            about = {"kind": "property", "title": test.description, "claim": test.claim, "topic": name}
            yield {"id": test.id, **found.to_json(), **about}


def _sections(findings: Findings) -> Iterator[Block]:
    for name, section in findings.sections.items():
        yield Heading(2, name)
        shown = {outcome.claim for outcome in section.outcomes}
        for outcome in section.outcomes:
            yield from outcome_blocks(
                outcome, lemmas=any(lemma.claim not in shown for lemma in outcome.lemmas)
            )
        if section.tests:
            yield Heading(3, "The solvers, against the claims")
            rows = [[t.id, found.verdict, f"{found.examples:,}", t.description] for t, found in section.tests]
            yield Table([["property", "verdict", "inputs", "what is tested"], *rows])
        for test, found in section.tests:
            if not found.ok:
                yield Heading(4, f"{test.id}: {found.verdict}")
                yield from (Paragraph("", [line]) for line in str(found).splitlines())
