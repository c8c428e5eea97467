"""`Fit`: the public queries, which validate their arguments and delegate to `mixdc.queries`."""

import os
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
lazy import xarray as xr

from mixdc import _effects, _summary, serialization
from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.model import Draws, IntervalObservations, Query
from mixdc.model.unique_rows import find_unique_rows
from mixdc.preprocessing.data_checks import warn_on_extrapolation
from mixdc.preprocessing.encoders import OrderedColumn
from mixdc.preprocessing.kinds import Kind
from mixdc.preprocessing.schema import Schema, to_dataframe
from mixdc.preprocessing.tables import convert_to_pandas
from mixdc.preprocessing.values import find_missing
from mixdc.preprocessing.weights import validate_frequencies
from mixdc.prior import Prior
from mixdc.queries.conditionals import (
    compute_log_conditionals,
    estimate_probabilities,
    summarize_estimates,
)
from mixdc.queries.means import estimate_means
from mixdc.queries.quantiles import estimate_quantiles
from mixdc.queries.simulation import impute_rows, sample_rows

type Rows = pd.DataFrame | Mapping[Hashable, object]
type Seed = int | np.random.Generator | np.random.SeedSequence | None
type Statistic = Literal["mean", "probability"] | float

MAX_CELL_COUNT = 10**8  # Of a fitted, sampled or imputed table.
_MAX_PER_DRAW_RESULT_SIZE = 2**28  # 2 GB of float64.
# Each imputed table counts as at least this many cells, for the overhead of a DataFrame.
_MIN_IMPUTED_CELL_COUNT = 100


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The posterior of a table's joint distribution, as `mixdc.fit` returns it.

    In every query, `rows` is a pandas, Polars or Arrow table, or a mapping from column names to
    values. Columns match by name, and absent columns and missing cells are integrated out. A cell
    of a numeric column may be a `pandas.Interval`. Tables are returned as pandas DataFrames.

    Attributes
    ----------
    schema : Schema
        The encoder of each column.
    model : str
        The name of the model.
    prior : Prior
        The prior, with every setting resolved.
    posterior : Draws
        The stored draws. ``posterior.mixture(s)`` is draw `s`.
    traces : dict of ndarray of shape (chains, draws)
        Quantities that are invariant to label switching.
    converged : bool
        Whether the chains passed the convergence check.
    notes : tuple of str
        The messages of the `DataWarning`s that fitting issued.

    Examples
    --------
    >>> import mixdc
    >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
    >>> fit = mixdc.fit(data, chains=2, draws=20, seed=0)
    >>> fit.m.shape
    (2, 20)
    """

    schema: Schema
    model: str
    prior: Prior
    posterior: Draws
    traces: dict[str, np.ndarray]
    converged: bool
    notes: tuple[str, ...]

    @property
    def columns(self) -> dict[Hashable, Kind]:
        """Each column's kind, as declared or inferred."""
        return {name: column.kind for name, column in self.schema.columns.items()}

    @property
    def m(self) -> NDArray[np.int64]:
        """The number of components, of shape (chains, draws)."""
        return self.posterior.m

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σw)² / Σw² for `survey_weights` w, and otherwise the number of observations."""
        return self.schema.effective_sample_size or float(self.schema.row_count)

    def logpdf(
        self, rows: Rows, given: Iterable[Hashable] = (), per_draw: bool = False
    ) -> NDArray[np.float64]:
        """Compute the log posterior predictive density of each row.

        The result is a log mass in discrete columns, in intervals and at censoring bounds, and a
        log density in the data's units elsewhere.

        Parameters
        ----------
        rows : DataFrame or mapping
            The values to score.
        given : iterable of column names, optional
            The columns of `rows` to condition on.
        per_draw : bool, default False
            Whether to return each posterior draw's result.

        Returns
        -------
        ndarray of shape (rows,), or (chains, draws, rows) if `per_draw`

        Examples
        --------
        >>> import numpy as np, mixdc
        >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
        >>> fit = mixdc.fit(data, draws=20, seed=0)
        >>> rows = {"species": ["Adelie", "Chinstrap", "Gentoo"], "body_mass_g": 4000}
        >>> np.exp(fit.logpdf(rows, given=["body_mass_g"])).sum().round(6).item()
        1.0
        """
        rows = self.schema.validate_rows(convert_to_pandas(rows))
        self._check_result_size(len(rows), per_draw)
        encoded = self._encode_query(rows, _validate_given(given, rows))
        return self._compute_log_conditionals(*encoded, per_draw)

    def cdf(
        self, rows: Rows, given: Iterable[Hashable] = (), per_draw: bool = False
    ) -> NDArray[np.float64]:
        """Compute the probability that every column not in `given` is at most the row's value.

        Parameters
        ----------
        rows : DataFrame or mapping
            Upper bounds in ordered columns, and the values of the columns in `given`.
        given : iterable of column names, optional
            The columns of `rows` to condition on.
        per_draw : bool, default False
            Whether to return each posterior draw's result.

        Returns
        -------
        ndarray of shape (rows,), or (chains, draws, rows) if `per_draw`

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
        >>> fit = mixdc.fit(data, draws=20, seed=0)
        >>> fit.cdf({"body_mass_g": [3000, 7000], "species": "Gentoo"}, given=["species"]).round()
        array([0., 1.])
        """
        rows = self.schema.validate_rows(convert_to_pandas(rows))
        given = _validate_given(given, rows)
        at_most = [name for name in rows if name not in given]
        for name in at_most:
            self._get_ordered_column(name, "List it in `given`, or drop it.")
        self._check_result_size(len(rows), per_draw)
        encoded = self._encode_query(rows, given, at_most)
        return np.exp(self._compute_log_conditionals(*encoded, per_draw).clip(max=0))

    @overload
    def predict(
        self,
        target: Hashable,
        rows: Rows,
        statistic: Statistic = ...,
        level: float = ...,
        per_draw: Literal[False] = ...,
    ) -> pd.DataFrame: ...

    @overload
    def predict(
        self,
        target: Hashable,
        rows: Rows,
        statistic: Statistic = ...,
        level: float = ...,
        *,
        per_draw: Literal[True],
    ) -> np.ndarray: ...

    def predict(
        self,
        target: Hashable,
        rows: Rows,
        statistic: Statistic = "mean",
        level: float = 0.9,
        per_draw: bool = False,
    ) -> pd.DataFrame | np.ndarray:
        """Estimate a statistic of `target` given each row's other columns, with a credible band.

        Parameters
        ----------
        target : column name
            The column to predict.
        rows : DataFrame or mapping
            The conditioning values.
        statistic : {"mean", "probability"} or float, default "mean"
            A float in (0, 1) selects that quantile. "probability" is the probability, or the
            density, of the row's own value or interval of `target`.
        level : float, default 0.9
            The posterior probability of the band. The band describes uncertainty about the
            statistic, not the dispersion of a new observation.
        per_draw : bool, default False
            Whether to return each posterior draw's statistic instead of the summary.

        Returns
        -------
        DataFrame of shape (rows, 3), or ndarray of shape (chains, draws, rows) if `per_draw`
            The columns are ``estimate``, ``lower`` and ``upper``, on the index of `rows`.

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
        >>> fit = mixdc.fit(data, draws=20, seed=0)
        >>> fit.predict("body_mass_g", {"species": ["Adelie", "Gentoo"]}, 0.5).round(-3)
           estimate   lower   upper
        0    4000.0  4000.0  4000.0
        1    5000.0  5000.0  5000.0
        """
        validate_known_names([target], self.schema.columns)
        _validate_level(level)
        is_quantile = _is_probability(statistic)
        if not (is_quantile or isinstance(statistic, str) and statistic in ("mean", "probability")):
            raise InputError(
                "`statistic` must be 'mean', 'probability' or a quantile in (0, 1), such as 0.5; "
                f"got {statistic!r}."
            )
        rows = self.schema.validate_rows(convert_to_pandas(rows))
        self._check_result_size(len(rows), per_draw)
        given = [name for name in rows if name != target]
        if statistic == "probability":
            if target not in rows:
                raise InputError(
                    f"statistic='probability' needs a column {target!r} in `rows`, with the "
                    "values or intervals to evaluate."
                )
            query, log_factor, inverse_indices = self._encode_query(rows, given)
            blocks = estimate_probabilities(self.posterior, query, log_factor)
            parts = summarize_estimates(blocks, None if per_draw else level)
        else:
            column = self._get_ordered_column(target, "Use statistic='probability'.")
            query, _, inverse_indices = self._encode_query(rows[given], given)
            query = query._replace(target=self.schema.ordered.index(column))
            parts = _predict_statistic(
                self.posterior, query, column, statistic, None if per_draw else level
            )
        table = np.hstack(list(parts))[:, inverse_indices]
        if per_draw:
            return table.reshape(*self.posterior.shape, len(rows))
        return pd.DataFrame(table.T, rows.index, ["estimate", "lower", "upper"])

    def average_effect(
        self,
        outcome: Hashable,
        treatment: Hashable,
        rows: Rows,
        level: float = 0.9,
        clusters: ArrayLike | Hashable | None = None,
        seed: Seed = None,
        weights: ArrayLike | Hashable | None = None,
    ) -> pd.DataFrame:
        """Estimate the average effect of `treatment` on `outcome`, given the other columns.

        The fit's own contrast is corrected with its influence function, as in augmented inverse
        propensity weighting. The result is causal only if the other columns of `rows` hold every
        confounder and the treatment affects none of them.

        Parameters
        ----------
        outcome : column name
            A numeric column, or one with two levels, for the probability of the second.
        treatment : column name
            An ordinal or nominal column, for each level against the first that occurs in `rows`,
            or a continuous or count column, for the average derivative.
        rows : DataFrame or mapping
            The sample, with the outcome, the treatment and the columns to adjust for.
        level : float, default 0.9
            The coverage of the interval.
        clusters : array-like of shape (rows,) or column name, optional
            Labels of groups within which rows may be dependent. The column is not adjusted for.
        seed : int, Generator or SeedSequence, optional
            For the imputation of missing treatments and covariates.
        weights : array-like of shape (rows,) or column name, optional
            The rows' `weights` or `survey_weights`, whichever `mixdc.fit` received. Not needed if
            it received the name of a column that `rows` has.

        Returns
        -------
        DataFrame of shape (effects, 3)
            ``estimate``, ``lower`` and ``upper``. ``attrs["plug_in"]`` lists the uncorrected
            estimates.

        Warns
        -----
        DataWarning
            If overlap is poor. Propensities are never clipped.

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["species", "sex", "body_mass_g"]].dropna()
        >>> mixdc.fit(data, seed=0).average_effect("body_mass_g", "sex", data).round(-2)
              estimate  lower  upper
        sex
        male     700.0  600.0  700.0
        """
        _validate_level(level)
        table = to_dataframe(convert_to_pandas(rows))
        with warnings.catch_warnings():
            # An imputed covariate may lie outside the observed range. Overlap has its own warning.
            warnings.filterwarnings("ignore", "Column .* is given as")
            return _effects.estimate_average_effect(
                self, outcome, treatment, table, level, clusters, seed, weights
            )

    def sample(
        self, n: int, given: Mapping[Hashable, object] | None = None, seed: Seed = None
    ) -> pd.DataFrame:
        """Draw rows from the posterior predictive distribution.

        Parameters
        ----------
        n : int
            The number of rows.
        given : mapping, optional
            A value or interval to condition on, for each of some columns.
        seed : int, Generator or SeedSequence, optional
            The same seed gives the same rows.

        Returns
        -------
        DataFrame of shape (n, columns)
            In the data's dtypes. A dtype is widened only if it cannot hold a drawn value.

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["species", "body_mass_g"]]
        >>> fit = mixdc.fit(data, draws=20, seed=0)
        >>> fit.sample(2, given={"species": "Gentoo"}, seed=0).species.tolist()
        ['Gentoo', 'Gentoo']
        """
        _validate_count(n, MAX_CELL_COUNT // len(self.schema.columns))
        if not isinstance(given, Mapping | pd.Series | None):
            raise InputError(
                f"`given` must map names to values, as in given={{'age': 40}}; got {given!r}."
            )
        row = self.schema.validate_rows(pd.DataFrame([dict({} if given is None else given)]))
        query, _, _ = self._encode_query(row, list(row))
        table = self.schema.decode(
            *sample_rows(np.random.default_rng(seed), self.posterior, query, n)
        )
        for column in self.schema.ordered:
            if (
                column.name in row
                and (value := column.cast_condition(row[column.name])) is not None
            ):
                table[column.name] = value.repeat(n).reset_index(drop=True)
        return pd.DataFrame(table)

    def impute(self, rows: Rows, n: int = 1, seed: Seed = None) -> list[pd.DataFrame]:
        """Fill the missing cells of `rows` by multiple imputation.

        Each table comes from one posterior draw, so Rubin's rules apply.

        Parameters
        ----------
        rows : DataFrame or mapping
            The table with missing cells.
        n : int, default 1
            The number of completed tables.
        seed : int, Generator or SeedSequence, optional
            The same seed gives the same tables.

        Returns
        -------
        list of `n` DataFrames
            Each has the shape, index, dtypes and observed cells of `rows`.

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["sex", "body_mass_g"]]
        >>> fit = mixdc.fit(data, draws=20, seed=0)
        >>> [int(table.sex.isna().sum()) for table in (data, *fit.impute(data, n=2, seed=0))]
        [11, 0, 0]
        """
        original = convert_to_pandas(rows)
        rows = self.schema.validate_rows(original)
        _validate_count(n, max(MAX_CELL_COUNT // max(rows.size, _MIN_IMPUTED_CELL_COUNT), 1))
        missing_masks = {name: mask for name in rows if (mask := find_missing(rows[name])).any()}
        is_incomplete = np.any([np.zeros(len(rows), dtype=bool), *missing_masks.values()], axis=0)
        observations, _ = self.schema.encode(rows[is_incomplete], must_occur=True)
        query, tables = self._build_query(observations, list(rows)), []
        for completion in impute_rows(np.random.default_rng(seed), self.posterior, query, n):
            sampled = self.schema.decode(*completion)
            table = (original if isinstance(original, pd.DataFrame) else rows).copy()
            for name, is_missing in missing_masks.items():
                values = sampled[name][is_missing[is_incomplete]]
                table[name] = self.schema.columns[name].fill_missing(rows[name], values)
            tables.append(table)
        return tables

    def column_summary(self) -> pd.DataFrame:
        """Describe how each column was interpreted.

        Returns
        -------
        DataFrame of shape (columns, 3)
            Each column's ``kind``, its possible ``values`` and its count of ``missing`` cells.

        Examples
        --------
        >>> import mixdc
        >>> mixdc.fit(mixdc.datasets.load("penguins")[["species"]], seed=0).column_summary()
                    kind                     values  missing
        species  nominal  Adelie, Chinstrap, Gentoo        0
        """
        return _summary.summarize_columns(self.schema)

    def diagnostics(self) -> pd.DataFrame:
        """Compute the convergence diagnostics and the mean of each trace.

        Returns
        -------
        DataFrame of shape (traces, 4)
            ``r_hat``, ``ess_bulk``, ``ess_tail`` and ``mean``. R-hat is NaN for a constant or one
            chain. Sampler statistics, such as ``acceptance_rate`` and ``diverging``, have only a
            mean.

        Examples
        --------
        >>> import mixdc
        >>> fit = mixdc.fit(mixdc.datasets.load("penguins")[["body_mass_g"]], draws=20, seed=0)
        >>> fit.diagnostics().loc["log_likelihood"].index.tolist()
        ['r_hat', 'ess_bulk', 'ess_tail', 'mean']
        """
        return _summary.compute_diagnostics(self.traces)

    def to_arviz(self, rows: Rows | None = None) -> xr.DataTree:
        """Export the traces in ArviZ's schema.

        Parameters
        ----------
        rows : DataFrame or mapping, optional
            The fitted data, for ``arviz.loo`` and ``arviz.compare``. If it has the column that
            was named in `weights`, each row is repeated by its frequency.

        Returns
        -------
        xarray.DataTree
            ``posterior`` holds the scalar traces and ``sigma``, ``sample_stats`` the sampler
            statistics, and ``probes`` the answers that the convergence check compares. With
            `rows`, ``log_likelihood`` holds each draw's `logpdf`, as (chain, draw, row).

        Examples
        --------
        >>> import mixdc
        >>> data = mixdc.datasets.load("penguins")[["body_mass_g"]]
        >>> fit = mixdc.fit(data, chains=2, draws=20, seed=0)
        >>> fit.to_arviz(data)["log_likelihood"]["rows"].shape
        (2, 20, 344)
        """
        log_likelihood = None
        if rows is not None:
            if self.schema.weights_argument == "survey_weights":
                raise InputError(
                    "A fit with `survey_weights` describes the population, so its density is not "
                    "the likelihood of the sampled `rows`. Call to_arviz() without `rows`."
                )
            table, name = convert_to_pandas(rows), self.schema.weights_name
            values = self.schema.validate_rows(table)
            weights = table[name] if name is not None and name in table else None
            counts = validate_frequencies(weights, values.index, name)
            self._check_result_size(int(counts.sum()), per_draw=True)
            log_likelihood = self.logpdf(values, per_draw=True).repeat(counts, axis=2)
        return _summary.build_data_tree(
            self.traces, self.posterior.sigma, self.schema, log_likelihood
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one file, which contains no pickle.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace atomically. See `mixdc.load` for an example.
        """
        serialization.write_fit(Path(path), **vars(self))

    def __repr__(self) -> str:
        return _summary.format_text(self._format_headline(), self.column_summary(), self.notes)

    def _repr_html_(self) -> str:
        return _summary.format_html(self._format_headline(), self.column_summary(), self.notes)

    def _format_headline(self) -> list[str]:
        return _summary.format_headline(self.schema, self.model, self.m, self.converged)

    def _build_query(
        self, observations: IntervalObservations, given: Collection[Hashable]
    ) -> Query:
        ordered = self.schema.ordered
        return Query(
            observations,
            is_given=np.array([column.name in given for column in ordered + self.schema.nominal]),
            is_censored=np.array([_is_censored(column) for column in ordered], dtype=bool),
        )

    def _encode_query(
        self, rows: pd.DataFrame, given: list[Hashable], at_most: Collection[Hashable] = ()
    ) -> tuple[Query, np.ndarray, np.ndarray]:
        """Return the distinct rows, their free cells' log factors, and each row's index in them."""
        conditions, _ = self.schema.encode(rows[given], must_occur=True)
        warn_on_extrapolation(rows[given], self.schema)
        free, log_factor = self.schema.encode(
            rows[[name for name in rows if name not in given]], at_most
        )
        # The two share no column, and an absent cell is (-inf, inf) or level -1.
        observations = IntervalObservations(
            np.maximum(conditions.lower, free.lower),
            np.minimum(conditions.upper, free.upper),
            np.maximum(conditions.levels, free.levels),
        )
        unique_indices, inverse_indices = find_unique_rows(*observations, log_factor[:, None])
        query = self._build_query(observations.take(unique_indices), given)
        return query, log_factor[unique_indices], inverse_indices

    def _compute_log_conditionals(
        self, query: Query, log_factor: np.ndarray, inverse_indices: np.ndarray, per_draw: bool
    ) -> np.ndarray:
        result = compute_log_conditionals(self.posterior, query, log_factor, per_draw)
        result = result[..., inverse_indices]
        return result.reshape(*self.posterior.shape, len(inverse_indices)) if per_draw else result

    def _get_ordered_column(self, name: Hashable, remedy: str) -> OrderedColumn:
        column = self.schema.columns[name]
        if not isinstance(column, OrderedColumn):
            raise InputError(f"Column {name!r} is nominal, so its levels have no order. {remedy}")
        return column

    def _check_result_size(self, row_count: int, per_draw: bool) -> None:
        max_row_count = _MAX_PER_DRAW_RESULT_SIZE // len(self.posterior)
        if per_draw and row_count > max_row_count:
            raise InputError(
                f"Per-draw results for {row_count:,} rows would exceed 2 GB. "
                f"Pass at most {max_row_count:,} rows at a time."
            )


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is executed.

    Parameters
    ----------
    path : str or path-like
        The saved file.

    Returns
    -------
    Fit

    Raises
    ------
    InputError
        If the file is damaged or has a newer format version.

    Examples
    --------
    >>> import pathlib, tempfile, mixdc
    >>> fit = mixdc.fit(mixdc.datasets.load("penguins")[["species"]], draws=20, seed=0)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fit.save(path := pathlib.Path(directory, "penguins.mixdc"))
    ...     mixdc.load(path).columns == fit.columns
    True
    """
    return Fit(**serialization.read_fit(Path(path)))


def _predict_statistic(
    draws: Draws, query: Query, column: OrderedColumn, statistic: Statistic, level: float | None
) -> Iterator[np.ndarray]:
    """Yield `summarize_estimates` of the target's mean or quantile, in the data's units."""
    if statistic != "mean":
        # Quantiles are decoded last, so that their bands end on values that can occur.
        blocks = estimate_quantiles(draws, query, float(statistic))
        return map(column.decode_quantiles, summarize_estimates(blocks, level))
    if not column.is_numeric:
        raise InputError(
            f"Column {column.name!r} has non-numeric levels, so it has no mean. "
            "Use a quantile, or statistic='probability'."
        )
    blocks = estimate_means(draws, query, *column.compute_value_curve())
    return map(column.decode_means, summarize_estimates(blocks, level))


def _is_censored(column: OrderedColumn) -> bool:
    """Return whether the column has a density inside its bounds and a mass at one of them."""
    return not column.grid.step and bool(np.isfinite([column.grid.lower, column.grid.upper]).any())


def _validate_given(given: Iterable[Hashable], rows: pd.DataFrame) -> list[Hashable]:
    """Return the distinct column names in `given`, which may also be one name or None."""
    if isinstance(given, Mapping):
        raise InputError("`given` lists column names; got a mapping. Put the values in `rows`.")
    is_list = pd.api.types.is_list_like(given)
    names: list = list(given) if is_list else [] if given is None else [given]
    validate_known_names(names, list(rows))
    return list(dict.fromkeys(names))


def _is_probability(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def _validate_level(level: object) -> None:
    if not _is_probability(level):
        raise InputError(f"`level` must be a number in (0, 1), such as 0.9; got {level!r}.")


def _validate_count(n: object, max_count: int) -> None:
    if not isinstance(n, Integral) or not 0 <= int(n) <= max_count:
        raise InputError(f"`n` must be an integer from 0 to {max_count:,}; got {n!r}.")
