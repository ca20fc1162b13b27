"""`error_bound` against exact rational solutions."""

import contextlib
import re
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from bellproof.solvers import mdp
from bellproof.solvers.mdp import undiscounted
from bellproof.solvers.mdp.discounted import METHODS
from tests.mdp import exact

DISCOUNTS = [0, 0.3, 0.9, 0.99, 0.9999, 0.9999]


@pytest.fixture(params=[range(25), pytest.param(range(25, 175), marks=pytest.mark.slow)], ids=["few", "many"])
def generators(request):
    return map(np.random.default_rng, request.param)


def build(rng, P, r, discount):
    """The model in either sense and layout, and the sign that turns its values into rewards."""
    given = P if rng.random() < 0.7 else sparse.csr_array(P.reshape(-1, len(P)))
    if rng.random() < 0.5:
        return mdp.MDP(given, rewards=r, discount=discount), 1
    return mdp.MDP(given, costs=-r, discount=discount), -1


def test_every_method_is_within_its_bound_and_so_is_its_policy(route, generators):
    for rng in generators:
        (P, r), discount = exact.random_model(rng), rng.choice(DISCOUNTS)
        problem, sign = build(rng, P, r, discount)
        tables = exact.distributions(P), exact.rational(r)
        truth = exact.optimal_values(*tables, discount)
        as_typed = exact.optimal_values(exact.rational(P), tables[1], discount)
        size = float(abs(truth).max())
        for method in METHODS:
            tol = rng.choice([None, None, 1e-2 * size, 2e-10 * size])
            result = mdp.solve(problem, tol, method)
            attained = exact.chain_values(*exact.under(result.policy, *tables), discount)
            for values in truth, as_typed, attained:
                assert exact.distance(sign * result.values, values) <= result.error_bound
            assert result.error_bound <= (1e-8 * size if tol is None else tol)


def test_discounts_near_one_and_small_tolerances_are_within_the_bound(route, generators):
    for rng in generators:
        (P, r), gap, method = exact.random_model(rng, 5), rng.choice([1e-3, 1e-6, 1e-7]), rng.choice(METHODS)
        problem, sign = build(rng, P, r, 1 - gap)
        tables = exact.distributions(P), exact.rational(r)
        truth = exact.optimal_values(*tables, 1 - gap)
        each_step = 1e-15 * float(abs(truth).max()) + 1e-14 * abs(r.max(axis=1)).max()  # row sum and residual
        tol = each_step / gap
        result = mdp.solve(problem, tol, method)
        as_typed = exact.optimal_values(exact.rational(P), tables[1], 1 - gap)
        for values in truth, as_typed, exact.chain_values(*exact.under(result.policy, *tables), 1 - gap):
            assert exact.distance(sign * result.values, values) <= result.error_bound <= tol


def test_evaluation_is_within_its_bound(route, generators):
    for rng in generators:
        (P, r), discount = exact.random_model(rng), rng.choice(DISCOUNTS)
        problem, sign = build(rng, P, r, discount)
        weights = rng.random(r.shape) * np.isfinite(r)
        weights /= weights.sum(axis=1, keepdims=True)
        actions = weights.argmax(axis=1)
        for policy, table in (weights, weights), (actions, np.eye(r.shape[1])[actions]):
            mix = exact.distributions(table)
            chain = (mix[..., None] * exact.distributions(P)).sum(axis=1)
            truth = exact.chain_values(
                chain, (mix * exact.rational(np.where(table, r, 0))).sum(axis=1), discount
            )
            result = mdp.evaluate(problem, policy)
            assert (
                exact.distance(sign * result.values, truth) <= result.error_bound <= 1e-8 * abs(truth).max()
            )


def test_discount_one_is_solved_exactly_when_the_totals_are_finite(route, generators):
    solved = refused = 0
    for rng in generators:
        P, r = exact.random_model(rng, 5, 2)
        P = np.ceil(8 * P)
        P /= P.sum(axis=2, keepdims=True)
        scale = 2.0 ** rng.integers(-30, 31)
        r = np.where(np.isinf(r), r, scale * rng.choice([-3, -1, -0.1, 0, 0, 0, 0, 0.7], r.shape))
        if rng.random() < 0.7:
            P[0], r[0] = np.eye(len(P))[0], 0
        problem, sign = build(rng, P, r, 1)
        tables = exact.distributions(P), exact.rational(r)
        method = rng.choice(METHODS)
        if (truth := exact.optimal_totals(*tables)) is None:
            with pytest.raises(ValueError, match=r"discount 1.*state \d"):
                mdp.solve(problem, method=method)
            refused += 1
            continue
        result = mdp.solve(problem, method=method)
        for values in truth, exact.totals(*exact.under(result.policy, *tables)):
            assert (
                exact.distance(sign * result.values, values) <= result.error_bound <= 1e-8 * abs(truth).max()
            )
        again = mdp.evaluate(problem, result.policy)
        assert exact.distance(sign * again.values, values) <= again.error_bound
        solved += 1
    assert solved > 5 and refused > 2


def test_horizons_are_within_their_bound(generators):
    for rng in generators:
        (P, r), discount, horizon = exact.random_model(rng), rng.choice([0.5, 0.9999, 1]), rng.integers(12)
        problem, sign = build(rng, P, r, discount)
        final = rng.normal(size=len(P)) * rng.integers(2)
        result = mdp.solve(problem, horizon=horizon, final_values=sign * final)
        assert result.values.shape == (horizon + 1, len(P)) and result.q.shape == (horizon, *r.shape)
        best = attained = exact.rational(final)
        P, r = Fraction(discount) * exact.distributions(P), exact.rational(r)
        for t in reversed(range(horizon)):
            best, (attained,) = (r + P @ best).max(axis=1), exact.under(result.policy[t], r + P @ attained)
            assert exact.distance(sign * result.values[t], best) <= result.error_bound
            assert exact.distance(sign * result.values[t], attained) <= result.error_bound
            assert np.array_equal(*exact.under(result.policy[t], result.q[t]), result.values[t])


def test_an_unreachable_tolerance_is_refused_and_the_one_named_is_reached(route, generators):
    for rng in generators:
        (P, r), discount, method = exact.random_model(rng), rng.choice(DISCOUNTS), rng.choice(METHODS)
        problem = mdp.MDP(P, rewards=r, discount=discount)
        truth = exact.optimal_values(exact.distributions(P), exact.rational(r), discount)
        if not truth.any():
            assert mdp.solve(problem, 1e-300, method).error_bound == 0
            continue
        with pytest.raises(ValueError, match="beyond floating point") as refusal:
            mdp.solve(problem, 1e-300, method)
        named = float(re.findall(r"\S+$", str(refusal.value))[0])
        result = mdp.solve(problem, named, method)
        assert exact.distance(result.values, truth) <= result.error_bound <= named
        assert named < 2e-14 * abs(truth).max() / (1 - discount)


@pytest.mark.parametrize("scale", [1e-280, 1e280])
@pytest.mark.parametrize("discount", [0.999, 1])
def test_extreme_scales_only_scale_the_values(route, scale, discount):
    plain = mdp.solve(mdp.grid_world(5, 5, slip=0.3, discount=discount))
    scaled = mdp.solve(mdp.grid_world(5, 5, slip=0.3, step_reward=-scale, discount=discount))
    assert abs(scaled.values / scale - plain.values).max() <= scaled.error_bound / scale + plain.error_bound


def test_payoffs_that_cancel_over_next_states_keep_their_small_mean():
    P, r = np.tile([0.1, 0.2, 0.7], (3, 1, 1)), np.tile([2e9, -1e9, 1e-9], (3, 1, 1))
    r[..., 0] += 2.0**-22
    truth = exact.chain_values(
        exact.distributions(P)[:, 0], (exact.distributions(P) * exact.rational(r)).sum(2)[:, 0], 0.5
    )
    result = mdp.solve(mdp.MDP(P, rewards=r, discount=0.5))
    assert exact.distance(result.values, truth) <= result.error_bound < 1e-15


def test_a_tie_that_can_linger_for_ages_is_still_bounded():
    """Every policy earns 1 in the end, but drifting away from the exit takes about 9^40 steps."""
    P, r = np.zeros((41, 2, 41)), np.zeros((41, 2, 41))
    for s in range(40):
        P[s, :, s + 1], P[s, 0, max(s - 1, 0)] = [0.1, 1], 0.9
    P[40, :, 40] = r[39, :, 40] = 1
    result = mdp.solve(mdp.MDP(P, rewards=r, discount=1))
    assert exact.distance(result.values, np.append(np.ones(40), 0)) <= result.error_bound < 1e-11


def test_merging_states_never_gives_a_false_bound(monkeypatch, generators):
    """Force the bound to come from merges that are far too coarse: it may be loose, but it must hold."""
    ceiling, bounded = undiscounted._Iteration.ceiling, 0

    def only_when_merged(iteration, places, choices, values):
        if places.n == len(places.of_state):
            raise ValueError("unmerged")
        return ceiling(iteration, places, choices, values)

    monkeypatch.setattr(undiscounted._Iteration, "ceiling", only_when_merged)
    monkeypatch.setattr(undiscounted, "PLATEAUS", [0.05])
    for rng in generators:
        P, r = rng.dirichlet(np.ones(5), (5, 2)), rng.random((5, 2)) * (rng.random((5, 2)) < 0.3)
        P[0], r[0] = np.eye(5)[0], 0
        with contextlib.suppress(ValueError):
            result = mdp.solve(mdp.MDP(P, rewards=r, discount=1), tol=10)
            truth = exact.optimal_totals(exact.distributions(P), exact.rational(r))
            assert exact.distance(result.values, truth) <= result.error_bound
            bounded += 1
    assert bounded > 3
