"""TD(0) against Monte Carlo on the five-state random walk: Sutton and Barto's Example 6.2."""

import numpy as np
from matplotlib import pyplot

from bellproof.solvers import learning, mdp

model = mdp.random_walk(5)
truth = mdp.solve(model).values[1:-1]
figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")

estimates = learning.td(model, step=0.1, initial=0.5, episodes=100, record=100, rng=0).curve.estimates
left.plot(list("ABCDE"), truth, "k--", label="true values")
for episodes in (1, 10, 100):
    left.plot(list("ABCDE"), estimates[episodes - 1, 1:-1], "o-", label=f"after episode {episodes}")
left.set(title="TD(0), step 0.1", xlabel="state", ylabel="estimated value")
left.legend()

options = {"initial": 0.5, "episodes": 100, "record": 100, "runs": 100, "rng": 0}
curves = {f"TD, step {step}": learning.td(model, step=step, **options).curve for step in (0.05, 0.1, 0.15)}
for step in (0.01, 0.02, 0.04):
    curves[f"MC, step {step}"] = learning.monte_carlo(model, visits="every", step=step, **options).curve
for name, curve in curves.items():
    error = np.sqrt(((curve.estimates[..., 1:-1] - truth) ** 2).mean(axis=-1)).mean(axis=0)
    right.plot(curve.episodes[0], error, "-" if name.startswith("TD") else ":", label=name)
    print(f"{name}: root mean square error {error[24]:.3f} after 25 episodes, {error[-1]:.3f} after 100")
right.set(title="Mean of 100 runs", xlabel="episodes", ylabel="root mean square error", ylim=(0, 0.25))
right.legend(ncols=2)
figure.savefig("random_walk.png")
