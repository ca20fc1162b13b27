"""Run the benchmarks, and write their tables into docs/performance.md."""

import argparse
import importlib
import pkgutil
import re
from pathlib import Path

from benchmarks.timing import Row

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"
HEADER = "| Workload | bellproof | Fastest peer | Its time | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def line(row: Row) -> str:
    theirs = ratio = ""
    if row.peer_seconds is not None:
        times = row.peer_seconds / row.seconds
        theirs, ratio = duration(row.peer_seconds), f"{times:,.{0 if times >= 20 else 2}f}x"
    cells = (row.workload, duration(row.seconds), row.peer, theirs, ratio, row.target, row.note)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    names = [
        m.name.removeprefix("time_") for m in pkgutil.iter_modules([str(FOLDER)]) if m.name[:5] == "time_"
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument(
        "--dry-run", action="store_true", help="print the tables, and leave the page as it is"
    )
    arguments = parser.parse_args()
    for name in arguments.topics or names:
        module = importlib.import_module(f"benchmarks.time_{name}")
        title, _, method = (module.__doc__ or name).partition("\n")
        lines = [f"## {title.rstrip('.')}\n\n{method.strip()}\n\n{HEADER}"]
        print(lines[0], flush=True)
        for row in module.rows():
            lines.append(line(row))
            print(lines[-1], flush=True)
        if not arguments.dry_run:
            opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
            page = PAGE.read_text(encoding="utf-8")
            before, *after = re.split(f"{opening}.*{closing}", page, flags=re.DOTALL)
            section = "\n".join([opening, *lines, "", closing])
            PAGE.write_text(before + (section + after[0] if after else f"\n{section}\n"), encoding="utf-8")


main()
