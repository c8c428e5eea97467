"""The report's figures. Each is one panel that is legible at the width of a phone."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixdc.reporting import plots
from mixdc.reporting.notebooks.page import PANEL_SIZE
from mixdc.reporting.plots.drawing import FITTED_COLOR, draw_series, format_axis, format_label
from mixdc.reporting.table.columns import ReportColumn
from mixdc.reporting.table.curves import AdjustedCurve
from mixdc.results import Fit

_SMALL_PANEL_SIZE = (2.7, 2.2)  # Three fill a report's text width.
_INCHES_PER_CHARACTER = 0.055
_DEPARTURE_COLOR = "#D55E00"


def plot_ranking(labels: Sequence[str], ranking: pd.DataFrame) -> Figure:
    """Plot partial correlations with their bands. `labels` come from `format_label`."""
    figure, ax = plt.subplots(figsize=(4.6, 0.7 + 0.36 * len(ranking)))
    positions = np.arange(len(ranking))
    ax.barh(positions, ranking.estimate, 0.26, color=FITTED_COLOR, alpha=0.35, lw=0)
    ax.hlines(positions, ranking.lower, ranking.upper, color=FITTED_COLOR, lw=2)
    # Labels above the bars leave the full width to both.
    for position, label in zip(positions, labels, strict=True):
        ax.text(0.01, position - 0.2, label, transform=ax.get_yaxis_transform())
    ax.set(xlim=(0, None), ylim=(len(ranking) - 0.6, -0.7), yticks=[])
    ax.set_xlabel("partial correlation, with 90% band")
    return figure


def plot_curves(curves: Sequence[AdjustedCurve], share_y: bool = False) -> list[Figure]:
    """Plot each curve as one panel."""
    figures = list(map(_plot_curve, curves))
    if share_y:
        limits = np.array([figure.axes[0].get_ylim() for figure in figures])
        plt.setp([figure.axes[0] for figure in figures], ylim=(limits.min(), limits.max()))
    return figures


def plot_marginal(fit: Fit, column: ReportColumn, weights: np.ndarray) -> Figure:
    """Plot a column's fitted distribution over its weighted frequencies."""
    # A wide table has many of these panels, and constrained layout is slow.
    figure = plt.figure(figsize=_SMALL_PANEL_SIZE, layout="none")
    ax = figure.add_axes((0.2, 0.2, 0.78, 0.68))
    data, threshold = column.values.to_frame(), column.min_cell_count
    plots.marginal(fit, column.name, data, ax=ax, survey_weights=weights, min_cell_count=threshold)
    if legend := ax.get_legend():
        legend.remove()
    ax.set_title(ax.get_xlabel(), fontsize="medium")
    ax.set(xlabel="", ylabel="")
    ax.yaxis.set_major_locator(MaxNLocator(3))
    return figure


def plot_pair_checks(pairs: pd.DataFrame) -> Figure:
    """Plot each pair's simulated association against its observed one."""
    figure, ax = plt.subplots(figsize=PANEL_SIZE)
    ax.axline((0, 0), slope=1, color="0.7", lw=0.8)
    for is_departure, group in pairs.groupby("is_departure"):
        style = ("x", _DEPARTURE_COLOR, "departure") if is_departure else (".", FITTED_COLOR, "")
        ax.scatter(group.observed, group.simulated, marker=style[0], c=style[1], label=style[2])
    ax.set(xlabel="association in the data", ylabel="association in simulated tables")
    if pairs.is_departure.any():
        ax.legend(loc="upper left")
    return figure


def plot_trace(trace: np.ndarray, label: str) -> Figure:
    """Plot a trace of shape (chains, draws), with one colour per chain."""
    figure, ax = plt.subplots(figsize=(PANEL_SIZE[0], _SMALL_PANEL_SIZE[1]))
    ax.plot(trace.T, lw=0.7, alpha=0.8)
    ax.set(xlabel="draw", ylabel=label)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def _plot_curve(curve: AdjustedCurve) -> Figure:
    figure, ax = plt.subplots(figsize=PANEL_SIZE)
    labels = [format_label(text.removeprefix("= "), 18) for text in curve.conditions] or [""]
    series = list(zip(labels, curve.summarize_series(), strict=True))
    draw_series(ax, curve.positions, series, curve.predictor.kind, curve.response.kind)
    format_axis(ax.xaxis, curve.predictor.name, curve.predictor.bins)
    name = format_label(curve.response.name)
    if len(series) > 1:
        title = f"P({name})"
        figure.legend(loc="outside lower center", ncols=2, fontsize="small")
    elif curve.conditions:
        title = f"P({name} {format_label(curve.conditions[0], 22)})"
    else:
        title = f"mean of {name}"
    ax.set_title(title, loc="left", fontsize="medium")
    _extend_for_rotated_labels(figure)
    return figure


def _extend_for_rotated_labels(figure: Figure) -> None:
    """Add the height that rotated tick labels would otherwise take from the axes."""
    labels = figure.axes[0].get_xticklabels()
    if labels and (angle := np.radians(labels[0].get_rotation())):
        length = _INCHES_PER_CHARACTER * max(len(label.get_text()) for label in labels)
        figure.set_figheight(figure.get_figheight() + length * np.sin(angle))
