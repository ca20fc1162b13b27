"""Unusual input gets the right answer, and bad input a message that names the cause."""

import dataclasses
import subprocess
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bellproof.solvers import learning, mdp

P = np.array([[[0.5, 0.5], [1, 0]], [[0.25, 0.75], [0, 1]]])
R = np.array([[1.0, 0], [2, 3]])
MODEL = mdp.MDP(P, rewards=R, discount=0.5)
VALUES = [10 / 3, 6]


def edited(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def flat(kind):
    return lambda dense: kind(dense.reshape(-1, len(dense)))


def wide_indices(dense):
    matrix = flat(sparse.csr_array)(dense)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.fixture(params=["small", "sparse", "large"])
def layout(request):
    """Makes a model whose first two states are given, stored in each of the three ways."""

    def make(P, R):
        n = 300 if request.param == "large" else 2
        transitions, rewards = np.full((n, 2, n), 1 / n), np.zeros((n, 2))
        transitions[:2], rewards[:2] = np.pad(P, [(0, 0), (0, 0), (0, n - 2)]), R
        given = flat(sparse.csr_array)(transitions) if request.param == "sparse" else transitions
        return mdp.MDP(given, rewards=rewards, discount=0.5)

    return make


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, np.float32, np.asfortranarray, read_only, wide_indices]
    + [
        flat(getattr(sparse, name))
        for name in ("csr_matrix", "csc_array", "coo_array", "lil_array", "dok_array")
    ],
)
def test_any_form_of_transitions(form):
    result = mdp.solve(mdp.MDP(form(P), rewards=read_only(R.astype(int)), discount=np.float32(0.5)))
    assert_allclose(result.values, VALUES)
    assert_allclose(result.q, R + 0.5 * P @ VALUES)


def test_an_unavailable_action_has_no_outcomes(layout):
    model = layout(edited(P, (0, 1), 7), edited(R, (0, 1), -np.inf))
    assert_array_equal(np.diff(model.outcomes().pointers)[:4], [2, 0, 2, 1])
    assert model.matrix()[[1]].nnz == 0
    assert_allclose(mdp.evaluate(model, [[1, 0]] + [[0, 1]] * (model.n_states - 1)).values[:2], VALUES)
    for policy in np.ones(model.n_states), np.full((model.n_states, 2), 0.5):
        with pytest.raises(ValueError, match=r"policy\[0.*available"):
            mdp.evaluate(model, policy)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": P[:, :, :1]}, r"transitions has shape \(2, 2, 1\)"),
        ({"transitions": P.reshape(4, 2)}, "transitions has shape"),
        ({"transitions": np.zeros((0, 1, 0))}, "not empty"),
        ({"transitions": sparse.eye_array(3, 2)}, r"must be \(S\*A, S\)"),
        ({"transitions": sparse.csr_array((4, 2))}, "sums to 0"),
        ({"transitions": sparse.coo_array((10**10, 10**10))}, "the limit is"),
        ({"transitions": np.broadcast_to(1e-6, (10**6, 2, 10**6))}, "the limit is"),
        (
            {"transitions": sparse.csr_array(([1.0] * 4, [0, 1, 2, 0], range(5)), shape=(4, 2))},
            "doesn't exist",
        ),
        (
            {"transitions": sparse.csr_array(([1.0] * 4, [0, -1, 1, 0], range(5)), shape=(4, 2))},
            "doesn't exist",
        ),
        ({"transitions": sparse.csr_array(([1.0] * 4, [0] * 4, [0, 9, 2, 3, 4]), shape=(4, 2))}, "malformed"),
        ({"transitions": P * 1j}, "real numbers"),
        ({"transitions": [sparse.eye_array(2)] * 2}, "transitions must"),
        ({"rewards": R[0]}, r"rewards has shape \(2,\); expected \(2, 2\)"),
        ({"rewards": edited(P, (1, 1, 0), np.nan)}, r"rewards\[1, 1, 0\] is nan"),
        ({"rewards": None}, "exactly one"),
        ({"costs": R}, "exactly one"),
        *[({"discount": x}, "discount") for x in (-0.1, 1.01, np.nan, "0.9", None, [0.5, 0.5])],
        *[({"start": x}, "start") for x in (2, -1, 0.5, [1, 1], [1], [np.nan, 1])],
    ],
)
def test_bad_models(change, message):
    with pytest.raises(ValueError, match=message):
        mdp.MDP(**{"transitions": P, "rewards": R, "discount": 0.5, **change})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mdp.solve(P), "expected an MDP"),
        (lambda: mdp.solve(MODEL, tol=-1), "tol is -1"),
        (lambda: mdp.solve(MODEL, tol=np.nan), "tol is nan"),
        (lambda: mdp.solve(MODEL, tol=0), "smallest that can be reached"),
        (lambda: mdp.solve(MODEL, tol=1e-20, horizon=3), "smallest that can be reached"),
        (lambda: mdp.solve(mdp.cliff(), tol=1e-20), "smallest that can be reached"),
        (lambda: mdp.solve(MODEL, method="vi"), "'value_iteration'"),
        (lambda: mdp.solve(MODEL, horizon=-1), "horizon is -1"),
        (lambda: mdp.solve(MODEL, horizon=2.5), "horizon is 2.5"),
        (lambda: mdp.solve(MODEL, horizon=10**12), "at most"),
        (lambda: mdp.solve(MODEL, final_values=[0, 0]), "needs a horizon"),
        (lambda: mdp.solve(mdp.random_walk(20_000, discount=0.9), method="linear_program"), "up to 10,000"),
        (lambda: mdp.solve(mdp.MDP(P, rewards=R, discount=1 - 1e-15)), "too close to 1"),
        (lambda: mdp.solve(mdp.garnet(5, 2, 5, discount=1 - 1e-11, rng=0)), "default tol"),
        (lambda: mdp.solve(mdp.MDP(P, rewards=R * 5e307, discount=0.9)), "scale the payoffs"),
        (lambda: mdp.solve(mdp.MDP(P, rewards=R * 5e307, discount=1), horizon=9), "scale the payoffs"),
        (
            lambda: mdp.solve(mdp.MDP([[[1, 1e-20]], [[0, 1]]], costs=[[1], [0]], discount=1)),
            "so long from state 0",
        ),
        (lambda: mdp.evaluate(mdp.grid_world(), [0] * 16), "state 1 it never"),
        (lambda: mdp.evaluate(MODEL, [0, 2]), r"policy\[1\] is 2"),
        (lambda: mdp.evaluate(MODEL, [-1, 0]), r"policy\[0\] is -1"),
        (lambda: mdp.evaluate(MODEL, [0.5, 0.5]), "whole number"),
        (lambda: mdp.evaluate(MODEL, [0]), "policy has shape"),
        (lambda: mdp.evaluate(MODEL, [[1, 1], [1, 0]]), r"policy\[0\] sums to 2"),
        (lambda: mdp.improve(MODEL, [0, np.nan]), r"values\[1\] is nan"),
        (lambda: mdp.bellman_q(P, R, 0.5, [1]), "values has shape"),
        (lambda: mdp.solve_mdp(P, R, 0.5, sense="best"), "sense"),
        (lambda: mdp.MDP.from_outcomes([0], [0], [10**9], [1], costs=[0], discount=1), "State 1 has no"),
        (lambda: mdp.MDP.from_outcomes([0], [10**9], [0], [1], costs=[0], discount=1), "the limit is"),
        (lambda: mdp.from_gymnasium(gymnasium.make("CartPole-v1"), 0.9), "no table P"),
        (lambda: mdp.from_gymnasium(SimpleNamespace(P={0: {0: [(1, 0)]}}), 0.9), "must list"),
        (lambda: mdp.from_gymnasium(SimpleNamespace(P={0: {0: [(1, 4, 0, False)]}}), 0.9), "next state"),
        (lambda: mdp.grid_world(goals=[(4, 0)]), "goal rows"),
        (lambda: mdp.grid_world(10**6, 10**6), "the limit is"),
        (lambda: mdp.garnet(3, 2, 4, discount=0.9), "successors is 4"),
        (lambda: mdp.plot_grid((2, 2), [1, 2, 3]), "values has shape"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("form", [np.array, flat(sparse.csr_array)])
@pytest.mark.parametrize("payoff_form", [np.array, flat(sparse.coo_array)])
def test_payoffs_that_depend_on_the_next_state(form, payoff_form):
    costs = np.array([[[2, 4], [1, np.inf]], [[np.inf, 0], [9, 5]]])
    model = mdp.MDP(form(P), costs=payoff_form(costs), discount=0.5)
    assert model.payoffs.tolist() == [[3, 1], [np.inf, 5]]
    assert model.outcomes().payoffs.tolist() == [2, 4, 1, 5]


def test_a_fair_bet_is_not_terminal():
    model = mdp.MDP.from_outcomes(
        [0, 0, 1], [0] * 3, [0, 0, 1], [0.5, 0.5, 1], costs=[1, -1, 0], discount=0.5
    )
    assert model.terminal.tolist() == [False, True]


def test_a_model_is_untouched_by_later_edits_and_edits_nothing():
    for transitions in P * (1 + 1e-7), flat(sparse.csr_array)(P * (1 + 1e-7)):
        costs, before = -R, transitions.copy()
        model = mdp.MDP(transitions, costs=costs, discount=0.5, start=1)
        assert abs(transitions - before).max() == 0 and (costs == -R).all()
        transitions *= 0
        costs *= 0
        assert_allclose(-mdp.solve(model).values, VALUES)
    with pytest.raises(AttributeError, match="can't be changed"):
        model.discount = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        mdp.solve(model).error_bound = 0


@pytest.mark.parametrize("edit", [(2 / 300, 0), np.nan, 50, -1, np.nextafter(1 / 300, 1)])
def test_editing_a_large_dense_array_is_noticed(edit):
    transitions = np.full((300, 2, 300), 1 / 300)
    model = mdp.MDP(transitions, rewards=np.ones((300, 2)), discount=0.5)
    result = mdp.solve(model)
    transitions[7, 1, 100:102] = edit
    for use in (
        lambda: mdp.solve(model),
        lambda: mdp.solve(model, horizon=2),
        lambda: mdp.evaluate(model, np.ones(300)),
        lambda: mdp.evaluate(model, np.full((300, 2), 0.5)),
        lambda: mdp.improve(model, np.ones(300)),
        lambda: result.q,
        model.outcomes,
        lambda: model.transitions,
        lambda: learning.q_learning(model, steps=10),
    ):
        with pytest.raises(ValueError, match="transitions was changed"):
            use()


@pytest.mark.parametrize("edit", [np.nan, np.inf, -np.inf, 1e9, 0])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_edit_to_a_large_dense_array_is_refused_or_harmless(edit):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.full(150, 0.05), (150, 8)), rng.random((150, 8))
    model = mdp.MDP(transitions, rewards=rewards, discount=0.95)
    before = mdp.solve(model)
    idle = rewards + 0.95 * before.values.max() < before.values[:, None] - 1e-3
    transitions[idle, 0] = edit
    try:
        after = mdp.solve(model)
    except ValueError as error:
        assert "transitions was changed" in str(error)
    else:
        assert abs(after.values - before.values).max() <= after.error_bound + before.error_bound


def test_q_belongs_to_the_values_that_were_returned():
    result = mdp.solve(MODEL)
    result.values[:] = 0
    assert_allclose(result.q, R + 0.5 * P @ VALUES)


def test_improvement_keeps_a_tied_action():
    model = mdp.MDP(np.ones((1, 3, 1)), costs=[[1, 0.3, 0.1 + 0.2]], discount=0.5)
    assert [mdp.improve(model, [0], policy)[0] for policy in (None, [0], [2])] == [1, 1, 2]


@pytest.mark.parametrize("successors", [1, 3, 20])
def test_garnet_has_distinct_successors_and_repeats_with_its_seed(successors):
    first, second = (mdp.garnet(20, 3, successors, discount=0.9, rng=1).matrix() for _ in range(2))
    assert (np.diff(first.indptr) == successors).all() and (first != second).nnz == 0


def test_a_plot_shows_the_values_and_points_the_arrows():
    ax = mdp.plot_grid((1, 2), [5, 7], [1, 0])
    assert ax.images[0].get_array().tolist() == [[5, 7]]
    (arrows,) = ax.collections
    assert np.sign([arrows.U, arrows.V]).tolist() == [[1, 0], [0, -1]] and ax.yaxis_inverted()


def test_importing_loads_nothing_heavy():
    heavy = "{'sympy', 'cvxpy', 'matplotlib', 'gymnasium', 'scipy.sparse'}"
    code = f"import sys, bellproof.solvers.mdp; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
