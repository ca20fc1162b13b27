"""Random claims that are true by construction, a kind for each rule, and small slips that may spoil them."""

import random
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Abs, Derivative, Determinant, Eq, Max, Min, Piecewise, Product, Sum, Trace, exp, log, sqrt
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import (
    Expectation,
    Gaussian,
    Maximum,
    Minimum,
    Noise,
    PositiveSemidefinite,
)
from tests.prover.symbols import (
    A,
    B,
    C,
    G,
    M,
    P,
    X,
    a,
    b,
    beta,
    c,
    e,
    i,
    j,
    k,
    l,
    m,
    n,
    p,
    q,
    s,
    t,
    v,
    x,
    y,
    z,
)

spare = sp.IndexedBase("spare")
S = sp.MatrixSymbol("S", n, n)
I, J = sp.Identity(n), sp.Identity(m)
RANGED = (Sum, Product, Maximum, Minimum)


@dataclass(frozen=True)
class Hypothesis:
    """`recipes` tell the oracle how to meet the statement."""

    statement: sp.Basic
    recipes: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Claim:
    lhs: sp.Basic
    rhs: sp.Basic
    relation: str = "=="
    given: tuple = ()
    where: dict = field(default_factory=lambda: {k: (1, n), l: (1, n), s: (1, n), t: (1, n)})

    @property
    def stated(self):
        if self.relation == "⪰":
            return (PositiveSemidefinite(self.lhs - self.rhs),)
        if self.relation == "==":
            return self.lhs, self.rhs
        return (sp.Rel(self.lhs, self.rhs, self.relation, evaluate=False),)

    @property
    def setting(self):
        ranges = {index: tuple(map(sp.S, ends)) for index, ends in self.where.items()}
        return {"where": ranges, "given": [hypothesis.statement for hypothesis in self.given]}


def over(body, *indices):
    return Sum(body, *((index, 1, n) for index in indices))


def inside(value, index):
    """The value for 1..n, and anything at all elsewhere."""
    return Piecewise((spare[index, 0], index < 1), (value, index <= n), (spare[index, 0], True))


WEIGHTS = Hypothesis(p[s] >= 0, {p: ((s,), inside(spare[s] ** 2, s))})
SHARES = {p: ((s,), inside(spare[s] ** 2 / over(spare[j] ** 2, j), s))}
TOTAL = Hypothesis(Eq(over(p[j], j), 1), {p: ((s,), inside(spare[s] / over(spare[j], j), s))})
SIMPLEX = (WEIGHTS, TOTAL)
ROWS = Hypothesis(Eq(over(P[s, j], j), 1), {P: ((s, t), inside(spare[s, t] / over(spare[s, j], j), s))})
DISCOUNT = Hypothesis(beta >= 0, {beta: ((), spare[0, 0, 0] ** 2)})
ORDER = Hypothesis(x[s] <= y[s], {y: ((s,), inside(x[s] + spare[s, s, s] ** 2, s))})
SYMMETRIC = Hypothesis(Eq(M.T, M), {M: ((), S + S.T)})
SEMIDEFINITE = Hypothesis(PositiveSemidefinite(M), {M: ((), S * S.T)})


def recipes(claim):
    """Weights that also add up to 1 need one recipe for both."""
    both = SHARES if WEIGHTS in claim.given and TOTAL in claim.given else {}
    return {name: recipe for h in claim.given for name, recipe in h.recipes.items()} | both


class Author(random.Random):
    def one(self, *options):
        return self.choice(options)

    def factor(self, indices):
        u, w = self.choice(indices), self.choice(indices)
        return self.one(x[u], y[u], x[u], y[u + 1], x[u - 1], P[u, w], u, u + 1, a, beta**u, exp(x[u]))

    def body(self, *indices):
        """A random function of the indices."""
        lead = (
            self.one(P[indices], x[indices[0]] * y[indices[-1]]) if indices[1:] else self.one(x, y)[indices]
        )
        value = lead * self.one(1, self.factor(indices), self.factor(indices))
        value += self.one(0, 0, b, self.one(-1, 2) * self.factor(indices))
        value = value if value.has(sp.Indexed) else lead
        return lambda *at: value.xreplace(dict(zip(indices, map(sp.S, at), strict=True)))

    def span(self):
        """Limits that may be empty, but never by more than one."""
        return self.one((1, n), (0, n), (0, n - 1), (1, n - 1), (2, n), (k, n), (1, k - 1), (k + 1, n))

    def deltas(self):
        f, g, (low, high) = self.body(i), self.body(i, j), self.span()
        return self.one(
            Claim(over(delta(i, k) * f(i), i), f(k)),
            Claim(Sum(delta(i + 1, k) * f(i), (i, 0, n - 1)), f(k - 1)),
            Claim(Sum(delta(i, j) * g(i, j), (i, low, high), (j, 0, n)), Sum(g(i, i), (i, low, high))),
            Claim(over((1 - delta(i, k)) * f(i), i), Sum(f(i), (i, 1, k - 1)) + Sum(f(i), (i, k + 1, n))),
            Claim(over(delta(i, k) * delta(j, l) * g(i, j), i, j), g(k, l)),
            Claim(Sum(delta(i, k) * f(i), (i, 2, n)), (1 - delta(k, 1)) * f(k)),
            Claim(over(Piecewise((f(i), i < k), (0, True)), i), Sum(f(i), (i, 1, k - 1))),
        )

    def triangles(self):
        g, gap, (low, high) = self.body(i, j)(i, j), self.one(0, 1), self.span()
        lower = Sum(g, (j, low, i - gap), (i, low, high))
        return self.one(
            Claim(lower, Sum(g, (i, j + gap, high), (j, low, high))),
            Claim(
                lower + Sum(g, (j, i - gap + 1, high), (i, low, high)), Sum(g, (i, low, high), (j, low, high))
            ),
            Claim(Sum(g, (j, 0, n - i), (i, 0, n)), Sum(g, (i, 0, n - j), (j, 0, n))),
            Claim(Sum(g, (j, 1, m), (i, low, high)), Sum(g, (i, low, high), (j, 1, m))),
        )

    def shifts(self):
        f, (low, high), by = self.body(i), self.span(), self.one(1, -1, 2, m, k)
        return self.one(
            Claim(Sum(f(i), (i, low, high)), Sum(f(j - by), (j, low + by, high + by))),
            Claim(Sum(f(i), (i, low, high + 1)), Sum(f(j), (j, low, high)) + f(high + 1)),
            Claim(Sum(f(i), (i, low, high + m)), Sum(f(i), (i, low, high)) + Sum(f(high + i), (i, 1, m))),
        )

    def reversals(self):
        f, g, (low, high) = self.body(i), self.body(i, j), self.span()
        return self.one(
            Claim(Sum(f(i), (i, low, high)), Sum(f(low + high - j), (j, low, high))),
            Claim(Sum(g(i, n - i), (i, 0, n)), Sum(g(n - i, i), (i, 0, n))),
        )

    def telescopes(self):
        f, (low, high) = self.one(self.body(i), self.body(i), lambda u: 1 / sp.S(u + 1)), self.span()
        return Claim(Sum(f(i + 1) - f(i), (i, low, high)), f(high + 1) - f(low))

    def geometric(self):
        ratio, (low, high) = self.one(beta, a * beta, 1 - a, -beta, sp.S.Half, beta**2), self.span()
        total, ends = Sum(ratio**i, (i, low, high)), ratio**low - ratio ** (high + 1)
        weighted = low * ratio**low - (high + 1) * ratio ** (high + 1) + ratio * total
        return self.one(
            Claim(total, ends / (1 - ratio)),
            Claim((1 - ratio) * total, ends),
            Claim((1 - ratio) * Sum(i * ratio**i, (i, low, high)), weighted),
            Claim(Sum(ratio ** (high - i), (i, low, high)), Sum(ratio**j, (j, 0, high - low))),
        )

    def products(self):
        f, g, span = self.body(i), self.body(i), self.span()
        whole, count = Product(f(i), (i, *span)), span[1] - span[0] + 1
        return self.one(
            Claim(Product(f(i) * g(i), (i, *span)), whole * Product(g(j), (j, *span))),
            Claim(Product(-c * f(i), (i, *span)), (-c) ** count * whole),
            Claim(Product(f(i), (i, span[0], span[1] + 1)), whole * f(span[1] + 1)),
            Claim(Product(x[i + 1] / x[i], (i, *span)), x[span[1] + 1] / x[span[0]]),
            Claim(Product(Abs(f(i)), (i, *span)), Abs(whole)),
        )

    def recursions(self):
        f, rate = self.body(i), self.one(lambda _: beta, lambda _: 1 - a, lambda u: q[u], lambda _: sp.S.One)
        backwards = self.one(True, False)
        step = rate(t) * z[t + 1 if backwards else t - 1] + f(t)

        def kept(low, high):
            return Product(q[j], (j, low, high)) if rate(t) == q[t] else rate(t) ** (high - low + 1)

        if backwards:
            unrolled = kept(k, n) * z[n + 1] + Sum(kept(k, i - 1) * f(i), (i, k, n))
        else:
            unrolled = kept(1, k) * z[0] + Sum(kept(i + 1, k) * f(i), (i, 1, k))
        return Claim(z[k], unrolled, given=(Hypothesis(Eq(z[t], step), {z: ((t,), inside(step, t))}),))

    def hypotheses(self):
        f = self.body(i)
        mean = over(p[j] * f(j), j)
        return self.one(
            Claim(over(p[i] * (f(i) + c), i), mean + c, given=(TOTAL,)),
            Claim(over(p[i] * (f(i) - mean) ** 2, i), over(p[i] * f(i) ** 2, i) - mean**2, given=(TOTAL,)),
            Claim(over(f(i) * P[i, j], j, i), over(f(i), i), given=(ROWS,)),
            Claim(over(p[i] * P[i, j], i, j), sp.S.One, given=(TOTAL, ROWS)),
        )

    def derivatives(self):
        """The bound index is sometimes the free one's namesake."""
        u, h = self.one(i, l), self.one(a**2, a**3, exp(b * a), a * exp(a), log(1 + a**2), 1 / (1 + a**2))
        outer, weight = self.one(c**2, exp(c), log(1 + c**2), c), self.one(y, q)
        total, slope = over(weight[u] * h.subs(a, x[u]), u), weight[l] * h.diff(a).subs(a, x[l])
        share = exp(x[k]) / over(exp(x[u]), u)
        return self.one(
            Claim(Derivative(outer.subs(c, total), x[l]), outer.diff(c).subs(c, total) * slope),
            Claim(Derivative(x[k] * total, x[l]), delta(k, l) * total + x[k] * slope),
            Claim(Derivative(over(x[u] * P[u, j] * x[j], u, j), x[l]), over((P[l, j] + P[j, l]) * x[j], j)),
            Claim(Derivative(log(share), x[l]), delta(k, l) - exp(x[l]) / over(exp(x[j]), j)),
            Claim(Derivative(over(y[i] * beta**i, i), beta), over(i * y[i] * beta ** (i - 1), i)),
        )

    def exponentials(self):
        f, (low, high) = self.body(i), self.span()
        positive = 1 + f(i) ** 2
        return self.one(
            Claim(exp(Sum(f(i), (i, low, high))), Product(exp(f(j)), (j, low, high))),
            Claim(log(Product(positive, (i, low, high))), Sum(log(positive), (i, low, high))),
            Claim(log(over(exp(f(i) + c), i)), c + log(over(exp(f(j)), j))),
            Claim(log(x[k] ** 2 * exp(f(k))), 2 * log(Abs(x[k])) + f(k)),
            Claim(sqrt(sp.expand((x[k] + f(l)) ** 2)), Abs(x[k] + f(l))),
        )

    def extrema(self):
        f, g, span = self.body(i), self.body(i, j), self.one((1, n), (0, n - 1), (k, n), (1, k))
        best, other, pair = self.one((Maximum, Minimum, Max), (Minimum, Maximum, Min))
        return self.one(
            Claim(best(c - 2 * f(i), (i, *span)), c - 2 * other(f(j), (j, *span))),
            Claim(best(beta * f(i), (i, *span)), beta * best(f(i), (i, *span)), given=(DISCOUNT,)),
            Claim(best(f(i), (i, span[0], span[1] + 1)), pair(best(f(i), (i, *span)), f(span[1] + 1))),
            Claim(Minimum(f(i), (i, *span)), f(k - 1 if span[0] == 0 else k), "<="),
            Claim(Maximum(over(g(i, j), j), (i, *span)), over(Maximum(g(i, j), (i, *span)), j), "<="),
            Claim(best(x[i] + q[i], (i, 1, n)), best(y[i] + q[i], (i, 1, n)), "<=", (ORDER,)),
        )

    def inequalities(self):
        f, g, span = self.body(i), self.body(i), (i, *self.span())
        return self.one(
            Claim(2 * Sum(f(i) * g(i), span), Sum(f(i) ** 2, span) + Sum(g(i) ** 2, span), "<="),
            Claim(over(x[i] * f(i), i) ** 2, over(x[i] ** 2, i) * over(f(i) ** 2, i), "<="),
            Claim(Abs(Sum(f(i), span)), Sum(Abs(f(i)), span), "<="),
            Claim(over(p[i] * x[i], i), over(p[i] * y[i], i), "<=", (WEIGHTS, ORDER)),
            Claim(over(p[i] * f(i), i), Maximum(f(i), (i, 1, n)), "<=", SIMPLEX),
            Claim(over(p[i] * f(i), i) ** 2, over(p[i] * f(i) ** 2, i), "<=", SIMPLEX),
            Claim(Sum(p[i], (i, k, n)), sp.S.One, "<=", SIMPLEX),
            Claim(Sum(1 + f(i), span), Sum(exp(f(i)), span), "<="),
            Claim(exp(f(k)), over(exp(f(i)), i) + beta, "<=", (DISCOUNT,)),
        )

    def expectations(self):
        f, kind, U = self.body(i), self.one(Noise, Gaussian), self.word()
        w, gain = sp.Symbol("w", real=True), over(f(i), i)
        scalar, vector = kind(w, c, beta**2), Noise(e, v, S * S.T)
        return self.one(
            Claim(Expectation((w * gain + a) ** 2, scalar), (c * gain + a) ** 2 + beta**2 * gain**2),
            Claim(
                Expectation(over(f(i) * w * (w - y[i]), i), scalar),
                over(f(i) * (c**2 + beta**2 - c * y[i]), i),
            ),
            Claim(
                Expectation((w * f(k)) ** 3, Gaussian(w, c, beta**2)), f(k) ** 3 * (c**3 + 3 * c * beta**2)
            ),
            Claim(Expectation(Trace(e.T * U * e), vector), Trace(v.T * U * v) + Trace(U * S * S.T)),
            Claim(Expectation(U * e * e.T * A, vector), U * (v * v.T + S * S.T) * A),
        )

    def word(self):
        letters = self.choices([A, C, A.T, C.T, A + C, I - a * A, B * G], k=self.one(1, 1, 2))
        return sp.MatMul(*letters).doit(deep=False)

    def matrices(self):
        U, W, inverse = self.word(), self.word(), sp.Inverse
        return self.one(
            Claim(Trace(U * W * M), Trace(U.T * M.T * W.T)),
            Claim(sp.Transpose(U * M * W), W.T * M * U.T, given=(SYMMETRIC,)),
            Claim(inverse(U) - inverse(M), inverse(U) * (M - U) * inverse(M)),
            Claim(inverse(I + U * B * G) * U * B, U * B * inverse(J + G * U * B)),
            Claim(inverse(M + B * G), M.I - M.I * B * inverse(J + G * M.I * B) * G * M.I),
            Claim(Determinant(I + U * B * G), Determinant(J + G * U * B)),
            Claim(Derivative(Trace(X.T * U * X * W), X), U * X * W + U.T * X * W.T),
            Claim(Derivative(Trace(v.T * U.T * M * U * v), v), 2 * U.T * M * U * v, given=(SYMMETRIC,)),
        )

    def squares(self):
        U, W = self.word(), self.word()
        return self.one(
            Claim(U.T * M * U + W.T * M * W, U.T * M * W + W.T * M * U, "⪰", (SEMIDEFINITE,)),
            Claim(M + beta * U * M * U.T, M, "⪰", (SEMIDEFINITE, DISCOUNT)),
            Claim(2 * Trace(U.T * W), Trace(U.T * U) + Trace(W * W.T), "<="),
            Claim(sp.S.Zero, Trace(v.T * U.T * M * U * v), "<=", (SEMIDEFINITE,)),
        )

    def disguised(self, claim):
        """The claim with one of its sums shifted or reversed."""
        sums = [node for node in sp.preorder_traversal(claim.rhs) if isinstance(node, Sum)]
        if not sums or self.one(True, False):
            return claim
        old, h = self.choice(sums), sp.Symbol("h", integer=True)
        body, *inner, (index, low, high) = old.args
        body = Sum(body, *inner) if inner else body
        value, ends = self.one((h - 1, (low + 1, high + 1)), (high - h, (0, high - low)))
        return replace(claim, rhs=claim.rhs.xreplace({old: Sum(body.subs(index, value), (h, *ends))}))

    def claim(self, kind):
        return self.disguised(getattr(self, kind)())

    def slip(self, claim):
        """The claim with one small mistake. It may happen to be true still."""
        if claim.given and self.random() < 0.5:
            dropped = self.choice(claim.given)
            if (used := dropped.statement.free_symbols & {s, t}) and self.one(True, False):
                return replace(claim, where=claim.where | dict.fromkeys(used, self.one((2, n), (1, n - 1))))
            return replace(claim, given=tuple(h for h in claim.given if h is not dropped))
        if claim.relation == "<=" and self.random() < 0.25:
            return replace(claim, relation="<")
        slips = [replace(claim, lhs=wrong) for wrong in self.slips(claim.lhs)]
        return self.choice(slips + [replace(claim, rhs=wrong) for wrong in self.slips(claim.rhs)])

    def slips(self, node):
        """Each way to get one place in the expression wrong."""
        off = self.one(1, -1)
        if isinstance(node, RANGED):
            body, *inner, (index, low, high) = node.args
            yield node.func(body, *inner, (index, low + off, high))
            yield node.func(body, *inner, (index, low, high + off))
            yield from (node.func(wrong, *node.args[1:]) for wrong in self.slips(body))
        elif isinstance(node, sp.Indexed):
            yield node.base[node.indices[::-1] if node.rank == 2 else node.indices[0] + off]
        elif isinstance(node, delta):
            yield delta(node.args[0] + off, node.args[1])
        elif isinstance(node, Abs):
            yield node.args[0]
        elif isinstance(node, sp.Pow) and not node.exp.is_number:
            yield node.base ** (node.exp + off)
        elif node.is_Matrix and node.is_square and isinstance(node, sp.MatrixSymbol | sp.Transpose):
            yield node.T
        elif isinstance(node, Derivative | Expectation):
            yield from (node.func(wrong, *node.args[1:]) for wrong in self.slips(node.args[0]))
        elif isinstance(node, sp.Expr) and not isinstance(node, sp.MatrixSymbol | Piecewise):
            for place, part in enumerate(node.args):
                for wrong in [*self.slips(part), *([-part] if node.is_Add and place == 0 else [])]:
                    yield node.func(*node.args[:place], wrong, *node.args[place + 1 :])


KINDS = [
    *("deltas", "triangles", "shifts", "reversals", "telescopes", "geometric", "products", "recursions"),
    *("hypotheses", "derivatives", "exponentials", "extrema", "inequalities", "expectations", "matrices"),
    "squares",
]
