"""The belief update, the filter and the alpha backup, against fractions and dense formulas."""

import numpy as np
import pytest

from bellproof.solvers import pomdp
from bellproof.solvers.pomdp import backup, belief, filtering
from tests.pomdp.oracles import exactly, random_model, staying

pytestmark = pytest.mark.usefixtures("interpreted")
TIGER = pomdp.tiger()


@pytest.mark.parametrize("seed", range(4))
def test_one_step_is_bayes_rule_and_one_backup_its_adjoint(seed):
    model = random_model(seed, shape=(4, 3, 2), discount=0.9)
    T, O, following = model.transitions, model.emissions, np.random.default_rng(seed).normal(size=(2, 4))
    for b in (model.start, np.array([0, 0.25, 0, 0.75])):
        joint = b @ T[:, 2] * O[2].T
        assert pomdp.observation_probabilities(model, b, 2) == pytest.approx(joint.sum(axis=1))
        for z in np.flatnonzero(joint.sum(axis=1)):
            assert pomdp.belief_update(b, 2, z, T, O) == pytest.approx(joint[z] / joint[z].sum())
        alpha = pomdp.alpha_backup(2, following, T, O, model.payoffs, 0.9)
        assert b @ alpha == pytest.approx(b @ model.payoffs[:, 2] + 0.9 * np.sum(joint * following))


def test_branches_list_only_the_states_and_observations_that_matter():
    room, tables = belief.Branches.empty(TIGER), TIGER.tables
    for b, only, size in [([0.5, 0.5], -1, [2, 2]), ([0.5, 0.5], 1, [0, 2]), ([5e-324, 1], -1, [2, 1])]:
        belief.branch_from(tables, np.array(b), 0, only, room)
        assert room.size.tolist() == size


def test_a_backup_can_leave_out_the_reward_and_an_observation():
    vectors, chosen = np.array([[8.0, 4], [1, 1]]), np.array([[0, backup.NOTHING]])
    part = backup.backed_up(TIGER.tables, np.array([0]), vectors, chosen, False)
    assert part[0] == pytest.approx([0.95 * 0.85 * 8, 0.95 * 0.15 * 4])


def test_an_observation_is_possible_only_where_the_action_can_lead():
    to = np.eye(3)[[[1, 1], [1, 2], [1, 2]]]
    model = pomdp.POMDP(to, [np.eye(3)] * 2, costs=np.zeros((3, 2)), discount=1)
    assert backup.possible_observations(model).tolist() == [[False, True, False], [False, True, True]]


@pytest.mark.parametrize(("b", "chance"), [([1, 0], "zero"), ([1, 1e-300], "1e-300")])
def test_an_observation_that_floats_cannot_tell_from_impossible_is_refused(b, chance):
    with pytest.raises(ValueError, match=f"hear-right has probability {chance} after action listen"):
        pomdp.update(pomdp.tiger(1), b, "listen", "hear-right")
    assert pomdp.update(pomdp.tiger(1), [1, 1e-290], "listen", "hear-right").tolist() == [0, 1]


def test_the_start_is_the_default_belief_and_is_left_alone():
    assert pomdp.update(TIGER, None, 0, 0) == pytest.approx([0.85, 0.15])
    with pytest.raises(ValueError, match="expected a POMDP"):
        pomdp.update("tiger", None, 0, 0)


def by_fractions(model, actions, observations, first):
    T, O, b = map(exactly, (model.transitions, model.emissions, first))
    yield b
    for a, z in zip(actions, observations, strict=True):
        b = b @ T[:, a] * O[a, :, z]
        yield b / b.sum()


def rarely(seed):
    """Rows whose chances run from 1 down to the smallest floats."""
    rng = np.random.default_rng(seed)
    T, O = (2.0 ** -rng.choice([60, 250, 310, 600, 1070], shape) / 3 for shape in ((3, 2, 3), (2, 3, 3)))
    T[range(3), :, range(3)] = O[:, range(3), range(3)] = 1
    T[0, :, 1] = 0
    return pomdp.POMDP(T, O, costs=np.zeros((3, 2)), discount=1)


@pytest.mark.parametrize("model", [random_model(2, shape=(3, 2, 3)), *map(rarely, range(4))])
def test_the_filter_keeps_every_digit_of_every_chance(model):
    actions, observations, first = [0, 1, 1, 0, 1, 0], [0, 0, 1, 1, 2, 1], [1, 1e-320, 1e-100]
    expected = np.array(list(by_fractions(model, actions, observations, first)), float)
    assert pomdp.filter_history(model, actions, observations, first) == pytest.approx(expected, 1e-14, 1e-322)


def test_a_state_too_unlikely_for_floats_can_come_back():
    heard = np.repeat([0, 1], [30, 31])
    beliefs = pomdp.filter_history(pomdp.tiger(1 - 2.0**-50), np.zeros(61, np.float32), heard)
    assert beliefs[30].tolist() == [1, 0] and beliefs[60] == pytest.approx([0.5, 0.5])


def test_histories_by_name_and_their_refusals(monkeypatch):
    monkeypatch.setattr(filtering, "MOST_CELLS", 6)
    assert pomdp.filter_history(TIGER, [], []).tolist() == [[0.5, 0.5]]
    assert pomdp.filter_history(TIGER, np.array(["listen"] * 3), (1, "hear-left", 0))[3, 0] == pytest.approx(
        0.85
    )
    for actions, observations, message in [
        ([0, 0], [0, 1], "At step 1: Observation hear-right has probability zero after action listen"),
        ([0, 0], [0], "same length"),
        (iter([0]), [0], "same length"),
        (np.array(0), np.array(0), "same length"),
        ([0, "wait"], [0, 0], r"actions\[1\] is 'wait'"),
        ([0], np.array([2]), r"observations\[0\] is 2; expected a whole number from 0 to 1"),
        ([0] * 4, [0] * 4, "in parts"),
    ]:
        with pytest.raises(ValueError, match=message):
            pomdp.filter_history(pomdp.tiger(1), actions, observations)


@pytest.mark.parametrize(
    ("payoffs", "following", "message"),
    [([1], [[1]], "payoffs has shape"), ([[np.inf]], [[1]], "payoffs"), ([[1e308]], [[1e308]], "alpha")],
)
def test_a_backup_refuses_what_is_not_finite(payoffs, following, message):
    model = staying([[0]], 1)
    with pytest.raises(ValueError, match=message), np.errstate(over="ignore"):
        pomdp.alpha_backup(0, following, model.transitions, model.emissions, payoffs, 1)
