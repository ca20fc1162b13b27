"""Markov decision processes: Bellman equations, improvement, contraction and error bounds."""

from sympy import (
    Abs,
    Derivative,
    Eq,
    Expr,
    Identity,
    IndexedBase,
    MatrixSymbol,
    Rational,
    Sum,
    exp,
    log,
    symbols,
)

from bellproof.derivations import (
    Claim,
    Maximum,
    Minimum,
    NearMiss,
    Needs,
    at_most,
    equals,
    present,
)

S, A, F, n = symbols("S A F n", integer=True, positive=True)  # states, actions, futures, steps
x, y, z, u, v, f, t = symbols("x y z u v f t", integer=True)
P, c, g = IndexedBase("P"), IndexedBase("c"), IndexedBase("g")  # P[x, u, y], cost c[x, u], policy g[x, u]
V, W, Q = IndexedBase("V"), IndexedBase("W"), IndexedBase("Q")
beta, h = symbols("beta h", real=True)  # the discount, and a constant
states, actions = (1, S), (1, A)
everywhere = {x: states, u: actions, y: states}

rows_sum_to_one = Eq(Sum(P[x, u, y], (y, *states)), 1)
policy_sums_to_one = Eq(Sum(g[x, u], (u, *actions)), 1)
half = Rational(1, 2)
model = [rows_sum_to_one, P[x, u, y] >= 0, beta >= 0]


def next_state(term: Expr) -> Expr:
    """The mean over the state y that follows x and u."""
    return Sum(P[x, u, y] * term, (y, *states))


def policy(term: Expr) -> Expr:
    """The mean over the action u that the policy takes in x."""
    return Sum(g[x, u] * term, (u, *actions))


def backup(value: Expr) -> Expr:
    """The cost of u in x, and then `value` from y."""
    return c[x, u] + beta * next_state(value)


def T(value: Expr) -> Expr:
    """The Bellman operator, at x."""
    return Minimum(backup(value), (u, *actions))


# Values are expected discounted costs. From y the policy meets future f with probability rho[y, f], whatever
# came before (the Markov property), and its discounted cost is G[y, f].

rho, G = IndexedBase("rho"), IndexedBase("G")
futures = [Eq(Sum(rho[y, f], (f, 1, F)), 1), Eq(Sum(rho[y, f] * G[y, f], (f, 1, F)), V[y])]
whole_cost = Sum(rho[y, f] * (c[x, u] + beta * G[y, f]), (f, 1, F))

bellman_backup = Claim(
    "bellman-backup",
    "The mean of the cost now and the discounted value next",
    next_state(c[x, u] + beta * V[y]),
    equals(backup(V[y]), "the cost doesn't depend on y, and the row sums to 1"),
    where={x: states, u: actions},
    given=[rows_sum_to_one],
    near_misses=[
        NearMiss(
            "The cost now is discounted too",
            equals(beta * (c[x, u] + next_state(V[y]))),
            given=[Eq(beta, half)],
        )
    ],
)

q_from_v = Claim(
    "q-from-v",
    "The expected cost of forcing u, then following the policy",
    next_state(whole_cost),
    equals(next_state(c[x, u] + beta * V[y]), "the future from y has mean cost V(y)"),
    equals(backup(V[y]), "the cost doesn't depend on y, and the row sums to 1"),
    where=everywhere,
    given=[rows_sum_to_one, *futures],
)

v_from_q = Claim(
    "v-from-q",
    "The expected cost when the policy chooses the first action too",
    Sum(g[x, u] * P[x, u, y] * whole_cost, (y, *states), (u, *actions)),
    equals(policy(next_state(whole_cost)), "condition on the first action"),
    equals(policy(Q[x, u]), "the inner mean is Q, by definition"),
    where={x: states, u: actions},
    given=[Eq(Q[x, u], next_state(whole_cost))],
)

q_is_backup = Eq(Q[x, u], backup(V[y]))

bellman_q_v = Claim(
    "bellman-q-v",
    "Q from V and V from Q give the Bellman equation",
    V[x],
    equals(policy(Q[x, u]), "v-from-q"),
    equals(policy(backup(V[y])), "q-from-v"),
    equals(
        policy(c[x, u]) + beta * Sum(policy(P[x, u, y]) * V[y], (y, *states)),
        "exchange the sums: the policy's own costs and transitions",
    ),
    where={x: states, u: actions},
    given=[Eq(V[x], policy(Q[x, u])), q_is_backup],
    lemmas=[q_from_v, v_from_q],
    near_misses=[
        NearMiss(
            "Any policy's V is the least Q",
            equals(Minimum(Q[x, u], (u, *actions))),
            given=[Eq(beta, half), Eq(g[x, u], 1 / A), Eq(P[x, u, y], 1 / S)],
            where={y: states},
        )
    ],
)

bellman_for_q = Claim(
    "bellman-for-q",
    "The Bellman equation for action values",
    Q[x, u],
    equals(backup(V[y]), "q-from-v"),
    equals(backup(Sum(g[y, v] * Q[y, v], (v, *actions))), "v-from-q, at y"),
    where={x: states, u: actions},
    given=[Eq(V[x], policy(Q[x, u])), q_is_backup],
)

policy_chain = Claim(
    "policy-chain",
    "A policy turns the model into a Markov chain",
    Sum(policy(P[x, u, y]), (y, *states)),
    equals(policy(1), "exchange the sums; each row sums to 1"),
    equals(1, "so does the policy"),
    where={x: states, u: actions},
    given=[rows_sum_to_one, policy_sums_to_one],
)

# Evaluation and improvement, with a policy's costs and transitions as matrices

P_g, P_h, I = MatrixSymbol("P_g", S, S), MatrixSymbol("P_h", S, S), Identity(S)
c_g, c_h = MatrixSymbol("c_g", S, 1), MatrixSymbol("c_h", S, 1)
V_g = (I - beta * P_g).inv() * c_g
V_h = (I - beta * P_h).inv() * c_h

policy_evaluation = Claim(
    "policy-evaluation",
    "A linear solve evaluates a policy",
    c_g + beta * P_g * V_g,
    equals(V_g, "take out the inverse"),
    needs=[
        Needs(
            "a discount below 1, or a policy that ends, for the solution to be the only one",
            V[1],  # one state, free of cost, that the policy never leaves
            equals(W[1]),
            given=[Eq(beta, 1), Eq(V[1], 0 + beta * V[1]), Eq(W[1], 0 + beta * W[1])],
        )
    ],
)

performance_difference = Claim(
    "performance-difference",
    "A change of policy changes the value by its discounted one-step gains",
    V_h - V_g,
    equals((I - beta * P_h).inv() * (c_h + beta * P_h * V_g - V_g), "take out the new policy's inverse"),
)

greedy_improves = Claim(
    "greedy-improves",
    "The greedy action is at least as good as the policy's",
    Minimum(Q[x, u], (u, *actions)),
    at_most(policy(Q[x, u]), "a minimum is at most any average"),
    where={x: states, u: actions},
    given=[policy_sums_to_one, g[x, u] >= 0],
)

bellman_optimality = Claim(
    "bellman-optimality",
    "The Bellman operator: the best action's backup",
    Minimum(next_state(c[x, u] + beta * V[y]), (u, *actions)),
    equals(T(V[y]), "bellman-backup"),
    where={x: states, u: actions},
    given=[rows_sum_to_one],
)

bellman_optimality_rewards = Claim(
    "bellman-optimality-rewards",
    "Maximising rewards is minimising their negatives",
    -Minimum(-c[x, u] + beta * next_state(-V[y]), (u, *actions)),
    equals(Maximum(backup(V[y]), (u, *actions)), "a minimum of negatives is minus the maximum"),
    where={x: states},
)

# The operator's properties

bellman_shift = Claim(
    "bellman-shift",
    "Adding a constant to the values adds its discounted amount",
    T(V[y] + h),
    equals(T(V[y]) + beta * h, "each row sums to 1"),
    where={x: states, u: actions},
    given=[rows_sum_to_one],
)

bellman_monotone = Claim(
    "bellman-monotone",
    "The Bellman operator is monotone",
    T(V[y]),
    at_most(T(W[y]), "no probability is negative"),
    where=everywhere,
    given=[*model, V[y] <= W[y]],
    needs=[Needs("a discount that isn't negative", without=beta >= 0)],
)

distance = Maximum(Abs(V[z] - W[z]), (z, *states))

bellman_contraction = Claim(
    "bellman-contraction",
    "The Bellman operator shrinks the largest difference by the discount",
    Abs(T(V[y]) - T(W[y])),
    at_most(Maximum(Abs(backup(V[y]) - backup(W[y])), (u, *actions)), "minima differ by no more than terms"),
    at_most(beta * distance, "an average is at most the largest term"),
    where=everywhere,
    given=model,
    near_misses=[
        NearMiss(
            "It does so state by state",
            at_most(beta * Abs(V[x] - W[x])),
            given=[Eq(beta, half), Eq(P[x, u, y], 1 / S), Eq(W[y], 0), Eq(V[y], y - 1)],
        )
    ],
)

policy_contraction = Claim(
    "policy-contraction",
    "A policy's operator shrinks the largest difference by the discount",
    Abs(policy(backup(V[y])) - policy(backup(W[y]))),
    at_most(beta * distance, "an average is at most the largest term"),
    where=everywhere,
    given=[*model, policy_sums_to_one, g[x, u] >= 0],
)

# Error bounds. V is an estimate, and W = T(W) the optimal values.

e = IndexedBase("e")  # the largest error after t sweeps

value_iteration_rate = Claim(
    "value-iteration-rate",
    "Value iteration's error falls geometrically",
    e[n],
    at_most(beta**n * e[0], "induction on n, by bellman-contraction"),
    where={t: (1, n)},
    given=[beta > 0, e[t] <= beta * e[t - 1]],
)


# Number the states so that the error is worst, at d, in the first. Each bound uses one half of W = T(W).


def T_1(value: Expr) -> Expr:
    """The Bellman operator, at the first state."""
    return T(value).subs(x, 1)


worst = symbols("d", real=True)
first_state = [Eq(Sum(P[1, u, y], (y, *states)), 1), P[1, u, y] >= 0, beta >= 0, beta < 1]

error_bound_above = Claim(
    "error-bound-above",
    "If a backup raises no value by more than h, the optimum is at most h / (1 - beta) higher",
    (1 - beta) * worst,
    at_most(T_1(W[y]) - V[1] - beta * worst, "d is the error in state 1, and W is the fixed point"),
    at_most(T_1(V[y] + worst) - V[1] - beta * worst, "bellman-monotone: no error is above d"),
    equals(T_1(V[y]) - V[1], "bellman-shift"),
    at_most(h, "the residual"),
    where={u: actions, y: states},
    given=[
        *first_state,
        W[y] <= V[y] + worst,
        V[1] + worst <= W[1],
        W[1] <= T_1(W[y]),
        T_1(V[y]) <= V[1] + h,
    ],
    near_misses=[
        NearMiss(
            "A small residual is as small an error",
            worst,
            at_most(h),
            given=[Eq(beta, half), Eq(c[1, u], 1), Eq(V[y], 0), Eq(W[y], 2), Eq(h, 1)],
        )
    ],
)

error_bound_below = Claim(
    "error-bound-below",
    "If a backup lowers no value by more than h, the optimum is at most h / (1 - beta) lower",
    (1 - beta) * worst,
    at_most(V[1] - T_1(W[y]) - beta * worst, "d is the error in state 1, and W is the fixed point"),
    at_most(V[1] - T_1(V[y] - worst) - beta * worst, "bellman-monotone: no error is above d"),
    equals(V[1] - T_1(V[y]), "bellman-shift"),
    at_most(h, "the residual"),
    where={u: actions, y: states},
    given=[
        *first_state,
        W[y] >= V[y] - worst,
        V[1] - worst >= W[1],
        W[1] >= T_1(W[y]),
        T_1(V[y]) >= V[1] - h,
    ],
)

cost = IndexedBase("C")  # the cost at step t

discounted_cost_bounded = Claim(
    "discounted-cost-bounded",
    "Costs of at most h a step come to at most h (1 - beta^n) / (1 - beta)",
    Sum(beta**t * cost[t], (t, 0, n - 1)),
    at_most(Sum(beta**t * h, (t, 0, n - 1)), "bound each cost"),
    equals(h * (1 - beta**n) / (1 - beta), "a geometric sum"),
    where={t: (0, n - 1)},
    given=[beta > 0, beta < 1, cost[t] <= h],
)

# Advantages, and the policy gradient of a softmax in each state. d[x] weights the states.

advantage_zero_mean = Claim(
    "advantage-zero-mean",
    "The advantage has mean zero under the policy",
    policy(Q[x, u] - V[x]),
    equals(policy(Q[x, u]) - V[x], "the policy sums to 1"),
    equals(0, "v-from-q"),
    where={x: states},
    given=[policy_sums_to_one, Eq(V[x], policy(Q[x, u]))],
)

theta, d = IndexedBase("theta"), IndexedBase("d")
softmax = exp(theta[x, u]) / Sum(exp(theta[x, t]), (t, *actions))
score = Derivative(log(softmax), theta[z, v])


def visited(term: Expr) -> Expr:
    """The sum over actions, and over states by their weight."""
    return Sum(d[x] * term, (u, *actions), (x, *states))


advantage_policy_gradient = Claim(
    "advantage-policy-gradient",
    "The policy gradient may use the advantage in place of Q",
    visited(softmax * score * (Q[x, u] - V[x])),
    equals(visited(softmax * score * Q[x, u]), "in each state the score has mean zero"),
    equals(visited(Derivative(softmax, theta[z, v]) * Q[x, u]), "the log-derivative trick"),
    where={z: states, v: actions},
)


if __name__ == "__main__":
    present(__file__)
