"""Load the tables of 10_benchmarks, and compare the trials of mixdc and its peers on them.

`trials` is a DataFrame with one row for each fit, as `Suite.collect_trials` returns it.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

import mixdc
from mixdc.datasets.benchmarks import Split
from mixdc.reporting.notebooks.page import COLORS

DEFAULT, SHORT_RUNS, PAPER = "mixdc", "mixdc, short runs", "mixdc, paper"
_STYLES = {
    DEFAULT: dict(color=COLORS["mixdc"], marker="*", markersize=13, zorder=3),
    SHORT_RUNS: dict(color=COLORS["mixdc"], marker="o", markersize=3, linestyle="-"),
    PAPER: dict(color=COLORS["mixdc"], marker="o", markerfacecolor="white"),
    "LightGBM": dict(color=COLORS["truth"], marker="X"),
    "scikit-learn": dict(color=COLORS["frequencies"], marker="P"),
    "pyvinecopulib": dict(color=COLORS["other"], marker="D", markersize=6),
    "lace": dict(color="#D55E00", marker="s", markersize=6),
    "np": dict(color=COLORS["kernel"], marker="^"),
    "statsmodels": dict(color="#B8A900", marker="v"),
}
_PANEL_SIZE = (2.7, 2.5)
LEGEND_INDEX = 2  # The end of the first row of panels.
MAX_SCORE_GAP = 10  # In nats; the end of the vertical axis.


def load_binary_tables(directory: str, names: Iterable[str]) -> dict[str, Split]:
    """Read each pair of headerless files NAME.train.* and NAME.test.* found under `directory`."""
    splits = {}
    for name in names if directory else ():
        paths = [
            min(Path(directory).rglob(f"{name}.{part}.*"), default=None)
            for part in ("train", "test")
        ]
        if all(paths):
            train, test = (pd.read_csv(path, header=None).add_prefix("x") for path in paths)
            splits[name] = Split(train, test, dict.fromkeys(train, mixdc.Nominal([0, 1])))
    return splits


def select_best_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the trial with the highest score, indexed by table and method."""
    indices = (
        trials.dropna(subset="score").groupby(["table", "method"], sort=False)["score"].idxmax()
    )
    return trials.loc[indices].set_index(["table", "method"])


def estimate_mean(values: np.ndarray) -> tuple[float, float]:
    """Return the mean of `values` and its standard error."""
    return np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))


def compute_leads(best: pd.DataFrame, peers: Iterable[str]) -> pd.DataFrame:
    """Return, by table, the best peer and the default fit's paired difference from its score."""
    leads = {}
    for table, group in best.groupby("table", sort=False):
        by_method = group.droplevel("table")
        peer_scores = by_method["score"].reindex(peers).dropna()
        if DEFAULT in by_method.index and len(peer_scores):
            peer, log_density = peer_scores.idxmax(), by_method["log_density"]
            leads[table] = (peer, *estimate_mean(log_density[DEFAULT] - log_density[peer]))
    return pd.DataFrame(leads.values(), list(leads), ["peer", "lead", "error"])


def compute_time_to_score(trials: pd.DataFrame, table: str, score: float) -> float:
    """Return the CPU seconds from which every run of the default model reaches `score`, or inf."""
    is_selected = (trials["table"] == table) & trials["method"].isin([DEFAULT, SHORT_RUNS])
    runs = trials[is_selected].sort_values("cpu_seconds", ascending=False)
    return min(runs["cpu_seconds"][runs["score"].cummin() >= score], default=np.inf)


def plot_scores(trials: pd.DataFrame, splits: Mapping[str, Split]) -> list[Figure]:
    """Return one panel of score against CPU time for each table, and a legend as the third."""
    styles = {
        method: {"linestyle": "", "markersize": 7} | style
        for method, style in _STYLES.items()
        if method in set(trials["method"])
    }
    legend_figure, axes = plt.subplots(figsize=_PANEL_SIZE)
    axes.legend([Line2D([], [], **style) for style in styles.values()], styles, loc="center")
    axes.axis("off")
    figures = []
    time_limits = (trials["cpu_seconds"].min() / 1.5, trials["cpu_seconds"].max() * 1.5)
    for name, split in splits.items():
        figure, axes = plt.subplots(figsize=_PANEL_SIZE)
        rows = trials[trials["table"] == name].sort_values("cpu_seconds")
        rows = rows.assign(gap=(rows["score"] - rows["score"].max()).clip(-MAX_SCORE_GAP))
        for method, group in rows.groupby("method"):
            shown = group if method == SHORT_RUNS else group.nlargest(1, "score")
            axes.plot(shown["cpu_seconds"], shown["gap"], clip_on=False, **styles[method])
        axes.set_title("{}, {:,} × {}".format(name, *split.train.shape))
        axes.set(xscale="log", xlim=time_limits, xlabel="CPU seconds", ylabel="score − best (nats)")
        axes.set_yscale("asinh", linear_width=0.08)
        axes.set_yticks([0, -0.1, -0.3, -1, -3, -10], ["0", "−0.1", "−0.3", "−1", "−3", "−10"])
        axes.set_ylim(-MAX_SCORE_GAP, 0.04)
        axes.xaxis.set_major_locator(LogLocator(numticks=9))
        axes.xaxis.set_major_formatter("{x:g}")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
        axes.grid(color="0.92")
        figures.append(figure)
    figures.insert(LEGEND_INDEX, legend_figure)
    return figures


def plot_scaling(seconds: pd.Series, x_label: str, y_label: str) -> Figure:
    """Plot `seconds` against its index on log scales, with a line of proportional growth."""
    figure, axes = plt.subplots(figsize=_PANEL_SIZE)
    sizes = seconds.index.to_numpy()
    axes.loglog(sizes, seconds.iloc[0] * sizes / sizes[0], "--", color="0.6")
    axes.loglog(sizes, seconds, "o-", color=COLORS["mixdc"])
    axes.set_xticks(sizes, [f"{n // 1000:,}k" if n % 1000 == 0 else str(n) for n in sizes])
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:,g}")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_locator(NullLocator())
    return figure
