"""The trial on other people's code, as docs/libraries.md reports it. A library that is absent is skipped."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "libraries.md").read_text("utf-8")
TRIALS = re.findall(r"^```py title=\"([\w.]+)\"\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_page_holds_the_trials():
    assert len(TRIALS) == PAGE.count("```py ") > 0


@pytest.mark.slow
@pytest.mark.parametrize(("module", "code"), TRIALS, ids=[module for module, _ in TRIALS])
def test_library_gets_the_verdicts_shown(module, code):
    pytest.importorskip(module)
    assert "assert" in code
    exec(compile(code, module, "exec"), {"__name__": "trial"})
