import pickle
import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from bellproof.solvers import pomdp
from bellproof.solvers.pomdp import tree
from bellproof.solvers.pomdp.pruning import prune
from tests.pomdp.oracles import distributions, random_model, staying, tree_q, tree_values

TIGER = pomdp.tiger()


def probes(model, count=12):
    S = len(model.states)
    return np.vstack([model.start, np.eye(S), distributions(np.random.default_rng(0), count, S, zeros=0.2)])


def largest_error(solution, count=12):
    beliefs, errors = probes(solution.model, count), []
    for stage in range(solution.horizon):
        truth = tree_values(solution.model, beliefs, solution.horizon - stage)
        errors.append(np.abs([solution.value(b, stage) for b in beliefs] - truth).max())
    return max(errors)


def lead_over(w, vectors):
    """The most by which w beats all the vectors at one belief, by HiGHS."""
    n = len(w)
    rows = np.column_stack([vectors - w, np.ones(len(vectors))])
    bounds = [(0, 1)] * n + [(None, None)]
    return -linprog([0] * n + [-1], rows, np.zeros(len(rows)), [[1] * n + [0]], [1], bounds).fun


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(s, marks=pytest.mark.slow) for s in range(40, 400))]
)
def test_values_and_actions_match_the_belief_tree(seed):
    model = random_model(seed)
    solution = pomdp.solve(model, horizon=4)
    assert largest_error(solution) <= solution.error_bound < 1e-7
    for belief, q in zip(probes(model), tree_q(model, probes(model), 3), strict=True):
        assert q[solution.action(belief, stage=1)] == pytest.approx(solution.value(belief, 1), abs=1e-7)


def test_tiger():
    assert pomdp.solve(TIGER, horizon=3).value(TIGER.start) == pytest.approx(2.3098, abs=1e-12)
    assert pomdp.solve(TIGER, horizon=100).value() == pytest.approx(19.2473648815, abs=3e-7)


def test_the_bound_counts_what_a_loose_tolerance_drops():
    errors = []
    for seed in range(20):
        solution = pomdp.solve(random_model(seed, shape=(3, 3, 2)), horizon=5, tol=0.5)
        errors.append(largest_error(solution, 40))
        assert errors[-1] <= solution.error_bound <= 0.5
    assert max(errors) > 0.01


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e9, 1e90])
def test_accuracy_follows_the_scale(scale):
    solution = pomdp.solve(random_model(4, shape=(3, 3, 2), scale=scale), horizon=5)
    assert largest_error(solution) <= solution.error_bound < 1e-7 * scale


@pytest.mark.parametrize("penalty", [1e6, 1e12, 1e30])
@pytest.mark.parametrize("seed", range(4))
def test_a_huge_penalty_that_can_be_avoided_costs_no_accuracy(penalty, seed):
    base = random_model(seed, shape=(4, 3, 2))
    costs = base.payoffs.copy()
    costs[0, 0] = costs[1, 1] = penalty
    solution = pomdp.solve(
        pomdp.POMDP(base.transitions, base.emissions, costs=costs, discount=0.9), horizon=5
    )
    assert largest_error(solution) <= solution.error_bound < 1e-7


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 3, 2), (3, 1, 2), (3, 2, 1)])
@pytest.mark.parametrize(("discount", "scale"), [(0, 1), (1, 1), (0.9, 0)])
def test_degenerate_models(shape, discount, scale):
    solution = pomdp.solve(random_model(3, shape=shape, discount=discount, scale=scale), horizon=3)
    assert largest_error(solution) <= solution.error_bound < 1e-9


def test_each_vector_is_the_backup_of_its_successors():
    model = random_model(5, shape=(4, 3, 3))
    now, then = pomdp.solve(model, horizon=3).stages[:2]
    arrays = model.transitions, model.emissions, model.payoffs, model.discount
    for vector, action, successors in zip(now.vectors, now.actions, now.successors, strict=True):
        assert vector == pytest.approx(pomdp.alpha_backup(action, then.vectors[successors], *arrays))


@pytest.mark.parametrize("seed", range(6))
def test_pruning_agrees_with_highs(seed):
    rng = np.random.default_rng(seed)
    parts = rng.normal(size=(18, 2 + seed))
    parts, tolerance = np.round(parts) if seed % 2 else parts, 0.3 if seed == 2 else 1e-9
    (_, i, j), loss = prune(parts, np.array([0, 6, 12, 15, 18]), tolerance, 1000, np.zeros(1, np.int64))
    kept = parts[i] + parts[j]
    candidates = [
        a + b
        for left, right in (np.split(parts[:12], 2), np.split(parts[12:], 2))
        for a in left
        for b in right
    ]
    assert max(lead_over(w, kept) for w in candidates) - 1e-9 <= loss <= tolerance
    assert all(lead_over(w, np.delete(kept, k, axis=0)) > 1e-9 for k, w in enumerate(kept))


def test_a_budget_stops_with_what_was_finished():
    model = random_model(2, shape=(12, 4, 6), discount=0.9)
    with pytest.raises(
        pomdp.BudgetExceeded, match=r"limit of 50 vectors.*last one finished.*look_ahead"
    ) as stop:
        pomdp.solve(model, horizon=20, max_vectors=50)
    partial = pickle.loads(pickle.dumps(stop.value)).partial
    assert partial.horizon >= 1
    assert largest_error(partial) <= partial.error_bound
    with pytest.raises(pomdp.BudgetExceeded, match=r"time limit of 0\.05 s"):
        pomdp.solve(model, horizon=20, time_limit=0.05)


def test_a_tolerance_below_rounding_is_refused_with_one_that_works():
    with pytest.raises(ValueError, match="in reach") as refusal:
        pomdp.solve(TIGER, horizon=10, tol=1e-18)
    tol = float(re.search(r"; (\S+) is in reach", str(refusal.value))[1])
    assert pomdp.solve(TIGER, horizon=10, tol=tol).error_bound <= tol < 1e-9


def test_nothing_follows_the_horizon():
    assert pomdp.solve(TIGER, horizon=0).value() == pomdp.solve(TIGER, horizon=2).value(stage=2) == 0
    with pytest.raises(ValueError, match="stage is 2"):
        pomdp.solve(TIGER, horizon=2).action(stage=2)


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": -1},
        {"horizon": 2.5},
        {"horizon": 10**12},
        {"horizon": 2, "tol": 0},
        {"horizon": 2, "gap": 1},
        {"horizon": 2, "max_vectors": 0},
        {"time_limit": np.nan},
        {"tol": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        pomdp.solve(TIGER, **options)


@pytest.mark.parametrize("seed", range(10))
def test_look_ahead_matches_the_belief_tree(seed, monkeypatch):
    monkeypatch.setattr(tree, "FEW_VECTORS", 1 + seed % 4)
    monkeypatch.setattr(tree, "CHUNK", 2000)
    model = random_model(seed)
    result, q = pomdp.look_ahead(model, 5), tree_q(model, model.start[None], 5)[0]
    assert np.abs(result.q - q).max() <= result.error_bound < 1e-7
    assert result.value == result.q[result.action] == pytest.approx(tree_values(model, model.start, 5)[0])


def test_look_ahead_has_a_budget_too(monkeypatch):
    monkeypatch.setattr(tree, "FEW_VECTORS", 5)
    monkeypatch.setattr(tree, "MOST_CELLS", 10**5)
    with pytest.raises(pomdp.BudgetExceeded, match="is in reach"):
        pomdp.look_ahead(random_model(2, shape=(12, 4, 6)), 30)


def test_pruning_over_very_many_states():
    S, rewards = 40_000, np.random.default_rng(0).normal(size=(40_000, 2))
    stay = sparse.eye_array(S, format="csr")[np.repeat(np.arange(S), 2)]
    model = pomdp.POMDP(stay, np.ones((2, S, 1)), rewards=rewards, discount=1)
    assert pomdp.solve(model, horizon=3).value() == pytest.approx(3 * rewards.mean(axis=0).max())


def test_memory_is_not_quadratic_in_the_observations():
    model = staying([[1]], 1, observations=2048)
    pomdp.solve(TIGER, 1)
    tracemalloc.start()
    try:
        assert pomdp.solve(model, 2).value() == 2
        assert tracemalloc.get_traced_memory()[1] < 2048**2
    finally:
        tracemalloc.stop()


def test_a_long_horizon_with_one_reward_meets_the_default_tol():
    model = pomdp.POMDP([[[0.5, 0.5]], [[0, 1]]], np.full((1, 2, 4), 0.25), rewards=[[1], [0]], discount=1)
    solution = pomdp.solve(model, 1000)
    assert abs(solution.value([1, 0]) - 2) <= solution.error_bound <= 2e-8
