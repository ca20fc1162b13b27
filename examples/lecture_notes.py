"""A page of lecture notes on running averages and variances, with one mistake in it.

bellproof verify examples/lecture_notes.py     exits with status 1, and points at the wrong step
python examples/lecture_notes.py               prints the page
"""

from sympy import Eq, IndexedBase, Sum, symbols

from bellproof.derivations import Claim, NearMiss, at_least, equals, verify

n = symbols("n", integer=True, positive=True)
i = symbols("i", integer=True)
x = IndexedBase("x")
m, c = symbols("m c", real=True)


def total(term):
    return Sum(term, (i, 1, n))


m_is_the_mean = Eq(total(x[i]), n * m)

deviations = Claim(
    "deviations",
    "Deviations from the mean sum to zero",
    total(x[i] - m),
    equals(total(x[i]) - n * m, "split the sum"),
    equals(0, "m is the mean"),
    given=[m_is_the_mean],
)

best_constant = Claim(
    "best-constant",
    "The mean is the best constant guess",
    total((x[i] - c) ** 2),
    equals(total((x[i] - m) ** 2) + n * (m - c) ** 2, "the cross terms are deviations"),
    at_least(total((x[i] - m) ** 2), "a square isn't negative"),
    given=[m_is_the_mean],
    near_misses=[NearMiss("Every guess is as good", equals(total((x[i] - m) ** 2)))],
)

shortcut = Claim(
    "variance-shortcut",
    "The variance is the mean square less the squared mean",
    total((x[i] - m) ** 2) / n,
    equals(total(x[i] ** 2 - 2 * m * x[i] + m**2) / n, "expand the square"),
    equals((total(x[i] ** 2) - 2 * m * total(x[i]) + m**2) / n, "split the sum"),
    equals(total(x[i] ** 2) / n - m**2, "m is the mean"),
    given=[m_is_the_mean],
)

if __name__ == "__main__":
    for claim in (deviations, best_constant, shortcut):
        print(verify(claim), end="\n\n")
