"""The labels, axes and credible bands that all plots share."""

from collections.abc import Hashable, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import (
    EngFormatter,
    FixedLocator,
    MaxNLocator,
    NullLocator,
    StrMethodFormatter,
)
from matplotlib.typing import ColorType

from mixdc.preprocessing.kinds import Kind
from mixdc.reporting.notebooks.page import COLORS
from mixdc.reporting.plots.bins import Bins

FITTED_COLOR, OBSERVED_COLOR = COLORS["mixdc"], COLORS["frequencies"]

_MAX_TICK_LABEL_COUNT = 16
_MIN_ABBREVIATED_VALUE = 10_000  # Longer tick labels would overlap, so 50000 becomes 50k.
_MAX_HORIZONTAL_CHARACTER_COUNT = 27  # Of all tick labels on an x axis; more are rotated.


def format_label(value: object, max_length: int = 28) -> str:
    """Return a name or level, shortened and escaped so that matplotlib draws it literally."""
    text = f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())
    if len(text) > max_length:  # Long labels often differ only at one end.
        text = f"{text[: max_length - 7]}…{text[-6:]}"
    # A legend would omit a label that starts with an underscore.
    return "\u200b" * text.startswith("_") + text.replace("$", r"\$")


def format_axis(axis: Axis, name: Hashable, bins: Bins) -> None:
    """Label `axis`, and give it the ticks and the scale that `bins` needs."""
    suffix = f" ({len(bins)} most frequent)" if bins.is_truncated else ""
    axis.set_label_text(format_label(name, max_length=30) + suffix)
    direction = "x" if axis is axis.axes.xaxis else "y"
    if bins.needs_tick_labels:
        stride = -(-len(bins) // _MAX_TICK_LABEL_COUNT)
        texts = [format_label(level, max_length=18) for level in bins.events[::stride]]
        axis.set_ticks(bins.centres[::stride], texts)
        character_count = len(texts) * max(map(len, texts))
        if direction == "x" and character_count > _MAX_HORIZONTAL_CHARACTER_COUNT:
            rotation = 40 if len(texts) <= 8 else 70
            plt.setp(axis.get_ticklabels(), rotation=rotation, ha="right", rotation_mode="anchor")
            axis.set_tick_params(labelsize="small")
    elif bins.is_date:
        format_date_axis(axis)
    elif bins.linear_width:
        getattr(axis.axes, f"set_{direction}scale")("asinh", linear_width=bins.linear_width)
        decades = 10.0 ** np.arange(np.ceil(np.log10(bins.linear_width)), np.log10(bins.edges[-1]))
        axis.set_major_locator(FixedLocator([0, *decades], nbins=5))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.axes.set(**{f"{direction}lim": bins.edges[[0, -1]]})
    elif bins.has_levels and len(bins) <= 10:
        axis.set_ticks(bins.centres)
    else:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        if _MIN_ABBREVIATED_VALUE <= np.abs(bins.edges).max() < 1e9:
            axis.set_major_formatter(EngFormatter(sep=""))


def format_date_axis(axis: Axis) -> None:
    """Show the numbers on `axis`, which are days since 1970, as dates."""
    locator = AutoDateLocator(minticks=2, maxticks=5)
    axis.set_tick_params(labelsize="small")
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))


def draw_estimates(
    ax: Axes,
    positions: np.ndarray,
    estimates: pd.DataFrame,
    *,
    is_curve: bool,
    label: str,
    color: ColorType = FITTED_COLOR,
) -> None:
    """Draw the columns estimate, lower and upper as a curve with a band, or as separate points."""
    if is_curve:
        ax.fill_between(positions, estimates.lower, estimates.upper, color=color, alpha=0.25, lw=0)
        ax.plot(positions, estimates.estimate, color=color, label=label)
    else:
        ax.vlines(positions, estimates.lower, estimates.upper, color=color, lw=1.6)
        ax.plot(positions, estimates.estimate, "o", color=color, markersize=4, label=label)
        ax.set_xlim(positions[0] - 0.6, positions[-1] + 0.6)


def draw_series(
    ax: Axes,
    positions: np.ndarray,
    series: Sequence[tuple[str, pd.DataFrame]],
    x_kind: Kind,
    target_kind: Kind,
) -> None:
    """Draw each (label, estimates) pair in its own colour: as a curve if `x_kind` is ordered."""
    is_curve = x_kind.name != "nominal" and len(positions) > 2
    palette = "colorblind" if target_kind.name == "nominal" else "viridis"
    colors = sns.color_palette(palette, len(series)) if len(series) > 1 else [FITTED_COLOR]
    offsets = np.linspace(-0.3, 0.3, len(series) + 2)[1:-1] * (not is_curve)
    for (label, estimates), color, offset in zip(series, colors, offsets, strict=True):
        draw_estimates(
            ax, positions + offset, estimates, is_curve=is_curve, label=label, color=color
        )
