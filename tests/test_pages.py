"""The manual's links lead somewhere, and the names and output that it shows are real."""

import importlib
import re

import pytest

from bellproof.checks.properties import all_properties
from bellproof.cli import main
from bellproof.derivations.claims.catalogue import TOPICS, claims_of
from tests.test_manual import PAGES, ROOT

README = (ROOT / "README.md").read_text("utf-8")
COURSE = (ROOT / "docs" / "course.md").read_text("utf-8")
ROWS = [line.split(" | ")[1:] for line in COURSE.splitlines() if re.match(r"\| (?!Topic \|)", line)]
CODE_OR_MATHEMATICS = re.compile(r"^```.*?^```|\$\$.*?\$\$|`[^`\n]*`|\$[^$\n]*\$", re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_resolve(page):
    prose = CODE_OR_MATHEMATICS.sub("", page.read_text("utf-8"))
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^\s)"]+)', prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in README] == []


def test_the_readme_shows_real_output(capsys):
    command, shown = re.search(r"```console\n\$ bellproof (.*?)\n(.*?)\n```", README, re.DOTALL).groups()
    assert main(command.split()) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert re.search(".*".join(re.escape(" ".join(part.split())) for part in shown.split("...")), printed)


def test_the_course_lists_exactly_the_claims_and_properties():
    listed = {id for claims, _, _ in ROWS for id in names(claims)}
    assert listed == {claim.id for topic in TOPICS for claim in claims_of(topic)}
    assert {id for _, _, check in ROWS for id in names(check)} == {each.id for each in all_properties()}


def test_each_topic_of_the_course_has_a_claim_a_solver_and_a_check():
    for claims, solvers, check in ROWS:
        tests = re.findall(r'\(\.\./(\S+) "(\w+)"\)', check)
        assert names(claims) and names(solvers) and (names(check) or tests), (claims, solvers, check)
        for topic, name in (solver.split(".") for solver in names(solvers)):
            assert name in importlib.import_module(f"bellproof.solvers.{topic}").__all__
        for file, test in tests:
            assert f"def {test}(" in (ROOT / file).read_text("utf-8"), test
