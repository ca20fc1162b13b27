import pickle

import numpy as np
import pytest
from scipy import sparse

from bellproof.solvers import pomdp
from tests.pomdp.oracles import posterior, random_model

TIGER = pomdp.tiger()
ARRAYS = {"transitions": TIGER.transitions, "emissions": TIGER.emissions, "rewards": TIGER.payoffs}


@pytest.mark.parametrize("seed", range(12))
def test_filter_is_bayes_rule_on_whole_histories(seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    run = pomdp.simulate(model, lambda _: rng.integers(len(model.actions)), 3, rng=seed)
    actions, observations = run.actions[0], run.observations[0]
    beliefs = pomdp.filter_history(model, actions, observations)
    for t in range(4):
        assert beliefs[t] == pytest.approx(posterior(model, actions[:t], observations[:t]), abs=1e-14)
    arrays = model.transitions, model.emissions
    assert pomdp.belief_update(beliefs[2], actions[2], observations[2], *arrays) == pytest.approx(beliefs[3])


def test_names_and_numbers_are_interchangeable():
    assert pomdp.update(TIGER, [0.5, 0.5], "listen", "hear-left") == pytest.approx([0.85, 0.15])
    assert pomdp.update(TIGER, [1, 0], 1, 0) == pytest.approx([0.5, 0.5])
    assert pomdp.observation_probabilities(TIGER, [0.85, 0.15], "listen") == pytest.approx([0.745, 0.255])


def test_alpha_backup_by_hand():
    transitions, emissions = [[[0.9, 0.1]], [[0.2, 0.8]]], [[[0.7, 0.3], [0.4, 0.6]]]
    on_arrival = 0.7 * 1 + 0.3 * 3, 0.4 * 2 + 0.6 * 4
    expected = [1 + 0.5 * np.dot([0.9, 0.1], on_arrival), 2 + 0.5 * np.dot([0.2, 0.8], on_arrival)]
    vector = pomdp.alpha_backup(0, [[1, 2], [3, 4]], transitions, emissions, [[1], [2]], 0.5)
    assert vector == pytest.approx(expected)


def test_an_impossible_observation_is_named():
    with pytest.raises(ValueError, match=r"step 1: Observation hear-right .* zero after action listen"):
        pomdp.filter_history(pomdp.tiger(1), ["listen"] * 2, ["hear-left", "hear-right"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pomdp.update(TIGER, [0.5, 0.6], 0, 0), "belief sums to 1.1"),
        (lambda: pomdp.update(TIGER, [1], 0, 0), "belief has shape"),
        (lambda: pomdp.update(TIGER, [np.nan, 1], 0, 0), r"belief\[0\] is nan"),
        (lambda: pomdp.update(TIGER, [1, 0], 3, 0), "action is 3"),
        (lambda: pomdp.update(TIGER, [1, 0], 0, -1), "observation is -1"),
        (lambda: pomdp.update(TIGER, [1, 0], "wait", 0), "one of listen"),
        (lambda: pomdp.update("tiger", [1, 0], 0, 0), "expected a POMDP"),
        (lambda: pomdp.filter_history(TIGER, [0, 0], [0]), "same length"),
        (lambda: pomdp.filter_history(TIGER, 0, 0), "same length"),
        (lambda: pomdp.alpha_backup(0, [[1, 2]], *ARRAYS.values(), 0.9), "next_vectors has shape"),
        (lambda: pomdp.tiger(1.5), "accuracy"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": TIGER.payoffs}, "exactly one"),
        ({"transitions": TIGER.transitions.swapaxes(0, 1)}, "transitions has shape"),
        ({"transitions": np.zeros((0, 3, 0))}, "not empty"),
        ({"transitions": 0.9 * TIGER.transitions}, r"transitions\[0, 0\] sums to 0.9"),
        ({"transitions": sparse.csr_array((5, 2))}, r"expected \(S\*A, S\)"),
        ({"transitions": sparse.csr_array((6, 2))}, "sums to 0"),
        ({"transitions": sparse.csr_array([[np.nan, 1]] * 6)}, r"transitions\[0, 0, 0\] is nan"),
        ({"emissions": np.tile([1.5, -0.5], (3, 2, 1))}, r"emissions\[0, 0, 1\] is -0.5"),
        ({"emissions": TIGER.emissions[:2]}, "emissions has shape"),
        ({"rewards": [1, 2]}, "rewards has shape"),
        ({"rewards": [[0, 0, -np.inf]] * 2}, "available in every state"),
        ({"rewards": np.full((2, 3), 1e308)}, "size below"),
        ({"discount": 1.1}, "discount is 1.1"),
        ({"start": [0.2, 0.2]}, "start sums to 0.4"),
        ({"start": [2, -1]}, r"start\[1\] is -1"),
        ({"start": 2}, "start is 2"),
        ({"states": ["a", "a"]}, "2 different names"),
        ({"actions": "abc"}, "3 different names"),
    ],
)
def test_bad_models(change, message):
    with pytest.raises(ValueError, match=message):
        pomdp.POMDP(**{**ARRAYS, "discount": 0.9, **change})


def test_every_layout_gives_the_same_model():
    model = pomdp.POMDP(**ARRAYS, discount=0.9)
    for change in (
        {"transitions": sparse.coo_matrix(TIGER.transitions.reshape(6, 2))},
        {"transitions": np.asfortranarray(TIGER.transitions, np.float32)},
        {"rewards": TIGER.payoffs.astype(int).tolist()},
    ):
        assert pomdp.POMDP(**{**ARRAYS, **change}, discount=0.9) == model
    assert pickle.loads(pickle.dumps(model)) == model != TIGER
    assert pomdp.POMDP(**ARRAYS, discount=0.9, start="b", states=["a", "b"]).start.tolist() == [0, 1]


def test_payoffs_of_outcomes_are_averaged():
    base, payoffs = random_model(1, shape=(3, 2, 4)), np.random.default_rng(0).normal(size=(3, 2, 3, 4))
    model = pomdp.POMDP(base.transitions, base.emissions, costs=payoffs, discount=1)
    assert model.payoffs == pytest.approx(
        np.einsum("sat,atz,satz->sa", base.transitions, base.emissions, payoffs)
    )


def test_a_model_keeps_its_own_rescaled_copy():
    transitions, rewards = np.full((3, 1, 3), 0.333), np.ones((3, 1))
    with pytest.warns(UserWarning, match="divided by its sum"):
        model = pomdp.POMDP(transitions, np.ones((1, 3, 1)), rewards=rewards, discount=1)
    assert (transitions == 0.333).all()
    transitions[:] = rewards[:] = 0
    assert model.transitions == pytest.approx(np.full((3, 1, 3), 1 / 3), abs=1e-15)
    assert (model.payoffs == 1).all()
    with pytest.raises(ValueError, match="read-only"):
        model.start[0] = 1
