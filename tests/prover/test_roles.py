"""The role that each symbol of a claim is given, and the notation that claims are written in."""

import pytest
from sympy import (
    Add,
    Derivative,
    Dummy,
    Eq,
    Function,
    Identity,
    ImmutableMatrix,
    IndexedBase,
    Integral,
    Le,
    MatAdd,
    MatMul,
    MatPow,
    Matrix,
    MatrixSymbol,
    Max,
    Min,
    Ne,
    Or,
    Pow,
    Product,
    Rational,
    S,
    SparseMatrix,
    Sum,
    Symbol,
    Trace,
    Tuple,
    ZeroMatrix,
    ceiling,
    latex,
    oo,
    symbols,
)
from sympy import KroneckerDelta as delta

from bellproof.derivations.prover import notation, statement
from bellproof.derivations.prover.notation import (
    Expectation,
    ForAll,
    Maximum,
    Minimum,
    Noise,
    PositiveDefinite,
    PositiveSemidefinite,
)
from tests.prover.symbols import A, B, C, G, K, a, b, e, i, j, k, l, m, n, over, t, v, x, y

h, T = symbols("h T")
f, counts = Function("f"), IndexedBase("counts", integer=True)


def read(lhs, rhs=None, where=None, given=()):
    return statement.read_statement(lhs, rhs, where, given)


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ((a, 1), (a, "=", 1)),
        ((Eq(a, b),), (a, "=", b)),
        ((a < b,), (a, "<", b)),
        ((A, 0), (A, "=", ZeroMatrix(n, n))),
        ((0, B), (ZeroMatrix(n, m), "=", B)),
        ((Ne(A, C),), (A, "!=", C)),
        ((v.T * v, a), (v.T * v, "=", a)),
        ((Le(v.T * v, a, evaluate=False),), (v.T * v, "<=", a)),
        ((Matrix([a]), Matrix([b])), (ImmutableMatrix([a]), "=", ImmutableMatrix([b]))),
        ((PositiveSemidefinite(A),), (A, "⪰", ZeroMatrix(n, n))),
        ((PositiveDefinite(A),), (A, "≻", ZeroMatrix(n, n))),
    ],
)
def test_the_sides_and_their_relation(claim, expected):
    found = read(*claim)
    assert (found.lhs, found.relation, found.rhs) == expected


ROLES = {
    "declared": (
        k + a + counts[1] + Function("g", integer=True)(a) * f(a),
        {k, counts, Function("g", integer=True)},
        (),
    ),
    "a subscript": (x[h] + y[f(1), x[1]], {h, f, x}, ()),
    "a matrix's subscript": (MatrixSymbol("D", 2, 2)[h, 0], {h}, ()),
    "a real subscript": (x[a] + x[k - b], {a, k, b}, ()),
    "reals that needn't be whole": (x[2 * a] + x[a + b] + x[Max(a, -1)] + x[ceiling(h)], set(), ()),
    "plain parts of a subscript": (x[2 * h + T] + x[Min(f(1), k)], {h, T, f, k}, ()),
    "a real beside a plain symbol": (x[a + h + 1], {h}, ()),
    "a real in a multiple": (x[2 * (a + 1)] + x[k * (b + 1)], {k}, ()),
    "a bound index": (Sum(x[h], (h, 1, 3)) + h, set(), ()),
    "a bound index in an inner limit": (Sum(Sum(1, (i, 1, h)) + 1, (h, 1, 3)), set(), ()),
    "a plain upper limit": (Sum(x[i], (i, 0, 2 * T - 1)), {T}, {T}),
    "a limit named as its index": (Sum(x[T], (T, 0, T)), {T}, {T}),
    "a subscript in a limit": (Sum(1, (i, counts[h], counts[T])), {h, T, counts}, ()),
    "a declared upper limit": (Sum(x[i], (i, 0, k)) + Sum(x[i], (i, 0, a)), {k, a}, ()),
    "a lower limit": (Sum(x[i], (i, h, T)), {h, T}, {T}),
    "a limit that is subtracted": (Sum(x[i], (i, 1, T - h)), {h, T}, {T}),
    "a real inside a lower limit": (Sum(x[i], (i, ceiling(1 / h), 3)), set(), ()),
    "a shape": (Trace(Identity(k)) + Trace(Identity(T + 1)), {k, T}, {k, T}),
    "an integer in a shape": (Trace(Identity(k + 1)), {k}, ()),
    "a symbol subtracted in a shape": (Trace(Identity(T - h)), {h, T}, {T}),
    "a matrix's exponent": (Trace(MatPow(MatrixSymbol("D", 2, 2), h)), {h}, ()),
    "a delta with an index": (delta(h, k) + delta(x[1], k) + delta(T, l), {h, k, x, T, l}, ()),
    "a delta with a range": (delta(h, k, (1, 3)), {h, k}, ()),
    "a delta with a number": (delta(h, 0), set(), ()),
    "a delta with a real": (delta(h, a) + delta(x[1], b), set(), ()),
    "a delta of two entries": (delta(x[k], y[k]), {k}, ()),
}


@pytest.mark.parametrize("name", ROLES)
def test_which_symbols_are_integers_and_which_are_sizes(name):
    expression, integers, sizes = ROLES[name]
    found = read(expression, 0)
    assert (found.integers, found.sizes) == (integers, set(sizes))


def test_only_the_upper_end_of_a_range_is_a_size():
    found = read(x[k], 0, where={k: (h, T)})
    assert (found.integers, found.sizes) == ({k, h, T}, {T})
    found = read(Sum(x[i], (i, 1, T)) + h, 0, where={T: (0, 3), h: (0, 3)})
    assert (found.integers, found.sizes) == ({h, T}, set())


def test_the_claims_indices_come_after_those_that_their_ranges_need():
    ranges = {i: (k, l), k: (1, K), l: (1, K), t: (1, K)}
    assert read(x[i], 0, where=ranges).indices == (k, l, i)
    assert read(0, x[t], where=ranges).indices == (t,)


def test_a_range_on_a_size_only_bounds_it():
    given = [over(x[i], i, top=k) > 0]
    found = read(a, 0, where={k: (2, oo)}, given=given)
    assert (found.floors, found.indices, found.hypotheses) == ({k}, (k,), tuple(given))
    assert read(Trace(Identity(k)), 0, where={k: (2, 5)}).floors == {k}
    assert not read(over(x[i], i, top=k), 0, where={k: (2, 5)}).floors
    assert not read(over(x[i], i, top=k), x[k], where={k: (2, oo)}).floors
    assert not read(k, 0, where={k: (2, oo)}).floors


def test_a_subscript_is_unranged_unless_it_has_a_range_or_is_a_size():
    claim = x[2 * j] + x[k] + x[l] + over(x[i], i, top=l) + x[t] + Trace(Identity(t)) + x[counts[1]]
    assert read(claim, 0, where={k: (1, K)}).unranged == (j,)


@pytest.mark.parametrize(
    ("hypothesis", "ranges"),
    [
        (a > 0, []),
        (Ne(k, l), []),
        (Or(k < l, k > K - 1), []),
        (x[k] > 0, [(k, 1, K)]),
        (f(k) > 0, [(k, 1, K)]),
        (a * k > 1, [(k, 1, K)]),
        (Ne(k, t), [(t, 1, k), (k, 1, K)]),
        (x[t] > 0, [(t, 1, k), (k, 1, K)]),
    ],
    ids=str,
)
def test_a_hypothesis_holds_over_its_ranges_unless_it_restricts_the_claims_indices(hypothesis, ranges):
    found = read(x[k], x[l], where={k: (1, K), l: (1, K), t: (1, k)}, given=[hypothesis])
    assert (found.given, found.hypotheses) == ((hypothesis,), (ForAll(hypothesis, *ranges),))


def test_a_hypothesis_may_hold_for_ever():
    assert read(x[1], 0, where={t: (1, oo)}, given=[x[t] > 0]).hypotheses == (ForAll(x[t] > 0, (t, 1, oo)),)


def test_hypotheses_are_taken_apart_and_empty_ones_dropped():
    assert read(a, b, given=[None, S.true, a > 0]).given == (a > 0,)
    assert set(read(a, b, given=(a > 0) & (b > 0)).given) == {a > 0, b > 0}
    assert read(a, b, given=[Eq(A, 0, evaluate=False), PositiveDefinite(A)]).given[1] == PositiveDefinite(A)


def test_any_explicit_matrix_becomes_dense_and_immutable():
    assert type(read(SparseMatrix([a]), 0).lhs) is ImmutableMatrix


def test_a_restriction_may_mention_every_integer():
    assert read(x[k], 0, where={k: (1, K)}, given=[k < K]).hypotheses == (k < K,)


def test_dummies_and_different_kinds_of_thing_may_share_a_name():
    claim = Dummy("d") + Dummy("d") + Symbol("x") + x[1] + Function("x")(a) + Derivative(f(a), a, 2)
    assert read(claim, 0).lhs == claim


def unchecked(kind, *arguments):
    return notation.Basic.__new__(kind, *arguments)


MISTAKES = {
    "infinity": ((a, oo), {}, "finite scalar"),
    "minus infinity": ((-oo, a), {}, "finite scalar"),
    "a tuple": ((Tuple(a, b), a), {}, "finite scalar"),
    "text as given": ((a, b), {"given": "a > 0"}, "'a > 0' is not a SymPy"),
    "a number as an index": ((a, b), {"where": {1: (1, K)}}, "write where="),
    "three ends": ((a, b), {"where": {k: (1, K, 2)}}, "write where="),
    "a matrix as a start": ((a, b), {"where": {k: (A, K)}}, "matrix as a limit"),
    "a matrix as an end": ((a, b), {"where": {k: (1, A)}}, "matrix as a limit"),
    "no start": ((a, b), {"where": {k: (-oo, K)}}, "integer indices"),
    "a fraction as a start": ((a, b), {"where": {k: (Rational(1, 2), K)}}, "integer indices"),
    "a fraction as an end": ((a, b), {"where": {k: (1, Rational(5, 2))}}, "integer indices"),
    "two ranges that need each other": ((k, l), {"where": {k: (1, l), l: (k, K)}}, "itself"),
    "an imaginary symbol": ((Symbol("z", imaginary=True), a), {}, "not to be real"),
    "an imaginary array": ((IndexedBase("z", imaginary=True)[1], a), {}, "not to be real"),
    "two functions with one name": ((f(a), Function("f", positive=True)(a)), {}, "both named f"),
    "two matrices with one name": ((Trace(A), Trace(MatrixSymbol("A", m, m))), {}, "both named A"),
    "a range with no start": ((notation.bind(Sum, x[i], (i, K)), 0), {}, "must be .index"),
    "one bad range of two": ((notation.bind(Sum, x[i], (i, 1, K), (j, K)), 0), {}, "must be .index"),
    "an entry as an index": ((a, b), {"given": ForAll(a > 0, (x[1], 1, K))}, "must be .index"),
    "an integral": ((Integral(a, (a, 0, 1)), 1), {}, "outside the prover"),
    "a derivative of symbolic order": ((Derivative(f(a, b), b, (a, n)), 1), {}, "must be a number"),
    "a derivative by an entry": ((Derivative(a * Trace(A), a, A[0, 0]), 1), {}, "whole MatrixSymbol"),
    "a derivative by a noise": ((Derivative(Expectation(a, Noise(a, 0, 1)), a), 1), {}, "by a noise"),
    "an array with no subscript": ((x, 0), {}, "needs a subscript"),
    "a number too long to print": ((a, 10**5000), {}, "4,000 digits"),
    "a whole first noise": ((Expectation(k, Noise(k, 0, 1)), 0), {}, "real-valued"),
    "a whole noise": ((1 + Expectation(k, Noise(a, 0, 1), Noise(k, 0, 1)), 0), {}, "real-valued"),
    "a sum of two shapes": ((unchecked(MatAdd, A, B), A), {}, "don't fit: .n, n., .n, m."),
    "a sum of a matrix and a scalar": ((unchecked(Add, Sum(A, (i, 1, K)), a), A), {}, "don't fit.*scalar"),
    "a product of two shapes": ((unchecked(MatMul, A, B, A), A), {}, "don't fit"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused(name):
    sides, setting, message = MISTAKES[name]
    with pytest.raises(ValueError, match=message):
        read(*sides, **setting)


def test_what_only_looks_like_a_mistake_is_read():
    mean = Expectation(a * b, Noise(a, 0, 1))
    for claim in (Derivative(mean, b), a * B * G + A, Trace(v.T * e)):
        assert read(claim, 0).lhs == claim


@pytest.mark.parametrize(("copies", "depth"), [(1, 100), (2, 60)], ids=["deep", "wide"])
def test_a_huge_claim_is_refused_before_it_is_walked(copies, depth):
    nested = a
    for _ in range(depth):
        nested = unchecked(Tuple, *[nested] * copies)
    with pytest.raises(ValueError, match="20,000 nodes, nested 100 deep"):
        statement.check_expressions([nested])


def test_the_limit_on_size_is_exact(monkeypatch):
    monkeypatch.setattr(statement, "MOST_NODES", 4)
    statement.check_expressions([f(f(a, b))])
    with pytest.raises(ValueError, match="nodes"):
        statement.check_expressions([f(f(a, b, k))])


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (x[k] * Trace(A), {k, n}),
        (Sum(x[i, j], (j, i, l), (i, k, K)), {k, l, K}),
        (Sum(x[i], (i, 1, i)), {i}),
        (Maximum(x[i] * a, (i, k, l)), {a, k, l}),
        (Expectation(a * k, Noise(a, b, l)), {k, b, l}),
        (ForAll(x[i] > a, (i, k, l)), {a, k, l}),
    ],
    ids=lambda each: str(sorted(map(str, each)) if isinstance(each, set) else each),
)
def test_free_symbols(node, expected):
    assert notation.free(node) == expected
    if isinstance(node, Maximum | Expectation | ForAll):
        assert {s for s in node.free_symbols if s.is_Symbol and s.is_real} == expected


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (a * Trace(A) + 1, None),
        (Sum(B, (i, 1, K)) * Sum(G * v, (i, 1, K)), (n, 1)),
        (Pow(Sum(A, (i, 1, K)), 2), (n, n)),
        (Derivative(Trace(B * G), B), (n, m)),
        (Derivative(a * B, a), (n, m)),
        (Expectation(a * B, Noise(a, 0, 1)), (n, m)),
    ],
    ids=str,
)
def test_shapes(node, expected):
    assert notation.shape_of(node) == expected


def test_a_binder_is_taken_apart_from_the_outside():
    total = Product(x[i, j], (j, 1, i), (i, 1, K))
    assert notation.unnest(total) == (Product(x[i, j], (j, 1, i)), i, 1, K)
    assert notation.unnest(total)[0].is_commutative
    assert Maximum(x[i, j], (j, 1, i), (i, 1, K)) == Maximum(Maximum(x[i, j], (j, 1, i)), (i, 1, K))
    assert notation.nodes(x[k + 1]) == (x[k + 1], k + 1, 1, k)
    assert list(map(notation.family, (x[k], f(k), a))) == [x, f, a]


def test_substituting_into_a_maximum_respects_its_index():
    largest = Maximum(a * x[i], (i, 1, i))
    assert largest.subs(i, k) == Maximum(a * x[i], (i, 1, k))
    assert largest.subs(a, b) == Maximum(b * x[i], (i, 1, i))
    assert Maximum(x[i], (i, 1, k)).subs(k, i) == Maximum(x[i], (i, 1, i))
    with pytest.raises(ValueError, match="capture"):
        largest.subs(a, i)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Maximum(a, i), "Write Maximum"),
        (lambda: Minimum(a, (i, K)), "Write Minimum"),
        (lambda: Maximum(a, (1, 1, K)), "Write Maximum"),
        (lambda: Noise(x[1], 0, 1), "one column"),
        (lambda: Noise(B, 0, A), "one column"),
        (lambda: Noise(v, 1, A), "wrong shapes"),
        (lambda: Noise(a, 0, A), "wrong shapes"),
        (lambda: Expectation(a), "Write Expectation"),
        (lambda: Expectation(a, Noise(a, 0, 1), b), "Write Expectation"),
        (lambda: Expectation(a, Noise(a, 0, 1), Noise(a, 1, 1)), "independent"),
        (lambda: Expectation(a, Noise(a, b, 1), Noise(b, 0, 1)), "independent"),
        (lambda: PositiveDefinite(a), "square"),
        (lambda: PositiveSemidefinite(B), "square"),
        (lambda: notation.unnest(notation.bind(Sum, a, (i,))), "no range"),
    ],
)
def test_notation_that_is_misused_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_notation_is_printed_as_on_the_board():
    ranged = ForAll(a > 0, (j, 1, i), (i, 1, K))
    assert str(ranged) == "a > 0 for i = 1..K, j = 1..i"
    assert latex(ranged) == r"a > 0 \text{ for } i = 1, \dots, K;\ j = 1, \dots, i"
    assert latex(Minimum(a, (i, 1, K))) == r"\min_{1 \le i \le K} \left(a\right)"
    assert latex(Expectation(a, Noise(a, 0, 1), Noise(b, 0, 1))) == r"\mathbb{E}_{a, b}\left[a\right]"
    assert [latex(kind(A)) for kind in (PositiveDefinite, PositiveSemidefinite)] == [
        r"A \succ 0",
        r"A \succeq 0",
    ]


def test_a_noise_and_its_expectation_may_be_columns():
    assert (Noise(v, e, A).args, Noise(v, 0, A).args) == ((v, e, A), (v, ZeroMatrix(n, 1), A))
    assert (B.T * Expectation(v, Noise(v, e, A))).shape == (m, 1)
