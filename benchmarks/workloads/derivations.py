"""Proving. A claim's size is the number of its terms or steps, since its own sizes stay symbolic."""

import atexit
import functools
import gc
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sympy as sp

from bellproof import derivations
from benchmarks.workloads import Workload

K = sp.Symbol("K", integer=True, positive=True)
j, k = sp.symbols("j k", integer=True)
x, p = sp.IndexedBase("x"), sp.IndexedBase("p")
HEADER = """from sympy import IndexedBase, Sum, symbols
from bellproof.derivations import Claim, equals
n, i, x = symbols("n", integer=True, positive=True), symbols("i", integer=True), IndexedBase("x")
"""


def uncached(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, made to forget what SymPy and the prover remember of an earlier call."""

    def call(**arguments: Any) -> Any:
        forget()
        return function(**arguments)

    return call


def forget() -> None:
    for cache in caches():
        cache.cache_clear()


@functools.cache
def caches() -> list[Any]:
    found = (each for each in gc.get_objects() if type(each) is type(caches))
    return [
        each for each in found if str(each.__module__).startswith(("sympy", "bellproof.derivations.prover"))
    ]


@functools.cache
def folder() -> Path:
    atexit.register(shutil.rmtree, made := tempfile.mkdtemp())
    return Path(made)


def claim_file(claims: int) -> str:
    lines = (
        f'Claim("c{c}", "Shift", Sum(x[i] + {c}, (i, 1, n)), equals(Sum(x[i], (i, 1, n)) + {c} * n))'
        for c in range(1, claims + 1)
    )
    file = folder() / f"claims_{claims}.py"
    file.write_text(HEADER + "\n".join(lines), "utf-8")
    return str(file)


def averages(terms: int, slip: int = 0) -> dict[str, Any]:
    """The mean of a sum of shifted arrays, term by term."""
    arrays = [sp.IndexedBase(f"x{t}") for t in range(terms)]
    return {
        "lhs": sp.Sum(p[j] * sum(a[j] + 1 for a in arrays), (j, 1, K)),
        "rhs": sum(sp.Sum(p[j] * a[j], (j, 1, K)) for a in arrays) + terms + slip,
        "given": [sp.Eq(sp.Sum(p[j], (j, 1, K)), 1)],
    }


def product(factors: int) -> dict[str, Any]:
    """The trace of a product, against that of its transpose."""
    matrices = [sp.MatrixSymbol(f"A{t}", K, K) for t in range(factors)]
    return {"lhs": sp.Trace(sp.MatMul(*matrices)), "rhs": sp.Trace(sp.MatMul(*(A.T for A in matrices[::-1])))}


def chain(steps: int) -> dict[str, Any]:
    lines = [sp.Sum(x[j] + t, (j, 1, K)) - t * K for t in range(steps + 1)]
    return {"claim": derivations.Claim("chain", "A constant moves in and out", *lines)}


def scores(terms: int) -> dict[str, Any]:
    total = sum(sp.log(sp.Sum(sp.exp(x[j] / (t + 1)), (j, 1, K))) for t in range(terms))
    return {"expr": sp.Derivative(total, x[k])}


def expecting(verdict: str) -> Callable[..., None]:
    def call(**arguments: Any) -> None:
        result = derivations.prove(**arguments)
        assert result.verdict == verdict, result.reason

    return uncached(call)


WORKLOADS = [
    Workload("derivations.prove, sums", expecting("proved"), averages, "terms", 2, 10),
    Workload("derivations.prove, false", expecting("refuted"), lambda n: averages(n, 1), "terms", 2, 10),
    Workload("derivations.prove, matrices", expecting("proved"), product, "factors", 2, 10),
    Workload(
        "derivations.verify",
        uncached(derivations.verify),
        chain,
        "steps",
        1,
        10,
        covers=tuple(
            f"derivations.{name}" for name in ("equals", "at_least", "at_most", "greater_than", "less_than")
        ),
    ),
    Workload("derivations.differentiate", uncached(derivations.differentiate), scores, "terms", 1, 10),
    Workload(
        "derivations.evaluate",
        uncached(derivations.evaluate),
        lambda n: {
            "expr": sp.Sum(x[j] ** 2 / K, (j, 1, K)),
            "values": {K: n, x: lambda i: sp.Rational(i, 7)},
        },
        "terms",
        5,
        1000,
    ),
    Workload(
        "derivations.robbins_monro",
        uncached(derivations.robbins_monro),
        lambda n: {"step": 1 / sum(K ** sp.Rational(1, t + 1) for t in range(n)), "n": K},
        "terms",
        1,
        3,
    ),
    Workload(
        "derivations.read_claims",
        uncached(derivations.read_claims),
        lambda n: {"path": claim_file(n)},
        "claims",
        1,
        20,
        covers=("derivations.present",),
    ),
]
