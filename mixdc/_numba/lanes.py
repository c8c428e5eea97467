"""Masking, clipping and precision conversion of SIMD vectors."""

from typing import Any

import numpy as np
from numba.extending import intrinsic, register_jitable

from mixdc._numba.simd import SIMD_WIDTH, SimdVector, load, maximum, where_less

_LANE_INDICES = np.arange(SIMD_WIDTH, dtype=np.float64)[None]
_intrinsic: Any = intrinsic  # Callers do not pass the first argument, which mypy cannot know.

# Decorates a function that is compiled into its callers, without reference counting.
inlined = register_jitable(forceinline=True, error_model="numpy", _nrt=False)


@inlined
def select_lanes(count: int, value: SimdVector, padding: SimdVector | float) -> SimdVector:
    """Return the float64 `value` in the first `count` lanes, and `padding` in the others."""
    return where_less(load(_LANE_INDICES, 0, 0), count, value, padding)


@inlined
def clip(x: SimdVector, lower: SimdVector | float, upper: SimdVector | float) -> SimdVector:
    return -maximum(-maximum(x, lower), -upper)


@_intrinsic
def cast_like(typing: Any, x: Any, template: Any) -> Any:
    """Return the vector `x` in the precision of the vector `template`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if x == template:
            return values[0]
        convert = builder.fpext if x.dtype.bitwidth < template.dtype.bitwidth else builder.fptrunc
        return convert(values[0], values[1].type)

    return template(x, template), emit
