"""The one place where Matplotlib is imported."""

from typing import Any


def axes(ax: Any = None) -> Any:
    """The axes that were passed, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ModuleNotFoundError:
        raise ModuleNotFoundError("Plots need Matplotlib: pip install matplotlib") from None
    return pyplot.subplots(layout="constrained")[1]
