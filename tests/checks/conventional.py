"""Functions that are right under a convention that wasn't declared."""

import numpy as np

from tests.checks import right
from tests.checks.wrong import accumulate


def others_only(q, eps):
    p = np.full(len(q), eps / (len(q) - 1))
    p[q.argmax()] = 1 - eps
    return p


def unmasked(r, v, following, terminated, truncated, discount, lam):
    return accumulate(r + discount * following - v, discount * lam * ~(terminated | truncated))


def predicts_first(y, A, C, W, V, mean, cov):
    prior = right.kalman_predict(mean, cov, A[0], W[0])
    return right.kalman_filter(y, np.roll(A, -1, 0), C, np.roll(W, -1, 0), V, *prior)


def skips_partial(y, A, C, W, V, mean, cov):
    seen = ~np.isnan(y).any(axis=1)
    return right.kalman_filter(np.nan_to_num(y), A, C * seen[:, None, None], W, V, mean, cov)


def reads_into_the_step(y, A, C, W, V, mean, cov):
    return right.kalman_smoother(y, np.roll(A, -1, 0), C, np.roll(W, -1, 0), V, mean, cov)


def constant_matrices(y, A, C, W, V, mean, cov):
    return right.kalman_filter(y, *([M] * len(y) for M in (A, C, W, V)), mean, cov)


def predictor_gain(A, C, W, V):
    return A @ right.kalman_gain(A, C, W, V)


def positive_feedback(A, B, Q, R):
    return -right.lqr_gain(A, B, Q, R)


def action_first(transitions, payoffs, discount, values):
    return payoffs + discount * (transitions @ values).T


def action_first_costs(transitions, payoffs, discount):
    return -right.solve_mdp(transitions.transpose(1, 0, 2), -payoffs.T, discount)


# (function, specification, options, what to declare)
CONVENTIONAL = [
    (others_only, "epsilon_greedy", {"sense": "max"}, {"convention": "explore_others"}),
    (unmasked, "gae", {}, {"convention": "caller_masks"}),
    (predictor_gain, "kalman_gain", {}, {"convention": "predictor"}),
    (skips_partial, "kalman_filter", {"convention": "missing"}, {"convention": "skip_partial"}),
    (predicts_first, "kalman_filter", {}, {"convention": "predict_first"}),
    (constant_matrices, "kalman_filter", {}, {"convention": "constant"}),
    (reads_into_the_step, "kalman_smoother", {}, {"convention": "into_step"}),
    (positive_feedback, "lqr_gain", {}, {"convention": "positive_feedback"}),
    (action_first, "bellman_q", {}, {"convention": "action_first"}),
    (right.q_learning_update, "q_learning_update", {"sense": "min"}, {"sense": "max"}),
    (
        action_first_costs,
        "solve_mdp",
        {"sense": "max"},
        {"convention": "action_first,payoffs_transposed", "sense": "min"},
    ),
]
