"""Which states can reach which, against a search of every set of states."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bellproof.solvers.mdp import graph, rows
from bellproof.solvers.mdp.places import STOP, Places
from tests.mdp import exact


def random_graph(seed, n=5):
    rng = np.random.default_rng(seed)
    P = (np.eye(n)[rng.integers(n, size=(n, 2))] + (rng.random((n, 2, n)) < 0.15)) * rng.random(n)
    return P, rng.random((n, 2)) < 0.8, graph.Graph(sparse.csr_array(P.reshape(-1, n)))


def reach(P, allowed):
    return np.linalg.matrix_power((P * allowed[..., None]).any(axis=1) + np.eye(len(P)), len(P)) > 0


@pytest.mark.parametrize("seed", range(12))
def test_end_components(seed):
    P, allowed, found = random_graph(seed)
    together, staying = np.eye(5, dtype=bool), np.zeros_like(allowed)
    for inside in map(np.array, itertools.product([False, True], repeat=5)):
        kept = allowed & inside[:, None] & ~P[..., ~inside].any(axis=2)
        if reach(P, kept)[np.ix_(inside, inside)].all():
            together, staying = together | np.outer(inside, inside), staying | kept
    labels, kept = found.end_components(allowed.ravel())
    assert_array_equal(labels == labels[:, None], together)
    assert_array_equal(kept, staying.ravel())


def test_a_walk_that_may_wait_is_pruned_in_one_pass(monkeypatch):
    """Otherwise each state along it would cost a search of the whole graph."""
    n, calls, prune = 6, [], graph._prune
    monkeypatch.setattr(graph, "_prune", lambda *x: calls.append(prune(*x)))
    step = np.eye(n, k=1) + np.eye(n, k=-1)
    step[0] = np.eye(n)[0]
    P = np.stack([step, np.eye(n), step], axis=1)
    _, staying = graph.Graph(sparse.csr_array(P.reshape(-1, n))).end_components(np.ones(3 * n, bool))
    assert staying.tolist() == [True] * 3 + [False, True, False] * 5 and len(calls) == 1


@pytest.mark.parametrize("seed", range(12))
def test_steering_reaches_the_targets_wherever_anything_does(seed):
    P, allowed, found = random_graph(seed)
    targets = np.arange(5) >= 5 - seed % 3
    reached, chosen = found.steer(allowed.ravel(), targets)
    assert_array_equal(reached, reach(P, allowed)[:, targets].any(axis=1))
    assert_array_equal(np.where(reached & ~targets, np.arange(5), -1), chosen // 2)
    taken = np.isin(np.arange(10), chosen).reshape(5, 2)
    assert (taken <= allowed).all() and (chosen >= -1).all()
    assert_array_equal(reached, reach(P, taken)[:, targets].any(axis=1))


def test_steering_takes_the_likeliest_way_on():
    P = np.zeros((4, 4, 4))
    P[2] = [0.3, 0, 0.7, 0], [0.25, 0.25, 0.5, 0], [0, 0.5, 0.5, 0], [0, 0.1, 0, 0.9]
    P[3, 0, 2] = P[3, 1, 2] = 1
    found = graph.Graph(sparse.csr_array(P.reshape(16, 4)))
    assert found.steer(np.ones(16, bool), np.arange(4) < 2)[1].tolist() == [-1, -1, 9, 12]


def test_steering_the_first_and_the_last_rows():
    P = np.array([[0, 0.5, 0.5], [0.75, 0, 0.25], [0, 1, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0]])
    found = graph.Graph(sparse.csr_array(P))
    assert found.steer(np.ones(6, bool), np.arange(3) == 1)[1].tolist() == [0, -1, 5]
    assert found.steer(np.ones(6, bool), np.arange(3) == 2)[1].tolist() == [0, -1, -1]
    P[0], P[1] = [0, 0, 1], [1, 0, 0]
    assert graph.Graph(sparse.csr_array(P)).steer(np.ones(6, bool), np.arange(3) == 1)[1].tolist() == [
        0,
        -1,
        5,
    ]


@pytest.fixture
def places():
    """States 0 and 2 are one place, which can stop. Rows 0 and 4 wander; row 5 stays, but at a price."""
    P = [[[0, 0, 1], [0.5, 0.5, 0]], [[0, 0.25, 0.75], [0, 1, 0]], [[1, 0, 0], [1, 0, 0]]]
    problem = exact.coarse_problem(P, [[0, 0], [2, -3], [0, -1]], 1, 0.0)
    return Places(problem, np.array([1, 0, 1]), np.array([True, False, False]))


def test_places_and_their_chains(places):
    assert places.rewards.tolist() == [-np.inf, 0, 2, -3, -np.inf, -1] and places.can_stop.tolist() == [0, 1]
    for choices, chain, ending in [
        ([2, STOP], [[0.25, 0.75], [0, 0]], [1, 1, 1]),
        ([3, STOP], [[1, 0], [0, 0]], [1, 0, 1]),
        ([2, 1], [[0.25, 0.75], [0.5, 0.5]], [0, 0, 0]),
        ([STOP, STOP], [[0, 0], [0, 0]], [1, 1, 1]),
    ]:
        found = places.chain(np.array(choices))
        assert rows.as_matrix(found, 2).toarray().tolist() == chain and found[2].size
        assert places.can_end(np.array(choices)).tolist() == ending


@pytest.mark.parametrize(
    ("scores", "stopping", "best", "choices"),
    [
        ([0, 1, -2, -3, 0, 4], [9, 3], [-2, 4], [2, 5]),
        ([0, 4, -3, -3, 0, 4], [-3, 4], [-3, 4], [2, STOP]),
        ([0, 1, 1, 2, 0, 1], [0, 5], [2, 5], [3, STOP]),
    ],
)
def test_the_best_choice_in_each_place(places, scores, stopping, best, choices):
    assert [x.tolist() for x in places.best(np.float64(scores), np.float64(stopping))] == [best, choices]
