"""Fixed increasing maps from a column's values to its standardized scale, fitted before sampling.

`Standardization` is all that the paper's and the journal's models use. `Warp` also removes skew
and heavy tails. Over the data's range it is, with a = arcsinh((x - pivot) / width),

    v = ((exp(power * a) - 1) / power - center) / scale,

which includes a linear map, arcsinh, shifted logarithms and the Box-Cox powers. Past |v| = 5
it is logarithmic, which compresses outliers. Beyond the data's range it is linear, so that
predictive means exist, except that it tends to minus infinity at a positive column's floor.
"""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

import numpy as np
from scipy.special import exprel, ndtri

_MIN_WIDTH = 1e-280
_COMPRESSION_THRESHOLD = 5.0
_CURVATURE_PENALTY = 4.0  # In units of 1 / n, the order of a quantile plot's sampling error.
# Beyond the data, one standardized unit spans at most this many data ranges. Otherwise one outlier
# would give probability to far larger values, which would dominate the mean.
_MAX_TAIL_SCALE = 2.0
_MIN_FLOOR_COEFFICIENT = 0.3  # Less would concentrate the mass below the data at the floor.
_PROBABILITIES = np.linspace(0.01, 0.99, 99)  # The outer 1% does not affect the shape.


@dataclass(frozen=True)
class Standardization:
    center: float
    scale: float
    breakpoints: ClassVar[tuple[float, ...]] = ()

    @classmethod
    def fit(cls, values: np.ndarray, frequencies: np.ndarray) -> Self:
        """Fit the mean and standard deviation (ddof = 1) of unique `values`."""
        if len(values) == 1:
            return cls(float(values[0]), 1.0)
        mean, span = np.average(values, weights=frequencies), np.ptp(values)
        variance = np.sum(frequencies * ((values - mean) / span) ** 2) / (frequencies.sum() - 1)
        return cls(float(mean), float(span * np.sqrt(variance)))

    def forward(self, x: np.ndarray) -> np.ndarray:
        return (x - self.center) / self.scale

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return self.center + self.scale * z

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        return np.full(x.shape, -np.log(self.scale))


@dataclass(frozen=True)
class Warp:
    pivot: float
    width: float
    power: float
    center: float
    scale: float
    low: float
    high: float
    floor: float | None
    breakpoints: ClassVar[tuple[float, ...]] = ()

    @classmethod
    def fit(
        cls, left: np.ndarray, right: np.ndarray, frequencies: np.ndarray, floor: float | None
    ) -> Self:
        """Fit the warp that best linearizes the normal quantile plot of sorted unique intervals."""
        low, high = find_finite_range(left, right, floor)
        x, score = _compute_quantile_plot(right, frequencies)
        if len(np.unique(x)) < 2:
            spread = max((high - low) or abs(low) or 1.0, _MIN_WIDTH)
            return cls.make_linear(spread, low, high, floor)

        pivot, width, power = _list_candidate_shapes(x, low, high, floor).T[:, :, None]
        shaped, log_slope = _evaluate_shape(x, pivot, width, power)
        centered = shaped - shaped.mean(axis=1, keepdims=True)
        deviation = np.maximum(centered.std(axis=1), 1e-150)
        correlation = (centered * score).mean(axis=1) / (deviation * score.std())
        # The second term keeps the map linear unless the data support curvature.
        curvature = log_slope.var(axis=1)
        penalty = _CURVATURE_PENALTY * curvature / (1 + curvature) / frequencies.sum()
        loss = 1 - correlation**2 + penalty
        best = int(np.argmin(loss.round(9)))
        scale = deviation[best] / score.std()
        center = shaped[best].mean() - scale * score.mean()
        chosen = (pivot[best, 0], width[best, 0], power[best, 0], center, scale)
        pivot, width, power, center, scale = map(float, chosen)
        return cls(pivot, width, power, center, scale, low, high, floor)

    @classmethod
    def make_linear(cls, scale: float, low: float, high: float, floor: float | None) -> Self:
        """Return the nearly linear member of the family that has `scale` data units per unit."""
        return cls(low / 2 + high / 2, 1e3 * scale, 0.0, 0.0, 1e-3, low, high, floor)

    def forward(self, x: np.ndarray) -> np.ndarray:
        clipped = x.clip(self.low, self.high)
        z, log_slope = self._evaluate_interior(clipped)
        excess = np.exp(self._clip_tail_log_slope(log_slope)) * (x - clipped)
        if self.floor is None:
            return z + excess
        with np.errstate(divide="ignore"):
            log_ratio = np.log(x.clip(min=self.floor) - self.floor) - np.log(self.low - self.floor)
        return z + np.where(x < self.low, self._floor_coefficient * log_ratio, excess)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        endpoints, log_slopes = self._evaluate_interior(np.array([self.low, self.high]))
        log_slopes = self._clip_tail_log_slope(log_slopes)
        clipped = z.clip(*endpoints)
        uncompressed = clipped.clip(-_COMPRESSION_THRESHOLD, _COMPRESSION_THRESHOLD)
        v = uncompressed + np.sign(clipped) * np.expm1(np.abs(clipped - uncompressed))
        u = self.center + self.scale * v
        arcsinh = np.log1p(self.power * u) / self.power if self.power else u
        x = self.pivot + self.width * np.sinh(arcsinh)
        above = self.high + (z - clipped) * np.exp(-log_slopes[1])
        if self.floor is None:
            below = self.low + (z - clipped) * np.exp(-log_slopes[0])
        else:
            ratio = np.exp((z - clipped).clip(max=0) / self._floor_coefficient)
            below = self.floor + (self.low - self.floor) * ratio
        return np.where(z < endpoints[0], below, np.where(z > endpoints[1], above, x))

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        clipped = x.clip(self.low, self.high)
        log_slope = self._evaluate_interior(clipped)[1]
        log_slope = np.where(x == clipped, log_slope, self._clip_tail_log_slope(log_slope))
        if self.floor is None:
            return log_slope
        return np.where(
            x < self.low, np.log(self._floor_coefficient) - np.log(x - self.floor), log_slope
        )

    @property
    def _floor_coefficient(self) -> float:
        """The derivative of the map, below the data, with respect to log(x - floor)."""
        assert self.floor is not None
        smooth = np.exp(self._evaluate_interior(np.array(self.low))[1]) * (self.low - self.floor)
        return max(float(smooth), _MIN_FLOOR_COEFFICIENT)

    def _clip_tail_log_slope(self, log_slope: np.ndarray) -> np.ndarray:
        """Return the log slope beyond an endpoint of the range, given that at the endpoint."""
        return log_slope.clip(min=-np.log(_MAX_TAIL_SCALE * (self.high - self.low or np.inf)))

    def _evaluate_interior(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shaped, log_slope = _evaluate_shape(x, self.pivot, self.width, self.power)
        v = (shaped - self.center) / self.scale
        uncompressed = v.clip(-_COMPRESSION_THRESHOLD, _COMPRESSION_THRESHOLD)
        excess = np.log1p(np.abs(v - uncompressed))
        return uncompressed + np.sign(v) * excess, log_slope - np.log(self.scale) - excess


def find_finite_range(
    left: np.ndarray, right: np.ndarray, floor: float | None
) -> tuple[float, float]:
    """Return the minimum and maximum of the finite interval endpoints above `floor`."""
    endpoints = np.concatenate([left, right])
    endpoints = endpoints[np.isfinite(endpoints)]
    if floor is not None:
        endpoints = endpoints[endpoints > floor]
    return float(endpoints.min()), float(endpoints.max())


def _evaluate_shape(
    x: np.ndarray, pivot: np.ndarray | float, width: np.ndarray | float, power: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the warp before centering and scaling, and the logarithm of its slope."""
    arcsinh = np.arcsinh((x - pivot) / width)
    return arcsinh * exprel(power * arcsinh), power * arcsinh - np.log(np.hypot(width, x - pivot))


def _compute_quantile_plot(
    right: np.ndarray, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return right endpoints at evenly spaced probabilities, and their normal scores."""
    if len(frequencies) < 2:
        return np.empty(0), np.empty(0)
    cumulative = (np.cumsum(frequencies) - 0.5) / frequencies.sum()
    # A second set of points spans the mass above the first value, small if most values are zero.
    probabilities = np.concatenate(
        [_PROBABILITIES, cumulative[0] + (1 - cumulative[0]) * _PROBABILITIES]
    )
    # The extreme intervals may be outliers or unbounded.
    first = int(frequencies[0] == 1 and len(frequencies) > 3)
    # The shift prevents rounding error from selecting between two intervals.
    chosen = np.searchsorted(cumulative, probabilities - 1e-12).clip(first, len(frequencies) - 2)
    return right[chosen], ndtri(cumulative[chosen])


def _list_candidate_shapes(
    x: np.ndarray, low: float, high: float, floor: float | None
) -> np.ndarray:
    """Return candidate rows of (pivot, width, power), equivariant under a change of units."""
    points = np.unique(x)
    lower_quartile, median, upper_quartile = np.quantile(points, [0.25, 0.5, 0.75])
    spread = max(upper_quartile - lower_quartile, 1e-100 * (high - low))
    shapes = [(median, 1e3 * np.ptp(points), 0.0)]
    if len(points) > 2:
        pivots = np.quantile(points, np.linspace(0, 1, 11))
        shapes += product(pivots, spread * 2.0 ** np.arange(-3, 3), [0.0])
        distances = np.geomspace(0.02, 10, 10)
        # Powers suit a lower end; a mirrored logarithm suits an upper one.
        gaps = [*(median - low) * distances, *([] if floor is None else [low - floor])]
        for gap, power in product(gaps, np.arange(0, 0.9, 0.1)):
            shapes.append((low - gap, max(gap, 1e-30 * spread), power))
        shapes += [(high + gap, gap, 0.0) for gap in (high - median) * distances]
    # Narrower shapes would overflow.
    return np.maximum(shapes, [-np.inf, max(1e-200 * (high - low), _MIN_WIDTH), 0])
