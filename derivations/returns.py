"""Returns along a trajectory: Monte Carlo, lambda-returns, advantages and eligibility traces."""

from sympy import Eq, Expr, IndexedBase, Product, Rational, Sum, symbols

from bellproof.derivations import Claim, NearMiss, equals, present

T, H = symbols("T H", integer=True, positive=True)  # steps recorded, and the longest episode counted
t, s, j, n = symbols("t s j n", integer=True)
beta, lam, p = symbols("beta lambda p", real=True)

# Step t pays r[t], and leads from a state of value V[t] to one of value W[t]. d[t] is 1 if the episode
# terminates there, and b[t] is 1 if it is truncated. Nothing is known after step T.

r, V, W = IndexedBase("r"), IndexedBase("V"), IndexedBase("W")
d, b = IndexedBase("d"), IndexedBase("b")
half = Rational(1, 2)


def discounted_return(start: Expr) -> Expr:
    """Each payoff, discounted, until the episode terminates."""
    return Sum(Product(beta * (1 - d[j]), (j, start, s - 1)) * r[s], (s, start, T))


def one_step(time: Expr) -> Expr:
    """The TD target. Termination stops bootstrapping, and truncation doesn't."""
    return r[time] + beta * (1 - d[time]) * W[time]


def carry(time: Expr) -> Expr:
    """How much of the later errors reaches this step. Either kind of ending cuts the trace."""
    return beta * lam * (1 - d[time]) * (1 - b[time])


def advantage(start: Expr) -> Expr:
    """The generalised advantage estimate."""
    return Sum(Product(carry(j), (j, start, s - 1)) * (one_step(s) - V[s]), (s, start, T))


def lambda_return(start: Expr) -> Expr:
    """The TD target, corrected by the later TD errors."""
    later = Sum(Product(carry(j), (j, start, s - 1)) * (one_step(s) - W[s - 1]), (s, start + 1, T))
    return one_step(start) + later


discounted_returns = Claim(
    "discounted-returns",
    "Returns can be computed backwards",
    discounted_return(t),
    equals(r[t] + beta * (1 - d[t]) * discounted_return(t + 1), "take out the first term and first factor"),
    where={t: (1, T)},
    near_misses=[
        NearMiss(
            "Termination can be ignored",
            equals(r[t] + beta * discounted_return(t + 1)),
            given=[Eq(d[t], 1), Eq(beta, half)],
        )
    ],
)

gae = Claim(
    "gae",
    "Generalised advantage estimates can be computed backwards",
    advantage(t),
    equals(one_step(t) - V[t] + carry(t) * advantage(t + 1), "take out the first term and first factor"),
    where={t: (1, T)},
    near_misses=[
        NearMiss(
            "Truncation is termination",
            equals(r[t] + beta * (1 - d[t]) * (1 - b[t]) * W[t] - V[t] + carry(t) * advantage(t + 1)),
            given=[Eq(d[t], 0), Eq(b[t], 1), Eq(beta, half), Eq(lam, half)],
        )
    ],
)

kept = lam * (1 - b[t])

lambda_returns = Claim(
    "lambda-returns",
    "The lambda-return mixes the next value with the next lambda-return",
    lambda_return(t),
    equals(
        one_step(t) + carry(t) * (lambda_return(t + 1) - W[t]), "take out the first term and first factor"
    ),
    equals(r[t] + beta * (1 - d[t]) * ((1 - kept) * W[t] + kept * lambda_return(t + 1)), "collect"),
    where={t: (1, T - 1)},
)

# Within one episode, from step 0. The next value is V[t + 1].


def td_error(time: Expr) -> Expr:
    """The target less the estimate."""
    return r[time] + beta * V[time + 1] - V[time]


def n_step(steps: Expr) -> Expr:
    """This many payoffs, and then the estimate."""
    return Sum(beta**t * r[t], (t, 0, steps - 1)) + beta**steps * V[steps]


n_step_td_errors = Claim(
    "n-step-td-errors",
    "An n-step return's error is a discounted sum of TD errors",
    n_step(T) - V[0],
    equals(Sum(beta**t * r[t] + beta ** (t + 1) * V[t + 1] - beta**t * V[t], (t, 0, T - 1)), "it telescopes"),
    equals(Sum(beta**t * td_error(t), (t, 0, T - 1)), "factor"),
)

lambda_weights = Claim(
    "lambda-weights",
    "The lambda-return's weights on the n-step returns sum to 1",
    (1 - lam) * Sum(lam ** (n - 1), (n, 1, T - 1)) + lam ** (T - 1),
    equals(1, "a geometric sum"),
    near_misses=[
        NearMiss(
            "The last return needs no extra weight",
            (1 - lam) * Sum(lam ** (n - 1), (n, 1, T)),
            1,
            given=[Eq(lam, half)],
        )
    ],
)

lambda_return_td_errors = Claim(
    "lambda-return-td-errors",
    "The lambda-return's error is a sum of TD errors, discounted by beta lambda",
    (1 - lam) * Sum(lam ** (n - 1) * n_step(n), (n, 1, T - 1)) + lam ** (T - 1) * n_step(T) - V[0],
    equals(Sum(beta**t * lam**t * td_error(t), (t, 0, T - 1)), "induction on T"),
    near_misses=[
        NearMiss(
            "Discounted by lambda alone",
            equals(Sum(lam**t * td_error(t), (t, 0, T - 1))),
            given=[Eq(beta, half), Eq(lam, half)],
        )
    ],
)

delta, phi = IndexedBase("delta"), IndexedBase("phi")  # TD errors, and whether one state is visited

eligibility_traces = Claim(
    "eligibility-traces",
    "Looking forward from each visit equals crediting each error back along a trace",
    Sum(phi[t] * Sum((beta * lam) ** (s - t) * delta[s], (s, t, T)), (t, 1, T)),
    equals(
        Sum(delta[s] * Sum((beta * lam) ** (s - t) * phi[t], (t, 1, s)), (s, 1, T)),
        "exchange the sums over the triangle t <= s",
    ),
)

# Monte Carlo on one state that costs 1 a visit and recurs with probability p, so that its value is
# 1 / (1 - p). The means count episodes of up to H visits; the terms in p^H vanish as H grows.

value = 1 / (1 - p)
all_returns = Sum(n - j + 1, (j, 1, n))  # from each of an episode's n visits


def episodes(term: Expr) -> Expr:
    """The mean over the number n of visits."""
    return Sum((1 - p) * p ** (n - 1) * term, (n, 1, H))


first_visit = Claim(
    "first-visit-unbiased",
    "The first visit's return is unbiased",
    episodes(n),
    equals(value - p**H * (value + H), "induction on H"),
)

every_visit = Claim(
    "every-visit-biased",
    "The average over every visit of one episode is biased: half way from the value to 1",
    episodes(all_returns / n),
    equals(episodes((n + 1) / 2), "the returns are n, n - 1, ..., 1"),
    equals((value + 1) / 2 - p**H * (value + H + 1) / 2, "induction on H"),
    near_misses=[NearMiss("It has the first visit's mean", equals(episodes(n)), given=[Eq(p, half)])],
)

every_visit_pooled = Claim(
    "every-visit-consistent",
    "Pooled over episodes the bias goes: mean total return is the value times mean visits",
    episodes(all_returns - value * n),
    equals(episodes(n * (n + 1) / 2 - value * n), "the returns are n, n - 1, ..., 1"),
    equals(-(p**H) * H * (H + 1) / 2, "induction on H"),
)


if __name__ == "__main__":
    present(__file__)
