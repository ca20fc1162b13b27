"""The four testbed figures of Sutton and Barto's second chapter, saved as ten_armed_testbed.png."""

from matplotlib import pyplot

from bellproof.solvers import bandits
from bellproof.solvers.bandits import UCB1, EpsilonGreedy, GradientBandit, Greedy

# The book starts every estimate at 0, and its baseline includes the current reward.
exploration = {f"ε = {eps}": EpsilonGreedy(eps, initial=0) for eps in (0.1, 0.01, 0)}
optimism = {
    "greedy from 5": Greedy(initial=5, step=0.1),
    "ε = 0.1 from 0": EpsilonGreedy(0.1, initial=0, step=0.1),
}
confidence = {"UCB, c = 2": UCB1(c=2), "ε = 0.1": EpsilonGreedy(0.1, initial=0)}
gradient = {
    f"step {step}, {word} baseline": GradientBandit(step, baseline=word == "with", include_current=True)
    for word in ("with", "without")
    for step in (0.1, 0.4)
}
panels = [
    ("2.2: exploration", exploration, 0, "optimal"),
    ("2.3: optimistic initial values", optimism, 0, "optimal"),
    ("2.4: upper confidence bounds", confidence, 0, "reward"),
    ("2.5: the gradient bandit, means near 4", gradient, 4, "optimal"),
]

figure, grid = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
for ax, (title, policies, mean, curve) in zip(grid.flat, panels, strict=True):
    results = bandits.compare(policies, bandits.ten_armed_testbed(mean), horizon=1000, runs=2000, rng=0)
    bandits.plot(results, curve, ax=ax).set_title(f"Figure {title}")
    print(f"Figure {title}, over the last 100 plays")
    for name, result in results.items():
        share, reward = result.optimal[-100:].mean(), result.reward[-100:].mean()
        print(f"  {name:28}{share:6.1%} optimal, reward {reward:.3f}")
figure.savefig("ten_armed_testbed.png", dpi=110)
