"""One backup and what it proves, by hand and against a plain table of q."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bellproof.solvers.mdp import bellman, horizon, improvement, rows, small
from bellproof.solvers.mdp.bellman import TINY
from tests.mdp import exact


@pytest.mark.parametrize(
    ("values", "backed_up", "shifted", "width", "scale"),
    [
        ([0, 0], [1, 3], [4, 6], 2, 6),
        ([9, 0], [6, -1], [3, -4], 2, 9),
        ([0, 0], [-1, 3], [-1, 3], 3, 3),
        ([0, 0], [-0.5, 0.25], [-0.5, 0.25], 0.5, 0.5),
        ([0], [0], [0], 0, 0),
        ([1e-300], [1e-300], [1e-300], 0, TINY),
    ],
)
def test_macqueens_bound_by_hand(values, backed_up, shifted, width, scale):
    """At discount 3/4 and rounding 1/16 it is (3/4 width * 9/8 + scale / 16) / (1/4 - 1/16)."""
    values, out = np.float64(values), np.float64(backed_up)
    bound, size = bellman.certify(values, out, *bellman.extremes(out, values), 0.75, 1 / 16)
    assert out.tolist() == shifted and size == abs(out).max()
    assert_allclose(bound, 4.5 * width + scale / 3, rtol=1e-15)


@pytest.mark.parametrize("values", [[10, -10], [0, 0], [9, -12], [-30, -30]])
@pytest.mark.parametrize("error", [-1, 1])
def test_the_bound_covers_a_backup_that_errs_as_much_as_it_may(values, error):
    values, rewards, rounding = np.float64(values), np.array([1, -1]), 1e-3
    out = rewards + 0.9 * values + error * rounding * abs(values).max()
    bound, _ = bellman.certify(values, out, *bellman.extremes(out, values), 0.9, rounding)
    assert abs(out - 10 * rewards).max() <= bound


def test_the_largest_value_notices_nan():
    cases = [-3, 2], [0.25, 0.5], [np.nan, 1], [1, np.nan]
    assert [bellman.largest(np.float64(x)) for x in cases] == [3, 0.5, np.inf, np.inf]


def test_the_entries_that_a_backup_reads():
    starts, ends, *stored = every = exact.rows_of([[0.5, 0.5], [1, 0], [0.5, 0.5], [0, 1]])
    assert bellman.Problem(every, np.zeros((2, 2)), 0.5, 0).entries == 6
    assert bellman.Problem((starts[1:3], ends[1:3], *stored), np.zeros((2, 1)), 0.5, 0).entries == 3


@pytest.mark.parametrize("dense", [False, True])
def test_a_backup_under_one_policy(dense):
    chain, out = exact.rows_of([[0.5, 0.5], [0, 1]], dense), np.zeros(2)
    bellman.policy_backup(chain, np.array([1.0, 2]), 0.5, np.array([4.0, 8]), out, 0, 2)
    assert out.tolist() == [4, 6]


def follow(P, r, rounding, sequence, dense):
    """Improve for each values in turn, and compare all that the improver keeps with the whole table of q."""
    problem, n = exact.coarse_problem(P, r, 0.75, rounding, dense), len(r)
    improver, states = improvement.Improver(problem), np.arange(n)
    assert_array_equal(improver.policy, r.argmax(axis=1))
    assert_array_equal(improver._rivals, np.sort(r)[:, -2])
    assert improver.entries == (n * n if dense else (P > 0).sum(axis=2).max(axis=1).sum())
    for values in sequence:
        held, out = improver.policy.copy(), np.empty(n)
        *found, changes = improver.improve(values, out)
        q = r + 0.75 * (P @ values)
        best, policy = q.max(axis=1), improver.policy
        assert_array_equal(policy, np.where(q[states, held] == best, held, q.argmax(axis=1)))
        assert (policy != held).sum() <= changes <= (q > q[states, held][:, None]).sum()
        assert_array_equal(improver.rewards, r[states, policy])
        assert_array_equal(rows.as_matrix(improver.chain, n).toarray(), P[states, policy])
        limits = (best - values).min(), (best - values).max()
        assert found == [*bellman.certify(values, best, *limits, 0.75, rounding), *limits]
        assert_array_equal(out, best)
        q[states, policy] = -np.inf
        assert (q.max(axis=1) <= improver._rivals + improver._drift).all()


@pytest.mark.parametrize(("few", "dense"), [(99, False), (0, False), (0, True)])
@pytest.mark.parametrize("seed", range(4))
def test_the_improver_skips_no_row_that_matters(few, dense, seed, monkeypatch):
    """All is exact in binary, ties are common, and rows miss 1 by as much as `rounding` allows."""
    monkeypatch.setattr(improvement, "FEW_ENTRIES", few)
    rng = np.random.default_rng(seed)
    P = rng.multinomial(2, [0.25] * 4, (4, 4)) / 2 * (1 + seed % 2 * rng.choice([-1, 1], (4, 4, 1)) / 64)
    r = rng.integers(3, size=(4, 4)) / rng.choice([1, 8])
    r[0, 0] = -np.inf
    values = [rng.integers(-4, 5, 4) + float(shift) for shift in (0, 0, 0, 2**20, 0, 0, -64, -64, 0)]
    follow(P, r, 1 / 32, [*values, values[-1] + 64, values[-1] - 64, np.zeros(4)], dense)


def test_the_improver_works_through_several_batches(monkeypatch):
    monkeypatch.setattr(improvement, "FEW_ENTRIES", 0)
    rng, n = np.random.default_rng(0), improvement.BATCH + 3
    P = np.eye(n)[rng.integers(n, size=(n, 2))]
    follow(P, rng.integers(2, size=(n, 2)) * 1.0, 2.0**-20, [rng.integers(99, size=n) * 1.0], False)


@pytest.mark.parametrize(("few", "rival"), [(99, 1 - 0.75 * 8), (0, 1 - 0.75 * 4 + 8 / 32)])
def test_the_ceilings_by_hand(few, rival, monkeypatch):
    """A margin is 2 rounding (both sizes + |drift|). An unread row counts as reaching the best state."""
    monkeypatch.setattr(improvement, "FEW_ENTRIES", few)
    P, r = np.eye(2)[[[0, 1], [0, 1]]], [[2, 1], [2, 1]]
    improver = improvement.Improver(exact.coarse_problem(P, r, 0.75, 1 / 64))
    improver._rivals[0] = np.inf
    improver.improve(np.array([-4.0, -8]), np.empty(2))
    assert improver._drift == -3 + 8 / 32
    assert (improver._rivals + improver._drift).tolist() == [rival, 1 - 3 + 8 / 32]
    improver.improve(np.array([-4.0, -6]), np.empty(2))
    assert improver._drift == -2.75 + 0.75 * 2 + (8 + 6 + 2.75) / 32


@pytest.mark.parametrize(("reward", "rival"), [(1.75, -1), (1.875, 1.875 - 0.75 * 8)])
def test_a_row_is_read_only_if_its_ceiling_is_above_the_best(reward, rival, monkeypatch):
    """The best q is 2 - 3, and the other's ceiling is its reward - 3 + 8 / 32."""
    monkeypatch.setattr(improvement, "FEW_ENTRIES", 0)
    problem = exact.coarse_problem(np.eye(2)[[[0, 1], [0, 1]]], [[2, reward]] * 2, 0.75, 1 / 64)
    improver = improvement.Improver(problem)
    improver._rivals[0] = np.inf
    improver.improve(np.array([-4.0, -8]), np.empty(2))
    assert improver._rivals[0] + improver._drift == rival


def test_ceilings_left_by_far_larger_values_are_forgotten():
    improver = improvement.Improver(exact.coarse_problem([[[1], [1]]], [[2, 1]], 0.75, 1 / 64))
    for value, drift, forgotten in (0.5, -99, True), (0.5, 99, True), (0.5, 9, False), (0, 9, False):
        improver._drift, improver._rivals[0] = drift, -999
        improver.improve(np.float64([value]) / 4, np.empty(1))
        assert (improver._drift == 0) == (improver._rivals[0] == np.inf) == forgotten
    improver.improve(np.zeros(1), np.empty(1))
    assert improver._drift > 9


@pytest.mark.parametrize(("gap", "second"), [(1 / 8, 4 + 1 / 8), (3 / 16, 4 + 3 / 4)])
def test_small_models_stop_once_rounding_explains_half_the_bound(gap, second):
    """The first bound is 4.5 gap + size / 3, to be compared with 2 rounding size / (1 - discount)."""
    problem, values = exact.coarse_problem(np.eye(2), [[1], [1 + gap]], 0.75, 1 / 16), np.empty(2)
    small.policy_iteration(*problem, values, np.empty(2, np.int64))
    assert values.tolist() == [4, second]


def test_small_models_are_solved_to_rounding_in_one_call():
    """Staying pays 1/8 a step, and only the far end of the line pays more."""
    P, r = np.eye(3)[[[0, 1], [1, 2], [2, 2]]], [[0.125, 0], [0.125, 0], [0, 1]]
    for scale in 2.0**-40, 2.0**40:
        values, policy = np.full(3, np.nan), np.empty(3, np.int64)
        problem = exact.coarse_problem(P, np.multiply(r, scale), 0.75, 2.0**-10)
        bound, size = small.policy_iteration(*problem, values, policy)
        assert (
            (values / scale).tolist() == [2.25, 3, 4] and policy.tolist() == [1, 1, 1] and size == 4 * scale
        )
        assert bound / scale == pytest.approx(4 / 255)


@pytest.mark.parametrize(("discount", "steps", "lasting"), [(1, 3, 3), (0.75, 3, 3), (0.75, 6, 4), (0, 2, 1)])
def test_a_horizon_allows_for_an_error_at_every_step(discount, steps, lasting):
    problem, rounding = exact.coarse_problem([[[1], [1]]], [[-3, -3]], discount, 1 / 64), 1 / 64
    values, policy, bound = horizon.solve(problem, 9.0, steps, -2.0)
    size, plain, erring = abs(values).max(), -2, -2
    for t in reversed(range(steps)):
        plain, erring = -3 + discount * plain, -3 + discount * erring - rounding * size
        assert values[t] == plain and plain - erring <= bound and policy[t] == 0
    assert bound == pytest.approx(lasting * rounding * size * (1 + rounding) ** steps)


def test_a_horizon_with_nothing_or_next_to_nothing():
    for reward, bound in (0, 0), (1e-300, TINY / 64 * 65 / 64):
        assert horizon.solve(exact.coarse_problem([[[1]]], [[reward]], 1, 1 / 64), 1.0, 1, 0.0)[2] == bound


@pytest.mark.parametrize(("per_thread", "lengths"), [(2, [2, 2, 1]), (1, [1] * 5)])
def test_a_horizon_is_taken_in_slices_and_threads_meet_after_each_step(per_thread, lengths, monkeypatch):
    taken, split = [], horizon.split
    monkeypatch.setattr(horizon, "SLICE", 24)
    monkeypatch.setattr(horizon, "ENTRIES_PER_THREAD", per_thread)
    monkeypatch.setattr(horizon, "split", lambda *x: taken.append(len(x[-1])) or split(*x))
    values, _, _ = horizon.solve(exact.coarse_problem([[0, 1], [1, 0]], [[1], [0]], 1, 1e-15), None, 5, 0.0)
    assert values.T.tolist() == [[3, 2, 2, 1, 1, 0], [2, 2, 1, 1, 0, 0]] and taken == lengths
