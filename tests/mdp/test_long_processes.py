"""Discount 1, where the process lasts so long that plain rounding would swamp the bound."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bellproof.solvers import mdp
from bellproof.solvers.common.progress import Progress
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


def chain_with_a_way_out(n, back, discount):
    """Each state can quit for 1/2, or pay 1e-6 to try for the next. Passing the last one earns 1."""
    s, one = np.arange(n), np.ones(n)
    table = np.r_[s, s, s, n], np.r_[0 * s, 0 * s, one, 0], np.r_[s + 1, np.maximum(s - 1, 0), n * one, n]
    rewards = np.r_[(s == n - 1) - 1e-6, -1e-6 * one, one / 2, 0]
    return mdp.MDP.from_outcomes(
        *table, np.r_[one - back, back * one, one, 1], rewards=rewards, discount=discount
    )


def queue_with_a_distant_end(n, discount):
    """The cheap action drifts away from state 0, and the dear one towards it."""
    s, one = np.arange(1, n + 1), np.ones(n)
    table = (
        np.r_[s, s, s, s, 0],
        np.r_[0 * s, 0 * s, one, one, 0],
        np.r_[np.tile(np.r_[s - 1, s[1:], n], 2), 0],
    )
    chances, costs = np.r_[np.repeat([0.4, 0.6, 0.6, 0.4], n), 1], np.r_[np.repeat([1, 2], 2 * n), 0]
    return mdp.MDP.from_outcomes(*table, chances, costs=costs, discount=discount)


@pytest.mark.parametrize("discount", [1 - 1e-6, 1])
@pytest.mark.parametrize("kind", ["chain", "noisy chain", "queue"])
def test_a_long_chain_takes_few_rounds(kind, discount, monkeypatch):
    n, rounds, advance = 10_000, [], Progress.advance
    monkeypatch.setattr(Progress, "advance", lambda *x, **named: rounds.append(advance(*x, **named)))
    if kind == "queue":
        model, action = queue_with_a_distant_end(n, discount), 1
    else:
        model, action = chain_with_a_way_out(n, 0.2 * (kind != "chain"), discount), 0
    result = mdp.solve(model)
    assert (result.policy[1 : n - 10] == action).all() and len(rounds) < 200
    rows = 2 * np.arange(n + 1) + result.policy
    system = sparse.eye_array(n + 1) - discount * model.matrix()[rows].multiply(~model.terminal)
    assert_allclose(result.values, spsolve(system.tocsc(), model.payoffs.ravel()[rows]), rtol=1e-8)
