"""The field's public models. BELLPROOF_POMDP_FILES names the folder that holds them and their answers."""

import pytest

from bellproof.solvers import mdp, pomdp
from benchmarks.time_pomdp import public_files

FILES = public_files()
pytestmark = [
    pytest.mark.skipif(not FILES, reason="BELLPROOF_POMDP_FILES is not set"),
    pytest.mark.filterwarnings("ignore:.*divided by"),
]


def having(key):
    return pytest.mark.parametrize("path", [p for p in FILES if key in FILES[p]], ids=lambda p: p.name)


@having("refuse")
def test_refusals(path):
    expected = FILES[path]["refuse"]
    with pytest.raises(pomdp.FormatError) as error:
        pomdp.read(path)
    assert expected["line"] <= error.value.line <= expected["last_line"]
    assert all(expected.get(part, "") in error.value.cause for part in ("name", "table", "action", "state"))


@having("optimal")
def test_values(path):
    model = pomdp.read(path)
    for case in FILES[path]["optimal"]:
        horizon, expected = case["horizon"], pytest.approx(case["value"], rel=1e-7, abs=1e-7)
        if isinstance(model, mdp.MDP):
            assert model.start @ mdp.solve(model, horizon=horizon).values[0] == expected
            continue
        assert pomdp.look_ahead(model, horizon).value == expected
        if case["oracles"] != "tree":
            assert pomdp.solve(model, horizon=horizon).value(model.start) == expected


@having("optimal")
def test_round_trips(path, tmp_path):
    model = pomdp.read(path)
    pomdp.write(model, tmp_path / path.name)
    copy = pomdp.read(tmp_path / path.name)
    assert copy.payoffs == pytest.approx(model.payoffs, abs=1e-14)
    assert isinstance(model, mdp.MDP) or copy == model


@having("infinite_horizon")
def test_brackets_overlap_the_known_ones(path):
    known, solution = FILES[path]["infinite_horizon"], pomdp.solve(pomdp.read(path), time_limit=1)
    assert solution.lower <= known["upper"] + known["slack"]
    assert solution.upper >= max(known["lower"] - known["slack"], known["check"]["point_based_lower"] - 1e-6)
