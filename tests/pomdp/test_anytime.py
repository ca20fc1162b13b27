import _thread
import threading

import numpy as np
import pytest

from bellproof.solvers import pomdp
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.pomdp import anytime
from bellproof.solvers.pomdp.first_bounds import first_bound
from tests.pomdp.oracles import graph_values, random_model

TIGER = pomdp.tiger()
HARD = random_model(2, shape=(12, 4, 6), discount=0.99)


def optimum(model):
    """The infinite-horizon value and its error, from a long horizon solved exactly."""
    solution = pomdp.solve(model, horizon=30, tol=1e-6 if len(model.states) < 3 else 3e-3)
    tail = model.discount**30 * np.abs(model.payoffs).max() / (1 - model.discount)
    return solution.value(), solution.error_bound + tail


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(s, marks=pytest.mark.slow) for s in range(16, 150))]
)
def test_the_bounds_hold_the_optimum_and_the_policy_attains_its_own(seed):
    model = random_model(seed, discount=0.6)
    value, error = optimum(model)
    sure = -np.inf
    for gap in (1e-4, 0.01, 0.3):
        solution = pomdp.solve(model, gap=gap, time_limit=60)
        assert solution.converged and solution.gap <= gap
        assert solution.lower - error <= value <= solution.upper + error
        assert (model.sign * (graph_values(solution.policy) - solution.policy.vectors) > -1e-12).all()
        assert solution.lower <= solution.value() <= solution.upper
        sure = max(sure, model.sign * solution.value())
        assert max(model.sign * solution.lower, model.sign * solution.upper) >= sure


def test_tiger_gives_the_known_controller():
    solution = pomdp.solve(TIGER)
    assert solution.lower <= 19.371368 <= solution.upper and solution.gap <= 1e-4
    assert sorted(solution.policy.actions) == [0, 0, 0, 1, 2]
    assert [solution.action(b) for b in ([0.5, 0.5], [0.99, 0.01])] == [0, 2]


@pytest.mark.parametrize("seed", range(6))
def test_first_bounds_hold_after_a_single_sweep(seed):
    tables, stop = random_model(seed, discount=0.9).tables, np.zeros(1, np.int64)
    for blind, side in ((True, -1), (False, 1)):
        rough, fine = first_bound(tables, blind, 0, 0, stop), first_bound(tables, blind, 1e-10, 60, stop)
        assert (side * (rough - fine) > -1e-9).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 2), (3, 1, 2), (3, 2, 1)])
@pytest.mark.parametrize(("discount", "scale"), [(0, 1), (0.5, 0), (0.5, 1e-30), (0.5, 1e30)])
def test_degenerate_models(shape, discount, scale):
    value, error = optimum(random_model(3, shape=shape, discount=discount))
    solution = pomdp.solve(random_model(3, shape=shape, discount=discount, scale=scale), time_limit=60)
    assert solution.converged
    assert solution.lower - scale * error <= scale * value <= solution.upper + scale * error


def test_running_out_is_reported_and_the_bounds_still_overlap(monkeypatch):
    timed = pomdp.solve(HARD, time_limit=0.2)
    monkeypatch.setattr(anytime, "MEMORY", (2**16,))
    cramped = pomdp.solve(HARD, time_limit=60)
    assert (timed.stopped_by, timed.converged, cramped.stopped_by) == ("time", False, "memory")
    assert max(timed.lower, cramped.lower) < min(timed.upper, cramped.upper)


def test_refusals():
    with pytest.raises(ValueError, match="Give a horizon"):
        pomdp.solve(pomdp.tiger(discount=1))
    with pytest.raises(ValueError, match="in reach"):
        pomdp.solve(TIGER, gap=1e-15)


@pytest.mark.parametrize("horizon", [None, 30])
def test_progress_is_shown_and_ctrl_c_stops_the_work(horizon, monkeypatch):
    shown = []

    def advance(self, amount, status):
        shown.append(status)
        _thread.interrupt_main()

    monkeypatch.setattr(Progress, "advance", advance)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        pomdp.solve(HARD, horizon, time_limit=3600)
    assert ("between" if horizon is None else "of 30") in shown[0]
    assert threading.active_count() == threads


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_penalty_that_can_be_avoided_costs_no_accuracy(seed):
    base = random_model(seed, shape=(3, 3, 2))
    costs = base.payoffs.copy()
    costs[0, 0] = 1e30
    model = pomdp.POMDP(base.transitions, base.emissions, costs=costs, discount=0.6)
    solution, exact = pomdp.solve(model, time_limit=60), pomdp.solve(model, horizon=30, tol=1e-4)
    assert solution.gap <= 1e-4
    assert solution.lower - 2e-4 <= exact.value() <= solution.upper + 2e-4


def test_a_discount_near_one_converges_or_says_that_it_cannot():
    assert pomdp.solve(pomdp.tiger(discount=0.99), gap=0.01, time_limit=60).converged
    assert pomdp.solve(pomdp.tiger(discount=1 - 1e-15), time_limit=5).stopped_by == "rounding"


def test_the_search_moves_to_more_room_without_losing_anything(monkeypatch):
    model, moves, move = random_model(2, shape=(4, 2, 2), discount=0.95), [], anytime._Work._move
    roomy = pomdp.solve(model, gap=1e-3, time_limit=60)
    monkeypatch.setattr(anytime, "MEMORY", (2**16, 2**17, 2**26))
    monkeypatch.setattr(anytime._Work, "_move", lambda work, size: moves.append(size) or move(work, size))
    moved = pomdp.solve(model, gap=1e-3, time_limit=60)
    assert moves == [2**17, 2**26] and moved.converged
    assert max(roomy.lower, moved.lower) < min(roomy.upper, moved.upper)
