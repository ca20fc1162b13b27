"""Running a selection, and counting what it found."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from bellproof.derivations import Cited, Claim, Outcome, Verdict, verify
from bellproof.report.selection import Selection
from bellproof.solvers.common.progress import Progress

COLUMNS = ("proved", "cited", "near misses refuted", "properties tested", "inputs", "problems")


@dataclass
class Section:
    """One topic or file."""

    outcomes: list[Outcome] = field(default_factory=list)
    tests: list[tuple[Any, Any]] = field(default_factory=list)
    """Each property, with the report of its run."""

    @property
    def problems(self) -> list[str]:
        """The ids of what isn't as claimed."""
        claims = [outcome.claim.id for outcome in self.outcomes if not outcome.ok]
        return claims + [test.id for test, report in self.tests if not report.ok]

    def counts(self) -> dict[str, int]:
        """By column of the summary. A condition's counterexample counts as a refuted near miss."""
        verdicts = Counter(outcome.verdict for outcome in self.outcomes)
        variants = [result for outcome in self.outcomes for _, result in outcome.near_misses + outcome.needs]
        counts = (
            verdicts[Verdict.PROVED],
            verdicts[Verdict.CITED],
            sum(result.verdict is Verdict.REFUTED for result in variants),
            sum(report.ok for _, report in self.tests),
            sum(report.examples for _, report in self.tests),
            len(self.problems),
        )
        return dict(zip(COLUMNS, counts, strict=True))


@dataclass(frozen=True)
class Findings:
    """Everything that one run of `verify` found."""

    sections: dict[str, Section]
    named: set[str]
    seconds: float

    @property
    def problems(self) -> list[str]:
        """The ids of what isn't as claimed."""
        return [id for section in self.sections.values() for id in section.problems]

    @property
    def ok(self) -> bool:
        """Whether all is as claimed."""
        return not self.problems

    def totals(self) -> dict[str, int]:
        """By column of the summary."""
        return {name: sum(section.counts()[name] for section in self.sections.values()) for name in COLUMNS}

    def table(self) -> list[list[str]]:
        """A header, a row a section, and the totals of several. Empty columns are left out."""
        totals = self.totals()
        rows = [(name, section.counts()) for name, section in self.sections.items()]
        rows += [("all", totals)] * (len(rows) > 1)
        columns = [column for column in COLUMNS if totals[column] or column == "problems"]
        return [["", *columns], *([name, *(f"{counts[c]:,}" for c in columns)] for name, counts in rows)]

    def conclusion(self) -> str:
        """The answer in a sentence."""
        return "All is as claimed." if self.ok else f"Not as claimed: {', '.join(self.problems)}."


def run(chosen: Selection) -> Findings:
    """Prove each claim, and then run each property."""
    began = time.perf_counter()
    sections: dict[str, Section] = {}
    known: dict[Claim | Cited, Outcome] = {}
    with Progress("Verifying", len(chosen.claims) + len(chosen.properties)) as progress:
        for claim, home in chosen.claims.items():
            progress.advance(0, claim.id)
            sections.setdefault(home, Section()).outcomes.append(verify(claim, known))
            progress.advance(1, claim.id)
        for test in chosen.properties.values():
            progress.advance(0, test.id)
            sections.setdefault(test.topic, Section()).tests.append((test, test.run()))
            progress.advance(1, test.id)
    return Findings(sections, chosen.named, time.perf_counter() - began)
