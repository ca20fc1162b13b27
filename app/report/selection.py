"""From the words on the command line to claims and properties."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bellproof.derivations import Cited, Claim, read_claims
from bellproof.derivations.claims.catalogue import TOPICS, claims_of


@dataclass
class Selection:
    """What to run, each thing once and in the order asked for."""

    claims: dict[Claim | Cited, str] = field(default_factory=dict)
    """Each claim's topic, or its file."""
    properties: dict[str, Any] = field(default_factory=dict)
    """By id."""
    named: set[str] = field(default_factory=set)
    """The ids that were asked for one by one, and are shown in full."""


def select(targets: Sequence[str], *, properties: bool = True) -> Selection:
    """A topic, a script's name or a claim's id brings the properties that test those claims."""
    chosen, files = Selection(), set()
    for target in targets or TOPICS:
        if target.lower().endswith(".py"):
            if (file := Path(target).resolve()) not in files:
                chosen.claims |= dict.fromkeys(read_claims(target), target)
            files.add(file)
        else:
            _add(chosen, target, _all_properties() if properties else [])
    return chosen


def _add(chosen: Selection, target: str, properties: list[Any]) -> None:
    word = target.lower()
    claims = dict(_matching(word))
    ids = {claim.id for claim in claims}
    tests = [each for each in properties if word in (each.id.lower(), each.topic) or each.claim in ids]
    if not claims and not tests:
        known = [*TOPICS, *(c.id for topic in TOPICS for c in claims_of(topic)), *(p.id for p in properties)]
        close = difflib.get_close_matches(word, known)
        raise ValueError(
            f"{target!r} is no claim, property, topic or .py file."
            + (f" Did you mean {' or '.join(close)}?" if close else "")
            + " `bellproof verify --list` shows them all."
        )
    chosen.claims |= claims
    chosen.properties |= {each.id: each for each in tests}
    chosen.named |= ids & {word}


def _matching(word: str) -> Iterator[tuple[Claim | Cited, str]]:
    """Topics are read one at a time, and no further than needed."""
    home = [topic for topic, scripts in TOPICS.items() if word in scripts]
    for topic in home or TOPICS:
        found = [claim for claim in claims_of(topic) if word in (topic, claim.id, Path(claim.script).stem)]
        yield from ((claim, topic) for claim in found)
        if found:
            return


def _all_properties() -> list[Any]:
    from bellproof.checks.properties import all_properties

    return list(all_properties())
