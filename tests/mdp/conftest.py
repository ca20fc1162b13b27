import math
from fractions import Fraction

import numba
import pytest

from bellproof.solvers.mdp import gauss_seidel, improvement, linear, model, rows, small, sums

if numba.config.DISABLE_JIT:  # processor instructions exist only in compiled code
    rows.prefetch = gauss_seidel.prefetch = lambda *_: None
    sums.fused_multiply_add = lambda x, y, z: (
        float(Fraction(x) * Fraction(y) + Fraction(z)) if math.isfinite(x * y + z) else x * y + z
    )


@pytest.fixture
def uncopied(monkeypatch):
    """Treat every dense array as a large one, which stays where it is."""
    monkeypatch.setattr(model, "SMALL", 0)
    monkeypatch.setattr(model, "is_mostly_zero", lambda _: False)


@pytest.fixture(params=["small", "iterative", "factorised", "dense"])
def route(request, monkeypatch):
    """Send models that are small enough to solve exactly down each path that large ones take."""
    if request.param != "small":
        monkeypatch.setattr(small, "MAX_STATES", 0)
    if request.param in ("factorised", "dense"):
        monkeypatch.setattr(improvement, "FEW_ENTRIES", 0)
    if request.param == "factorised":
        monkeypatch.setattr(linear.Evaluator, "_iterate", lambda *_: False)
    if request.param == "dense":
        request.getfixturevalue("uncopied")
