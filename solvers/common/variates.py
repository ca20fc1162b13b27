"""Normal, exponential, gamma and beta draws from a stream, for compiled loops."""

import math

import numpy as np

from bellproof.solvers.common.compiled import kernel
from bellproof.solvers.common.streams import Stream, bits, uniform
from bellproof.solvers.common.validate import Floats

_TAIL = 3.6541528853610088  # where the tail must begin for 256 layers of equal area to reach the top


def _layer_widths() -> Floats:
    """Rectangles of equal area stacked over exp(-x^2 / 2). The lowest is widened by the tail's area."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < 256:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@kernel(forceinline=True)
def exponential(stream: Stream) -> float:
    """Exponential with mean 1."""
    return 0.0 - math.log(1 - uniform(stream))


@kernel(forceinline=True)
def normal(stream: Stream) -> float:
    """Standard normal, by Marsaglia and Tsang's ziggurat: a uniform point under the density."""
    while True:
        word = bits(stream)
        layer = np.int64(word & np.uint64(255))
        x = (np.int64(word) >> 11) * 2.0**-52 * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + 1]:
            return float(x)
        if layer == 0:
            while True:
                beyond = exponential(stream) / _TAIL
                if beyond * beyond < 2 * exponential(stream):
                    return math.copysign(_TAIL + beyond, x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return float(x)


@kernel(forceinline=True)
def gamma(stream: Stream, shape: float) -> float:
    """Gamma with scale 1 and a shape of at least 1, by Marsaglia and Tsang's rejection from d (1 + y)^3.

    A proposal is kept with probability exp(3 d (ln(1 + y) - y + y^2/2 - y^3/3)). By Taylor's remainder
    that is at least 1 - 3 d y^4 / (4 min(1, 1 + y)), which settles most draws without a logarithm.
    """
    d = shape - 1 / 3
    spread = 1 / math.sqrt(9 * d)
    while True:
        y = spread * normal(stream)
        u, square = uniform(stream), y * y
        if u * min(1.0, 1 + y) > 0.75 * d * square * square or (
            y > -1 and math.log(1 - u) < 3 * d * (math.log1p(y) - y + square / 2 - square * y / 3)
        ):
            return d * (1 + y) ** 3


@kernel(forceinline=True)
def beta(stream: Stream, a: float, b: float) -> float:
    """Beta with a and b of at least 1."""
    x = gamma(stream, a)
    return x / (x + gamma(stream, b))
