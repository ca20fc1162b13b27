"""What importing costs, what the package declares, and that its public names are documented."""

import ast
import functools
import importlib
import importlib.metadata
import inspect
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from bellproof import cli
from bellproof.derivations.claims.catalogue import TOPICS

ROOT = Path(__file__).parent.parent
PUBLIC = ["bellproof.derivations", "bellproof.checks", *(f"bellproof.solvers.{topic}" for topic in TOPICS)]
NOT_FOR_SOLVERS = {"sympy", "cvxpy", "matplotlib", "hypothesis", "z3", "gymnasium"}


def imported_by(*arguments):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    return set(re.findall(r"\| +(\w+)[\w.]*$", run.stderr, re.MULTILINE))


def test_solvers_load_no_algebra_optimiser_or_plotting():
    loaded = imported_by("-c", f"from bellproof.solvers import {', '.join(TOPICS)}")
    assert "numba" in loaded
    assert not loaded & NOT_FOR_SOLVERS


def test_help_loads_no_heavy_library():
    loaded = imported_by("-m", "bellproof", "--help")
    assert "argparse" in loaded
    assert not loaded & {*NOT_FOR_SOLVERS, "numpy", "scipy", "numba", "mpmath", "joblib", "rich", "pytest"}


@functools.cache
def syntax(file):
    return ast.parse(Path(file).read_bytes())


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["plot"], *extras["gym"]]
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    declared.add("pytest")  # only pytest itself loads the plugin
    imported = set()
    for folder in ("app", "checks", "derivations", "solvers"):
        for node in (node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(syntax(file))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    owners = importlib.metadata.packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"bellproof"}
    assert "numpy" in libraries
    assert not {name for name in libraries if not declared & set(owners.get(name, [name]))}


def undocumented(name, value):
    """Read from the source, because dataclasses and named tuples make up a docstring."""
    if inspect.isclass(value):
        nodes = syntax(inspect.getfile(value)).body
        (node,) = (n for n in nodes if isinstance(n, ast.ClassDef) and n.name == value.__name__)
        if not ast.get_docstring(node):
            yield name
        for member in node.body:
            public = isinstance(member, ast.FunctionDef) and not member.name.startswith("_")
            if public and not any(documents(base, member.name) for base in value.__mro__):
                yield f"{name}.{member.name}"
    elif callable(value) and not value.__doc__:
        yield name


def documents(cls, member):
    return member in vars(cls) and getattr(cls, member).__doc__


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_name_has_a_docstring(package):
    module = importlib.import_module(package)
    assert module.__doc__
    assert [each for name in module.__all__ for each in undocumented(name, getattr(module, name))] == []


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "bellproof", "verify", "--claims-only", "incremental-mean"]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_running_out_of_memory_is_one_message(monkeypatch, capsys):
    monkeypatch.setattr(cli.solve, "run", lambda _: bytearray(2**62))
    assert cli.main(["solve", "huge.pomdp"]) == 2
    assert capsys.readouterr().err == "bellproof solve: there isn't enough memory for this input.\n"


def test_a_name_prints_under_a_legacy_encoding(tmp_path):
    (tmp_path / "θ.py").write_text("def update(mean, x, n):\n    return mean + (x - mean) / n\n")
    command = [sys.executable, "-m", "bellproof", "check", "θ.py:update", "incremental_mean", "--examples=5"]
    run = subprocess.run(
        command, capture_output=True, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert run.stdout.decode().startswith("proved: θ.py:update")


def test_a_file_name_adds_no_line_to_an_error(capsys):
    assert cli.main(["verify", "a\nAll is as claimed.\n.py"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


def test_no_solver_holds_an_assert():
    """pytest rewrites the asserts of a package that has a plugin, and Numba can't compile those."""
    files = (ROOT / "solvers").rglob("*.py")
    assert [
        file.name for file in files if any(isinstance(n, ast.Assert) for n in ast.walk(syntax(file)))
    ] == []
