"""The compiled hot loops, built for the same instruction sets as the engine's kernels."""

import math
import pkgutil
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import aml_fast
from aml_fast.extensions import import_build

# Started inside a checkout, Python finds these sources first, and the kernels where pip put them.
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from aml_learn.kernels import kernels
else:
    kernels = import_build(__name__, f"{aml_fast.VARIANT}_kernels", "kernels")

__all__ = ["BLOCK_SIZE", "as_kernel_array", "kernels", "round_up_to_block"]

BLOCK_SIZE = 32
"""The kernels process this many rows or rules at a time, as BLOCK_SIZE in kernels.pyx says."""


def round_up_to_block(count: int) -> int:
    """Return the smallest multiple of BLOCK_SIZE that is at least `count`."""
    return math.ceil(count / BLOCK_SIZE) * BLOCK_SIZE


def as_kernel_array(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return `array` C-contiguous and aligned, as the kernels need, copying only if it is not.

    Dask can deliver arrays at any byte offset.
    """
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()
