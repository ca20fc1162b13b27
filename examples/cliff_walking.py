"""SARSA takes the safe path and Q-learning the edge: Sutton and Barto's Example 6.6."""

import numpy as np
from matplotlib import pyplot

from bellproof.solvers import learning, mdp

model = mdp.cliff()
figure, axes = pyplot.subplot_mosaic(
    [["SARSA", "curves"], ["Q-learning", "curves"]], figsize=(12, 4.5), layout="constrained"
)
for name, method in (("SARSA", learning.sarsa), ("Q-learning", learning.q_learning)):
    result = method(model, step=0.5, epsilon=0.1, episodes=500, record=100, runs=100, rng=0)
    result.curve.plot(label=name, ax=axes["curves"])

    q, visited = result.q.mean(axis=0), result.visits.any(axis=(0, 2))
    policy = q.argmax(axis=1)
    mdp.plot_grid((4, 12), q.max(axis=1), np.eye(4)[policy] * visited[:, None], ax=axes[name])
    axes[name].text(5.5, 3, "the cliff", ha="center", va="center")
    axes[name].set_title(f"{name}: mean values and their greedy policy")
    print(
        f"{name}: {result.curve.returns[:, -20:].mean():.1f} an episode while exploring; "
        f"its greedy path takes {-mdp.evaluate(model, policy, horizon=100).values[0, 36]:.0f} steps"
    )
axes["curves"].set(title="Mean of 100 runs, epsilon 0.1", ylim=(-100, 0))
figure.savefig("cliff_walking.png")
