"""Discount 1 on tiny models: the two inequalities behind the bound, and each way to a refusal."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bellproof.solvers import mdp
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.mdp import undiscounted
from bellproof.solvers.mdp.bellman import TINY
from bellproof.solvers.mdp.places import STOP, Places
from bellproof.solvers.mdp.undiscounted import BONUS, CHARGE
from tests.mdp import exact

NO = -np.inf
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # kernels warn when run as Python


def moves(*after):
    """Transitions in which each action has one next state. The last state, added here, is absorbing."""
    return np.eye(len(after) + 1)[[*after, [len(after)] * len(after[0])]]


def ending(rewards):
    return np.vstack([rewards, np.zeros(len(rewards[0]))])


def iteration(P, r, choices, rounding=1 / 1024, grain=1.0, can_stop=()):
    n = len(P)
    places = Places(
        exact.coarse_problem(P, r, 1, rounding), np.arange(n), np.isin(range(n), [n - 1, *can_stop])
    )
    return undiscounted._Iteration(places, np.array([*choices, STOP]), grain, Progress("", None))


@pytest.mark.parametrize(
    ("P", "rewards"),
    [
        (moves([1]), [[0]]),
        (moves([1]), [[1e-280]]),
        (moves([0, 1]), [[0, -1]]),
        (moves([1, 0]), [[-1, 0]]),
        (moves([0, 1], [0, 2], [1, 3]), [[0, 0], [0, 0], [0, 5]]),
        (moves([3, 1], [2, 0], [3, 0]), [[7, 0], [0, -1], [5, 0]]),
        (moves([1, 2], [0, 2]), [[2, NO], [-3, -1]]),
        (moves([1, 3], [2, 3], [2, 3]), [[1, 0], [-2, -5], [0, -1]]),
        (moves([2, 1], [2, 2]), [[1, 0], [1.0005, NO]]),
        (moves([0, 2], [2, 2]), [[-1e-9, 1], [-1e9, NO]]),
        (moves([1, 1]), [[-np.finfo(float).max, -1]]),
        (
            np.array([[[0.7, 0.2, 0.1], [0, 0.9, 0.1]], [[0.3, 0.3, 0.4], [1, 0, 0]], [[0, 0, 1]] * 2]),
            [[1, 2], [3, -4]],
        ),
    ],
)
def test_totals_and_the_policy_that_attains_them(P, rewards):
    r = ending(rewards)
    result, tables = mdp.solve(mdp.MDP(P, rewards=r, discount=1)), (exact.distributions(P), exact.rational(r))
    for truth in exact.optimal_totals(*tables), exact.totals(*exact.under(result.policy, *tables)):
        assert exact.distance(result.values, truth) <= result.error_bound <= 1e-12 * abs(truth).max()


@pytest.mark.parametrize(
    ("P", "rewards", "message"),
    [
        (moves([2], [1]), [[1], [-1]], "from state 1 it never"),
        (moves([2, 2], [1, 2]), [[1, 1], [1, 0]], "state 1 has no finite total"),
        (moves([1, 2], [0, 2]), [[2, NO], [-2, -1]], "state 0 has no finite total"),
        (moves([0, 2], [2, 2]), [[1e-9, 1], [-1e9, NO]], "state 0 has no finite total"),
        (np.array([[[0, 0, 1]], [[0, 1, 1e-20]], [[0, 0, 1]]]), [[0], [-1]], "so long from state 1"),
        (np.array([[[0, 0, 1]], [[0, 1 - 2e-15, 2e-15]], [[0, 0, 1]]]), [[0], [-1]], "so long from state 1"),
        (moves([1], [2]), [[1e300], [1e300]], "scale the payoffs"),
        (moves([1]), [[1e-310]], "beyond floating point"),
    ],
)
def test_refusals(P, rewards, message):
    with pytest.raises(ValueError, match=message):
        mdp.solve(mdp.MDP(P, rewards=ending(rewards), discount=1))


@pytest.mark.parametrize("seed", range(6))
def test_both_inequalities_hold_with_a_whole_noise_to_spare(seed):
    """Actions differ by about as much as the noise, so that stopping a little early would show."""
    rng = np.random.default_rng(seed)
    P = np.concatenate([rng.dirichlet(np.ones(4), (3, 1)).repeat(4, axis=1), np.eye(4)[[[3] * 4]]])
    r = ending(rng.normal(size=(3, 1)) * (1 + rng.normal(size=(3, 4)) / 100))

    def in_noises(values):
        rises = values - values[:3, None, None]
        noise = (abs(values).max() + abs(r[:3]) + (P[:3] * abs(rises)).sum(axis=2)) / 1024
        return (r[:3] + (P[:3] * rises).sum(axis=2)) / noise

    search = iteration(P, r, [0, 4, 8])
    lower = search.optimise(np.zeros((2, 4)), CHARGE)[0]
    assert (abs(in_noises(lower).ravel()[search.choices[:3]] - 3) <= 0.5).all() and in_noises(
        lower
    ).max() <= 5
    upper = iteration(P, r, [0, 4, 8]).optimise(np.zeros((2, 4)), BONUS)[0]
    assert in_noises(upper).max() <= -1 and lower[3] == upper[3] == 0


@pytest.mark.parametrize(("gain", "choice"), [(1.8, 0), (2.2, 1)])
def test_an_action_must_gain_two_noises_to_be_taken(gain, choice):
    search = iteration(moves([1, 1]), ending([[1, 1 + gain * 3 / 1024]]), [0])
    search.optimise(np.zeros((2, 2)), 0)
    assert search.choices[0] == choice


def test_stopping_is_taken_up_when_going_on_loses():
    search = iteration(moves([1, 0]), ending([[-1, 0]]), [0], can_stop=[0])
    assert not search.optimise(np.zeros((2, 2)), BONUS).any() and search.choices[0] == STOP


@pytest.mark.parametrize(("miss", "moved"), [(0.45, False), (-0.45, False), (0.55, True), (-0.55, True)])
def test_evaluation_is_to_half_a_noise(miss, moved):
    start = 1 + miss * 3 / 1024
    values = iteration(moves([1]), ending([[1]]), [0]).evaluate(np.array([[start, 7], [0, 7]]), 0)
    assert values.sum(axis=0).tolist() == [1 if moved else start, 0]


def test_the_least_noise():
    search = iteration(moves([1]), ending([[1]]), [0], 0.25, 0.125)
    assert [search.floor(np.array([[x], [0.0]])) for x in (-64, 1e-300, 0)] == [2, TINY / 32, 0]


@pytest.mark.parametrize("reward", [1, -1])
def test_the_bound_covers_steps_that_err_as_much_as_they_may(reward):
    """Four steps, each of which may be off by `rounding` times the largest value, its rise and its reward."""
    problem = exact.coarse_problem(moves([1], [2], [3], [4]), ending([[reward]] * 4), 1, 2.0**-20)
    values, _, bound = undiscounted.solve(problem, 1.0, "auto")
    assert_allclose(values, reward * np.arange(4, -1, -1), atol=1e-5)
    assert bound == pytest.approx(3 * 4 * (4 + 1 + 1) * 2.0**-20, rel=0.2)


def test_a_finer_grain_is_tried_only_when_it_is_needed():
    P = np.array([[[1 - 2.0**-10, 2.0**-10]], [[0, 1]]])
    model = mdp.MDP(P, costs=[[1], [0]], discount=1)
    step = 3 * model._rounding * 1024
    for tol, floor in (1e-8, 1024), (1e-9, 1.024), (1.4e-11, 1.024e-3):
        result = mdp.solve(model, tol)
        assert (
            abs(result.values[0] - 1024)
            <= result.error_bound
            == pytest.approx(step * (floor + 2), rel=0.2, abs=0)
        )


def test_ties_that_linger_are_merged():
    """Every policy earns 1 in the end, but drifting away from the exit takes about 1e20 steps."""
    P, r = np.zeros((6, 2, 6)), np.zeros((6, 2, 6))
    for s in range(5):
        P[s, :, s + 1], P[s, 0, max(s - 1, 0)] = [1e-4, 1], 1 - 1e-4
    P[5, :, 5] = r[4, :, 5] = 1
    result = mdp.solve(mdp.MDP(P, rewards=r, discount=1), tol=1e-12)
    assert exact.distance(result.values, np.append(np.ones(5), 0)) <= result.error_bound < 1e-12


def test_a_merged_ceiling_is_the_best_way_out_of_the_plateau():
    search = iteration(moves([1, 3], [2, 3], [3, 3]), ending([[0, 1.05], [0, 0], [1, 1]]), [1, 2, 4], 1e-9)
    values = np.array([1.05, 1, 1, 0])
    assert_allclose(search.merged_ceiling(values, 0.1), [1.05, 1.05, 1.05, 0], rtol=1e-7)
    assert_allclose(search.merged_ceiling(values, 0.01), values, rtol=1e-7)
    assert (search.merged_ceiling(values, -1) == np.inf).all()


def test_a_ceiling_far_above_the_values_is_given_up():
    search = iteration(moves([1]), ending([[1]]), [0], 1e-9)
    assert search.ceiling(search.places, search.choices, np.array([0.95, 0]))[0] > 1
    with pytest.raises(ValueError, match="so long from state 0"):
        search.ceiling(search.places, search.choices, np.array([0.85, 0]))


def test_returning_to_a_policy_is_refused():
    search, tried, better = (
        iteration(moves([2, 2], [2, 2]), ending([[1, 1]] * 2), [0, 2]),
        set(),
        np.arange(3) == 1,
    )
    search.switch(better, np.array([1, 3, 5]), tried)
    search.switch(better, np.array([1, 2, 5]), tried)
    with pytest.raises(ValueError, match="can last so long"):
        search.switch(better, np.array([1, 3, 5]), tried)


def test_a_chain_is_crossed_in_a_leap(monkeypatch):
    n, rounds, switch = 12, [], undiscounted._Iteration.switch
    monkeypatch.setattr(undiscounted, "FIRST_LEAP", 2)
    monkeypatch.setattr(undiscounted._Iteration, "switch", lambda *x: rounds.append(switch(*x)))
    r = ending([[0.5, s == n - 1] for s in range(n)])
    search = iteration(moves(*([n, s + 1] for s in range(n))), r, range(0, 2 * n, 2), 1e-15)
    assert_allclose(search.optimise(np.zeros((2, n + 1)), CHARGE)[0, :n], 1)
    assert len(rounds) == 2


def test_leaps_grow_rarer_and_move_only_places_that_have_something_to_gain(monkeypatch):
    n, leaps = 9, []
    monkeypatch.setattr(undiscounted, "FIRST_LEAP", 1)
    r = ending([[0.5, s == n - 1] for s in range(n)])
    r[:2] = [0.75, 0], [0.5, -0.25]
    r[2, 0] = 0.875
    search = iteration(moves(*([n, s + 1] for s in range(n))), r, range(0, 2 * n, 2), 1e-15)
    search.leap = lambda values, extra, better, poorer: leaps.append((np.flatnonzero(better), ~poorer))
    search.optimise(np.zeros((2, n + 1)), CHARGE)
    assert [better.tolist() for better, _ in leaps] == [[1, 8], [6], [2]]
    assert not leaps[0][1].any()


class Fractional:
    """An evaluator that takes only a share of the step, on a chain that stops at once."""

    def __init__(self, share):
        self.share, self.calls = share, []

    def refine(self, chain, residual, step, target, same_flow):
        self.calls.append((residual.copy(), target, same_flow))
        step += self.share * residual


@pytest.mark.parametrize(("share", "gives_up"), [(0.55, False), (0.5, False), (0.45, True)])
def test_evaluation_gives_up_after_five_steps_that_fail_to_halve_the_residual(share, gives_up):
    search = iteration(moves([1]), ending([[1]]), [0], 2.0**-20)
    search.evaluator = Fractional(share)
    with pytest.raises(ValueError, match="so long") if gives_up else contextlib.nullcontext():
        assert search.evaluate(np.zeros((2, 2)), 0)[0, 0] == pytest.approx(1, abs=2e-6)
    assert (len(search.evaluator.calls) == 1 + 5) == gives_up
    assert [same for *_, same in search.evaluator.calls[:2]] == [False, True]


def test_evaluation_leaves_alone_what_is_within_a_quarter_of_its_noise():
    search, noise = iteration(moves([3], [3], [3]), ending([[1]] * 3), [0, 1, 2]), 3 / 1024
    search.evaluator = Fractional(1)
    search.evaluate(np.array([[0, 1 - 0.23 * noise, 1 - 0.27 * noise, 0], [0] * 4]), 0)
    ((residual, target, _),) = search.evaluator.calls
    assert_allclose([*residual, target], [1, 0, 0.27 * noise, 0, 1 / 1024 / 8], rtol=1e-3)


def test_choices_that_earn_nothing_are_worth_exactly_nothing():
    search = iteration(moves([1]), ending([[0]]), [0])
    search.evaluator = None
    assert not search.evaluate(np.ones((2, 2)), CHARGE).any()


@pytest.mark.parametrize(("tol", "merges"), [(2.3, False), (1.7, True), (None, False)])
def test_plateaus_are_tried_when_the_ceiling_takes_half_the_tolerance(tol, merges, monkeypatch):
    """One step, with three noises of 3 rounding times the value. `tol` is in units of that."""
    steps, rounding, value = [], 2.0**-40, 0.25
    monkeypatch.setattr(
        undiscounted._Iteration, "merged_ceiling", lambda _, x, step: steps.append(step) or x + 1
    )
    problem, width = exact.coarse_problem(moves([1]), ending([[value]]), 1, rounding), 9 * rounding * value
    assert undiscounted.solve(problem, tol and tol * width, "auto")[2] == pytest.approx(
        width, rel=0.01, abs=0
    )
    assert steps == [step * value for step in undiscounted.PLATEAUS] * merges


def test_an_answer_is_kept_if_the_next_grain_fails(monkeypatch):
    monkeypatch.setattr(undiscounted, "GRAINS", (1.0, 2.0**60))
    problem = exact.coarse_problem(moves([1]), ending([[1]]), 1, 2.0**-40)
    assert undiscounted.solve(problem, 9.5 * 2.0**-40, "auto")[0].tolist() == [1, 0]
