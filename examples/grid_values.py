"""Sutton and Barto's Figures 3.2, 3.5 and 4.1: values and policies on two small grids."""

import numpy as np
from matplotlib import pyplot

from bellproof.solvers import mdp

jumps, corners = mdp.jump_grid(), mdp.grid_world()
panels = [
    ("Figure 3.2: the random policy", (5, 5), mdp.evaluate(jumps, np.full((25, 4), 0.25))),
    ("Figure 3.5: the optimal policy", (5, 5), mdp.solve(jumps)),
    ("Figure 4.1: the random policy", (4, 4), mdp.evaluate(corners, np.full((16, 4), 0.25))),
]

figure, axes = pyplot.subplots(2, 3, figsize=(11, 7.5), layout="constrained")
for (title, shape, result), (above, below) in zip(panels, axes.T, strict=True):
    print(f"{title} (error at most {result.error_bound:.1e})\n{result.values.reshape(shape).round(1)}\n")
    greedy = result.q >= result.q.max(axis=1, keepdims=True) - 2 * result.error_bound
    if shape == (4, 4):
        greedy[corners.terminal] = False
    mdp.plot_grid(shape, result.values.round(1), ax=above).set_title(title)
    mdp.plot_grid(shape, policy=greedy, ax=below).set_title("Greedy actions")
figure.savefig("grid_values.png")
pyplot.close(figure)
