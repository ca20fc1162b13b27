import numba
import pytest

from bellproof.solvers.bandits import engine, ranking


@pytest.fixture(autouse=numba.config.DISABLE_JIT)
def uncompiled(monkeypatch):
    """Stand-ins for what exists only in compiled code."""
    monkeypatch.setattr(ranking, "trailing_zeros", lambda x: (int(x) & -int(x)).bit_length() - 1)
    monkeypatch.setattr(engine, "single_steps", lambda policy: engine.loops_of(policy)[1:])
