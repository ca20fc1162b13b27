"""True claims are proved, and each is refuted once its right side is a little wrong."""

import pytest
from sympy import (
    Abs,
    Derivative,
    Eq,
    Function,
    Ge,
    IndexedBase,
    Le,
    Max,
    Min,
    Ne,
    Piecewise,
    Product,
    Rational,
    S,
    Sum,
    binomial,
    exp,
    factorial,
    harmonic,
    log,
    oo,
    sqrt,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import Expectation, Gaussian, Maximum, Minimum, Noise, prove
from tests.prover.symbols import (
    ARM,
    ARMS,
    CHAIN,
    SIMPLEX,
    K,
    N,
    P,
    Q,
    V,
    W,
    a,
    alpha,
    b,
    beta,
    c,
    d,
    i,
    j,
    k,
    l,
    lam,
    m,
    n,
    over,
    p,
    q,
    r,
    s,
    softmax,
    t,
    theta,
    w,
    x,
    y,
    z,
)

f = Function("f")
arm = IndexedBase("arm")
mean = over(x[i], i, top=n) / n
Z = over(exp(theta[j]), j)
average = over(p[j] * x[j], j)
STEPS = {t: (1, N), n: (1, N)}


def given(*hypotheses, where=None):
    return {"given": hypotheses, "where": where}


def more(setting, *hypotheses):
    return {**setting, "given": [*setting.get("given", ()), *hypotheses]}


IDENTITIES = {
    "softmax sums to one": (over(softmax(k), k), 1, {}),
    "softmax Jacobian": (Derivative(softmax(k), theta[l]), softmax(k) * (delta(k, l) - softmax(l)), ARMS),
    "log-sum-exp Hessian": (
        Derivative(log(Z), theta[k], theta[l]),
        softmax(k) * (delta(k, l) - softmax(l)),
        ARMS,
    ),
    "entropy gradient": (
        Derivative(-over(softmax(k) * log(softmax(k)), k), theta[l]),
        -softmax(l) * (log(softmax(l)) - over(softmax(k) * log(softmax(k)), k)),
        ARMS,
    ),
    "temperature": (
        Derivative(log(over(exp(theta[j] / a), j)), theta[l]),
        exp(theta[l] / a) / over(exp(theta[i] / a), i) / a,
        ARMS,
    ),
    "softmax shift": (exp(theta[k] + c) / over(exp(theta[j] + c), j), softmax(k), ARM),
    "Fisher information": (
        over(softmax(i) * (delta(i, k) - softmax(k)) * (delta(i, l) - softmax(l)), i),
        softmax(k) * (delta(k, l) - softmax(l)),
        ARMS,
    ),
    "logistic": (Derivative(log(1 / (1 + exp(-a))), a), 1 - 1 / (1 + exp(-a)), {}),
    "chain rule": (
        Derivative(f(a**2) * f(a), a) - Derivative(f(a**2), a) * f(a),
        f(a**2) * Derivative(f(a), a),
        {},
    ),
    "product rule": (Derivative(Product(x[i], (i, 1, K)), x[k]) * x[k], Product(x[i], (i, 1, K)), ARM),
    "least squares": (
        Derivative(over((y[i] - over(P[i, j] * w[j], j)) ** 2, i, top=n), w[l]),
        -2 * over(P[i, l] * (y[i] - over(P[i, k] * w[k], k)), i, top=n),
        ARMS,
    ),
    "running mean": (over(x[i], i, top=n + 1) / (n + 1), mean + (x[n + 1] - mean) / (n + 1), {}),
    "running mean from below": (mean, Sum(x[i], (i, 1, n - 1)) / (n - 1) * (1 - 1 / n) + x[n] / n, {}),
    "Welford": (
        over((x[j] - over(x[i], i, top=n + 1) / (n + 1)) ** 2, j, top=n + 1),
        over((x[j] - mean) ** 2, j, top=n) + (x[n + 1] - mean) ** 2 * n / (n + 1),
        {},
    ),
    "variance": (over(p[k] * (x[k] - average) ** 2, k), over(p[k] * x[k] ** 2, k) - average**2, SIMPLEX),
    "pairs": (over((x[i] - x[j]) ** 2, i, j), 2 * K * over(x[i] ** 2, i) - 2 * over(x[i], i) ** 2, {}),
    "swap": (Sum(P[i, j], (i, 1, n), (j, 1, m)), Sum(P[k, l], (l, 1, m), (k, 1, n)), {}),
    "triangle": (Sum(P[i, j], (j, 1, i), (i, 1, n)), Sum(P[i, j], (i, j, n), (j, 1, n)), {}),
    "strict triangle": (Sum(P[i, j], (j, 1, i - 1), (i, 1, n)), Sum(P[i, j], (i, j + 1, n), (j, 1, n)), {}),
    "two triangles": (
        over(x[i], i) ** 2,
        over(x[i] ** 2, i) + 2 * Sum(x[i] * x[j], (j, 1, i - 1), (i, 1, K)),
        {},
    ),
    "counted triangle": (Sum(x[j], (j, 1, i), (i, 1, n)), over((n - j + 1) * x[j], j, top=n), {}),
    "shift": (Sum(x[i + 1], (i, 0, n - 1)), over(x[i], i, top=n), {}),
    "reverse": (over(x[n + 1 - i] * i, i, top=n), over(x[i] * (n + 1 - i), i, top=n), {}),
    "convolution": (Sum(x[i] * y[n - i], (i, 0, n)), Sum(y[i] * x[n - i], (i, 0, n)), {}),
    "split": (Sum(x[i], (i, 1, k)) + Sum(x[i], (i, k + 1, K)), over(x[i], i), ARM),
    "concatenate": (Sum(x[i], (i, 1, n + m)), over(x[i], i, top=n) + over(x[n + i], i, top=m), {}),
    "even and odd": (Sum(x[i], (i, 1, 2 * n)), over(x[2 * i] + x[2 * i - 1], i, top=n), {}),
    "telescope": (over(x[i + 1] - x[i], i, top=n), x[n + 1] - x[1], {}),
    "shaping": (Sum(beta**t * (beta * V[t + 1] - V[t]), (t, 0, n - 1)), beta**n * V[n] - V[0], {}),
    "Abel": (
        over(x[i] * (y[i + 1] - y[i]), i),
        x[K + 1] * y[K + 1] - x[1] * y[1] - over(y[i + 1] * (x[i + 1] - x[i]), i),
        {},
    ),
    "partial fractions": (over(1 / (i * (i + 1)), i, top=n), n / (n + 1), {}),
    "cubes": (over(i**3, i, top=n), over(i, i, top=n) ** 2, {}),
    "harmonic": (over(Sum(1 / j, (j, 1, k)), k, top=n), (n + 1) * harmonic(n) - n, {}),
    "geometric": (Sum(beta**t, (t, 0, n - 1)), (1 - beta**n) / (1 - beta), {}),
    "geometric, undivided": (
        (1 - beta * lam) * Sum((beta * lam) ** t, (t, 0, n)),
        1 - (beta * lam) ** (n + 1),
        {},
    ),
    "recency weights": ((1 - alpha) ** n + over(alpha * (1 - alpha) ** (n - i), i, top=n), 1, {}),
    "arithmetico-geometric": (
        over(t * beta**t, t, top=n),
        beta * (1 - (n + 1) * beta**n + n * beta ** (n + 1)) / (1 - beta) ** 2,
        {},
    ),
    "series": (Sum(t * beta**t, (t, 0, oo)), beta / (1 - beta) ** 2, {}),
    "alternating": (Sum((-1) ** i, (i, 0, 2 * n)), 1, {}),
    "log of a product": (log(Product(p[i], (i, 1, K))), over(log(p[i]), i), {}),
    "exp of a sum": (Product(exp(x[i]), (i, 1, K)), exp(over(x[i], i)), {}),
    "telescoping product": (Product(1 - 1 / i, (i, 2, n)), 1 / n, {}),
    "ratios": (Product(x[i + 1] / x[i], (i, 1, n)), x[n + 1] / x[1], {}),
    "factorial": (over(i, i, top=n) * factorial(n + 1), factorial(n) * n * (n + 1) ** 2 / 2, {}),
    "step weights": (
        Product(1 - w[i], (i, 1, n)) + over(w[i] * Product(1 - w[j], (j, i + 1, n)), i, top=n),
        1,
        {},
    ),
    "shares": (over(x[i] / (x[i] + y[i]), i) + over(y[i] / (x[i] + y[i]), i), K, {}),
    "roots": (sqrt(2 * log(n) / m) ** 2 * sqrt(4 * m), 4 * log(n) / sqrt(m), {}),
    "exponents": (over(1, i, top=n) * n ** Rational(-1, 3), n ** Rational(2, 3), {}),
    "indicator": (over(Piecewise((x[i], i <= k), (0, True)), i), Sum(x[i], (i, 1, k)), ARM),
    "epsilon-greedy": (
        over(Piecewise((1 - a + a / K, Eq(i, k)), (a / K, True)) * x[i], i),
        (1 - a) * x[k] + a * over(x[i], i) / K,
        ARM,
    ),
    "delta in a function": (
        over(exp(x[i] + c * delta(i, k)), i),
        over(exp(x[i]), i) + exp(x[k]) * (exp(c) - 1),
        ARM,
    ),
    "off the diagonal": (over((1 - delta(i, j)) * x[i], i, j), (K - 1) * over(x[i], i), {}),
    "distinct indices": (over(delta(i, k) * delta(i, l), i) + x[k], x[k], more(ARMS, Ne(k, l))),
    "regret": (
        over(c - x[arm[t]], t, top=n),
        over((c - x[k]) * over(delta(arm[t], k), t, top=n), k),
        given(arm[t] >= 1, arm[t] <= K, where={t: (1, n)}),
    ),
    "constant shift of values": (
        r[s] + beta * over(P[s, j] * (V[j] + c), j),
        r[s] + beta * over(P[s, j] * V[j], j) + beta * c,
        CHAIN,
    ),
    "two steps": (over(P[s, i] * P[i, j], i, j), 1, CHAIN),
    "stationary": (
        over(d[i] * P[i, j] * x[j], i, j),
        over(d[i] * x[i], i),
        given(Eq(over(d[i] * P[i, k], i), d[k]), where={k: (1, K)}),
    ),
    "detailed balance": (over(d[i] * P[i, s], i), d[s], more(CHAIN, Eq(d[s] * P[s, k], d[k] * P[k, s]))),
    "symmetric form": (
        Derivative(over(x[i] * P[i, j] * x[j], i, j), x[l]),
        2 * over(P[l, j] * x[j], j),
        more(ARMS, Eq(P[k, l], P[l, k])),
    ),
    "TD error has mean zero": (
        over(P[s, j] * (r[s] + beta * V[j] - V[s]), j),
        0,
        more(CHAIN, Eq(V[s], r[s] + beta * over(P[s, j] * V[j], j))),
    ),
    "Bellman twice": (
        V[s],
        r[s] + beta * over(P[s, j] * r[j], j) + beta**2 * over(P[s, i] * P[i, j] * V[j], i, j),
        more(CHAIN, Eq(V[s], r[s] + beta * over(P[s, j] * V[j], j))),
    ),
    "advantage": (over(P[s, j] * (Q[s, j] - V[s]), j), 0, more(CHAIN, Eq(V[s], over(P[s, j] * Q[s, j], j)))),
    "recursive mean": (z[n], mean, given(Eq(z[t], z[t - 1] + (x[t] - z[t - 1]) / t), where=STEPS)),
    "constant step": (
        z[n],
        (1 - alpha) ** n * z[0] + over(alpha * (1 - alpha) ** (n - i) * x[i], i, top=n),
        given(Eq(z[t], z[t - 1] + alpha * (x[t] - z[t - 1])), where={t: (1, n)}),
    ),
    "any step": (
        z[n],
        z[0] * Product(1 - w[i], (i, 1, n)) + over(w[i] * x[i] * Product(1 - w[j], (j, i + 1, n)), i, top=n),
        given(Eq(z[t], z[t - 1] + w[t] * (x[t] - z[t - 1])), where={t: (1, n)}),
    ),
    "returns": (
        z[t],
        Sum(beta ** (i - t) * r[i], (i, t, N)),
        given(Eq(z[t], r[t] + beta * z[t + 1]), Eq(z[N + 1], 0), where={t: (1, N)}),
    ),
    "scalar filter": (
        z[n],
        z[0] / (1 + n * z[0]),
        given(Eq(z[t], z[t - 1] / (1 + z[t - 1])), z[0] > 0, where={t: (1, n)}),
    ),
    "lambda-return": (
        (1 - lam) * Sum(lam ** (k - 1) * Sum(beta**t * r[t], (t, 0, k - 1)), (k, 1, n - 1))
        + lam ** (n - 1) * Sum(beta**t * r[t], (t, 0, n - 1)),
        Sum((beta * lam) ** t * r[t], (t, 0, n - 1)),
        {},
    ),
    "fixed point": (a, c / (1 - beta), given(Eq(a, c + beta * a))),
    "max and min": (Max(a, b) + Min(a, b), a + b, {}),
    "max of a shift": (Maximum(c + 2 * x[i], (i, 1, K)), c - 2 * Minimum(-x[j], (j, 1, K)), {}),
    "running max": (Maximum(x[i], (i, 1, n + 1)), Max(Maximum(x[i], (i, 1, n)), x[n + 1]), {}),
    "absolute value": (sqrt((a - b) ** 2 + 4 * a * b), Abs(a + b), {}),
    "noise": (Expectation((b * a + c) ** 2, Noise(a, alpha, beta)), (b * alpha + c) ** 2 + b**2 * beta, {}),
    "likelihood": (
        Derivative(log(Product(a ** x[i] * (1 - a) ** (1 - x[i]), (i, 1, n))), a),
        over(x[i] / a - (1 - x[i]) / (1 - a), i, top=n),
        {},
    ),
    "fixed limits": (Sum(x[i], (i, 1, 100)), Sum(x[i] + x[i + 50], (i, 1, 50)), {}),
    "autocorrelation": (over(beta ** Abs(i - j), i, j), K + 2 * Sum((K - k) * beta**k, (k, 1, K - 1)), {}),
    "occupancy": (
        over(p[s] * V[s], s),
        over(d[s] * r[s], s),
        more(
            ARM,
            Eq(V[k], r[k] + beta * over(P[k, j] * V[j], j)),
            Eq(d[k], p[k] + beta * over(d[i] * P[i, k], i)),
        ),
    ),
    "binomial variance": (
        Sum((k - n * a) ** 2 * binomial(n, k) * a**k * (1 - a) ** (n - k), (k, 0, n)),
        n * a * (1 - a),
        {},
    ),
    "Pascal": (binomial(n + 1, k), binomial(n, k) + binomial(n, k - 1), {"where": {k: (1, n)}}),
    "occupancy adds up to one": (
        over(d[i], i),
        1,
        more(
            CHAIN,
            Eq(over(p[i], i), 1),
            beta < 1,
            Eq(d[k], (1 - beta) * p[k] + beta * over(d[i] * P[i, k], i)),
        ),
    ),
    "moment generating function": (
        Expectation(exp(c * a), Gaussian(a, b, beta)),
        exp(b * c + beta * c**2 / 2),
        {},
    ),
    "kurtosis": (Expectation(a**4, Gaussian(a, 0, beta)), 3 * beta**2, {}),
}

sup = Maximum(Abs(V[i] - W[i]), (i, 1, K))
MDP = {
    "where": {s: (1, K), k: (1, K), l: (1, m)},
    "given": [Eq(over(P[s, l, j], j), 1), P[s, l, k] >= 0, beta >= 0],
}


def backup(values):
    return Minimum(r[s, t] + beta * over(P[s, t, j] * values[j], j), (t, 1, m))


# Each says smaller <= larger.
INEQUALITIES = {
    "squares": (0, over(w[i] ** 2 * (x[i] - mean) ** 2, i), {}),
    "two squares": (2 * over(x[i] * y[i], i), over(x[i] ** 2, i) + over(y[i] ** 2, i), {}),
    "Cauchy-Schwarz": (over(x[i] * y[i], i) ** 2, over(x[i] ** 2, i) * over(y[i] ** 2, i), {}),
    "mean square": (mean**2, over(x[i] ** 2, i, top=n) / n, {}),
    "variance": (average**2, over(p[i] * x[i] ** 2, i), SIMPLEX),
    "a probability": (p[k], 1, SIMPLEX),
    "a softmax": (softmax(k), 1, ARM),
    "mean below max": (average, Maximum(x[i], (i, 1, K)), SIMPLEX),
    "bounded mean": (average, c, more(SIMPLEX, x[k] <= c)),
    "triangle": (Abs(over(x[i], i)), over(Abs(x[i]), i), {}),
    "max of a sum": (
        Maximum(x[i] + y[i], (i, 1, K)),
        Maximum(x[i], (i, 1, K)) + Maximum(y[i], (i, 1, K)),
        {},
    ),
    "max is 1-Lipschitz": (Abs(Maximum(V[i], (i, 1, K)) - Maximum(W[i], (i, 1, K))), sup, {}),
    "minimax": (
        Maximum(Minimum(P[i, j], (j, 1, m)), (i, 1, K)),
        Minimum(Maximum(P[i, j], (i, 1, K)), (j, 1, m)),
        {},
    ),
    "monotone backup": (backup(V), backup(W), more(MDP, V[k] <= W[k])),
    "contraction": (Abs(backup(V) - backup(W)), beta * sup, MDP),
    "contraction in norm": (Maximum(Abs(backup(V) - backup(W)), (s, 1, K)), beta * sup, MDP),
    "log-sum-exp": (theta[k], log(Z), ARM),
    "Gibbs": (0, over(p[i] * log(p[i] / q[i]), i), more(SIMPLEX, Eq(over(q[i], i), 1), q[k] > 0)),
    "Jensen": (exp(average), over(p[i] * exp(x[i]), i), SIMPLEX),
    "exp": (1 + a, exp(a), {}),
    "log": (log(a), a - 1, {}),
    "means": (sqrt(a * b), (a + b) / 2, given(a >= 0, b >= 0)),
    "Bernoulli": (1 + n * a, (1 + a) ** n, given(a >= -1)),
    "discounted sum": (
        Sum(beta**t * r[t], (t, 0, n)),
        c / (1 - beta),
        given(r[t] <= c, c >= 0, beta >= 0, beta < 1, where={t: (0, n)}),
    ),
    "entropy": (-over(p[i] * log(p[i]), i), log(K), SIMPLEX),
    "geometric decay": (z[n], beta**n * z[0], given(z[t] <= beta * z[t - 1], beta >= 0, where={t: (1, n)})),
    "Basel": (over(1 / i**2, i, top=n), 2 - 1 / n, {}),
    "inverse roots": (over(1 / sqrt(i), i, top=n), 2 * sqrt(n) - 1, {}),
    "a step toward the target": (Abs(a + alpha * (b - a) - b), Abs(a - b), given(alpha >= 0, alpha <= 2)),
    "UCB gap": (2 * sqrt(2 * log(n) / m), a, given(m >= 8 * log(n) / a**2, a > 0)),
}


@pytest.mark.parametrize("name", IDENTITIES)
def test_identity(name):
    lhs, rhs, setting = IDENTITIES[name]
    result = prove(lhs, rhs, **setting)
    assert result.verdict == "proved", result.reason or result.counterexample
    assert prove(lhs, rhs + S(1) / 1000, **setting).verdict == "refuted"


@pytest.mark.parametrize("name", INEQUALITIES)
def test_inequality(name):
    smaller, larger, setting = INEQUALITIES[name]
    result = prove(Le(smaller, larger, evaluate=False), **setting)
    assert result.verdict == "proved", result.reason or result.counterexample
    assert prove(Ge(smaller, larger, evaluate=False), **setting).verdict == "refuted"
