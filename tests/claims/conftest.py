import textwrap

import pytest

from bellproof.cli import main
from bellproof.report import findings, selection

HEADER = """\
from sympy import *
from bellproof.derivations import *
n = symbols("n", integer=True, positive=True)
i, k = symbols("i k", integer=True)
a, b, x = *symbols("a b", real=True), IndexedBase("x")
"""


@pytest.fixture(scope="session")
def course():
    """Every claim, verified once."""
    return findings.run(selection.select([], properties=False))


@pytest.fixture
def write(tmp_path):
    """Save a claim file whose own text begins on line 6."""

    def write(source, name="my_claims.py"):
        (tmp_path / name).write_text(HEADER + textwrap.dedent(source).lstrip("\n"), "utf-8")
        return str(tmp_path / name)

    return write


@pytest.fixture
def command(capsys):
    """Run `bellproof verify`, for its exit status, output and errors."""

    def command(*arguments):
        return main(["verify", *arguments]), *capsys.readouterr()

    return command
