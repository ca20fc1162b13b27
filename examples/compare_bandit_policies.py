"""The regret of six policies on one problem, beside the bounds, saved as bandit_regret.png."""

import numpy as np

from bellproof.solvers import bandits

arms = bandits.Bernoulli([0.9, 0.8, 0.6, 0.5])
policies = {
    "ε = 0.1": bandits.EpsilonGreedy(0.1),
    "ε decaying as 100 / t": bandits.EpsilonGreedy(bandits.Schedule(delay=100)),
    "UCB1": bandits.UCB1(),
    "Gradient": bandits.GradientBandit(0.1),
    "KL-UCB": bandits.KLUCB(),
    "Thompson": bandits.Thompson(),
}
steps = np.geomspace(10, 10**5, 200).round()
results = bandits.compare(policies, arms, horizon=10**5, runs=64, rng=0, n_jobs=-1, steps=steps)

for name, result in results.items():
    print(f"{name:22}{result.regret[-1]:8.1f} ± {result.stderr[-1]:.1f}")
print(f"{'Auer bound on UCB1':22}{bandits.auer_bound(arms, 10**5):8.1f}")

ax = bandits.plot(results)
ax.set(xscale="log", yscale="log")
ax.figure.savefig("bandit_regret.png", dpi=130)
