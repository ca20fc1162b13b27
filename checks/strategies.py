"""Hypothesis strategies for a specification's inputs, and the seeded sample that a check runs."""

import random
from contextvars import ContextVar
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

from bellproof.checks.kinds import Case, Source
from bellproof.checks.specification import Specification, fingerprint

REGIMES = {"plain": 0.5, "integer": 0.15, "large": 0.17, "tiny": 0.12, "long": 0.06}
"""Each regime's share of a sample."""
AT_UNIT_SCALE = {"plain": 0.75, "integer": 0.19, "long": 0.06}
"""For a fixed point. An iteration's absolute threshold has a meaning only for data of a known size."""

_generator: ContextVar[random.Random] = ContextVar("generator")


def inputs(specification: Specification, regime: str = "plain") -> st.SearchStrategy[Case]:
    """Valid inputs, as dictionaries of arrays: sizes are drawn first, then values."""
    if regime not in REGIMES:
        raise ValueError(f"regime is {regime!r}; expected one of {', '.join(REGIMES)}.")
    return _drawn(specification, regime).filter(specification.valid)


@st.composite
def _drawn(draw: st.DrawFn, specification: Specification, regime: str) -> Case:
    def draw_bytes(length: int) -> bytes:
        return draw(st.binary(min_size=length, max_size=length))

    sizes = {}
    for name, choice in zip(specification.size_names, draw_bytes(len(specification.size_names)), strict=True):
        usual, long = specification.sizes.get(name, (4, 9))
        options = [
            *range(specification.smallest, usual + 1),
            *range(max(2, specification.smallest), usual + 1),
        ]
        options = [usual, (usual + long) // 2, long, long] if regime == "long" else options
        sizes[name] = options[choice % len(options)]
    source = Source(draw_bytes, sizes, regime)
    case = {name: np.asarray(kind.draw(source)) for name, kind in specification.arguments.items()}
    return specification.consistent(case)


class _Uniform(PrimitiveProvider):
    """A Hypothesis backend whose choices depend on the seed alone.

    The default one mixes in constants from whichever modules are loaded, so that one seed would give
    different inputs in different programs. These strategies draw nothing but bytes.
    """

    def draw_bytes(self, min_size: int = 0, max_size: int = 0) -> bytes:
        return _generator.get().randbytes(min_size)

    def _never_drawn(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("bellproof's strategies draw bytes only")

    draw_boolean = draw_integer = draw_float = draw_string = _never_drawn


AVAILABLE_PROVIDERS["bellproof"] = _Uniform


def sample(specification: Specification, examples: int, seed: int) -> list[Case]:
    """Distinct valid inputs from every regime, `examples` in all where so many exist. Plain ones lead."""
    cases: dict[Any, Case] = {}
    token = _generator.set(random.Random(seed))
    try:
        share = 0.0
        for regime, part in (AT_UNIT_SCALE if specification.iterative else REGIMES).items():
            share += part
            _collect(specification, regime, cases, max(1, round(examples * share)))
            if not cases:
                break
    finally:
        _generator.reset(token)
    return list(cases.values())


def _collect(specification: Specification, regime: str, cases: dict[Any, Case], total: int) -> None:
    """Add inputs until there are `total`, or until three rounds haven't found enough."""

    def keep(case: Case) -> None:
        if len(cases) < total and specification.valid(case):
            cases.setdefault(fingerprint(case), case)

    for effort in (1, 3, 9):
        if len(cases) < total:
            options = settings(
                settings.get_profile("default"),
                backend="bellproof",
                max_examples=effort * (total - len(cases)),
                phases=[Phase.generate],
                database=None,
                deadline=None,
                verbosity=Verbosity.quiet,
                suppress_health_check=list(HealthCheck),
            )
            options(given(_drawn(specification, regime))(keep))()
