"""Models too large to solve exactly, against SciPy's direct solver and one plain backup."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bellproof.solvers import mdp
from bellproof.solvers.common import threads
from bellproof.solvers.mdp import discounted


def parts(model):
    return model.matrix(), np.array(model.payoffs)


def shuffled_grid(rng):
    P, r = parts(mdp.grid_world(25, 25, slip=0.2))
    order = rng.permutation(625)
    return P[(4 * order[:, None] + np.arange(4)).ravel()][:, order], r[order]


def queue(rng, n=1500):
    s, a = np.divmod(np.arange(3 * n), 3)
    chances = np.concatenate([0.35 + 0 * a, 0.2 + 0.2 * a, 0.45 - 0.2 * a])
    after = np.concatenate([np.minimum(s + 1, n - 1), np.maximum(s - 1, 0), s])
    return sparse.csr_array((chances, (np.tile(3 * s + a, 3), after))), -(s / 100 + a**2).reshape(n, 3)


def ring(rng, n=700):
    after = (np.arange(n)[:, None] + [1, 3]).ravel() % n
    return sparse.csr_array((np.ones(2 * n), (np.arange(2 * n), after))), rng.normal(size=(n, 2))


def dense_clusters(rng, n=300):
    P = rng.random((n, 3, n)) * np.where(np.arange(n)[:, None, None] % 4 == np.arange(n) % 4, 1, 1e-5)
    return P / P.sum(axis=2, keepdims=True), rng.random((n, 3))


MODELS = {
    "garnet": lambda rng: parts(mdp.garnet(500, 6, 4, discount=0, rng=rng)),
    "deterministic": lambda rng: parts(mdp.garnet(1000, 3, 1, discount=0, rng=rng)),
    "long rows": lambda rng: parts(mdp.garnet(300, 2, 200, discount=0, rng=rng)),
    "random rewards": lambda rng: (mdp.grid_world(25, 25, goals=[], slip=0.5).matrix(), rng.random((625, 4))),
    "diffusion": lambda rng: parts(mdp.random_walk(3000)),
    "shuffled grid": shuffled_grid,
    "queue": queue,
    "ring": ring,
    "dense clusters": dense_clusters,
}


def check_optimal(P, r, discount, result):
    """The policy's values are within the bound, and so are those of two more steps of policy iteration."""
    P, (n, m), policy = sparse.csr_array(P.reshape(-1, len(r))), r.shape, result.policy
    for _ in range(3):
        rows = np.arange(n) * m + policy
        values = spsolve((sparse.eye_array(n) - discount * P[rows]).tocsc(), r.ravel()[rows])
        assert abs(values - result.values).max() <= result.error_bound <= 1e-8 * abs(values).max()
        policy = (r + discount * (P @ values).reshape(n, m)).argmax(axis=1)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("method", "discount"),
    [("auto", 0.9), ("auto", 0.9999), ("policy_iteration", 0.9999)]
    + [(method, 0.98) for method in discounted.METHODS[2:]],
)
def test_structured_models(name, method, discount):
    P, r = MODELS[name](np.random.default_rng(0))
    check_optimal(P, r, discount, mdp.solve(mdp.MDP(P, rewards=r, discount=discount), method=method))


def test_without_renumbering(monkeypatch):
    monkeypatch.setattr(discounted, "MAX_RENUMBERED", 0)
    P, r = shuffled_grid(np.random.default_rng(0))
    check_optimal(P, r, 0.999, mdp.solve(mdp.MDP(P, rewards=r, discount=0.999)))


def test_discount_one_with_a_chance_of_stopping_is_a_discount():
    P, r = MODELS["random rewards"](np.random.default_rng(0))
    stopping = sparse.block_array([[0.99 * P, np.full((2500, 1), 0.01)], [None, np.ones((4, 1))]])
    total = mdp.solve(mdp.MDP(stopping, rewards=np.vstack([r, np.zeros(4)]), discount=1))
    result = mdp.solve(mdp.MDP(P, rewards=r, discount=0.99))
    assert abs(total.values[:-1] - result.values).max() <= total.error_bound + result.error_bound


@pytest.mark.parametrize("name", ["garnet", "shuffled grid", "dense clusters"])
def test_threads_change_no_bit(name, monkeypatch):
    P, r = MODELS[name](np.random.default_rng(0))
    for module in threads, discounted:
        monkeypatch.setattr(module, "ENTRIES_PER_THREAD", 100)
    results = []
    for count in 1, 3:
        monkeypatch.setattr(threads, "_threads", lambda count=count: count)
        model = mdp.MDP(P, rewards=r, discount=0.99)
        with ThreadPoolExecutor(2) as pool:
            results += pool.map(mdp.solve, [model, pickle.loads(pickle.dumps(model))])
    assert len({(x.values.tobytes(), x.policy.tobytes(), x.q.tobytes(), x.error_bound) for x in results}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["garnet", "grid"])
def test_a_million_states_take_under_three_times_the_model(kind):
    mdp.solve(mdp.grid_world(20, 20, slip=0.2, discount=0.95))
    P, r = parts(
        mdp.garnet(10**6, 4, 5, discount=0, rng=0)
        if kind == "garnet"
        else mdp.grid_world(1000, 1000, slip=0.2)
    )
    tracemalloc.start()
    result = mdp.solve(mdp.MDP(P, rewards=r, discount=0.95))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * (P.data.nbytes + P.indices.nbytes + P.indptr.nbytes + r.nbytes)
    residual = (r + 0.95 * (P @ result.values).reshape(r.shape)).max(axis=1) - result.values
    assert abs(residual).max() <= 2 * result.error_bound
