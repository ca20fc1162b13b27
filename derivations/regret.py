"""Regret in bandits: greedy, optimistic and epsilon-greedy play, and UCB1."""

from sympy import Eq, Expr, IndexedBase, KroneckerDelta, Rational, Sum, exp, log, pi, sqrt, symbols

from bellproof.derivations import Cited, Claim, NearMiss, Needs, at_least, at_most, equals, instances, present

K, N, n, t = symbols("K N n t", integer=True, positive=True)  # arms, plays of one arm, plays in all
i, j, k, s = symbols("i j k s", integer=True)
mu, Delta, X = IndexedBase("mu"), IndexedBase("Delta"), IndexedBase("X")  # means, gaps, rewards
best, b, eps = symbols("mu^* b epsilon", real=True)
arms, steps = (1, K), (1, t)


def over_arms(term: Expr) -> Expr:
    """The sum over k."""
    return Sum(term, (k, *arms))


# Arm k is played at step s with probability p[s, k].

p = IndexedBase("p")
one_arm_a_step = Eq(over_arms(p[s, k]), 1)
expected_gain = Sum(over_arms(p[s, k] * mu[k]), (s, *steps))
by_arm = over_arms((best - mu[k]) * Sum(p[s, k], (s, *steps)))

regret_decomposition = Claim(
    "regret-decomposition",
    "Expected regret is each arm's gap times its expected number of plays",
    t * best - expected_gain,
    equals(Sum(over_arms(p[s, k] * (best - mu[k])), (s, *steps)), "each step plays one arm"),
    equals(by_arm, "exchange the sums"),
    where={s: steps},
    given=[one_arm_a_step],
    near_misses=[
        NearMiss(
            "The slides' sign: gain minus best gain",
            expected_gain - t * best,
            by_arm,
            given=[
                Eq(t, 1),
                Eq(K, 2),
                Eq(p[1, 2], 1),
                Eq(best, Rational(9, 10)),
                Eq(mu[1], best),
                Eq(mu[2], Rational(3, 5)),
            ],
        )
    ],
)

regret_not_negative = Claim(
    "regret-not-negative",
    "Expected regret is never negative",
    t * best - expected_gain,
    equals(by_arm, "regret-decomposition"),
    at_least(0, "no gap or probability is negative"),
    where={s: steps, k: arms},
    given=[one_arm_a_step, p[s, k] >= 0, mu[k] <= best],
    near_misses=[NearMiss("The slides' regret is never negative", expected_gain - t * best, at_least(0))],
)

# Optimism: b is added to the rewards of an arm's N plays.


def optimistic(plays: Expr) -> Expr:
    """The optimistic estimate of an arm's mean."""
    return (b + Sum(X[s], (s, 1, plays))) / plays


count = symbols("N_0", integer=True, nonnegative=True)
one, another = symbols("m_1 m_2", real=True)

optimistic_estimate = Claim(
    "optimistic-estimate",
    "The optimistic estimate is the sample mean and a bonus that fades as 1/N",
    optimistic(N),
    equals(Sum(X[s], (s, 1, N)) / N + b / N, "split the fraction"),
    needs=[
        Needs(
            "at least one play: with none, any number fits the definition",
            one,
            equals(another),
            given=[Eq(count, 0), *(Eq(count * m, b + Sum(X[s], (s, 1, count))) for m in (one, another))],
        )
    ],
)

optimistic_recursion = Claim(
    "optimistic-recursion",
    "After the first play, the optimistic estimate updates as a plain mean does",
    optimistic(N + 1),
    equals((N * optimistic(N) + X[N + 1]) / (N + 1), "take the last reward out of the sum"),
    equals(optimistic(N) + (X[N + 1] - optimistic(N)) / (N + 1), "N = (N + 1) - 1"),
)

# Epsilon-greedy. g is the greedy choice: a distribution over the arms that tie for the lead.

g = IndexedBase("g")

epsilon_greedy_probabilities = Claim(
    "epsilon-greedy-probabilities",
    "The chance that epsilon-greedy plays arm k",
    Sum(((1 - eps) * g[j] + eps / K) * KroneckerDelta(j, k), (j, *arms)),
    equals(eps / K + (1 - eps) * g[k], "of the greedy and the uniform draws j, only j = k counts"),
    where={k: arms},
    near_misses=[
        NearMiss(
            "The greedy arm gets just 1 - epsilon",
            equals((1 - eps) * g[k] + eps / K * (1 - g[k])),
            given=[Eq(K, 2), Eq(g[1], 1), Eq(g[2], 0), Eq(eps, Rational(1, 10))],
        )
    ],
)

one_greedy_arm = Eq(over_arms(g[k]), 1)

epsilon_greedy_normalised = Claim(
    "epsilon-greedy-normalised",
    "The notes' epsilon-greedy probabilities sum to 1",
    over_arms(g[k] * (1 - eps * (K - 1) / K) + (1 - g[k]) * eps / K),
    equals(
        eps + (1 - eps) * over_arms(g[k]), "every arm gets epsilon / K, and a greedy one 1 - epsilon more"
    ),
    equals(1, "one arm is greedy"),
    given=[one_greedy_arm],
    needs=[
        Needs(
            "a tie-break: two greedy arms give 2 - epsilon",
            without=one_greedy_arm,
            given=[Eq(K, 2), Eq(g[1], 1), Eq(g[2], 1), Eq(eps, Rational(1, 10))],
        )
    ],
)

G = IndexedBase("G")  # the greedy choice at step s


def regret_with(rate: Expr) -> Expr:
    """The expected regret of exploring at this rate."""
    return Sum(over_arms((rate / K + (1 - rate) * G[s, k]) * Delta[k]), (s, *steps))


exploring = t * eps / K * over_arms(Delta[k])

epsilon_greedy_linear_regret = Claim(
    "epsilon-greedy-linear-regret",
    "With a constant epsilon, regret grows linearly",
    regret_with(eps),
    equals(exploring + (1 - eps) * Sum(over_arms(G[s, k] * Delta[k]), (s, *steps)), "split off exploration"),
    at_least(exploring, "greedy steps have no negative regret"),
    where={s: steps, k: arms},
    given=[eps >= 0, eps <= 1, G[s, k] >= 0, Delta[k] >= 0],
    needs=[
        Needs(
            "a constant epsilon: epsilon / s does better",
            regret_with(eps / s),
            at_least(exploring),
            given=[Eq(t, 2), Eq(K, 2), Eq(eps, 1), Eq(G[s, k], KroneckerDelta(k, 1)), Eq(Delta[k], k - 1)],
        )
    ],
)

# UCB1. An arm has sample mean m after N of the t plays.

m, c = symbols("m c", real=True)
gap = symbols("Delta", positive=True)
radius = sqrt(2 * log(t) / N)

ucb1_index = Claim(
    "ucb1-index",
    "UCB1's index is Hoeffding's upper confidence limit at level 1/t^4",
    m + sqrt(log(t**4) / (2 * N)),
    equals(m + radius, "the log of a power"),
    near_misses=[NearMiss("The 2 may be left out", equals(m + sqrt(log(t) / N)))],
)

ucb1_confidence = Claim(
    "ucb1-confidence",
    "Hoeffding's bound on the chance of missing by the radius is 1/t^4",
    exp(-2 * N * c**2),
    equals(1 / t**4, "square the radius c; exp undoes log"),
    given=[Eq(c, radius)],
)

m_k, m_best, mu_k, c_k, c_best = symbols("m_k m^* mu_k c_k c^*", real=True)  # estimates and radii

ucb1_wrong_arm = Claim(
    "ucb1-wrong-arm",
    "With good estimates, UCB1 plays only arms whose gap is within twice their radius",
    best - mu_k,
    at_most(m_best + c_best - mu_k, "the best arm isn't underestimated"),
    at_most(m_k + c_k - mu_k, "arm k has the higher index"),
    at_most(2 * c_k, "arm k isn't overestimated"),
    given=[best <= m_best + c_best, m_best + c_best <= m_k + c_k, m_k <= mu_k + c_k],
    near_misses=[
        NearMiss(
            "The gap is at most the radius",
            at_most(c_k),
            given=[Eq(best, 1), Eq(mu_k, 0), Eq(c_k, Rational(1, 2)), Eq(c_best, c_k)],
        )
    ],
)

enough = 8 * log(t) / gap**2 <= N

ucb1_enough_plays = Claim(
    "ucb1-enough-plays",
    "After 8 log(t) / gap^2 plays, twice the radius is within the gap",
    2 * radius,
    at_most(gap, "square both sides"),
    given=[enough],
    near_misses=[NearMiss("Half as many plays will do", without=enough, given=[4 * log(t) / gap**2 <= N])],
)

ucb1_union_bound = Claim(
    "ucb1-union-bound",
    "UCB1's chances of a bad estimate, over all steps and counts, have a bounded sum",
    Sum(2 / s**4, (i, 1, s), (j, 1, s), (s, 1, n)),
    equals(Sum(2 / s**2, (s, 1, n)), "there are s^2 pairs of counts"),
    at_most(4 - 2 / n, "induction on n; the limit is pi^2 / 3"),
)

plays = IndexedBase("N")
most_plays = 8 * log(n) / Delta[k] ** 2 + 1 + pi**2 / 3

ucb1_bound_algebra = Claim(
    "ucb1-bound-algebra",
    "From the plays of each worse arm to UCB1's regret bound",
    over_arms(Delta[k] * plays[k]),
    at_most(over_arms(Delta[k] * most_plays), "bound each arm's expected plays"),
    equals(8 * over_arms(log(n) / Delta[k]) + (1 + pi**2 / 3) * over_arms(Delta[k]), "multiply out"),
    where={k: arms},
    given=[Delta[k] > 0, plays[k] <= most_plays],
)

hoeffding = Cited(
    "hoeffding",
    "Hoeffding's inequality",
    "The mean of N samples exceeds its expectation by a or more with probability at most exp(-2 N a^2).",
    hypotheses=["independent samples in [0, 1]", "a >= 0"],
    reference="Hoeffding (1963), Probability inequalities for sums of bounded random variables",
    check=instances.binomial_tail,
)

ucb1_regret = Cited(
    "ucb1-regret",
    "UCB1's regret is logarithmic",
    "After n plays the expected regret is at most the sum, over the worse arms, of "
    "8 log(n) / gap + (1 + pi^2 / 3) gap.",
    hypotheses=["independent rewards in [0, 1]", "each arm is played once first"],
    reference="Auer, Cesa-Bianchi and Fischer (2002), Finite-time analysis of the multiarmed bandit problem, "
    "Theorem 1",
    check=instances.ucb1_regret,
    needs=[
        # One arm pays 0 or 4 gap on a fair coin, and the other always gap. Half the time the first pays 0 at
        # once. Its index then stays below gap, and the other n - 1 plays go to the worse arm.
        Needs(
            "rewards in [0, 1]: with larger ones, one unlucky reward can bury the best arm",
            (n - 1) * gap / 2,
            at_most(8 * log(n) / gap + (1 + pi**2 / 3) * gap),
            given=[2 * log(n) < gap**2, Eq(n, 21), Eq(gap, 10)],
        )
    ],
)

divergence = instances.divergence(Rational(1, 2), Rational(3, 5))

lai_robbins = Cited(
    "lai-robbins",
    "No strategy beats logarithmic regret",
    "As n grows, the lower limit of (expected plays of a worse arm) / log(n) is at least "
    "1 / KL(that arm, the best arm).",
    hypotheses=[
        "a consistent strategy: on every bandit of the family, its regret grows slower than any power of n",
        "rewards from a regular one-parameter family, such as Bernoulli",
    ],
    reference="Lai and Robbins (1985), Asymptotically efficient adaptive allocation rules",
    check=instances.lai_robbins,
    needs=[  # for Bernoulli arms of means 3/5 and 1/2
        Needs(
            "a consistent strategy: always playing the first arm never plays the second",
            0,
            at_least(log(n) / divergence),
        ),
        Needs("the limit: at a small n the bound exceeds all n plays", n, at_least(log(n) / divergence)),
    ],
)


if __name__ == "__main__":
    present(__file__)
