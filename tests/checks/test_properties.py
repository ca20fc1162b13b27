"""Our own solvers against the proofs, and the proof that those properties can fail."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bellproof.checks.properties import all_properties
from bellproof.derivations.claims.catalogue import TOPICS, claim, claims_of
from bellproof.solvers import bandits, estimation, learning, lq, mdp, pomdp

PROPERTIES = {each.id: each for each in all_properties()}


@pytest.mark.parametrize("id", PROPERTIES)
def test_property_holds(id):
    report = PROPERTIES[id].run()
    assert report.ok, report
    assert report.examples > 0


def test_each_property_rests_on_a_claim_and_has_an_id_of_its_own():
    assert len(PROPERTIES) == len(all_properties())
    assert not set(PROPERTIES) & {each.id for topic in TOPICS for each in claims_of(topic)}
    assert all(claim(each.claim) and each.topic in TOPICS for each in PROPERTIES.values())


@pytest.mark.slow
def test_listing_loads_no_solver():
    code = "import sys, bellproof.checks.properties as p; p.all_properties(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "bellproof.checks.specs" in modules
    assert not any(name.startswith(("bellproof.solvers.", "numba", "hypothesis")) for name in modules.split())


def negating(position):
    def spoil(function):
        return lambda *given, **named: function(
            *given[:position], -given[position], *given[position + 1 :], **named
        )

    return spoil


def altering(**changes):
    def spoil(function):
        def spoiled(*given, **named):
            result = function(*given, **named)
            fields = {
                name: getattr(result, name)
                for name in ("values", "error_bound", "gain", "cost_bound", "certificate", "method")
                if hasattr(result, name)
            }
            return SimpleNamespace(
                **fields | {name: change(fields[name]) for name, change in changes.items()}
            )

        return spoiled

    return spoil


@pytest.mark.parametrize(
    ("id", "topic", "name", "spoil"),
    [
        ("bandits.softmax", bandits, "softmax", negating(0)),
        ("estimation.incremental_mean", estimation, "incremental_mean", negating(1)),
        ("learning.gae", learning, "gae", negating(1)),
        *(
            pytest.param(*row, marks=pytest.mark.slow)
            for row in [
                ("bandits.mean-update", bandits, "gradient_bandit_update", negating(2)),
                ("mdp.bellman_q", mdp, "bellman_q", negating(3)),
                ("pomdp.alpha_backup", pomdp, "alpha_backup", negating(1)),
                ("lq.lqr_gain", lq, "lqr_gain", negating(1)),
                ("mdp.solve-error-bound", mdp, "solve", altering(error_bound=lambda bound: bound / 100)),
                ("mdp.evaluate-error-bound", mdp, "evaluate", altering(error_bound=lambda _: 0.0)),
                ("lq.robust-sdp", lq, "robust_lqr", altering(gain=np.negative)),
                ("lq.robust-sdp", lq, "robust_lqr", altering(method=lambda _: "riccati")),
                (
                    "lq.robust-sdp",
                    lq,
                    "robust_lqr",
                    altering(certificate=lambda c: replace(c, P=0.999 * c.P)),
                ),
                ("lq.robust-riccati", lq, "robust_lqr", altering(cost_bound=lambda bound: 0.999 * bound)),
                ("lq.robust-search", lq, "robust_lqr", altering(cost_bound=lambda bound: 0.98 * bound)),
            ]
        ),
    ],
)
def test_a_spoiled_solver_is_refuted_on_a_small_input(id, topic, name, spoil, monkeypatch):
    monkeypatch.setattr(topic, name, spoil(getattr(topic, name)))
    report = PROPERTIES[id].run()
    assert report.verdict == "refuted"
    assert "raised" not in report.counterexample.problem
    assert max(np.size(value) for value in report.counterexample.inputs.values()) <= 12
