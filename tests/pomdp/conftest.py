import sys
import types
import warnings

import numpy as np
import pytest

from bellproof.solvers.pomdp import anytime


def spoiled(shape, dtype=float):
    """In place of np.empty: floats of 1e306, and indices that are out of range."""
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[:] = 0x7F
    return array


NUMPY = types.SimpleNamespace(**vars(np) | {"empty": spoiled})
SMALL = {"WIDTH": 3, "RECENT": 2, "SLOTS": 4, "DEEPEST": 50, "STEPS_A_TURN": 5, "MEMORY": (2**18,)}


@pytest.fixture
def interpreted(monkeypatch):
    """Run the kernels as Python, so that tests can call any of them, and indices are checked.

    Shelves and tables are made small, so that small models fill several.
    """
    for module in [each for name, each in sys.modules.items() if name.startswith("bellproof.solvers.pomdp.")]:
        for name, value in list(vars(module).items()):
            if hasattr(value, "py_func") and ".pomdp." in value.__module__:
                monkeypatch.setattr(module, name, value.py_func)
            elif value is np or name in SMALL:
                monkeypatch.setattr(module, name, SMALL.get(name, NUMPY))
    monkeypatch.setattr(anytime, "_compile", lambda: None)
    warnings.filterwarnings("ignore", "overflow encountered in scalar")  # hashes wrap around
