"""Bandits.

The time of one play of Bernoulli arms with means evenly spaced from 0.1 to 0.9, on one core, through
`bandits.simulate`. The peer in each row is a NumPy loop vectorised over runs. It is spared uniform ties and
every statistic but the mean regret, which must agree with ours; on long runs it is timed for the first 1,500
plays. The note sets us beside the fastest of river, SMPyBandits and mabwiser, each timed after one play of
every arm; none has the gradient bandit. "Step by step" is `Agent.choose` and `Agent.update`.
"""

import functools
import math
import random
import time
from collections.abc import Iterator

import numpy as np

from bellproof.solvers import bandits
from benchmarks.bandit_peers import EPS, STEP, Player, libraries, vectorised
from benchmarks.timing import Row, race

POLICIES = {
    "UCB1": bandits.UCB1(),
    "epsilon-greedy": bandits.EpsilonGreedy(EPS),
    "gradient": bandits.GradientBandit(STEP),
    "Thompson": bandits.Thompson(),
    "KL-UCB": bandits.KLUCB(),
}
SHAPES = {2: [(4, 200_000), (4000, 200)], 10: [(4, 100_000), (2000, 200)], 1000: [(2, 20_000), (200, 1500)]}
"""For each number of arms: (runs, horizon) of a few long runs, and of many short ones."""
COSTLY = ("gradient", "Thompson", "KL-UCB")


def play(player: Player, means: list[float], plays: int, seconds: float = math.inf) -> tuple[float, float]:
    """The time of one play, and the regret, after one play of every arm."""
    choose, update = player
    draw = random.Random(0).random
    for arm, mean in enumerate(means):
        update(arm, int(draw() < mean))
    made, earned, began = 0, 0.0, time.perf_counter()
    while made < plays and time.perf_counter() - began < seconds:
        for _ in range(10):
            arm = choose()
            update(arm, int(draw() < means[arm]))
            earned += means[arm]
        made += 10
    return (time.perf_counter() - began) / made, made * max(means) - earned


def check_libraries(name: str) -> None:
    """Each library learns as we do: its regret is within the spread of our runs."""
    ours = bandits.simulate(POLICIES[name], bandits.Bernoulli([0.1, 0.9]), 500, 10_000, rng=0)
    for library, player in libraries(name, 2).items():
        assert play(player, [0.1, 0.9], 500)[1] <= ours.final_regrets.max(), (name, library)


def simulation_rows(name: str, arms: int) -> Iterator[Row]:
    policy, means = POLICIES[name], np.linspace(0.1, 0.9, arms)
    problem = bandits.Bernoulli(means)
    theirs = {key: play(each, means.tolist(), 10**6, 0.1)[0] for key, each in libraries(name, arms).items()}
    for runs, horizon in SHAPES[arms]:
        if arms == 1000 and name in COSTLY and runs > 10:
            runs = 10
        short = min(horizon, 1500)
        check, regret = bandits.simulate(policy, problem, short, 20 * runs if runs < 10 else runs, rng=0), []
        times = race(
            {
                "ours": functools.partial(bandits.simulate, policy, problem, horizon, runs, rng=0),
                "NumPy": lambda: regret.append(vectorised(name, means, short, runs).mean()),  # noqa: B023
            },
            budget=0.25,
        )
        allowed = 6 * check.std[-1] / runs**0.5 + 0.015 * check.regret[-1]  # NumPy's ties aren't uniform
        assert abs(regret[0] - check.regret[-1]) < allowed, (name, arms, runs)
        ours, note = times["ours"] / (runs * horizon), ""
        if theirs:
            library = min(theirs, key=theirs.__getitem__)
            note = f"{theirs[library] / ours:,.0f}x {library} (target 100x)"
        workload = f"{name}, {arms:,} arms, {runs:,} runs of {horizon:,}"
        yield Row(workload, ours, "NumPy", times["NumPy"] / (runs * short), "2x", note)


def step_row(name: str, arms: int) -> Row:
    means = np.linspace(0.1, 0.9, arms).tolist()
    agent = bandits.Agent(POLICIES[name], arms, rng=0)
    players = {"ours": (agent.choose, agent.update), "river": libraries(name, arms)["river"]}
    times = {key: min(play(each, means, 10**6, 0.05)[0] for _ in range(3)) for key, each in players.items()}
    return Row(f"{name}, {arms:,} arms, step by step", times["ours"], "river", times["river"], "1x")


def cores_row(runs: int, horizon: int) -> Row:
    problem = bandits.Bernoulli(np.linspace(0.1, 0.9, 10))
    call = functools.partial(bandits.simulate, bandits.UCB1(), problem, horizon, runs, rng=0)
    assert np.array_equal(call(n_jobs=2).regret, call(n_jobs=1).regret)
    times = race({"one": lambda: call(n_jobs=1), "two": lambda: call(n_jobs=2)}, budget=1.5)
    workload = f"UCB1, 10 arms, {runs:,} runs of {horizon:,}, two cores, in all"
    return Row(workload, times["two"], "one core", times["one"], "1.7x")


def rows() -> Iterator[Row]:
    for name in POLICIES:
        check_libraries(name)
        for arms in SHAPES:
            yield from simulation_rows(name, arms)
    for name in ("UCB1", "epsilon-greedy", "Thompson"):
        yield from (step_row(name, arms) for arms in (2, 10))
    yield cores_row(4, 5_000_000)
    yield cores_row(100_000, 200)
