"""Faulty functions. The numbered ones are faults that public code has shipped."""

import numpy as np
from numpy.linalg import inv, solve

from tests.checks import right

WRONG = []


def wrong(specification, hint="", **options):
    """Register a function, with some words of the hint that it must draw."""

    def register(function):
        WRONG.append((function, specification, options, hint))
        return function

    return register


def accumulate(errors, carries):
    total = np.zeros(len(errors) + 1)
    for t in reversed(range(len(errors))):
        total[t] = errors[t] + carries[t] * total[t + 1]
    return total[:-1]


@wrong("gae", "last step from `values`")
def f01_last_step_bootstraps_from_its_own_value(r, v, following, terminated, truncated, discount, lam):
    return right.gae(r, v, np.append(following[:-1], v[-1]), terminated, truncated, discount, lam)


@wrong("gae", "time limit as termination")
def f02_time_limit_as_termination(r, v, following, terminated, truncated, discount, lam):
    going = ~(terminated | truncated)
    return accumulate(r + discount * following * going - v, discount * lam * going)


@wrong("gae", "trace run across")
def f03_trace_crosses_the_end(r, v, following, terminated, truncated, discount, lam):
    return accumulate(r + discount * following * ~terminated - v, discount * lam * ~truncated)


@wrong("gae", convention="returns")
def f04_returns_from_a_stale_buffer(r, v, following, terminated, truncated, discount, lam):
    return np.zeros(len(r)) + v


@wrong("lambda_returns")
def f05_flag_zeroes_the_state_before(r, following, terminated, truncated, discount, lam):
    early = np.append(terminated[1:], False)
    return right.lambda_returns(r, following * ~early, terminated, truncated, discount, lam)


@wrong("lambda_returns", "across a truncation")
def f06_truncation_bootstraps_from_the_next_episode(r, following, terminated, truncated, discount, lam):
    return right.lambda_returns(r, following, terminated, 0 * truncated, discount, lam)


@wrong("lambda_returns")
def f07_final_bootstrap_takes_the_wrong_discounts(r, following, terminated, truncated, discount, lam):
    carries = discount * lam * ~(terminated | truncated)
    body = right.lambda_returns(r, np.append(following[:-1], 0), terminated, truncated, discount, lam)
    weights = np.append(np.cumprod(np.roll(carries, 1)[:-1][::-1])[::-1], 1)
    return body + weights * discount * ~terminated[-1] * following[-1]


@wrong("discounted_returns", "integer dtype")
def f08_buffer_inherits_integers(rewards, terminated, discount):
    returns = np.zeros_like(rewards)
    returns[:] = right.discounted_returns(rewards, terminated, discount)
    return returns


@wrong("q_learning_update", sense="max")
def f09_terminal_entry_takes_another_reward(q, s, a, payoff, following, terminated, step, discount):
    q[s, a] = 0 if terminated else q[s, a] + step * (payoff + discount * q[following].max() - q[s, a])
    return q


@wrong("incremental_mean", "constant step of 0.1")
def f10_fixed_step(mean, x, n):
    return mean + 0.1 * (x - mean)


@wrong("td_update", "fixed 0.1")
def f10_step_ignored(values, s, payoff, following, terminated, step, discount):
    return right.td_update(values, s, payoff, following, terminated, 0.1, discount)


@wrong("policy_evaluation")
def f11_old_and_new_share_an_array(transitions, payoffs, discount, policy):
    values, new = np.zeros(len(payoffs)), np.zeros(len(payoffs))
    while True:
        new[:] = (policy * right.bellman_q(transitions, payoffs, discount, values)).sum(axis=1)
        if np.abs(new - values).max() < 1e-12:
            return new
        values = new


@wrong("epsilon_greedy", "sum is below 1", sense="max")
def f12_probabilities_fall_short(q, eps):
    p = np.full(len(q), eps / len(q))
    p[q.argmax()] = 1 - eps
    return p


@wrong("softmax", "Subtract the largest")
def f13_overflow(theta):
    return np.exp(theta) / np.exp(theta).sum()


@wrong("softmax", "by their range")
def f14_divided_by_the_range(theta):
    return right.softmax(theta / (np.ptp(theta) or 1))


@wrong("ucb1_index", "misplaces a bracket")
def f15_misplaced_bracket(means, counts, total):
    return means + np.sqrt(2 * np.log(total / counts))


@wrong("ucb1_index", "swaps the total")
def f16_counts_swapped(means, counts, total):
    return means + np.sqrt(2 * np.log(counts) / total)


@wrong("alpha_backup", "at s, not s'")
def f17_successor_read_at_s(a, vectors, transitions, emissions, payoffs, discount):
    return payoffs[:, a] + discount * np.einsum("st,tz,zs->s", transitions[:, a], emissions[a], vectors)


@wrong("kalman_filter", "reuses V[0]")
def f18_first_noise_reused(y, A, C, W, V, mean, cov):
    return right.kalman_filter(y, A, C, W, [V[0]] * len(y), mean, cov)


@wrong("kalman_smoother", "one step earlier")
def f19_backward_pass_one_step_early(y, A, C, W, V, mean, cov):
    means, covariances = right.kalman_filter(y, A, C, W, V, mean, cov)
    for t in reversed(range(len(y) - 1)):
        ahead, spread = right.kalman_predict(means[t], covariances[t], A[t - 1], W[t - 1])
        gain = covariances[t] @ A[t - 1].T @ inv(spread)
        means[t] += gain @ (means[t + 1] - ahead)
        covariances[t] += gain @ (covariances[t + 1] - spread) @ gain.T
    return means, covariances


@wrong("kalman_predict")
def f20_upper_factor_untransposed(mean, cov, A, W):
    spread = A @ np.linalg.cholesky(cov).T
    return A @ mean, spread @ spread.T + W


@wrong("riccati_step")
def f21_elementwise_product(P, A, B, Q, R):
    weight, pull = inv(R + B.T @ P @ B), B.T @ P @ A
    return Q + A.T @ P @ (A - B @ (weight * pull if weight.shape == pull.shape else weight @ pull))


@wrong("lqr_gain", "doesn't stabilise")
def f22_root_that_does_not_stabilise(A, B, Q, R):
    P = np.zeros(A.shape)
    for _ in range(300):
        P = right.riccati_in_closed_loop(P, A, B, Q, R)
    return solve(R + B.T @ P @ B, B.T @ P @ A)


@wrong("q_learning_update", "bootstraps through a terminal state", sense="max")
def through_terminal(q, s, a, payoff, following, terminated, step, discount):
    q[s, a] += step * (payoff + discount * q[following].max() - q[s, a])
    return q


@wrong("q_learning_update", sense="max")
def best_starts_at_zero(q, s, a, payoff, following, terminated, step, discount):
    q[s, a] += step * (payoff + discount * (not terminated) * max(0, *q[following]) - q[s, a])
    return q


@wrong("q_learning_update", sense="max")
def decays_before_reading_a_self_loop(q, s, a, payoff, following, terminated, step, discount):
    q[s, a] *= 1 - step
    q[s, a] += step * (payoff + discount * (not terminated) * q[following].max())
    return q


@wrong("q_learning_update", sense="min")
def state_zero_taken_for_none(q, s, a, payoff, following, terminated, step, discount):
    q[s, a] += step * (
        payoff + (discount * q[following].min() if following and not terminated else 0) - q[s, a]
    )
    return q


@wrong("sarsa_update")
def tilde_on_a_python_bool(q, s, a, payoff, following, b, terminated, step, discount):
    q[s, a] += step * (payoff + discount * ~terminated * q[following, b] - q[s, a])
    return q


@wrong("td_update")
def error_clipped(values, s, payoff, following, terminated, step, discount):
    values[s] += step * np.clip(
        payoff + discount * (not terminated) * values[following] - values[s], -1e4, 1e4
    )
    return values


@wrong("td_update")
def zero_discount_taken_for_missing(values, s, payoff, following, terminated, step, discount):
    return right.td_update(values, s, payoff, following, terminated, step, discount or 0.99)


@wrong("softmax", "Work on a copy")
def shifts_its_argument(theta):
    theta -= theta.max()
    return right.softmax(theta)


@wrong("softmax")
def clipped_preferences(theta):
    return right.softmax(np.clip(theta, -700, 700))


@wrong("softmax")
def shifted_by_the_mean(theta):
    return np.exp(theta - theta.mean()) / np.exp(theta - theta.mean()).sum()


@wrong("softmax")
def shifted_only_when_positive(theta):
    weights = np.exp(theta - max(theta.max(), 0))
    return weights / weights.sum()


@wrong("softmax")
def padded_denominator(theta):
    weights = np.exp(theta - theta.max())
    return weights / (weights.sum() + 1e-8)


@wrong("softmax")
def column_for_a_vector(theta):
    return right.softmax(theta)[:, None]


@wrong("softmax_log_gradient", "gradient of p(k)")
def gradient_of_the_probability(theta, k):
    return right.softmax(theta)[k] * right.score(theta, k)


@wrong("incremental_mean")
def floor_on_the_step(mean, x, n):
    return mean + max(1 / n, 1e-4) * (x - mean)


@wrong("incremental_mean")
def wrong_at_one_count(mean, x, n):
    return mean if n == 4321 else mean + (x - mean) / n


@wrong("incremental_mean")
def wrong_at_one_value(mean, x, n):
    return mean + (x - mean) * (x - 77.25) / (n * (x - 77.25))


@wrong("incremental_mean")
def wrong_beyond_any_sample(mean, x, n):
    return mean + (min(x, 1e15) - mean) / n


@wrong("epsilon_greedy", "sum exceeds 1", sense="max")
def every_tie_is_greedy(q, eps):
    return eps / len(q) + (1 - eps) * (q == q.max())


@wrong("epsilon_greedy", "integer dtype", sense="max")
def probabilities_like_q(q, eps):
    p = np.zeros_like(q)
    p[:] = right.epsilon_greedy(q, eps)
    return p


@wrong("ucb1_index")
def padded_counts(means, counts, total):
    return means + np.sqrt(2 * np.log(total) / (counts + 1e-5))


@wrong("gradient_bandit_update")
def policy_recomputed_midway(theta, arm, reward, baseline, step):
    for a in range(len(theta)):
        theta[a] += step * (reward - baseline) * ((a == arm) - right.softmax(theta)[a])
    return theta


@wrong("solve_mdp", "tol=", sense="max")
def a_thousand_sweeps(transitions, payoffs, discount):
    values = np.zeros(len(payoffs))
    for _ in range(1000):
        values = right.bellman_q(transitions, payoffs, discount, values).max(axis=1)
    return values


@wrong("solve_mdp", sense="max", tol=1e-6)
def stops_when_the_policy_settles(transitions, payoffs, discount):
    actions = payoffs.argmax(axis=1)
    return right.policy_evaluation(transitions, payoffs, discount, np.eye(payoffs.shape[1])[actions])


@wrong("solve_mdp", sense="max", tol=1e-6)
def change_without_its_absolute_value(transitions, payoffs, discount):
    values = np.zeros(len(payoffs))
    while True:
        values, old = right.bellman_q(transitions, payoffs, discount, values).max(axis=1), values
        if (values - old).max() < 1e-9:
            return values


@wrong("bellman_q")
def small_probabilities_pruned(transitions, payoffs, discount, values):
    return right.bellman_q(np.where(transitions > 1e-4, transitions, 0), payoffs, discount, values)


@wrong("discounted_returns")
def window_of_a_hundred_steps(rewards, terminated, discount):
    if len(rewards) <= 100:
        return right.discounted_returns(rewards, terminated, discount)
    return [
        right.discounted_returns(rewards[t : t + 100], terminated[t : t + 100], discount)[0]
        for t in range(len(rewards))
    ]


@wrong("discounted_returns")
def divides_by_the_discount(rewards, terminated, discount):
    return right.discounted_returns(rewards * discount, terminated, discount) / discount


@wrong("gae")
def truncation_outranks_termination(r, v, following, terminated, truncated, discount, lam):
    return right.gae(r, v, following, terminated & ~truncated, truncated, discount, lam)


@wrong("gae", "Work on a copy")
def masks_the_callers_values(r, v, following, terminated, truncated, discount, lam):
    following[terminated] = 0
    return right.gae(r, v, following, terminated, truncated, discount, lam)


@wrong("kalman_update")
def jitter(mean, cov, y, C, V):
    return right.kalman_update(mean, cov, y, C, V + 1e-9 * np.eye(len(V)))


@wrong("kalman_update", "diagonal of V")
def sensors_taken_as_independent(mean, cov, y, C, V):
    return right.kalman_update(mean, cov, y, C, np.diag(np.diag(V)))


@wrong("kalman_update")
def joseph_form_without_the_noise(mean, cov, y, C, V):
    kept = np.eye(len(cov)) - cov @ C.T @ inv(C @ cov @ C.T + V) @ C
    return right.kalman_update(mean, cov, y, C, V)[0], kept @ cov @ kept.T


@wrong("riccati_step", "A P A'")
def dual_recursion(P, A, B, Q, R):
    return right.riccati_step(P, A.T, B, Q, R)


@wrong("belief_update")
def floor_under_the_evidence(belief, a, z, transitions, emissions):
    joint = (belief @ transitions[:, a]) * emissions[a, :, z]
    return joint / max(joint.sum(), 1e-5)


@wrong("belief_update", "before the transition")
def observes_the_old_state(belief, a, z, transitions, emissions):
    joint = (belief * emissions[a, :, z]) @ transitions[:, a]
    return joint / joint.sum()
