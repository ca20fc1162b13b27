"""The search's own rules: kinks, sums and hypotheses without end, exponentials, the ends of ranges."""

import mpmath
import pytest
import sympy as sp
from sympy import Abs, Derivative, Eq, IndexedBase, Max, Min, Piecewise, Rational, Sum, exp, log, oo

from bellproof.derivations import Expectation, ForAll, Gaussian, Noise, Undefined, evaluate, prove
from bellproof.derivations.prover.arithmetic import Matrix, determinant, inverse
from bellproof.derivations.prover.exact import Evaluator
from bellproof.derivations.prover.search.points import Point, instances
from bellproof.derivations.prover.search.solving import Draw
from bellproof.derivations.prover.search.trials import Trials
from bellproof.derivations.prover.statement import read_statement

a, g, w = sp.symbols("a g w", real=True)
t = sp.Symbol("t", integer=True)
r = IndexedBase("r")
KINKED = [
    Abs(a - 1) * a,
    Max(a, 1) ** 2,
    Min(a**2, 1, 3 - a),
    Piecewise((a**3, a < 1), (5 * a, True)),
    sp.sign(a - 1) * a,
    sp.floor(a) * a,
    Abs(Abs(a) - 1),
]


@pytest.mark.parametrize("function", KINKED, ids=str)
def test_a_derivative_away_from_a_kink_is_the_difference_quotient(function):
    h = Rational(1, 10**20)
    for at in (Rational(-5, 2), Rational(1, 3), Rational(7, 2)):
        quotient = (function.subs(a, at + h) - function.subs(a, at)) / h
        assert abs(evaluate(Derivative(function, a), {a: at}) - quotient) < 100 * h
    with pytest.raises(Undefined):
        evaluate(Derivative(function, a), {a: 1})


@pytest.mark.parametrize("function", [exp(w / 2), w * exp(1 - w), w**2 * exp(w) + w], ids=str)
def test_a_gaussian_exponential_has_the_mean_of_its_integral(function):
    density = exp(-((w - 1) ** 2) / 6) / sp.sqrt(6 * sp.pi)
    integral = mpmath.quad(sp.lambdify(w, function * density, "mpmath"), [-40, 0, 40])
    assert abs(evaluate(Expectation(function, Gaussian(w, 1, 3)), {}) - integral) < 1e-8


@pytest.mark.parametrize(
    "mean", [Expectation(exp(w), Noise(w, 0, 1)), Expectation(exp(w**2), Gaussian(w, 0, 1))]
)
def test_other_exponentials_have_no_known_mean(mean):
    with pytest.raises(Undefined):
        evaluate(mean, {})


def test_a_determinant_and_an_inverse_of_unknowns():
    M = Matrix([[a, 1, 2], [g, w, 0], [1, 3, a]])
    assert sp.expand(determinant(M) - M.det()) == 0
    assert (inverse(M) * M).applyfunc(sp.cancel) == sp.eye(3)


def test_a_counterexample_to_an_endless_sum_gives_the_whole_sequence():
    lhs, rhs = Sum(g**t * r[t], (t, 0, oo)), r[0] + Sum(g**t * r[t + 1], (t, 0, oo))
    found = prove(lhs, rhs, given=[g > 0, g < 1]).counterexample
    (later,) = (key for key in found.values if key.is_Indexed and not key.indices[0].is_Integer)
    terms = [found.values.get(r[i], found.values[later]) for i in range(400)]
    assert abs(sum(found.values[g] ** i * x for i, x in enumerate(terms)) - found.lhs) < 1e-12
    assert found.lhs != found.rhs


@pytest.mark.parametrize(
    ("claim", "hypothesis"),
    [(a <= 0, a <= 1 / (t + 1)), (Eq(r[0], 1), r[0] >= t), (a >= 0, Eq(r[t + 1], r[t] + a) & (r[t] >= 0))],
    ids=str,
)
def test_a_hypothesis_without_end_is_not_met_by_its_first_few_instances(claim, hypothesis):
    assert prove(claim, given=[ForAll(hypothesis, (t, 0, oo))]).verdict == "undecided"


def test_a_hypothesis_without_end_can_be_met():
    given = [ForAll(r[t] > 1 / sp.S(2), (t, 0, oo))]
    assert prove(r[3] > 0, given=given).verdict == "proved"
    assert prove(r[3] > 2, given=given).verdict == "refuted"


def test_endless_hypotheses_with_sums_and_further_axes_have_witnesses():
    K, (i, s), (V, P) = (
        sp.Symbol("K", integer=True, positive=True),
        sp.symbols("i s", integer=True),
        map(IndexedBase, "VP"),
    )
    options = {"where": {t: (0, oo)}, "given": [Eq(V[t], Sum(g**i * r[t + i], (i, 0, oo)))]}
    assert prove(V[t], r[t] + g * V[t + 1], **options).verdict == "proved"
    assert prove(V[t], r[t] + V[t + 1], **options).verdict == "refuted"
    options["given"] = [Eq(Sum(P[t, s], (s, 1, K)), 1), g >= 0, g < 1]
    occupancy = Sum(Sum(g**i * P[i, s], (i, 0, oo)), (s, 1, K))
    assert prove((1 - g) * occupancy, 1, **options).verdict == "proved"
    assert prove(occupancy, 1, **options).verdict == "refuted"


def test_every_instance_of_a_range_is_written_out():
    def written(statement):
        return list(instances(statement, {a: 0}, Evaluator()))

    assert written(ForAll(r[t] > a, (t, 2, 3))) == [r[2] > 0, r[3] > 0]
    assert written(ForAll(sp.Implies(t > 0, 1 / t > a), (t, 0, 1))) == [True]
    assert written(ForAll(sp.Implies(t > 0, t < 0), (t, 1, 1))) == [False]
    assert written(ForAll((t < 0) & (t > 3), (t, 1, 1))) == [False]
    assert written(ForAll(t > a + 2, (t, 3, oo))) == [True]
    assert written(ForAll(t > a + 2, (t, 2, oo))) != [True]


def point_of(*claim, conditions=(), entries=None, **options):
    """What the search makes of one chosen point, and whether it counts it as a witness."""
    trials = Trials(read_statement(*claim, options.get("where"), ()), list(conditions), [])
    point = Point(trials.unknowns, options.get("sizes", {}), Draw(trials.random, [sp.S.One]))
    point.entries |= entries or {}
    return trials.at(point, trials.index_choices(point)[:1]), trials


def test_a_point_counts_only_if_it_meets_the_conditions_and_the_declarations():
    p, f, h = sp.Symbol("p", positive=True), sp.Function("f", positive=True), sp.Function("h")
    for found, trials in (
        point_of(a, 5, conditions=[a < 0]),
        point_of(a + p, 5, entries={p: -sp.S.One}),
        point_of(f(a) + h(a), 5),
    ):
        assert (found, trials.witnesses) == (None, 0)
    found, trials = point_of(h(a), 5)
    assert (found.lhs, trials.witnesses) == (4, 1)


def test_a_counterexample_tells_sizes_from_indices():
    K, k = sp.symbols("K k", integer=True, positive=True)
    claim = Sum(r[t], (t, 1, K)) + r[k] + r[t], 0
    found, trials = point_of(*claim, where={t: (2, K)}, sizes={K: sp.S(3), k: sp.S(1)})
    assert (found.sizes, trials.largest) == ({K: 3}, 3)
    assert found.values == {k: 1, t: 2, r[1]: 1, r[2]: 1, r[3]: 1}


def test_a_fault_just_inside_a_range_is_found():
    found = prove(log(1 + a) >= a - a**2, given=[a > Rational(-3, 4)]).counterexample
    assert Rational(-3, 4) < found.values[a] < Rational(-2, 3)
