"""From a log of states and inputs to a controller with a certified bound on its cost."""

import numpy as np

from bellproof.solvers import lq

# The true system makes the log and judges the result. The design never sees it.
A, B, noise = np.array([[1.02, 0.3], [0.0, 0.9]]), np.array([[0.1], [1.0]]), 0.1
Q, R, old_gain = np.eye(2), np.eye(1), np.array([[0.1, 0.1]])
rng = np.random.default_rng(0)
states, inputs = np.zeros((20_001, 2)), np.zeros((20_000, 1))
for t in range(len(inputs)):
    inputs[t] = -old_gain @ states[t] + 0.1 * rng.normal()
    states[t + 1] = A @ states[t] + B @ inputs[t] + noise * rng.normal(size=2)


def true_cost(gain):
    return noise**2 * np.trace(lq.gain_cost(A, B, Q, R, gain))


for samples in (100, 2000, 20_000):
    model = lq.identify(states[: samples + 1], inputs[:samples], delta=0.01)
    print(f"{samples:6} samples: eps_a = {model.eps_a:.3f}, eps_b = {model.eps_b:.3f};", end=" ")
    try:
        W = model.noise_std**2 * np.eye(2)
        design = lq.robust_lqr(model.A, model.B, Q, R, eps_a=model.eps_a, eps_b=model.eps_b, W=W)
    except lq.Infeasible:
        print("too uncertain to certify any gain")
    else:
        print(f"cost at most {design.cost_bound:.4f}, in truth {true_cost(design.gain):.4f}")

print(f"The old gain costs {true_cost(old_gain):.4f}, and the best {true_cost(lq.lqr_gain(A, B, Q, R)):.4f}.")
print(f"Each bound holds with probability {1 - model.delta:.0%}, assuming: {model.assumptions}")
