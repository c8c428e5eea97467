"""`Fit.average_effect`: evaluate a fit's regression and propensities on a sample of rows.

`mixdc.queries.effects` has the estimator, and docs/effects.md the assumptions.
"""

import warnings
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from mixdc._validation import validate_known_names
from mixdc.exceptions import DataWarning, InputError
from mixdc.model.draws import MAX_BLOCK_SIZE
from mixdc.preprocessing.encoders import Column, OrderedColumn
from mixdc.preprocessing.kinds import Date, Nominal, Ordinal
from mixdc.preprocessing.values import find_missing, to_codes, to_numbers, to_object_array
from mixdc.preprocessing.weights import (
    extract_column,
    validate_alignment,
    validate_frequencies,
    validate_survey_weights,
)
from mixdc.queries import effects
from mixdc.queries.effects import Clusters, RowTerms
lazy from mixdc.results import Fit, Seed

IMPUTATION_COUNT = 10
# The half-width of the difference quotient, in residual standard deviations of the treatment. A
# smaller one would amplify the roughness of the learned warp.
RELATIVE_SHIFT = 0.25
# Overlap is poor in a row where a level's propensity is below this fraction of its overall share,
# and it is reported if such rows exceed the second fraction.
MIN_RELATIVE_PROPENSITY = 0.05
MAX_POOR_OVERLAP_FRACTION = 0.02
# The same for a numeric treatment: the fraction of its variance that the covariates must leave.
MIN_RESIDUAL_VARIANCE_FRACTION = 0.05
MIN_EFFECTIVE_CLUSTER_COUNT = 10
# Limits on the linear terms that are balanced exactly. The fit alone adjusts for any others.
MAX_BALANCED_TERM_COUNT = 200
MIN_ROWS_PER_BALANCED_TERM = 5


class _Sample(NamedTuple):
    """The complete rows, followed by every imputation of the incomplete rows."""

    table: pd.DataFrame
    weights: np.ndarray  # (table rows,)
    original: pd.DataFrame  # the rows before imputation
    source: np.ndarray  # (table rows,) each row's index in the original rows
    imputation: np.ndarray  # (table rows,) the index of its imputation, or -1 if complete

    def take(self, mask: np.ndarray) -> _Sample:
        return self._replace(
            table=self.table[mask],
            weights=self.weights[mask],
            source=self.source[mask],
            imputation=self.imputation[mask],
        )


def estimate_average_effect(
    fit: Fit,
    outcome: Hashable,
    treatment: Hashable,
    rows: pd.DataFrame,
    level: float,
    clusters: object,
    seed: Seed,
    weights: object,
) -> pd.DataFrame:
    rows, row_weights, units = _resolve_design(fit, rows, clusters, weights)
    rows = fit.schema.validate_rows(rows)
    _validate_roles(fit, outcome, treatment, rows)
    column = fit.schema.columns[treatment]
    observed_values = _to_numeric_values(column, rows[treatment])
    distinct_values = np.unique(observed_values[np.isfinite(observed_values)])
    if len(distinct_values) < 2:
        raise InputError(
            f"The treatment {treatment!r} must take at least two values in `rows`, other than a "
            f"censoring bound; got {len(distinct_values)}. Pass the sample that was fitted."
        )
    sample = _impute_regressors(fit, rows, row_weights, outcome, seed)
    values = _to_numeric_values(column, sample.table[treatment])
    has_levels = isinstance(column.kind, Ordinal | Nominal)
    is_included = np.isin(values, distinct_values) if has_levels else np.isfinite(values)
    sample, values = sample.take(is_included), values[is_included]

    if isinstance(column.kind, Ordinal | Nominal):
        levels = to_object_array(column.kind.levels)[distinct_values.astype(int)]
        indicators = values == distinct_values[:, None]
        terms = _compute_level_terms(fit, outcome, treatment, sample, levels, indicators)
        index = pd.Index(levels[1:].tolist(), name=treatment, tupleize_cols=False)
    else:
        if np.isinf(observed_values).any():
            _warn(
                f"The treatment {treatment!r} has a mass at a censoring bound, where no derivative "
                "exists. The result is the average over the other rows."
            )
        assert isinstance(column, OrderedColumn)
        terms = _compute_slope_terms(fit, outcome, column, sample, values)
        index = pd.Index(["average derivative"], name=treatment)

    estimates = []
    for imputation in range(max(sample.imputation.max() + 1, 1)):
        indices = np.flatnonzero(np.isin(sample.imputation, [-1, imputation]))
        own_terms = terms.take(indices)
        if not np.any((own_terms.representer != 0) & ~np.isnan(own_terms.residual), axis=1).all():
            raise InputError(
                f"The outcome {outcome!r} is missing in every row of a level of {treatment!r}, or "
                "in all rows. Drop that level's rows, or choose another outcome."
            )
        own_units = units._replace(row_cluster=units.row_cluster[sample.source[indices]])
        estimates.append(effects.correct_plug_in(own_terms, sample.weights[indices], own_units))
    result = effects.pool_imputations(estimates)
    if (count := result.effective_cluster_count.min()) < MIN_EFFECTIVE_CLUSTER_COUNT:
        _warn(
            f"An effect of {treatment!r} rests on effectively {count:.1f} rows or clusters, "
            "because of poor overlap or a rare level, so its interval is unreliable. Merge rare "
            "levels, or restrict `rows` to covariate values at which the treatment varies."
        )
    estimate, margins = result.estimate, effects.compute_margins(result, level)
    table = pd.DataFrame(
        {"estimate": estimate, "lower": estimate - margins, "upper": estimate + margins}, index
    )
    table.attrs["plug_in"] = result.plug_in.tolist()
    return table


def _resolve_design(
    fit: Fit, rows: pd.DataFrame, clusters: object, weights: object
) -> tuple[pd.DataFrame, np.ndarray, Clusters]:
    """Return the data columns of the rows of positive weight, their weights and their clusters."""
    name, argument = fit.schema.weights_name, fit.schema.weights_argument
    if weights is not None and argument is None and name is None:
        raise InputError("`weights` were passed, but the fit has none. Pass them to mixdc.fit too.")
    if weights is None and name is not None and name in rows:
        weights = name
    if weights is None and argument is not None:
        raise InputError(
            f"The fit used `{argument}`, so the average over `rows` needs them too. Pass them as "
            "`weights`" + ("." if name is None else f", or keep the column {name!r} in `rows`.")
        )
    rows, weights, name = extract_column(rows, weights)
    if argument == "survey_weights":
        row_weights = validate_survey_weights(weights, rows.index, name)
        counts = np.ones(len(rows))
    else:
        row_weights = counts = validate_frequencies(weights, rows.index, name)

    rows, clusters, _ = extract_column(rows, clusters)
    is_used = row_weights > 0
    index, rows, row_weights = rows.index, rows[is_used], row_weights[is_used]
    if clusters is None:
        return rows, row_weights, Clusters(np.arange(len(rows)), counts[is_used])
    codes, labels = pd.factorize(validate_alignment(clusters, index, "clusters")[is_used])
    if (codes < 0).any() or len(labels) < 2:
        raise InputError(
            f"`clusters` must have at least two values and no missing one; got {len(labels)} "
            f"distinct and {np.sum(codes < 0):,} missing."
        )
    return rows, row_weights, Clusters(codes, np.ones(len(labels)))


def _validate_roles(fit: Fit, outcome: Hashable, treatment: Hashable, rows: pd.DataFrame) -> None:
    validate_known_names([outcome, treatment], fit.schema.columns)
    if outcome == treatment:
        raise InputError(f"`outcome` and `treatment` must differ; both are {outcome!r}.")
    for role, name in (("outcome", outcome), ("treatment", treatment)):
        if name not in rows:
            raise InputError(
                f"`rows` lacks the {role} {name!r}. The correction uses observed outcomes and "
                "treatments, so pass the sample that was fitted."
            )
        if isinstance(fit.columns[name], Date):
            raise InputError(
                f"The {role} {name!r} holds dates. Convert it to a duration and refit."
            )
    kind = fit.columns[outcome]
    if isinstance(kind, Ordinal | Nominal) and not _has_mean(fit.schema.columns[outcome]):
        if len(kind.levels) != 2:
            raise InputError(
                f"The outcome {outcome!r} must be numeric or binary; got {len(kind.levels)} "
                "labels. Recode it as numbers or as an indicator, and fit again."
            )


def _has_mean(column: Column) -> bool:
    return isinstance(column, OrderedColumn) and column.is_numeric


def _to_numeric_values(column: Column, series: pd.Series) -> np.ndarray:
    """Return a treatment's level codes or numbers, with NaN if missing and inf if censored."""
    if isinstance(column.kind, Ordinal | Nominal):
        return to_codes(series, column.kind.levels)
    assert isinstance(column, OrderedColumn)
    values, grid = column.to_grid_values(series), column.grid
    is_censored = np.isin(values, [grid.lower, grid.upper]) & (not grid.is_discrete)
    return np.where(is_censored, np.inf, values)


def _impute_regressors(
    fit: Fit, rows: pd.DataFrame, weights: np.ndarray, outcome: Hashable, seed: Seed
) -> _Sample:
    """Impute the treatment and the covariates. Integrating them out would leave confounding."""
    is_incomplete = np.any([find_missing(rows[name]) for name in rows if name != outcome], axis=0)
    complete, incomplete = np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete)
    tables = fit.impute(rows[is_incomplete], IMPUTATION_COUNT, seed) if len(incomplete) else []
    for table in tables:
        table[outcome] = rows[outcome].array[is_incomplete]
    source = np.concatenate([complete, np.tile(incomplete, len(tables))])
    return _Sample(
        table=pd.concat([rows[~is_incomplete], *tables], ignore_index=True),
        weights=weights[source],
        original=rows,
        source=source,
        imputation=np.repeat(
            np.arange(-1, len(tables)), [len(complete)] + [len(incomplete)] * len(tables)
        ),
    )


def _evaluate_nuisances(
    fit: Fit, outcome: Hashable, treatment: Hashable, sample: _Sample, settings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcome's regression and the treatment's conditional log density.

    Both have the shape of `settings` (settings, rows), the treatment's values to evaluate, and
    come from each row's leave-one-out posterior.
    """
    covariates = [name for name in sample.table if name not in (outcome, treatment)]
    column, draw_count = fit.schema.columns[outcome], len(fit.posterior)
    mean, log_density = np.empty((2, *settings.shape))
    block_size = max(MAX_BLOCK_SIZE // (draw_count * len(settings)), 1)
    for first in range(0, len(sample.table), block_size):
        block = slice(first, first + block_size)
        log_likelihood = fit.logpdf(sample.original.take(sample.source[block]), per_draw=True)
        weights = effects.compute_leave_one_out_weights(log_likelihood.reshape(draw_count, 1, -1))
        rows = pd.concat([sample.table.iloc[block][covariates]] * len(settings), ignore_index=True)
        rows[treatment] = settings[:, block].ravel()
        shape = draw_count, len(settings), -1
        per_draw = fit.logpdf(rows, covariates, per_draw=True)
        log_density[:, block] = logsumexp(per_draw.reshape(shape), axis=0, b=weights)
        if isinstance(column.kind, Ordinal | Nominal) and not _has_mean(column):
            rows[outcome] = to_object_array(column.kind.levels)[1:].repeat(len(rows))
            per_draw = fit.predict(outcome, rows, "probability", per_draw=True)
        else:
            per_draw = fit.predict(outcome, rows, per_draw=True)
        mean[:, block] = np.sum(weights * per_draw.reshape(shape), axis=0)
    return mean, log_density


def _to_outcome_values(column: Column, series: pd.Series) -> np.ndarray:
    """Return numbers, or the indicator of the second of two labels, with NaN if missing."""
    if not isinstance(column.kind, Ordinal | Nominal):
        return to_numbers(series)
    codes = to_codes(series, column.kind.levels)
    if not _has_mean(column):
        return codes
    return np.interp(codes, range(len(column.kind.levels)), np.array(column.kind.levels, float))


def _build_linear_terms(fit: Fit, sample: _Sample, excluded_names: list[Hashable]) -> np.ndarray:
    """Return standardized values, ranks and indicators of the covariates: (terms, rows)."""
    schema, table = fit.schema, sample.table.drop(columns=excluded_names)
    terms = [c.to_grid_values(table[c.name]) for c in schema.ordered if c.name in table]
    limit = min(MAX_BALANCED_TERM_COUNT, schema.row_count // MIN_ROWS_PER_BALANCED_TERM)
    for column in sorted(schema.nominal, key=lambda column: len(column.kind.levels)):
        if column.name in table and len(terms) + len(column.kind.levels) - 1 <= limit:
            codes = column.encode(table[column.name])
            terms += list(codes == np.unique(codes)[1:, None])
    varying = [x / np.std(x) for x in terms[:limit] if x.min() < x.max()]
    centered = [x - np.average(x, weights=sample.weights) for x in varying]
    return np.reshape(centered, (-1, len(table)))


def _compute_level_terms(
    fit: Fit,
    outcome: Hashable,
    treatment: Hashable,
    sample: _Sample,
    levels: np.ndarray,
    indicators: np.ndarray,
) -> RowTerms:
    """Return the terms of the mean outcome under each level. `indicators` is (levels, rows)."""
    settings, weights = np.broadcast_to(levels[:, None], indicators.shape), sample.weights
    mean, log_density = _evaluate_nuisances(fit, outcome, treatment, sample, settings)
    y = _to_outcome_values(fit.schema.columns[outcome], sample.table[outcome])
    propensity = softmax(log_density, axis=0)  # among the levels that occur in the rows
    shares = np.average(indicators, axis=1, weights=weights)
    is_poor = propensity < MIN_RELATIVE_PROPENSITY * shares[:, None]
    fraction = np.average(is_poor.any(axis=0), weights=weights)
    if fraction > MAX_POOR_OVERLAP_FRACTION:
        _warn(
            f"Poor overlap: in {fraction:.0%} of the rows, the covariates nearly rule out a level "
            f"of {treatment!r}, most often {levels[np.argmax(is_poor @ weights)]!r}. Effects there "
            "are extrapolated, and the interval may be too narrow. Restrict `rows` to covariate "
            "values at which every level occurs."
        )
    representer = np.divide(1, propensity, out=np.zeros(mean.shape), where=indicators)
    return RowTerms(
        plug_in=mean,
        representer=representer,
        regressor=np.ones(mean.shape),
        treatment=indicators,
        residual=y - np.sum(indicators * mean, axis=0, keepdims=True),
        covariates=_build_linear_terms(fit, sample, [outcome, treatment]),
    )


def _compute_slope_terms(
    fit: Fit,
    outcome: Hashable,
    column: OrderedColumn,
    sample: _Sample,
    values: np.ndarray,
) -> RowTerms:
    """Return the terms of the average difference quotient in a continuous or count treatment."""
    table, weights = sample.table, sample.weights
    deviation = values - fit.predict(column.name, table.drop(columns=[outcome])).estimate.to_numpy()
    deviation -= np.average(deviation, weights=weights)
    fraction = np.cov(deviation, aweights=weights) / np.cov(values, aweights=weights)
    if fraction < MIN_RESIDUAL_VARIANCE_FRACTION:
        _warn(
            f"Poor overlap: the covariates explain {1 - fraction:.1%} of the variance of "
            f"{column.name!r}, so its effect depends on the model. Check for a covariate that "
            "measures the same thing."
        )
    limits, step = (values.min(), values.max()), column.grid.step
    # For normal deviations, this robust scale is their standard deviation.
    shift = RELATIVE_SHIFT * np.sqrt(np.pi / 2) * np.average(np.abs(deviation), weights=weights)
    shift = min(max(round(shift / step), 1) * step if step else shift, limits[1] - limits[0])
    lower, upper = effects.clamp_shifts(values, shift, limits)
    settings = np.array([lower, values, upper])
    mean, log_density = _evaluate_nuisances(fit, outcome, column.name, sample, settings)
    y = _to_outcome_values(fit.schema.columns[outcome], table[outcome])
    linear_terms = _build_linear_terms(fit, sample, [outcome, column.name])
    return RowTerms(
        plug_in=((mean[2] - mean[0]) / (upper - lower))[None],
        representer=effects.compute_shift_representer(log_density, values, shift, limits)[None],
        regressor=deviation[None],
        treatment=(values - values.mean())[None],
        residual=(y - mean[1])[None],
        covariates=np.vstack([np.ones(len(values)), linear_terms]) * values.std(),
    )


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, skip_file_prefixes=(__file__.removesuffix("_effects.py"),))
