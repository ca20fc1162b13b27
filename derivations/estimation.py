"""Estimating a mean one sample at a time, step sizes, and stochastic gradients."""

from sympy import Derivative, Eq, Expr, Function, IndexedBase, Product, Rational, Sum, log, sqrt, symbols

from bellproof.derivations import (
    Cited,
    Claim,
    Expectation,
    NearMiss,
    Needs,
    Noise,
    RobbinsMonro,
    at_least,
    at_most,
    equals,
    greater_than,
    instances,
    present,
)

M, n = symbols("M n", integer=True, positive=True)  # possible values, samples
i, j = symbols("i j", integer=True)
x, xhat, alpha = IndexedBase("x"), IndexedBase("xhat"), IndexedBase("alpha")  # samples, estimates, steps
m, a, mu, w, v = symbols("m a mu w v", real=True)
sigma = symbols("sigma", positive=True)

# The sample mean. m is the mean of the first n - 1 samples.

incremental_mean = Claim(
    "incremental-mean",
    "The mean of n samples, from the mean of n - 1",
    Sum(x[i], (i, 1, n)) / n,
    equals((Sum(x[i], (i, 1, n - 1)) + x[n]) / n, "take the last sample out of the sum"),
    equals(((n - 1) * m + x[n]) / n, "the first n - 1 samples have mean m"),
    equals(m + (x[n] - m) / n, "the old estimate, and 1/n of its error"),
    given=[Eq(Sum(x[i], (i, 1, n - 1)), (n - 1) * m)],
    near_misses=[NearMiss("The count is one ahead", equals(m + (x[n] - m) / (n + 1)))],
)


# General step sizes. A closed form that starts at xhat[0] and obeys the update is the estimate.


def unrolled(samples: Expr, start: Expr = xhat[0], sample: Expr = x[i]) -> Expr:
    """A sample's weight is its step size, shrunk by each later step."""
    later = Product(1 - alpha[j], (j, i + 1, samples))
    return Product(1 - alpha[j], (j, 1, samples)) * start + Sum(alpha[i] * later * sample, (i, 1, samples))


def exponential(samples: Expr) -> Expr:
    """The same, with every step equal to a."""
    return (1 - a) ** samples * xhat[0] + Sum(a * (1 - a) ** (samples - i) * x[i], (i, 1, samples))


step_sizes_unrolled = Claim(
    "step-sizes-unrolled",
    "Any step sizes give a weighted sum of the first estimate and the samples",
    unrolled(n),
    equals((1 - alpha[n]) * unrolled(n - 1) + alpha[n] * x[n], "take out the last sample and last factor"),
    equals(unrolled(n - 1) + alpha[n] * (x[n] - unrolled(n - 1)), "which is the update"),
    notation={Function("xhat")(count): unrolled(count) for count in (n, n - 1)},
)

step_weights_normalised = Claim(
    "step-weights-normalised",
    "The weights of the first estimate and the samples sum to 1",
    unrolled(n, 1, 1),
    equals(1, "induction on n"),
)

constant_step = Claim(
    "constant-step",
    "A constant step forgets exponentially",
    exponential(n),
    equals((1 - a) * exponential(n - 1) + a * x[n], "take out the last sample and a factor"),
    equals(exponential(n - 1) + a * (x[n] - exponential(n - 1)), "which is the update"),
    notation={Function("xhat")(count): exponential(count) for count in (n, n - 1)},
)

steps_telescoped = Claim(
    "steps-telescoped",
    "The estimate has moved by the sum of its corrections",
    xhat[n] - xhat[1],
    equals(Sum(xhat[j] - xhat[j - 1], (j, 2, n)), "a telescoping sum"),
    equals(Sum(alpha[j] * (x[j] - xhat[j - 1]), (j, 2, n)), "the update"),
    where={i: (1, n)},
    given=[Eq(xhat[i], xhat[i - 1] + alpha[i] * (x[i] - xhat[i - 1]))],
    near_misses=[
        NearMiss(
            "The notes' version, with the other sign and from 1",
            equals(Sum(alpha[j] * (xhat[j - 1] - x[j]), (j, 1, n))),
            given=[Eq(n, 2), Eq(alpha[i], 1 / i)],
        )
    ],
)

# Why the Robbins-Monro conditions. A sample is mu + w, where the noise w has variance sigma^2.

squared_error_step = Claim(
    "squared-error-step",
    "A step shrinks the old error and lets in new noise",
    Expectation((m + a * (mu + w - m) - mu) ** 2, Noise(w, 0, sigma**2)),
    equals((1 - a) ** 2 * (m - mu) ** 2 + a**2 * sigma**2, "the cross term has mean zero"),
)

noise_floor = Claim(
    "noise-floor",
    "With a constant step, the squared error settles above zero",
    v,
    equals(a * sigma**2 / (2 - a), "solve for the fixed point of squared-error-step"),
    greater_than(0, "0 < a < 2"),
    given=[Eq(v, (1 - a) ** 2 * v + a**2 * sigma**2), a > 0, a < 2],
)

stalled = Product(1 - 1 / (j + 1) ** 2, (j, 1, n))

summable_steps_stall = Claim(
    "summable-steps-stall",
    "With steps 1/(j + 1)^2, half of the first error stays for ever",
    stalled,
    equals((n + 2) / (2 * (n + 1)), "induction on n"),
    greater_than(Rational(1, 2), "n + 2 > n + 1"),
)

harmonic_steps = Claim(
    "harmonic-steps",
    "Steps of 1/n meet the Robbins-Monro conditions",
    RobbinsMonro(1 / n, n),
    near_misses=[
        NearMiss("So do steps of 1/sqrt(n)", RobbinsMonro(1 / sqrt(n), n)),
        NearMiss("So do steps of 1/(n log(n + 1)^2)", RobbinsMonro(1 / (n * log(n + 1) ** 2), n)),
    ],
)

power, delay = symbols("omega tau", positive=True)

polynomial_steps = Claim(
    "polynomial-steps",
    "A schedule with a power in (1/2, 1] meets the Robbins-Monro conditions",
    RobbinsMonro(a / (1 + (n - 1) / delay) ** power, n),
    given=[a > 0, power > Rational(1, 2), power <= 1],
)

robbins_monro = Cited(
    "robbins-monro",
    "The incremental estimate converges to the mean",
    "The estimate converges to the samples' mean, in mean square and with probability 1.",
    hypotheses=[
        "the steps sum to infinity, and their squares don't",
        "independent samples with one mean and bounded variance",
    ],
    reference="Robbins and Monro (1951), A stochastic approximation method; with probability 1, Blum (1954)",
    check=instances.robbins_monro,
    needs=[
        Needs(
            "steps that sum to infinity: else the first error may never halve (summable-steps-stall)",
            (n + 2) / (2 * (n + 1)),
            at_most(Rational(1, 2)),
        ),
        Needs(
            "squares with a finite sum: a constant step has a noise floor",
            a * sigma**2 / (2 - a),
            equals(0),
            given=[a > 0, a < 1],
        ),
        Needs(
            "bounded variance: if sample i has variance i^2, the mean's variance grows",
            Sum(i**2, (i, 1, n + 1)) / (n + 1) ** 2,
            at_most(Sum(i**2, (i, 1, n)) / n**2),
        ),
    ],
)

# Gradients of J(w) = E f(w, X), where X is x[j] with probability p[j]

p, f = IndexedBase("p"), Function("f")
normalised = Eq(Sum(p[j], (j, 1, M)), 1)


def mean(term: Expr) -> Expr:
    """The expectation over X."""
    return Sum(p[j] * term, (j, 1, M))


stochastic_gradient_unbiased = Claim(
    "stochastic-gradient-unbiased",
    "One sample's gradient is unbiased",
    mean(Derivative(f(w, j), w)),
    equals(Derivative(mean(f(w, j)), w), "the distribution doesn't depend on w"),
)

q = IndexedBase("q")  # sample i of a batch is x[j] with probability q[i, j]
same_distribution = Eq(q[i, j], p[j])

batch_gradient_unbiased = Claim(
    "batch-gradient-unbiased",
    "A batch's average gradient is unbiased",
    Sum(q[i, j] * Derivative(f(w, j), w), (j, 1, M), (i, 1, n)) / n,
    equals(mean(Derivative(f(w, j), w)), "the n samples have one distribution"),
    equals(Derivative(mean(f(w, j)), w), "stochastic-gradient-unbiased"),
    where={i: (1, n), j: (1, M)},
    given=[same_distribution],
)

mean_is_gradient_descent = Claim(
    "mean-is-gradient-descent",
    "The incremental estimate is stochastic gradient descent on the squared error",
    w - a * Derivative((w - x[n]) ** 2 / 2, w),
    equals(w + a * (x[n] - w), "differentiate"),
)

mean_minimises_squared_error = Claim(
    "mean-minimises-squared-error",
    "The squared error is the variance plus the squared bias, so the mean minimises it",
    mean((w - x[j]) ** 2),
    equals(mean((mu - x[j]) ** 2) + (w - mu) ** 2, "the cross term has mean zero"),
    at_least(mean((mu - x[j]) ** 2), "a square isn't negative"),
    given=[normalised, Eq(mean(x[j]), mu)],
)

sgd_convergence = Cited(
    "sgd-convergence",
    "Stochastic gradient descent reaches the optimum",
    "The iterates converge to a minimiser of J with probability 1.",
    hypotheses=[
        "the steps sum to infinity, and their squares don't",
        "unbiased gradients with bounded variance",
        "J is convex, has a Lipschitz gradient, and attains its minimum",
    ],
    reference="Robbins and Siegmund (1971), A convergence theorem for non negative almost supermartingales "
    "and some applications",
    check=instances.sgd,
    needs=[
        Needs(
            "a convex objective: on (w^2 - 1)^2, descent can stop where the gradient is zero",
            (w**2 - 1) ** 2,
            at_most((v**2 - 1) ** 2),
            given=[Eq(4 * w * (w**2 - 1), 0)],
        )
    ],
)


if __name__ == "__main__":
    present(__file__)
