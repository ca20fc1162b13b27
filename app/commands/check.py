"""Check your own function against a proved formula: prove it, or show a small input that breaks it."""

import argparse
import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from typing import Any

IMPORT_FACTOR = 3
"""Importing a submission may take this many times `--timeout`, and GRACE more."""
GRACE = 4.0
"""Seconds in which the worker may notice a slow call and report it, before it is stopped from outside."""
OWN_WORK = 300.0
"""Seconds that the worker may spend without calling the submission."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It runs the code with your rights, in a process of its own. That is no sandbox."
    add = parser.add_argument
    add("function", nargs="?", metavar="MODULE:FUNCTION", help="the function; FILE.py:FUNCTION works too")
    add("specification", nargs="?", metavar="SPEC", help="a name from --list, or FILE.py:NAME for your own")
    add("--sense", choices=("min", "max"), help="min for costs, max for rewards")
    add(
        "--convention", action="append", default=[], metavar="NAME", help="a convention that the code follows"
    )
    add("--tol", type=float, help="the absolute accuracy of an iterative solver")
    add("--examples", type=int, metavar="N", help="how many inputs to generate")
    add("--seed", type=int, default=0, help="the same seed gives the same report (default 0)")
    add("--timeout", type=float, default=10.0, metavar="SECONDS", help="the limit on one call (default 10)")
    add("--format", choices=("text", "json", "markdown"), default="text", type=str.lower)
    add("--list", action="store_true", help="list the specifications and their conventions")


def run(arguments: argparse.Namespace) -> int:
    if arguments.list:
        _list(arguments.format)
        return 0
    source, _, name = (arguments.function or "").rpartition(":")
    if not (source and name and arguments.specification):
        raise ValueError(
            "Give a function and a specification, as in `agent.py:update td_update`. See --list."
        )
    if arguments.seed < 0:
        raise ValueError(f"--seed is {arguments.seed}; expected a whole number of at least 0.")
    if not 0 < arguments.timeout <= 1e6:
        raise ValueError(f"--timeout is {arguments.timeout}; expected a positive number of seconds.")
    options = {key: getattr(arguments, key) for key in ("sense", "tol", "examples", "timeout")}
    options["rng"] = arguments.seed
    options["convention"] = ",".join(arguments.convention).replace(",", " ").split()
    request = {"target": arguments.function, "specification": arguments.specification, "options": options}
    message = _supervise(request, arguments.timeout)
    if "refused" in message:
        raise ValueError(message["refused"])
    _show(arguments.format, message["report"], message["text"])
    return 0 if message["report"]["ok"] else 1


def _show(format: str, data: Any, text: str) -> None:
    if format == "markdown":  # an indented block, which nothing inside can close
        text = "\n".join(f"    {line}" for line in text.splitlines())
    print(json.dumps(data, indent=2) if format == "json" else text)


def _list(format: str) -> None:
    from bellproof.checks.specs import SPECIFICATIONS

    data, lines = [], []
    for each in SPECIFICATIONS.values():
        conventions = {name: variant.description for name, variant in each.conventions.items()}
        facts = {name: getattr(each, name) for name in ("name", "returns", "claim", "needs_sense")}
        data.append({**facts, "arguments": list(each.arguments), "conventions": conventions})
        lines.append(f"{each!r}{'   needs --sense' if each.needs_sense else ''}")
        lines += [f"    --convention {name}: {description}" for name, description in conventions.items()]
    _show(format, {"specifications": data}, "\n".join(lines))


def _supervise(request: dict[str, Any], timeout: float) -> dict[str, Any]:
    """The worker's last message. If it dies or falls silent, that is the verdict on what it was running."""
    command = [sys.executable, "-P", "-m", "bellproof.checks.worker", json.dumps(request)]
    null = subprocess.DEVNULL
    worker = subprocess.Popen(
        command, stdin=null, stdout=subprocess.PIPE, stderr=null, start_new_session=True
    )
    lines: queue.Queue[bytes] = queue.Queue()

    def listen() -> None:
        assert worker.stdout is not None
        with worker.stdout:
            for line in worker.stdout:
                lines.put(line)
        lines.put(b"")

    threading.Thread(target=listen, daemon=True).start()
    patience = {"call": timeout + GRACE, "import": IMPORT_FACTOR * timeout + GRACE, None: OWN_WORK}
    message: dict[str, Any] = {"refused": "The checking process <fate>.", "running": None}
    try:
        while line := lines.get(timeout=patience[message["running"]]):
            message = json.loads(line)
            if "running" not in message:
                return message
        status = worker.wait(GRACE)
        fate = f"ended the process with status {status}" if status >= 0 else f"was ended by signal {-status}"
    except (queue.Empty, subprocess.TimeoutExpired):
        limit = timeout if message["running"] == "call" else patience[message["running"]]
        fate = f"did not return within {limit:g} s"
    finally:
        _stop(worker)
    return json.loads(json.dumps(message).replace("<fate>", fate))


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    """End the worker, and any process that the submission has started."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.pid, signal.SIGKILL)
    worker.kill()
    worker.wait()
