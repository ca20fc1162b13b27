"""Discount 1, where the process lasts so long that plain rounding would swamp the bound."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from bellproof.solvers import mdp
from bellproof.solvers.mdp import undiscounted
from tests.mdp import exact


def totals_without_subtraction(P, r):
    """Eliminate states in turn, as Grassmann, Taksar and Heyman do: accurate however long a chain lasts."""
    P, r = P.copy(), r.copy()
    for s in range(len(r)):
        P[s, s] = 0
        if (onward := np.flatnonzero(P[s])).size:
            leaving, into = P[s, onward].sum(), s + np.flatnonzero(P[s:, s])
            P[s, onward], r[s] = P[s, onward] / leaving, r[s] / leaving
            P[np.ix_(into, onward)] += np.outer(P[into, s], P[s, onward])
            r[into] += P[into, s] * r[s]
            P[into, s] = 0
    for s in reversed(range(len(r))):
        onward = np.flatnonzero(P[s])
        r[s] += P[s, onward] @ r[onward]
    return r


def test_a_long_random_walk():
    result = mdp.solve(mdp.random_walk(5000))
    truth = np.array([*(Fraction(s, 5001) for s in range(5001)), 0])
    assert exact.distance(result.values, truth) <= result.error_bound < 1e-8


def test_the_duration_of_a_long_lazy_walk():
    n, s = 5000, np.repeat(np.arange(5001), 3)
    inside = s % n > 0
    table = s, 0 * s, s + inside * np.tile([-1, 0, 1], n + 1), np.tile([0.1, 0.8, 0.1], n + 1)
    result = mdp.solve(mdp.MDP.from_outcomes(*table, costs=inside, discount=1))
    moves = 2 * Fraction(0.1) / (2 * Fraction(0.1) + Fraction(0.8))
    truth = np.array([k * (n - k) / moves for k in range(n + 1)])
    assert exact.distance(result.values, truth) <= result.error_bound < 1e-8 * truth.max()


@pytest.mark.parametrize("grain", undiscounted.GRAINS)
def test_every_grain_gives_a_true_bound(grain, monkeypatch):
    monkeypatch.setattr(undiscounted, "GRAINS", [grain])
    for rng in map(np.random.default_rng, range(8)):
        P = rng.dirichlet(np.ones(4), (4, 2)) * [10.0 ** -rng.integers(5), 1, 1, 1]
        P, r = P / P.sum(axis=2, keepdims=True), rng.normal(size=(4, 2)) * 10.0 ** rng.integers(-9, 10)
        P[0], r[0] = np.eye(4)[0], 0
        result = mdp.solve(mdp.MDP(P, rewards=r, discount=1))
        truth = exact.optimal_totals(exact.distributions(P), exact.rational(r))
        assert exact.distance(result.values, truth) <= result.error_bound


@pytest.mark.parametrize(
    ("frozen", "seed"),
    [(0.9, 6), *(pytest.param(0.92, seed, marks=pytest.mark.slow) for seed in (1, 2, 4, 5, 7))],
)
def test_a_large_slippery_lake(frozen, seed):
    lake = gymnasium.make("FrozenLake-v1", desc=generate_random_map(50, frozen, seed))
    model = mdp.from_gymnasium(lake, discount=1)
    result = mdp.solve(model)
    chosen = 4 * np.arange(model.n_states) + result.policy
    attained = totals_without_subtraction(model.matrix()[chosen].toarray(), model.payoffs.ravel()[chosen])
    assert abs(attained - result.values).max() <= result.error_bound < 1e-8
    assert (result.q.max(axis=1) - result.values).max() <= 2 * result.error_bound
