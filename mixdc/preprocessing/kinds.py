"""Column kinds, as a user declares them and as a fit reports them."""

import reprlib
from collections.abc import Hashable, Iterable, Sized
from dataclasses import dataclass, fields
from math import inf, isfinite
from numbers import Integral, Real
from typing import ClassVar, Literal, get_args

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError

DateUnit = Literal["month", "day", "second", "millisecond"]
DATE_UNITS: tuple[DateUnit, ...] = get_args(DateUnit)


@dataclass(frozen=True, repr=False)
class _BoundedKind:
    """Validation and display shared by the kinds that have bounds."""

    lower: float | None
    upper: float | None

    def _validate_bounds(self) -> None:
        for name, infinity in (("lower", -inf), ("upper", inf)):
            bound = getattr(self, name)
            if isinstance(bound, Real) and bound == infinity:
                object.__setattr__(self, name, None)
            elif bound is not None and not _is_finite_number(bound):
                raise InputError(f"{name} must be a number or None; got {bound!r}.")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise InputError(
                f"lower must be less than upper; got lower={self.lower}, upper={self.upper}."
            )

    def __repr__(self) -> str:
        arguments = [
            f"{field.name}={value}"
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True, repr=False)
class Continuous(_BoundedKind):
    """A column of real numbers.

    Parameters
    ----------
    lower, upper : float, optional
        Censoring bounds. Each holds a point mass, and no value lies beyond it.
    positive : bool, default False
        Whether values are strictly positive, with no mass at zero. Excludes `lower`.
    step : float, default 0
        The rounding step. A value represents the interval of this width around it.
    origin : float or None, default 0
        Simulated values are rounded to ``origin + k * step``. None leaves them unrounded.

    Examples
    --------
    Earnings with exact zeros, top-coded at 250,000 and rounded to hundreds:

    >>> import mixdc
    >>> mixdc.Continuous(lower=0, upper=250_000, step=100)
    Continuous(lower=0, upper=250000, step=100)
    """

    lower: float | None = None
    upper: float | None = None
    positive: bool = False
    step: float = 0.0
    origin: float | None = 0.0
    name: ClassVar[str] = "continuous"

    def __post_init__(self) -> None:
        self._validate_bounds()
        if not isinstance(self.positive, bool | np.bool_):
            raise InputError(f"positive must be True or False; got {self.positive!r}.")
        if not (_is_finite_number(self.step) and self.step >= 0):
            raise InputError(f"step must be a non-negative number; got {self.step!r}.")
        if not (self.origin is None or _is_finite_number(self.origin)):
            raise InputError(f"origin must be a number or None; got {self.origin!r}.")
        if self.positive and self.lower is not None:
            raise InputError(f"positive=True excludes lower; got lower={self.lower}. Omit one.")
        lower = 0 if self.positive else self.lower
        if lower is not None and self.upper is not None and self.upper - lower <= self.step:
            raise InputError(
                "upper - lower must exceed step; "
                f"got lower={lower}, upper={self.upper}, step={self.step}."
            )


@dataclass(frozen=True, repr=False)
class Count(_BoundedKind):
    """A column of integers.

    Parameters
    ----------
    lower : int or None, default 0
        The minimum value. None allows any negative integer.
    upper : int, optional
        The maximum value. The default is no maximum.

    Examples
    --------
    >>> import mixdc
    >>> mixdc.Count(upper=365)
    Count(upper=365)
    """

    lower: int | None = 0
    upper: int | None = None
    name: ClassVar[str] = "count"

    def __post_init__(self) -> None:
        self._validate_bounds()
        if (self.lower or 0) % 1 or (self.upper or 0) % 1:
            raise InputError(
                f"lower and upper must be integers; got lower={self.lower}, upper={self.upper}."
            )


@dataclass(frozen=True)
class Date:
    """A column of dates or timestamps, modelled as an ordered count of calendar units.

    Cells may be timestamps, dates, periods, ISO 8601 text or YYYYMMDD numbers. Declaring the kind
    by its name, ``"date"``, infers the parameters from the column.

    Parameters
    ----------
    unit : {"month", "day", "second", "millisecond"}, default "day"
        The resolution. Finer parts of a date are discarded.
    step : int, default 1
        The spacing of the dates in units, such as 3 months for quarterly data.
    origin : int, default 0
        Simulated dates lie ``origin + k * step`` units after 1970-01-01.

    Examples
    --------
    >>> import mixdc
    >>> mixdc.Date("month", step=3)
    Date(unit='month', step=3, origin=0)
    """

    unit: DateUnit = "day"
    step: int = 1
    origin: int = 0
    name: ClassVar[str] = "date"

    def __post_init__(self) -> None:
        if self.unit not in DATE_UNITS:
            raise InputError(f"unit must be one of {list(DATE_UNITS)}; got {self.unit!r}.")
        if not (_is_finite_number(self.step) and isinstance(self.step, Integral) and self.step > 0):
            raise InputError(f"step must be a positive integer; got {self.step!r}.")
        if not (_is_finite_number(self.origin) and isinstance(self.origin, Integral)):
            raise InputError(f"origin must be an integer; got {self.origin!r}.")


@dataclass(frozen=True, init=False)
class _CategoricalKind:
    levels: tuple[Hashable, ...]
    max_level_count: ClassVar[int]

    def __init__(self, levels: Iterable[Hashable]) -> None:
        if isinstance(levels, str | bytes | set | frozenset) or not isinstance(levels, Iterable):
            raise InputError(f"levels must be a list, as in ['no', 'yes']; got {levels!r}.")
        sized_levels = levels if isinstance(levels, Sized) else list(levels)
        if not 1 <= len(sized_levels) <= self.max_level_count:
            raise InputError(
                f"levels must have 1 to {self.max_level_count:,} items; got {len(sized_levels):,}. "
                "Merge rare labels, or declare a numeric column as a count or continuous."
            )
        items = tuple(
            level.item() if isinstance(level, np.number | np.bool_ | np.str_) else level
            for level in sized_levels
        )
        if (
            not all(map(pd.api.types.is_hashable, items))
            or len(set(items)) < len(items)
            or any(pd.isna(item) is True for item in items)
        ):
            raise InputError(
                f"levels must be unique, hashable and not missing; got {reprlib.repr(list(items))}."
            )
        object.__setattr__(self, "levels", items)


class Ordinal(_CategoricalKind):
    """A column of ordered levels.

    Parameters
    ----------
    levels : iterable of hashable
        Up to 100,000 numbers or labels, lowest first. A level that the data lack keeps a
        positive probability.

    Examples
    --------
    >>> import mixdc
    >>> mixdc.Ordinal(["poor", "fair", "good"]).levels
    ('poor', 'fair', 'good')
    """

    name: ClassVar[str] = "ordinal"
    max_level_count: ClassVar[int] = 100_000


class Nominal(_CategoricalKind):
    """A column of unordered levels.

    Parameters
    ----------
    levels : iterable of hashable
        Up to 1,000 numbers or labels. A level that the data lack keeps a positive probability.

    Examples
    --------
    >>> import mixdc
    >>> mixdc.Nominal(["north", "south", "west"]).levels
    ('north', 'south', 'west')
    """

    name: ClassVar[str] = "nominal"
    max_level_count: ClassVar[int] = 1000


OrderedKind = Continuous | Count | Date | Ordinal
Kind = OrderedKind | Nominal
KINDS: dict[str, type[Kind]] = {
    "continuous": Continuous,
    "count": Count,
    "ordinal": Ordinal,
    "nominal": Nominal,
    "date": Date,
}


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)
