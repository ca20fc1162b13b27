"""Verdicts on random claims, true and subtly false, held against an independent evaluator."""

import contextlib
import random
from collections import Counter
from fractions import Fraction

import pytest

from bellproof.derivations.prover import prove
from tests.prover.generators import KINDS, Author, recipes
from tests.prover.oracle import NoValue, Point, is_semidefinite, point_of, related
from tests.prover.symbols import m, n
from tests.prover.unaudited import argued

pytestmark = pytest.mark.slow

SIZES = [(1, 1), (2, 2), (1, 2), (2, 1), (3, 2), (3, 3)]
POOLS = [
    [Fraction(top, 4) for top in range(-7, 8) if top],
    [Fraction(value) for value in (-1, 0, 0, 1)],
    [Fraction(top, 3) for top in range(-4, 5)],
]


def holds(claim, point, scope):
    lhs, rhs = point(claim.lhs, scope), point(claim.rhs, scope)
    return is_semidefinite(lhs - rhs, False) if claim.relation == "⪰" else related(claim.relation, lhs, rhs)


def own_indices(claim):
    return (claim.lhs.free_symbols | claim.rhs.free_symbols) & set(claim.where)


def outcomes(claim):
    """Whether the claim holds, at each of some small points that meet its hypotheses."""
    rng = random.Random(0)
    for pool in POOLS:
        for sizes in SIZES:
            values = dict(zip((n, m), map(Fraction, sizes), strict=True))
            point = Point(values, lambda pool=pool: rng.choice(pool), recipes(claim))
            with contextlib.suppress(NoValue):
                assert point.meets(**claim.setting), f"The recipes don't meet the hypotheses of {claim}"
                scopes = point.scopes(own_indices(claim), claim.setting["where"])
                yield from (holds(claim, point, scope) for scope in rng.sample(scopes, min(2, len(scopes))))


def verdict(claim):
    """The prover's verdict, with any counterexample checked."""
    result = prove(*claim.stated, **claim.setting)
    if result.verdict == "refuted":
        point, indices = point_of(result.counterexample), own_indices(claim)
        scope = {index: point(index) for index in indices}
        assert scope in point.scopes(indices, claim.setting["where"]), f"Out of range: {result}"
        assert point.meets(**claim.setting), f"A hypothesis fails: {result}"
        assert not holds(claim, point, scope), f"The sides aren't separated: {result}"
    return str(result.verdict)


def judged(kind, seed):
    """A true claim and a slip in it, each with what it is and the verdict on it."""
    author = Author(f"{kind} {seed}")
    claim = author.claim(kind)
    assert all(outcomes(claim)), f"The generator is wrong: {claim}"
    yield claim, "true", verdict(claim)
    for wrong in (author.slip(claim) for _ in range(5)):
        if not all(outcomes(wrong)):
            assert not argued(*wrong.stated, work=15_000, **wrong.setting), f"An unsound proof: {wrong}"
            yield wrong, "false", verdict(wrong)
            break


@pytest.mark.parametrize("seeds", [range(5), range(5, 11)], ids=str)
def test_no_verdict_is_wrong_and_few_are_missing(seeds):
    cases = [case for seed in seeds for kind in KINDS for case in judged(kind, seed)]
    assert not [case for case in cases if case[1:] in (("true", "refuted"), ("false", "proved"))]
    count = Counter(truth for _, truth, _ in cases) + Counter(found for *_, found in cases)
    missed = [case for case in cases if case[2] == "undecided"]
    assert count["false"] >= 0.9 * count["true"]
    assert count["proved"] >= 0.9 * count["true"], missed
    assert count["refuted"] >= 0.95 * count["false"], missed
