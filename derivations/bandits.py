"""Gradient bandits: the softmax policy, its score, and baselines."""

from sympy import (
    Derivative,
    Eq,
    Expr,
    Function,
    IndexedBase,
    KroneckerDelta,
    Rational,
    Sum,
    Symbol,
    exp,
    log,
    symbols,
)

from bellproof.derivations import Claim, NearMiss, Needs, at_least, equals, present

K, M, t = symbols("K M t", integer=True, positive=True)  # arms, possible rewards, plays so far
j, k, l, r = symbols("j k l r", integer=True)
theta, mu = IndexedBase("theta"), IndexedBase("mu")  # each arm's preference and mean reward
alpha, nu, c, X = symbols("alpha nu c X", real=True)  # step size, baseline, a constant, a reward
arms = (1, K)

Z = Sum(exp(theta[j]), (j, *arms))


def p(arm: Expr) -> Expr:
    """The softmax (Gibbs, Boltzmann) policy."""
    return exp(theta[arm]) / Z


def over_arms(term: Expr) -> Expr:
    """The sum over k."""
    return Sum(term, (k, *arms))


def d(expression: Expr) -> Expr:
    """Component l of the gradient in the preferences."""
    return Derivative(expression, theta[l])


score = d(log(p(k)))
Gamma = over_arms(p(k) * mu[k])  # the expected reward
uniform = Eq(theta[l], 0)  # where counterexamples are easiest to follow
notation = {Symbol("Gamma"): Gamma, Function("p")(k): p(k), Function("p")(l): p(l), Symbol("Z"): Z}

# The policy

softmax_normalised = Claim(
    "softmax-normalised",
    "Softmax probabilities sum to 1",
    over_arms(p(k)),
    equals(over_arms(exp(theta[k])) / Z, "the denominator doesn't depend on k"),
    equals(1, "the two sums differ only in the name of the index"),
    notation=notation,
)

softmax_shift = Claim(
    "softmax-shift",
    "Subtracting a constant from every preference leaves the policy unchanged",
    exp(theta[k] - c) / Sum(exp(theta[j] - c), (j, *arms)),
    equals(p(k), "exp(-c) cancels"),
    where={k: arms},
    notation=notation,
    near_misses=[
        NearMiss(
            "Dividing the preferences by a constant changes nothing",
            exp(theta[k] / 2) / Sum(exp(theta[j] / 2), (j, *arms)),
            equals(p(k)),
        )
    ],
)

softmax_log_gradient = Claim(
    "softmax-log-gradient",
    "The gradient of a softmax's log-probability",
    score,
    equals(d(theta[k] - log(Z)), "the log of a quotient"),
    equals(KroneckerDelta(k, l) - d(Z) / Z, "differentiate each term; the chain rule for log"),
    equals(KroneckerDelta(k, l) - p(l), "only the term j = l of the sum varies"),
    where={k: arms, l: arms},
    notation=notation,
    near_misses=[
        NearMiss(
            "The slides' version, with a factor p(k)",
            equals(p(k) * (KroneckerDelta(k, l) - p(l))),
            given=[uniform],
        )
    ],
)

softmax_jacobian = Claim(
    "softmax-jacobian",
    "The gradient of a softmax's probability",
    d(p(k)),
    equals(p(k) * score, "the log-derivative trick"),
    equals(p(k) * (KroneckerDelta(k, l) - p(l)), "softmax-log-gradient"),
    where={k: arms, l: arms},
    notation=notation,
)

# The gradient of the expected reward

policy_gradient = Claim(
    "policy-gradient",
    "The gradient of the expected reward is an expectation",
    d(Gamma),
    equals(over_arms(mu[k] * d(p(k))), "differentiate term by term"),
    equals(over_arms(mu[k] * p(k) * score), "the log-derivative trick"),
    where={l: arms},
    notation=notation,
)

zero_mean_score = Claim(
    "zero-mean-score",
    "The score has mean zero",
    over_arms(p(k) * score),
    equals(over_arms(d(p(k))), "the log-derivative trick"),
    equals(d(over_arms(p(k))), "exchange the sum and the derivative"),
    equals(0, "the probabilities sum to 1, a constant"),
    where={l: arms},
    notation=notation,
)

b = IndexedBase("b")
with_current = ((t - 1) * nu + mu[k]) / t  # the average of t - 1 past rewards and this one

baseline_invariance = Claim(
    "baseline-invariance",
    "A baseline doesn't change the policy gradient",
    over_arms((mu[k] - nu) * p(k) * score),
    equals(over_arms(mu[k] * p(k) * score) - nu * over_arms(p(k) * score), "the baseline is free of k"),
    equals(over_arms(mu[k] * p(k) * score), "zero-mean-score"),
    equals(d(Gamma), "policy-gradient"),
    where={l: arms},
    notation=notation,
    lemmas=[policy_gradient, zero_mean_score],
    near_misses=[
        NearMiss(
            "The baseline may depend on the arm",
            over_arms((mu[k] - b[k]) * p(k) * score),
            d(Gamma),
            given=[uniform],
        )
    ],
    needs=[
        Needs(
            "a baseline of past rewards only",
            over_arms((mu[k] - with_current) * p(k) * score),
            equals(d(Gamma)),
            given=[uniform, t >= 2],
        )
    ],
)

baseline_with_current_reward = Claim(
    "baseline-with-current-reward",
    "Averaging the current reward into the baseline shrinks the gradient",
    over_arms((mu[k] - with_current) * p(k) * score),
    equals((1 - 1 / t) * over_arms((mu[k] - nu) * p(k) * score), "collect the mean reward"),
    equals((1 - 1 / t) * d(Gamma), "baseline-invariance"),
    where={l: arms},
    notation=notation,
)

reward_gradient = Claim(
    "reward-gradient",
    "A preference rises when its arm beats the policy's average",
    d(Gamma),
    equals(over_arms(mu[k] * p(k) * (KroneckerDelta(k, l) - p(l))), "softmax-jacobian"),
    equals(p(l) * (mu[l] - Gamma), "the delta picks out k = l"),
    where={l: arms},
    notation=notation,
)

# Stochastic gradient ascent: arm k was played, and paid X

gradient_bandit_update = Claim(
    "gradient-bandit-update",
    "The gradient bandit's update is a step along the sampled gradient",
    theta[l] + alpha * (X - nu) * score,
    equals(theta[l] + alpha * (X - nu) * (KroneckerDelta(k, l) - p(l)), "softmax-log-gradient"),
    where={k: arms, l: arms},
    notation=notation,
)

preferences_conserved = Claim(
    "preferences-conserved",
    "The gradient bandit keeps the sum of the preferences",
    Sum(gradient_bandit_update.rhs, (l, *arms)),
    equals(Sum(theta[l], (l, *arms)), "the delta and the probabilities each sum to 1"),
    where={k: arms},
    notation=notation,
)

x, D = IndexedBase("x"), IndexedBase("D")  # arm k pays x[r] with probability D[k, r]

gradient_bandit_unbiased = Claim(
    "gradient-bandit-unbiased",
    "The gradient bandit's mean step, over the arm and its reward, is the gradient",
    over_arms(p(k) * Sum(D[k, r] * (x[r] - nu) * (KroneckerDelta(k, l) - p(l)), (r, 1, M))),
    equals(over_arms((mu[k] - nu) * p(k) * score), "average over the reward"),
    equals(d(Gamma), "baseline-invariance"),
    where={k: arms, l: arms},
    given=[Eq(Sum(D[k, r], (r, 1, M)), 1), Eq(Sum(D[k, r] * x[r], (r, 1, M)), mu[k])],
    notation=notation,
)

# Variance. The mean is the same for every baseline, so the second moment decides.

pi, s = IndexedBase("pi"), IndexedBase("s")  # each arm's probability, and one component of its score
weight = over_arms(pi[k] * s[k] ** 2)
best_baseline = over_arms(pi[k] * s[k] ** 2 * mu[k]) / weight


def second_moment(baseline: Expr) -> Expr:
    """Of one component of the sampled gradient."""
    return over_arms(pi[k] * s[k] ** 2 * (mu[k] - baseline) ** 2)


variance_minimising_baseline = Claim(
    "variance-minimising-baseline",
    "The best baseline weights each reward by its squared score",
    second_moment(nu),
    equals(second_moment(best_baseline) + weight * (nu - best_baseline) ** 2, "complete the square"),
    at_least(second_moment(best_baseline), "the last term isn't negative"),
    where={k: arms},
    given=[pi[k] >= 0],
    notation={Symbol("nu^*"): best_baseline},
    near_misses=[
        NearMiss(
            "The mean reward is best",
            at_least(second_moment(over_arms(pi[k] * mu[k]))),
            given=[
                Eq(K, 2),
                Eq(pi[1], Rational(9, 10)),
                Eq(pi[2], 1 - pi[1]),
                Eq(s[k], KroneckerDelta(k, 1) - pi[1]),
            ],
        )
    ],
)

q = symbols("q", real=True)  # with two arms, the probability of the first


def variance(baseline: Expr) -> Expr:
    """Of the first component of the sampled gradient, with two arms."""
    first, second = (mu[1] - baseline) * (1 - q), -(mu[2] - baseline) * q
    return q * first**2 + (1 - q) * second**2 - (q * first + (1 - q) * second) ** 2


baseline_variance = Claim(
    "baseline-variance",
    "With two arms, the variance vanishes at the reward averaged with swapped weights",
    variance(nu),
    equals(q * (1 - q) * ((1 - q) * mu[1] + q * mu[2] - nu) ** 2, "expand and factor"),
    needs=[
        Needs(
            "a good baseline, to lower the variance: the mean reward can raise it",
            variance(0),
            at_least(variance(q * mu[1] + (1 - q) * mu[2])),
            given=[Eq(q, Rational(9, 10)), Eq(mu[1], 1), Eq(mu[2], 0)],
        )
    ],
)


if __name__ == "__main__":
    present(__file__)
