"""Each claim of a claim file is a test. Loading this plugin imports nothing but pytest."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

STATES_A_CLAIM = re.compile(rb"\b(Claim|Cited)\b")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    """Add `*claims.py` to what pytest collects anyway: test modules, and files on the command line."""
    taken = parent.session.isinitpath(file_path) or any(
        map(file_path.match, parent.config.getini("python_files"))
    )
    if not taken and file_path.match("*claims.py") and _mentions_claims(file_path):
        return pytest.Module.from_parent(parent, path=file_path)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """Add a test for each claim that a module states as it is imported."""
    if type(collector) is not pytest.Module or not _mentions_claims(collector.path):
        return (yield)
    from bellproof.derivations.claims.statement import Cited, Claim, recording

    with recording() as stated:
        report = yield
    if report.passed:
        # If another module has already imported this one, its claims were stated then.
        stated += [value for value in vars(collector.obj).values() if isinstance(value, Claim | Cited)]
        own = (claim for claim in dict.fromkeys(stated) if Path(claim.script) == collector.path)
        report.result += [ClaimItem.from_parent(collector, name=claim.id, claim=claim) for claim in own]
    return report


def _mentions_claims(file: Path) -> bool:
    source = file.read_bytes()
    return b"bellproof" in source and bool(STATES_A_CLAIM.search(source))


class ClaimItem(pytest.Item):
    """Passes when all is as claimed."""

    def __init__(self, *, claim: Any, **node: Any) -> None:
        super().__init__(**node)
        self.claim = claim

    def runtest(self) -> None:
        from bellproof.derivations import verify
        from bellproof.terminal import printable

        try:
            outcome = verify(self.claim)
        except ValueError as error:
            failure = str(error)
        else:
            failure = "" if outcome.ok else str(outcome)
        if failure:
            pytest.fail(printable(failure), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.claim.line - 1, self.name
