"""Temporal-difference learning: TD, SARSA, Q-learning and LSTD."""

from sympy import Abs, Eq, Expr, Identity, IndexedBase, KroneckerDelta, MatrixSymbol, Rational, Sum, symbols

from bellproof.derivations import (
    Cited,
    Claim,
    Maximum,
    Minimum,
    NearMiss,
    Needs,
    at_least,
    at_most,
    equals,
    instances,
    less_than,
    present,
)

S, A, F, n = symbols("S A F n", integer=True, positive=True)  # states, actions, features, steps
x, u, y, v, s, a, t, i, j = symbols("x u y v s a t i j", integer=True)
V, Q, P, g = IndexedBase("V"), IndexedBase("Q"), IndexedBase("P"), IndexedBase("g")
alpha, beta, c, d, eps = symbols("alpha beta c d epsilon", real=True)
states, actions = (1, S), (1, A)

# One step: u in x costs c and leads to y, where v is chosen. d is 1 if the episode has ended, else 0.
# Each claim gives entry s, or (s, a), of the new table.

here = KroneckerDelta(s, x)
pair = here * KroneckerDelta(a, u)
least, most = Minimum(Q[y, v], (v, *actions)), Maximum(Q[y, v], (v, *actions))
step = {s: states, a: actions, x: states, u: actions, y: states}


def target(value: Expr) -> Expr:
    """The cost now, and the discounted value next unless the episode has ended."""
    return c + beta * (1 - d) * value


td_update = Claim(
    "td-update",
    "TD averages the visited state's value with its target, and leaves the others",
    (1 - alpha * here) * V[s] + alpha * here * target(V[y]),
    equals(V[s] + here * alpha * (target(V[y]) - V[x]), "the step size times the TD error"),
    where={s: states, x: states, y: states},
)

sarsa_update = Claim(
    "sarsa-update",
    "SARSA's target takes the action chosen next",
    (1 - alpha * pair) * Q[s, a] + alpha * pair * target(Q[y, v]),
    equals(Q[s, a] + pair * alpha * (target(Q[y, v]) - Q[x, u]), "the step size times the TD error"),
    where={**step, v: actions},
)

q_learning_update = Claim(
    "q-learning-update",
    "Q-learning's target takes the best next action",
    (1 - alpha * pair) * Q[s, a] + alpha * pair * target(least),
    equals(Q[s, a] + pair * alpha * (target(least) - Q[x, u]), "the step size times the TD error"),
    where=step,
)

q_learning_rewards = Claim(
    "q-learning-update-rewards",
    "Q-learning with rewards is the same update on the negated table",
    -(-Q[s, a] + pair * alpha * (-c + beta * (1 - d) * Minimum(-Q[y, v], (v, *actions)) + Q[x, u])),
    equals(Q[s, a] + pair * alpha * (target(most) - Q[x, u]), "a minimum of negatives is minus the maximum"),
    where=step,
)

old, goal = symbols("V vbar", real=True)

td_step_closer = Claim(
    "td-step-closer",
    "A TD step moves the estimate closer to its target",
    Abs(old + alpha * (goal - old) - goal),
    equals(Abs(1 - alpha) * Abs(old - goal), "factor"),
    less_than(Abs(old - goal), "|1 - alpha| < 1"),
    given=[alpha > 0, alpha < 2, (old - goal) ** 2 > 0],
    needs=[Needs("a step below 2", without=alpha < 2), Needs("a step above 0", without=alpha > 0)],
)

# Expected updates. C[x, u] is the cost, P[x, u, y] the model and g[x, u] the policy.

C = IndexedBase("C")
rows_sum_to_one = Eq(Sum(P[x, u, y], (y, *states)), 1)
policy_sums_to_one = Eq(Sum(g[x, u], (u, *actions)), 1)
pairs = {x: states, u: actions}


def next_state(term: Expr) -> Expr:
    """The mean over the state y that follows x and u."""
    return Sum(P[x, u, y] * term, (y, *states))


def policy(term: Expr) -> Expr:
    """The mean over the action u that the policy takes in x."""
    return Sum(g[x, u] * term, (u, *actions))


td_error = C[x, u] + beta * V[y] - V[x]
policy_backup = policy(C[x, u] + beta * next_state(V[y]))

expected_td_update = Claim(
    "expected-td-update",
    "On average, TD steps towards the policy's Bellman backup",
    policy(next_state(V[x] + alpha * td_error)),
    equals(V[x] + alpha * (policy_backup - V[x]), "the model's rows and the policy sum to 1"),
    where=pairs,
    given=[rows_sum_to_one, policy_sums_to_one],
)

td_error_zero_mean = Claim(
    "td-error-zero-mean",
    "At the true values, the TD error has conditional mean zero",
    policy(next_state(td_error)),
    equals(policy_backup - V[x], "the model's rows and the policy sum to 1"),
    equals(0, "the Bellman equation"),
    where=pairs,
    given=[rows_sum_to_one, policy_sums_to_one, Eq(policy_backup, V[x])],
    near_misses=[
        NearMiss(
            "The notes' version: the TD error itself is zero",
            g[x, u] * P[x, u, y] * td_error,
            equals(0),
            where={y: states},
            given=[Eq(P[x, u, y], 1 / S), Eq(g[x, u], 1 / A), Eq(beta, Rational(1, 2))],
        )
    ],
)

next_value = Sum(g[y, v] * Q[y, v], (v, *actions))

expected_sarsa_update = Claim(
    "expected-sarsa-update",
    "On average, SARSA steps towards the backup of the policy that it follows",
    next_state(Sum(g[y, v] * (Q[x, u] + alpha * (C[x, u] + beta * Q[y, v] - Q[x, u])), (v, *actions))),
    equals(next_state(Q[x, u] + alpha * (C[x, u] + beta * next_value - Q[x, u])), "average the next action"),
    equals(Q[x, u] + alpha * (C[x, u] + beta * next_state(next_value) - Q[x, u]), "and the next state"),
    where=pairs,
    given=[rows_sum_to_one, policy_sums_to_one],
)

expected_q_learning_update = Claim(
    "expected-q-learning-update",
    "On average, Q-learning steps towards the optimal backup, whatever policy it follows",
    next_state(Q[x, u] + alpha * (C[x, u] + beta * least - Q[x, u])),
    equals(Q[x, u] + alpha * (C[x, u] + beta * next_state(least) - Q[x, u]), "the row sums to 1"),
    where=pairs,
    given=[rows_sum_to_one],
)

minimum_is_optimistic = Claim(
    "minimum-is-optimistic",
    "The mean of a minimum is at most the minimum of the means",
    next_state(least),
    at_most(Minimum(next_state(Q[y, v]), (v, *actions)), "one action for all outcomes is a restriction"),
    where={**pairs, y: states},
    given=[P[x, u, y] >= 0],
    near_misses=[
        NearMiss(
            "They are equal",
            equals(Minimum(next_state(Q[y, v]), (v, *actions))),
            where={v: actions},
            given=[Eq(P[x, u, y], 1 / S), Eq(Q[y, v], KroneckerDelta(y, v))],
        )
    ],
)

q_sample = Claim(
    "q-sample",
    "A sample of Q starts with the cost of the forced action",
    next_state(C[x, u] + beta * V[y]),
    equals(Q[x, u], "q-from-v"),
    where=pairs,
    given=[rows_sum_to_one, Eq(Q[x, u], C[x, u] + beta * next_state(V[y]))],
    near_misses=[
        NearMiss(
            "The notes' version, which starts with the policy's action",
            next_state(Sum(g[x, v] * C[x, v], (v, *actions)) + beta * V[y]),
            equals(Q[x, u]),
            given=[Eq(g[x, u], KroneckerDelta(u, 1)), Eq(beta, Rational(1, 2))],
        )
    ],
)

epsilon_greedy_improves = Claim(
    "epsilon-greedy-improves",
    "Epsilon-greedy is the best of the policies that explore as much",
    eps / A * Sum(Q[x, u], (u, *actions)) + (1 - eps) * Minimum(Q[x, u], (u, *actions)),
    at_most(Sum((eps / A + (1 - eps) * g[x, u]) * Q[x, u], (u, *actions)), "a minimum is at most an average"),
    where=pairs,
    given=[policy_sums_to_one, g[x, u] >= 0, eps <= 1],
)

# Least-squares TD. The value at step t is the sum over j of phi[t, j] w[j].

phi, w, cost = IndexedBase("phi"), IndexedBase("w"), IndexedBase("c")


def fitted(time: Expr) -> Expr:
    """The linear estimate of the value at this time."""
    return Sum(phi[time, j] * w[j], (j, 1, F))


lstd_normal_equations = Claim(
    "lstd-normal-equations",
    "LSTD makes the TD errors orthogonal to each feature: a linear system b - A w = 0",
    Sum(phi[t, i] * (cost[t] + beta * fitted(t + 1) - fitted(t)), (t, 1, n)),
    equals(
        Sum(phi[t, i] * cost[t], (t, 1, n))
        - Sum(Sum(phi[t, i] * (phi[t, j] - beta * phi[t + 1, j]), (t, 1, n)) * w[j], (j, 1, F)),
        "exchange the sums, and collect the weights",
    ),
    where={i: (1, F)},
)

Phi, D = MatrixSymbol("Phi", S, F), MatrixSymbol("D", S, S)  # features, and weights on the states
P_g, c_g = MatrixSymbol("P_g", S, S), MatrixSymbol("c_g", S, 1)
weights = (Phi.T * D * (Identity(S) - beta * P_g) * Phi).inv() * Phi.T * D * c_g

lstd_fixed_point = Claim(
    "lstd-fixed-point",
    "LSTD's solution is the fixed point of the projected Bellman operator",
    Phi * (Phi.T * D * Phi).inv() * Phi.T * D * (c_g + beta * P_g * Phi * weights),
    equals(Phi * weights, "the normal equations"),
)

# Convergence

STEPS = "for each entry, the steps taken on its visits sum to infinity, and their squares don't"
FINITE = "finitely many states and actions, costs of bounded variance, and a discount below 1"
VISITS = "every state and action is visited infinitely often"

td_convergence = Cited(
    "td-convergence",
    "TD converges to the policy's values",
    "The table converges to the values of the policy followed, with probability 1.",
    hypotheses=[FINITE, STEPS, "every state is visited infinitely often"],
    reference="Jaakkola, Jordan and Singh (1994), On the convergence of stochastic iterative dynamic "
    "programming algorithms",
    check=instances.td,
)

# With one state and a discount of 0, an entry is an incremental estimate of its action's cost.
summable = Needs(
    "Robbins-Monro steps: with steps 1/(n + 1)^2, an entry that starts at 0 never gets half way to 1",
    1 - (n + 2) / (2 * (n + 1)),
    at_least(Rational(1, 2)),
)
unvisited = Needs(
    "visits to every pair: an entry that is never visited keeps its first value",
    Q[2] + KroneckerDelta(2, 1) * alpha * (C[1] - Q[1]),
    equals(C[2]),
)

q_learning_convergence = Cited(
    "q-learning-convergence",
    "Q-learning converges to the optimal action values",
    "The table converges to the optimal action values with probability 1, whatever policy is followed.",
    hypotheses=[FINITE, STEPS, VISITS],
    reference="Watkins and Dayan (1992), Q-learning",
    check=instances.q_learning,
    needs=[summable, unvisited],
)

sarsa_convergence = Cited(
    "sarsa-convergence",
    "SARSA converges to the optimal action values",
    "The table converges to the optimal action values with probability 1.",
    hypotheses=[FINITE, STEPS, VISITS, "the policy is greedy in the limit: epsilon tends to 0"],
    reference="Singh, Jaakkola, Littman and Szepesvari (2000), Convergence results for single-step on-policy "
    "reinforcement-learning algorithms",
    check=instances.sarsa,
    needs=[
        summable,
        unvisited,
        # One state, and actions that cost 0 and 1. The optimal Q of the first is 0.
        Needs(
            "epsilon tending to 0: at a constant one, SARSA's fixed point pays for exploring",
            Q[1],
            equals(0),
            given=[
                *(Eq(Q[k], k - 1 + ((1 - eps / 2) * Q[1] + eps / 2 * Q[2]) / 2) for k in (1, 2)),
                Eq(eps, Rational(1, 10)),
            ],
        ),
    ],
)


if __name__ == "__main__":
    present(__file__)
