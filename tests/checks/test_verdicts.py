"""Faults are refuted and named, and correct code passes however it is written."""

import contextlib

import numpy as np
import pytest

from bellproof.checks import SPECIFICATIONS, check
from bellproof.checks.judging import Judge
from bellproof.checks.strategies import sample
from tests.checks import conventional, right, wrong
from tests.checks.mutants import mutants

QUICK = {"incremental_mean", "q_learning_update", "gae"}


def each(rows, quick=QUICK):
    marks = [() if row[1] in quick else pytest.mark.slow for row in rows]
    return [pytest.param(*row, id=row[0].__name__, marks=mark) for row, mark in zip(rows, marks, strict=True)]


def test_every_specification_has_a_correct_version():
    assert set(right.PLAIN) == set(SPECIFICATIONS)


@pytest.mark.parametrize(("function", "specification", "options"), each(right.RIGHT))
def test_correct_code_passes(function, specification, options):
    report = check(function, specification, **options)
    assert report.ok, report


@pytest.mark.parametrize(("function", "specification", "options"), each(right.SINGLE, {"softmax"}))
def test_single_precision_passes(function, specification, options):
    report = check(function, specification, **options)
    assert report.verdict == "tested", report


@pytest.mark.parametrize(("function", "specification", "options", "hint"), each(wrong.WRONG))
def test_fault_is_refuted_and_named(function, specification, options, hint):
    report = check(function, specification, **options)
    assert report.verdict == "refuted"
    assert hint in " ".join(report.hints)
    assert not report
    if "value" in report.counterexample.problem:  # the evidence stands by a separate implementation
        plain, declared = right.PLAIN[specification]
        if declared == options and specification != "epsilon_greedy":
            answer = plain(*(x.copy() if np.ndim(x) else x for x in report.counterexample.inputs.values()))
            for ours, theirs in zip(flat(report.counterexample.expected), flat(answer), strict=True):
                assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-15)


def flat(answer):
    return np.concatenate([np.ravel(part) for part in (answer if isinstance(answer, tuple) else [answer])])


@pytest.mark.slow
def test_faults_from_public_code_are_refuted_on_another_seed():
    public = [row for row in wrong.WRONG if row[0].__name__[1:3].isdigit()]
    assert len({function.__name__[:3] for function, *_ in public}) == 22
    missed = [
        f.__name__ for f, name, options, _ in public if check(f, name, rng=1, **options).verdict != "refuted"
    ]
    assert not missed


@pytest.mark.parametrize(
    ("function", "specification", "options", "declared"), each(conventional.CONVENTIONAL)
)
def test_convention_is_named_and_can_be_declared(function, specification, options, declared):
    report = check(function, specification, **options)
    assert report.verdict == "refuted"
    assert all(f'{key}="{value}"' in report.hints[0] for key, value in declared.items())
    assert check(function, specification, **options | declared).ok


@pytest.mark.slow
@pytest.mark.parametrize("specification", ["incremental_mean", "q_learning_update", "kalman_predict"])
def test_a_slip_passes_only_if_it_changes_nothing(specification):
    function, options = right.PLAIN[specification]
    rng = np.random.default_rng(0)

    def arguments():
        if specification == "incremental_mean":
            return [*rng.normal(size=2).tolist(), int(rng.integers(1, 9))]
        if specification == "kalman_predict":
            root, other, A = rng.normal(size=(3, 3, 3))
            return [rng.normal(size=3), root @ root.T, A, other @ other.T]
        state, action, following, ended = rng.integers([3, 3, 3, 2]).tolist()
        return [rng.normal(size=(3, 3)), state, action, rng.normal(), following, bool(ended), *rng.random(2)]

    def same(mutant, given):
        try:
            a, b = (flat(f(*(x.copy() if np.ndim(x) else x for x in given))) for f in (function, mutant))
            return a.shape == b.shape and np.allclose(a, b)
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
            return False

    inputs = [arguments() for _ in range(40)]
    for source, mutant in mutants(function):
        with np.errstate(all="ignore"):
            harmless = all(same(mutant, given) for given in inputs)
        assert check(mutant, specification, **options).ok == harmless, source


@pytest.mark.parametrize(
    ("function", "specification", "inputs"),
    [
        (wrong.f14_divided_by_the_range, "softmax", {"theta": [0, 2]}),
        (wrong.f10_fixed_step, "incremental_mean", {"mean": 0, "x": 1, "n": 1}),
        (
            wrong.f02_time_limit_as_termination,
            "gae",
            {"rewards": [0], "next_values": [1], "truncated": [True]},
        ),
        (wrong.wrong_at_one_count, "incremental_mean", {"mean": 0, "x": 1, "n": 4321}),
    ],
)
def test_counterexample_is_small_and_round(function, specification, inputs):
    found = check(function, specification).counterexample.inputs
    assert {name: np.asarray(found[name]).tolist() for name in inputs} == inputs


def test_a_slight_fault_is_shown_where_it_is_glaring():
    found = check(wrong.jitter, "kalman_update").counterexample
    assert not np.allclose(flat(found.actual), flat(found.expected), rtol=1e-4, atol=0)


def test_a_declared_accuracy_is_held_to():
    def off_by(error):
        return lambda *model: right.solve_mdp(*model) + error

    assert check(off_by(0.9e-4), "solve_mdp", sense="max", tol=1e-4, examples=30).ok
    assert not check(off_by(1.2e-4), "solve_mdp", sense="max", tol=1e-4, examples=30).ok
    assert "tol=" in check(off_by(0.9e-4), "solve_mdp", sense="max", examples=30).hints[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECIFICATIONS)
def test_every_known_fault_and_convention_is_another_computation(name):
    base = SPECIFICATIONS[name].under("max")
    function, options = right.PLAIN[name]
    cases = sample(base, 30, 0)
    for variant in (*base.faults, *base.conventions.values()):
        other = variant.of(base)
        judge, failures = Judge(function, other, options.get("tol")), []
        for case in filter(other.valid, map(other.consistent, cases)):
            with contextlib.suppress(ValueError):
                failures.append(judge.failure(case))
            if any(failures):
                break
        assert failures, variant.description
        only_changes_the_inputs = "arguments" in variant.changes or variant is base.conventions.get(
            "caller_masks"
        )
        assert any(failures) or only_changes_the_inputs, variant.description
