"""Summaries of simulation studies."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mixdc.reporting.notebooks.page import COLORS


def summarize_replications(results: Sequence[pd.DataFrame], keys: list[str]) -> pd.DataFrame:
    """Summarize tables of `truth`, `estimate`, `lower` and `upper`, by the columns in `keys`.

    `SD` is the standard deviation of the estimates, which is their true standard error.
    """
    table = pd.concat(results, ignore_index=True).eval("error = estimate - truth")
    table["is_covered"] = table.truth.between(table.lower, table.upper)
    table["width"] = table.upper - table.lower
    return table.groupby(keys, sort=False).agg(
        bias=("error", "mean"),
        SD=("error", "std"),
        RMSE=("error", lambda error: error.pow(2).mean() ** 0.5),
        width=("width", "mean"),
        coverage=("is_covered", "mean"),
    )


def format_summary(summary: pd.DataFrame) -> pd.DataFrame:
    """Format `summarize_replications` for display. A method without intervals gets dashes."""
    formatted = summary.map("{:.3f}".format).assign(coverage=summary.coverage.map("{:.0%}".format))
    formatted.loc[summary.width.isna(), ["width", "coverage"]] = "–"
    return formatted.rename_axis([None] * summary.index.nlevels)


def plot_errors(results: Sequence[pd.DataFrame], title: str, **selection: str) -> Figure:
    """Draw each replication's error by method, for the rows that match `selection`."""
    table = pd.concat(results, ignore_index=True)
    table = table[table[list(selection)].eq(selection).all(axis=1)]
    figure, ax = plt.subplots(figsize=(4, 2.4))
    groups = table.groupby("method", sort=False)
    for position, (method, rows) in enumerate(groups):
        color = COLORS["mixdc" if method in ("mixdc", "average_effect") else "frequencies"]
        error = rows.estimate - rows.truth
        ax.plot(error, position + np.linspace(-0.25, 0.25, len(rows)), ".", color=color, alpha=0.7)
        ax.vlines(error.mean(), position - 0.38, position + 0.38, COLORS["truth"], zorder=3)
    ax.axvline(0, color="0.5", linewidth=0.8, linestyle="--")
    ax.set_yticks(range(groups.ngroups), table.method.unique())
    ax.set(title=title, xlabel="estimate minus truth", ylim=(groups.ngroups - 0.5, -0.5))
    return figure
