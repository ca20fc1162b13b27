"""Correct functions, each written in a different way. None may be refuted."""

import math

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
from numpy.linalg import inv, solve

RIGHT = []
PLAIN = {}


def right(specification, **options):
    """Register a function. The first for each specification is its plain version."""

    def register(function):
        RIGHT.append((function, specification, options))
        PLAIN.setdefault(specification, (function, options))
        return function

    return register


@right("softmax")
def softmax(theta):
    weights = np.exp(theta - np.max(theta))
    return weights / np.sum(weights)


@right("softmax")
def softmax_by_log_sum(theta):
    return np.exp(theta - scipy.special.logsumexp(theta))


@right("softmax")
def softmax_in_lists(theta):
    weights = [math.exp(x - max(theta)) for x in theta]
    return [w / math.fsum(weights) for w in weights]


@right("softmax")
def softmax_by_differences(theta):
    return 1 / np.exp(theta[None, :] - theta[:, None]).sum(axis=1)


@right("softmax_log_gradient")
def score(theta, k):
    gradient = -softmax(theta)
    gradient[k] += 1
    return gradient


@right("softmax_log_gradient", tol=1e-4)
def score_by_finite_differences(theta, k):
    def log_p(x):
        return scipy.special.log_softmax(x)[k]

    return [(log_p(theta + h) - log_p(theta - h)) / 2e-4 for h in 1e-4 * np.eye(len(theta))]


@right("incremental_mean")
def incremental_mean(mean, x, n):
    return mean + (x - mean) / n


@right("incremental_mean")
def mean_by_total(mean, x, n):
    return float(x) if n < 2 else ((n - 1) * mean + x) / n


@right("incremental_mean")
def mean_by_weights(mean, x, n):
    step = 1.0 / n
    return (1 - step) * mean + step * x


@right("epsilon_greedy", sense="max")
def epsilon_greedy(q, eps):
    p = np.ones(len(q)) * eps / len(q)
    p[np.argmax(q)] += 1 - eps
    return p


@right("epsilon_greedy", sense="min")
def greedy_shared_among_near_ties(q, eps):
    best = np.isclose(q, q.min())
    return eps / len(q) + (1 - eps) * best / best.sum()


@right("epsilon_greedy", sense="max")
def greedy_last_of_ties(q, eps):
    best = len(q) - 1 - int(np.argmax(q[::-1]))
    return [eps / len(q) + (1 - eps) * (a == best) for a in range(len(q))]


@right("epsilon_greedy", sense="max")
def greedy_random_tie(q, eps):
    p = np.full(len(q), eps / len(q))
    p[np.random.default_rng().choice(np.flatnonzero(q == q.max()))] += 1 - eps
    return p


@right("ucb1_index")
def ucb1_index(means, counts, total):
    return means + np.sqrt(2 * np.log(total) / counts)


@right("ucb1_index")
def ucb1_with_unplayed_arms(means, counts, total):
    return [
        m + 2**0.5 * (math.log(counts.sum()) / n) ** 0.5 if n else math.inf
        for m, n in zip(means, counts, strict=True)
    ]


@right("ucb1_index")
def ucb1_with_a_single_precision_bonus(means, counts, total):
    return means + np.sqrt(2 * math.log(total) / counts.astype(np.float32))


@right("gradient_bandit_update")
def gradient_bandit_update(theta, arm, reward, baseline, step):
    return theta + step * (reward - baseline) * (np.eye(len(theta))[arm] - softmax(theta))


@right("gradient_bandit_update")
def ascent_in_place(theta, arm, reward, baseline, step):
    for a, p in enumerate(softmax(theta)):
        theta[a] += step * (reward - baseline) * (1 - p if a == arm else -p)


@right("bellman_q")
def bellman_q(transitions, payoffs, discount, values):
    return payoffs + discount * (transitions @ values)


@right("bellman_q")
def backup_in_loops(transitions, payoffs, discount, values):
    q = np.zeros(payoffs.shape)
    for s, a, following in np.ndindex(transitions.shape):
        q[s, a] += transitions[s, a, following] * (payoffs[s, a] + discount * values[following])
    return q


@right("policy_evaluation")
def policy_evaluation(transitions, payoffs, discount, policy):
    chain = (policy[:, :, None] * transitions).sum(axis=1)
    return solve(np.eye(len(chain)) - discount * chain, (policy * payoffs).sum(axis=1))


@right("policy_evaluation", tol=1e-3)
def evaluation_by_sweeps(transitions, payoffs, discount, policy):
    values = np.zeros(len(payoffs))
    while True:
        values, old = (policy * bellman_q(transitions, payoffs, discount, values)).sum(axis=1), values
        if np.abs(values - old).max() < 1e-3 * (1 - discount) / discount:
            return values


@right("solve_mdp", sense="max")
def solve_mdp(transitions, payoffs, discount):
    actions = np.zeros(len(payoffs), int)
    for _ in range(20):
        values = policy_evaluation(transitions, payoffs, discount, np.eye(payoffs.shape[1])[actions])
        actions = bellman_q(transitions, payoffs, discount, values).argmax(axis=1)
    return values


@right("solve_mdp", sense="min", tol=1e-6)
def value_iteration(transitions, payoffs, discount):
    values = np.zeros(len(payoffs))
    while True:
        values, old = bellman_q(transitions, payoffs, discount, values).min(axis=1), values
        if np.abs(values - old).max() < 1e-8:
            return values


@right("solve_mdp", sense="max", tol=1e-3)
def linear_programme(transitions, payoffs, discount):
    rows = (discount * transitions - np.eye(len(payoffs))[:, None]).reshape(-1, len(payoffs))
    return scipy.optimize.linprog(np.ones(len(payoffs)), rows, -payoffs.ravel(), bounds=(None, None)).x


@right("solve_mdp", sense="max")
def value_iteration_to_the_last_digits(transitions, payoffs, discount):
    values = np.zeros(len(payoffs))
    while True:
        values, old = bellman_q(transitions, payoffs, discount, values).max(axis=1), values
        if np.abs(values - old).max() < 1e-12:
            return values


@right("td_update")
def td_update(values, state, payoff, next_state, terminated, step, discount):
    target = payoff if terminated else payoff + discount * values[next_state]
    values[state] += step * (target - values[state])
    return values


@right("sarsa_update")
def sarsa_update(q, state, action, payoff, next_state, next_action, terminated, step, discount):
    new = q.copy()
    new[state, action] += step * (
        payoff + discount * (1 - terminated) * q[next_state, next_action] - q[state, action]
    )
    return new


@right("q_learning_update", sense="max")
def q_learning_update(q, state, action, payoff, next_state, terminated, step, discount):
    future = 0.0 if terminated else np.max(q[next_state])
    q[state, action] = (1 - step) * q[state, action] + step * (payoff + discount * future)
    return q


@right("q_learning_update", sense="min")
def q_learning_with_a_single_precision_error(
    q, state, action, payoff, next_state, terminated, step, discount
):
    q[state][action] += step * np.float32(
        payoff + discount * min(q[next_state]) * (not terminated) - q[state][action]
    )


@right("discounted_returns")
def discounted_returns(rewards, terminated, discount):
    returns, later = np.zeros(len(rewards)), 0.0
    for t in reversed(range(len(rewards))):
        later = rewards[t] + discount * later * (1 - terminated[t])
        returns[t] = later
    return returns


@right("discounted_returns")
def returns_by_a_matrix(rewards, terminated, discount):
    steps, episode = np.arange(len(rewards)), np.cumsum(terminated) - terminated
    return np.triu(discount ** np.abs(steps - steps[:, None]) * (episode == episode[:, None])) @ rewards


@right("lambda_returns")
def lambda_returns(rewards, next_values, terminated, truncated, discount, lam):
    targets, later = np.zeros(len(rewards)), next_values[-1]
    for t in reversed(range(len(rewards))):
        blend = next_values[t] if truncated[t] else (1 - lam) * next_values[t] + lam * later
        later = rewards[t] if terminated[t] else rewards[t] + discount * blend
        targets[t] = later
    return targets


@right("gae")
def gae(rewards, values, next_values, terminated, truncated, discount, lam):
    errors = rewards + discount * next_values * ~terminated - values
    advantages, later = np.zeros(len(rewards)), 0.0
    for t in reversed(range(len(rewards))):
        later = errors[t] + discount * lam * later * (not (terminated[t] or truncated[t]))
        advantages[t] = later
    return advantages


@right("gae")
def gae_from_lambda_returns(rewards, values, next_values, terminated, truncated, discount, lam):
    return lambda_returns(rewards, next_values, terminated, truncated, discount, lam) - values


@right("riccati_step")
def riccati_step(P, A, B, Q, R):
    return Q + A.T @ P @ A - A.T @ P @ B @ solve(R + B.T @ P @ B, B.T @ P @ A)


@right("riccati_step")
def riccati_in_closed_loop(P, A, B, Q, R):
    K = inv(R + B.T @ P @ B) @ B.T @ P @ A
    earlier = Q + K.T @ R @ K + (A - B @ K).T @ P @ (A - B @ K)
    return 0.5 * (earlier + earlier.T)


@right("riccati_step")
def riccati_by_woodbury(P, A, B, Q, R):
    return Q + A.T @ inv(inv(P) + B @ inv(R) @ B.T) @ A


@right("riccati_step")
def riccati_without_inverting_P(P, A, B, Q, R):
    return Q + A.T @ P @ solve(np.eye(len(A)) + B @ solve(R, B.T) @ P, A)


@right("lqr_gain")
def lqr_gain(A, B, Q, R):
    P = scipy.linalg.solve_discrete_are(A, B, Q, R)
    return solve(R + B.T @ P @ B, B.T @ P @ A)


@right("lqr_gain", tol=1e-6)
def gain_by_iteration(A, B, Q, R):
    P = np.eye(len(A)) * R.max()
    for _ in range(250):
        P = riccati_in_closed_loop(P, A, B, Q, R)
    return solve(R + B.T @ P @ B, B.T @ P @ A)


@right("lqr_gain", tol=1e-6)
def gain_by_iteration_to_a_threshold(A, B, Q, R):
    P = Q + np.eye(len(A))
    while True:
        P, old = riccati_step(P, A, B, Q, R), P
        if np.abs(P - old).max() < 1e-10:
            return solve(R + B.T @ P @ B, B.T @ P @ A)


@right("kalman_predict")
def kalman_predict(mean, cov, A, W):
    return A @ mean, A @ cov @ A.T + W


@right("kalman_predict")
def predict_by_einsum(mean, cov, A, W):
    return np.einsum("ij,j", A, mean), np.einsum("ij,jk,lk", A, cov, A) + W


@right("kalman_update")
def kalman_update(mean, cov, y, C, V):
    gain = cov @ C.T @ inv(C @ cov @ C.T + V)
    return mean + gain @ (y - C @ mean), cov - gain @ C @ cov


@right("kalman_update")
def update_in_joseph_form(mean, cov, y, C, V):
    gain = scipy.linalg.cho_solve(scipy.linalg.cho_factor(C @ cov @ C.T + V), C @ cov).T
    kept = np.eye(cov.shape[0]) - gain @ C
    return mean + gain.dot(y - np.dot(C, mean)), kept @ cov @ kept.T + gain @ V @ gain.T


@right("kalman_update")
def update_in_information_form(mean, cov, y, C, V):
    after = inv(inv(cov) + C.T @ inv(V) @ C)
    return after @ (solve(cov, mean) + C.T @ solve(V, y)), after


@right("kalman_update")
def update_one_sensor_at_a_time(mean, cov, y, C, V):
    root = np.linalg.cholesky(V)
    for row, reading in zip(solve(root, C), solve(root, y), strict=True):
        gain = cov @ row / (row @ cov @ row + 1)
        mean, cov = mean + gain * (reading - row @ mean), cov - np.outer(gain, row @ cov)
    return mean, cov


@right("kalman_gain")
def kalman_gain(A, C, W, V):
    P = scipy.linalg.solve_discrete_are(A.T, C.T, W, V)
    return P @ C.T @ inv(C @ P @ C.T + V)


@right("kalman_filter")
def kalman_filter(observations, A, C, W, V, mean, cov):
    means, covariances = [], []
    for t, y in enumerate(observations):
        mean, cov = kalman_update(mean, cov, y, C[t], V[t])
        means.append(mean)
        covariances.append(cov)
        mean, cov = kalman_predict(mean, cov, A[t], W[t])
    return np.array(means), np.array(covariances)


@right("kalman_smoother")
def kalman_smoother(observations, A, C, W, V, mean, cov):
    means, covariances = kalman_filter(observations, A, C, W, V, mean, cov)
    for t in reversed(range(len(means) - 1)):
        ahead, spread = kalman_predict(means[t], covariances[t], A[t], W[t])
        gain = covariances[t] @ A[t].T @ inv(spread)
        means[t] += gain @ (means[t + 1] - ahead)
        covariances[t] += gain @ (covariances[t + 1] - spread) @ gain.T
    return means, covariances


@right("kalman_smoother")
def smoother_by_least_squares(observations, A, C, W, V, mean, cov):
    steps, n = len(observations), len(mean)
    state = np.eye(steps * n).reshape(steps, n, -1)
    terms = [(state[0], mean, cov)]
    terms += [(state[t + 1] - A[t] @ state[t], np.zeros(n), W[t]) for t in range(steps - 1)]
    terms += [(C[t] @ state[t], y, V[t]) for t, y in enumerate(observations)]
    joint = inv(sum(H.T @ solve(noise, H) for H, _, noise in terms))
    centre = joint @ sum(H.T @ solve(noise, y) for H, y, noise in terms)
    return state @ centre, state @ joint @ state.transpose(0, 2, 1)


@right("belief_update")
def belief_update(belief, action, observation, transitions, emissions):
    joint = (belief @ transitions[:, action]) * emissions[action, :, observation]
    return joint / joint.sum()


@right("belief_update")
def belief_in_logarithms(belief, action, observation, transitions, emissions):
    return softmax(np.log(belief @ transitions[:, action]) + np.log(emissions[action, :, observation]))


@right("alpha_backup")
def alpha_backup(action, next_vectors, transitions, emissions, payoffs, discount):
    return payoffs[:, action] + discount * transitions[:, action] @ (emissions[action] * next_vectors.T).sum(
        axis=1
    )


def in_single_precision(function, returned):
    """The function on float32 copies of its float arguments, with its answer converted to `returned`."""

    def single(*arguments):
        numeric = [np.ndim(x) and x.dtype != bool for x in arguments]
        answer = function(
            *(x.astype(np.float32) if cast else x for x, cast in zip(arguments, numeric, strict=True))
        )
        return (
            tuple(np.asarray(x, returned) for x in answer)
            if isinstance(answer, tuple)
            else np.asarray(answer, returned)
        )

    single.__name__ = f"{function.__name__}_from_float32_to_{returned.__name__}"
    return single


SINGLE = [
    (in_single_precision(function, returned), specification, options)
    for function, specification, options in RIGHT
    if "tol" not in options
    and function
    not in (ascent_in_place, q_learning_with_a_single_precision_error, value_iteration_to_the_last_digits)
    for returned in (np.float64, np.float32)[: 2 if specification == "softmax" else 1]
]
