"""What pruning drops, and the loss that it reports."""

import itertools

import numpy as np
import pytest

from bellproof.solvers.pomdp import pruning, shelves, simplex

pytestmark = pytest.mark.usefixtures("interpreted")


def pruned(sets, tolerance, most=100, stop=0):
    """The survivors of the union of the pairs' cross sums, and the loss."""
    parts, edges = np.vstack(sets).astype(float), np.cumsum([0, *map(len, sets)])
    (g, i, j), loss = pruning.prune(parts, edges, tolerance, most, np.array([stop]))
    assert (
        (edges[2 * g] <= i) & (i < edges[2 * g + 1]) & (edges[2 * g + 1] <= j) & (j < edges[2 * g + 2])
    ).all()
    return sorted((parts[i] + parts[j]).tolist()), loss


def candidates(sets):
    return np.array(
        [a + b for pair in zip(sets[::2], sets[1::2], strict=True) for a, b in itertools.product(*pair)]
    )


def true_loss(sets, kept):
    """Over two states: the largest shortfall is at an end, or where two kept lines cross."""
    (d, e) = np.array([np.subtract(*pair) for pair in itertools.product(kept, repeat=2)]).T
    p = np.r_[0, 1, d[d * e < 0] / (d - e)[d * e < 0]]
    beliefs = np.column_stack([1 - p, p])
    return ((beliefs @ candidates(sets).T).max(axis=1) - (beliefs @ np.transpose(kept)).max(axis=1)).max()


@pytest.mark.parametrize("tolerance", [1e-9, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_the_loss_covers_what_is_dropped(seed, tolerance):
    angles = np.random.default_rng(seed).uniform(-0.3, 1.9, 11)
    sets = np.split(5 * np.column_stack([np.cos(angles), np.sin(angles)]), [2, 6, 8])
    kept, loss = pruned(sets, tolerance)
    assert true_loss(sets, kept) - 1e-13 <= loss <= tolerance
    assert all(true_loss(sets, kept[:k] + kept[k + 1 :]) > 1e-9 for k in range(len(kept)))


ZERO, CORNERS = [[0, 0]], [[8, 0], [0, 8]]


@pytest.mark.parametrize(
    ("middle", "tolerance", "loss"),
    [(3, 1, 0), (4.5, 1, 0.5), (5.5, 1, None), (4 + 2**-20, 0, None)],
)
def test_a_vector_is_dropped_if_a_mixture_is_within_the_tolerance(middle, tolerance, loss):
    kept, lost = pruned([ZERO, [*CORNERS, [middle, middle]]], tolerance)
    assert (len(kept), lost) == ((3, 0) if loss is None else (2, loss))


def test_one_mixture_settles_the_later_candidates_and_their_losses_count(monkeypatch):
    calls, judge = [], pruning._judge
    monkeypatch.setattr(pruning, "_judge", lambda *arguments: calls.append(1) or judge(*arguments))
    assert pruned([ZERO, [[0, 8], [8, 0], [4, 4], [5, 4], [3, 3]]], 1) == (sorted(CORNERS), 1)
    assert len(calls) == 2


@pytest.mark.parametrize("verdict", [(pruning.STUCK, 0.0), (pruning.WITNESS, np.nan), (pruning.WITNESS, 1.0)])
def test_a_failed_program_keeps_the_candidate(monkeypatch, verdict):
    monkeypatch.setattr(pruning, "_judge", lambda *_: verdict)
    sets = [np.array([[1, 0], [0, 3]]), np.array([[0, 0], [9, -1]])]
    kept, loss = pruned(sets, 1e-9)
    assert loss == 0 and np.unique(kept, axis=0).tolist() == sorted(candidates(sets).tolist())
    assert len(kept) <= (8 if verdict[1] == 1 else 5)


def test_nothing_survives_a_limit_or_a_stop():
    sets = [ZERO, CORNERS]
    assert pruned(sets, 1e-9, most=2) == (sorted(CORNERS), 0)
    assert pruned(sets, 1e-9, most=1) == pruned(sets, 1e-9, stop=1) == ([], 0)


@pytest.mark.parametrize(
    ("sets", "tolerance", "states", "spread"),
    [
        ([[[1, 2, 7]], [[3, 4, 5], [3, 4, 1]]], 0.5, [2], 4),
        ([[[1, 2, 7], [1, 0, 7]], [[3, 4, 5]]], 0.5, [1], 2),
        ([[[1, 2, 7]], [[3, 4, 5]], [[2, 1, 4]], [[2, 5, 0]]], 0.5, [2], 8),
        ([[[1, 2, 7]], [[3, 4, 5]], [[2, 1, 4]], [[2, 5, 8], [2, 5.5, 8.25]]], 0.125, [1, 2], 0.5),
        ([[[1, 2, 7]], [[3, 4, 5], [3, 5, 5]]], 4, [1], 4),
        ([[[1, 2, 7]], [[3, 4, 5]]], 0.5, [0], 0.5),
    ],
)
def test_only_the_states_that_tell_candidates_apart_are_compared(sets, tolerance, states, spread):
    parts = np.vstack(sets).astype(float)
    scaled, scale = pruning._normalised(parts, np.cumsum([0, *map(len, sets)]), tolerance)
    assert (scale, scaled.tolist()) == (spread, (parts[:, states] / spread).tolist())


@pytest.mark.parametrize(
    ("weights", "excess"),
    [
        ([0.375, 9, 1.125], -1),  # scaled to 1/4 and 3/4; the slack's value is no weight
        ([1, 9, -0.25], 4),  # a negative weight would make it no mixture
        ([0.25, 9, 0.25], np.inf),
        ([1, 9, 1], np.inf),
        ([np.nan, 9, np.nan], np.inf),
    ],
)
def test_the_mixture_is_rebuilt_from_the_vectors(weights, excess):
    basis, mixture = simplex.new_basis(2), np.full(2, 7.0)
    basis.holds[:], basis.inverse[0] = [0, simplex.SLACK, 1], weights
    assert pruning._mix(basis, np.array(CORNERS, float), np.array([1.0, 4]), mixture) == excess
    assert excess == np.inf or mixture.tolist() == ([2, 6] if excess < 0 else [8, 0])


def shelved(vectors):
    room = np.full((len(vectors) // 3 + 1, vectors.shape[1], 3), np.nan)
    for k, vector in enumerate(vectors):
        shelves.put(room, k, vector)
    return room


RANGES = [(0, 8), (1, 2), (2, 7), (3, 6), (4, 4), (6, 7)]


@pytest.mark.parametrize(("first", "last"), RANGES)
def test_shortfalls_are_lowered_to_the_excess_over_a_mixture(first, last):
    mixture, left, *vectors = np.random.default_rng(0).normal(size=(10, 2))
    shortfall = np.array([9, -9, 9, 9, 9, -9, 9, 9.0])
    expected, excess = shortfall.copy(), (left + vectors - mixture).max(axis=1)
    expected[first:last] = np.minimum(shortfall, excess)[first:last]
    pruning._compare(mixture, left, shelved(np.array(vectors)), first, last, shortfall, np.full(3, 99.0))
    assert shortfall == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 4, 11])
def test_the_best_vector_at_a_sparse_belief(size):
    rng = np.random.default_rng(size)
    vectors, states, mass = rng.normal(size=(8, 12)), rng.permutation(12)[:size], rng.random(size)
    values, room = vectors[:, states] @ mass, shelved(vectors)
    for (first, last), level in itertools.product(RANGES, (-99, 0, 99)):
        k, value = shelves.best_above(room, first, last, states, mass, level, np.full(3, 999.0))
        best = np.argmax([level, *values[first:last]])
        assert (k, value) == ((first + best - 1, pytest.approx(values[k])) if best else (shelves.NONE, level))


def test_the_first_of_equal_vectors_is_the_best():
    room, belief = shelved(np.ones((5, 1))), (np.array([0]), np.ones(1))
    assert shelves.best_above(room, 0, 5, *belief, 0, np.zeros(3)) == (0, 1)
    assert shelves.best_above(room, 0, 5, *belief, 1, np.zeros(3)) == (shelves.NONE, 1)


def test_the_filter_gives_up_once_it_has_kept_twice_as_many_as_there_are(monkeypatch):
    proposals, calls = itertools.cycle([(0, 1, 2), (0, 1, 3)]), []
    monkeypatch.setattr(pruning, "_judge", lambda *_: (pruning.WITNESS, 1.0))
    monkeypatch.setattr(pruning, "_best_candidate", lambda *_: calls.append(1) or next(proposals))
    assert pruned([np.eye(2), np.ones((3, 2)), np.ones((4, 2)), np.ones((5, 2))], 1e-9) == ([], 0)
    assert len(calls) == 1 + 2 * (2 * 3 + 4 * 5)
