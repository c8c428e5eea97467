"""From a DataFrame to a `Fit`: validate the table, encode its columns and run the sampler."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace

import pandas as pd
from numpy.typing import ArrayLike

from mixdc.exceptions import ConvergenceWarning, DataWarning, InputError
from mixdc.model import IntervalObservations
from mixdc.preprocessing.data_checks import collect_data_warnings
from mixdc.preprocessing.kinds import Kind
from mixdc.preprocessing.schema import Schema, validate_dataframe
from mixdc.preprocessing.tables import convert_to_pandas
from mixdc.preprocessing.weights import (
    compute_effective_sample_size,
    extract_column,
    validate_frequencies,
    validate_survey_weights,
)
from mixdc.prior import Prior
from mixdc.results import MAX_CELL_COUNT, Fit
from mixdc.sampler.dispatch import sample_posterior
from mixdc.sampler.options import RunOptions

MAX_ROW_COUNT = 10**7
MAX_COLUMN_COUNT = 1000
# A change of units perturbs standardized values in the last digits, which would alter the chain.
_STANDARDIZED_DECIMALS = 10


def fit(
    data: pd.DataFrame,
    columns: Mapping[Hashable, Kind | str] | None = None,
    model: str = "auto",
    prior: Prior | None = None,
    chains: int | None = None,
    warmup: int | None = None,
    draws: int | None = None,
    thin: int | None = None,
    init_components: int | None = None,
    weights: ArrayLike | Hashable | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    survey_weights: ArrayLike | Hashable | None = None,
) -> Fit:
    """Estimate the joint distribution of a table's columns.

    Parameters
    ----------
    data : DataFrame of shape (rows, columns)
        A pandas, Polars or Arrow table. Missing cells are integrated out, as missing at random.
    columns : mapping, optional
        ``{name: kind}``, where a kind is "continuous", "count", "ordinal", "nominal" or an object
        such as ``Ordinal(levels)``. The kinds of omitted columns are inferred.
    model : {"auto", "paper", "journal"}, default "auto"
        The default model, or one of the two models of Norets and Pelenis.
    prior : Prior, optional
        Settings that override the model's.
    chains, warmup, draws, thin : int, optional
        The number of chains, and each chain's warm-up iterations, stored draws and iterations
        per stored draw. By default they are chosen from the data.
    init_components : int, optional
        The initial number of components.
    weights : array-like of shape (rows,) or column name, optional
        The frequency of each row, as non-negative integers.
    seed : int, optional
        The same seed gives the same fit.
    progress : bool, optional
        Whether to show a progress bar.
    survey_weights : array-like of shape (rows,) or column name, optional
        Sampling weights, on any scale. Every query then describes the population. Rows of weight
        0 are excluded. Requires ``model="auto"``.

    Returns
    -------
    Fit
        The posterior draws and the queries on them.

    Raises
    ------
    InputError
        If the table or an argument is invalid.

    Warns
    -----
    DataWarning
        If a column may not be what was intended. `Fit.notes` keeps the messages.
    ConvergenceWarning
        If the chains have not converged.

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
    >>> fit = mixdc.fit(data, draws=20, seed=0)
    >>> fit.predict("body_mass_g", {"species": "Gentoo"}).estimate.round(-3).item()
    5000.0
    """
    resolved_prior = Prior.of(model, prior)
    options = RunOptions(
        chains=chains,
        warmup=warmup,
        draws=draws,
        thin=thin,
        init_components=init_components,
        progress=progress,
    )
    if not isinstance(columns, Mapping | None):
        raise InputError(
            f"`columns` must map names to kinds, as in columns={{'visits': 'count'}}; got "
            f"{type(columns).__name__}. To fit only some columns, pass data[names]."
        )
    data = convert_to_pandas(data)
    validate_dataframe(data, "data")
    if weights is not None and survey_weights is not None:
        raise InputError(
            "`weights` and `survey_weights` cannot be combined. Repeat each row by its frequency, "
            "and pass only `survey_weights`."
        )
    data, values, weights_name = extract_column(
        data, weights if survey_weights is None else survey_weights
    )
    _validate_table_size(data)
    relative_weights = effective_sample_size = None
    if survey_weights is None:
        weights_argument = None if weights is None else "weights"
        counts = validate_frequencies(values, data.index, weights_name)
    else:
        weights_argument = "survey_weights"
        relative_weights = validate_survey_weights(values, data.index, weights_name)
        # Each sampled row is one observation, for kind inference and for the likelihood.
        counts = (relative_weights > 0).astype(int)
        relative_weights = relative_weights[counts > 0]
        effective_sample_size = compute_effective_sample_size(relative_weights)
    if not counts.all():
        data, counts = data[counts > 0], counts[counts > 0]

    schema = replace(
        Schema.fit(data, columns or {}, counts, bool(resolved_prior.warps)),
        weights_name=weights_name,
        weights_argument=weights_argument,
        effective_sample_size=effective_sample_size,
    )
    notes = tuple(collect_data_warnings(data, counts, schema))
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    result = sample_posterior(
        _round_bounds(schema.encode(data, must_occur=True)[0]),
        counts,
        [len(column.kind.levels) for column in schema.nominal],
        resolved_prior,
        options,
        seed,
        relative_weights,
    )
    if not result.converged:
        warnings.warn(
            "The chains have NOT CONVERGED, so estimates and bands may be wrong. "
            "See fit.diagnostics(), and fit again with larger `warmup` and `draws`.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return Fit(
        schema=schema,
        model=model,
        prior=result.prior,
        posterior=result.draws,
        traces=dict(result.traces),
        converged=bool(result.converged),
        notes=notes,
    )


def _validate_table_size(data: pd.DataFrame) -> None:
    row_count, column_count = data.shape
    if data.empty:
        raise InputError(f"`data` is empty, with shape {data.shape}. It needs rows and columns.")
    if row_count > MAX_ROW_COUNT or column_count > MAX_COLUMN_COUNT or data.size > MAX_CELL_COUNT:
        raise InputError(
            f"`data` has {row_count:,} rows and {column_count:,} columns. The limits are "
            f"{MAX_ROW_COUNT:,} rows, {MAX_COLUMN_COUNT:,} columns and {MAX_CELL_COUNT:,} cells. "
            "Fit a subset, or merge duplicate rows and pass their counts as `weights`."
        )


def _round_bounds(observations: IntervalObservations) -> IntervalObservations:
    """Round the bounds in place, so that a seed gives the same chain in any units."""
    for bound in (observations.lower, observations.upper):
        bound.round(_STANDARDIZED_DECIMALS, out=bound)
    return observations
