"""Summaries of a fit: text, HTML, convergence diagnostics and the ArviZ data tree."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import pandas as pd
lazy import xarray as xr
lazy from arviz_stats.base import array_stats

from mixdc.preprocessing.encoders import Column, NominalColumn
from mixdc.preprocessing.kinds import Continuous, Date, Nominal, Ordinal
from mixdc.preprocessing.schema import Schema

_MAX_LISTED_LEVELS = 7
_MAX_LABEL_LENGTH = 24
_MAX_DISPLAYED_COLUMNS = 60
# These traces describe the sampler's transitions, and are not functions of a draw.
_SAMPLER_STATISTIC_PREFIXES = ("acceptance_rate", "diverging", "split_merge_count")
# The answers at the rows that the convergence check probes.
_PROBE_PREFIXES = ("log_density_", "conditional_")


def format_headline(schema: Schema, model: str, m: np.ndarray, converged: bool) -> list[str]:
    low, median, high = np.quantile(m, [0.05, 0.5, 0.95], method="inverted_cdf")
    status = "converged" if converged else "NOT shown to have converged: see fit.diagnostics()"
    size = schema.effective_sample_size
    return [
        f"mixdc fit of {_format_count(schema.row_count, 'row')} and "
        f"{_format_count(len(schema.columns), 'column')}, model {model!r}",
        *([] if size is None else [f"Survey weights: effective sample size {size:,.0f}"]),
        f"Components: {median} (90% interval {low} to {high})",
        f"{_format_count(m.shape[0], 'chain')} of {_format_count(m.shape[1], 'draw')}, {status}",
    ]


def summarize_columns(schema: Schema) -> pd.DataFrame:
    rows = [
        (column.kind.name, _describe_support(column), column.missing_count)
        for column in schema.columns.values()
    ]
    return pd.DataFrame(rows, list(schema.columns), ["kind", "values", "missing"])


def format_text(lines: Sequence[str], columns: pd.DataFrame, notes: Sequence[str]) -> str:
    return "\n".join([*lines, "", columns.to_string(max_rows=_MAX_DISPLAYED_COLUMNS), *notes])


def format_html(lines: Sequence[str], columns: pd.DataFrame, notes: Sequence[str]) -> str:
    title, *details = map(escape, lines)
    with pd.option_context("display.max_colwidth", None):
        table = columns.to_html(max_rows=_MAX_DISPLAYED_COLUMNS, border=0)
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    html = f"<p><strong>{title}</strong><br>{'<br>'.join(details)}</p>{table}{paragraphs}"
    # Jupyter typesets dollars and backslashes that it finds within one text node.
    for character in "$\\":
        html = html.replace(character, f"<span>{character}</span>")
    return f"<div>{html}</div>"


def compute_diagnostics(traces: Mapping[str, np.ndarray]) -> pd.DataFrame:
    names = [name for name in traces if not name.startswith(_SAMPLER_STATISTIC_PREFIXES)]
    draws = np.array([traces[name] for name in names], dtype=float)
    with np.errstate(invalid="ignore", divide="ignore"):  # A constant has no R-hat.
        columns = {
            "r_hat": array_stats.rhat(draws),
            "ess_bulk": array_stats.ess(draws, method="bulk"),
            "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
        }
    table = pd.DataFrame(columns, names).reindex(list(traces))
    return table.assign(mean=[trace.mean() for trace in traces.values()])


def build_data_tree(
    traces: Mapping[str, np.ndarray],
    sigma: np.ndarray,
    schema: Schema,
    log_likelihood: np.ndarray | None,
) -> xr.DataTree:
    dimensions = ("chain", "draw")
    groups: dict[str, dict[str, xr.DataArray]] = {"posterior": {}}
    for name, trace in traces.items():
        group = "sample_stats" if name.startswith(_SAMPLER_STATISTIC_PREFIXES) else "posterior"
        # In `posterior`, the probes would exceed the number of panels that ArviZ plots.
        group = "probes" if name.startswith(_PROBE_PREFIXES) else group
        groups.setdefault(group, {})[name] = xr.DataArray(trace.copy(), dims=dimensions)
    if schema.ordered:
        names = [str(column.name) for column in schema.ordered]
        groups["posterior"]["sigma"] = xr.DataArray(
            sigma.copy(), {"column": names}, (*dimensions, "column")
        )
    if log_likelihood is not None:
        rows = {"row": range(log_likelihood.shape[2])}
        groups["log_likelihood"] = {
            "rows": xr.DataArray(log_likelihood, rows, (*dimensions, "row"))
        }
    coordinates = {"chain": range(sigma.shape[0]), "draw": range(sigma.shape[1])}
    attributes = {"inference_library": "mixdc"}
    return xr.DataTree.from_dict(
        {group: xr.Dataset(arrays, coordinates, attributes) for group, arrays in groups.items()}
    )


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_support(column: Column) -> str:
    kind = column.kind
    if isinstance(kind, Ordinal | Nominal):
        texts = [f"{x:.7g}" if isinstance(x, float) else str(x) for x in kind.levels]
        texts = [
            text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"
            for text in texts
        ]
        separator = ", " if isinstance(column, NominalColumn) else " < "
        if len(texts) <= _MAX_LISTED_LEVELS:
            return separator.join(texts)
        return f"{separator.join([*texts[:2], '…', texts[-1]])} ({len(texts)} levels)"
    if isinstance(kind, Date):
        return f"dates in steps of {_format_count(kind.step, kind.unit)}"
    if not isinstance(kind, Continuous):
        start = "whole numbers" if kind.lower is None else f"whole numbers from {kind.lower:.0f}"
        return start if kind.upper is None else f"{start} up to {kind.upper:.0f}"
    parts = ["positive"] * kind.positive
    for side, bound in (("least", kind.lower), ("most", kind.upper)):
        parts += [] if bound is None else [f"at {side} {bound:.7g}, with a mass there"]
    if kind.step:
        parts.append(f"{'tied within' if kind.origin is None else 'rounded to'} {kind.step:.4g}")
    return "; ".join(parts) or "any real number"
