"""The disk cache of compiled code notices a change to anything that a kernel imports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bellproof.solvers.common import compiled

KERNEL = "from bellproof.solvers.common.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


@pytest.mark.parametrize(
    "line",
    [
        "from bellproof.solvers.topic.leaf import value",
        "from bellproof.solvers.topic import leaf",
        "from bellproof.solvers.topic import (\n    other,\n    leaf as renamed,\n)",
        "from bellproof.solvers.topic import value",
        "from bellproof.solvers import topic",
    ],
)
def test_the_stamp_follows_each_form_of_import(line, tmp_path, monkeypatch):
    def stamp_after(name, text):
        (tmp_path / name).write_text(text)
        compiled._read.cache_clear()
        return compiled.source_stamp.__wrapped__(tmp_path / "caller.py")

    monkeypatch.setattr(compiled, "_SOLVERS", tmp_path)
    (tmp_path / "topic").mkdir()
    (tmp_path / "topic" / "__init__.py").write_text("from bellproof.solvers.topic.leaf import value\n")
    (tmp_path / "topic" / "other.py").write_text("")
    (tmp_path / "caller.py").write_text(line)
    first = stamp_after("topic/leaf.py", "value = 1")
    assert stamp_after("unrelated.py", "value = 2") == first
    assert stamp_after("topic/leaf.py", "value = 2") != first


@pytest.mark.slow
def test_a_changed_callee_is_recompiled_and_an_unchanged_one_is_not(tmp_path):
    solvers = tmp_path / "bellproof" / "solvers"
    (solvers / "common").mkdir(parents=True)
    for package in (solvers.parent, solvers, solvers / "common"):
        (package / "__init__.py").touch()
    shutil.copy(Path(compiled.__file__), solvers / "common")
    for name, callee in (("top", "middle"), ("middle", "leaf")):
        line = f"from bellproof.solvers.{callee} import {callee}"
        (solvers / f"{name}.py").write_text(KERNEL.format(line, name, f"{callee}()"))

    def run(value):
        (solvers / "leaf.py").write_text(KERNEL.format("", "leaf", value))
        script = "from bellproof.solvers.top import top; print(top(), len(top.stats.cache_hits))"
        environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, env=environment).split()

    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
