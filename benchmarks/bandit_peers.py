"""The bandit policies as other libraries offer them, and as NumPy loops vectorised over runs."""

import contextlib
import io
import math
import warnings
from collections.abc import Callable

import numpy as np
import scipy.special
from mabwiser.mab import MAB, LearningPolicy
from river import bandit as river

scipy.special.btdtri = scipy.special.betaincinv  # SMPyBandits imports it under the name that SciPy dropped
with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
    from SMPyBandits import Policies as smpy

EPS = STEP = 0.1
Player = tuple[Callable[[], int], Callable[[int, float], object]]


def libraries(policy: str, arms: int) -> dict[str, Player]:
    """`choose` and `update` from each library that has the policy."""
    labels = list(range(arms))
    players: dict[str, Player] = {}
    if theirs := {
        "UCB1": river.UCB(delta=1, seed=0),
        "epsilon-greedy": river.EpsilonGreedy(EPS, seed=0),
        "Thompson": river.ThompsonSampling(seed=0),
    }.get(policy):
        players["river"] = (lambda: theirs.pull(labels), theirs.update)
    if make := {
        "UCB1": smpy.UCB,
        "epsilon-greedy": lambda arms: smpy.EpsilonGreedy(arms, EPS),
        "Thompson": smpy.Thompson,
        "KL-UCB": smpy.klUCB,
    }.get(policy):
        player = make(arms)
        player.startGame()
        players["SMPyBandits"] = (player.choice, player.getReward)
    rules = {
        "UCB1": LearningPolicy.UCB1(alpha=1),
        "epsilon-greedy": LearningPolicy.EpsilonGreedy(EPS),
        "Thompson": LearningPolicy.ThompsonSampling(),
    }
    if policy in rules:
        mab = MAB(labels, rules[policy], seed=0)
        mab.fit([], [])
        players["mabwiser"] = (mab.predict, lambda arm, reward: mab.partial_fit([arm], [reward]))
    return players


def kl_indices(means: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    """Three Newton steps in ln(1 - q), on every arm of every run at once."""
    p = means.clip(1e-12, 1 - 1e-12)
    rest, radius = 1 - p, level / counts
    floor = p * np.log(p) + rest * np.log(rest) - radius
    y = np.log(rest / (1 + np.sqrt(2 * radius * p / rest) + radius))
    for _ in range(3):
        gap = np.exp(y)
        y += (floor - p * np.log(1 - gap) - rest * y) / (rest - p * gap / (1 - gap))
    return -y


def vectorised(policy: str, means: np.ndarray, horizon: int, runs: int) -> np.ndarray:
    """Each run's regret. Every run has its arms in a random order, so `argmax` needn't break ties."""
    rng, arms = np.random.default_rng(0), len(means)
    truth = rng.permuted(np.tile(means, (runs, 1)), axis=1).ravel()
    tables = np.zeros((5, runs, arms))
    counts, sums, values, widths, scratch = tables
    flat_counts, flat_sums, flat_values, flat_widths, _ = tables.reshape(5, -1)
    first, regret, baseline, curve = np.arange(runs) * arms, np.zeros(runs), np.zeros(runs), np.zeros(horizon)
    best = means.max()
    if policy == "epsilon-greedy":
        values[:] = np.inf
    for t in range(horizon):
        if policy == "epsilon-greedy":
            u = rng.random(runs)
            arm = np.where(u < EPS, (u * (arms / EPS)).astype(np.intp), values.argmax(axis=1))
        elif policy == "Thompson":
            arm = rng.beta(1 + sums, 1 + counts - sums).argmax(axis=1)
        elif policy == "gradient":
            weights = np.exp(np.subtract(values, values.max(axis=1, keepdims=True), out=scratch), out=scratch)
            ladder = np.cumsum(weights, axis=1, out=widths)
            total = ladder[:, -1:]
            arm = (ladder > rng.random((runs, 1)) * total).argmax(axis=1)
        elif t < arms:
            arm = t
        elif policy == "UCB1":
            np.multiply(widths, math.sqrt(2 * math.log(t)), out=scratch)
            arm = np.add(scratch, values, out=scratch).argmax(axis=1)
        else:
            arm = kl_indices(values, counts, math.log(t)).argmax(axis=1)
        played = first + arm
        mean = truth[played]
        reward = rng.random(runs) < mean
        regret += best - mean
        curve[t] = regret.mean()
        if policy == "gradient":
            push = STEP * (reward - baseline)
            values -= np.multiply(weights, push[:, None] / total, out=weights)
            flat_values[played] += push
            baseline += (reward - baseline) / (t + 1)
            continue
        flat_counts[played] = count = flat_counts[played] + 1
        flat_sums[played] = gained = flat_sums[played] + reward
        flat_values[played] = gained / count + (1e-12 * u if policy == "epsilon-greedy" else 0)
        if policy == "UCB1":
            flat_widths[played] = 1 / np.sqrt(count)
    return regret
