"""The decorator of kernels that only other kernels call."""

import functools
from collections.abc import Callable
from typing import Any

from numba import types

from bellproof.solvers.common.compiled import kernel


def inner(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """A `kernel` that counts no references, so it may neither make nor return an array. Python can't call it.

    It is compiled once, where Numba would compile it again for each constant that it is passed.
    """
    if function is None:
        return functools.partial(inner, **options)
    compiled = kernel(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
    if compile_for := getattr(compiled, "compile", None):
        compiled.compile = lambda arguments: compile_for(tuple(map(types.unliteral, arguments)))
    return compiled
