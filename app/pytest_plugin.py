"""Each claim of a claim file is a test. Loading this plugin imports nothing but pytest."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

STATES_A_CLAIM = re.compile(rb"\b(Claim|Cited)\(")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimFile | None":
    """A claim file is named on the command line, or is called `*claims.py` or as a test module is."""
    if file_path.suffix != ".py":
        return None
    patterns = ["*claims.py", *parent.config.getini("python_files")]
    if parent.session.isinitpath(file_path) or any(map(file_path.match, patterns)):
        source = file_path.read_bytes()
        if b"bellproof.derivations" in source and STATES_A_CLAIM.search(source):
            return ClaimFile.from_parent(parent, path=file_path)
    return None


class ClaimFile(pytest.File):
    """The claims that a file states as it is read."""

    def collect(self) -> Iterator["ClaimItem"]:
        from bellproof.derivations.claims.scripts import NoClaims, read_claims

        try:
            claims = read_claims(self.path)
        except NoClaims:
            return
        except ValueError as error:
            raise self.CollectError(str(error)) from error
        for claim in claims:
            yield ClaimItem.from_parent(self, name=claim.id, claim=claim)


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
