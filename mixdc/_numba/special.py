"""exp, log and the normal probability of an interval, on all lanes at once.

Each is as accurate as its precision allows; tests/_numba/test_special.py bounds the errors.
"""

import math

import numpy as np
from numba.extending import register_jitable

from mixdc._numba.simd import (
    SimdVector,
    define_constant,
    define_polynomial,
    exponent,
    maximum,
    power_of_two,
    rounding_constant,
    sqrt,
    where_less,
)

LOG_2 = math.log(2)
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
INV_SQRT_2PI = 1 / math.sqrt(2 * math.pi)

_jit_inline = register_jitable(forceinline=True, error_model="numpy")


def _compute_tail_over_t(shifted: np.ndarray) -> np.ndarray:
    from scipy.special import erfcx  # needed only while compiling

    t = shifted + 0.5
    return erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)


# Far enough above underflow that products stay clear of slow subnormal numbers.
_exp_floor = define_constant(-60.0, -650.0)
# Below this width a difference of two tails loses more digits than a series does.
_max_series_width = define_constant(0.25, 0.01)
_small_exp = define_polynomial(np.exp, LOG_2 / 2, (5, 12))
# atanh(x) / x as a function of x², which the interpolation also takes below zero.
_atanh_over_x = define_polynomial(
    lambda s: sum(s**i / (2 * i + 1) for i in range(16)), 0.0295, (3, 8)
)
_tail_polynomial = define_polynomial(_compute_tail_over_t, 0.5, (10, 22))


@_jit_inline
def exp(x: SimdVector) -> SimdVector:
    """e^x, short of overflow. Very negative x gives a negligible positive number."""
    x = maximum(x, _exp_floor(x))
    rounded = x * (1 / LOG_2) + rounding_constant(x)
    return _small_exp(x - (rounded - rounding_constant(x)) * LOG_2) * power_of_two(rounded)


@_jit_inline
def log(x: SimdVector) -> SimdVector:
    binary_exponent = exponent(x * 2**0.5)
    power = power_of_two(binary_exponent + rounding_constant(x))
    ratio = (x - power) / (x + power)
    return binary_exponent * LOG_2 + 2.0 * ratio * _atanh_over_x(ratio * ratio)


@_jit_inline
def scaled_tail(z: SimdVector) -> SimdVector:
    """P(Z > z) exp(z²/2) for z >= 0, which never underflows."""
    t = 4.0 / (4.0 + z)
    return t * _tail_polynomial(t - 0.5)


@_jit_inline
def log_tail(z: SimdVector) -> tuple[SimdVector, SimdVector]:
    """log P(Z > z), and the density at z over that probability."""
    tail, log_height = scaled_tail(maximum(z, -z)), -0.5 * z * z
    height = exp(log_height)
    mass = where_less(z, 0.0, 1.0 - height * tail, tail)
    hazard = INV_SQRT_2PI * where_less(z, 0.0, height, 1.0) / mass
    return log(mass) + where_less(z, 0.0, 0.0, log_height), hazard


@_jit_inline
def log_interval(
    lower: SimdVector, upper: SimdVector, width: SimdVector
) -> tuple[SimdVector, SimdVector, SimdVector, SimdVector]:
    """log P(lower < Z <= upper) for a standard normal Z and finite ends, with three derivatives.

    They are with respect to Z's mean, its log standard deviation, and `upper`. The width is
    passed separately because the difference of the ends may have lost its digits.
    """
    # Mirror the interval so that its middle is positive.
    near, far = maximum(lower, -upper), maximum(upper, -lower)
    middle = 0.5 * (near + far)
    density_ratio = exp(-width * middle)  # the density at `far` over that at `near`
    near_tail, far_tail = scaled_tail(maximum(near, -near)), density_ratio * scaled_tail(far)
    log_height = -0.5 * near * near
    height = exp(log_height)
    mass = where_less(near, 0.0, 1.0 - height * (near_tail + far_tail), near_tail - far_tail)
    log_factor = where_less(near, 0.0, 0.0, log_height)

    size, limit = width * (1.0 + middle), _max_series_width(width)
    curvature, correction = middle * middle - 1.0, width * width * (1 / 12)
    mass = where_less(size, limit, width, mass)
    series = 0.5 * (correction * curvature - middle * middle) - LOG_SQRT_2PI
    log_mass = log(mass) + where_less(size, limit, series, log_factor)

    inverse = 1.0 / mass
    near_density = INV_SQRT_2PI * inverse * where_less(near, 0.0, height, 1.0)
    far_density = near_density * density_ratio
    mean_gradient = where_less(
        size, limit, middle - middle * correction, near_density - far_density
    )
    mean_gradient = where_less(upper, -lower, -mean_gradient, mean_gradient)
    scale_gradient = near * near_density - far * far_density
    scale_gradient = where_less(
        size, limit, curvature - correction * (2.0 * curvature + 1.0), scale_gradient
    )
    upper_gradient = where_less(upper, -lower, near_density, far_density)
    upper_gradient = where_less(
        size, limit, inverse - 0.5 * mean_gradient + width * curvature * (1 / 12), upper_gradient
    )
    return log_mass, mean_gradient, scale_gradient, upper_gradient


@_jit_inline
def truncated_normal_quantile(
    probability: SimdVector,
    lower: SimdVector,
    upper: SimdVector,
    mean: SimdVector,
    inverse_sd: float,
) -> SimdVector:
    """A quantile of a normal restricted to [lower, upper], accurate however far out that lies.

    `probability` counts from the end that is farther from the mean.
    """
    low, high = (lower - mean) * inverse_sd, (upper - mean) * inverse_sd
    # Mirror the interval so that its middle is positive.
    near, far = maximum(low, -high), maximum(high, -low)
    near_tail = scaled_tail(maximum(near, -near))
    far_tail = exp(-0.5 * (far - near) * (far + near)) * scaled_tail(far)
    log_height = -0.5 * near * near
    height = exp(log_height)
    # The probability above the quantile, without the factor `height` if the interval is positive.
    above_far = far_tail * where_less(near, 0.0, height, 1.0)
    mass = where_less(near, 0.0, 1.0 - height * near_tail, near_tail) - above_far
    above = above_far + probability * mass
    below = where_less(near, 0.0, height * near_tail + (1.0 - probability) * mass, 1.0)
    log_smaller = log(-maximum(-above, -below)) + where_less(near, 0.0, 0.0, log_height)

    # Abramowitz and Stegun's 26.2.22 is within 0.003, and a Newton step squares that error.
    t = sqrt(-2.0 * log_smaller)
    z = t - (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t))
    tail = scaled_tail(z)
    z += (log(tail) - 0.5 * z * z - log_smaller) * tail * (1 / INV_SQRT_2PI)
    z = where_less(below, above, -z, z)
    value = mean + where_less(high, -low, -z, z) * (1 / inverse_sd)
    return -maximum(-maximum(value, lower), -upper)
