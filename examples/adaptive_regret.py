"""Robust against certainty-equivalent adaptive LQR: one has the lower regret, the other is safe."""

import numpy as np

from bellproof.solvers import lq

I = np.eye(3)
A = 1.01 * I + 0.01 * (np.eye(3, k=1) + np.eye(3, k=-1))
common = {"gain": I / 2, "exploration": 10, "runs": 10, "rng": 0}

print("With a costly state (Q = 10 I), both methods learn; certainty equivalence explores less.")
ax = None
for method, theory in (("robust", "2/3"), ("certainty_equivalent", "1/2")):
    result = lq.adaptive_lqr(A, I, 10 * I, I, steps=200_000, method=method, **common)
    late = result.steps >= 10_000
    slope = np.polyfit(np.log(result.steps[late]), np.log(result.pseudo_regret[late]), 1)[0]
    regret = f"{result.regret[-1]:,.0f} +- {result.stderr[-1]:,.0f}"
    print(f"  {method:21} regret {regret}, slope {slope:.2f} (theory: {theory})")
    ax = result.plot(ax, label=f"{method.replace('_', ' ')}, slope {slope:.2f}")
ax.figure.savefig("adaptive_regret.png")

print("With a cheap state (Q = 0.001 I), the optimal loop is barely stable, and a small model error tips it.")
for method in ("robust", "certainty_equivalent"):
    result = lq.adaptive_lqr(A, I, 0.001 * I, I, steps=20_000, method=method, **common)
    print(f"  {method:21} destabilised {result.destabilised} runs of 10, and {result.diverged} diverged")
