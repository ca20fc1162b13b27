"""Where proofs meet code: `check(function, specification)` proves a function right, or breaks it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bellproof.checks.custom import specify
    from bellproof.checks.engine import assert_correct, check
    from bellproof.checks.report import Counterexample, Report
    from bellproof.checks.specification import Specification
    from bellproof.checks.specs import SPECIFICATIONS

__all__ = [
    "SPECIFICATIONS",
    "Counterexample",
    "Report",
    "Specification",
    "assert_correct",
    "check",
    "specify",
]

_HOMES = ["specs", "report", "report", "specification", "engine", "engine", "custom"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that listing the properties doesn't load Hypothesis and z3."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[__all__.index(name)]}"), name)
