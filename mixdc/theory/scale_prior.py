"""Conditions (4.2)-(4.4) for the prior 1 / sigma ~ Gamma(shape, rate).

For large s, for small s, and for all s > 0 and 0 < t < 1, respectively, Theorem 4.1 requires

    P(sigma^-2 >= s)              <= a1 exp(-a2 s^a3)                 (4.2)
    P(sigma^-2 < s)               <= a4 s^a5                          (4.3)
    P(s < sigma^-2 < s (1 + t))   >= a6 s^a7 t^a8 exp(-a9 sqrt(s))    (4.4)
"""

import math
from dataclasses import dataclass

from scipy.integrate import quad
from scipy.stats import gamma

from mixdc.exceptions import InputError
from mixdc.theory._arrays import validate_positive


@dataclass(frozen=True)
class ScaleBounds:
    """The logs of the right-hand sides of (4.2)-(4.4), with constants valid for every s and t.

    Parameters
    ----------
    shape, rate : float
        The parameters of the Gamma prior on 1 / sigma.

    Examples
    --------
    Under an exponential prior on 1 / sigma, log P(sigma^-2 >= 100) is -10.

    >>> round(ScaleBounds(shape=1, rate=1).log_upper_tail(100), 2)
    -4.31
    """

    shape: float
    rate: float

    def __post_init__(self) -> None:
        validate_positive("shape", self.shape)
        validate_positive("rate", self.rate)

    def log_upper_tail(self, s: float) -> float:
        """Return the log bound (4.2), with a1 = 2^shape, a2 = rate / 2 and a3 = 1/2."""
        return self.shape * math.log(2) - self.rate / 2 * math.sqrt(s)

    def log_lower_tail(self, log_s: float) -> float:
        """Return the log bound (4.3), with a4 = rate^shape / Gamma(shape + 1), a5 = shape / 2.

        The argument is log s, since s = exp(-2n) underflows in the sieve of Lemma 5.18.
        """
        return self.shape * (math.log(self.rate) + log_s / 2) - math.lgamma(self.shape + 1)

    def log_interval(self, s: float, t: float) -> float:
        """Return the log bound (4.4).

        Its constants are a6 = shape a4 log(2) / 2, a7 = a5, a8 = 1 and a9 = rate sqrt(2).
        """
        log_factor = math.log(self.shape * math.log(2) / 2 * t)
        return self.log_lower_tail(math.log(s)) + log_factor - self.rate * math.sqrt(2 * s)


def log_gamma_mass(shape: float, rate: float, low: float, stretch: float) -> float:
    """Return log P(low < X < low (1 + stretch)) for X ~ Gamma(shape, rate).

    It stays accurate where a difference of distribution functions would cancel to zero.

    Parameters
    ----------
    shape, rate : float
        The parameters of the Gamma distribution.
    low : float
        The interval's lower limit.
    stretch : float
        The interval's length divided by `low`. May be infinite.

    Returns
    -------
    float

    Examples
    --------
    >>> round(log_gamma_mass(shape=1, rate=2, low=10_000, stretch=math.inf), 6)
    -20000.0
    """
    if not (shape > 0 and rate > 0 and low > 0 and stretch > 0):
        raise InputError(f"Arguments must be positive; got {shape=}, {rate=}, {low=}, {stretch=}.")
    start = rate * low
    # The integrand is negligible beyond this limit, and on a longer interval quad misses its mode.
    max_length = 50 + 10 * shape
    density_ratio_integral, _ = quad(
        lambda x: (1 + x / start) ** (shape - 1) * math.exp(-x), 0, min(start * stretch, max_length)
    )
    return float(gamma.logpdf(start, shape)) + math.log(density_ratio_integral)
