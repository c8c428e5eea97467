"""The standard normal distribution on SIMD vectors, for the kernels of `means` and `quantiles`."""

from mixdc._numba.lanes import inlined
from mixdc._numba.simd import SimdVector, maximum, where_less
from mixdc._numba.special import INV_SQRT_2PI, exp, scaled_tail


@inlined
def evaluate_standard_normal(z: SimdVector) -> tuple[SimdVector, SimdVector]:
    """Return P(Z > z) and the density at z."""
    height = exp(-0.5 * z * z)
    tail = height * scaled_tail(maximum(z, -z))
    return where_less(z, 0.0, 1.0 - tail, tail), INV_SQRT_2PI * height
