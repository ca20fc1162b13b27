"""Claims

Every claim that comes with bellproof is verified once: each step of its chain is proved, and each near miss
and condition is refuted. This happens in a new process, so that no cache is warm; reading the scripts is
timed apart. The peer is SymPy's `simplify(lhs - rhs)` after `doit`, on the four named identities; it is
given the hypotheses as substitutions, and the note says how many it settles.
"""

import multiprocessing
import statistics
import time
from collections.abc import Iterator

import sympy

from bellproof.derivations import Claim, verify
from bellproof.derivations.claims.catalogue import TOPICS, claim, claims_of
from benchmarks.timing import Row

NAMED = ("softmax-log-gradient", "baseline-invariance", "incremental-mean", "bellman-q-v")


def time_everything() -> tuple[float, dict[str, float]]:
    """Seconds to read the scripts, and to verify each claim."""
    began = time.perf_counter()
    claims = [each for topic in TOPICS for each in claims_of(topic)]
    reading, seconds = time.perf_counter() - began, {}
    known: dict = {}
    for each in claims:
        began = time.perf_counter()
        outcome = verify(each, known)
        seconds[each.id] = time.perf_counter() - began
        if not outcome.ok:
            raise AssertionError(str(outcome))
    return reading, seconds


def sympy_settles(each: Claim) -> bool:
    try:
        difference = (each.lhs - each.rhs).doit()
        for hypothesis in each.chain.given:
            difference = difference.subs(hypothesis.lhs, hypothesis.rhs)
        return bool(sympy.simplify(difference) == 0)
    except StopIteration:  # SymPy 1.14 raises this from within, on baseline-invariance
        return False


def time_named(ours: bool) -> tuple[float, int]:
    """Seconds for the four statements, end to end, and how many were settled."""
    claims = [claim(id) for id in NAMED]
    bare = [Claim(c.id, c.title, c.lhs, c.rhs, where=c.chain.where, given=c.chain.given) for c in claims]
    began = time.perf_counter()
    settled = sum(verify(each).ok if ours else sympy_settles(each) for each in bare)
    return time.perf_counter() - began, settled


def rows() -> Iterator[Row]:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        reading, seconds = fresh.apply(time_everything)
        (ours, proved), (theirs, settled) = (fresh.apply(time_named, (side,)) for side in (True, False))
    slowest = max(seconds, key=seconds.__getitem__)
    yield Row(f"All {len(seconds)} claims, with their near misses", sum(seconds.values()), target="10 s")
    yield Row("The median claim", statistics.median(seconds.values()), target="50 ms")
    yield Row("The slowest claim", seconds[slowest], note=slowest)
    yield Row("Reading the derivation scripts", reading)
    yield Row(
        "The four named identities", ours, "SymPy", theirs, note=f"{proved} proved; SymPy settles {settled}"
    )
