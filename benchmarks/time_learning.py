"""Model-free learning.

Time for one step on one core. bellproof learns on `mdp.from_gymnasium(env)` with its defaults, through the
public call, for two million steps. The peer is the same algorithm as a Python loop over the environment, with
a NumPy table and constant rates, for 10,000 steps. Before the timing, the two Q-learners must both find the
value of the cliff's best path. The last row gives bellproof the environment itself.
"""

import functools
import random
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from bellproof.solvers import learning, mdp
from benchmarks.timing import Row, race

DISCOUNT, LAM, EPSILON = 0.99, 0.8, 0.2
OUR_STEPS, PEER_STEPS = 2_000_000, 10_000
PEER = "Python loop"


def control_loop(env: Any, method: str, step: float = 0.1) -> np.ndarray:
    A = int(env.action_space.n)
    q, e = np.zeros((2, env.observation_space.n, A))
    episode = []

    def choose(state: int) -> int:
        return random.randrange(A) if random.random() < EPSILON else int(q[state].argmax())

    s, _ = env.reset(seed=0)
    a = choose(s)
    for _ in range(PEER_STEPS):
        after, reward, terminated, truncated, _ = env.step(a)
        b, weight = choose(after), 0.0 if terminated else DISCOUNT
        if method == "q_learning":
            q[s, a] += step * (reward + weight * q[after].max() - q[s, a])
        elif method == "sarsa":
            q[s, a] += step * (reward + weight * q[after, b] - q[s, a])
        elif method == "expected_sarsa":
            value = (1 - EPSILON) * q[after].max() + EPSILON / A * q[after].sum()
            q[s, a] += step * (reward + weight * value - q[s, a])
        elif method == "q_lambda":
            e[s, a], best = 1, q[after].max()
            greedy = q[after, b] == best
            q += step * (reward + weight * best - q[s, a]) * e
            e *= weight * LAM * (greedy and not truncated)
        else:
            episode.append((s, a, reward))
            G = 0.0
            while episode and (terminated or truncated):
                s, a, reward = episode.pop()
                G = reward + DISCOUNT * G
                q[s, a] += step * (G - q[s, a])
        s, a = after, b
        if terminated or truncated:
            s, _ = env.reset()
            a = choose(s)
    return q


def value_loop(env: Any, method: str, features: np.ndarray, step: float = 0.1) -> None:
    S, A, K = env.observation_space.n, int(env.action_space.n), features.shape[1]
    (values, e), theta, matrix, vector = np.zeros((2, S)), np.zeros((S, A)), np.zeros((K, K)), np.zeros(K)
    s, _ = env.reset(seed=0)
    for _ in range(PEER_STEPS):
        if method == "actor_critic":
            p = np.exp(theta[s] - theta[s].max())
            p /= p.sum()
            a = random.choices(range(A), p.tolist())[0]
        else:
            a = random.randrange(A)
        after, reward, terminated, truncated, _ = env.step(a)
        weight = 0.0 if terminated else DISCOUNT
        if method == "lstd":
            matrix += np.outer(features[s], features[s] - weight * features[after])
            vector += reward * features[s]
        elif method == "td_lambda":
            e[s] = 1
            values += step * (reward + weight * values[after] - values[s]) * e
            e *= weight * LAM * (not truncated)
        else:
            error = reward + weight * values[after] - values[s]
            values[s] += step * error
            if method == "actor_critic":
                theta[s] -= step * error * p
                theta[s, a] += step * error
        s = env.reset()[0] if terminated or truncated else after


def compared(
    workload: str, ours: Callable[[], object], steps: int, peer: Callable[[], object], target: str
) -> Row:
    ours()
    times = race({"ours": ours, "peer": peer}, budget=0.4)
    return Row(workload, times["ours"] / steps, PEER, times["peer"] / PEER_STEPS, target)


def rows() -> Iterator[Row]:
    random.seed(0)
    cliff = gymnasium.make("CliffWalking-v1")
    model = mdp.from_gymnasium(cliff, DISCOUNT)
    for q in (control_loop(cliff, "q_learning", 1.0), learning.q_learning(model, steps=OUR_STEPS, rng=0).q):
        np.testing.assert_allclose(q[36].max(), mdp.solve(model).values[36], rtol=1e-6)

    controllers = ["q_learning", "sarsa", "expected_sarsa", "q_lambda", "monte_carlo_control"]
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    for name, methods in (
        ("FrozenLake8x8-v1", [*controllers, "td", "td_lambda", "lstd", "actor_critic"]),
        ("CliffWalking-v1", controllers[:2]),
        (taxi, controllers[:2]),
    ):
        env = gymnasium.make(name)
        model = mdp.from_gymnasium(env, DISCOUNT)
        features = np.random.default_rng(0).normal(size=(model.n_states, 8))
        for method in methods:
            extra = {"features": features} if method == "lstd" else {}
            ours = functools.partial(getattr(learning, method), model, steps=OUR_STEPS, rng=0, **extra)
            peer = functools.partial(value_loop, env, method, features)
            if method in controllers:
                peer = functools.partial(control_loop, env, method)
            yield compared(f"`{method}`, {name}", ours, OUR_STEPS, peer, "500x")

    env = gymnasium.make("FrozenLake8x8-v1")
    ours = functools.partial(learning.q_learning, env, discount=DISCOUNT, steps=PEER_STEPS, rng=0)
    peer = functools.partial(control_loop, env, "q_learning")
    yield compared("`q_learning` on the FrozenLake8x8-v1 environment", ours, PEER_STEPS, peer, "1x")
