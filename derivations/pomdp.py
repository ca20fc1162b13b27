"""Partially observed control: the belief, and the backup that keeps the value piecewise linear."""

from sympy import Eq, Expr, IndexedBase, KroneckerDelta, Mul, Rational, Sum, symbols

from bellproof.derivations import (
    Cited,
    Claim,
    Minimum,
    NearMiss,
    Needs,
    at_least,
    at_most,
    equals,
    instances,
    present,
)

S, A, Z, N = symbols("S A Z N", integer=True, positive=True)  # states, actions, observations, vectors
x, y, s, u, z, i = symbols("x y s u z i", integer=True)
b, c = IndexedBase("b"), IndexedBase("c")  # the belief b[x], and the cost c[x, u]
P, q = IndexedBase("P"), IndexedBase("q")  # P[x, u, y], and the chance q[u, y, z] of seeing z on reaching y
beta, lam = symbols("beta lambda", real=True)
states, actions, observations, vectors = (1, S), (1, A), (1, Z), (1, N)

rows_sum_to_one = Eq(Sum(P[x, u, y], (y, *states)), 1)
emissions_sum_to_one = Eq(Sum(q[u, y, z], (z, *observations)), 1)


def predicted(state: Expr) -> Expr:
    """The chance of reaching this state."""
    return Sum(b[x] * P[x, u, state], (x, *states))


evidence = Sum(q[u, s, z] * predicted(s), (s, *states))  # the chance of seeing z
posterior = q[u, y, z] * predicted(y) / evidence

# The belief

one, another = symbols("b_1 b_2", real=True)

belief_update = Claim(
    "belief-update",
    "Bayes' rule: predict through the model, weight by the observation, and normalise",
    Sum(b[x] * P[x, u, y] * q[u, y, z], (x, *states))
    / Sum(b[x] * P[x, u, s] * q[u, s, z], (x, *states), (s, *states)),
    equals(posterior, "the observation depends on the new state alone"),
    where={u: actions, y: states, z: observations},
    near_misses=[
        NearMiss(
            "The observation weights the state that was left",
            equals(Sum(b[x] * q[u, x, z] * P[x, u, y], (x, *states)) / Sum(b[x] * q[u, x, z], (x, *states))),
            where={x: states},
            given=[
                Eq(S, 2),
                Eq(Z, 2),
                Eq(b[x], 1 / S),
                Eq(P[x, u, y], 1 / S),
                Eq(q[u, y, z], KroneckerDelta(y, z)),
            ],
        )
    ],
    needs=[
        Needs(
            "an observation of positive probability: after any other, every number fits Bayes' rule",
            one,
            equals(another),
            given=[Eq(S, 1), Eq(Z, 2), Eq(b[1], 1), Eq(P[1, u, 1], 1), Eq(q[u, 1, z], KroneckerDelta(z, 2))]
            + [Eq(fit * evidence.subs(z, 1), q[u, 1, 1] * predicted(1)) for fit in (one, another)],
        )
    ],
)

belief_normalised = Claim(
    "belief-normalised",
    "The new belief sums to 1",
    Sum(posterior, (y, *states)),
    equals(1, "the denominator is the sum of the numerators"),
    where={u: actions, z: observations},
)

observations_normalised = Claim(
    "observations-normalised",
    "The chances of the observations sum to 1",
    Sum(evidence, (z, *observations)),
    equals(Sum(predicted(s), (s, *states)), "some observation is seen"),
    equals(1, "some state is reached"),
    where={u: actions, x: states, y: states},
    given=[rows_sum_to_one, emissions_sum_to_one, Eq(Sum(b[x], (x, *states)), 1)],
)

belief_martingale = Claim(
    "belief-mean",
    "On average, the new belief is the prediction",
    Sum(Mul(evidence, posterior, evaluate=False), (z, *observations)),
    equals(predicted(y), "the normaliser cancels, and some observation is seen"),
    where={u: actions, y: states},
    given=[emissions_sum_to_one],
)

# The backup. After observing z, the plan has the value alpha[z, y] from state y.

alpha = IndexedBase("alpha")
backed_up = c[x, u] + beta * Sum(P[x, u, y] * Sum(q[u, y, z] * alpha[z, y], (z, *observations)), (y, *states))

alpha_backup = Claim(
    "alpha-backup",
    "A plan's value from each state: the cost now, then the plan for what is seen",
    Sum(P[x, u, y] * q[u, y, z] * (c[x, u] + beta * alpha[z, y]), (z, *observations), (y, *states)),
    equals(backed_up, "the cost depends on neither the new state nor the observation"),
    where={x: states, u: actions, y: states},
    given=[rows_sum_to_one, emissions_sum_to_one],
)

backup_is_linear = Claim(
    "backup-is-linear",
    "The backup through the new beliefs is linear in the old one",
    Sum(b[x] * c[x, u], (x, *states))
    + beta * Sum(evidence * Sum(posterior * alpha[z, y], (y, *states)), (z, *observations)),
    equals(Sum(b[x] * backed_up, (x, *states)), "the normaliser cancels; exchange the sums"),
    where={u: actions},
)

v = IndexedBase("v")  # v[i, y]: the vectors whose lower envelope is the value


def value(belief: Expr) -> Expr:
    """The least of the vectors' means under a belief over y."""
    return Minimum(Sum(belief * v[i, y], (y, *states)), (i, *vectors))


backup_piecewise_linear = Claim(
    "backup-piecewise-linear",
    "Each observation's term is a minimum of linear functions of the old belief",
    evidence * value(posterior),
    equals(value(q[u, y, z] * predicted(y)), "a positive factor passes through a minimum"),
    equals(
        Minimum(
            Sum(b[x] * Sum(P[x, u, y] * q[u, y, z] * v[i, y], (y, *states)), (x, *states)), (i, *vectors)
        ),
        "exchange the sums",
    ),
    where={u: actions, z: observations},
    given=[evidence > 0],
)

d = IndexedBase("d")  # a second belief

value_concave = Claim(
    "value-concave",
    "A minimum of linear costs is concave in the belief",
    value(lam * b[y] + (1 - lam) * d[y]),
    at_least(lam * value(b[y]) + (1 - lam) * value(d[y]), "each belief may choose its own vector"),
    given=[lam >= 0, lam <= 1],
    near_misses=[
        NearMiss(
            "It is convex",
            at_most(lam * value(b[y]) + (1 - lam) * value(d[y])),
            where={i: vectors, y: states},
            given=[
                Eq(lam, Rational(1, 2)),
                Eq(v[i, y], KroneckerDelta(i, y)),
                Eq(b[y], KroneckerDelta(y, 1)),
                Eq(d[y], KroneckerDelta(y, S)),
            ],
        )
    ],
)

seeing_helps = Claim(
    "seeing-helps",
    "Knowing the state costs no more than acting on a belief",
    Sum(b[y] * Minimum(v[i, y], (i, *vectors)), (y, *states)),
    at_most(value(b[y]), "each state may choose its own vector"),
    where={y: states},
    given=[b[y] >= 0],
)

belief_is_sufficient = Cited(
    "belief-is-sufficient",
    "The belief is all that a controller needs",
    "The least expected cost, over all policies that use the whole history, is a function of the belief, "
    "and dynamic programming on beliefs finds it.",
    hypotheses=["independent, identically distributed noises", "inputs that depend on observations so far"],
    reference="Meyn (2022), Control systems and reinforcement learning, Propositions C.1 and C.2",
    check=instances.belief_sufficiency,
)


if __name__ == "__main__":
    present(__file__)
