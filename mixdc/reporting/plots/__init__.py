"""Plots of a fit. Each function draws on the axes `ax`, or on new axes, and returns them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import product
from typing import Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.preprocessing.dates import parse_dates
from mixdc.preprocessing.tables import convert_to_pandas
from mixdc.reporting.plots.bins import (
    Bins,
    compute_bins,
    convert_to_numbers,
    is_quantitative,
    select_frequent_levels,
)
from mixdc.reporting.plots.drawing import (
    FITTED_COLOR,
    OBSERVED_COLOR,
    draw_estimates,
    draw_series,
    format_axis,
    format_date_axis,
    format_label,
)
lazy from mixdc.results import Fit

__all__ = ["conditional", "marginal", "pair", "predictive_check", "replicate"]

_SIMULATED_ROW_COUNT = 4000  # These rows set the range of an axis when `data` is None.
_PAIR_BIN_COUNT = 16
_CONDITIONAL_BIN_COUNT = 12
_MAX_CURVE_COUNT = 8
_MIN_MARKER_AREA = 2  # In square points, so that a single row is visible.
_MIN_SUMMARY_ROW_COUNT = 5  # An observed statistic of fewer rows is too noisy to draw.


def marginal(
    fit: Fit,
    column: Hashable,
    data: pd.DataFrame | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
    *,
    survey_weights: ArrayLike | None = None,
    min_cell_count: int = 0,
) -> Axes:
    """Plot the fitted probability of each level or bin of a column, with its credible band.

    Parameters
    ----------
    fit : Fit
        The result of `mixdc.fit`.
    column : hashable
        The column's name.
    data : DataFrame, optional
        Rows whose relative frequencies are drawn as bars.
    level : float, default 0.9
        The posterior probability of the band.
    ax : Axes, optional
        The axes to draw on.
    survey_weights : array_like of shape (len(data),), optional
        The weight of each row of `data` in the bars.
    min_cell_count : int, default 0
        Omit the levels and bars that have fewer rows of `data`, and end a numeric axis at least
        this many rows from each extreme.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("penguins")[["species"]]
    >>> fit = mixdc.fit(data, chains=1, warmup=20, draws=10, seed=0)
    >>> [tick.get_text() for tick in marginal(fit, "species", data).get_xticklabels()]
    ['Adelie', 'Chinstrap', 'Gentoo']
    """
    if data is None and (min_cell_count or survey_weights is not None):
        raise InputError("min_cell_count and survey_weights refer to rows of data; got data=None.")
    values = _select_reference_rows(fit, [column], data)[column]
    weights = np.ones(len(values)) if survey_weights is None else np.asarray(survey_weights, float)
    if weights.shape != values.shape:
        raise InputError(f"survey_weights must have shape {values.shape}; got {weights.shape}.")
    bins = compute_bins(fit.columns[column], values, min_cell_count=min_cell_count)
    if not bins:
        raise InputError(f"Column {column!r} has too few rows for {min_cell_count=}.")
    query = pd.DataFrame({column: pd.Series(bins.events, dtype=object)})
    fitted = fit.predict(column, query, statistic="probability", level=level)

    ax = ax or plt.subplots()[1]
    if data is not None:
        frequencies = _count_rows([bins], [values], weights) / weights[values.notna()].sum()
        frequencies[_count_rows([bins], [values]) < min_cell_count] = 0
        widths = np.diff(bins.edges) * (0.8 if bins.has_levels else 1)
        ax.bar(
            bins.centres, frequencies, widths, fc=OBSERVED_COLOR, alpha=0.55, lw=0, label="observed"
        )
    label = f"fitted, {level:.0%} band"
    if bins.has_levels:
        draw_estimates(ax, bins.centres, fitted, is_curve=False, label=label)
    else:
        ax.stairs(
            fitted.upper, bins.edges, baseline=fitted.lower, fill=True, fc=FITTED_COLOR, alpha=0.3
        )
        ax.stairs(
            fitted.estimate, bins.edges, baseline=None, color=FITTED_COLOR, lw=1.4, label=label
        )
    format_axis(ax.xaxis, column, bins)
    ax.set(ylabel="probability", ylim=(0, None))
    ax.legend()
    return ax


def conditional(
    fit: Fit,
    target: Hashable,
    by: Hashable,
    data: pd.DataFrame | None = None,
    statistic: Literal["mean", "probability"] | float | None = None,
    event: Hashable | list[Hashable] = None,
    given: Mapping[Hashable, object] | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Plot a conditional statistic of `target` against `by`, with its credible band.

    Columns that are not named are integrated out.

    Parameters
    ----------
    fit : Fit
        The result of `mixdc.fit`.
    target, by : hashable
        The names of the columns on the y and x axes.
    data : DataFrame, optional
        Rows whose own statistic is drawn as points, if there is one curve and no `given`.
    statistic : "mean" or float, optional
        A float is a quantile. The default is the mean, or each level's probability if `target`
        holds labels.
    event : level, pandas.Interval or list of them, optional
        Plot the probability of each of these instead of `statistic`.
    given : mapping, optional
        Values at which further columns are held fixed.
    level : float, default 0.9
        The posterior probability of the band.
    ax : Axes, optional
        The axes to draw on.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("anes96")[["age", "vote"]].head(100)
    >>> fit = mixdc.fit(data, chains=1, warmup=20, draws=10, seed=0)
    >>> conditional(fit, "vote", "age", data, event="Dole").get_ylabel()
    'P(vote = Dole)'
    """
    given = dict(given or {})
    if len({target, by, *given}) < 2 + len(given):
        raise InputError(
            "target, by and given must name different columns; "
            f"got {target!r}, {by!r} and {list(given)}."
        )
    rows = _select_reference_rows(fit, [target, by], data).dropna(subset=[by])
    target_kind = fit.columns[target]
    if event is None and statistic in (None, "probability") and not is_quantitative(target_kind):
        levels = getattr(target_kind, "levels", ())
        levels = select_frequent_levels(levels, rows[target], _MAX_CURVE_COUNT)
        event = levels[1:] if len(levels) == 2 else levels
    if event is None and statistic == "probability":
        raise InputError(
            f"statistic='probability' of {target!r} requires event=pd.Interval(low, high)."
        )
    events = event if isinstance(event, list) else [event]
    statistic = "probability" if event is not None else statistic or "mean"

    bins = compute_bins(fit.columns[by], rows[by], _CONDITIONAL_BIN_COUNT)
    points, positions = bins.select_points(rows[by])
    has_date_axis = target_kind.name == "date" and event is None
    series = []
    for outcome in events:
        fixed_values = given if outcome is None else given | {target: outcome}
        query = pd.DataFrame([{by: point} | fixed_values for point in points])
        label = format_label(outcome) if len(events) > 1 else f"fitted, {level:.0%} band"
        fitted = fit.predict(target, query, statistic=statistic, level=level)
        series.append((label, fitted.apply(convert_to_numbers, is_date=has_date_axis)))

    ax = ax or plt.subplots()[1]
    draw_series(ax, positions, series, fit.columns[by], target_kind)
    if data is not None and not given and len(events) == 1:
        rows = rows.dropna()
        outcomes = _compute_outcomes(rows[target], target_kind.name == "date", events[0])
        _draw_observed_statistic(ax, rows[by], outcomes, bins, statistic)
    if has_date_axis:
        format_date_axis(ax.yaxis)
    format_axis(ax.xaxis, by, bins)
    ax.set_ylabel(_format_statistic(target, statistic, events))
    ax.legend(fontsize="small")
    return ax


def pair(
    fit: Fit, x: Hashable, y: Hashable, data: pd.DataFrame | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the fitted joint probabilities of two columns as shading.

    Parameters
    ----------
    fit : Fit
        The result of `mixdc.fit`.
    x, y : hashable
        The names of the columns on the two axes.
    data : DataFrame, optional
        Rows that are drawn as one marker per cell, whose area grows with the cell's count.
    ax : Axes, optional
        The axes to draw on.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("penguins")[["species", "sex"]]
    >>> fit = mixdc.fit(data, chains=1, warmup=20, draws=10, seed=0)
    >>> pair(fit, "species", "sex", data).collections[0].get_array().shape
    (2, 3)
    """
    if x == y:
        raise InputError(f"x and y must differ; both are {x!r}. Use marginal for one column.")
    rows = _select_reference_rows(fit, [x, y], data)
    x_bins, y_bins = (compute_bins(fit.columns[n], rows[n], _PAIR_BIN_COUNT) for n in (x, y))
    query = pd.DataFrame(product(x_bins.events, y_bins.events), columns=[x, y], dtype=object)
    probabilities = np.exp(fit.logpdf(query)).reshape(len(x_bins), len(y_bins))

    ax = ax or plt.subplots()[1]
    mesh = ax.pcolormesh(
        x_bins.edges,
        y_bins.edges,
        probabilities.T,
        cmap=sns.light_palette(FITTED_COLOR, as_cmap=True),
        norm=PowerNorm(0.5, vmin=0),  # The square root keeps small probabilities visible.
    )
    ax.figure.colorbar(mesh, ax=ax, label="probability", aspect=30, pad=0.02, ticks=MaxNLocator(4))
    if data is not None:
        counts = _count_rows([x_bins, y_bins], [rows[x], rows[y]])
        i, j = np.nonzero(counts)
        max_area = min(9000 / max(counts.shape) ** 2, 160)
        areas = _MIN_MARKER_AREA + max_area * counts[i, j] / max(counts.max(), 1)
        x_centres, y_centres = x_bins.centres[i], y_bins.centres[j]
        ax.scatter(x_centres, y_centres, areas, OBSERVED_COLOR, lw=0, label="observed")
    format_axis(ax.xaxis, x, x_bins)
    format_axis(ax.yaxis, y, y_bins)
    return ax


def replicate(fit: Fit, data: pd.DataFrame, n: int = 200, seed: int = 0) -> list[pd.DataFrame]:
    """Simulate tables with the size and the missing cells of `data`, each from one posterior draw.

    Parameters
    ----------
    fit : Fit
        The result of `mixdc.fit`.
    data : DataFrame
        Must hold every fitted column.
    n : int, default 200
        The number of tables.
    seed : int, default 0
        The seed of the simulation.

    Returns
    -------
    list of DataFrame, each of shape (len(data), len(fit.columns))

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("penguins")[["species", "sex"]]
    >>> fit = mixdc.fit(data, chains=1, warmup=20, draws=10, seed=0)
    >>> [table.shape for table in replicate(fit, data, n=2)]
    [(344, 2), (344, 2)]
    """
    observed = _select_reference_rows(fit, list(fit.columns), data).reset_index(drop=True)
    all_missing = observed.iloc[:0].reindex(observed.index)
    return [table.mask(observed.isna()) for table in fit.impute(all_missing, n=n, seed=seed)]


def predictive_check(
    fit: Fit,
    data: pd.DataFrame,
    statistic: Callable[[pd.DataFrame], float],
    n: int = 200,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Plot a statistic of `data` against its posterior predictive distribution.

    Parameters
    ----------
    fit : Fit
        The result of `mixdc.fit`.
    data : DataFrame
        Must hold every fitted column.
    statistic : callable
        Maps a table to a number.
    n : int, default 200
        The number of tables that `replicate` simulates.
    seed : int, default 0
        The seed of the simulation.
    ax : Axes, optional
        The axes to draw on.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("anes96")[["age"]].head(100)
    >>> fit = mixdc.fit(data, chains=1, warmup=20, draws=10, seed=0)
    >>> predictive_check(fit, data, lambda table: table["age"].std(), n=10).get_xlabel()
    'statistic'
    """
    observed = statistic(convert_to_pandas(data))
    simulated = np.array([statistic(table) for table in replicate(fit, data, n, seed)], dtype=float)
    ax = ax or plt.subplots()[1]
    sns.histplot(x=simulated, color=FITTED_COLOR, alpha=0.4, lw=0, label="simulated tables", ax=ax)
    p_value = np.mean(simulated > observed) + np.mean(simulated == observed) / 2
    ax.axvline(observed, color=OBSERVED_COLOR, lw=2.5, label=f"observed ({p_value:.0%} lie above)")
    ax.set(xlabel="statistic", ylabel="tables")
    ax.legend()
    return ax


def _select_reference_rows(
    fit: Fit, names: list[Hashable], data: pd.DataFrame | None
) -> pd.DataFrame:
    """Return the rows that set a plot's range: those of `data`, or else a sample from `fit`."""
    validate_known_names(names, list(fit.columns))
    if data is None:
        return fit.sample(_SIMULATED_ROW_COUNT, seed=0)[names]
    data = convert_to_pandas(data)
    for name in names:
        if name not in data or data[name].isna().all():
            raise InputError(f"data has no values in column {name!r}. Add them, or omit data.")
    return data[names]


def _count_rows(
    bins: Sequence[Bins], columns: Sequence[pd.Series], weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the contingency table of `columns`, with one axis for each element of `bins`."""
    indices = [axis.locate_values(column) for axis, column in zip(bins, columns, strict=True)]
    edges = [np.arange(len(axis) + 1) for axis in bins]
    return np.histogramdd(np.column_stack(indices), edges, weights=weights)[0]


def _compute_outcomes(values: pd.Series, is_date: bool, event: Hashable) -> np.ndarray:
    """Return `values` as numbers or, given an `event`, its indicator."""
    if event is None:
        return convert_to_numbers(values, is_date)
    values = parse_dates(values) if is_date else values
    if isinstance(event, pd.Interval):
        return np.array([value in event for value in values], dtype=float)
    return np.array([value == event for value in values], dtype=float)


def _draw_observed_statistic(
    ax: Axes, x: pd.Series, y: np.ndarray, bins: Bins, statistic: str | float
) -> None:
    """Draw the mean or a quantile of `y` within each bin of `x`."""
    indices = bins.locate_values(x)
    positions = bins.centres[indices] if bins.has_levels else convert_to_numbers(x, bins.is_date)
    rows = pd.DataFrame({"x": positions, "y": y})[indices >= 0]
    groups = rows.groupby(indices[indices >= 0])
    heights = groups.y.mean() if isinstance(statistic, str) else groups.y.quantile(statistic)
    is_drawn = groups.size() >= _MIN_SUMMARY_ROW_COUNT
    areas = 10 + 50 * groups.size()[is_drawn] / groups.size().max()
    ax.scatter(
        groups.x.mean()[is_drawn], heights[is_drawn], areas, OBSERVED_COLOR, lw=0, label="observed"
    )


def _format_statistic(target: Hashable, statistic: str | float, events: list[Hashable]) -> str:
    name = format_label(target)
    if statistic != "probability":
        return f"mean of {name}" if statistic == "mean" else f"{statistic} quantile of {name}"
    if len(events) > 1:
        return f"P({name})"
    relation = "in" if isinstance(events[0], pd.Interval) else "="
    return f"P({name} {relation} {format_label(events[0])})"
