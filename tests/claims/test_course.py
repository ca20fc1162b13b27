"""The claims that come with bellproof."""

import random
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from sympy import Matrix, MatrixSymbol, Rational, S, Symbol, exp

from bellproof.derivations import Cited, Claim, bandits, evaluate, instances, kalman, read_claims
from bellproof.derivations.claims.catalogue import TOPICS, claim, claims_of
from bellproof.derivations.rendering.formulas import abbreviated
from bellproof.report import catalogue

ROOT = Path(__file__).parents[2]
CLAIMS = [each for topic in TOPICS for each in claims_of(topic)]
SCRIPTS = [name for names in TOPICS.values() for name in names]


@pytest.fixture(scope="module")
def outcomes(course):
    return {o.claim.id: o for section in course.sections.values() for o in section.outcomes}


def test_every_claim_holds_and_every_near_miss_is_refuted(course, outcomes):
    assert course.ok, "\n\n".join(str(outcomes[id]) for id in course.problems)
    assert len(outcomes) == len(CLAIMS)
    assert course.totals()["proved"] >= 80


def test_limits_are_cited_and_never_proved(outcomes):
    cited = {each.id for each in CLAIMS if isinstance(each, Cited)}
    assert cited >= {"ucb1-regret", "lai-robbins", "robbins-monro", "robust-regret", "q-learning-convergence"}
    assert {outcomes[id].verdict for id in cited} == {"cited"}


@pytest.mark.parametrize(
    ("id", "words"),
    [
        ("softmax-log-gradient", "slides"),
        ("regret-decomposition", "slides"),
        ("separation", "slides"),
        ("steps-telescoped", "notes"),
        ("td-error-zero-mean", "notes"),
        ("q-sample", "notes"),
        ("certainty-equivalence-error", "slides"),
        ("td-step-closer", "below 2"),
        ("baseline-variance", "good baseline"),
        ("baseline-invariance", "depend on the arm"),
        ("baseline-invariance", "past rewards"),
        ("epsilon-greedy-normalised", "tie-break"),
        ("policy-evaluation", "discount below 1"),
        ("robbins-monro", "bounded variance"),
        ("sgd-convergence", "convex"),
        ("sarsa-convergence", "epsilon tending to 0"),
        ("q-learning-convergence", "every pair"),
        ("epsilon-greedy-linear-regret", "constant epsilon"),
        ("ucb1-regret", "[0, 1]"),
        ("lai-robbins", "consistent"),
        ("lai-robbins", "limit"),
        ("belief-update", "positive probability"),
        ("optimistic-estimate", "at least one play"),
    ],
)
def test_each_error_and_omission_of_the_course_has_a_counterexample(outcomes, id, words):
    (result,) = [found for v, found in outcomes[id].near_misses + outcomes[id].needs if words in v.title]
    assert result.verdict == "refuted"
    assert result.counterexample.lhs != result.counterexample.rhs


def test_known_values():
    b = bandits
    uniform = {b.K: 2, b.k: 1, b.l: 1, b.theta: lambda arm: 0}
    assert evaluate(claim("softmax-log-gradient").rhs, uniform) == Rational(1, 2)
    assert evaluate(claim("softmax-jacobian").rhs, uniform) == Rational(1, 4)
    far = {**uniform, b.theta: lambda arm: 1004 - 2 * arm}
    assert (evaluate(claim("softmax-shift").rhs, far) - 1 / (1 + exp(-2))).simplify() == 0
    two_arms = {b.q: Rational(9, 10), b.mu[1]: 1, b.mu[2]: 0}
    variances = [
        evaluate(claim("baseline-variance").lhs, {**two_arms, b.nu: nu}) for nu in (0, Rational(9, 10))
    ]
    assert variances == [Rational(9, 10000), Rational(576, 10000)]
    assert evaluate(claim("separation-scalar").lhs, {kalman.xhat: 2}) == 9


def test_instances_against_known_values():
    assert instances.expected_ucb1_regret(3) == Fraction(81, 200)
    assert instances.expected_ucb1_regret(5) == Fraction(5979, 10000)
    assert instances.tiger_by_beliefs(Fraction(1, 2), 3) == Fraction(-23098, 10000)
    assert instances.optimal_cost(S.One) == S.GoldenRatio.expand(func=True)


def test_the_learning_instance_can_fail():
    assert instances.learning_error(lambda row, _: max(row), greedy=False, optimal=True) > Fraction(1, 2)


def point(expression):
    """Size 2, and unremarkable values for each matrix and number."""
    draw = random.Random(0).randrange
    matrices = sorted(expression.atoms(MatrixSymbol), key=str)
    values = {s: 2 if s.is_integer else draw(1, 99) for s in sorted(expression.atoms(Symbol), key=str)}
    shapes = ([S(length).subs(values) for length in matrix.shape] for matrix in matrices)
    entries = (Matrix(*shape, lambda *_: draw(-99, 99)) for shape in shapes)
    return values | dict(zip(matrices, entries, strict=True))


@pytest.mark.parametrize(
    "each", [c for c in CLAIMS if isinstance(c, Claim) and c.notation], ids=lambda c: c.id
)
def test_short_names_stand_for_what_was_proved(each):
    for line in each.chain.lines:
        restored = abbreviated(line.expression, each.notation)
        assert not any(line.expression.has(name) for name in each.notation)
        restored = restored.xreplace(each.notation)
        if restored != line.expression:  # SymPy nests products of matrices as they were built
            assert evaluate(restored, point(line.expression)) == evaluate(
                line.expression, point(line.expression)
            )


def test_an_unknown_id_or_topic_is_refused():
    with pytest.raises(ValueError, match="--list"):
        claim("no-such-claim")
    with pytest.raises(ValueError, match="bandits"):
        claims_of("no-such-topic")


def test_the_catalogue_is_current(course):
    page = (ROOT / "docs" / "claims.md").read_text("utf-8")
    assert page == catalogue.page(course), "run: python -m bellproof.report.catalogue > docs/claims.md"


@pytest.mark.slow
def test_no_stated_claim_is_missing_from_the_topics():
    scripts = {file.stem: file for file in (ROOT / "derivations").glob("*.py")}
    assert set(scripts) - {"__init__", "instances"} == set(SCRIPTS)
    assert [each.id for name in SCRIPTS for each in read_claims(scripts[name])] == [c.id for c in CLAIMS]


def test_a_script_prints_its_derivation():
    script = [sys.executable, ROOT / "derivations" / "bandits.py", "softmax-log-gradient"]
    done = subprocess.run(script, capture_output=True, encoding="utf-8", check=True)
    assert "= δ(k,l) - p(l)" in done.stdout
    assert "Near miss, refuted" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_every_script_runs(name):
    done = subprocess.run(
        [sys.executable, ROOT / "derivations" / f"{name}.py"], capture_output=True, check=True
    )
    assert b"Proved." in done.stdout
