"""Slices that cost nothing in compiled code, where clamping and counting references outweigh a play."""

from typing import Any

from numba.extending import intrinsic, overload
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray


def window(array: NDArray[Any], start: int, length: int) -> NDArray[Any]:
    """array[start : start + length] of a contiguous vector. It must fit, and must not outlive the array."""
    return array[start : start + length]


@intrinsic
def _unowned_window(typing: Any, array: Any, start: Any, length: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(array)(context, builder, arguments[0])
        part = context.make_array(array)(context, builder)
        size = whole.itemsize
        populate_array(part, builder.gep(whole.data, [arguments[1]]), [arguments[2]], [size], size, None)
        return part._getvalue()

    return array(array, start, length), build


@overload(window, jit_options={"forceinline": True})
def _compiled_window(array: Any, start: Any, length: Any) -> Any:
    def compiled(array: Any, start: Any, length: Any) -> Any:
        return _unowned_window(array, start, length)

    return compiled
