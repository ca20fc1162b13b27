"""The process in which `bellproof check` runs a submission, so that the command outlives whatever it does.

It takes a request as JSON in its one argument, and writes one JSON message a line. A message with `running`
("import", "call" or null) holds the report to give if nothing more is heard. The last message holds the
final `report` and its `text`, or says why the request was `refused`.
"""

import functools
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from bellproof.checks import calling
from bellproof.checks.engine import check, find
from bellproof.checks.kinds import Case
from bellproof.checks.report import Counterexample, Report, reproduction
from bellproof.checks.specification import Specification
from bellproof.derivations.prover.result import Verdict

FATE = "<fate>"
"""Stands in a provisional report for what became of the process."""


class Missing(ValueError):
    """The module, file or name isn't there: the command is at fault, not the submission."""


def load(target: str) -> Any:
    """The object that `MODULE:NAME` or `FILE.py:NAME` names. A `__main__` block isn't run."""
    source, _, name = target.rpartition(":")
    if _is_file(source):
        path = Path(source).resolve()
        if not path.is_file():
            raise Missing(f"There is no file {source}.")
        sys.path.insert(0, str(path.parent))
        loader = SourceFileLoader(f"bellproof_submission_{len(sys.modules)}", str(path))
        specification = importlib.util.spec_from_loader(loader.name, loader)
        assert specification is not None
        module = sys.modules[loader.name] = importlib.util.module_from_spec(specification)
        loader.exec_module(module)
    else:
        try:
            module = importlib.import_module(source)
        except ModuleNotFoundError as error:
            if f"{source}.".startswith(f"{error.name}."):
                raise Missing(f"There is no module {source}. For a file, write {source}.py:{name}.") from None
            raise
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise Missing(f"{source} has no {name}.") from None


def _is_file(source: str) -> bool:
    return source.lower().endswith(".py") or not all(part.isidentifier() for part in source.split("."))


def _with_code(target: str, counterexample: Counterexample) -> Counterexample:
    source, _, name = target.rpartition(":")
    head = name.partition(".")[0]
    imports = f"from {source} import {head}"
    if _is_file(source):
        imports = f"import runpy, sys\nsys.path.insert(0, {str(Path(source).parent)!r})\n"
        imports += f"{head} = runpy.run_path({source!r})[{head!r}]"
    return replace(
        counterexample, code=reproduction(imports, name, counterexample.inputs, counterexample.problem)
    )


def serve(target: str, specification: str, options: dict[str, Any], send: Callable[..., None]) -> Report:
    """Load the submission and check it."""
    found = load(specification) if ":" in specification else find(specification)
    if not isinstance(found, Specification):
        raise ValueError(f"{specification} isn't a specification. Make one with bellproof.checks.specify.")
    found.under(options["sense"], options["convention"])
    blank = Report(Verdict.UNDECIDED, target, found.name, found.claim, seed=options["rng"])
    send(replace(blank, reason=f"on being imported, it {FATE}"), running="import")
    try:
        function = load(target)
    except (Missing, KeyboardInterrupt):
        raise
    except BaseException as error:
        return replace(blank, reason=f"on being imported, it raised {calling.describe(error)}")
    if not callable(function):
        raise ValueError(f"{target} is of type {type(function).__name__}, not a function.")

    def announce(case: Case | None) -> None:
        if case is None:
            send(replace(blank, reason=f"between calls, it {FATE}"), running=None)
        else:
            counterexample = _with_code(target, Counterexample(calling.handed_over(case), None, None, FATE))
            send(replace(blank, verdict=Verdict.REFUTED, counterexample=counterexample), running="call")

    calling.onlooker.set(announce)
    announce(None)
    report = replace(check(function, found, **options), function=target)
    return replace(report, counterexample=report.counterexample and _with_code(target, report.counterexample))


def main() -> None:
    """Keep standard output for the messages. What the submission prints is dropped."""
    request = json.loads(sys.argv.pop())
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.path.insert(0, os.getcwd())
    sys.dont_write_bytecode = True

    def send(report: Report, **more: Any) -> None:
        print(json.dumps({"report": report.to_json(), "text": str(report), **more}), file=channel)

    try:
        send(serve(**request, send=send))
    except Exception as error:
        why = str(error) if isinstance(error, ValueError) else calling.describe(error)
        print(json.dumps({"refused": why}), file=channel)


if __name__ == "__main__":
    main()
