"""Show that the tests can fail: make one small change after another, and list those that they miss.

A campaign is a TOML file in this folder:

    sources = ["solvers/mdp/bellman.py", "solvers/mdp/rows.py:depth"]   # whole files, or functions
    tests = ["tests/mdp/test_backups.py"]                               # pytest's arguments
    compile = false   # run kernels as Python; if true, compile each mutant of a kernel
    seconds = 1       # a mutant has survived once its tests have used this much processor time

    [[same]]          # survivors that change no result, only the time taken or the way there
    why = "..."
    mutants = ["..."]

    [[safe]]          # survivors that change a result, but never to a false one; they count as missed
    why = "..."
    mutants = ["..."]

Any other survivor fails the run. A caught mutant is remembered in .mutation/ until its function changes.
"""

import argparse
import ast
import os
import sys
import tomllib
from collections import Counter
from pathlib import Path

from tests.mutation.mutants import mutants

FOLDER = Path(__file__).parent
ROOT = FOLDER.parent.parent
TARGET = 0.95


def read(name):
    """A campaign, its syntax trees, its (path, mutant) pairs, and its survivors' labels."""
    campaign = tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8"))
    trees, wanted = {}, []
    for source in campaign["sources"]:
        file, _, function = source.partition(":")
        path = ROOT / file
        tree = trees.setdefault(path, ast.parse(path.read_text("utf-8")))
        found = [m for m in mutants(tree, path.stem) if not function or function in m.function.split(".")]
        if not found:
            raise SystemExit(f"There is nothing to change in {source}.")
        wanted += [(path, mutant) for mutant in found]
    labels = {
        mutant: kind
        for kind in ("same", "safe")
        for group in campaign.get(kind, [])
        for mutant in group["mutants"]
    }
    return campaign, trees, wanted, labels


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.mutation", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("campaign", choices=sorted(file.stem for file in FOLDER.glob("*.toml")))
    parser.add_argument("--only", default="", help="try only the mutants whose names contain this")
    parser.add_argument("--afresh", action="store_true", help="try the caught and the explained ones again")
    parser.add_argument("--tally", action="store_true", help="run nothing; count what is known")
    parser.add_argument("--tests", nargs="+", help="run these instead of the campaign's tests")
    arguments = parser.parse_args()
    campaign, trees, wanted, labels = read(arguments.campaign)
    log = ROOT / ".mutation" / f"{arguments.campaign}.txt"
    log.parent.mkdir(exist_ok=True)
    log.touch()
    known = dict(line.rsplit("\t", 1) for line in log.read_text("utf-8").splitlines())

    def state(mutant):
        outcome = known.get(f"{mutant.digest} {mutant.name}", "untried")
        return outcome if outcome in ("caught", "untried") else labels.get(mutant.name, "unexplained")

    def report(path, mutant, outcome):
        known[f"{mutant.digest} {mutant.name}"] = outcome
        with log.open("a", encoding="utf-8") as file:
            print(f"{mutant.digest} {mutant.name}\t{outcome}", file=file)
        if state(mutant) == "unexplained":
            print(f"{outcome}, line {mutant.node.lineno}: {mutant.name}", file=sys.__stdout__, flush=True)

    chosen = [(path, mutant) for path, mutant in wanted if arguments.only in mutant.name]
    due = [pair for pair in chosen if arguments.afresh or state(pair[1]) in ("untried", "unexplained")]
    if arguments.tally:
        for _, mutant in chosen:
            if state(mutant) == "unexplained":
                print(f"line {mutant.node.lineno}: {mutant.name}")
    elif due:
        compiles = campaign.get("compile", False)
        os.environ.update(NUMBA_DISABLE_JIT=str(int(not compiles)), OPENBLAS_NUM_THREADS="1")
        import pytest

        from tests.mutation.trial import Trial

        trial = Trial(trees, due, campaign.get("seconds", 1), compiles, report)
        options = ["-qq", "--tb=no", "--no-summary", "-pno:cacheprovider", "-pno:xdist", "-pno:faulthandler"]
        if status := pytest.main([*options, *(arguments.tests or campaign["tests"])], [trial]):
            sys.exit(status)
    for name in sorted(labels.keys() - {mutant.name for _, mutant in wanted if state(mutant) != "caught"}):
        print(f"needs no explanation: {name}")
    counts = Counter(state(mutant) for _, mutant in chosen)
    share = counts["caught"] / max(1, len(chosen) - counts["same"])
    print(f"{len(chosen)} mutants: {', '.join(f'{n} {kind}' for kind, n in counts.most_common())}.")
    print(f"Of those that change a result, {share:.1%} are caught.")
    sys.exit(share < TARGET or counts["unexplained"] + counts["untried"] > 0)


if __name__ == "__main__":
    main()
