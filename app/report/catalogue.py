"""The catalogue in the manual: `python -m bellproof.report.catalogue > docs/claims.md`."""

from dataclasses import replace

from bellproof.derivations import Outcome, Result
from bellproof.derivations.claims.describing import outcome_blocks
from bellproof.derivations.rendering.document import Block, Heading, Paragraph, Table, to_markdown
from bellproof.report.findings import Findings, run
from bellproof.report.selection import select
from bellproof.terminal import write_utf8

INTRODUCTION = (
    "Every claim that comes with bellproof, with its derivation. `bellproof verify ID` proves one afresh, "
    "and adds where it is defined and an exact counterexample to each near miss. [Proving](proving.md) says "
    "what the verdicts mean, and [Your own claims](own-claims.md) how to write one."
    "\n\nThis page is generated: `python -m bellproof.report.catalogue > docs/claims.md`."
)


def page(findings: Findings) -> str:
    """The page, which holds only what was stated and found true, so that it is the same on every machine."""
    if not findings.ok:
        raise ValueError(findings.conclusion())
    blocks: list[Block] = [Table([row[:-1] for row in findings.table()])]
    for topic, section in findings.sections.items():
        blocks += [Heading(2, topic), Paragraph("", [", ".join(o.claim.id for o in section.outcomes)])]
        for outcome in section.outcomes:
            blocks += outcome_blocks(_as_stated(outcome), lemmas=False)
    return f"# The claims\n\n{INTRODUCTION}\n\n{to_markdown(blocks)}\n"


def _as_stated(outcome: Outcome) -> Outcome:
    def bare(result: Result) -> Result:
        return replace(result, conditions=(), counterexample=None, reason="")

    near_misses, needs = (
        tuple((variant, bare(result)) for variant, result in variants)
        for variants in (outcome.near_misses, outcome.needs)
    )
    return replace(outcome, result=bare(outcome.result), near_misses=near_misses, needs=needs)


if __name__ == "__main__":
    write_utf8()
    print(page(run(select([], properties=False))), end="")
