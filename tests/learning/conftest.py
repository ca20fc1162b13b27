import numba
import numpy as np
import pytest

from bellproof.solvers.learning import aliases


@pytest.fixture(autouse=numba.config.DISABLE_JIT)
def uncompiled(monkeypatch):
    """A stand-in for the one instruction that exists only in compiled code."""
    monkeypatch.setattr(aliases, "_high_product", lambda x, y: np.uint64(int(x) * int(y) >> 64))
