"""Run the benchmarks, and write their tables into docs/performance.md."""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import Row, duration

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"
COLUMNS = ("Workload", "bellproof", "Fastest peer", "Its time", "Ratio", "Target", "Note")


def cells(row: Row) -> tuple[str, ...]:
    theirs = ratio = ""
    if row.peer_seconds is not None:
        times = row.peer_seconds / row.seconds
        theirs, ratio = duration(row.peer_seconds), f"{times:,.{0 if times >= 20 else 2}f}x"
    return row.workload, duration(row.seconds), row.peer, theirs, ratio, row.target, row.note


def line(row: Row | tuple[str, ...]) -> str:
    return f"| {' | '.join(cells(row) if isinstance(row, Row) else row)} |"


def run(name: str, *, dry: bool) -> None:
    """Time one topic, and replace its section of the page."""
    module = importlib.import_module(f"benchmarks.time_{name}")
    title, _, method = (module.__doc__ or name).partition("\n")
    columns = getattr(module, "COLUMNS", COLUMNS)
    lines = [f"## {title.rstrip('.')}\n\n{method.strip()}\n\n{line(columns)}\n{'|---' * len(columns)}|"]
    print(lines[0], flush=True)
    for row in module.rows():
        lines.append(line(row))
        print(lines[-1], flush=True)
    if not dry:
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        page = PAGE.read_text(encoding="utf-8")
        before, *after = re.split(f"{opening}.*{closing}", page, flags=re.DOTALL)
        section = "\n".join([opening, *lines, "", closing])
        PAGE.write_text(before + (section + after[0] if after else f"\n{section}\n"), encoding="utf-8")


def main() -> None:
    names = sorted(file.stem.removeprefix("time_") for file in FOLDER.glob("time_*.py"))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument(
        "--dry-run", action="store_true", help="print the tables, and leave the page as it is"
    )
    arguments = parser.parse_args()
    topics = arguments.topics or names
    if unknown := [name for name in topics if name not in names]:
        parser.error(f"no benchmark is called {unknown[0]!r}; choose from {', '.join(names)}")
    if len(topics) == 1:
        run(topics[0], dry=arguments.dry_run)
        return
    # One process a topic, so that none inherits another's imports, thread pools or memory.
    command = [sys.executable, "-m", "benchmarks", *["--dry-run"] * arguments.dry_run]
    if failed := [name for name in topics if subprocess.run([*command, name]).returncode]:
        sys.exit(f"Failed, and left as they were on the page: {', '.join(failed)}.")


main()
