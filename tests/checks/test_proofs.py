"""Tracing against tiny specifications, with no float test to catch what it misses."""

import functools
import sys

import numba
import numpy as np
import pytest
import sympy as sp

from bellproof.checks.kinds import Between, Count, Distribution, Flag, Index, Real, Symmetric, Table
from bellproof.checks.specification import Specification
from bellproof.checks.tracing import proof
from bellproof.checks.tracing.proof import trace
from tests.checks import test_tracing as hidden

ONE, TWO = {"K": 1}, {"K": 2}


def traced(function, formula, *kinds, **options):
    arguments = dict(zip("abc", kinds, strict=False))
    options = {"traced_sizes": (ONE, TWO)} | options
    return trace(
        function, Specification("s", "c", arguments, lambda case: formula(*case.values()), **options)
    )


def zero(*_):
    return sp.S.Zero


@pytest.mark.parametrize(
    ("kind", "never", "sometimes"),
    [
        (Count(), lambda a: a < 1 or 1 < a < 2, [lambda a: a == 1, lambda a: a > 10**9]),
        (Between(0.5, 2, 1), lambda a: a < 0.5 or a > 2, [lambda a: a == 0.5, lambda a: a == 2]),
        (Real("K", "K"), lambda a: False, [lambda a: a[0, -1] != a[-1, 0]]),
        (Real(), lambda a: a * a < 0, [lambda a: a == -0.25]),
        (Flag(), lambda a: a + 0 > 1, [lambda a: a, lambda a: not a]),
        (Flag("K"), lambda a: (~a & a).any(), [lambda a: len(a) == 2 and a[0] and not a[1]]),
        (Index("K"), lambda a: a > 1, [lambda a: a == 1]),
        (
            Distribution("K"),
            lambda a: a.sum() != 1 or a.min() < 0,
            [lambda a: a[-1] == 0, lambda a: a[0] == 0.5],
        ),
        (Distribution("K", "K"), lambda a: a[0].sum() != 1, [lambda a: a[:, 0].sum() != 1]),
        (
            Symmetric("K", "K"),
            lambda a: a[0, -1] != a[-1, 0] or a[-1, -1] <= 0 or 2 * a[0, -1] > a[0, 0] + a[-1, -1],
            [lambda a: a[0, -1] < 0, lambda a: a[0, 0] < 0.5],
        ),
        (Symmetric("K", "K", definite=False), lambda a: a[-1, -1] < 0, [lambda a: a[-1, -1] == 0]),
        (
            Symmetric("K", "K", "K"),
            lambda a: a[-1, 0, 0] <= 0 or a[0, 0, -1] != a[0, -1, 0],
            [lambda a: a[0, 0, 0] != a[-1, 0, 0]],
        ),
    ],
)
def test_a_proof_covers_every_valid_value_and_no_other(kind, never, sometimes):
    def proved(test):
        found = traced(lambda a: 1 if test(a) else 0, zero, kind)
        return found.for_all_sizes or found.sizes == [ONE, TWO], found.suspects

    assert proved(never) == (True, [])
    for test in sometimes:
        verdict, suspects = proved(test)
        assert not verdict
        assert any(test(case["a"][()]) for case in suspects)


def test_only_scalars_are_proved_for_all_sizes():
    assert traced(lambda a: a + a, lambda a: 2 * a, Real()) == proof.Trace(for_all_sizes=True)
    assert traced(lambda a: a + a, lambda a: 2 * a, Real("K")) == proof.Trace(sizes=[ONE, TWO])
    assert traced(lambda a: a, lambda a: a, Real("K"), smallest=2).sizes == [TWO]
    uneven = {"traced_sizes": ({"K": 2, "L": 1},), "smallest": 2}
    assert traced(lambda a: a, lambda a: a, Real("K", "L"), **uneven).sizes == []
    assert "never traced" in traced(lambda a: a, lambda a: a, Real("K"), traced_sizes=()).reason


def test_the_first_size_that_fails_ends_the_trace():
    found = traced(lambda a: a[::-1], lambda a: a, Real("K"), traced_sizes=(ONE, TWO, ONE))
    assert (found.sizes, found.reason[:34]) == ([ONE], "not proved for all sizes: it has a")
    assert traced(lambda a: 2 * a, lambda a: a, Real()).reason.startswith("not proved: it has a path")


def test_a_suspect_is_glaringly_wrong_where_one_can_be():
    for case in traced(lambda a, b: a + a**3 / (10**6 * b), lambda a, b: a, Real(), Count()).suspects[:1]:
        assert abs(case["a"] ** 3 / (10**6 * case["b"])) > max(1, abs(case["a"])) / 101
        assert case["b"].dtype == np.int64


def test_a_division_is_allowed_only_where_the_formula_divides_too():
    assert traced(lambda a: a / (a * a), lambda a: 1 / a, Real()).for_all_sizes
    assert not traced(lambda a: a * a / a, lambda a: a, Real()).for_all_sizes
    assert not traced(lambda a: a**3 / a, lambda a: a**2, Real()).for_all_sizes
    assert not traced(lambda a: 1 / a if a != 1 else 0, lambda a: 1 / a, Real()).for_all_sizes


def test_only_a_table_may_be_written_to():
    def doubles(a):
        a *= 2
        return a

    assert traced(doubles, lambda a: 2 * a, Table("K")).sizes == [ONE, TWO]
    assert traced(doubles, lambda a: 2 * a, Real("K")).sizes == []


def test_flags_and_indices_arrive_as_they_do_in_a_test():
    def picked(a, b, c):
        return (a[c] + 0).sum() * 0 + (a * ~c).sum() + (b, a[0])[b] * 0 + a[b : b + 1][0]

    def formula(a, b, c):
        return (a * (1 - c)).sum() + a[int(b)]

    assert traced(picked, formula, Real("K"), Index("K"), Flag("K")).sizes == [ONE, TWO]
    assert traced(lambda a, b: [a, 0][b] * (1 - b), lambda a, b: a * (1 - b), Real(), Flag()).for_all_sizes
    assert traced(lambda a: int(a == 2), zero, Index("K"), traced_sizes=(TWO, {"K": 3})).sizes == [TWO]
    (suspect, *_) = traced(lambda a: 1, zero, Flag("K")).suspects
    assert suspect["a"].dtype == bool


def test_an_answer_below_the_formula_is_glaring_too():
    (suspect, *_) = traced(lambda a: -a * a / 10**9, zero, Real()).suspects
    assert abs(suspect["a"]) > 10**6


def test_a_wrong_path_without_an_example_names_no_suspect(monkeypatch):
    monkeypatch.setattr(proof.Arithmetic, "example", lambda *_: None)
    found = traced(lambda a: a, zero, Real())
    assert (found.suspects, found.reason[:25]) == ([], "not proved: it has a path")


def test_equal_fractions_need_no_solver(monkeypatch):
    monkeypatch.setattr(proof.Arithmetic, "possible", lambda _, statements: statements[-1] is not sp.false)
    assert traced(lambda a: (a + 1) * (a - 1), lambda a: a**2 - 1, Real()).for_all_sizes
    with pytest.raises(LookupError):
        proof.current_path.get()


def test_the_shape_counts_unless_there_is_one_number():
    assert traced(lambda a: a[:, None], lambda a: a, Real("K")).sizes == [ONE]
    assert traced(lambda a: a[0], lambda a: a[0] + 0 * a, Real("K")).sizes == [ONE]


def test_where_several_answers_are_right_any_of_them_is_proved():
    options = {"allows": lambda _, case, actual: [actual[0][()] >= case["a"][()]]}
    assert traced(lambda a: abs(a), lambda a: max(a, -a), Real(), **options).for_all_sizes
    assert not traced(lambda a: 2 * a, lambda a: a, Real(), **options).for_all_sizes


def test_paths_are_counted(monkeypatch):
    monkeypatch.setattr(proof, "MOST_PATHS", 1)
    assert "too many paths" in traced(lambda a: 0 * abs(a), zero, Real()).reason
    monkeypatch.setattr(proof, "MOST_PATHS", 2)
    assert traced(lambda a: 0 * abs(a), zero, Real()).for_all_sizes


def test_whole_matrices():
    size = sp.Symbol("K", integer=True, positive=True)
    A, P = (sp.MatrixSymbol(name, size, size) for name in "AP")

    def found(function):
        kinds, matrices = (Real("K", "K"), Symmetric("K", "K")), lambda: ({"a": A, "b": P}, (A * P,))
        return traced(function, np.matmul, *kinds, matrices=matrices, traced_sizes=(ONE,))

    def wide():
        B = sp.MatrixSymbol("B", size, sp.Symbol("L", integer=True, positive=True))
        return {"a": B}, (B.T,)

    def writes(a, b):
        a @= b
        return a

    assert found(lambda a, b: (b @ a.T).T) == proof.Trace(for_all_sizes=True)
    assert "can't equate" in found(lambda a, b: b @ a).reason
    assert "whole matrix" in found(lambda a, b: 0).reason
    assert "whole matrix" in traced(lambda a: a, zero, Real("K", "L"), matrices=wide, traced_sizes=()).reason
    assert "writes into" in found(writes).reason


class Wrapped:
    py_func = abs


WRAPPED = Wrapped()


def imports_a_neighbour(mean, x, n):
    from .numpy import exp  # noqa: TID252

    return exp(mean)


def by_identity(mean, x, n):
    return mean if x is mean else mean + (x - mean) / n


def by_a_chosen_identity(mean, x, n):
    return mean if x is (mean if n == 4321 else None) else mean + (x - mean) / n


def in_a_nested_function(mean, x, n):
    return (lambda: mean if n.real == 4321 else mean + (x - mean) / n)()


def imports_something_new(mean, x, n):
    import tabnanny

    return mean + (x - mean) / n + 0 * tabnanny.verbose


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (hidden.asks_the_type, "uses isinstance"),
        (hidden.asks_the_class, "looks at .__class__"),
        (hidden.matches_the_type, "asks for a type"),
        (hidden.swallows_errors, "handles exceptions"),
        (hidden.tires_in_a_list, "uses CALLS"),
        (hidden.tires_in_a_global, "keeps state"),
        (hidden.tiring_closure(), "keeps state"),
        (hidden.draws_a_number, "uses numpy.random.default_rng"),
        (lambda mean, x, n, seen=([],): mean, "uses a default argument"),
        (lambda mean, x, n: np.isclose(mean, x), "uses numpy.isclose"),
        (lambda mean, x, n: Wrapped(mean), "uses Wrapped"),
        (lambda mean, x, n: WRAPPED(mean), "uses WRAPPED"),
        (
            lambda mean, x, n: np.polynomial.polynomial.polyval(mean, x),
            "uses numpy.polynomial.polynomial.polyval",
        ),
        (imports_a_neighbour, "imports numpy"),
        (lambda mean, x, n: numba.float64(mean), "uses numba.float64"),
        (by_identity, "compares identities"),
        (by_a_chosen_identity, "compares identities"),
        (in_a_nested_function, "looks at .real"),
        (imports_something_new, "imports tabnanny"),
        (lambda mean, x, n: [][n > 0], "fails on symbols (IndexError"),
    ],
)
def test_the_obstacle_is_named(function, reason):
    assert reason in traced(function, lambda a, b, c: a + (b - a) / c, Real(), Real(), Count()).reason


def with_everything_allowed(mean, x, n, weights=(1, 1.0), *, extra=None):
    import numpy.linalg
    from numpy import errstate
    from numpy.linalg import inv

    total, plain = 0, extra is None
    mean, x = map(float, (mean, np.sum(np.array([x]))))
    x *= np.array([1], float)[0] / 49 * 49 * np.array([1], dtype=float)[0] / 49 * 49 * np.shape([1])[0]

    def add(term):
        nonlocal total
        total += term

    with errstate(all="ignore"):
        for term, weight in zip((mean * (n - 1), x), weights):  # noqa: B905
            add(weight * term)
    return total * inv(numpy.array([[n]]))[0, 0] if plain else extra


@pytest.mark.parametrize(
    "function",
    [
        hidden.by_cases,
        functools.partial(hidden.with_a_helper, weight=1),
        with_everything_allowed,
        numba.njit(hidden.by_cases),
    ],
)
def test_plain_code_is_followed(function, monkeypatch):
    monkeypatch.delitem(sys.modules, "scipy.linalg", raising=False)  # a user needn't have loaded it
    assert traced(function, lambda a, b, c: a + (b - a) / c, Real(), Real(), Count()).for_all_sizes
