"""Reading the claims of a Python file, and printing them when it is run as a script."""

import contextlib
import io
import os
import runpy
import sys
import traceback
from collections import Counter
from pathlib import Path

from bellproof.derivations.claims.outcome import Outcome, verify
from bellproof.derivations.claims.statement import Cited, Claim, recording

EXAMPLE = 'Claim("an-id", "A title", lhs, equals(rhs, "why"))'


def read_claims(path: str | os.PathLike[str]) -> list[Claim | Cited]:
    """Run a Python file, and return the claims that it states, in order. Claims that it imports are left out.

    The file runs as any script does, with the user's rights. What it prints goes to standard error.
    """
    file = Path(path)
    if not file.is_file():
        raise ValueError(f"There is no file {file}.")
    folder = str(file.resolve().parent)
    sys.path.insert(0, folder)
    try:
        with recording() as stated, contextlib.redirect_stdout(sys.stderr):
            runpy.run_path(str(file), run_name="bellproof_claims")
    except (Exception, SystemExit) as error:
        raise ValueError(_failure(file, error)) from error
    finally:
        sys.path.remove(folder)
    claims = [claim for claim in stated if claim.script == str(file)]
    if not claims:
        raise ValueError(f"{file} states no claim. Write one at its top level: {EXAMPLE}.")
    for id, times in Counter(claim.id for claim in claims).items():
        if times > 1:
            raise ValueError(f"{file} has {times} claims with the id {id}. Give each its own.")
    return claims


def present(path: str) -> None:
    """Print each derivation of a script, or those whose ids are on the command line: `present(__file__)`.

    Exits with status 1 if anything isn't as claimed, and 2 if a claim is misstated.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # Greek letters are beyond a legacy encoding
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        claims = {claim.id: claim for claim in read_claims(path)}
        if unknown := [id for id in sys.argv[1:] if id not in claims]:
            raise ValueError(f"{path} has no claim {unknown[0]}. It has {', '.join(claims)}.")
        known: dict[Claim | Cited, Outcome] = {}
        for id in sys.argv[1:] or claims:
            print(verify(claims[id], known), end="\n\n", flush=True)
    except ValueError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    if not all(outcome.ok for outcome in known.values()):
        sys.exit(1)


def _failure(file: Path, error: BaseException) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
    ]
    place = f"{file}, line {lines[-1]}" if lines else str(file)
    if isinstance(error, SystemExit):
        return f'{place}: the file exits as it is read. Put that under `if __name__ == "__main__":`.'
    return f"{place}: {error if type(error) is ValueError else f'{type(error).__name__}: {error}'}"
