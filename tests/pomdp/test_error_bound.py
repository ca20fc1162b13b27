"""How the exact solver and `look_ahead` add up their errors."""

import itertools
import pickle
import re
import types
from fractions import Fraction

import numpy as np
import pytest

from bellproof.solvers import pomdp
from bellproof.solvers.pomdp import exact, rounding, tree
from tests.pomdp.oracles import random_model, rational_value, staying, tree_q, tree_values

pytestmark = pytest.mark.usefixtures("interpreted")
EPS, TINY = 2.0**-52, 2.0**-1022


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("rewards", "gain", "forfeit"),
    [([[3, -9], [-5, 2]], 3, 5), ([[0.25, 0.5]], 0.5, 0), ([[-0.25, -0.5]], 0, 0.25)],
)
def test_the_best_reward_and_the_worst_of_the_safest_action(rewards, gain, forfeit):
    assert rounding.gain_and_forfeit(staying(rewards, 1)) == (gain, forfeit)


def test_the_allowances_count_the_terms_of_each_sum():
    model = staying([[3, -9], [-5, 2], [0, 0]], 0.75, observations=8)
    assert rounding.size_of_values(model, 4) == (2 * 3 + 5) * 4
    assert rounding.backup_rounding(model) == 4 * (3 + 8 + 4) * EPS
    assert rounding.pruning_rounding(model) == 2 * (8 + 2) * (3 + 5) * EPS
    assert rounding.search_rounding(model) == (44 * 60 * EPS, 4 * 44 * 60 * EPS)
    assert rounding.underflow(model) == close(9e-200)
    assert rounding.search_rounding(staying([[0]], 0.5)) == (TINY, 2 * TINY)


def swinging(scale):
    """A gain, and then a loss that nearly cancels it."""
    return pomdp.POMDP([[[0, 1]], [[1, 0]]], [[[1], [1]]], rewards=[[scale], [-scale / 0.7]], discount=0.7)


@pytest.mark.parametrize("model", [swinging(1e12), staying([[0.1]], 0.9), staying([[-1e-322]], 0.9)])
def test_rounding_is_real_and_within_each_bound(model, monkeypatch):
    monkeypatch.setattr(tree, "FEW_VECTORS", 0)
    truth = rational_value(model, model.start, 4)
    solution, ahead = pomdp.solve(model, 4, tol=1), pomdp.look_ahead(model, 4)
    assert 0 < abs(Fraction(solution.value()) - truth) <= solution.error_bound
    assert 0 < abs(Fraction(ahead.value) - truth) <= ahead.error_bound


@pytest.mark.parametrize("reward", [0.1, -0.1, 0.7, 1e-322])
def test_the_bracket_holds_a_value_that_no_float_equals(reward):
    solution = pomdp.solve(staying([[reward]], 0.9), time_limit=2)
    assert solution.stopped_by != "time"
    assert solution.lower < Fraction(reward) / (1 - Fraction(0.9)) < solution.upper


@pytest.mark.parametrize("penalty", [1e15, 1e99])
@pytest.mark.parametrize("seed", [1, 2])
def test_mixed_scales_against_fractions(penalty, seed):
    base = random_model(seed, shape=(3, 2, 2))
    costs = 1e-20 * base.payoffs
    costs[0, 0] = penalty
    model = pomdp.POMDP(base.transitions, base.emissions, costs=costs, discount=0.9)
    solution = pomdp.solve(model, 3)
    for belief in ([0, 0.25, 0.75], [2.0**-60, 0.5, 0.5]):
        error = abs(Fraction(solution.value(belief)) - rational_value(model, belief, 3))
        assert error <= solution.error_bound < 1e-27


def scripted(monkeypatch, model, tol, stages, relative=0.0, absolute=0.0):
    """An iteration whose backups give these (vectors, loss) pairs, and the allowances that they got."""
    script, allowances = iter(stages), []

    def back_up(self, following, allowance):
        allowances.append(allowance)
        vectors, loss = next(script)
        return np.array(vectors, float), loss

    monkeypatch.setattr(exact.Iteration, "_back_up", back_up)
    monkeypatch.setattr(exact, "pruning_rounding", lambda _: relative)
    monkeypatch.setattr(exact, "underflow", lambda _: absolute)
    work = exact.Iteration(model, len(stages), tol, 10)
    work._run()
    return work, allowances


MIXED = staying([[3, -9], [-5, 2]], 0.5)  # gain 3, forfeit 5; the weights are 1, 1.5, 1.75


@pytest.mark.parametrize(
    ("vectors", "size"),
    [
        ([[8, -20], [-4, 1]], 2 * (3 + 8 / 2) + 5 + 4 / 2),
        ([[8, -20], [-12, 1]], 2 * (3 + 8 / 2) + 5 * 1.5),  # the safest action for ever does better
        ([[0.25, 0.5]], 2 * (3 + 0.5 / 2) + 5),
        ([[-2, -4]], 2 * 3 + 5 + 4 / 2),
    ],
)
def test_each_stage_adds_its_loss_and_rounding_to_the_discounted_error(monkeypatch, vectors, size):
    work, _ = scripted(monkeypatch, MIXED, None, [(vectors, 0.25), (vectors, 3)], 0.01, 0.125)
    first = (0.01 * (2 * 3 + 5) + 0.125 + 0.25) * 1.01
    assert work.error_bound == close((first / 2 + 0.01 * size + 0.125 + 3) * 1.01)


def test_the_bound_covers_every_stage(monkeypatch):
    assert scripted(monkeypatch, MIXED, None, [([[1, 1]], 4), ([[1, 1]], 1)])[0].error_bound == 4


@pytest.mark.parametrize(
    ("reward", "vectors", "bound"), [(0, [[0]], 0), (0, [[0], [-1]], 2), (1, [[0]], 2), (-1, [[0]], 2)]
)
def test_only_values_that_are_all_zero_have_no_error(monkeypatch, reward, vectors, bound):
    assert scripted(monkeypatch, staying([[reward]], 1), None, [(vectors, 2)])[0].error_bound == bound


def test_a_stage_may_lose_its_share_of_tol_less_the_error_so_far(monkeypatch):
    _, allowances = scripted(monkeypatch, MIXED, 6, [([[1, 1]], 2), ([[1, 1]], 0)], absolute=0.25)
    assert allowances == close([0.999 * 4 - 0.25, 0.999 * 6 - 2.25 / 2 - 0.25])


@pytest.mark.parametrize(
    ("reward", "vectors", "loss", "largest"),
    [(2, [[9, 0], [0, 1]], 1e-9, 9), (-2, [[-9, -1], [-7, -2]], 1e-9, 7), (-2, [[1, 0]], 0, 2)],
)
def test_the_default_tol_follows_the_values_so_far(monkeypatch, reward, vectors, loss, largest):
    model = staying([[reward, -30], [-30, 0]], 1)
    _, allowances = scripted(monkeypatch, model, None, [(vectors, loss)] * 2)
    assert allowances == close([0.999 * 1e-8 * 2 / 2, 0.999 * 1e-8 * (largest - loss) - loss])


@pytest.mark.parametrize(
    ("rewards", "relative", "absolute", "allowance"),
    [([[1]], 0.5, 0, 1e-8), ([[1]], 4e-9, 0, 8e-9), ([[0, -3], [-3, 0]], 0.5, 0, 1.5), ([[1]], 0, 0.5, 0.5)],
)
def test_pruning_is_never_asked_for_nothing(monkeypatch, rewards, relative, absolute, allowance):
    stages = [(np.ones((1, len(rewards))), 0)]
    assert scripted(monkeypatch, staying(rewards, 1), None, stages, relative, absolute)[1] == close(
        [allowance]
    )


@pytest.mark.parametrize(
    ("vectors", "largest"), [([[9, 0], [0, 1]], 8), ([[0, -20], [-30, 0]], 9), ([[1, 1]], 3)]
)
def test_the_largest_value_is_sought_at_certainty_and_in_doubt(monkeypatch, vectors, largest):
    assert scripted(monkeypatch, MIXED, None, [(vectors, 1)])[0].largest == largest


def test_the_largest_value_is_not_sought_where_actions_are_best(monkeypatch):
    model = staying([[0, 0], [-8, 0], [0, -8]], 1)
    assert scripted(monkeypatch, model, None, [(model.payoffs.T, 0)])[0].largest == 4


def test_a_hopeless_tol_stops_the_work_at_once(monkeypatch):
    work, allowances = scripted(monkeypatch, MIXED, 1, [([[1, 1]], 0)] * 3, absolute=1)
    assert (len(allowances), work.error_bound) == (1, 1.5)


def test_a_stage_loses_what_the_worst_action_and_the_last_pruning_do(monkeypatch):
    given, shares = [], iter([1] * 6 + [0.5] * 6 + [0.5])

    def prune(parts, edges, tolerance, most, stop):
        given.append(tolerance)
        return np.array([[0, 0], [0, 0], [edges[1], edges[2] - 1]]), tolerance * next(shares)

    monkeypatch.setattr(exact, "prune", prune)
    work = exact.Iteration(staying([[1, 0], [0, 1]], 0.5, observations=4), 2, None, 10)
    _, loss = work._back_up(np.eye(2), 32)
    # An action has half; of that its four projections share half, and its two cross sums what is left.
    assert given == [2, 2, 2, 2, 4, 4, 2, 2, 2, 2, 6, 9, 16]
    assert loss == 16 + 8


def test_the_smallest_sets_are_added_first_and_the_largest_waits(monkeypatch):
    sizes, seen = iter([3, 5, 1, 2, 2, 4]), []

    def prune(parts, edges, tolerance, most, stop):
        seen.append(np.diff(edges).tolist())
        return np.zeros((3, next(sizes)), int) + np.array([[0], [0], [edges[1]]]), 0.0

    monkeypatch.setattr(exact, "prune", prune)
    work = exact.Iteration(staying([[1], [0]], 0.5, observations=4), 2, None, 10)
    left, right, _ = work._factors(np.eye(2), 0, 1)
    assert (seen, len(left.vectors), len(right.vectors)) == ([[1, 2]] * 5 + [[2, 3]], 4, 5)


def test_sets_of_one_vector_need_no_pruning_but_watch_the_clock(monkeypatch):
    work = exact.Iteration(staying([[1]], 0.5, observations=4), 1, None, 10)
    with monkeypatch.context() as patch:
        patch.delattr(exact, "prune")
        left, right, loss = work._factors(np.full((1, 1), 8.0), 0, 1)
    assert (left.vectors, right.vectors, loss) == (3, 1, 0)  # a quarter each of 8, halved
    work.stop[0] = 1
    with pytest.raises(exact._Stopped, match=r"^$"):
        work._projected(np.ones((1, 1)), 0, 0, 1)
    with pytest.raises(exact._Stopped, match=r"^$"):
        work._pruned_sum(left, right, 1)


@pytest.mark.parametrize(("seed", "tol"), [(1, None), (2, None), (3, None), (7, 0.5), (10, 0.5)])
def test_values_actions_and_successors_match_the_belief_tree(seed, tol):
    model = random_model(seed, shape=(3, 2, 3), discount=0.9)
    solution, beliefs = pomdp.solve(model, 3, tol=tol), np.vstack([model.start, np.eye(3)])
    arrays = model.transitions, model.emissions, model.payoffs, model.discount
    assert solution.horizon == 3 and solution.error_bound <= (tol or 1e-7)
    for t in range(3):
        now, then, q = *solution.stages[t : t + 2], tree_q(model, beliefs, 3 - t)
        for k, (belief, truth) in enumerate(zip(beliefs, tree_values(model, beliefs, 3 - t), strict=True)):
            assert abs(solution.value(belief, t) - truth) <= solution.error_bound
            assert abs(q[k, solution.action(belief, t)] - truth) <= solution.error_bound
        backed_up = pomdp.alpha_backup(now.actions[-1], then.vectors[now.successors[-1]], *arrays)
        assert now.vectors[-1] == pytest.approx(backed_up)


def test_nothing_follows_the_last_decision():
    costs = pomdp.POMDP([[[1]]], [[[1]]], costs=[[0]], discount=1)
    none, one = pomdp.solve(costs, 0), pomdp.solve(costs, 1)
    assert (none.error_bound, one.error_bound, str(one.value()), len(none.stages[0].vectors)) == (
        0,
        0,
        "0.0",
        1,
    )
    assert str(pomdp.look_ahead(costs, 1).value) == "0.0" and not one.stages[0].vectors.flags.writeable
    assert none.stages[0].actions.tolist() == [-1] and none.stages[0].successors.tolist() == [[-1]]
    for call, message in ((none.action, "horizon of 0"), (lambda: one.action(stage=1), "stage is 1")):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(("tol", "words"), [(None, "The default tol, 1.5e-08,"), (1e-7, "tol=1e-07")])
def test_a_tol_that_rounding_exceeds_is_refused_with_one_that_works(monkeypatch, tol, words):
    monkeypatch.setattr(exact, "pruning_rounding", lambda _: 1e-6)
    monkeypatch.setattr(exact, "underflow", lambda _: 1e-6)
    model = staying([[1]], 0.5)
    with pytest.raises(ValueError, match=f"^{words} is beyond floating point") as refusal:
        pomdp.solve(model, 2, tol=tol)
    safe = float(re.search(r"; (\S+) is in reach", str(refusal.value))[1])
    assert safe == 1.3e-5  # 2.2 (1 + 0.5) (2 (1 + 0.5) + 1) 1e-6
    assert pomdp.solve(model, 2, tol=safe).error_bound <= safe


def test_the_default_tol_is_refused_where_floats_end():
    with pytest.raises(ValueError, match="default tol"):
        pomdp.solve(staying([[1e-305]], 0.5), 2)


@pytest.mark.parametrize(("spare", "horizon"), [(-99, 0), (8, 0), (9, 1), (11, 1), (12, 2)])
def test_the_stages_and_the_work_in_hand_count_against_memory(monkeypatch, spare, horizon):
    """A plan takes 2 + 1 numbers. A stage holds two factors and the result, after three shelves of 3 x 2."""
    monkeypatch.setattr(exact, "MOST_CELLS", 3 * 3 * 2 + spare)
    with pytest.raises(pomdp.BudgetExceeded, match="the limit of 1 GB") as stop:
        pomdp.solve(staying([[1], [2]], 1), 5)
    assert stop.value.partial.horizon == horizon


def test_the_budget_names_the_limit_that_was_met(monkeypatch):
    with pytest.raises(pomdp.BudgetExceeded, match="limit of 1 vectors") as stop:
        pomdp.solve(MIXED, 2, max_vectors=1)
    assert pickle.loads(pickle.dumps(stop.value)).partial.horizon == 0
    with pytest.raises(pomdp.BudgetExceeded, match="time limit of 1e-09 s"):
        pomdp.solve(MIXED, 10**5, time_limit=1e-9)


@pytest.mark.parametrize(("seed", "few", "chunk"), [(1, 0, 1), (2, 2, 1100), (3, 3, 10**6), (6, 1, 1)])
def test_look_ahead_matches_the_tree_of_histories(monkeypatch, seed, few, chunk):
    monkeypatch.setattr(tree, "FEW_VECTORS", few)
    monkeypatch.setattr(tree, "CHUNK", chunk)
    model = random_model(seed, shape=(3, 2, 2), discount=0.9)
    result, q = pomdp.look_ahead(model, 4), tree_q(model, model.start[None], 4)[0]
    assert np.abs(result.q - q).max() <= result.error_bound < 1e-7
    assert result.value == result.q[result.action] == model.sign * max(model.sign * result.q)


def test_look_ahead_adds_an_allowance_for_each_level_to_the_tail(monkeypatch):
    tail = pomdp.solve(MIXED, 1)
    monkeypatch.setattr(
        exact.Iteration, "solve", lambda *_: (pomdp.ExactSolution(MIXED, tail.stages, 1e-11), "")
    )
    monkeypatch.setattr(tree, "underflow", lambda _: 1e-12)
    level = (2 * 3 + 5) * 1.75 * (2**10 + 4 * (2 + 1 + 4)) * EPS + 1e-12
    assert pomdp.look_ahead(MIXED, 3).error_bound == close(1e-11 + 2 * level)


def test_one_decision_needs_no_tail():
    assert pomdp.look_ahead(MIXED, 1, [0.25, 0.75]).q.tolist() == [-3, -0.75]


def test_only_beliefs_that_differ_in_their_last_ten_bits_are_merged():
    beliefs = np.array([[0.5 + bits * EPS / 2, 0.5 - bits * EPS / 2] for bits in (2, 6, 2**9 + 2**10, 2)])
    work = tree._Tree(staying([[0], [0]], 1), 60, tree.Progress("", None))
    level, distinct = work.merged(beliefs)
    assert level.target.tolist() == [0, 0, 1, 0] and (distinct == beliefs[[0, 2]]).all()


def test_look_ahead_skips_impossible_observations(monkeypatch):
    monkeypatch.setattr(tree, "FEW_VECTORS", 0)
    work = tree._Tree(pomdp.tiger(1), 60, tree.Progress("", None))
    assert work.merged(np.array([[1.0, 0]]))[0].source.tolist() == [0, 1, 1, 2, 2]
    assert pomdp.look_ahead(pomdp.tiger(1), 2).value == close(-1 + 0.95 * 10)


def test_each_projection_that_is_held_leaves_less_room_for_the_next(monkeypatch):
    limits = []

    def prune(parts, edges, tolerance, most, stop):
        limits.append(most)
        return np.array([[0, 0], [0, 0], [1, 2]]), 0.0

    monkeypatch.setattr(exact, "prune", prune)
    work = exact.Iteration(staying([[1], [0]], 0.5, observations=2), 2, None, 99)
    work.room = 40
    work._factors(np.eye(2), 0, 1)
    assert limits == [10, 9]


def test_look_ahead_gives_its_tail_a_quarter_of_the_time(monkeypatch):
    given, tail, begin = [], pomdp.solve(MIXED, 0), tree._Tree.__init__
    monkeypatch.setattr(exact.Iteration, "solve", lambda _, seconds: given.append(seconds) or (tail, ""))
    monkeypatch.setattr(tree._Tree, "__init__", lambda *all: given.append(all[2]) or begin(*all))
    monkeypatch.setattr(tree, "time", types.SimpleNamespace(monotonic=itertools.count().__next__))
    with pytest.raises(pomdp.BudgetExceeded, match="outgrew the time limit"):
        pomdp.look_ahead(MIXED, 1, time_limit=0.8)
    assert given == close([0.2, 0.6])


def test_look_ahead_leaves_all_but_one_decision_to_the_tail(monkeypatch):
    monkeypatch.delattr(tree._Tree, "merged")
    assert pomdp.look_ahead(MIXED, 3).value == close(-1.75)


@pytest.mark.parametrize(("chunk", "parts"), [(1, [2] * 4), (2 * 2 * 128, [4, 4]), (2 * 3 * 128 - 1, [4, 4])])
def test_the_tree_grows_in_chunks_and_counts_its_memory(monkeypatch, chunk, parts):
    monkeypatch.setattr(tree, "CHUNK", chunk)
    beliefs = np.array([[1, 0], [0, 1], [0.5, 0.5], [1, 0]])
    work = tree._Tree(MIXED, 60, tree.Progress("", None))
    assert [len(source) for source, _, _ in work._expand(beliefs)] == parts
    work.room = 3 * 8 + (2 * 2 + 16) * 3  # an edge takes three numbers; a belief two copies and a key
    work.merged(beliefs)
    assert work.room == 0
