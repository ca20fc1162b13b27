"""The report on a terminal: a line a claim, whatever failed in full, and the totals last."""

import textwrap
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.text import Text

from bellproof.derivations import Outcome, Verdict
from bellproof.derivations.claims.describing import outcome_blocks
from bellproof.derivations.rendering import formulas
from bellproof.derivations.rendering.document import to_text
from bellproof.report.findings import Findings, Section
from bellproof.terminal import printable

WIDEST_ID = 32


def show(findings: Findings, *, steps: bool = False) -> None:
    """Print the report. `steps` adds every derivation to those that failed or were asked for by id."""
    console = Console(soft_wrap=True, highlight=False)
    with console.capture() as report:  # at a closed pipe, rich would exit with 1, which is a verdict
        for line in _lines(findings, steps):
            console.print(line)
    print(report.get(), end="")


def _lines(findings: Findings, steps: bool) -> Iterator[Text]:
    for name, section in findings.sections.items():
        yield _text(name, "bold underline")
        yield from _section(section, findings.named, steps)
        yield Text()
    for section in findings.sections.values():
        details = [str(outcome) for outcome in section.outcomes if not outcome.ok]
        details += [
            f"{test.id}: {test.description}\n{report}" for test, report in section.tests if not report.ok
        ]
        yield from (_text(detail + "\n") for detail in details)
    header, *rows = table = findings.table()
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in (header, *rows):
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        yield _text("  ".join(cells), "dim" if row is header else "")
    yield Text()
    style = "bold green" if findings.ok else "bold red"
    yield _text(findings.conclusion(), style) + _text(f" ({findings.seconds:.1f} s)", "dim")


def _section(section: Section, named: set[str], steps: bool) -> Iterator[Text]:
    ids = [outcome.claim.id for outcome in section.outcomes] + [test.id for test, _ in section.tests]
    width = min(WIDEST_ID, max(map(len, ids)))
    waiting = list(section.tests)
    for outcome in section.outcomes:
        claim = outcome.claim
        step = f" (step {outcome.failed_step})" if outcome.failed_step else ""
        yield _row(outcome.verdict, outcome.ok, claim.id.ljust(width), claim.title + step)
        if outcome.ok and (steps or claim.id in named):
            body = to_text(outcome_blocks(outcome)[1:])
            yield _text(f"\n{textwrap.indent(body, '    ')}\n")
        else:
            yield from _notes(outcome)
        yield from (_test(*each, width) for each in waiting if each[0].claim == claim.id)
        waiting = [each for each in waiting if each[0].claim != claim.id]
    yield from (_test(*each, width) for each in waiting)


def _notes(outcome: Outcome) -> Iterator[Text]:
    if outcome.verdict is Verdict.PROVED and outcome.result.conditions:
        yield _note("where " + "; ".join(map(formulas.text, outcome.result.conditions)))
    for kind, variants in (("near miss", outcome.near_misses), ("needs", outcome.needs)):
        for variant, result in variants:
            if result.verdict is not Verdict.REFUTED:
                yield _note(f"{kind}, meant to be refuted but {result.verdict}: {variant.title}", "red")
            else:
                yield _note(
                    f"needs {variant.title}" if kind == "needs" else f"near miss refuted: {variant.title}"
                )


def _test(test: Any, report: Any, width: int) -> Text:
    count = f" ({report.examples:,} input{'s' * (report.examples != 1)})"
    return _row(report.verdict, report.ok, test.id.ljust(width), test.description + count)


def _row(verdict: str, ok: bool, id: str, title: str) -> Text:
    colour = {"proved": "green", "tested": "cyan", "cited": "blue"}.get(verdict, "") if ok else "bold red"
    return _text(f"{'✓' if ok else '✗'} {verdict:<9}", colour) + _text(f" {id}  ", "bold") + _text(title)


def _note(words: str, style: str = "dim") -> Text:
    return _text(" " * 14 + words, style)


def _text(words: str, style: str = "") -> Text:
    return Text.assemble((printable(words), style))
