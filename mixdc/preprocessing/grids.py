"""The interval of the real line that each value of an ordered column represents.

A value x represents (x - step/2, x + step/2], or a point if the step is zero. A value at a bound
also takes the whole tail beyond it. An ordinal column's values are its ranks 0, 1, ...
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from mixdc.preprocessing.kinds import Count, Date, OrderedKind, Ordinal
from mixdc.preprocessing.values import MAX_INTEGER

_STEP_TOLERANCE = 1e-3  # In steps. Multiples of a step such as 0.1 are inexact.
_MAX_DECIMAL_PLACES = 11  # A longer step comes from a change of units, not from rounding.


@dataclass(frozen=True)
class Grid:
    lower: float
    upper: float
    step: float = 1.0
    origin: float | None = 0.0  # None if the values are not evenly spaced.
    is_discrete: bool = True
    is_positive: bool = False

    @classmethod
    def from_kind(cls, kind: OrderedKind) -> Self:
        if isinstance(kind, Ordinal):
            return cls(0, len(kind.levels) - 1)
        if isinstance(kind, Date):
            return cls(-np.inf, np.inf, float(kind.step), float(kind.origin))
        lower = -np.inf if kind.lower is None else float(kind.lower)
        upper = np.inf if kind.upper is None else float(kind.upper)
        if isinstance(kind, Count):
            return cls(lower, upper)
        origin = kind.origin if kind.step else None
        return cls(lower, upper, kind.step, origin, is_discrete=False, is_positive=kind.positive)

    @property
    def floor(self) -> float | None:
        """The infimum of a positive column's intervals, or None for any other column."""
        if not self.is_positive:
            return None
        if self.origin is None:
            return self.step / 2
        return float(self.compute_edges(np.zeros(1), inclusive=True)[0])

    def is_outside_support(self, x: np.ndarray) -> np.ndarray:
        return (x < self.lower) | (x > self.upper) | (self.is_positive & (x <= 0))

    def compute_intervals(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the endpoints of each value's interval. NaN represents the whole line."""
        left, right = (self._clip_edges(x + side * self.step / 2) for side in (-1, 1))
        left[np.isnan(x) | (x == self.lower)] = -np.inf
        right[np.isnan(x) | (x == self.upper)] = np.inf
        return left, right

    def compute_edges(self, x: np.ndarray, inclusive: np.ndarray | bool) -> np.ndarray:
        """Return the right endpoint of the event `value < x`, or `value <= x` if `inclusive`."""
        edges = x
        if self.origin is not None:
            positions = (x - self.origin) / self.step
            tolerance = 0 if self.is_discrete else _STEP_TOLERANCE
            last_index = np.where(
                inclusive, np.floor(positions + tolerance), np.ceil(positions - tolerance) - 1
            )
            edges = self.origin + (last_index + 0.5) * self.step
        is_empty = np.where(inclusive, x < self.lower, x <= self.lower) | (x == -np.inf)
        is_certain = np.where(inclusive, x >= self.upper, x > self.upper) | (x == np.inf)
        return np.where(is_empty, -np.inf, np.where(is_certain, np.inf, self._clip_edges(edges)))

    def round_points(self, points: np.ndarray) -> np.ndarray:
        """Return the value whose interval contains each point of the real line."""
        x = points
        if self.floor is not None:
            x = np.maximum(points, self.floor + max(1e-6 * self.step, np.finfo(float).tiny))
        if self.origin is not None:
            x = self.origin + np.ceil((x - self.origin) / self.step - 0.5) * self.step
            decimal_places = max(
                -int(Decimal(str(value)).as_tuple().exponent) for value in (self.step, self.origin)
            )
            if decimal_places <= _MAX_DECIMAL_PLACES:
                x = x.round(decimal_places) + 0.0  # The addition turns -0.0 into 0.0.
        x = x.clip(self.lower, self.upper)
        x = np.where(points > self.upper - self.step / 2, self.upper, x)
        x = np.where(points <= self.lower + self.step / 2, self.lower, x)
        return x.clip(-MAX_INTEGER, MAX_INTEGER) if self.is_discrete else x

    def _clip_edges(self, edges: np.ndarray) -> np.ndarray:
        return edges.clip(self.lower + self.step / 2, self.upper - self.step / 2)
